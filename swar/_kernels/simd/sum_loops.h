/* The loops' bodies. sum_kernels.h includes this once a level, with AT_LEVEL and LEVEL_TARGET set.
   Counts of rows are multiples of ROW_GROUP. */

static LEVEL_TARGET void AT_LEVEL(leaf_values)(
    const LeafValues *leaves, const uint8_t *restrict nodes, const int8_t *restrict z, int count,
    float *restrict values
) {
    count &= -ROW_GROUP;
    const int second = leaves->count > 1, second_node = leaves->node[second];
    const float a0 = leaves->level[0], b0 = leaves->slope[0] / Z_STEPS;
    const float a1 = leaves->level[second], b1 = leaves->slope[second] / Z_STEPS;
    for (int i = 0; i < count; i++) {
        const float first = a0 + b0 * z[i], other = a1 + b1 * z[i];
        values[i] = nodes[i] == second_node ? other : first;
    }
    for (int leaf = 2; leaf < leaves->count; leaf++) {
        const int node = leaves->node[leaf];
        const float a = leaves->level[leaf] - a0, b = leaves->slope[leaf] / Z_STEPS - b0;
        /* As a choice, this would be a masked store, which some processors are slow at. */
        for (int i = 0; i < count; i++) values[i] += (float)(nodes[i] == node) * (a + b * z[i]);
    }
}

/* Replaces the old values with the steps to the new. */
static LEVEL_TARGET void AT_LEVEL(steps)(
    float *restrict old, const float *restrict now, int count
) {
    for (int i = 0; i < (count & -ROW_GROUP); i++) old[i] = now[i] - old[i];
}

/* Fills the tile's pairs at eta + step, and returns the sum of its rises. `step` may be NULL. */
static LEVEL_TARGET double AT_LEVEL(expansion)(
    SumLikelihood form, const SumRows *rows, ptrdiff_t start, int count, const float *step,
    float damping, SumTile *tile
) {
#define EXPAND_AS(kind, has_step)                                                              \
    expand_likelihood_as(kind, has_step, form, count, rows->eta + start, rows->first + start, \
                         rows->second + start, step, damping, tile->values, tile->pairs,      \
                         tile->rises)
#define EXPAND_CASE(kind)              \
    case kind:                         \
        if (step) EXPAND_AS(kind, 1); \
        else EXPAND_AS(kind, 0);      \
        break;
    switch (form.kind) {
        EXPAND_CASE(SUM_SQUARES) EXPAND_CASE(SUM_POISSON)
        EXPAND_CASE(SUM_POWER) EXPAND_CASE(SUM_LOGISTIC)
    }
#undef EXPAND_CASE
#undef EXPAND_AS
    float partial[8] = {0};
    double total = 0;
    if (!step) return total;
    for (int i = 0; i < count; i += 8)
        for (int lane = 0; lane < 8; lane++) partial[lane] += tile->rises[i + lane];
    for (int lane = 0; lane < 8; lane++) total += partial[lane];
    return total;
}

/* Moves the slots' floats, times `scale`, into (codes, SLOT_FLOATS) doubles. */
static LEVEL_TARGET void AT_LEVEL(drain)(
    float *restrict slots, int n_codes, int copies, double scale, double *restrict sums
) {
    if (copies == 1)
        for (int j = 0; j < n_codes * SLOT_FLOATS; j++) sums[j] += scale * slots[j];
    else
        for (int code = 0; code < n_codes; code++) {
            const float *slot = slots + code * SLOT_COPIES * SLOT_FLOATS;
            for (int j = 0; j < SLOT_FLOATS; j++)
                sums[code * SLOT_FLOATS + j] +=
                    scale * ((slot[j] + slot[j + 8]) + (slot[j + 16] + slot[j + 24]));
        }
    memset(slots, 0, sizeof(float) * n_codes * copies * SLOT_FLOATS);
}

/* Scores the cuts between neighbours in `order`, a list of `count` codes. */
static LEVEL_TARGET void AT_LEVEL(scores)(
    const double *restrict sums, const uint8_t *restrict order, int count, LeafPrecisions prior,
    CutScores *restrict cuts
) {
    LeafSums all = {0};
    for (int at = 0; at < count; at++) {
        const double *own = sums + order[at] * SLOT_FLOATS;
        cuts->h[at] = all.h += own[0], cuts->r[at] = all.r += own[1];
        cuts->hz[at] = all.hz += own[2], cuts->rz[at] = all.rz += own[3];
        cuts->hzz[at] = all.hzz += own[4];
    }
    for (int cut = 0; cut < count - 1; cut++) {
        const LeafPosterior left = leaf_posterior(sums_left_of(cuts, cut), prior);
        const LeafPosterior right = leaf_posterior(sums_less(all, sums_left_of(cuts, cut)), prior);
        cuts->quadratic[cut] = left.quadratic + right.quadratic;
        cuts->root[cut] = prior.level * prior.slope / sqrt(
            left.level_precision * left.slope_precision
            * right.level_precision * right.slope_precision);
    }
}

/* Makes `weight` the running sum of the cuts' evidence, scaled. Returns the log of the total. */
static LEVEL_TARGET double AT_LEVEL(weights)(CutScores *cuts, int n_cuts) {
    double largest = -INFINITY, total = 0;
    for (int cut = 0; cut < n_cuts; cut++)
        largest = cuts->quadratic[cut] > largest ? cuts->quadratic[cut] : largest;
    for (int cut = 0; cut < n_cuts; cut++)
        cuts->weight[cut] =
            cuts->root[cut] * float_exp((float)((cuts->quadratic[cut] - largest) / 2));
    for (int cut = 0; cut < n_cuts; cut++) cuts->weight[cut] = total += cuts->weight[cut];
    return largest / 2 + log(total);
}

/* For prediction: adds level + slope z to the rows at node 0. */
static LEVEL_TARGET void AT_LEVEL(add_leaf)(
    const uint8_t *restrict nodes, const double *restrict z, double level, double slope, int count,
    double *restrict totals
) {
    for (int i = 0; i < (count & -ROW_GROUP); i++) {
        const double value = level + slope * z[i];
        totals[i] += nodes[i] == 0 ? value : 0;
    }
}

#undef AT_LEVEL
#undef LEVEL_TARGET

/* The loops' bodies. leaf_kernels.h includes this once a level, with LANES, AT_LEVEL and
   LEVEL_TARGET set. */

#include "leaf_lanes.h"

/* predictor += row . coefficients, which are padded with zeros. */
static LEVEL_TARGET void AT_LEVEL(add_predictor)(RowTile *tile, const double *coefficients) {
    const int count = tile->count, n_terms = tile->n_terms;
    for (int t = 0; t < count; t += 4) {
        Lanes sums[4] = {0};
        for (int j = 0; j < n_terms; j += LANES)
            UNROLLED for (int i = 0; i < 4; i++)
                sums[i] += lanes_load(tile->row[t + i] + j) * lanes_load(coefficients + j);
        lanes_add_four_sums(tile->predictor + t, sums);
    }
}

/* Sets each row's slope and curvature (its expectation, if asked). Returns the log likelihood
   without the terms that are free of the predictor. */
static LEVEL_TARGET double AT_LEVEL(glm_terms)(
    RowTile *tile, int family, double dispersion, double power, int expected
) {
    const Lanes zero = lanes_of(0), one = lanes_of(1);
    const double size = 1 / dispersion;
    const int is_count = family == GLM_NEGATIVE_BINOMIAL;
    const double shift = is_count ? log(dispersion) : 0;
    Lanes total = zero;
    for (int t = 0; t < tile->count; t += LANES) {
        Lanes eta = lanes_load(tile->predictor + t), y = lanes_load(tile->response + t);
        Lanes weight = lanes_load(tile->weight + t), value, slope, curvature;
        if (family == GLM_POISSON) {
            Lanes mean = lanes_exp(eta);
            weight *= size;
            value = y * eta - mean, slope = y - mean, curvature = mean;
        } else if (family == GLM_GAMMA) {
            Lanes ratio = y * lanes_exp(-eta);
            weight *= size;
            value = -eta - ratio, slope = ratio - 1, curvature = expected ? one : ratio;
        } else if (family == GLM_TWEEDIE) {
            Lanes falling = y * lanes_exp((1 - power) * eta), rising = lanes_exp((2 - power) * eta);
            weight *= size;
            value = falling * (1 / (1 - power)) - rising * (1 / (2 - power));
            slope = falling - rising;
            curvature = expected ? rising : (power - 1) * falling + (2 - power) * rising;
        } else {
            /* A negative binomial count is y successes in y + 1/phi trials, at odds phi mu. */
            Lanes logit = eta + shift, failures = is_count ? lanes_of(size) : 1 - y;
            Lanes small = lanes_exp(lanes_if_less(logit, zero, logit, -logit));
            Lanes larger = 1 / (1 + small), smaller = small * larger, trials = y + failures;
            Lanes chance = lanes_if_less(logit, zero, smaller, larger);
            /* In this form no large terms cancel, whatever the count. */
            value = logit * lanes_if_less(logit, zero, y, -failures) - trials * lanes_log1p(small);
            slope = y * lanes_if_less(logit, zero, larger, smaller) - failures * chance;
            curvature = is_count && expected ? size * chance : trials * smaller * larger;
        }
        total += weight * value;
        lanes_store(tile->slope + t, weight * slope);
        lanes_store(tile->curvature + t, weight * curvature);
    }
    return lanes_sum(total);
}

static LEVEL_TARGET void AT_LEVEL(exponentiate)(double *values, int count) {
    for (int t = 0; t < count; t += LANES) lanes_store(values + t, lanes_exp(lanes_load(values + t)));
}

/* gradient += sum of slope * row. */
static LEVEL_TARGET void AT_LEVEL(add_gradient)(const RowTile *tile, double *gradient) {
    for (int j = 0; j < tile->n_terms; j += LANES) {
        Lanes sums[4] = {0};
        for (int t = 0; t < tile->count; t += 4)
            UNROLLED for (int i = 0; i < 4; i++)
                sums[i] += tile->slope[t + i] * lanes_load(tile->row[t + i] + j);
        sums[0] = (sums[0] + sums[1]) + (sums[2] + sums[3]);
        lanes_store(gradient + j, lanes_load(gradient + j) + sums[0]);
    }
}

/* STRIP_ROWS rows of the Gram matrix by one to three vectors, summed in registers. */
LANE_FUNCTION void AT_LEVEL(add_gram_patch)(
    const RowTile *tile, int top, int left, const int n_vectors, double *gram
) {
    const int width = padded_width(tile->n_terms);
    const double *weighted = tile->weighted_rows + left;
    double *corner = gram + top * width + left;
    Lanes sums[STRIP_ROWS][3];
    UNROLLED for (int i = 0; i < STRIP_ROWS; i++)
        UNROLLED for (int v = 0; v < n_vectors; v++)
            sums[i][v] = lanes_load(corner + i * width + v * LANES);
    for (int t = 0; t < tile->count; t++, weighted += width)
        UNROLLED for (int i = 0; i < STRIP_ROWS; i++)
            UNROLLED for (int v = 0; v < n_vectors; v++)
                sums[i][v] += tile->row[t][top + i] * lanes_load(weighted + v * LANES);
    UNROLLED for (int i = 0; i < STRIP_ROWS; i++)
        UNROLLED for (int v = 0; v < n_vectors; v++)
            lanes_store(corner + i * width + v * LANES, sums[i][v]);
}

/* gram += sum of curvature * row row', in the upper triangle. */
static LEVEL_TARGET void AT_LEVEL(add_gram)(const RowTile *tile, double *gram) {
    const int count = tile->count, n_terms = tile->n_terms, width = padded_width(n_terms);
    double *weighted = tile->weighted_rows;
    for (int t = 0; t < count; t++, weighted += width) {
        const double *row = tile->row[t], curvature = tile->curvature[t];
        for (int j = 0; j < n_terms; j += LANES)
            lanes_store(weighted + j, curvature * lanes_load(row + j));
    }
    const int most = LANES == 8 ? 3 : 2; /* with 16 registers, clang spills a patch of three */
    for (int top = 0; top < n_terms; top += STRIP_ROWS)
        for (int left = top & -LANES; left < n_terms; left += most * LANES) {
            const int needed = (n_terms - left + LANES - 1) / LANES;
            if (needed >= most) AT_LEVEL(add_gram_patch)(tile, top, left, most, gram);
            else if (needed == 2) AT_LEVEL(add_gram_patch)(tile, top, left, 2, gram);
            else AT_LEVEL(add_gram_patch)(tile, top, left, 1, gram);
        }
}

/* out = base + scale * other, for a multiple of WIDEST_LANES numbers. */
static LEVEL_TARGET void AT_LEVEL(add_scaled)(
    double *out, const double *base, double scale, const double *other, int count
) {
    for (int j = 0; j < count; j += LANES)
        lanes_store(out + j, lanes_load(base + j) + scale * lanes_load(other + j));
}

/* Factors A = the system's matrix + diag(precision) as U' D^-1 U, where D is U's diagonal.
   `out` gets 1/D as its vector and U as its matrix. The system's vector is g. */
static LEVEL_TARGET Factored AT_LEVEL(factor_system)(
    const double *system, const double *precision, int n, double *out
) {
    const int width = padded_width(n);
    double *remainder = out + system_size(n); /* of g, as the elimination proceeds */
    double product = 1;
    Factored result = {0, 0};
    for (int i = 0; i <= n; i++)
        for (int j = i ? (i - 1) & -LANES : 0; j < n; j += LANES)
            lanes_store((i ? out + i * width : remainder) + j, lanes_load(system + i * width + j));
    for (int k = 0; k < n; k++) {
        const double *pivot_row = out + (k + 1) * width;
        /* A ridge below the rounding of the sums would let a singular matrix blow up. */
        const double rounding = 1e-14 * fabs(system[(k + 1) * width + k]);
        const double ridge = precision[k] < rounding ? rounding : precision[k];
        const double sum = pivot_row[k] + ridge, pivot = sum < 0.1 * ridge ? 0.1 * ridge : sum;
        const double inverse = 1 / pivot, head = remainder[k];
        for (int j = (k + 1) & -LANES; j < n; j += LANES) {
            const Lanes scaled = lanes_load(pivot_row + j) * inverse;
            const int last = j + LANES < n ? j + LANES : n;
            double *target = out + (k + 2) * width + j;
            for (int i = k + 1; i < last; i++, target += width)
                lanes_store(target, lanes_load(target) - pivot_row[i] * scaled);
            lanes_store(remainder + j, lanes_load(remainder + j) - head * scaled);
        }
        out[k] = inverse;
        result.quadratic += head * head * inverse;
        product *= pivot;
        if (product < 1e-100 || product > 1e100) result.log_determinant += log(product), product = 1;
    }
    result.log_determinant += log(product);
    return result;
}

static const LeafKernels AT_LEVEL(leaf_kernels) = {
    AT_LEVEL(add_predictor), AT_LEVEL(glm_terms), AT_LEVEL(exponentiate), AT_LEVEL(add_gradient),
    AT_LEVEL(add_gram), AT_LEVEL(add_scaled), AT_LEVEL(factor_system),
};

#undef LANES
#undef AT_LEVEL
#undef LEVEL_TARGET
#undef LANE_FUNCTION
#undef UNROLLED

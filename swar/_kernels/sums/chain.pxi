# One chain over a sum's trees, effects and hyperparameters: Bayesian backfitting.

cdef enum:
    SWEEPS_AN_EFFECT = 3


@cython.final
cdef class SumChain(MemoryOwner):
    """It changes the arrays of `state` in place.

    With more than two classes each has a sum. Given the others, a class's likelihood is logistic,
    with the log of their summed odds as a negative offset.
    """

    cdef SumPrior prior
    cdef RowPasses rows
    cdef RandomStream random
    cdef TipMove tip_move
    cdef RegroupMove regroup_move
    cdef RegressorMove regressor_move
    cdef LevelMove level_move
    cdef object arrays
    cdef const uint8_t[::1] stop
    cdef int n_outputs
    cdef int n_trees
    cdef int64_t n_sweeps
    cdef SumTree* trees  # (outputs, trees)
    cdef double[:, ::1] hyperparameters
    cdef double[:, ::1] effects  # (outputs, the levels of all groupings)
    cdef const double[:, ::1] effect_variances  # (outputs, groupings); 0 leaves one out
    cdef float[:, ::1] predictors  # (outputs, rows)
    cdef const float[::1] first
    cdef const float[::1] second
    cdef double regressor_share
    cdef double total_weight
    cdef double sigma_df
    cdef double sigma_scale  # 0 if the scale is fixed
    cdef double* total_odds
    cdef float* class_offsets

    def __init__(self, target, state, predictors, uint64_t seed, counts, stop, bint is_settling):
        """`predictors` must hold the offsets; the state's trees and effects are added to them."""
        cdef uint8_t[::1] trees = state.trees.reshape(-1)
        likelihood = target.likelihood
        self.prior = SumPrior(target.rows, target.prior)
        self.rows = RowPasses(target.rows, likelihood)
        self.random, self.stop, self.arrays = RandomStream(seed), stop, state
        shared = self.rows, self.random, counts, is_settling
        self.tip_move = TipMove(self.prior, *shared)
        self.regroup_move = RegroupMove(self.prior, *shared)
        self.regressor_move = RegressorMove(self.prior, *shared)
        self.level_move = LevelMove(target.rows, target.groupings, *shared)
        self.hyperparameters, self.effects = state.hyperparameters, state.effects
        self.effect_variances, self.predictors = target.effect_variances, predictors
        self.first, self.second = likelihood.first, likelihood.second
        self.regressor_share = target.prior.regressor_share
        self.total_weight = likelihood.total_weight
        self.sigma_df, self.sigma_scale = likelihood.sigma_df, likelihood.sigma_scale
        self.n_outputs, self.trees = self.predictors.shape[0], <SumTree*>&trees[0]
        self.n_trees = trees.shape[0] // sizeof(SumTree) // self.n_outputs
        self.rows.every.first = <float*>&self.first[0]
        self.rows.every.second = <float*>&self.second[0]
        with nogil:
            self.add_state()
        if self.n_outputs > 1:
            self.total_odds = self.allocate_doubles(self.rows.every.count)
            self.class_offsets = <float*>self.allocate(self.rows.every.count, sizeof(float))
            self.rows.every.first = <float*>self.allocate(self.rows.every.count, sizeof(float))
            self.rows.every.second = <float*>self.allocate(self.rows.every.count, sizeof(float))

    cdef void add_state(self) noexcept nogil:
        cdef int output, at
        cdef double* effects
        for output in range(self.n_outputs):
            self.rows.every.eta, effects = &self.predictors[output, 0], &self.effects[output, 0]
            for at in range(output * self.n_trees, (output + 1) * self.n_trees):
                if self.stop[0]:
                    return
                self.prior.conform(&self.trees[at])
                self.rows.add_tree(&self.trees[at])
            for at in range(self.level_move.n_groupings):
                if self.effect_variances[output, at]:
                    self.level_move.add_effects(at, effects)
                else:
                    memset(effects, 0, self.level_move.groupings[at].n_levels * sizeof(double))
                effects += self.level_move.groupings[at].n_levels

    def log_likelihood(self):
        """But for a constant, which the chains of one target share."""
        cdef double total = 0
        with nogil:
            if self.sigma_scale:
                total = self.total_weight * log(self.rows.scale) / 2
                total -= self.rows.scale * self.squared_error() / 2
            elif self.n_outputs == 1:
                total = self.rows.rise_from_zero()
            else:
                total = self.log_chance_of_classes()
        return total

    cdef double log_chance_of_classes(self) noexcept nogil:
        cdef double total = 0, odds, own
        cdef ptrdiff_t row
        cdef int output
        for row in range(self.rows.n_rows):
            odds, own = 0, self.predictors[<int>self.first[row], row]
            for output in range(self.n_outputs):
                odds += exp(self.predictors[output, row] - own)
            total -= self.second[row] * log(odds)
        return total

    @property
    def dispersion(self):
        return 1 / self.rows.scale

    def advance(self, int64_t n_sweeps, double deadline):
        """Returns how many sweeps were made."""
        cdef int64_t done = 0
        cdef int output
        with nogil:
            while done < n_sweeps and not self.stop[0] and not is_past(deadline):
                if self.sigma_scale:
                    self.draw_sigma()
                for output in range(self.n_outputs):
                    if output and (self.stop[0] or is_past(deadline)):
                        break
                    self.enter(output)
                    self.sweep(output)
                    self.leave()
                done += 1
                self.n_sweeps += 1
        return done

    cdef inline bint is_due(self, int grouping) noexcept nogil:
        """Effects mix faster than trees, so after the first sweep groupings take turns."""
        return self.n_sweeps == 0 or (self.n_sweeps + grouping) % SWEEPS_AN_EFFECT == 0

    cdef void sweep(self, int output) noexcept nogil:
        cdef SumTree* trees = self.trees + output * self.n_trees
        cdef double* effects = &self.effects[output, 0]
        cdef int at
        self.prior.use(&self.hyperparameters[output, 0])
        for at in range(self.level_move.n_groupings):
            if self.effect_variances[output, at] and not self.stop[0] and self.is_due(at):
                self.level_move.run(at, self.effect_variances[output, at], effects)
            effects += self.level_move.groupings[at].n_levels
        for at in range(self.n_trees):
            if self.stop[0]:
                return
            if self.random.uniform() < self.regressor_share:
                self.regressor_move.run(&trees[at])
            else:
                self.tip_move.run(&trees[at])
            self.regroup_move.run(&trees[at])
        self.prior.draw_variances(self.random, trees, self.n_trees)
        self.prior.draw_chances(self.random, trees, self.n_trees)
        self.prior.draw_weights(self.random, trees, self.n_trees)

    cdef double squared_error(self) noexcept nogil:
        """Of a Gaussian response."""
        cdef double total = 0, slope
        cdef ptrdiff_t row
        for row in range(self.rows.n_rows):
            slope = self.first[row] - <double>self.second[row] * self.predictors[0, row]
            total += slope * slope / self.second[row]
        return total

    cdef void draw_sigma(self) noexcept nogil:
        self.rows.scale = 2 * draw_gamma(self.random, (self.sigma_df + self.total_weight) / 2) / (
            self.sigma_df * self.sigma_scale + self.squared_error()
        )

    cdef void enter(self, int output) noexcept nogil:
        """With many classes, `first` has each row's class and `second` its weight."""
        cdef float* eta = &self.predictors[output, 0]
        cdef ptrdiff_t row
        cdef double others
        cdef int other
        self.rows.every.eta = eta
        if self.n_outputs == 1:
            return
        for row in range(self.rows.n_rows):
            others = self.total_odds[row] - exp(eta[row])
            if output == 0 or not others > 1e-6 * self.total_odds[row]:
                others = DBL_MIN
                for other in range(self.n_outputs):
                    others += exp(self.predictors[other, row]) if other != output else 0
            self.total_odds[row], self.class_offsets[row] = others, log(others)
            eta[row] -= self.class_offsets[row]
            self.rows.every.first[row] = self.second[row] * (self.first[row] == output)
            self.rows.every.second[row] = self.second[row] * (self.first[row] != output)

    cdef void leave(self) noexcept nogil:
        cdef float* eta = self.rows.every.eta
        cdef ptrdiff_t row
        if self.n_outputs == 1:
            return
        for row in range(self.rows.n_rows):
            eta[row] += self.class_offsets[row]
            self.total_odds[row] += exp(eta[row])

    def sum_levels(self, double[:, :, ::1] sums_out):
        """(2, outputs, levels): each effect's h and r, as if it were a constant leaf."""
        cdef LevelMove move = self.level_move
        cdef LevelSums sums
        cdef int output, at, level, start
        with nogil:
            for output in range(self.n_outputs):
                self.enter(output)
                start = 0
                for at in range(move.n_groupings):
                    if self.stop[0]:
                        break
                    move.sum_levels(&move.groupings[at], False, move.before)
                    for level in range(move.groupings[at].n_levels):
                        sums = move.before[level]
                        sums.slope += sums.h * self.effects[output, start]
                        sums_out[0, output, start], sums_out[1, output, start] = sums.h, sums.slope
                        start += 1
                self.leave()

    def count_leaves(self):
        cdef int at, count = 0
        for at in range(self.n_outputs * self.n_trees):
            count += (self.trees[at].n_nodes + 1) // 2
        return count

    def write_leaves(
        self, int32_t[:, ::1] places_out, double[:, ::1] values_out, int32_t[::1] variables_out,
        uint64_t[:, ::1] codes_out,
    ):
        """Each leaf's (tree, number of conditions), its (level, slope), and all their conditions.

        The regressor's comes first, if the leaf has a slope. Returns the number of conditions.
        """
        cdef const SumTree* tree
        cdef Box box
        cdef int at, node, place, first, turned, leaf = 0, count = 0
        for at in range(self.n_outputs * self.n_trees):
            tree = &self.trees[at]
            for node in range(tree.n_nodes):
                if not is_sum_leaf(tree, node):
                    continue
                find_box(tree, node, self.prior.sizes, &box)
                first = place_in_box(&box, tree.regressor) if tree.nodes[node].has_slope else 0
                if first < 0:
                    first = box.count
                    box.variables[first] = tree.regressor
                    box.codes[first] = codes_below(self.prior.sizes[tree.regressor])
                    box.count += 1
                for place in range(box.count):
                    turned = (first + place) % box.count
                    variables_out[count] = box.variables[turned]
                    memcpy(&codes_out[count, 0], &box.codes[turned], sizeof(CodeSet))
                    count += 1
                places_out[leaf, 0], places_out[leaf, 1] = at, box.count
                values_out[leaf, 0] = tree.nodes[node].level
                values_out[leaf, 1] = tree.nodes[node].slope
                leaf += 1
        return count

# The prior of one sum: which trees are allowed, how likely each is, and its learned parts.

cdef enum:
    LEVEL_VARIANCE = 0  # places in a sum's hyperparameters; chances and weights follow
    SLOPE_VARIANCE = 1
    N_VARIANCES = 2


@cython.final
cdef class SumPrior(MemoryOwner):
    """A variable's codes are below its size. Missing values, if it has any, have the last."""

    cdef object arrays
    cdef int n_variables
    cdef const int32_t* sizes
    cdef const uint8_t* is_categorical
    cdef const uint8_t* has_missing
    cdef const uint8_t* can_regress
    cdef const int8_t* monotone
    cdef bint has_monotone
    cdef int max_interaction
    cdef int n_pairs  # or −1 if any pair is allowed
    cdef const int32_t* pairs
    cdef int max_depth
    cdef int max_leaves
    cdef const double* mean_chances  # of a split, by depth
    cdef double chance_concentration
    cdef double variance_df
    cdef double variance_scale
    cdef double concentration
    cdef double regressor_concentration

    cdef double* variances
    cdef double* chances
    cdef double* split_weights  # unnormalised: each is Gamma a priori
    cdef double* regressor_weights  # likewise; the last is that of having none
    cdef int32_t* choices
    cdef double* running_sums
    cdef double* shapes
    cdef double* rates

    def __init__(self, rows, prior):
        cdef const int32_t[::1] sizes = rows.sizes
        cdef const uint8_t[:, ::1] flags = prior.flags
        cdef const int8_t[::1] monotone = prior.monotone
        cdef const int32_t[:, ::1] pairs = prior.pairs
        cdef const double[::1] chances = prior.mean_chances
        self.arrays = rows, prior, chances
        self.n_variables, self.sizes = sizes.shape[0], &sizes[0]
        self.is_categorical, self.has_missing = &flags[0, 0], &flags[1, 0]
        self.can_regress = &flags[2, 0]
        self.monotone, self.has_monotone = &monotone[0], prior.monotone.any()
        self.max_interaction = prior.max_interaction
        self.n_pairs = -1 if pairs is None else pairs.shape[0]
        self.pairs = &pairs[0, 0] if self.n_pairs > 0 else NULL
        self.max_depth = min(prior.max_depth, SUM_MAX_DEPTH)
        self.max_leaves = min(prior.max_leaves, SUM_MAX_LEAVES)
        self.mean_chances, self.chance_concentration = &chances[0], prior.chance_concentration
        self.variance_df, self.variance_scale = prior.variance_df, prior.variance_scale
        self.concentration = prior.concentration
        self.regressor_concentration = prior.regressor_concentration
        self.choices = self.allocate_indices(self.n_variables + 1)
        self.running_sums = self.allocate_doubles(self.n_variables + 1)
        self.shapes = self.allocate_doubles(self.n_variables + 1)
        self.rates = self.allocate_doubles(self.n_variables + 1)

    cdef void use(self, double* hyperparameters) noexcept nogil:
        self.variances = hyperparameters
        self.chances = hyperparameters + N_VARIANCES
        self.split_weights = self.chances + SUM_MAX_DEPTH
        self.regressor_weights = self.split_weights + self.n_variables

    cdef inline double split_chance(self, int depth) noexcept nogil:
        return 0 if depth >= self.max_depth else self.chances[depth]

    cdef inline LeafPrecisions precisions(self, bint has_slope) noexcept nogil:
        return LeafPrecisions(
            1 / self.variances[LEVEL_VARIANCE], 1 / self.variances[SLOPE_VARIANCE], has_slope
        )

    cdef bint allows(self, const Box* box, int variable) noexcept nogil:
        """Whether a leaf may have this variable as well as those of the box."""
        if place_in_box(box, variable) >= 0:
            return True
        if box.count != 1 or self.n_pairs < 0:
            return box.count < self.max_interaction
        for pair in range(self.n_pairs):
            if self.partner(pair, variable) == box.variables[0]:
                return True
        return False

    cdef inline int partner(self, int pair, int variable) noexcept nogil:
        cdef int first = self.pairs[2 * pair], second = self.pairs[2 * pair + 1]
        return second if first == variable else first if second == variable else NO_VARIABLE

    cdef bint gives_slope(self, const Box* box, int regressor) noexcept nogil:
        """A leaf is constant below a split on a monotone variable, or if it has no room for z."""
        for place in range(box.count):
            if self.monotone[box.variables[place]]:
                return False
        return regressor != NO_VARIABLE and self.allows(box, regressor)

    cdef int list_choices(self, const Box* box) noexcept nogil:
        """The variables that a node may split on, with the running sum of their weights."""
        cdef int count = 0, place, variable, pair
        cdef double total = 0
        for place in range(box.count):
            if count_all_codes(box.codes[place]) > 1:
                self.choices[count] = box.variables[place]
                count += 1
        if box.count == 1 and self.n_pairs >= 0:
            for pair in range(self.n_pairs):
                self.choices[count] = self.partner(pair, box.variables[0])
                count += self.choices[count] != NO_VARIABLE
        elif box.count < self.max_interaction:
            for variable in range(self.n_variables):
                self.choices[count] = variable
                count += self.sizes[variable] > 1 and place_in_box(box, variable) < 0
        for place in range(count):
            total += self.split_weights[self.choices[place]]
            self.running_sums[place] = total
        return count

    cdef inline int draw_choice(self, RandomStream random, int count) noexcept nogil:
        return self.choices[draw_by_running_sum(random, self.running_sums, count)]

    cdef inline int slope_sign(self, int regressor) noexcept nogil:
        return 0 if regressor == NO_VARIABLE else self.monotone[regressor]

    cdef int draw_regressor(self, RandomStream random) noexcept nogil:
        cdef double total = 0
        cdef int variable, count = self.n_variables
        for variable in range(count + 1):
            total += self.regressor_weights[variable]
            self.running_sums[variable] = total
        variable = draw_by_running_sum(random, self.running_sums, count + 1)
        return variable if variable < count else NO_VARIABLE

    cdef bint is_monotone(self, const SumTree* tree) noexcept nogil:
        """Compare each two leaves that a monotone variable alone sets apart. Both are constant."""
        cdef Box boxes[SUM_MAX_LEAVES]
        cdef LeafValues leaves
        cdef int first, second
        leaves.count = 0
        list_leaf_values(tree, 0, &leaves)
        for first in range(leaves.count):
            find_box(tree, leaves.node[first], self.sizes, &boxes[first])
            for second in range(first):
                if self.order_of(&boxes[first], &boxes[second]) * (
                    leaves.level[first] - leaves.level[second]
                ) < 0:
                    return False
        return True

    cdef int order_of(self, const Box* first, const Box* second) noexcept nogil:
        """1 if the first's value may not be the smaller, −1 if not the larger, or else 0."""
        cdef int order = 0, place, other, variable, own_code, other_code
        for place in range(first.count):
            variable = first.variables[place]
            other = place_in_box(second, variable)
            if other < 0 or not is_empty_set(
                codes_on_side(&first.codes[place], &second.codes[other], True)
            ):
                continue
            own_code = lowest_code(&first.codes[place])
            other_code = lowest_code(&second.codes[other])
            if order or not self.monotone[variable] or (
                self.has_missing[variable] and max(own_code, other_code) == self.sizes[variable] - 1
            ):
                return 0
            order = self.monotone[variable] * (1 if own_code > other_code else -1)
        return order

    cdef void conform(self, SumTree* tree) noexcept nogil:
        """Cut a tree from another prior back to what this one allows."""
        cdef Box box
        cdef int node = 0
        while node < tree.n_nodes:
            find_box(tree, node, self.sizes, &box)
            if is_sum_leaf(tree, node):
                tree.nodes[node].has_slope = self.gives_slope(&box, tree.regressor)
                tree.nodes[node].slope *= tree.nodes[node].has_slope
            elif not self.allows(&box, tree.nodes[node].variable):
                while not is_tip(tree, node):
                    node = tree.nodes[node].left + is_sum_leaf(tree, tree.nodes[node].left)
                tree.nodes[node].level = tree.nodes[tree.nodes[node].left].level
                tree.nodes[node].slope = 0
                prune_tip(tree, node)
                node = -1
            node += 1
        if self.has_monotone and not self.is_monotone(tree):
            for node in range(tree.n_nodes):
                tree.nodes[node].level = 0

    cdef void draw_variances(
        self, RandomStream random, const SumTree* trees, int count
    ) noexcept nogil:
        """Both are inverse Gamma given the leaves."""
        cdef double squares[N_VARIANCES]
        cdef double numbers[N_VARIANCES]
        cdef const SumNode* leaf
        cdef int at, node
        for at in range(N_VARIANCES):
            squares[at], numbers[at] = self.variance_df * self.variance_scale, self.variance_df
        for at in range(count):
            for node in range(trees[at].n_nodes):
                leaf = &trees[at].nodes[node]
                if leaf.variable == NO_VARIABLE:
                    squares[LEVEL_VARIANCE] += leaf.level * leaf.level
                    squares[SLOPE_VARIANCE] += leaf.slope * leaf.slope
                    numbers[LEVEL_VARIANCE] += 1
                    numbers[SLOPE_VARIANCE] += leaf.has_slope
        for at in range(N_VARIANCES):
            self.variances[at] = squares[at] / (2 * draw_gamma(random, numbers[at] / 2))

    cdef void draw_chances(
        self, RandomStream random, const SumTree* trees, int count
    ) noexcept nogil:
        """The chance of a split at each depth is Beta, given how many nodes there are split."""
        cdef double numbers[SUM_MAX_DEPTH + 1][2]
        cdef double splits, leaves
        cdef int at, node, depth
        memset(numbers, 0, sizeof(numbers))
        for at in range(count):
            for node in range(trees[at].n_nodes):
                numbers[trees[at].nodes[node].depth][is_sum_leaf(&trees[at], node)] += 1
        for depth in range(self.max_depth):
            splits = self.chance_concentration * self.mean_chances[depth]
            leaves = draw_gamma(random, numbers[depth][1] + self.chance_concentration - splits)
            splits = draw_gamma(random, numbers[depth][0] + splits)
            self.chances[depth] = min(max(splits / (splits + leaves), 1e-12), 1 - 1e-12)

    cdef void draw_weights(
        self, RandomStream random, const SumTree* trees, int count
    ) noexcept nogil:
        """A split has the chance w / Σ w over its choices. Given u ~ Exp(Σ w), w is Gamma."""
        cdef Box box
        cdef int at, node, variable, n_choices, none = self.n_variables
        cdef double waiting
        for variable in range(self.n_variables):
            self.shapes[variable], self.rates[variable] = self.concentration, 1
        for at in range(count):
            for node in range(trees[at].n_nodes):
                if not is_sum_leaf(&trees[at], node):
                    find_box(&trees[at], node, self.sizes, &box)
                    n_choices = self.list_choices(&box)
                    waiting = draw_exponential(random) / self.running_sums[n_choices - 1]
                    self.shapes[trees[at].nodes[node].variable] += 1
                    for variable in range(n_choices):
                        self.rates[self.choices[variable]] += waiting
        for variable in range(self.n_variables):
            self.split_weights[variable] = max(
                draw_gamma(random, self.shapes[variable]) / self.rates[variable], 1e-100
            )
            self.shapes[variable] = self.regressor_concentration
        self.shapes[none] = 1
        for at in range(count):
            self.shapes[none if trees[at].regressor == NO_VARIABLE else trees[at].regressor] += 1
        for variable in range(none + 1):
            if variable == none or self.can_regress[variable]:
                self.regressor_weights[variable] = draw_gamma(random, self.shapes[variable])

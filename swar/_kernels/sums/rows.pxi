# The passes over a chain's rows: choosing a node's, their histograms, and moving their predictors.

cdef enum:
    DRAIN_ROWS = 8192  # floats sum this many rows, and doubles the rest
    ROWS_A_CODE_FOR_COPIES = 8


@cython.final
cdef class RowPasses(MemoryOwner):
    """One chain's linear predictors, and its scratch. Sums come out with the scale applied."""

    cdef object arrays
    cdef ptrdiff_t n_rows
    cdef uint8_t* codes  # (variables, every.count)
    cdef int8_t* z
    cdef SumLikelihood form
    cdef double scale  # of the log likelihood: 1/φ or 1/σ²
    cdef bint is_quadratic  # so that the expansion is the likelihood itself

    cdef SumRows every
    cdef SumRows packed
    cdef SumRows chosen  # one of those two
    cdef uint8_t* selection  # 0 for each chosen row among all
    cdef uint8_t* nodes  # each chosen row's leaf
    cdef float* steps  # each chosen row's old value, and then its step to the new one
    cdef int8_t* no_z
    cdef SumTile* tile
    cdef ZPowers* powers
    cdef float* slots[2]
    cdef double* sums[2]  # (codes, SLOT_FLOATS) for each candidate
    cdef int n_codes[2]

    def __init__(self, rows, likelihood):
        cdef const uint8_t[:, ::1] codes = rows.codes
        cdef const int8_t[:, ::1] z = rows.z
        cdef ptrdiff_t room = codes.shape[1] + ROW_GROUP
        self.arrays = rows
        self.n_rows, self.codes, self.z = rows.n_rows, <uint8_t*>&codes[0, 0], <int8_t*>&z[0, 0]
        self.form.kind = ("squares", "poisson", "power", "logistic").index(likelihood.form)
        self.form.alpha, self.form.beta = 1 - likelihood.power, 2 - likelihood.power
        self.scale, self.is_quadratic = likelihood.scale, self.form.kind == SUM_SQUARES
        self.every.count = codes.shape[1]
        self.packed.eta = <float*>self.allocate(room, sizeof(float))
        self.packed.first = <float*>self.allocate(room, sizeof(float))
        self.packed.second = <float*>self.allocate(room, sizeof(float))
        self.packed.z[0] = self.packed.z[1] = <int8_t*>self.allocate(room, 1)
        self.steps = <float*>self.allocate(room, sizeof(float))
        self.selection = <uint8_t*>self.allocate(room, 1)
        self.nodes = <uint8_t*>self.allocate(room, 1)
        self.no_z = <int8_t*>self.allocate(room, 1)
        self.tile = <SumTile*>self.allocate(1, sizeof(SumTile))
        self.powers = <ZPowers*>self.allocate(1, sizeof(ZPowers))
        tabulate_z_powers(self.powers)
        for k in range(2):
            self.packed.codes[k] = <uint8_t*>self.allocate(room, 1)
            self.slots[k] = <float*>self.allocate(256 * SLOT_COPIES * SLOT_FLOATS, sizeof(float))
            self.sums[k] = self.allocate_doubles(256 * SLOT_FLOATS)

    cdef inline uint8_t* codes_of(self, int variable) noexcept nogil:
        return self.codes + variable * self.every.count

    cdef inline int8_t* z_of(self, int regressor) noexcept nogil:
        return self.no_z if regressor == NO_VARIABLE else self.z + regressor * self.every.count

    cdef void choose_box(self, const Box* box, const int* variables, int regressor) noexcept nogil:
        """Choose a node's rows, to be summed by the codes of two variables."""
        cdef ptrdiff_t count, row
        for k in range(2):
            self.every.codes[k], self.every.z[k] = self.codes_of(variables[k]), self.z_of(regressor)
        self.chosen = self.every
        if box.count == 0:
            return
        memset(self.selection, 0, self.every.count)
        for k in range(box.count):
            route_sum_rows(
                self.selection, self.codes_of(box.variables[k]), self.every.count,
                box.codes[k].words, 0, 0, 1,
            )
        count = pack_sum_rows(self.selection, &self.every, &self.packed)
        self.chosen = self.packed
        self.chosen.count = (count + ROW_GROUP - 1) // ROW_GROUP * ROW_GROUP
        for row in range(count, self.chosen.count):
            self.packed.first[row] = self.packed.second[row] = 0
            self.packed.codes[0][row] = self.packed.codes[1][row] = 0

    cdef void place_rows(self, int k, const CodeSet* left_codes) noexcept nogil:
        """Put the chosen rows at node 0 or 1 by the codes of candidate k."""
        memset(self.nodes, 0, self.chosen.count)
        route_sum_rows(
            self.nodes, self.chosen.codes[k], self.chosen.count, left_codes.words, 0, 0, 1
        )

    cdef void choose_tree(self, const SumTree* tree, int other_regressor) noexcept nogil:
        """Choose all rows, to be summed by leaf with the tree's regressor and with another."""
        memset(self.nodes, 0, self.every.count)
        self.route_below(tree, 0)
        self.every.codes[0] = self.every.codes[1] = self.nodes
        self.every.z[0], self.every.z[1] = self.z_of(tree.regressor), self.z_of(other_regressor)
        self.chosen = self.every
        self.n_codes[0] = self.n_codes[1] = tree.n_nodes

    cdef void route_below(self, const SumTree* tree, int node) noexcept nogil:
        cdef const SumNode* split = &tree.nodes[node]
        if split.variable != NO_VARIABLE:
            route_sum_rows(
                self.nodes, self.codes_of(split.variable), self.every.count,
                split.left_codes.words, node, split.left, split.left + 1,
            )
            self.route_below(tree, split.left)
            self.route_below(tree, split.left + 1)

    cdef double sum_at(
        self, const LeafValues* leaves, int k, bint is_new, bint wants_sums, double damping
    ) noexcept nogil:
        """Histograms with the leaves at these values, which have the regressor of candidate k.

        The old values come first. For new ones, returns the rise in the log likelihood.
        """
        cdef ptrdiff_t start = 0, total = self.chosen.count
        cdef bint is_long = total > ROWS_A_CODE_FOR_COPIES * (self.n_codes[0] + self.n_codes[1])
        cdef int count, candidate, copies = SLOT_COPIES if is_long else 1
        cdef float* steps
        cdef double rise = 0
        for candidate in range(2):
            memset(self.sums[candidate], 0, self.n_codes[candidate] * SLOT_FLOATS * sizeof(double))
        while start < total:
            count, steps = min(total - start, SUM_TILE), self.steps + start
            leaf_values_at(
                leaves, self.nodes + start, self.chosen.z[k] + start, count, self.tile.values
            )
            if is_new:
                step_between(steps, self.tile.values, count)
            else:
                memcpy(steps, self.tile.values, count * sizeof(float))
            if wants_sums or not self.is_quadratic:
                rise += expand_likelihood(
                    self.form, &self.chosen, start, count, steps if is_new else NULL, damping,
                    self.tile,
                )
            if wants_sums:
                add_rows_to_slots(
                    &self.chosen, start, count, self.tile.pairs, self.powers, copies, self.slots
                )
            start += count
            if not wants_sums or (start % DRAIN_ROWS and start < total):
                continue
            for candidate in range(2):
                drain_slots(
                    self.slots[candidate], self.n_codes[candidate], copies, self.scale,
                    self.sums[candidate],
                )
        return rise * self.scale

    cdef double rise_from_zero(self) noexcept nogil:
        """The log likelihood, less what it would be with every predictor at 0."""
        cdef SumRows at_zero = self.every
        cdef ptrdiff_t start = 0
        cdef double rise = 0
        memset(self.steps, 0, self.every.count * sizeof(float))
        at_zero.eta = self.steps
        while start < at_zero.count:
            rise += expand_likelihood(
                self.form, &at_zero, start, min(at_zero.count - start, SUM_TILE),
                self.every.eta + start, 1, self.tile,
            )
            start += SUM_TILE
        return rise * self.scale

    cdef inline LeafSums sums_of(self, int k, int code) noexcept nogil:
        return (<LeafSums*>(self.sums[k] + code * SLOT_FLOATS))[0]

    cdef void take_steps(self) noexcept nogil:
        cdef float* eta = self.every.eta
        cdef const float* steps = self.steps
        cdef ptrdiff_t row
        if self.chosen.eta != eta:
            unpack_sum_steps(self.selection, self.every.count, steps, eta)
            return
        for row in range(self.every.count):
            eta[row] += steps[row]

    cdef void add_tree(self, const SumTree* tree) noexcept nogil:
        cdef LeafValues leaves
        cdef ptrdiff_t tile, start
        leaves.count = 0
        list_leaf_values(tree, 0, &leaves)
        self.choose_tree(tree, NO_VARIABLE)
        for tile in range((self.every.count + SUM_TILE - 1) // SUM_TILE):
            start = tile * SUM_TILE
            leaf_values_at(
                &leaves, self.nodes + start, self.every.z[0] + start,
                min(self.every.count - start, SUM_TILE), self.steps + start,
            )
        self.take_steps()

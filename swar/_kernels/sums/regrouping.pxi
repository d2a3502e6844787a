# The move that regroups a category's levels between two leaves.

cdef enum:
    LEAST_REGROUPED_LEVELS = 4  # with fewer, a random order soon has every grouping


@cython.final
cdef class RegroupMove(TreeMove):
    """The leaves keep their values, and each level draws its side, as in a step of k-means.

    A random order and a uniform cut are the same prior as a uniform share, which is each level's
    chance of going left. Given that share the levels are independent.
    """

    cdef int node
    cdef int count
    cdef uint8_t levels[256]
    cdef double log_shares[2]
    cdef double log_weights[256][2]  # by place in `levels`, and side

    cdef void run(self, SumTree* tree) noexcept nogil:
        """It picks a tip as `TipMove` does, and leaves any alone that is not split by levels."""
        cdef Box box
        cdef int variables[2]
        cdef int n_tips, n_left, variable, place
        cdef double left, right
        self.tree, self.node = tree, draw_tip(self.random, tree, &n_tips)
        variables[0] = variables[1] = variable = tree.nodes[self.node].variable
        if variable == NO_VARIABLE or not self.prior.is_categorical[variable]:
            return
        find_box(tree, self.node, self.prior.sizes, &box)
        place = place_in_box(&box, variable)
        self.count = list_codes(
            codes_below(self.prior.sizes[variable]) if place < 0 else box.codes[place], self.levels
        )
        if self.count < LEAST_REGROUPED_LEVELS:
            return
        n_left = count_all_codes(tree.nodes[self.node].left_codes)
        left = draw_gamma(self.random, n_left + 1)
        right = draw_gamma(self.random, self.count - n_left + 1)
        self.log_shares[0], self.log_shares[1] = log(left), log(right)
        self.rows.n_codes[0] = self.rows.n_codes[1] = self.prior.sizes[variable]
        self.rows.choose_box(&box, variables, tree.regressor)
        self.attempt()

    cdef double sum_rows(self, bint is_new, bint wants_sums) noexcept nogil:
        cdef const SumTree* tree = &self.proposal if is_new else self.tree
        return self.sum_tip(tree, self.node, 0, is_new, wants_sums)

    cdef double expanded_at(self, int level, int side) noexcept nogil:
        cdef const SumNode* leaf = &self.tree.nodes[self.tree.nodes[self.node].left + side]
        cdef LeafSums sums = self.rows.sums_of(0, level)
        cdef double a = leaf.level, b = leaf.slope
        return a * (sums.r - a * sums.h / 2 - b * sums.hz) + b * (sums.rz - b * sums.hzz / 2)

    cdef double log_total(self) noexcept nogil:
        cdef double total = 0
        cdef int at, side
        for at in range(self.count):
            for side in range(2):
                self.log_weights[at][side] = self.expanded_at(self.levels[at], side)
                self.log_weights[at][side] += self.log_shares[side]
            total += log_add(self.log_weights[at][0], self.log_weights[at][1])
        return total

    cdef int draw_proposal(self) noexcept nogil:
        cdef CodeSet left_codes = codes_below(0)
        cdef double left
        cdef int at
        for at in range(self.count):
            left = self.log_weights[at][0]
            if self.random.accepts(left - log_add(left, self.log_weights[at][1])):
                flip_code(&left_codes, self.levels[at])
        if 0 < count_all_codes(left_codes) < self.count:  # otherwise it proposes to stay
            self.proposal.nodes[self.node].left_codes = left_codes
        return SUM_REGROUP

    cdef double expanded(self, bint is_new) noexcept nogil:
        cdef const SumTree* tree = &self.proposal if is_new else self.tree
        cdef double total = 0
        cdef int at, level
        for at in range(self.count):
            level = self.levels[at]
            total += self.expanded_at(level, not has_code(&tree.nodes[self.node].left_codes, level))
        return total

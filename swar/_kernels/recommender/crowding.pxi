# Neighbours who all vote for the same items share their weight.
#
#   v_b = item_scale(b) Σ_{voters j who took b} w_j, and 0 for the query's own targets
#   c_i = the mean of v_b over y_i
#
# The vote w_i is multiplied by c_i^−crowding_penalty, or by 0 where c_i is 0.

cdef double MAX_CROWDING_FACTOR = 1e100


@cython.final
@cython.internal
cdef class Crowding(MemoryOwner):
    cdef FormulaView formula
    cdef double* totals  # by item; all 0 between queries
    cdef double* factors  # by slot; 0 for a neighbour who does not vote

    def __cinit__(self, FormulaView formula):
        self.formula = formula
        self.totals = self.allocate_doubles(formula.item_count)
        self.factors = self.allocate_doubles(formula.user_count + FIRST_NEIGHBOUR)

    cdef void rescale(
        self, const Votes* votes, CodeList own, Neighbourhood near, double* weights, double least
    ) noexcept nogil:
        """Apply the factors to `weights`, by slot, of which those above `least` are `votes`."""
        cdef SparseRows targets = self.formula.targets
        cdef int64_t k, slot
        targets.values = NULL
        cdef int64_t additions = add_votes(&targets, votes, self.totals)
        for k in range(own.count):
            self.totals[own.codes[k]] = 0
        for slot in range(FIRST_NEIGHBOUR, near.slot_count):
            self.factors[slot] = self.factor(near.users[slot]) if weights[slot] > least else 0
            weights[slot] *= self.factors[slot]
        if additions * ITEMS_PER_REVISIT < self.formula.item_count:
            self.clear_totals(votes)
        else:
            memset(self.totals, 0, self.formula.item_count * sizeof(double))

    cdef inline double factor(self, int32_t user) noexcept nogil:
        cdef CodeList row = row_codes(&self.formula.targets, user)
        cdef const double* scales = self.formula.scaling.scales
        cdef double crowd = 0
        cdef int64_t k
        if scales:
            for k in range(row.count):
                crowd += self.totals[row.codes[k]] * scales[row.codes[k]]
        else:
            crowd = sum_at(self.totals, row.codes, row.count)
        if crowd == 0:
            return 0
        return min(pow(crowd / row.count, -self.formula.crowding_penalty), MAX_CROWDING_FACTOR)

    cdef void clear_totals(self, const Votes* votes) noexcept nogil:
        cdef CodeList row
        cdef int64_t k, entry
        for k in range(votes.count):
            row = row_codes(&self.formula.targets, votes.users[k])
            for entry in range(row.count):
                self.totals[row.codes[entry]] = 0

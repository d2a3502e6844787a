# Neighbours who all vote for the same items share their weight.
#
#   v_b = item_scale(b) Σ_{voters j who took b} w_j, and 0 for the query's own targets
#   c_i = the mean of v_b over y_i
#
# The vote w_i is multiplied by c_i^−crowding_penalty, or by 0 where c_i is 0.
#
# With crowding_sample, y_i is a sample, and the w_j are rounded up so that their sums fit the
# sieve's lanes. `Crowding` and `LaneCrowding` then give the same bits.

cdef double MAX_CROWDING_FACTOR = 1e100
cdef double CROWD_UNITS = 48000  # in Σ w_j; with MAX_SIEVED_VOTES roundings it fits in 16 bits


cdef inline double crowd_unit(const Votes* votes) noexcept nogil:
    """A little large, so that rounding error cannot lift a whole number of units to the next."""
    return max(votes.total, NEGLIGIBLE) * ((1 + 1e-9) / CROWD_UNITS)


cdef inline void crowds_to_factors(double* crowds, int64_t count, double penalty) noexcept nogil:
    cdef int64_t k
    raise_all(crowds, count, -penalty)
    for k in range(count):
        crowds[k] = min(crowds[k], MAX_CROWDING_FACTOR)


@cython.final
@cython.internal
cdef class Crowding(MemoryOwner):
    cdef FormulaView formula
    cdef double* totals  # by item; all 0 between queries
    cdef double* crowds  # by voter
    cdef double* factors  # by slot; 0 for a neighbour who does not vote

    def __cinit__(self, FormulaView formula):
        self.formula = formula
        self.totals = self.allocate_doubles(formula.item_count)
        self.crowds = self.allocate_doubles(formula.user_count)
        self.factors = self.allocate_doubles(formula.user_count + FIRST_NEIGHBOUR)

    cdef void rescale(
        self, const Votes* votes, CodeList own, Neighbourhood near, double* weights
    ) noexcept nogil:
        """Apply the factors to `weights`, by slot, some of which are `votes`."""
        cdef int64_t k, slot
        self.measure_crowds(votes[0], own)
        crowds_to_factors(self.crowds, votes.count, self.formula.crowding_penalty)
        memset(self.factors, 0, near.slot_count * sizeof(double))
        for k in range(votes.count):
            self.factors[near.slot_of(votes.users[k])] = self.crowds[k]
        for slot in range(FIRST_NEIGHBOUR, near.slot_count):
            weights[slot] *= self.factors[slot]

    cdef void measure_crowds(self, Votes votes, CodeList own) noexcept nogil:
        cdef const SparseRows* rows = &self.formula.crowd
        cdef bint is_sampled = self.formula.crowd_scales != NULL
        cdef double unit = crowd_unit(&votes), per_unit = 1 / unit
        cdef CodeList row
        cdef int64_t k
        if is_sampled:
            for k in range(votes.count):
                self.crowds[k] = rounded_up(votes.weights[k], per_unit)
            votes.weights = self.crowds
        cdef int64_t additions = add_votes(rows, &votes, self.totals)
        clear_at(self.totals, own)
        for k in range(votes.count):
            row = row_codes(rows, votes.users[k])
            self.crowds[k] = self.rough_mean(row) * unit if is_sampled else self.exact_mean(row)
        if additions * ITEMS_PER_REVISIT < self.formula.item_count:
            for k in range(votes.count):
                clear_at(self.totals, row_codes(rows, votes.users[k]))
        else:
            memset(self.totals, 0, self.formula.item_count * sizeof(double))

    cdef inline double exact_mean(self, CodeList row) noexcept nogil:
        cdef const double* scales = self.formula.scaling.scales
        cdef double crowd = 0
        cdef int64_t k
        if scales:
            for k in range(row.count):
                crowd += self.totals[row.codes[k]] * scales[row.codes[k]]
        else:
            crowd = sum_at(self.totals, row.codes, row.count)
        return crowd / max(row.count, 1)

    cdef inline float rough_mean(self, CodeList row) noexcept nogil:
        """One lane of `average_lanes`."""
        cdef float crowd = 0, share = <float>1 / <float>max(row.count, 1)
        cdef int64_t k
        for k in range(row.count):
            crowd += <float>self.totals[row.codes[k]] * self.formula.crowd_scales[row.codes[k]]
        return crowd * share

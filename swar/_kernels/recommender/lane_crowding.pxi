# Crowding with crowding_sample, for the sieve's 32 queries at once.


@cython.final
@cython.internal
cdef class LaneCrowding(MemoryOwner):
    cdef FormulaView formula
    cdef LaneTotals totals
    cdef LaneScores* means  # by place
    cdef double* crowds  # by voter of one lane

    def __cinit__(self, FormulaView formula, LaneTotals totals):
        cdef int64_t lane_size = min(formula.user_count, <int64_t>MAX_SIEVED_VOTES)
        self.formula, self.totals = formula, totals
        self.means = <LaneScores*>self.allocate(
            min(formula.user_count, QUERY_LANES * lane_size), sizeof(LaneScores)
        )
        self.crowds = self.allocate_doubles(lane_size)

    cdef void rescale(self, QueriesView queries, int lane_count, int64_t count) noexcept nogil:
        """The lanes hold `count` voters' votes in `crowd_unit`s, and are left with crowded ones."""
        cdef int lane
        self.find_means(queries, lane_count, count)
        for lane in range(lane_count):
            self.rescale_lane(lane)

    cdef void find_means(self, QueriesView queries, int lane_count, int64_t count) noexcept nogil:
        cdef const SparseRows* rows = &self.formula.crowd
        cdef QueryLanes* sums = self.totals.term.sums
        cdef const int32_t* voters = self.totals.voters
        cdef int64_t k
        cdef CodeList own
        cdef int lane
        add_lane_votes(rows, voters, self.totals.votes, count, sums)
        for lane in range(lane_count):
            own = queries.taken(self.totals.lanes[lane].query)
            for k in range(own.count):
                sums[own.codes[k]].lane[lane] = 0
        average_lanes(rows, self.formula.crowd_scales, voters, count, sums, self.means)
        memset(sums, 0, self.formula.item_count * sizeof(QueryLanes))

    cdef void rescale_lane(self, int lane) noexcept nogil:
        cdef Votes votes = self.totals.lanes[lane]
        cdef const LaneScores* means = self.means
        cdef const int32_t* places = self.totals.places
        cdef double* crowds = self.crowds
        cdef double unit = self.totals.units[lane]
        cdef int64_t k
        for k in range(votes.count):
            crowds[k] = means[places[votes.users[k]]].lane[lane] * unit
        crowds_to_factors(crowds, votes.count, self.formula.crowding_penalty)
        for k in range(votes.count):
            votes.weights[k] *= crowds[k]
        sum_votes(self.formula, &votes)
        self.totals.lanes[lane], self.totals.units[lane] = votes, bound_unit(&votes)
        self.totals.fill_lane(lane)

# One term's totals for 32 queries: upper bounds in 16 bits for all, and exact ones on demand.
#
# The rules' voters are users and their totals are by item. For likeness, read attributes and
# classes.

cdef enum:
    MAX_SIEVED_VOTES = 16384  # rounding each vote up must leave most of the 16 bits to the sums

cdef double FLOAT_SLACK = 1e-5  # covers the rounding of a few operations on floats


@cython.final
@cython.internal
cdef class LaneTotals(MemoryOwner):
    cdef SparseRows takers  # by total: its voters
    cdef LaneTerm term
    cdef Votes lanes[QUERY_LANES]
    cdef double units[QUERY_LANES]  # the weight that 1 stands for
    cdef QueryLanes* votes  # by voter; all 0 between groups
    cdef uint64_t* has_voted  # a bit for each voter; all 0 between groups
    cdef int32_t* voters  # everyone who votes in some lane
    cdef int64_t voter_count
    cdef double* weight_of  # by voter: the open lane's, and otherwise 0
    cdef int open_lane
    cdef int64_t block_count
    cdef LaneScores* peaks  # by block
    cdef double largest[QUERY_LANES]

    cdef int set_up(self, SparseRows takers, int64_t voters, Scaling scaling) except -1:
        cdef int64_t k, lane_size = min(voters, <int64_t>MAX_SIEVED_VOTES)
        cdef int32_t* users = self.allocate_indices(QUERY_LANES * lane_size)
        cdef double* weights = self.allocate_doubles(QUERY_LANES * lane_size)
        cdef double least = 1, largest = 0
        for k in range(QUERY_LANES):
            self.lanes[k].users = users + k * lane_size
            self.lanes[k].weights = weights + k * lane_size
        for k in range(takers.count):
            least, largest = min(least, scale_of(&scaling, k)), max(largest, scale_of(&scaling, k))
        if least == largest == 1:
            scaling.scales = NULL
        self.takers, self.term.scaling, self.term.per_scale = takers, scaling, 1 / largest
        self.term.count = takers.count
        self.term.sums = <QueryLanes*>self.allocate_dense(takers.count + 1, sizeof(QueryLanes))
        self.votes = <QueryLanes*>self.allocate_dense(voters, sizeof(QueryLanes))
        self.has_voted = <uint64_t*>self.allocate(voters // 64 + 1, sizeof(uint64_t))
        self.voters = self.allocate_indices(min(voters, QUERY_LANES * lane_size))
        self.voter_count = voters
        self.weight_of = self.allocate_doubles(voters)
        self.block_count = (takers.count + CEILING_BLOCK - 1) // CEILING_BLOCK
        self.peaks = <LaneScores*>self.allocate(self.block_count, sizeof(LaneScores))
        return 0

    cdef void keep(self, int lane, const Votes* votes, double unit) noexcept nogil:
        cdef Votes* kept = self.lanes + lane
        kept.query, kept.count, kept.mass = votes.query, votes.count, votes.mass
        self.units[lane] = unit
        self.term.masses.lane[lane] = votes.mass / unit * (1 - FLOAT_SLACK)

        cdef double per_unit = 1 / unit
        cdef QueryLanes* by_voter = self.votes
        cdef uint64_t* has_voted = self.has_voted
        cdef Votes source = votes[0], copy = kept[0]
        cdef uint32_t voter
        cdef int64_t k
        for k in range(source.count):
            voter = source.users[k]
            copy.users[k], copy.weights[k] = voter, source.weights[k]
            prefetch_line(by_voter + voter)
            has_voted[voter // 64] |= <uint64_t>1 << voter % 64
        for k in range(source.count):
            by_voter[source.users[k]].lane[lane] = <int32_t>(source.weights[k] * per_unit) + 1

    cdef int64_t list_voters(self) noexcept nogil:
        """Fill `voters` in ascending order, in which their rows lie in memory."""
        cdef int64_t word, count = 0
        cdef uint64_t bits
        for word in range(self.voter_count // 64 + 1):
            bits, self.has_voted[word] = self.has_voted[word], 0
            while bits:
                self.voters[count] = 64 * word + lowest_set_bit(bits)
                count += 1
                bits &= bits - 1
        return count

    cdef inline void open(self, int lane) noexcept nogil:
        """Let `exact` answer for this lane, until `close`."""
        cdef Votes votes = self.lanes[lane]
        cdef double* weight_of = self.weight_of
        cdef int64_t k
        self.open_lane = lane
        for k in range(votes.count):
            weight_of[votes.users[k]] = votes.weights[k]

    cdef inline void close(self) noexcept nogil:
        cdef const Votes* votes = self.lanes + self.open_lane
        clear_at(self.weight_of, CodeList(votes.users, votes.count))

    cdef inline double exact(self, int32_t item) noexcept nogil:
        """The scaled total, over the item's voters."""
        cdef const SparseRows* takers = &self.takers
        cdef int64_t entry, start = takers.offsets[item], end = takers.offsets[item + 1]
        cdef double total = 0
        if takers.values == NULL:
            total = sum_at(self.weight_of, takers.columns + start, end - start)
        else:
            for entry in range(start, end):
                total += self.weight_of[takers.columns[entry]] * takers.values[entry]
        return scaled(&self.term.scaling, item, total, self.lanes[self.open_lane].mass)

    cdef void find_shares(self, int lane_count) noexcept nogil:
        """Find each lane's largest exact total, and the caps and stretches that divide by it."""
        cdef bint is_scaled = self.term.scaling.scales or self.term.scaling.base_rates
        cdef LaneScores factors
        cdef double per_unit
        cdef uint16_t cap = WHOLE_SHARE
        cdef int lane
        memset(&factors, 0, sizeof(factors))
        find_lane_peaks(&self.term, CEILING_BLOCK, self.peaks)
        for lane in range(lane_count):
            self.largest[lane] = self.largest_of_lane(lane)
            if is_scaled:
                per_unit = self.units[lane] / self.term.per_scale * per_largest(self.largest[lane])
                factors.lane[lane] = min(WHOLE_SHARE * (1 + FLOAT_SLACK) * per_unit, 1e30)
            else:
                cap = max(<uint16_t>(self.largest[lane] / self.units[lane]), 1)
            self.term.caps.lane[lane], self.term.stretches.lane[lane] = cap, UINT16_MAX // cap
        if is_scaled:
            scale_lanes(&self.term, &factors)

    cdef inline double per_share(self, int lane) noexcept nogil:
        """Between 1 and 2: what a share's 16 bits lack of standing for 1."""
        cdef int whole = self.term.caps.lane[lane] * self.term.stretches.lane[lane]
        return (UINT16_MAX + 1.0) / whole if whole else 0

    cdef double largest_of_lane(self, int lane) noexcept nogil:
        cdef double per_peak = self.units[lane] / self.term.per_scale * (1 + FLOAT_SLACK)
        cdef double largest = 0
        cdef float highest = 0
        cdef int64_t block, top = 0
        for block in range(self.block_count):
            if self.peaks[block].lane[lane] > highest:
                top, highest = block, self.peaks[block].lane[lane]
        self.open(lane)
        largest = self.largest_of_block(top, 0)
        for block in range(self.block_count):
            if self.peaks[block].lane[lane] * per_peak > largest and block != top:
                largest = self.largest_of_block(block, largest)
        self.close()
        return largest

    cdef double largest_of_block(self, int64_t block, double largest) noexcept nogil:
        """The item with the highest bound goes first, and seldom leaves another to try."""
        cdef int lane = self.open_lane
        cdef int32_t first = block * CEILING_BLOCK, k, top = 0
        cdef int32_t count = min(<int64_t>CEILING_BLOCK, self.takers.count - first)
        cdef double unit = self.units[lane] * (1 + 1e-7), mass = self.lanes[lane].mass, highest = 0
        cdef Scaling scaling = self.term.scaling
        cdef const QueryLanes* sums = self.term.sums + first
        cdef double bounds[CEILING_BLOCK]
        for k in range(count):
            bounds[k] = scaled(&scaling, first + k, sums[k].lane[lane] * unit, mass)
            top, highest = k if bounds[k] > highest else top, max(highest, bounds[k])
        largest, bounds[top] = max(largest, self.exact(first + top)), 0
        for k in range(count):
            if bounds[k] > largest:
                largest = max(largest, self.exact(first + k))
        return largest

# One term's totals for 32 queries: upper bounds in 16 bits for all, and exact ones on demand.
#
# The rules' voters are users and their totals are by item. For likeness, read attributes and
# classes.

cdef enum:
    MAX_SIEVED_VOTES = 16384  # rounding each vote up must leave most of the 16 bits to the sums

cdef double FLOAT_SLACK = 1e-5  # covers the rounding of a few operations on floats


cdef inline uint64_t take_flags(uint8_t* flags) noexcept nogil:
    """Clear 64 bytes of 0 or 1, and return them as bits. The product gathers eight at a time."""
    cdef uint64_t eight, bits = 0
    cdef int k
    for k in range(0, 64, 8):
        memcpy(&eight, flags + k, sizeof(eight))
        bits |= eight * 0x0102040810204080ULL >> 56 << k
    memset(flags, 0, 64)
    return bits


cdef inline double bound_unit(const Votes* votes) noexcept nogil:
    """The least unit in which the votes, each rounded up, sum to 16 bits."""
    return max(votes.total, NEGLIGIBLE) / (UINT16_MAX - 1 - votes.count)


@cython.final
@cython.internal
cdef class LaneTotals(MemoryOwner):
    cdef SparseRows takers  # by total: its voters
    cdef LaneTerm term
    cdef Votes lanes[QUERY_LANES]
    cdef double units[QUERY_LANES]  # the weight that 1 stands for
    cdef QueryLanes* votes  # by place; all 0 between groups
    cdef uint8_t* has_voted  # by voter; all 0 between groups
    cdef int32_t* voters  # everyone who votes in some lane
    cdef int32_t* places  # by voter: their place in `voters`; NULL where it is their number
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
        self.has_voted = <uint8_t*>self.allocate(voters + 64, sizeof(uint8_t))
        self.voters = self.allocate_indices(min(voters, QUERY_LANES * lane_size))
        self.voter_count = voters
        self.weight_of = self.allocate_doubles(voters)
        self.block_count = (takers.count + CEILING_BLOCK - 1) // CEILING_BLOCK
        self.peaks = <LaneScores*>self.allocate(self.block_count, sizeof(LaneScores))
        return 0

    cdef void keep(self, int lane, const Votes* votes, double unit) noexcept nogil:
        cdef Votes* kept = self.lanes + lane
        cdef const int32_t* users = votes.users
        cdef uint8_t* has_voted = self.has_voted
        cdef int64_t k, count = votes.count
        kept.query, kept.count, kept.total, kept.mass = votes.query, count, votes.total, votes.mass
        memcpy(kept.users, users, count * sizeof(int32_t))
        memcpy(kept.weights, votes.weights, count * sizeof(double))
        self.units[lane] = unit
        for k in range(count):
            has_voted[users[k]] = True

    cdef void fill_lane(self, int lane) noexcept nogil:
        """Round its votes up into `votes`, once the voters are listed."""
        cdef Votes source = self.lanes[lane]
        cdef QueryLanes* votes = self.votes
        cdef const int32_t* places = self.places
        cdef double per_unit = 1 / self.units[lane]
        cdef int64_t k, place
        self.term.masses.lane[lane] = source.mass * per_unit * (1 - FLOAT_SLACK)
        for k in range(source.count):
            place = places[source.users[k]] if places else source.users[k]
            votes[place].lane[lane] = rounded_up(source.weights[k], per_unit)

    cdef int64_t list_voters(self) noexcept nogil:
        """Fill `voters` in ascending order, in which their rows lie in memory."""
        cdef int64_t word, place, count = 0
        cdef uint64_t bits
        for word in range(self.voter_count // 64 + 1):
            bits = take_flags(self.has_voted + 64 * word)
            while bits:
                self.voters[count] = 64 * word + lowest_set_bit(bits)
                count += 1
                bits &= bits - 1
        for place in range(count if self.places else 0):
            self.places[self.voters[place]] = place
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

# The second step for 32 queries at once.
#
# Their votes, rounded up to 16 bits, fill the lanes of one vector, so a neighbour whom they share
# is walked once. The sums are upper bounds. Each query's leading items are then scored exactly,
# until no bound that is left can reach its list.

cdef enum:
    MAX_SIEVED_N = 128
    MAX_SIEVED_ITEMS = 1 << 18  # past this the sums leave the cache, and gain nothing
    LARGE_CATALOGUE = 1 << 16
    MAX_SIEVED_VOTES = 16384  # rounding each vote up must leave most of the 16 bits to the sums
    ITEMS_PER_LANE_DRAIN = 512
    LEADING_SHARE = 12  # the most popular twelfth of the items sets the first floors


cdef inline int64_t bounds_wanted(int64_t n) noexcept nogil:
    return n + n // 8 + 6


@cython.final
@cython.internal
cdef class VoteSieve(MemoryOwner):
    cdef FormulaView formula
    cdef Votes lanes[QUERY_LANES]
    cdef double units[QUERY_LANES]  # the weight that 1 stands for
    cdef Shortlist bounds[QUERY_LANES]
    cdef int lane_count
    cdef QueryLanes* votes  # by user; all 0 between groups
    cdef uint64_t* has_voted  # a bit for each user; all 0 between groups
    cdef int32_t* voters  # everyone who votes in some lane
    cdef QueryLanes* sums  # by item; all 0 between groups
    cdef LaneScores* leaders
    cdef LaneHit* hits
    cdef double* weight_of  # by user; all 0 between queries

    def __cinit__(self, FormulaView formula):
        cdef int64_t lane_size = min(formula.user_count, <int64_t>MAX_SIEVED_VOTES)
        cdef int64_t voters = min(formula.user_count, QUERY_LANES * lane_size)
        cdef int64_t keys_size = shortlist_capacity(bounds_wanted(MAX_SIEVED_N))
        cdef int32_t* users = self.allocate_indices(QUERY_LANES * lane_size)
        cdef double* weights = self.allocate_doubles(QUERY_LANES * lane_size)
        cdef int64_t key_count = (QUERY_LANES + 1) * keys_size
        cdef uint64_t* keys = <uint64_t*>self.allocate(key_count, sizeof(uint64_t))
        cdef int lane
        for lane in range(QUERY_LANES):
            self.lanes[lane].users = users + lane * lane_size
            self.lanes[lane].weights = weights + lane * lane_size
            self.bounds[lane].keys, self.bounds[lane].spare = keys + (lane + 1) * keys_size, keys
        self.formula = formula
        self.has_voted = <uint64_t*>self.allocate(formula.user_count // 64 + 1, sizeof(uint64_t))
        self.voters = self.allocate_indices(voters)
        self.votes = <QueryLanes*>self.allocate_dense(formula.user_count, sizeof(QueryLanes))
        self.sums = <QueryLanes*>self.allocate_dense(formula.item_count + 1, sizeof(QueryLanes))
        self.leaders = <LaneScores*>self.allocate(keys_size, sizeof(LaneScores))
        self.hits = <LaneHit*>self.allocate(ITEMS_PER_LANE_DRAIN * QUERY_LANES, sizeof(LaneHit))
        self.weight_of = self.allocate_doubles(formula.user_count)

    cdef bint suits(self, const Votes* votes, int64_t n) noexcept nogil:
        """Whether the scatter would cost more than a lane's share of the scan, and rescoring."""
        cdef double additions = votes.count * self.formula.neighbour_length
        return (
            votes.count <= MAX_SIEVED_VOTES and votes.total > NEGLIGIBLE
            and additions > 3.0 * self.formula.item_count / QUERY_LANES
            and (  # in a large catalogue, lanes pay only if they must share voters
                self.formula.item_count < LARGE_CATALOGUE
                or votes.count * QUERY_LANES > self.formula.user_count
            )
            and additions > 0.25 * self.formula.takers.offsets[n]
        )

    cdef void add(self, const Votes* votes) noexcept nogil:
        """Put a query's votes in the next lane."""
        cdef int lane = self.lane_count
        cdef Votes* kept = self.lanes + lane
        kept.query, kept.count, kept.mass = votes.query, votes.count, votes.mass
        self.units[lane] = votes.total / (UINT16_MAX - 1 - votes.count)
        self.lane_count += 1

        cdef double per_unit = 1 / self.units[lane]
        cdef QueryLanes* by_user = self.votes
        cdef uint64_t* has_voted = self.has_voted
        cdef Votes source = votes[0], copy = kept[0]
        cdef uint32_t user
        cdef int64_t k
        for k in range(source.count):
            user = source.users[k]
            copy.users[k], copy.weights[k] = user, source.weights[k]
            prefetch_line(by_user + user)
            has_voted[user // 64] |= <uint64_t>1 << user % 64
        for k in range(source.count):
            by_user[source.users[k]].lane[lane] = <int32_t>(source.weights[k] * per_unit) + 1

    cdef int64_t list_voters(self) noexcept nogil:
        """In ascending order, in which their rows lie in memory."""
        cdef int64_t word, count = 0
        cdef uint64_t bits
        for word in range(self.formula.user_count // 64 + 1):
            bits, self.has_voted[word] = self.has_voted[word], 0
            while bits:
                self.voters[count] = 64 * word + lowest_set_bit(bits)
                count += 1
                bits &= bits - 1
        return count

    cdef void find_bounds(self, QueriesView queries, int64_t n) noexcept nogil:
        """Shortlist each lane's items by an upper bound of their scores."""
        cdef CodeList banned
        cdef int64_t k
        cdef int lane, kind
        add_lane_votes(
            &self.formula.targets, self.voters, self.votes, self.list_voters(), self.sums
        )
        for lane in range(self.lane_count):
            clear_shortlist(self.bounds + lane, bounds_wanted(n))
            for kind in range(2):
                banned = queries.banned(self.lanes[lane].query, kind)
                for k in range(banned.count):
                    self.sums[banned.codes[k]].lane[lane] = 0
        self.set_first_floors(queries.allowed)
        self.scan_sums(queries.allowed)

    cdef void set_first_floors(self, const uint8_t* allowed) noexcept nogil:
        """Deal the popular items into heaps. A full shortlist lies above so many heaps' leaders.

        This spares the scan most of its offers. `confirm` would notice a floor that is too high.
        """
        cdef int64_t heap = 0, heaps = 2 * self.bounds[0].wanted
        cdef int32_t item, last = self.formula.item_count // LEADING_SHARE
        if last < heaps:
            return
        cdef double per_scale = self.formula.total_per_score(0, last)
        cdef const double* base_rates = self.formula.base_rates
        cdef LaneScores masses
        cdef int lane
        memset(&masses, 0, sizeof(masses))
        memset(self.leaders, 0, heaps * sizeof(LaneScores))
        for lane in range(self.lane_count):
            masses.lane[lane] = self.lanes[lane].mass / self.units[lane]
        for item in range(last):
            if allowed == NULL or allowed[item]:
                raise_leaders(
                    self.sums + item, &masses, base_rates[item] if base_rates else 0,
                    self.formula.item_scale(item) * per_scale, self.leaders + heap,
                )
                heap = heap + 1 if heap + 1 < heaps else 0
        cdef LaneScores floors = rank_leaders(self.leaders, heaps, self.bounds[0].wanted)
        for lane in range(self.lane_count):
            self.bounds[lane].floor = score_key(floors.lane[lane] * self.units[lane] / per_scale, 0)

    cdef void scan_sums(self, const uint8_t* allowed) noexcept nogil:
        cdef QueryLanes cutoffs
        cdef LaneHit hit
        cdef int32_t first = 0, last, step = 64
        cdef double total_per_score, cutoff, bound
        cdef int64_t k
        cdef int lane
        memset(&cutoffs, 0, sizeof(cutoffs))
        while first < self.formula.item_count:
            last = min(first + step, self.formula.item_count)
            total_per_score = self.formula.total_per_score(first, last)
            for lane in range(self.lane_count):
                cutoff = key_score(self.bounds[lane].floor) * total_per_score / self.units[lane]
                cutoffs.lane[lane] = <uint16_t>min(cutoff, <double>UINT16_MAX)
            for k in range(drain_lanes(self.sums, first, last, &cutoffs, self.hits)):
                hit = self.hits[k]
                if allowed == NULL or allowed[hit.item]:
                    bound = self.formula.score(
                        hit.item, hit.sum * self.units[hit.lane] * (1 + 1e-7),
                        self.lanes[hit.lane].mass,
                    )
                    offer_score(self.bounds + hit.lane, bound, hit.item)
            first, step = last, min(2 * step, <int32_t>ITEMS_PER_LANE_DRAIN)

    cdef bint confirm(self, int lane, Shortlist* best) noexcept nogil:
        """Score a lane's shortlist exactly into `best`. False if an item off it might belong."""
        cdef Votes votes = self.lanes[lane]
        cdef double* weight_of = self.weight_of
        cdef Shortlist* bounds = self.bounds + lane
        cdef uint64_t key
        cdef int64_t k, place
        cdef int32_t item
        for k in range(bounds.count):
            prefetch_line(self.formula.takers.offsets + key_position(bounds.keys[k]))
        sort_keys(bounds.keys, bounds.count, bounds.spare)
        for k in range(min(bounds.count, best.wanted + 2)):
            prefetch_row(&self.formula.takers, key_position(bounds.keys[k]))
        for k in range(votes.count):
            weight_of[votes.users[k]] = votes.weights[k]
        for k in range(bounds.count):
            if bounds.keys[k] <= best.floor:
                break
            item = key_position(bounds.keys[k])
            key = score_key(self.formula.score(item, self.exact_total(item), votes.mass), item)
            if key <= best.floor:
                continue
            place = best.count = min(best.count, best.wanted - 1)
            while place and best.keys[place - 1] < key:
                best.keys[place] = best.keys[place - 1]
                place -= 1
            best.keys[place] = key
            best.count += 1
            if best.count == best.wanted:
                best.floor = best.keys[best.count - 1]
        for k in range(votes.count):
            weight_of[votes.users[k]] = 0
        return bounds.floor <= best.floor

    cdef inline double exact_total(self, int32_t item) noexcept nogil:
        """Σ_i w_i t_ib, over the users who took the item."""
        cdef const SparseRows* takers = &self.formula.takers
        cdef int64_t entry, start = takers.offsets[item], end = takers.offsets[item + 1]
        cdef double total = 0
        if takers.values == NULL:
            return sum_at(self.weight_of, takers.columns + start, end - start)
        for entry in range(start, end):
            total += self.weight_of[takers.columns[entry]] * takers.values[entry]
        return total

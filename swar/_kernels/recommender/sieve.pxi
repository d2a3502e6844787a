# The second step for 32 queries at once.
#
# Their votes, rounded up to 16 bits, fill the lanes of one vector, so a neighbour whom they share
# is walked once. The sums are upper bounds. Each query's leading items are then scored exactly,
# until no bound that is left can reach its list.

cdef enum:
    MAX_SIEVED_N = 128
    MAX_SIEVED_ITEMS = 1 << 18  # past this the sums leave the cache, and gain nothing
    LARGE_CATALOGUE = 1 << 16
    ITEMS_PER_LANE_DRAIN = 512
    LEADING_SHARE = 12  # the most popular twelfth of the items sets the first floors


cdef inline int64_t bounds_wanted(int64_t n) noexcept nogil:
    return n + n // 8 + 6


@cython.final
@cython.internal
cdef class VoteSieve(MemoryOwner):
    cdef FormulaView formula
    cdef LaneTotals totals
    cdef LaneBlend blend  # None where a score is its rules alone
    cdef LaneCrowding crowding  # None where the votes come crowded, or need not be
    cdef Scaling scaling  # from a sum to a score
    cdef Shortlist bounds[QUERY_LANES]
    cdef int lane_count
    cdef QueryLanes* sums  # by item; all 0 between groups
    cdef LaneScores* leaders
    cdef LaneHit* hits

    def __cinit__(self, Voting voting, bint blending):
        cdef FormulaView formula = voting.formula
        cdef int64_t keys_size = shortlist_capacity(bounds_wanted(MAX_SIEVED_N))
        cdef int64_t key_count = (QUERY_LANES + 1) * keys_size
        cdef uint64_t* keys = <uint64_t*>self.allocate(key_count, sizeof(uint64_t))
        cdef int lane
        for lane in range(QUERY_LANES):
            self.bounds[lane].keys, self.bounds[lane].spare = keys + (lane + 1) * keys_size, keys
        self.formula, self.totals = formula, LaneTotals()
        self.totals.set_up(formula.takers, formula.user_count, formula.scaling)
        self.totals.places = self.allocate_indices(formula.user_count)
        if formula.crowd_scales:
            self.crowding = LaneCrowding(formula, self.totals)
        if blending:
            self.blend = LaneBlend(voting, self.totals)
        else:
            self.scaling = formula.scaling
        self.sums = self.totals.term.sums
        self.leaders = <LaneScores*>self.allocate(keys_size, sizeof(LaneScores))
        self.hits = <LaneHit*>self.allocate(ITEMS_PER_LANE_DRAIN * QUERY_LANES, sizeof(LaneHit))

    cdef bint takes(self, const Votes* votes, int64_t n) noexcept nogil:
        """Put the query just held in the next lane, if that suits it."""
        if not self.suits(votes, n):
            return False
        self.totals.keep(
            self.lane_count, votes,
            bound_unit(votes) if self.crowding is None else crowd_unit(votes),
        )
        if self.blend is not None:
            self.blend.add(self.lane_count)
        self.lane_count += 1
        return True

    cdef bint suits(self, const Votes* votes, int64_t n) noexcept nogil:
        """Whether the scatter would cost more than a lane's share of the scan, and rescoring."""
        cdef double additions = votes.count * self.formula.neighbour_length
        if votes.count > MAX_SIEVED_VOTES or not votes.total > NEGLIGIBLE:
            return False
        if (  # in a large catalogue, lanes pay only if they must share voters
            self.formula.item_count >= LARGE_CATALOGUE
            and votes.count * QUERY_LANES <= self.formula.user_count
        ):
            return False
        if self.blend is not None:
            additions += self.blend.additions_spared()
        return additions > max(
            3.0 * self.formula.item_count / QUERY_LANES, 0.25 * self.formula.takers.offsets[n]
        )

    cdef void find_bounds(self, QueriesView queries, int64_t n) noexcept nogil:
        """Shortlist each lane's items by an upper bound of their scores."""
        cdef CodeList banned
        cdef int64_t k, voters = self.totals.list_voters()
        cdef int lane, kind
        for lane in range(self.lane_count):
            self.totals.fill_lane(lane)
        if self.crowding is not None:
            self.crowding.rescale(queries, self.lane_count, voters)
        add_lane_votes(
            &self.formula.targets, self.totals.voters, self.totals.votes, voters, self.sums
        )
        if self.blend is not None:
            self.blend.bound_scores(queries, self.lane_count)
        for lane in range(self.lane_count):
            clear_shortlist(self.bounds + lane, bounds_wanted(n))
            for kind in range(2):
                banned = queries.banned(self.totals.lanes[lane].query, kind)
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
        cdef double per_scale = total_per_score(&self.scaling, 0, last)
        cdef const double* base_rates = self.scaling.base_rates
        cdef int lane
        memset(self.leaders, 0, heaps * sizeof(LaneScores))
        for item in range(last):
            if allowed == NULL or allowed[item]:
                raise_leaders(
                    self.sums + item, &self.totals.term.masses,
                    base_rates[item] if base_rates else 0,
                    scale_of(&self.scaling, item) * per_scale, self.leaders + heap,
                )
                heap = heap + 1 if heap + 1 < heaps else 0
        cdef LaneScores floors = rank_leaders(self.leaders, heaps, self.bounds[0].wanted)
        for lane in range(self.lane_count):
            self.bounds[lane].floor = score_key(
                floors.lane[lane] * self.totals.units[lane] / per_scale, 0
            )

    cdef void scan_sums(self, const uint8_t* allowed) noexcept nogil:
        cdef const double* units = self.totals.units
        cdef QueryLanes cutoffs
        cdef LaneHit hit
        cdef int32_t first = 0, last, step = 64
        cdef double per_score, cutoff, bound
        cdef int64_t k
        cdef int lane
        memset(&cutoffs, 0xFF, sizeof(cutoffs))  # an empty lane passes nothing
        while first < self.formula.item_count:
            last = min(first + step, self.formula.item_count)
            per_score = total_per_score(&self.scaling, first, last)
            for lane in range(self.lane_count):
                cutoff = key_score(self.bounds[lane].floor) * per_score / units[lane]
                cutoffs.lane[lane] = <uint16_t>min(cutoff, <double>UINT16_MAX)
            for k in range(drain_lanes(self.sums, first, last, &cutoffs, self.hits)):
                hit = self.hits[k]
                if allowed == NULL or allowed[hit.item]:
                    bound = scaled(
                        &self.scaling, hit.item, hit.sum * units[hit.lane] * (1 + 1e-7),
                        self.totals.lanes[hit.lane].mass,
                    )
                    offer_score(self.bounds + hit.lane, bound, hit.item)
            first, step = last, min(2 * step, <int32_t>ITEMS_PER_LANE_DRAIN)

    cdef bint confirm(self, QueriesView queries, int lane, Shortlist* best) noexcept nogil:
        """Score a lane's shortlist exactly into `best`. False if an item off it might belong."""
        cdef Shortlist* bounds = self.bounds + lane
        cdef uint64_t key
        cdef int64_t k, place
        cdef int32_t item
        for k in range(bounds.count):
            prefetch_line(self.formula.takers.offsets + key_position(bounds.keys[k]))
        sort_keys(bounds.keys, bounds.count, bounds.spare)
        for k in range(min(bounds.count, best.wanted + 2)):
            prefetch_row(&self.formula.takers, key_position(bounds.keys[k]))
        self.totals.open(lane)
        if self.blend is not None:
            self.blend.open(queries, lane)
        for k in range(bounds.count):
            if bounds.keys[k] <= best.floor:
                break
            item = key_position(bounds.keys[k])
            key = score_key(self.exact_score(item), item)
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
        self.totals.close()
        if self.blend is not None:
            self.blend.close()
        return bounds.floor <= best.floor

    cdef inline double exact_score(self, int32_t item) noexcept nogil:
        cdef double rules = self.totals.exact(item)
        return rules if self.blend is None else self.blend.score(item, rules)

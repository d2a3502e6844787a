# The mix for the sieve's 32 queries: it turns their bounds of the rules into bounds of the scores.

cdef enum:
    LARGEST_BLENDED_SUM = 16000  # four times this fits in 16 bits, as the lift may need
    ADDITIONS_PER_ENTRY = 8  # one attribute of one class, in all lanes, costs as much
    ROUNDINGS_PER_ATTRIBUTE = 3  # of its weight in the profile, in the class, and of their product


@cython.final
@cython.internal
cdef class LaneBlend(MemoryOwner):
    cdef FormulaView formula
    cdef LaneTotals rules, likenesses
    cdef Profile profile
    cdef double profile_length
    cdef Mix mix

    def __cinit__(self, Voting voting, LaneTotals rules):
        cdef FormulaView formula = voting.formula
        self.formula, self.rules, self.likenesses = formula, rules, LaneTotals()
        self.mix = Mix(formula)
        if formula.has_likeness:
            self.profile = voting.profile
            self.likenesses.set_up(
                formula.class_vectors, formula.attribute_classes.count,
                Scaling(formula.class_scales, NULL, NULL),
            )

    cdef double additions_spared(self) noexcept nogil:
        """Measure the profile for `add`. A lane walks its share of all classes, not these."""
        if not self.formula.has_likeness:
            return 0
        cdef const SparseRows* lists = &self.formula.attribute_classes
        cdef const Votes* votes = &self.profile.votes
        cdef int64_t k, additions = count_entries(lists, votes)
        cdef double squares = 0
        for k in range(votes.count):
            squares += votes.weights[k] * votes.weights[k]
        self.profile_length = sqrt(squares) if votes.count else 1
        if votes.count > MAX_SIEVED_VOTES or not NEGLIGIBLE < self.profile_length**2 < INFINITY:
            return -INFINITY
        if additions * TOTALS_PER_LISTING >= self.likenesses.takers.count:
            additions += self.likenesses.takers.count // 2  # its tally would be scanned and cleared
        return additions - ADDITIONS_PER_ENTRY * <double>lists.offsets[lists.count] / QUERY_LANES

    cdef void add(self, int lane) noexcept nogil:
        """A class's vector has length 1, so no total passes the profile's length."""
        cdef int64_t room
        if self.formula.has_likeness:
            room = UINT16_MAX - 1 - ROUNDINGS_PER_ATTRIBUTE * self.profile.votes.count
            self.likenesses.keep(lane, &self.profile.votes, self.profile_length / room)
            self.likenesses.fill_lane(lane)

    cdef void bound_scores(self, QueriesView queries, int lane_count) noexcept nogil:
        """The rules' sums and their units become those of the scores."""
        cdef double lift = self.formula.attribute_lift, weight = self.formula.attribute_weight
        cdef double unit = (1 + lift + weight + self.formula.repeat_weight) / LARGEST_BLENDED_SUM
        cdef double divisor, per_rules, per_likeness
        cdef BlendWeights weights
        cdef int lane
        self.rules.find_shares(lane_count)
        if self.formula.has_likeness:
            self.add_up_likenesses(lane_count)
        memset(&weights, 0, sizeof(weights))
        weights.classes = self.formula.item_classes if self.formula.has_likeness else NULL
        weights.boosts, weights.per_boost = queries.boosts, 1 / queries.largest_boost
        for lane in range(lane_count):  # 4 makes up for roundings here and in the products
            per_rules, per_likeness = self.rules.per_share(lane), self.likenesses.per_share(lane)
            weights.rules.lane[lane] = <uint16_t>(per_rules / unit) + 4
            weights.lift.lane[lane] = <uint16_t>(lift * per_rules * per_likeness / unit) + 4
            weights.attributes.lane[lane] = <uint16_t>(weight * per_likeness / unit) + 4
        blend_lanes(self.rules.term, self.likenesses.term, weights)
        for lane in range(lane_count):
            divisor = 1 if self.formula.blends else max(self.rules.largest[lane], NEGLIGIBLE / unit)
            self.rules.units[lane] = unit * divisor * queries.largest_boost
            if self.formula.repeat_weight:
                self.add_repeats(queries, lane)

    cdef void add_up_likenesses(self, int lane_count) noexcept nogil:
        cdef int64_t k
        weigh_lane_rows(
            &self.formula.class_vectors, self.formula.shortfalls, self.likenesses.votes,
            self.likenesses.term.sums,
        )
        self.likenesses.find_shares(lane_count)
        for k in range(self.likenesses.list_voters()):
            memset(self.likenesses.votes + self.likenesses.voters[k], 0, sizeof(QueryLanes))

    cdef void add_repeats(self, QueriesView queries, int lane) noexcept nogil:
        cdef QueryLanes* sums = self.rules.term.sums
        cdef double unit = self.rules.units[lane]
        cdef int64_t k
        cdef int32_t item
        self.mix.hold(queries, self.rules.lanes[lane].query, 0, 0)
        for k in range(self.mix.taken.count):
            item = self.mix.taken.codes[k]
            if self.mix.repeats[item] > 0:
                sums[item].lane[lane] += <int32_t>(self.mix.score(item, 0, 0) / unit) + 1
                self.mix.repeats[item] = 0  # it is listed once for each taking

    cdef inline void open(self, QueriesView queries, int lane) noexcept nogil:
        """Let `score` answer for this lane, until `close`."""
        self.mix.hold(
            queries, self.rules.lanes[lane].query, self.rules.largest[lane],
            self.likenesses.largest[lane],
        )
        self.likenesses.open(lane)

    cdef inline void close(self) noexcept nogil:
        self.mix.clear()
        self.likenesses.close()

    cdef inline double score(self, int32_t item, double rules) noexcept nogil:
        cdef double likeness = 0
        if self.formula.has_likeness:
            likeness = self.likenesses.exact(self.formula.item_classes[item])
        return self.mix.score(item, rules, likeness)

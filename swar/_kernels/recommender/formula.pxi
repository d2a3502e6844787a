# The kernels' view of a fitted model and of the queries put to it.
#
# Items are numbered by falling popularity, so a smaller number wins a tie. Features are numbered
# in the order of their items.

cdef double NEGLIGIBLE = 1e-200  # a divisor below this counts as 0, so no quotient overflows


@cython.final
cdef class FormulaView:
    """A `swar._scoring.terms.Terms`, whose fields are described there. Immutable."""

    cdef object terms
    cdef SparseRows holders, targets, takers, crowd
    cdef const float* crowd_scales
    cdef int64_t user_count, item_count, max_neighbors, min_support
    cdef const int32_t* item_codes
    cdef const int32_t* supports
    cdef const double* event_weights
    cdef const double* overlap_weights
    cdef const double* similarity_scales
    cdef const double* vote_scales
    cdef Scaling scaling
    cdef const double* user_masses
    cdef const double* sequence_curve
    cdef const int32_t* holder_ages
    cdef const int32_t* target_ages
    cdef const int32_t* taker_ages
    cdef int64_t age_count
    cdef double adjustment, similarity_power, query_power, support_power, half_life
    cdef double sequence_floor, sequence_lookback, crowding_penalty, neighbour_length
    cdef int max_antecedent
    cdef bint relative_similarity, divides, counts_self
    cdef SparseRows class_vectors, attribute_classes, class_members
    cdef const int32_t* item_classes
    cdef const int32_t* feature_items
    cdef const double* class_scales
    cdef const uint16_t* shortfalls
    cdef const double* repeat_rates
    cdef double attribute_weight, attribute_lift, attribute_half_life, attribute_power
    cdef double repeat_weight, repeat_half_life
    cdef int64_t max_attributes
    cdef bint has_likeness, blends

    def __cinit__(self, terms):
        cdef const float[::1] crowd_scales = terms.crowd_scales
        self.terms = terms
        self.holders = borrow_rows(terms.holders)
        self.targets = borrow_rows(terms.targets)
        self.takers = borrow_rows(terms.takers)
        self.user_count, self.item_count = self.targets.count, self.takers.count
        self.crowd = borrow_rows(terms.crowd)
        if crowd_scales is not None:
            self.crowd_scales = &crowd_scales[0]
        self.item_codes = borrow_codes(terms.item_codes)
        self.supports = borrow_codes(terms.supports)
        self.event_weights = borrow_reals(terms.event_weights)
        self.overlap_weights = borrow_reals(terms.overlap_weights)
        self.similarity_scales = borrow_reals(terms.similarity_scales)
        self.vote_scales = borrow_reals(terms.vote_scales)
        self.scaling.scales = borrow_reals(terms.item_scales)
        self.scaling.ceilings = borrow_reals(terms.scale_ceilings)
        self.scaling.base_rates = borrow_reals(terms.base_rates)
        self.user_masses = borrow_reals(terms.user_masses)
        self.neighbour_length = terms.neighbour_length
        if terms.sequence_curve is not None:
            self.sequence_curve = borrow_reals(terms.sequence_curve)
            self.age_count = len(terms.sequence_curve)
            self.holder_ages = borrow_codes(terms.ages[0])
            self.target_ages = borrow_codes(terms.ages[1])
            self.taker_ages = borrow_codes(terms.ages[2])
        options = terms.formula
        self.sequence_floor = options.sequence_floor
        self.sequence_lookback = options.sequence_lookback
        self.crowding_penalty = options.crowding_penalty
        self.divides = options.adjustment is not None
        self.adjustment = options.adjustment or 0
        self.similarity_power, self.query_power = options.similarity_power, options.query_power
        self.support_power = options.support_power
        self.half_life = options.half_life or 0
        self.relative_similarity = options.relative_similarity
        self.counts_self = options.counts_self
        self.max_neighbors = options.max_neighbors or self.user_count
        self.max_antecedent, self.min_support = options.max_antecedent, options.min_support
        self.repeat_rates = borrow_reals(terms.repeat_rates)
        self.repeat_weight = options.repeat_weight
        self.repeat_half_life = options.repeat_half_life or 0
        self.blends = terms.blends
        if terms.catalogue is not None:
            self.item_classes = borrow_codes(terms.catalogue.classes)
            self.class_members = borrow_rows(terms.catalogue.members)
            self.class_vectors = borrow_rows(terms.catalogue.vectors)
            self.attribute_classes = borrow_rows(terms.catalogue.holders)
        if terms.likeness is not None:
            self.borrow_likeness(terms.likeness, options.attributes)

    cdef int borrow_likeness(self, likeness, options) except -1:
        cdef const uint16_t[::1] shortfalls = likeness.shortfalls
        self.has_likeness = True
        self.shortfalls = &shortfalls[0] if shortfalls.shape[0] else NULL
        self.attribute_classes = borrow_rows(likeness.holders)
        self.feature_items = borrow_codes(likeness.feature_items)
        self.class_scales = borrow_reals(likeness.class_scales)
        self.attribute_weight = options.weight
        self.attribute_lift, self.attribute_power = options.lift, options.power
        self.attribute_half_life = options.half_life or 0
        self.max_attributes = options.max_attributes or self.attribute_classes.count
        return 0

    cdef inline CodeList attributes_of(self, int32_t item) noexcept nogil:
        return row_codes(&self.class_vectors, self.item_classes[item])


@cython.final
cdef class QueriesView:
    """A `swar._scoring.scorer.Queries`, whose fields are described there. Immutable."""

    cdef object queries
    cdef SparseRows histories, strays, seen, takings, own_candidates
    cdef SparseRows bans[2]
    cdef const int32_t* rows
    cdef const int32_t* owners
    cdef const uint8_t* allowed
    cdef const int32_t* limits
    cdef const double* boosts
    cdef double largest_boost
    cdef CodeList candidates
    cdef int64_t count
    cdef bint known, fill, has_candidates, has_own_candidates

    def __cinit__(self, queries):
        cdef const uint8_t[::1] allowed = queries.allowed
        self.queries = queries
        self.histories = borrow_rows(queries.histories)
        self.seen = borrow_rows(queries.seen)
        self.bans[0] = self.seen if queries.exclude_seen else borrow_rows(None)
        self.bans[1] = borrow_rows(queries.excluded)
        self.rows, self.count = borrow_codes(queries.rows), len(queries.rows)
        self.known, self.fill = queries.known, queries.fill
        self.owners = borrow_codes(queries.owners)
        self.strays, self.takings = borrow_rows(queries.strays), borrow_rows(queries.takings)
        self.limits, self.boosts = borrow_codes(queries.limits), borrow_reals(queries.boosts)
        self.largest_boost = queries.largest_boost
        self.has_own_candidates = queries.own_candidates is not None
        self.own_candidates = borrow_rows(queries.own_candidates)
        self.has_candidates = self.has_own_candidates or queries.candidates is not None
        if allowed is not None:
            self.allowed = &allowed[0]
        if queries.candidates is not None:
            self.candidates = CodeList(borrow_codes(queries.candidates), len(queries.candidates))

    cdef inline int32_t owner(self, int32_t row) noexcept nogil:
        """The user of the index whose history a row is, or -1."""
        return self.owners[row] if self.owners else row if self.known else -1

    cdef inline CodeList candidates_of(self, int64_t query) noexcept nogil:
        if self.has_own_candidates:
            return row_codes(&self.own_candidates, self.rows[query])
        return self.candidates

    cdef inline CodeList taken(self, int64_t query) noexcept nogil:
        return row_codes(&self.seen, self.rows[query])

    cdef inline CodeList banned(self, int64_t query, int kind) noexcept nogil:
        """The items that a query may not get: as seen (kind 0) or as told (kind 1)."""
        return row_codes(self.bans + kind, self.rows[query])


cdef void mark_banned(
    QueriesView queries, int64_t query, uint8_t* marks, uint8_t mark
) noexcept nogil:
    cdef CodeList banned
    cdef int64_t k
    cdef int kind
    for kind in range(2):
        banned = queries.banned(query, kind)
        for k in range(banned.count):
            marks[banned.codes[k]] = mark

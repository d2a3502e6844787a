# How like one query's history each item is, by their attributes.
#
#   p_k          = (Σ_{a ∈ x} r_a v_ak)^attribute_power        the history's profile
#   attribute(b) = g_b Σ_k p_k v_bk
#
# Items with the same attributes form a class and share one total. An attribute is a list of
# classes as a neighbour is a list of items, so the profile is added up as votes are.

cdef enum:
    RUN = 8

ctypedef struct Interest:  # one attribute of the profile
    double weight  # p_k
    double lead  # the largest r_a v_ak
    int32_t leader  # the item a that gave it


@cython.final
@cython.internal
cdef class Profile(MemoryOwner):
    cdef FormulaView formula
    cdef Interest* interests  # by attribute; the weight is 0 for those not in `votes`
    cdef Votes votes  # its voters are attributes
    cdef uint64_t* keys

    def __cinit__(self, FormulaView formula):
        cdef int64_t attributes = formula.attribute_classes.count
        self.formula = formula
        self.interests = <Interest*>self.allocate(attributes, sizeof(Interest))
        self.votes.users = self.allocate_indices(attributes + 1)
        self.votes.weights = self.allocate_doubles(attributes)
        self.keys = <uint64_t*>self.allocate(2 * attributes, sizeof(uint64_t))

    cdef void hold(self, QueriesView queries, int64_t query) noexcept nogil:
        self.clear()
        self.gather(queries, queries.rows[query])
        self.shape()

    cdef void gather(self, QueriesView queries, int32_t row) noexcept nogil:
        cdef CodeList history = row_codes(&queries.histories, row)
        cdef int64_t k, feature, known = self.formula.holders.count
        cdef int32_t item
        cdef double recency
        for k in range(history.count):
            if history.codes[k] < known:
                self.prefetch_item(self.formula.feature_items[history.codes[k]])
        for k in range(history.count):
            feature = history.codes[k]
            if feature < known:
                item = self.formula.feature_items[feature]
                recency = self.formula.event_weights[feature] if self.formula.event_weights else 1
            else:
                item = queries.strays.columns[feature - known]
                recency = queries.strays.values[feature - known]
            recency *= age_fade(&queries.histories, row, k, self.formula.attribute_half_life)
            if item < self.formula.item_count and recency > NEGLIGIBLE:
                self.add_item(item, recency)

    cdef inline void prefetch_item(self, int32_t item) noexcept nogil:
        cdef const SparseRows* vectors = &self.formula.class_vectors
        cdef int64_t start
        if item < self.formula.item_count and vectors.columns:
            start = vectors.offsets[self.formula.item_classes[item]]
            prefetch_line(vectors.columns + start)
            prefetch_line(vectors.values + start)

    cdef inline void add_item(self, int32_t item, double recency) noexcept nogil:
        cdef SparseRows vectors = self.formula.class_vectors
        cdef int32_t vector = self.formula.item_classes[item]
        cdef Interest* interest
        cdef int64_t entry
        cdef double weight
        for entry in range(vectors.offsets[vector], vectors.offsets[vector + 1]):
            interest = self.interests + vectors.columns[entry]
            weight = recency * vectors.values[entry]
            if interest.weight == 0 or weight > interest.lead:
                interest.lead, interest.leader = weight, item
            self.votes.users[self.votes.count] = vectors.columns[entry]
            self.votes.count += interest.weight == 0 and weight > 0
            interest.weight += weight

    cdef void shape(self) noexcept nogil:
        """Keep the `max_attributes` heaviest, the first in order on a tie, and raise them."""
        cdef int32_t* attributes = self.votes.users
        cdef int64_t k, kept = 0, count = self.votes.count
        cdef uint64_t least = 0
        cdef Interest* interest
        if count > self.formula.max_attributes:
            for k in range(count):
                self.keys[k] = score_key(self.interests[attributes[k]].weight, attributes[k])
            least = select_keys(self.keys, count, self.formula.max_attributes, self.keys + count)
        for k in range(count):
            interest = self.interests + attributes[k]
            if score_key(interest.weight, attributes[k]) < least:
                interest.weight = 0
                continue
            if self.formula.attribute_power != 1:
                interest.weight = pow(interest.weight, self.formula.attribute_power)
            attributes[kept], self.votes.weights[kept] = attributes[k], interest.weight
            kept += 1
        self.votes.count = kept

    cdef void clear(self) noexcept nogil:
        cdef int64_t k
        for k in range(self.votes.count):
            self.interests[self.votes.users[k]].weight = 0
        self.votes.count = 0


cdef int64_t add_runs(const SparseRows* rows, const Votes* profile, double* totals) noexcept nogil:
    """As `add_votes`, for ascending rows with values, in which columns often follow each other."""
    cdef SparseRows lists = rows[0]
    cdef double run[RUN]
    cdef int64_t place, entry, end, k, additions = 0
    cdef int32_t first
    cdef double weight
    for place in range(profile.count):
        if place + 1 < profile.count and lists.values:
            prefetch_row(&lists, profile.users[place + 1])
            prefetch_line(lists.values + lists.offsets[profile.users[place + 1]])
        entry, end = lists.offsets[profile.users[place]], lists.offsets[profile.users[place] + 1]
        weight, additions = profile.weights[place], additions + end - entry
        while entry + RUN <= end:
            first = lists.columns[entry]
            if lists.columns[entry + RUN - 1] - first == RUN - 1:
                for k in range(RUN):
                    run[k] = totals[first + k] + weight * lists.values[entry + k]
                memcpy(totals + first, run, sizeof(run))
            else:
                for k in range(entry, entry + RUN):
                    totals[lists.columns[k]] += weight * lists.values[k]
            entry += RUN
        for k in range(entry, end):
            totals[lists.columns[k]] += weight * lists.values[k]
    return additions

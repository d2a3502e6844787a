# The users who share a feature with one query, and the antecedents that link them to it.
#
# Each neighbour gets a slot when first met. Later walks follow the links between antecedents and
# slots, which are small enough to stay in the processor's first cache.

cdef extern from "simd/neighbours.h" nogil:
    ctypedef struct Meeting:
        int32_t* marks
        int32_t* users
        double* overlaps
        int32_t* repeats
        int32_t epoch, slot_count

    void meet_users(
        Meeting* meeting, const int32_t* holders, int64_t count, double weight, int32_t* slots_out
    )

cdef enum:
    EPOCHS_PER_USER = 4  # the marks are cleared this rarely, and stay within 31 bits
    OWN_SLOT = 1  # a known user's own; slot 0 means "not met"
    FIRST_NEIGHBOUR = 2

ctypedef struct Antecedent:
    int64_t start, end  # its holders' slots are links[start:end]
    double recency  # Σ r over its features
    double denominator  # D_a
    double weight  # r_a support(a)^support_power / D_a
    int32_t support
    int32_t size
    int32_t parent  # the antecedent without its last feature, or -1
    int32_t last  # the antecedent that is its last feature alone
    int32_t feature  # that last feature


@cython.final
@cython.internal
cdef class Neighbourhood(MemoryOwner):
    cdef FormulaView formula
    cdef Meeting meeting
    cdef int32_t* users  # by slot
    cdef double* sums  # by slot; all 0 between steps
    cdef double* similarities  # by slot: s_i
    cdef int32_t* links
    cdef int32_t* link_ages  # if order counts: the antecedent's age in the holder's history
    cdef Antecedent* antecedents
    cdef int64_t slot_count, link_count, antecedent_count
    cdef int64_t link_capacity, link_age_capacity, antecedent_capacity
    cdef bint has_owner

    def __cinit__(self, FormulaView formula):
        cdef int64_t slots = formula.user_count + FIRST_NEIGHBOUR + PACKING_SLACK
        self.formula = formula
        self.users = self.allocate_indices(slots)
        self.sums = self.allocate_doubles(slots)
        self.similarities = self.allocate_doubles(slots)
        self.meeting.marks = <int32_t*>self.allocate_dense(formula.user_count, sizeof(int32_t))
        self.meeting.repeats = self.allocate_indices(slots)
        self.meeting.users, self.meeting.overlaps = self.users, self.sums

    def __dealloc__(self):
        free(self.links)
        free(self.link_ages)
        free(self.antecedents)

    cdef int find(self, QueriesView queries, int64_t query) except -1 nogil:
        """Find a query's neighbours, their similarities and its one-feature antecedents."""
        cdef int32_t row = queries.rows[query]
        cdef CodeList history = row_codes(&queries.histories, row)
        cdef int64_t k
        cdef double recency
        self.forget_neighbours()
        self.has_owner = (
            history.count > 0 and queries.owner(row) >= 0 and not self.formula.counts_self
        )
        if self.has_owner:
            self.meeting.marks[queries.owner(row)] = self.meeting.epoch + OWN_SLOT
        for k in range(history.count):
            if history.codes[k] < self.formula.holders.count:
                prefetch_row(&self.formula.holders, history.codes[k])
        for k in range(history.count):
            if history.codes[k] >= self.formula.holders.count:
                continue  # never seen: it counts in |x| and fires no rule
            recency = 1
            if self.formula.event_weights:
                recency = self.formula.event_weights[history.codes[k]]
            recency *= age_fade(&queries.histories, row, k, self.formula.half_life)
            self.meet_holders(history.codes[k], recency)
        self.slot_count = self.meeting.slot_count
        self.measure_similarities(history.count)
        if query + 1 < queries.count:
            self.prefetch_features(row_codes(&queries.histories, queries.rows[query + 1]))
        return 0

    cdef inline void prefetch_features(self, CodeList history) noexcept nogil:
        cdef int64_t k
        for k in range(history.count):
            if history.codes[k] < self.formula.holders.count:
                prefetch_line(self.formula.holders.offsets + history.codes[k])
                prefetch_line(self.formula.supports + history.codes[k])
                if self.formula.overlap_weights:
                    prefetch_line(self.formula.overlap_weights + history.codes[k])

    cdef inline int32_t slot_of(self, int32_t neighbour) noexcept nogil:
        return self.meeting.marks[neighbour] - self.meeting.epoch

    cdef void forget_neighbours(self) noexcept nogil:
        self.meeting.epoch += self.meeting.slot_count
        if self.meeting.epoch > EPOCHS_PER_USER * self.formula.user_count:
            memset(self.meeting.marks, 0, self.formula.user_count * sizeof(int32_t))
            self.meeting.epoch = 0
        self.meeting.slot_count, self.link_count, self.antecedent_count = FIRST_NEIGHBOUR, 0, 0

    cdef Antecedent* add_antecedent(self, int64_t holders) except NULL nogil:
        """A new antecedent with room for its links. Earlier pointers to either become stale."""
        grow_buffer(
            <void**>&self.antecedents, &self.antecedent_capacity, self.antecedent_count + 1,
            sizeof(Antecedent),
        )
        cdef int64_t links = self.link_count + holders + 1
        grow_buffer(<void**>&self.links, &self.link_capacity, links, sizeof(int32_t))
        if self.formula.sequence_curve:
            grow_buffer(<void**>&self.link_ages, &self.link_age_capacity, links, sizeof(int32_t))
        cdef Antecedent* added = self.antecedents + self.antecedent_count
        added.start, added.end = self.link_count, self.link_count + holders
        self.antecedent_count += 1
        self.link_count += holders
        return added

    cdef int meet_holders(self, int32_t feature, double recency) except -1 nogil:
        """Give a feature's holders slots, and add r_a support(a)^−idf_power to their overlaps."""
        cdef CodeList holders = row_codes(&self.formula.holders, feature)
        cdef Antecedent* single = self.add_antecedent(holders.count)
        single.feature, single.last, single.parent = feature, self.antecedent_count - 1, -1
        single.size, single.support, single.recency = 1, self.formula.supports[feature], recency
        cdef double weight = recency
        if self.formula.overlap_weights:
            weight *= self.formula.overlap_weights[feature]
        if self.formula.sequence_curve:
            memcpy(
                self.link_ages + single.start,
                self.formula.holder_ages + self.formula.holders.offsets[feature],
                holders.count * sizeof(int32_t),
            )
        meet_users(&self.meeting, holders.codes, holders.count, weight, self.links + single.start)
        return 0

    cdef void measure_similarities(self, int64_t history_size) noexcept nogil:
        """s_i = overlap_i^similarity_power · |x|^−query_power · similarity_scales[i]."""
        cdef const double* scales = self.formula.similarity_scales
        cdef const int32_t* users = self.users
        cdef double* similarities = self.similarities
        cdef double* overlaps = self.sums
        cdef double query_scale = pow(max(history_size, 1), -self.formula.query_power)
        cdef int64_t slot, end = self.slot_count
        if self.formula.similarity_power == 0:
            for slot in range(FIRST_NEIGHBOUR, end):
                overlaps[slot] = 1
        elif self.formula.similarity_power != 1:
            raise_all(overlaps, end, self.formula.similarity_power)
        for slot in range(FIRST_NEIGHBOUR, end):
            similarities[slot] = overlaps[slot] * query_scale * scales[users[slot]]
        memset(overlaps, 0, end * sizeof(double))
        if self.formula.relative_similarity:
            divide_by_largest(similarities + FIRST_NEIGHBOUR, end - FIRST_NEIGHBOUR)

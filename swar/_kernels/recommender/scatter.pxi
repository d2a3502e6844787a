# The second step for one query: add each neighbour's vote to its items, and take the best.

cdef enum:
    TOTALS_PER_DRAIN = 512


@cython.final
@cython.internal
cdef class VoteScatter(MemoryOwner):
    cdef FormulaView formula
    cdef SequenceScatter sequence
    cdef double* totals  # by item: Σ_i w_i t_ib; all 0 between queries
    cdef int32_t found_items[TOTALS_PER_DRAIN + PACKING_SLACK]
    cdef Folding folding  # None where totals are never folded
    cdef double shared_per_score

    def __cinit__(self, Voting voting):
        self.formula = voting.formula
        cdef int64_t items = self.formula.item_count, shared = 0
        if self.formula.sequence_curve:
            self.sequence = SequenceScatter(voting)
        elif items >= MIN_FOLDED_CATALOGUE:
            shared = SHARED_TOTALS
            self.folding = Folding(self.formula)
            self.shared_per_score = total_per_score(&self.formula.scaling, UNFOLDED_ITEMS, items)
        self.totals = <double*>self.allocate_dense(shared + items, sizeof(double)) + shared

    cdef int rank(self, QueriesView queries, const Votes* votes, Shortlist* best) except -1 nogil:
        """Leave the query's best items, in order, in an empty shortlist."""
        if self.folding is not None and self.folding.suits(votes):
            self.offer_folded(queries, votes, best)
        else:
            self.offer_all(queries, votes, best)
        sort_shortlist(best)
        return 0

    cdef int offer_all(
        self, QueriesView queries, const Votes* votes, Shortlist* best
    ) except -1 nogil:
        cdef int64_t additions
        if self.formula.sequence_curve:
            additions = self.sequence.add_votes(self.totals)
        else:
            additions = add_votes(&self.formula.targets, votes, self.totals)
        self.clear_banned(queries, votes.query)
        if additions * ITEMS_PER_REVISIT < self.formula.item_count:
            self.revisit_totals(queries.allowed, votes, best)
        else:
            self.scan_totals(self.formula.item_count, queries.allowed, votes, best)
        return 0

    cdef void offer_folded(
        self, QueriesView queries, const Votes* votes, Shortlist* best
    ) noexcept nogil:
        """The popular items set the floor that a shared total must reach."""
        self.folding.add_votes(votes, self.totals)
        self.clear_banned(queries, votes.query)
        self.scan_totals(UNFOLDED_ITEMS, queries.allowed, votes, best)
        thin_shortlist(best)
        cdef CodeList unfolded = self.folding.unfold(
            votes, key_score(best.floor) * self.shared_per_score, self.totals
        )
        self.clear_banned(queries, votes.query)
        self.offer_items(unfolded, queries.allowed, votes.mass, best)

    cdef void clear_banned(self, QueriesView queries, int64_t query) noexcept nogil:
        cdef CodeList banned
        cdef int64_t k
        cdef int kind
        for kind in range(2):
            banned = queries.banned(query, kind)
            for k in range(banned.count):
                self.totals[banned.codes[k]] = 0

    cdef void revisit_totals(
        self, const uint8_t* allowed, const Votes* votes, Shortlist* best
    ) noexcept nogil:
        """Collect through the neighbours' rows, at a cost that is free of the catalogue's size."""
        cdef int64_t k
        for k in range(votes.count):
            self.offer_items(
                row_codes(&self.formula.targets, votes.users[k]), allowed, votes.mass, best
            )

    cdef void scan_totals(
        self, int32_t end, const uint8_t* allowed, const Votes* votes, Shortlist* best
    ) noexcept nogil:
        """Collect from the popular end, where the floor rises soonest."""
        cdef int32_t first = 0, last, step = 64
        cdef int64_t found
        cdef double cutoff
        while first < end:
            last = min(first + step, end)
            cutoff = key_score(best.floor) * total_per_score(&self.formula.scaling, first, last)
            found = positions_above(self.totals, first, last, cutoff, self.found_items)
            self.offer_items(CodeList(&self.found_items[0], found), allowed, votes.mass, best)
            memset(self.totals + first, 0, (last - first) * sizeof(double))
            first, step = last, min(2 * step, <int32_t>TOTALS_PER_DRAIN)

    cdef inline void offer_items(
        self, CodeList items, const uint8_t* allowed, double mass, Shortlist* best
    ) noexcept nogil:
        cdef Shortlist local = best[0]  # stays in registers
        cdef double* totals = self.totals
        cdef Scaling scaling = self.formula.scaling
        cdef bint is_plain = not (scaling.scales or scaling.base_rates)
        cdef int64_t k
        cdef int32_t item
        cdef double score
        for k in range(items.count):
            item = items.codes[k]
            score = totals[item] if is_plain else scaled(&scaling, item, totals[item], mass)
            totals[item] = 0
            if allowed == NULL or allowed[item]:
                offer_score(&local, score, item)
        best[0] = local

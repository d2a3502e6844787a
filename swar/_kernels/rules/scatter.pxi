# The second step for one query: add each neighbour's vote to its items, and take the best.

cdef enum:
    TOTALS_PER_DRAIN = 512


@cython.final
@cython.internal
cdef class VoteScatter(RuleScratch):
    cdef RuleFormula formula
    cdef SequenceScatter sequence
    cdef double* totals  # by item: Σ_i w_i t_ib; all 0 between queries
    cdef int32_t found_items[TOTALS_PER_DRAIN]
    cdef double found_totals[TOTALS_PER_DRAIN]

    def __cinit__(self, Voting voting):
        self.formula = voting.formula
        if self.formula.sequence_curve:
            self.sequence = SequenceScatter(voting)
        self.totals = <double*>self.zeros(
            self.formula.item_count + TOTALS_PER_DRAIN, sizeof(double)
        )

    cdef int rank(self, RuleQueries queries, const Votes* votes, Shortlist* best) except -1 nogil:
        """Leave the query's best items, in order, in an empty shortlist."""
        cdef int64_t k, additions
        cdef CodeList banned
        cdef int kind
        if self.formula.sequence_curve:
            additions = self.sequence.add_votes(self.totals)
        else:
            additions = add_votes(&self.formula.targets, votes, self.totals)
        for kind in range(2):
            banned = queries.banned(votes.query, kind)
            for k in range(banned.count):
                self.totals[banned.codes[k]] = 0
        if additions * ITEMS_PER_REVISIT < self.formula.item_count:
            self.revisit_totals(queries.allowed, votes, best)
        else:
            self.scan_totals(queries.allowed, votes, best)
        sort_shortlist(best)
        return 0

    cdef void revisit_totals(
        self, const uint8_t* allowed, const Votes* votes, Shortlist* best
    ) noexcept nogil:
        """Collect through the neighbours' rows, at a cost that is free of the catalogue's size."""
        cdef CodeList row
        cdef int64_t k, entry
        cdef int32_t item
        for k in range(votes.count):
            row = row_codes(&self.formula.targets, votes.users[k])
            for entry in range(row.count):
                item = row.codes[entry]
                if allowed == NULL or allowed[item]:
                    offer_score(best, self.formula.score(item, self.totals[item], votes.mass), item)
                self.totals[item] = 0

    cdef void scan_totals(
        self, const uint8_t* allowed, const Votes* votes, Shortlist* best
    ) noexcept nogil:
        """Collect from the popular end, where the floor rises soonest."""
        cdef int32_t first = 0, last, item, step = 4 * TOTALS_PER_STEP
        cdef int64_t k, found
        cdef double cutoff
        while first < self.formula.item_count:
            last = min(first + step, self.formula.item_count)
            cutoff = key_score(best.floor) * self.formula.total_per_score(first, last)
            found = drain_totals(
                self.totals, first, first + step, cutoff, self.found_items, self.found_totals
            )
            for k in range(found):
                item = self.found_items[k]
                if allowed == NULL or allowed[item]:
                    offer_score(
                        best, self.formula.score(item, self.found_totals[k], votes.mass), item
                    )
            first, step = last, min(2 * step, <int32_t>TOTALS_PER_DRAIN)

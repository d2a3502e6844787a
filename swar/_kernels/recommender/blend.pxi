# The second step for one query whose score is a mix, or for which any item's may be asked for.
#
# Few items are scored in full: the repeats, those whose rules give a fair share of the list's
# floor, and those whose attributes could make up the rest.

cdef double RULES_SHARE = 0.5  # any share gives the same list; this one scores the fewest items


@cython.final
@cython.internal
cdef class Blend(MemoryOwner):
    """Holds one query's scores from `hold` until `clear`."""

    cdef FormulaView formula
    cdef Voting voting
    cdef SequenceScatter sequence
    cdef Mix mix
    cdef Tally tally  # by item: Σ_i w_i t_ib
    cdef Tally likenesses  # by class
    cdef uint8_t* is_spent  # by item: banned or already offered; all 0 between offers
    cdef int32_t* offered
    cdef int64_t offered_count

    def __cinit__(self, Voting voting):
        self.formula, self.voting = voting.formula, voting
        cdef int64_t items = self.formula.item_count
        if self.formula.sequence_curve:
            self.sequence = SequenceScatter(voting)
        if self.formula.has_likeness:
            self.likenesses = Tally(self.formula.class_vectors.count)
        self.mix = Mix(self.formula)
        self.tally = Tally(items)
        self.tally.ceilings = self.formula.scaling.ceilings
        self.is_spent = <uint8_t*>self.allocate(items, sizeof(uint8_t))
        self.offered = self.allocate_indices(items)

    cdef int hold(self, QueriesView queries) except -1 nogil:
        """Score the query whose votes were just held."""
        cdef const Votes* votes = &self.voting.votes
        cdef const SparseRows* lists = &self.formula.attribute_classes
        cdef int64_t additions
        if self.formula.sequence_curve:
            additions = self.sequence.add_votes(self.tally.totals)
        else:
            additions = add_votes(&self.formula.targets, votes, self.tally.totals)
        self.tally.sum_up(&self.formula.targets, votes, additions)
        if self.formula.has_likeness:
            additions = add_runs(lists, &self.voting.profile.votes, self.likenesses.totals)
            self.likenesses.sum_up(lists, &self.voting.profile.votes, additions)
        self.mix.hold(
            queries, votes.query, self.largest_rules() if self.formula.blends else 0,
            self.likenesses.largest() if self.formula.has_likeness else 0,
        )
        return 0

    cdef void clear(self) noexcept nogil:
        self.tally.clear()
        self.mix.clear()
        if self.formula.has_likeness:
            self.likenesses.clear()

    cdef double largest_rules(self) noexcept nogil:
        cdef Found found = Found(CodeList(NULL, 0), 0)
        cdef double largest = 0
        cdef int64_t k
        if not (self.formula.scaling.scales or self.formula.scaling.base_rates):
            return self.tally.largest()
        while self.tally.find(largest, &found):
            for k in range(found.positions.count):
                largest = max(largest, self.rules(found.positions.codes[k]))
        return largest

    cdef inline double rules(self, int32_t item) noexcept nogil:
        """Not yet divided."""
        return scaled(&self.formula.scaling, item, self.tally.totals[item], self.voting.votes.mass)

    cdef inline double score(self, int32_t item) noexcept nogil:
        cdef double likeness = 0
        if self.formula.has_likeness:
            likeness = self.likenesses.totals[self.formula.item_classes[item]]
        return self.mix.score(item, self.rules(item), likeness)

    cdef void offer(self, QueriesView queries, Shortlist* best) noexcept nogil:
        """Leave the best of the query's candidates, in order, in an empty shortlist."""
        cdef int64_t k, query = self.voting.votes.query
        cdef double rules_left
        mark_banned(queries, query, self.is_spent, True)
        self.offered_count = 0
        if queries.has_own_candidates:
            self.offer_items(queries.candidates_of(query), NULL, best)
        elif queries.largest_boost > 0:
            self.offer_items(self.mix.taken, queries.allowed, best)
            rules_left = self.offer_by_rules(queries, best)
            if self.mix.attribute_scale > 0:
                self.offer_by_attributes(queries, rules_left, best)
        mark_banned(queries, query, self.is_spent, False)
        for k in range(self.offered_count):
            self.is_spent[self.offered[k]] = False
        sort_shortlist(best)

    cdef void offer_item(
        self, int32_t item, const uint8_t* allowed, Shortlist* best
    ) noexcept nogil:
        if self.is_spent[item] or (allowed and not allowed[item]):
            return
        cdef double score = self.score(item)
        if score_key(score, item) > best.floor:  # otherwise it fails again if met again
            self.is_spent[item], self.offered[self.offered_count] = True, item
            self.offered_count += 1
            offer_score(best, score, item)

    cdef void offer_items(
        self, CodeList items, const uint8_t* allowed, Shortlist* best
    ) noexcept nogil:
        cdef int64_t k
        for k in range(items.count):
            self.offer_item(items.codes[k], allowed, best)

    cdef double offer_by_rules(self, QueriesView queries, Shortlist* best) noexcept nogil:
        """Return a bound on the divided rules of the items that were passed over."""
        cdef Found found = Found(CodeList(NULL, 0), 0)
        cdef double share = RULES_SHARE if self.mix.attribute_scale > 0 else 1
        cdef double least = share * unboosted_floor(queries, best)
        if self.mix.rule_scale == 0:
            return 0
        while self.tally.find(least / self.mix.rule_scale, &found):
            self.offer_voted(found.positions, queries, best)
            least = share * unboosted_floor(queries, best)
        thin_shortlist(best)
        return least if self.tally.is_dense else 0

    cdef inline void offer_voted(
        self, CodeList items, QueriesView queries, Shortlist* best
    ) noexcept nogil:
        """Most of the items fail, so a bound that is quick to take comes first."""
        if self.mix.attribute_scale == 0:
            self.offer_items(items, queries.allowed, best)
            return
        cdef const double* totals = self.tally.totals
        cdef const double* likenesses = self.likenesses.totals
        cdef const double* scales = self.formula.scaling.scales
        cdef const int32_t* classes = self.formula.item_classes
        cdef double rules, least = unboosted_floor(queries, best)
        cdef int64_t k
        cdef int32_t item
        for k in range(items.count):
            item = items.codes[k]
            rules = self.mix.rule_scale * totals[item] * (scales[item] if scales else 1)
            if rules + likenesses[classes[item]] * self.mix.per_likeness(rules) > least:
                self.offer_item(item, queries.allowed, best)

    cdef void offer_by_attributes(
        self, QueriesView queries, double rules_left, Shortlist* best
    ) noexcept nogil:
        cdef Found found = Found(CodeList(NULL, 0), 0)
        cdef double reach = self.mix.per_likeness(rules_left)
        while reach > 0 and self.likenesses.find(
            (unboosted_floor(queries, best) - rules_left) / reach, &found
        ):
            self.offer_classes(found.positions, queries, rules_left, best)

    cdef void offer_classes(
        self, CodeList classes, QueriesView queries, double rules_left, Shortlist* best
    ) noexcept nogil:
        cdef SparseRows members = self.formula.class_members
        cdef const double* totals = self.tally.totals
        cdef const double* likenesses = self.likenesses.totals
        cdef const double* scales = self.formula.scaling.scales
        cdef double weight = self.formula.attribute_weight, lift = self.formula.attribute_lift
        cdef double rule_scale = self.mix.rule_scale
        cdef double likeness, per_rules, alone, least = unboosted_floor(queries, best)
        cdef int64_t k, entry
        cdef int32_t vector, item
        for k in range(classes.count):
            vector = classes.codes[k]
            likeness = self.mix.attribute_scale * likenesses[vector]
            alone, per_rules = weight * likeness, 1 + lift * likeness
            if alone + per_rules * rules_left <= least:
                continue
            for entry in range(members.offsets[vector], members.offsets[vector + 1]):
                item = members.columns[entry]
                if (
                    alone + per_rules * rule_scale * totals[item] * (scales[item] if scales else 1)
                    > least
                ):
                    self.offer_item(item, queries.allowed, best)
                    least = unboosted_floor(queries, best)


cdef inline double unboosted_floor(QueriesView queries, const Shortlist* best) noexcept nogil:
    """No item enters the shortlist, or ties its last, with at most this before its boost."""
    return key_score(best.floor) * (1 - 1e-6) / queries.largest_boost

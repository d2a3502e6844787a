# The second step when a score is more than its rules, or when any item's score may be asked for.
#
#   score(b) = boost_b · (rules(b) + attribute(b) · (m · rules(b) + λ) + ρ · repeat(b))
#   repeat(b) = rate_b Σ_{the query's takings of b} 2^(−age / repeat_half_life)
#
# With attributes or repeats, each of the three is first divided by its largest in the catalogue.
# Few items are scored in full: the repeats, those whose rules give a fair share of the list's
# floor, and those whose attributes could make up the rest.

cdef double RULES_SHARE = 0.5  # any share gives the same list; this one scores the fewest items


cdef inline double per_largest(double largest) noexcept nogil:
    return 1 / largest if largest > NEGLIGIBLE else 0


@cython.final
@cython.internal
cdef class Blend(MemoryOwner):
    """Holds one query's scores from `hold` until `clear`."""

    cdef FormulaView formula
    cdef Voting voting
    cdef SequenceScatter sequence
    cdef Likeness likeness
    cdef Tally tally  # by item: Σ_i w_i t_ib
    cdef double* repeats  # by item, not yet divided; all 0 between queries
    cdef CodeList taken
    cdef const double* boosts
    cdef double rule_scale, attribute_scale, repeat_scale
    cdef uint8_t* is_spent  # by item: banned or already offered; all 0 between offers
    cdef int32_t* offered
    cdef int64_t offered_count

    def __cinit__(self, Voting voting):
        self.formula, self.voting = voting.formula, voting
        cdef int64_t items = self.formula.item_count
        if self.formula.sequence_curve:
            self.sequence = SequenceScatter(voting)
        if self.formula.has_likeness:
            self.likeness = Likeness(self.formula)
        if self.formula.repeat_weight:
            self.repeats = self.allocate_doubles(items)
        self.tally = Tally(items)
        self.tally.ceilings = self.formula.scale_ceilings
        self.is_spent = <uint8_t*>self.allocate(items, sizeof(uint8_t))
        self.offered = self.allocate_indices(items)

    cdef int hold(self, QueriesView queries) except -1 nogil:
        """Score the query whose votes were just held."""
        cdef const Votes* votes = &self.voting.votes
        cdef int64_t additions
        if self.formula.sequence_curve:
            additions = self.sequence.add_votes(self.tally.totals)
        else:
            additions = add_votes(&self.formula.targets, votes, self.tally.totals)
        self.tally.sum_up(&self.formula.targets, votes, additions)
        self.rule_scale = per_largest(self.largest_rules()) if self.formula.blends else 1
        self.boosts = queries.boosts
        if self.repeats:
            self.repeat_scale = self.formula.repeat_weight * per_largest(
                self.add_repeats(queries, queries.rows[votes.query])
            )
        if self.formula.has_likeness:
            self.likeness.measure(queries, votes.query)
            self.attribute_scale = per_largest(self.likeness.tally.largest())
        return 0

    cdef void clear(self) noexcept nogil:
        self.tally.clear()
        clear_at(self.repeats, self.taken)
        if self.formula.has_likeness:
            self.likeness.clear()

    cdef double largest_rules(self) noexcept nogil:
        cdef Found found = Found(CodeList(NULL, 0), 0)
        cdef double largest = 0
        cdef int64_t k
        if not (self.formula.item_scales or self.formula.base_rates):
            return self.tally.largest()
        while self.tally.find(largest, &found):
            for k in range(found.positions.count):
                largest = max(largest, self.rules(found.positions.codes[k]))
        return largest

    cdef double add_repeats(self, QueriesView queries, int32_t row) noexcept nogil:
        cdef int64_t k
        cdef int32_t item
        cdef double weight, largest = 0
        self.taken = row_codes(&queries.takings, row)
        for k in range(self.taken.count):
            item = self.taken.codes[k]
            weight = self.formula.repeat_rates[item]
            if queries.takings.values and self.formula.repeat_half_life:
                weight *= exp2(
                    -queries.takings.values[queries.takings.offsets[row] + k]
                    / self.formula.repeat_half_life
                )
            self.repeats[item] += weight
            largest = max(largest, self.repeats[item])
        return largest

    cdef inline double rules(self, int32_t item) noexcept nogil:
        """Not yet divided."""
        return self.formula.score(item, self.tally.totals[item], self.voting.votes.mass)

    cdef inline double boost(self, int32_t item) noexcept nogil:
        return self.boosts[item] if self.boosts else 1.0

    cdef inline double per_likeness(self, double rules) noexcept nogil:
        """What a class total of 1 adds to a score before its boost, given the divided rules."""
        cdef double lift = self.formula.attribute_lift
        return self.attribute_scale * (lift * rules + self.formula.attribute_weight)

    cdef inline double score(self, int32_t item) noexcept nogil:
        cdef double score = self.rule_scale * self.rules(item)
        if self.formula.has_likeness:
            score += (
                self.likeness.tally.totals[self.formula.item_classes[item]]
                * self.per_likeness(score)
            )
        if self.repeats:
            score += self.repeat_scale * self.repeats[item]
        return score * self.boost(item)

    cdef void offer(self, QueriesView queries, Shortlist* best) noexcept nogil:
        """Leave the best of the query's candidates, in order, in an empty shortlist."""
        cdef int64_t k, query = self.voting.votes.query
        cdef double rules_left
        mark_banned(queries, query, self.is_spent, True)
        self.offered_count = 0
        if queries.has_own_candidates:
            self.offer_items(queries.candidates_of(query), NULL, best)
        elif queries.largest_boost > 0:
            self.offer_items(self.taken, queries.allowed, best)
            rules_left = self.offer_by_rules(queries, best)
            if self.attribute_scale > 0:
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
        cdef double share = RULES_SHARE if self.attribute_scale > 0 else 1
        cdef double least = share * unboosted_floor(queries, best)
        if self.rule_scale == 0:
            return 0
        while self.tally.find(least / self.rule_scale, &found):
            self.offer_voted(found.positions, queries, best)
            least = share * unboosted_floor(queries, best)
        thin_shortlist(best)
        return least if self.tally.is_dense else 0

    cdef inline void offer_voted(
        self, CodeList items, QueriesView queries, Shortlist* best
    ) noexcept nogil:
        """Most of the items fail, so a bound that is quick to take comes first."""
        if self.attribute_scale == 0:
            self.offer_items(items, queries.allowed, best)
            return
        cdef const double* totals = self.tally.totals
        cdef const double* likenesses = self.likeness.tally.totals
        cdef const double* scales = self.formula.item_scales
        cdef const int32_t* classes = self.formula.item_classes
        cdef double rules, least = unboosted_floor(queries, best)
        cdef int64_t k
        cdef int32_t item
        for k in range(items.count):
            item = items.codes[k]
            rules = self.rule_scale * totals[item] * (scales[item] if scales else 1)
            if rules + likenesses[classes[item]] * self.per_likeness(rules) > least:
                self.offer_item(item, queries.allowed, best)

    cdef void offer_by_attributes(
        self, QueriesView queries, double rules_left, Shortlist* best
    ) noexcept nogil:
        cdef Found found = Found(CodeList(NULL, 0), 0)
        cdef double reach = self.per_likeness(rules_left)
        while reach > 0 and self.likeness.tally.find(
            (unboosted_floor(queries, best) - rules_left) / reach, &found
        ):
            self.offer_classes(found.positions, queries, rules_left, best)

    cdef void offer_classes(
        self, CodeList classes, QueriesView queries, double rules_left, Shortlist* best
    ) noexcept nogil:
        cdef SparseRows members = self.formula.class_members
        cdef const double* totals = self.tally.totals
        cdef const double* likenesses = self.likeness.tally.totals
        cdef const double* scales = self.formula.item_scales
        cdef double weight = self.formula.attribute_weight, lift = self.formula.attribute_lift
        cdef double rule_scale = self.rule_scale
        cdef double likeness, per_rules, alone, least = unboosted_floor(queries, best)
        cdef int64_t k, entry
        cdef int32_t vector, item
        for k in range(classes.count):
            vector = classes.codes[k]
            likeness = self.attribute_scale * likenesses[vector]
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

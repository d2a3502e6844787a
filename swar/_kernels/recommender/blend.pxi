# The second step when a score is more than its rules, or when any item's score may be asked for.
#
#   score(b) = boost_b · (rules(b) + attribute(b) · (m · rules(b) + λ · prior_b) + ρ · repeat(b))
#   repeat(b) = rate_b Σ_{the query's takings of b} 2^(−age / repeat_half_life)
#
# With attributes or repeats, each of the three is first divided by its largest in the catalogue.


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
    cdef double* rules  # by item, not yet divided; all 0 between queries
    cdef double* repeats  # likewise
    cdef uint8_t* is_banned  # by item; all 0 between offers
    cdef int32_t* items  # those with a vote or a repeat
    cdef int64_t item_count
    cdef double rule_scale, attribute_scale, repeat_scale
    cdef const double* boosts
    cdef int32_t found_classes[TOTALS_PER_DRAIN + PACKING_SLACK]

    def __cinit__(self, Voting voting):
        self.formula, self.voting = voting.formula, voting
        cdef int64_t items = self.formula.item_count
        if self.formula.sequence_curve:
            self.sequence = SequenceScatter(voting)
        if self.formula.has_likeness:
            self.likeness = Likeness(self.formula)
        self.rules = <double*>self.allocate_dense(items, sizeof(double))
        self.repeats = self.allocate_doubles(items)
        self.is_banned = <uint8_t*>self.allocate(items, sizeof(uint8_t))
        self.items = self.allocate_indices(items + PACKING_SLACK)

    cdef int hold(self, QueriesView queries) except -1 nogil:
        """Score the query whose votes were just held."""
        cdef double largest = self.add_rules()
        self.rule_scale = per_largest(largest) if self.formula.blends else 1
        self.boosts = queries.boosts
        if self.formula.repeat_weight:
            largest = self.add_repeats(queries, queries.rows[self.voting.votes.query])
            self.repeat_scale = self.formula.repeat_weight * per_largest(largest)
        if self.formula.has_likeness:
            self.likeness.measure(queries, self.voting.votes.query)
            self.attribute_scale = per_largest(self.likeness.largest)
        return 0

    cdef double add_rules(self) except -1 nogil:
        cdef const Votes* votes = &self.voting.votes
        cdef double* rules = self.rules
        cdef int32_t* items = self.items
        cdef int64_t k, additions, count, kept = 0
        cdef int32_t item
        cdef double score, largest = 0
        if self.formula.sequence_curve:
            additions = self.sequence.add_votes(rules)
        else:
            additions = add_votes(&self.formula.targets, votes, rules)
        if additions * ITEMS_PER_REVISIT < self.formula.item_count:
            count = list_totals(&self.formula.targets, votes, rules, items)
        else:
            count = positions_above(rules, 0, self.formula.item_count, 0, items)
        for k in range(count):
            items[kept] = item = items[k]
            rules[item] = score = self.formula.score(item, rules[item], votes.mass)
            kept += score > 0
            largest = max(largest, score)
        self.item_count = kept
        return largest

    cdef double add_repeats(self, QueriesView queries, int32_t row) noexcept nogil:
        cdef CodeList taken = row_codes(&queries.takings, row)
        cdef int64_t k
        cdef int32_t item
        cdef double weight, largest = 0
        for k in range(taken.count):
            item = taken.codes[k]
            weight = self.formula.repeat_rates[item]
            if queries.takings.values and self.formula.repeat_half_life:
                weight *= exp2(
                    -queries.takings.values[queries.takings.offsets[row] + k]
                    / self.formula.repeat_half_life
                )
            self.items[self.item_count] = item
            self.item_count += weight > 0 and self.rules[item] == 0 and self.repeats[item] == 0
            self.repeats[item] += weight
            largest = max(largest, self.repeats[item])
        return largest

    cdef void clear(self) noexcept nogil:
        cdef int64_t k
        for k in range(self.item_count):
            self.rules[self.items[k]] = 0
        for k in range(self.item_count if self.formula.repeat_weight else 0):
            self.repeats[self.items[k]] = 0
        if self.formula.has_likeness:
            self.likeness.clear()

    cdef inline double boost(self, int32_t item) noexcept nogil:
        return self.boosts[item] if self.boosts else 1.0

    cdef inline double per_likeness(self, int32_t item) noexcept nogil:
        """What a class total of 1 adds to an item's score, before its boost."""
        return self.attribute_scale * (
            self.formula.attribute_lift * self.rule_scale * self.rules[item]
            + self.formula.item_priors[item]
        )

    cdef inline double score(self, int32_t item) noexcept nogil:
        cdef double score = self.rule_scale * self.rules[item]
        if self.formula.has_likeness:
            score += self.likeness.totals[self.formula.item_classes[item]] * self.per_likeness(item)
        if self.formula.repeat_weight:
            score += self.repeat_scale * self.repeats[item]
        return score * self.boost(item)

    cdef void offer(self, QueriesView queries, Shortlist* best) noexcept nogil:
        """Leave the best of the query's candidates, in order, in an empty shortlist."""
        cdef int64_t query = self.voting.votes.query
        mark_banned(queries, query, self.is_banned, True)
        if queries.has_own_candidates:
            self.offer_items(queries.candidates_of(query), NULL, best)
        else:
            self.offer_items(CodeList(self.items, self.item_count), queries.allowed, best)
            if self.formula.has_likeness and self.formula.class_ceilings[0] > 0:
                self.offer_alike(queries, best)
        mark_banned(queries, query, self.is_banned, False)
        sort_shortlist(best)

    cdef void offer_items(
        self, CodeList items, const uint8_t* allowed, Shortlist* best
    ) noexcept nogil:
        cdef Shortlist local = best[0]  # stays in registers
        cdef int64_t k
        cdef int32_t item
        for k in range(items.count):
            item = items.codes[k]
            if not self.is_banned[item] and (allowed == NULL or allowed[item]):
                offer_score(&local, self.score(item), item)
        best[0] = local

    cdef void offer_alike(self, QueriesView queries, Shortlist* best) noexcept nogil:
        """Offer the items that only their attributes score, skipping those below the floor."""
        cdef double reach = self.attribute_scale * queries.largest_boost * (1 + 1e-6)
        cdef int32_t first = 0, last, end = self.formula.class_vectors.count
        cdef int64_t found
        cdef double cutoff
        if reach == 0:
            return
        thin_shortlist(best)
        if not self.likeness.is_dense:
            self.offer_classes(
                CodeList(self.likeness.classes, self.likeness.class_count), reach, queries, best
            )
            return
        while first < end:
            last = min(first + TOTALS_PER_DRAIN, end)
            cutoff = key_score(best.floor) / (reach * self.formula.class_ceilings[first])
            found = positions_above(self.likeness.totals, first, last, cutoff, self.found_classes)
            self.offer_classes(CodeList(&self.found_classes[0], found), reach, queries, best)
            first = last

    cdef void offer_classes(
        self, CodeList classes, double reach, QueriesView queries, Shortlist* best
    ) noexcept nogil:
        cdef CodeList members
        cdef int64_t k, place
        cdef int32_t item
        cdef double bound
        for k in range(classes.count):
            bound = reach * self.likeness.totals[classes.codes[k]]
            members = row_codes(&self.formula.class_members, classes.codes[k])
            for place in range(members.count):  # by falling prior
                item = members.codes[place]
                if bound * self.formula.item_priors[item] <= key_score(best.floor):
                    break
                if (
                    self.rules[item] == 0 and not self.is_banned[item]
                    and (queries.allowed == NULL or queries.allowed[item])
                    and not (self.formula.repeat_weight and self.repeats[item] > 0)
                ):
                    offer_score(best, self.score(item), item)

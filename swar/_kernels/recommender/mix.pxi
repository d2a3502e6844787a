# How one query's three terms make a score.
#
#   score(b) = boost_b · (rules(b) + attribute(b) · (m · rules(b) + λ) + ρ · repeat(b))
#   repeat(b) = rate_b Σ_{the query's takings of b} 2^(−age / repeat_half_life)
#
# With attributes or repeats, each of the three is first divided by its largest in the catalogue.


cdef inline double per_largest(double largest) noexcept nogil:
    return 1 / largest if largest > NEGLIGIBLE else 0


@cython.final
@cython.internal
cdef class Mix(MemoryOwner):
    """Serves one query from `hold` until `clear`."""

    cdef FormulaView formula
    cdef double* repeats  # by item, not yet divided; all 0 between queries
    cdef CodeList taken
    cdef const double* boosts
    cdef double rule_scale, attribute_scale, repeat_scale

    def __cinit__(self, FormulaView formula):
        self.formula = formula
        if formula.repeat_weight:
            self.repeats = self.allocate_doubles(formula.item_count)

    cdef void hold(
        self, QueriesView queries, int64_t query, double largest_rules, double largest_likeness
    ) noexcept nogil:
        self.rule_scale = per_largest(largest_rules) if self.formula.blends else 1
        self.attribute_scale, self.boosts = per_largest(largest_likeness), queries.boosts
        if self.repeats:
            self.repeat_scale = self.formula.repeat_weight * per_largest(
                self.add_repeats(queries, queries.rows[query])
            )

    cdef void clear(self) noexcept nogil:
        clear_at(self.repeats, self.taken)

    cdef double add_repeats(self, QueriesView queries, int32_t row) noexcept nogil:
        cdef int64_t k
        cdef int32_t item
        cdef double weight, largest = 0
        self.taken = row_codes(&queries.takings, row)
        for k in range(self.taken.count):
            item = self.taken.codes[k]
            weight = self.formula.repeat_rates[item]
            weight *= age_fade(&queries.takings, row, k, self.formula.repeat_half_life)
            self.repeats[item] += weight
            largest = max(largest, self.repeats[item])
        return largest

    cdef inline double boost(self, int32_t item) noexcept nogil:
        return self.boosts[item] if self.boosts else 1.0

    cdef inline double per_likeness(self, double rules) noexcept nogil:
        """What a class total of 1 adds to a score before its boost, given the divided rules."""
        cdef double lift = self.formula.attribute_lift
        return self.attribute_scale * (lift * rules + self.formula.attribute_weight)

    cdef inline double score(self, int32_t item, double rules, double likeness) noexcept nogil:
        """From the item's terms before they are divided."""
        cdef double score = self.rule_scale * rules
        score += likeness * self.per_likeness(score)
        if self.repeats:
            score += self.repeat_scale * self.repeats[item]
        return score * self.boost(item)

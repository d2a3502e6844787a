# Splitting a score among its antecedents.
#
#   contribution(a→b) = popularity(b)^−popularity_penalty · weight_a · Σ_{i holds a} backing_ib
#   backing_ib = s_i |y_i|^−vote_penalty c_i^−crowding_penalty (g t_ib − base_rate T_i T_b / T)
#
# The backing is 0 unless i votes. One walk over the links serves a tile of items.
#
# In a blend these are scaled as the rules' score is. An item's other parts, one for each of its
# attributes and then one for its repeats, are numbered after the antecedents.

cdef enum:
    TILE_WIDTH = 8
    SEARCH_COST = 16  # of finding a user among an item's takers, in steps of a walk over them
    RULE_SOURCE = -1  # a source from 0 on is an attribute
    REPEAT_SOURCE = -2

RULE, REPEAT = RULE_SOURCE, REPEAT_SOURCE

ctypedef struct ItemTile:
    double column[TILE_WIDTH]

ctypedef struct Taker:  # a neighbour who took an item
    int64_t entry  # among the item's takers
    int32_t slot

ctypedef struct SequenceTile:  # the part of the backing that depends on the gap
    double column[TILE_WIDTH]
    int32_t ages[TILE_WIDTH]


@cython.final
cdef class Explainer(MemoryOwner):
    """One thread's working memory. It is not to be used again after an error or a stop."""

    cdef FormulaView formula
    cdef Voting voting
    cdef Neighbourhood near
    cdef Blend blend
    cdef const double* boosts
    cdef int32_t* slot_of  # by user; all 0 between queries
    cdef Taker* takers  # of the latest item
    cdef int64_t taker_count
    cdef ItemTile* tiles  # by slot
    cdef SequenceTile* sequence_tiles  # by slot, if order counts

    def __cinit__(self, FormulaView formula):
        cdef int64_t slots = formula.user_count + FIRST_NEIGHBOUR
        self.formula, self.voting = formula, Voting(formula)
        self.near = self.voting.near
        if formula.blends:
            self.blend = Blend(self.voting)
        self.slot_of = self.allocate_indices(formula.user_count)
        self.takers = <Taker*>self.allocate(slots, sizeof(Taker))
        self.tiles = <ItemTile*>self.allocate(slots, sizeof(ItemTile))
        if formula.sequence_curve:
            self.sequence_tiles = <SequenceTile*>self.allocate(slots, sizeof(SequenceTile))

    def prepare(self, QueriesView queries, int64_t query, int32_t item):
        """Weigh a query for `explain`, and return the number of parts in an item's score."""
        with nogil:
            self.hold(queries, query)
        return self.near.antecedent_count + self.other_part_count(item)

    def explain(
        self, int32_t item, int32_t[:, ::1] features_out, int32_t[::1] sources_out,
        double[::1] confidences_out, int64_t[::1] supports_out, double[::1] contributions_out,
    ):
        """Describe each part of an item's score. A rule's contribution may be negative."""
        cdef const Antecedent* rule
        cdef ItemTile sums
        cdef int64_t antecedent, k, slot
        cdef double score = 0, chance = 0
        with nogil:
            self.mark_neighbours(True)
            self.fill_tiles(&item, 1)
            self.mark_neighbours(False)
            for k in range(self.taker_count):  # a spare column sums the confidence's numerator
                slot = self.takers[k].slot
                self.tiles[slot].column[1] = self.near.similarities[slot]
            for antecedent in range(self.near.antecedent_count):
                rule = self.near.antecedents + antecedent
                sources_out[antecedent] = self.describe(
                    item, antecedent, &features_out[antecedent, 0]
                )
                supports_out[antecedent] = rule.support
                sums = self.sum_over_holders(rule)
                confidences_out[antecedent] = (
                    sums.column[1] / rule.denominator if rule.denominator > 0 else 0
                )
                contributions_out[antecedent] = rule.weight * sums.column[0]
                score += contributions_out[antecedent]
        if self.formula.scaling.base_rates:
            chance = self.voting.votes.mass * self.formula.scaling.base_rates[item]
        if score <= CANCELLATION * chance * self.rule_factor(item):
            contributions_out[:] = 0
        for k in range(self.near.antecedent_count, contributions_out.shape[0]):
            sources_out[k] = self.describe(item, k, &features_out[k, 0])
            contributions_out[k] = self.other_part(item, k - self.near.antecedent_count)
        if self.formula.blends:
            self.blend.clear()

    def find_reasons(
        self, QueriesView queries, int64_t first, const uint8_t[::1] stop,
        const int32_t[:, ::1] items, int32_t[:, :, :, ::1] features_out,
        int32_t[:, :, ::1] sources_out, double[:, :, ::1] contributions_out,
    ):
        """Write the largest positive contributions to each query's items, up to its first -1."""
        cdef const volatile uint8_t* stopped = &stop[0]
        cdef int64_t row, start, width, column, k, wanted = contributions_out.shape[2]
        cdef int64_t capacity = shortlist_capacity(wanted)
        cdef MemoryOwner scratch = MemoryOwner()
        cdef uint64_t* keys = <uint64_t*>scratch.allocate((TILE_WIDTH + 1) * capacity, 8)
        cdef Shortlist best[TILE_WIDTH]
        for column in range(TILE_WIDTH):
            best[column].keys, best[column].spare = keys + (column + 1) * capacity, keys
        with nogil:
            for row in range(items.shape[0]):
                self.hold(queries, first + row)
                self.mark_neighbours(True)
                start = 0
                while start < items.shape[1] and items[row, start] >= 0 and not stopped[0]:
                    width = self.rank_antecedents(
                        &items[row, start], items.shape[1] - start, wanted, best
                    )
                    for column in range(width):
                        for k in range(best[column].count):
                            contributions_out[row, start, k] = key_score(best[column].keys[k])
                            sources_out[row, start, k] = self.describe(
                                items[row, start], key_position(best[column].keys[k]),
                                &features_out[row, start, k, 0],
                            )
                        start += 1
                self.mark_neighbours(False)
                if self.formula.blends:
                    self.blend.clear()
                if stopped[0]:
                    break

    cdef int hold(self, QueriesView queries, int64_t query) except -1 nogil:
        self.voting.hold(queries, query)
        self.boosts = queries.boosts
        if self.formula.blends:
            self.blend.hold(queries)
        return 0

    cdef inline double rule_factor(self, int32_t item) noexcept nogil:
        """All that multiplies an item's votes."""
        cdef double factor = scale_of(&self.formula.scaling, item)
        if self.formula.blends:
            factor *= self.blend.mix.rule_scale if self.blend.rules(item) > 0 else 0
        return factor * self.boosts[item] if self.boosts else factor

    cdef inline CodeList attributes(self, int32_t item) noexcept nogil:
        if not self.formula.has_likeness:
            return CodeList(NULL, 0)
        return self.formula.attributes_of(item)

    cdef inline int64_t other_part_count(self, int32_t item) noexcept nogil:
        return self.attributes(item).count + (self.formula.repeat_weight > 0)

    cdef double other_part(self, int32_t item, int64_t part) noexcept nogil:
        cdef CodeList attributes = self.attributes(item)
        if part == attributes.count:
            return self.blend.mix.boost(item) * (
                self.blend.mix.repeat_scale * self.blend.mix.repeats[item]
            )
        cdef double rules = self.blend.mix.rule_scale * self.blend.rules(item)
        cdef int32_t vector = self.formula.item_classes[item]
        return (
            self.voting.profile.interests[attributes.codes[part]].weight
            * self.formula.class_vectors.values[self.formula.class_vectors.offsets[vector] + part]
            * self.formula.class_scales[vector]
            * self.blend.mix.per_likeness(rules) * self.blend.mix.boost(item)
        )

    cdef int64_t rank_antecedents(
        self, const int32_t* items, int64_t count, int64_t wanted, Shortlist* best_out
    ) noexcept nogil:
        """Shortlist the parts for a tile of items; return how many items it holds."""
        cdef const Antecedent* rule
        cdef ItemTile sums
        cdef int64_t antecedent, part, column, width = 0
        while width < min(count, <int64_t>TILE_WIDTH) and items[width] >= 0:
            clear_shortlist(best_out + width, wanted)
            width += 1
        self.fill_tiles(items, width)
        for antecedent in range(self.near.antecedent_count):
            rule = self.near.antecedents + antecedent
            sums = self.sum_over_holders(rule)
            for column in range(width):
                offer_score(
                    best_out + column, max(rule.weight * sums.column[column], 0.0), antecedent
                )
        for column in range(width):
            for part in range(self.other_part_count(items[column])):
                offer_score(
                    best_out + column, self.other_part(items[column], part),
                    self.near.antecedent_count + part,
                )
            sort_shortlist(best_out + column)
        return width

    cdef void mark_neighbours(self, bint on) noexcept nogil:
        cdef int64_t slot
        for slot in range(FIRST_NEIGHBOUR, self.near.slot_count):
            self.slot_of[self.near.users[slot]] = slot if on else 0

    cdef void fill_tiles(self, const int32_t* items, int64_t width) noexcept nogil:
        """Give each item a column of its scaled backing_ib. The other columns are 0."""
        cdef int64_t column
        memset(self.tiles, 0, self.near.slot_count * sizeof(ItemTile))
        if self.sequence_tiles:
            memset(self.sequence_tiles, 0, self.near.slot_count * sizeof(SequenceTile))
        if self.formula.scaling.base_rates:
            self.subtract_chance(items, width)
        for column in range(width):
            self.find_takers(items[column])
            self.add_takers(column, self.rule_factor(items[column]))

    cdef void subtract_chance(self, const int32_t* items, int64_t width) noexcept nogil:
        cdef ItemTile rates
        cdef int64_t column, slot
        cdef double mass
        for column in range(width):
            rates.column[column] = (
                self.rule_factor(items[column]) * self.formula.scaling.base_rates[items[column]]
            )
        for slot in range(FIRST_NEIGHBOUR, self.near.slot_count):
            mass = self.formula.user_masses[self.near.users[slot]]
            mass *= self.voting.vote_per_weight(slot)
            for column in range(width):
                self.tiles[slot].column[column] -= mass * rates.column[column]

    cdef void add_takers(self, int64_t column, double item_scale) noexcept nogil:
        cdef const double* trends = self.formula.takers.values
        cdef SequenceTile* ordered
        cdef Taker taker
        cdef double backing
        cdef int64_t k
        for k in range(self.taker_count):
            taker = self.takers[k]
            backing = item_scale * self.voting.vote_per_weight(taker.slot)
            if trends:
                backing *= trends[taker.entry]
            if self.sequence_tiles:
                ordered = self.sequence_tiles + taker.slot
                ordered.ages[column] = self.formula.taker_ages[taker.entry]
                ordered.column[column] = backing * (1 - self.formula.sequence_floor)
                backing *= self.formula.sequence_floor
            self.tiles[taker.slot].column[column] += backing

    cdef void find_takers(self, int32_t item) noexcept nogil:
        cdef CodeList everyone = row_codes(&self.formula.takers, item)
        cdef Taker* found = self.takers
        cdef int64_t slot, k, count = 0, start = self.formula.takers.offsets[item]
        if everyone.count <= SEARCH_COST * self.near.slot_count:
            for k in range(everyone.count):
                slot = self.slot_of[everyone.codes[k]]
                found[count].entry, found[count].slot = start + k, slot
                count += slot != 0
        else:
            for slot in range(FIRST_NEIGHBOUR, self.near.slot_count):
                k = last_at_most(everyone, self.near.users[slot])
                found[count].entry, found[count].slot = start + k, slot
                count += everyone.codes[k] == self.near.users[slot]
        self.taker_count = count

    cdef inline ItemTile sum_over_holders(self, const Antecedent* rule) noexcept nogil:
        cdef ItemTile sums
        cdef const ItemTile* tile
        cdef const SequenceTile* ordered
        cdef int64_t link
        cdef int32_t gap
        cdef double side
        cdef int column
        memset(&sums, 0, sizeof(sums))
        for link in range(rule.start, rule.end):
            tile = self.tiles + self.near.links[link]
            for column in range(TILE_WIDTH):
                sums.column[column] += tile.column[column]
        for link in range(rule.start, rule.end if self.sequence_tiles else 0):
            ordered = self.sequence_tiles + self.near.links[link]
            for column in range(TILE_WIDTH):
                gap = self.near.link_ages[link] - ordered.ages[column]
                side = 1 if gap >= 0 else self.formula.sequence_lookback
                if ordered.column[column] != 0 and side != 0:
                    sums.column[column] += (
                        ordered.column[column] * side * self.formula.sequence_curve[max(gap, -gap)]
                    )
        return sums

    cdef int32_t describe(self, int32_t item, int64_t part, int32_t* features_out) noexcept nogil:
        """Write a rule's features, or else the item that a part comes from; return its source."""
        cdef const Antecedent* rule
        cdef CodeList attributes
        if part < self.near.antecedent_count:
            while part >= 0:
                rule = self.near.antecedents + part
                features_out[rule.size - 1] = rule.feature
                part = rule.parent
            return RULE_SOURCE
        attributes, part = self.attributes(item), part - self.near.antecedent_count
        if part == attributes.count:
            features_out[0] = item
            return REPEAT_SOURCE
        features_out[0] = self.voting.profile.interests[attributes.codes[part]].leader
        return attributes.codes[part]


cdef inline int64_t last_at_most(CodeList ascending, int32_t code) noexcept nogil:
    """Binary search in a list that is not empty; 0 if every code is larger."""
    cdef int64_t found = 0, half, remaining = ascending.count
    while remaining > 1:
        half = remaining // 2
        found += half if ascending.codes[found + half] <= code else 0
        remaining -= half
    return found

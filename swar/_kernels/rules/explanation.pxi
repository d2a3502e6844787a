# Splitting a score among its antecedents.
#
#   contribution(a→b) = popularity(b)^−popularity_penalty · weight_a · Σ_{i holds a} backing_ib
#   backing_ib = s_i |y_i|^−vote_penalty c_i^−crowding_penalty (g t_ib − base_rate T_i T_b / T)
#
# The backing is 0 unless i votes. One walk over the links serves a tile of items.

cdef enum:
    TILE_WIDTH = 8
    SEARCH_COST = 16  # of finding a user among an item's takers, in steps of a walk over them

ctypedef struct ItemTile:
    double column[TILE_WIDTH]

ctypedef struct SequenceTile:  # the part of the backing that depends on the gap
    double column[TILE_WIDTH]
    int32_t ages[TILE_WIDTH]


@cython.final
cdef class RuleExplainer(RuleScratch):
    """One thread's working memory. It is not to be used again after an error or a stop."""

    cdef RuleFormula formula
    cdef Voting voting
    cdef Neighbourhood near
    cdef int32_t* slot_of  # by user; all 0 between queries
    cdef int64_t* entries  # by slot: i's entry among b's takers, or -1
    cdef ItemTile* tiles  # by slot
    cdef SequenceTile* sequence_tiles  # by slot, if order counts

    def __cinit__(self, RuleFormula formula):
        cdef int64_t slots = formula.user_count + FIRST_NEIGHBOUR
        self.formula, self.voting = formula, Voting(formula)
        self.near = self.voting.near
        self.slot_of = <int32_t*>self.zeros(formula.user_count, sizeof(int32_t))
        self.entries = <int64_t*>self.zeros(slots, sizeof(int64_t))
        self.tiles = <ItemTile*>self.zeros(slots, sizeof(ItemTile))
        if formula.sequence_curve:
            self.sequence_tiles = <SequenceTile*>self.zeros(slots, sizeof(SequenceTile))

    def prepare(self, RuleQueries queries, int64_t query):
        """Weigh a query for `explain`, and return its number of antecedents."""
        with nogil:
            self.voting.hold(queries, query)
        return self.near.antecedent_count

    def explain(
        self, int32_t item, int32_t[:, ::1] features_out, double[::1] confidences_out,
        int64_t[::1] supports_out, double[::1] contributions_out,
    ):
        """Describe each antecedent's rule for an item. The contributions may be negative."""
        cdef const Antecedent* rule
        cdef int64_t antecedent
        cdef double score = 0, chance = 0
        with nogil:
            self.mark_neighbours(True)
            self.set_column(0, item)
            self.mark_neighbours(False)
            for antecedent in range(self.near.antecedent_count):
                rule = self.near.antecedents + antecedent
                self.write_features(antecedent, &features_out[antecedent, 0])
                supports_out[antecedent] = rule.support
                confidences_out[antecedent] = self.confidence(rule)
                contributions_out[antecedent] = rule.weight * self.sum_over_holders(rule).column[0]
                score += contributions_out[antecedent]
        if self.formula.base_rates:
            chance = self.voting.votes.mass * self.formula.base_rates[item]
        if score <= CANCELLATION * chance * self.formula.item_scale(item):
            contributions_out[:] = 0

    def find_reasons(
        self, RuleQueries queries, int64_t first, const uint8_t[::1] stop,
        const int32_t[:, ::1] items, int32_t[:, :, :, ::1] features_out,
        double[:, :, ::1] contributions_out,
    ):
        """Write the largest positive contributions to each query's items, up to its first -1."""
        cdef const volatile uint8_t* stopped = &stop[0]
        cdef int64_t row, start, width, column, k, wanted = contributions_out.shape[2]
        cdef int64_t capacity = shortlist_capacity(wanted)
        cdef RuleScratch scratch = RuleScratch()
        cdef uint64_t* keys = <uint64_t*>scratch.zeros((TILE_WIDTH + 1) * capacity, 8)
        cdef Shortlist best[TILE_WIDTH]
        for column in range(TILE_WIDTH):
            best[column].keys, best[column].spare = keys + (column + 1) * capacity, keys
        with nogil:
            for row in range(items.shape[0]):
                self.voting.hold(queries, first + row)
                self.mark_neighbours(True)
                start = 0
                while start < items.shape[1] and items[row, start] >= 0 and not stopped[0]:
                    width = self.rank_antecedents(
                        &items[row, start], items.shape[1] - start, wanted, best
                    )
                    for column in range(width):
                        for k in range(best[column].count):
                            contributions_out[row, start, k] = key_score(best[column].keys[k])
                            self.write_features(
                                key_position(best[column].keys[k]), &features_out[row, start, k, 0]
                            )
                        start += 1
                self.mark_neighbours(False)
                if stopped[0]:
                    break

    cdef int64_t rank_antecedents(
        self, const int32_t* items, int64_t count, int64_t wanted, Shortlist* best_out
    ) noexcept nogil:
        """Shortlist the antecedents for a tile of items; return how many items it holds."""
        cdef const Antecedent* rule
        cdef ItemTile sums
        cdef int64_t antecedent, column, width = 0
        while width < min(count, <int64_t>TILE_WIDTH) and items[width] >= 0:
            self.set_column(width, items[width])
            clear_shortlist(best_out + width, wanted)
            width += 1
        for antecedent in range(self.near.antecedent_count):
            rule = self.near.antecedents + antecedent
            sums = self.sum_over_holders(rule)
            for column in range(width):
                offer_score(
                    best_out + column, max(rule.weight * sums.column[column], 0.0), antecedent
                )
        for column in range(width):
            sort_shortlist(best_out + column)
        return width

    cdef void mark_neighbours(self, bint on) noexcept nogil:
        cdef int64_t slot
        for slot in range(FIRST_NEIGHBOUR, self.near.slot_count):
            self.slot_of[self.near.users[slot]] = slot if on else 0

    cdef void set_column(self, int64_t column, int32_t item) noexcept nogil:
        """Fill a column of the tiles with an item's scaled backing_ib."""
        cdef const double* trends = self.formula.takers.values
        cdef double item_scale = self.formula.item_scale(item), scale, taken
        cdef int64_t slot, entry
        self.find_entries(item)
        for slot in range(FIRST_NEIGHBOUR, self.near.slot_count):
            entry, scale = self.entries[slot], item_scale * self.voting.vote_per_weight(slot)
            taken = trends[entry] if trends and entry >= 0 else entry >= 0
            if self.sequence_tiles:
                self.sequence_tiles[slot].ages[column] = self.formula.taker_ages[max(entry, 0)]
                self.sequence_tiles[slot].column[column] = (
                    scale * taken * (1 - self.formula.sequence_floor)
                )
                taken *= self.formula.sequence_floor
            if self.formula.base_rates:
                taken -= (
                    self.formula.user_masses[self.near.users[slot]] * self.formula.base_rates[item]
                )
            self.tiles[slot].column[column] = scale * taken

    cdef void find_entries(self, int32_t item) noexcept nogil:
        cdef CodeList takers = row_codes(&self.formula.takers, item)
        cdef int64_t slot, k, start = self.formula.takers.offsets[item]
        for slot in range(self.near.slot_count):
            self.entries[slot] = -1
        if takers.count <= SEARCH_COST * self.near.slot_count:
            for k in range(takers.count):
                self.entries[self.slot_of[takers.codes[k]]] = start + k
            return
        for slot in range(FIRST_NEIGHBOUR, self.near.slot_count):
            k = last_at_most(takers, self.near.users[slot])
            if takers.codes[k] == self.near.users[slot]:
                self.entries[slot] = start + k

    cdef double confidence(self, const Antecedent* rule) noexcept nogil:
        """Σ_{i holds a} [b ∈ y_i] s_i / D_a, for the item of the latest column."""
        cdef double backing = 0
        cdef int64_t link
        for link in range(rule.start, rule.end):
            if self.entries[self.near.links[link]] >= 0:
                backing += self.near.similarities[self.near.links[link]]
        return backing / rule.denominator if rule.denominator > 0 else 0

    cdef inline ItemTile sum_over_holders(self, const Antecedent* rule) noexcept nogil:
        cdef ItemTile sums
        cdef const ItemTile* tile
        cdef const SequenceTile* ordered
        cdef int64_t link
        cdef int32_t gap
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
                if ordered.column[column] != 0 and gap >= 0:
                    sums.column[column] += ordered.column[column] * self.formula.sequence_curve[gap]
        return sums

    cdef void write_features(self, int64_t antecedent, int32_t* features_out) noexcept nogil:
        cdef const Antecedent* rule
        while antecedent >= 0:
            rule = self.near.antecedents + antecedent
            features_out[rule.size - 1] = rule.feature
            antecedent = rule.parent


cdef inline int64_t last_at_most(CodeList ascending, int32_t code) noexcept nogil:
    """Binary search in a list that is not empty; 0 if every code is larger."""
    cdef int64_t found = 0, half, remaining = ascending.count
    while remaining > 1:
        half = remaining // 2
        found += half if ascending.codes[found + half] <= code else 0
        remaining -= half
    return found

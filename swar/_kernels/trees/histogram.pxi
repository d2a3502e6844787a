# A node's statistics, summed along one variable's codes, and the score of each cut that they give.

cdef enum:
    # A large leaf chooses its variable on a sample: one row in SAMPLE_THINNING, or this many.
    LEAST_SAMPLE_ROWS = 2000
    SAMPLE_THINNING = 8


cdef struct ScoredCut:
    double score  # the sum of the two sides' screen scores
    int rank  # of the last code that goes left
    bint missing_goes_left


cdef struct RankedCode:
    double value
    int code


cdef int compare_ranked_codes(const void* first, const void* second) noexcept nogil:
    cdef const RankedCode* a = <const RankedCode*>first
    cdef const RankedCode* b = <const RankedCode*>second
    return a.code - b.code if a.value == b.value else (1 if a.value > b.value else -1)


@cython.final
cdef class CutScanner(MemoryOwner):
    """Scores rules on one variable in a single pass over sorted rows, where the region stands."""

    cdef RowPartition partition
    cdef LeafModel model
    cdef TreePrior prior
    cdef int32_t* sorted_rows
    cdef double* left
    cdef double* right
    cdef double* missing
    cdef double* with_missing
    cdef double* sample_total
    cdef int counts[256]
    cdef RankedCode ranked[256]  # the codes that occur, in the order to cut them
    cdef int n_ranked
    cdef ScoredCut cuts[512]  # those of the last scan that leave both sides large enough
    cdef int n_cuts

    def __init__(self, RowPartition partition):
        self.partition, self.model, self.prior = partition, partition.model, partition.tree.prior
        self.sorted_rows = self.allocate_indices(self.model.n_rows)
        self.left = self.allocate_doubles(self.model.n_statistics)
        self.right = self.allocate_doubles(self.model.n_statistics)
        self.missing = self.allocate_doubles(self.model.n_statistics)
        self.with_missing = self.allocate_doubles(self.model.n_statistics)
        self.sample_total = self.allocate_doubles(self.model.n_statistics)

    cdef const double* thin(
        self, RowList* rows, const double* total, RandomStream random
    ) noexcept nogil:
        """Of many rows, keep one from each of some equal stretches. Returns the statistics."""
        if rows.count <= LEAST_SAMPLE_ROWS:
            return total
        cdef int count = max(<int>LEAST_SAMPLE_ROWS, rows.count // SAMPLE_THINNING)
        cdef RowList sample = RowList(self.partition.proposed_order, count)
        cdef int64_t i, start, end
        for i in range(sample.count):
            start, end = i * rows.count // sample.count, (i + 1) * rows.count // sample.count
            sample.rows[i] = rows.rows[start + random.below(end - start)]
        self.model.clear(self.sample_total)
        self.model.add_rows(sample, self.sample_total)
        rows[0] = sample
        return self.sample_total

    cdef void rank_codes(self, RowList rows, int variable, int output) noexcept nogil:
        """Bins keep their order; levels are ranked by their mean working response."""
        cdef const uint8_t* codes = &self.partition.codes[variable, 0]
        cdef double weights[256]
        cdef double sums[256]
        cdef double weight, value
        cdef int i, code
        memset(self.counts, 0, sizeof(self.counts))
        for i in range(rows.count):
            self.counts[codes[rows.rows[i]]] += 1
        self.n_ranked = 0
        for code in range(self.prior.n_codes[variable]):
            self.ranked[self.n_ranked].code = code
            self.n_ranked += self.counts[code] > 0
        if not self.prior.is_categorical[variable]:
            return
        memset(weights, 0, sizeof(weights))
        memset(sums, 0, sizeof(sums))
        for i in range(rows.count):
            weight, value = self.model.working_response(rows.rows[i], output)
            weights[codes[rows.rows[i]]] += weight
            sums[codes[rows.rows[i]]] += value
        for i in range(self.n_ranked):
            code = self.ranked[i].code
            # In single precision, so that the order of the rows does not break ties.
            self.ranked[i].value = <float>(sums[code] / weights[code]) if weights[code] > 0 else 0
        qsort(self.ranked, self.n_ranked, sizeof(RankedCode), compare_ranked_codes)

    cdef int32_t* sort_rows(self, RowList rows, int variable) noexcept nogil:
        """A counting sort by rank, with the missing values first."""
        cdef const uint8_t* codes = &self.partition.codes[variable, 0]
        cdef int32_t* out = self.sorted_rows
        cdef int next_place[256]
        cdef int i, code, place = self.counts[<int>MISSING_CODE]
        next_place[<int>MISSING_CODE] = 0
        for i in range(self.n_ranked):
            next_place[self.ranked[i].code] = place
            place += self.counts[self.ranked[i].code]
        for i in range(rows.count):
            code = codes[rows.rows[i]]
            out[next_place[code]] = rows.rows[i]
            next_place[code] += 1
        return out

    cdef void add_cut(
        self, ScoredCut cut, const double* left, const double* total, double lesser_weight
    ) noexcept nogil:
        if lesser_weight < self.partition.min_weight or self.model.stop[0]:
            return
        self.model.combine(self.right, total, -1, left)
        cut.score = self.model.screen_score(left) + self.model.screen_score(self.right)
        self.cuts[self.n_cuts] = cut
        self.n_cuts += cut.score > -INFINITY

    cdef void scan(
        self, RowList rows, const double* total, int variable, int n_wanted, uint64_t bits
    ) noexcept nogil:
        """Score about n_wanted cuts. `bits` place them, and choose the class that ranks levels."""
        self.rank_codes(rows, variable, bits % self.model.n_outputs)
        cdef RowList part = RowList(self.sort_rows(rows, variable), self.counts[<int>MISSING_CODE])
        cdef double missing_weight = self.partition.weight_of(part), left_weight = 0, weight
        cdef double total_weight = self.partition.weight_of(rows)
        cdef double spacing = 0 if self.n_ranked <= n_wanted else total_weight / n_wanted
        cdef double wanted = spacing * as_uniform(bits)  # the left weight of the next cut
        cdef int rank
        self.n_cuts = 0
        self.model.clear(self.left)
        self.model.clear(self.missing)
        self.model.add_rows(part, self.missing)
        cdef RowList pending = RowList(part.rows + part.count, 0)
        for rank in range(self.n_ranked - 1):
            part = RowList(pending.rows + pending.count, self.counts[self.ranked[rank].code])
            pending.count += part.count
            left_weight += self.partition.weight_of(part)
            # The margin keeps rounding from deciding where equal weights meet the mark.
            if left_weight < wanted * (1 - 1e-9) and rank < self.n_ranked - 2:
                continue
            self.model.add_rows(pending, self.left)
            pending, wanted = RowList(pending.rows + pending.count, 0), left_weight + spacing
            weight = min(left_weight, total_weight - left_weight)
            self.add_cut(ScoredCut(0, rank, False), self.left, total, weight)
            if missing_weight > 0:
                self.model.combine(self.with_missing, self.left, 1, self.missing)
                weight = left_weight + missing_weight
                weight = min(weight, total_weight - weight)
                self.add_cut(ScoredCut(0, rank, True), self.with_missing, total, weight)

    cdef ScoredCut take_best(self) noexcept nogil:
        """Remove the best cut of the last scan. It scores −∞ if none is left."""
        cdef int index, best = 0
        if self.n_cuts == 0:
            return ScoredCut(-INFINITY, 0, False)
        for index in range(self.n_cuts):
            if self.cuts[index].score > self.cuts[best].score + TIE_MARGIN:
                best = index
        cdef ScoredCut taken = self.cuts[best]
        self.n_cuts -= 1
        self.cuts[best] = self.cuts[self.n_cuts]
        return taken

    cdef SplitRule rule_at(self, int variable, ScoredCut cut) noexcept nogil:
        cdef SplitRule rule = SplitRule(variable, codes_below(0))
        cdef const RankedCode* last = &self.ranked[cut.rank]
        cdef int i
        if self.prior.is_categorical[variable]:
            for i in range(cut.rank + 1):
                flip_code(&rule.left, self.ranked[i].code)
        else:
            rule.left = codes_below((last[0].code + last[1].code + 1) // 2)
        if cut.missing_goes_left:
            flip_code(&rule.left, MISSING_CODE)
        return rule

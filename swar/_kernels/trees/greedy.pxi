# A chain's start: best-first growth by the screen's scores, each split confirmed exactly.

cdef enum:
    COARSE_CUTS = 8  # tried for each variable; the chosen variable then gets all its cuts
    # A large leaf chooses its variable on a sample: one row in SAMPLE_THINNING, or this many.
    LEAST_SAMPLE_ROWS = 2000
    SAMPLE_THINNING = 8

cdef double SCREEN_MARGIN = 3  # a split that the screen rejects by less is still tried exactly


cdef struct Candidate:
    SplitRule rule
    double gain  # in log posterior
    uint64_t key  # of the leaf to split


cdef struct RankedCode:
    double value
    int code


cdef int compare_ranked_codes(const void* first, const void* second) noexcept nogil:
    cdef const RankedCode* a = <const RankedCode*>first
    cdef const RankedCode* b = <const RankedCode*>second
    return a.code - b.code if a.value == b.value else (1 if a.value > b.value else -1)


@cython.final
cdef class CutScanner(MemoryOwner):
    """Finds the best rule on one variable in a single pass over sorted rows."""

    cdef RowPartition partition
    cdef LeafModel model
    cdef TreePrior prior
    cdef RandomStream random
    cdef double* left
    cdef double* right
    cdef double* missing
    cdef double* with_missing
    cdef int counts[256]
    cdef RankedCode ranked[256]  # the codes that occur, in the order to cut them
    cdef int n_ranked

    def __init__(self, TreeChain chain):
        self.partition, self.model, self.random = chain.partition, chain.model, chain.random
        self.prior = chain.tree.prior
        self.left = self.allocate_doubles(self.model.n_statistics)
        self.right = self.allocate_doubles(self.model.n_statistics)
        self.missing = self.allocate_doubles(self.model.n_statistics)
        self.with_missing = self.allocate_doubles(self.model.n_statistics)

    cdef void rank_codes(self, RowList rows, int variable) noexcept nogil:
        """Bins keep their order; levels are ranked by their mean working response."""
        cdef const uint8_t* codes = &self.partition.codes[variable, 0]
        cdef double weights[256]
        cdef double sums[256]
        cdef double weight, value
        cdef int i, code, output = self.random.below(self.model.n_outputs)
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
            self.ranked[i].value = sums[code] / weights[code] if weights[code] > 0 else 0
        qsort(self.ranked, self.n_ranked, sizeof(RankedCode), compare_ranked_codes)

    cdef int32_t* sort_rows(self, RowList rows, int variable) noexcept nogil:
        """A counting sort by rank, with the missing values first."""
        cdef const uint8_t* codes = &self.partition.codes[variable, 0]
        cdef int32_t* out = self.partition.routed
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

    cdef double split_score(
        self, const double* left, double left_weight, const double* total, double total_weight
    ) noexcept nogil:
        if min(left_weight, total_weight - left_weight) < self.partition.min_weight:
            return -INFINITY
        self.model.combine(self.right, total, -1, left)
        return self.model.screen_score(left) + self.model.screen_score(self.right)

    cdef Candidate scan(
        self, RowList rows, const double* total, int variable, int n_cuts
    ) noexcept nogil:
        """The best of about n_cuts rules, with the sum of its children's scores as the gain."""
        self.rank_codes(rows, variable)
        cdef RowList part = RowList(self.sort_rows(rows, variable), self.counts[<int>MISSING_CODE])
        cdef double missing_weight = self.partition.weight_of(part), left_weight = 0
        cdef double total_weight = self.partition.weight_of(rows), score, best_score = -INFINITY
        cdef double spacing = 0 if self.n_ranked <= n_cuts else total_weight / n_cuts
        cdef double wanted = spacing * self.random.uniform()  # the left weight of the next cut
        cdef int rank, best_rank = 0
        cdef bint missing_goes_left = False
        self.model.clear(self.left)
        self.model.clear(self.missing)
        self.model.add_rows(part, self.missing)
        cdef RowList pending = RowList(part.rows + part.count, 0)
        for rank in range(self.n_ranked - 1):
            part = RowList(pending.rows + pending.count, self.counts[self.ranked[rank].code])
            pending.count += part.count
            left_weight += self.partition.weight_of(part)
            if left_weight < wanted and rank < self.n_ranked - 2:
                continue
            self.model.add_rows(pending, self.left)
            pending, wanted = RowList(pending.rows + pending.count, 0), left_weight + spacing
            score = self.split_score(self.left, left_weight, total, total_weight)
            if score > best_score:
                best_score, best_rank, missing_goes_left = score, rank, False
            if missing_weight > 0:
                self.model.combine(self.with_missing, self.left, 1, self.missing)
                score = self.split_score(
                    self.with_missing, left_weight + missing_weight, total, total_weight
                )
                if score > best_score:
                    best_score, best_rank, missing_goes_left = score, rank, True
        return Candidate(self.rule_at(variable, best_rank, missing_goes_left), best_score, 0)

    cdef SplitRule rule_at(self, int variable, int rank, bint missing_goes_left) noexcept nogil:
        cdef SplitRule rule = SplitRule(variable, codes_below(0))
        cdef int i
        if self.prior.is_categorical[variable]:
            for i in range(rank + 1):
                flip_code(&rule.left, self.ranked[i].code)
        else:
            rule.left = codes_below((self.ranked[rank].code + self.ranked[rank + 1].code + 1) // 2)
        if missing_goes_left:
            flip_code(&rule.left, MISSING_CODE)
        return rule


@cython.final
cdef class GreedyGrowth(MemoryOwner):
    """Each leaf sees a random share of the variables, and each one's gain times uniform ** noise.

    Chains then start in different modes, whose average predicts better than the best of them.
    """

    cdef TreeChain chain
    cdef EditableTree tree
    cdef CutScanner scanner
    cdef double variable_share
    cdef double noise
    cdef double* sample_statistics
    cdef Candidate* candidates
    cdef int n_candidates

    def __init__(self, TreeChain chain, double variable_share, double noise):
        self.chain, self.tree, self.scanner = chain, chain.tree, CutScanner(chain)
        self.variable_share, self.noise = variable_share, noise
        self.sample_statistics = self.allocate_doubles(chain.model.n_statistics)
        self.candidates = <Candidate*>self.allocate(self.tree.prior.max_leaves, sizeof(Candidate))

    def grow(self, double deadline):
        """Split the chain's leaves until no split raises the posterior."""
        cdef int index
        with nogil:
            for index in range(self.tree.n_leaves):
                if not is_past(deadline):
                    self.add_candidate(self.tree.leaves[index])
            while self.n_candidates and not self.chain.model.stop[0] and not is_past(deadline):
                self.try_split(self.take_best())
        self.chain.refresh(1)

    cdef Candidate take_best(self) noexcept nogil:
        cdef int index, best = 0
        for index in range(self.n_candidates):
            if self.candidates[index].gain > self.candidates[best].gain:
                best = index
        cdef Candidate taken = self.candidates[best]
        self.n_candidates -= 1
        self.candidates[best] = self.candidates[self.n_candidates]
        return taken

    cdef int try_split(self, Candidate candidate) except -1 nogil:
        cdef int leaf = 0, child
        while self.tree.nodes[leaf].key != candidate.key:
            leaf += 1
        self.tree.begin(leaf)
        self.tree.add_split(&candidate.rule)
        self.tree.add_leaf()
        self.tree.add_leaf()
        if not (self.chain.open_proposal() and self.chain.score_proposal(EXACT)):
            return 0
        cdef NodeTotals old = sum_subtree(&self.tree.nodes[leaf])
        cdef NodeTotals new = sum_subtree(self.tree.proposed)
        if not new.scores[EXACT] + new.log_prior > old.scores[EXACT] + old.log_prior:
            return 0
        self.chain.accept_proposal()
        for child in range(leaf + 1, leaf + 3):
            self.chain.refresh_leaf(&self.tree.nodes[child], 1)
            self.add_candidate(child)
        return 0

    cdef void add_candidate(self, int index) noexcept nogil:
        cdef TreeNode* leaf = &self.tree.nodes[index]
        cdef RowList rows = self.chain.partition.rows(leaf)
        cdef const double* statistics = self.chain.partition.statistics(leaf)
        self.tree.begin(index)
        if not self.tree.prior.can_split() or self.tree.n_leaves == self.tree.prior.max_leaves:
            return
        cdef Candidate best = self.choose_variable(rows, statistics)
        if best.gain == -INFINITY:
            return
        best = self.scanner.scan(rows, statistics, best.rule.variable, MISSING_CODE)
        best.gain += self.tree.prior.log_rule(best.rule.variable)
        best.gain -= self.chain.model.screen_score(statistics)
        best.key = leaf.key
        if best.gain > -SCREEN_MARGIN:
            self.candidates[self.n_candidates] = best
            self.n_candidates += 1

    cdef Candidate choose_variable(self, RowList rows, const double* statistics) noexcept nogil:
        cdef Candidate best = Candidate(SplitRule(NO_VARIABLE, codes_below(0)), -INFINITY, 0), found
        cdef int variable, n_left = self.tree.prior.region.n_splittable
        cdef int n_wanted = <int>(self.variable_share * n_left + 0.999)
        if rows.count > LEAST_SAMPLE_ROWS:
            rows, statistics = self.draw_sample(rows), self.sample_statistics
        cdef double unsplit = self.chain.model.screen_score(statistics), factor
        for variable in range(self.tree.prior.n_variables):
            if self.tree.prior.region.reach[variable].count < 2 or self.chain.model.stop[0]:
                continue
            if self.chain.random.below(n_left) < n_wanted:
                n_wanted -= 1
                found = self.scanner.scan(rows, statistics, variable, COARSE_CUTS)
                found.gain += self.tree.prior.log_rule(variable) - unsplit
                factor = pow(1 - self.chain.random.uniform(), self.noise)
                found.gain *= factor if found.gain > 0 else 1 / factor
                if found.gain > best.gain:
                    best = found
            n_left -= 1
        return best

    cdef RowList draw_sample(self, RowList rows) noexcept nogil:
        """One row from each of some equal stretches, with their statistics."""
        cdef int count = max(<int>LEAST_SAMPLE_ROWS, rows.count // SAMPLE_THINNING)
        cdef RowList sample = RowList(self.chain.partition.proposed_order, count)
        cdef int64_t i, start, end
        for i in range(sample.count):
            start, end = i * rows.count // sample.count, (i + 1) * rows.count // sample.count
            sample.rows[i] = rows.rows[start + self.chain.random.below(end - start)]
        self.chain.model.clear(self.sample_statistics)
        self.chain.model.add_rows(sample, self.sample_statistics)
        return sample

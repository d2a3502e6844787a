# A chain's start: best-first growth by the screen's scores, each split confirmed exactly.

cdef enum:
    COARSE_CUTS = 8  # tried for each variable; the chosen variable then gets all its cuts

cdef double SCREEN_MARGIN = 3  # a split that the screen rejects by less is still tried exactly


cdef struct Candidate:
    SplitRule rule
    double gain  # in log posterior
    uint64_t key  # of the leaf to split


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
    cdef Candidate* candidates
    cdef int n_candidates

    def __init__(self, TreeChain chain, double variable_share, double noise):
        self.chain, self.tree, self.scanner = chain, chain.tree, chain.informed.scanner
        self.variable_share, self.noise = variable_share, noise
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
        best = self.best_rule(rows, statistics, best.rule.variable, MISSING_CODE)
        best.gain += self.tree.prior.log_rule(best.rule.variable)
        best.gain -= self.chain.model.screen_score(statistics)
        best.key = leaf.key
        if best.gain > -SCREEN_MARGIN:
            self.candidates[self.n_candidates] = best
            self.n_candidates += 1

    cdef Candidate best_rule(
        self, RowList rows, const double* statistics, int variable, int n_cuts
    ) noexcept nogil:
        """Its gain is the sum of its children's scores."""
        self.scanner.scan(rows, statistics, variable, n_cuts, self.chain.random.bits())
        cdef ScoredCut cut = self.scanner.take_best()
        return Candidate(self.scanner.rule_at(variable, cut), cut.score, 0)

    cdef Candidate choose_variable(self, RowList rows, const double* statistics) noexcept nogil:
        cdef Candidate best = Candidate(SplitRule(NO_VARIABLE, codes_below(0)), -INFINITY, 0), found
        cdef int variable, n_left = self.tree.prior.region.n_splittable
        cdef int n_wanted = <int>(self.variable_share * n_left + 0.999)
        statistics = self.scanner.thin(&rows, statistics, self.chain.random)
        cdef double unsplit = self.chain.model.screen_score(statistics), factor
        for variable in range(self.tree.prior.n_variables):
            if self.tree.prior.region.reach[variable].count < 2 or self.chain.model.stop[0]:
                continue
            if self.chain.random.below(n_left) < n_wanted:
                n_wanted -= 1
                found = self.best_rule(rows, statistics, variable, COARSE_CUTS)
                found.gain += self.tree.prior.log_rule(variable) - unsplit
                factor = pow(1 - self.chain.random.uniform(), self.noise)
                found.gain *= factor if found.gain > 0 else 1 / factor
                if found.gain > best.gain:
                    best = found
            n_left -= 1
        return best

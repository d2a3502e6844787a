# One Metropolis-Hastings chain over trees.

cdef double GUIDED_SHARE = 0.6  # of new rules, where there is a guide
# Guided moves go far from the screen's reference, so this much of a log ratio is left to the exact
# stage.
cdef double GUIDED_SLACK = 1


cdef struct KnownScores:
    uint64_t key
    double scores[2]


@cython.final
cdef class TreeChain(MemoryOwner):
    """Starts as a single leaf. A tree passes to and from Python packed: its rules in preorder."""

    cdef EditableTree tree
    cdef RowPartition partition
    cdef LeafModel model
    cdef RandomStream random
    cdef RuleSource blind
    cdef InformedRules informed
    cdef GuidedRules guided
    cdef double informed_share
    cdef bint is_screened
    cdef double screen_slack
    cdef bint is_warming_up
    cdef const uint8_t[::1] move_cycle
    cdef int64_t[:, ::1] move_counts  # proposed and accepted

    cdef KnownScores* known  # leaves scored before, by their region's key
    cdef uint64_t known_mask

    cdef double* frontier_scores  # by leaf count
    cdef SplitRule** frontier_trees

    cdef readonly double log_marginal_likelihood
    cdef readonly double log_prior

    def __init__(
        self,
        problem,
        LeafModel model,
        uint64_t seed,
        move_counts,
        double informed_share,
        RuleGuide guide,
    ):
        self.tree = EditableTree(TreePrior(problem))
        self.partition = RowPartition(problem, self.tree, model)
        self.model = model
        self.random = RandomStream(seed)
        self.blind, self.informed = RuleSource(self.tree), InformedRules(self.partition)
        self.guided = None if guide is None else GuidedRules(self.tree, guide)
        self.informed_share = informed_share
        self.is_screened = problem.is_screened and not model.is_exact
        self.screen_slack = 0 if guide is None else GUIDED_SLACK
        self.is_warming_up = True
        self.move_cycle = problem.move_cycle(guide is not None)
        self.move_counts = move_counts
        self.known_mask = (1 << problem.cache_bits) - 1
        self.known = <KnownScores*>self.allocate(self.known_mask + 1, sizeof(KnownScores))
        cdef int size, max_leaves = self.tree.prior.max_leaves
        self.frontier_scores = self.allocate_doubles(max_leaves + 1)
        self.frontier_trees = <SplitRule**>self.allocate(max_leaves + 1, sizeof(SplitRule*))
        for size in range(max_leaves + 1):
            self.frontier_scores[size] = -INFINITY
        with nogil:
            model.expand(self.partition.rows(self.tree.nodes), 1)
            self.partition.sum_afresh(self.tree.nodes)
        self.refresh(1)

    @property
    def n_leaves(self):
        return self.tree.n_leaves

    def packed(self):
        """The current tree."""
        cdef bytearray out = bytearray(self.tree.nodes.size * sizeof(SplitRule))
        pack_tree(self.tree.nodes, <SplitRule*><char*>out)
        return bytes(out)

    def frontier(self):
        """By leaf count, the best tree visited: its score, and itself packed."""
        cdef int size
        return {
            size: (
                self.frontier_scores[size],
                (<char*>self.frontier_trees[size])[:(2 * size - 1) * sizeof(SplitRule)],
            )
            for size in range(1, self.tree.prior.max_leaves + 1)
            if self.frontier_scores[size] > -INFINITY
        }

    def move_to(self, bytes packed, double share=1):
        """Jump to a tree that a chain on the same problem has visited, and `refresh` by a share."""
        self.partition.reserve(len(packed) // sizeof(SplitRule) // 2 + 1)
        propose_packed(self.tree, packed)
        with nogil:
            if self.open_proposal() and self.score_proposal(SCREEN) and self.score_proposal(EXACT):
                self.accept_proposal()
        if share:
            self.refresh(share)

    def refresh(self, double share):
        """Move the screen's reference by `share` towards the current fit. For warm-up only."""
        cdef int index
        with nogil:
            for index in range(self.tree.n_leaves):
                self.refresh_leaf(&self.tree.nodes[self.tree.leaves[index]], share)
            if not self.model.is_exact:
                memset(self.known, 0, (self.known_mask + 1) * sizeof(KnownScores))
                self.informed.forget()
            self.record_visit()

    def end_warmup(self):
        """From here on the posterior is the chain's stationary distribution."""
        self.is_warming_up = False
        self.move_counts[:, :] = 0

    def advance(self, int64_t n_steps, double deadline):
        """Make proposals, and return how many."""
        cdef int64_t done = 0
        cdef int move
        with nogil:
            while done < n_steps and not self.model.stop[0] and not is_past(deadline):
                move = self.move_cycle[self.random.below(self.move_cycle.shape[0])]
                self.move_counts[0, move] += 1
                if self.is_accepted(self.propose(move)):
                    self.move_counts[1, move] += 1
                    self.accept_proposal()
                done += 1
        return done

    cdef double propose(self, int move) noexcept nogil:
        """The source of new rules is drawn first, and the reverse move has the same source."""
        cdef double chance = self.random.uniform()
        if move == MOVE_REBUILD:
            return propose_rebuild(self.tree, self.guided, self.random)
        if chance < self.informed_share and move <= MOVE_CHANGE:
            return propose_move(move, self.tree, self.informed, self.random)
        if chance >= 1 - GUIDED_SHARE and self.guided is not None:
            return propose_move(move, self.tree, self.guided, self.random)
        return propose_move(move, self.tree, self.blind, self.random)

    cdef bint is_accepted(self, double log_ratio) except -1 nogil:
        """The Metropolis-Hastings test, in two stages if screened (Christen and Fox 2005)."""
        if log_ratio == NO_MOVE or not self.open_proposal():
            return False
        self.partition.reserve(self.tree.n_proposed // 2)  # a rebuilt subtree may be much larger
        if not self.score_proposal(SCREEN if self.is_screened else EXACT):
            return False
        cdef NodeTotals old = sum_subtree(&self.tree.nodes[self.tree.site])
        cdef NodeTotals new = sum_subtree(self.tree.proposed)
        cdef double screened = 0  # the part of the log ratio that the first stage tests
        log_ratio += new.log_prior + new.log_spare - old.log_prior - old.log_spare
        if self.is_screened:
            screened = log_ratio + new.scores[SCREEN] - old.scores[SCREEN]
            screened -= min(max(screened, -self.screen_slack), self.screen_slack)
            if not (self.random.accepts(screened) and self.score_proposal(EXACT)):
                return False
            new = sum_subtree(self.tree.proposed)
            # The correction refuses even a large gain that the screen overstated, so warm-up,
            # which has the large gains to make, takes the plain test if that is kinder.
            screened = min(screened, 0) if self.is_warming_up else screened
        return self.random.accepts(log_ratio + new.scores[EXACT] - old.scores[EXACT] - screened)

    cdef bint open_proposal(self) noexcept nogil:
        """Look up the scores of the proposal's leaves. False if it is known to be impossible."""
        cdef TreeNode* node
        cdef KnownScores* known
        cdef int index
        if not self.tree.is_proposal_possible():
            return False
        self.partition.stage = STAGE_NEW
        for index in range(self.tree.n_proposed):
            node = &self.tree.proposed[index]
            known = &self.known[node.key & self.known_mask]
            if is_leaf(node) and known.key == node.key:
                node.scores[SCREEN], node.scores[EXACT] = known.scores[SCREEN], known.scores[EXACT]
                if known.scores[EXACT] == -INFINITY:
                    return False
        return True

    cdef bint score_proposal(self, int kind) noexcept nogil:
        """Give every proposed leaf its SCREEN or EXACT score. False if one is too small."""
        cdef bint needs_rows = kind == EXACT and not self.model.is_exact, is_valid = True
        cdef TreeNode* node
        cdef int index
        for index in range(self.tree.n_proposed):
            node = &self.tree.proposed[index]
            if is_valid and is_leaf(node) and isnan(node.scores[kind]):
                is_valid = self.partition.prepare(STAGE_ORDERED if needs_rows else STAGE_SUMMED)
                if is_valid and isnan(node.scores[kind]):
                    node.scores[kind] = self.score_leaf(node, kind)
            if is_leaf(node) and not isnan(node.scores[kind]):
                self.remember(node)
        return is_valid

    cdef inline double score_leaf(self, const TreeNode* leaf, int kind) noexcept nogil:
        cdef double* statistics = self.partition.statistics(leaf)
        if kind == SCREEN:
            return self.model.screen_score(statistics)
        return self.model.exact_score(statistics, self.partition.proposed_rows(leaf))

    cdef inline void remember(self, const TreeNode* leaf) noexcept nogil:
        cdef KnownScores* known = &self.known[leaf.key & self.known_mask]
        known.key = leaf.key
        known.scores[SCREEN], known.scores[EXACT] = leaf.scores[SCREEN], leaf.scores[EXACT]

    cdef int accept_proposal(self) except -1 nogil:
        self.partition.accept_proposal()
        return self.record_visit()

    cdef void refresh_leaf(self, TreeNode* leaf, double share) noexcept nogil:
        cdef double* statistics = self.partition.statistics(leaf)
        leaf.scores[EXACT] = self.model.exact_score(statistics, self.partition.rows(leaf))
        if not self.model.is_exact and leaf.scores[EXACT] > -INFINITY:
            self.model.expand(self.partition.rows(leaf), share)
            self.partition.sum_afresh(leaf)
            leaf.scores[SCREEN] = self.model.screen_score(statistics)

    cdef int record_visit(self) except -1 nogil:
        cdef NodeTotals totals = sum_subtree(self.tree.nodes)
        cdef int size = self.tree.n_leaves
        self.log_marginal_likelihood, self.log_prior = totals.scores[EXACT], totals.log_prior
        if self.frontier_trees[size] == NULL:
            with gil:
                self.frontier_trees[size] = <SplitRule*>self.allocate(2 * size, sizeof(SplitRule))
        if totals.scores[EXACT] > self.frontier_scores[size] + TIE_MARGIN:
            self.frontier_scores[size] = totals.scores[EXACT]
            pack_tree(self.tree.nodes, self.frontier_trees[size])
        return 0

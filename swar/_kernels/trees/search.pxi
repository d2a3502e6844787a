# The steps of a search for the tree of highest marginal likelihood at one size.

cdef enum:
    SEARCH_CUTS = 24  # tried for each variable
    RANKED_VARIABLES = 12
    CONFIRMED_VARIABLES = 3  # the first of them get all their cuts, and an exact score
    RANKED_REGIONS = 2048  # remembered
    MAX_CLIMB_ROUNDS = 100
    KICK_ATTEMPTS = 20
    # Bits for the left and right subtrees of a split.
    NO_SUBTREE = 0
    BOTH_SUBTREES = 3

cdef double HOPELESS_LOSS = 8  # a cut that loses this much is moved no further
cdef double LEAST_GAIN = 1e-3  # the error of a chain's Laplace scores must not pass for a gain


cdef struct RankedSplits:
    # A region's best rule on each of its best variables.
    uint64_t key
    int count
    SplitRule rules[RANKED_VARIABLES]
    double screen_scores[RANKED_VARIABLES]
    SplitRule best
    double score  # the exact one of the two leaves of `best`


@cython.final
cdef class TreeSearch(MemoryOwner):
    """Edits a chain's tree, which records the best of each size. Steps end at the deadline."""

    cdef TreeChain chain
    cdef EditableTree tree
    cdef CutScanner scanner
    cdef RandomStream random
    cdef RankedSplits* ranked
    cdef double* total
    cdef double deadline

    def __init__(self, TreeChain chain, double deadline):
        self.chain, self.tree, self.random = chain, chain.tree, chain.random
        self.scanner, self.deadline = chain.informed.scanner, deadline
        self.ranked = <RankedSplits*>self.allocate(RANKED_REGIONS, sizeof(RankedSplits))
        self.total = self.allocate_doubles(chain.model.n_statistics)

    def grow(self, int size):
        """Make the best split of any leaf until the tree has this size, if it can."""
        with nogil:
            while self.tree.n_leaves < size and self.split_best_leaf(-INFINITY):
                pass

    def climb(self, double hopeless=-INFINITY):
        """Take steps that keep the size and raise the score, until there is none.

        A tree that is still below the `hopeless` score after one round of steps is left there.
        """
        cdef bint has_risen = True
        cdef int index, n_rounds = 0
        with nogil:
            while has_risen and n_rounds < MAX_CLIMB_ROUNDS and not self.is_over():
                has_risen, n_rounds = False, n_rounds + 1
                for index in range(self.tree.n_splits):
                    has_risen |= self.shift_rule(self.tree.splits[index])
                    has_risen |= self.lift(self.tree.splits[index])
                index = 0
                while index < self.tree.n_twigs:
                    has_risen |= self.resplit(self.tree.twigs[index])
                    index += 1
                has_risen |= self.move_weakest_twig()
                has_risen &= self.chain.log_marginal_likelihood > hopeless

    def kick(self):
        """Change the tree at random, whatever it costs. It may lose leaves."""
        cdef int attempt
        with nogil:
            for attempt in range(KICK_ATTEMPTS if self.tree.n_splits else 0):
                if self.propose_kick() != NO_MOVE and self.try_proposal(-INFINITY):
                    break

    cdef double propose_kick(self) noexcept nogil:
        cdef int kind = self.random.below(8)
        if kind == 0:
            return propose_rotate(self.tree, self.random)
        if kind == 1:
            return propose_remove(self.tree, self.chain.blind, self.random)
        cdef int split = self.tree.splits[self.random.below(self.tree.n_splits)]
        cdef SplitRule rule = self.draw_good_rule(split)
        self.propose_around(split, &rule, kind - 1 if kind < 5 else NO_SUBTREE)
        return 0

    cdef inline bint is_over(self) noexcept nogil:
        return self.chain.model.stop[0] or is_past(self.deadline)

    cdef double gain(self, int kind) noexcept nogil:
        """The proposal's, in the SCREEN or EXACT score, or −∞ if it is impossible."""
        kind = kind if self.chain.is_screened else EXACT
        if self.is_over() or not (self.chain.open_proposal() and self.chain.score_proposal(kind)):
            return -INFINITY
        cdef double old = sum_subtree(&self.tree.nodes[self.tree.site]).scores[kind]
        return sum_subtree(self.tree.proposed).scores[kind] - old

    cdef bint try_proposal(self, double least_gain) except -1 nogil:
        """Accept the proposal if it gains more than this."""
        if not (self.gain(SCREEN) > -INFINITY and self.gain(EXACT) > least_gain):
            return False
        self.chain.accept_proposal()
        return True

    cdef void propose_around(self, int site, const SplitRule* rule, int kept) noexcept nogil:
        """A new rule at the site, with a leaf in place of each subtree that is not kept."""
        cdef int side
        self.tree.begin(site)
        self.tree.add_split(rule)
        for side in range(2):
            if kept & (1 << side):
                self.tree.add_subtree(self.tree.right(site) if side else site + 1)
            else:
                self.tree.add_leaf()

    cdef SplitRule draw_good_rule(self, int split) noexcept nogil:
        """One of the site's ranked rules, or any other on its variable."""
        cdef const RankedSplits* ranked = self.rank_splits(split)
        cdef SplitRule rule = self.tree.nodes[split].rule
        if ranked.count:
            rule = ranked.rules[self.random.failures(0.75) % ranked.count]
        self.tree.begin(split)
        if self.random.below(3) == 0:
            rule = self.tree.prior.draw_rule(rule.variable, self.random)
        return rule

    cdef const RankedSplits* rank_splits(self, int site) noexcept nogil:
        cdef const TreeNode* node = &self.tree.nodes[site]
        self.tree.begin(site)
        cdef uint64_t key = node.key + self.tree.prior.can_split()  # which depends on the depth too
        cdef RankedSplits* ranked = &self.ranked[key % RANKED_REGIONS]
        cdef RowList rows = self.chain.partition.rows(node)
        cdef SplitRule rule
        cdef ScoredCut cut
        cdef double score, screened = -INFINITY
        cdef int index
        if ranked.key == key:
            return ranked
        ranked.key, ranked.count, ranked.score = key, 0, -INFINITY
        if not self.tree.prior.can_split():
            return ranked
        self.chain.partition.sum_leaves(node, self.total)
        self.rank_variables(ranked, rows)
        for index in range(min(ranked.count, <int>CONFIRMED_VARIABLES)):
            rule = ranked.rules[index]
            self.scanner.scan(rows, self.total, rule.variable, MISSING_CODE, self.random.bits())
            cut = self.scanner.take_best()
            # In a large leaf the screen is near enough, and Newton's method is dear.
            if cut.score == -INFINITY or (cut.score < screened and rows.count > LARGE_LEAF_ROWS):
                continue
            rule, screened = self.scanner.rule_at(rule.variable, cut), max(screened, cut.score)
            self.propose_around(site, &rule, NO_SUBTREE)
            score = sum_subtree(node).scores[EXACT] + self.gain(EXACT)
            ranked.rules[index] = rule
            if score > ranked.score + TIE_MARGIN:
                ranked.best, ranked.score = rule, score
        return ranked

    cdef void rank_variables(self, RankedSplits* ranked, RowList rows) noexcept nogil:
        cdef const double* total = self.scanner.thin(&rows, self.total, self.random)
        cdef ScoredCut cut
        cdef int variable, place
        for variable in range(self.tree.prior.n_variables):
            if self.tree.prior.region.reach[variable].count < 2 or self.is_over():
                continue
            self.scanner.scan(rows, total, variable, SEARCH_CUTS, self.random.bits())
            if self.scanner.n_cuts == 0:
                continue
            cut, place = self.scanner.take_best(), ranked.count
            ranked.count = min(ranked.count + 1, <int>RANKED_VARIABLES)
            while place and cut.score > ranked.screen_scores[place - 1] + TIE_MARGIN:
                if place < RANKED_VARIABLES:
                    ranked.rules[place] = ranked.rules[place - 1]
                    ranked.screen_scores[place] = ranked.screen_scores[place - 1]
                place -= 1
            if place < RANKED_VARIABLES:
                ranked.rules[place] = self.scanner.rule_at(variable, cut)
                ranked.screen_scores[place] = cut.score

    cdef bint split_best_leaf(self, double least_gain) except -1 nogil:
        cdef const RankedSplits* ranked
        cdef SplitRule rule
        cdef int index, leaf, best = -1
        cdef double gain
        for index in range(self.tree.n_leaves):
            leaf = self.tree.leaves[index]
            ranked = self.rank_splits(leaf)
            gain = ranked.score - self.tree.nodes[leaf].scores[EXACT]
            if gain > least_gain + TIE_MARGIN:
                best, rule, least_gain = leaf, ranked.best, gain
        if best < 0:
            return False
        self.propose_around(best, &rule, NO_SUBTREE)
        return self.try_proposal(-INFINITY)

    cdef bint shift_rule(self, int split) except -1 nogil:
        """Take the best shift by the screen: of the cut, of one level, or of the missing values."""
        cdef SplitRule own = self.tree.nodes[split].rule, rule
        cdef Candidate best = Candidate(own, LEAST_GAIN, 0)
        cdef int n_codes = self.tree.prior.n_codes[own.variable], code, side, distance
        cdef bint is_categorical = self.tree.prior.is_categorical[own.variable]
        for code in range(-self.tree.prior.has_missing[own.variable], n_codes * is_categorical):
            rule = own
            flip_code(&rule.left, MISSING_CODE if code < 0 else code)
            self.consider(split, &rule, &best)
        for side in range(0 if is_categorical else 2):
            distance = 1
            while distance < n_codes:
                rule = own
                move_cut(&rule, distance if side else -distance, n_codes)
                if self.consider(split, &rule, &best) < -HOPELESS_LOSS:
                    break
                distance += 1 + distance // 2
        self.propose_around(split, &best.rule, BOTH_SUBTREES)
        return best.gain > LEAST_GAIN and self.try_proposal(LEAST_GAIN)

    cdef double consider(self, int split, const SplitRule* rule, Candidate* best) noexcept nogil:
        self.propose_around(split, rule, BOTH_SUBTREES)
        cdef double gain = self.gain(SCREEN)
        if gain > best.gain + TIE_MARGIN:
            best.rule, best.gain = rule[0], gain
        return gain

    cdef bint resplit(self, int twig) except -1 nogil:
        cdef const RankedSplits* ranked = self.rank_splits(twig)
        if not ranked.score > sum_subtree(&self.tree.nodes[twig]).scores[EXACT] + LEAST_GAIN:
            return False
        self.propose_around(twig, &ranked.best, NO_SUBTREE)
        return self.try_proposal(LEAST_GAIN)

    cdef bint lift(self, int split) except -1 nogil:
        """Try the split's rule above its parent's, by each rotation and by a swap."""
        cdef int kind
        for kind in range(3 * (split > 0)):
            if kind < 2:
                write_rotation(self.tree, split, kind)
            else:
                write_swap(self.tree, split)
            if self.gain(SCREEN) > 0 and self.try_proposal(LEAST_GAIN):
                return True
        return False

    cdef bint move_weakest_twig(self) except -1 nogil:
        """Join the two leaves that gain least, and split whichever leaf then gains most."""
        cdef double before = self.chain.log_marginal_likelihood, least = INFINITY, loss
        cdef int index, twig, weakest = -1
        for index in range(self.tree.n_twigs):
            twig = self.tree.twigs[index]
            self.tree.begin(twig)
            self.tree.add_leaf()
            loss = -self.gain(EXACT)
            if loss < least - TIE_MARGIN:
                weakest, least = twig, loss
        if weakest < 0:
            return False
        cdef SplitRule rule = self.tree.nodes[weakest].rule
        self.tree.begin(weakest)
        self.tree.add_leaf()
        if not self.try_proposal(-INFINITY):
            return False
        if not self.split_best_leaf(least + LEAST_GAIN):
            self.propose_around(weakest, &rule, NO_SUBTREE)
            self.try_proposal(-INFINITY)
        return self.chain.log_marginal_likelihood > before + LEAST_GAIN

# The move on a tip of a tree.

cdef struct SplitCandidate:
    int variable
    int count  # of the codes that reach the node
    uint8_t order[256]  # a rule sends the first few of them left
    LeafPrecisions precisions
    double log_weight


@cython.final
cdef class TipMove(TreeMove):
    """Grow, prune and change at once: a tip becomes a leaf, or any cut of two candidate variables.

    A tip that is split has its own variable and order as the first candidate, and the others are
    drawn from the prior. That makes the choice among them a Gibbs step.
    """

    cdef int node
    cdef int new_node
    cdef Box box
    cdef int n_candidates
    cdef SplitCandidate candidates[2]
    cdef CutScores* scores
    cdef LeafPrecisions leaf_precisions
    cdef int slope_sign
    cdef double log_split_odds  # of a candidate's splits against the leaf, before the data
    cdef double log_leaf_weight
    cdef int old_cut  # −1 is the leaf
    cdef int new_cut
    cdef int new_candidate

    def __cinit__(self, *arguments):
        self.scores = <CutScores*>self.allocate(2, sizeof(CutScores))

    cdef void run(self, SumTree* tree) noexcept nogil:
        cdef int variables[2]
        cdef int n_tips, k
        self.tree, self.node = tree, draw_tip(self.random, tree, &n_tips)
        find_box(tree, self.node, self.prior.sizes, &self.box)
        self.leaf_precisions = self.prior.precisions(
            self.prior.gives_slope(&self.box, tree.regressor)
        )
        self.slope_sign = self.prior.slope_sign(tree.regressor)
        self.draw_candidates(n_tips)
        for k in range(2):
            variables[k] = self.candidates[k].variable
            self.rows.n_codes[k] = self.prior.sizes[variables[k]]
        self.rows.choose_box(&self.box, variables, tree.regressor)
        self.attempt()

    cdef void draw_candidates(self, int n_tips) noexcept nogil:
        cdef const SumNode* tip = &self.tree.nodes[self.node]
        cdef bint is_split = tip.variable != NO_VARIABLE
        cdef int n_choices = self.prior.list_choices(&self.box), k
        cdef double chance = self.prior.split_chance(tip.depth)
        cdef bint has_room = is_split or self.tree.n_nodes < 2 * self.prior.max_leaves - 1
        self.n_candidates = 2 if n_choices and chance and has_room else 0
        self.old_cut = -1
        self.candidates[0].variable = self.candidates[1].variable = 0
        if is_split:
            self.set_candidate(0, tip.variable, &tip.left_codes)
        for k in range(is_split, self.n_candidates):
            self.set_candidate(k, self.prior.draw_choice(self.random, n_choices), NULL)
        # The chance of picking this tip differs with the tree. A split adds two tips, and the
        # parent is one no longer.
        cdef int added = 2 - (self.node != 0 and is_sum_leaf(self.tree, sibling_of(self.node)))
        cdef double tips_of_leaf = n_tips - added * is_split
        cdef double children = 1 - self.prior.split_chance(tip.depth + 1)
        self.log_split_odds = log(
            chance / (1 - chance) * children * children * tips_of_leaf / (tips_of_leaf + added) / 2
        )

    cdef void set_candidate(self, int k, int variable, const CodeSet* left_codes) noexcept nogil:
        """Order the codes as the prior would, given the tip's rule if there is one.

        Levels come in a random order. Bins rise, with missing values at a random end.
        """
        cdef SplitCandidate* candidate = &self.candidates[k]
        cdef int place = place_in_box(&self.box, variable), size = self.prior.sizes[variable]
        cdef CodeSet reaching = codes_below(size) if place < 0 else self.box.codes[place]
        cdef CodeSet leading = codes_below(0)
        cdef int n_leading, code
        if left_codes != NULL:
            leading = left_codes[0]
            self.old_cut = count_all_codes(leading) - 1
        if not self.prior.is_categorical[variable]:
            code = has_code(&leading, size - 1) if left_codes != NULL else self.random.coin()
            leading = codes_below(0)
            if code and self.prior.has_missing[variable]:
                flip_code(&leading, size - 1)
        n_leading = list_codes(codes_on_side(&reaching, &leading, True), candidate.order)
        candidate.count = n_leading + list_codes(
            codes_on_side(&reaching, &leading, False), candidate.order + n_leading
        )
        if self.prior.is_categorical[variable]:
            shuffle_codes(self.random, candidate.order, n_leading)
            shuffle_codes(self.random, candidate.order + n_leading, candidate.count - n_leading)
        self.box.variables[self.box.count] = variable
        self.box.count += place < 0
        candidate.variable, candidate.precisions = variable, self.prior.precisions(
            self.prior.gives_slope(&self.box, self.tree.regressor)
        )
        self.box.count -= place < 0

    cdef double sum_rows(self, bint is_new, bint wants_sums) noexcept nogil:
        if is_new:
            return self.sum_tip(&self.proposal, self.new_node, self.new_candidate, True, wants_sums)
        return self.sum_tip(self.tree, self.node, 0, False, wants_sums)

    cdef LeafPosterior whole(self) noexcept nogil:
        cdef LeafSums total = LeafSums(0, 0, 0, 0, 0)
        if self.n_candidates:
            total = sums_left_of(&self.scores[0], self.candidates[0].count - 1)
        else:
            for code in range(self.rows.n_codes[0]):
                total = sums_plus(total, self.rows.sums_of(0, code))
        return leaf_posterior(total, self.leaf_precisions)

    cdef LeafPosterior side(self, int k, int cut, bint is_right) noexcept nogil:
        cdef LeafSums sums = sums_left_of(&self.scores[k], cut)
        if is_right:
            sums = sums_less(sums_left_of(&self.scores[k], self.candidates[k].count - 1), sums)
        return leaf_posterior(sums, self.candidates[k].precisions)

    cdef int split_sign(self, int k, int cut) noexcept nogil:
        """Missing values on their own are exempt from a monotone variable's order."""
        cdef const SplitCandidate* candidate = &self.candidates[k]
        cdef int missing = self.prior.sizes[candidate.variable] - 1
        if self.prior.has_missing[candidate.variable] and (
            (cut == 0 and candidate.order[0] == missing) or candidate.order[cut + 1] == missing
        ):
            return 0
        return self.prior.monotone[candidate.variable]

    cdef double log_total(self) noexcept nogil:
        cdef SplitCandidate* candidate
        cdef double total = -INFINITY
        cdef int k
        for k in range(self.n_candidates):
            candidate = &self.candidates[k]
            score_cuts(
                self.rows.sums[k], candidate.order, candidate.count, candidate.precisions,
                &self.scores[k],
            )
            if self.prior.monotone[candidate.variable] or self.slope_sign:
                self.restrict_cuts(k)
            candidate.log_weight = self.log_split_odds + (
                weigh_cuts(&self.scores[k], candidate.count - 1) - log(candidate.count - 1)
            )
            total = log_add(candidate.log_weight, total)
        self.log_leaf_weight = log_evidence(self.whole(), self.leaf_precisions, self.slope_sign)
        return log_add(self.log_leaf_weight, total)

    cdef void restrict_cuts(self, int k) noexcept nogil:
        """Count only the share of each cut's evidence that is monotone."""
        cdef LeafPrecisions prior = self.candidates[k].precisions
        cdef LeafPosterior left, right
        cdef int cut, sign
        for cut in range(self.candidates[k].count - 1):
            left, right = self.side(k, cut, False), self.side(k, cut, True)
            sign = self.split_sign(k, cut)
            self.scores[k].quadratic[cut] += 2 * (
                log_slope_chance(left, prior, self.slope_sign)
                + log_slope_chance(right, prior, self.slope_sign)
                + (log_normal_cdf(sign * gap_in_errors(left, right)) if sign else 0)
            )

    cdef int draw_proposal(self) noexcept nogil:
        cdef double log_weight = self.log_leaf_weight
        cdef int k, at
        self.new_cut = self.new_candidate = -1
        for k in range(self.n_candidates):
            log_weight = log_add(log_weight, self.candidates[k].log_weight)
            if self.random.accepts(self.candidates[k].log_weight - log_weight):
                self.new_candidate = k
        self.new_node = self.node if self.old_cut < 0 else prune_tip(&self.proposal, self.node)
        if self.new_candidate < 0:
            draw_leaf(
                self.random, self.whole(), self.leaf_precisions, self.slope_sign,
                &self.proposal.nodes[self.new_node],
            )
            return SUM_VALUES if self.old_cut < 0 else SUM_PRUNE
        k = self.new_candidate
        cdef const SplitCandidate* chosen = &self.candidates[k]
        cdef int cut = draw_by_running_sum(self.random, self.scores[k].weight, chosen.count - 1)
        cdef SumNode* children = &self.proposal.nodes[self.proposal.n_nodes]
        cdef CodeSet left_codes = codes_below(0)
        self.new_cut = cut
        for at in range(cut + 1):
            flip_code(&left_codes, chosen.order[at])
        grow_leaf(&self.proposal, self.new_node, chosen.variable, left_codes)
        if self.split_sign(k, cut):
            draw_ordered_leaves(
                self.random, self.side(k, cut, False), self.side(k, cut, True),
                self.split_sign(k, cut), children,
            )
        else:
            for at in range(2):
                draw_leaf(
                    self.random, self.side(k, cut, at), chosen.precisions, self.slope_sign,
                    &children[at],
                )
        if self.old_cut < 0:
            return SUM_GROW
        return SUM_VALUES if k == 0 and cut == self.old_cut else SUM_CHANGE

    cdef double expanded(self, bint is_new) noexcept nogil:
        cdef const SumTree* tree = &self.proposal if is_new else self.tree
        cdef const SumNode* tip = &tree.nodes[self.new_node if is_new else self.node]
        cdef int k = self.new_candidate if is_new else 0, at
        cdef int cut = self.new_cut if is_new else self.old_cut
        cdef double total = 0
        if cut < 0:
            return expanded_likelihood(self.whole(), self.leaf_precisions, tip.level, tip.slope)
        for at in range(2):
            total += expanded_likelihood(
                self.side(k, cut, at), self.candidates[k].precisions,
                tree.nodes[tip.left + at].level, tree.nodes[tip.left + at].slope,
            )
        return total

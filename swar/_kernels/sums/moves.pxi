# The moves on one tree.
#
# A move lists a set of trees that includes the current one, and draws one with its leaves' values
# from the posterior under the likelihood's quadratic expansion Q about the current fit x:
#     q(y | x) = prior(y) exp(Q_x(y)) / Z_x.
# The priors cancel in the Hastings ratio, which is
#     exp(l(y) − l(x) + Q_y(x) − Q_x(y)) Z_x / Z_y,
# and is 1 for a Gaussian response.

# In the order of treed._sum.sampler.chain.SUM_MOVES.
cdef enum:
    SUM_GROW, SUM_PRUNE, SUM_CHANGE, SUM_VALUES, SUM_REGROUP, SUM_REGRESSOR, SUM_LEVELS


cdef class TreeMove(MemoryOwner):
    cdef SumPrior prior
    cdef RowPasses rows
    cdef RandomStream random
    cdef int64_t[:, ::1] counts  # (2, moves): proposed and accepted
    cdef bint is_settling
    cdef SumTree* tree
    cdef SumTree proposal
    cdef LeafValues leaves

    def __init__(self, SumPrior prior, RowPasses rows, RandomStream random, counts, is_settling):
        self.prior, self.rows, self.random = prior, rows, random
        self.counts, self.is_settling = counts, is_settling

    cdef double sum_rows(self, bint is_new, bint wants_sums) noexcept nogil:
        """Run `RowPasses.sum_at` for the tree or the proposal."""

    cdef double log_total(self) noexcept nogil:
        """log Z, from the latest sums."""

    cdef int draw_proposal(self) noexcept nogil:
        """Returns which kind of move it is."""

    cdef double expanded(self, bint is_new) noexcept nogil:
        """Q of the tree or the proposal, from the latest sums."""

    @cython.final
    cdef double sum_tip(
        self, const SumTree* tree, int node, int k, bint is_new, bint wants_sums
    ) noexcept nogil:
        """For a tip whose rows are chosen. Any split of it is on the variable of candidate k."""
        self.leaves.count = 0
        list_leaf_values(tree, node, &self.leaves)
        if self.leaves.count == 2:
            self.leaves.node[0], self.leaves.node[1] = 0, 1
            self.rows.place_rows(k, &tree.nodes[node].left_codes)
        return self.rows.sum_at(&self.leaves, 0, is_new, wants_sums, self.damping())

    cdef inline double damping(self) noexcept nogil:
        return self.tree.damping if self.is_settling else 1

    @cython.final
    cdef void attempt(self) noexcept nogil:
        """Far from the mode no reverse move is likely, so a chain that is settling takes any step
        whose rise is not far short of the expansion's, and shortens a tree's steps if it is."""
        cdef double log_ratio = 0, rise, expected_rise
        self.sum_rows(False, True)
        cdef double log_total = self.log_total()
        copy_sum_tree(self.tree, &self.proposal)
        cdef int move = self.draw_proposal()
        self.counts[0, move] += 1
        if self.prior.has_monotone and not self.prior.is_monotone(&self.proposal):
            return
        cdef double forward = self.expanded(True)
        if self.rows.is_quadratic:
            self.sum_rows(True, False)
            log_ratio = 0 * forward  # NaN is still refused
        elif self.is_settling:
            expected_rise = forward - self.expanded(False)
            rise = self.sum_rows(True, False)
            log_ratio = rise - expected_rise + 1 + fabs(expected_rise) / 2
        else:
            rise = self.sum_rows(True, True)
            log_ratio = rise + log_total - self.log_total()
            log_ratio += self.expanded(False) - forward
        if not self.random.accepts(log_ratio):
            self.tree.damping = min(4 * self.tree.damping, 1e12)
            return
        self.proposal.damping = max(self.tree.damping / 4, 1)
        copy_sum_tree(&self.proposal, self.tree)
        self.rows.take_steps()
        self.counts[1, move] += 1


@cython.final
cdef class RegressorMove(TreeMove):
    """The tree keeps its regressor or takes one drawn from the prior, and every leaf is redrawn."""

    cdef int regressors[2]
    cdef int signs[2]
    cdef bint has_slope[2][2 * SUM_MAX_LEAVES]
    cdef double log_weights[2]
    cdef int chosen

    cdef void run(self, SumTree* tree) noexcept nogil:
        cdef Box box
        cdef int node, k
        self.tree = tree
        self.regressors[0] = tree.regressor
        self.regressors[1] = self.prior.draw_regressor(self.random)
        for k in range(2):
            self.signs[k] = self.prior.slope_sign(self.regressors[k])
        for node in range(tree.n_nodes):
            if is_sum_leaf(tree, node):
                find_box(tree, node, self.prior.sizes, &box)
                for k in range(2):
                    self.has_slope[k][node] = self.prior.gives_slope(&box, self.regressors[k])
        self.rows.choose_tree(tree, self.regressors[1])
        self.attempt()

    cdef double sum_rows(self, bint is_new, bint wants_sums) noexcept nogil:
        self.leaves.count = 0
        list_leaf_values(&self.proposal if is_new else self.tree, 0, &self.leaves)
        return self.rows.sum_at(
            &self.leaves, self.chosen if is_new else 0, is_new, wants_sums, self.damping()
        )

    cdef inline LeafPrecisions precisions(self, int k, int node) noexcept nogil:
        return self.prior.precisions(self.has_slope[k][node])

    cdef inline LeafPosterior fit(self, int k, int node) noexcept nogil:
        return leaf_posterior(self.rows.sums_of(k, node), self.precisions(k, node))

    cdef double log_total(self) noexcept nogil:
        cdef int k, leaf, node
        for k in range(2):
            self.log_weights[k] = 0
            for leaf in range(self.leaves.count):
                node = self.leaves.node[leaf]
                self.log_weights[k] += log_evidence(
                    self.fit(k, node), self.precisions(k, node), self.signs[k]
                )
        return log_add(self.log_weights[0], self.log_weights[1])

    cdef int draw_proposal(self) noexcept nogil:
        cdef double log_total = log_add(self.log_weights[0], self.log_weights[1])
        cdef int k = self.random.accepts(self.log_weights[1] - log_total), leaf, node
        self.chosen, self.proposal.regressor = k, self.regressors[k]
        for leaf in range(self.leaves.count):
            node = self.leaves.node[leaf]
            draw_leaf(
                self.random, self.fit(k, node), self.precisions(k, node), self.signs[k],
                &self.proposal.nodes[node],
            )
        return SUM_VALUES if self.regressors[k] == self.regressors[0] else SUM_REGRESSOR

    cdef double expanded(self, bint is_new) noexcept nogil:
        cdef const SumNode* nodes = &self.proposal.nodes[0] if is_new else &self.tree.nodes[0]
        cdef int k = self.chosen if is_new else 0, leaf, node
        cdef double total = 0
        for leaf in range(self.leaves.count):
            node = self.leaves.node[leaf]
            total += expanded_likelihood(
                self.fit(k, node), self.precisions(k, node), nodes[node].level, nodes[node].slope
            )
        return total

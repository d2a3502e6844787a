# A chain's tree, and the subtree that a move proposes in place of one of its nodes.

cdef struct NodeTotals:
    double log_prior
    double log_spare
    double scores[2]


cdef NodeTotals sum_subtree(const TreeNode* root) noexcept nogil:
    cdef NodeTotals totals
    cdef int index
    memset(&totals, 0, sizeof(totals))
    for index in range(root.size):
        totals.log_prior += root[index].log_prior
        totals.log_spare += root[index].log_spare
        if is_leaf(&root[index]):
            totals.scores[SCREEN] += root[index].scores[SCREEN]
            totals.scores[EXACT] += root[index].scores[EXACT]
    return totals


cdef void pack_tree(const TreeNode* root, SplitRule* out) noexcept nogil:
    cdef int index
    for index in range(root.size):
        out[index] = root[index].rule


@cython.final
cdef class EditableTree(MemoryOwner):
    """A move calls `begin` at a node, then writes the node's new subtree in preorder."""

    cdef TreePrior prior
    cdef TreeNode* nodes
    cdef int32_t* leaves
    cdef int32_t* splits
    cdef int32_t* twigs  # the splits whose children are both leaves
    cdef int n_leaves
    cdef int n_splits
    cdef int n_twigs

    cdef TreeNode* proposed
    cdef int n_proposed
    cdef int site  # the node that the proposal replaces

    def __init__(self, TreePrior prior):
        self.prior = prior
        self.nodes = <TreeNode*>self.allocate(2 * prior.max_leaves + 1, sizeof(TreeNode))
        self.proposed = <TreeNode*>self.allocate(2 * prior.max_leaves + 1, sizeof(TreeNode))
        self.leaves = self.allocate_indices(prior.max_leaves)
        self.splits = self.allocate_indices(prior.max_leaves)
        self.twigs = self.allocate_indices(prior.max_leaves)
        self.nodes[0].rule.variable = NO_VARIABLE
        prior.annotate(self.nodes)
        self.index_nodes()

    cdef inline int right(self, int index) noexcept nogil:
        return right_child(self.nodes, index)

    cdef inline int sibling(self, int index) noexcept nogil:
        cdef int parent = self.nodes[index].parent
        return self.right(parent) if index == parent + 1 else parent + 1

    cdef void begin(self, int site) noexcept nogil:
        """Start a proposal, and move the prior's region to its site."""
        cdef int parent
        self.site = site
        self.n_proposed = 0
        self.prior.region.return_to_root()
        while site:
            parent = self.nodes[site].parent
            self.prior.region.descend(&self.nodes[parent].rule, site == parent + 1)
            site = parent

    cdef inline void add_split(self, const SplitRule* rule) noexcept nogil:
        cdef TreeNode* node = &self.proposed[self.n_proposed]
        node.rule = rule[0]
        node.scores[SCREEN] = node.scores[EXACT] = NAN
        self.n_proposed += 1

    cdef inline void add_leaf(self) noexcept nogil:
        cdef SplitRule no_rule = SplitRule(NO_VARIABLE, codes_below(0))
        self.add_split(&no_rule)

    cdef void add_subtree(self, int root) noexcept nogil:
        cdef int index
        for index in range(root, root + self.nodes[root].size):
            self.add_split(&self.nodes[index].rule)

    cdef inline bint is_proposal_possible(self) noexcept nogil:
        cdef int added_leaves = (self.n_proposed - self.nodes[self.site].size) // 2
        if self.n_leaves + added_leaves > self.prior.max_leaves:
            return False
        return self.prior.annotate(self.proposed)

    cdef void accept_proposal(self) noexcept nogil:
        cdef TreeNode* site = &self.nodes[self.site]
        cdef int growth = self.n_proposed - site.size, ancestor = self.site
        cdef int n_later = self.nodes[0].size - self.site - site.size
        while ancestor:
            ancestor = self.nodes[ancestor].parent
            self.nodes[ancestor].size += growth
        if growth:
            memmove(site + self.n_proposed, site + site.size, n_later * sizeof(TreeNode))
        memcpy(site, self.proposed, self.n_proposed * sizeof(TreeNode))
        self.index_nodes()

    cdef void index_nodes(self) noexcept nogil:
        cdef TreeNode* nodes = self.nodes
        cdef int index, n_leaves = 0, n_splits = 0, n_twigs = 0
        for index in range(nodes[0].size):
            self.leaves[n_leaves] = index
            if is_leaf(&nodes[index]):
                n_leaves += 1
                continue
            nodes[index + 1].parent = nodes[right_child(nodes, index)].parent = index
            self.splits[n_splits] = self.twigs[n_twigs] = index
            n_splits += 1
            n_twigs += nodes[index].size == 3
        self.n_leaves, self.n_splits, self.n_twigs = n_leaves, n_splits, n_twigs


cdef int propose_packed(EditableTree tree, bytes packed) except -1:
    """Propose a whole tree."""
    cdef SplitRule rule
    cdef size_t start
    tree.begin(0)
    for start in range(0, len(packed), sizeof(SplitRule)):
        memcpy(&rule, <char*>packed + start, sizeof(SplitRule))
        tree.add_split(&rule)
    if not tree.is_proposal_possible():
        raise ValueError("the tree has prior probability 0")
    return 0

# The rows and statistics of a chain's leaves, and of the leaves that a proposal would make.
#
# A proposal is worked out in stages, and only as far as its fate requires. Its rows are cut into
# fragments, each shared by one old leaf and one new. An old leaf's largest fragment gets its
# statistics by subtraction, so only the rows that moved are summed.

cdef enum:
    STAGE_NEW
    STAGE_SUMMED
    STAGE_ORDERED


cdef struct Fragment:
    RowList rows
    int source  # a leaf of the tree
    int target  # a leaf of the proposal


@cython.final
cdef class RowPartition(MemoryOwner):
    cdef EditableTree tree
    cdef Region region
    cdef LeafModel model
    cdef const uint8_t[:, ::1] codes
    cdef double min_weight
    cdef bint is_weighted

    cdef int32_t* order  # each node's rows are a range of this
    cdef int32_t* routed  # the fragments of old leaves that were cut
    cdef int32_t* proposed_order
    cdef Fragment* fragments
    cdef int n_fragments
    cdef double* weights  # by proposed node
    cdef int stage

    cdef double** slots  # statistics; the first n_free indices in free_slots are not in use
    cdef int32_t* free_slots
    cdef int n_slots
    cdef int n_free
    cdef double* part
    cdef double* remainder

    def __init__(self, problem, EditableTree tree, LeafModel model):
        cdef int row, n_rows = model.n_rows, max_leaves = tree.prior.max_leaves
        self.tree, self.region, self.model = tree, tree.prior.region, model
        self.codes = problem.codes
        self.min_weight = problem.min_leaf_weight
        self.is_weighted = problem.is_weighted
        self.order = self.allocate_indices(n_rows)
        self.routed = self.allocate_indices(n_rows)
        self.proposed_order = self.allocate_indices(n_rows)
        self.fragments = <Fragment*>self.allocate(min(n_rows, max_leaves ** 2), sizeof(Fragment))
        self.weights = self.allocate_doubles(2 * max_leaves)
        self.slots = <double**>self.allocate(2 * max_leaves + 1, sizeof(double*))
        self.free_slots = self.allocate_indices(2 * max_leaves + 1)
        self.part = self.allocate_doubles(model.n_statistics)
        self.remainder = self.allocate_doubles(model.n_statistics)
        for row in range(n_rows):
            self.order[row] = row
        self.reserve(1)
        self.n_free -= 1
        tree.nodes.slot = self.free_slots[self.n_free]
        tree.nodes.n_rows = n_rows

    cdef int reserve(self, int n_leaves) except -1 nogil:
        """Make room for a tree of this size, and for any proposal from it."""
        if self.n_slots > 2 * n_leaves:
            return 0
        with gil:
            while self.n_slots <= min(2 * n_leaves + 16, 2 * self.tree.prior.max_leaves):
                self.slots[self.n_slots] = self.allocate_doubles(self.model.n_statistics)
                self.free_slots[self.n_free] = self.n_slots
                self.n_slots += 1
                self.n_free += 1
        return 0

    cdef inline double* statistics(self, const TreeNode* leaf) noexcept nogil:
        return self.slots[leaf.slot]

    cdef inline RowList rows(self, const TreeNode* node) noexcept nogil:
        return RowList(self.order + node.first_row, node.n_rows)

    cdef inline RowList proposed_rows(self, const TreeNode* node) noexcept nogil:
        return RowList(self.proposed_order + node.first_row, node.n_rows)

    cdef void sum_afresh(self, const TreeNode* leaf) noexcept nogil:
        self.model.clear(self.statistics(leaf))
        self.model.add_rows(self.rows(leaf), self.statistics(leaf))

    cdef void sum_leaves(self, const TreeNode* root, double* total) noexcept nogil:
        cdef int index
        self.model.clear(total)
        for index in range(root.size):
            if is_leaf(&root[index]):
                self.model.combine(total, total, 1, self.statistics(&root[index]))

    cdef double weight_of(self, RowList rows) noexcept nogil:
        cdef double total = 0
        cdef int i
        if not self.is_weighted:
            return rows.count
        for i in range(rows.count):
            total += self.model.targets[rows.rows[i], <int>TARGET_WEIGHT]
        return total

    cdef bint prepare(self, int stage) noexcept nogil:
        """Work the proposal out to this stage. False if one of its leaves is too small."""
        if self.stage == STAGE_NEW:
            self.n_fragments = 0
            self.route_subtree(self.tree.site)
            if not self.count_rows():
                return False
            self.sum_fragments()
            self.stage = STAGE_SUMMED
        if self.stage < stage:
            self.order_rows()
            self.stage = STAGE_ORDERED
        return True

    cdef void route_subtree(self, int index) noexcept nogil:
        cdef TreeNode* node = &self.tree.nodes[index]
        if is_leaf(node):
            self.route(self.rows(node), self.routed + node.first_row, index, 0)
            return
        self.region.descend(&node.rule, True)
        self.route_subtree(index + 1)
        self.region.ascend()
        self.region.descend(&node.rule, False)
        self.route_subtree(self.tree.right(index))
        self.region.ascend()

    cdef void route(self, RowList rows, int32_t* out, int source, int target) noexcept nogil:
        """Send an old leaf's rows down the proposal, testing only rules that cut its region."""
        cdef SplitRule* rule = &self.tree.proposed[target].rule
        cdef int n_left
        if rows.count == 0:
            return
        if rule.variable == NO_VARIABLE:
            self.fragments[self.n_fragments] = Fragment(rows, source, target)
            self.n_fragments += 1
            return
        if is_empty_set(self.region.side(rule, False)):
            n_left = rows.count
        elif is_empty_set(self.region.side(rule, True)):
            n_left = 0
        else:
            n_left = split_row_list(
                rows, &self.codes[rule.variable, 0], rule.left, out, self.proposed_order
            )
            rows.rows = out
        self.route(RowList(rows.rows, n_left), out, source, target + 1)
        self.route(
            RowList(rows.rows + n_left, rows.count - n_left),
            out + n_left,
            source,
            right_child(self.tree.proposed, target),
        )

    cdef bint count_rows(self) noexcept nogil:
        """Give each proposed node its range of rows. A leaf that is too small scores −∞."""
        cdef TreeNode* nodes = self.tree.proposed
        cdef Fragment* fragment
        cdef int index, first_row = self.tree.nodes[self.tree.site].first_row
        for index in range(nodes.size):
            nodes[index].n_rows = 0
            self.weights[index] = 0
        for index in range(self.n_fragments):
            fragment = &self.fragments[index]
            nodes[fragment.target].n_rows += fragment.rows.count
            if self.weights[fragment.target] < self.min_weight:
                self.weights[fragment.target] += self.weight_of(fragment.rows)
        for index in range(nodes.size):
            nodes[index].first_row = first_row
            first_row += nodes[index].n_rows
            if is_leaf(&nodes[index]) and self.weights[index] < self.min_weight:
                nodes[index].scores[SCREEN] = nodes[index].scores[EXACT] = -INFINITY
                return False
        for index in range(nodes.size - 1, -1, -1):
            if not is_leaf(&nodes[index]):
                nodes[index].n_rows = nodes[index + 1].n_rows
                nodes[index].n_rows += nodes[right_child(nodes, index)].n_rows
        return True

    cdef void sum_fragments(self) noexcept nogil:
        cdef TreeNode* nodes = self.tree.proposed
        cdef const Fragment* fragments = self.fragments
        cdef int index, first = 0, next_free = self.n_free
        for index in range(nodes.size):
            if is_leaf(&nodes[index]):
                next_free -= 1
                nodes[index].slot = self.free_slots[next_free]
                self.model.clear(self.statistics(&nodes[index]))
        for index in range(1, self.n_fragments + 1):
            if index == self.n_fragments or fragments[index].source != fragments[first].source:
                self.share_out(fragments + first, index - first)
                first = index

    cdef void share_out(self, const Fragment* fragments, int count) noexcept nogil:
        """Add the fragments of one old leaf to their new leaves."""
        cdef const TreeNode* source = &self.tree.nodes[fragments.source]
        cdef const double* remainder = self.statistics(source)
        cdef TreeNode* target
        cdef int index, largest = 0
        for index in range(count):
            if fragments[index].rows.count > fragments[largest].rows.count:
                largest = index
        for index in range(count):
            if index != largest:
                target = &self.tree.proposed[fragments[index].target]
                self.model.clear(self.part)
                self.model.add_rows(fragments[index].rows, self.part)
                self.model.combine(self.statistics(target), self.statistics(target), 1, self.part)
                self.model.combine(self.remainder, remainder, -1, self.part)
                remainder = self.remainder
        target = &self.tree.proposed[fragments[largest].target]
        self.model.combine(self.statistics(target), self.statistics(target), 1, remainder)
        if count == 1 and target.n_rows == source.n_rows:
            memcpy(target.scores, source.scores, sizeof(source.scores))

    cdef void order_rows(self) noexcept nogil:
        cdef Fragment* fragment
        cdef TreeNode* target
        cdef int index
        for index in range(self.n_fragments):
            fragment = &self.fragments[index]
            target = &self.tree.proposed[fragment.target]
            memcpy(
                self.proposed_order + target.first_row,
                fragment.rows.rows,
                fragment.rows.count * sizeof(int32_t),
            )
            target.first_row += fragment.rows.count
        for index in range(self.tree.n_proposed):
            target = &self.tree.proposed[index]
            if is_leaf(target):
                target.first_row -= target.n_rows

    cdef int accept_proposal(self) except -1 nogil:
        cdef TreeNode* old = &self.tree.nodes[self.tree.site]
        cdef int index
        self.prepare(STAGE_ORDERED)
        memcpy(self.rows(old).rows, self.proposed_rows(old).rows, old.n_rows * sizeof(int32_t))
        self.n_free -= (self.tree.n_proposed + 1) // 2
        for index in range(old.size):
            if is_leaf(&old[index]):
                self.free_slots[self.n_free] = old[index].slot
                self.n_free += 1
        self.tree.accept_proposal()
        return self.reserve(self.tree.n_leaves)

# The tree prior of Chipman, George and McCulloch (1998).
#
# In a chain, a categorical rule gives a side to every level, even one that an ancestor excludes,
# and either part may be on the left. These spare choices are fair coins that change no row's leaf.
# They let an ancestor's rule change without leaving its descendants undefined.

cdef struct TreeNode:
    # Trees are arrays in preorder, so a subtree is a slice.
    SplitRule rule
    int size  # nodes in the subtree
    int parent
    int first_row  # the node's rows are a range of the chain's row order
    int n_rows
    int slot  # where a leaf's statistics are
    uint64_t key  # of the node's region
    double log_prior  # of stopping here, or of splitting by this rule
    double log_spare  # of the rule's spare choices
    double scores[2]  # a leaf's SCREEN and EXACT log marginal likelihood; NaN until known


cdef enum:
    SCREEN = 0
    EXACT = 1


cdef inline bint is_leaf(const TreeNode* node) noexcept nogil:
    return node.rule.variable == NO_VARIABLE


cdef inline int right_child(const TreeNode* nodes, int index) noexcept nogil:
    return index + 1 + nodes[index + 1].size


@cython.final
cdef class TreePrior(MemoryOwner):
    """Prior probabilities and draws of rules, at the node where `region` stands."""

    cdef Region region
    cdef const int32_t[::1] n_codes
    cdef const uint8_t[::1] is_categorical
    cdef const uint8_t[::1] has_missing
    cdef int n_variables
    cdef int max_leaves
    cdef double* log_split  # by depth
    cdef double* log_stop

    def __init__(self, problem):
        self.n_codes = problem.n_codes
        self.is_categorical = problem.is_categorical
        self.has_missing = problem.has_missing
        self.n_variables = self.n_codes.shape[0]
        self.max_leaves = problem.max_leaves
        self.region = Region(self.n_codes, self.has_missing, self.max_leaves)
        self.log_split = self.allocate_doubles(self.max_leaves + 1)
        self.log_stop = self.allocate_doubles(self.max_leaves + 1)
        cdef int depth, max_depth = problem.max_depth
        cdef double chance, split_prob = problem.split_prob, penalty = problem.depth_penalty
        for depth in range(self.max_leaves + 1):
            chance = split_prob * pow(1 + depth, -penalty) if depth < max_depth else 0
            self.log_split[depth] = log(chance)
            self.log_stop[depth] = log1p(-chance)

    cdef inline bint can_split(self) noexcept nogil:
        return self.region.n_splittable > 0 and self.log_split[self.region.depth] > -INFINITY

    cdef inline bint is_available(self, const SplitRule* rule) noexcept nogil:
        cdef int n_left = count_codes(self.region.side(rule, True))
        return 0 < n_left < self.region.reach[rule.variable].count

    cdef double log_rule(self, int variable) noexcept nogil:
        """The probability of any one rule: a variable, its cut or partition, the missing side."""
        cdef int count = self.region.reach[variable].count
        cdef double n_rules = count - 1
        if self.is_categorical[variable]:
            n_rules = ldexp(1, count - 1) - 1
        return -log(n_rules * self.region.n_splittable * (1 + self.has_missing[variable]))

    cdef inline double log_spare(self, int variable) noexcept nogil:
        if not self.is_categorical[variable]:
            return 0
        return -M_LN2 * (1 + self.n_codes[variable] - self.region.reach[variable].count)

    cdef inline double log_draw(self, const SplitRule* rule) noexcept nogil:
        """The probability that `draw_variable` and `draw_rule` give this rule."""
        return self.log_rule(rule.variable) + self.log_spare(rule.variable)

    cdef int draw_variable(self, RandomStream random) noexcept nogil:
        cdef int variable = random.below(self.n_variables)
        while self.region.reach[variable].count < 2:
            variable = random.below(self.n_variables)
        return variable

    cdef SplitRule draw_rule(self, int variable, RandomStream random) noexcept nogil:
        cdef SplitRule rule
        rule.variable = variable
        cdef Reach* reach = &self.region.reach[rule.variable]
        cdef int word
        if self.is_categorical[rule.variable]:
            rule.left = codes_below(0)
            while not self.is_available(&rule):
                rule.left = codes_below(self.n_codes[rule.variable])
                for word in range(4):
                    rule.left.words[word] &= random.bits()
        else:
            rule.left = codes_below(lowest_code(&reach.codes) + 1 + random.below(reach.count - 1))
        if self.has_missing[rule.variable] and random.coin():
            flip_code(&rule.left, MISSING_CODE)
        return rule

    cdef inline bint is_mirrored(self, const SplitRule* rule) noexcept nogil:
        """Whether a categorical rule sends the lowest level here to the right."""
        return not has_code(&rule.left, lowest_code(&self.region.reach[rule.variable].codes))

    cdef SplitRule plain_rule(self, const SplitRule* rule) noexcept nogil:
        """A categorical rule without its spare choices, and with the lowest level on the left."""
        cdef bint is_left = not self.is_mirrored(rule)
        cdef SplitRule plain = SplitRule(rule.variable, self.region.side(rule, is_left))
        cdef bint missing_goes_left = has_code(&rule.left, MISSING_CODE) == is_left
        if self.has_missing[rule.variable]:
            if has_code(&plain.left, MISSING_CODE) != missing_goes_left:
                flip_code(&plain.left, MISSING_CODE)
        return plain

    cdef bint annotate(self, TreeNode* node) noexcept nogil:
        """Set the sizes, keys and priors in a subtree. False if it has probability 0."""
        cdef int depth = self.region.depth, side
        cdef bint is_possible
        node.key = self.region.key
        node.size = 1
        if is_leaf(node):
            node.log_prior = self.log_stop[depth] if self.region.n_splittable else 0
            node.log_spare = 0
            return True
        if not (self.can_split() and self.is_available(&node.rule)):
            return False
        node.log_prior = self.log_split[depth] + self.log_rule(node.rule.variable)
        node.log_spare = self.log_spare(node.rule.variable)
        for side in range(2):
            self.region.descend(&node.rule, side == 0)
            is_possible = self.annotate(node + node.size)
            self.region.ascend()
            if not is_possible:
                return False
            node.size += node[node.size].size
        return True

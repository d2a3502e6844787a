# One tree of a sum, and the region of codes that reaches a node.

cdef enum:
    SUM_MAX_LEAVES = 32
    SUM_MAX_DEPTH = 10


cdef struct SumNode:
    CodeSet left_codes
    double level  # a leaf's value is level + slope · z
    double slope
    int32_t variable  # NO_VARIABLE at a leaf
    uint8_t parent
    uint8_t left  # the right child is the next node
    uint8_t depth
    uint8_t has_slope


cdef struct SumTree:
    int32_t n_nodes
    int32_t regressor  # or NO_VARIABLE
    double damping  # of its steps, while the chain settles
    SumNode nodes[2 * SUM_MAX_LEAVES - 1]


cdef struct Box:
    # The variables on a path, each with the codes that pass its rules.
    int count
    int32_t variables[SUM_MAX_DEPTH + 1]
    CodeSet codes[SUM_MAX_DEPTH + 1]


cdef inline int count_all_codes(CodeSet codes) noexcept nogil:
    return count_codes(codes) + has_code(&codes, MISSING_CODE)


cdef int list_codes(CodeSet codes, uint8_t* out) noexcept nogil:
    cdef int count = 0, word
    cdef uint64_t bits
    for word in range(4):
        bits = codes.words[word]
        while bits:
            out[count] = 64 * word + lowest_set_bit(bits)
            bits &= bits - 1
            count += 1
    return count


cdef void shuffle_codes(RandomStream random, uint8_t* codes, int count) noexcept nogil:
    cdef int at, other
    for at in range(1, count):
        other = random.below(at + 1)
        codes[at], codes[other] = codes[other], codes[at]


cdef inline bint is_sum_leaf(const SumTree* tree, int node) noexcept nogil:
    return tree.nodes[node].variable == NO_VARIABLE


cdef inline bint is_tip(const SumTree* tree, int node) noexcept nogil:
    """A tip is a leaf, or a split into two leaves. Moves act on tips."""
    cdef int left = tree.nodes[node].left
    return is_sum_leaf(tree, node) or (is_sum_leaf(tree, left) and is_sum_leaf(tree, left + 1))


cdef int draw_tip(RandomStream random, const SumTree* tree, int* count_out) noexcept nogil:
    cdef int tips[2 * SUM_MAX_LEAVES]
    cdef int count = 0, node
    for node in range(tree.n_nodes):
        tips[count] = node
        count += is_tip(tree, node)
    count_out[0] = count
    return tips[random.below(count)]


cdef inline int sibling_of(int node) noexcept nogil:
    return node + 1 if node % 2 else node - 1


cdef inline int place_in_box(const Box* box, int variable) noexcept nogil:
    for place in range(box.count):
        if box.variables[place] == variable:
            return place
    return -1


cdef void find_box(const SumTree* tree, int node, const int32_t* sizes, Box* out) noexcept nogil:
    cdef const SumNode* parent
    cdef int place
    out.count = 0
    while node:
        parent = &tree.nodes[tree.nodes[node].parent]
        place = place_in_box(out, parent.variable)
        if place < 0:
            place = out.count
            out.count += 1
            out.variables[place] = parent.variable
            out.codes[place] = codes_below(sizes[parent.variable])
        out.codes[place] = codes_on_side(&out.codes[place], &parent.left_codes, node == parent.left)
        node = tree.nodes[node].parent


cdef void grow_leaf(SumTree* tree, int node, int variable, CodeSet left_codes) noexcept nogil:
    cdef SumNode* split = &tree.nodes[node]
    split.variable, split.left_codes, split.left = variable, left_codes, tree.n_nodes
    for child in range(tree.n_nodes, tree.n_nodes + 2):
        tree.nodes[child] = SumNode(codes_below(0), 0, 0, NO_VARIABLE, node, 0, split.depth + 1, 0)
    tree.n_nodes += 2


cdef int prune_tip(SumTree* tree, int node) noexcept nogil:
    """The last two nodes fill the gap. Returns where `node` is afterwards."""
    cdef int gap = tree.nodes[node].left, last = tree.n_nodes - 2, moved
    tree.nodes[node].variable = NO_VARIABLE
    tree.n_nodes = last
    if gap == last:
        return node
    tree.nodes[tree.nodes[last].parent].left = gap
    for moved in range(gap, gap + 2):
        tree.nodes[moved] = tree.nodes[last + moved - gap]
        if not is_sum_leaf(tree, moved):
            tree.nodes[tree.nodes[moved].left].parent = moved
            tree.nodes[tree.nodes[moved].left + 1].parent = moved
    return node - last + gap if node >= last else node


cdef inline void copy_sum_tree(const SumTree* tree, SumTree* out) noexcept nogil:
    memcpy(out, tree, <const char*>&tree.nodes[tree.n_nodes] - <const char*>tree)


cdef void list_leaf_values(const SumTree* tree, int node, LeafValues* out) noexcept nogil:
    """Append the leaves at or below a node, from left to right."""
    cdef const SumNode* at = &tree.nodes[node]
    if at.variable != NO_VARIABLE:
        list_leaf_values(tree, at.left, out)
        list_leaf_values(tree, at.left + 1, out)
        return
    out.node[out.count], out.level[out.count], out.slope[out.count] = node, at.level, at.slope
    out.count += 1


def new_sum_tree(int regressor):
    """The bytes of a tree that is one leaf of value 0."""
    cdef SumTree tree
    memset(&tree, 0, sizeof(SumTree))
    tree.n_nodes, tree.damping = 1, 1
    tree.regressor, tree.nodes[0].variable = regressor, NO_VARIABLE
    return (<char*>&tree)[:sizeof(SumTree)]

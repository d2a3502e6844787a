# The moves. Each writes a proposal and returns log q(old | new) − log q(new | old), or NO_MOVE.
#
# A move and its reverse are tried equally often whatever the tree, so those chances cancel. A move
# that does not apply is a rejection, never a redraw.

cdef double NO_MOVE = -INFINITY

# In the order of treed._tree.posterior.MOVES.
cdef enum:
    MOVE_GROW
    MOVE_PRUNE
    MOVE_CHANGE
    MOVE_SWAP
    MOVE_SHIFT
    MOVE_ROTATE
    MOVE_INSERT
    MOVE_REMOVE
    MOVE_REBUILD


cdef double propose_grow(EditableTree tree, RuleSource rules, RandomStream random) noexcept nogil:
    """Split a leaf by a new rule."""
    cdef int leaf = tree.leaves[random.below(tree.n_leaves)]
    tree.begin(leaf)
    if not tree.prior.can_split():
        return NO_MOVE
    cdef SplitRule rule = rules.draw(random)
    tree.add_split(&rule)
    tree.add_leaf()
    tree.add_leaf()
    cdef bint parent_was_twig = leaf > 0 and is_leaf(&tree.nodes[tree.sibling(leaf)])
    cdef double twigs_after = tree.n_twigs + 1 - parent_was_twig
    return log(tree.n_leaves / twigs_after) - rules.log_draw(&rule)


cdef double propose_prune(EditableTree tree, RuleSource rules, RandomStream random) noexcept nogil:
    """Join two sibling leaves."""
    if tree.n_twigs == 0:
        return NO_MOVE
    cdef int twig = tree.twigs[random.below(tree.n_twigs)]
    tree.begin(twig)
    tree.add_leaf()
    cdef double leaves_after = tree.n_leaves - 1
    return log(tree.n_twigs / leaves_after) + rules.log_draw(&tree.nodes[twig].rule)


cdef double propose_change(EditableTree tree, RuleSource rules, RandomStream random) noexcept nogil:
    """Give a split a new rule."""
    if tree.n_splits == 0:
        return NO_MOVE
    cdef int split = tree.splits[random.below(tree.n_splits)]
    tree.begin(split)
    tree.add_subtree(split)
    tree.proposed.rule = rules.draw(random)
    return rules.log_draw(&tree.nodes[split].rule) - rules.log_draw(&tree.proposed.rule)


cdef double propose_swap(EditableTree tree, RandomStream random) noexcept nogil:
    """Exchange the rules of a split and its parent; siblings with one rule both take part."""
    if tree.n_splits < 2:
        return NO_MOVE
    write_swap(tree, tree.splits[1 + random.below(tree.n_splits - 1)])
    return 0


cdef void write_swap(EditableTree tree, int child) noexcept nogil:
    cdef int parent = tree.nodes[child].parent, sibling = tree.sibling(child)
    tree.begin(parent)
    tree.add_subtree(parent)
    tree.proposed.rule = tree.nodes[child].rule
    tree.proposed[child - parent].rule = tree.nodes[parent].rule
    if is_same_rule(&tree.nodes[child].rule, &tree.nodes[sibling].rule):
        tree.proposed[sibling - parent].rule = tree.nodes[parent].rule


cdef double propose_shift(EditableTree tree, RandomStream random) noexcept nogil:
    """Move a cut a little, or send one level or the missing values the other way."""
    if tree.n_splits == 0:
        return NO_MOVE
    cdef int split = tree.splits[random.below(tree.n_splits)]
    tree.begin(split)
    tree.add_subtree(split)
    cdef SplitRule* rule = &tree.proposed.rule
    cdef int n_codes = tree.prior.n_codes[rule.variable], distance
    if tree.prior.has_missing[rule.variable] and random.below(5) == 0:
        flip_code(&rule.left, MISSING_CODE)
    elif tree.prior.is_categorical[rule.variable]:
        flip_code(&rule.left, random.below(n_codes))
    else:
        distance = <int>pow(2 + n_codes / 6., random.uniform())  # log-uniform, from 1
        move_cut(rule, distance if random.coin() else -distance, n_codes)
    return 0


cdef double propose_rotate(EditableTree tree, RandomStream random) noexcept nogil:
    """Lift a split above its parent, which keeps either one of the split's subtrees.

    P(C(a, b), c) becomes C(a, P(b, c)) or C(P(a, c), b). Where both cut one variable, the first
    changes no row's leaf, but the upper cut can now be pruned.
    """
    if tree.n_splits < 2:
        return NO_MOVE
    cdef int child = tree.splits[1 + random.below(tree.n_splits - 1)]
    write_rotation(tree, child, random.coin())
    return 0


cdef void write_rotation(EditableTree tree, int child, int kept_side) noexcept nogil:
    cdef int parent = tree.nodes[child].parent, side, grandchild
    tree.begin(parent)
    tree.add_split(&tree.nodes[child].rule)
    for side in range(2):
        grandchild = tree.right(child) if side else child + 1
        if side != kept_side:
            tree.add_subtree(grandchild)
            continue
        tree.add_split(&tree.nodes[parent].rule)
        tree.add_subtree(grandchild if child == parent + 1 else parent + 1)
        tree.add_subtree(tree.right(parent) if child == parent + 1 else grandchild)


cdef double propose_insert(EditableTree tree, RuleSource rules, RandomStream random) noexcept nogil:
    """Put a new split above an old one, with a new leaf on one side."""
    if tree.n_splits == 0:
        return NO_MOVE
    cdef int split = tree.splits[random.below(tree.n_splits)]
    tree.begin(split)
    cdef SplitRule rule = rules.draw(random)
    tree.add_split(&rule)
    if random.coin():
        tree.add_leaf()
        tree.add_subtree(split)
    else:
        tree.add_subtree(split)
        tree.add_leaf()
    return log(2. * tree.n_splits / (tree.n_leaves + 1)) - rules.log_draw(&rule)


cdef double propose_remove(EditableTree tree, RuleSource rules, RandomStream random) noexcept nogil:
    """Drop a leaf and its parent, so that its rows go down the subtree beside it."""
    cdef int leaf = tree.leaves[random.below(tree.n_leaves)]
    if leaf == 0 or is_leaf(&tree.nodes[tree.sibling(leaf)]):
        return NO_MOVE
    cdef int parent = tree.nodes[leaf].parent
    tree.begin(parent)
    tree.add_subtree(tree.sibling(leaf))
    cdef double splits_after = tree.n_splits - 1
    return log(tree.n_leaves / (2 * splits_after)) + rules.log_draw(&tree.nodes[parent].rule)


cdef double propose_rebuild(
    EditableTree tree, GuidedRules guided, RandomStream random
) noexcept nogil:
    """Replace a split and all below it with a subtree drawn from the guide."""
    if tree.n_splits == 0:
        return NO_MOVE
    cdef int split = tree.splits[random.below(tree.n_splits)]
    tree.begin(split)
    if tree.nodes[split].size > MAX_REBUILT_NODES or not guided.draw_subtree(random):
        return NO_MOVE
    cdef double splits_after = tree.n_splits + (tree.n_proposed - tree.nodes[split].size) // 2
    return (
        log(tree.n_splits / splits_after)
        + guided.log_subtree(&tree.nodes[split]) - guided.log_subtree(tree.proposed)
    )


cdef double propose_move(
    int move, EditableTree tree, RuleSource rules, RandomStream random
) noexcept nogil:
    """Any move but rebuild."""
    if move == MOVE_GROW:
        return propose_grow(tree, rules, random)
    if move == MOVE_PRUNE:
        return propose_prune(tree, rules, random)
    if move == MOVE_CHANGE:
        return propose_change(tree, rules, random)
    if move == MOVE_SWAP:
        return propose_swap(tree, random)
    if move == MOVE_SHIFT:
        return propose_shift(tree, random)
    if move == MOVE_ROTATE:
        return propose_rotate(tree, random)
    if move == MOVE_INSERT:
        return propose_insert(tree, rules, random)
    return propose_remove(tree, rules, random)

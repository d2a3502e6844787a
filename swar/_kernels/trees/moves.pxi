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
    N_MOVES


cdef double propose_grow(EditableTree tree, RandomStream random) noexcept nogil:
    """Split a leaf by a rule from the prior."""
    cdef int leaf = tree.leaves[random.below(tree.n_leaves)]
    tree.begin(leaf)
    if not tree.prior.can_split():
        return NO_MOVE
    cdef SplitRule rule = tree.prior.draw_rule(random)
    tree.add_split(&rule)
    tree.add_leaf()
    tree.add_leaf()
    cdef bint parent_was_twig = leaf > 0 and is_leaf(&tree.nodes[tree.sibling(leaf)])
    cdef double twigs_after = tree.n_twigs + 1 - parent_was_twig
    return log(tree.n_leaves / twigs_after) - tree.prior.log_draw(&rule)


cdef double propose_prune(EditableTree tree, RandomStream random) noexcept nogil:
    """Join two sibling leaves."""
    if tree.n_twigs == 0:
        return NO_MOVE
    cdef int twig = tree.twigs[random.below(tree.n_twigs)]
    tree.begin(twig)
    tree.add_leaf()
    cdef double leaves_after = tree.n_leaves - 1
    return log(tree.n_twigs / leaves_after) + tree.prior.log_draw(&tree.nodes[twig].rule)


cdef double propose_change(EditableTree tree, RandomStream random) noexcept nogil:
    """Give a split a new rule from the prior."""
    if tree.n_splits == 0:
        return NO_MOVE
    cdef int split = tree.splits[random.below(tree.n_splits)]
    tree.begin(split)
    tree.add_subtree(split)
    tree.proposed.rule = tree.prior.draw_rule(random)
    return tree.prior.log_draw(&tree.nodes[split].rule) - tree.prior.log_draw(&tree.proposed.rule)


cdef double propose_swap(EditableTree tree, RandomStream random) noexcept nogil:
    """Exchange the rules of a split and its parent; siblings with one rule both take part."""
    if tree.n_splits < 2:
        return NO_MOVE
    cdef int child = tree.splits[1 + random.below(tree.n_splits - 1)]
    cdef int parent = tree.nodes[child].parent, sibling = tree.sibling(child)
    tree.begin(parent)
    tree.add_subtree(parent)
    tree.proposed.rule = tree.nodes[child].rule
    tree.proposed[child - parent].rule = tree.nodes[parent].rule
    if is_same_rule(&tree.nodes[child].rule, &tree.nodes[sibling].rule):
        tree.proposed[sibling - parent].rule = tree.nodes[parent].rule
    return 0


cdef double propose_shift(EditableTree tree, RandomStream random) noexcept nogil:
    """Move a cut a little, or send one level or the missing values the other way."""
    if tree.n_splits == 0:
        return NO_MOVE
    cdef int split = tree.splits[random.below(tree.n_splits)]
    tree.begin(split)
    tree.add_subtree(split)
    cdef SplitRule* rule = &tree.proposed.rule
    cdef int n_codes = tree.prior.n_codes[rule.variable], distance
    cdef bint missing_goes_left = has_code(&rule.left, MISSING_CODE)
    if tree.prior.has_missing[rule.variable] and random.below(5) == 0:
        flip_code(&rule.left, MISSING_CODE)
    elif tree.prior.is_categorical[rule.variable]:
        flip_code(&rule.left, random.below(n_codes))
    else:
        distance = <int>pow(2 + n_codes / 6., random.uniform())  # log-uniform, from 1
        distance *= 1 if random.coin() else -1
        rule.left = codes_below(min(count_codes(rule.left) + distance, n_codes))
        if missing_goes_left:
            flip_code(&rule.left, MISSING_CODE)
    return 0


cdef double propose_rotate(EditableTree tree, RandomStream random) noexcept nogil:
    """Lift a split above its parent: P(C(a, b), c) becomes C(a, P(b, c)), or the reverse.

    Where both cut one variable, no row changes its leaf, but the upper cut can now be pruned.
    """
    if tree.n_splits < 2:
        return NO_MOVE
    cdef int child = tree.splits[1 + random.below(tree.n_splits - 1)]
    cdef int parent = tree.nodes[child].parent
    tree.begin(parent)
    tree.add_split(&tree.nodes[child].rule)
    if child == parent + 1:
        tree.add_subtree(child + 1)
        tree.add_split(&tree.nodes[parent].rule)
        tree.add_subtree(tree.right(child))
        tree.add_subtree(tree.right(parent))
    else:
        tree.add_split(&tree.nodes[parent].rule)
        tree.add_subtree(parent + 1)
        tree.add_subtree(child + 1)
        tree.add_subtree(tree.right(child))
    return 0


cdef double propose_insert(EditableTree tree, RandomStream random) noexcept nogil:
    """Put a new split above an old one, with a new leaf on one side."""
    if tree.n_splits == 0:
        return NO_MOVE
    cdef int split = tree.splits[random.below(tree.n_splits)]
    tree.begin(split)
    cdef SplitRule rule = tree.prior.draw_rule(random)
    tree.add_split(&rule)
    if random.coin():
        tree.add_leaf()
        tree.add_subtree(split)
    else:
        tree.add_subtree(split)
        tree.add_leaf()
    return log(2. * tree.n_splits / (tree.n_leaves + 1)) - tree.prior.log_draw(&rule)


cdef double propose_remove(EditableTree tree, RandomStream random) noexcept nogil:
    """Drop a leaf and its parent, so that its rows go down the subtree beside it."""
    cdef int leaf = tree.leaves[random.below(tree.n_leaves)]
    if leaf == 0 or is_leaf(&tree.nodes[tree.sibling(leaf)]):
        return NO_MOVE
    cdef int parent = tree.nodes[leaf].parent
    tree.begin(parent)
    tree.add_subtree(tree.sibling(leaf))
    cdef double splits_after = tree.n_splits - 1
    return log(tree.n_leaves / (2 * splits_after)) + tree.prior.log_draw(&tree.nodes[parent].rule)


cdef double propose_move(int move, EditableTree tree, RandomStream random) noexcept nogil:
    if move == MOVE_GROW:
        return propose_grow(tree, random)
    if move == MOVE_PRUNE:
        return propose_prune(tree, random)
    if move == MOVE_CHANGE:
        return propose_change(tree, random)
    if move == MOVE_SWAP:
        return propose_swap(tree, random)
    if move == MOVE_SHIFT:
        return propose_shift(tree, random)
    if move == MOVE_ROTATE:
        return propose_rotate(tree, random)
    if move == MOVE_INSERT:
        return propose_insert(tree, random)
    return propose_remove(tree, random)

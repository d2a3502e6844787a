# What the chains' warm-up trees did in each part of the table, as a proposal for whole subtrees.
#
# A region is known by which of a few probe rows it holds, so regions that hold nearly the same
# rows share one context, whatever rules led to them.

cdef extern from "simd/probes.h" nogil:
    enum:
        PROBE_WORDS
        NO_CONTEXT

    ctypedef struct ProbeSet:
        uint64_t words[PROBE_WORDS]

    int count_shared_probes(const ProbeSet*, const ProbeSet*, int n_words)
    int nearest_probes(const ProbeSet*, const ProbeSet*, const int32_t*, int, double least)


cdef enum:
    N_GUIDE_PROBES = 64 * PROBE_WORDS
    MAX_CONTEXTS = 2048
    KNOWN_REGIONS = 16384
    LEAST_VISITS = 2
    MAX_REBUILT_NODES = 63

cdef double SAME_CONTEXT = 0.9  # Jaccard similarities
cdef double NEAR_CONTEXT = 0.6
cdef double UNGUIDED_SPLIT_CHANCE = 0.15
cdef double LEAST_CHANCE = 0.02  # of a split, and of a leaf
cdef double GUIDED_SPREAD = 0.02  # how far a cut strays from its example, as a share of the bins


cdef struct Context:
    double n_visits
    Menu menu  # its weight is the number of visits that split


cdef struct KnownRegion:
    uint64_t key
    int context


@cython.final
cdef class RuleGuide(MemoryOwner):
    """Learnt from packed trees, and read-only from then on."""

    cdef tuple arguments
    cdef const int32_t[::1] n_codes
    cdef ProbeSet** probes_below  # by variable and code
    cdef Context* contexts
    cdef ProbeSet* probes  # by context
    cdef int32_t* n_probes
    cdef int n_contexts

    def __init__(self, problem, list trees):
        self.arguments, self.n_codes = (problem, trees), problem.n_codes
        self.index_probes(problem.probe_codes(N_GUIDE_PROBES))
        self.contexts = <Context*>self.allocate(MAX_CONTEXTS, sizeof(Context))
        self.probes = <ProbeSet*>self.allocate(MAX_CONTEXTS, sizeof(ProbeSet))
        self.n_probes = self.allocate_indices(MAX_CONTEXTS)
        cdef EditableTree tree = EditableTree(TreePrior(problem))
        cdef dict contexts = {}  # by region
        cdef list examples = []  # by context: how often it had each rule, with the levels there
        for packed in trees:
            propose_packed(tree, packed)
            self.learn(tree.prior, tree.proposed, contexts, examples)
        for index, counts in enumerate(examples):
            self.write_menu(&self.contexts[<int>index].menu, counts)
        self.drop_rare_contexts()

    def __reduce__(self):
        return RuleGuide, self.arguments

    cdef int index_probes(self, const uint8_t[:, ::1] codes) except -1:
        cdef ProbeSet* below
        cdef int variable, probe, code, word
        self.probes_below = <ProbeSet**>self.allocate(codes.shape[0], sizeof(ProbeSet*))
        for variable in range(codes.shape[0]):
            below = <ProbeSet*>self.allocate(self.n_codes[variable] + 1, sizeof(ProbeSet))
            self.probes_below[variable] = below
            for probe in range(N_GUIDE_PROBES):
                code = codes[variable, probe]
                if code != MISSING_CODE:
                    below[code + 1].words[probe >> 6] |= (<uint64_t>1) << (probe & 63)
            for code in range(self.n_codes[variable]):
                for word in range(PROBE_WORDS):
                    below[code + 1].words[word] |= below[code].words[word]
        return 0

    cdef int learn(
        self, TreePrior prior, const TreeNode* node, dict contexts, list examples
    ) except -1:
        if node.key not in contexts:
            contexts[node.key] = self.find_or_add(self.probes_in(prior.region))
            examples += [{}] * (self.n_contexts - len(examples))
        cdef int context = contexts[node.key]
        if context == NO_CONTEXT:
            return 0
        self.contexts[context].n_visits += 1
        if is_leaf(node):
            return 0
        cdef double spread = prior.n_codes[node.rule.variable] * GUIDED_SPREAD
        cdef ExampleRule example = ExampleRule(node.rule, codes_below(0), 0, spread / (1 + spread))
        if prior.is_categorical[node.rule.variable]:
            example.rule = prior.plain_rule(&node.rule)
            example.known = prior.region.reach[node.rule.variable].codes
        cdef bytes key = (<char*>&example)[:sizeof(ExampleRule)]
        examples[context][key] = examples[context].get(key, 0) + 1
        cdef const TreeNode* child = node + 1
        for is_left in (True, False):
            prior.region.descend(&node.rule, is_left)
            self.learn(prior, child, contexts, examples)
            prior.region.ascend()
            child += child.size
        return 0

    cdef int find_or_add(self, ProbeSet probes) noexcept nogil:
        if self.n_contexts == MAX_CONTEXTS:
            return self.nearest(&probes, NEAR_CONTEXT)
        cdef int context = self.nearest(&probes, SAME_CONTEXT)
        if context == NO_CONTEXT:
            context, self.n_contexts = self.n_contexts, self.n_contexts + 1
            self.probes[context] = probes
            self.n_probes[context] = count_shared_probes(&probes, &probes, PROBE_WORDS)
        return context

    cdef int write_menu(self, Menu* menu, dict counts) except -1:
        cdef ExampleRule* examples = <ExampleRule*>self.allocate(len(counts), sizeof(ExampleRule))
        menu.examples = examples
        for key, count in counts.items():
            memcpy(&examples[menu.count], <char*>key, sizeof(ExampleRule))
            examples[menu.count].weight = count
            menu.weight += count
            menu.count += 1
        return 0

    cdef ProbeSet probes_in(self, Region region) noexcept nogil:
        cdef ProbeSet probes, allowed
        cdef const ProbeSet* below
        cdef const CodeSet* codes
        cdef int depth, variable, code, word
        memset(&probes, 255, sizeof(probes))
        for depth in range(region.depth):
            variable = region.undo[depth].variable
            below, codes = self.probes_below[variable], &region.reach[variable].codes
            # Each end of a run of codes toggles the probes below it. Missing values lie above all.
            memset(&allowed, 255 * has_code(codes, MISSING_CODE), sizeof(allowed))
            for code in range(1, self.n_codes[variable] + 1):
                if has_code(codes, code - 1) != has_code(
                    codes, code if code < self.n_codes[variable] else MISSING_CODE
                ):
                    for word in range(PROBE_WORDS):
                        allowed.words[word] ^= below[code].words[word]
            for word in range(PROBE_WORDS):
                probes.words[word] &= allowed.words[word]
        return probes

    cdef inline int nearest(self, const ProbeSet* probes, double least) noexcept nogil:
        return nearest_probes(probes, self.probes, self.n_probes, self.n_contexts, least)

    cdef void drop_rare_contexts(self) noexcept nogil:
        """Many contexts are seen once, and would only slow the search for the nearest."""
        cdef int index, n_kept = 0
        for index in range(self.n_contexts):
            if self.contexts[index].n_visits >= LEAST_VISITS:
                self.contexts[n_kept] = self.contexts[index]
                self.probes[n_kept] = self.probes[index]
                self.n_probes[n_kept] = self.n_probes[index]
                n_kept += 1
        self.n_contexts = n_kept


@cython.final
cdef class GuidedRules(RuleSource):
    """Draws rules, and whole subtrees, as the guide's trees had them in like regions."""

    cdef RuleGuide guide
    cdef KnownRegion* known

    def __init__(self, EditableTree tree, RuleGuide guide):
        RuleSource.__init__(self, tree)
        self.guide = guide
        self.known = <KnownRegion*>self.allocate(KNOWN_REGIONS, sizeof(KnownRegion))

    cdef const Context* context(self) noexcept nogil:
        """That of the region, or NULL."""
        cdef uint64_t key = self.prior.region.key
        cdef KnownRegion* known = &self.known[key % KNOWN_REGIONS]
        cdef ProbeSet probes
        if known.key != key:
            probes = self.guide.probes_in(self.prior.region)
            known.key, known.context = key, self.guide.nearest(&probes, NEAR_CONTEXT)
        return NULL if known.context == NO_CONTEXT else &self.guide.contexts[known.context]

    cdef inline Menu menu(self) noexcept nogil:
        cdef const Context* context = self.context()
        return Menu(NULL, 0, 0) if context == NULL else context.menu

    cdef double split_chance(self) noexcept nogil:
        if not self.prior.can_split():
            return 0
        cdef const Context* context = self.context()
        if context == NULL:
            return UNGUIDED_SPLIT_CHANCE
        cdef double seen = (context.menu.weight + UNGUIDED_SPLIT_CHANCE) / (context.n_visits + 1)
        return min(max(seen, LEAST_CHANCE), 1 - LEAST_CHANCE)

    cdef SplitRule draw(self, RandomStream random) noexcept nogil:
        return self.draw_from(self.menu(), self.prior.draw_variable(random), random)

    cdef double log_draw(self, const SplitRule* rule) noexcept nogil:
        return self.log_draw_from(self.menu(), rule, 1)

    cdef bint draw_subtree(self, RandomStream random) noexcept nogil:
        """Propose a split and all below it. False if the draw is impossible."""
        cdef SplitRule rule = self.draw(random)
        cdef int side, at = self.tree.n_proposed
        cdef bint is_possible = True
        if not self.prior.is_available(&rule):
            return False
        self.tree.add_split(&rule)
        for side in range(2):
            if self.tree.n_proposed >= min(2 * self.prior.max_leaves - 1, <int>MAX_REBUILT_NODES):
                return False
            if self.prior.region.depth + 1 >= self.prior.max_leaves:
                return False
            self.prior.region.descend(&rule, side == 0)
            if random.uniform() < self.split_chance():
                is_possible = self.draw_subtree(random)
            else:
                self.tree.add_leaf()
            self.prior.region.ascend()
            if not is_possible:
                return False
        self.tree.proposed[at].size = self.tree.n_proposed - at
        return True

    cdef double log_subtree(self, const TreeNode* split) noexcept nogil:
        """The log probability that `draw_subtree` gives this one."""
        cdef double total = self.log_draw(&split.rule)
        cdef const TreeNode* child = split + 1
        cdef int side
        for side in range(2):
            self.prior.region.descend(&split.rule, side == 0)
            if is_leaf(child):
                total += log1p(-self.split_chance())
                child += 1
            else:
                total += log(self.split_chance()) + self.log_subtree(child)
                child += child.size
            self.prior.region.ascend()
        return total

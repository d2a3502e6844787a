# Where a move's new rule comes from: the prior, or a mixture of it and of rules near examples.

cdef enum:
    INFORMED_CUTS = 8  # scored for a node's variable
    INFORMED_EXAMPLES = 4  # the best of them
    INFORMED_MENUS = 1024  # remembered

cdef double PRIOR_SHARE = 0.1  # of a mixture, so that every rule can be drawn and undone
cdef double STRAY_CHANCE = 0.5  # that a cut is drawn around an example's, and not copied
cdef double FLIP_CHANCE = 0.03  # that a level, or the missing values, leave an example's side


cdef struct ExampleRule:
    SplitRule rule
    CodeSet known  # the levels that reached it; the others get a coin
    double weight
    double decay  # a cut that strays moves d with a chance ∝ decay^|d|


cdef struct Menu:
    const ExampleRule* examples
    int count
    double weight


cdef inline int count_differences(CodeSet first, CodeSet second, CodeSet among) noexcept nogil:
    """MISSING_CODE apart."""
    cdef int word
    for word in range(4):
        among.words[word] &= first.words[word] ^ second.words[word]
    return count_codes(among)


cdef class RuleSource(MemoryOwner):
    """Draws a rule for the site of a proposal, from the prior. The region stands at the site."""

    cdef EditableTree tree
    cdef TreePrior prior

    def __init__(self, EditableTree tree):
        self.tree, self.prior = tree, tree.prior

    cdef SplitRule draw(self, RandomStream random) noexcept nogil:
        return self.prior.draw_rule(self.prior.draw_variable(random), random)

    cdef double log_draw(self, const SplitRule* rule) noexcept nogil:
        return self.prior.log_draw(rule)

    @cython.final
    cdef SplitRule draw_from(self, Menu menu, int variable, RandomStream random) noexcept nogil:
        """A rule near an example, which may not be available, or the prior's on `variable`."""
        if menu.count == 0 or random.uniform() < PRIOR_SHARE:
            return self.prior.draw_rule(variable, random)
        cdef double remaining = menu.weight * random.uniform()
        cdef int index = 0
        while index < menu.count - 1 and remaining >= menu.examples[index].weight:
            remaining -= menu.examples[index].weight
            index += 1
        return self.draw_near(&menu.examples[index], random)

    @cython.final
    cdef double log_draw_from(self, Menu menu, const SplitRule* rule, double share) noexcept nogil:
        """The log probability of a rule, where the menu itself is chosen with chance `share`."""
        cdef double near = 0, log_prior = self.prior.log_draw(rule)
        cdef int index
        if menu.count == 0:
            return log_prior
        for index in range(menu.count):
            if menu.examples[index].rule.variable == rule.variable:
                near += menu.examples[index].weight * self.chance_near(&menu.examples[index], rule)
        return log(PRIOR_SHARE * exp(log_prior) + (1 - PRIOR_SHARE) * share * near / menu.weight)

    @cython.final
    cdef SplitRule draw_near(self, const ExampleRule* example, RandomStream random) noexcept nogil:
        cdef SplitRule rule = SplitRule(example.rule.variable, codes_below(0))
        cdef CodeSet known = self.known_levels(example)
        cdef int n_codes = self.prior.n_codes[rule.variable], code, cut
        cdef bint is_mirrored = False
        if self.prior.is_categorical[rule.variable]:
            is_mirrored = random.coin()
            for code in range(n_codes):
                if is_mirrored ^ has_code(&example.rule.left, code):
                    flip_code(&rule.left, code)
                if random.uniform() < (FLIP_CHANCE if has_code(&known, code) else 0.5):
                    flip_code(&rule.left, code)
        else:
            cut = count_codes(example.rule.left)
            if random.uniform() < STRAY_CHANCE:
                cut += random.failures(example.decay)
                cut -= random.failures(example.decay)
            rule.left = codes_below(min(cut, n_codes))
        if self.prior.has_missing[rule.variable]:
            if is_mirrored ^ has_code(&example.rule.left, MISSING_CODE):
                flip_code(&rule.left, MISSING_CODE)
            if random.uniform() < FLIP_CHANCE:
                flip_code(&rule.left, MISSING_CODE)
        return rule

    @cython.final
    cdef double chance_near(self, const ExampleRule* example, const SplitRule* rule) noexcept nogil:
        """The probability that `draw_near` gives this rule, if it is available."""
        cdef int n_known = self.prior.has_missing[rule.variable], n_free, distance
        cdef int n_flipped = (
            has_code(&rule.left, MISSING_CODE) != has_code(&example.rule.left, MISSING_CODE)
        )
        cdef double decay = example.decay, chance
        cdef CodeSet known
        if self.prior.is_categorical[rule.variable]:
            known = self.known_levels(example)
            n_free = self.prior.n_codes[rule.variable] - count_codes(known)
            n_known += count_codes(known)
            n_flipped += count_differences(rule.left, example.rule.left, known)
            chance = flips_chance(n_flipped, n_known) + flips_chance(n_known - n_flipped, n_known)
            return ldexp(chance, -1 - n_free)
        distance = count_differences(rule.left, example.rule.left, codes_below(256))
        chance = STRAY_CHANCE * (1 - decay) / (1 + decay) * pow(decay, distance)
        return (chance + (1 - STRAY_CHANCE) * (distance == 0)) * flips_chance(n_flipped, n_known)

    @cython.final
    cdef inline CodeSet known_levels(self, const ExampleRule* example) noexcept nogil:
        cdef const Reach* reach = &self.prior.region.reach[example.rule.variable]
        return codes_on_side(&reach.codes, &example.known, True)


cdef inline double flips_chance(int n_flipped, int n_known) noexcept nogil:
    return pow(FLIP_CHANCE, n_flipped) * pow(1 - FLIP_CHANCE, n_known - n_flipped) if n_known else 1


cdef struct InformedMenu:
    uint64_t key  # of the region and the variable
    Menu menu
    ExampleRule examples[INFORMED_EXAMPLES]


@cython.final
cdef class InformedRules(RuleSource):
    """A variable from the prior, then a cut by its likelihood in the site's histogram.

    The histogram depends only on the site's rows, so a move and its reverse see the same one.
    """

    cdef RowPartition partition
    cdef CutScanner scanner
    cdef InformedMenu* menus
    cdef uint64_t epoch  # counts the screen's references
    cdef double* total

    def __init__(self, RowPartition partition):
        RuleSource.__init__(self, partition.tree)
        self.partition, self.scanner = partition, CutScanner(partition)
        self.menus = <InformedMenu*>self.allocate(INFORMED_MENUS, sizeof(InformedMenu))
        self.total = self.allocate_doubles(partition.model.n_statistics)

    cdef inline void forget(self) noexcept nogil:
        self.epoch += 1

    cdef SplitRule draw(self, RandomStream random) noexcept nogil:
        cdef int variable = self.prior.draw_variable(random)
        return self.draw_from(self.menu(variable), variable, random)

    cdef double log_draw(self, const SplitRule* rule) noexcept nogil:
        cdef double share = 1. / self.prior.region.n_splittable
        return self.log_draw_from(self.menu(rule.variable), rule, share)

    cdef Menu menu(self, int variable) noexcept nogil:
        cdef uint64_t key = scramble_bits(self.prior.region.key + variable + (self.epoch << 32))
        cdef InformedMenu* known = &self.menus[key % INFORMED_MENUS]
        if self.prior.region.reach[variable].count < 3:  # there is no cut to choose
            return Menu(NULL, 0, 0)
        if known.key != key:
            known.key = key
            self.fill(known, variable)
        return known.menu

    cdef void fill(self, InformedMenu* out, int variable) noexcept nogil:
        cdef const TreeNode* site = &self.tree.nodes[self.tree.site]
        cdef const Reach* reach = &self.prior.region.reach[variable]
        # A cut strays about half way to the next one that was scored.
        cdef double decay = reach.count / (reach.count + 2. * INFORMED_CUTS), best = 0
        cdef ScoredCut cut
        self.partition.sum_leaves(site, self.total)
        self.scanner.scan(self.partition.rows(site), self.total, variable, INFORMED_CUTS, out.key)
        out.menu = Menu(&out.examples[0], 0, 0)
        while self.scanner.n_cuts and out.menu.count < INFORMED_EXAMPLES:
            cut = self.scanner.take_best()
            best = best if out.menu.count else cut.score
            out.examples[out.menu.count] = ExampleRule(
                self.scanner.rule_at(variable, cut), reach.codes, exp(cut.score - best), decay
            )
            out.menu.weight += out.examples[out.menu.count].weight
            out.menu.count += 1

# The second step when order counts: in the rule a→b, neighbour i's vote is multiplied by
#
#   g = sequence_floor + (1 − sequence_floor) · side · 2^(−|gap| / sequence_half_life)
#
# where gap is how many of i's times b came after a, and side is sequence_lookback if gap < 0 and
# otherwise 1. Each antecedent's weight is put down at its age in i's history. One sweep towards
# the present sums them all, and one towards the past does so for the lookback.

ctypedef struct LinkChain:  # a slot's links, one after another
    double weight  # the antecedent's
    int64_t following  # 1 + the slot's next link, or 0


@cython.final
@cython.internal
cdef class SequenceScatter(MemoryOwner):
    cdef FormulaView formula
    cdef Voting voting
    cdef Neighbourhood near
    cdef int64_t* first_links  # by slot: 1 + its first link, or 0
    cdef LinkChain* chains  # by link
    cdef int64_t chain_capacity
    cdef double* pulls  # by age: Σ_a weight_a · 2^(−gap / half life); all 0 between neighbours
    cdef double* lookbacks  # by age: likewise, over the later antecedents

    def __cinit__(self, Voting voting):
        self.formula, self.voting, self.near = voting.formula, voting, voting.near
        cdef int64_t slots = self.formula.user_count + FIRST_NEIGHBOUR
        self.first_links = <int64_t*>self.allocate(slots, sizeof(int64_t))
        self.pulls = self.allocate_doubles(self.formula.age_count)
        self.lookbacks = self.allocate_doubles(self.formula.age_count)

    def __dealloc__(self):
        free(self.chains)

    cdef int64_t add_votes(self, double* totals) except -1 nogil:
        """Add the votes of the query just held to `totals`; return the number of additions."""
        cdef int64_t slot, additions = 0
        self.chain_links()
        for slot in range(FIRST_NEIGHBOUR, self.near.slot_count):
            if self.voting.weights[slot] > self.voting.least_weight:
                additions += self.add_neighbour(slot, totals)
        return additions

    cdef int chain_links(self) except -1 nogil:
        cdef const Antecedent* rule
        cdef int64_t antecedent, link
        grow_buffer(
            <void**>&self.chains, &self.chain_capacity, self.near.link_count, sizeof(LinkChain)
        )
        memset(self.first_links, 0, self.near.slot_count * sizeof(int64_t))
        for antecedent in range(self.near.antecedent_count):
            rule = self.near.antecedents + antecedent
            for link in range(rule.start, rule.end):
                self.chains[link].weight = rule.weight
                self.chains[link].following = self.first_links[self.near.links[link]]
                self.first_links[self.near.links[link]] = link + 1
        return 0

    cdef int64_t add_neighbour(self, int64_t slot, double* totals) noexcept nogil:
        cdef SparseRows targets = self.formula.targets
        cdef const int32_t* ages = self.formula.target_ages
        cdef double* pulls = self.pulls
        cdef int32_t user = self.near.users[slot], oldest = 0, age
        cdef int64_t entry, link = self.first_links[slot]
        cdef double pull = 0, vote, decay = self.formula.sequence_curve[1]
        cdef double floor_vote = self.formula.sequence_floor * self.voting.weights[slot]
        cdef double scale = (1 - self.formula.sequence_floor) * self.voting.vote_per_weight(slot)
        while link:
            age = self.near.link_ages[link - 1]
            pulls[age] += self.chains[link - 1].weight
            oldest, link = max(oldest, age), self.chains[link - 1].following
        cdef int32_t reach = self.look_back(user, oldest) if self.formula.sequence_lookback else -1
        for age in range(oldest, -1, -1):
            pull = pulls[age] = pull * decay + pulls[age]
            if pull < DBL_MIN:
                pull = 0  # subnormal numbers are slow
        for age in range(reach + 1):
            pulls[age] += self.lookbacks[age]
        for entry in range(targets.offsets[user], targets.offsets[user + 1]):
            vote = floor_vote + scale * pulls[ages[entry]]
            if targets.values:
                vote *= targets.values[entry]
            totals[targets.columns[entry]] += vote
        memset(pulls, 0, (max(oldest, reach) + 1) * sizeof(double))
        return targets.offsets[user + 1] - targets.offsets[user]

    cdef inline int32_t look_back(self, int32_t user, int32_t oldest) noexcept nogil:
        """Fill `lookbacks` from the weights just put down; return the last age filled."""
        cdef const int64_t* offsets = self.formula.targets.offsets
        cdef double pull = 0, decay = self.formula.sequence_curve[1]
        cdef int64_t entry
        cdef int32_t age
        for entry in range(offsets[user], offsets[user + 1]):
            oldest = max(oldest, self.formula.target_ages[entry])
        for age in range(oldest + 1):
            self.lookbacks[age] = pull * self.formula.sequence_lookback
            pull = (pull + self.pulls[age]) * decay
            if pull < DBL_MIN:
                pull = 0
        return oldest

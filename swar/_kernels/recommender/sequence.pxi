# The second step when order counts: in the rule a→b, neighbour i's vote is multiplied by
#
#   g = sequence_floor + (1 − sequence_floor) · side · 2^(−|gap| / sequence_half_life)
#
# where gap is how many of i's times b came after a, and side is sequence_lookback if gap < 0 and
# otherwise 1. Each antecedent's weight is put down at its age in i's history. One sweep towards
# the present sums them all, and one towards the past does so for the lookback. A bot that
# repeats a few items has far more ages than items, and its gaps are taken one by one instead.

cdef enum:
    MAX_PLAIN_SWEEP = 1024  # ages; no shorter sweep is worth avoiding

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
    cdef uint8_t* is_sparse  # by user: whether to take gaps one by one; NULL if for no one

    def __cinit__(self, Voting voting):
        self.formula, self.voting, self.near = voting.formula, voting, voting.near
        cdef int64_t slots = self.formula.user_count + FIRST_NEIGHBOUR
        self.first_links = <int64_t*>self.allocate(slots, sizeof(int64_t))
        self.pulls = self.allocate_doubles(self.formula.age_count)
        self.lookbacks = self.allocate_doubles(self.formula.age_count)
        if self.formula.age_count > MAX_PLAIN_SWEEP:
            self.is_sparse = <uint8_t*>self.allocate(self.formula.user_count, sizeof(uint8_t))
            self.mark_sparse_users()

    cdef void mark_sparse_users(self) noexcept nogil:
        """Those whose oldest age passes the number of pairs of their items."""
        cdef const int64_t* offsets = self.formula.targets.offsets
        cdef SparseRows holders = self.formula.holders
        cdef int64_t user, entry
        for entry in range(holders.offsets[holders.count]):
            self.mark_if_sparse(holders.columns[entry], self.formula.holder_ages[entry])
        for user in range(self.formula.user_count):
            for entry in range(offsets[user], offsets[user + 1]):
                self.mark_if_sparse(user, self.formula.target_ages[entry])

    cdef inline void mark_if_sparse(self, int64_t user, int64_t age) noexcept nogil:
        cdef int64_t items
        if age > MAX_PLAIN_SWEEP:
            items = row_codes(&self.formula.targets, user).count
            self.is_sparse[user] |= age > items * items

    def __dealloc__(self):
        free(self.chains)

    cdef int64_t add_votes(self, double* totals) except -1 nogil:
        """Add the votes of the query just held to `totals`; return the number of additions."""
        cdef int64_t slot, additions = 0
        self.chain_links()
        for slot in range(FIRST_NEIGHBOUR, self.near.slot_count):
            if self.voting.weights[slot] > self.voting.least_weight:
                if self.is_sparse != NULL and self.is_sparse[self.near.users[slot]]:
                    additions += self.add_by_gaps(slot, totals)
                else:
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

    cdef int64_t add_by_gaps(self, int64_t slot, double* totals) noexcept nogil:
        cdef SparseRows targets = self.formula.targets
        cdef const double* curve = self.formula.sequence_curve
        cdef int32_t user = self.near.users[slot], gap
        cdef int64_t entry, link
        cdef double pull, vote, floor = self.formula.sequence_floor
        for entry in range(targets.offsets[user], targets.offsets[user + 1]):
            pull, link = 0, self.first_links[slot]
            while link:
                gap = self.near.link_ages[link - 1] - self.formula.target_ages[entry]
                pull += self.chains[link - 1].weight * (
                    curve[gap] if gap >= 0 else self.formula.sequence_lookback * curve[-gap]
                )
                link = self.chains[link - 1].following
            vote = floor * self.voting.weights[slot]
            vote += (1 - floor) * self.voting.vote_per_weight(slot) * pull
            if targets.values:
                vote *= targets.values[entry]
            totals[targets.columns[entry]] += vote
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

# The first of the two steps: each neighbour's vote w_i, and each attribute's weight p_k.


@cython.final
@cython.internal
cdef class Voting(MemoryOwner):
    cdef FormulaView formula
    cdef Neighbourhood near
    cdef ItemsetFinder itemsets
    cdef Crowding crowding
    cdef Profile profile
    cdef Votes votes
    cdef double* weights  # by slot: w_i, before max_neighbors
    cdef double least_weight  # the neighbours who vote have more than this
    cdef Votes kept  # the memory of `votes` where some neighbours do not vote
    cdef int32_t* positions
    cdef int16_t* grades  # by neighbour
    cdef uint64_t* keys

    def __cinit__(self, FormulaView formula):
        cdef int64_t slots = formula.user_count + FIRST_NEIGHBOUR
        self.formula, self.near = formula, Neighbourhood(formula)
        if formula.max_antecedent > 1:
            self.itemsets = ItemsetFinder(self.near)
        self.weights = self.allocate_doubles(slots)
        self.kept.users = self.allocate_indices(slots)
        self.kept.weights = self.allocate_doubles(slots)
        self.positions = self.allocate_indices(slots + PACKING_SLACK)
        if formula.crowding_penalty:
            self.crowding = Crowding(formula)
        if formula.has_likeness:
            self.profile = Profile(formula)
        if formula.max_neighbors < formula.user_count:
            self.grades = <int16_t*>self.allocate(slots + GRADES_PER_STEP, sizeof(int16_t))
            self.keys = <uint64_t*>self.allocate(2 * slots, sizeof(uint64_t))

    cdef int hold(self, QueriesView queries, int64_t query) except -1 nogil:
        """Fill `votes` and `profile` for a query."""
        self.hold_before_crowding(queries, query)
        self.apply_crowding(queries)
        return 0

    cdef int hold_before_crowding(self, QueriesView queries, int64_t query) except -1 nogil:
        self.near.find(queries, query)
        if self.formula.max_antecedent > 1:
            self.itemsets.find()
        self.weigh_antecedents()
        self.weigh_neighbours()
        self.let_all_vote()
        if self.votes.count > self.formula.max_neighbors:
            self.keep_largest_votes(self.formula.max_neighbors)
        elif self.formula.crowding_penalty:
            self.keep_votes_above(0)  # a vote of 0 must not be rounded up
        if self.formula.crowding_penalty:
            self.votes.total = sum_all(self.votes.weights, self.votes.count)
        else:
            sum_votes(self.formula, &self.votes)
        self.votes.query = query
        if self.formula.has_likeness:
            self.profile.hold(queries, query)
        return 0

    cdef void apply_crowding(self, QueriesView queries) noexcept nogil:
        if self.formula.crowding_penalty:
            self.crowding.rescale(
                &self.votes, queries.taken(self.votes.query), self.near, self.weights
            )
            self.let_all_vote()
            self.keep_votes_above(0)
            sum_votes(self.formula, &self.votes)

    cdef void weigh_antecedents(self) noexcept nogil:
        """D_a = K + Σ_{i holds a} s_i; each holder's sum gains r_a support(a)^power / D_a."""
        cdef double* sums = self.near.sums
        cdef const int32_t* links
        cdef Antecedent* rule
        cdef double weight
        cdef int64_t antecedent, k, holders
        for antecedent in range(self.near.antecedent_count):
            rule = self.near.antecedents + antecedent
            links, holders = self.near.links + rule.start, rule.end - rule.start
            rule.denominator = (
                self.formula.adjustment + sum_at(self.near.similarities, links, holders)
            )
            weight = rule.recency / rule.size
            if self.formula.support_power != 0:
                weight *= pow(max(rule.support, 1), self.formula.support_power)
            if self.formula.divides:
                weight = weight / rule.denominator if rule.denominator > NEGLIGIBLE else 0
            rule.weight = weight
            for k in range(holders):
                sums[links[k]] += weight

    cdef void weigh_neighbours(self) noexcept nogil:
        """w_i = s_i |y_i|^−vote_penalty Σ_a r_a support(a)^support_power / D_a."""
        cdef const double* similarities = self.near.similarities
        cdef const double* sums = self.near.sums
        cdef double* weights = self.weights
        cdef int64_t slot, end = self.near.slot_count
        for slot in range(FIRST_NEIGHBOUR, end):
            weights[slot] = similarities[slot] * sums[slot]
        memset(self.near.sums, 0, end * sizeof(double))
        if self.formula.vote_scales:
            for slot in range(FIRST_NEIGHBOUR, end):
                weights[slot] *= self.formula.vote_scales[self.near.users[slot]]

    cdef inline double vote_per_weight(self, int64_t slot) noexcept nogil:
        """s_i |y_i|^−vote_penalty c_i^−crowding_penalty, or 0 for a neighbour who does not vote."""
        cdef double scale = self.weights[slot] > self.least_weight
        if self.formula.vote_scales:
            scale *= self.formula.vote_scales[self.near.users[slot]]
        if self.formula.crowding_penalty:
            scale *= self.crowding.factors[slot]
        return scale * self.near.similarities[slot]

    cdef void let_all_vote(self) noexcept nogil:
        self.votes.users = self.near.users + FIRST_NEIGHBOUR
        self.votes.weights = self.weights + FIRST_NEIGHBOUR
        self.votes.count, self.least_weight = self.near.slot_count - FIRST_NEIGHBOUR, 0

    cdef void keep_largest_votes(self, int64_t wanted) noexcept nogil:
        """Keep the `wanted` largest, and those that only rounding puts below the last of them."""
        cdef int grade = grade_of_largest(
            self.votes.weights, self.votes.count, wanted, self.grades
        )
        self.keep_votes_above(least_of_grade(grade) * (1 - 1e-6))
        cdef const double* weights = self.votes.weights
        cdef uint64_t* keys = self.keys
        cdef double next_grade = least_of_grade(grade + 1)
        cdef int64_t k, count = self.votes.count, undecided = 0
        if count <= wanted:
            return
        for k in range(count):
            keys[undecided] = score_key(weights[k], k)
            undecided += weights[k] < next_grade
        cdef uint64_t last = select_keys(
            keys, undecided, wanted - (count - undecided), keys + undecided
        )
        self.keep_votes_above(key_score(last) * (1 - 1e-7))

    cdef void keep_votes_above(self, double least) noexcept nogil:
        cdef Votes source = self.votes, kept = self.kept
        cdef int32_t* positions = self.positions
        cdef int64_t k, count = positions_above(source.weights, 0, source.count, least, positions)
        for k in range(count):
            kept.users[k] = source.users[positions[k]]
            kept.weights[k] = source.weights[positions[k]]
        self.votes.users, self.votes.weights = kept.users, kept.weights
        self.votes.count, self.least_weight = count, least

# The first of the two steps: each neighbour's vote w_i.

ctypedef struct Votes:  # one query's neighbours with w_i > 0
    int64_t query
    int64_t count
    int32_t* users
    double* weights
    double total  # Σ w_i
    double mass  # Σ w_i T_i


cdef inline double sum_at(const double* values, const int32_t* at, int64_t count) noexcept nogil:
    """Σ values[at[k]], in four chains so that no addition waits for the one before."""
    cdef double first = 0, second = 0, third = 0, fourth = 0
    while count >= 4:
        first += values[at[0]]
        second += values[at[1]]
        third += values[at[2]]
        fourth += values[at[3]]
        at += 4
        count -= 4
    while count:
        count -= 1
        first += values[at[count]]
    return (first + second) + (third + fourth)


@cython.final
@cython.internal
cdef class Voting(RuleScratch):
    cdef RuleFormula formula
    cdef Neighbourhood near
    cdef ItemsetFinder itemsets
    cdef Votes votes
    cdef double* weights  # by slot: w_i, before max_neighbors
    cdef double least_weight  # the neighbours who vote have at least this
    cdef uint64_t* keys

    def __cinit__(self, RuleFormula formula):
        cdef int64_t slots = formula.user_count + FIRST_NEIGHBOUR
        self.formula, self.near = formula, Neighbourhood(formula)
        if formula.max_antecedent > 1:
            self.itemsets = ItemsetFinder(self.near)
        self.weights = <double*>self.zeros(slots, sizeof(double))
        self.votes.users = <int32_t*>self.zeros(slots, sizeof(int32_t))
        self.votes.weights = <double*>self.zeros(slots, sizeof(double))
        if formula.max_neighbors < formula.user_count:
            self.keys = <uint64_t*>self.zeros(2 * slots, sizeof(uint64_t))

    cdef int hold(self, RuleQueries queries, int64_t query) except -1 nogil:
        """Fill `votes` for a query."""
        self.near.find(queries, query)
        if self.formula.max_antecedent > 1:
            self.itemsets.find()
        self.weigh_antecedents()
        self.weigh_neighbours()
        self.collect_votes()
        self.votes.query = query
        return 0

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
        """s_i |y_i|^−vote_penalty, or 0 for a neighbour who does not vote."""
        cdef double scale = self.weights[slot] > self.least_weight
        if self.formula.vote_scales:
            scale *= self.formula.vote_scales[self.near.users[slot]]
        return scale * self.near.similarities[slot]

    cdef double last_kept_weight(self) noexcept nogil:
        """The `max_neighbors`-th largest weight, less what rounding may take from its equals."""
        cdef const double* weights = self.weights + FIRST_NEIGHBOUR
        cdef int64_t k, count = self.near.slot_count - FIRST_NEIGHBOUR
        if count <= self.formula.max_neighbors:
            return 0
        for k in range(count):
            self.keys[k] = score_key(weights[k], k)
        cdef uint64_t last = select_keys(
            self.keys, count, self.formula.max_neighbors, self.keys + count
        )
        return key_score(last) * (1 - 1e-7)

    cdef void collect_votes(self) noexcept nogil:
        cdef const int32_t* users = self.near.users
        cdef const double* weights = self.weights
        cdef Votes votes = self.votes
        cdef double least = self.last_kept_weight()
        cdef int64_t slot, k
        votes.count, votes.total, votes.mass = 0, 0, 0
        for slot in range(FIRST_NEIGHBOUR, self.near.slot_count):
            votes.users[votes.count], votes.weights[votes.count] = users[slot], weights[slot]
            votes.count += weights[slot] > least
        for k in range(votes.count):
            votes.total += votes.weights[k]
        if self.formula.base_rates:
            for k in range(votes.count):
                votes.mass += votes.weights[k] * self.formula.user_masses[votes.users[k]]
        self.votes, self.least_weight = votes, least

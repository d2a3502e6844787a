# One query's votes, and the loops that add them up.

cdef enum:
    ITEMS_PER_REVISIT = 8  # scanning this many totals costs as much as revisiting one

ctypedef struct Votes:  # the neighbours of one query who vote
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


cdef inline double sum_all(const double* values, int64_t count) noexcept nogil:
    cdef double chains[8]
    cdef double total = 0
    cdef int64_t k
    memset(chains, 0, sizeof(chains))
    while count >= 8:
        for k in range(8):
            chains[k] += values[k]
        values += 8
        count -= 8
    for k in range(8):
        total += chains[k] + (values[k] if k < count else 0)
    return total


cdef inline void sum_votes(FormulaView formula, Votes* votes) noexcept nogil:
    cdef double mass = 0
    cdef int64_t k
    if formula.scaling.base_rates:
        for k in range(votes.count):
            mass += votes.weights[k] * formula.user_masses[votes.users[k]]
    votes.total, votes.mass = sum_all(votes.weights, votes.count), mass


cdef inline int32_t rounded_up(double weight, double per_unit) noexcept nogil:
    return <int32_t>(weight * per_unit) + 1


cdef inline void clear_at(double* totals, CodeList used) noexcept nogil:
    cdef int64_t k
    for k in range(used.count):
        totals[used.codes[k]] = 0


cdef int64_t count_entries(const SparseRows* rows, const Votes* votes) noexcept nogil:
    cdef int64_t k, entries = 0
    for k in range(votes.count):
        entries += row_codes(rows, votes.users[k]).count
    return entries


cdef int64_t add_votes(const SparseRows* rows, const Votes* votes, double* totals) noexcept nogil:
    """totals[b] += w_i t_ib over the voters' rows; returns the number of additions."""
    cdef SparseRows targets = rows[0]
    cdef int64_t k, entry, start, end, additions = 0
    cdef double weight
    for k in range(votes.count):
        prefetch_rows(&targets, votes.users, k, votes.count)
        start, end = targets.offsets[votes.users[k]], targets.offsets[votes.users[k] + 1]
        weight = votes.weights[k]
        additions += end - start
        if targets.values:
            for entry in range(start, end):
                totals[targets.columns[entry]] += weight * targets.values[entry]
        else:
            for entry in range(start, end):
                totals[targets.columns[entry]] += weight
    return additions

# Totals for a catalogue that outgrows the processor's cache.
#
# The popular items keep their own totals, and the others are folded into shared ones. A shared
# total bounds each of its items, so a second walk adds up only those that may reach the list.

cdef enum:
    UNFOLDED_ITEMS = 1 << 13
    SHARED_TOTALS = 1 << 15  # they lie before item 0's total
    MIN_FOLDED_CATALOGUE = 1 << 18


cdef inline int64_t folded_place(int64_t item) noexcept nogil:
    """Without a branch, which would be guessed wrong half of the time."""
    cdef int64_t shared = item | -<int64_t>SHARED_TOTALS
    return shared ^ ((shared ^ item) & -<int64_t>(item < UNFOLDED_ITEMS))


cdef void add_folded_votes(
    const SparseRows* rows, const Votes* votes, double* totals
) noexcept nogil:
    cdef SparseRows targets = rows[0]
    cdef int64_t k, entry
    cdef double weight
    for k in range(votes.count):
        prefetch_rows(&targets, votes.users, k, votes.count)
        weight = votes.weights[k]
        for entry in range(targets.offsets[votes.users[k]], targets.offsets[votes.users[k] + 1]):
            totals[folded_place(targets.columns[entry])] += (
                weight * targets.values[entry] if targets.values else weight
            )


cdef int64_t unfold_votes(
    const SparseRows* rows, const Votes* votes, double cutoff, double* totals, int32_t* items_out
) noexcept nogil:
    """List the items whose shared total passes the cutoff, and give them their own totals."""
    cdef SparseRows targets = rows[0]
    cdef double* shared = totals - <int64_t>SHARED_TOTALS
    cdef uint8_t passes[SHARED_TOTALS]  # small enough for the first cache
    cdef int64_t k, entry, count = 0
    cdef uint32_t item
    cdef double vote
    memset(passes, 0, sizeof(passes))
    for k in range(positions_above(shared, 0, SHARED_TOTALS, cutoff, items_out)):
        passes[items_out[k]] = True
    memset(shared, 0, SHARED_TOTALS * sizeof(double))
    for k in range(votes.count):
        prefetch_rows(&targets, votes.users, k, votes.count)
        for entry in range(targets.offsets[votes.users[k]], targets.offsets[votes.users[k] + 1]):
            item = targets.columns[entry]
            if passes[item % SHARED_TOTALS] and item >= UNFOLDED_ITEMS:
                vote = votes.weights[k] * (targets.values[entry] if targets.values else 1)
                items_out[count] = item
                count += totals[item] == 0 and vote > 0
                totals[item] += vote
    return count

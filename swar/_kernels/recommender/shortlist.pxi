# The best keys among those offered, kept in a buffer that is thinned whenever it fills.

ctypedef struct Shortlist:
    uint64_t* keys  # room for `capacity`
    uint64_t* spare  # as much again; may be shared
    int64_t count, wanted, capacity
    uint64_t floor  # every key that was refused or dropped is at most this


cdef inline void clear_shortlist(Shortlist* best, int64_t wanted) noexcept nogil:
    best.count, best.wanted, best.capacity = 0, wanted, shortlist_capacity(wanted)
    best.floor = POSITION_MASK  # the largest key of a score of 0


cdef inline int64_t shortlist_capacity(int64_t wanted) noexcept nogil:
    return 2 * wanted + 32


cdef inline void thin_shortlist(Shortlist* best) noexcept nogil:
    if best.count > best.wanted:
        best.floor = select_keys(best.keys, best.count, best.wanted, best.spare)
        best.count = best.wanted


cdef inline void offer_score(Shortlist* best, double score, int64_t position) noexcept nogil:
    """Offer a score of 0 or more."""
    cdef uint64_t key = score_key(score, position)
    best.keys[best.count] = key
    best.count += key > best.floor
    if best.count == best.capacity:
        thin_shortlist(best)


cdef void sort_shortlist(Shortlist* best) noexcept nogil:
    if best.count > best.wanted + best.wanted // 4:  # a few more are quicker sorted than dropped
        thin_shortlist(best)
    sort_keys(best.keys, best.count, best.spare)
    best.count = min(best.count, best.wanted)

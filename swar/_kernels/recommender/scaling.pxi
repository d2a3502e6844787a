# From an item's total, Σ_i w_i t_ib, to its score.

cdef double CANCELLATION = 1e-12  # a difference this small beside its terms is rounding error

cdef enum:
    CEILING_BLOCK = 64

ITEMS_PER_CEILING = CEILING_BLOCK


cdef inline double scale_of(const Scaling* scaling, int32_t item) noexcept nogil:
    return scaling.scales[item] if scaling.scales else 1.0


cdef inline double scaled(
    const Scaling* scaling, int32_t item, double total, double mass
) noexcept nogil:
    """score(b), where mass = Σ_i w_i T_i."""
    cdef double excess = total
    if scaling.base_rates:
        excess -= mass * scaling.base_rates[item]
        if excess <= CANCELLATION * total:
            return 0
    return excess * scale_of(scaling, item)


cdef inline double total_per_score(
    const Scaling* scaling, int32_t first, int32_t last
) noexcept nogil:
    """No item in [first, last) reaches or ties a score with a total of this times the score."""
    cdef double ceiling = 0 if scaling.scales else 1
    cdef int64_t block
    if scaling.scales:
        for block in range(first // CEILING_BLOCK, (last - 1) // CEILING_BLOCK + 1):
            ceiling = max(ceiling, scaling.ceilings[block])
    return (1 - 1e-6) / ceiling

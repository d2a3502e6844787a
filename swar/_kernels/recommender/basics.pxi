# What the recommender's kernels share: C declarations, sparse rows and growing buffers.

cimport cython
from cpython.exc cimport PyErr_CheckSignals
from libc.float cimport DBL_MIN
from libc.math cimport INFINITY, exp2, fabs, pow, sqrt
from libc.stdint cimport (
    INT32_MAX, UINT16_MAX, UINT32_MAX, UINT64_MAX, int16_t, int32_t, int64_t, uint8_t, uint16_t,
    uint32_t, uint64_t,
)
from libc.stdlib cimport free, qsort, realloc
from libc.string cimport memcpy, memset

cdef extern from "simd/votes.h" nogil:
    enum:
        QUERY_LANES
        PACKING_SLACK

    ctypedef struct SparseRows:
        const int64_t* offsets
        const int32_t* columns
        const double* values
        int64_t count

    ctypedef struct QueryLanes:
        uint16_t lane[QUERY_LANES]

    ctypedef struct LaneScores:
        float lane[QUERY_LANES]

    ctypedef struct LaneHit:
        int32_t item
        uint16_t lane
        uint16_t sum

    int lowest_set_bit(uint64_t mask)
    void prefetch_line(const void* address)
    void prefetch_entries(const SparseRows* rows, int64_t first)
    void prefetch_row(const SparseRows* rows, int64_t row)
    void prefetch_rows(const SparseRows* rows, const int32_t* users, int64_t at, int64_t count)
    void add_lane_votes(
        const SparseRows* targets, const int32_t* users, QueryLanes* votes, int64_t count,
        QueryLanes* sums,
    )
    void average_lanes(
        const SparseRows* rows, const float* scales, const int32_t* users, int64_t count,
        const QueryLanes* sums, LaneScores* means_out,
    )
    void raise_leaders(
        const QueryLanes* sums, const LaneScores* masses, float base_rate, float scale,
        LaneScores* leaders,
    )
    LaneScores rank_leaders(const LaneScores* leaders, int count, int wanted)
    int64_t drain_lanes(
        QueryLanes* sums, int32_t first, int32_t last, const QueryLanes* cutoffs, LaneHit* hits_out
    )

cdef extern from "simd/lane_blend.h" nogil:
    enum:
        WHOLE_SHARE

    ctypedef struct Scaling:
        const double* scales
        const double* ceilings
        const double* base_rates

    ctypedef struct LaneTerm:
        QueryLanes* sums
        int64_t count
        Scaling scaling
        double per_scale
        LaneScores masses
        QueryLanes caps, stretches

    ctypedef struct BlendWeights:
        const int32_t* classes
        const double* boosts
        double per_boost
        QueryLanes rules, lift, attributes

    void find_lane_peaks(const LaneTerm* term, int width, LaneScores* peaks_out)
    void scale_lanes(const LaneTerm* term, const LaneScores* factors)
    void weigh_lane_rows(
        const SparseRows* rows, const uint16_t* shortfalls, const QueryLanes* votes,
        QueryLanes* sums_out,
    )
    void blend_lanes(LaneTerm rules, LaneTerm likeness, BlendWeights weights)

cdef extern from "simd/largest.h" nogil:
    enum:
        GRADES_PER_STEP

    void block_peaks(const double* values, int64_t blocks, int width, double* out)
    void divide_by_largest(double* values, int64_t count)
    double least_of_grade(uint64_t grade)
    int grade_of_largest(const double* values, int64_t count, int64_t wanted, int16_t* grades)
    int64_t positions_above(
        const double* values, int32_t first, int32_t last, double cutoff, int32_t* positions_out
    )

cdef extern from "simd/powers.h" nogil:
    void raise_all(double* values, int64_t count, double power)

ctypedef struct CodeList:
    const int32_t* codes
    int64_t count


# These borrow an array's memory, so its owner must outlive the pointer. None or empty is NULL.

cdef const double* borrow_reals(const double[::1] array) noexcept:
    return &array[0] if array is not None and array.shape[0] else NULL


cdef const int32_t* borrow_codes(const int32_t[::1] array) noexcept:
    return &array[0] if array is not None and array.shape[0] else NULL


cdef SparseRows borrow_rows(rows) except *:
    """The C view of a `swar._index.rows.Rows`, or a view of no rows for None."""
    if rows is None:
        return SparseRows(NULL, NULL, NULL, 0)
    cdef const int64_t[::1] offsets = rows.offsets
    return SparseRows(
        &offsets[0], borrow_codes(rows.columns), borrow_reals(rows.values), offsets.shape[0] - 1
    )


cdef inline CodeList row_codes(const SparseRows* rows, int64_t row) noexcept nogil:
    """A row's columns. A row that does not exist is empty."""
    cdef CodeList found
    found.codes, found.count = NULL, 0
    if 0 <= row < rows.count and rows.columns != NULL:
        found.codes = rows.columns + rows.offsets[row]
        found.count = rows.offsets[row + 1] - rows.offsets[row]
    return found


cdef inline double age_fade(
    const SparseRows* rows, int64_t row, int64_t k, double half_life
) noexcept nogil:
    """2^(−age / half_life) for a row's k-th entry. It is 1 without ages or a half-life."""
    if rows.values == NULL or half_life == 0:
        return 1
    return exp2(-rows.values[rows.offsets[row] + k] / half_life)


cdef int grow_buffer(void** buffer, int64_t* capacity, int64_t needed, size_t size) except -1 nogil:
    """Make room for `needed` elements of `size` bytes, keeping the contents."""
    if needed <= capacity[0]:
        return 0
    needed += needed // 2
    cdef void* grown = realloc(buffer[0], needed * size)
    if grown == NULL:
        with gil:
            raise MemoryError(f"could not allocate {needed * size:,} bytes for a query")
    buffer[0], capacity[0] = grown, needed
    return 0

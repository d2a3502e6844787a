# The vector loops' declarations, and draws from continuous distributions.

from libc.math cimport cos, erfc
from libc.stddef cimport ptrdiff_t
from libc.stdint cimport int8_t

cdef extern from "simd/sum_kernels.h" nogil:
    enum:
        ROW_GROUP
        SUM_TILE
        Z_STEPS
        SLOT_FLOATS
        SLOT_COPIES
        SUM_SQUARES
        SUM_POISSON
        SUM_POWER
        SUM_LOGISTIC

    ctypedef struct SumRows:
        ptrdiff_t count
        float* eta
        float* first
        float* second
        uint8_t* codes[2]
        int8_t* z[2]

    ctypedef struct SumLikelihood:
        int kind
        float alpha
        float beta

    ctypedef struct LeafSums:
        double h
        double r
        double hz
        double rz
        double hzz

    ctypedef struct LeafPrecisions:
        double level
        double slope
        double has_slope

    ctypedef struct LeafPosterior:
        double level
        double level_precision
        double center
        double slope
        double slope_precision
        double quadratic

    ctypedef struct CutScores:
        double* quadratic
        double* weight

    ctypedef struct LeafValues:
        int count
        uint8_t* node
        float* level
        float* slope

    ctypedef struct SumTile:
        float* values
        float* pairs
        float* rises

    ctypedef struct ZPowers:
        pass

    void route_sum_rows(
        uint8_t* nodes, const uint8_t* codes, ptrdiff_t count, const uint64_t* left_codes,
        int node, int left, int right,
    )
    ptrdiff_t pack_sum_rows(const uint8_t* nodes, const SumRows* source, const SumRows* packed)
    void unpack_sum_steps(const uint8_t* nodes, ptrdiff_t count, const float* steps, float* eta)
    void tabulate_z_powers(ZPowers* powers)
    void add_rows_to_slots(
        const SumRows* rows, ptrdiff_t start, int count, const float* pairs, const ZPowers* powers,
        int copies, float** slots,
    )
    void leaf_values_at(
        const LeafValues* leaves, const uint8_t* nodes, const int8_t* z, int count, float* values
    )
    void step_between(float* old, const float* now, int count)
    double expand_likelihood(
        SumLikelihood form, const SumRows* rows, ptrdiff_t start, int count, const float* step,
        float damping, SumTile* tile,
    )
    void drain_slots(float* slots, int n_codes, int copies, double scale, double* sums)
    LeafPosterior leaf_posterior(LeafSums sums, LeafPrecisions prior)
    LeafSums sums_left_of(const CutScores* cuts, int cut)
    LeafSums sums_less(LeafSums whole, LeafSums part)
    void score_cuts(
        const double* sums, const uint8_t* order, int count, LeafPrecisions prior, CutScores* cuts
    )
    double weigh_cuts(CutScores* cuts, int n_cuts)
    void add_leaf_values(
        const uint8_t* nodes, const double* z, double level, double slope, int count, double* totals
    )


cdef inline double draw_exponential(RandomStream random) noexcept nogil:
    return -log(1 - random.uniform())


cdef inline double draw_normal(RandomStream random) noexcept nogil:
    cdef double radius = sqrt(2 * draw_exponential(random))
    return radius * cos(2 * M_PI * random.uniform())


cdef double draw_normal_above(RandomStream random, double bound) noexcept nogil:
    """In the tail, by Robert's (1995) rejection from an exponential."""
    cdef double value, rate = (bound + sqrt(bound * bound + 4)) / 2
    while bound < 0:
        value = draw_normal(random)
        if value >= bound:
            return value
    while True:
        value = bound + draw_exponential(random) / rate
        if not (value - rate) * (value - rate) / 2 > draw_exponential(random):
            return value


cdef double draw_gamma(RandomStream random, double shape) noexcept nogil:
    """Marsaglia and Tsang (2000)."""
    cdef double d = shape + (shape < 1) - 1. / 3, normal, cube
    while True:
        normal = draw_normal(random)
        cube = (1 + normal / sqrt(9 * d)) ** 3
        if cube > 0 and random.accepts(normal * normal / 2 + d * (1 - cube + log(cube))):
            return d * cube * (exp(-draw_exponential(random) / shape) if shape < 1 else 1)


cdef int draw_by_running_sum(RandomStream random, const double* sums, int count) noexcept nogil:
    cdef double point = random.uniform() * sums[count - 1]
    cdef int low = 0, high = count - 1, middle
    while low < high:
        middle = (low + high) // 2
        if point < sums[middle]:
            high = middle
        else:
            low = middle + 1
    return low


cdef inline double log_normal_cdf(double x) noexcept nogil:
    if x > 6:
        return 0
    if x > -30:
        return log(erfc(-x / sqrt(2)) / 2)
    return -x * x / 2 - log(-x * sqrt(2 * M_PI)) - 1 / (x * x)


cdef inline double log_add(double first, double second) noexcept nogil:
    if second == -INFINITY:
        return first
    return max(first, second) + log1p(exp(-fabs(first - second)))

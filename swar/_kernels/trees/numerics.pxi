# The vector loops' declarations, triangular solves and the gamma function.

cdef extern from "simd/leaf_kernels.h" nogil:
    enum:
        TILE_ROWS
        WIDEST_LANES
        GLM_BINOMIAL
        GLM_POISSON
        GLM_NEGATIVE_BINOMIAL
        GLM_GAMMA
        GLM_TWEEDIE

    ctypedef struct RowTile:
        int count
        int n_terms
        const double** row
        double* response
        double* weight
        double* predictor
        double* slope
        double* curvature
        double* weighted_rows

    ctypedef struct Factored:
        double log_determinant
        double quadratic

    ctypedef struct LeafKernels:
        void (*add_predictor)(RowTile*, const double*) noexcept nogil
        double (*glm_terms)(RowTile*, int, double, double, int) noexcept nogil
        void (*exponentiate)(double*, int) noexcept nogil
        void (*add_gradient)(const RowTile*, double*) noexcept nogil
        void (*add_gram)(const RowTile*, double*) noexcept nogil
        void (*add_scaled)(double*, const double*, double, const double*, int) noexcept nogil
        Factored (*factor_system)(const double*, const double*, int, double*) noexcept nogil

    int padded_width(int n)
    int system_size(int n)
    int factor_size(int n)
    void prefetch_doubles(const double* start, int count)
    const LeafKernels* active_leaf_kernels()


cdef double solve_factored(const double* factor, int n, double* vector) noexcept nogil:
    """Replace g with A⁻¹g, given factor_system's output for A. Returns g'A⁻¹g."""
    cdef int width = padded_width(n), i, k
    cdef const double* row
    cdef double value, quadratic = 0
    for k in range(n):
        row = factor + (k + 1) * width
        value = vector[k] * factor[k]
        quadratic += value * vector[k]
        for i in range(k + 1, n):
            vector[i] -= value * row[i]
    for k in range(n - 1, -1, -1):
        value = vector[k] * factor[k]
        vector[k] = value
        for i in range(k):
            vector[i] -= value * factor[(i + 1) * width + k]
    return quadratic


cdef struct LogGamma:
    double value
    double digamma
    double trigamma


cdef inline LogGamma log_gamma(double x) noexcept nogil:
    """log Γ(x) and two derivatives, by Stirling's series. C's lgamma is not thread-safe."""
    cdef LogGamma result = LogGamma(0, 0, 0)
    cdef double product = 1
    while x < 16:
        product *= x
        result.digamma -= 1 / x
        result.trigamma += 1 / (x * x)
        x += 1
    cdef double log_x = log(x), r = 1 / x, s = r * r
    result.value = (x - 0.5) * log_x - x + 0.5 * log(2 * M_PI) - log(product)
    result.value += r * (1. / 12 - s * (1. / 360 - s * (1. / 1260 - s / 1680)))
    result.digamma += log_x - r / 2 - s * (1. / 12 - s * (1. / 120 - s * (1. / 252 - s / 240)))
    result.trigamma += r + s / 2 + r * s * (1. / 6 - s * (1. / 30 - s * (1. / 42 - s / 30)))
    return result

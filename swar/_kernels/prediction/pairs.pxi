# A leaf's linear predictor and its variance, for listed pairs of a leaf and a row.

from cython.view cimport array as predict_array
from libc.stdint cimport int32_t


def predict_pairs(
    const int32_t[::1] leaves, const int32_t[::1] rows, const double[:, ::1] regressors, fits,
    bint extrapolate, double[:, ::1] predictors_out, double[::1] variances_out,
):
    """Write xᵀβ for each output and, unless `variances_out` is None, xᵀΣx for the first.

    `fits` is treed's Leaves, and x is 1 followed by the row's regressors, clipped to the leaf's.
    """
    cdef const double[:, :, ::1] coefficients = fits.coefficients
    cdef const double[:, :, :, ::1] covariance = fits.covariance
    cdef const double[:, ::1] lower = fits.lower
    cdef const double[:, ::1] upper = fits.upper
    cdef Py_ssize_t pair, leaf, output, term, n_terms = coefficients.shape[2]
    cdef double[::1] x = predict_array((n_terms,), 8, "d")
    cdef bint with_variances = variances_out is not None
    with nogil:
        x[0] = 1
        for pair in range(leaves.shape[0]):
            leaf = leaves[pair]
            for term in range(n_terms - 1):
                x[term + 1] = regressors[rows[pair], term]
                if not extrapolate:
                    x[term + 1] = min(max(x[term + 1], lower[leaf, term]), upper[leaf, term])
            for output in range(coefficients.shape[1]):
                predictors_out[pair, output] = pair_dot(
                    &coefficients[leaf, output, 0], &x[0], n_terms
                )
            if with_variances:
                variances_out[pair] = pair_quadratic(&covariance[leaf, 0, 0, 0], &x[0], n_terms)


cdef inline double pair_dot(const double *a, const double *b, Py_ssize_t length) noexcept nogil:
    cdef double total = 0
    cdef Py_ssize_t at
    for at in range(length):
        total += a[at] * b[at]
    return total


cdef inline double pair_quadratic(
    const double *symmetric, const double *x, Py_ssize_t size
) noexcept nogil:
    cdef double total = 0
    cdef const double *row
    cdef Py_ssize_t at
    for at in range(size):
        row = symmetric + at * size
        total += x[at] * (2 * pair_dot(row, x, at) + row[at] * x[at])
    return total

# The mean response, averaged over the regions that hold each row.

cimport cython
from cython.view cimport array as predict_array
from libc.math cimport exp
from libc.stdint cimport int32_t, uint8_t

cdef extern from "simd/leaf_predictor.h" nogil:
    ctypedef struct PredictLeaf:
        const double *coefficients
        const double *lower
        const double *upper
        Py_ssize_t n_terms

    void predict_leaf(
        const PredictLeaf *leaf, const double *terms, const int32_t *rows, int n_rows,
        double *predictors_out,
    )

cdef enum PredictLink:
    PREDICT_IDENTITY
    PREDICT_LOG
    PREDICT_LOGIT
    PREDICT_SOFTMAX

cdef tuple PREDICT_LINK_NAMES = ("identity", "log", "logit", "softmax")


@cython.final
cdef class RegionAverager:
    """Each region's GLM and its share of the average. It serves one thread.

    `coefficients` is (regions, outputs, terms), and `lower` and `upper` are (regions, terms).
    The intercept is a term like any other, and the terms are padded to a multiple of 8.
    """

    cdef PredictLink link
    cdef const double[::1] shares
    cdef const double[:, :, ::1] coefficients
    cdef const double[:, ::1] lower
    cdef const double[:, ::1] upper
    cdef double[:, ::1] predictors  # (outputs, rows of one region and batch)

    def __init__(self, link, shares, coefficients, lower, upper):
        self.link = <PredictLink><int>PREDICT_LINK_NAMES.index(link)
        self.shares = shares
        self.coefficients = coefficients
        self.lower = lower
        self.upper = upper
        self.predictors = predict_array((self.coefficients.shape[1], PREDICT_BATCH), 8, "d")

    def add_means(
        self, RowRouter router not None, const double[:, ::1] terms, const double[::1] offset,
        double[:, ::1] means_out, const uint8_t[::1] stop,
    ):
        """Add the weighted mean responses of the router's rows to `means_out` (rows, outputs)."""
        cdef const volatile uint8_t *stopped = &stop[0]
        cdef int32_t rows[PREDICT_BATCH]
        cdef Py_ssize_t region, first = 0
        cdef int n_rows
        with nogil:
            while first < terms.shape[0] and not stopped[0]:
                router.start_batch(first)
                for region in range(self.shares.shape[0]):
                    n_rows = router.rows_in(region, rows)
                    if n_rows == 0 or stopped[0]:
                        continue
                    self.find_predictors(region, &terms[first, 0], rows, n_rows)
                    if self.link == PREDICT_SOFTMAX:
                        self.add_softmax(self.shares[region], rows, n_rows, &means_out[first, 0])
                    else:
                        self.add_inverse_link(
                            self.shares[region], &offset[first], rows, n_rows, &means_out[first, 0]
                        )
                first += PREDICT_BATCH

    cdef void find_predictors(
        self, Py_ssize_t region, const double *terms, const int32_t *rows, int n_rows
    ) noexcept nogil:
        cdef PredictLeaf leaf
        cdef Py_ssize_t output
        leaf.lower = &self.lower[region, 0]
        leaf.upper = &self.upper[region, 0]
        leaf.n_terms = self.coefficients.shape[2]
        for output in range(self.coefficients.shape[1]):
            leaf.coefficients = &self.coefficients[region, output, 0]
            predict_leaf(&leaf, terms, rows, n_rows, &self.predictors[output, 0])

    cdef void add_inverse_link(
        self, double share, const double *offset, const int32_t *rows, int n_rows,
        double *means_out,
    ) noexcept nogil:
        cdef double predictor
        cdef int at
        for at in range(n_rows):
            predictor = self.predictors[0, at] + offset[rows[at]]
            if self.link == PREDICT_IDENTITY:
                means_out[rows[at]] += share * predictor
            elif self.link == PREDICT_LOG:
                means_out[rows[at]] += share * exp(predictor)
            else:
                means_out[rows[at]] += share / (1 + exp(-predictor))

    cdef void add_softmax(
        self, double share, const int32_t *rows, int n_rows, double *means_out
    ) noexcept nogil:
        cdef Py_ssize_t output, n_outputs = self.predictors.shape[0]
        cdef double largest, total
        cdef int at
        for at in range(n_rows):
            largest = self.predictors[0, at]
            for output in range(1, n_outputs):
                largest = max(largest, self.predictors[output, at])
            total = 0
            for output in range(n_outputs):
                self.predictors[output, at] = exp(self.predictors[output, at] - largest)
                total += self.predictors[output, at]
            for output in range(n_outputs):
                means_out[rows[at] * n_outputs + output] += (
                    share / total * self.predictors[output, at]
                )

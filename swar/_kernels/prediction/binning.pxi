# Numbers to the bytes that trees split on.

from libc.math cimport INFINITY
from libc.stdint cimport uint8_t

cdef enum:
    PREDICT_CODES = 256  # the last one marks a missing value


def bin_values(const double[::1] values, const double[::1] cuts, uint8_t[::1] codes_out):
    """Count the cuts below each value. There are at most 254 cuts, in rising order."""
    cdef double padded[PREDICT_CODES]
    cdef Py_ssize_t row
    cdef int code, halving, step
    cdef double value
    with nogil:
        for code in range(PREDICT_CODES):
            padded[code] = cuts[code] if code < cuts.shape[0] else INFINITY
        for row in range(values.shape[0]):
            value = values[row]
            code = 0
            for halving in range(8):  # a binary search with no branch to mispredict
                step = (PREDICT_CODES // 2) >> halving
                code += step * (padded[code + step - 1] < value)
            codes_out[row] = code if value == value else PREDICT_CODES - 1

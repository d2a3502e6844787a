# How far two trees agree on which rows belong together.

from libc.stdint cimport int32_t


def count_shared_pairs(
    const int32_t[::1] leaves, const int32_t[:, ::1] other_leaves, const double[::1] weights,
    double[:, ::1] contingency, double[::1] pairs_out,
):
    """For each other tree, the ordered pairs of rows that are together in it and in this tree.

    That is the sum of squares of their contingency table. `contingency` is scratch space with a
    row and a column for each leaf id, and is all zeros before and after.
    """
    cdef Py_ssize_t other, row
    cdef double *cell
    cdef double pairs
    with nogil:
        for other in range(other_leaves.shape[0]):
            for row in range(leaves.shape[0]):
                contingency[leaves[row], other_leaves[other, row]] += weights[row]
            pairs = 0
            for row in range(leaves.shape[0]):
                cell = &contingency[leaves[row], other_leaves[other, row]]
                pairs += cell[0] * cell[0]
                cell[0] = 0
            pairs_out[other] = pairs

# Which rows lie in which leaf, for many trees at once.
#
# Rows go in batches, as sets of bits. Each distinct rule is evaluated once for a batch, and a
# region (a leaf with the path to it) is the intersection of its rules' sets.

cimport cython
from cython.view cimport array as predict_array
from libc.stdint cimport int32_t, int64_t, uint8_t, uint64_t
from libc.string cimport memset

cdef extern from "simd/leaf_predictor.h" nogil:
    int predict_lowest_bit(uint64_t word)

cdef enum:
    PREDICT_WORDS = 8
    PREDICT_BATCH = 512  # rows: 64 for each word


@cython.final
cdef class RowRouter:
    """Routes the rows of `codes` (variables, rows) to regions. It serves one thread.

    Rules are sorted by variable. A rule's edges are the codes c at which "c goes left" differs
    from "c + 1 goes left". A path's step is 2 · rule + 1 if it goes right, 2 · rule if it goes
    left, and −1 after the path's end.
    """

    cdef const uint8_t[:, ::1] codes
    cdef const int64_t[::1] rule_starts
    cdef const int64_t[::1] edge_starts
    cdef const uint8_t[::1] edges
    cdef const int32_t[:, ::1] paths
    cdef uint64_t[:, ::1] going_left
    cdef uint64_t in_batch[PREDICT_WORDS]

    def __init__(self, codes, rule_starts, edge_starts, edges, paths):
        self.codes = codes
        self.rule_starts = rule_starts
        self.edge_starts = edge_starts
        self.edges = edges
        self.paths = paths
        self.going_left = predict_array((len(edge_starts), PREDICT_WORDS), 8, "Q")

    def list_members(self, int32_t[::1] regions_out, int32_t[::1] rows_out):
        """Write each (region, row) pair, as far as there is room, and return their number."""
        cdef int32_t rows[PREDICT_BATCH]
        cdef Py_ssize_t region, first = 0, n_pairs = 0
        cdef int at
        with nogil:
            while first < self.codes.shape[1]:
                self.start_batch(first)
                for region in range(self.paths.shape[0]):
                    for at in range(min(self.rows_in(region, rows), rows_out.shape[0] - n_pairs)):
                        regions_out[n_pairs] = <int32_t>region
                        rows_out[n_pairs] = <int32_t>first + rows[at]
                        n_pairs += 1
                first += PREDICT_BATCH
        return n_pairs

    cdef void start_batch(self, Py_ssize_t first) noexcept nogil:
        """Evaluate every rule on the batch that starts at row `first`."""
        cdef int n_rows = min(PREDICT_BATCH, self.codes.shape[1] - first)
        cdef Py_ssize_t variable
        cdef int row
        memset(self.in_batch, 0, sizeof(self.in_batch))
        for row in range(n_rows):
            self.in_batch[row >> 6] |= <uint64_t>1 << (row & 63)
        for variable in range(self.codes.shape[0]):
            if self.rule_starts[variable] < self.rule_starts[variable + 1]:
                self.evaluate_rules(variable, &self.codes[variable, first], n_rows)

    cdef void evaluate_rules(
        self, Py_ssize_t variable, const uint8_t *codes, int n_rows
    ) noexcept nogil:
        """The rows that go left are the symmetric difference of {code ≤ c} over the edges c."""
        cdef uint64_t at_most[PREDICT_CODES][PREDICT_WORDS]
        cdef uint64_t *left
        cdef int64_t rule, edge
        cdef int row, code, word
        memset(at_most, 0, sizeof(at_most))
        for row in range(n_rows):
            at_most[codes[row]][row >> 6] |= <uint64_t>1 << (row & 63)
        for code in range(1, PREDICT_CODES):
            for word in range(PREDICT_WORDS):
                at_most[code][word] |= at_most[code - 1][word]
        for rule in range(self.rule_starts[variable], self.rule_starts[variable + 1]):
            left = &self.going_left[rule, 0]
            memset(left, 0, sizeof(self.in_batch))
            for edge in range(self.edge_starts[rule], self.edge_starts[rule + 1]):
                code = self.edges[edge]
                for word in range(PREDICT_WORDS):
                    left[word] ^= at_most[code][word]

    cdef int rows_in(self, Py_ssize_t region, int32_t *rows_out) noexcept nogil:
        """List the batch's rows in a region, and return their number."""
        cdef uint64_t inside[PREDICT_WORDS]
        cdef const uint64_t *left
        cdef uint64_t flip, bits
        cdef int depth, step, word, n_rows = 0
        for word in range(PREDICT_WORDS):
            inside[word] = self.in_batch[word]
        for depth in range(self.paths.shape[1]):
            step = self.paths[region, depth]
            if step < 0:
                break
            left = &self.going_left[step >> 1, 0]
            flip = <uint64_t>0 - <uint64_t>(step & 1)
            for word in range(PREDICT_WORDS):
                inside[word] &= left[word] ^ flip
        for word in range(PREDICT_WORDS):
            bits = inside[word]
            while bits:
                rows_out[n_rows] = 64 * word + predict_lowest_bit(bits)
                n_rows += 1
                bits &= bits - 1
        return n_rows

# Totals by item, or by class of items, of which a query needs only the largest.
#
# Few totals are listed. Many are summed up by the peak of each block, so that a search for those
# above a cutoff opens few blocks.

cdef enum:
    TOTALS_PER_LISTING = 32  # listing and scoring one total costs as much as scanning these

ctypedef struct Found:  # positions, a block's or all the listed ones at a time
    CodeList positions
    int64_t next_block


@cython.final
@cython.internal
cdef class Tally(MemoryOwner):
    """Add to `totals`, call `sum_up`, search, and `clear`."""

    cdef double* totals  # all 0 between queries
    cdef const double* ceilings  # by block: the most that a total is multiplied by, or NULL for 1
    cdef int64_t count, block_count
    cdef bint is_dense
    cdef int32_t* listed
    cdef int64_t listed_count
    cdef double* peaks  # by block: its largest total times its ceiling

    def __cinit__(self, int64_t count):
        self.count, self.block_count = count, (count + CEILING_BLOCK - 1) // CEILING_BLOCK
        cdef int64_t padded = self.block_count * CEILING_BLOCK
        self.totals = <double*>self.allocate_dense(padded, sizeof(double))
        self.listed = self.allocate_indices(padded + PACKING_SLACK)
        self.peaks = self.allocate_doubles(self.block_count)

    cdef void sum_up(
        self, const SparseRows* rows, const Votes* votes, int64_t additions
    ) noexcept nogil:
        """The totals came from so many additions over the voters' rows."""
        cdef int64_t block
        self.is_dense = additions * TOTALS_PER_LISTING >= self.count
        if not self.is_dense:
            self.listed_count = list_totals(rows, votes, self.totals, self.listed)
            return
        block_peaks(self.totals, self.block_count, CEILING_BLOCK, self.peaks)
        for block in range(self.block_count if self.ceilings else 0):
            self.peaks[block] *= self.ceilings[block]

    cdef double largest(self) noexcept nogil:
        """Of the totals, where there are no ceilings."""
        cdef double largest = 0
        cdef int64_t k
        for k in range(self.block_count if self.is_dense else self.listed_count):
            largest = max(largest, self.peaks[k] if self.is_dense else self.totals[self.listed[k]])
        return largest

    cdef inline bint find(self, double cutoff, Found* found) noexcept nogil:
        """The next positions whose multiplied total may pass the cutoff. Start at block 0."""
        cdef int64_t first, block = found.next_block
        if not self.is_dense:
            found.positions, found.next_block = CodeList(self.listed, self.listed_count), 1
            return block == 0
        while block < self.block_count and self.peaks[block] <= cutoff:
            block += 1
        if block == self.block_count:
            return False
        if self.ceilings:
            cutoff /= self.ceilings[block]
        first, found.next_block = block * CEILING_BLOCK, block + 1
        found.positions = CodeList(
            self.listed,
            positions_above(self.totals, first, first + CEILING_BLOCK, cutoff, self.listed),
        )
        return True

    cdef void clear(self) noexcept nogil:
        if self.is_dense:
            memset(self.totals, 0, self.count * sizeof(double))
        else:
            clear_at(self.totals, CodeList(self.listed, self.listed_count))


cdef int64_t list_totals(
    const SparseRows* rows, const Votes* votes, double* totals, int32_t* columns_out
) noexcept nogil:
    """The distinct columns to which `add_votes` gave a total, found through the voters' rows."""
    cdef CodeList row
    cdef int64_t k, entry, count = 0
    cdef double total
    for k in range(votes.count):
        row = row_codes(rows, votes.users[k])
        for entry in range(row.count):
            total, columns_out[count] = totals[row.codes[entry]], row.codes[entry]
            count += total > 0
            totals[row.codes[entry]] = -fabs(total)  # the sign marks it as listed
    for k in range(count):
        totals[columns_out[k]] = -totals[columns_out[k]]
    return count

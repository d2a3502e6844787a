# Totals for a catalogue that outgrows the processor's cache.
#
# The popular items keep their own totals, and the others are folded into shared ones. A shared
# total bounds each of its items, so a second walk adds up only those that may reach the list.

cdef enum:
    UNFOLDED_ITEMS = 1 << 13
    SHARED_TOTALS = 1 << 15  # they lie before item 0's total
    MIN_FOLDED_CATALOGUE = 1 << 18
    FOLDED_ROWS_AHEAD = 8


cdef inline int64_t folded_place(int64_t item) noexcept nogil:
    """Without a branch, which would be guessed wrong half of the time."""
    cdef int64_t shared = item | -<int64_t>SHARED_TOTALS
    return shared ^ ((shared ^ item) & -<int64_t>(item < UNFOLDED_ITEMS))


@cython.final
@cython.internal
cdef class Folding(MemoryOwner):
    """Call `suits`, `add_votes` and `unfold`. The voters' rows lie far apart, so they are copied
    once, and both walks read the copy."""

    cdef SparseRows targets
    cdef int64_t capacity
    cdef int64_t* starts  # by voter: their first entry in `targets`
    cdef int64_t* ends  # by voter, in `items`
    cdef int32_t* items
    cdef int32_t* passing  # places in `items`
    cdef int32_t* unfolded

    def __cinit__(self, FormulaView formula):
        self.targets, self.capacity = formula.targets, formula.item_count
        self.starts = <int64_t*>self.allocate(formula.user_count, sizeof(int64_t))
        self.ends = <int64_t*>self.allocate(formula.user_count, sizeof(int64_t))
        self.items = self.allocate_indices(self.capacity)
        self.passing = self.allocate_indices(self.capacity + 1)
        self.unfolded = self.allocate_indices(self.capacity + 1)

    cdef bint suits(self, const Votes* votes) noexcept nogil:
        """Few additions are quicker to revisit, and with more than items a scan is cheap."""
        cdef const int64_t* offsets = self.targets.offsets
        cdef int64_t k, additions = 0
        for k in range(votes.count):
            self.starts[k] = offsets[votes.users[k]]
            additions += offsets[votes.users[k] + 1] - self.starts[k]
            self.ends[k] = additions
        return SHARED_TOTALS // ITEMS_PER_REVISIT < additions <= self.capacity

    cdef void add_votes(self, const Votes* votes, double* totals) noexcept nogil:
        cdef const int32_t* row
        cdef const double* values
        cdef int32_t* items = self.items
        cdef int64_t k, entry, length, place = 0
        cdef double weight
        for k in range(votes.count):
            if k + FOLDED_ROWS_AHEAD < votes.count:
                prefetch_entries(&self.targets, self.starts[k + FOLDED_ROWS_AHEAD])
            row, length = self.targets.columns + self.starts[k], self.ends[k] - place
            values = self.targets.values + self.starts[k] if self.targets.values else NULL
            weight = votes.weights[k]
            for entry in range(length):
                items[place + entry] = row[entry]
                totals[folded_place(row[entry])] += weight * values[entry] if values else weight
            place += length

    cdef CodeList unfold(self, const Votes* votes, double cutoff, double* totals) noexcept nogil:
        """The items whose shared total passes the cutoff, which now have their own totals."""
        cdef int64_t k, place, voter = 0, count = 0
        cdef int32_t item
        cdef double vote
        for k in range(self.find_passing(self.ends[votes.count - 1], cutoff, totals)):
            place = self.passing[k]
            while self.ends[voter] <= place:
                voter += 1
            item, vote = self.items[place], votes.weights[voter]
            if self.targets.values:
                place -= self.ends[voter - 1] if voter else 0
                vote *= self.targets.values[self.starts[voter] + place]
            self.unfolded[count] = item
            count += totals[item] == 0 and vote > 0
            totals[item] += vote
        return CodeList(self.unfolded, count)

    cdef int64_t find_passing(self, int64_t entries, double cutoff, double* totals) noexcept nogil:
        """This clears the shared totals."""
        cdef double* shared = totals - <int64_t>SHARED_TOTALS
        cdef uint8_t passes[SHARED_TOTALS]  # small enough for the first cache
        cdef const uint32_t* items = <const uint32_t*>self.items
        cdef int32_t* passing = self.passing
        cdef int64_t k, count = 0
        memset(passes, 0, sizeof(passes))
        for k in range(positions_above(shared, 0, SHARED_TOTALS, cutoff, passing)):
            passes[passing[k]] = True
        memset(shared, 0, SHARED_TOTALS * sizeof(double))
        for k in range(entries):
            passing[count] = k
            count += passes[items[k] % SHARED_TOTALS] & (items[k] >= UNFOLDED_ITEMS)
        return count

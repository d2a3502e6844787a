# `max_per`: how many items of one list may share an attribute.


@cython.final
@cython.internal
cdef class Quotas(MemoryOwner):
    cdef FormulaView formula
    cdef int32_t* counts  # by attribute; all 0 between lists
    cdef int32_t* admitted  # items
    cdef int64_t admitted_count

    def __cinit__(self, FormulaView formula):
        self.formula = formula
        self.counts = self.allocate_indices(formula.attribute_classes.count)
        self.admitted = self.allocate_indices(formula.item_count)

    cdef bint admit(self, int32_t item, const int32_t* limits) noexcept nogil:
        """Count an item in, unless one of its attributes has reached its limit."""
        cdef CodeList attributes = self.formula.attributes_of(item)
        cdef int64_t k
        for k in range(attributes.count):
            if self.counts[attributes.codes[k]] >= limits[attributes.codes[k]]:
                return False
        for k in range(attributes.count):
            self.counts[attributes.codes[k]] += 1
        self.admitted[self.admitted_count] = item
        self.admitted_count += 1
        return True

    cdef void keep_admitted(self, Shortlist* best, int64_t n, const int32_t* limits) noexcept nogil:
        """Cut a sorted shortlist down to the first `n` items that are admitted."""
        cdef int64_t k, kept = 0
        for k in range(best.count):
            if kept == n:
                break
            best.keys[kept] = best.keys[k]
            kept += self.admit(key_position(best.keys[k]), limits)
        best.count = kept

    cdef void clear(self) noexcept nogil:
        cdef CodeList attributes
        cdef int64_t place, k
        for place in range(self.admitted_count):
            attributes = self.formula.attributes_of(self.admitted[place])
            for k in range(attributes.count):
                self.counts[attributes.codes[k]] = 0
        self.admitted_count = 0

# The kernels' working memory.

from libc.stdint cimport int32_t, uintptr_t
from libc.stdlib cimport calloc, free

cdef extern from "huge_pages.h" nogil:
    void ask_for_huge_pages(void* start, size_t size)

cdef enum:
    CACHE_LINE = 64
    HUGE_PAGE = 1 << 21


cdef class MemoryOwner:
    """Owns zeroed, aligned blocks for as long as it lives. Untouched pages cost no memory."""

    cdef void** latest_block  # each block starts with the address of the one before

    def __dealloc__(self):
        cdef void** block
        while self.latest_block != NULL:
            block, self.latest_block = self.latest_block, <void**>self.latest_block[0]
            free(block)

    cdef void* allocate_aligned(self, size_t size, size_t alignment) except NULL:
        cdef void** block = <void**>calloc(size + alignment, 1)
        if block == NULL:
            raise MemoryError(f"could not allocate {size:,} bytes of working memory")
        block[0], self.latest_block = self.latest_block, block
        # calloc aligns for a pointer, so the padding always has room for that address.
        return <char*>block + (alignment - <uintptr_t>block % alignment)

    cdef void* allocate(self, size_t count, size_t item_size) except NULL:
        return self.allocate_aligned(count * item_size, CACHE_LINE)

    cdef double* allocate_doubles(self, size_t count) except NULL:
        return <double*>self.allocate(count, sizeof(double))

    cdef int32_t* allocate_indices(self, size_t count) except NULL:
        return <int32_t*>self.allocate(count, sizeof(int32_t))

    cdef void* allocate_dense(self, size_t count, size_t item_size) except NULL:
        """For a table that is read all over, where small pages would overrun the address cache."""
        cdef size_t pages = (count * item_size + HUGE_PAGE // 2) // HUGE_PAGE
        if pages == 0:
            return self.allocate(count, item_size)
        cdef void* table = self.allocate_aligned((pages + 1) * HUGE_PAGE, HUGE_PAGE)
        ask_for_huge_pages(table, pages * HUGE_PAGE)
        return table

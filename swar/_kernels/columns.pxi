# Columns from DuckDB's Arrow batches. Texts are numbered as they arrive, so that each distinct one
# becomes a Python object once.

from cpython.pycapsule cimport PyCapsule_GetPointer
from libc.stdint cimport int64_t, uint64_t
from libc.stdlib cimport qsort
from libc.string cimport memcmp, memcpy

cdef enum:
    TEXTS_AHEAD = 32  # whose slots are fetched from memory together

cdef const char* NO_TEXT = ""

cdef struct ArrowArray:  # the layouts of Arrow's C interface
    int64_t length, null_count, offset, n_buffers, n_children
    const char** buffers
    ArrowArray** children
    ArrowArray* dictionary
    void (*release)(ArrowArray*) noexcept nogil
    void* private_data

cdef struct ArrowStream:
    void* get_schema
    int (*get_next)(ArrowStream*, ArrowArray*) noexcept nogil
    const char* (*get_last_error)(ArrowStream*) noexcept nogil

cdef struct Text:
    uint64_t head  # the first 8 bytes, which spare most comparisons a cache miss
    const char* start
    int32_t size, number  # counted from 1; 0 marks a free slot


cdef inline uint64_t text_word(const char* start, int64_t size) noexcept nogil:
    cdef uint64_t word = 0
    cdef int64_t at
    if size >= 8:
        memcpy(&word, start, 8)
        return word
    for at in range(size):
        word |= <uint64_t><unsigned char>start[at] << 8 * at
    return word


cdef int text_order(const void* first, const void* second) noexcept nogil:
    """UTF-8's bytes sort as its code points do."""
    cdef const Text* a = <const Text*>first
    cdef const Text* b = <const Text*>second
    if a.head != b.head:
        return memcmp(&a.head, &b.head, 8)
    return memcmp(a.start, b.start, min(a.size, b.size)) or a.size - b.size


cdef class GrowingBytes:
    """NumPy holds them, so that they spill to disk where its arrays do."""

    cdef object array
    cdef unsigned char[::1] room
    cdef int64_t size

    def __cinit__(self):
        self.reserve(64)

    cdef int reserve(self, int64_t capacity) except -1:
        import numpy

        array = numpy.empty(capacity, numpy.uint8)
        if self.size:
            array[:self.size] = self.array[:self.size]
        self.array, self.room = array, array
        return 0

    cdef char* added(self, int64_t size) except NULL:
        """Room for so many more."""
        if self.size + size >= self.room.shape[0]:
            self.reserve(max(2 * self.room.shape[0], self.size + size + 1))
        self.size += size
        return <char*>&self.room[self.size - size]

    def extend(self, const unsigned char[::1] more):
        if more.shape[0]:
            memcpy(self.added(more.shape[0]), &more[0], more.shape[0])

    def view(self, dtype):
        return self.array[:self.size].view(dtype)


cdef class TextColumn(MemoryOwner):
    """A hash table, at most half full, of the distinct texts."""

    cdef bytearray table
    cdef GrowingBytes codes
    cdef Text* slots
    cdef char* spare  # room for the bytes of new texts
    cdef int64_t n_spare
    cdef readonly int64_t count
    cdef int bits

    def __cinit__(self):
        self.table, self.codes, self.bits = bytearray(), GrowingBytes(), 5
        self.grow()

    cdef inline Text* home(self, Text text) noexcept nogil:
        cdef uint64_t mixed = text.head + text.size
        cdef int64_t at
        for at in range(8, text.size, 8):
            mixed = (mixed ^ mixed >> 29) * 0x9E3779B97F4A7C15ULL
            mixed += text_word(text.start + at, text.size - at)
        return &self.slots[(mixed ^ mixed >> 29) * 0x9E3779B97F4A7C15ULL >> 64 - self.bits]

    cdef inline Text* slot_of(self, Text text, Text* slot) noexcept nogil:
        while slot.number and (
            slot.head != text.head or slot.size != text.size
            or text.size > 8 and memcmp(slot.start, text.start, text.size)
        ):
            slot = &self.slots[slot - self.slots + 1 & (1LL << self.bits) - 1]
        return slot

    cdef int grow(self) except -1:
        cdef bytearray old = self.table
        cdef Text text
        self.bits += 1
        self.table = bytearray(sizeof(Text) << self.bits)
        self.slots = <Text*><char*>self.table
        for text in (<Text*><char*>old)[:len(old) // sizeof(Text)]:
            if text.number:
                self.slot_of(text, self.home(text))[0] = text
        return 0

    cdef int keep(self, Text text, Text* slot) except -1:
        if self.n_spare <= text.size:
            self.n_spare = text.size + 4096 + self.count
            self.spare = <char*>self.allocate(self.n_spare, 1)
        self.count += 1
        memcpy(self.spare, text.start, text.size)
        slot[0] = Text(text.head, self.spare, text.size, self.count)
        self.spare += text.size
        self.n_spare -= text.size
        return 0

    cdef int number(
        self, const char* utf8, const int64_t* ends, int64_t count, int32_t* numbers_out
    ) except -1:
        cdef Text[TEXTS_AHEAD] texts
        cdef Text* homes[TEXTS_AHEAD]
        cdef Text* slot
        cdef int64_t first, at
        for first in range(0, count, TEXTS_AHEAD):
            if 2 * (self.count + TEXTS_AHEAD) > 1LL << self.bits:
                self.grow()
            for at in range(min(TEXTS_AHEAD, count - first)):
                texts[at].size = ends[first + at + 1] - ends[first + at]
                texts[at].start = utf8 + ends[first + at] if texts[at].size else NO_TEXT
                texts[at].head = text_word(texts[at].start, texts[at].size)
                homes[at] = self.home(texts[at])
                prefetch_doubles(<const double*>homes[at], 1)
            for at in range(min(TEXTS_AHEAD, count - first)):
                slot = self.slot_of(texts[at], homes[at])
                if not slot.number:
                    self.keep(texts[at], slot)
                numbers_out[first + at] = slot.number
        return 0

    cdef int extend(self, const ArrowArray* array) except -1:
        """DuckDB gives a null no bytes, so it is the empty text."""
        cdef int32_t* numbers = <int32_t*>self.codes.added(4 * array.length)
        return self.number(array.buffers[2], <int64_t*>array.buffers[1], array.length, numbers)

    def extend_coded(self, bytes utf8, const int64_t[::1] offsets, const int32_t[::1] codes):
        """Add rows, each a place among some packed texts."""
        cdef MemoryOwner scratch = MemoryOwner()
        cdef int32_t* numbers = scratch.allocate_indices(offsets.shape[0])
        self.number(utf8, &offsets[0], offsets.shape[0] - 1, numbers)
        cdef int32_t* added = <int32_t*>self.codes.added(4 * codes.shape[0])
        cdef int64_t row
        for row in range(codes.shape[0]):
            added[row] = numbers[codes[row]]

    def finish(self):
        """The texts in order, and each row's place among them. Call it once."""
        cdef int32_t* ranks = self.allocate_indices(self.count + 1)
        cdef int32_t* codes = <int32_t*>&self.codes.room[0]
        cdef int64_t at, count = 0
        cdef Text text
        for text in self.slots[:1LL << self.bits]:
            self.slots[count] = text
            count += text.number != 0
        with nogil:
            qsort(self.slots, count, sizeof(Text), text_order)
            for at in range(count):
                ranks[self.slots[at].number] = at
            for at in range(self.codes.size // 4):
                codes[at] = ranks[codes[at]]
        del self.table[count * sizeof(Text):]  # frees the spare slots before the texts are made
        self.slots = <Text*><char*>self.table
        texts = [text.start[:text.size].decode() for text in self.slots[:count]]
        self.table = None
        return texts, self.codes.view("int32")


def drain_columns(capsule, int n_texts, int n_lists, check):
    """A stream's columns of large text, and the bytes of its columns of lists of 8-byte values.

    `check` is called often, and may raise to stop the work.
    """
    cdef ArrowStream* stream = <ArrowStream*>PyCapsule_GetPointer(capsule, "arrow_array_stream")
    cdef ArrowArray batch
    cdef const ArrowArray* values
    cdef int64_t size
    cdef int at, failed
    cdef list texts = [TextColumn() for _ in range(n_texts)]
    cdef list lists = [GrowingBytes() for _ in range(n_lists)]
    while True:
        with nogil:
            failed = stream.get_next(stream, &batch)
        if failed:
            raise ValueError(stream.get_last_error(stream).decode(errors="replace"))
        if batch.release == NULL:
            return texts, lists
        try:
            for at in range(n_texts):
                check()
                (<TextColumn>texts[at]).extend(batch.children[at])
            for at in range(n_lists):
                values = batch.children[n_texts + at].children[0]
                size = 8 * values.length
                memcpy((<GrowingBytes>lists[at]).added(size), values.buffers[1], size)
        finally:
            batch.release(&batch)

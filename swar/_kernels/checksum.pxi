# A checksum that keeps up with memory, since an index is checked whole whenever it is opened.

from libc.stdint cimport int64_t, uint8_t, uint64_t
from libc.string cimport memcpy, memset

cdef enum:
    CHECKSUM_CHAINS = 8


cdef inline uint64_t mixed_in(uint64_t state, uint64_t word) noexcept nogil:
    """One to one in either argument, so a change within one word always shows."""
    state = (state ^ word) * 0x9E3779B97F4A7C15ULL
    return state << 29 | state >> 35


def checksum(const uint8_t[::1] data):
    """Of the bytes as 64-bit words, filled up with zeros and dealt to chains that run abreast."""
    cdef uint64_t chains[CHECKSUM_CHAINS]
    cdef uint64_t last[CHECKSUM_CHAINS]
    cdef int64_t k, at = 0, size = data.shape[0], step = sizeof(last)
    cdef uint64_t word, total = size
    with nogil:
        memset(chains, 1, step)
        memset(last, 0, step)
        while at + step <= size:
            for k in range(CHECKSUM_CHAINS):
                memcpy(&word, &data[at + 8 * k], sizeof(word))
                chains[k] = mixed_in(chains[k], word)
            at += step
        if at < size:
            memcpy(last, &data[at], size - at)
        for k in range(CHECKSUM_CHAINS):
            total = mixed_in(total, mixed_in(chains[k], last[k]))
    return total

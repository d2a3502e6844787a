# Random numbers and the clock.

cimport cython
from libc.math cimport INFINITY, M_LN2, M_PI, NAN, exp, fabs, isnan, ldexp, log, log1p, pow, sqrt
from libc.stdint cimport int32_t, int64_t, uint8_t, uint64_t
from libc.stdlib cimport qsort
from libc.string cimport memcmp, memcpy, memmove, memset

cdef extern from "<time.h>" nogil:
    struct timespec:
        long tv_sec
        long tv_nsec
    int TIME_UTC
    int timespec_get(timespec* now, int base)

ctypedef const volatile uint8_t* StopPointer

cdef double TIE_MARGIN = 1e-6  # trees with the same leaves score alike, but for rounding


cdef inline uint64_t scramble_bits(uint64_t bits) noexcept nogil:
    bits = (bits ^ (bits >> 30)) * 0xbf58476d1ce4e5b9ULL
    bits = (bits ^ (bits >> 27)) * 0x94d049bb133111ebULL
    return bits ^ (bits >> 31)


cdef inline double as_uniform(uint64_t bits) noexcept nogil:
    return <int64_t>(bits >> 11) / 9007199254740992.0


@cython.final
cdef class RandomStream:
    """The SplitMix64 generator."""

    cdef uint64_t state

    def __init__(self, uint64_t seed):
        self.state = scramble_bits(seed)

    cdef inline uint64_t bits(self) noexcept nogil:
        self.state += 0x9e3779b97f4a7c15ULL
        return scramble_bits(self.state)

    cdef inline double uniform(self) noexcept nogil:
        return as_uniform(self.bits())

    cdef inline int below(self, int limit) noexcept nogil:
        return <int>(self.uniform() * limit)

    cdef inline bint coin(self) noexcept nogil:
        return self.bits() >> 63

    cdef inline int failures(self, double chance) noexcept nogil:
        """A geometric count: k with probability (1 − chance) · chance^k."""
        return <int>(log(1 - self.uniform()) / log(chance))

    cdef inline bint accepts(self, double log_ratio) noexcept nogil:
        """True with probability min(1, ratio), and never for NaN.

        It draws even when certain, so that rounding at a ratio of 1 does not shift the stream.
        """
        cdef double uniform = self.uniform()
        return log_ratio >= 0 or uniform < exp(log_ratio)


cdef inline bint is_past(double deadline) noexcept nogil:
    """Whether the clock of Python's time.time() has reached the deadline."""
    cdef timespec now
    if deadline == INFINITY:
        return False
    timespec_get(&now, TIME_UTC)
    return now.tv_sec + 1e-9 * now.tv_nsec >= deadline

# Texts that lie end to end as UTF-8, text k being utf8[offsets[k]:offsets[k + 1]].

from cpython.unicode cimport PyUnicode_DecodeUTF8
from libc.stdint cimport int64_t, uint8_t
from libc.string cimport memcmp


def unpack_texts(const uint8_t[::1] utf8, const int64_t[::1] offsets, const int64_t[::1] places):
    cdef const char* start = <const char*>&utf8[0] if utf8.shape[0] else NO_TEXT
    cdef int64_t place, k
    cdef list texts = []
    for k in range(places.shape[0]):
        place = places[k]
        texts.append(
            PyUnicode_DecodeUTF8(start + offsets[place], offsets[place + 1] - offsets[place], NULL)
        )
    return texts


def search_texts(
    const uint8_t[::1] utf8, const int64_t[::1] offsets, wanted, int64_t[::1] places_out
):
    """For each wanted text, how many of the ascending ones come before it."""
    cdef const char* start = <const char*>&utf8[0] if utf8.shape[0] else NO_TEXT
    cdef int64_t k = 0, low, high, middle, size, own
    cdef int order
    cdef bytes key
    for text in wanted:
        key = text.encode("utf-8", "surrogatepass")
        low, high, size = 0, offsets.shape[0] - 1, len(key)
        while low < high:
            middle = (low + high) // 2
            own = offsets[middle + 1] - offsets[middle]
            order = memcmp(start + offsets[middle], <char*>key, min(own, size))
            if order < 0 or (order == 0 and own < size):
                low = middle + 1
            else:
                high = middle
        places_out[k] = low
        k += 1

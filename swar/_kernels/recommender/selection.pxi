# Choosing and sorting the largest of distinct 64-bit keys, by radix and with few branches.
#
# A score key holds a positive score, rounded to 26 significant bits, above a reversed position.
# One comparison then orders by score and by position, and scores that differ only by the order
# of their additions tie, as they do in the formula.

cdef enum:
    POSITION_BITS = 28
    POSITION_MASK = (1 << POSITION_BITS) - 1
    MAX_KEY_BUCKETS = 2048
    FEW_KEYS = 16

MAX_RANKED = POSITION_MASK - QUERY_LANES

ctypedef struct KeyBuckets:  # bucket 0 holds the largest keys
    uint64_t largest
    int shift
    int count
    uint32_t sizes[MAX_KEY_BUCKETS]


cdef inline uint64_t score_key(double score, int64_t position) noexcept nogil:
    cdef uint64_t bits
    memcpy(&bits, &score, sizeof(bits))
    return (((bits << 1) + (1 << (POSITION_BITS - 1))) | POSITION_MASK) - position


cdef inline double key_score(uint64_t key) noexcept nogil:
    cdef uint64_t bits = key >> POSITION_BITS << (POSITION_BITS - 1)
    cdef double score
    memcpy(&score, &bits, sizeof(bits))
    return score


cdef inline int32_t key_position(uint64_t key) noexcept nogil:
    return POSITION_MASK - (key & POSITION_MASK)


cdef void count_key_buckets(
    const uint64_t* keys, int64_t count, int64_t wanted_buckets, KeyBuckets* buckets_out
) noexcept nogil:
    cdef uint64_t smallest = UINT64_MAX, largest = 0
    cdef uint64_t limit = min(wanted_buckets, <int64_t>MAX_KEY_BUCKETS)
    cdef int shift = 0, step
    cdef int64_t k
    for k in range(count):
        smallest, largest = min(smallest, keys[k]), max(largest, keys[k])
    if largest - smallest >= limit:
        for step in range(5, -1, -1):
            shift += ((largest - smallest) >> (shift + (1 << step)) >= limit) << step
        shift += 1
    buckets_out.largest, buckets_out.shift = largest, shift
    buckets_out.count = ((largest - smallest) >> shift) + 1
    memset(buckets_out.sizes, 0, buckets_out.count * sizeof(uint32_t))
    for k in range(count):
        buckets_out.sizes[(largest - keys[k]) >> shift] += 1


cdef uint64_t select_keys(
    uint64_t* keys, int64_t count, int64_t wanted, uint64_t* spare
) noexcept nogil:
    """Put the `wanted` largest keys first and return the least of them; 1 <= wanted <= count."""
    cdef KeyBuckets buckets
    cdef int64_t k, ahead, undecided
    cdef uint64_t key, bucket, boundary
    while count > 1:
        count_key_buckets(keys, count, max(count // 4, <int64_t>FEW_KEYS), &buckets)
        ahead = boundary = 0
        while ahead + buckets.sizes[boundary] < wanted:
            ahead += buckets.sizes[boundary]
            boundary += 1
        ahead = undecided = 0
        for k in range(count):
            key = keys[k]
            bucket = (buckets.largest - key) >> buckets.shift
            keys[ahead] = spare[undecided] = key
            ahead += bucket < boundary
            undecided += bucket == boundary
        keys += ahead
        wanted -= ahead
        count = undecided
        memcpy(keys, spare, count * sizeof(uint64_t))
    return keys[0]


cdef inline void insert_keys(const uint64_t* keys, int64_t count, uint64_t* out) noexcept nogil:
    """Insertion sort, descending. `out` may be `keys`."""
    cdef int64_t k, place
    cdef uint64_t key
    for k in range(count):
        key, place = keys[k], k
        while place and out[place - 1] < key:
            out[place] = out[place - 1]
            place -= 1
        out[place] = key


cdef inline bint is_descending(const uint64_t* keys, int64_t count) noexcept nogil:
    cdef int64_t k
    for k in range(1, count):
        if keys[k - 1] < keys[k]:
            return False
    return True


cdef void sort_keys(uint64_t* keys, int64_t count, uint64_t* spare) noexcept nogil:
    """Sort descending: spread over buckets, sort the crowded ones, and finish by insertion."""
    if count <= FEW_KEYS:
        insert_keys(keys, count, keys)
        return
    cdef KeyBuckets buckets
    cdef int64_t k, bucket
    cdef uint32_t size, start = 0, fullest = 0
    count_key_buckets(keys, count, 4 * count, &buckets)
    cdef uint64_t largest = buckets.largest
    cdef int shift = buckets.shift
    for bucket in range(buckets.count):
        size, buckets.sizes[bucket] = buckets.sizes[bucket], start
        start += size
        fullest = max(fullest, size)
    for k in range(count):
        bucket = (largest - keys[k]) >> shift
        spare[buckets.sizes[bucket]] = keys[k]
        buckets.sizes[bucket] += 1
    start = 0
    for bucket in range(buckets.count if fullest > FEW_KEYS else 0):
        size = buckets.sizes[bucket] - start
        if size > FEW_KEYS and not is_descending(spare + start, size):  # ties often are
            sort_keys(spare + start, size, keys)
        start = buckets.sizes[bucket]
    insert_keys(spare, count, keys)

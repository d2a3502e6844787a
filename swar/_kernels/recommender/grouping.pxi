# An order of the users in which each run of 32 shares many neighbours.
#
# Random vectors on the features are averaged back and forth over the log, until users with the same
# neighbours point the same way. The users are then halved, again and again, across the direction
# in which they spread most.

cdef enum:
    DIMENSIONS = 16
    SMOOTHINGS = 3
    DIRECTION_SAMPLE = 48
    DIRECTION_STEPS = 3

SKETCH_WIDTH = DIMENSIONS

ctypedef struct Sketch:
    float at[DIMENSIONS]


cdef inline void add_sketch(Sketch* total, Sketch part, float weight) noexcept nogil:
    cdef int k
    for k in range(DIMENSIONS):
        total.at[k] += weight * part.at[k]


cdef inline float sketch_product(const Sketch* first, const Sketch* second) noexcept nogil:
    cdef float chains[4]
    cdef int k, step
    memset(chains, 0, sizeof(chains))
    for step in range(DIMENSIONS // 4):
        for k in range(4):
            chains[k] += first.at[4 * step + k] * second.at[4 * step + k]
    return (chains[0] + chains[2]) + (chains[1] + chains[3])


cdef inline Sketch scaled_sketch(Sketch sketch, float factor) noexcept nogil:
    cdef int k
    for k in range(DIMENSIONS):
        sketch.at[k] *= factor
    return sketch


cdef inline Sketch unit_sketch(Sketch sketch) noexcept nogil:
    return scaled_sketch(sketch, 1 / (sqrt(sketch_product(&sketch, &sketch)) + 1e-9))


def sketch_rows(
    rows, const int64_t[::1] supports, float[:, ::1] columns, float[:, ::1] spare,
    float[:, ::1] sketches_out,
):
    """Each row's direction. `columns` and `spare` are working memory, by column."""
    cdef SparseRows source = borrow_rows(rows)
    cdef Sketch* current = <Sketch*>&columns[0, 0]
    cdef Sketch* following = <Sketch*>&spare[0, 0]
    cdef Sketch* sketches = <Sketch*>&sketches_out[0, 0]
    cdef Sketch start, sketch
    cdef int64_t column, row, entry
    cdef float scale
    cdef int smoothing, k
    with nogil:
        for column in range(supports.shape[0]):
            for k in range(DIMENSIONS):
                following[column].at[k] = supports[column] * (
                    <int>(shuffle_code(column + 1) >> k & 1) - <float>0.5
                )
        for smoothing in range(SMOOTHINGS):
            memset(&start, 0, sizeof(start))  # becomes minus the mean row
            for column in range(supports.shape[0]):
                # Their mean times support^¾, since common features bring most of the neighbours.
                scale = 1 / sqrt(sqrt(supports[column] + 1))
                current[column] = scaled_sketch(following[column], scale)
                add_sketch(&start, current[column], -<float>supports[column] / source.count)
            memset(following, 0, supports.shape[0] * sizeof(Sketch))
            for row in range(source.count):
                poll_interrupt(source.offsets[row], source.offsets[row + 1])
                sketch = start
                for entry in range(source.offsets[row], source.offsets[row + 1]):
                    add_sketch(&sketch, current[source.columns[entry]], 1)
                sketches[row] = sketch = unit_sketch(sketch)
                if smoothing + 1 < SMOOTHINGS:
                    for entry in range(source.offsets[row], source.offsets[row + 1]):
                        add_sketch(following + source.columns[entry], sketch, 1)


def bisect_sketches(const float[:, ::1] sketches, uint64_t[::1] keys, int32_t[::1] order_out):
    """`keys` is working memory, three times as long as the order."""
    cdef int64_t row, count = order_out.shape[0]
    with nogil:
        for row in range(count):
            keys[row] = row
        bisect(<const Sketch*>&sketches[0, 0], &keys[0], count, &keys[count])
        for row in range(count):
            order_out[row] = <uint32_t>keys[row]


cdef void bisect(
    const Sketch* sketches, uint64_t* keys, int64_t count, uint64_t* spare
) noexcept nogil:
    """A key's lower half is its row."""
    if count <= QUERY_LANES:
        return
    cdef Sketch direction = widest_direction(sketches, keys, count)
    cdef int64_t k, half = max(count // (2 * QUERY_LANES), 1) * QUERY_LANES
    cdef uint64_t height
    cdef uint32_t row
    for k in range(count):
        row = <uint32_t>keys[k]
        height = <int32_t>((2 + sketch_product(sketches + row, &direction)) * (1 << 28))
        keys[k] = height << 32 | row
    memcpy(spare, keys, count * sizeof(uint64_t))
    cdef uint64_t least = select_keys(keys, count, half, spare + count)
    cdef int64_t high = 0, low = half
    cdef bint is_high
    for k in range(count):
        is_high = spare[k] >= least
        keys[high if is_high else low] = spare[k]
        high, low = high + is_high, low + 1 - is_high
    bisect(sketches, keys, half, spare)
    bisect(sketches, keys + half, count - half, spare)


cdef Sketch widest_direction(
    const Sketch* sketches, const uint64_t* keys, int64_t count
) noexcept nogil:
    """The first principal component of a sample, by power iteration."""
    cdef Sketch sample[DIRECTION_SAMPLE]
    cdef Sketch mean, direction, following
    cdef int64_t k, size = min(count, <int64_t>DIRECTION_SAMPLE)
    cdef int _
    memset(&mean, 0, sizeof(mean))
    for k in range(size):
        sample[k] = sketches[<uint32_t>keys[k * count // size]]
        add_sketch(&mean, sample[k], <float>1 / size)
    for k in range(size):
        add_sketch(sample + k, mean, -1)
    direction = sample[0]
    for _ in range(DIRECTION_STEPS):
        memset(&following, 0, sizeof(following))
        for k in range(size):
            add_sketch(&following, sample[k], sketch_product(sample + k, &direction))
        direction = unit_sketch(following)
    return direction

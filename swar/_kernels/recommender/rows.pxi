# Building the index: grouping, merging and trimming sparse rows. `Rows` sizes the outputs.

cdef enum:
    ENTRIES_PER_POLL = 1 << 20
    ENTRIES_AHEAD = 24
    CHOSEN_ENTRIES = 4096


cdef inline int poll_interrupt(int64_t before, int64_t after) except -1 nogil:
    """Let Ctrl-C in whenever a count of entries passes a multiple of ENTRIES_PER_POLL."""
    if before // ENTRIES_PER_POLL != after // ENTRIES_PER_POLL:
        with gil:
            PyErr_CheckSignals()
    return 0


def tally_codes(const int32_t[::1] codes, int64_t[::1] counts_out):
    """Add each code's number of occurrences to `counts_out`."""
    cdef int64_t entry
    with nogil:
        for entry in range(codes.shape[0]):
            counts_out[codes[entry]] += 1


def are_in_order(const int32_t[::1] rows, const int32_t[::1] columns):
    """Whether the entries ascend by row and then by column. Repeats are allowed."""
    cdef int64_t entry, previous = 0, pair
    for entry in range(rows.shape[0]):
        pair = <int64_t>rows[entry] << 32 | columns[entry]
        if pair < previous:
            return False
        previous = pair
    return True


def group_entries(
    const int32_t[::1] rows, const int32_t[::1] columns, const double[::1] values,
    uint32_t first, uint32_t last,
    int64_t[::1] cursors, int32_t[::1] columns_out, double[::1] values_out,
):
    """A stable counting sort of the rows in [first, last). `cursors` starts as their offsets."""
    cdef int64_t chosen[CHOSEN_ENTRIES]
    cdef int64_t step, start, entry, place, k, count
    cdef bint has_values = values is not None
    with nogil:
        for step in range(rows.shape[0] // CHOSEN_ENTRIES + 1):
            start, count = step * CHOSEN_ENTRIES, 0
            poll_interrupt(start, start + CHOSEN_ENTRIES)
            for entry in range(start, min(start + CHOSEN_ENTRIES, rows.shape[0])):
                chosen[count] = entry
                count += <uint32_t>rows[entry] - first < last - first
            for k in range(count):
                if k + 2 * ENTRIES_AHEAD < count:
                    prefetch_line(&cursors[rows[chosen[k + 2 * ENTRIES_AHEAD]]])
                    place = cursors[rows[chosen[k + ENTRIES_AHEAD]]]
                    prefetch_line(&columns_out[place])
                    if has_values:
                        prefetch_line(&values_out[place])
                entry = chosen[k]
                place = cursors[rows[entry]]
                cursors[rows[entry]] = place + 1
                columns_out[place] = columns[entry]
                if has_values:
                    values_out[place] = values[entry]


def relabel_entries(
    rows, const int32_t[::1] labels, int64_t[::1] offsets_out, int32_t[::1] columns_out,
    double[::1] values_out,
):
    """Map columns to labels, drop negative ones, and merge equal neighbours by largest value."""
    cdef SparseRows source = borrow_rows(rows)
    cdef int64_t row, entry, kept = 0
    cdef int32_t label, previous
    with nogil:
        for row in range(source.count):
            poll_interrupt(source.offsets[row], source.offsets[row + 1])
            previous = -1
            for entry in range(source.offsets[row], source.offsets[row + 1]):
                label = labels[source.columns[entry]]
                if label >= 0 and label != previous:
                    columns_out[kept] = previous = label
                    if source.values:
                        values_out[kept] = source.values[entry]
                    kept += 1
                elif label >= 0 and source.values:
                    values_out[kept - 1] = max(values_out[kept - 1], source.values[entry])
            offsets_out[row + 1] = kept


cdef int compare_latest_first(const void* left, const void* right) noexcept nogil:
    cdef double first = (<const double*>left)[0], second = (<const double*>right)[0]
    return (first < second) - (first > second)


cdef int64_t sort_distinct_times(double* times, int64_t count) noexcept nogil:
    cdef int64_t k, distinct = 0
    qsort(times, count, sizeof(double), compare_latest_first)
    for k in range(count):
        if k == 0 or times[k] != times[distinct - 1]:
            times[distinct] = times[k]
            distinct += 1
    return distinct


def count_later_times(all_events, latest_events, int64_t longest, double[::1] ages_out):
    """age_a: how many distinct times in a's row of `all_events` are later than a's own."""
    cdef SparseRows events = borrow_rows(all_events), latest = borrow_rows(latest_events)
    cdef MemoryOwner scratch = MemoryOwner()
    cdef double* times = scratch.allocate_doubles(longest)
    cdef int64_t row, entry, count, later, remaining, half
    with nogil:
        for row in range(events.count):
            poll_interrupt(events.offsets[row], events.offsets[row + 1])
            count = events.offsets[row + 1] - events.offsets[row]
            memcpy(times, events.values + events.offsets[row], count * sizeof(double))
            count = sort_distinct_times(times, count)
            for entry in range(latest.offsets[row], latest.offsets[row + 1]):
                later, remaining = 0, count
                while remaining > 1:
                    half = remaining // 2
                    later += half if times[later + half] >= latest.values[entry] else 0
                    remaining -= half
                ages_out[entry] = later


cdef inline uint32_t shuffle_code(uint32_t code) noexcept nogil:
    """A fixed permutation of the 32-bit numbers that looks random (MurmurHash3's finaliser)."""
    code = (code ^ (code >> 16)) * <uint32_t>0x85EBCA6BU
    code = (code ^ (code >> 13)) * <uint32_t>0xC2B2AE35U
    return code ^ (code >> 16)


cdef inline uint64_t trimming_key(
    const SparseRows* rows, int64_t entry, uint32_t salt
) noexcept nogil:
    cdef uint64_t age = <uint64_t>rows.values[entry] if rows.values else 0
    return (UINT32_MAX - age) << 32 | shuffle_code(<uint32_t>rows.columns[entry] + salt)


def mark_youngest(rows, int64_t limit, int64_t longest, bint same_draw, uint8_t[::1] kept_out):
    """In rows longer than `limit`, unmark all but the entries of least value (age).

    A fixed draw breaks ties; with `same_draw` it favours the same columns in every row.
    """
    cdef SparseRows source = borrow_rows(rows)
    cdef MemoryOwner scratch = MemoryOwner()
    cdef uint64_t* keys = <uint64_t*>scratch.allocate(2 * longest, sizeof(uint64_t))
    cdef int64_t row, entry, start, end
    cdef uint64_t least
    cdef uint32_t salt
    with nogil:
        for row in range(source.count):
            start, end = source.offsets[row], source.offsets[row + 1]
            poll_interrupt(start, end)
            if end - start <= limit:
                continue
            salt = shuffle_code(1 if same_draw else row + 1)
            for entry in range(start, end):
                keys[entry - start] = trimming_key(&source, entry, salt)
            least = select_keys(keys, end - start, limit, keys + longest)
            for entry in range(start, end):
                kept_out[entry] = trimming_key(&source, entry, salt) >= least


def leading_columns(rows, int64_t[::1] pairs_out):
    """Each row's two smallest columns as one sortable number."""
    cdef SparseRows source = borrow_rows(rows)
    cdef CodeList row
    cdef int64_t position, k
    cdef int32_t first, second
    with nogil:
        for position in range(source.count):
            row = row_codes(&source, position)
            first = second = INT32_MAX
            for k in range(row.count):
                second = min(second, max(first, row.codes[k]))
                first = min(first, row.codes[k])
            pairs_out[position] = <int64_t>first << 32 | second


def take_rows(
    rows, const int32_t[::1] order, int32_t first, int32_t last,
    const int64_t[::1] offsets, int32_t[::1] columns_out, double[::1] values_out,
):
    """Copy those of the rows in `order` that are in [first, last) to their new offsets."""
    cdef SparseRows source = borrow_rows(rows)
    cdef int64_t position, start, length, place
    with nogil:
        for position in range(order.shape[0]):
            place, length = offsets[position], offsets[position + 1] - offsets[position]
            if length and first <= order[position] < last:
                start = source.offsets[order[position]]
                memcpy(&columns_out[place], source.columns + start, length * sizeof(int32_t))
                if source.values:
                    memcpy(&values_out[place], source.values + start, length * sizeof(double))
            poll_interrupt(place, place + length)


def sort_entries(
    rows, int64_t longest, bint each_age, int64_t[::1] offsets_out, int32_t[::1] columns_out,
    double[::1] ages_out,
):
    """Sort each row, keeping a column's least value (age), or with `each_age` its distinct ones."""
    cdef SparseRows source = borrow_rows(rows)
    cdef MemoryOwner scratch = MemoryOwner()
    cdef uint64_t* keys = <uint64_t*>scratch.allocate(2 * longest, sizeof(uint64_t))
    cdef int64_t row, k, start, count, kept = 0
    cdef uint64_t age
    cdef int ignored_bits = 0 if each_age else 32
    with nogil:
        for row in range(source.count):
            start, count = source.offsets[row], source.offsets[row + 1] - source.offsets[row]
            poll_interrupt(start, start + count)
            for k in range(count):
                age = <uint64_t>source.values[start + k] if source.values else 0
                keys[k] = ~(<uint64_t>source.columns[start + k] << 32 | age)
            sort_keys(keys, count, keys + longest)
            for k in range(count):
                columns_out[kept] = ~keys[k] >> 32
                if source.values:
                    ages_out[kept] = <uint32_t>~keys[k]
                kept += k == 0 or (keys[k] ^ keys[k - 1]) >> ignored_bits != 0
            offsets_out[row + 1] = kept


def join_rows(first, second, int32_t[::1] columns_out, double[::1] values_out):
    """Copy each row of `first` and then the same row of `second`. Absent values are 0."""
    cdef SparseRows sources[2]
    cdef int64_t row, side, entry, place = 0
    cdef bint has_values = values_out is not None
    sources[0], sources[1] = borrow_rows(first), borrow_rows(second)
    with nogil:
        for row in range(sources[0].count):
            for side in range(2):
                for entry in range(sources[side].offsets[row], sources[side].offsets[row + 1]):
                    poll_interrupt(place, place + 1)
                    columns_out[place] = sources[side].columns[entry]
                    if has_values:
                        values_out[place] = (
                            sources[side].values[entry] if sources[side].values else 0
                        )
                    place += 1

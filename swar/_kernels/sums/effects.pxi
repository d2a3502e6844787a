# Random intercepts: a normal effect for each level of a grouping of the rows.

cdef enum:
    FEW_LEVELS = 512  # up to this many, sums are kept in copies that rows take turns at


cdef struct Grouping:
    # A row's level is given, or is codes[0] · stride + codes[1].
    const int32_t* given
    const uint8_t* codes[2]
    int stride
    int n_levels


cdef struct LevelSums:
    double h
    double slope
    double rise


@cython.final
cdef class LevelMove(MemoryOwner):
    """Given the rest, levels are independent: each has its own proposal and its own acceptance."""

    cdef RowPasses rows
    cdef RandomStream random
    cdef int64_t[:, ::1] counts
    cdef bint is_settling
    cdef object arrays
    cdef int n_groupings
    cdef Grouping* groupings
    cdef LevelSums* before
    cdef LevelSums* after
    cdef float* steps  # by level
    cdef int32_t levels[SUM_TILE]

    def __init__(self, table, groupings, RowPasses rows, RandomStream random, counts, is_settling):
        cdef const int32_t[::1] given
        cdef Grouping* grouping
        cdef uint8_t* zeros = <uint8_t*>rows.no_z
        cdef int room = SLOT_COPIES * FEW_LEVELS
        self.rows, self.random, self.counts, self.is_settling = rows, random, counts, is_settling
        self.arrays, self.n_groupings = table.levels, len(groupings)
        self.groupings = <Grouping*>self.allocate(self.n_groupings, sizeof(Grouping))
        for at, variables in enumerate(groupings):
            grouping = &self.groupings[<int>at]
            grouping.n_levels = table.n_levels(variables)
            room = max(room, grouping.n_levels)
            if variables and variables[0] >= table.n_split:
                given = table.levels[variables[0] - table.n_split]
                grouping.given = &given[0]
                continue
            grouping.codes[0] = rows.codes_of(variables[0]) if variables else zeros
            grouping.codes[1] = rows.codes_of(variables[1]) if len(variables) == 2 else zeros
            grouping.stride = table.sizes[variables[1]] if len(variables) == 2 else 1
        self.before = <LevelSums*>self.allocate(room, sizeof(LevelSums))
        self.after = <LevelSums*>self.allocate(room, sizeof(LevelSums))
        self.steps = <float*>self.allocate(room, sizeof(float))

    cdef const int32_t* levels_at(
        self, const Grouping* by, ptrdiff_t start, int count
    ) noexcept nogil:
        if by.given != NULL:
            return by.given + start
        cdef const uint8_t* first = by.codes[0] + start
        cdef const uint8_t* second = by.codes[1] + start
        cdef int32_t* levels = self.levels
        cdef int row, stride = by.stride
        for row in range(count):
            levels[row] = first[row] * stride + second[row]
        return levels

    cdef void sum_levels(self, const Grouping* by, bint is_moved, LevelSums* out) noexcept nogil:
        """The derivatives at the current predictors, or after `steps`, with the rise on the way."""
        cdef SumTile* tile = self.rows.tile
        cdef int copies = SLOT_COPIES if by.n_levels <= FEW_LEVELS else 1, count, row, level
        cdef ptrdiff_t start = 0
        cdef const int32_t* levels
        cdef LevelSums* sums
        cdef LevelSums total
        memset(out, 0, copies * by.n_levels * sizeof(LevelSums))
        memset(tile, 0, sizeof(SumTile))
        while start < self.rows.every.count:
            count = min(self.rows.every.count - start, SUM_TILE)
            levels = self.levels_at(by, start, count)
            if is_moved:
                for row in range(count):
                    self.rows.steps[row] = self.steps[levels[row]]
            expand_likelihood(
                self.rows.form, &self.rows.every, start, count,
                self.rows.steps if is_moved else NULL, 1, tile,
            )
            for row in range(count):
                sums = &out[levels[row] * copies + (row & (copies - 1))]
                sums.h += tile.pairs[2 * row]
                sums.slope += tile.pairs[2 * row + 1]
                sums.rise += tile.rises[row]
            start += count
        for level in range(by.n_levels):
            total = LevelSums(0, 0, 0)
            for row in range(level * copies, (level + 1) * copies):
                total.h += self.rows.scale * out[row].h
                total.slope += self.rows.scale * out[row].slope
                total.rise += self.rows.scale * out[row].rise
            out[level] = total

    cdef void take_steps(self, const Grouping* by) noexcept nogil:
        cdef ptrdiff_t start = 0
        cdef const int32_t* levels
        cdef float* eta
        cdef int count, row
        while start < self.rows.every.count:
            count = min(self.rows.every.count - start, SUM_TILE)
            levels, eta = self.levels_at(by, start, count), self.rows.every.eta + start
            for row in range(count):
                eta[row] += self.steps[levels[row]]
            start += count

    cdef void add_effects(self, int grouping, const double* effects) noexcept nogil:
        for level in range(self.groupings[grouping].n_levels):
            self.steps[level] = effects[level]
        self.take_steps(&self.groupings[grouping])

    cdef void run(self, int grouping, double variance, double* effects) noexcept nogil:
        """A chain that is settling takes Newton's step with noise, up to a length of 1."""
        cdef const Grouping* by = &self.groupings[grouping]
        cdef bint is_checked = not (self.rows.is_quadratic or self.is_settling)
        cdef bint is_limited = self.is_settling and not self.rows.is_quadratic
        cdef double precision, step, effect
        cdef int level
        self.sum_levels(by, False, self.before)
        for level in range(by.n_levels):
            precision = self.before[level].h + 1 / variance
            step = (self.before[level].slope - effects[level] / variance) / precision
            step += draw_normal(self.random) / sqrt(precision)
            self.steps[level] = min(max(step, -1), 1) if is_limited else step
        if is_checked:
            self.sum_levels(by, True, self.after)
        for level in range(by.n_levels):
            step, effect = self.steps[level], effects[level]
            self.counts[0, <int>SUM_LEVELS] += 1
            if not fabs(step) < INFINITY or is_checked and not self.random.accepts(
                self.after[level].rise
                - step * (effect + step / 2) / variance
                + log_newton_density(self.after[level], variance, effect + step, -step)
                - log_newton_density(self.before[level], variance, effect, step)
            ):
                self.steps[level] = 0
                continue
            effects[level] += step
            self.counts[1, <int>SUM_LEVELS] += 1
        self.take_steps(by)


cdef inline double log_newton_density(
    LevelSums sums, double variance, double effect, double step
) noexcept nogil:
    cdef double precision = sums.h + 1 / variance
    cdef double miss = step - (sums.slope - effect / variance) / precision
    return (log(precision) - precision * miss * miss) / 2

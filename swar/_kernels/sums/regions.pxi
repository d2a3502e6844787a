# Fitted leaves at new rows: their values, their Shapley values, and their tables.
#
# A leaf is a product of one factor for each of its conditions. The first is (level + slope · z)
# where the condition holds, the others are 1 there, and all are 0 elsewhere. At a code that
# training did not have, a factor takes its mean over the training rows.

cdef enum:
    MOST_FACTORS = SUM_MAX_DEPTH + 1


@cython.final
cdef class LeafProducts(MemoryOwner):
    """Each leaf adds to its `slot`. Every leaf has a condition. It serves one thread."""

    cdef const int64_t[::1] starts  # (regions + 1,): where each one's conditions begin
    cdef const int32_t[::1] conditions
    cdef const int32_t[::1] variables  # by condition
    cdef const uint64_t[:, ::1] codes
    cdef const double[:, ::1] means  # of the condition's indicator, and of that times z
    cdef const int32_t[::1] regions  # by leaf
    cdef const int32_t[::1] slots
    cdef const double[::1] levels
    cdef const double[::1] slopes
    cdef const int32_t[::1] sizes  # by variable
    cdef const double[:, ::1] z  # (variables, 256)
    cdef double factors[MOST_FACTORS][SUM_TILE]
    cdef double factor_means[MOST_FACTORS]

    def __init__(self, regions, means, leaves, sizes, z):
        self.starts, self.conditions = regions.starts, regions.conditions
        self.variables, self.codes, self.means = regions.variables, regions.codes, means
        self.regions, self.slots = leaves.regions, leaves.slots
        self.levels, self.slopes = leaves.levels, leaves.slopes
        self.sizes, self.z = sizes, z

    cdef inline const int32_t* conditions_of(self, int leaf, int* count_out) noexcept nogil:
        cdef int region = self.regions[leaf]
        count_out[0] = self.starts[region + 1] - self.starts[region]
        return &self.conditions[self.starts[region]]

    cdef inline double factor_mean(self, int leaf, int place, int condition) noexcept nogil:
        cdef double share = self.means[condition, 0], z = self.means[condition, 1]
        return share if place else self.levels[leaf] * share + self.slopes[leaf] * z

    cdef void find_factor(
        self, int leaf, int place, int condition, const uint8_t* codes, int count, double* out
    ) noexcept nogil:
        cdef int variable = self.variables[condition], size = self.sizes[variable], row
        cdef double level = 1 if place else self.levels[leaf]
        cdef double slope = 0 if place else self.slopes[leaf]
        cdef double mean = self.factor_mean(leaf, place, condition)
        cdef const CodeSet* passing = <const CodeSet*>&self.codes[condition, 0]
        cdef const double* z = &self.z[variable, 0]
        for row in range(count):
            out[row] = has_code(passing, codes[row]) * (level + slope * z[codes[row]])
            if codes[row] >= size:
                out[row] = mean
        self.factor_means[place] = mean

    def add_values(
        self, const uint8_t[:, ::1] codes, double[:, ::1] totals_out, const uint8_t[::1] stop
    ):
        """`codes` is (variables, rows) and `totals_out` (slots, rows), padded to whole tiles."""
        cdef int n_variables = codes.shape[0], leaf, place, count, variable, row, code
        cdef double* z = self.allocate_doubles(n_variables * SUM_TILE)
        cdef uint8_t* has_unseen = <uint8_t*>self.allocate(n_variables, 1)
        cdef uint8_t nodes[SUM_TILE]
        cdef const int32_t* conditions
        cdef double* totals
        cdef ptrdiff_t tile, start
        cdef bint is_plain
        with nogil:
            for tile in range(codes.shape[1] // SUM_TILE):
                start = tile * SUM_TILE
                for variable in range(n_variables):
                    has_unseen[variable] = False
                    for row in range(SUM_TILE):
                        code = codes[variable, start + row]
                        z[variable * SUM_TILE + row] = self.z[variable, code]
                        has_unseen[variable] |= code >= self.sizes[variable]
                if stop[0]:
                    break
                for leaf in range(self.regions.shape[0]):
                    conditions, is_plain = self.conditions_of(leaf, &count), True
                    totals = &totals_out[self.slots[leaf], start]
                    memset(nodes, 0, SUM_TILE)
                    for place in range(count):
                        variable = self.variables[conditions[place]]
                        is_plain &= not has_unseen[variable]
                        route_sum_rows(
                            nodes, &codes[variable, start], SUM_TILE,
                            &self.codes[conditions[place], 0], 0, 0, 1,
                        )
                    if is_plain:
                        add_leaf_values(
                            nodes, z + self.variables[conditions[0]] * SUM_TILE, self.levels[leaf],
                            self.slopes[leaf], SUM_TILE, totals,
                        )
                        continue
                    self.find_factors(leaf, codes, start)
                    for place in range(1, count):
                        for row in range(SUM_TILE):
                            self.factors[0][row] *= self.factors[place][row]
                    for row in range(SUM_TILE):
                        totals[row] += self.factors[0][row]

    cdef void find_factors(
        self, int leaf, const uint8_t[:, ::1] codes, ptrdiff_t start
    ) noexcept nogil:
        cdef int count, place
        cdef const int32_t* conditions = self.conditions_of(leaf, &count)
        for place in range(count):
            self.find_factor(
                leaf, place, conditions[place], &codes[self.variables[conditions[place]], start],
                SUM_TILE, self.factors[place],
            )

    def add_shapley_values(
        self, const uint8_t[:, ::1] codes, const double[:, :, ::1] quadrature,
        double[:, :, ::1] values_out, const uint8_t[::1] stop,
    ):
        """Into (slots, variables, rows). With factors f and their means m, variable j gets
        (f_j − m_j) ∫ Π_{k≠j} (m_k + t (f_k − m_k)) dt over [0, 1].

        `quadrature[n − 1]` has the points and the weights of Gauss's rule with n points.
        """
        cdef double product[SUM_TILE]
        cdef const int32_t* conditions
        cdef int leaf, count, n_points, point, place, other, row, variable
        cdef ptrdiff_t tile
        cdef double t, mean
        cdef double* values
        with nogil:
            for tile in range(codes.shape[1] // SUM_TILE):
                if stop[0]:
                    break
                for leaf in range(self.regions.shape[0]):
                    conditions = self.conditions_of(leaf, &count)
                    self.find_factors(leaf, codes, tile * SUM_TILE)
                    n_points = (count + 1) // 2
                    for place in range(count):
                        variable = self.variables[conditions[place]]
                        values = &values_out[self.slots[leaf], variable, tile * SUM_TILE]
                        for point in range(n_points):
                            t, mean = quadrature[n_points - 1, 1, point], self.factor_means[place]
                            for row in range(SUM_TILE):
                                product[row] = t * (self.factors[place][row] - mean)
                            t = quadrature[n_points - 1, 0, point]
                            for other in range(count):
                                if other == place:
                                    continue
                                mean = (1 - t) * self.factor_means[other]
                                for row in range(SUM_TILE):
                                    product[row] *= mean + t * self.factors[other][row]
                            for row in range(SUM_TILE):
                                values[row] += product[row]

    def add_tables(
        self, const int64_t[::1] leaves, int along, int across, double[:, :, ::1] tables_out
    ):
        """Add the leaves' dependence on two variables, the others averaged out, to a table of
        (slots, the codes of `across`, the codes of `along`) that starts as zeros.

        `across` is no leaf's first variable, and may be NO_VARIABLE for a table of one row.
        """
        cdef uint8_t every_code[256]
        cdef double* factor = self.factors[0]
        cdef const int32_t* conditions
        cdef const CodeSet* passing
        cdef CodeSet first_only = codes_below(1)
        cdef int leaf, count, place, code, row, change, size = tables_out.shape[2]
        cdef bint was_in, is_in
        cdef ptrdiff_t at
        cdef double scale
        cdef double* table
        list_codes(codes_below(256), every_code)
        with nogil:
            for at in range(leaves.shape[0]):
                leaf, scale, passing = leaves[at], 1, &first_only
                conditions = self.conditions_of(leaf, &count)
                for place in range(count):
                    if self.variables[conditions[place]] == along:
                        self.find_factor(leaf, place, conditions[place], every_code, size, factor)
                    elif self.variables[conditions[place]] == across:
                        passing = <const CodeSet*>&self.codes[conditions[place], 0]
                    else:
                        scale *= self.factor_mean(leaf, place, conditions[place])
                was_in = False
                for code in range(tables_out.shape[1]):
                    is_in = has_code(passing, code)
                    change, was_in = is_in - was_in, is_in
                    if change == 0:
                        continue
                    table = &tables_out[self.slots[leaf], code, 0]
                    for row in range(size):
                        table[row] += change * scale * factor[row]
            # So far each row of a table holds its difference from the one before.
            for at in range(tables_out.shape[0]):
                for code in range(1, tables_out.shape[1]):
                    table = &tables_out[at, code, 0]
                    for row in range(size):
                        table[row] += table[row - size]


def average_conditions(
    const int32_t[::1] variables, const uint64_t[:, ::1] codes, const double[:, ::1] shares,
    const double[:, ::1] z, double[:, ::1] means_out,
):
    """The mean of each condition's indicator, and of that times z, given its codes' shares."""
    cdef uint8_t passing[256]
    cdef ptrdiff_t condition
    cdef int at, variable
    cdef double share, z_mean
    with nogil:
        for condition in range(variables.shape[0]):
            variable, share, z_mean = variables[condition], 0, 0
            for at in range(list_codes((<const CodeSet*>&codes[condition, 0])[0], passing)):
                share += shares[variable, passing[at]]
                z_mean += shares[variable, passing[at]] * z[variable, passing[at]]
            means_out[condition, 0], means_out[condition, 1] = share, z_mean


def add_cell_values(
    const uint8_t[::1] first, const uint8_t[::1] second, const double[:, ::1] table,
    double[::1] totals_out,
):
    """Add table[first, second] to each row's total."""
    cdef ptrdiff_t row
    with nogil:
        for row in range(totals_out.shape[0]):
            totals_out[row] += table[first[row], second[row]]

# What the chain needs of a leaf model, and the two models with an exact marginal likelihood.
#
# The prior mean is folded into each row's offset, so coefficients here have prior mean 0.

cdef enum:
    # The columns of `targets`; there is an offset for each output.
    TARGET_RESPONSE = 0
    TARGET_WEIGHT = 1
    TARGET_OFFSET = 2

cdef Py_ssize_t CACHED_DOUBLES = 1 << 20  # in a smaller design, prefetching only costs time


cdef struct LeafFit:
    # Outputs, zero at first.
    double* coefficients  # outputs × terms
    double* covariance  # outputs × terms × terms
    double* dispersion


cdef class LeafModel(MemoryOwner):
    """A leaf's statistics are sums over its rows, so a move adds and subtracts those that moved."""

    cdef const LeafKernels* kernels
    cdef const double[::1] design
    cdef const double[:, ::1] targets
    cdef const uint8_t[::1] stop_flag
    cdef StopPointer stop
    cdef Py_ssize_t row_stride
    cdef int n_rows
    cdef int n_terms
    cdef int n_outputs
    cdef int width
    cdef int n_statistics  # a multiple of WIDEST_LANES
    cdef bint is_exact  # whether the statistics alone give the marginal likelihood
    cdef bint outgrows_cache
    cdef RowTile* tile

    def __init__(self, problem, targets, stop):
        self.kernels = active_leaf_kernels()
        self.design = problem.design
        self.targets = targets
        self.stop_flag = stop
        self.stop = &self.stop_flag[0]
        self.row_stride = problem.row_stride
        self.n_rows = self.targets.shape[0]
        self.n_terms = problem.n_terms
        self.n_outputs = problem.n_outputs
        self.width = padded_width(self.n_terms)
        self.is_exact = True
        self.outgrows_cache = self.design.shape[0] > CACHED_DOUBLES
        self.tile = <RowTile*>self.allocate(1, sizeof(RowTile))
        self.tile.n_terms = self.n_terms
        self.tile.weighted_rows = self.allocate_doubles(TILE_ROWS * self.width)

    def log_constant(self):
        """The part of the log likelihood that scores leave out, as no tree changes it."""
        return 0.0

    cdef void add_rows(self, RowList rows, double* statistics) noexcept nogil:
        pass

    cdef double screen_score(self, const double* statistics) noexcept nogil:
        """The log marginal likelihood, or a quick approximation to it."""
        return NAN

    cdef double exact_score(self, double* statistics, RowList rows) noexcept nogil:
        return self.screen_score(statistics)

    cdef double fit(self, const double* statistics, RowList rows, LeafFit out) noexcept nogil:
        """Describe the leaf's posterior, and return its exact score."""
        return NAN

    cdef void expand(self, RowList rows, double share) noexcept nogil:
        """Move the rows' approximation by `share` towards the leaf that was last scored exactly."""

    cdef (double, double) working_response(self, int row, int output) noexcept nogil:
        """A row's weight and weighted response, by which a greedy split orders levels."""
        return 0, 0

    @cython.final
    cdef inline void clear(self, double* statistics) noexcept nogil:
        memset(statistics, 0, self.n_statistics * sizeof(double))

    @cython.final
    cdef inline void combine(
        self, double* out, const double* base, double sign, const double* other
    ) noexcept nogil:
        self.kernels.add_scaled(out, base, sign, other, self.n_statistics)

    @cython.final
    cdef inline RowList next_tile(self, RowList* remaining) noexcept nogil:
        """Point the tile at the next few rows and return them; none after a stop."""
        cdef RowList rows = RowList(remaining.rows, min(remaining.count, <int>TILE_ROWS))
        cdef RowTile* tile = self.tile
        cdef const double* design = &self.design[0]
        cdef int t
        if self.stop[0]:
            rows.count = 0
        tile.count = padded_width(rows.count)
        for t in range(rows.count):
            tile.row[t] = design + rows.rows[t] * self.row_stride
        for t in range(rows.count, tile.count):
            tile.row[t] = tile.row[0]
            tile.response[t] = tile.weight[t] = tile.slope[t] = tile.curvature[t] = 0
        if self.outgrows_cache:
            for t in range(rows.count, min(remaining.count, 2 * rows.count)):
                prefetch_doubles(design + rows.rows[t] * self.row_stride, self.n_terms)
                prefetch_doubles(&self.targets[rows.rows[t], 0], 1)
        remaining.rows += rows.count
        remaining.count = remaining.count - rows.count if rows.count else 0
        return rows


cdef class LinearLeaf(LeafModel):
    """Leaves whose coefficients have a normal prior."""

    cdef int n_parameters
    cdef double* precision
    cdef double log_prior_determinant  # of the precision
    cdef double* factor

    def __init__(self, problem, targets, stop, const double[::1] precision):
        LeafModel.__init__(self, problem, targets, stop)
        self.n_parameters = precision.shape[0]
        self.precision = self.allocate_doubles(self.n_parameters)
        self.factor = self.allocate_doubles(factor_size(self.n_parameters))
        cdef int j
        for j in range(self.n_parameters):
            self.precision[j] = precision[j]
            self.log_prior_determinant += log(precision[j])

    @cython.final
    cdef inline void add_tile(self, double* system) noexcept nogil:
        self.kernels.add_gradient(self.tile, system)
        self.kernels.add_gram(self.tile, system + self.width)

    @cython.final
    cdef inline Factored factor_terms(self, const double* system) noexcept nogil:
        return self.kernels.factor_system(system, self.precision, self.n_terms, self.factor)

    @cython.final
    cdef void write_covariance(self, double scale, double* out) noexcept nogil:
        """`scale` times the inverse of `factor`."""
        cdef int p = self.n_terms, j
        for j in range(p):
            out[j * p + j] = scale
            solve_factored(self.factor, p, out + j * p)


@cython.final
cdef class GaussianLeaf(LinearLeaf):
    """β | σ ~ N(0, σ² / precision) and σ² ~ InvGamma(ν/2, νλ/2).

    The statistics are the system (X'Wy, X'WX), then y'Wy.
    """

    cdef double prior_df
    cdef double prior_squares  # νλ
    cdef double prior_constant
    cdef int squares_at

    def __init__(self, problem, targets, stop, precision, double sigma_df, double sigma_scale):
        LinearLeaf.__init__(self, problem, targets, stop, precision)
        self.prior_df = sigma_df
        self.prior_squares = sigma_df * sigma_scale
        self.prior_constant = (
            (sigma_df * log(self.prior_squares) + self.log_prior_determinant) / 2
            - log_gamma(sigma_df / 2).value
        )
        self.squares_at = system_size(self.n_terms)
        self.n_statistics = self.squares_at + WIDEST_LANES

    cdef (double, double) working_response(self, int row, int output) noexcept nogil:
        cdef const double* target = &self.targets[row, 0]
        cdef double weight = target[TARGET_WEIGHT]
        return weight, weight * (target[TARGET_RESPONSE] - target[TARGET_OFFSET])

    cdef void add_rows(self, RowList rows, double* statistics) noexcept nogil:
        cdef RowTile* tile = self.tile
        cdef RowList part
        cdef const double* target
        cdef double residual, squares = 0
        cdef int t
        while rows.count:
            part = self.next_tile(&rows)
            for t in range(part.count):
                target = &self.targets[part.rows[t], 0]
                residual = target[TARGET_RESPONSE] - target[TARGET_OFFSET]
                tile.curvature[t] = target[TARGET_WEIGHT]
                tile.slope[t] = target[TARGET_WEIGHT] * residual
                squares += tile.slope[t] * residual
            self.add_tile(statistics)
        statistics[self.squares_at] += squares

    cdef inline double posterior_squares(
        self, const double* statistics, Factored factored
    ) noexcept nogil:
        return self.prior_squares + max(statistics[self.squares_at] - factored.quadratic, 0)

    cdef double screen_score(self, const double* statistics) noexcept nogil:
        cdef Factored factored = self.factor_terms(statistics)
        cdef double weight = statistics[self.width], df = self.prior_df + weight
        cdef double squares = self.posterior_squares(statistics, factored)
        return (
            self.prior_constant + log_gamma(df / 2).value
            - (weight * log(M_PI) + factored.log_determinant + df * log(squares)) / 2
        )

    cdef double fit(self, const double* statistics, RowList rows, LeafFit out) noexcept nogil:
        cdef double squares = self.posterior_squares(statistics, self.factor_terms(statistics))
        out.dispersion[0] = squares / (self.prior_df + statistics[self.width])
        memcpy(out.coefficients, statistics, self.n_terms * sizeof(double))
        solve_factored(self.factor, self.n_terms, out.coefficients)
        self.write_covariance(out.dispersion[0], out.covariance)
        return self.screen_score(statistics)


@cython.final
cdef class DirichletLeaf(LeafModel):
    """Class shares ~ Dirichlet(1). The statistics are the classes' weights."""

    def __init__(self, problem, targets, stop):
        LeafModel.__init__(self, problem, targets, stop)
        self.n_statistics = padded_width(self.n_outputs)

    cdef (double, double) working_response(self, int row, int output) noexcept nogil:
        cdef double weight = self.targets[row, <int>TARGET_WEIGHT]
        return weight, weight * (self.targets[row, <int>TARGET_RESPONSE] == output)

    cdef void add_rows(self, RowList rows, double* statistics) noexcept nogil:
        cdef const double* target
        cdef int i
        for i in range(rows.count):
            target = &self.targets[rows.rows[i], 0]
            statistics[<int>target[TARGET_RESPONSE]] += target[TARGET_WEIGHT]

    cdef double screen_score(self, const double* statistics) noexcept nogil:
        cdef double total = 0, score = log_gamma(self.n_outputs).value
        cdef int k
        for k in range(self.n_outputs):
            total += 1 + statistics[k]
            if statistics[k] > 0:
                score += log_gamma(1 + statistics[k]).value
        return score - log_gamma(total).value

    cdef double fit(self, const double* statistics, RowList rows, LeafFit out) noexcept nogil:
        cdef double total = 0
        cdef int k
        for k in range(self.n_outputs):
            total += 1 + statistics[k]
        for k in range(self.n_outputs):
            out.coefficients[k] = log((1 + statistics[k]) / total)
            out.covariance[k] = log_gamma(1 + statistics[k]).trigamma - log_gamma(total).trigamma
        out.dispersion[0] = 1
        return self.screen_score(statistics)

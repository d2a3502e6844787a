# The Laplace approximation, and the quadratic screen that spares most proposals from it.
#
# Each row's log likelihood is expanded to second order about a reference fit. That makes a leaf's
# approximate score a function of sums over its rows, as for Gaussian leaves. The reference moves
# only in warm-up. Newton's method starts from the approximation's mode and runs to convergence.

cdef enum:
    MAX_NEWTON_STEPS = 200
    MAX_HALVINGS = 60
    LARGE_LEAF_ROWS = 1000

# Newton stops at this squared distance from the mode, in posterior standard deviations.
cdef double SAMPLING_TOLERANCE = 1e-4
cdef double REPORTING_TOLERANCE = 1e-12


cdef class LaplaceLeaf(LinearLeaf):
    """The statistics are a system for each output, then a nudge for each; subclasses add more.

    A nudge is what the system's gradient lacks for its mode to be the exact one. Rows add nothing
    to it, so it follows the bulk of a leaf through a move, and shortens Newton's next climb.
    """

    cdef double* expansion  # for each row and block: the curvature, and the slope at predictor 0
    cdef int n_blocks
    cdef int block_size
    cdef int nudges_at
    cdef double* mode
    cdef double* trial
    cdef double* step
    cdef double* system  # the log likelihood's gradient and negative Hessian
    cdef double* padded_coefficients
    cdef double log_determinant
    cdef bint starts_from_screen

    def __init__(self, problem, targets, stop, precision, int n_blocks):
        LinearLeaf.__init__(self, problem, targets, stop, precision)
        self.is_exact = False
        self.starts_from_screen = problem.starts_from_screen
        self.n_blocks = n_blocks
        self.block_size = system_size(self.n_terms)
        self.nudges_at = self.n_outputs * self.block_size
        self.n_statistics = self.nudges_at + self.n_outputs * self.width
        self.expansion = self.allocate_doubles(<size_t>self.n_rows * 2 * n_blocks)
        self.mode = self.allocate_doubles(self.n_parameters)
        self.trial = self.allocate_doubles(self.n_parameters)
        self.step = self.allocate_doubles(self.n_parameters)
        self.system = self.allocate_doubles(system_size(self.n_parameters))
        self.padded_coefficients = self.allocate_doubles(self.width)

    cdef double log_likelihood(
        self, RowList rows, const double* parameters, bint with_hessian
    ) noexcept nogil:
        """Also adds the derivatives to `system`."""
        return NAN

    @cython.final
    cdef void predict_tile(self, RowList part, const double* parameters, int output) noexcept nogil:
        """Fill the tile's responses, weights and linear predictors."""
        cdef RowTile* tile = self.tile
        cdef const double* target
        cdef int t
        for t in range(part.count):
            target = &self.targets[part.rows[t], 0]
            tile.response[t] = target[TARGET_RESPONSE]
            tile.weight[t] = target[TARGET_WEIGHT]
            tile.predictor[t] = target[TARGET_OFFSET + output]
        for t in range(part.count, tile.count):
            tile.predictor[t] = tile.predictor[0]
        memcpy(
            self.padded_coefficients,
            parameters + output * self.n_terms,
            self.n_terms * sizeof(double),
        )
        self.kernels.add_predictor(tile, self.padded_coefficients)

    @cython.final
    cdef inline double* expansion_of(self, Py_ssize_t row, int block) noexcept nogil:
        return self.expansion + 2 * (row * self.n_blocks + block)

    @cython.final
    cdef inline void expand_row(
        self, int row, int block, double at, double slope, double curvature, double share
    ) noexcept nogil:
        cdef double* terms = self.expansion_of(row, block)
        terms[0] = (1 - share) * terms[0] + share * curvature
        terms[1] = (1 - share) * terms[1] + share * (slope + curvature * at)

    cdef (double, double) working_response(self, int row, int output) noexcept nogil:
        return self.expansion_of(row, output)[0], self.expansion_of(row, output)[1]

    cdef void add_rows(self, RowList rows, double* statistics) noexcept nogil:
        cdef RowTile* tile = self.tile
        cdef RowList part
        cdef const double* terms
        cdef int output, t
        while rows.count:
            part = self.next_tile(&rows)
            for output in range(self.n_outputs):
                for t in range(part.count):
                    terms = self.expansion_of(part.rows[t], output)
                    tile.curvature[t], tile.slope[t] = terms[0], terms[1]
                self.add_tile(statistics + output * self.block_size)

    cdef double screen_score(self, const double* statistics) noexcept nogil:
        cdef double quadratic = 0, log_ratio = self.log_prior_determinant
        cdef Factored factored
        cdef int output
        for output in range(self.n_outputs):
            factored = self.factor_terms(statistics + output * self.block_size)
            quadratic += factored.quadratic
            log_ratio -= factored.log_determinant
        if self.n_outputs > 1:  # softmax has one free output fewer than it has classes
            log_ratio *= 1 - 1. / self.n_outputs
        return (quadratic + log_ratio) / 2

    cdef void start_newton(self, const double* statistics) noexcept nogil:
        cdef const double* system
        cdef double* mode
        cdef int output, j
        for output in range(self.n_outputs):
            system, mode = statistics + output * self.block_size, self.mode + output * self.n_terms
            for j in range(self.n_terms):
                mode[j] = system[j] + statistics[self.nudges_at + output * self.width + j]
            self.factor_terms(system)
            solve_factored(self.factor, self.n_terms, mode)

    cdef double exact_score(self, double* statistics, RowList rows) noexcept nogil:
        cdef double score = self.laplace(statistics, rows, SAMPLING_TOLERANCE)
        cdef int output
        memset(statistics + self.nudges_at, 0, self.n_outputs * self.width * sizeof(double))
        if rows.count > LARGE_LEAF_ROWS and score > -INFINITY:
            for output in range(self.n_outputs):
                self.write_nudge(statistics, output)
        return score

    @cython.final
    cdef void write_nudge(self, double* statistics, int output) noexcept nogil:
        """(H + precision) mode − g, added to zeros."""
        cdef const double* system = statistics + output * self.block_size
        cdef const double* mode = self.mode + output * self.n_terms
        cdef double* nudge = statistics + self.nudges_at + output * self.width
        cdef const double* row
        cdef int i, j
        for i in range(self.n_terms):
            row = system + (i + 1) * self.width
            nudge[i] += (row[i] + self.precision[i]) * mode[i] - system[i]
            for j in range(i + 1, self.n_terms):
                nudge[i] += row[j] * mode[j]
                nudge[j] += row[j] * mode[i]

    cdef double fit(self, const double* statistics, RowList rows, LeafFit out) noexcept nogil:
        cdef double score = self.laplace(statistics, rows, REPORTING_TOLERANCE)
        memcpy(out.coefficients, self.mode, self.n_outputs * self.n_terms * sizeof(double))
        self.describe_spread(rows, out)
        return score

    cdef void describe_spread(self, RowList rows, LeafFit out) noexcept nogil:
        """Write the covariance and the dispersion at `mode`."""

    @cython.final
    cdef double laplace(
        self, const double* statistics, RowList rows, double tolerance
    ) noexcept nogil:
        """log L + log prior + (p/2) log 2π − ½ log det H, at the mode."""
        cdef bint needs_hessian = self.n_parameters > self.n_terms or not self.starts_from_screen
        if self.starts_from_screen:
            self.start_newton(statistics)
        else:
            memset(self.mode, 0, self.n_parameters * sizeof(double))
        cdef double peak = self.climb(rows, tolerance, needs_hessian)
        return peak + (self.log_prior_determinant - self.log_determinant) / 2

    @cython.final
    cdef double log_posterior(
        self, RowList rows, const double* parameters, bint with_hessian
    ) noexcept nogil:
        """Up to a constant. Leaves the gradient in `system`, and the Hessian in `factor`."""
        cdef int n = self.n_parameters, j
        cdef int n_used = system_size(n) if with_hessian else padded_width(n)
        memset(self.system, 0, n_used * sizeof(double))
        cdef double value = self.log_likelihood(rows, parameters, with_hessian)
        for j in range(n):
            value -= self.precision[j] * parameters[j] * parameters[j] / 2
            self.system[j] -= self.precision[j] * parameters[j]
        if with_hessian:
            self.log_determinant = self.kernels.factor_system(
                self.system, self.precision, n, self.factor
            ).log_determinant
        return value

    @cython.final
    cdef double climb(self, RowList rows, double tolerance, bint is_fresh) noexcept nogil:
        """Newton's method from `mode`. Returns the peak, whose Hessian it leaves in `factor`.

        A Hessian costs several gradients, so an old one serves while it converges quickly.
        Unless `is_fresh` asks for a new one, the first is the screen's.
        """
        cdef double value = self.log_posterior(rows, self.mode, is_fresh)
        cdef double distance = self.newton_step(), contraction = 0.01, earlier
        if self.starts_from_screen and not distance < 100 * self.n_parameters:
            value = self.restart_if_better(rows, value)
            distance, is_fresh = self.newton_step(), True
        for _ in range(MAX_NEWTON_STEPS):
            if self.stop[0] or (is_fresh and not distance > tolerance + 1e-26 * value * value):
                break
            is_fresh = not (contraction < 0.2 and distance * contraction > tolerance)
            value = self.line_search(rows, value, is_fresh)
            earlier, distance = distance, self.newton_step()
            contraction = min(distance, 0.01) if is_fresh and distance < 1 else distance / earlier
        return value + distance / 2 if distance < 1 else -INFINITY

    @cython.final
    cdef inline double newton_step(self) noexcept nogil:
        """Set `step`, and return its squared length in posterior standard deviations."""
        memcpy(self.step, self.system, self.n_parameters * sizeof(double))
        return solve_factored(self.factor, self.n_parameters, self.step)

    @cython.final
    cdef double restart_if_better(self, RowList rows, double value) noexcept nogil:
        """Far from its reference, the screen's mode can be a worse start than the prior's."""
        memset(self.trial, 0, self.n_parameters * sizeof(double))
        if not value > self.log_posterior(rows, self.trial, False):
            self.mode, self.trial = self.trial, self.mode
        return self.log_posterior(rows, self.mode, True)

    @cython.final
    cdef double line_search(self, RowList rows, double value, bint with_hessian) noexcept nogil:
        """Move `mode` along `step`, halved until the log posterior does not fall."""
        cdef double length = 1, new_value = NAN
        cdef int j
        for _ in range(MAX_HALVINGS):
            for j in range(self.n_parameters):
                self.trial[j] = self.mode[j] + length * self.step[j]
            new_value = self.log_posterior(rows, self.trial, with_hessian)
            if self.stop[0] or new_value >= value - 1e-7 - 1e-13 * fabs(value):
                break
            length /= 2
        self.mode, self.trial = self.trial, self.mode
        return new_value

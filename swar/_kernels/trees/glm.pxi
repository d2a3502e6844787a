# Binomial, Poisson, negative binomial, Gamma and Tweedie leaves. simd/leaf_loops.h has the terms of
# their log likelihoods that involve the linear predictor. The rest are here, or for proportions
# and Tweedie in the family's own `log_constant`.

cdef dict GLM_FAMILIES = {
    "binomial": GLM_BINOMIAL,
    "proportions": GLM_BINOMIAL,
    "successes": GLM_BINOMIAL,
    "poisson": GLM_POISSON,
    "negative_binomial": GLM_NEGATIVE_BINOMIAL,
    "gamma": GLM_GAMMA,
    "tweedie": GLM_TWEEDIE,
}


cdef class GlmLeaf(LaplaceLeaf):
    """One linear predictor, and a dispersion that all leaves share."""

    cdef int family
    cdef double dispersion
    cdef double power  # of the mean in a Tweedie variance

    def __init__(self, problem, targets, stop, precision, double dispersion, int n_blocks=1):
        LaplaceLeaf.__init__(self, problem, targets, stop, precision, n_blocks)
        self.family = GLM_FAMILIES[problem.family.name]
        self.dispersion = dispersion
        if self.family == GLM_TWEEDIE:
            self.power = problem.family.variance_power

    def log_constant(self):
        cdef double total = 0, size = 1 / self.dispersion, y, term
        cdef LogGamma of_size = log_gamma(size)
        cdef int row
        if self.family == GLM_BINOMIAL or self.family == GLM_TWEEDIE:
            return 0.0
        for row in range(self.n_rows):
            y = self.targets[row, <int>TARGET_RESPONSE]
            term = -log(y) if self.family == GLM_GAMMA else -log_gamma(y + 1).value
            if self.family == GLM_POISSON:
                term *= size
            elif self.n_parameters == self.n_terms:
                term += self.size_term(y, size, of_size).value
            total += self.targets[row, <int>TARGET_WEIGHT] * term
        return total

    @cython.final
    cdef inline LogGamma size_term(self, double y, double size, LogGamma of_size) noexcept nogil:
        """The normalising term that involves size = 1/φ, with two derivatives in the size."""
        cdef LogGamma term = of_size
        cdef double log_product
        if self.family == GLM_GAMMA:
            log_product = log(size * y)
            term = LogGamma(size * log_product, log_product + 1, 1 / size)
        elif y > 0:
            term = log_gamma(y + size)
        return LogGamma(
            term.value - of_size.value,
            term.digamma - of_size.digamma,
            term.trigamma - of_size.trigamma,
        )

    cdef double dispersion_at(self, const double* parameters) noexcept nogil:
        return self.dispersion

    cdef void weigh_tile(self, RowList part) noexcept nogil:
        """Where a row says more than its weight does, multiply that in."""

    @cython.final
    cdef inline double evaluate_tile(
        self, RowList part, const double* parameters, bint expected
    ) noexcept nogil:
        self.predict_tile(part, parameters, 0)
        self.weigh_tile(part)
        return self.kernels.glm_terms(
            self.tile, self.family, self.dispersion_at(parameters), self.power, expected
        )

    cdef double log_likelihood(
        self, RowList rows, const double* parameters, bint with_hessian
    ) noexcept nogil:
        return self.sum_rows(rows, parameters, with_hessian, False)

    @cython.final
    cdef double sum_rows(
        self, RowList rows, const double* parameters, bint with_hessian, bint expected
    ) noexcept nogil:
        cdef double total = 0
        while rows.count:
            total += self.evaluate_tile(self.next_tile(&rows), parameters, expected)
            self.kernels.add_gradient(self.tile, self.system)
            if with_hessian:
                self.kernels.add_gram(self.tile, self.system + self.width)
        return total

    cdef void expand(self, RowList rows, double share) noexcept nogil:
        cdef RowList part
        while rows.count:
            part = self.next_tile(&rows)
            self.evaluate_tile(part, self.mode, False)
            self.expand_tile(part, share)

    cdef void expand_tile(self, RowList part, double share) noexcept nogil:
        cdef RowTile* tile = self.tile
        cdef double at
        cdef int t
        for t in range(part.count):
            at = tile.predictor[t] - self.targets[part.rows[t], <int>TARGET_OFFSET]
            self.expand_row(part.rows[t], 0, at, tile.slope[t], tile.curvature[t], share)

    cdef void describe_spread(self, RowList rows, LeafFit out) noexcept nogil:
        """Standard errors come from the expected information, as GLM software reports them."""
        if self.family != GLM_BINOMIAL and self.family != GLM_POISSON:
            memset(self.system, 0, self.block_size * sizeof(double))
            self.sum_rows(rows, self.mode, True, True)
            self.factor_terms(self.system)
        out.dispersion[0] = self.dispersion_at(self.mode)
        self.write_covariance(1, out.covariance)


@cython.final
cdef class ProportionLeaf(GlmLeaf):
    """A row's response is a share, and is worth a number of independent trials."""

    cdef const double[::1] worth

    def __init__(self, problem, targets, stop, precision, double dispersion, worth):
        GlmLeaf.__init__(self, problem, targets, stop, precision, dispersion)
        self.worth = worth

    cdef void weigh_tile(self, RowList part) noexcept nogil:
        cdef int t
        for t in range(part.count):
            self.tile.weight[t] *= self.worth[part.rows[t]]


cdef struct DispersionTerms:
    # One weighted row's share of the log likelihood, with derivatives in s = log φ.
    double value
    double slope
    double curvature  # −∂²/∂s²
    double cross  # −∂²/∂s∂η


@cython.final
cdef class DispersedLeaf(GlmLeaf):
    """Each leaf has its own φ: the last parameter is log(φ / the shared dispersion)."""

    cdef int extras_at  # in the statistics: the curvature and slope in log φ
    cdef double* terms_system
    cdef double* cross

    def __init__(self, problem, targets, stop, precision, double dispersion):
        GlmLeaf.__init__(self, problem, targets, stop, precision, dispersion, 2)
        self.extras_at = self.n_statistics
        self.n_statistics += WIDEST_LANES
        self.terms_system = self.allocate_doubles(self.block_size)
        self.cross = self.allocate_doubles(self.width)

    cdef double dispersion_at(self, const double* parameters) noexcept nogil:
        return self.dispersion * exp(max(min(parameters[self.n_terms], 50), -50))

    cdef DispersionTerms dispersion_terms(
        self, int t, double size, LogGamma of_size
    ) noexcept nogil:
        """For row t of an evaluated tile."""
        cdef RowTile* tile = self.tile
        cdef double weight = tile.weight[t], scaled = weight * size, odds
        cdef LogGamma term = self.size_term(tile.response[t], size, of_size)
        cdef DispersionTerms out = DispersionTerms(
            weight * term.value,
            -scaled * term.digamma,
            -scaled * (term.digamma + size * term.trigamma),
            0,
        )
        cdef double loss  # the part of −log likelihood that is proportional to the size
        if self.family == GLM_GAMMA:
            loss = scaled * tile.predictor[t] + tile.curvature[t]
            out.cross = tile.slope[t]
        else:
            odds = exp(tile.predictor[t]) / size
            loss = scaled * log1p(odds)
            out.cross = tile.curvature[t] - scaled * odds / (1 + odds)
            out.slope += tile.slope[t]
            out.curvature += 2 * out.cross - tile.curvature[t]
        out.slope += loss
        out.curvature += loss
        return out

    cdef double log_likelihood(
        self, RowList rows, const double* parameters, bint with_hessian
    ) noexcept nogil:
        cdef int p = self.n_terms, width = padded_width(p + 1), t, j
        cdef double total = 0, size = 1 / self.dispersion_at(parameters)
        cdef LogGamma of_size = log_gamma(size)
        cdef DispersionTerms terms
        cdef RowList part
        memset(self.terms_system, 0, self.block_size * sizeof(double))
        memset(self.cross, 0, self.width * sizeof(double))
        while rows.count:
            part = self.next_tile(&rows)
            total += self.evaluate_tile(part, parameters, False)
            self.add_tile(self.terms_system)
            for t in range(part.count):
                terms = self.dispersion_terms(t, size, of_size)
                total += terms.value
                self.system[p] += terms.slope
                self.system[(p + 1) * width + p] += terms.curvature
                self.tile.slope[t] = terms.cross
            self.kernels.add_gradient(self.tile, self.cross)
        for j in range(p + 1):
            memcpy(self.system + j * width, self.terms_system + j * self.width, p * sizeof(double))
        for j in range(p):
            self.system[(j + 1) * width + p] = self.cross[j]
        return total

    cdef void expand_tile(self, RowList part, double share) noexcept nogil:
        cdef double size = 1 / self.dispersion_at(self.mode), at = self.mode[self.n_terms]
        cdef LogGamma of_size = log_gamma(size)
        cdef DispersionTerms terms
        cdef int t
        GlmLeaf.expand_tile(self, part, share)
        for t in range(part.count):
            terms = self.dispersion_terms(t, size, of_size)
            self.expand_row(part.rows[t], 1, at, terms.slope, terms.curvature, share)

    cdef void add_rows(self, RowList rows, double* statistics) noexcept nogil:
        cdef int i
        GlmLeaf.add_rows(self, rows, statistics)
        for i in range(rows.count):
            statistics[self.extras_at] += self.expansion_of(rows.rows[i], 1)[0]
            statistics[self.extras_at + 1] += self.expansion_of(rows.rows[i], 1)[1]

    cdef inline double dispersion_precision(self, const double* statistics) noexcept nogil:
        return max(statistics[self.extras_at], 0) + self.precision[self.n_terms]

    cdef double screen_score(self, const double* statistics) noexcept nogil:
        cdef double precision = self.dispersion_precision(statistics)
        cdef double slope = statistics[self.extras_at + 1]
        cdef double of_dispersion = (slope * slope / precision - log(precision)) / 2
        return GlmLeaf.screen_score(self, statistics) + of_dispersion

    cdef void start_newton(self, const double* statistics) noexcept nogil:
        cdef double mode = statistics[self.extras_at + 1] / self.dispersion_precision(statistics)
        GlmLeaf.start_newton(self, statistics)
        self.mode[self.n_terms] = max(min(mode, 3), -3)

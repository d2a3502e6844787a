# Multinomial leaves: a symmetric softmax, with coefficients for every class.

@cython.final
cdef class MultinomialLeaf(LaplaceLeaf):
    """The Hessian is a sum over pairs of classes: Σ p_k p_l (e_k − e_l)(e_k − e_l)' ⊗ xx'."""

    cdef double* predictors  # classes × TILE_ROWS
    cdef double* chances
    cdef double* gradients  # classes × width
    cdef double* pair_grams
    cdef size_t pair_grams_size
    cdef double* column

    def __init__(self, problem, targets, stop, precision):
        LaplaceLeaf.__init__(self, problem, targets, stop, precision, problem.n_outputs)
        self.predictors = self.allocate_doubles(self.n_outputs * TILE_ROWS)
        self.chances = self.allocate_doubles(self.n_outputs * TILE_ROWS)
        self.gradients = self.allocate_doubles(self.n_outputs * self.width)
        self.pair_grams_size = self.n_outputs * (self.n_outputs - 1) // 2 * self.block_size
        self.pair_grams = self.allocate_doubles(self.pair_grams_size)
        self.column = self.allocate_doubles(self.n_parameters)

    cdef double evaluate_tile(self, RowList part, const double* parameters) noexcept nogil:
        """Fill `predictors` and `chances`, and return the tile's log likelihood."""
        cdef RowTile* tile = self.tile
        cdef double largest[TILE_ROWS]
        cdef double sums[TILE_ROWS]
        cdef double total = 0, observed
        cdef int k, t
        for k in range(self.n_outputs):
            self.predict_tile(part, parameters, k)
            for t in range(tile.count):
                self.predictors[k * TILE_ROWS + t] = tile.predictor[t]
                largest[t] = max(largest[t], tile.predictor[t]) if k else tile.predictor[t]
        memset(sums, 0, sizeof(sums))
        for k in range(self.n_outputs):
            for t in range(tile.count):
                self.chances[k * TILE_ROWS + t] = self.predictors[k * TILE_ROWS + t] - largest[t]
            self.kernels.exponentiate(self.chances + k * TILE_ROWS, tile.count)
            for t in range(tile.count):
                sums[t] += self.chances[k * TILE_ROWS + t]
        for t in range(tile.count):
            k = <int>tile.response[t]
            observed = self.predictors[k * TILE_ROWS + t] - largest[t]
            total += tile.weight[t] * (observed - log(sums[t]))
            sums[t] = 1 / sums[t]
        for k in range(self.n_outputs):
            for t in range(tile.count):
                self.chances[k * TILE_ROWS + t] *= sums[t]
        return total

    cdef inline void set_slopes(self, int k) noexcept nogil:
        cdef RowTile* tile = self.tile
        cdef const double* chances = self.chances + k * TILE_ROWS
        cdef int t
        for t in range(tile.count):
            tile.slope[t] = tile.weight[t] * ((tile.response[t] == k) - chances[t])

    cdef double log_likelihood(
        self, RowList rows, const double* parameters, bint with_hessian
    ) noexcept nogil:
        cdef int p = self.n_terms, k
        cdef double total = 0
        memset(self.gradients, 0, self.n_outputs * self.width * sizeof(double))
        if with_hessian:
            memset(self.pair_grams, 0, self.pair_grams_size * sizeof(double))
        while rows.count:
            total += self.evaluate_tile(self.next_tile(&rows), parameters)
            for k in range(self.n_outputs):
                self.set_slopes(k)
                self.kernels.add_gradient(self.tile, self.gradients + k * self.width)
            if with_hessian:
                self.add_pair_grams()
        for k in range(self.n_outputs):
            memcpy(self.system + k * p, self.gradients + k * self.width, p * sizeof(double))
        if with_hessian:
            self.assemble_hessian()
        return total

    cdef void add_pair_grams(self) noexcept nogil:
        cdef RowTile* tile = self.tile
        cdef double* gram = self.pair_grams
        cdef const double* chances = self.chances
        cdef int first, second, t
        for first in range(self.n_outputs):
            for second in range(first + 1, self.n_outputs):
                for t in range(tile.count):
                    tile.curvature[t] = (
                        tile.weight[t]
                        * chances[first * TILE_ROWS + t] * chances[second * TILE_ROWS + t]
                    )
                self.kernels.add_gram(tile, gram)
                gram += self.block_size

    cdef void assemble_hessian(self) noexcept nogil:
        cdef const double* gram = self.pair_grams
        cdef int first, second
        for first in range(self.n_outputs):
            for second in range(first + 1, self.n_outputs):
                self.place_pair(gram, first * self.n_terms, second * self.n_terms)
                gram += self.block_size

    cdef void place_pair(self, const double* gram, int first, int second) noexcept nogil:
        cdef int width = padded_width(self.n_parameters), i, j
        cdef double* hessian = self.system + width
        cdef double value
        for i in range(self.n_terms):
            for j in range(i, self.n_terms):
                value = gram[i * self.width + j]
                hessian[(first + i) * width + first + j] += value
                hessian[(second + i) * width + second + j] += value
                hessian[(first + i) * width + second + j] = -value
                hessian[(first + j) * width + second + i] = -value

    cdef void describe_spread(self, RowList rows, LeafFit out) noexcept nogil:
        """Each class's covariance is that of its contrast with class 0, which the data identify."""
        cdef int p = self.n_terms, index, block, j
        out.dispersion[0] = 1
        for index in range(p, self.n_parameters):
            if self.stop[0]:
                return
            block = index - index % p
            memset(self.column, 0, self.n_parameters * sizeof(double))
            self.column[index], self.column[index - block] = 1, -1
            solve_factored(self.factor, self.n_parameters, self.column)
            for j in range(p):
                out.covariance[index * p + j] = self.column[block + j] - self.column[j]

    cdef void expand(self, RowList rows, double share) noexcept nogil:
        """The screen treats classes apart, with LogitBoost's curvature p(1 − p) K / (K − 1)."""
        cdef double inflation = self.n_outputs / (self.n_outputs - 1.), chance, curvature, at
        cdef RowList part
        cdef int k, t, row
        while rows.count:
            part = self.next_tile(&rows)
            self.evaluate_tile(part, self.mode)
            for k in range(self.n_outputs):
                self.set_slopes(k)
                for t in range(part.count):
                    row, chance = part.rows[t], self.chances[k * TILE_ROWS + t]
                    curvature = inflation * self.tile.weight[t] * chance * (1 - chance)
                    at = self.predictors[k * TILE_ROWS + t] - self.targets[row, TARGET_OFFSET + k]
                    self.expand_row(row, k, at, self.tile.slope[t], curvature, share)

# From the trees that chains visited to what users see: one spelling of each, and fitted leaves.

cdef struct ReportedNode:
    # treed._tree.sampler.report.NODE is the same layout.
    SplitRule rule
    uint64_t key
    int64_t right


@cython.final
cdef class TreeSpeller:
    """Drops the spare choices of categorical rules, and puts the lowest level on the left."""

    cdef EditableTree tree
    cdef ReportedNode* out
    cdef int n_written

    def __init__(self, problem):
        self.tree = EditableTree(TreePrior(problem))

    def spell(self, bytes packed):
        """The tree's nodes as bytes, and its log prior."""
        propose_packed(self.tree, packed)
        cdef bytearray nodes = bytearray(self.tree.n_proposed * sizeof(ReportedNode))
        self.out, self.n_written = <ReportedNode*><char*>nodes, 0
        self.write(0)
        return bytes(nodes), sum_subtree(self.tree.proposed).log_prior

    cdef void write(self, int index) noexcept nogil:
        cdef TreeNode* node = &self.tree.proposed[index]
        cdef ReportedNode* out = &self.out[self.n_written]
        cdef bint is_left = True
        out[0] = ReportedNode(node.rule, node.key, -1)
        self.n_written += 1
        if is_leaf(node):
            return
        if self.tree.prior.is_categorical[node.rule.variable]:
            is_left = not self.tree.prior.is_mirrored(&node.rule)
            out.rule = self.tree.prior.plain_rule(&node.rule)
        self.write_child(index, is_left)
        out.right = self.n_written
        self.write_child(index, not is_left)

    cdef void write_child(self, int index, bint is_left) noexcept nogil:
        self.tree.prior.region.descend(&self.tree.proposed[index].rule, is_left)
        self.write(index + 1 if is_left else right_child(self.tree.proposed, index))
        self.tree.prior.region.ascend()


@cython.final
cdef class LeafFitter(MemoryOwner):
    """Fills rows of a `Leaves`, and their scores. Coefficients have prior mean 0."""

    cdef LeafModel model
    cdef const uint8_t[:, ::1] codes
    cdef int32_t* all_rows
    cdef int32_t* order
    cdef int32_t* scratch
    cdef double* statistics
    cdef const ReportedNode* nodes
    cdef const int32_t* places

    cdef double[:, :, ::1] coefficients
    cdef double[:, :, :, ::1] covariance
    cdef double[::1] dispersion
    cdef double[::1] weight
    cdef double[::1] exposure
    cdef const double[::1] row_exposures
    cdef double[:, ::1] response_mean
    cdef double[:, ::1] lower
    cdef double[:, ::1] upper
    cdef double[::1] scores
    cdef double[::1] predictors

    def __init__(self, problem, LeafModel model, leaves, scores, predictors=None):
        """`predictors`, if given, gets each row's first linear predictor."""
        cdef int row
        self.model, self.codes = model, problem.codes
        self.coefficients, self.covariance = leaves.coefficients, leaves.covariance
        self.dispersion, self.weight = leaves.dispersion, leaves.weight
        self.lower, self.upper = leaves.lower, leaves.upper
        self.response_mean = leaves.response_mean
        self.exposure, self.row_exposures = leaves.exposure, problem.exposures
        self.scores, self.predictors = scores, predictors
        self.all_rows = self.allocate_indices(model.n_rows)
        self.order = self.allocate_indices(model.n_rows)
        self.scratch = self.allocate_indices(model.n_rows)
        self.statistics = self.allocate_doubles(model.n_statistics)
        with nogil:
            for row in range(model.n_rows):
                self.all_rows[row] = row
            model.expand(RowList(self.all_rows, model.n_rows), 1)

    def fit(self, const uint8_t[::1] nodes, const int32_t[::1] places):
        """Fit a tree's leaves. `places` has each node's row of the output, or -1 to skip it."""
        self.nodes, self.places = <const ReportedNode*>&nodes[0], &places[0]
        with nogil:
            self.visit(0, places.shape[0], RowList(self.all_rows, self.model.n_rows), self.order)

    cdef void visit(self, int index, int end, RowList rows, int32_t* out) noexcept nogil:
        cdef const ReportedNode* node = &self.nodes[index]
        cdef int wanted = index, n_left
        while wanted < end and self.places[wanted] < 0:
            wanted += 1
        if wanted == end or self.model.stop[0]:
            return
        if node.rule.variable == NO_VARIABLE:
            self.fit_leaf(rows, self.places[index])
            return
        n_left = split_row_list(
            rows, &self.codes[node.rule.variable, 0], node.rule.left, out, self.scratch
        )
        self.visit(index + 1, node.right, RowList(out, n_left), out)
        self.visit(node.right, end, RowList(out + n_left, rows.count - n_left), out + n_left)

    cdef void fit_leaf(self, RowList rows, int place) noexcept nogil:
        cdef LeafFit out = LeafFit(
            &self.coefficients[place, 0, 0],
            &self.covariance[place, 0, 0, 0],
            &self.dispersion[place],
        )
        self.model.clear(self.statistics)
        self.model.add_rows(rows, self.statistics)
        self.scores[place] = self.model.fit(self.statistics, rows, out)
        if self.scores[place] > -INFINITY:
            self.model.expand(rows, 1)  # a good start for these rows' next leaf
        self.describe_responses(rows, place)
        if self.model.n_terms > 1:
            self.describe_ranges(rows, &self.lower[place, 0], &self.upper[place, 0])
        if self.predictors is not None:
            self.write_predictors(rows, out.coefficients)

    cdef void describe_responses(self, RowList rows, int place) noexcept nogil:
        cdef double* means = &self.response_mean[place, 0]
        cdef const double* target
        cdef double weight = 0, exposure = 0, total = 0
        cdef int i, n_outputs = self.model.n_outputs
        for i in range(rows.count):
            target = &self.model.targets[rows.rows[i], 0]
            weight += target[TARGET_WEIGHT]
            exposure += self.row_exposures[rows.rows[i]]
            total += target[TARGET_WEIGHT] * target[TARGET_RESPONSE]
            if n_outputs > 1:
                means[<int>target[TARGET_RESPONSE]] += target[TARGET_WEIGHT]
        if n_outputs == 1:
            means[0] = total
        for i in range(n_outputs):
            means[i] /= weight
        self.weight[place], self.exposure[place] = weight, exposure

    cdef void describe_ranges(self, RowList rows, double* lower, double* upper) noexcept nogil:
        cdef const double* regressors
        cdef int i, j, n_regressors = self.model.n_terms - 1
        for j in range(n_regressors):
            lower[j], upper[j] = INFINITY, -INFINITY
        for i in range(rows.count):
            regressors = &self.model.design[rows.rows[i] * self.model.row_stride + 1]
            for j in range(n_regressors):
                lower[j] = min(lower[j], regressors[j])
                upper[j] = max(upper[j], regressors[j])

    cdef void write_predictors(self, RowList rows, const double* coefficients) noexcept nogil:
        cdef double predictor
        cdef int i, j, row
        for i in range(rows.count):
            row = rows.rows[i]
            predictor = self.model.targets[row, <int>TARGET_OFFSET]
            for j in range(self.model.n_terms):
                predictor += coefficients[j] * self.model.design[row * self.model.row_stride + j]
            self.predictors[row] = predictor

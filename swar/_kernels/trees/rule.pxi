# Split rules as sets of byte codes, and the region of codes that reaches a node.

cdef enum:
    MISSING_CODE = 255
    NO_VARIABLE = -1


cdef struct CodeSet:
    uint64_t words[4]


cdef struct SplitRule:
    int64_t variable  # NO_VARIABLE at a leaf
    CodeSet left


cdef struct RowList:
    int32_t* rows
    int count


cdef inline bint has_code(const CodeSet* codes, unsigned int code) noexcept nogil:
    return (codes.words[code >> 6] >> (code & 63)) & 1


cdef inline void flip_code(CodeSet* codes, unsigned int code) noexcept nogil:
    codes.words[code >> 6] ^= (<uint64_t>1) << (code & 63)


cdef inline CodeSet codes_below(int limit) noexcept nogil:
    cdef CodeSet codes
    cdef int word, n_bits
    for word in range(4):
        n_bits = max(limit - 64 * word, 0)
        codes.words[word] = ((<uint64_t>1) << n_bits) - 1 if n_bits < 64 else ~(<uint64_t>0)
    return codes


cdef inline CodeSet codes_on_side(
    const CodeSet* codes, const CodeSet* left, bint is_left
) noexcept nogil:
    cdef CodeSet kept
    cdef int word
    for word in range(4):
        kept.words[word] = codes.words[word] & (left.words[word] if is_left else ~left.words[word])
    return kept


cdef inline bint is_empty_set(CodeSet codes) noexcept nogil:
    return (codes.words[0] | codes.words[1] | codes.words[2] | codes.words[3]) == 0


cdef inline uint64_t count_by_byte(uint64_t bits) noexcept nogil:
    """Each byte becomes the number of its bits that are set."""
    bits -= (bits >> 1) & 0x5555555555555555ULL
    bits = (bits & 0x3333333333333333ULL) + ((bits >> 2) & 0x3333333333333333ULL)
    return (bits + (bits >> 4)) & 0x0f0f0f0f0f0f0f0fULL


cdef inline int count_codes(CodeSet codes) noexcept nogil:
    """How many codes the set has, MISSING_CODE apart."""
    cdef uint64_t byte_counts = 0
    cdef int word
    for word in range(4):
        byte_counts += count_by_byte(codes.words[word] << (word == 3))
    return (byte_counts * 0x0101010101010101ULL) >> 56


cdef inline int lowest_code(const CodeSet* codes) noexcept nogil:
    cdef int code = 0
    while not has_code(codes, code):
        code += 1
    return code


cdef inline bint is_same_rule(const SplitRule* first, const SplitRule* second) noexcept nogil:
    return memcmp(first, second, sizeof(SplitRule)) == 0


cdef inline void move_cut(SplitRule* rule, int distance, int n_codes) noexcept nogil:
    """Missing values keep their side."""
    cdef bint missing_goes_left = has_code(&rule.left, MISSING_CODE)
    rule.left = codes_below(min(count_codes(rule.left) + distance, n_codes))
    if missing_goes_left:
        flip_code(&rule.left, MISSING_CODE)


cdef int split_row_list(
    RowList source, const uint8_t* codes, CodeSet left, int32_t* out, int32_t* scratch
) noexcept nogil:
    """Write the left rows, then the right, each in order; `out` may be the source itself.

    Returns how many went left. Every row is stored on both sides, to spare a branch.
    """
    cdef Py_ssize_t i, n_left = 0
    cdef int32_t row
    for i in range(source.count):
        row = source.rows[i]
        out[n_left] = row
        scratch[i - n_left] = row
        n_left += has_code(&left, codes[row])
    memcpy(out + n_left, scratch, (source.count - n_left) * sizeof(int32_t))
    return n_left


cdef struct Reach:
    # The codes of one variable that no ancestor's rule excludes.
    CodeSet codes
    int count
    int variable
    uint64_t hash


@cython.final
cdef class Region(MemoryOwner):
    """A cursor in a tree. `key` names its set of possible rows, whatever rules led there."""

    cdef Reach* reach
    cdef Reach* undo
    cdef int depth
    cdef int n_splittable
    cdef uint64_t key

    def __init__(self, const int32_t[::1] n_codes, const uint8_t[::1] has_missing, int max_depth):
        cdef int variable
        self.reach = <Reach*>self.allocate(n_codes.shape[0], sizeof(Reach))
        self.undo = <Reach*>self.allocate(max_depth + 1, sizeof(Reach))
        self.key = 1
        for variable in range(n_codes.shape[0]):
            self.reach[variable] = Reach(
                codes_below(n_codes[variable]), n_codes[variable], variable, 0
            )
            if has_missing[variable]:
                flip_code(&self.reach[variable].codes, MISSING_CODE)
            self.n_splittable += n_codes[variable] > 1

    cdef void descend(self, const SplitRule* rule, bint is_left) noexcept nogil:
        cdef Reach narrowed = self.reach[rule.variable]
        cdef uint64_t salt
        cdef int word
        self.undo[self.depth] = narrowed
        self.depth += 1
        narrowed.codes = codes_on_side(&narrowed.codes, &rule.left, is_left)
        narrowed.count = count_codes(narrowed.codes)
        narrowed.hash = 0
        for word in range(4):  # a sum, so that no word waits for the one before
            salt = <uint64_t>(4 * rule.variable + word + 1) * 0x9e3779b97f4a7c15ULL
            narrowed.hash += scramble_bits(narrowed.codes.words[word] ^ salt)
        self.replace(&narrowed)

    cdef inline void ascend(self) noexcept nogil:
        self.depth -= 1
        self.replace(&self.undo[self.depth])

    cdef inline void return_to_root(self) noexcept nogil:
        while self.depth:
            self.ascend()

    cdef inline void replace(self, const Reach* new) noexcept nogil:
        cdef Reach* old = &self.reach[new.variable]
        self.key += new.hash - old.hash
        self.n_splittable += <int>(new.count > 1) - <int>(old.count > 1)
        old[0] = new[0]

    cdef inline CodeSet side(self, const SplitRule* rule, bint is_left) noexcept nogil:
        """The codes here that the rule sends to that side."""
        return codes_on_side(&self.reach[rule.variable].codes, &rule.left, is_left)

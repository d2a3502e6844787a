# The top n items of each query in a block, by whichever second step is cheaper.

cdef enum:
    MIN_SIEVED_QUERIES = 8
    QUOTA_GROWTH = 4  # a shortlist that max_per leaves short is made so many times longer

ctypedef struct RankedLists:  # one row of n for each query of a block
    int32_t* items  # the log's item codes, then -1
    double* scores
    int64_t first_query, n


@cython.final
cdef class Ranker(MemoryOwner):
    """One thread's working memory. It is not to be used again after an error or a stop."""

    cdef FormulaView formula
    cdef QueriesView queries
    cdef Voting voting
    cdef VoteScatter scatter
    cdef VoteSieve sieve
    cdef Blend blend
    cdef Quotas quotas
    cdef Shortlist best
    cdef RankedLists out
    cdef uint8_t* taken  # by item; all 0 between queries
    cdef readonly int64_t sieved  # how many queries the sieve has settled

    def __cinit__(self, FormulaView formula):
        cdef int64_t capacity = shortlist_capacity(formula.item_count)
        self.formula, self.voting = formula, Voting(formula)
        self.scatter = VoteScatter(self.voting)
        self.best.keys = <uint64_t*>self.allocate(capacity, sizeof(uint64_t))
        self.best.spare = <uint64_t*>self.allocate(capacity, sizeof(uint64_t))
        self.taken = <uint8_t*>self.allocate(formula.item_count, sizeof(uint8_t))

    def rank(
        self, QueriesView queries, int64_t first, const uint8_t[::1] stop,
        int32_t[:, ::1] items_out, double[:, ::1] scores_out,
    ):
        """Fill a row for each query from `first` on. The rows are 1 to `item_count` long."""
        cdef const volatile uint8_t* stopped = &stop[0]
        cdef int64_t query, count = items_out.shape[0], n = items_out.shape[1]
        cdef bint blending = (
            self.formula.blends or queries.has_own_candidates
            or queries.boosts != NULL or queries.limits != NULL
        )
        cdef bint sieving = (  # by the whole call, so that its tasks cannot change a result
            queries.count >= MIN_SIEVED_QUERIES and n <= MAX_SIEVED_N
            and not queries.has_own_candidates and queries.limits == NULL
            and queries.largest_boost > 0
            and self.formula.item_count <= MAX_SIEVED_ITEMS
            and self.formula.sequence_curve == NULL
        )
        if sieving and (self.sieve is None or blending != (self.sieve.blend is not None)):
            self.sieve = VoteSieve(self.voting, blending)
        cdef bint sieve_crowds = sieving and self.sieve.crowding is not None
        if blending and self.blend is None:
            self.blend = Blend(self.voting)
        if queries.limits and self.quotas is None:
            self.quotas = Quotas(self.formula)
        self.queries = queries
        self.out = RankedLists(&items_out[0, 0], &scores_out[0, 0], first, n)
        with nogil:
            for query in range(first, first + count):
                if stopped[0]:
                    break
                if queries.has_own_candidates and not queries.candidates_of(query).count:
                    self.best.count = 0
                    self.write_list(query)
                    continue
                self.voting.hold_before_crowding(queries, query)
                if not sieve_crowds:
                    self.voting.apply_crowding(queries)
                if sieving and self.sieve.takes(&self.voting.votes, n):
                    if self.sieve.lane_count == QUERY_LANES:
                        self.settle_lanes()
                    continue
                if sieve_crowds:
                    self.voting.apply_crowding(queries)
                if blending:
                    self.settle_by_blend(query)
                else:
                    self.settle_by_scatter(&self.voting.votes)
            if sieving and self.sieve.lane_count:
                self.settle_lanes()
        self.queries = None

    def score(
        self, QueriesView queries, int64_t first, int64_t last, const uint8_t[::1] stop,
        double[::1] scores_out,
    ):
        """Score the own candidates of the queries in [first, last), one after another."""
        cdef const volatile uint8_t* stopped = &stop[0]
        cdef CodeList items
        cdef int64_t query, k, place = 0
        if self.blend is None:
            self.blend = Blend(self.voting)
        with nogil:
            for query in range(first, last):
                if stopped[0]:
                    break
                self.voting.hold(queries, query)
                self.blend.hold(queries)
                items = queries.candidates_of(query)
                for k in range(items.count):
                    scores_out[place] = key_score(score_key(self.blend.score(items.codes[k]), 0))
                    place += 1
                self.blend.clear()

    def count_entries(self, QueriesView queries, int64_t query):
        """How many holders, crowds' items and voters' items a query walks."""
        with nogil:
            self.voting.hold_before_crowding(queries, query)
        return (
            self.voting.near.link_count,
            count_entries(&self.formula.crowd, &self.voting.votes),
            count_entries(&self.formula.targets, &self.voting.votes),
        )

    cdef int settle_by_blend(self, int64_t query) except -1 nogil:
        self.blend.hold(self.queries)
        if self.queries.limits:
            self.shortlist_within_quotas()
            self.write_list(query)
            self.quotas.clear()
        else:
            clear_shortlist(&self.best, self.out.n)
            self.blend.offer(self.queries, &self.best)
            self.write_list(query)
        self.blend.clear()
        return 0

    cdef void shortlist_within_quotas(self) noexcept nogil:
        cdef int64_t wanted = self.out.n
        cdef bint has_more = True
        self.best.count = 0
        while has_more and self.best.count < self.out.n:
            wanted = min(QUOTA_GROWTH * wanted, self.formula.item_count)
            clear_shortlist(&self.best, wanted)
            self.blend.offer(self.queries, &self.best)
            has_more = self.best.count == wanted < self.formula.item_count
            self.quotas.clear()
            self.quotas.keep_admitted(&self.best, self.out.n, self.queries.limits)

    cdef int settle_by_scatter(self, const Votes* votes) except -1 nogil:
        clear_shortlist(&self.best, self.out.n)
        self.scatter.rank(self.queries, votes, &self.best)
        self.write_list(votes.query)
        return 0

    cdef int settle_lanes(self) except -1 nogil:
        cdef const Votes* lanes = self.sieve.totals.lanes
        cdef int lane
        self.sieve.find_bounds(self.queries, self.out.n)
        for lane in range(self.sieve.lane_count):
            clear_shortlist(&self.best, self.out.n)
            if self.sieve.confirm(self.queries, lane, &self.best):
                self.write_list(lanes[lane].query)
                self.sieved += 1
            elif self.sieve.blend is None:
                self.settle_by_scatter(lanes + lane)
            else:
                self.voting.hold(self.queries, lanes[lane].query)
                self.settle_by_blend(lanes[lane].query)
        self.sieve.lane_count = 0
        return 0

    cdef void write_list(self, int64_t query) noexcept nogil:
        cdef int64_t start = (query - self.out.first_query) * self.out.n
        cdef int32_t* items = self.out.items + start
        cdef double* scores = self.out.scores + start
        cdef const uint64_t* keys = self.best.keys
        cdef const int32_t* item_codes = self.formula.item_codes
        cdef int64_t k, count = self.best.count
        for k in range(count):
            items[k], scores[k] = item_codes[key_position(keys[k])], key_score(keys[k])
        memset(scores + count, 0, (self.out.n - count) * sizeof(double))
        if self.queries.fill and count < self.out.n:
            count = self.fill_with_popular(query, items)
        for k in range(count, self.out.n):
            items[k] = -1

    cdef int64_t fill_with_popular(self, int64_t query, int32_t* items) noexcept nogil:
        """Follow the scored items with the most popular others; return the list's length."""
        cdef CodeList candidates = self.queries.candidates_of(query)
        cdef const int32_t* limits = self.queries.limits
        cdef int64_t k = 0, count = self.best.count
        cdef int64_t end = (
            candidates.count if self.queries.has_candidates else self.formula.item_count
        )
        cdef int32_t item
        self.mark_taken(query, True)
        while k < end and count < self.out.n:
            item = candidates.codes[k] if candidates.codes else k
            items[count] = self.formula.item_codes[item]
            count += not self.taken[item] and (limits == NULL or self.quotas.admit(item, limits))
            k += 1
        self.mark_taken(query, False)
        return count

    cdef void mark_taken(self, int64_t query, uint8_t mark) noexcept nogil:
        cdef int64_t k
        for k in range(self.best.count):
            self.taken[key_position(self.best.keys[k])] = mark
        mark_banned(self.queries, query, self.taken, mark)

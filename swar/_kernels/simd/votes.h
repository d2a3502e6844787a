/* The vector loops that add up neighbours' votes and pick out the items that lead. */
#ifndef SWAR_VOTES_H
#define SWAR_VOTES_H

#include <stdint.h>
#include <string.h>

#include "bits.h"
#include "packing.h"

#if defined(__GNUC__)
#define prefetch_line(address) __builtin_prefetch(address)
#define lowest_set_bit(mask) __builtin_ctzll(mask)
#else
#define prefetch_line(address) ((void)0)
SIMD_INLINE int lowest_set_bit(uint64_t mask) {
    int bit = 0;
    while (!(mask >> bit & 1)) bit++;
    return bit;
}
#endif

#if defined(__clang__)
#define NOT_UNROLLED _Pragma("nounroll") /* a remainder would be one more wrong guess a row */
#else
#define NOT_UNROLLED
#endif

enum {
    QUERY_LANES = 32, /* 16-bit sums of as many queries fill one cache line */
    ROWS_AHEAD = 6
};

/* Row i of a sparse matrix is columns[offsets[i]:offsets[i + 1]]. `values` may be NULL. */
typedef struct {
    const int64_t *offsets;
    const int32_t *columns;
    const double *values;
    int64_t count;
} SparseRows;

typedef struct { uint16_t lane[QUERY_LANES]; } QueryLanes;
typedef struct { float lane[QUERY_LANES]; } LaneScores;
typedef struct { int32_t item; uint16_t lane, sum; } LaneHit;

SIMD_INLINE void clear_lanes(QueryLanes *lanes) { *lanes = (QueryLanes){{0}}; }

SIMD_INLINE uint16_t high_product(uint16_t a, uint16_t b) { return (uint32_t)a * b >> 16; }

/* Asks for the first cache lines of a row, after which the processor follows by itself. */
SIMD_INLINE void prefetch_entries(const SparseRows *rows, int64_t first) {
    const uintptr_t start = (uintptr_t)rows->columns + first * sizeof(int32_t);
    for (int line = 0; line < 3; line++) prefetch_line((const void *)(start + 64 * line));
}

SIMD_INLINE void prefetch_row(const SparseRows *rows, int64_t row) {
    prefetch_entries(rows, rows->offsets[row]);
}

/* Asks for the rows that a loop over `users` will reach soon. */
SIMD_INLINE void prefetch_rows(
    const SparseRows *rows, const int32_t *users, int64_t position, int64_t count
) {
    if (position + 2 * ROWS_AHEAD >= count) return;
    prefetch_line(rows->offsets + users[position + 2 * ROWS_AHEAD]);
    prefetch_row(rows, users[position + ROWS_AHEAD]);
}

/* sums[b] += votes[k] · t for each target b of each users[k], rounded up; clears the votes. */
SIMD_INLINE void add_lane_votes_body(
    const SparseRows *targets, const int32_t *users, QueryLanes *votes, int64_t count,
    QueryLanes *sums
) {
    const int32_t *items = targets->columns;
    const double *trends = targets->values;
    for (int64_t k = 0; k < count; k++) {
        prefetch_rows(targets, users, k, count);
        QueryLanes vote; /* by lane, as gcc would copy the struct in halves and wait for them */
        for (int lane = 0; lane < QUERY_LANES; lane++) vote.lane[lane] = votes[k].lane[lane];
        const int64_t start = targets->offsets[users[k]], end = targets->offsets[users[k] + 1];
        clear_lanes(votes + k);
        if (!trends) {
            NOT_UNROLLED for (int64_t entry = start; entry < end; entry++) {
                uint16_t *sum = sums[items[entry]].lane;
                for (int lane = 0; lane < QUERY_LANES; lane++) sum[lane] += vote.lane[lane];
            }
            continue;
        }
        for (int64_t entry = start; entry < end; entry++) {
            uint16_t *sum = sums[items[entry]].lane;
            const uint16_t faded = (uint16_t)(UINT16_MAX * (1 - trends[entry]));
            for (int lane = 0; lane < QUERY_LANES; lane++)
                sum[lane] += vote.lane[lane] - high_product(vote.lane[lane], faded);
        }
    }
}

/* Each user's mean of sums[b] · scales[b] over their row. A scale has 8 significant bits, so every
   product is exact, and one lane alone gives the same bits on any processor. */
SIMD_INLINE void average_lanes_body(
    const SparseRows *rows, const float *scales, const int32_t *users, int64_t count,
    const QueryLanes *sums, LaneScores *__restrict means_out
) {
    const int32_t *items = rows->columns;
    const int64_t last = rows->offsets[rows->count] - 1;
    for (int64_t k = 0; k < count; k++) {
        prefetch_rows(rows, users, k, count);
        const int64_t start = rows->offsets[users[k]], end = rows->offsets[users[k] + 1];
        const int64_t ahead = k + 1 < count ? rows->offsets[users[k + 1]] - start : 0;
        float total[QUERY_LANES] = {0};
        NOT_UNROLLED for (int64_t entry = start; entry < end; entry++) {
            const int32_t next = items[entry + ahead < last ? entry + ahead : last];
            prefetch_line(sums + next);
            prefetch_line(scales + next);
            const uint16_t *sum = sums[items[entry]].lane;
            const float scale = scales[items[entry]];
            for (int lane = 0; lane < QUERY_LANES; lane++) total[lane] += sum[lane] * scale;
        }
        const float share = 1.f / (end > start ? end - start : 1);
        for (int lane = 0; lane < QUERY_LANES; lane++)
            means_out[k].lane[lane] = total[lane] * share;
    }
}

/* Positive floats order as their bits do. Comparing them as floats gives slow masked stores. */
SIMD_INLINE int32_t float_bits(float number) { return (int32_t)bits_of_float(number); }

/* Raises each lane's leader to the lane's score for one item, in units of its sums. */
SIMD_INLINE void raise_leaders_body(
    const QueryLanes *sums, const LaneScores *masses, float base_rate, float scale,
    LaneScores *__restrict leaders
) {
    for (int lane = 0; lane < QUERY_LANES; lane++) {
        const float score = (sums->lane[lane] - masses->lane[lane] * base_rate) * scale;
        const int32_t bits = float_bits(score), best = float_bits(leaders->lane[lane]);
        const int32_t raised = bits > best ? bits : best;
        memcpy(leaders->lane + lane, &raised, sizeof raised);
    }
}

/* In each lane, a little less than the `wanted`-th largest leader, found bit by bit. */
SIMD_INLINE LaneScores rank_leaders_body(const LaneScores *leaders, int count, int wanted) {
    int32_t found[QUERY_LANES] = {0};
    LaneScores scores;
    for (int32_t bit = 1 << 30; bit >= 1 << 17; bit >>= 1) {
        int32_t above[QUERY_LANES] = {0};
        for (int k = 0; k < count; k++)
            for (int lane = 0; lane < QUERY_LANES; lane++)
                above[lane] += float_bits(leaders[k].lane[lane]) > found[lane] + bit;
        for (int lane = 0; lane < QUERY_LANES; lane++)
            found[lane] += above[lane] < wanted ? 0 : bit;
    }
    memcpy(&scores, found, sizeof scores);
    return scores;
}

/* Lists the sums of items [first, last) that pass their lane's cutoff, and clears them all.
   It takes two items a step, so only the last range may be odd, with a sum of 0 after it. */
SIMD_INLINE int64_t drain_lanes_body(
    uint32_t (*lanes_above)(const QueryLanes *, const QueryLanes *),
    QueryLanes *sums, int32_t first, int32_t last, const QueryLanes *cutoffs, LaneHit *hits_out
) {
    const QueryLanes cutoff = *cutoffs;
    int64_t count = 0;
    for (int32_t item = first; item < last; item += 2) {
        prefetch_line((const void *)((uintptr_t)(sums + item) + 32 * sizeof cutoff));
        prefetch_line((const void *)((uintptr_t)(sums + item) + 33 * sizeof cutoff));
        uint64_t mask = lanes_above(sums + item, &cutoff);
        mask |= (uint64_t)lanes_above(sums + item + 1, &cutoff) << QUERY_LANES;
        for (; mask; mask &= mask - 1) {
            const unsigned bit = lowest_set_bit(mask), lane = bit % QUERY_LANES;
            const int32_t hit = item + bit / QUERY_LANES;
            hits_out[count++] = (LaneHit){hit, (uint16_t)lane, sums[hit].lane[lane]};
        }
        clear_lanes(sums + item);
        clear_lanes(sums + item + 1);
    }
    return count;
}

SIMD_INLINE uint32_t lanes_above_baseline(const QueryLanes *sums, const QueryLanes *cutoffs) {
    uint16_t any = 0;
    uint32_t mask = 0;
    for (int lane = 0; lane < QUERY_LANES; lane++) any |= sums->lane[lane] > cutoffs->lane[lane];
    if (any)
        for (int lane = 0; lane < QUERY_LANES; lane++)
            mask |= (uint32_t)(sums->lane[lane] > cutoffs->lane[lane]) << lane;
    return mask;
}

#define DEFINE_VOTE_LOOPS(level, target, comparisons) \
    target static void add_lane_votes_##level( \
        const SparseRows *targets, const int32_t *users, QueryLanes *votes, int64_t count, \
        QueryLanes *sums \
    ) { add_lane_votes_body(targets, users, votes, count, sums); } \
    target static void average_lanes_##level( \
        const SparseRows *rows, const float *scales, const int32_t *users, int64_t count, \
        const QueryLanes *sums, LaneScores *means \
    ) { average_lanes_body(rows, scales, users, count, sums, means); } \
    target static void raise_leaders_##level( \
        const QueryLanes *sums, const LaneScores *masses, float base_rate, float scale, \
        LaneScores *leaders \
    ) { raise_leaders_body(sums, masses, base_rate, scale, leaders); } \
    target static LaneScores rank_leaders_##level( \
        const LaneScores *leaders, int count, int wanted \
    ) { return rank_leaders_body(leaders, count, wanted); } \
    target static int64_t drain_lanes_##level( \
        QueryLanes *sums, int32_t first, int32_t last, const QueryLanes *cutoffs, LaneHit *hits \
    ) { return drain_lanes_body(lanes_above_##comparisons, sums, first, last, cutoffs, hits); }

DEFINE_VOTE_LOOPS(baseline, , baseline)

#if SWAR_X86
TARGET_AVX2 static inline __m256i half_of(const QueryLanes *lanes, int half) {
    return _mm256_loadu_si256((const __m256i *)lanes + half);
}

TARGET_AVX2 static inline uint32_t lanes_above_avx2(
    const QueryLanes *sums, const QueryLanes *cutoffs
) {
    __m256i within[2];
    for (int half = 0; half < 2; half++) {
        const __m256i excess = _mm256_subs_epu16(half_of(sums, half), half_of(cutoffs, half));
        within[half] = _mm256_cmpeq_epi16(excess, _mm256_setzero_si256());
    }
    const __m256i interleaved = _mm256_packs_epi16(within[0], within[1]);
    const __m256i in_order = _mm256_permute4x64_epi64(interleaved, _MM_SHUFFLE(3, 1, 2, 0));
    return ~(uint32_t)_mm256_movemask_epi8(in_order);
}

DEFINE_VOTE_LOOPS(avx2, TARGET_AVX2, avx2)
DEFINE_VOTE_LOOPS(avx512, TARGET_AVX512, avx2)

#define VOTE_LOOP(name) ( \
    active_simd_level == SIMD_AVX512 ? name##_avx512 \
    : active_simd_level == SIMD_AVX2 ? name##_avx2 : name##_baseline)
#else
#define VOTE_LOOP(name) name##_baseline
#endif

#define add_lane_votes VOTE_LOOP(add_lane_votes)
#define average_lanes VOTE_LOOP(average_lanes)
#define raise_leaders VOTE_LOOP(raise_leaders)
#define rank_leaders VOTE_LOOP(rank_leaders)
#define drain_lanes VOTE_LOOP(drain_lanes)

#endif

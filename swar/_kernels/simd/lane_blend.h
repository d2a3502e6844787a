/* The vector loops that bound the blended scores of 32 queries at once. They only round upwards. */
#ifndef SWAR_LANE_BLEND_H
#define SWAR_LANE_BLEND_H

#include "votes.h"

enum { WHOLE_SHARE = UINT16_MAX - 1, ITEMS_AHEAD = 16 };

/* score(b) = scales[b] · (total − mass · base_rates[b]). NULL switches either off. */
typedef struct {
    const double *scales;
    const double *ceilings; /* the largest scale in each block of items */
    const double *base_rates;
} Scaling;

/* One term of the blend. min(sum, cap) · stretch is its share of the lane's largest, in 16 bits. */
typedef struct {
    QueryLanes *sums;
    int64_t count;
    Scaling scaling;
    double per_scale;  /* brings the scales to 1 or less, so that they fit in floats */
    LaneScores masses; /* in units of the sums, and a little too small */
    QueryLanes caps, stretches;
} LaneTerm;

typedef struct {
    const int32_t *classes; /* by item; NULL without attributes */
    const double *boosts;   /* may be NULL */
    double per_boost;
    QueryLanes rules, lift, attributes; /* 1, m and λ, as fractions of 2^16 */
} BlendWeights;

SIMD_INLINE float float_scale(const LaneTerm *term, int64_t at) {
    const double scale = term->scaling.scales ? term->scaling.scales[at] * term->per_scale : 1;
    return (float)(scale > 1e-20 ? scale : 1e-20);
}

SIMD_INLINE float float_base_rate(const LaneTerm *term, int64_t at) {
    return term->scaling.base_rates ? (float)term->scaling.base_rates[at] : 0;
}

/* Each lane's largest scaled sum, in each run of `width` sums. */
SIMD_INLINE void find_lane_peaks_body(
    const LaneTerm *term, int width, LaneScores *__restrict peaks
) {
    for (int64_t first = 0; first < term->count; first += width, peaks++) {
        const int64_t last = first + width < term->count ? first + width : term->count;
        uint16_t peak[QUERY_LANES] = {0};
        if (term->scaling.scales || term->scaling.base_rates) {
            *peaks = (LaneScores){{0}};
            for (int64_t at = first; at < last; at++)
                raise_leaders_body(
                    term->sums + at, &term->masses, float_base_rate(term, at),
                    float_scale(term, at), peaks);
            continue;
        }
        NOT_UNROLLED for (int64_t at = first; at < last; at++) {
            const uint16_t *sum = term->sums[at].lane;
            for (int lane = 0; lane < QUERY_LANES; lane++)
                peak[lane] = sum[lane] > peak[lane] ? sum[lane] : peak[lane];
        }
        for (int lane = 0; lane < QUERY_LANES; lane++) peaks->lane[lane] = peak[lane];
    }
}

/* Replaces each sum by its scaled value times the lane's factor, up to WHOLE_SHARE. */
SIMD_INLINE void scale_lanes_body(const LaneTerm *term, const LaneScores *lane_factors) {
    const LaneScores masses = term->masses, factors = *lane_factors;
    for (int64_t at = 0; at < term->count; at++) {
        const float base_rate = float_base_rate(term, at), scale = float_scale(term, at);
        uint16_t *sum = term->sums[at].lane;
        for (int lane = 0; lane < QUERY_LANES; lane++) {
            const float excess = sum[lane] - masses.lane[lane] * base_rate;
            const float share = (excess > 0 ? excess : 0) * scale * factors.lane[lane];
            sum[lane] = (uint16_t)((int32_t)(share < WHOLE_SHARE ? share : WHOLE_SHARE) + 1);
        }
    }
}

/* sums[r] = Σ votes[k] · v over the entries of row r, where shortfalls hold 65535 (1 − v). */
static void weigh_lane_rows_baseline(
    const SparseRows *rows, const uint16_t *shortfalls, const QueryLanes *votes, QueryLanes *sums
) {
    for (int64_t row = 0; row < rows->count; row++) {
        QueryLanes sum = {{0}};
        for (int64_t entry = rows->offsets[row]; entry < rows->offsets[row + 1]; entry++) {
            const uint16_t *vote = votes[rows->columns[entry]].lane;
            for (int lane = 0; lane < QUERY_LANES; lane++)
                sum.lane[lane] += vote[lane] - high_product(vote[lane], shortfalls[entry]);
        }
        sums[row] = sum;
    }
}

SIMD_INLINE uint16_t boost_fraction(const BlendWeights *blend, int64_t item) {
    if (!blend->boosts) return UINT16_MAX;
    return (uint16_t)(blend->boosts[item] * blend->per_boost * (UINT16_MAX - 1) + 1);
}

SIMD_INLINE const QueryLanes *class_sums(
    const LaneTerm *likeness, const BlendWeights *blend, int64_t item, int64_t count
) {
    if (!blend->classes) return &likeness->caps; /* which are 0 */
    if (item + ITEMS_AHEAD < count)
        prefetch_line(likeness->sums + blend->classes[item + ITEMS_AHEAD]);
    return likeness->sums + blend->classes[item];
}

SIMD_INLINE uint16_t share_of(const LaneTerm *term, uint16_t sum, int lane) {
    const uint16_t cap = term->caps.lane[lane];
    return (uint16_t)((sum < cap ? sum : cap) * (uint32_t)term->stretches.lane[lane]);
}

/* Replaces the rules' sums by bounds of the blended scores. 3 makes up for the last 3 products. */
static void blend_lanes_baseline(LaneTerm rules, LaneTerm likeness, BlendWeights blend) {
    for (int64_t item = 0; item < rules.count; item++) {
        const QueryLanes like = *class_sums(&likeness, &blend, item, rules.count);
        const uint16_t boost = boost_fraction(&blend, item);
        uint16_t *sum = rules.sums[item].lane;
        for (int lane = 0; lane < QUERY_LANES; lane++) {
            const uint16_t a = share_of(&likeness, like.lane[lane], lane);
            const uint16_t lifted = blend.rules.lane[lane] + high_product(a, blend.lift.lane[lane]);
            const uint16_t score = high_product(share_of(&rules, sum[lane], lane), lifted)
                + high_product(a, blend.attributes.lane[lane]);
            sum[lane] = high_product(score, boost) + 3;
        }
    }
}

#if SWAR_X86
/* Written out, since compilers widen a product with one number in every lane to 32 bits. */
TARGET_AVX2 static void weigh_lane_rows_avx2(
    const SparseRows *rows, const uint16_t *shortfalls, const QueryLanes *votes, QueryLanes *sums
) {
    const SparseRows list = *rows;
    for (int64_t row = 0; row < list.count; row++) {
        __m256i sum[2] = {_mm256_setzero_si256(), _mm256_setzero_si256()};
        NOT_UNROLLED for (int64_t at = list.offsets[row]; at < list.offsets[row + 1]; at++) {
            const __m256i shortfall = _mm256_set1_epi16((int16_t)shortfalls[at]);
            for (int half = 0; half < 2; half++) {
                const __m256i vote = half_of(votes + list.columns[at], half);
                const __m256i part = _mm256_sub_epi16(vote, _mm256_mulhi_epu16(vote, shortfall));
                sum[half] = _mm256_add_epi16(sum[half], part);
            }
        }
        for (int half = 0; half < 2; half++)
            _mm256_storeu_si256((__m256i *)(sums + row) + half, sum[half]);
    }
}

TARGET_AVX2 static inline __m256i shares_of(
    const LaneTerm *term, const QueryLanes *sums, int half
) {
    const __m256i capped = _mm256_min_epu16(half_of(sums, half), half_of(&term->caps, half));
    return _mm256_mullo_epi16(capped, half_of(&term->stretches, half));
}

TARGET_AVX2 static void blend_lanes_avx2(LaneTerm rules, LaneTerm likeness, BlendWeights blend) {
    for (int64_t item = 0; item < rules.count; item++) {
        const QueryLanes *like = class_sums(&likeness, &blend, item, rules.count);
        prefetch_line((const void *)((uintptr_t)(rules.sums + item) + ITEMS_AHEAD * sizeof *like));
        const __m256i boost = _mm256_set1_epi16((int16_t)boost_fraction(&blend, item));
        for (int half = 0; half < 2; half++) {
            const __m256i a = shares_of(&likeness, like, half);
            const __m256i lifted = _mm256_add_epi16(
                half_of(&blend.rules, half), _mm256_mulhi_epu16(a, half_of(&blend.lift, half)));
            const __m256i score = _mm256_add_epi16(
                _mm256_mulhi_epu16(shares_of(&rules, rules.sums + item, half), lifted),
                _mm256_mulhi_epu16(a, half_of(&blend.attributes, half)));
            _mm256_storeu_si256(
                (__m256i *)(rules.sums + item) + half,
                _mm256_add_epi16(_mm256_mulhi_epu16(score, boost), _mm256_set1_epi16(3)));
        }
    }
}
#endif

#define DEFINE_TERM_LOOPS(level, target) \
    target static void find_lane_peaks_##level( \
        const LaneTerm *term, int width, LaneScores *peaks \
    ) { find_lane_peaks_body(term, width, peaks); } \
    target static void scale_lanes_##level(const LaneTerm *term, const LaneScores *factors) { \
        scale_lanes_body(term, factors); \
    }

DEFINE_TERM_LOOPS(baseline, )
#if SWAR_X86
DEFINE_TERM_LOOPS(avx2, TARGET_AVX2)
#endif

#define find_lane_peaks UP_TO_AVX2(find_lane_peaks)
#define scale_lanes UP_TO_AVX2(scale_lanes)
#define weigh_lane_rows UP_TO_AVX2(weigh_lane_rows)
#define blend_lanes UP_TO_AVX2(blend_lanes)

#endif

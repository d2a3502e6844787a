/* The arithmetic of a sum's sampler, as plain loops that are compiled for each SIMD level. */
#ifndef SWAR_SUM_KERNELS_H
#define SWAR_SUM_KERNELS_H

#include <math.h>

#include "float_math.h"
#include "sum_histogram.h"

enum { SUM_TILE = 256 }; /* rows that stay in the first-level cache from one loop to the next */

/* With a row's two numbers A and B, its log likelihood is, but for a constant and a scale:
     SQUARES   A eta - B eta^2 / 2
     POISSON   A eta - B exp(eta)
     POWER     A exp(alpha eta) / alpha - B exp(beta eta) / beta, or its limit at beta = 0
     LOGISTIC  A eta - (A + B) log(1 + exp(eta)) */
enum { SUM_SQUARES, SUM_POISSON, SUM_POWER, SUM_LOGISTIC };

typedef struct {
    int kind;
    float alpha, beta;
} SumLikelihood;

/* About the current fit, a leaf's log likelihood as a function of its values f is taken as
   the sum of r f - h f^2 / 2 over its rows. For f = a + b z these sums say all of it. */
typedef struct {
    double h, r, hz, rz, hzz;
} LeafSums;

/* The prior's precisions of a and b. A constant leaf has `has_slope` 0, and otherwise 1. */
typedef struct {
    double level, slope, has_slope;
} LeafPrecisions;

/* b ~ N(slope, 1 / slope_precision), and a + center b ~ N(level, 1 / level_precision). */
typedef struct {
    double level, level_precision, center, slope, slope_precision;
    double quadratic; /* twice the log posterior at its mode */
} LeafPosterior;

SIMD_INLINE LeafPosterior leaf_posterior(LeafSums sums, LeafPrecisions prior) {
    const double hz = sums.hz * prior.has_slope, hzz = sums.hzz * prior.has_slope;
    LeafPosterior fit;
    fit.level_precision = sums.h + prior.level;
    const double variance = 1 / fit.level_precision;
    fit.level = sums.r * variance, fit.center = hz * variance;
    /* The sums come from floats, and their rounding must not pass for spread in z. */
    const double spread = hzz - fit.center * hz, rounding = 1e-5 * hzz;
    const double pull = sums.rz * prior.has_slope - fit.center * sums.r;
    fit.slope_precision = (spread > rounding ? spread : rounding) + prior.slope;
    fit.slope = pull / fit.slope_precision;
    fit.quadratic = sums.r * fit.level + pull * fit.slope;
    return fit;
}

/* The sums up to each of a variable's cuts, and each cut's evidence, root exp(quadratic / 2). */
typedef struct {
    double h[256], r[256], hz[256], rz[256], hzz[256];
    double quadratic[256], root[256], weight[256];
} CutScores;

SIMD_INLINE LeafSums sums_left_of(const CutScores *cuts, int cut) {
    const LeafSums sums = {
        cuts->h[cut], cuts->r[cut], cuts->hz[cut], cuts->rz[cut], cuts->hzz[cut]};
    return sums;
}

SIMD_INLINE LeafSums sums_less(LeafSums all, LeafSums part) {
    const LeafSums rest = {
        all.h - part.h, all.r - part.r, all.hz - part.hz, all.rz - part.rz, all.hzz - part.hzz};
    return rest;
}

/* The leaves of a node, or of a whole tree: f = level + slope z for the rows at each. */
typedef struct {
    int count;
    uint8_t node[256];
    float level[256], slope[256];
} LeafValues;

/* One tile's rows on their way from the old values to the new. */
typedef struct {
    float values[SUM_TILE]; /* f */
    float pairs[2 * SUM_TILE]; /* h and r = l' + h f */
    float rises[SUM_TILE];     /* of the log likelihood, on a step */
} SumTile;

/* Each function has a loop of its own: in one long loop, every step would wait for the last. */
#define EACH_ROW for (int i = 0; i < (count & -ROW_GROUP); i++)

/* The rises are in forms in which no large terms cancel. */
SIMD_INLINE void expand_likelihood_as(
    const int kind, const int has_step, SumLikelihood form, int count, const float *restrict eta,
    const float *restrict first, const float *restrict second, const float *restrict step,
    float damping, const float *restrict values, float *restrict pairs, float *restrict rises
) {
    float own[SUM_TILE], other[SUM_TILE];
#define AT (has_step ? eta[i] + step[i] : eta[i])
#define SET_PAIR(h, slope) \
    (pairs[2 * i] = damping * (h), pairs[2 * i + 1] = (slope) + damping * (h) * values[i])
    if (kind == SUM_SQUARES) {
        EACH_ROW SET_PAIR(second[i], first[i] - second[i] * AT);
    } else if (kind == SUM_POISSON) {
        EACH_ROW own[i] = second[i] * float_exp(AT);
        EACH_ROW SET_PAIR(own[i], first[i] - own[i]);
        if (has_step) EACH_ROW rises[i] = first[i] * step[i] + own[i] * float_expm1(-step[i]);
    } else if (kind == SUM_POWER) {
        const float alpha = form.alpha, beta = form.beta;
        const float over_alpha = 1 / alpha, over_beta = 1 / beta;
        EACH_ROW own[i] = first[i] * float_exp(alpha * AT);
        if (beta == 0) EACH_ROW other[i] = second[i];
        else EACH_ROW other[i] = second[i] * float_exp(beta * AT);
        EACH_ROW SET_PAIR(beta * other[i] - alpha * own[i], own[i] - other[i]);
        if (!has_step) return;
        if (beta == 0) EACH_ROW rises[i] = -other[i] * step[i];
        else EACH_ROW rises[i] = other[i] * (float_expm1(-beta * step[i]) * over_beta);
        EACH_ROW rises[i] -= own[i] * (float_expm1(-alpha * step[i]) * over_alpha);
    } else { /* in terms of the less likely outcome */
        EACH_ROW own[i] = float_exp(-fabsf(AT));
        EACH_ROW {
            const float a = first[i], b = second[i], likelier = 1 / (1 + own[i]);
            const float chance = own[i] * likelier, expected = (a + b) * chance;
            SET_PAIR(expected * likelier, AT < 0 ? a - expected : expected - b);
            if (has_step) {
                own[i] = chance, other[i] = AT < 0 ? -step[i] : step[i];
                rises[i] = (AT < 0 ? a : -b) * step[i];
            }
        }
        if (!has_step) return;
        EACH_ROW own[i] *= float_expm1(other[i]);
        EACH_ROW rises[i] += (first[i] + second[i]) * float_log1p(own[i]);
    }
#undef AT
#undef SET_PAIR
}

#define AT_LEVEL(name) name##_baseline
#define LEVEL_TARGET
#include "sum_loops.h"

#if SWAR_X86
#define AT_LEVEL(name) name##_avx2
#define LEVEL_TARGET TARGET_AVX2
#include "sum_loops.h"
#endif

#define leaf_values_at (UP_TO_AVX2(leaf_values))
#define step_between (UP_TO_AVX2(steps))
#define expand_likelihood (UP_TO_AVX2(expansion))
#define drain_slots (UP_TO_AVX2(drain))
#define score_cuts (UP_TO_AVX2(scores))
#define weigh_cuts (UP_TO_AVX2(weights))
#define add_leaf_values (UP_TO_AVX2(add_leaf))

#endif

/* A leaf's linear predictor at chosen rows, with each regressor clipped to the leaf's range. */
#ifndef SWAR_LEAF_PREDICTOR_H
#define SWAR_LEAF_PREDICTOR_H

#include <stddef.h>
#include <stdint.h>

#include "cpu.h"

enum { PREDICT_LANES = 8 };

/* Each array has `n_terms` entries, a multiple of PREDICT_LANES. */
typedef struct {
    const double *coefficients, *lower, *upper;
    ptrdiff_t n_terms;
} PredictLeaf;

/* Lanes sum apart, so that compilers may vectorise without reordering a sum. */
#define DEFINE_LEAF_PREDICTOR(name, target)                                                   \
    target static void name(const PredictLeaf *leaf, const double *terms, const int32_t *rows, \
                            int n_rows, double *predictors_out) {                             \
        const double *coefficients = leaf->coefficients, *lower = leaf->lower;                \
        const double *upper = leaf->upper;                                                    \
        const ptrdiff_t n_terms = leaf->n_terms;                                              \
        for (int at = 0; at < n_rows; at++) {                                                 \
            const double *row = terms + rows[at] * n_terms;                                   \
            double sums[PREDICT_LANES] = {0};                                                 \
            for (ptrdiff_t first = 0; first < n_terms; first += PREDICT_LANES)                \
                for (int lane = 0; lane < PREDICT_LANES; lane++) {                            \
                    double value = row[first + lane];                                         \
                    value = value > lower[first + lane] ? value : lower[first + lane];        \
                    value = value < upper[first + lane] ? value : upper[first + lane];        \
                    sums[lane] += coefficients[first + lane] * value;                         \
                }                                                                             \
            predictors_out[at] = ((sums[0] + sums[4]) + (sums[2] + sums[6]))                  \
                               + ((sums[1] + sums[5]) + (sums[3] + sums[7]));                 \
        }                                                                                     \
    }

DEFINE_LEAF_PREDICTOR(predict_leaf_baseline, )
#if SWAR_X86
DEFINE_LEAF_PREDICTOR(predict_leaf_avx2, TARGET_AVX2)
DEFINE_LEAF_PREDICTOR(predict_leaf_avx512, TARGET_AVX512)
#endif

static inline void predict_leaf(const PredictLeaf *leaf, const double *terms, const int32_t *rows,
                                int n_rows, double *predictors_out) {
#if SWAR_X86
    if (active_simd_level == SIMD_AVX512)
        predict_leaf_avx512(leaf, terms, rows, n_rows, predictors_out);
    else if (active_simd_level == SIMD_AVX2)
        predict_leaf_avx2(leaf, terms, rows, n_rows, predictors_out);
    else
#endif
        predict_leaf_baseline(leaf, terms, rows, n_rows, predictors_out);
}

/* The position of the lowest set bit of a word that is not 0. */
static inline int predict_lowest_bit(uint64_t word) {
#if defined(__GNUC__)
    return __builtin_ctzll(word);
#else
    int position = 0;
    while (!(word >> position & 1))
        position++;
    return position;
#endif
}

#endif

/* The vector loops of treed's leaf models, compiled once for each SIMD level. */
#ifndef SWAR_LEAF_KERNELS_H
#define SWAR_LEAF_KERNELS_H

#include <math.h>
#include <stdint.h>
#include <string.h>

#include "cpu.h"

enum { TILE_ROWS = 64, WIDEST_LANES = 8, STRIP_ROWS = 4 };
enum { GLM_BINOMIAL, GLM_POISSON, GLM_NEGATIVE_BINOMIAL, GLM_GAMMA, GLM_TWEEDIE };

/* A few rows, which stay in the first-level cache through the loops below. */
typedef struct {
    int count; /* a multiple of WIDEST_LANES; rows that only fill it have weight 0 */
    int n_terms;
    const double *row[TILE_ROWS]; /* readable and finite up to padded_width(n_terms) */
    double response[TILE_ROWS], weight[TILE_ROWS];
    double predictor[TILE_ROWS];
    double slope[TILE_ROWS], curvature[TILE_ROWS]; /* l' and -l'' in the predictor, weighted */
    double *weighted_rows; /* scratch: TILE_ROWS x padded_width(n_terms) */
} RowTile;

static inline int padded_width(int n) { return (n + WIDEST_LANES - 1) & -WIDEST_LANES; }

/* A system is a vector, then the upper triangle of a symmetric matrix, in padded rows. */
static inline int system_size(int n) {
    return (1 + ((n + STRIP_ROWS - 1) & -STRIP_ROWS)) * padded_width(n);
}

static inline int factor_size(int n) { return system_size(n) + padded_width(n); }

/* Asks for the cache lines of `count` doubles, which are needed soon. */
static inline void prefetch_doubles(const double *start, int count) {
#ifdef __GNUC__
    for (int j = 0; j < count - 1; j += WIDEST_LANES) __builtin_prefetch(start + j, 0, 2);
    __builtin_prefetch(start + count - 1, 0, 2);
#endif
}

typedef struct {
    double log_determinant; /* of A */
    double quadratic;       /* g' A^-1 g */
} Factored;

typedef struct {
    void (*add_predictor)(RowTile *, const double *coefficients);
    double (*glm_terms)(RowTile *, int family, double dispersion, double power, int expected);
    void (*exponentiate)(double *values, int count);
    void (*add_gradient)(const RowTile *, double *gradient);
    void (*add_gram)(const RowTile *, double *gram);
    void (*add_scaled)(double *out, const double *base, double scale, const double *other, int);
    Factored (*factor_system)(const double *system, const double *precision, int n, double *out);
} LeafKernels;

#ifdef __GNUC__
#define LANES 2
#else
#define LANES 1
#endif
#define AT_LEVEL(name) name##_baseline
#define LEVEL_TARGET
#include "leaf_loops.h"

#if SWAR_X86
#define LANES 4
#define AT_LEVEL(name) name##_avx2
#define LEVEL_TARGET TARGET_AVX2
#include "leaf_loops.h"

#define LANES 8
#define AT_LEVEL(name) name##_avx512
#define LEVEL_TARGET TARGET_AVX512
#include "leaf_loops.h"
#endif

static const LeafKernels *active_leaf_kernels(void) {
#if SWAR_X86
    if (active_simd_level == SIMD_AVX512) return &leaf_kernels_avx512;
    if (active_simd_level == SIMD_AVX2) return &leaf_kernels_avx2;
#endif
    return &leaf_kernels_baseline;
}

#endif

/* The histogram pass: a leaf's five sums for each code of two candidate variables. */
#ifndef SWAR_SUM_HISTOGRAM_H
#define SWAR_SUM_HISTOGRAM_H

#include <string.h>

#include "sum_rows.h"

enum {
    Z_STEPS = 48,    /* a regressor is a signed byte, in steps of 1 / Z_STEPS */
    SLOT_FLOATS = 8, /* h, r, h z, r z, h z^2 and padding: one vector */
    SLOT_COPIES = 4  /* rows take turns, so that equal codes do not wait for each other */
};

/* What a row's (h, r, h, r, h) are multiplied by, for each byte z. */
typedef struct {
    float of[256][SLOT_FLOATS];
} ZPowers;

static void tabulate_z_powers(ZPowers *powers) {
    for (int byte = 0; byte < 256; byte++) {
        const float z = (float)(int8_t)byte / Z_STEPS, row[SLOT_FLOATS] = {1, 1, z, z, z * z};
        memcpy(powers->of[byte], row, sizeof row);
    }
}

/* `pairs` has each row's h and r. A candidate's slots are (codes, copies, SLOT_FLOATS). */
static void add_to_slots_baseline(const SumRows *rows, ptrdiff_t start, int count,
                                  const float *pairs, const ZPowers *powers, int copies,
                                  float *const *slots) {
    for (int k = 0; k < 2; k++) {
        const uint8_t *codes = rows->codes[k] + start, *z = (const uint8_t *)rows->z[k] + start;
        for (int i = 0; i < count; i++) {
            const int place = codes[i] * copies + (i & (copies - 1));
            float *restrict slot = slots[k] + place * SLOT_FLOATS;
            const float *restrict power = powers->of[z[i]];
            const float h = pairs[2 * i], r = pairs[2 * i + 1], row[4] = {h, r, h, r};
            float sums[4];
            for (int j = 0; j < 4; j++) sums[j] = slot[j] + row[j] * power[j];
            slot[4] += h * power[4];
            memcpy(slot, sums, sizeof sums);
        }
    }
}

#if SWAR_X86
#define EACH_TURN _Pragma("GCC unroll 4") for (size_t turn = 0; turn < SLOT_COPIES; turn++)

TARGET_AVX2 SIMD_INLINE void add_to_slots_with(
    const SumRows *rows, ptrdiff_t start, int count, const float *pairs, const ZPowers *powers,
    const size_t copies, const int is_one_regressor, float *const *slots
) {
    const uint8_t *codes0 = rows->codes[0] + start, *z0 = (const uint8_t *)rows->z[0] + start;
    const uint8_t *codes1 = rows->codes[1] + start, *z1 = (const uint8_t *)rows->z[1] + start;
    float *const slots0 = slots[0], *const slots1 = slots[1];
    for (ptrdiff_t first = 0; first < count; first += SLOT_COPIES) {
        /* All loads of a group come before its stores, which they would otherwise wait for. */
        __m256 sums0[SLOT_COPIES], sums1[SLOT_COPIES];
        float *slot0[SLOT_COPIES], *slot1[SLOT_COPIES];
        EACH_TURN {
            const ptrdiff_t i = first + turn;
            double both;
            memcpy(&both, pairs + 2 * i, sizeof both);
            const __m256 row = _mm256_castpd_ps(_mm256_set1_pd(both));
            sums0[turn] = _mm256_mul_ps(row, _mm256_load_ps(powers->of[z0[i]]));
            sums1[turn] = is_one_regressor ? sums0[turn]
                                           : _mm256_mul_ps(row, _mm256_load_ps(powers->of[z1[i]]));
            slot0[turn] = slots0 + (codes0[i] * copies + turn % copies) * SLOT_FLOATS;
            slot1[turn] = slots1 + (codes1[i] * copies + turn % copies) * SLOT_FLOATS;
        }
        EACH_TURN {
            _mm256_store_ps(slot0[turn], _mm256_add_ps(_mm256_load_ps(slot0[turn]), sums0[turn]));
            _mm256_store_ps(slot1[turn], _mm256_add_ps(_mm256_load_ps(slot1[turn]), sums1[turn]));
        }
    }
}

TARGET_AVX2 static void add_to_slots_avx2(const SumRows *rows, ptrdiff_t start, int count,
                                          const float *pairs, const ZPowers *powers, int copies,
                                          float *const *slots) {
    if (rows->z[0] != rows->z[1])
        add_to_slots_with(rows, start, count, pairs, powers, copies, 0, slots);
    else if (copies == 1)
        add_to_slots_with(rows, start, count, pairs, powers, 1, 1, slots);
    else
        add_to_slots_with(rows, start, count, pairs, powers, SLOT_COPIES, 1, slots);
}
#endif

#define add_rows_to_slots (UP_TO_AVX2(add_to_slots))

#endif

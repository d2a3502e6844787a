/* Moving the chosen lanes of a vector to the end of a list, without a branch. */
#ifndef SWAR_PACKING_H
#define SWAR_PACKING_H

#include <stdint.h>

#include "cpu.h"

#if defined(__GNUC__)
#define SIMD_INLINE static inline __attribute__((always_inline))
#else
#define SIMD_INLINE static inline
#endif

enum { PACKING_SLACK = 8 }; /* a list is overwritten this far past its end */

#if SWAR_X86
/* For each mask of eight lanes: its set lanes in order, and each lane's number among those. */
static uint8_t lanes_of_mask[256][8], numbers_in_mask[256][8];

__attribute__((constructor)) static void tabulate_masks(void) {
    for (int mask = 0; mask < 256; mask++)
        for (uint8_t lane = 0, number = 0; lane < 8; lane++)
            if (mask >> lane & 1) {
                lanes_of_mask[mask][number] = lane;
                numbers_in_mask[mask][lane] = number++;
            }
}

TARGET_AVX2 static inline __m256i widened(const uint8_t *eight) {
    return _mm256_cvtepu8_epi32(_mm_loadl_epi64((const __m128i *)eight));
}

/* Appends the lanes in `mask` to a list, and returns how many those are. */
TARGET_AVX2 static inline int append_lanes(__m256i values, unsigned mask, int32_t *end) {
    const __m256i packed = _mm256_permutevar8x32_epi32(values, widened(lanes_of_mask[mask]));
    _mm256_storeu_si256((__m256i *)end, packed);
    return __builtin_popcount(mask);
}

/* As `append_lanes`, for the eight numbers from `first` on. */
TARGET_AVX2 static inline int append_positions(int32_t first, unsigned mask, int32_t *end) {
    const __m256i packed = _mm256_add_epi32(_mm256_set1_epi32(first), widened(lanes_of_mask[mask]));
    _mm256_storeu_si256((__m256i *)end, packed);
    return __builtin_popcount(mask);
}

#define UP_TO_AVX2(name) (active_simd_level >= SIMD_AVX2 ? name##_avx2 : name##_baseline)
#else
#define UP_TO_AVX2(name) name##_baseline
#endif

#endif

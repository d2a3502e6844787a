/* The vector loops that find the largest of many numbers, none of which is negative. */
#ifndef SWAR_LARGEST_H
#define SWAR_LARGEST_H

#include <string.h>

#include "bits.h"
#include "packing.h"

enum { GRADE_SHIFT = 48, GRADES_PER_STEP = 64, GRADES_PER_COUNT = 1 << 15 };

/* A grade is a number's first 16 bits, so there are 16 to each power of two. */
static inline double least_of_grade(uint64_t grade) { return double_of_bits(grade << GRADE_SHIFT); }

SIMD_INLINE int64_t count_above(const int16_t *grades, int64_t count, int16_t grade) {
    int64_t total = 0;
    for (int64_t start = 0; start < count; start += GRADES_PER_COUNT) {
        const int64_t end = count - start < GRADES_PER_COUNT ? count : start + GRADES_PER_COUNT;
        uint16_t part = 0;
        for (int64_t k = start; k < end; k++) part += grades[k] > grade;
        total += part;
    }
    return total;
}

/* The grade of the `wanted`-th largest value. Counting takes a vector at a time, so bisection is
   quicker than moving the values about. `grades` has room for a step past `count`. */
SIMD_INLINE int grade_of_largest_body(
    const double *values, int64_t count, int64_t wanted, int16_t *grades
) {
    int32_t low = INT16_MAX, high = 0;
    for (int64_t k = 0; k < count; k++) {
        const int32_t grade = (int32_t)(bits_of_double(values[k]) >> GRADE_SHIFT) & INT16_MAX;
        low = grade < low ? grade : low;
        high = grade > high ? grade : high;
        grades[k] = (int16_t)grade;
    }
    memset(grades + count, 0, GRADES_PER_STEP * sizeof *grades);
    count += -count & (GRADES_PER_STEP - 1);
    while (low < high) {
        const int32_t middle = (low + high) / 2;
        const int is_above = count_above(grades, count, (int16_t)middle) >= wanted;
        low = is_above ? middle + 1 : low;
        high = is_above ? high : middle;
    }
    return low;
}

static int grade_of_largest_baseline(
    const double *values, int64_t count, int64_t wanted, int16_t *grades
) {
    return grade_of_largest_body(values, count, wanted, grades);
}

/* Such numbers order as their bits do, which compilers can compare a vector at a time. */
SIMD_INLINE void divide_by_largest_body(double *values, int64_t count) {
    int64_t peak = 0;
    for (int64_t k = 0; k < count; k++) {
        const int64_t bits = (int64_t)bits_of_double(values[k]);
        peak = bits > peak ? bits : peak;
    }
    if (peak == 0) return;
    const double largest = double_of_bits(peak);
    for (int64_t k = 0; k < count; k++) values[k] /= largest;
}

static void divide_by_largest_baseline(double *values, int64_t count) {
    divide_by_largest_body(values, count);
}

/* Lists the positions in [first, last) whose values pass the cutoff. */
static int64_t positions_above_baseline(
    const double *values, int32_t first, int32_t last, double cutoff, int32_t *positions_out
) {
    int64_t count = 0;
    for (int32_t position = first; position < last; position++) {
        positions_out[count] = position;
        count += values[position] > cutoff;
    }
    return count;
}

/* The largest of each run of `width` values that are not negative; 16 divides the width. */
static void block_peaks_baseline(const double *values, int64_t blocks, int width, double *out) {
    for (int64_t block = 0; block < blocks; block++, values += width) {
        double peaks[4] = {0};
        for (int at = 0; at < width; at += 4)
            for (int k = 0; k < 4; k++)
                peaks[k] = values[at + k] > peaks[k] ? values[at + k] : peaks[k];
        for (int k = 1; k < 4; k++) peaks[0] = peaks[k] > peaks[0] ? peaks[k] : peaks[0];
        out[block] = peaks[0];
    }
}

#if SWAR_X86
TARGET_AVX2 static void block_peaks_avx2(
    const double *values, int64_t blocks, int width, double *out
) {
    for (int64_t block = 0; block < blocks; block++) {
        __m256d peak = _mm256_setzero_pd();
        for (int at = 0; at < width; at += 16, values += 16) {
            const __m256d lo = _mm256_max_pd(_mm256_loadu_pd(values), _mm256_loadu_pd(values + 4));
            const __m256d hi =
                _mm256_max_pd(_mm256_loadu_pd(values + 8), _mm256_loadu_pd(values + 12));
            peak = _mm256_max_pd(peak, _mm256_max_pd(lo, hi));
        }
        const __m128d half =
            _mm_max_pd(_mm256_castpd256_pd128(peak), _mm256_extractf128_pd(peak, 1));
        out[block] = _mm_cvtsd_f64(_mm_max_sd(half, _mm_unpackhi_pd(half, half)));
    }
}

TARGET_AVX2 static int grade_of_largest_avx2(
    const double *values, int64_t count, int64_t wanted, int16_t *grades
) {
    return grade_of_largest_body(values, count, wanted, grades);
}

TARGET_AVX2 static void divide_by_largest_avx2(double *values, int64_t count) {
    divide_by_largest_body(values, count);
}

TARGET_AVX2 static int64_t positions_above_avx2(
    const double *values, int32_t first, int32_t last, double cutoff, int32_t *positions_out
) {
    const __m256d cutoffs = _mm256_set1_pd(cutoff);
    int64_t count = 0;
    for (; first + 8 <= last; first += 8) {
        const __m256d lo = _mm256_cmp_pd(_mm256_loadu_pd(values + first), cutoffs, _CMP_GT_OQ);
        const __m256d hi = _mm256_cmp_pd(_mm256_loadu_pd(values + first + 4), cutoffs, _CMP_GT_OQ);
        const unsigned mask = _mm256_movemask_pd(lo) | _mm256_movemask_pd(hi) << 4;
        count += append_positions(first, mask, positions_out + count);
    }
    return count + positions_above_baseline(values, first, last, cutoff, positions_out + count);
}
#endif

#define block_peaks UP_TO_AVX2(block_peaks)
#define divide_by_largest UP_TO_AVX2(divide_by_largest)
#define grade_of_largest UP_TO_AVX2(grade_of_largest)
#define positions_above UP_TO_AVX2(positions_above)

#endif

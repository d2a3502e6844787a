/* Many numbers to one power, to 13 digits or more, with no branch or call. */
#ifndef SWAR_POWERS_H
#define SWAR_POWERS_H

#include <float.h>

#include "bits.h"

/* For x = 2^e m with m in [√½, √2), log m = 2 atanh((m − 1) / (m + 1)). */
SIMD_INLINE double binary_log(double x) {
    const uint64_t root_half = 0x3FE6A09E667F3BCD, one = 0x3FF0000000000000;
    const int is_subnormal = x < DBL_MIN;
    const uint64_t bits = bits_of_double(is_subnormal ? x * 0x1p54 : x) + (one - root_half);
    const double biased = double_of_bits(bits_of_double(0x1p52) | bits >> 52) - 0x1p52;
    const double m = double_of_bits((bits << 12 >> 12) + root_half);
    const double s = (m - 1) / (m + 1), z = s * s, zz = z * z;
    const double even = 1 + zz * (1. / 5 + zz * (1. / 9 + zz * (1. / 13 + zz * (1. / 17))));
    const double odd = 1. / 3 + zz * (1. / 7 + zz * (1. / 11 + zz * (1. / 15)));
    return 2.8853900817779268 * s * (even + z * odd) + (biased - (is_subnormal ? 1077 : 1023));
}

/* 2^y = 2^k e^r for the nearest integer k. It is 0 if subnormal, and never infinite. */
SIMD_INLINE double binary_exp(double y) {
    const double rounder = 0x1.8p52 + 1023; /* adding it leaves 2^k's exponent in the lowest bits */
    y = y > -1023 ? y : -1023;
    y = y < 1023 ? y : 1023;
    const double rounded = y + rounder, r = (y - (rounded - rounder)) * 0.6931471805599453;
    const double z = r * r;
    const double even =
        1 + z * (1. / 2 + z * (1. / 24 + z * (1. / 720 + z * (1. / 40320 + z * (1. / 3628800)))));
    const double odd = 1 + z * (
        1. / 6 + z * (1. / 120 + z * (1. / 5040 + z * (1. / 362880 + z * (1. / 39916800)))));
    return (even + r * odd) * double_of_bits(bits_of_double(rounded) << 52);
}

/* Raises finite numbers that are not negative, in place. A 0 stays 0, whatever the power. */
SIMD_INLINE void raise_all_body(double *values, int64_t count, double power) {
    for (int64_t k = 0; k < count; k++) {
        const double exponent = power * binary_log(values[k]);
        values[k] = values[k] > 0 ? exponent : -1023;
    }
    for (int64_t k = 0; k < count; k++) values[k] = binary_exp(values[k]);
}

static void raise_all_baseline(double *values, int64_t count, double power) {
    raise_all_body(values, count, power);
}

#if SWAR_X86
TARGET_AVX2 static void raise_all_avx2(double *values, int64_t count, double power) {
    raise_all_body(values, count, power);
}
#endif

#define raise_all UP_TO_AVX2(raise_all)

#endif

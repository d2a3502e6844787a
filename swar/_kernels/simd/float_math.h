/* Single-precision functions with no branch or call, so that a loop over them is vectorised. */
#ifndef SWAR_FLOAT_MATH_H
#define SWAR_FLOAT_MATH_H

#include <stdint.h>

#include "bits.h"

#define FLOAT_LOG_2 0.693147181f

/* exp(x) = power (1 + excess), with the power one of 2. The limit keeps later products finite. */
typedef struct {
    float power, excess;
} FloatExp;

SIMD_INLINE FloatExp float_exp_parts(float x) {
    const float limit = 60, rounder = 12582912; /* adding it leaves an integer in the lowest bits */
    x = x > -limit ? x : -limit;
    x = x < limit ? x : limit;
    const float rounded = x * 1.44269504f + rounder, k = rounded - rounder;
    const float r = x - k * 0.693359375f + k * 2.12194440e-4f, square = r * r;
    const float tail = (1.0f / 2 + r * (1.0f / 6))
                     + square * (1.0f / 24 + r * (1.0f / 120) + square * (1.0f / 720));
    const FloatExp parts = {float_of_bits((bits_of_float(rounded) + 127) << 23), r + square * tail};
    return parts;
}

SIMD_INLINE float float_exp(float x) {
    const FloatExp parts = float_exp_parts(x);
    return parts.power + parts.power * parts.excess;
}

SIMD_INLINE float float_expm1(float x) {
    const FloatExp parts = float_exp_parts(x);
    return (parts.power - 1) + parts.power * parts.excess;
}

/* For x >= -1/2. With 1 + x = 2^k (1 + f) and s = f / (2 + f), it is k log 2 + 2 atanh(s). */
SIMD_INLINE float float_log1p(float x) {
    const int32_t k = (int32_t)(bits_of_float(1 + x) - bits_of_float(0.70710678f)) >> 23;
    const float scale = float_of_bits((uint32_t)(127 - k) << 23), f = x * scale + (scale - 1);
    const float s = f / (2 + f), square = s * s;
    const float series = 2 + square * (2.0f / 3 + square * (2.0f / 5 + square * (2.0f / 7)));
    return (float)k * FLOAT_LOG_2 + s * series;
}

#endif

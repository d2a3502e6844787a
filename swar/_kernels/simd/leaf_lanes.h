/* A vector of LANES doubles and its elementary functions. Included by leaf_loops.h. */

#define Lanes AT_LEVEL(Lanes)
#define LaneBits AT_LEVEL(LaneBits)
#define lanes_of AT_LEVEL(lanes_of)
#define lanes_load AT_LEVEL(lanes_load)
#define lanes_store AT_LEVEL(lanes_store)
#define lanes_if_less AT_LEVEL(lanes_if_less)
#define lanes_polynomial AT_LEVEL(lanes_polynomial)
#define lanes_exp AT_LEVEL(lanes_exp)
#define lanes_log1p AT_LEVEL(lanes_log1p)
#define lanes_sum AT_LEVEL(lanes_sum)
#define lanes_add_four_sums AT_LEVEL(lanes_add_four_sums)

#if LANES == 1
#define LANE_FUNCTION static inline
#define UNROLLED
typedef double Lanes;
#else
#define LANE_FUNCTION static inline __attribute__((always_inline)) LEVEL_TARGET
#define UNROLLED _Pragma("GCC unroll 16")
typedef double Lanes __attribute__((vector_size(8 * LANES)));
typedef uint64_t LaneBits __attribute__((vector_size(8 * LANES)));
#endif

LANE_FUNCTION Lanes lanes_of(double value) {
    const Lanes zero = {0};
    return value - zero;
}

LANE_FUNCTION Lanes lanes_load(const double *from) {
    Lanes value;
    memcpy(&value, from, sizeof value);
    return value;
}

LANE_FUNCTION void lanes_store(double *to, Lanes value) { memcpy(to, &value, sizeof value); }

LANE_FUNCTION double lanes_sum(Lanes value) {
    double parts[LANES], sum = 0;
    lanes_store(parts, value);
    for (int lane = 0; lane < LANES; lane++) sum += parts[lane];
    return sum;
}

/* out[i] += the sum of values[i]'s lanes, for four vectors. */
LANE_FUNCTION void lanes_add_four_sums(double *out, const Lanes *values) {
#if LANES >= 4
    __m256d folded[4];
    UNROLLED for (int i = 0; i < 4; i++)
#if LANES == 8
        folded[i] = _mm512_castpd512_pd256(values[i]) + _mm512_extractf64x4_pd(values[i], 1);
#else
        folded[i] = values[i];
#endif
    __m256d first = _mm256_hadd_pd(folded[0], folded[1]);
    __m256d second = _mm256_hadd_pd(folded[2], folded[3]);
    __m256d sums = _mm256_permute2f128_pd(first, second, 0x21) + _mm256_blend_pd(first, second, 12);
    _mm256_storeu_pd(out, _mm256_loadu_pd(out) + sums);
#else
    for (int i = 0; i < 4; i++) out[i] += lanes_sum(values[i]);
#endif
}

#if LANES == 1
LANE_FUNCTION Lanes lanes_if_less(Lanes a, Lanes b, Lanes yes, Lanes no) { return a < b ? yes : no; }
LANE_FUNCTION Lanes lanes_exp(Lanes x) { return exp(x > 700 ? 700 : x); }
LANE_FUNCTION Lanes lanes_log1p(Lanes x) { return log1p(x); }
#else
LANE_FUNCTION Lanes lanes_if_less(Lanes a, Lanes b, Lanes yes, Lanes no) {
    LaneBits less = (LaneBits)(a < b);
    return (Lanes)((less & (LaneBits)yes) | (~less & (LaneBits)no));
}

/* Four interleaved Horner sums, as one would wait on each product. `count` is a multiple of 4. */
LANE_FUNCTION Lanes lanes_polynomial(Lanes x, const double *coefficients, const int count) {
    Lanes square = x * x, fourth = square * square, sums[4];
    UNROLLED for (int i = 0; i < 4; i++) {
        sums[i] = lanes_of(coefficients[count - 4 + i]);
        UNROLLED for (int power = count - 8 + i; power >= 0; power -= 4)
            sums[i] = sums[i] * fourth + coefficients[power];
    }
    return (sums[0] + x * sums[1]) + square * (sums[2] + x * sums[3]);
}

/* exp(x) = 2^k exp(r) with |r| <= log(2) / 2. The limits keep later products normal and finite. */
LANE_FUNCTION Lanes lanes_exp(Lanes x) {
    static const double taylor[] = {
        1, 1.0 / 2, 1.0 / 6, 1.0 / 24, 1.0 / 120, 1.0 / 720, 1.0 / 5040, 1.0 / 40320,
        1.0 / 362880, 1.0 / 3628800, 1.0 / 39916800, 1.0 / 479001600};
    const double rounder = 0x1.8p52; /* adding it leaves an integer in the lowest bits */
    x = lanes_if_less(x, lanes_of(-600), lanes_of(-600), x);
    x = lanes_if_less(lanes_of(700), x, lanes_of(700), x);
    Lanes rounded = x * 1.4426950408889634 + rounder, k = rounded - rounder;
    Lanes r = x - k * 0x1.62e42feep-1 - k * 0x1.a39ef35793c76p-33; /* log 2 in two parts */
    Lanes sum = 1 + r * lanes_polynomial(r, taylor, 12);
    return (Lanes)((LaneBits)sum + ((LaneBits)rounded << 52));
}

/* For x in [0, 1]: log(1 + x) = 2 (s + s^3/3 + s^5/5 + ...) with s = x / (2 + x). */
LANE_FUNCTION Lanes lanes_log1p(Lanes x) {
    static const double series[] = {
        2, 2.0 / 3, 2.0 / 5, 2.0 / 7, 2.0 / 9, 2.0 / 11, 2.0 / 13, 2.0 / 15,
        2.0 / 17, 2.0 / 19, 2.0 / 21, 2.0 / 23, 2.0 / 25, 2.0 / 27, 2.0 / 29, 2.0 / 31};
    Lanes s = x / (2 + x);
    return s * lanes_polynomial(s * s, series, 16);
}
#endif

/* Finding a node's rows by their byte codes, and copying them together and back. */
#ifndef SWAR_SUM_ROWS_H
#define SWAR_SUM_ROWS_H

#include <stddef.h>
#include <stdint.h>

#include "packing.h"

/* Arrays of rows are padded to a multiple of this, with rows of no weight. */
enum { ROW_GROUP = 32 };

/* Rows of one node, with two candidate variables and two candidate regressors. */
typedef struct {
    ptrdiff_t count;
    float *eta, *first, *second; /* the linear predictor, and the likelihood's two numbers */
    uint8_t *codes[2];
    int8_t *z[2];
} SumRows;

/* Rows at `node` move to `left` if their code is in the 256-bit set, and otherwise to `right`. */
static void route_rows_baseline(uint8_t *restrict nodes, const uint8_t *restrict codes,
                                ptrdiff_t count, const uint64_t *set, int node, int left,
                                int right) {
    uint8_t child[256];
    for (int code = 0; code < 256; code++)
        child[code] = set[code >> 6] >> (code & 63) & 1 ? left : right;
    for (ptrdiff_t i = 0; i < count; i++) {
        const uint8_t is_here = -(nodes[i] == node);
        nodes[i] = (child[codes[i]] & is_here) | (nodes[i] & ~is_here);
    }
}

/* Copies the rows at node 0, with their first regressor only. Returns how many there are. */
static ptrdiff_t pack_rows_baseline(const uint8_t *nodes, const SumRows *from, const SumRows *to) {
    const SumRows all = *from, packed = *to;
    ptrdiff_t count = 0;
    for (ptrdiff_t i = 0; i < all.count; i++) {
        packed.eta[count] = all.eta[i], packed.z[0][count] = all.z[0][i];
        packed.first[count] = all.first[i], packed.second[count] = all.second[i];
        packed.codes[0][count] = all.codes[0][i], packed.codes[1][count] = all.codes[1][i];
        count += nodes[i] == 0;
    }
    return count;
}

/* Adds packed steps to the rows at node 0. */
static void unpack_steps_baseline(const uint8_t *nodes, ptrdiff_t count, const float *steps,
                                  float *eta) {
    for (ptrdiff_t i = 0; i < count; i++) {
        const int is_here = nodes[i] == 0;
        eta[i] += *steps * (float)is_here;
        steps += is_here;
    }
}

#if SWAR_X86
TARGET_AVX2 static void route_rows_avx2(uint8_t *nodes, const uint8_t *codes, ptrdiff_t count,
                                        const uint64_t *set, int node, int left, int right) {
    const __m256i low = _mm256_broadcastsi128_si256(_mm_loadu_si128((const __m128i *)set));
    const __m256i high = _mm256_broadcastsi128_si256(_mm_loadu_si128((const __m128i *)set + 1));
    const __m256i bit_of = _mm256_set1_epi64x((long long)0x8040201008040201ULL);
    for (ptrdiff_t i = 0; i < count; i += ROW_GROUP) {
        const __m256i code = _mm256_loadu_si256((const __m256i *)(codes + i));
        const __m256i at = _mm256_loadu_si256((const __m256i *)(nodes + i));
        const __m256i place = _mm256_and_si256(_mm256_srli_epi16(code, 3), _mm256_set1_epi8(15));
        const __m256i byte = _mm256_blendv_epi8(
            _mm256_shuffle_epi8(low, place), _mm256_shuffle_epi8(high, place), code);
        const __m256i bit =
            _mm256_shuffle_epi8(bit_of, _mm256_and_si256(code, _mm256_set1_epi8(7)));
        const __m256i child = _mm256_blendv_epi8(
            _mm256_set1_epi8(right), _mm256_set1_epi8(left),
            _mm256_cmpeq_epi8(_mm256_and_si256(byte, bit), bit));
        const __m256i is_here = _mm256_cmpeq_epi8(at, _mm256_set1_epi8(node));
        _mm256_storeu_si256((__m256i *)(nodes + i), _mm256_blendv_epi8(at, child, is_here));
    }
}

TARGET_AVX2 SIMD_INLINE uint32_t rows_at_node_0(const uint8_t *nodes) {
    const __m256i at = _mm256_loadu_si256((const __m256i *)nodes);
    return (uint32_t)_mm256_movemask_epi8(_mm256_cmpeq_epi8(at, _mm256_setzero_si256()));
}

TARGET_AVX2 SIMD_INLINE void pack_floats(const float *from, __m256i lanes, float *to) {
    _mm256_storeu_ps(to, _mm256_permutevar8x32_ps(_mm256_loadu_ps(from), lanes));
}

TARGET_AVX2 SIMD_INLINE void pack_bytes(const void *from, __m128i lanes, void *to) {
    const __m128i eight = _mm_loadl_epi64((const __m128i *)from);
    _mm_storel_epi64((__m128i *)to, _mm_shuffle_epi8(eight, lanes));
}

TARGET_AVX2 static ptrdiff_t pack_rows_avx2(const uint8_t *nodes, const SumRows *from,
                                            const SumRows *to) {
    const SumRows all = *from, packed = *to;
    ptrdiff_t count = 0;
    for (ptrdiff_t group = 0; group < all.count; group += ROW_GROUP) {
        uint32_t here = rows_at_node_0(nodes + group);
        if (here == 0) continue;
        for (ptrdiff_t i = group; i < group + ROW_GROUP; i += 8, here >>= 8) {
            const __m128i bytes = _mm_loadl_epi64((const __m128i *)lanes_of_mask[here & 255]);
            const __m256i lanes = _mm256_cvtepu8_epi32(bytes);
            pack_floats(all.eta + i, lanes, packed.eta + count);
            pack_floats(all.first + i, lanes, packed.first + count);
            pack_floats(all.second + i, lanes, packed.second + count);
            pack_bytes(all.codes[0] + i, bytes, packed.codes[0] + count);
            pack_bytes(all.codes[1] + i, bytes, packed.codes[1] + count);
            pack_bytes(all.z[0] + i, bytes, packed.z[0] + count);
            count += __builtin_popcount(here & 255);
        }
    }
    return count;
}

TARGET_AVX2 static void unpack_steps_avx2(const uint8_t *nodes, ptrdiff_t count, const float *steps,
                                          float *eta) {
    for (ptrdiff_t group = 0; group < count; group += ROW_GROUP) {
        uint32_t here = rows_at_node_0(nodes + group);
        if (here == 0) continue;
        for (ptrdiff_t i = group; i < group + ROW_GROUP; i += 8, here >>= 8) {
            const __m256 spread = _mm256_permutevar8x32_ps(
                _mm256_loadu_ps(steps), widened(numbers_in_mask[here & 255]));
            const __m256i is_here = _mm256_cmpeq_epi32(widened(nodes + i), _mm256_setzero_si256());
            const __m256 step = _mm256_and_ps(spread, _mm256_castsi256_ps(is_here));
            _mm256_storeu_ps(eta + i, _mm256_add_ps(_mm256_loadu_ps(eta + i), step));
            steps += __builtin_popcount(here & 255);
        }
    }
}
#endif

#define route_sum_rows (UP_TO_AVX2(route_rows))
#define pack_sum_rows (UP_TO_AVX2(pack_rows))
#define unpack_sum_steps (UP_TO_AVX2(unpack_steps))

#endif

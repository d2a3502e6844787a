/* Sets of probe rows, as bits, and the search for the most similar one. */
#ifndef SWAR_PROBES_H
#define SWAR_PROBES_H

#include <stdint.h>

#include "cpu.h"

enum { PROBE_WORDS = 32, GLANCE_WORDS = 4 /* enough to rule most sets out */, NO_CONTEXT = -1 };

typedef struct {
    uint64_t words[PROBE_WORDS];
} ProbeSet;

#ifdef __GNUC__
#define PROBE_FUNCTION static inline __attribute__((always_inline))
#define count_bits __builtin_popcountll
#else
#define PROBE_FUNCTION static inline
static inline int count_bits(uint64_t bits) {
    int count = 0;
    for (; bits; bits &= bits - 1) count++;
    return count;
}
#endif

PROBE_FUNCTION int count_shared_probes(const ProbeSet *first, const ProbeSet *second, int n_words) {
    int count = 0;
    for (int word = 0; word < n_words; word++)
        count += count_bits(first->words[word] & second->words[word]);
    return count;
}

PROBE_FUNCTION int nearest_among(
    const ProbeSet *probes, const ProbeSet *sets, const int32_t *sizes, int n_sets, double least
) {
    const int size = count_shared_probes(probes, probes, PROBE_WORDS);
    const int n_glanced = count_shared_probes(probes, probes, GLANCE_WORDS);
    int best = NO_CONTEXT;
    for (int at = 0; at < n_sets; at++) {
        const int other = sizes[at];
        const int smaller = other < size ? other : size, larger = size + other - smaller;
        const int n_seen = count_shared_probes(probes, sets + at, GLANCE_WORDS);
        if ((smaller + 1 <= least * (larger + 1)) | (n_seen + 1 < 0.9 * least * n_glanced))
            continue;
        const int n_shared = count_shared_probes(probes, sets + at, PROBE_WORDS);
        const double similarity = (n_shared + 1.) / (size + other - n_shared + 1);
        if (similarity > least) best = at, least = similarity;
    }
    return best;
}

#if SWAR_X86
static TARGET_AVX2 int nearest_probes_avx2(
    const ProbeSet *probes, const ProbeSet *sets, const int32_t *sizes, int n_sets, double least
) {
    return nearest_among(probes, sets, sizes, n_sets, least);
}
#endif

/* The set that is most like `probes`, if its Jaccard similarity is above `least`. */
static int nearest_probes(
    const ProbeSet *probes, const ProbeSet *sets, const int32_t *sizes, int n_sets, double least
) {
#if SWAR_X86
    if (active_simd_level >= SIMD_AVX2)
        return nearest_probes_avx2(probes, sets, sizes, n_sets, least);
#endif
    return nearest_among(probes, sets, sizes, n_sets, least);
}

#endif

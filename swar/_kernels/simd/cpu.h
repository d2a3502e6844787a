/* Which vector instructions this processor and operating system allow. */
#ifndef SWAR_CPU_H
#define SWAR_CPU_H

enum { SIMD_BASELINE, SIMD_AVX2, SIMD_AVX512 };

/* The level that kernels dispatch on. */
static int active_simd_level = SIMD_BASELINE;

#if defined(__x86_64__) && defined(__GNUC__)
#define SWAR_X86 1
#include <cpuid.h>
#include <immintrin.h>

#define TARGET_AVX2 __attribute__((target("avx2,fma,bmi,bmi2,popcnt")))
#if defined(__clang__) && __clang_major__ >= 18 && __clang_major__ < 22
#define WIDE_REGISTERS ",evex512" /* these versions switch 512-bit registers separately */
#else
#define WIDE_REGISTERS ""
#endif
#define TARGET_AVX512 __attribute__((target( \
    "avx512f,avx512dq,avx512bw,avx512vl,avx2,fma,bmi,bmi2,popcnt" WIDE_REGISTERS)))

static int has_all(unsigned bits, unsigned wanted) { return (bits & wanted) == wanted; }

/* Asks the processor itself, because __builtin_cpu_supports is always 0 under zig. */
static int detect_simd_level(void) {
    const unsigned ymm_state = 0x06, zmm_state = 0xe6;
    unsigned eax, ebx, ecx, edx, saved_state;
    if (!__get_cpuid(1, &eax, &ebx, &ecx, &edx)
        || !has_all(ecx, bit_OSXSAVE | bit_AVX | bit_FMA | bit_POPCNT))
        return SIMD_BASELINE;
    __asm__ volatile("xgetbv" : "=a"(saved_state), "=d"(edx) : "c"(0));
    if (!has_all(saved_state, ymm_state) || !__get_cpuid_count(7, 0, &eax, &ebx, &ecx, &edx)
        || !has_all(ebx, bit_AVX2 | bit_BMI | bit_BMI2))
        return SIMD_BASELINE;
    if (has_all(saved_state, zmm_state)
        && has_all(ebx, bit_AVX512F | bit_AVX512DQ | bit_AVX512BW | bit_AVX512VL))
        return SIMD_AVX512;
    return SIMD_AVX2;
}
#else
#define SWAR_X86 0
static int detect_simd_level(void) { return SIMD_BASELINE; }
#endif

#endif

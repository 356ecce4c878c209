/* cpu.h: which vector instructions this machine has. Code that uses them lies under `#if CPU_X86`, is marked
 * TARGET_AVX2, runs only when cpu_has_avx2(), and has a portable twin that tests compare it with. */
#pragma once

#include "base/core.h"

#ifdef __x86_64__
#define CPU_X86 1
#define TARGET_AVX2 __attribute__((target("avx2,bmi,bmi2,popcnt")))
static inline bool cpu_has_avx2(void) { return __builtin_cpu_supports("avx2") && __builtin_cpu_supports("bmi2"); }

/* For after ISA-L's checksums, which leave the upper halves of the vector registers in use. Until those are cleared,
 * recent Intel cores take 170 ns for each pair of a short memcpy and an SSE instruction. */
TARGET_AVX2 static inline void clear_upper_halves(void) { __builtin_ia32_vzeroupper(); }
static inline void cpu_clear_wide_vectors(void) {
    if (cpu_has_avx2()) clear_upper_halves();
}
#else
#define CPU_X86 0
static inline bool cpu_has_avx2(void) { return false; }
static inline void cpu_clear_wide_vectors(void) {}
#endif

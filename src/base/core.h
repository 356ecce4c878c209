/* core.h: the standard headers and small macros that every file uses. Assertions stay on in release builds. */
#pragma once

#include <assert.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

typedef __int128 Int128;
typedef unsigned __int128 UInt128;

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))
#define MIN(a, b) ((a) < (b) ? (a) : (b))
#define MAX(a, b) ((a) > (b) ? (a) : (b))
#define LIKELY(condition) __builtin_expect(!!(condition), 1)
#define UNLIKELY(condition) __builtin_expect(!!(condition), 0)
#define UNUSED __attribute__((unused))
#define PRINTF_LIKE(format_at, args_at) __attribute__((format(printf, format_at, args_at)))

/* These end the process with a message when memory runs out, so callers do not check. Release with free(). */
__attribute__((returns_nonnull)) void *mem_alloc(size_t size);
__attribute__((returns_nonnull)) void *mem_zalloc(size_t size);
__attribute__((returns_nonnull)) void *mem_resize(void *old, size_t size);
__attribute__((returns_nonnull)) void *mem_map(size_t size); /* whole pages, for munmap */
void mem_trim(void); /* gives freed memory back to the system; for when things have gone quiet */

/* GCC takes a function that only prefetches for one that does nothing, and drops the calls to it. */
static inline void prefetch(const void *address) {
    __builtin_prefetch(address);
    __asm__ volatile("");
}

/* Division and remainder that round down, so that times before 1970 fall in the right bucket. `by` is positive. */
static inline int64_t floor_div(int64_t value, int64_t by) { return value / by - (value % by < 0); }
static inline int64_t floor_mod(int64_t value, int64_t by) { return value % by + (value % by < 0 ? by : 0); }

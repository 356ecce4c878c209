/* arena.h: memory that is freed all at once, by lifetime. A zeroed Arena is ready; one thread uses it at a time.
 * Allocations are aligned to 16 bytes and are never NULL, even when empty. */
#pragma once

#include "base/str.h"

typedef struct ArenaBlock ArenaBlock;
typedef struct ArenaCleanup ArenaCleanup;

typedef struct {
    char *next, *end;
    ArenaBlock *block, *spare;
    ArenaCleanup *cleanups;
    bool snug; /* it grows in small blocks: for what lasts long, and comes by the hundred */
} Arena;

typedef struct {
    ArenaBlock *block;
    char *next;
    ArenaCleanup *cleanups;
} ArenaMark;

__attribute__((returns_nonnull)) void *arena_alloc(Arena *arena, size_t size); /* not zeroed */
__attribute__((returns_nonnull)) void *arena_zalloc(Arena *arena, size_t size);
__attribute__((returns_nonnull)) void *arena_copy(Arena *arena, const void *data, size_t size);
__attribute__((returns_nonnull)) void *arena_resize(Arena *arena, void *old, size_t old_size, size_t size);
Str arena_str(Arena *arena, Str text); /* a copy, followed by a NUL so that .data is a C string too */
PRINTF_LIKE(2, 3) Str arena_printf(Arena *arena, const char *format, ...); /* likewise */

#define ARENA_NEW(arena, T) ((T *)arena_zalloc(arena, sizeof(T)))
#define ARENA_ARRAY(arena, T, count) ((T *)arena_zalloc(arena, sizeof(T) * (count)))
#define ARENA_RAW(arena, T, count) ((T *)arena_alloc(arena, sizeof(T) * (count))) /* not zeroed */

/* Appends to an array that began as NULL and 0 and has only ever been grown by this macro. */
#define ARENA_PUSH(arena, items, count, ...)                                                                           \
    do {                                                                                                               \
        (items) = arena_room_for_one(arena, items, count, sizeof(__typeof__(*(items))));                               \
        (items)[count] = (__VA_ARGS__);                                                                                \
        (count)++;                                                                                                     \
    } while (0)
__attribute__((returns_nonnull)) void *arena_room_for_one(Arena *arena, void *items, size_t count, size_t item_size);

/* Calls release(object) when this part of the arena is freed: for what a library allocated, such as a regex. */
void arena_defer(Arena *arena, void (*release)(void *object), void *object);

size_t arena_size(const Arena *arena); /* the bytes of the blocks in use */
static inline ArenaMark arena_mark(const Arena *arena) {
    return (ArenaMark){arena->block, arena->next, arena->cleanups};
}
void arena_rewind(Arena *arena, ArenaMark mark); /* frees all that came after the mark; blocks are kept for reuse */
void arena_reset(Arena *arena);                  /* rewinds to the start */
void arena_free(Arena *arena);

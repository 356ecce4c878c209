/* arena.c: bump allocation from a stack of blocks. Under AddressSanitizer, what is not handed out is poisoned. */
#include "base/arena.h"

#include <sanitizer/asan_interface.h>
#include <stdarg.h>
#include <stdio.h>

enum { ALIGNMENT = 16, FIRST_BLOCK = 8 << 10, SNUG_BLOCK = 1 << 10, LARGEST_USUAL_BLOCK = 1 << 20 };

struct ArenaBlock {
    ArenaBlock *previous;
    size_t size, total; /* the total includes the blocks before it */
    _Alignas(ALIGNMENT) char data[];
};

struct ArenaCleanup {
    ArenaCleanup *previous;
    void (*release)(void *object);
    void *object;
};

static size_t aligned(size_t size) { return (size + ALIGNMENT - 1) & ~(size_t)(ALIGNMENT - 1); }

static ArenaBlock *take_spare(Arena *arena, size_t size) {
    for (ArenaBlock **link = &arena->spare; *link; link = &(*link)->previous) {
        ArenaBlock *block = *link;
        if (block->size < size) continue;
        *link = block->previous;
        return block;
    }
    if (arena->spare) { /* a larger block takes its place, so that spares do not pile up */
        ArenaBlock *small = arena->spare;
        arena->spare = small->previous;
        free(small);
    }
    return NULL;
}

static void open_block(Arena *arena, size_t size) {
    ArenaBlock *block = take_spare(arena, size);
    if (!block) {
        size_t usual = arena->block ? MIN(2 * arena->block->size, LARGEST_USUAL_BLOCK) : FIRST_BLOCK;
        if (arena->snug) usual = aligned(MIN(SNUG_BLOCK + arena_size(arena) / 16, LARGEST_USUAL_BLOCK));
        size = MAX(arena->snug ? size : aligned(size + size / 8), usual);
        block = mem_alloc(sizeof *block + size);
        block->size = size;
        ASAN_POISON_MEMORY_REGION(block->data, size);
    }
    block->total = arena_size(arena) + block->size;
    block->previous = arena->block;
    arena->block = block;
    arena->next = block->data;
    arena->end = block->data + block->size;
}

void *arena_alloc(Arena *arena, size_t size) {
    assert(size < SIZE_MAX / 2);
    if (UNLIKELY(!arena->next || aligned(size) > (size_t)(arena->end - arena->next))) open_block(arena, aligned(size));
    char *memory = arena->next;
    arena->next += aligned(size);
    ASAN_UNPOISON_MEMORY_REGION(memory, size);
    return memory;
}

void *arena_zalloc(Arena *arena, size_t size) { return memset(arena_alloc(arena, size), 0, size); }

void *arena_copy(Arena *arena, const void *data, size_t size) {
    void *copy = arena_alloc(arena, size);
    return size ? memcpy(copy, data, size) : copy;
}

void *arena_resize(Arena *arena, void *old, size_t old_size, size_t size) {
    if (old && size <= old_size) return old;
    if (old && (char *)old + aligned(old_size) == arena->next && aligned(size) <= (size_t)(arena->end - (char *)old)) {
        arena->next = (char *)old + aligned(size);
        ASAN_UNPOISON_MEMORY_REGION(old, size);
        return old;
    }
    void *memory = arena_alloc(arena, size);
    return old ? memcpy(memory, old, old_size) : memory;
}

Str arena_str(Arena *arena, Str text) {
    char *copy = arena_alloc(arena, text.len + 1);
    if (text.len) memcpy(copy, text.data, text.len);
    copy[text.len] = 0;
    return (Str){copy, text.len};
}

Str arena_printf(Arena *arena, const char *format, ...) {
    va_list args;
    va_start(args, format);
    size_t len = (size_t)vsnprintf(NULL, 0, format, args);
    va_end(args);
    char *text = arena_alloc(arena, len + 1);
    va_start(args, format);
    vsnprintf(text, len + 1, format, args);
    va_end(args);
    return (Str){text, len};
}

void *arena_room_for_one(Arena *arena, void *items, size_t count, size_t item_size) {
    bool full = (count & (count - 1)) == 0; /* the capacity is the next power of two */
    return full ? arena_resize(arena, count ? items : NULL, count * item_size, MAX(2 * count, 1) * item_size) : items;
}

void arena_defer(Arena *arena, void (*release)(void *object), void *object) {
    ArenaCleanup *cleanup = ARENA_NEW(arena, ArenaCleanup);
    *cleanup = (ArenaCleanup){arena->cleanups, release, object};
    arena->cleanups = cleanup;
}

size_t arena_size(const Arena *arena) { return arena->block ? arena->block->total : 0; }

void arena_rewind(Arena *arena, ArenaMark mark) {
    for (; arena->cleanups != mark.cleanups; arena->cleanups = arena->cleanups->previous)
        arena->cleanups->release(arena->cleanups->object);
    while (arena->block != mark.block) {
        ArenaBlock *block = arena->block;
        ASAN_POISON_MEMORY_REGION(block->data, block->size);
        arena->block = block->previous;
        block->previous = arena->spare;
        arena->spare = block;
    }
    arena->next = mark.next;
    arena->end = mark.block ? mark.block->data + mark.block->size : NULL;
    if (mark.block) ASAN_POISON_MEMORY_REGION(arena->next, (size_t)(arena->end - arena->next));
}

void arena_reset(Arena *arena) { arena_rewind(arena, (ArenaMark){0}); }

void arena_free(Arena *arena) {
    arena_reset(arena);
    while (arena->spare) {
        ArenaBlock *block = arena->spare;
        arena->spare = block->previous;
        free(block);
    }
}

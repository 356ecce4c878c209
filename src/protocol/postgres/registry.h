/* registry.h: a connection's statements or portals, by name. A zeroed one is empty. */
#pragma once

#include "base/list.h"

/* The struct of each begins with this. */
typedef struct {
    Str name;
    size_t bytes; /* what it is charged for */
} PgEntry;

typedef struct {
    Buf entries; /* pointers, in the order of the names */
} PgRegistry;

static inline size_t pg_registry_count(const PgRegistry *registry) { return BUF_COUNT(&registry->entries, PgEntry *); }
static inline void *pg_registry_at(const PgRegistry *registry, size_t index) {
    return BUF_ITEMS(&registry->entries, PgEntry *)[index];
}

void *pg_registry_find(const PgRegistry *registry, Str name);
void pg_registry_add(PgRegistry *registry, PgEntry *entry); /* its name must be new */
void pg_registry_remove(PgRegistry *registry, const PgEntry *entry);

/* Empties an arena that is to be used again, keeping its memory unless that is large. */
void pg_arena_recycle(Arena *arena);

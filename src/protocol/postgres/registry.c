/* registry.c: a sorted array, as the number of names is bounded and the unnamed one is the commonest. */
#include "protocol/postgres/registry.h"

enum { MOST_KEPT_BYTES = 64 << 10 };

static Str name_at(const PgRegistry *registry, size_t index) {
    return ((PgEntry *)pg_registry_at(registry, index))->name;
}

static size_t place_of(const PgRegistry *registry, Str name) {
    size_t at = 0;
    if (name.len) BISECT(at, pg_registry_count(registry), str_compare(name_at(registry, at), name) >= 0);
    return at;
}

void *pg_registry_find(const PgRegistry *registry, Str name) {
    size_t at = place_of(registry, name);
    return at < pg_registry_count(registry) && str_equal(name_at(registry, at), name) ? pg_registry_at(registry, at)
                                                                                      : NULL;
}

void pg_registry_add(PgRegistry *registry, PgEntry *entry) {
    size_t at = place_of(registry, entry->name), count = pg_registry_count(registry);
    BUF_PUSH(&registry->entries, PgEntry *, entry);
    PgEntry **entries = BUF_ITEMS(&registry->entries, PgEntry *);
    memmove((void *)(entries + at + 1), (void *)(entries + at), (count - at) * sizeof *entries);
    entries[at] = entry;
}

void pg_registry_remove(PgRegistry *registry, const PgEntry *entry) {
    size_t at = place_of(registry, entry->name);
    assert(pg_registry_at(registry, at) == entry);
    buf_cut(&registry->entries, at * sizeof entry, sizeof entry);
}

void pg_arena_recycle(Arena *arena) {
    if (arena_size(arena) > MOST_KEPT_BYTES)
        arena_free(arena);
    else
        arena_reset(arena);
}

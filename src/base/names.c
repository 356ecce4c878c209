/* names.c: open addressing, once by a name's bytes and once by a hash that letter case does not change. With one table,
 * input that spells a name in thousands of ways would make each search as long. */
#include "base/names.h"

#include "base/hash.h"

enum { FEW = 8 };

struct NameSlot {
    Str name;
    size_t number;
    uint32_t hash;
    bool taken, repeated;
};

/* The slot that holds the name, or the free one where it belongs. */
static inline NameSlot *probe(NameSlot *table, size_t capacity, uint32_t hash, Str name, bool (*same)(Str, Str)) {
    for (size_t i = hash;; i++) {
        NameSlot *slot = &table[i & (capacity - 1)];
        if (!slot->taken || (slot->hash == hash && same(slot->name, name))) return slot;
    }
}

static NameSlot *grown(const NameIndex *index, const NameSlot *old, size_t capacity) {
    NameSlot *table = ARENA_ARRAY(index->arena, NameSlot, capacity);
    for (size_t i = 0; i < index->capacity; i++)
        if (old[i].taken) *probe(table, capacity, old[i].hash, old[i].name, str_equal) = old[i];
    return table;
}

static void insert(const NameIndex *index, NameSlot *table, uint32_t hash, Str name, bool (*same)(Str, Str)) {
    NameSlot *slot = probe(table, index->capacity, hash, name, same);
    if (slot->taken)
        slot->repeated = true;
    else
        *slot = (NameSlot){.name = name, .number = index->count, .hash = hash, .taken = true};
}

static void add_hashed(NameIndex *index, Str name) {
    if (2 * index->count >= index->capacity) {
        size_t capacity = MAX(4 * (size_t)FEW, 2 * index->capacity);
        index->exact = grown(index, index->exact, capacity);
        index->folded = grown(index, index->folded, capacity);
        index->capacity = capacity;
    }
    insert(index, index->exact, (uint32_t)hash_bytes(name), name, str_equal);
    insert(index, index->folded, (uint32_t)str_hash_nocase(name), name, str_equal_nocase);
    index->count++;
}

void name_index_add(NameIndex *index, Str name) {
    if (index->count < FEW) {
        if (!index->few) index->few = ARENA_RAW(index->arena, Str, FEW);
        index->few[index->count++] = name;
        return;
    }
    if (!index->capacity)
        for (index->count = 0; index->count < FEW;) add_hashed(index, index->few[index->count]);
    add_hashed(index, name);
}

static NameMatch find_among_few(const NameIndex *index, Str name, NameFit fit) {
    NameMatch match = {0};
    for (size_t i = index->count; i-- > 0;)
        if (fit == NAME_EXACT ? str_equal(index->few[i], name) : str_equal_nocase(index->few[i], name))
            match = (NameMatch){fit, i, match.fit != NAME_ABSENT};
    return match.fit || fit != NAME_EXACT ? match : find_among_few(index, name, NAME_OTHER_CASE);
}

NameMatch name_index_find(const NameIndex *index, Str name) {
    if (!index->capacity) return find_among_few(index, name, NAME_EXACT);
    const NameSlot *slot = probe(index->exact, index->capacity, (uint32_t)hash_bytes(name), name, str_equal);
    if (slot->taken) return (NameMatch){NAME_EXACT, slot->number, slot->repeated};
    slot = probe(index->folded, index->capacity, (uint32_t)str_hash_nocase(name), name, str_equal_nocase);
    return (NameMatch){slot->taken ? NAME_OTHER_CASE : NAME_ABSENT, slot->number, slot->repeated};
}

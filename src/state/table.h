/* table.h: a hash table in a Heap, from byte keys to values of one size. It grows a segment at a time, so no insert
 * pauses for long and a snapshot sees few changed pages. A zeroed Table is empty and holds no memory; it has no
 * pointer and may itself lie in the heap, at an address from heap_write.
 * An entry's Ref is that of its value, and stays good until the entry is removed. Every `hash` is hash_bytes(key). */
#pragma once

#include "base/bytes.h"
#include "base/heap.h"
#include "base/str.h"

typedef struct {
    Ref root; /* the only segment, or at a depth above 0 the directory of 2^depth segments */
    uint64_t count;
    uint16_t depth, first_capacity; /* the latter is the only segment's, so that finding a slot reads no header */
    uint32_t value_size;
} Table;
STORED_LAYOUT(Table, 24);

/* An entry is the value, then the key's length, then the key. */
static inline Str table_key(const Heap *heap, const Table *table, Ref entry) {
    const char *after_value = (const char *)heap_read(heap, entry) + table->value_size;
    uint32_t len;
    memcpy(&len, after_value, sizeof len);
    return (Str){after_value + sizeof len, len};
}

Ref table_find(const Heap *heap, const Table *table, uint64_t hash, Str key); /* 0 when there is none */
/* Finds the entry, or adds it with a zeroed value. */
Ref table_insert(Heap *heap, Table *table, uint64_t hash, Str key, size_t value_size);
void table_remove(Heap *heap, Table *table, Ref entry);
void table_clear(Heap *heap, Table *table);

/* For one that lies outside its heap, in an image's bytes. */
void put_table(Buf *out, const Table *table);
Table read_table(ByteReader *in);

/* For prefetching: the first loads the key's slot; the second gives what is likely its entry, without touching that. */
void table_prefetch(const Heap *heap, const Table *table, uint64_t hash);
Ref table_guess(const Heap *heap, const Table *table, uint64_t hash);

/* Walks the entries, in an order that must not reach any result. Start with a zeroed cursor; 0 is the end. */
typedef struct {
    uint32_t segment, slot;
} TableCursor;
Ref table_next(const Heap *heap, const Table *table, TableCursor *cursor);

/* table.c: extendible hashing over segments with linear probing. A slot is one word, 0 when empty:
 *
 *    63         48 47      38 37                0
 *   [ which segment | where in it | the entry's Ref ]     the first two are 26 bits of the key's hash
 *
 * so growing never looks at a key. A lone segment doubles until it is of full size; after that a segment splits in
 * two by one more bit. One that has used up those bits doubles again. */
#include "state/table.h"

#include "base/hash.h"

enum { REF_BITS = 38, PLACE_BITS = 10, MAX_DEPTH = 16, FIRST_SLOTS = 6, FULL_SLOTS = 1022 };

typedef struct {
    uint32_t count, capacity, depth, padding;
    uint64_t slots[];
} Segment;
STORED_LAYOUT(Segment, 16);

static uint64_t tag_of(uint64_t hash) { return hash << REF_BITS; } /* the high bits have chosen the shard */
static uint64_t slot_of(uint64_t tag, Ref entry) { return tag | (entry >> 32) << 10 | (uint32_t)entry >> 4; }
static Ref entry_of(uint64_t slot) { return (slot << (64 - REF_BITS) >> (74 - REF_BITS)) << 32 | (slot & 1023) << 4; }
_Static_assert(HEAP_PAGE_SIZE == 1024 << 4, "a block's offset fits ten bits");

static size_t home_of(uint64_t slot, size_t capacity) {
    return ((slot >> REF_BITS) % (1 << PLACE_BITS) * capacity) >> PLACE_BITS;
}
static size_t branch_of(uint64_t slot, uint32_t depth) { return (slot >> (64 - MAX_DEPTH)) & ((1U << depth) - 1); }
static size_t following(const Segment *segment, size_t at) { return at + 1 == segment->capacity ? 0 : at + 1; }
static size_t segment_size(size_t capacity) { return sizeof(Segment) + capacity * sizeof(uint64_t); }
static size_t entry_size(const Table *table, Str key) { return table->value_size + sizeof(uint32_t) + key.len; }

static Ref segment_at(const Heap *heap, const Table *table, size_t branch) {
    return table->depth ? ((const Ref *)heap_read(heap, table->root))[branch] : table->root;
}

static Ref segment_for(const Heap *heap, const Table *table, uint64_t tag) {
    return segment_at(heap, table, branch_of(tag, table->depth));
}

/* The slot that holds the key, or the empty one where it belongs. */
static size_t probe(const Heap *heap, const Table *table, const Segment *segment, uint64_t tag, Str key) {
    size_t at = home_of(tag, segment->capacity);
    for (uint64_t slot; (slot = segment->slots[at]); at = following(segment, at))
        if ((slot ^ tag) >> REF_BITS == 0 && str_equal(table_key(heap, table, entry_of(slot)), key)) break;
    return at;
}

Ref table_find(const Heap *heap, const Table *table, uint64_t hash, Str key) {
    if (!table->root) return 0;
    const Segment *segment = heap_read(heap, segment_for(heap, table, tag_of(hash)));
    return entry_of(segment->slots[probe(heap, table, segment, tag_of(hash), key)]);
}

void table_prefetch(const Heap *heap, const Table *table, uint64_t hash) {
    if (!table->root) return;
    const Segment *segment = heap_read(heap, segment_for(heap, table, tag_of(hash)));
    prefetch(segment);
    prefetch(&segment->slots[home_of(tag_of(hash), table->first_capacity)]);
}

Ref table_guess(const Heap *heap, const Table *table, uint64_t hash) {
    if (!table->root) return 0;
    uint64_t tag = tag_of(hash);
    const Segment *segment = heap_read(heap, segment_for(heap, table, tag));
    size_t at = home_of(tag, segment->capacity);
    while (segment->slots[at] && (segment->slots[at] ^ tag) >> REF_BITS) at = following(segment, at);
    return entry_of(segment->slots[at]);
}

static Ref segment_new(Heap *heap, uint32_t capacity, uint32_t depth) {
    Ref ref = heap_alloc(heap, segment_size(capacity));
    *(Segment *)heap_write(heap, ref) = (Segment){.capacity = capacity, .depth = depth};
    return ref;
}

static void place(Segment *segment, uint64_t slot) {
    size_t at = home_of(slot, segment->capacity);
    while (segment->slots[at]) at = following(segment, at);
    segment->slots[at] = slot;
    segment->count++;
}

static void double_directory(Heap *heap, Table *table) {
    size_t size = sizeof(Ref) << table->depth;
    Ref doubled = heap_alloc(heap, 2 * size);
    char *to = heap_write(heap, doubled);
    const void *from = table->depth ? heap_read(heap, table->root) : &table->root;
    memcpy(to, from, size);
    memcpy(to + size, from, size);
    if (table->depth) heap_release(heap, table->root, size);
    table->root = doubled;
    table->depth++;
}

static void grow(Heap *heap, Table *table, uint64_t tag) {
    Ref old_ref = segment_for(heap, table, tag), halves[2];
    const Segment *old = heap_write(heap, old_ref);
    uint32_t depth = old->depth;
    if (old->capacity == FULL_SLOTS && depth < MAX_DEPTH) {
        if (depth == table->depth) double_directory(heap, table);
        halves[0] = segment_new(heap, FULL_SLOTS, depth + 1);
        halves[1] = segment_new(heap, FULL_SLOTS, depth + 1);
    } else {
        halves[0] = halves[1] = segment_new(heap, 2 * old->capacity + 2, depth);
        if (!depth) table->first_capacity = (uint16_t)(2 * old->capacity + 2);
    }
    Segment *to[] = {heap_write(heap, halves[0]), heap_write(heap, halves[1])};
    for (size_t i = 0; i < old->capacity; i++)
        if (old->slots[i]) place(to[branch_of(old->slots[i], depth + 1) >> depth], old->slots[i]);
    heap_release(heap, old_ref, segment_size(old->capacity));

    Ref *directory = table->depth ? heap_write(heap, table->root) : &table->root;
    for (size_t branch = branch_of(tag, depth); branch >> table->depth == 0; branch += 1U << depth)
        directory[branch] = halves[(branch >> depth) & 1];
}

Ref table_insert(Heap *heap, Table *table, uint64_t hash, Str key, size_t value_size) {
    if (!table->root)
        *table = (Table){.root = segment_new(heap, FIRST_SLOTS, 0),
                         .first_capacity = FIRST_SLOTS,
                         .value_size = (uint32_t)value_size};
    uint64_t tag = tag_of(hash);
    Ref segment_ref = segment_for(heap, table, tag);
    const Segment *found = heap_read(heap, segment_ref);
    size_t at = probe(heap, table, found, tag, key);
    if (found->slots[at]) return entry_of(found->slots[at]);

    assert(key.len <= UINT32_MAX && value_size == table->value_size);
    Ref entry = heap_alloc(heap, entry_size(table, key));
    char *after_value = (char *)heap_write(heap, entry) + value_size;
    memcpy(after_value, &(uint32_t){(uint32_t)key.len}, sizeof(uint32_t));
    if (key.len) memcpy(after_value + sizeof(uint32_t), key.data, key.len);

    Segment *segment = heap_write(heap, segment_ref);
    segment->slots[at] = slot_of(tag, entry);
    table->count++;
    if (++segment->count * UINT64_C(4) > segment->capacity * UINT64_C(3)) grow(heap, table, tag);
    return entry;
}

void table_remove(Heap *heap, Table *table, Ref entry) {
    Str key = table_key(heap, table, entry);
    uint64_t tag = tag_of(hash_bytes(key));
    Segment *segment = heap_write(heap, segment_for(heap, table, tag));
    size_t hole = home_of(tag, segment->capacity);
    while (segment->slots[hole] != slot_of(tag, entry)) hole = following(segment, hole);
    for (size_t at = following(segment, hole); segment->slots[at]; at = following(segment, at)) {
        size_t home = home_of(segment->slots[at], segment->capacity);
        if (hole < at ? hole < home && home <= at : hole < home || home <= at) continue; /* it is still reachable */
        segment->slots[hole] = segment->slots[at];
        hole = at;
    }
    segment->slots[hole] = 0;
    segment->count--;
    heap_release(heap, entry, entry_size(table, key));
    if (--table->count == 0) table_clear(heap, table);
}

Ref table_next(const Heap *heap, const Table *table, TableCursor *cursor) {
    for (; table->root && cursor->segment >> table->depth == 0; cursor->segment++, cursor->slot = 0) {
        const Segment *segment = heap_read(heap, segment_at(heap, table, cursor->segment));
        if (cursor->segment >> segment->depth) continue; /* met already, on an earlier branch */
        while (cursor->slot < segment->capacity)
            if (segment->slots[cursor->slot++]) return entry_of(segment->slots[cursor->slot - 1]);
    }
    return 0;
}

void table_clear(Heap *heap, Table *table) {
    if (!table->root) return;
    TableCursor cursor = {0};
    for (Ref entry; table->count && (entry = table_next(heap, table, &cursor));)
        heap_release(heap, entry, entry_size(table, table_key(heap, table, entry)));
    for (size_t branch = 1U << table->depth; branch-- > 0;) { /* a segment goes at the lowest branch that has it */
        Ref ref = segment_at(heap, table, branch);
        const Segment *segment = heap_read(heap, ref);
        if (branch >> segment->depth == 0) heap_release(heap, ref, segment_size(segment->capacity));
    }
    if (table->depth) heap_release(heap, table->root, sizeof(Ref) << table->depth);
    *table = (Table){0};
}

void put_table(Buf *out, const Table *table) {
    put_varint(out, table->root);
    put_varint(out, table->count);
    put_varint(out, table->depth);
    put_varint(out, table->first_capacity);
    put_varint(out, table->value_size);
}

Table read_table(ByteReader *in) {
    Table table = {.root = read_varint(in)};
    table.count = read_varint(in);
    table.depth = (uint16_t)read_varint(in);
    table.first_capacity = (uint16_t)read_varint(in);
    table.value_size = (uint32_t)read_varint(in);
    return table;
}

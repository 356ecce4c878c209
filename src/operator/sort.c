/* sort.c: ORDER BY, LIMIT and OFFSET. Rows wait, encoded, until the input ends. With a limit, those that can no longer
 * be among the first are dropped whenever the rows have doubled. */
#include "base/sort.h"

#include "column/row.h"
#include "operator/operators.h"

enum { LEAST_TRIM = 16384, LOOK_AHEAD = 8 };

/* Unaligned. The sort keys and the RowOrder follow it, and then the row. */
typedef struct __attribute__((packed)) {
    uint32_t key_len, row_len;
} Entry;
STORED_LAYOUT(Entry, 8);

/* Entries follow it. A block names the one before it, so none changes once it is written. */
typedef struct {
    Ref previous;
    uint64_t count;
} Block;
STORED_LAYOUT(Block, 16);

typedef struct {
    Buf entries;
    int64_t count;
    char padding[64]; /* keeps lanes off each other's cache lines */
} Staged;

typedef struct {
    Op op;
    Staged staged[LANE_COUNT];
    Heap heap;
    Ref last;     /* block */
    size_t count; /* of the entries in all blocks */
    Buf cutoff;   /* once there are enough rows, the last one's key */
    bool as_they_come;
    int64_t passed; /* rows that were emitted or skipped */
    const SortItem *emitting;
    size_t emit_count;
} Sort;

static size_t entry_size(const Entry *entry) { return sizeof *entry + entry->key_len + entry->row_len; }
static Str entry_key(const Entry *entry) { return (Str){(const char *)(entry + 1), entry->key_len}; }
static Str entry_row(const Entry *entry) { return (Str){(const char *)(entry + 1) + entry->key_len, entry->row_len}; }

static int64_t rows_wanted(const Sort *self) {
    int64_t limit = self->op.node->sort.limit, wanted;
    return limit < 0 || __builtin_add_overflow(limit, self->op.node->sort.offset, &wanted) ? INT64_MAX : wanted;
}

/* Whether the lane has staged all the rows that could still be passed on. */
static bool lane_is_full(const Sort *self, const Lane *lane) {
    return self->as_they_come && self->staged[lane->index].count >= rows_wanted(self) - self->passed;
}

static bool sort_push(Op *op, size_t input UNUSED, Lane *lane, const Batch *rows) {
    Sort *self = (Sort *)op;
    Batch narrow = batch_narrow(lane->eval.arena, rows, op->node->row);
    Staged *staged = &self->staged[lane->index];
    Buf *out = &staged->entries;
    for (size_t row = 0; row < rows->len && !lane_is_full(self, lane); row++) {
        size_t start = out->len, key_at = start + sizeof(Entry);
        buf_append(out, &(Entry){0}, sizeof(Entry));
        for (const SortKey *key = op->node->sort.keys; key < op->node->sort.keys + op->node->sort.key_count; key++)
            sort_key_encode(&rows->columns[key->column], row, key->descending, key->nulls_first, out);
        row_order_encode(batch_order(rows, row), out);
        if (self->cutoff.len && str_compare(str_from(buf_str(out), key_at), buf_str(&self->cutoff)) >= 0) {
            out->len = start;
            continue;
        }
        size_t row_at = out->len;
        for (size_t i = 0; i < narrow.column_count; i++) key_encode(&narrow.columns[i], row, out);
        assert(out->len - start <= UINT32_MAX);
        *(Entry *)(out->data + start) = (Entry){(uint32_t)(row_at - key_at), (uint32_t)(out->len - row_at)};
        staged->count++;
    }
    return true;
}

/* Cuts the entries into blocks of a page, but for the last, and those of one long entry. */
static void hold(Sort *self, Str entries) {
    while (entries.len) {
        size_t len = 0, count = 0;
        for (; len < entries.len; count++) {
            size_t longer = len + entry_size((const Entry *)(entries.data + len));
            if (count && sizeof(Block) + longer > HEAP_PAGE_SIZE) break;
            len = longer;
        }
        size_t size = sizeof(Block) + len;
        Ref ref = heap_alloc(&self->heap, size > HEAP_PAGE_SIZE * 3 / 4 ? MAX(size, HEAP_PAGE_SIZE) : size);
        Block *block = heap_write(&self->heap, ref);
        *block = (Block){self->last, count};
        memcpy(block + 1, entries.data, len);
        self->last = ref;
        self->count += count;
        entries = str_from(entries, len);
    }
}

/* An item for each entry, whose value is the entry's Ref. They are sorted unless rows leave as they come. */
static SortItem *list_entries(const Sort *self, Arena *arena) {
    SortItem *items = ARENA_RAW(arena, SortItem, self->count), *first = items + self->count;
    for (Ref ref = self->last; ref;) {
        const Block *block = heap_read(&self->heap, ref);
        first -= block->count;
        ref += sizeof *block;
        for (size_t i = 0; i < block->count; i++) {
            const Entry *entry = heap_read(&self->heap, ref);
            first[i] = (SortItem){.bytes = entry_key(entry), .value = ref};
            ref += entry_size(entry);
        }
        ref = block->previous;
    }
    if (!self->as_they_come) sort_items(arena, items, self->count);
    return items;
}

static void drop_all(Sort *self) {
    heap_free(&self->heap);
    self->last = self->count = self->cutoff.len = 0;
}

static void keep_first(Sort *self, size_t count) {
    Arena scratch = {0};
    const SortItem *items = list_entries(self, &scratch);
    Buf kept = {0};
    size_t last_at = 0;
    for (size_t i = 0; i < count; i++) {
        const Entry *entry = heap_read(&self->heap, items[i].value);
        last_at = kept.len;
        buf_append(&kept, entry, entry_size(entry));
    }
    arena_free(&scratch);
    drop_all(self);
    hold(self, buf_str(&kept));
    if (count) buf_put(&self->cutoff, entry_key((const Entry *)(kept.data + last_at)));
    buf_free(&kept);
}

static bool emit_entries(void *context, Lane *lane) {
    Sort *self = context;
    Arena *arena = lane->eval.arena;
    size_t start = lane->index * BATCH_ROWS, len = MIN(self->emit_count - start, BATCH_ROWS);
    Timestamp *watermarks = ARENA_RAW(arena, Timestamp, len);
    int64_t *offsets = ARENA_RAW(arena, int64_t, len);
    const Type *row = self->op.node->row;
    Batch rows = {len, columns_empty(arena, row, len), row->field_count, watermarks, offsets, self->op.origin};
    for (size_t i = 0; i < len; i++) {
        if (i + LOOK_AHEAD < len) heap_prefetch(&self->heap, self->emitting[start + i + LOOK_AHEAD].value);
        Str bytes = entry_row(heap_read(&self->heap, self->emitting[start + i].value));
        row_decode(arena, &bytes, rows.columns, rows.column_count);
        watermarks[i] = TIME_BEGINNING;
        offsets[i] = self->passed + (int64_t)(start + i);
    }
    return op_emit(&self->op, lane, &rows);
}

/* Emits those of the entries that lie between the offset and the limit, and drops them all. */
static bool pass_on(Sort *self, Error *err) {
    if (!self->count) return true;
    Arena scratch = {0};
    bool ok = true;
    self->emitting = list_entries(self, &scratch);
    for (int64_t left = MIN((int64_t)self->count, rows_wanted(self) - self->passed), count; ok && left > 0;
         left -= count) {
        int64_t to_skip = self->op.node->sort.offset - self->passed;
        count = MIN(left, to_skip > 0 ? to_skip : (int64_t)LANE_COUNT * BATCH_ROWS);
        self->emit_count = (size_t)count;
        ok = to_skip > 0 ||
             op_round(&self->op, (self->emit_count + BATCH_ROWS - 1) / BATCH_ROWS, true, emit_entries, self, err);
        self->passed += count;
        self->emitting += count;
    }
    arena_free(&scratch);
    drop_all(self);
    return ok;
}

static bool sort_absorb(Op *op, Error *err) {
    Sort *self = (Sort *)op;
    for (Staged *staged = self->staged; staged < self->staged + LANE_COUNT; staged++) {
        hold(self, buf_str(&staged->entries));
        staged->entries.len = 0;
        staged->count = 0;
    }
    heap_tidy(&self->heap);
    if (self->as_they_come) return pass_on(self, err);
    if (self->count > LEAST_TRIM && (int64_t)self->count / 2 > rows_wanted(self))
        keep_first(self, (size_t)rows_wanted(self));
    return true;
}

static bool sort_advance(Op *op, Timestamp watermark, Error *err) {
    Sort *self = (Sort *)op;
    op->promised = watermark == TIME_END || self->passed == rows_wanted(self) ? TIME_END : TIME_BEGINNING;
    return watermark != TIME_END || pass_on(self, err);
}

static size_t sort_state_bytes(const Op *op) { return ((const Sort *)op)->heap.used; }

static void sort_rest(Op *op) {
    Sort *self = (Sort *)op;
    heap_rest(&self->heap);
    for (size_t i = 0; i < LANE_COUNT; i++) buf_free(&self->staged[i].entries);
}

static void sort_free(Op *op) {
    Sort *self = (Sort *)op;
    heap_free(&self->heap);
    buf_free(&self->cutoff);
    sort_rest(op);
}

static void sort_save(Op *op, Image *image) {
    Sort *self = (Sort *)op;
    put_u8(&image->bytes, self->as_they_come);
    put_i64(&image->bytes, self->passed);
    put_sized(&image->bytes, buf_str(&self->cutoff));
    put_varint(&image->bytes, self->last);
    put_varint(&image->bytes, self->count);
    image_put_heap(image, &self->heap);
}

static void sort_restore(Op *op, ImageReader *reader) {
    Sort *self = (Sort *)op;
    op->needs_order = self->as_they_come = read_u8(&reader->in);
    self->passed = read_i64(&reader->in);
    buf_put(&self->cutoff, read_sized(&reader->in));
    self->last = read_varint(&reader->in);
    self->count = read_varint(&reader->in);
    self->heap = image_take_heap(reader);
}

Op *sort_new(Runtime *runtime, const PlanNode *node) {
    static const OpType type = {sort_push, sort_absorb, sort_advance, sort_state_bytes,
                                sort_free, sort_save,   sort_restore, sort_rest};
    return op_new(runtime, &type, node, sizeof(Sort));
}

bool sort_has_enough(const Op *op, const Lane *lane) {
    return op->type->push == sort_push && lane_is_full((const Sort *)op, lane);
}

void sort_trust_arrival(Op *op) { op->needs_order = ((Sort *)op)->as_they_come = true; }

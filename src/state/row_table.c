/* row_table.c: row groups, and an index in their heap from a row's identity to its number.
 *
 * The identity is the key, or all of the row in a table that updates without one. Rows of one identity, which only the
 * latter can have, form a list whose newest is in the index. Other tables have no index. */
#include "base/hash.h"
#include "column/row.h"
#include "state/row_groups.h"
#include "state/table.h"

enum { LOOK_AHEAD = 8 };

/* A row's words. It has the first so many, and then its watermark if the table is timed. */
enum {
    WORD_ENTRY, /* in the index, whose value is a row's number plus one */
    WORD_OLDER, /* these two are likewise numbers plus one, or 0 */
    WORD_NEWER,
};

struct RowTable {
    const RowShape *shape;
    RowGroups rows;
    Table index;
};

static bool has_index(const RowShape *shape) { return shape->keyed || shape->updates; }
static bool has_lists(const RowShape *shape) { return shape->updates && !shape->keyed; }
static size_t watermark_word(const RowShape *shape) { return has_lists(shape) ? WORD_NEWER + 1 : shape->updates; }

RowTable *row_table_new(const RowShape *shape) {
    RowTable *table = mem_alloc(sizeof *table);
    *table = (RowTable){shape, {shape->row, watermark_word(shape) + shape->timed}};
    return table;
}

RowTable *row_table_pin(RowTable *table) {
    RowTable *pinned = mem_alloc(sizeof *pinned);
    *pinned = *table;
    pinned->rows.heap = heap_pin(&table->rows.heap);
    return pinned;
}

void row_table_free(RowTable *table) {
    if (table) heap_free(&table->rows.heap);
    free(table);
}

void row_table_rest(RowTable *table) { heap_rest(&table->rows.heap); }

static Buf signature_of(const RowShape *shape) {
    Buf out = {0};
    put_row_shape(&out, shape->row);
    put_u8(&out, shape->updates);
    put_u8(&out, shape->timed);
    put_u8(&out, shape->keyed);
    for (size_t i = 0; shape->keyed && i < shape->key_count; i++) put_varint(&out, shape->key[i]);
    return out;
}

void row_table_save(RowTable *table, Image *image) {
    Buf signature = signature_of(table->shape);
    put_sized(&image->bytes, buf_str(&signature));
    buf_free(&signature);
    put_table(&image->bytes, &table->index);
    row_groups_save(&table->rows, image);
}

void row_table_restore(RowTable *table, ImageReader *reader) {
    Buf signature = signature_of(table->shape);
    if (!str_equal(read_sized(&reader->in), buf_str(&signature))) reader->in.failed = true;
    buf_free(&signature);
    table->index = read_table(&reader->in);
    row_groups_restore(&table->rows, reader);
    if (!reader->in.failed) return;
    heap_free(&table->rows.heap);
    *table = (RowTable){table->shape, {table->rows.row, table->rows.word_count}};
}

const RowShape *row_table_shape(const RowTable *table) { return table->shape; }
size_t row_table_count(const RowTable *table) { return table->rows.count; }
size_t row_table_bytes(const RowTable *table) { return table->rows.heap.used; }

Str *row_table_identities(const RowShape *shape, Arena *arena, const Batch *rows) {
    return shape->keyed ? rows_encode(arena, rows, shape->key, shape->key_count)
                        : rows_encode(arena, rows, NULL, shape->row->field_count);
}

static uint64_t word_of(const RowTable *table, size_t word, size_t row) {
    return *row_groups_words(&table->rows, word, row);
}
static uint64_t newest_of(const RowTable *table, Ref entry) {
    return *(const uint64_t *)heap_read(&table->rows.heap, entry);
}
static void set_newest(RowTable *table, Ref entry, uint64_t link) {
    *(uint64_t *)heap_write(&table->rows.heap, entry) = link;
}

/* Gives the number of the row that is to hold the values. */
static size_t enter(RowTable *table, uint64_t hash, Str identity) {
    RowGroups *rows = &table->rows;
    Ref entry = table_insert(&rows->heap, &table->index, hash, identity, sizeof(uint64_t));
    uint64_t older = newest_of(table, entry);
    if (older && table->shape->keyed) return older - 1;
    size_t row = row_groups_add(rows);
    set_newest(table, entry, row + 1);
    if (table->shape->updates) row_groups_set_word(rows, WORD_ENTRY, row, entry);
    if (!has_lists(table->shape)) return row;
    row_groups_set_word(rows, WORD_OLDER, row, older);
    row_groups_set_word(rows, WORD_NEWER, row, 0);
    if (older) row_groups_set_word(rows, WORD_NEWER, older - 1, row + 1);
    return row;
}

static uint64_t neighbour(const RowTable *table, size_t word, size_t row) {
    return has_lists(table->shape) ? word_of(table, word, row) : 0;
}

static void note_moved(RowTable *table, size_t row) {
    uint64_t older = neighbour(table, WORD_OLDER, row), newer = neighbour(table, WORD_NEWER, row);
    if (older) row_groups_set_word(&table->rows, WORD_NEWER, older - 1, row + 1);
    if (newer)
        row_groups_set_word(&table->rows, WORD_OLDER, newer - 1, row + 1);
    else
        set_newest(table, word_of(table, WORD_ENTRY, row), row + 1);
}

static void remove_newest(RowTable *table, uint64_t hash, Str identity) {
    RowGroups *rows = &table->rows;
    Ref entry = table_find(&rows->heap, &table->index, hash, identity);
    if (!entry) return;
    size_t row = newest_of(table, entry) - 1;
    uint64_t older = neighbour(table, WORD_OLDER, row);
    if (older) {
        set_newest(table, entry, older);
        row_groups_set_word(rows, WORD_NEWER, older - 1, 0);
    } else {
        table_remove(&rows->heap, &table->index, entry);
    }
    row_groups_remove(rows, row);
    if (row < rows->count) note_moved(table, row);
}

static void look_ahead(const RowTable *table, const uint64_t *hashes, size_t left) {
    const Heap *heap = &table->rows.heap;
    if (left > 2 * LOOK_AHEAD) table_prefetch(heap, &table->index, hashes[2 * LOOK_AHEAD]);
    Ref entry = left > LOOK_AHEAD ? table_guess(heap, &table->index, hashes[LOOK_AHEAD]) : 0;
    if (entry) prefetch(heap_read(heap, entry));
}

void row_table_apply(RowTable *table, Arena *scratch, const Batch *changes) {
    if (!changes->len) return;
    const RowShape *shape = table->shape;
    ArenaMark mark = arena_mark(scratch);
    Batch rows = batch_narrow(scratch, changes, shape->row);
    const Column *flat = row_groups_flatten(scratch, &rows);
    const Str *identities = has_index(shape) ? row_table_identities(shape, scratch, &rows) : NULL;
    uint64_t *hashes = ARENA_RAW(scratch, uint64_t, rows.len);
    for (size_t i = 0; identities && i < rows.len; i++) hashes[i] = hash_bytes(identities[i]);
    RowMove *moves = ARENA_RAW(scratch, RowMove, rows.len); /* gathered, so that cells are set a column at a time */
    size_t move_count = 0;

    for (size_t i = 0; i < rows.len; i++) {
        if (identities) look_ahead(table, hashes + i, rows.len - i);
        if (batch_weight(&rows, i) < 0) {
            assert(shape->updates && identities);
            bool is_replaced = shape->keyed && i + 1 < rows.len && batch_weight(&rows, i + 1) > 0 &&
                               str_equal(identities[i], identities[i + 1]);
            if (is_replaced) continue;
            row_groups_set(&table->rows, flat, moves, move_count);
            move_count = 0;
            remove_newest(table, hashes[i], identities[i]);
            continue;
        }
        size_t row = identities ? enter(table, hashes[i], identities[i]) : row_groups_add(&table->rows);
        moves[move_count++] = (RowMove){i, row};
        if (shape->timed) row_groups_set_word(&table->rows, watermark_word(shape), row, (uint64_t)rows.watermarks[i]);
    }
    row_groups_set(&table->rows, flat, moves, move_count);
    row_groups_tidy(&table->rows);
    arena_rewind(scratch, mark);
}

bool row_table_find(const RowTable *table, Str key, size_t *row) {
    assert(table->shape->keyed);
    Ref entry = table_find(&table->rows.heap, &table->index, hash_bytes(key), key);
    if (entry) *row = newest_of(table, entry) - 1;
    return entry;
}

Batch row_table_read(const RowTable *table, Arena *arena, const Type *wanted, size_t first, size_t count) {
    assert(first + count <= table->rows.count && first % ROW_GROUP + count <= ROW_GROUP);
    Batch batch = {count, ARENA_RAW(arena, Column, wanted->field_count), wanted->field_count};
    bool nests = false;
    for (size_t i = 0; i < wanted->field_count; i++) {
        const Type *type = wanted->fields[i].type;
        nests |= type_is_nested(type);
        if (type->kind == TYPE_UNUSED)
            batch.columns[i] = (Column){type, count};
        else
            batch.columns[i] =
                count ? row_groups_read(&table->rows, arena, i, first, count) : column_empty(arena, type, 0);
    }
    if (table->shape->timed && count)
        batch.watermarks = (const Timestamp *)row_groups_words(&table->rows, watermark_word(table->shape), first);
    return nests ? batch_narrow(arena, &batch, wanted) : batch;
}

bool row_table_may_hold(const RowTable *table, size_t group, size_t column, int64_t least, int64_t most) {
    return row_groups_may_hold(&table->rows, group, column, least, most);
}

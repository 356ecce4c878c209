/* changes.c: a stored record is a run of rows, so its bytes do not depend on how they were batched.
 *
 *     row     kind:u8  count:varint  value...      kind 1 writes the row, and 2 deletes its key
 *     value   0:varint                             NULL
 *             length + 1:varint  text              as PostgreSQL's input functions read it
 *
 * The kind is also the version: another layout takes another number. */
#include "connector/postgres/changes.h"

#include <endian.h>

#include "base/hash.h"
#include "base/list.h"
#include "column/postgres_text.h"
#include "format/change.h"

enum { KIND_WRITE = 1, KIND_DELETE = 2, TEXT_OID = 25, DESCRIBED_BYTES = 120 };

static bool is_absent(const Column *column, size_t row) {
    return pg_is_null(column, row) || (column->type == &type_change_op && !column_str(column)[row].len);
}

void changes_store(const ChangeShape *shape, const Batch *rows, const Zone *zone, Arena *scratch, Buf *out) {
    const Column *ops = shape->has_deletes ? &rows->columns[shape->width] : NULL;
    PgTextStyle style = {zone, .extra_float_digits = 1};
    Buf text = {.arena = scratch};
    for (size_t row = 0; row < rows->len; row++) {
        bool deletes = ops && column_valid(ops, row) && str_equal(column_str(ops)[row], change_op_names[OP_DELETE]);
        put_u8(out, deletes ? KIND_DELETE : KIND_WRITE);
        put_varint(out, shape->width);
        for (const Column *column = rows->columns; column < rows->columns + shape->width; column++) {
            bool is_null = is_absent(column, row);
            text.len = 0;
            if (!is_null) write_postgres_text(column, row, &style, &text);
            put_varint(out, is_null ? 0 : text.len + 1);
            buf_put(out, buf_str(&text));
        }
    }
}

static bool decode_row(const ChangeShape *shape, Arena *arena, ByteReader *in, Change *out) {
    uint8_t kind = read_u8(in);
    if ((kind != KIND_WRITE && (kind != KIND_DELETE || !shape->key_count)) || read_varint(in) != shape->width)
        return false;
    Str *values = ARENA_RAW(arena, Str, shape->width);
    for (size_t i = 0; i < shape->width; i++) {
        uint64_t size = read_varint(in);
        values[i] = size ? read_bytes(in, size - 1) : (Str){0};
    }
    *out = (Change){values, kind == KIND_DELETE};
    return !in->failed;
}

bool changes_load(const ChangeShape *shape, Arena *arena, const Str records[], size_t count, Changes *out, Error *err) {
    Buf list = {.arena = arena};
    for (size_t i = 0; i < count; i++) {
        for (ByteReader in = {records[i]}; in.rest.len;) {
            Change change;
            if (!decode_row(shape, arena, &in, &change))
                return error_set(err, ERR_CHANGED, "its waiting rows are of other columns, or of a later weir");
            BUF_PUSH(&list, Change, change);
        }
    }
    *out = (Changes){BUF_ITEMS(&list, Change), BUF_COUNT(&list, Change)};
    return true;
}

static uint64_t hash_key(const ChangeShape *shape, const Change *change) {
    uint64_t hash = 0;
    for (size_t i = 0; i < shape->key_count; i++) hash = hash_mix(hash) ^ hash_bytes(change->values[shape->key[i]]);
    return hash;
}

static bool same_key(const ChangeShape *shape, const Change *a, const Change *b) {
    for (size_t i = 0; i < shape->key_count; i++)
        if (!str_equal(a->values[shape->key[i]], b->values[shape->key[i]])) return false;
    return true;
}

void changes_settle(const ChangeShape *shape, Arena *arena, Changes all, Changes *deletes, Changes *writes) {
    *deletes = (Changes){0};
    *writes = all;
    if (!shape->key_count) return;
    size_t capacity = 2 * all.count + 1;
    const Change **seen = ARENA_ARRAY(arena, const Change *, capacity);
    Change *deleted = ARENA_RAW(arena, Change, capacity) + all.count, *written = deleted + all.count;
    *writes = (Changes){0};
    for (size_t i = all.count; i--;) {
        const Change *change = &all.items[i];
        size_t slot = hash_key(shape, change) % capacity;
        while (seen[slot] && !same_key(shape, seen[slot], change)) slot = (slot + 1) % capacity;
        if (seen[slot]) continue;
        seen[slot] = change;
        if (change->deletes)
            *(deleted - ++deletes->count) = *change;
        else
            *(written - ++writes->count) = *change;
    }
    deletes->items = deleted - deletes->count;
    writes->items = written - writes->count;
}

/* As array_recv reads it: dimensions, flags, the elements' type, their number and the lower bound; then each element
 * after its length, which is -1 for NULL. */
Str changes_array(Arena *arena, Changes changes, size_t column) {
    Buf out = {.arena = arena};
    uint32_t header[] = {1, 0, TEXT_OID, (uint32_t)changes.count, 1};
    for (size_t i = 0; i < COUNT_OF(header); i++) put_u32(&out, htobe32(header[i]));
    for (size_t i = 0; i < changes.count; i++) {
        Str value = changes.items[i].values[column];
        put_u32(&out, htobe32(value.data ? (uint32_t)value.len : UINT32_MAX));
        buf_put(&out, value);
    }
    return buf_str(&out);
}

const char *change_describe(const ChangeShape *shape, Arena *arena, const Change *change) {
    Buf out = {.arena = arena};
    for (size_t i = 0; i < shape->width; i++) {
        if (i) buf_puts(&out, ", ");
        if (out.len > DESCRIBED_BYTES) {
            buf_puts(&out, "...");
            break;
        }
        buf_puts(&out, change->values[i].data ? excerpt(change->values[i]).text : "NULL");
    }
    return buf_cstr(&out);
}

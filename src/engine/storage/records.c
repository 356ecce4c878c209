/* records.c: a record's value is its row, and its key a JSON object of the key's columns. Under a key, a delete is a
 * tombstone. */
#include "engine/storage/records.h"

#include "column/row.h"
#include "connector/connector_type.h"
#include "connector/topic.h"
#include "engine/storage/metadata_encoder.h"

ChangeOp change_op_named(Str name) {
    ChangeOp op = OP_DELETE;
    while (op != OP_INSERT && !str_equal(name, change_op_names[op])) op--;
    return op;
}

/* One that cannot fail. */
static const Encoder *json_encoder(Arena *arena, const Type *row) {
    static Setting lenient = {{"json.map-null-key.mode", 22}, {"LITERAL", 7}};
    static const Settings settings = {&lenient, 1};
    return format_json.encoder_new(arena, &(FormatSpec){row, &settings, zone_utc()}, &(Error){0});
}

typedef struct {
    const Encoder *encoder; /* NULL if there is no key */
    const size_t *columns;
    size_t count;
} KeyEncoder;

static KeyEncoder key_encoder_new(Arena *arena, const Type *row, const size_t *columns, size_t count) {
    Field *fields = ARENA_RAW(arena, Field, count);
    for (size_t i = 0; i < count; i++) fields[i] = row->fields[columns[i]];
    return (KeyEncoder){json_encoder(arena, type_row(arena, fields, count)), columns, count};
}

static Str encode_lines(const Encoder *encoder, const Batch *rows, Arena *scratch) {
    Buf lines = {.arena = scratch};
    encoder->type->encode(encoder, rows, &lines, &(Error){0});
    return buf_str(&lines);
}

static Str encode_keys(const KeyEncoder *key, const Batch *rows, Arena *scratch) {
    if (!key->encoder) return (Str){0};
    Batch keys = {rows->len, ARENA_RAW(scratch, Column, key->count), key->count};
    for (size_t i = 0; i < key->count; i++) keys.columns[i] = rows->columns[key->columns[i]];
    return encode_lines(key->encoder, &keys, scratch);
}

static Str take_line(Str *lines) {
    if (!lines->len) return (Str){0};
    Str line = {lines->data, (size_t)((const char *)memchr(lines->data, '\n', lines->len) - lines->data)};
    *lines = str_from(*lines, line.len + 1);
    return line;
}

struct TableEncoder {
    const Encoder *values; /* NULL for the format 'raw' */
    KeyEncoder key;
    MetadataEncoder metadata;
    bool has_tombstones;
};

const TableEncoder *table_encoder_new(Arena *arena, const TableSpec *table, Error *err) {
    const PlanTable *declared = table->declared;
    const FormatType *format = topic_format(table->settings);
    TableEncoder *self = ARENA_NEW(arena, TableEncoder);
    FormatSpec spec = table_format_spec(table);
    if (!metadata_encoder_init(&self->metadata, arena, table, &spec.row, err)) return NULL;
    if (format == &format_raw) return self;
    self->values = format->encoder_new(arena, &spec, err);
    if (declared->key_count) self->key = key_encoder_new(arena, table->row, declared->key, declared->key_count);
    self->has_tombstones = declared->key_count && row_ends_with_op(table->row) && !format->holds_changes &&
                           (declared->changelog == CHANGELOG_DEFAULT || declared->changelog == CHANGELOG_UPSERT);
    return self->values ? self : NULL;
}

bool table_encode(const TableEncoder *encoder, const Batch *rows, Arena *scratch, Buf *out, Error *err) {
    Batch data = *rows;
    Buf encoded = {.arena = scratch};
    LogRecord *records = metadata_encode(&encoder->metadata, &data, scratch, err);
    if (!records || (encoder->values && !encoder->values->type->encode(encoder->values, &data, &encoded, err)))
        return false;
    Str values = buf_str(&encoded), keys = encode_keys(&encoder->key, &data, scratch);
    const Column *ops = &data.columns[data.column_count - 1];
    for (size_t row = 0; row < data.len; row++) {
        LogRecord *record = &records[row];
        if (keys.len) record->key = take_line(&keys);
        record->value = encoder->values ? take_line(&values) : nullable_bytes(&data.columns[0], row);
        if (record->key.len + record->value.len + record->headers.len >= RECORD_MAX_BYTES)
            return error_set(err, ERR_LIMIT, "a row takes more than %d MB", RECORD_MAX_BYTES >> 20);
        if (encoder->has_tombstones && column_valid(ops, row) && change_op_named(column_str(ops)[row]) == OP_DELETE)
            record->value = (Str){0};
        entry_put_record(out, record);
    }
    return true;
}

struct ViewEncoder {
    const Shape *shape;
    const Encoder *values; /* of the row and `_op` */
    KeyEncoder key;
};

const ViewEncoder *view_encoder_new(Arena *arena, const Shape *shape) {
    const RowShape *rows = &shape->rows;
    ViewEncoder *self = ARENA_NEW(arena, ViewEncoder);
    *self = (ViewEncoder){shape, json_encoder(arena, row_with_op(arena, rows->row))};
    if (rows->keyed) self->key = key_encoder_new(arena, rows->row, rows->key, rows->key_count);
    return self;
}

void changes_encode(const Shape *shape, const Batch *rows, const ChangeOp ops[], Arena *scratch, Buf *out) {
    const Str *encoded = rows_encode(scratch, rows, NULL, shape->rows.row->field_count);
    Buf change = {.arena = scratch};
    for (size_t row = 0; row < rows->len; row++) {
        change.len = 0;
        change_put(&change, shape, ops ? ops[row] : OP_INSERT,
                   rows->watermarks ? rows->watermarks[row] : TIME_BEGINNING, encoded[row]);
        entry_put(out, TO_CHANGES, (Str){0}, buf_str(&change));
    }
}

bool mark_stage(Staged *staged, Feed *view, Timestamp watermark, Error *err) {
    Buf mark = {0}, entry = {0};
    mark_put(&mark, watermark);
    entry_put(&entry, TO_CHANGES, (Str){0}, buf_str(&mark));
    bool ok = staged_add(staged, view, buf_str(&entry), err);
    buf_free(&mark);
    buf_free(&entry);
    return ok;
}

/* Without a key, a row has an `_op` if the view updates, or if it is a correction. */
static Batch with_published_ops(const RowShape *shape, const Batch *rows, const ChangeOp ops[], Arena *scratch) {
    size_t width = shape->row->field_count;
    Batch labelled = {rows->len, ARENA_RAW(scratch, Column, width + 1), width + 1};
    memcpy(labelled.columns, rows->columns, width * sizeof(Column));
    Column *names = &labelled.columns[width];
    *names = column_of_nulls(scratch, &type_change_op, rows->len);
    for (size_t row = 0; ops && !shape->keyed && row < rows->len; row++) {
        column_str(names)[row] = change_op_names[ops[row]];
        names->nulls[row] = !shape->updates && ops[row] == OP_INSERT;
    }
    return labelled;
}

static void encode_published(const ViewEncoder *encoder, const Batch *rows, const ChangeOp ops[], Arena *scratch,
                             Buf *out) {
    Batch labelled = with_published_ops(&encoder->shape->rows, rows, ops, scratch);
    Str values = encode_lines(encoder->values, &labelled, scratch), keys = encode_keys(&encoder->key, rows, scratch);
    for (size_t row = 0; row < rows->len; row++) {
        Str key = take_line(&keys), value = take_line(&values);
        ChangeOp op = ops && key.data ? ops[row] : OP_INSERT;
        if (op != OP_UPDATE_BEFORE) entry_put(out, TO_PUBLISHED, key, op == OP_DELETE ? (Str){0} : value);
    }
}

void view_encode(const ViewEncoder *encoder, unsigned topics, const Batch *rows, const ChangeOp ops[], Arena *scratch,
                 Buf *out) {
    if (topics & VIEW_CHANGES) changes_encode(encoder->shape, rows, ops, scratch, out);
    if (topics & VIEW_PUBLISHED) encode_published(encoder, rows, ops, scratch, out);
}

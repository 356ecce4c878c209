/* records.c: a record's value is its row, and its key a JSON object of the key's columns. Under a key, a delete is a
 * tombstone. */
#include "engine/storage/records.h"

#include "column/row.h"
#include "connector/connector_type.h"
#include "connector/record_encoder.h"
#include "connector/topic.h"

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

static FieldsEncoder key_encoder_new(Arena *arena, const Type *row, const size_t *columns, size_t count) {
    return (FieldsEncoder){json_encoder(arena, row_of_fields(arena, row, columns, count)), columns, count, true};
}

struct TableEncoder {
    RecordEncoder records;
};

const TableEncoder *table_encoder_new(Arena *arena, const TableSpec *table, Error *err) {
    const PlanTable *declared = table->declared;
    const FormatType *format = topic_format(table->settings);
    TableEncoder *encoder = ARENA_NEW(arena, TableEncoder);
    RecordEncoder *self = &encoder->records;
    FormatSpec spec = table_format_spec(table);
    if (!metadata_encoder_init(&self->metadata, arena, table, &spec.row, err)) return NULL;
    self->value = (FieldsEncoder){.count = spec.row->field_count, .is_used = true};
    if (format == &format_raw) return encoder;
    self->value.encoder = format->encoder_new(arena, &spec, err);
    if (declared->key_count) self->key = key_encoder_new(arena, table->row, declared->key, declared->key_count);
    self->has_tombstones = declared->key_count && row_ends_with_op(table->row) && !format->holds_changes &&
                           (declared->changelog == CHANGELOG_DEFAULT || declared->changelog == CHANGELOG_UPSERT);
    return self->value.encoder ? encoder : NULL;
}

bool table_encode(const TableEncoder *encoder, const Batch *rows, Arena *scratch, Buf *out, Error *err) {
    const LogRecord *records = records_encode(&encoder->records, rows, scratch, err);
    for (size_t row = 0; records && row < rows->len; row++) entry_put_record(out, &records[row]);
    return records != NULL;
}

struct ViewEncoder {
    const Shape *shape;
    FieldsEncoder values; /* of the row and `_op` */
    FieldsEncoder key;
};

const ViewEncoder *view_encoder_new(Arena *arena, const Shape *shape) {
    const RowShape *rows = &shape->rows;
    ViewEncoder *self = ARENA_NEW(arena, ViewEncoder);
    *self = (ViewEncoder){shape,
                          {json_encoder(arena, row_with_op(arena, rows->row)), NULL, rows->row->field_count + 1, true}};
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
    const Str *values = fields_encode(&encoder->values, &labelled, scratch, &(Error){0});
    const Str *keys = fields_encode(&encoder->key, rows, scratch, &(Error){0});
    for (size_t row = 0; row < rows->len; row++) {
        Str key = keys[row], value = values[row];
        ChangeOp op = ops && key.data ? ops[row] : OP_INSERT;
        if (op != OP_UPDATE_BEFORE) entry_put(out, TO_PUBLISHED, key, op == OP_DELETE ? (Str){0} : value);
    }
}

void view_encode(const ViewEncoder *encoder, unsigned topics, const Batch *rows, const ChangeOp ops[], Arena *scratch,
                 Buf *out) {
    if (topics & VIEW_CHANGES) changes_encode(encoder->shape, rows, ops, scratch, out);
    if (topics & VIEW_PUBLISHED) encode_published(encoder, rows, ops, scratch, out);
}

/* record_encoder.c: a key or a value is what its format writes for a row, without the line end. */
#include "connector/record_encoder.h"

#include "format/change.h"

const Type *row_of_fields(Arena *arena, const Type *row, const size_t columns[], size_t count) {
    Field *fields = ARENA_RAW(arena, Field, count);
    for (size_t i = 0; i < count; i++) fields[i] = row->fields[columns[i]];
    return type_row(arena, fields, count);
}

static Str take_record(const Encoder *encoder, Str *records) {
    size_t len = encoder->type->record_bytes
                     ? encoder->type->record_bytes(encoder, *records)
                     : (size_t)((const char *)memchr(records->data, '\n', records->len) - records->data) + 1;
    Str record = {records->data, len - 1};
    *records = str_from(*records, len);
    return record;
}

const Str *fields_encode(const FieldsEncoder *self, const Batch *rows, Arena *scratch, Error *err) {
    Str *fields = ARENA_ARRAY(scratch, Str, MAX(rows->len, 1));
    if (!self->is_used) return fields;
    Batch chosen = *rows;
    chosen.column_count = self->count;
    if (self->columns) chosen.columns = ARENA_RAW(scratch, Column, self->count);
    for (size_t i = 0; self->columns && i < self->count; i++) chosen.columns[i] = rows->columns[self->columns[i]];
    Buf encoded = {.arena = scratch};
    if (self->encoder && !self->encoder->type->encode(self->encoder, &chosen, &encoded, err)) return NULL;
    Str rest = buf_str(&encoded);
    for (size_t row = 0; row < rows->len; row++)
        fields[row] = self->encoder ? take_record(self->encoder, &rest) : nullable_bytes(&chosen.columns[0], row);
    return fields;
}

const LogRecord *records_encode(const RecordEncoder *self, const Batch *rows, Arena *scratch, Error *err) {
    Batch data = *rows;
    LogRecord *records = metadata_encode(&self->metadata, &data, scratch, err);
    const Str *values = records ? fields_encode(&self->value, &data, scratch, err) : NULL;
    const Str *keys = values ? fields_encode(&self->key, &data, scratch, err) : NULL;
    if (!keys) return NULL;
    const Column *ops = &data.columns[data.column_count - 1];
    for (size_t row = 0; row < data.len; row++) {
        LogRecord *record = &records[row];
        if (self->key.is_used) record->key = keys[row];
        record->value = values[row];
        if (record->key.len + record->value.len + record->headers.len >= RECORD_MAX_BYTES) {
            error_set(err, ERR_LIMIT, "a row takes more than %d MB", RECORD_MAX_BYTES >> 20);
            return NULL;
        }
        if (self->has_tombstones && column_valid(ops, row) &&
            str_equal(column_str(ops)[row], change_op_names[OP_DELETE]))
            record->value = (Str){0};
    }
    return records;
}

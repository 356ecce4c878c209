/* metadata_encoder.c: a NULL leaves the record without a key or headers, or with the time of its commit. */
#include "connector/metadata_encoder.h"

#include "log/record_headers.h"
#include "plan/metadata.h"

static void *without_metadata(const MetadataEncoder *self, Arena *arena, const void *items, size_t count, size_t size) {
    char *rest = arena_copy(arena, items, count * size);
    size_t end = self->first + self->count;
    memmove(rest + self->first * size, rest + end * size, (count - end) * size);
    return rest;
}

bool metadata_encoder_init(MetadataEncoder *self, Arena *arena, const TableSpec *table, const Type **rest, Error *err) {
    const PlanTable *sink = table->declared;
    const Type *row = table->row;
    *self = (MetadataEncoder){sink->stored->field_count - sink->written_count, sink->written_count, sink->written,
                              ARENA_ARRAY(arena, Expr *, sink->written_count)};
    *rest = type_row(arena, without_metadata(self, arena, row->fields, row->field_count, sizeof(Field)),
                     row->field_count - self->count);
    for (size_t i = 0; i < self->count; i++) {
        const Field *field = &row->fields[self->first + i];
        self->values[i] =
            expr_cast(&(ExprContext){arena, table->zone}, expr_column(arena, self->first + i, field->type, (Span){0}),
                      metadata_type(arena, self->kinds[i], field->type), CAST_EXPLICIT, (Span){0}, err);
        if (!self->values[i]) return error_prefix(err, "column \"%s\": ", excerpt(field->name).text);
    }
    return true;
}

Str nullable_bytes(const Column *column, size_t row) {
    if (column_is_null(column, row)) return (Str){0};
    return column_str(column)[row].len ? column_str(column)[row] : STR("");
}

static bool encode_headers(const Column *map, size_t row, Arena *scratch, Str *out, Error *err) {
    Range entries = column_range(map)[row];
    Buf headers = {.arena = scratch};
    if (entries.len) put_signed(&headers, entries.len);
    for (size_t i = entries.start; i < (size_t)entries.start + entries.len; i++) {
        if (column_is_null(&map->children[0], i)) return error_set(err, ERR_DATA, "the name of a header is NULL");
        put_record_header(&headers,
                          (NamedBytes){column_str(&map->children[0])[i], nullable_bytes(&map->children[1], i)});
    }
    *out = buf_str(&headers);
    return true;
}

static bool fill_records(MetadataKind kind, const Column *values, LogRecord records[], Arena *scratch, Error *err) {
    for (size_t row = 0; row < values->len; row++) {
        if (column_is_null(values, row)) continue;
        if (kind == METADATA_KEY)
            records[row].key = nullable_bytes(values, row);
        else if (kind == METADATA_TIMESTAMP)
            records[row].time = floor_div(column_i64(values)[row], MICROS_PER_MILLI);
        else if (!encode_headers(values, row, scratch, &records[row].headers, err))
            return false;
    }
    return true;
}

LogRecord *metadata_encode(const MetadataEncoder *self, Batch *rows, Arena *scratch, Error *err) {
    LogRecord *records = ARENA_RAW(scratch, LogRecord, MAX(rows->len, 1));
    for (size_t row = 0; row < rows->len; row++) records[row] = (LogRecord){.time = TIME_OF_COMMIT};
    for (size_t i = 0; i < self->count; i++) {
        Column values;
        if (!expr_eval(self->values[i], &(Eval){scratch}, rows, &values, err) ||
            !fill_records(self->kinds[i], &values, records, scratch, err))
            return NULL;
    }
    rows->columns = without_metadata(self, scratch, rows->columns, rows->column_count, sizeof(Column));
    rows->column_count -= self->count;
    return records;
}

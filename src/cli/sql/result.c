/* result.c: finds weir's type for each column of a result, and reads values as the server's own side does. */
#include "cli/sql/result.h"

#include "column/value_text.h"

/* What has no type of its own here stays text: see `append_interval` for intervals. */
static const Type *type_of(Arena *arena, PgShape shape) {
    if (shape.oid == OID_JSON) return &result_json_text;
    if (!shape.scalar || shape.scalar->kind == TYPE_INTERVAL ||
        (shape.scalar->kind == TYPE_DECIMAL && shape.typmod < 0))
        return &type_string;
    const Type *type = pg_shape_type(arena, pg_shape_of_oid(shape.scalar->oid));
    int modifier = shape.typmod - 4;
    if (type->kind == TYPE_DECIMAL) type = type_decimal(arena, modifier >> 16, modifier & 0xffff);
    if (type_is_temporal(type) && shape.typmod >= 0) type = type_temporal(arena, type->kind, shape.typmod);
    return shape.is_array ? type_array(arena, type) : type;
}

bool result_describe(ResultRows *rows, const PGconn *connection, const PGresult *result, Error *err) {
    size_t count = (size_t)pq.nfields(result);
    if (rows->row || !count) return true;
    const char *zone = pq.parameterStatus(connection, "TimeZone");
    rows->style = (PgStyle){.zone = zone ? zone_find(str_of(zone), err) : zone_utc(), .date_order = DATE_ORDER_UNKNOWN};
    if (!rows->style.zone) return false;
    Field *fields = ARENA_ARRAY(&rows->arena, Field, count);
    rows->readers = ARENA_ARRAY(&rows->arena, PgReader, count);
    for (int i = 0; i < (int)count; i++) {
        PgShape shape = pg_shape_of_oid(pq.ftype(result, i));
        shape.typmod = pq.fmod(result, i);
        fields[i] = (Field){arena_str(&rows->arena, str_of(pq.fname(result, i))), type_of(&rows->arena, shape)};
        if (fields[i].type->kind == TYPE_STRING && shape.oid != OID_INTERVAL) shape = pg_shape_of_oid(OID_TEXT);
        rows->readers[i] = pg_reader(&rows->arena, shape, fields[i].type, &rows->style);
    }
    rows->row = type_row(&rows->arena, fields, count);
    return printer_open(&rows->printer, rows->row, rows->style.zone, rows->format, rows->is_live, err);
}

/* PostgreSQL has one type for both of weir's, so only a value tells which it is. */
static void append_interval(const PgReader *reader, Arena *arena, Str text, Column *column) {
    const Type *const types[] = {&type_interval, &type_interval_month};
    Buf shown = {.arena = arena};
    for (size_t i = 0; i < COUNT_OF(types) && !shown.len; i++) {
        Column value = column_empty(arena, types[i], 1);
        if (pg_read_text(reader, arena, text, &value, &(PgFailure){0})) write_value(&value, 0, zone_utc(), &shown);
    }
    *(Str *)column_append(arena, column) = shown.len ? buf_str(&shown) : text;
}

static bool append_value(const PgReader *reader, Arena *arena, Str text, Column *column, Error *err) {
    PgFailure failure = {0};
    if (reader->shape.oid == OID_INTERVAL)
        append_interval(reader, arena, text, column);
    else if (reader->shape.oid == OID_TEXT)
        *(Str *)column_append(arena, column) = text;
    else if (!pg_read_text(reader, arena, text, column, &failure))
        return error_set(err, ERR_DATA, "cannot read a value of the result: %s", failure.error.message);
    return true;
}

bool result_add(ResultRows *rows, const PGresult *result, Error *err) {
    if (!rows->row) return true;
    Arena *arena = &rows->batch_arena;
    Batch *batch = &rows->batch;
    if (!batch->columns) {
        batch->column_count = rows->row->field_count;
        batch->columns = ARENA_ARRAY(arena, Column, batch->column_count);
        for (size_t i = 0; i < batch->column_count; i++)
            batch->columns[i] = column_empty(arena, rows->row->fields[i].type, 1);
    }
    for (int i = 0; i < (int)batch->column_count; i++) {
        Str text = arena_str(arena, (Str){pq.getvalue(result, 0, i), (size_t)pq.getlength(result, 0, i)});
        if (pq.getisnull(result, 0, i))
            column_append_null(arena, &batch->columns[i]);
        else if (!append_value(&rows->readers[i], arena, text, &batch->columns[i], err))
            return false;
    }
    return ++batch->len < BATCH_ROWS || result_flush(rows, err);
}

bool result_flush(ResultRows *rows, Error *err) {
    bool ok = !rows->batch.len || printer_write(&rows->printer, &rows->batch, err);
    rows->batch = (Batch){0};
    arena_reset(&rows->batch_arena);
    return ok;
}

void result_close(ResultRows *rows) {
    printer_close(&rows->printer);
    arena_free(&rows->batch_arena);
    arena_free(&rows->arena);
}

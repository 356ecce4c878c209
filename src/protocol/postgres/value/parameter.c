/* parameter.c: sets up readers, and reads a statement's parameters with them. */
#include "protocol/postgres/value/parts.h"

PgReader pg_reader(Arena *arena, PgShape shape, const Type *type, const PgStyle *style) {
    PgReader reader = {shape, style};
    if (shape.is_array || !type_is_nested(type)) return reader;
    FormatSpec spec = {type_row(arena, &(Field){STR("value"), type}, 1), ARENA_NEW(arena, Settings), style->zone};
    Error err;
    reader.json = (const JsonDecoder *)format_json.decoder_new(arena, &spec, &err);
    assert(reader.json); /* only an option can be at fault */
    return reader;
}

bool pg_read_parameter(Arena *arena, PgShape shape, const Type *type, const PgStyle *style, bool binary, Str bytes,
                       Column *out, PgFailure *failure) {
    if (type->kind == TYPE_DECIMAL) {
        if (binary && !pg_numeric_as_text(arena, bytes, &bytes, failure)) return false;
        binary = false;
        type = pg_numeric_type(arena, str_trim(bytes));
    } else if (type->kind == TYPE_TIME || type_is_timestamp(type)) {
        type = type_temporal(arena, type->kind, 6);
    } else if (type->kind == TYPE_NULL) {
        type = &type_string;
    }
    PgReader reader = pg_reader(arena, shape, type, style);
    *out = column_empty(arena, type, 1);
    return (binary ? pg_read_binary : pg_read_text)(&reader, arena, bytes, out, failure);
}

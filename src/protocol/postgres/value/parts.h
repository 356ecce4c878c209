/* parts.h: what the files of this folder share. */
#pragma once

#include "protocol/postgres/value/value.h"

/* numeric.c */
void pg_write_numeric(Int128 value, int scale, Buf *out);                       /* in binary */
bool pg_numeric_as_text(Arena *arena, Str bytes, Str *out, PgFailure *failure); /* from binary */
const Type *pg_numeric_type(Arena *arena, Str text); /* the DECIMAL that best holds a number so written */

/* read_time.c: a DATE, TIME, TIMESTAMP or TIMESTAMP_LTZ, of any range and precision. */
bool pg_parse_time(const PgReader *reader, Str text, int64_t *out, PgFailure *failure);

/* read_text.c. The first three check that the column's type can hold the value. */
bool pg_append_integer(const PgReader *reader, Arena *arena, int64_t value, Column *column, PgFailure *failure);
bool pg_append_time(Arena *arena, Int128 value, Column *column, PgFailure *failure);
bool pg_append_interval(Arena *arena, Int128 months, Int128 micros, Column *column, PgFailure *failure);
bool pg_fail_syntax(const PgReader *reader, Str text, PgFailure *failure);
bool pg_refuse_dimensions(PgFailure *failure);

static inline PgReader pg_element_reader(const PgReader *array) {
    return (PgReader){pg_shape_of_oid(array->shape.scalar->oid), array->style};
}

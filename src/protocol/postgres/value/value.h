/* value.h: values to and from PostgreSQL's text and binary formats. */
#pragma once

#include "column/postgres_text.h"
#include "format/json_format.h"
#include "protocol/postgres/failure.h"
#include "protocol/postgres/types.h"

enum { PG_EPOCH_DAYS = 10957 }; /* binary dates and times count from 2000-01-01 */

/* The settings that bear on values. */
typedef struct {
    const Zone *zone;
    int extra_float_digits;
    DateOrder date_order; /* unknown until the client has said */
} PgStyle;

/* The row must not be NULL. */
static inline void pg_write_text(const Column *column, size_t row, const PgStyle *style, Buf *out) {
    write_postgres_text(column, row, &(PgTextStyle){style->zone, style->extra_float_digits}, out);
}
void pg_write_binary(const Column *column, size_t row, Buf *out);
/* With its length before it, or -1 for NULL. */
void pg_write_field(const Column *column, size_t row, bool binary, const PgStyle *style, Buf *out);

bool pg_parse_bool(Str text, bool *out); /* on, yes, t, 0 and the like */

/* How a client's values of one shape become those of one type, which must be able to hold that shape. */
typedef struct {
    PgShape shape;
    const PgStyle *style;
    const JsonDecoder *json; /* where json fills a nested type */
} PgReader;

PgReader pg_reader(Arena *arena, PgShape shape, const Type *type, const PgStyle *style);

/* These append one value, which may borrow from `bytes`. After a failure the column is good for nothing. */
bool pg_read_text(const PgReader *reader, Arena *arena, Str bytes, Column *column, PgFailure *failure);
bool pg_read_binary(const PgReader *reader, Arena *arena, Str bytes, Column *column, PgFailure *failure);

/* A column of one row. A DECIMAL or a time keeps all the digits that it was given, whatever `type` has. */
bool pg_read_parameter(Arena *arena, PgShape shape, const Type *type, const PgStyle *style, bool binary, Str bytes,
                       Column *out, PgFailure *failure);

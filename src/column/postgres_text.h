/* postgres_text.h: values as PostgreSQL writes and reads them in text. */
#pragma once

#include "base/zone.h"
#include "column/column.h"

typedef struct {
    const Zone *zone;
    int extra_float_digits;
} PgTextStyle;

static inline bool pg_is_null(const Column *column, size_t row) {
    return column_is_null(column, row) || column->type->kind <= TYPE_NULL;
}

void write_postgres_text(const Column *column, size_t row, const PgTextStyle *style, Buf *out); /* not of a NULL */
void pg_write_float(double value, bool single, int extra_digits, Buf *out);
void pg_write_hex(Str bytes, Buf *out);

/* Puts `escape` before each byte from `start` on that is `quote` or `escape`, and `quote` around them all. */
void pg_quote_tail(Buf *out, size_t start, char quote, char escape);

/* PostgreSQL's text has no NUL, and its clients stop at one, so each becomes U+FFFD. */
static inline void pg_put_text(Buf *out, Str text) {
    for (const char *nul; text.len && UNLIKELY(nul = memchr(text.data, 0, text.len));) {
        buf_append(out, text.data, (size_t)(nul - text.data));
        buf_puts(out, "\uFFFD");
        text = str_from(text, (size_t)(nul - text.data) + 1);
    }
    buf_put(out, text);
}

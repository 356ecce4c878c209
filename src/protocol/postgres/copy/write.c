/* write.c: COPY TO, with one CopyData for each row, as clients count on. */
#include "protocol/postgres/copy/copy.h"
#include "protocol/postgres/wire.h"

struct PgCopyOut {
    const PgCopy *copy;
    const PgStyle *style;
    const bool *forced; /* to have quotes */
    size_t column_count;
    bool owes_signature; /* it shares the first message */
    char specials[256];  /* CSV: not 0 for a byte that calls for quotes. Text: what follows the backslash for it */
};

static void escape_tail(const PgCopyOut *writer, size_t start, size_t more, Buf *out) {
    size_t from = out->len;
    char *to = buf_reserve(out, more) + more;
    out->len += more;
    while (from > start) {
        char c = out->data[--from], letter = writer->specials[(uint8_t)c];
        *--to = (char)(letter ? letter : c);
        if (letter) *--to = '\\';
    }
}

/* Makes what was written from `start` on safe as one field. */
static void protect(const PgCopyOut *writer, size_t start, bool forced, Buf *out) {
    const PgCopy *copy = writer->copy;
    Str text = str_from(buf_str(out), start);
    size_t specials = 0;
    for (size_t i = 0; i < text.len; i++) specials += writer->specials[(uint8_t)text.data[i]] != 0;
    if (copy->format == COPY_TEXT) {
        if (specials) escape_tail(writer, start, specials, out);
    } else if (specials || forced || str_equal(text, copy->null) ||
               (writer->column_count == 1 && str_equal(text, STR("\\.")))) {
        pg_quote_tail(out, start, copy->quote, copy->escape);
    }
}

static void write_header(const PgCopyOut *writer, const Type *row, Buf *out) {
    size_t at = pg_begin(out, 'd');
    for (size_t i = 0; i < row->field_count; i++) {
        if (i) buf_putc(out, writer->copy->delimiter);
        size_t start = out->len;
        pg_put_text(out, row->fields[i].name);
        protect(writer, start, false, out);
    }
    buf_putc(out, '\n');
    pg_end(out, at);
}

PgCopyOut *pg_copy_out_begin(Arena *arena, const PgCopy *copy, const Type *row, const PgStyle *style, Buf *out,
                             PgFailure *failure) {
    PgCopyOut *writer = ARENA_NEW(arena, PgCopyOut);
    *writer = (PgCopyOut){copy, style, pg_copy_flags(arena, &copy->force_quote, row, failure), row->field_count,
                          copy->format == COPY_BINARY};
    if (!writer->forced) return NULL;
    writer->specials[(uint8_t)copy->delimiter] = copy->delimiter;
    const char *bytes = copy->format == COPY_CSV ? "\n\r" : "\n\r\t\b\f\v\\";
    for (size_t i = 0; bytes[i]; i++) writer->specials[(uint8_t)bytes[i]] = "nrtbfv\\"[i];
    if (copy->format == COPY_CSV) writer->specials[(uint8_t)copy->quote] = copy->quote;
    pg_copy_respond('H', copy, row, out);
    if (copy->header) write_header(writer, row, out);
    return writer;
}

static size_t begin_data(PgCopyOut *writer, Buf *out) {
    size_t at = pg_begin(out, 'd');
    if (UNLIKELY(writer->owes_signature)) {
        buf_put(out, PG_COPY_SIGNATURE);
        pg_put64(out, 0); /* no flags, and no extension */
        writer->owes_signature = false;
    }
    return at;
}

void pg_copy_out_row(PgCopyOut *writer, const Batch *rows, size_t row, Buf *out) {
    const PgCopy *copy = writer->copy;
    size_t at = begin_data(writer, out);
    if (copy->format == COPY_BINARY) {
        pg_put16(out, (uint16_t)writer->column_count);
        for (size_t i = 0; i < writer->column_count; i++) pg_write_field(&rows->columns[i], row, true, NULL, out);
    } else {
        for (size_t i = 0; i < writer->column_count; i++) {
            size_t start = out->len;
            if (pg_is_null(&rows->columns[i], row)) {
                buf_put(out, copy->null);
            } else {
                pg_write_text(&rows->columns[i], row, writer->style, out);
                protect(writer, start, copy->force_quote_all || writer->forced[i], out);
            }
            buf_putc(out, (char)(i + 1 < writer->column_count ? copy->delimiter : '\n'));
        }
    }
    pg_end(out, at);
}

void pg_copy_out_end(PgCopyOut *writer, Buf *out) {
    if (writer->copy->format == COPY_BINARY) {
        size_t at = begin_data(writer, out);
        pg_put16(out, UINT16_MAX);
        pg_end(out, at);
    }
    pg_put_empty(out, 'c');
}

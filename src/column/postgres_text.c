/* postgres_text.c: follows PostgreSQL's output functions, with DateStyle ISO and IntervalStyle postgres. */
#include "column/postgres_text.h"

#include "column/number_text.h"
#include "column/time_text.h"
#include "column/value_json.h"

#define YEAR_ONE (-719162 * MICROS_PER_DAY)

void pg_write_hex(Str bytes, Buf *out) {
    char *to = buf_reserve(out, 2 * bytes.len);
    for (size_t i = 0; i < bytes.len; i++) {
        *to++ = "0123456789abcdef"[(uint8_t)bytes.data[i] >> 4];
        *to++ = "0123456789abcdef"[bytes.data[i] & 15];
    }
    out->len += 2 * bytes.len;
}

/* After a fraction of six digits. */
static void trim_fraction(Buf *out) {
    while (out->data[out->len - 1] == '0') out->len--;
    out->len -= out->data[out->len - 1] == '.';
}

static void write_clock(int64_t micros, Buf *out) {
    write_time_of_day(micros, 6, out);
    trim_fraction(out);
}

static void write_two_digits(char before, int64_t value, Buf *out) {
    buf_append(out, (char[]){before, (char)('0' + value / 10), (char)('0' + value % 10)}, 3);
}

static void write_offset(int64_t offset, Buf *out) {
    int64_t seconds = llabs(offset) / MICROS_PER_SECOND;
    write_two_digits(offset < 0 ? '-' : '+', seconds / 3600, out);
    if (seconds % 3600) write_two_digits(':', seconds / 60 % 60, out);
    if (seconds % 60) write_two_digits(':', seconds % 60, out);
}

/* PostgreSQL has no year 0: that is 1 BC. */
static void write_moment(TypeKind kind, Timestamp local, int64_t offset, Buf *out) {
    if (UNLIKELY(local < YEAR_ONE)) {
        Date date = date_from_days(floor_div(local, MICROS_PER_DAY));
        buf_printf(out, "%04d-%02d-%02d%s", 1 - date.year, date.month, date.day, kind == TYPE_DATE ? "" : " ");
        if (kind != TYPE_DATE) write_clock(local, out);
    } else if (kind == TYPE_DATE) {
        write_date(local / MICROS_PER_DAY, out);
    } else {
        write_timestamp(local, ' ', 6, out);
        trim_fraction(out);
    }
    if (kind == TYPE_TIMESTAMP_LTZ) write_offset(offset, out);
    if (UNLIKELY(local < YEAR_ONE)) buf_puts(out, " BC");
}

static void write_units(int64_t count, const char *unit, size_t start, Buf *out) {
    if (count)
        buf_printf(out, "%s%lld %s%s", out->len > start ? " " : "", (long long)count, unit, count == 1 ? "" : "s");
}

static void write_duration(int64_t months, int64_t micros, Buf *out) {
    size_t start = out->len;
    write_units(months / 12, "year", start, out);
    write_units(months % 12, "mon", start, out);
    write_units(micros / MICROS_PER_DAY, "day", start, out);
    micros %= MICROS_PER_DAY;
    if (!micros && out->len > start) return;
    if (out->len > start) buf_putc(out, ' ');
    if (micros < 0) buf_putc(out, '-');
    write_clock(llabs(micros), out);
}

void pg_quote_tail(Buf *out, size_t start, char quote, char escape) {
    size_t more = 2, from = out->len;
    for (size_t i = start; i < from; i++) more += out->data[i] == quote || out->data[i] == escape;
    char *to = buf_reserve(out, more) + more;
    out->len += more;
    *--to = quote;
    while (from > start) {
        char c = out->data[--from];
        *--to = c;
        if (c == quote || c == escape) *--to = escape;
    }
    *--to = quote;
}

static bool element_needs_quotes(Str text) {
    for (size_t i = 0; i < text.len; i++)
        if (is_space(text.data[i]) || strchr("{},\"\\", text.data[i])) return true;
    return !text.len || str_equal_nocase(text, STR("NULL"));
}

static void write_array(const Column *elements, Range range, const PgTextStyle *style, Buf *out) {
    buf_putc(out, '{');
    for (size_t i = 0; i < range.len; i++) {
        if (i) buf_putc(out, ',');
        if (column_is_null(elements, range.start + i)) {
            buf_puts(out, "NULL");
            continue;
        }
        size_t start = out->len;
        write_postgres_text(elements, range.start + i, style, out);
        if (element_needs_quotes(str_from(buf_str(out), start))) pg_quote_tail(out, start, '"', '\\');
    }
    buf_putc(out, '}');
}

void write_postgres_text(const Column *column, size_t row, const PgTextStyle *style, Buf *out) {
    const Type *type = column->type;
    switch (type->kind) {
    case TYPE_UNUSED:
    case TYPE_NULL: break;
    case TYPE_BOOLEAN: buf_putc(out, column_bool(column)[row] ? 't' : 'f'); break;
    case TYPE_TINYINT:
    case TYPE_SMALLINT:
    case TYPE_INT:
    case TYPE_BIGINT: write_i64(column_i64(column)[row], out); break;
    case TYPE_DECIMAL: write_decimal(column_i128(column)[row], type->scale, out); break;
    case TYPE_FLOAT:
    case TYPE_DOUBLE:
        pg_write_float(column_f64(column)[row], type->kind == TYPE_FLOAT, style->extra_float_digits, out);
        break;
    case TYPE_STRING: pg_put_text(out, column_str(column)[row]); break;
    case TYPE_BYTES:
        buf_puts(out, "\\x");
        pg_write_hex(column_str(column)[row], out);
        break;
    case TYPE_DATE: write_moment(TYPE_DATE, column_i64(column)[row] * MICROS_PER_DAY, 0, out); break;
    case TYPE_TIME: write_clock(column_i64(column)[row], out); break;
    case TYPE_TIMESTAMP: write_moment(TYPE_TIMESTAMP, column_i64(column)[row], 0, out); break;
    case TYPE_TIMESTAMP_LTZ: {
        Timestamp instant = column_i64(column)[row], local = zone_to_local(style->zone, instant);
        write_moment(TYPE_TIMESTAMP_LTZ, local, local - instant, out);
        break;
    }
    case TYPE_INTERVAL: write_duration(0, column_i64(column)[row], out); break;
    case TYPE_INTERVAL_MONTH: write_duration(column_i64(column)[row], 0, out); break;
    case TYPE_ROW:
    case TYPE_ARRAY:
    case TYPE_MAP:
        if (type->kind == TYPE_ARRAY && !type_is_nested(type->fields[0].type))
            write_array(&column->children[0], column_range(column)[row], style, out);
        else
            write_json_value(column, row, &(JsonStyle){.time_separator = 'T'}, out);
    }
}

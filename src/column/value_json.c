/* value_json.c: writes values as JSON. What JSON has no type for (times, bytes, NaN) becomes a string. */
#include "column/value_json.h"

#include <math.h>

#include "base/base64.h"
#include "base/json.h"
#include "column/number_text.h"
#include "column/time_text.h"

static void write_escape(char c, Buf *out) {
    static const char plain[] = "\"\\\b\f\n\r\t", letters[] = "\"\\bfnrt";
    const char *found = memchr(plain, c, sizeof plain - 1);
    if (found)
        buf_append(out, (char[]){'\\', letters[found - plain]}, 2);
    else
        buf_append(out, (char[]){'\\', 'u', '0', '0', (char)('0' + c / 16), "0123456789ABCDEF"[c % 16]}, 6);
}

void write_json_string(Str text, Buf *out) {
    buf_putc(out, '"');
    for (size_t at = 0; at < text.len;) {
        size_t stop = at + json_plain_prefix(str_from(text, at));
        buf_put(out, str_slice(text, at, stop));
        if (stop < text.len) write_escape(text.data[stop], out);
        at = stop + 1;
    }
    buf_putc(out, '"');
}

static void write_floating(const Column *column, size_t row, Buf *out) {
    double value = column_f64(column)[row];
    if (!isfinite(value)) buf_putc(out, '"');
    if (column->type->kind == TYPE_FLOAT)
        write_f32(value, out);
    else
        write_f64(value, out);
    if (!isfinite(value)) buf_putc(out, '"');
}

static void write_time(const Type *type, int64_t value, const JsonStyle *style, Buf *out) {
    switch (type->kind) {
    case TYPE_DATE: write_date(value, out); break;
    case TYPE_TIME: write_time_of_day(value, type->precision, out); break;
    case TYPE_INTERVAL: write_interval(value, out); break;
    case TYPE_INTERVAL_MONTH: write_interval_month(value, out); break;
    case TYPE_TIMESTAMP: write_timestamp(value, style->time_separator, type->precision, out); break;
    default:
        assert(type->kind == TYPE_TIMESTAMP_LTZ);
        if (style->zone) value = zone_to_local(style->zone, value);
        write_timestamp(value, style->time_separator, type->precision, out);
        if (!style->zone) buf_putc(out, 'Z');
    }
}

static void write_row(const Column *column, size_t row, const JsonStyle *style, Buf *out) {
    buf_putc(out, '{');
    size_t start = out->len;
    for (size_t i = 0; i < column->type->field_count; i++) {
        const Field *field = &column->type->fields[i];
        if (field->type->kind == TYPE_UNUSED) continue;
        if (style->omit_nulls && column_is_null(&column->children[i], row)) continue;
        if (out->len > start) buf_putc(out, ',');
        write_json_string(field->name, out);
        buf_putc(out, ':');
        write_json_value(&column->children[i], row, style, out);
    }
    buf_putc(out, '}');
}

static void write_array(const Column *column, size_t row, const JsonStyle *style, Buf *out) {
    Range range = column_range(column)[row];
    buf_putc(out, '[');
    for (size_t i = 0; i < range.len; i++) {
        if (i) buf_putc(out, ',');
        write_json_value(&column->children[0], range.start + i, style, out);
    }
    buf_putc(out, ']');
}

/* A key must be a string, so one of another type is its JSON text in quotes. */
static void write_key(const Column *keys, size_t row, const JsonStyle *style, Buf *out) {
    if (column_is_null(keys, row)) {
        write_json_string(style->null_key.data ? style->null_key : STR("null"), out);
        return;
    }
    size_t start = out->len;
    write_json_value(keys, row, style, out);
    if (out->data[start] == '"') return;
    Buf text = {0};
    buf_put(&text, str_from(buf_str(out), start));
    out->len = start;
    write_json_string(buf_str(&text), out);
    buf_free(&text);
}

static void write_map(const Column *column, size_t row, const JsonStyle *style, Buf *out) {
    Range range = column_range(column)[row];
    buf_putc(out, '{');
    size_t start = out->len;
    for (size_t entry = range.start; entry < (size_t)range.start + range.len; entry++) {
        if (style->omit_null_keys && column_is_null(&column->children[0], entry)) continue;
        if (out->len > start) buf_putc(out, ',');
        write_key(&column->children[0], entry, style, out);
        buf_putc(out, ':');
        write_json_value(&column->children[1], entry, style, out);
    }
    buf_putc(out, '}');
}

void write_json_value(const Column *column, size_t row, const JsonStyle *style, Buf *out) {
    switch (column_is_null(column, row) ? TYPE_NULL : column->type->kind) {
    case TYPE_UNUSED:
    case TYPE_NULL: buf_put(out, STR("null")); break;
    case TYPE_BOOLEAN: buf_put(out, column_bool(column)[row] ? STR("true") : STR("false")); break;
    case TYPE_TINYINT:
    case TYPE_SMALLINT:
    case TYPE_INT:
    case TYPE_BIGINT: write_i64(column_i64(column)[row], out); break;
    case TYPE_DECIMAL: write_decimal(column_i128(column)[row], column->type->scale, out); break;
    case TYPE_FLOAT:
    case TYPE_DOUBLE: write_floating(column, row, out); break;
    case TYPE_STRING: write_json_string(column_str(column)[row], out); break;
    case TYPE_ROW: write_row(column, row, style, out); break;
    case TYPE_ARRAY: write_array(column, row, style, out); break;
    case TYPE_MAP: write_map(column, row, style, out); break;
    default:
        buf_putc(out, '"');
        if (column->type->kind == TYPE_BYTES)
            write_base64(column_str(column)[row], out);
        else
            write_time(column->type, column_i64(column)[row], style, out);
        buf_putc(out, '"');
    }
}

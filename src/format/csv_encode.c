/* csv_encode.c: writes rows as CSV that the decoder reads back, and in which a spreadsheet finds no formula. */
#include "base/base64.h"
#include "format/change.h"
#include "format/csv.h"

#include "column/number_text.h"
#include "column/value_json.h"
#include "column/value_text.h"

typedef struct {
    Encoder base;
    CsvConfig config;
    const Type *row;
    bool special[256]; /* bytes that a bare field cannot hold as they are */
    Str header;
} CsvEncoder;

/* As Java's BigDecimal shows a number once its trailing zeros are stripped. */
static void write_scientific(Int128 value, int scale, Buf *out) {
    for (scale = value ? scale : 0; value && value % 10 == 0; scale--) value /= 10;
    int digits = 1;
    for (Int128 rest = value / 10; rest; rest /= 10) digits++;
    int exponent = digits - 1 - scale;
    bool plain = scale >= 0 && exponent >= -6;
    write_decimal(value, plain ? scale : digits - 1, out);
    if (!plain) buf_printf(out, "E%+d", exponent);
}

static void write_number(const CsvConfig *config, const Column *column, size_t row, Buf *out) {
    size_t start = out->len;
    if (type_is_integer(column->type))
        write_i64(column_i64(column)[row], out);
    else if (column->type->kind == TYPE_DECIMAL && config->scientific_decimals)
        write_scientific(column_i128(column)[row], column->type->scale, out);
    else
        write_value(column, row, config->style.zone, out);
    char *point = config->style.decimal_separator == ',' ? memchr(out->data + start, '.', out->len - start) : NULL;
    if (point) *point = ',';
}

/* An instant is written in UTC, since a wall clock shows some times twice. */
static void write_moment(const CellStyle *style, const Type *type, Timestamp time, Buf *out) {
    bool instant = type->kind == TYPE_TIMESTAMP_LTZ;
    if (style->pattern) {
        Timestamp local = instant ? zone_to_local(style->zone, time) : time;
        time_pattern_write(style->pattern, local, local - time, out);
        return;
    }
    write_timestamp(time, ' ', type->precision, out);
    if (instant) buf_putc(out, 'Z');
}

static void write_scalar(const CsvConfig *config, const Column *column, size_t row, Buf *out) {
    const Type *type = column->type;
    if (type_is_number(type))
        write_number(config, column, row, out);
    else if (type_is_timestamp(type))
        write_moment(&config->style, type, column_i64(column)[row], out);
    else if (type->kind == TYPE_TIME)
        write_time_of_day(column_i64(column)[row], type->precision, out);
    else if (type->kind == TYPE_BOOLEAN)
        buf_puts(out, column_bool(column)[row] ? "true" : "false");
    else if (type->kind == TYPE_BYTES)
        write_base64(column_str(column)[row], out);
    else
        write_value(column, row, config->style.zone, out);
}

static bool write_list(const CsvConfig *config, const Column *column, size_t row, Buf *out, Error *err) {
    bool array = column->type->kind == TYPE_ARRAY;
    Range range = array ? column_range(column)[row] : (Range){0, (uint32_t)column->type->field_count};
    Str delimiter = config->element_delimiter;
    for (size_t i = 0; i < range.len; i++) {
        const Column *child = &column->children[array ? 0 : i];
        size_t at = array ? range.start + i : row, start = out->len;
        if (column_is_null(child, at))
            buf_put(out, config->null_literal);
        else
            write_scalar(config, child, at, out);
        size_t end = out->len;
        buf_put(out, delimiter);
        if (memmem(out->data + start, out->len - start, delimiter.data, delimiter.len) != out->data + end) {
            error_set(err, ERR_DATA, "the element \"%s\" holds \"%s\", which stands between elements",
                      excerpt(str_slice(buf_str(out), start, end)).text, excerpt(delimiter).text);
            return error_hint(err, "Set another 'csv.array-element-delimiter', or write the value with JSON_STRING.");
        }
        if (i + 1 == range.len) out->len = end;
    }
    return true;
}

static void write_quoted(const CsvDialect *dialect, Str text, bool guarded, Buf *out) {
    char *start = buf_reserve(out, 2 * text.len + 4), *end = start;
    *end++ = (char)dialect->quote;
    if (guarded && (dialect->quote == '\'' || dialect->escape == '\'')) *end++ = '\'';
    if (guarded) *end++ = '\'';
    for (size_t i = 0; i < text.len; i++) {
        char c = text.data[i];
        if (c == dialect->quote || c == dialect->escape) *end++ = c;
        *end++ = c;
    }
    *end++ = (char)dialect->quote;
    out->len += (size_t)(end - start);
}

/* A byte at an edge that the reader might trim, or take for the start of a comment. */
static bool is_fragile(const CsvDialect *dialect, Str text, size_t at) {
    char c = text.data[at];
    return (at == 0 || at + 1 == text.len) && (c == ' ' || c == '\t' || (c == '#' && dialect->comments));
}

static bool write_escaped(const CsvEncoder *encoder, Str text, Buf *out, Error *err) {
    const CsvDialect *dialect = &encoder->config.dialect;
    for (size_t i = 0; i < text.len; i++) {
        char c = text.data[i];
        bool special = encoder->special[(uint8_t)c];
        if (dialect->escape != CSV_NO_CHARACTER && (special || is_fragile(dialect, text, i))) {
            buf_putc(out, (char)dialect->escape);
            if (c == '\n' || c == '\r') c = c == '\n' ? 'n' : 'r';
        } else if (special || (i == 0 && c == '#' && dialect->comments)) {
            error_set(err, ERR_DATA, "\"%s\" cannot be written without quotes", excerpt(text).text);
            return error_hint(err, "Set 'csv.escape-character', or leave out 'csv.disable-quote-character'.");
        }
        buf_putc(out, c);
    }
    return true;
}

static bool holds_special(const CsvEncoder *encoder, Str text) {
    bool special = false;
    for (size_t i = 0; i < text.len; i++) special |= encoder->special[(uint8_t)text.data[i]];
    return special;
}

static bool write_field(const CsvEncoder *encoder, Str text, bool guarded, Buf *out, Error *err) {
    const CsvDialect *dialect = &encoder->config.dialect;
    if (dialect->quote == CSV_NO_CHARACTER)
        return (!guarded || write_escaped(encoder, STR("'"), out, err)) && write_escaped(encoder, text, out, err);
    /* Quotes set an empty string apart from NULL, for the readers that can tell. */
    if (guarded || !text.len || is_fragile(dialect, text, 0) || is_fragile(dialect, text, text.len - 1) ||
        holds_special(encoder, text) || (text.len == 5 && !strncasecmp(text.data, "sep=", 4)))
        write_quoted(dialect, text, guarded, out);
    else
        buf_put(out, text);
    return true;
}

static bool write_null(const CsvEncoder *encoder, Buf *out, Error *err) {
    Str literal = encoder->config.null_literal;

    return !literal.len || write_field(encoder, literal, false, out, err);
}

static bool write_cell(const CsvEncoder *encoder, const Column *column, size_t row, Buf *scratch, Buf *out,
                       Error *err) {
    const CsvConfig *config = &encoder->config;
    const Type *type = column->type;
    if (column_is_null(column, row) || type->kind == TYPE_NULL) return write_null(encoder, out, err);
    scratch->len = 0;
    if (csv_is_flat_list(type)) {
        if (!write_list(config, column, row, scratch, err)) return false;
    } else if (type_is_nested(type)) {
        write_json_value(column, row, &(JsonStyle){.time_separator = ' '}, scratch);
    } else if (type->kind != TYPE_STRING) {
        write_scalar(config, column, row, scratch);
    }
    Str text = type->kind == TYPE_STRING ? column_str(column)[row] : buf_str(scratch);
    bool is_text = (!type_is_number(type) && type != &type_change_op) || csv_is_null_literal(config, text);
    return write_field(encoder, text, is_text && csv_needs_guard(config, text), out, err);
}

/* A line of nothing but delimiters is not a row, so one whose fields are all empty has quotes around its first. */
static bool end_line(const CsvEncoder *encoder, size_t start, Buf *out, Error *err) {
    const CsvDialect *dialect = &encoder->config.dialect;
    size_t at = start;
    while (at < out->len && (out->data[at] == dialect->delimiter || out->data[at] == ' ' || out->data[at] == '\t'))
        at++;
    if (at == out->len) {
        if (dialect->quote == CSV_NO_CHARACTER) {
            error_set(err, ERR_DATA, "a row of only empty fields cannot be written without quotes");
            return error_hint(err, "Set 'csv.null-literal', or leave out 'csv.disable-quote-character'.");
        }
        size_t delimiters = out->len - start;
        out->len = start;
        buf_fill(out, (char)dialect->quote, 2);
        buf_fill(out, dialect->delimiter, delimiters);
    }
    buf_putc(out, '\n');
    return true;
}

static bool write_row(const CsvEncoder *encoder, const Batch *rows, size_t row, Buf *scratch, Buf *out, Error *err) {
    size_t start = out->len;
    for (size_t c = 0; c < encoder->row->field_count; c++) {
        if (c) buf_putc(out, encoder->config.dialect.delimiter);
        if (!write_cell(encoder, &rows->columns[c], row, scratch, out, err))
            return error_prefix(err, "column \"%s\": ", excerpt(encoder->row->fields[c].name).text);
    }
    return end_line(encoder, start, out, err);
}

bool csv_encode(const Encoder *encoder, const Batch *rows, Buf *out, Error *err) {
    Buf scratch = {0};
    bool ok = true;
    for (size_t row = 0; ok && row < rows->len; row++)
        ok = write_row((const CsvEncoder *)encoder, rows, row, &scratch, out, err);
    buf_free(&scratch);
    return ok;
}

/* As written here, quotes come in pairs, and a line end within a field is always between them. */
size_t csv_record_bytes(const Encoder *encoder, Str records) {
    int quote = ((const CsvEncoder *)encoder)->config.dialect.quote;
    bool quoted = false;
    for (size_t i = 0; i < records.len; i++) {
        quoted ^= records.data[i] == quote;
        if (records.data[i] == '\n' && !quoted) return i + 1;
    }
    return records.len;
}

void csv_header(const Encoder *encoder, Buf *out) { buf_put(out, ((const CsvEncoder *)encoder)->header); }

static bool write_header(const CsvEncoder *encoder, Buf *out, Error *err) {
    for (size_t c = 0; c < encoder->row->field_count; c++) {
        Str name = encoder->row->fields[c].name;
        if (c) buf_putc(out, encoder->config.dialect.delimiter);
        if (!write_field(encoder, name, csv_needs_guard(&encoder->config, name), out, err)) return false;
    }
    return end_line(encoder, 0, out, err);
}

static void mark_special(CsvEncoder *encoder) {
    const CsvDialect *dialect = &encoder->config.dialect;
    encoder->special['\n'] = encoder->special['\r'] = encoder->special[(uint8_t)dialect->delimiter] = true;
    if (dialect->escape != CSV_NO_CHARACTER) encoder->special[dialect->escape] = true;
    if (dialect->quote == CSV_NO_CHARACTER) return;
    encoder->special[dialect->quote] = true;
    /* A spreadsheet, or weir, may be looking for another delimiter. */
    encoder->special[';'] = encoder->special['\t'] = encoder->special['|'] = true;
    encoder->special[','] |= encoder->config.style.decimal_separator != ',';
}

const Encoder *csv_encoder_new(Arena *arena, const FormatSpec *spec, Error *err) {
    CsvEncoder *encoder = ARENA_NEW(arena, CsvEncoder);
    if (!csv_config_read(arena, spec->settings, &encoder->config, err)) return NULL;
    encoder->base.type = &format_csv;
    encoder->row = spec->row;
    if (spec->zone) encoder->config.style.zone = spec->zone;
    mark_special(encoder);
    Buf header = {.arena = arena};
    if (encoder->config.header == CSV_YES && !write_header(encoder, &header, err)) return NULL;
    encoder->header = buf_str(&header);
    return &encoder->base;
}

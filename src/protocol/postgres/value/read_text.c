/* read_text.c: values as PostgreSQL's input functions take them. */
#include <math.h>
#include <openssl/crypto.h>

#include "column/array_text.h"
#include "column/number_text.h"
#include "format/json_read.h"
#include "protocol/postgres/value/parts.h"
#include "sql/parser.h"

enum { MOST_INTERVAL_MONTHS = 10000 * 12, UUID_DIGITS = 32 };

bool pg_fail_syntax(const PgReader *reader, Str text, PgFailure *failure) {
    const PgType *type = reader->shape.scalar;
    bool is_time = !reader->shape.is_array && (type->category == 'D' || type->category == 'T');
    return pg_fail(failure, is_time ? "22007" : "22P02", "invalid input syntax for type %s%s: \"%s\"", type->sql_name,
                   reader->shape.is_array ? "[]" : "", excerpt(text).text);
}

bool pg_refuse_dimensions(PgFailure *failure) {
    return pg_fail(failure, "0A000", "an array with several dimensions or with bounds of its own is not supported");
}

static bool check_number(const PgReader *reader, NumberStatus status, Str text, const Type *type, PgFailure *failure) {
    if (LIKELY(status == NUMBER_OK)) return true;
    if (status == NUMBER_MALFORMED) return pg_fail_syntax(reader, text, failure);
    return pg_fail(failure, "22003", "value \"%s\" is out of range for type %s", excerpt(text).text,
                   type_name(type).text);
}

bool pg_append_integer(const PgReader *reader, Arena *arena, int64_t value, Column *column, PgFailure *failure) {
    bool is_oid = reader->shape.oid == OID_OID;
    int64_t most = is_oid ? UINT32_MAX : type_integer_max(column->type);
    *(int64_t *)column_append(arena, column) = value;
    return (value <= most && value >= (is_oid ? 0 : -most - 1)) ||
           pg_fail(failure, "22003", "value \"%lld\" is out of range for type %s", (long long)value,
                   is_oid ? "oid" : type_name(column->type).text);
}

bool pg_append_time(Arena *arena, Int128 value, Column *column, PgFailure *failure) {
    const Type *type = column->type;
    Int128 micros = type->kind == TYPE_DATE ? value * MICROS_PER_DAY : value;
    if (type->kind == TYPE_TIME && (micros < 0 || micros >= MICROS_PER_DAY))
        return pg_fail(failure, "22008", "a time must be from 00:00 to before 24:00");
    if (micros < TIMESTAMP_MIN || micros > TIMESTAMP_MAX)
        return pg_fail(failure, "22008", "a %s must be in the years 1 BC to 9999", type_name(type).text);
    *(int64_t *)column_append(arena, column) =
        type->kind == TYPE_DATE ? (int64_t)value : time_truncate((int64_t)value, type->precision);
    return true;
}

bool pg_append_interval(Arena *arena, Int128 months, Int128 micros, Column *column, PgFailure *failure) {
    bool of_months = column->type->kind == TYPE_INTERVAL_MONTH;
    if (of_months ? micros : months) {
        pg_fail(failure, "22015", "this interval has %s, where one of %s is expected",
                of_months ? "days or less" : "months or years", of_months ? "months and years" : "days or less");
        return error_hint(&failure->error, "An interval holds either kind, but not both.");
    }
    Int128 value = months + micros, most = of_months ? MOST_INTERVAL_MONTHS : TIMESTAMP_MAX - TIMESTAMP_MIN;
    if (value > most || value < -most)
        return pg_fail(failure, "22015", "an interval cannot be longer than 10000 years");
    *(int64_t *)column_append(arena, column) = (int64_t)value;
    return true;
}

static bool abbreviates(Str text, Str word, size_t least) {
    return text.len >= least && text.len <= word.len && str_equal_nocase(text, str_slice(word, 0, text.len));
}

bool pg_parse_bool(Str text, bool *out) {
    *out = abbreviates(text, STR("true"), 1) || abbreviates(text, STR("yes"), 1) || abbreviates(text, STR("on"), 2) ||
           str_equal(text, STR("1"));
    return *out || abbreviates(text, STR("false"), 1) || abbreviates(text, STR("no"), 1) ||
           abbreviates(text, STR("off"), 2) || str_equal(text, STR("0"));
}

static NumberStatus parse_floating(Str text, bool single, double *out) {
    NumberStatus status = single ? parse_f32(text, out) : parse_f64(text, out);
    if (LIKELY(status != NUMBER_MALFORMED) || !text.len) return status;
    Str word = str_from(text, text.data[0] == '-' || text.data[0] == '+');
    if (str_equal_nocase(word, STR("nan")))
        *out = NAN;
    else if (str_equal_nocase(word, STR("inf")) || str_equal_nocase(word, STR("infinity")))
        *out = text.data[0] == '-' ? -INFINITY : INFINITY;
    else
        return NUMBER_MALFORMED;
    return NUMBER_OK;
}

static int hex_value(char c) { return OPENSSL_hexchar2int((unsigned char)c); }
static bool is_octal(char c) { return c >= '0' && c <= '7'; }

static bool parse_bytea(Str text, Buf *out) {
    bool hex = str_starts_with(text, STR("\\x"));
    for (size_t i = hex ? 2 : 0; i < text.len; i++) {
        const char *at = text.data + i;
        size_t left = text.len - i;
        if (hex) {
            if (is_space(*at)) continue;
            if (left < 2 || hex_value(at[0]) < 0 || hex_value(at[1]) < 0) return false;
            buf_putc(out, (char)(hex_value(at[0]) << 4 | hex_value(at[1])));
            i++;
        } else if (*at != '\\' || (left > 1 && at[1] == '\\')) {
            buf_putc(out, *at);
            i += *at == '\\';
        } else {
            if (left < 4 || at[1] < '0' || at[1] > '3' || !is_octal(at[2]) || !is_octal(at[3])) return false;
            buf_putc(out, (char)((at[1] - '0') << 6 | (at[2] - '0') << 3 | (at[3] - '0')));
            i += 3;
        }
    }
    return true;
}

/* Into its usual spelling. There may be braces around it, and a hyphen after any four digits. */
static bool parse_uuid(Str text, Buf *out) {
    if (text.len > 1 && text.data[0] == '{' && text.data[text.len - 1] == '}') text = str_slice(text, 1, text.len - 1);
    size_t at = 0;
    for (int digit = 0; digit < UUID_DIGITS; digit++) {
        at += digit && digit % 4 == 0 && at < text.len && text.data[at] == '-';
        if (at == text.len || hex_value(text.data[at]) < 0) return false;
        if (digit % 4 == 0 && digit >= 8 && digit <= 20) buf_putc(out, '-');
        buf_putc(out, (char)(text.data[at++] | 0x20));
    }
    return at == text.len;
}

static bool read_json(const PgReader *reader, Arena *arena, Str text, Column *column, PgFailure *failure) {
    JsonScanner scanner = json_scanner(text);
    JsonValue value;
    json_value(&scanner, &value);
    if (!json_finish(&scanner)) return pg_fail_syntax(reader, text, failure);
    if (!reader->json) {
        *(Str *)column_append(arena, column) = text;
        return true;
    }
    JsonReader json;
    json_reader_init(&json, reader->json, arena);
    if (json_read_value(&json, &reader->json->root.children[0], value, column)) return true;
    failure->error = json.err;
    failure->sqlstate = "22P02";
    return json.path.len && error_prefix(&failure->error, "at %s: ", excerpt(buf_str(&json.path)).text);
}

static bool read_array(const PgReader *reader, Arena *arena, Str text, Column *column, PgFailure *failure) {
    Column texts = column_empty(arena, &type_string, 0);
    ArrayTextStatus status = array_text_split(arena, text, &texts);
    if (status == ARRAY_TEXT_DIMENSIONS) return pg_refuse_dimensions(failure);
    if (status == ARRAY_TEXT_MALFORMED) return pg_fail_syntax(reader, text, failure);
    PgReader element = pg_element_reader(reader);
    Column *elements = &column->children[0];
    size_t start = elements->len;
    for (size_t i = 0; i < texts.len; i++) {
        if (column_is_null(&texts, i))
            column_append_null(arena, elements);
        else if (!pg_read_text(&element, arena, column_str(&texts)[i], elements, failure))
            return false;
    }
    column_append_list(arena, column, start);
    return true;
}

static bool read_string(const PgReader *reader, Arena *arena, Str text, Column *column, PgFailure *failure) {
    uint32_t oid = reader->shape.oid;
    if (oid == OID_JSON || oid == OID_JSONB) return read_json(reader, arena, text, column, failure);
    if (oid == OID_UUID || oid == OID_BYTEA) {
        Buf value = {.arena = arena};
        if (!(oid == OID_UUID ? parse_uuid : parse_bytea)(text, &value)) return pg_fail_syntax(reader, text, failure);
        text = buf_str(&value);
    }
    *(Str *)column_append(arena, column) = text;
    return true;
}

static bool read_trimmed(const PgReader *reader, Arena *arena, Str text, Column *column, PgFailure *failure) {
    const Type *type = column->type;
    int64_t number = 0;
    switch (type->kind) {
    case TYPE_BOOLEAN:
        return pg_parse_bool(text, column_append(arena, column)) || pg_fail_syntax(reader, text, failure);
    case TYPE_DECIMAL: {
        NumberStatus status = parse_decimal(text, type->precision, type->scale, column_append(arena, column), NULL);
        return check_number(reader, status, text, type, failure);
    }
    case TYPE_FLOAT:
    case TYPE_DOUBLE: {
        NumberStatus status = parse_floating(text, type->kind == TYPE_FLOAT, column_append(arena, column));
        return check_number(reader, status, text, type, failure);
    }
    case TYPE_INTERVAL:
    case TYPE_INTERVAL_MONTH: {
        Int128 months, micros;
        if (!sql_read_interval(text, &months, &micros)) return pg_fail_syntax(reader, text, failure);
        return pg_append_interval(arena, months, micros, column, failure);
    }
    default:
        if (type_is_temporal(type))
            return pg_parse_time(reader, text, &number, failure) && pg_append_time(arena, number, column, failure);
        return check_number(reader, parse_i64(text, &number), text, type, failure) &&
               pg_append_integer(reader, arena, number, column, failure);
    }
}

bool pg_read_text(const PgReader *reader, Arena *arena, Str bytes, Column *column, PgFailure *failure) {
    /* The readers of numbers refuse all but a few characters anyway. */
    if (!type_is_number(column->type) && !pg_check_text(bytes, failure)) return false;
    if (reader->shape.is_array) return read_array(reader, arena, str_trim(bytes), column, failure);
    if (reader->json || type_layout(column->type) == LAYOUT_STR)
        return read_string(reader, arena, bytes, column, failure);
    return read_trimmed(reader, arena, str_trim(bytes), column, failure);
}

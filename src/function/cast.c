/* cast.c: converts a column to another type. Each step marks the rows that it cannot convert; a mark rises from an
 * entry or a field to the value that holds it, and at the top is an error, or NULL for TRY_CAST. */
#include "function/cast.h"

#include <math.h>

#include "base/utf8.h"
#include "column/array_text.h"
#include "column/interval_text.h"
#include "column/time_text.h"
#include "column/value_text.h"
#include "function/decimal.h"

typedef struct {
    Arena *arena;
    const Zone *zone;
    CastMode mode;
    Buf *scratch;
    Error *err;
    bool failed;
} Cast;

/* Converts one value that is not NULL. */
typedef NumberStatus (*Convert)(const Cast *cast, const Column *from, size_t row, Column *out);

static NumberStatus in_range(bool fits) { return fits ? NUMBER_OK : NUMBER_OUT_OF_RANGE; }

static NumberStatus text_to_boolean(UNUSED const Cast *cast, const Column *from, size_t row, Column *out) {
    static const char *const words[] = {"false", "true", "f", "t", "no", "yes", "n", "y", "0", "1"};
    for (size_t i = 0; i < COUNT_OF(words); i++) {
        if (!str_equal_nocase(column_str(from)[row], str_of(words[i]))) continue;
        column_bool(out)[row] = i % 2;
        return NUMBER_OK;
    }
    return NUMBER_MALFORMED;
}

static NumberStatus put_integer(Int128 value, Column *out, size_t row) {
    int64_t max = type_integer_max(out->type);
    column_i64(out)[row] = (int64_t)value;
    return in_range(value <= max && value >= -max - 1);
}

/* Flink drops a fraction, and takes no exponent. */
static NumberStatus text_to_integer(UNUSED const Cast *cast, const Column *from, size_t row, Column *out) {
    Str text = str_trim(column_str(from)[row]);
    size_t end = text.len;
    while (end && is_digit(text.data[end - 1])) end--;
    int64_t value = 0;
    NumberStatus status = NUMBER_OK;
    if (!end || text.data[end - 1] != '.') {
        status = parse_i64(text, &value);
    } else {
        bool no_whole = end == 1 || (end == 2 && (text.data[0] == '-' || text.data[0] == '+'));
        if (!no_whole || end == text.len) status = parse_i64(str_slice(text, 0, end - 1), &value);
    }
    return status == NUMBER_OK ? put_integer(value, out, row) : status;
}

static NumberStatus text_to_decimal(UNUSED const Cast *cast, const Column *from, size_t row, Column *out) {
    Str text = str_trim(column_str(from)[row]);
    return parse_decimal(text, out->type->precision, out->type->scale, &column_i128(out)[row], NULL);
}

static NumberStatus text_to_floating(UNUSED const Cast *cast, const Column *from, size_t row, Column *out) {
    Str text = str_trim(column_str(from)[row]);
    if (text.len > 1 && text.data[text.len - 2] <= '9') {
        int suffix = text.data[text.len - 1] | 0x20; /* Java reads 1.5d and 1.5f */
        text.len -= suffix == 'd' || suffix == 'f';
    }
    return (out->type->kind == TYPE_FLOAT ? parse_f32 : parse_f64)(text, &column_f64(out)[row]);
}

/* Stores a wall-clock time, or for TIMESTAMP_LTZ an instant. */
static NumberStatus put_time(Timestamp time, Column *out, size_t row) {
    if (time < TIMESTAMP_MIN || time > TIMESTAMP_MAX) return NUMBER_OUT_OF_RANGE;
    const Type *type = out->type;
    if (type->kind == TYPE_TIME) time = floor_mod(time, MICROS_PER_DAY);
    column_i64(out)[row] =
        type->kind == TYPE_DATE ? floor_div(time, MICROS_PER_DAY) : time_truncate(time, type->precision);
    return NUMBER_OK;
}

/* Flink also reads a year or a month as its first day, and an hour without minutes. */
static bool parse_shortened(Str text, TypeKind kind, ParsedTime *out) {
    char full[16];
    const char *rest = NULL;
    if (kind == TYPE_TIME && text.len && text.len <= 2) rest = ":00";
    if (kind == TYPE_DATE && text.len >= 4 && text.len <= 7) rest = text.len == 4 ? "-01-01" : "-01";
    if (!rest) return false;
    memcpy(full, text.data, text.len);
    memcpy(full + text.len, rest, strlen(rest) + 1);
    return (kind == TYPE_TIME ? parse_time_of_day : parse_timestamp)((Str){full, text.len + strlen(rest)}, out);
}

static NumberStatus text_to_time(const Cast *cast, const Column *from, size_t row, Column *out) {
    Str text = str_trim(column_str(from)[row]);
    TypeKind kind = out->type->kind;
    ParsedTime time;
    if (!(kind == TYPE_TIME ? parse_time_of_day : parse_timestamp)(text, &time) && !parse_shortened(text, kind, &time))
        return NUMBER_MALFORMED;
    if (kind == TYPE_TIMESTAMP_LTZ) return put_time(parsed_instant(&time, cast->zone), out, row);
    if (kind == TYPE_TIMESTAMP && time.has_offset)
        return put_time(zone_to_local(cast->zone, time.local - time.offset), out, row);
    return put_time(time.local, out, row);
}

/* In PostgreSQL's form, or as a cast to STRING writes it. */
static NumberStatus text_to_interval(UNUSED const Cast *cast, const Column *from, size_t row, Column *out) {
    IntervalAmount amount = {0};
    if (!interval_read_any(column_str(from)[row], &amount) ||
        (out->type->kind == TYPE_INTERVAL ? amount.has_months : amount.has_micros))
        return NUMBER_MALFORMED;
    return in_range(interval_value(amount, &column_i64(out)[row]));
}

static NumberStatus time_to_time(const Cast *cast, const Column *from, size_t row, Column *out) {
    Timestamp time = column_i64(from)[row] * (from->type->kind == TYPE_DATE ? MICROS_PER_DAY : 1);
    bool was_instant = from->type->kind == TYPE_TIMESTAMP_LTZ, is_instant = out->type->kind == TYPE_TIMESTAMP_LTZ;
    if (was_instant != is_instant) time = (is_instant ? zone_to_instant : zone_to_local)(cast->zone, time);
    return put_time(time, out, row);
}

static NumberStatus put_decimal(Int128 value, int scale, Column *out, size_t row) {
    Int128 *result = &column_i128(out)[row];
    return in_range(decimal_rescale(value, scale, out->type->scale, result) &&
                    decimal_fits(*result, out->type->precision));
}

/* From a BOOLEAN, an integer or a DECIMAL. */
static NumberStatus exact_to_number(UNUSED const Cast *cast, const Column *from, size_t row, Column *out) {
    TypeKind kind = from->type->kind;
    int scale = kind == TYPE_DECIMAL ? from->type->scale : 0;
    Int128 value = kind == TYPE_DECIMAL   ? column_i128(from)[row]
                   : kind == TYPE_BOOLEAN ? column_bool(from)[row]
                                          : column_i64(from)[row];
    switch (out->type->kind) {
    case TYPE_BOOLEAN: column_bool(out)[row] = value != 0; return NUMBER_OK;
    case TYPE_FLOAT: column_f64(out)[row] = decimal_to_float(value, scale); return NUMBER_OK;
    case TYPE_DOUBLE: column_f64(out)[row] = decimal_to_double(value, scale); return NUMBER_OK;
    case TYPE_DECIMAL: return put_decimal(value, scale, out, row);
    default: return put_integer(scale ? value / powers_of_ten[scale] : value, out, row);
    }
}

static NumberStatus floating_to_number(UNUSED const Cast *cast, const Column *from, size_t row, Column *out) {
    double value = column_f64(from)[row];
    switch (out->type->kind) {
    case TYPE_BOOLEAN: column_bool(out)[row] = value != 0; return NUMBER_OK;
    case TYPE_FLOAT: column_f64(out)[row] = (float)value; return in_range(!isinf((float)value) || isinf(value));
    case TYPE_DECIMAL: {
        if (!isfinite(value)) return NUMBER_OUT_OF_RANGE;
        Shortest shown = shortest_f64(value); /* so that 1.005 rounds as it reads, not as 1.00499… */
        return put_decimal(value < 0 ? -(Int128)shown.digits : (Int128)shown.digits, -shown.exponent, out, row);
    }
    default: return value >= -0x1p63 && value < 0x1p63 ? put_integer((int64_t)value, out, row) : NUMBER_OUT_OF_RANGE;
    }
}

static Str fit_length(Arena *arena, Str value, const Type *type) {
    bool is_text = type->kind == TYPE_STRING;
    size_t limit = (size_t)type->length;
    value.len = is_text ? utf8_skip(value, limit) : MIN(value.len, limit);
    size_t missing = type->padded ? limit - (is_text ? utf8_length(value) : value.len) : 0;
    if (!missing) return value;
    char *padded = arena_alloc(arena, value.len + missing);
    if (value.len) memcpy(padded, value.data, value.len);
    memset(padded + value.len, is_text ? ' ' : 0, missing);
    return (Str){padded, value.len + missing};
}

static NumberStatus any_to_text(const Cast *cast, const Column *from, size_t row, Column *out) {
    const Type *type = out->type;
    Str value;
    if (from->type->kind == TYPE_STRING || type->kind == TYPE_BYTES) {
        value = column_str(from)[row];
    } else {
        cast->scratch->len = 0;
        write_value(from, row, cast->zone, cast->scratch);
        value = arena_str(cast->arena, buf_str(cast->scratch));
    }
    if (type->padded && type->length > STRING_MAX_BYTES) return NUMBER_OUT_OF_RANGE;
    column_str(out)[row] = type->length ? fit_length(cast->arena, value, type) : value;
    return NUMBER_OK;
}

static Convert choose_conversion(const Type *from, const Type *to) {
    if (type_layout(to) == LAYOUT_STR) return any_to_text;
    if (type_is_temporal(from)) return time_to_time;
    if (from->kind != TYPE_STRING) return type_is_floating(from) ? floating_to_number : exact_to_number;
    if (type_is_temporal(to)) return text_to_time;
    if (type_is_interval(to)) return text_to_interval;
    if (type_is_integer(to)) return text_to_integer;
    if (type_is_floating(to)) return text_to_floating;
    return to->kind == TYPE_DECIMAL ? text_to_decimal : text_to_boolean;
}

static void report(Cast *cast, const Column *from, size_t row, const Type *to, NumberStatus status) {
    if (cast->failed || cast->mode == CAST_TRY) return;
    cast->failed = true;
    Buf text = {.arena = cast->arena};
    write_value(from, row, cast->zone, &text);
    const char *quote = from->type->kind == TYPE_STRING ? "'" : "";
    Excerpt value = excerpt(buf_str(&text));
    if (status == NUMBER_MALFORMED)
        error_set(cast->err, ERR_DATA, "cannot cast '%s' to %s", value.text, type_name(to).text);
    else
        error_set(cast->err, ERR_RANGE, "%s%s%s is out of range for %s", quote, value.text, quote, type_name(to).text);
    if (status == NUMBER_MALFORMED && type_is_temporal(to))
        error_hint(cast->err, "Write times as in '2026-03-02 08:00:00', or give TO_DATE or TO_TIMESTAMP a pattern.");
    else if (to->kind == TYPE_ARRAY)
        error_hint(cast->err, "Write an array of one dimension, as in '{1,2}' or ARRAY[1, 2].");
    else if (cast->mode == CAST_EXPLICIT)
        error_hint(cast->err, "TRY_CAST gives NULL instead.");
}

/* A mask of the rows that failed is NULL until one does. */
static void mark(Arena *arena, uint8_t **failures, size_t len, size_t row) {
    if (!*failures) *failures = arena_zalloc(arena, len);
    (*failures)[row] = 1;
}

/* Whether every value of one type is, bit for bit, the same value of the other. */
static bool same_bits(const Type *from, const Type *to, CastMode mode) {
    if (type_is_nested(from)) return false;
    if (type_is_integer(from)) return type_is_integer(to) && from->kind <= to->kind;
    if (type_is_floating(from)) return type_is_floating(to) && from->kind <= to->kind;
    if (type_layout(from) == LAYOUT_STR && (to->kind == from->kind || to->kind == TYPE_BYTES))
        return !to->length || mode < CAST_EXPLICIT;
    return from->kind == to->kind && from->scale == to->scale && from->precision <= to->precision;
}

/* Whether a cast between numbers is one operation that needs no check. */
static bool widens(const Type *from, const Type *to) {
    if (type_is_integer(from) && to->kind == TYPE_DECIMAL)
        return type_integer_max(from) < powers_of_ten[to->precision - to->scale];
    if (from->kind == TYPE_DECIMAL && to->kind == TYPE_DECIMAL)
        return from->scale <= to->scale && from->precision - from->scale <= to->precision - to->scale;
    return type_is_integer(from) && to->kind == TYPE_DOUBLE;
}

bool cast_is_harmless(const Type *from, const Type *to) {
    return same_bits(from, to, CAST_EXPLICIT) || widens(from, to);
}

/* Products are unsigned because a NULL row may hold anything. */
static void widen(const Column *from, Column *out) {
    size_t n = from->len;
    if (out->type->kind == TYPE_DOUBLE) {
        const int64_t *values = column_i64(from);
        double *restrict result = column_f64(out);
        for (size_t i = 0; i < n; i++) result[i] = (double)values[i];
        return;
    }
    UInt128 factor = (UInt128)powers_of_ten[out->type->scale - from->type->scale];
    Int128 *restrict result = column_i128(out);
    if (type_is_integer(from->type)) {
        const int64_t *values = column_i64(from);
        for (size_t i = 0; i < n; i++) result[i] = (Int128)((UInt128)values[i] * factor);
    } else {
        const Int128 *values = column_i128(from);
        for (size_t i = 0; i < n; i++) result[i] = (Int128)((UInt128)values[i] * factor);
    }
}

static Column convert(Cast *cast, const Column *from, const Type *to, uint8_t **failures);

static void convert_each(Cast *cast, const Column *from, Column *out, uint8_t **failures) {
    Convert conversion = choose_conversion(from->type, out->type);
    for (size_t i = 0; i < from->len && !cast->failed; i++) {
        NumberStatus status = column_valid(from, i) ? conversion(cast, from, i, out) : NUMBER_OK;
        if (LIKELY(status == NUMBER_OK)) continue;
        report(cast, from, i, out->type, status);
        mark(cast->arena, failures, from->len, i);
    }
}

/* The children may hold entries of rows that are gone, which must neither raise nor cost time. */
static void convert_lists(Cast *cast, const Column *from, Column *out, uint8_t **failures) {
    const Range *lists = column_range(from);
    Range *packed = column_range(out);
    uint32_t *entries = NULL, *owners = NULL;
    size_t total = 0, owned = 0;
    for (size_t i = 0; i < from->len; i++) {
        packed[i] = (Range){(uint32_t)total, column_valid(from, i) ? lists[i].len : 0};
        for (uint32_t k = 0; k < packed[i].len; k++) {
            ARENA_PUSH(cast->arena, entries, total, lists[i].start + k);
            ARENA_PUSH(cast->arena, owners, owned, (uint32_t)i);
        }
    }
    for (size_t child = 0; child < from->type->field_count && total; child++) {
        Column used = column_gather(cast->arena, &from->children[child], entries, total);
        uint8_t *bad = NULL;
        out->children[child] = convert(cast, &used, out->type->fields[child].type, &bad);
        for (size_t k = 0; k < total && bad; k++)
            if (bad[k]) mark(cast->arena, failures, from->len, owners[k]);
    }
}

/* From STRING to ARRAY<STRING>, on the way to `to`. */
static Column split_arrays(Cast *cast, const Column *from, const Type *to, uint8_t **failures) {
    Column lists = column_empty(cast->arena, type_array(cast->arena, &type_string), from->len);
    for (size_t i = 0; i < from->len; i++) {
        size_t start = lists.children[0].len;
        if (column_valid(from, i) &&
            array_text_split(cast->arena, column_str(from)[i], lists.children) != ARRAY_TEXT_OK) {
            report(cast, from, i, to, NUMBER_MALFORMED);
            mark(cast->arena, failures, from->len, i);
        }
        column_append_list(cast->arena, &lists, start);
    }
    lists.nulls = from->nulls;
    return lists;
}

/* The result is a view, which may share its NULL mask and its values with `from`. */
static Column convert(Cast *cast, const Column *from, const Type *to, uint8_t **failures) {
    if (from->type->kind == TYPE_NULL) return column_of_nulls(cast->arena, to, from->len);
    if (from->type->kind == TYPE_STRING && to->kind == TYPE_ARRAY) {
        Column lists = split_arrays(cast, from, to, failures);
        return convert(cast, &lists, to, failures);
    }
    Column out = {.type = to, .len = from->len, .data = from->data};
    if (to->kind == TYPE_ROW) {
        out.children = ARENA_RAW(cast->arena, Column, to->field_count);
        for (size_t i = 0; i < to->field_count; i++)
            out.children[i] = convert(cast, &from->children[i], to->fields[i].type, failures);
    } else if (widens(from->type, to) && !same_bits(from->type, to, cast->mode)) {
        out = column_raw(cast->arena, to, from->len);
        widen(from, &out);
    } else if (!same_bits(from->type, to, cast->mode)) {
        out = column_new(cast->arena, to, from->len);
        (type_is_nested(to) ? convert_lists : convert_each)(cast, from, &out, failures);
    }
    out.nulls = from->nulls;
    out.capacity = 0;
    return out;
}

bool cast_column(Arena *arena, const Zone *zone, const Column *from, const Type *type, CastMode mode, Column *out,
                 Error *err) {
    Cast cast = {.arena = arena, .zone = zone, .mode = mode, .scratch = &(Buf){.arena = arena}, .err = err};
    uint8_t *failures = NULL;
    *out = convert(&cast, from, type, &failures);
    if (failures) *out = column_with_nulls(arena, out, failures);
    return !cast.failed;
}

static bool evaluate_cast(const Expr *call, Eval *eval, const Batch *rows, Column *out, Error *err) {
    Column value;
    return expr_eval(call->args[0], eval, rows, &value, err) &&
           cast_column(eval->arena, call->zone, &value, call->type, (CastMode)call->function->variant, out, err);
}

const Function cast_functions[] = {
    [CAST_IMPLICIT] = {.name = "cast", .variant = CAST_IMPLICIT, .evaluate = evaluate_cast},
    [CAST_ASSIGN] = {.name = "cast", .variant = CAST_ASSIGN, .evaluate = evaluate_cast},
    [CAST_EXPLICIT] = {.name = "cast", .variant = CAST_EXPLICIT, .evaluate = evaluate_cast},
    [CAST_TRY] = {.name = "try_cast", .variant = CAST_TRY, .evaluate = evaluate_cast},
};

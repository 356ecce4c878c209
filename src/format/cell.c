/* cell.c: reads one piece of text as a value of a scalar type, or says what is wrong and which option settles it. */
#include "format/cell.h"

#include "base/base64.h"
#include "base/utf8.h"
#include "column/number_text.h"
#include "format/cell_spelling.h"

#include <math.h>
#include <stdio.h>

static Span option_position(const Settings *settings, const char *format, const char *name) {
    char key[64];
    (void)snprintf(key, sizeof key, "%s.%s", format, name);
    const Setting *setting = settings_find(settings, key);
    return setting ? setting->value_position : settings->position;
}

static bool refuse_option(const Settings *settings, const char *format, const char *name, const char *why, Error *err) {
    return error_at(err, ERR_USAGE, option_position(settings, format, name), "'%s.%s' %s", format, name, why);
}

bool cell_style_init(CellStyle *style, Arena *arena, const char *format, const CellOptions *options,
                     const Settings *settings, Error *err) {
    Str decimal = options->decimal_separator, thousands = options->thousands_separator;
    *style = (CellStyle){.format = format, .zone = zone_utc(), .date_order = options->date_order};
    if (decimal.data) {
        if (!str_equal(decimal, STR(".")) && !str_equal(decimal, STR(",")))
            return refuse_option(settings, format, "decimal-separator", "must be '.' or ','", err);
        style->decimal_separator = decimal.data[0];
    }
    if (thousands.len) {
        if (utf8_length(thousands) != 1 || is_digit(thousands.data[0]) || thousands.data[0] == style->decimal_separator)
            return refuse_option(settings, format, "thousands-separator",
                                 "must be one character, and neither a digit nor the decimal separator", err);
        style->thousands_separator = arena_str(arena, thousands);
        if (!style->decimal_separator) style->decimal_separator = thousands.data[0] == '.' ? ',' : '.';
    }
    if (options->timestamp_pattern.data) {
        style->pattern = time_pattern_new(arena, options->timestamp_pattern, err);
        if (!style->pattern) {
            err->code = ERR_USAGE;
            err->position = option_position(settings, format, "timestamp-pattern");
            return error_prefix(err, "'%s.timestamp-pattern': ", format);
        }
    }
    return true;
}

static bool not_valid(const Type *type, Str text, Error *err) {
    return error_set(err, ERR_DATA, "\"%s\" is not a valid %s", excerpt(text).text, type_name(type).text);
}

static bool out_of_range(const Type *type, Str text, Error *err) {
    return error_set(err, ERR_DATA, "\"%s\" is out of range for %s", excerpt(text).text, type_name(type).text);
}

static bool would_alter(const Type *type, Str text, Error *err) {
    return error_set(err, ERR_DATA, "\"%s\" cannot be held unchanged in %s", excerpt(text).text, type_name(type).text);
}

static bool read_string(Str text, Str *value, Error *err) {
    if (LIKELY(utf8_valid(text))) {
        *value = text;
        return true;
    }
    error_set(err, ERR_DATA, "\"%s\" is not UTF-8", excerpt(text).text);
    return error_hint(err, "Name the input's encoding, as in 'encoding' = 'windows-1252'.");
}

static bool read_bytes(Arena *arena, Str text, Str *value, Error *err) {
    text = str_trim(text);
    return parse_base64(arena, text, value) ||
           error_set(err, ERR_DATA, "\"%s\" is not Base64, as BYTES are written", excerpt(text).text);
}

static bool read_boolean(Str text, uint8_t *value, Error *err) {
    static const char *const words[] = {"false", "true", "0", "1", "f", "t", "no", "yes", "n", "y"};
    for (size_t i = 0; i < COUNT_OF(words); i++) {
        if (text.len != strlen(words[i]) || strncasecmp(text.data, words[i], text.len) != 0) continue;
        *value = i % 2;
        return true;
    }
    return not_valid(&type_boolean, text, err);
}

static bool is_number_with(Str text, char decimal, Str thousands) {
    char room[PLAIN_NUMBER_MAX];
    double value;
    return spelling_plain_number(text, decimal, thousands, room, &text) && parse_f64(text, &value) == NUMBER_OK &&
           isfinite(value);
}

static bool explain_number(const CellStyle *style, const Type *type, Str text, Error *err) {
    const char *format = style->format;
    bool comma_decimal = is_number_with(text, ',', (Str){0}), comma_groups = is_number_with(text, '.', STR(","));
    not_valid(type, text, err);
    if (comma_decimal && comma_groups && !style->decimal_separator) {
        error_set(err, ERR_DATA, "\"%s\" has either a decimal comma or a thousands separator", excerpt(text).text);
        return error_hint(err, "Set '%s.decimal-separator' = ',' or '%s.thousands-separator' = ','.", format, format);
    }
    if (comma_groups && style->decimal_separator != ',') {
        error_set(err, ERR_DATA, "\"%s\" has a thousands separator", excerpt(text).text);
        return error_hint(err, "Set '%s.thousands-separator' = ','.", format);
    }
    if (comma_decimal && style->decimal_separator != ',') {
        error_set(err, ERR_DATA, "\"%s\" has a decimal comma", excerpt(text).text);
        return error_hint(err, "Set '%s.decimal-separator' = ','.", format);
    }
    if (is_number_with(text, ',', STR("."))) {
        error_set(err, ERR_DATA, "\"%s\" has a point as a thousands separator", excerpt(text).text);
        return error_hint(err, "Set '%s.thousands-separator' = '.' and '%s.decimal-separator' = ','.", format, format);
    }
    if (style->decimal_separator == ',' && is_number_with(text, '.', STR(",")))
        return error_hint(err, "It has a decimal point, but '%s.decimal-separator' is a comma.", format);
    bool has_digit = false;
    for (size_t i = 0; i < text.len; i++) has_digit |= is_digit(text.data[i]);
    if (!has_digit || style->guessed) return false;
    return error_hint(err, "For numbers with units, brackets or the like, declare a STRING and convert it in a "
                           "computed column.");
}

/* 5.0 and 1e3 are whole numbers too, as data frames and spreadsheets write them. */
static NumberStatus parse_whole(Str text, const Type *type, int64_t *value, bool *whole) {
    NumberStatus status = parse_i64(text, value);
    if (status == NUMBER_MALFORMED) {
        Int128 wide = 0;
        status = parse_decimal(text, DECIMAL_MAX_PRECISION, 0, &wide, whole);
        *value = (int64_t)wide;
        if (*value != wide) return NUMBER_OUT_OF_RANGE;
    }
    int64_t max = type_integer_max(type);
    return status == NUMBER_OK && (*value > max || *value < -max - 1) ? NUMBER_OUT_OF_RANGE : status;
}

static NumberStatus parse_number(Str text, const Type *type, void *value, bool *exact) {
    switch (type->kind) {
    case TYPE_DOUBLE: return parse_f64(text, value);
    case TYPE_FLOAT: return parse_f32(text, value);
    case TYPE_DECIMAL: return parse_decimal(text, type->precision, type->scale, value, exact);
    default: return parse_whole(text, type, value, exact);
    }
}

static bool is_code(Str text) { return text.len > 1 && is_digit(text.data[1]) && text.data[0] == '0'; /* 007 */ }

static bool loses_digits(Str text, const Type *type, const double *value) {
    int64_t whole;
    if (type->kind != TYPE_DOUBLE || fabs(*value) < 0x1p53) return false;
    NumberStatus status = parse_i64(text, &whole);
    return status == NUMBER_OUT_OF_RANGE || (status == NUMBER_OK && (Int128)*value != whole);
}

static bool read_number(const CellStyle *style, const Type *type, Str text, void *value, Error *err) {
    char room[PLAIN_NUMBER_MAX];
    bool comma = style->decimal_separator == ',', exact = true;
    Str plain = text;
    NumberStatus status = comma ? NUMBER_MALFORMED : parse_number(text, type, value, &exact);
    if (status == NUMBER_MALFORMED &&
        spelling_plain_number(text, comma ? ',' : '.', style->thousands_separator, room, &plain))
        status = parse_number(plain, type, value, &exact);
    if (status == NUMBER_MALFORMED) return explain_number(style, type, text, err);
    if (status == NUMBER_OUT_OF_RANGE) return out_of_range(type, text, err);
    if (type_is_integer(type)) {
        /* In half of the world 1.000 is a thousand. */
        if (!style->decimal_separator && text.len > 4 && text.data[text.len - 4] == '.' &&
            is_number_with(text, ',', STR("."))) {
            error_set(err, ERR_DATA, "\"%s\" has either a fraction or a thousands separator", excerpt(text).text);
            return error_hint(err, "Set '%s.thousands-separator' = '.' or '%s.decimal-separator' = '.'.", style->format,
                              style->format);
        }
        if (!exact)
            return error_set(err, ERR_DATA, "\"%s\" has a fraction, which %s cannot hold", excerpt(text).text,
                             type_name(type).text);
    }
    if (style->guessed && (!exact || is_code(text) || loses_digits(plain, type, value)))
        return would_alter(type, text, err);
    return true;
}

static bool explain_date(const CellStyle *style, const Type *type, Str text, Spelling spelling, Error *err) {
    const char *format = style->format;
    double number;
    if (spelling == SPELLING_OPEN_ORDER) {
        error_set(err, ERR_DATA, "\"%s\" is in a spelling of dates where either the day or the month may come first",
                  excerpt(text).text);
        return error_hint(err, "Set '%s.date-order' to 'dmy' or 'mdy'.", format);
    }
    if (spelling == SPELLING_SHORT_YEAR) {
        error_set(err, ERR_DATA, "\"%s\" has a two-digit year, which leaves the date open", excerpt(text).text);
        return error_hint(err, "Give its spelling, as in '%s.timestamp-pattern' = 'dd/MM/yy HH:mm'.", format);
    }
    if (spelling == SPELLING_NO_SUCH_DAY) {
        error_set(err, ERR_DATA, "\"%s\" names a day that does not exist", excerpt(text).text);
        return cell_date_order(text) == DATE_ORDER_UNKNOWN
                   ? false
                   : error_hint(err, "It would with day and month the other way round; see '%s.date-order'.", format);
    }
    not_valid(type, text, err);
    if (parse_f64(text, &number) == NUMBER_OK)
        return error_hint(err, "For a count since 1970, declare a number and compute the time with TO_TIMESTAMP_LTZ. "
                               "If it is a spreadsheet's serial number, save the column as dates.");
    return error_hint(err, "Write it as 2026-03-02 08:00:00, or give its spelling in '%s.timestamp-pattern'.", format);
}

static bool fit_fraction(const CellStyle *style, const Type *type, Str text, const ParsedTime *time, Error *err) {
    if (time->fraction_digits > 6 && type->precision > 6) {
        error_set(err, ERR_DATA, "\"%s\" has digits past the microsecond, and weir holds six", excerpt(text).text);
        return error_hint(err, "Declare a precision of 6 to drop them, or STRING to keep them.");
    }
    if (style->guessed && MIN(time->fraction_digits, 6) > type->precision) return would_alter(type, text, err);
    return true;
}

static Timestamp moment_of(const CellStyle *style, const Type *type, const ParsedTime *time) {
    if (type->kind == TYPE_TIMESTAMP_LTZ) return parsed_instant(time, style->zone);
    return time->has_offset ? zone_to_local(style->zone, time->local - time->offset) : time->local;
}

static bool read_timestamp(const CellStyle *style, const Type *type, Str text, int64_t *value, Error *err) {
    ParsedTime time;
    Spelling spelling = spelling_timestamp(style, text, &time);
    if (spelling != SPELLING_OK) return explain_date(style, type, text, spelling, err);
    if (type->kind == TYPE_DATE) {
        if (floor_mod(time.local, MICROS_PER_DAY))
            return error_set(err, ERR_DATA, "\"%s\" has a time of day, which DATE cannot hold", excerpt(text).text);
        *value = floor_div(time.local, MICROS_PER_DAY);
        return true;
    }
    if (!fit_fraction(style, type, text, &time, err)) return false;
    Timestamp moment = moment_of(style, type, &time);
    if (!timestamp_in_range(moment)) return out_of_range(type, text, err);
    *value = time.fraction_digits > type->precision ? time_truncate(moment, type->precision) : moment;
    return true;
}

static bool read_time(const CellStyle *style, const Type *type, Str text, int64_t *value, Error *err) {
    ParsedTime time;
    if (!spelling_time_of_day(text, &time)) return not_valid(type, text, err);
    if (time.has_offset && time.offset)
        return error_set(err, ERR_DATA, "\"%s\" has an offset, which TIME cannot hold", excerpt(text).text);
    if (!fit_fraction(style, type, text, &time, err)) return false;
    *value = time_truncate(time.local, type->precision);
    return true;
}

static bool read_value(const CellStyle *style, Arena *arena, const Type *type, Str text, void *value, Error *err) {
    if (type->kind == TYPE_STRING) return read_string(text, value, err);
    if (type->kind == TYPE_BYTES) return read_bytes(arena, text, value, err);
    if (text.len && (is_space(text.data[0]) || is_space(text.data[text.len - 1]))) text = str_trim(text);
    if (type_is_number(type)) return read_number(style, type, text, value, err);
    switch (type->kind) {
    case TYPE_BOOLEAN: return read_boolean(text, value, err);
    case TYPE_TIME: return read_time(style, type, text, value, err);
    case TYPE_DATE:
    case TYPE_TIMESTAMP:
    case TYPE_TIMESTAMP_LTZ: return read_timestamp(style, type, text, value, err);
    case TYPE_INTERVAL:
    case TYPE_INTERVAL_MONTH:
        return error_set(err, ERR_UNSUPPORTED, "%s cannot be read from text", type_name(type).text);
    default: return not_valid(type, text, err);
    }
}

bool cell_read_plain(const CellStyle *style, const Type *type, Str text, void *value) {
    if (type->kind == TYPE_TIMESTAMP || type->kind == TYPE_TIMESTAMP_LTZ) {
        ParsedTime time;
        if (style->pattern || !parse_timestamp(text, &time) || time.fraction_digits > MIN(type->precision, 6))
            return false;
        *(Timestamp *)value = moment_of(style, type, &time);
        return timestamp_in_range(*(Timestamp *)value);
    }
    if (style->decimal_separator == ',' || (style->guessed && is_code(text))) return false;
    if (type->kind == TYPE_DOUBLE) return parse_f64(text, value) == NUMBER_OK && fabs(*(double *)value) < 0x1p53;
    return type->kind == TYPE_DECIMAL && !style->guessed &&
           parse_decimal(text, type->precision, type->scale, value, NULL) == NUMBER_OK;
}

bool cell_read(const CellStyle *style, Arena *arena, const Type *type, Str text, void *value, Error *err) {
    if (LIKELY(cell_read_plain(style, type, text, value) || read_value(style, arena, type, text, value, err)))
        return true;
    if (type_layout(type) != LAYOUT_STRUCT) memset(value, 0, layout_width(type_layout(type)));
    if (!style->guessed || type->kind == TYPE_STRING) return false;
    if (!err->hint[0])
        return error_hint(err, "That type was inferred from the first rows. Declare the columns with CREATE TABLE.");
    Error cause = *err;
    return error_hint(err, "%s Options and column types go in a CREATE TABLE.", cause.hint);
}

bool cell_append(const CellStyle *style, Arena *arena, Column *column, Str text, Error *err) {
    bool blank = !text.len || (is_space(text.data[0]) && !str_trim(text).len);
    if (blank && type_layout(column->type) != LAYOUT_STR) {
        column_append_null(arena, column);
        return true;
    }
    if (LIKELY(cell_read(style, arena, column->type, text, column_append(arena, column), err))) return true;
    column_truncate(column, column->len - 1);
    return false;
}

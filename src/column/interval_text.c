/* interval_text.c: the units of intervals, and the reading of their text. */
#include "column/interval_text.h"

const IntervalUnit interval_units[INTERVAL_UNIT_COUNT] = {
    [INTERVAL_YEAR] = {"YEAR|YEARS", "y|yr|yrs", 12, true},
    [INTERVAL_MONTH] = {"MONTH|MONTHS", "mon|mons", 1, true, '-'},
    [INTERVAL_DAY] = {"DAY|DAYS", "d", MICROS_PER_DAY},
    [INTERVAL_HOUR] = {"HOUR|HOURS", "h|hr|hrs", MICROS_PER_HOUR, false, ' '},
    [INTERVAL_MINUTE] = {"MINUTE|MINUTES", "m|min|mins", MICROS_PER_MINUTE, false, ':'},
    [INTERVAL_SECOND] = {"SECOND|SECONDS", "s|sec|secs", MICROS_PER_SECOND, false, ':'},
    [INTERVAL_QUARTER] = {"QUARTER|QUARTERS", "qtr", 3, true},
    [INTERVAL_WEEK] = {"WEEK|WEEKS", "w", 7 * MICROS_PER_DAY},
    [INTERVAL_MILLISECOND] = {"MILLISECOND|MILLISECONDS", "ms|msec|msecs", MICROS_PER_MILLI},
    [INTERVAL_MICROSECOND] = {"MICROSECOND|MICROSECONDS", "us|usec|usecs", 1},
};

IntervalUnitKind interval_find_unit(Str word, bool short_forms) {
    IntervalUnitKind unit = INTERVAL_YEAR;
    while (unit < INTERVAL_UNIT_COUNT && !choices_include(interval_units[unit].keywords, word) &&
           !(short_forms && choices_include(interval_units[unit].short_forms, word)))
        unit++;
    return unit;
}

static bool take(Str *rest, char c) {
    if (!rest->len || rest->data[0] != c) return false;
    *rest = str_from(*rest, 1);
    return true;
}

static int take_sign(Str *rest) {
    if (take(rest, '-')) return -1;
    take(rest, '+');
    return 1;
}

enum { BILLION = 1000000000 };

/* Reads a number in billionths. One too long to hold comes out as some other that is out of every range. */
static bool take_number(Str *rest, bool fraction_allowed, Int128 *billionths) {
    size_t i = 0;
    Int128 whole = 0;
    for (; i < rest->len && is_digit(rest->data[i]); i++) whole = MIN(whole * 10 + (rest->data[i] - '0'), INT64_MAX);
    bool found = i > 0;
    *billionths = whole * BILLION;
    if (fraction_allowed && i < rest->len && rest->data[i] == '.') {
        int64_t place = BILLION;
        for (i++; i < rest->len && is_digit(rest->data[i]); i++, found = true) {
            place /= 10;
            *billionths += (Int128)place * (rest->data[i] - '0');
        }
    }
    *rest = str_from(*rest, i);
    return found;
}

static void add(IntervalAmount *amount, IntervalUnitKind unit, Int128 billionths) {
    Int128 value =
        billionths / BILLION * interval_units[unit].size + billionths % BILLION * interval_units[unit].size / BILLION;
    *(interval_units[unit].months ? &amount->months : &amount->micros) += value;
    *(interval_units[unit].months ? &amount->has_months : &amount->has_micros) = true;
}

/* False for a fraction of a month. */
static bool add_whole(IntervalAmount *amount, IntervalUnitKind unit, Int128 billionths) {
    add(amount, unit, billionths);
    return !interval_units[unit].months || billionths * interval_units[unit].size % BILLION == 0;
}

static bool take_fields(Str *rest, IntervalQualifier qualifier, IntervalAmount *amount) {
    int sign = take_sign(rest);
    for (IntervalUnitKind unit = qualifier.first; unit <= qualifier.last; unit++) {
        bool leading = unit == qualifier.first;
        Int128 number = 0;
        if (!leading && !take(rest, interval_units[unit].separator)) return false;
        if (!take_number(rest, unit == INTERVAL_SECOND, &number)) return false;
        if (!leading && number / BILLION >= interval_units[unit - 1].size / interval_units[unit].size) return false;
        add(amount, unit, sign * number);
    }
    return true;
}

static bool is_letter(char c) { return (c | 0x20) >= 'a' && (c | 0x20) <= 'z'; }

/* One part of PostgreSQL's form: "5 seconds", "1.5h" or, at the end, "02:30[:00]". */
static bool take_part(Str *rest, IntervalAmount *amount) {
    Str start = *rest;
    int sign = take_sign(rest);
    Int128 number = 0;
    if (!take_number(rest, true, &number)) return false;
    if (take(rest, ':')) {
        IntervalUnitKind last = memchr(rest->data, ':', rest->len) ? INTERVAL_SECOND : INTERVAL_MINUTE;
        *rest = start;
        return take_fields(rest, (IntervalQualifier){INTERVAL_HOUR, last}, amount) && !rest->len;
    }
    *rest = str_trim(*rest);
    size_t len = 0;
    while (len < rest->len && is_letter(rest->data[len])) len++;
    IntervalUnitKind unit = interval_find_unit(str_slice(*rest, 0, len), true);
    if (unit == INTERVAL_UNIT_COUNT || !add_whole(amount, unit, sign * number)) return false;
    *rest = str_trim(str_from(*rest, len));
    return true;
}

bool interval_names_units(Str text) {
    for (size_t i = 0; i < text.len; i++)
        if (is_letter(text.data[i])) return true;
    return false;
}

/* ISO 8601, after the P: 1Y2M, or 3DT4H5M6.5S. */
static bool read_designated(Str rest, IntervalAmount *amount) {
    static const IntervalUnitKind designated[] = {INTERVAL_YEAR, INTERVAL_MONTH,  INTERVAL_WEEK,  INTERVAL_DAY,
                                                  INTERVAL_HOUR, INTERVAL_MINUTE, INTERVAL_SECOND};
    static const char letters[] = "YMWDHMS";
    size_t next = 0, end = 4;
    do {
        if (end == 4 && take(&rest, 'T')) next = 4, end = COUNT_OF(designated);
        int sign = take_sign(&rest);
        Int128 number = 0;
        if (!take_number(&rest, true, &number)) return false;
        while (next < end && !take(&rest, letters[next])) next++;
        if (next == end || !add_whole(amount, designated[next++], sign * number)) return false;
    } while (rest.len);
    return true;
}

bool interval_read_parts(Str text, IntervalAmount *amount) {
    Str rest = str_trim(text);
    if (take(&rest, 'P')) return read_designated(rest, amount);
    take(&rest, '@');
    bool ago = str_ends_with(rest, STR(" ago"));
    rest = str_trim(str_slice(rest, 0, rest.len - (ago ? 4 : 0)));
    do {
        if (!take_part(&rest, amount)) return false;
    } while (rest.len);
    if (ago) amount->months = -amount->months, amount->micros = -amount->micros;
    return true;
}

bool interval_read_fields(Str text, IntervalQualifier qualifier, IntervalAmount *amount) {
    text = str_trim(text);
    return take_fields(&text, qualifier, amount) && !text.len;
}

bool interval_read_any(Str text, IntervalAmount *amount) {
    static const IntervalQualifier bare[] = {{INTERVAL_SECOND, INTERVAL_SECOND},
                                             {INTERVAL_YEAR, INTERVAL_MONTH},
                                             {INTERVAL_DAY, INTERVAL_SECOND},
                                             {INTERVAL_DAY, INTERVAL_MINUTE}};
    bool found = interval_read_parts(text, amount);
    for (size_t i = 0; !found && i < COUNT_OF(bare); i++) {
        *amount = (IntervalAmount){0};
        found = interval_read_fields(text, bare[i], amount);
    }
    return found;
}

bool interval_value(IntervalAmount amount, int64_t *out) {
    Int128 value = amount.has_months ? amount.months : amount.micros;
    Int128 limit = amount.has_months ? INTERVAL_MAX_YEARS * 12 : TIMESTAMP_MAX - TIMESTAMP_MIN;
    *out = (int64_t)value;
    return value <= limit && value >= -limit;
}

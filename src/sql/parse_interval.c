/* parse_interval.c: intervals, as the standard writes them (INTERVAL '1 02:30' DAY TO MINUTE) and as PostgreSQL does
 * (interval '1 day 2 hours'). A field's declared precision is not a limit: INTERVAL '100' SECOND is fine. */
#include "base/calendar.h"
#include "sql/grammar.h"
#include "sql/parser.h"

typedef enum { YEAR, MONTH, DAY, HOUR, MINUTE, SECOND, QUARTER, WEEK, MILLISECOND, MICROSECOND, UNIT_COUNT } UnitKind;

typedef struct {
    const char *keywords;    /* singular, then plural */
    const char *short_forms; /* only inside the quotes */
    int64_t size;
    bool months;    /* `size` is in months, not microseconds */
    char separator; /* before this field, when it is not the first */
} Unit;

static const Unit units[UNIT_COUNT] = {
    [YEAR] = {"YEAR|YEARS", "y|yr|yrs", 12, true},
    [MONTH] = {"MONTH|MONTHS", "mon|mons", 1, true, '-'},
    [DAY] = {"DAY|DAYS", "d", MICROS_PER_DAY},
    [HOUR] = {"HOUR|HOURS", "h|hr|hrs", MICROS_PER_HOUR, false, ' '},
    [MINUTE] = {"MINUTE|MINUTES", "m|min|mins", MICROS_PER_MINUTE, false, ':'},
    [SECOND] = {"SECOND|SECONDS", "s|sec|secs", MICROS_PER_SECOND, false, ':'},
    [QUARTER] = {"QUARTER|QUARTERS", "qtr", 3, true},
    [WEEK] = {"WEEK|WEEKS", "w", 7 * MICROS_PER_DAY},
    [MILLISECOND] = {"MILLISECOND|MILLISECONDS", "ms|msec|msecs", MICROS_PER_MILLI},
    [MICROSECOND] = {"MICROSECOND|MICROSECONDS", "us|usec|usecs", 1},
};

enum { MAX_YEARS = 10000 };

typedef struct {
    UnitKind first, last;
} Qualifier;

/* Wide, so that no literal can overflow before its range is checked. */
typedef struct {
    Int128 micros, months;
    bool has_micros, has_months;
} Amount;

static bool names_include(const char *names, Str word) {
    Str rest = str_of(names);
    for (Str name; str_next_part(&rest, '|', &name);)
        if (str_equal_nocase(name, word)) return true;
    return false;
}

static UnitKind find_unit(Str word, bool short_forms) {
    UnitKind unit = YEAR;
    while (unit < UNIT_COUNT && !names_include(units[unit].keywords, word) &&
           !(short_forms && names_include(units[unit].short_forms, word)))
        unit++;
    return unit;
}

static bool ahead_is_unit(const Parser *p, size_t ahead) {
    return peek(p, ahead)->kind == TOKEN_WORD && find_unit(token_text(p, peek(p, ahead)), false) < UNIT_COUNT;
}

static UnitKind parse_unit(Parser *p) {
    UnitKind unit = YEAR;
    while (unit < UNIT_COUNT && consume_one_of(p, units[unit].keywords) < 0) unit++;
    if (unit == UNIT_COUNT) {
        fail_expected(p, "a unit such as SECOND, MINUTE, HOUR or DAY");
        return SECOND;
    }
    if (consume(p, "(")) {
        parse_count(p, "a precision", 0, 10);
        if (unit == SECOND && consume(p, ",")) parse_count(p, "a precision", 0, 9);
        expect(p, ")");
    }
    return unit;
}

static Qualifier parse_qualifier(Parser *p) {
    Span start = here(p);
    UnitKind first = parse_unit(p);
    if (!ahead_is_unit(p, 1) || !consume(p, "TO")) return (Qualifier){first, first};
    UnitKind last = parse_unit(p);
    if (first < last && last <= SECOND && units[first].months == units[last].months) return (Qualifier){first, last};
    fail_at(p, ERR_SYNTAX, since(p, start),
            "an interval runs from YEAR to MONTH, or from a larger to a smaller of DAY, HOUR, MINUTE and SECOND");
    return (Qualifier){first, first};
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

static void add(Amount *amount, UnitKind unit, Int128 billionths) {
    Int128 value = billionths / BILLION * units[unit].size + billionths % BILLION * units[unit].size / BILLION;
    *(units[unit].months ? &amount->months : &amount->micros) += value;
    *(units[unit].months ? &amount->has_months : &amount->has_micros) = true;
}

/* False for a fraction of a month. */
static bool add_whole(Amount *amount, UnitKind unit, Int128 billionths) {
    add(amount, unit, billionths);
    return !units[unit].months || billionths * units[unit].size % BILLION == 0;
}

static bool take_fields(Str *rest, Qualifier qualifier, Amount *amount) {
    int sign = take_sign(rest);
    for (UnitKind unit = qualifier.first; unit <= qualifier.last; unit++) {
        bool leading = unit == qualifier.first;
        Int128 number = 0;
        if (!leading && !take(rest, units[unit].separator)) return false;
        if (!take_number(rest, unit == SECOND, &number)) return false;
        if (!leading && number / BILLION >= units[unit - 1].size / units[unit].size) return false;
        add(amount, unit, sign * number);
    }
    return true;
}

static bool is_letter(char c) { return (c | 0x20) >= 'a' && (c | 0x20) <= 'z'; }

/* One part of PostgreSQL's form: "5 seconds", "1.5h" or, at the end, "02:30[:00]". */
static bool take_part(Str *rest, Amount *amount) {
    Str start = *rest;
    int sign = take_sign(rest);
    Int128 number = 0;
    if (!take_number(rest, true, &number)) return false;
    if (take(rest, ':')) {
        UnitKind last = memchr(rest->data, ':', rest->len) ? SECOND : MINUTE;
        *rest = start;
        return take_fields(rest, (Qualifier){HOUR, last}, amount) && !rest->len;
    }
    *rest = str_trim(*rest);
    size_t len = 0;
    while (len < rest->len && is_letter(rest->data[len])) len++;
    UnitKind unit = find_unit(str_slice(*rest, 0, len), true);
    if (unit == UNIT_COUNT || !add_whole(amount, unit, sign * number)) return false;
    *rest = str_trim(str_from(*rest, len));
    return true;
}

static bool names_own_units(Str text) {
    for (size_t i = 0; i < text.len; i++)
        if (is_letter(text.data[i])) return true;
    return false;
}

/* ISO 8601, after the P: 1Y2M, or 3DT4H5M6.5S. */
static bool read_designated(Str rest, Amount *amount) {
    static const UnitKind designated[] = {YEAR, MONTH, WEEK, DAY, HOUR, MINUTE, SECOND};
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

static bool read_spelt(Str text, Amount *amount) {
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

static Amount read_parts(Parser *p, AstName quoted) {
    Amount amount = {0};
    if (!read_spelt(quoted.text, &amount))
        fail_at(p, ERR_SYNTAX, quoted.position, "'%s' is not an interval such as '5 seconds' or '1 hour 30 minutes'",
                excerpt(quoted.text).text);
    return amount;
}

bool sql_read_interval(Str text, Int128 *months, Int128 *micros) {
    static const Qualifier bare[] = {{SECOND, SECOND}, {YEAR, MONTH}, {DAY, SECOND}, {DAY, MINUTE}};
    Amount amount = {0};
    bool found = read_spelt(text, &amount);
    for (size_t i = 0; !found && i < COUNT_OF(bare); i++) {
        Str rest = str_trim(text);
        amount = (Amount){0};
        found = take_fields(&rest, bare[i], &amount) && !rest.len;
    }
    *months = amount.months;
    *micros = amount.micros;
    return found;
}

static Amount read_fields(Parser *p, AstName quoted, Qualifier qualifier) {
    Amount amount = {0};
    Str rest = str_trim(quoted.text);
    if (take_fields(&rest, qualifier, &amount) && !rest.len) return amount;
    Buf example = {.arena = p->arena};
    buf_puts(&example, "5");
    for (UnitKind unit = qualifier.first + 1; unit <= qualifier.last; unit++)
        buf_printf(&example, "%c05", units[unit].separator);
    fail_at(p, ERR_SYNTAX, quoted.position, "'%s' does not fit the interval's unit, which takes a value like '%s'",
            excerpt(quoted.text).text, buf_cstr(&example));
    return amount;
}

static AstExpr *new_interval(Parser *p, Amount amount, int sign, Span start) {
    AstExpr *literal = new_expr(p, AST_TEMPORAL, start);
    Int128 value = amount.has_months ? amount.months : amount.micros;
    Int128 limit = amount.has_months ? MAX_YEARS * 12 : TIMESTAMP_MAX - TIMESTAMP_MIN;
    if (amount.has_months && amount.has_micros)
        fail_with_hint(p, ERR_UNSUPPORTED, literal->position,
                       "an interval that mixes months with days or less is not supported",
                       "Add two intervals, one after the other.");
    if (value > limit || value < -limit)
        fail_at(p, ERR_SYNTAX, literal->position, "an interval cannot be longer than %d years", MAX_YEARS);
    literal->type = amount.has_months ? &type_interval_month : &type_interval;
    literal->value = p->failed ? 0 : sign * (int64_t)value;
    return literal;
}

static bool at_literal_value(const Parser *p, size_t ahead) {
    if (ahead_is(p, ahead, "-") || ahead_is(p, ahead, "+"))
        ahead++;
    else if (peek(p, ahead)->kind == TOKEN_NUMBER)
        return true;
    return ahead_is_string(p, ahead) || (peek(p, ahead)->kind == TOKEN_NUMBER && ahead_is_unit(p, ahead + 1));
}

/* Otherwise "interval" is a column. */
bool at_interval(const Parser *p) {
    return ahead_is(p, 0, "INTERVAL") &&
           (at_literal_value(p, 1) || ahead_is(p, 1, "(") || (ahead_is_name(p, 1) && ahead_is_unit(p, 2)));
}

AstExpr *parse_interval_literal(Parser *p) {
    Span start = here(p);
    expect(p, "INTERVAL");
    int sign = consume_one_of(p, "-|+") == 0 ? -1 : 1;
    if (peek(p, 0)->kind == TOKEN_NUMBER) {
        const Token *token = advance(p);
        AstName number = {token_text(p, token), token->position};
        return new_interval(p, read_fields(p, number, parse_qualifier(p)), sign, start);
    }
    AstName quoted = parse_string(p, "the interval's length in single quotes");
    bool clock = memchr(quoted.text.data, ':', quoted.text.len) && !ahead_is_unit(p, 0);
    if (clock || names_own_units(quoted.text)) return new_interval(p, read_parts(p, quoted), sign, start);
    return new_interval(p, read_fields(p, quoted, parse_qualifier(p)), sign, start);
}

/* INTERVAL n MINUTE, for a column or an expression in parentheses, is n * INTERVAL '1' MINUTE. */
AstExpr *parse_interval(Parser *p) {
    if (at_literal_value(p, 1)) return parse_interval_literal(p);
    Span start = advance(p)->position;
    AstExpr *count = parse_value(p);
    Amount one = {0};
    add(&one, parse_unit(p), BILLION);
    return new_call(p, "*", start, count, new_interval(p, one, 1, start));
}

const Type *parse_interval_type(Parser *p) {
    return ahead_is_unit(p, 0) && units[parse_qualifier(p).first].months ? &type_interval_month : &type_interval;
}

/* parse_interval.c: intervals, as the standard writes them (INTERVAL '1 02:30' DAY TO MINUTE) and as PostgreSQL does
 * (interval '1 day 2 hours'). A field's declared precision is not a limit: INTERVAL '100' SECOND is fine. */
#include "column/interval_text.h"
#include "sql/grammar.h"
#include "sql/parser.h"

static bool ahead_is_unit(const Parser *p, size_t ahead) {
    return peek(p, ahead)->kind == TOKEN_WORD &&
           interval_find_unit(token_text(p, peek(p, ahead)), false) < INTERVAL_UNIT_COUNT;
}

static IntervalUnitKind parse_unit(Parser *p) {
    IntervalUnitKind unit = INTERVAL_YEAR;
    while (unit < INTERVAL_UNIT_COUNT && consume_one_of(p, interval_units[unit].keywords) < 0) unit++;
    if (unit == INTERVAL_UNIT_COUNT) {
        fail_expected(p, "a unit such as SECOND, MINUTE, HOUR or DAY");
        return INTERVAL_SECOND;
    }
    if (consume(p, "(")) {
        parse_count(p, "a precision", 0, 10);
        if (unit == INTERVAL_SECOND && consume(p, ",")) parse_count(p, "a precision", 0, 9);
        expect(p, ")");
    }
    return unit;
}

static IntervalQualifier parse_qualifier(Parser *p) {
    Span start = here(p);
    IntervalUnitKind first = parse_unit(p);
    if (!ahead_is_unit(p, 1) || !consume(p, "TO")) return (IntervalQualifier){first, first};
    IntervalUnitKind last = parse_unit(p);
    if (first < last && last <= INTERVAL_SECOND && interval_units[first].months == interval_units[last].months)
        return (IntervalQualifier){first, last};
    fail_at(p, ERR_SYNTAX, since(p, start),
            "an interval runs from YEAR to MONTH, or from a larger to a smaller of DAY, HOUR, MINUTE and SECOND");
    return (IntervalQualifier){first, first};
}

static IntervalAmount read_parts(Parser *p, AstName quoted) {
    IntervalAmount amount = {0};
    if (!interval_read_parts(quoted.text, &amount))
        fail_at(p, ERR_SYNTAX, quoted.position, "'%s' is not an interval such as '5 seconds' or '1 hour 30 minutes'",
                excerpt(quoted.text).text);
    return amount;
}

bool sql_read_interval(Str text, Int128 *months, Int128 *micros) {
    IntervalAmount amount = {0};
    bool found = interval_read_any(text, &amount);
    *months = amount.months;
    *micros = amount.micros;
    return found;
}

static IntervalAmount read_fields(Parser *p, AstName quoted, IntervalQualifier qualifier) {
    IntervalAmount amount = {0};
    if (interval_read_fields(quoted.text, qualifier, &amount)) return amount;
    Buf example = {.arena = p->arena};
    buf_puts(&example, "5");
    for (IntervalUnitKind unit = qualifier.first + 1; unit <= qualifier.last; unit++)
        buf_printf(&example, "%c05", interval_units[unit].separator);
    fail_at(p, ERR_SYNTAX, quoted.position, "'%s' does not fit the interval's unit, which takes a value like '%s'",
            excerpt(quoted.text).text, buf_cstr(&example));
    return amount;
}

static AstExpr *new_interval(Parser *p, IntervalAmount amount, int sign, Span start) {
    AstExpr *literal = new_expr(p, AST_TEMPORAL, start);
    if (amount.has_months && amount.has_micros)
        fail_with_hint(p, ERR_UNSUPPORTED, literal->position,
                       "an interval that mixes months with days or less is not supported",
                       "Add two intervals, one after the other.");
    if (!interval_value(amount, &literal->value))
        fail_at(p, ERR_SYNTAX, literal->position, "an interval cannot be longer than %d years", INTERVAL_MAX_YEARS);
    literal->type = amount.has_months ? &type_interval_month : &type_interval;
    literal->value = p->failed ? 0 : sign * literal->value;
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
    if (clock || interval_names_units(quoted.text)) return new_interval(p, read_parts(p, quoted), sign, start);
    return new_interval(p, read_fields(p, quoted, parse_qualifier(p)), sign, start);
}

/* INTERVAL n MINUTE, for a column or an expression in parentheses, is n * INTERVAL '1' MINUTE. */
AstExpr *parse_interval(Parser *p) {
    if (at_literal_value(p, 1)) return parse_interval_literal(p);
    Span start = advance(p)->position;
    AstExpr *count = parse_value(p);
    IntervalUnitKind unit = parse_unit(p);
    IntervalAmount one = {0};
    interval_read_fields(STR("1"), (IntervalQualifier){unit, unit}, &one);
    return new_call(p, "*", start, count, new_interval(p, one, 1, start));
}

const Type *parse_interval_type(Parser *p) {
    return ahead_is_unit(p, 0) && interval_units[parse_qualifier(p).first].months ? &type_interval_month
                                                                                  : &type_interval;
}

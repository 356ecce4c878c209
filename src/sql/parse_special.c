/* parse_special.c: the standard's functions that have keywords between their arguments. Each rule starts after "("
 * and stops before ")". */
#include "sql/grammar.h"

static AstExpr *parse_time_unit(Parser *p) {
    static const char units[] = "MILLENNIUM|CENTURY|DECADE|YEAR|ISOYEAR|QUARTER|MONTH|WEEK|DAY|DOW|ISODOW|DOY|HOUR|"
                                "MINUTE|SECOND|MILLISECOND|MICROSECOND|NANOSECOND|EPOCH";
    int unit = consume_one_of(p, units);
    if (unit >= 0) return new_keyword(p, units, unit);
    unit = consume_one_of(p, "DAYOFWEEK|DAYOFYEAR");
    if (unit >= 0) return new_keyword(p, "DOW|DOY", unit);

    /* Also in the plural, in quotes, or as ODBC spells it. */
    Str word = peek(p, 0)->kind == TOKEN_STRING ? unquote(p, peek(p, 0)) : token_text(p, peek(p, 0));
    if (word.len > 8 && str_equal_nocase(str_slice(word, 0, 8), STR("SQL_TSI_"))) word = str_from(word, 8);
    if (word.len && (word.data[word.len - 1] | 0x20) == 's') word.len--;
    Str rest = str_of(units), name;
    for (unit = 0; str_next_part(&rest, '|', &name); unit++) {
        if (!str_equal_nocase(name, word)) continue;
        advance(p);
        return new_keyword(p, units, unit);
    }
    fail_expected(p, "a unit such as SECOND, HOUR, DAY or MONTH");
    return new_keyword(p, units, 0);
}

static void add_argument(Parser *p, AstExpr *call) { push_expr(p, &call->args, parse_expr(p)); }

static void add_argument_after(Parser *p, AstExpr *call, const char *keywords) {
    expect_one_of(p, keywords);
    add_argument(p, call);
}

static void add_optional_argument(Parser *p, AstExpr *call, const char *keywords) {
    if (consume_one_of(p, keywords) >= 0) add_argument(p, call);
}

static void parse_cast(Parser *p, AstExpr *call) {
    call->kind = str_equal(call->text, STR("cast")) ? AST_CAST : AST_TRY_CAST;
    add_argument(p, call);
    expect(p, "AS");
    call->type = parse_type(p, NULL);
}

static void parse_date(Parser *p, AstExpr *call) {
    call->kind = AST_CAST;
    call->type = &type_date;
    add_argument(p, call);
}

static void parse_substring(Parser *p, AstExpr *call) {
    add_argument(p, call);
    add_argument_after(p, call, "FROM|,");
    add_optional_argument(p, call, "FOR|,");
}

static void parse_position(Parser *p, AstExpr *call) {
    push_expr(p, &call->args, parse_value(p));
    add_argument_after(p, call, "IN|,");
    add_optional_argument(p, call, "FROM|,");
}

static void parse_overlay(Parser *p, AstExpr *call) {
    add_argument(p, call);
    add_argument_after(p, call, "PLACING|,");
    add_argument_after(p, call, "FROM|,");
    add_optional_argument(p, call, "FOR|,");
}

static void parse_trim(Parser *p, AstExpr *call) {
    static const char *const names[] = {"btrim", "ltrim", "rtrim"};
    int side = ahead_is(p, 1, ")") ? -1 : consume_one_of(p, "BOTH|LEADING|TRAILING");
    call->text = str_of(names[MAX(side, 0)]);
    AstExpr *first = ahead_is(p, 0, "FROM") ? NULL : parse_expr(p);
    if (consume(p, "FROM")) add_argument(p, call);
    if (first) push_expr(p, &call->args, first);
    if (call->args.count == 1) add_optional_argument(p, call, ",");
}

static void parse_extract(Parser *p, AstExpr *call) {
    push_expr(p, &call->args, parse_time_unit(p));
    add_argument_after(p, call, "FROM");
}

static void parse_rounding(Parser *p, AstExpr *call) {
    add_argument(p, call);
    if (consume(p, "TO")) push_expr(p, &call->args, parse_time_unit(p));
}

static void parse_unit_and_two(Parser *p, AstExpr *call) {
    push_expr(p, &call->args, parse_time_unit(p));
    add_argument_after(p, call, ",");
    add_argument_after(p, call, ",");
}

AstExpr *parse_special_call(Parser *p) {
    static const struct {
        const char *keyword, *name;
        void (*parse_arguments)(Parser *p, AstExpr *call);
    } forms[] = {
        {"CAST", "cast", parse_cast},
        {"TRY_CAST", "try_cast", parse_cast},
        {"DATE", "cast", parse_date},
        {"SUBSTRING", "substring", parse_substring},
        {"POSITION", "position", parse_position},
        {"OVERLAY", "overlay", parse_overlay},
        {"TRIM", "btrim", parse_trim},
        {"EXTRACT", "extract", parse_extract},
        {"FLOOR", "floor", parse_rounding},
        {"CEIL", "ceil", parse_rounding},
        {"CEILING", "ceil", parse_rounding},
        {"TIMESTAMPADD", "timestampadd", parse_unit_and_two},
        {"TIMESTAMPDIFF", "timestampdiff", parse_unit_and_two},
    };
    Span start = here(p);
    for (size_t i = 0; i < COUNT_OF(forms); i++) {
        if (!consume(p, forms[i].keyword)) continue;
        AstExpr *call = new_call(p, forms[i].name, start, NULL, NULL);
        expect(p, "(");
        forms[i].parse_arguments(p, call);
        expect(p, ")");
        return finish_expr(p, call);
    }
    return NULL;
}

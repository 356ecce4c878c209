/* parse_postgres.c: the parts of an expression that only PostgreSQL has: ::, ~, the schema pg_catalog and others. */
#include "sql/grammar.h"

enum { OPEN_SCALE = 18 }; /* of a NUMERIC whose value brings no scale of its own */

void skip_pg_catalog(Parser *p) {
    if (ahead_is(p, 0, "pg_catalog .") && peek(p, 2)->kind == TOKEN_WORD) p->at += 2;
}

/* Flink has no ::, so a name without a precision can mean there what it does in PostgreSQL. */
AstExpr *parse_cast_suffix(Parser *p, AstExpr *value, Span start) {
    skip_pg_catalog(p);
    bool bare = !ahead_is(p, 1, "(") && !ahead_is(p, 1, "[") && !ahead_is(p, 1, "ARRAY");
    if (bare && consume(p, "FLOAT")) return new_cast(p, value, &type_double, start);
    if (bare && consume_one_of(p, "NUMERIC|DECIMAL") >= 0) {
        AstExpr *cast = new_cast(p, value, type_decimal(p->arena, DECIMAL_MAX_PRECISION, OPEN_SCALE), start);
        cast->value = true;
        return cast;
    }
    if (bare && value->kind == AST_STRING && str_starts_with(value->text, STR("\\x")) && consume(p, "BYTEA"))
        return new_bytes(p, str_from(value->text, 2), value->position);
    AstExpr *cast = new_cast(p, value, parse_type(p, NULL), start);
    cast->value = type_is_integer(cast->type);
    return cast;
}

void refuse_postgres_operator(Parser *p) {
    refuse_any(p, "COLLATE|ISNULL|NOTNULL");
    if (ahead_is(p, 0, "- >"))
        fail_with_hint(p, ERR_UNSUPPORTED, here(p), "the operators -> and ->> are not supported",
                       "Write JSON_VALUE(text, '$.name'), or JSON_QUERY for an object or an array.");
    if (ahead_is(p, 0, "^"))
        fail_with_hint(p, ERR_UNSUPPORTED, here(p), "the operator ^ is not supported", "Write POWER(a, b).");
}

/* PERCENTILE_CONT(fraction) WITHIN GROUP (ORDER BY value) is PERCENTILE(value, fraction). */
void rewrite_percentile_cont(Parser *p, AstExpr *call) {
    if (!str_equal_nocase(call->text, STR("percentile_cont"))) return;
    AstOrder order = call->call.order;
    if (call->args.count != 1 || order.count != 1 || order.items[0].descending) {
        fail_with_hint(p, ERR_UNSUPPORTED, since(p, call->position), "this form of PERCENTILE_CONT is not supported",
                       "Write PERCENTILE_CONT(fraction) WITHIN GROUP (ORDER BY value), without DESC.");
        return;
    }
    push_expr(p, &call->args, call->args.items[0]);
    call->args.items[0] = order.items[0].expr;
    call->text = STR("percentile");
    call->call.order = (AstOrder){0};
}

AstExpr *parse_regex_match(Parser *p, AstExpr *text, Span start) {
    int choice = consume_one_of(p, "~|!~|~*|!~*");
    if (choice < 0) return NULL;
    AstExpr *pattern = parse_value(p);
    if (choice >= 2) {
        AstExpr *any_case = new_expr(p, AST_STRING, pattern->position);
        any_case->text = STR("(?i)");
        pattern = new_call(p, "||", pattern->position, any_case, pattern);
    }
    AstExpr *match = new_call(p, "~", start, text, pattern);
    return choice % 2 ? new_call(p, "not", start, match, NULL) : match;
}

/* parse_expr.c: operators, by precedence climbing. */
#include "sql/grammar.h"

/* Flink's order, in which || binds as tightly as *. */
typedef enum {
    LEVEL_OR,
    LEVEL_AND,
    LEVEL_NOT,
    LEVEL_IS,
    LEVEL_COMPARISON,
    LEVEL_PREDICATE, /* BETWEEN, IN, LIKE */
    LEVEL_SUM,
    LEVEL_PRODUCT,
    LEVEL_ZONE, /* AT TIME ZONE */
    LEVEL_SIGN,
} Level;

typedef struct {
    const char *symbol, *name;
    Level level;
} Operator;

static const Operator operators[] = {
    {"=", "=", LEVEL_COMPARISON},   {"<>", "<>", LEVEL_COMPARISON}, {"!=", "<>", LEVEL_COMPARISON},
    {"<", "<", LEVEL_COMPARISON},   {"<=", "<=", LEVEL_COMPARISON}, {">", ">", LEVEL_COMPARISON},
    {">=", ">=", LEVEL_COMPARISON}, {"+", "+", LEVEL_SUM},          {"-", "-", LEVEL_SUM},
    {"*", "*", LEVEL_PRODUCT},      {"/", "/", LEVEL_PRODUCT},      {"%", "%", LEVEL_PRODUCT},
    {"||", "||", LEVEL_PRODUCT},
};

static AstExpr *parse_level(Parser *p, Level least);

static AstExpr *negate_if(Parser *p, bool negated, AstExpr *expr) {
    finish_expr(p, expr);
    return negated ? new_call(p, "not", expr->position, expr, NULL) : expr;
}

static AstExpr *parse_in_query(Parser *p, AstExpr *left, Span start) {
    AstExpr *in = new_expr(p, AST_IN_QUERY, start);
    push_expr(p, &in->args, left);
    in->query = parse_subquery(p);
    return in;
}

static AstExpr *parse_in(Parser *p, AstExpr *left, Span start) {
    if (peek(p, 0)->opens_query) return parse_in_query(p, left, start);
    AstExpr *in = new_call(p, "in", start, left, NULL);
    expect(p, "(");
    do push_expr(p, &in->args, parse_expr(p));
    while (consume(p, ","));
    expect_list_end(p, ")");
    return in;
}

static AstExpr *parse_between(Parser *p, AstExpr *left, Span start) {
    const char *name = consume_one_of(p, "SYMMETRIC|ASYMMETRIC") == 0 ? "between symmetric" : "between";
    AstExpr *between = new_call(p, name, start, left, parse_value(p));
    expect(p, "AND");
    push_expr(p, &between->args, parse_value(p));
    return between;
}

static AstExpr *parse_like(Parser *p, const char *name, AstExpr *left, Span start) {
    AstExpr *like = new_call(p, name, start, left, parse_value(p));
    if (consume(p, "ESCAPE")) push_expr(p, &like->args, parse_value(p));
    return like;
}

static AstExpr *parse_overlaps(Parser *p, AstExpr *left, Span start) {
    AstExpr *periods[] = {left, parse_value(p)};
    AstExpr *overlaps = new_call(p, "overlaps", start, NULL, NULL);
    for (size_t i = 0; i < COUNT_OF(periods); i++) {
        const AstExpr *period = periods[i];
        if (period->kind != AST_CALL || !str_equal_nocase(period->text, STR("row")) || period->args.count != 2)
            fail_at(p, ERR_SYNTAX, period->position, "OVERLAPS takes (start, end) or (start, interval) on each side");
        for (size_t j = 0; j < period->args.count; j++) push_expr(p, &overlaps->args, period->args.items[j]);
    }
    return overlaps;
}

static AstExpr *parse_predicate(Parser *p, AstExpr *left, Span start) {
    static const char *const like_names[] = {"like", "ilike", "similar to"};
    if (peek(p, 0)->kind != TOKEN_WORD) return parse_regex_match(p, left, start);
    if (consume(p, "OVERLAPS")) return parse_overlaps(p, left, start);
    bool negated = !ahead_is(p, 0, "NOT NULL") && consume(p, "NOT");
    if (consume(p, "IN")) return negate_if(p, negated, parse_in(p, left, start));
    if (consume(p, "BETWEEN")) return negate_if(p, negated, parse_between(p, left, start));
    int like = consume_one_of(p, "LIKE|ILIKE|SIMILAR TO");
    if (like >= 0) return negate_if(p, negated, parse_like(p, like_names[like], left, start));
    if (negated) fail_expected(p, "IN, BETWEEN, LIKE or SIMILAR TO");
    return NULL;
}

static AstExpr *parse_is(Parser *p, AstExpr *left, Span start) {
    static const char *const names[][2] = {
        {"is null", "is not null"},
        {"is true", "is not true"},
        {"is false", "is not false"},
        {"is null", "is not null"},
    };
    static const char shapes[] = "VALUE|SCALAR|ARRAY|OBJECT";
    bool negated = consume(p, "NOT");
    if (consume(p, "DISTINCT")) {
        expect(p, "FROM");
        AstExpr *right = parse_level(p, LEVEL_PREDICATE);
        return new_call(p, negated ? "is not distinct from" : "is distinct from", start, left, right);
    }
    if (consume(p, "JSON")) {
        int shape = consume_one_of(p, shapes);
        return negate_if(p, negated, new_call(p, "is json", start, left, new_keyword(p, shapes, MAX(shape, 0))));
    }
    int test = consume_one_of(p, "NULL|TRUE|FALSE|UNKNOWN");
    if (test < 0) fail_expected(p, "NULL, TRUE, FALSE, UNKNOWN, DISTINCT FROM or JSON");
    return new_call(p, names[MAX(test, 0)][negated], start, left, NULL);
}

static const char *opposite_of(const char *comparison) {
    static const char *const pairs[] = {"=", "<>", "<", ">=", ">", "<="};
    size_t i = 0;
    while (i + 1 < COUNT_OF(pairs) && strcmp(pairs[i], comparison) != 0) i++;
    return pairs[i ^ 1];
}

/* The elements of a written array are a list for IN, where each string or parameter can take the operand's type. */
static AstExpr *parse_any_element(Parser *p, const char *comparison, AstExpr *left, Span start) {
    expect(p, "(");
    AstExpr *array = parse_expr(p);
    expect(p, ")");
    bool written = array->kind == AST_CALL && str_equal(array->text, STR("array")) && array->args.count;
    if (!written || strcmp(comparison, "=") != 0)
        return new_call(p, arena_printf(p->arena, "%s any", comparison).data, start, left, array);
    AstExpr *in = new_call(p, "in", start, left, NULL);
    for (size_t i = 0; i < array->args.count; i++) push_expr(p, &in->args, array->args.items[i]);
    return in;
}

/* a < ALL q is NOT a >= ANY q, and = ANY is IN. */
static AstExpr *parse_quantified(Parser *p, const Operator *op, AstExpr *left, Span start) {
    bool all = expect_one_of(p, "ALL|ANY|SOME") == 0;
    const char *comparison = all ? opposite_of(op->name) : op->name;
    if (!peek(p, 0)->opens_query) return negate_if(p, all, parse_any_element(p, comparison, left, start));
    AstExpr *any = parse_in_query(p, left, start);
    if (strcmp(comparison, "=") != 0) any->text = str_of(comparison);
    return negate_if(p, all, any);
}

static AstExpr *parse_operator(Parser *p, Level least, AstExpr *left, Span start) {
    if (peek(p, 0)->kind != TOKEN_SYMBOL) return NULL;
    for (const Operator *op = operators; op < operators + COUNT_OF(operators); op++) {
        if (op->level < least || !consume(p, op->symbol)) continue;
        if (op->level == LEVEL_COMPARISON &&
            (ahead_is(p, 0, "ALL (") || ahead_is(p, 0, "ANY (") || ahead_is(p, 0, "SOME (")))
            return parse_quantified(p, op, left, start);
        return new_call(p, op->name, start, left, parse_level(p, op->level + 1));
    }
    return NULL;
}

static AstExpr *parse_connective(Parser *p, Level level, AstExpr *left, Span start) {
    const char *keyword = level == LEVEL_AND ? "AND" : "OR";
    if (!looking_at(p, keyword)) return NULL;
    AstExpr *call = new_call(p, level == LEVEL_AND ? "and" : "or", start, left, NULL);
    while (consume(p, keyword)) push_expr(p, &call->args, parse_level(p, level + 1));
    return finish_expr(p, call);
}

/* NULL when no operator follows that binds at least so tightly. */
static AstExpr *parse_infix(Parser *p, Level least, AstExpr *left, Span start) {
    AstExpr *expr = parse_operator(p, least, left, start);
    if (!expr && least <= LEVEL_ZONE && ahead_is(p, 0, "AT TIME") && consume(p, "AT TIME ZONE"))
        expr = new_call(p, "timezone", start, parse_level(p, LEVEL_SIGN), left);
    if (!expr && least <= LEVEL_PREDICATE) expr = parse_predicate(p, left, start);
    if (!expr && least <= LEVEL_IS && consume(p, "IS")) expr = parse_is(p, left, start);
    if (!expr && least <= LEVEL_AND) expr = parse_connective(p, LEVEL_AND, left, start);
    if (!expr && least <= LEVEL_OR) expr = parse_connective(p, LEVEL_OR, left, start);
    return expr;
}

static AstExpr *parse_postfix(Parser *p, AstExpr *left, Span start) {
    if (consume(p, "[")) {
        AstExpr *item = new_call(p, "item", start, left, parse_expr(p));
        expect(p, "]");
        return finish_expr(p, item);
    }
    if (consume(p, "::")) return parse_cast_suffix(p, left, start);
    if (consume(p, ".")) {
        AstExpr *field = new_expr(p, AST_FIELD, start);
        field->text = parse_field_name(p).text;
        push_expr(p, &field->args, left);
        return finish_expr(p, field);
    }
    refuse_postgres_operator(p);
    return NULL;
}

static AstExpr *parse_prefix(Parser *p) {
    Span start = here(p);
    if (consume(p, "NOT")) return new_call(p, "not", start, parse_level(p, LEVEL_NOT), NULL);
    int sign = consume_one_of(p, "-|+");
    if (sign == 0 && peek(p, 0)->kind == TOKEN_NUMBER && !ahead_is(p, 1, "::")) {
        /* One literal, since the least BIGINT has no positive twin. */
        Str digits = token_text(p, advance(p));
        AstExpr *number = new_expr(p, AST_NUMBER, start);
        number->text = arena_printf(p->arena, "-%.*s", STR_ARG(digits));
        return number;
    }
    if (sign >= 0) return new_call(p, sign ? "+" : "-", start, parse_level(p, LEVEL_SIGN), NULL);
    AstExpr *expr = parse_primary(p);
    for (AstExpr *outer; (outer = parse_postfix(p, expr, start)); nest_wrap(p)) expr = outer;
    return expr;
}

static AstExpr *parse_level(Parser *p, Level least) {
    Span start = here(p);
    int begun = nest_begin(p);
    AstExpr *expr = parse_prefix(p);
    for (AstExpr *outer; (outer = parse_infix(p, least, expr, start)); nest_wrap(p)) expr = outer;
    nest_end(p, begun);
    return expr;
}

AstExpr *parse_expr(Parser *p) { return parse_level(p, LEVEL_OR); }
AstExpr *parse_value(Parser *p) { return parse_level(p, LEVEL_SUM); }

AstExprs parse_exprs(Parser *p) {
    AstExprs list = {0};
    do push_expr(p, &list, parse_expr(p));
    while (consume(p, ","));
    return list;
}

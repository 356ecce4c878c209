/* parse_primary.c: the operands of operators: names, parentheses, CASE, subqueries and constructors. */
#include "sql/grammar.h"
#include "sql/parser.h"

/* `CASE a WHEN …` repeats `a` in each comparison, so nesting it multiplies the work of every later pass. No script
 * may stand for more nodes than the longest could spell out. */
static void count_repeat(Parser *p, size_t nodes, Span position) {
    p->nodes += nodes;
    if (p->nodes > SQL_MAX_BYTES)
        fail_with_hint(p, ERR_LIMIT, position, "this CASE is too large once its operand is repeated for each WHEN",
                       "Give the operand a name in a subquery or a view.");
}

static AstExpr *parse_case_test(Parser *p, AstExpr *operand, size_t operand_nodes) {
    if (!operand) return parse_expr(p);
    Span start = here(p);
    AstExpr *test = new_call(p, "=", start, operand, parse_expr(p));
    while (consume(p, ",")) {
        test->text = STR("in");
        push_expr(p, &test->args, parse_expr(p));
    }
    count_repeat(p, operand_nodes, operand->position);
    return finish_expr(p, test);
}

static AstExpr *parse_case(Parser *p, Span start) {
    AstExpr *call = new_call(p, "case", start, NULL, NULL);
    size_t nodes_before = p->nodes;
    AstExpr *operand = looking_at(p, "WHEN") ? NULL : parse_expr(p);
    size_t operand_nodes = p->nodes - nodes_before;
    expect(p, "WHEN");
    do {
        push_expr(p, &call->args, parse_case_test(p, operand, operand_nodes));
        expect(p, "THEN");
        push_expr(p, &call->args, parse_expr(p));
    } while (consume(p, "WHEN"));
    bool has_else = consume(p, "ELSE");
    push_expr(p, &call->args, has_else ? parse_expr(p) : new_expr(p, AST_NULL, here(p)));
    if (!consume(p, "END")) fail_expected(p, has_else ? "END" : "WHEN, ELSE or END");
    return finish_expr(p, call);
}

static AstExpr *parse_parenthesised(Parser *p, Span start) {
    AstExprs items = parse_exprs(p);
    expect(p, ")");
    if (items.count == 1) return items.items[0];
    AstExpr *row = new_call(p, "row", start, NULL, NULL);
    row->args = items;
    return row;
}

static AstExpr *parse_constructor(Parser *p, const char *name, Span start) {
    AstExpr *call = new_call(p, name, start, NULL, NULL);
    if (!ahead_is(p, 0, "]")) call->args = parse_exprs(p);
    expect_list_end(p, "]");
    return finish_expr(p, call);
}

static AstExpr *parse_query_expr(Parser *p, AstExprKind kind, Span start) {
    AstExpr *expr = new_expr(p, kind, start);
    expr->query = parse_subquery(p);
    return finish_expr(p, expr);
}

static AstExpr *parse_named(Parser *p) {
    static const char *const clocks[] = {"current_date", "current_time", "current_timestamp", "localtime",
                                         "localtimestamp"};
    Span start = here(p);
    if (ahead_is(p, 3, "(")) skip_pg_catalog(p);
    if (ahead_is_name(p, 0) && ahead_is(p, 1, "(")) {
        AstExpr *call = parse_special_call(p);
        if (!call) call = parse_json_call(p);
        return call ? call : parse_call(p);
    }
    for (size_t i = 0; i < COUNT_OF(clocks); i++)
        if (consume(p, clocks[i])) return new_call(p, clocks[i], start, NULL, NULL);
    AstExpr *column = new_expr(p, AST_COLUMN, start);
    column->path = parse_dotted_name(p, "an expression");
    if (ahead_is(p, 0, "("))
        fail_at(p, ERR_UNSUPPORTED, column->path.position, "a function with a dotted name is not supported");
    return finish_expr(p, column);
}

AstExpr *parse_primary(Parser *p) {
    Span start = here(p);
    AstExpr *literal = parse_literal(p);
    if (literal) return literal;
    if (peek(p, 0)->opens_query) return parse_query_expr(p, AST_SUBQUERY, start);
    if (consume(p, "(")) return parse_parenthesised(p, start);
    if (consume(p, "CASE")) return parse_case(p, start);
    if (consume(p, "ARRAY [")) return parse_constructor(p, "array", start);
    if (consume(p, "MAP [")) return parse_constructor(p, "map", start);
    if (peek(p, 1)->opens_query) {
        if (consume(p, "EXISTS")) return parse_query_expr(p, AST_EXISTS, start);
        if (ahead_is(p, 0, "ARRAY") || ahead_is(p, 0, "MAP") || ahead_is(p, 0, "MULTISET"))
            fail_at(p, ERR_UNSUPPORTED, start, "making a collection from a subquery is not supported");
    }
    if (ahead_is(p, 0, "MULTISET [")) refuse_any(p, "MULTISET");
    if (peek(p, 1)->kind == TOKEN_WORD && ahead_is_name(p, 1) && ahead_is(p, 2, "(") && !ahead_is(p, 1, "IN")) {
        int semantics = consume_one_of(p, "RUNNING|FINAL");
        if (semantics >= 0) {
            AstExpr *call = parse_call(p);
            call->call.semantics = semantics ? AST_FINAL : AST_RUNNING;
            return call;
        }
    }
    return parse_named(p);
}

AstExpr *parse_star(Parser *p) {
    size_t ahead = 0;
    while (ahead_is(p, ahead + 1, ".")) ahead += 2;
    if (!ahead_is(p, ahead, "*")) return NULL;
    AstExpr *star = new_expr(p, AST_STAR, here(p));
    if (ahead) {
        star->path = parse_dotted_name(p, "a table's name");
        expect(p, ".");
    }
    expect(p, "*");
    return finish_expr(p, star);
}

/* parse_query.c: SELECT, VALUES, WITH, set operations, and what may end a query. */
#include "sql/grammar.h"

static AstQuery *new_query(Parser *p, AstQueryKind kind, Span position) {
    AstQuery *query = ARENA_NEW(p->arena, AstQuery);
    query->kind = kind;
    query->position = position;
    return query;
}

static AstItem parse_item(Parser *p) {
    AstItem item = {.expr = parse_star(p)};
    if (item.expr) return item;
    item.expr = parse_expr(p);
    item.alias = parse_alias(p);
    return item;
}

/* Tells the list (a, b) from the expression (a) + b, which starts alike. */
static AstExpr *parse_group_key(Parser *p) {
    Span start = here(p);
    AstExpr *key = consume(p, "( )") ? new_call(p, "row", start, NULL, NULL) : parse_expr(p);
    if (key->kind == AST_CALL && str_equal(key->text, STR("row")) && p->sql.data[key->position.start] == '(') {
        key->kind = AST_GROUPING;
        key->text = STR("set");
    }
    return key;
}

static AstExpr *parse_group_item(Parser *p) {
    static const char *const names[] = {"rollup", "cube", "grouping sets"};
    Span start = here(p);
    int form = consume_one_of(p, "ROLLUP (|CUBE (|GROUPING SETS (");
    if (form < 0) return parse_group_key(p);
    int begun = nest_begin(p);
    AstExpr *grouping = new_expr(p, AST_GROUPING, start);
    grouping->text = str_of(names[form]);
    do push_expr(p, &grouping->args, form == 2 ? parse_group_item(p) : parse_group_key(p));
    while (consume(p, ","));
    expect_list_end(p, ")");
    nest_end(p, begun);
    return finish_expr(p, grouping);
}

static void parse_group_by(Parser *p, AstSelect *select) {
    expect(p, "BY");
    refuse_any(p, "DISTINCT");
    select->grouped = true;
    do push_expr(p, &select->group_by, parse_group_item(p));
    while (consume(p, ","));
}

static void parse_fill(Parser *p, AstSelect *select) {
    Span start = here(p);
    expect(p, "FILL EMPTY WINDOWS");
    if (consume(p, "FOR")) select->fill_for = parse_interval_literal(p);
    select->fill = since(p, start);
}

static void parse_window_clause(Parser *p, AstSelect *select) {
    do {
        AstName name = parse_name(p, "a window's name");
        expect(p, "AS");
        AstWindow *window = parse_window(p);
        window->name = name;
        ARENA_PUSH(p->arena, select->windows, select->window_count, window);
    } while (consume(p, ","));
}

static void parse_select(Parser *p, AstSelect *select) {
    parse_hints(p, &select->hints);
    if (ahead_is(p, 0, "DISTINCT ON"))
        fail_with_hint(p, ERR_UNSUPPORTED, here(p), "DISTINCT ON is not supported",
                       "End the query with QUALIFY ROW_NUMBER() OVER (PARTITION BY … ORDER BY …) = 1.");
    select->distinct = consume(p, "DISTINCT");
    if (!select->distinct && !ahead_is(p, 1, ",") && !ahead_is(p, 1, "FROM")) consume(p, "ALL");
    do ARENA_PUSH(p->arena, select->items.items, select->items.count, parse_item(p));
    while (consume(p, ","));
    if (consume(p, "FROM")) select->from = parse_from(p);
    if (consume(p, "WHERE")) select->where = parse_expr(p);
    if (consume(p, "GROUP")) parse_group_by(p, select);
    if (select->grouped && looking_at(p, "FILL")) parse_fill(p, select);
    if (consume(p, "HAVING")) select->having = parse_expr(p);
    if (consume(p, "WINDOW")) parse_window_clause(p, select);
    if (consume(p, "QUALIFY")) select->qualify = parse_expr(p);
}

/* A row is (a, b), ROW(a, b) or a lone value. So (ROW(a, b)) is a row of one value. */
static AstExprs parse_row(Parser *p) {
    Span start = here(p);
    AstExpr *expr = parse_expr(p);
    if (expr->kind == AST_CALL && str_equal_nocase(expr->text, STR("row")) && expr->position.start == start.start &&
        expr->args.count)
        return expr->args;
    AstExprs row = {0};
    push_expr(p, &row, expr);
    return row;
}

static AstQuery *parse_operand(Parser *p) {
    if (ahead_is(p, 0, "(")) return parse_subquery(p);
    AstQuery *query = new_query(p, AST_QUERY_SELECT, here(p));
    AstSelect *select = &query->select;
    if (consume(p, "SELECT")) {
        parse_select(p, select);
    } else if (consume(p, "VALUES")) {
        query->kind = AST_QUERY_VALUES;
        do ARENA_PUSH(p->arena, query->rows, query->row_count, parse_row(p));
        while (consume(p, ","));
    } else if (consume(p, "TABLE")) {
        ARENA_PUSH(p->arena, select->items.items, select->items.count,
                   (AstItem){new_expr(p, AST_STAR, query->position)});
        select->from = parse_named_table(p);
    } else {
        fail_expected(p, "a query");
    }
    query->position = since(p, query->position);
    return query;
}

static bool consume_set_operator(Parser *p, bool intersection, AstQueryKind *kind, bool *all) {
    refuse_any(p, "MINUS");
    int choice = consume_one_of(p, intersection ? "INTERSECT" : "UNION|EXCEPT");
    if (choice < 0) return false;
    *kind = intersection ? AST_QUERY_INTERSECT : choice ? AST_QUERY_EXCEPT : AST_QUERY_UNION;
    *all = consume_one_of(p, "ALL|DISTINCT") == 0;
    return true;
}

/* INTERSECT binds more tightly than UNION and EXCEPT. A run of one operator is one node. */
static AstQuery *parse_set_operations(Parser *p, bool intersection) {
    Span start = here(p);
    AstQuery *query = intersection ? parse_operand(p) : parse_set_operations(p, true), *run = NULL;
    AstQueryKind kind = AST_QUERY_UNION;
    for (bool all = false; consume_set_operator(p, intersection, &kind, &all);) {
        if (!run || run->kind != kind || run->all != all) {
            run = new_query(p, kind, start);
            run->all = all;
            ARENA_PUSH(p->arena, run->operands, run->operand_count, query);
            query = run;
            nest_wrap(p);
        }
        int begun = nest_begin(p);
        AstQuery *operand = intersection ? parse_operand(p) : parse_set_operations(p, true);
        nest_end(p, begun);
        ARENA_PUSH(p->arena, run->operands, run->operand_count, operand);
        run->position = since(p, start);
    }
    return query;
}

static AstExpr *parse_row_count(Parser *p, int64_t least) {
    return parse_count_or_parameter(p, "a number of rows", least);
}

static AstExpr *parse_fetch(Parser *p) {
    expect_one_of(p, "FIRST|NEXT");
    AstExpr *count = NULL;
    if (ahead_is(p, 0, "ROW") || ahead_is(p, 0, "ROWS")) {
        count = new_expr(p, AST_NUMBER, here(p));
        count->text = STR("1");
    } else {
        count = parse_row_count(p, 0);
    }
    expect_one_of(p, "ROW|ROWS");
    refuse_any(p, "WITH TIES");
    expect(p, "ONLY");
    return count;
}

static void parse_limits(Parser *p, AstQuery *query) {
    bool limited = consume(p, "LIMIT");
    if (limited && !consume(p, "ALL")) query->limit = parse_row_count(p, 0);
    if (consume(p, "OFFSET")) {
        query->offset = parse_row_count(p, 0);
        consume_one_of(p, "ROW|ROWS");
    }
    if (limited) return;
    if (consume(p, "FETCH"))
        query->limit = parse_fetch(p);
    else if (consume(p, "LIMIT"))
        query->limit = parse_row_count(p, 0);
}

static void parse_emit(Parser *p, AstTrigger *trigger) {
    static const AstEmit moments[] = {AST_EMIT_ON_CLOSE, AST_EMIT_ON_CHANGE, AST_EMIT_ON_ARRIVAL};
    if (expect_one_of(p, "ON|EVERY") == 0) {
        trigger->emit = moments[expect_one_of(p, "CLOSE|CHANGE|ARRIVAL")];
    } else if (looking_at(p, "INTERVAL")) {
        trigger->emit = AST_EMIT_EVERY_INTERVAL;
        trigger->every = parse_interval_literal(p);
    } else {
        if (peek(p, 0)->kind != TOKEN_NUMBER) fail_expected(p, "INTERVAL or a number of rows");
        trigger->emit = AST_EMIT_EVERY_ROWS;
        trigger->every = parse_row_count(p, 1);
        expect_one_of(p, "ROWS|ROW");
    }
}

static AstTrigger parse_trigger(Parser *p) {
    AstTrigger trigger = {0};
    Span start = here(p);
    if (consume(p, "EMIT")) parse_emit(p, &trigger);
    if (consume(p, "ALLOW")) {
        expect(p, "LATENESS");
        trigger.lateness = parse_interval_literal(p);
    }
    if (trigger.emit != AST_EMIT_DEFAULT || trigger.lateness) trigger.position = since(p, start);
    return trigger;
}

static void parse_with(Parser *p, AstQuery *query) {
    if (ahead_is(p, 0, "RECURSIVE") && ahead_is_name(p, 1))
        fail_at(p, ERR_UNSUPPORTED, here(p), "WITH RECURSIVE is not supported");
    do {
        AstCte cte = {.name = parse_name(p, "a name for the query")};
        if (ahead_is(p, 0, "(") && !peek(p, 0)->opens_query) cte.columns = parse_name_list(p, "a column name");
        expect(p, "AS");
        cte.query = parse_subquery(p);
        ARENA_PUSH(p->arena, query->ctes, query->cte_count, cte);
    } while (consume(p, ","));
}

static bool has_clauses(const AstQuery *query) {
    return query->cte_count || query->order.count || query->limit || query->offset || query->trigger.position.len;
}

/* Puts the WITH and the suffix of `outer` on `body`, unless that has its own from inside parentheses. */
static AstQuery *attach_clauses(Parser *p, AstQuery *outer, AstQuery *body) {
    if (!has_clauses(outer)) return body;
    if (has_clauses(body)) {
        ARENA_PUSH(p->arena, outer->operands, outer->operand_count, body);
        return outer;
    }
    body->position = outer->position;
    body->ctes = outer->ctes;
    body->cte_count = outer->cte_count;
    body->order = outer->order;
    body->limit = outer->limit;
    body->offset = outer->offset;
    body->trigger = outer->trigger;
    return body;
}

AstQuery *parse_query(Parser *p) {
    int begun = nest_begin(p);
    AstQuery *outer = new_query(p, AST_QUERY_NESTED, here(p));
    if (consume(p, "WITH")) parse_with(p, outer);
    AstQuery *body = parse_set_operations(p, false);
    outer->order = parse_order_by(p);
    parse_limits(p, outer);
    outer->trigger = parse_trigger(p);
    outer->position = since(p, outer->position);
    nest_end(p, begun);
    return attach_clauses(p, outer, body);
}

AstQuery *parse_subquery(Parser *p) {
    if (!consume(p, "(")) {
        fail_expected(p, "a query in parentheses");
        return new_query(p, AST_QUERY_SELECT, here(p));
    }
    AstQuery *query = parse_query(p);
    expect(p, ")");
    return query;
}

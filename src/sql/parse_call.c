/* parse_call.c: name(arguments), and what may follow an aggregate: FILTER, WITHIN GROUP and OVER with its window. */
#include "sql/grammar.h"

AstOrder parse_order_by(Parser *p) {
    AstOrder order = {0};
    if (!consume(p, "ORDER")) return order;
    expect(p, "BY");
    do {
        AstOrderKey key = {.expr = parse_expr(p)};
        key.descending = consume_one_of(p, "ASC|DESC") == 1;
        if (consume(p, "NULLS")) key.nulls = expect_one_of(p, "FIRST|LAST") ? AST_NULLS_LAST : AST_NULLS_FIRST;
        ARENA_PUSH(p->arena, order.items, order.count, key);
    } while (consume(p, ","));
    return order;
}

AstExprs parse_partition_by(Parser *p) {
    if (!consume(p, "PARTITION")) return (AstExprs){0};
    expect(p, "BY");
    AstExprs keys = parse_exprs(p);
    const AstExpr *first = keys.items[0];
    bool parenthesised = keys.count == 1 && first->kind == AST_CALL && str_equal(first->text, STR("row"));
    return parenthesised ? first->args : keys;
}

static AstBound parse_bound(Parser *p) {
    AstBound bound = {.position = here(p)};
    if (consume(p, "CURRENT ROW")) {
        bound.kind = AST_CURRENT_ROW;
    } else if (consume(p, "UNBOUNDED")) {
        bound.kind = expect_one_of(p, "PRECEDING|FOLLOWING") ? AST_UNBOUNDED_FOLLOWING : AST_UNBOUNDED_PRECEDING;
    } else {
        bound.offset = parse_value(p);
        bound.kind = expect_one_of(p, "PRECEDING|FOLLOWING") ? AST_FOLLOWING : AST_PRECEDING;
    }
    bound.position = since(p, bound.position);
    return bound;
}

static void parse_frame(Parser *p, AstWindow *window) {
    refuse_any(p, "GROUPS");
    int unit = consume_one_of(p, "ROWS|RANGE");
    if (unit < 0) return;
    window->frame = unit ? AST_FRAME_RANGE : AST_FRAME_ROWS;
    bool between = consume(p, "BETWEEN");
    window->start = parse_bound(p);
    if (between) expect(p, "AND");
    window->end = between ? parse_bound(p) : (AstBound){AST_CURRENT_ROW, NULL, window->start.position};
    refuse_any(p, "EXCLUDE");
}

static bool at_base_window(const Parser *p) {
    if (!ahead_is_name(p, 0) || ahead_is(p, 0, "ROWS") || ahead_is(p, 0, "RANGE")) return false;
    return !ahead_is(p, 1, "BY") && !ahead_is(p, 0, "PARTITION") && !ahead_is(p, 0, "GROUPS");
}

AstWindow *parse_window(Parser *p) {
    AstWindow *window = ARENA_NEW(p->arena, AstWindow);
    Span start = here(p);
    if (consume(p, "(")) {
        if (at_base_window(p)) window->base = parse_name(p, "a window's name");
        window->partition = parse_partition_by(p);
        window->order = parse_order_by(p);
        parse_frame(p, window);
        expect(p, ")");
    } else {
        window->base = parse_name(p, "\"(\" or a window's name");
    }
    window->position = since(p, start);
    return window;
}

static void parse_null_treatment(Parser *p, AstCall *call) {
    int choice = consume_one_of(p, "IGNORE NULLS|RESPECT NULLS");
    if (choice < 0) return;
    call->ignore_nulls = choice == 0;
    call->respect_nulls = choice == 1;
}

void parse_call_suffix(Parser *p, AstCall *call) {
    parse_null_treatment(p, call);
    refuse_any(p, "WITHIN DISTINCT");
    if (!call->order.count && consume(p, "WITHIN GROUP")) {
        expect(p, "(");
        if (!looking_at(p, "ORDER")) fail_expected(p, "ORDER BY");
        call->order = parse_order_by(p);
        expect_list_end(p, ")");
    }
    if (consume(p, "FILTER (")) {
        expect(p, "WHERE");
        call->filter = parse_expr(p);
        expect(p, ")");
    }
    if (consume(p, "OVER")) call->over = parse_window(p);
}

AstName parse_label(Parser *p) {
    if (!ahead_is(p, 1, "=>")) return (AstName){0};
    AstName label = parse_field_name(p);
    advance(p);
    return label;
}

static AstExpr *parse_argument(Parser *p) {
    AstName label = parse_label(p);
    AstExpr *argument = parse_star(p);
    if (!argument) argument = parse_expr(p);
    argument->label = label;
    return argument;
}

AstExpr *parse_call(Parser *p) {
    AstExpr *call = new_expr(p, AST_CALL, here(p));
    call->text = parse_name(p, "a function's name").text;
    expect(p, "(");
    if (!consume(p, ")")) {
        call->call.distinct = consume(p, "DISTINCT");
        bool column_named_all = peek(p, 1)->kind == TOKEN_SYMBOL && !ahead_is(p, 1, "(");
        if (!call->call.distinct && !column_named_all) consume(p, "ALL");
        do push_expr(p, &call->args, parse_argument(p));
        while (consume(p, ","));
        parse_null_treatment(p, &call->call);
        call->call.order = parse_order_by(p);
        expect_list_end(p, ")");
    }
    parse_call_suffix(p, &call->call);
    rewrite_percentile_cont(p, call);
    return finish_expr(p, call);
}

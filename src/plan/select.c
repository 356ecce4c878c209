/* select.c: the clauses of a SELECT, in the order in which they act: FROM, WHERE, GROUP BY, HAVING, OVER,
 * QUALIFY, the items, DISTINCT, ORDER BY and LIMIT. */
#include "function/awaited.h"
#include "plan/aggregate/aggregation.h"
#include "plan/aggregate/fill.h"
#include "plan/join/join.h"
#include "plan/order.h"
#include "plan/over/over_calls.h"
#include "plan/subquery/subquery.h"

/* These only choose among ways to join, so they change no result. */
static bool is_strategy_hint(Str name) {
    static const char *const names[] = {"BROADCAST", "SHUFFLE_HASH", "SHUFFLE_MERGE", "NEST_LOOP"};
    for (size_t i = 0; i < COUNT_OF(names); i++)
        if (str_equal_nocase(name, str_of(names[i]))) return true;
    return false;
}

static bool check_supported(const AstSelect *select, Error *err) {
    for (size_t i = 0; i < select->hints.count; i++) {
        AstName name = select->hints.items[i].name;
        if (is_strategy_hint(name.text) || hint_is_state_ttl(&select->hints.items[i])) continue;
        error_at(err, ERR_UNSUPPORTED, name.position, "the hint %s is not supported here", excerpt(name.text).text);
        if (str_equal_nocase(name.text, STR("OPTIONS"))) error_hint(err, "Put it after the name of the table or file.");
        return false;
    }
    return true;
}

static bool plan_input(Planning *planning, const AstQuery *query, Relation *input, Error *err) {
    const AstSelect *select = &query->select;
    if (select->from && !plan_hinted_from(planning, select, input, err)) return false;
    if (!select->from) *input = (Relation){.node = node_one_row(planning->arena, query->position)};
    if (!select->where) return true;
    Binder binder = binder_with_subqueries(planning, &input->scope, "WHERE");
    Expr *condition = bind_condition(&binder, select->where, err);
    input->node = condition ? subqueries_filter(planning, input->node, condition, select->where->position, err) : NULL;
    return input->node != NULL;
}

static bool bind_item(const Binder *binder, const AstItem *item, Projection *items, Error *err) {
    const AstExpr *ast = item->expr;
    if (ast->kind == AST_STAR) {
        size_t before = items->count;
        return scope_expand_star(items->arena, binder->scope, ast, &items->items, &items->count, err) &&
               bind_check_terms(*binder->terms += items->count - before, ast->position, err);
    }
    Expr *value = bind_expr(binder, ast, err);
    if (!value) return false;
    value = awaited_settle(items->arena, value, &type_string);
    Str name = item->alias.text;
    if (!name.len && ast->kind == AST_COLUMN &&
        !correlation_resolve(items->arena, binder->correlation, binder->scope, &ast->path, &name, err))
        return false;
    projection_add(items, name.len ? name : arena_printf(items->arena, "EXPR$%zu", items->count), value);
    return true;
}

static bool bind_items(const Binder *binder, const AstItems *list, Projection *items, Error *err) {
    for (size_t i = 0; i < list->count; i++)
        if (!bind_item(binder, &list->items[i], items, err)) return false;
    Field *fields = ARENA_ARRAY(items->arena, Field, items->count);
    for (size_t i = 0; i < items->count; i++) fields[i].name = items->items[i].name;
    names_make_unique(items->arena, fields, items->count);
    for (size_t i = 0; i < items->count; i++) items->items[i].name = fields[i].name;
    return true;
}

/* Aggregates, applies HAVING, and restates the items over the result. */
static PlanNode *plan_groups(Grouping *grouping, Binder binder, Projection *items, Span position, Error *err) {
    const AstSelect *select = grouping->select;
    binder.place = "HAVING";
    Expr *having = select->having ? bind_condition(&binder, select->having, err) : NULL;
    if (select->having && !having) return NULL;
    PlanNode *node =
        grouping_plan(grouping, select->group_by.count ? select->group_by.items[0]->position : position, err);
    if (node) node = plan_fill(grouping->planning, select, node, err);
    if (!node) return NULL;
    for (size_t i = 0; i < items->count; i++) {
        items->items[i].value = grouping_lift(grouping, items->items[i].value, err);
        if (!items->items[i].value) return NULL;
    }
    if (!having) return node;
    having = grouping_lift(grouping, having, err);
    return having ? subqueries_filter(grouping->planning, node, having, select->having->position, err) : NULL;
}

/* Computes the OVER calls, applies QUALIFY, and restates the items over the result. `grouping` may be NULL. */
static PlanNode *plan_overs(OverCalls *overs, const Grouping *grouping, PlanNode *input, Expr *qualify,
                            Projection *items, Error *err) {
    PlanNode *node = over_plan(overs, grouping, input, err);
    if (!node) return NULL;
    for (size_t i = 0; i < items->count; i++) items->items[i].value = over_lift(overs, items->items[i].value);
    if (!qualify) return node;
    if (grouping) qualify = grouping_lift(grouping, qualify, err);
    return qualify ? subqueries_filter(overs->planning, node, over_lift(overs, qualify), qualify->position, err) : NULL;
}

PlanNode *plan_select(Planning *planning, const AstQuery *query, Error *err) {
    const AstSelect *select = &query->select;
    Relation input;
    if (!check_supported(select, err) || !plan_input(planning, query, &input, err)) return NULL;
    Grouping *grouping = ARENA_NEW(planning->arena, Grouping);
    if (!grouping_begin(grouping, planning, &input, select, err)) return NULL;

    Binder binder = binder_with_subqueries(planning, &input.scope, "SELECT");
    binder.claim = grouping_claim(grouping);
    OverCalls overs;
    if (!over_begin(&overs, planning, &binder, select, err)) return NULL;
    Binder with_overs = binder;
    with_overs.claim = over_claim(&overs);
    Projection items = {.arena = planning->arena};
    if (!bind_items(&with_overs, &select->items, &items, err) || !grouping_bind_keys(grouping, &items, err))
        return NULL;
    Expr *qualify = select->qualify ? over_bind_qualify(&overs, &items, select->qualify, err) : NULL;
    if (select->qualify && !qualify) return NULL;
    size_t width = items.count;
    SortKey *keys = order_bind(&with_overs, &query->order, &items, err);
    if (!keys) return NULL;
    if (select->distinct && items.count > width) {
        error_at(err, ERR_TYPE, items.items[width].value->position, "SELECT DISTINCT can be ordered only by its items");
        return NULL;
    }

    bool grouped = grouping_is_needed(grouping);
    PlanNode *node = grouped ? plan_groups(grouping, binder, &items, query->position, err) : input.node;
    if (node) node = plan_overs(&overs, grouped ? grouping : NULL, node, qualify, &items, err);
    if (!node) return NULL;
    node = subqueries_project(planning, node, &items, query->position, err);
    if (node && select->distinct) node = plan_distinct(&planning->context, node, query->position, err);
    return node ? order_apply(planning->arena, query, node, keys, width, err) : NULL;
}

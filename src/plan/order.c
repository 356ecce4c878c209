/* order.c: binds sort keys to a query's items, and adds the sort. NULL is the least value, as in Flink. */
#include "plan/order.h"

#include "column/number_text.h"
#include "plan/expr_set.h"
#include "plan/parameters.h"
#include "plan/rank/rank.h"

bool find_ordinal(const Projection *items, size_t count, const AstExpr *ast, const char *clause, Expr **out,
                  Error *err) {
    *out = NULL;
    int64_t ordinal = 0;
    NumberStatus status = ast->kind == AST_NUMBER ? parse_i64(ast->text, &ordinal) : NUMBER_MALFORMED;
    if (status == NUMBER_MALFORMED) return true;
    if (status != NUMBER_OK || ordinal < 1 || (uint64_t)ordinal > count)
        return error_at(err, ERR_NO_COLUMN, ast->position, "%s %s is not a column's position: the query gives %zu",
                        clause, excerpt(ast->text).text, count);
    *out = items->items[ordinal - 1].value;
    return true;
}

Expr *find_alias(const Projection *items, const NameIndex *names, const Scope *input, const AstExpr *ast) {
    if (ast->kind != AST_COLUMN || ast->path.count != 1 || scope_has_column(input, ast->path.items[0].text))
        return NULL;
    NameMatch match = name_index_find(names, ast->path.items[0].text);
    return match.fit == NAME_ABSENT ? NULL : items->items[match.number].value;
}

SortKey order_key(AstOrderKey key, size_t column) {
    bool nulls_first = key.nulls == AST_NULLS_DEFAULT ? !key.descending : key.nulls == AST_NULLS_FIRST;
    return (SortKey){column, key.descending, nulls_first};
}

typedef struct {
    const Binder *inner;
    const Projection *items;
    NameIndex names;
} ItemNames;

static bool claim_item_name(void *context, const Binder *binder, const AstExpr *ast, Expr **out, Error *err) {
    const ItemNames *known = context;
    if (ast->kind == AST_COLUMN && ast->path.count == 1) {
        NameMatch match = name_index_find(&known->names, ast->path.items[0].text);
        if (match.fit != NAME_ABSENT) {
            *out = known->items->items[match.number].value;
            return true;
        }
    }
    Claim inner = known->inner->claim;
    return !inner.ask || inner.ask(inner.context, binder, ast, out, err);
}

SortKey *order_bind(const Binder *binder, const AstOrder *order, Projection *items, Error *err) {
    Arena *arena = items->arena;
    SortKey *keys = ARENA_ARRAY(arena, SortKey, order->count);
    if (!order->count) return keys;

    size_t width = items->count;
    ItemNames known = {binder, items, {.arena = arena}};
    ExprSet values = {.arena = arena};
    size_t *column_of_value = ARENA_ARRAY(arena, size_t, width + order->count);
    for (size_t i = 0; i < width; i++) {
        name_index_add(&known.names, items->items[i].name);
        column_of_value[expr_set_add(&values, items->items[i].value)] = i;
    }
    Binder sorting = *binder;
    sorting.place = "ORDER BY";
    sorting.claim = (Claim){claim_item_name, &known};
    for (size_t i = 0; i < order->count; i++) {
        AstOrderKey key = order->items[i];
        Expr *value;
        if (!find_ordinal(items, width, key.expr, "ORDER BY", &value, err)) return NULL;
        if (value && !bind_check_terms(*binder->terms += value->size, key.expr->position, err)) return NULL;
        if (!value) value = bind_expr(&sorting, key.expr, err);
        if (!value) return NULL;
        size_t before = values.count, number = expr_set_add(&values, value);
        if (number == before)
            column_of_value[number] = projection_add(items, arena_printf(arena, "order_%zu", i + 1), value);
        keys[i] = order_key(key, column_of_value[number]);
    }
    return keys;
}

/* As in PostgreSQL, a parameter that is NULL leaves its clause out. */
static bool read_count(const AstExpr *ast, int64_t *out, Error *err) {
    const Column *bound = ast_parameter_value(ast);
    return (bound && column_is_null(bound, 0)) || ast_count(ast, out, err);
}

static bool is_ordered_or_limited(const AstQuery *query) { return query->order.count || query->limit || query->offset; }

PlanNode *order_apply(Arena *arena, const AstQuery *query, PlanNode *input, SortKey *keys, size_t width, Error *err) {
    if (!is_ordered_or_limited(query)) return input;
    int64_t offset = 0, limit = -1;
    if (!read_count(query->offset, &offset, err) || !read_count(query->limit, &limit, err)) return NULL;
    size_t count = query->order.count;
    PlanNode *sorted = count && !input->bounded ? plan_stream_order(arena, input, keys, count, offset, limit,
                                                                    query->order.items[0].expr->position, err)
                                                : node_sort(arena, input, keys, count, offset, limit, query->position);
    if (!sorted) return NULL;
    if (node_width(sorted) == width) return sorted;
    Projection kept = {.arena = arena};
    for (size_t i = 0; i < width; i++) projection_pass(&kept, sorted, i);
    return node_project(sorted, &kept, query->position);
}

PlanNode *plan_order_of_result(Planning *planning, const AstQuery *query, PlanNode *result, Error *err) {
    if (!is_ordered_or_limited(query)) return result;
    Scope scope = {0};
    scope_add(planning->arena, &scope, (Str){0}, result->row, 0);
    Binder binder = planning_binder(planning, &scope, "ORDER BY");
    Projection items = {.arena = planning->arena};
    projection_pass_all(&items, result);
    SortKey *keys = order_bind(&binder, &query->order, &items, err);
    if (!keys) return NULL;
    size_t width = node_width(result);
    PlanNode *input = items.count > width ? node_project(result, &items, query->position) : result;
    return order_apply(planning->arena, query, input, keys, width, err);
}

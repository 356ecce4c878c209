/* walk.c: visits every expression of a syntax tree. */
#include "protocol/postgres/catalog/walk.h"

static void walk_expr(Walk *walk, AstExpr *expr) {
    if (expr) walk->expr(walk, expr);
}

static void walk_exprs(Walk *walk, AstExprs exprs) {
    for (size_t i = 0; i < exprs.count; i++) walk_expr(walk, exprs.items[i]);
}

static void walk_items(Walk *walk, AstItems items) {
    for (size_t i = 0; i < items.count; i++) walk_expr(walk, items.items[i].expr);
}

static void walk_order(Walk *walk, AstOrder order) {
    for (size_t i = 0; i < order.count; i++) walk_expr(walk, order.items[i].expr);
}

static void walk_window(Walk *walk, const AstWindow *window) {
    if (!window) return;
    walk_exprs(walk, window->partition);
    walk_order(walk, window->order);
}

static void walk_table(Walk *walk, const AstTable *table) {
    if (!table) return;
    walk_query(walk, table->query);
    walk_exprs(walk, table->args);
    walk_table(walk, table->left);
    walk_table(walk, table->right);
    walk_expr(walk, table->condition);
    if (!table->match) return;
    walk_items(walk, table->match->measures);
    walk_items(walk, table->match->definitions);
}

void walk_parts(Walk *walk, AstExpr *expr) {
    walk_exprs(walk, expr->args);
    walk_order(walk, expr->call.order);
    walk_expr(walk, expr->call.filter);
    walk_window(walk, expr->call.over);
    walk_query(walk, expr->query);
    walk_table(walk, expr->table);
}

static void walk_select(Walk *walk, const AstSelect *select) {
    for (size_t i = 0; walk->item && i < select->items.count; i++) walk->item(&select->items.items[i]);
    walk_items(walk, select->items);
    walk_table(walk, select->from);
    walk_expr(walk, select->where);
    walk_exprs(walk, select->group_by);
    walk_expr(walk, select->having);
    for (size_t i = 0; i < select->window_count; i++) walk_window(walk, select->windows[i]);
    walk_expr(walk, select->qualify);
}

void walk_query(Walk *walk, AstQuery *query) {
    if (!query) return;
    for (size_t i = 0; i < query->cte_count; i++) walk_query(walk, query->ctes[i].query);
    walk_select(walk, &query->select);
    for (size_t i = 0; i < query->row_count; i++) walk_exprs(walk, query->rows[i]);
    for (size_t i = 0; i < query->operand_count; i++) walk_query(walk, query->operands[i]);
    walk_order(walk, query->order);
}

/* volatile.c: finds the calls that give another value each time. */
#include "plan/changes/volatile.h"

#include <ctype.h>

#include "function/function.h"
#include "plan/join/join_node.h"

const Expr *volatile_call(const Expr *expr, const Expr *const below[]) {
    if (!expr) return NULL;
    if (expr->kind == EXPR_COLUMN) return below ? below[expr->index] : NULL;
    const Expr *call = expr->kind == EXPR_CALL && expr->function->is_volatile ? expr : NULL;
    for (size_t i = 0; !call && i < expr->arg_count; i++) call = volatile_call(expr->args[i], below);
    return call;
}

static const Expr *call_in_node(const PlanNode *node) {
    if (node->kind == PLAN_FILTER) return volatile_call(node->condition, NULL);
    if (node->kind != PLAN_PROJECT && node->kind != PLAN_SCAN) return NULL;
    Expr *const *columns = node->kind == PLAN_SCAN ? node->source->columns : node->columns;
    const Expr *call = NULL;
    for (size_t i = 0; !call && i < node_width(node); i++) call = volatile_call(columns[i], NULL);
    return call;
}

static const Expr *call_in_join(const PlanNode *node) {
    const Join *join = node->join;
    if (!node->inputs[LEFT_SIDE]->updates && (join->as_of || !node->inputs[RIGHT_SIDE]->updates)) return NULL;
    return volatile_call(join->residual, NULL); /* which is where such a call stays */
}

bool node_is_volatile(const PlanNode *node) { return call_in_node(node) != NULL; }

bool refuse_volatile(const Expr *call, Error *err) {
    Buf text = {0};
    Str name = function_first_name(call->function->name);
    for (size_t i = 0; i < name.len; i++) buf_putc(&text, (char)toupper((unsigned char)name.data[i]));
    error_at(err, ERR_UNSUPPORTED, call->position,
             "%s is not supported here: it gives another value each time, and these rows may be taken back",
             buf_cstr(&text));
    buf_free(&text);
    return error_hint(err, "Call it before the rows begin to update, or in the outermost SELECT of a result that has "
                           "a unique key, outside that key.");
}

/* Of a row that deletes by PRIMARY KEY, only the key counts. */
static bool check_steady(const PlanNode *node, Error *err) {
    bool by_key = node->kind == PLAN_SCAN && node->source->table->key_count;
    const Expr *call = node->updates && !by_key ? call_in_node(node) : NULL;
    if (node->kind == PLAN_JOIN) call = call_in_join(node);
    if (call) return refuse_volatile(call, err);
    for (size_t i = 0; i < node->input_count; i++)
        if (!check_steady(node->inputs[i], err)) return false;
    return true;
}

bool find_volatile_columns(Arena *arena, const PlanNode *root, const Expr ***calls, Error *err) {
    *calls = ARENA_ARRAY(arena, const Expr *, node_width(root));
    if (root->kind != PLAN_PROJECT || !root->updates) return check_steady(root, err);
    const Expr **below;
    if (!find_volatile_columns(arena, root->inputs[0], &below, err)) return false;
    for (size_t i = 0; i < node_width(root); i++) (*calls)[i] = volatile_call(root->columns[i], below);
    return true;
}

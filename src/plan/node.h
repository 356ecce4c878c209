/* node.h: makes each kind of plan node, working out its columns, their traits, its size and whether it ends.
 * Until plan_prune copies them into a tree, nodes never change and may be shared, as a view's are by its uses. */
#pragma once

#include "plan/plan.h"
#include "plan/scope.h"

/* The columns of a projection in the making. Start with {.arena = arena}. */
typedef struct {
    Arena *arena;
    NamedExpr *items;
    size_t count;
} Projection;

size_t projection_add(Projection *projection, Str name, Expr *value);                 /* returns the column's number */
size_t projection_pass(Projection *projection, const PlanNode *input, size_t column); /* under its own name */
void projection_pass_all(Projection *projection, const PlanNode *input);

static inline size_t node_width(const PlanNode *node) { return node->row->field_count; }
static inline const Type *node_type(const PlanNode *node, size_t column) { return node->row->fields[column].type; }
Expr *node_column(Arena *arena, const PlanNode *node, size_t column);
bool node_check_size(const PlanNode *node, Span position, Error *err);

bool trait_is_event_time(ColumnTrait trait);
bool trait_follows_watermark(ColumnTrait trait); /* that, or a bound of a window that the watermark closes */
bool node_forgets(const PlanNode *node);         /* it or one below it has a time to live */
bool node_has_time(const PlanNode *node);        /* some column does */
bool expr_is_clock(const Expr *value);           /* PROCTIME() */
ColumnTrait trait_of_expr(const PlanNode *input, const Expr *value); /* of a column that `value` would compute */
static inline bool window_has_fixed_size(const Window *window) {
    return window->kind == WINDOW_TUMBLE || window->kind == WINDOW_HOP ||
           (window->kind == WINDOW_ATTACHED && window->size);
}
extern const Str window_column_names[WINDOW_COLUMNS];
const Type *window_column_type(const Window *window, size_t column);

PlanNode *node_scan(Arena *arena, const PlanSource *source, const ColumnTrait *traits, Span position);
PlanNode *node_values(Arena *arena, const Type *row, Expr **cells, size_t row_count, Span position);
PlanNode *node_one_row(Arena *arena, Span position); /* with no columns */
/* What the condition says of a rank's number goes into that rank, so the result need not be a FILTER. */
PlanNode *node_filter(Arena *arena, PlanNode *input, Expr *condition, Span position);
PlanNode *node_project(PlanNode *input, const Projection *projection, Span position);
PlanNode *node_union(Arena *arena, PlanNode **inputs, size_t count, Span position); /* of equal types */
PlanNode *node_unnest(Arena *arena, PlanNode *input, size_t column, bool keep_empty, Span position);
PlanNode *node_stamp(Arena *arena, PlanNode *input, size_t column, Span position); /* of a processing time */
PlanNode *node_window(Arena *arena, PlanNode *input, Window window, Span position);
PlanNode *node_sort(Arena *arena, PlanNode *input, SortKey *keys, size_t key_count, int64_t offset, int64_t limit,
                    Span position);

PlanNode *node_trigger(Arena *arena, PlanNode *input, Trigger trigger, Span position);
PlanNode *node_final(Arena *arena, PlanNode *input);

/* What an aggregate computes, in terms of its input's columns. */
typedef struct {
    size_t *keys;
    size_t key_count;
    Aggregate *calls;
    size_t call_count;
} Aggregation;
PlanNode *node_aggregate(Arena *arena, PlanNode *input, Window window, Aggregation aggregation, Span position);

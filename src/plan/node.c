/* node.c: the constructors of plan nodes, and with them the rules by which time passes through each operator. */
#include "plan/node.h"

#include "function/function.h"
#include "plan/bind.h"
#include "plan/draft.h"
#include "plan/rank/rank.h"
#include "plan/size.h"

const Str window_column_names[WINDOW_COLUMNS] = {{"window_start", 12}, {"window_end", 10}, {"window_time", 11}};

const Type *window_column_type(const Window *window, size_t column) {
    return column == WINDOW_COLUMNS - 1 && window->zone ? &type_timestamp_ltz : &type_timestamp;
}

size_t projection_add(Projection *projection, Str name, Expr *value) {
    ARENA_PUSH(projection->arena, projection->items, projection->count, (NamedExpr){name, value});
    return projection->count - 1;
}

size_t projection_pass(Projection *projection, const PlanNode *input, size_t column) {
    return projection_add(projection, input->row->fields[column].name, node_column(projection->arena, input, column));
}

void projection_pass_all(Projection *projection, const PlanNode *input) {
    for (size_t i = 0; i < node_width(input); i++) projection_pass(projection, input, i);
}

Expr *node_column(Arena *arena, const PlanNode *node, size_t column) {
    return expr_column(arena, column, node_type(node, column), node->position);
}

bool node_check_size(const PlanNode *node, Span position, Error *err) {
    if (node->size.depth > PLAN_MAX_DEPTH)
        return error_at(err, ERR_LIMIT, position, "the query is too deep: it stacks more than %d operators",
                        PLAN_MAX_DEPTH);
    if (node->size.operators <= PLAN_MAX_OPERATORS) return bind_check_terms(node->size.terms, position, err);
    error_at(err, ERR_LIMIT, position, "the query is too large: it has more than %d operators", PLAN_MAX_OPERATORS);
    return error_hint(err, "A view or WITH query counts once for each use.");
}

bool trait_is_event_time(ColumnTrait trait) {
    return trait.role == ROLE_EVENT_TIME || (trait.role == ROLE_WINDOW_TIME && trait.window->on_watermark);
}

bool trait_follows_watermark(ColumnTrait trait) {
    return trait.role == ROLE_EVENT_TIME || (trait.window && trait.window->on_watermark);
}

bool node_forgets(const PlanNode *node) {
    bool forgets = node->ttl > 0;
    for (size_t i = 0; i < node->input_count && !forgets; i++) forgets = node_forgets(node->inputs[i]);
    return forgets;
}

bool node_has_time(const PlanNode *node) {
    for (size_t i = 0; i < node_width(node); i++)
        if (trait_follows_watermark(node->traits[i])) return true;
    return false;
}

bool expr_is_clock(const Expr *value) {
    return value->kind == EXPR_CALL && strcmp(value->function->name, "proctime") == 0;
}

ColumnTrait trait_of_expr(const PlanNode *input, const Expr *value) {
    if (value->kind == EXPR_COLUMN) return input->traits[value->index];
    return (ColumnTrait){.role = expr_is_clock(value) ? ROLE_PROCESSING_TIME : ROLE_NONE};
}

PlanNode *node_scan(Arena *arena, const PlanSource *source, const ColumnTrait *traits, Span position) {
    Draft draft = draft_new(arena, PLAN_SCAN, NULL, 0, source->row->field_count, position);
    draft.node->source = source;
    /* FROM '-' has nowhere to declare a watermark, so unless a hint says otherwise its results wait for its end. */
    const PlanTable *table = source->table;
    bool hinted =
        settings_find(&table->settings, "bounded") || settings_find(&table->settings, "source.monitor-interval");
    draft.node->bounded = table->bounded || (table->inferred && !hinted);
    draft_add_row(&draft, source->row, traits);
    return draft_finish(&draft);
}

PlanNode *node_values(Arena *arena, const Type *row, Expr **cells, size_t row_count, Span position) {
    Draft draft = draft_new(arena, PLAN_VALUES, NULL, 0, row->field_count, position);
    draft.node->values.cells = cells;
    draft.node->values.row_count = row_count;
    draft_count_terms(&draft, cells, row_count * row->field_count);
    draft_add_row(&draft, row, NULL);
    return draft_finish(&draft);
}

PlanNode *node_one_row(Arena *arena, Span position) {
    return node_values(arena, type_row(arena, &(Field){0}, 0), NULL, 1, position);
}

PlanNode *node_filter(Arena *arena, PlanNode *input, Expr *condition, Span position) {
    input = rank_take_limit(arena, input, &condition);
    if (!condition) return input;
    Draft draft = draft_new(arena, PLAN_FILTER, &input, 1, node_width(input), position);
    draft.node->condition = condition;
    draft_count_terms(&draft, &condition, 1);
    draft_add_row(&draft, input->row, input->traits);
    return draft_finish(&draft);
}

PlanNode *node_project(PlanNode *input, const Projection *projection, Span position) {
    Arena *arena = projection->arena;
    Draft draft = draft_new(arena, PLAN_PROJECT, &input, 1, projection->count, position);
    draft.node->columns = ARENA_ARRAY(arena, Expr *, projection->count);
    for (size_t i = 0; i < projection->count; i++) {
        Expr *value = draft.node->columns[i] = projection->items[i].value;
        draft_add(&draft, (Field){projection->items[i].name, value->type}, trait_of_expr(input, value));
    }
    draft_count_terms(&draft, draft.node->columns, projection->count);
    return draft_finish(&draft);
}

static bool windows_alike(const Window *a, const Window *b) {
    return a->kind == b->kind && a->size == b->size && a->slide == b->slide && a->offset == b->offset &&
           a->zone == b->zone && a->on_watermark == b->on_watermark;
}

static ColumnTrait trait_in_common(ColumnTrait a, ColumnTrait b) {
    if (a.role == b.role && (!a.window || windows_alike(a.window, b.window))) return a;
    return (ColumnTrait){.role = trait_is_event_time(a) && trait_is_event_time(b) ? ROLE_EVENT_TIME : ROLE_NONE};
}

PlanNode *node_union(Arena *arena, PlanNode **inputs, size_t count, Span position) {
    Draft draft = draft_new(arena, PLAN_UNION, inputs, count, node_width(inputs[0]), position);
    draft_add_row(&draft, inputs[0]->row, inputs[0]->traits);
    for (size_t i = 1; i < count; i++)
        for (size_t j = 0; j < draft.width; j++)
            draft.traits[j] = trait_in_common(draft.traits[j], inputs[i]->traits[j]);
    return draft_finish(&draft);
}

PlanNode *node_unnest(Arena *arena, PlanNode *input, size_t column, bool keep_empty, Span position) {
    const Type *list = node_type(input, column);
    Draft draft = draft_new(arena, PLAN_UNNEST, &input, 1, node_width(input) + list->field_count + 1, position);
    draft.node->unnest.column = column;
    draft.node->unnest.keep_empty = keep_empty;
    draft_add_row(&draft, input->row, input->traits);
    if (list->kind == TYPE_MAP) draft_add(&draft, (Field){STR("KEY"), list->fields[0].type}, (ColumnTrait){0});
    draft_add(&draft,
              (Field){list->kind == TYPE_MAP ? STR("VALUE") : STR("EXPR$0"), list->fields[list->field_count - 1].type},
              (ColumnTrait){0});
    draft_add(&draft, (Field){STR("ORDINALITY"), &type_int}, (ColumnTrait){0});
    return draft_finish(&draft);
}

/* The clock takes the watermark's place, so the stamped column is the only time that it speaks of. */
PlanNode *node_stamp(Arena *arena, PlanNode *input, size_t column, Span position) {
    Draft draft = draft_new(arena, PLAN_STAMP, &input, 1, node_width(input), position);
    draft.node->stamped = column;
    draft_add_row(&draft, input->row, NULL);
    draft.traits[column].role = ROLE_EVENT_TIME;
    return draft_finish(&draft);
}

/* From here on only window_time keeps up with the watermark, so the input's columns lose their traits. */
PlanNode *node_window(Arena *arena, PlanNode *input, Window window, Span position) {
    if (input->traits[window.time].role == ROLE_PROCESSING_TIME)
        input = node_stamp(arena, input, window.time, position);
    Draft draft = draft_new(arena, PLAN_WINDOW, &input, 1, node_width(input) + WINDOW_COLUMNS, position);
    draft.node->window = window;
    draft_add_row(&draft, input->row, NULL);
    draft_add_window(&draft, &draft.node->window);
    return draft_finish(&draft);
}

PlanNode *node_sort(Arena *arena, PlanNode *input, SortKey *keys, size_t key_count, int64_t offset, int64_t limit,
                    Span position) {
    Draft draft = draft_new(arena, PLAN_SORT, &input, 1, node_width(input), position);
    draft.node->sort.keys = keys;
    draft.node->sort.key_count = key_count;
    draft.node->sort.offset = offset;
    draft.node->sort.limit = limit;
    draft_add_row(&draft, input->row, NULL);
    return draft_finish(&draft);
}

static Draft draft_over(Arena *arena, PlanKind kind, PlanNode *input, Span position) {
    Draft draft = draft_new(arena, kind, &input, 1, node_width(input), position);
    draft_add_row(&draft, input->row, kind == PLAN_TRIGGER ? input->traits : NULL);
    return draft;
}

PlanNode *node_trigger(Arena *arena, PlanNode *input, Trigger trigger, Span position) {
    Draft draft = draft_over(arena, PLAN_TRIGGER, input, position);
    draft.node->trigger = trigger;
    return draft_finish(&draft);
}

PlanNode *node_final(Arena *arena, PlanNode *input) {
    Draft draft = draft_over(arena, PLAN_FINAL, input, input->position);
    return draft_finish(&draft);
}

PlanNode *node_aggregate(Arena *arena, PlanNode *input, Window window, Aggregation aggregation, Span position) {
    size_t max_width = aggregation.key_count + aggregation.call_count + WINDOW_COLUMNS;
    Draft draft = draft_new(arena, PLAN_AGGREGATE, &input, 1, max_width, position);
    PlanNode *node = draft.node;
    node->aggregate.window = window;
    node->aggregate.keys = aggregation.keys;
    node->aggregate.key_count = aggregation.key_count;
    node->aggregate.calls = aggregation.calls;
    node->aggregate.call_count = aggregation.call_count;
    for (size_t i = 0; i < aggregation.key_count; i++)
        draft_add(&draft, input->row->fields[aggregation.keys[i]], (ColumnTrait){0});
    for (size_t i = 0; i < aggregation.call_count; i++) {
        const Aggregate *call = &aggregation.calls[i];
        Str name = arena_printf(arena, "%.*s_%zu", STR_ARG(function_first_name(call->function->name)), i + 1);
        draft_add(&draft, (Field){name, call->type}, (ColumnTrait){0});
    }
    if (window.kind != WINDOW_NONE) draft_add_window(&draft, &node->aggregate.window);
    return draft_finish(&draft);
}

/* prune.c: copies a plan into a tree that holds only what its result needs.
 * Going down, each node learns what is wanted of it and says what it wants of its inputs. A source then reads what any
 * of its scans wants. Coming back up, each node takes the types that its inputs turned out to have. */
#include "plan/prune.h"

#include "plan/aggregate/fill.h"
#include "plan/aggregate/session.h"
#include "plan/changes/upsert.h"
#include "plan/join/join_node.h"
#include "plan/merge.h"
#include "plan/over/over.h"
#include "plan/pattern/match.h"
#include "plan/rank/deduplicate.h"
#include "plan/rank/rank.h"
#include "plan/rank/running_count.h"
#include "plan/settings.h"

typedef struct {
    const PlanSource *whole;
    PlanSource *cut;
    Use use; /* of its row */
    bool needs_watermark;
} SourceUse;

typedef struct {
    const ExprContext *context;
    Arena *arena;
    SourceUse *sources;
    size_t source_count;
} Pruning;

void want_column(Arena *arena, Use *use, const PlanNode *node, size_t column) {
    use_part(arena, use, node->row, column)->whole = true;
}

void want_passed(Arena *arena, Use *use, const PlanNode *input, const Use *wanted, size_t first) {
    for (size_t i = 0; i < node_width(input); i++)
        if (use_any(use_of_part(wanted, first + i)))
            use_add(arena, use_part(arena, use, input->row, i), use_of_part(wanted, first + i), node_type(input, i));
}

static void want_window(Arena *arena, Use *use, const PlanNode *input, const Window *window) {
    if (window->kind != WINDOW_NONE) want_column(arena, use, input, window->time);
    if (window->kind == WINDOW_ATTACHED) want_column(arena, use, input, window->start);
}

static void want_entries(Arena *arena, Use *use, const PlanNode *unnest, const Use *wanted) {
    const PlanNode *input = unnest->inputs[0];
    const Type *list = node_type(input, unnest->unnest.column);
    size_t last = list->field_count - 1;
    const Use *entry = use_of_part(wanted, node_width(input) + last);
    Use *column = use_part(arena, use, input->row, unnest->unnest.column);
    use_add(arena, use_part(arena, column, list, last), use_any(entry) ? entry : USE_WHOLE, list->fields[last].type);
}

void want_calls(Arena *arena, Use *use, const PlanNode *input, const Aggregate *calls, size_t count) {
    for (const Aggregate *call = calls; call < calls + count; call++) {
        for (size_t i = 0; i < call->arg_count; i++) want_column(arena, use, input, call->args[i]->index);
        if (call->filter) want_column(arena, use, input, call->filter->index);
    }
}

static void want_operands(Arena *arena, Use *use, const PlanNode *node) {
    const PlanNode *input = node->inputs[0];
    want_window(arena, use, input, &node->aggregate.window);
    for (size_t i = 0; i < node->aggregate.key_count; i++) want_column(arena, use, input, node->aggregate.keys[i]);
    want_calls(arena, use, input, node->aggregate.calls, node->aggregate.call_count);
}

/* What `node` wants of one of its inputs. */
static Use input_use(Arena *arena, const PlanNode *node, size_t index, const Use *wanted) {
    Use use = {0};
    const PlanNode *input = node->inputs[index];
    switch (node->kind) {
    case PLAN_SCAN:
    case PLAN_VALUES: break;
    case PLAN_FILTER:
        want_passed(arena, &use, input, wanted, 0);
        use_add_expr(arena, &use, input->row, node->condition, USE_WHOLE);
        break;
    case PLAN_PROJECT:
        for (size_t i = 0; i < node_width(node); i++)
            if (use_any(use_of_part(wanted, i)))
                use_add_expr(arena, &use, input->row, node->columns[i], use_of_part(wanted, i));
        break;
    case PLAN_UNION: /* whole columns, so that the inputs' types stay equal */
        for (size_t i = 0; i < node_width(node); i++)
            if (use_any(use_of_part(wanted, i))) want_column(arena, &use, input, i);
        break;
    case PLAN_SET_OPERATION: want_passed(arena, &use, input, USE_WHOLE, 0); break;
    case PLAN_UNNEST:
        want_passed(arena, &use, input, wanted, 0);
        want_entries(arena, &use, node, wanted);
        break;
    case PLAN_WINDOW:
        want_passed(arena, &use, input, wanted, 0);
        want_window(arena, &use, input, &node->window);
        break;
    case PLAN_JOIN: join_want(arena, &use, node, index, wanted); break;
    case PLAN_UPSERT: upsert_want(arena, &use, node, wanted); break;
    case PLAN_CHANGELOG:
    case PLAN_STAMP:
    case PLAN_TRIGGER:
    case PLAN_FINAL: want_passed(arena, &use, input, wanted, 0); break;
    case PLAN_MATCH: match_wants(arena, &use, node); break;
    case PLAN_FILL: fill_wants(arena, &use, node, wanted); break;
    case PLAN_OVER: over_want(arena, &use, node, wanted); break;
    case PLAN_RANK: rank_want(arena, &use, node, wanted); break;
    case PLAN_DEDUPLICATE: deduplicate_want(arena, &use, node, wanted); break;
    case PLAN_AGGREGATE: want_operands(arena, &use, node); break;
    case PLAN_SORT:
        want_passed(arena, &use, input, wanted, 0);
        for (size_t i = 0; i < node->sort.key_count; i++) want_column(arena, &use, input, node->sort.keys[i].column);
        break;
    }
    return use;
}

/* The aggregate without the calls that are not wanted, under a projection that keeps the columns' places. */
static const PlanNode *drop_calls(Arena *arena, const PlanNode *node, const Use *wanted) {
    size_t key_count = node->aggregate.key_count, call_count = node->aggregate.call_count;
    Aggregation kept = {node->aggregate.keys, key_count, NULL, 0};
    for (size_t i = 0; i < call_count; i++)
        if (use_any(use_of_part(wanted, key_count + i)))
            ARENA_PUSH(arena, kept.calls, kept.call_count, node->aggregate.calls[i]);
    if (kept.call_count == call_count) return node;
    PlanNode *lean = node_aggregate(arena, node->inputs[0], node->aggregate.window, kept, node->position);
    Projection columns = {.arena = arena};
    for (size_t i = 0, next = 0; i < node_width(node); i++) {
        bool dropped = i >= key_count && i < key_count + call_count && !use_any(use_of_part(wanted, i));
        projection_add(&columns, node->row->fields[i].name,
                       dropped ? expr_null(arena, node_type(node, i), node->position)
                               : node_column(arena, lean, next++));
    }
    return node_project(lean, &columns, node->position);
}

/* Each statement of a job has its own PlanSource for a table, and its own copy of one with hints or inferred columns.
 */
static bool is_same_reading(const PlanTable *a, const PlanTable *b) {
    bool same_columns = a->stored == b->stored || (a->inferred && b->inferred && type_equal(a->stored, b->stored));
    return same_columns && str_equal(a->name, b->name) && settings_equal(&a->settings, &b->settings);
}

static SourceUse *source_use(Pruning *pruning, const PlanSource *source) {
    for (size_t i = 0; i < pruning->source_count; i++)
        if (is_same_reading(pruning->sources[i].whole->table, source->table)) return &pruning->sources[i];
    ARENA_PUSH(pruning->arena, pruning->sources, pruning->source_count,
               (SourceUse){.whole = source, .cut = ARENA_NEW(pruning->arena, PlanSource)});
    return &pruning->sources[pruning->source_count - 1];
}

/* Whether the node waits for time, or its result may depend on the order of rows, which the watermark is part of. */
static bool uses_watermark(const PlanNode *node) {
    if (node->kind == PLAN_JOIN) return join_uses_watermark(node);
    if (node->kind == PLAN_RANK || node->kind == PLAN_DEDUPLICATE) return true;
    if (node->kind == PLAN_MATCH) return true;
    if (node->kind == PLAN_OVER) return true;
    if (node->kind != PLAN_AGGREGATE)
        return node->kind == PLAN_SORT || (node->kind == PLAN_WINDOW && node->window.on_watermark);
    for (size_t i = 0; i < node->aggregate.call_count; i++)
        if (node->aggregate.calls[i].function->ordered) return true;
    return node->aggregate.window.on_watermark;
}

static PlanNode *copy_wanted(Pruning *pruning, const PlanNode *node, const Use *wanted, bool needs_watermark,
                             Error *err) {
    Arena *arena = pruning->arena;
    if (node->kind == PLAN_WINDOW && node->window.kind == WINDOW_SESSION)
        node = session_expand(pruning->context, node, wanted, err);
    else if (node->kind == PLAN_RANK && rank_is_running_count(node->inputs[0], node->rank))
        node = running_count_expand(pruning->context, node, err);
    else if (node->kind == PLAN_AGGREGATE)
        node = drop_calls(arena, node, wanted);
    if (!node) return NULL;

    PlanNode *copy = arena_copy(arena, node, sizeof *node);
    if (node->kind == PLAN_SCAN) {
        SourceUse *source = source_use(pruning, node->source);
        use_add(arena, &source->use, wanted, node->row);
        source->needs_watermark = source->needs_watermark || needs_watermark;
        copy->source = source->cut;
    }
    if (!node->input_count) return copy;
    if (node->kind != PLAN_AGGREGATE && node->kind != PLAN_SET_OPERATION) copy->row = row_cut(arena, node->row, wanted);
    if (node->kind == PLAN_STAMP) needs_watermark = false; /* what is above it goes by the clock */
    copy->inputs = ARENA_ARRAY(arena, PlanNode *, node->input_count);
    for (size_t i = 0; i < node->input_count; i++) {
        Use use = input_use(arena, node, i, wanted);
        copy->inputs[i] = copy_wanted(pruning, node->inputs[i], &use, needs_watermark || uses_watermark(node), err);
        if (!copy->inputs[i]) return NULL;
    }
    return copy;
}

/* Restates the `columns` that `row` uses over `input`, and gives `row` their types. */
static Expr **settle_columns(Arena *arena, Expr *const columns[], const Type **row, const Type *input) {
    size_t width = (*row)->field_count;
    Expr **settled = ARENA_ARRAY(arena, Expr *, width);
    Field *fields = arena_copy(arena, (*row)->fields, width * sizeof(Field));
    for (size_t i = 0; i < width; i++) {
        if (fields[i].type->kind == TYPE_UNUSED) continue;
        settled[i] = expr_over_cut(arena, columns[i], input);
        fields[i].type = settled[i]->type;
    }
    *row = type_row(arena, fields, width);
    return settled;
}

static void cut_source(Arena *arena, const SourceUse *source) {
    const PlanSource *whole = source->whole;
    bool timed = source->needs_watermark || settings_find(&whole->table->settings, "max-future");
    Expr *watermark = timed ? whole->watermark : NULL;
    Use read = {0};
    for (size_t i = 0; i < whole->row->field_count; i++)
        if (use_any(use_of_part(&source->use, i)))
            use_add_expr(arena, &read, whole->read, whole->columns[i], use_of_part(&source->use, i));
    if (watermark) use_add_expr(arena, &read, whole->read, watermark, USE_WHOLE);
    if (watermark) use_add_expr(arena, &read, whole->read, whole->event_time, USE_WHOLE);

    PlanSource *cut = source->cut;
    *cut = *whole;
    cut->read = row_cut(arena, whole->read, &read);
    cut->row = row_cut(arena, whole->row, &source->use);
    cut->columns = settle_columns(arena, whole->columns, &cut->row, cut->read);
    cut->watermark = watermark ? expr_over_cut(arena, watermark, cut->read) : NULL;
    cut->event_time = watermark ? expr_over_cut(arena, whole->event_time, cut->read) : NULL;
}

void settle_passed(Arena *arena, PlanNode *node, size_t first, const Type *from) {
    Field *fields = arena_copy(arena, node->row->fields, node_width(node) * sizeof(Field));
    for (size_t i = 0; i < from->field_count; i++)
        if (fields[first + i].type->kind != TYPE_UNUSED) fields[first + i].type = from->fields[i].type;
    node->row = type_row(arena, fields, node_width(node));
}

static void settle(Arena *arena, PlanNode *node) {
    for (size_t i = 0; i < node->input_count; i++) settle(arena, node->inputs[i]);
    const Type *input = node->input_count ? node->inputs[0]->row : node->row;
    switch (node->kind) {
    case PLAN_MATCH: match_settle(arena, node); break;
    case PLAN_FILL: settle_passed(arena, node, 0, input); break;
    case PLAN_OVER: over_settle(arena, node); break;
    case PLAN_SCAN: node->row = node->source->row; break;
    case PLAN_JOIN: join_settle(arena, node); break;
    case PLAN_VALUES:
    case PLAN_SET_OPERATION:
    case PLAN_AGGREGATE: break;
    case PLAN_FILTER:
        node->condition = expr_over_cut(arena, node->condition, input);
        settle_passed(arena, node, 0, input);
        break;
    case PLAN_PROJECT:
        node->columns = settle_columns(arena, node->columns, &node->row, input);
        merge_projections(arena, node);
        break;
    case PLAN_UNNEST:
        settle_passed(arena, node, 0, input);
        settle_passed(arena, node, input->field_count, input->fields[node->unnest.column].type);
        break;
    case PLAN_TRIGGER:
    case PLAN_FINAL:
    case PLAN_UPSERT:
    case PLAN_CHANGELOG:
    case PLAN_RANK:
    case PLAN_DEDUPLICATE:
    case PLAN_STAMP:
    case PLAN_UNION:
    case PLAN_WINDOW:
    case PLAN_SORT: settle_passed(arena, node, 0, input); break;
    }
}

bool plan_prune(const ExprContext *context, Plan *plan, Error *err) {
    Pruning pruning = {.context = context, .arena = context->arena};
    for (Plan *each = plan; each; each = each->next) {
        bool passes_time_on = each->sink && each->sink->view && node_has_time(each->root);
        each->root = copy_wanted(&pruning, each->root, USE_WHOLE, passes_time_on, err);
        if (!each->root) return false;
    }
    for (size_t i = 0; i < pruning.source_count; i++) {
        cut_source(pruning.arena, &pruning.sources[i]);
        ARENA_PUSH(pruning.arena, plan->sources, plan->source_count, pruning.sources[i].cut);
    }
    for (Plan *each = plan; each; each = each->next) {
        each->sources = plan->sources;
        each->source_count = plan->source_count;
        settle(pruning.arena, each->root);
    }
    return true;
}

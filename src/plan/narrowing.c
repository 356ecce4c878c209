/* narrowing.c: carries bounds from the root of a plan down to a source's scans.
 * A node's bounds mean that adding or removing rows outside them leaves the query's result as it is. An input gets
 * those bounds under which its rows outside can touch only the node's rows outside. */
#include "plan/narrowing.h"

#include "plan/bounds.h"
#include "plan/join/join_node.h"
#include "plan/over/over.h"
#include "plan/rank/deduplicate.h"
#include "plan/rank/rank.h"

typedef struct {
    BoundsContext context;
    const PlanSource *source;
    ColumnBounds *found; /* over the scans so far */
    bool judged;
} Narrowing;

static void pass_columns(ColumnBounds *input, const ColumnBounds *output, size_t count) {
    for (size_t i = 0; i < count; i++) input[i] = output[i];
}

static void pass_keys(ColumnBounds *input, const ColumnBounds *output, const size_t *keys, size_t count) {
    for (size_t i = 0; i < count; i++) input[keys[i]] = output[keys[i]];
}

/* `output` is that of the WINDOW_COLUMNS. A session has no greatest length, so it says nothing of its rows. */
static void pass_window(ColumnBounds *input, const ColumnBounds *output, const Window *window) {
    if (window->kind == WINDOW_NONE || window->kind == WINDOW_SESSION) return;
    if (window->kind == WINDOW_ATTACHED) {
        bounds_tighten(&input[window->start], output[0]);
        bounds_tighten(&input[window->time], output[1]);
        return;
    }
    ColumnBounds time = bounds_widened(output[0], 0, window->size - 1);
    bounds_tighten(&time, bounds_widened(output[1], window->size, -1));
    /* window_time is a millisecond before the end. */
    ColumnBounds by_time = bounds_widened(output[2], window->size - MICROS_PER_MILLI, MICROS_PER_MILLI - 1);
    bounds_tighten(&input[window->time], bounds_in_any_offset(time, window->zone));
    bounds_tighten(&input[window->time], bounds_in_any_offset(by_time, window->zone));
}

static void pass_aggregate(ColumnBounds *input, const ColumnBounds *output, const PlanNode *node) {
    size_t key_count = node->aggregate.key_count;
    for (size_t i = 0; i < key_count; i++) bounds_tighten(&input[node->aggregate.keys[i]], output[i]);
    pass_window(input, output + key_count + node->aggregate.call_count, &node->aggregate.window);
}

/* An outer join may pad a row whose match was skipped, but NULL is outside all bounds. Without one version, though,
 * the one before it would be in force. */
static void pass_join(ColumnBounds *input, const ColumnBounds *output, const PlanNode *node, size_t side) {
    if (side == LEFT_SIDE)
        pass_columns(input, output, node_width(node->inputs[LEFT_SIDE]));
    else if (join_gives_pairs(node->join->kind) && node->join->method != JOIN_TEMPORAL)
        pass_columns(input, output + node_width(node->inputs[LEFT_SIDE]), node_width(node->inputs[RIGHT_SIDE]));
}

static ColumnBounds *input_bounds(const BoundsContext *context, const PlanNode *node, size_t side,
                                  const ColumnBounds *output) {
    size_t width = node_width(node->inputs[side]);
    ColumnBounds *input = ARENA_ARRAY(context->arena, ColumnBounds, width);
    switch (node->kind) {
    case PLAN_FILTER:
        pass_columns(input, output, width);
        bounds_of_condition(context, node->condition, input);
        break;
    case PLAN_PROJECT:
        for (size_t i = 0; i < node_width(node); i++)
            if (node->columns[i]) bounds_of_value(context, node->columns[i], output[i], input);
        break;
    case PLAN_UNION:
    case PLAN_SET_OPERATION:
    case PLAN_UNNEST:
    case PLAN_FINAL: pass_columns(input, output, width); break;
    case PLAN_SORT:
        if (node->sort.limit < 0 && !node->sort.offset) pass_columns(input, output, width);
        break;
    case PLAN_WINDOW:
        pass_columns(input, output, width);
        pass_window(input, output + width, &node->window);
        break;
    case PLAN_AGGREGATE: pass_aggregate(input, output, node); break;
    case PLAN_JOIN: pass_join(input, output, node, side); break;
    case PLAN_UPSERT: pass_keys(input, output, node->upsert.keys, node->upsert.key_count); break;
    case PLAN_OVER: pass_keys(input, output, node->over->partition, node->over->partition_count); break;
    case PLAN_RANK: pass_keys(input, output, node->rank->partition, node->rank->partition_count); break;
    default: break;
    }
    return input;
}

static bool waits_for_watermark(const PlanNode *node) {
    switch (node->kind) {
    case PLAN_WINDOW: return node->window.on_watermark;
    case PLAN_AGGREGATE: return node->aggregate.window.kind != WINDOW_NONE && node->aggregate.window.on_watermark;
    case PLAN_JOIN: return join_uses_watermark(node);
    case PLAN_OVER: return node->over->pace != OVER_AT_END;
    case PLAN_RANK: return node->rank->kind != RANK_PLAIN;
    case PLAN_DEDUPLICATE: return node->deduplication->on_watermark;
    case PLAN_MATCH:
    case PLAN_FILL: return true;
    default: return false;
    }
}

static void descend(Narrowing *self, const PlanNode *node, ColumnBounds *bounds, bool judged) {
    if (node->kind == PLAN_SCAN && node->source == self->source) {
        for (size_t i = 0; self->found && i < node_width(node); i++) bounds_loosen(&bounds[i], self->found[i]);
        self->found = bounds;
        self->judged |= judged;
    }
    judged = judged || waits_for_watermark(node);
    for (size_t i = 0; i < node->input_count; i++)
        descend(self, node->inputs[i], input_bounds(&self->context, node, i, bounds), judged);
}

static void name_only_value(Arena *arena, ColumnBounds *bounds, const Type *type) {
    if (!bounds->ranged || bounds->least != bounds->most) return;
    bool fits = !type_is_integer(type) ||
                (bounds->most <= type_integer_max(type) && bounds->most >= -type_integer_max(type) - 1);
    if (fits) bounds->equal = &expr_i64(arena, type, bounds->most, (Span){0})->value;
}

static ColumnBounds *conclude(const Narrowing *self) {
    const Type *row = self->source->row;
    if (!self->found) return ARENA_ARRAY(self->context.arena, ColumnBounds, row->field_count);
    for (size_t i = 0; i < row->field_count; i++)
        name_only_value(self->context.arena, &self->found[i], row->fields[i].type);
    return self->found;
}

ColumnBounds *plan_narrowing(Arena *arena, const Plan *plan, const PlanSource *source, Timestamp now,
                             bool *judges_lateness) {
    Narrowing self = {.context = {arena, plan->zone, now}, .source = source};
    for (; plan; plan = plan->next)
        descend(&self, plan->root, ARENA_ARRAY(arena, ColumnBounds, node_width(plan->root)), false);
    *judges_lateness = self.judged && source->watermark;
    return conclude(&self);
}

ColumnBounds *plan_narrowing_from(Arena *arena, const Plan *plan, size_t column, Timestamp least,
                                  const PlanSource *source, Timestamp now) {
    Narrowing self = {.context = {arena, plan->zone, now}, .source = source};
    const PlanNode *result = plan->root->kind == PLAN_CHANGELOG ? plan->root->inputs[0] : plan->root;
    ColumnBounds *wanted = ARENA_ARRAY(arena, ColumnBounds, node_width(result));
    wanted[column] = bounds_range(least, INT64_MAX);
    descend(&self, result, wanted, false);
    return conclude(&self);
}

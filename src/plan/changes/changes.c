/* changes.c: the pass, and its rules for aggregates and sorts. */
#include "plan/changes/changes.h"

#include "function/function.h"
#include "plan/aggregate/fill.h"
#include "plan/changes/changelog.h"
#include "plan/changes/volatile.h"
#include "plan/join/join_node.h"
#include "plan/over/over.h"
#include "plan/pattern/match.h"
#include "plan/rank/rank.h"
#include "plan/set_operation.h"

bool demand_on_arrival(const Demand *demand) {
    bool asked = demand->asked->trigger.emit == EMIT_ON_ARRIVAL;
    demand->asked->emit_used |= asked;
    return asked;
}

bool require_appending(const PlanNode *node, size_t input, const char *construct, Error *err) {
    if (!node->inputs[input]->updates) return true;
    error_at(err, ERR_UNSUPPORTED, node->position, "%s is not supported on input that updates its rows", construct);
    return error_hint(err, "EXPLAIN on that input shows which operator updates.");
}

bool calls_take_retractions(Arena *arena, Aggregate **calls, size_t count, Error *err) {
    *calls = arena_copy(arena, *calls, count * sizeof(Aggregate));
    for (Aggregate *call = *calls; call < *calls + count; call++) {
        if (!call->if_retracting)
            return error_at(err, ERR_UNSUPPORTED, call->position, "%s cannot take a row back, and its input updates",
                            excerpt(function_first_name(call->function->name)).text);
        call->retracts = true;
        call->accumulator = call->if_retracting;
    }
    return true;
}

static bool asks_early(Trigger trigger) {
    return trigger.emit == EMIT_ON_CHANGE || trigger.emit == EMIT_EVERY_INTERVAL || trigger.emit == EMIT_EVERY_ROWS;
}

int64_t lateness_below(const PlanNode *node) {
    int64_t lateness = node->trigger.lateness;
    for (size_t i = 0; i < node->input_count; i++) {
        int64_t below = node->inputs[i]->updates ? lateness_below(node->inputs[i]) : 0;
        lateness = MAX(lateness, below);
    }
    return lateness;
}

static bool aggregate_changes(const Demand *demand, PlanNode *node, Error *err) {
    const Window *window = &node->aggregate.window;
    Asked *asked = demand->asked;
    bool input_updates = node->inputs[0]->updates, early = asks_early(asked->trigger);
    if (window->kind == WINDOW_SESSION && !require_appending(node, 0, "a SESSION window", err)) return false;
    if (input_updates &&
        !calls_take_retractions(demand->planning->arena, &node->aggregate.calls, node->aggregate.call_count, err))
        return false;
    int64_t ttl = node->ttl ? MAX(node->ttl, 0) : demand->planning->settings->ttl;
    node->ttl = 0;
    asked->emit_used |= early;
    node->trigger = early ? (Trigger){asked->trigger.emit, asked->trigger.every} : (Trigger){EMIT_ON_CLOSE};
    if (window->kind == WINDOW_NONE) {
        if (!early && !demand->final_only) node->trigger.emit = EMIT_ON_CHANGE;
        node->updates = node->trigger.emit != EMIT_ON_CLOSE && (node->aggregate.call_count || input_updates);
        if (node->trigger.emit != EMIT_ON_CLOSE) node->ttl = ttl;
        return true;
    }
    asked->lateness_used = true;
    node->trigger.lateness = asked->trigger.lateness;
    node->trigger.lateness = window->on_watermark ? lateness_below(node) : 0;
    node->updates = early || node->trigger.lateness;
    return true;
}

static void make_final(const Demand *demand, PlanNode **node) {
    if ((*node)->updates) *node = node_final(demand->planning->arena, *node);
}

static bool sort_changes(const Demand *demand, PlanNode *node, Error *err) {
    node->updates = false;
    if (node->bounded) make_final(demand, &node->inputs[0]);
    return require_appending(node, 0, "LIMIT without ORDER BY", err);
}

/* Whether only the final rows of a node's input matter. */
static bool input_is_final_only(const Demand *demand, const PlanNode *node, size_t input) {
    switch (node->kind) {
    case PLAN_JOIN: return join_input_is_final_only(demand, node, input);
    case PLAN_OVER: return demand->final_only || node->over->pace == OVER_AT_END;
    case PLAN_RANK: return rank_input_is_final_only(demand, node);
    case PLAN_SORT: return node->inputs[input]->bounded;
    default: return demand->final_only;
    }
}

static bool derive(Demand demand, PlanNode **link, Error *err);

/* The node gives way to its input. */
static bool apply_trigger(Demand demand, PlanNode **link, Error *err) {
    const PlanNode *node = *link;
    Asked asked = {.trigger = node->trigger};
    demand.asked = &asked;
    demand.final_only |= asked.trigger.emit == EMIT_ON_CLOSE && node->bounded;
    *link = node->inputs[0];
    if (!derive(demand, link, err)) return false;
    if (asked.trigger.lateness && !asked.lateness_used) {
        error_at(err, ERR_TYPE, node->position, "ALLOW LATENESS needs an aggregate over a window");
        return error_hint(err, "Elsewhere, a longer watermark delay is what keeps late rows.");
    }
    if (asked.emit_used || asked.trigger.emit <= EMIT_ON_CLOSE) return true;
    if (asks_early(asked.trigger))
        return error_at(err, ERR_TYPE, node->position, "this EMIT needs an aggregate to give results early");
    error_at(err, ERR_TYPE, node->position, "EMIT ON ARRIVAL needs OVER, a temporal join or MATCH_RECOGNIZE");
    return error_hint(err, "For early results of a window, write EMIT ON CHANGE.");
}

static bool derive(Demand demand, PlanNode **link, Error *err) {
    PlanNode *node = *link;
    if (node->kind == PLAN_TRIGGER) return apply_trigger(demand, link, err);
    for (size_t i = 0; i < node->input_count; i++) {
        Demand below = demand;
        below.final_only = input_is_final_only(&demand, node, i);
        if (!derive(below, &node->inputs[i], err)) return false;
        if (demand.final_only && node_is_volatile(node)) make_final(&demand, &node->inputs[i]);
        node->updates |= node->inputs[i]->updates;
    }
    switch (node->kind) { /* the other kinds update if an input does */
    case PLAN_SCAN:
        node->updates = node->source->table->updates;
        if (node->updates && node->source->table->view) node->trigger.lateness = node->source->table->view->lateness;
        return true;
    case PLAN_UPSERT:
        node->updates = true;
        node->ttl = demand.planning->settings->ttl;
        return true;
    case PLAN_AGGREGATE: return aggregate_changes(&demand, node, err);
    case PLAN_MATCH: return match_changes(&demand, node, err);
    case PLAN_FILL: return fill_changes(&demand, node, err);
    case PLAN_JOIN: return join_changes(&demand, node, err);
    case PLAN_OVER: return over_changes(&demand, node, err);
    case PLAN_RANK: return rank_changes(&demand, node, err);
    case PLAN_DEDUPLICATE: return require_appending(node, 0, "DEDUPLICATE", err);
    case PLAN_SET_OPERATION: return set_operation_changes(&demand, node);
    case PLAN_STAMP: return require_appending(node, 0, "a window on processing time", err);
    case PLAN_SORT: return sort_changes(&demand, node, err);
    default: return true;
    }
}

bool plan_changes(Planning *planning, Plan *plan, Error *err) {
    Demand demand = {planning, &(Asked){.trigger.emit = EMIT_DEFAULT},
                     plan->root->bounded && ((!plan->sink && !planning->show_changes) || planning->settings->batch)};
    if (!derive(demand, &plan->root, err)) return false;
    if (demand.final_only) make_final(&demand, &plan->root);
    return plan_changelog(planning, plan, err);
}

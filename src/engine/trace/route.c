/* route.c: operators are numbered as a job's graph makes them: each after its inputs, and a writer after each root. */
#include "engine/trace/route.h"

#include "engine/trace/wait.h"
#include "plan/changes/volatile.h"
#include "plan/rank/deduplicate.h"
#include "plan/rank/rank.h"

const Expr *stop_doubt(const Stop *stop) {
    return stop->node && stop->node->kind == PLAN_FILTER ? volatile_call(stop->node->condition, stop->calls) : NULL;
}

bool node_drops_repeats(const PlanNode *node) {
    return node->kind == PLAN_DEDUPLICATE || (node->kind == PLAN_RANK && node->rank->kind == RANK_FIRST_TO_COME);
}

bool node_reads(const PlanNode *node, const PlanSource *source) {
    for (size_t i = 0; i < node->input_count; i++)
        if (node_reads(node->inputs[i], source)) return true;
    return node->kind == PLAN_SCAN && node->source == source;
}

static const Expr **calls_after(Arena *arena, const Stop *stop) {
    const PlanNode *node = stop->node;
    const Expr **calls = ARENA_ARRAY(arena, const Expr *, node_width(node));
    for (size_t i = 0; i < node_width(node); i++) {
        if (node->kind == PLAN_SCAN)
            calls[i] = volatile_call(node->source->columns[i], NULL);
        else if (node->kind == PLAN_PROJECT)
            calls[i] = volatile_call(node->columns[i], stop->calls);
        else if (i < node_width(node->inputs[stop->input]))
            calls[i] = stop->calls[i];
        else if (node->kind == PLAN_WINDOW || node->kind == PLAN_UNNEST)
            calls[i] = stop->calls[node->kind == PLAN_WINDOW ? node->window.time : node->unnest.column];
    }
    return calls;
}

static bool are_steady(const Stop *stop, const size_t columns[], size_t count) {
    for (size_t i = 0; i < count; i++)
        if (stop->calls[columns[i]]) return false;
    return true;
}

static Rivals rivals_at(const Stop *stop) {
    const PlanNode *node = stop->node, *input = node->inputs[0];
    size_t time;
    if (node->ttl || input->updates || (wait_column(node, 0, &time) && stop->calls[time])) return RIVALS_IGNORED;
    if (node->kind == PLAN_DEDUPLICATE)
        return are_steady(stop, node->deduplication->id, node->deduplication->id_count) ? RIVALS_EARLIER
                                                                                        : RIVALS_IGNORED;
    if (node->kind == PLAN_AGGREGATE && node->aggregate.window.kind == WINDOW_SESSION)
        return are_steady(stop, node->aggregate.keys, node->aggregate.key_count) ? RIVALS_ALL : RIVALS_IGNORED;
    if (node->kind != PLAN_RANK || !are_steady(stop, node->rank->partition, node->rank->partition_count))
        return RIVALS_IGNORED;
    for (size_t i = 0; i < node->rank->key_count; i++)
        if (stop->calls[node->rank->keys[i].column]) return RIVALS_IGNORED;
    bool is_sorted = input->kind == PLAN_RANK && input->rank->kind == RANK_IN_INSTANT;
    return node_drops_repeats(node) && !is_sorted ? RIVALS_EARLIER : RIVALS_ALL;
}

/* Whether the rows that it gives can be told to stem from one row. */
static bool passes_rows(const Stop *stop) {
    switch (stop->node->kind) {
    case PLAN_FILTER: return !stop_doubt(stop);
    case PLAN_RANK:
    case PLAN_DEDUPLICATE: return stop->rivals && !stop->node->updates;
    case PLAN_PROJECT:
    case PLAN_UNION:
    case PLAN_UNNEST:
    case PLAN_WINDOW:
    case PLAN_UPSERT:
    case PLAN_STAMP: return true;
    default: return false;
    }
}

static void survey(Arena *arena, Route *route, bool has_rivals) {
    for (route->last = 1;; route->last++) {
        Stop *stop = &route->stops[route->last];
        stop->calls = calls_after(arena, stop - 1);
        if (!stop->node) return;
        if (has_rivals) stop->rivals = rivals_at(stop);
        if (stop->rivals) route->contests = route->last + 1;
        has_rivals &= stop->node->kind != PLAN_UNION && stop->node->kind != PLAN_UPSERT;
        if (!passes_rows(stop)) return;
    }
}

typedef struct {
    Arena *arena;
    const void *home;
    const Plan *plan;
    Routes routes;
} Search;

static void add_stop(Search *search, size_t first_route, size_t end, Stop stop) {
    for (Route *route = search->routes.items + first_route; first_route++ < end; route++)
        ARENA_PUSH(search->arena, route->stops, route->count, stop);
}

static void add_route(Search *search, const PlanSource *source) {
    Route route = {search->plan};
    while (search->plan->sources[route.source] != source) route.source++;
    ARENA_PUSH(search->arena, search->routes.items, search->routes.count, route);
}

static void visit(Search *search, const PlanNode *node) {
    Routes *routes = &search->routes;
    size_t *firsts = ARENA_RAW(search->arena, size_t, node->input_count + 1);
    firsts[0] = routes->count;
    for (size_t i = 0; i < node->input_count; i++) {
        visit(search, node->inputs[i]);
        firsts[i + 1] = routes->count;
    }
    size_t id = routes->operator_count++;
    for (size_t i = 0; i < node->input_count; i++)
        if (firsts[i] < firsts[i + 1]) add_stop(search, firsts[i], firsts[i + 1], (Stop){node, id, i});
    if (node->kind != PLAN_SCAN || node->source->table->home != search->home) return;
    add_route(search, node->source);
    add_stop(search, firsts[0], routes->count, (Stop){node, id});
}

Routes routes_find(Arena *arena, const Plan *plan, const void *home, bool has_history) {
    Search search = {arena, home};
    Routes *routes = &search.routes;
    for (search.plan = plan; search.plan; search.plan = search.plan->next) {
        size_t first = routes->count;
        visit(&search, search.plan->root);
        size_t id = routes->operator_count++;
        if (first < routes->count) add_stop(&search, first, routes->count, (Stop){NULL, id});
    }
    for (size_t i = 0; i < routes->count; i++) survey(arena, &routes->items[i], has_history);
    return *routes;
}

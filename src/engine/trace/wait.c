/* wait.c: the rules of docs/windows.md, for one row. */
#include "engine/trace/wait.h"

#include "base/list.h"
#include "operator/rank/ranker.h"
#include "operator/window.h"
#include "plan/join/join_node.h"
#include "plan/over/over.h"
#include "plan/pattern/match.h"
#include "plan/rank/deduplicate.h"

bool wait_column(const PlanNode *node, size_t input, size_t *column) {
    switch (node->kind) {
    case PLAN_AGGREGATE: *column = node->aggregate.window.time; return node->aggregate.window.kind != WINDOW_NONE;
    case PLAN_JOIN: *column = node->join->sides[input].time; return node->join->timed && join_uses_watermark(node);
    case PLAN_DEDUPLICATE: *column = node->deduplication->time; return true;
    case PLAN_RANK:
        *column = node->rank->closer;
        return node->rank->kind == RANK_IN_WINDOW || node->rank->kind == RANK_IN_INSTANT;
    case PLAN_OVER:
        if (node->over->pace != OVER_ON_WATERMARK && node->over->pace != OVER_ON_ARRIVAL) return false;
        *column = node->over->order[0].column;
        return true;
    case PLAN_MATCH:
        if (node->match->timing != MATCH_BY_WATERMARK) return false;
        *column = node->match->order[0].column;
        return true;
    default: return false;
    }
}

static Wait until_past(WaitKind kind, Timestamp time, Timestamp on_time) {
    return (Wait){kind, time + 1, time + 1, .strict = true, .on_time = on_time, TIME_NEVER, TIME_NEVER};
}

static Wait until_closed(WaitKind kind, Timestamp closing, int64_t lateness, Timestamp watermark) {
    Wait wait = {kind, closing, closing, .on_time = closing + lateness - MICROS_PER_MILLI, TIME_NEVER, TIME_NEVER};
    if (closing + lateness <= watermark) wait.first = wait.last = TIME_NEVER;
    return wait;
}

static Wait window_wait(const PlanNode *node, Timestamp time, Timestamp watermark) {
    const Window *window = &node->aggregate.window;
    int64_t lateness = node->trigger.lateness;
    if (!window->on_watermark) return until_past(WAIT_END, TIME_END - 1, TIME_NEVER);
    if (window->kind == WINDOW_SESSION) return until_past(WAIT_SESSION, time + window->size, time + lateness);
    bool attached = window->kind == WINDOW_ATTACHED;
    WindowRange range = window_range(window, attached ? time : window_local(window, time));
    if (range.first > range.last) return (Wait){WAIT_WINDOW, TIME_NEVER, TIME_NEVER, .on_time = TIME_NEVER};
    int64_t slide = attached ? 1 : window->slide;
    size_t expired;
    BISECT(expired, (size_t)((range.last - range.first) / slide),
           window_time(window, range.first + (int64_t)expired * slide) + lateness > watermark);
    Timestamp end = range.first + (int64_t)expired * slide;
    Wait wait = until_closed(WAIT_WINDOW, window_time(window, end), lateness, watermark);
    if (wait.first != TIME_NEVER) wait.last = window_time(window, range.last);
    wait.on_time = window_time(window, range.first) + lateness - MICROS_PER_MILLI;
    wait.start = attached ? TIME_NEVER : window_start(window, end);
    wait.end = end;
    return wait;
}

static Wait join_wait(const PlanNode *node, size_t side, Timestamp time, Timestamp watermark) {
    const Join *join = node->join;
    const JoinSide *own = &join->sides[side];
    int64_t lateness = node->trigger.lateness;
    if (join->method == JOIN_WINDOW)
        return until_closed(WAIT_PARTNERS, window_time(own->window, time + own->to_end), lateness, watermark);
    if (join->method == JOIN_INTERVAL)
        return until_past(WAIT_PARTNERS, time + (side == LEFT_SIDE ? join->upper : -join->lower) + lateness,
                          time + lateness);
    if (side == RIGHT_SIDE) return until_past(WAIT_NONE, time, TIME_NEVER);
    return until_past(node->trigger.emit == EMIT_ON_ARRIVAL ? WAIT_NONE : WAIT_VERSION, time, time + lateness);
}

static Wait rank_wait(const PlanNode *node, Timestamp time, Timestamp watermark) {
    const Rank *rank = node->rank;
    if (rank->kind == RANK_IN_INSTANT) return until_past(WAIT_TURN, time, time + node->trigger.lateness);
    if (!rank->closing.window->on_watermark) return until_past(WAIT_END, TIME_END - 1, TIME_NEVER);
    return until_closed(WAIT_WINDOW, rank_closing_time(rank, time), node->trigger.lateness, watermark);
}

static Wait plain_wait(const PlanNode *node, size_t input, Timestamp time, Timestamp watermark) {
    bool on_arrival = node->trigger.emit == EMIT_ON_ARRIVAL;
    switch (node->kind) {
    case PLAN_AGGREGATE: return window_wait(node, time, watermark);
    case PLAN_JOIN: return join_wait(node, input, time, watermark);
    case PLAN_RANK: return rank_wait(node, time, watermark);
    case PLAN_OVER: return until_past(node->over->pace == OVER_ON_ARRIVAL ? WAIT_NONE : WAIT_TURN, time, time);
    case PLAN_MATCH: return on_arrival ? until_past(WAIT_NONE, time, TIME_NEVER) : until_past(WAIT_TURN, time, time);
    default:
        return until_past(WAIT_NONE, time,
                          node->deduplication->on_watermark ? time + node->deduplication->horizon : TIME_NEVER);
    }
}

Wait wait_for(const PlanNode *node, size_t input, Timestamp time, Timestamp watermark) {
    Wait wait = plain_wait(node, input, time, watermark);
    wait.early = node->kind != PLAN_JOIN && node->trigger.emit == EMIT_ON_CHANGE;
    return wait;
}

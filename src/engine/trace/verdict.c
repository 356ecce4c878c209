/* verdict.c: goes along a route to the stop that decided, and says why. Where a list and the replay differ the list is
 * right, since it was written by the job, which also knew when partitions were idle. */
#include <inttypes.h>

#include "column/time_text.h"
#include "engine/trace/trace.h"
#include "engine/trace/wait.h"
#include "plan/join/join_node.h"
#include "plan/rank/rank.h"

/* The row at one stop of a route. */
typedef struct {
    const Trace *trace;
    const Route *route;
    const Stop *stop;
    Sighting seen;    /* with what the lists add */
    bool by_idleness; /* it was late by more than its own partition's watermark accounts for */
    Wait wait;
    Buf reason;
    Buf remarks; /* from the stops that it has passed */
} Visit;

static Timestamp watermark_at(const Visit *self) {
    return BUF_ITEMS(&self->trace->summary.operators, OperatorSummary)[self->stop->id].watermark;
}

static void put_time(Visit *self, Timestamp time) {
    const PlanSource *source = self->trace->plan->sources[self->route->source];
    bool instant = !source->event_time || source->event_time->type->kind == TYPE_TIMESTAMP_LTZ;
    if (time >= TIMESTAMP_MAX) {
        buf_puts(&self->reason, "the end of time");
        return;
    }
    write_timestamp(instant ? zone_to_local(self->trace->plan->zone, time) : time, ' ', 3, &self->reason);
}

static Fate say(Visit *self, Fate fate, const char *sentence) {
    buf_puts(&self->reason, sentence);
    return fate;
}

static void heed_lists(Visit *self) {
    Sighting *seen = &self->seen;
    size_t late = 0, rejected = 0, id = self->stop == self->route->stops ? SIZE_MAX : self->stop->id;
    BUF_EACH(Listed, listed, &self->trace->listed) {
        if (listed->id != id || listed->input != self->stop->input) continue;
        late += listed->late && !listed->used;
        seen->partly_late |= listed->used;
        self->by_idleness |= seen->arrived && listed->missed_by >= seen->missed_by + MICROS_PER_MILLI;
        seen->missed_by = MAX(seen->missed_by, listed->missed_by);
        if (!listed->late && !rejected++) seen->error = listed->error;
    }
    seen->late = MAX(seen->late, late);
    seen->rejected = MAX(seen->rejected, rejected);
}

/* Over all the rows that were made of the record. */
static Wait wait_over(const Stop *stop, const Buf *times, Timestamp watermark) {
    Wait all = {WAIT_NONE, TIME_NEVER, TIME_BEGINNING, .on_time = TIME_NEVER};
    BUF_EACH(Timestamp, time, times) {
        Wait one = wait_for(stop->node, stop->input, *time, watermark), before = all;
        if (one.first <= all.first) all = one;
        all.on_time = MIN(one.on_time, before.on_time);
        all.last = one.first == TIME_NEVER ? before.last : MAX(one.last, before.last);
    }
    return all;
}

static bool is_timed(const Stop *stop) { return stop->node && wait_column(stop->node, stop->input, &(size_t){0}); }

static void arrive(Visit *self, size_t index, const Sighting *sightings) {
    self->stop = &self->route->stops[index];
    self->seen = sightings ? sightings[index] : (Sighting){0};
    self->by_idleness = false;
    heed_lists(self);
    const Buf *times = is_timed(self->stop) ? &self->seen.times : &(Buf){0};
    self->wait = wait_over(self->stop, times, TIME_BEGINNING);
    if (self->seen.missed_by && self->wait.on_time != TIME_NEVER)
        self->wait = wait_over(self->stop, times, self->wait.on_time + self->seen.missed_by);
    if (self->seen.session_end) self->wait.first = self->wait.last = self->seen.session_end + 1;
}

static void put_lateness(Visit *self) {
    write_duration(-floor_div(-self->seen.missed_by, MICROS_PER_MILLI) * MICROS_PER_MILLI, &self->reason);
    if (self->wait.on_time != TIME_NEVER) {
        buf_puts(&self->reason, ": the watermark was ");
        put_time(self, self->wait.on_time + self->seen.missed_by);
        buf_puts(&self->reason, ", and the row would have been in time up to ");
        put_time(self, self->wait.on_time);
    }
    buf_putc(&self->reason, '.');
    if (self->by_idleness && self->trace->has_history)
        buf_puts(&self->reason, " Its partition had been idle, and time had gone on without it.");
}

static bool is_set_aside(Visit *self, Fate *fate) {
    const Sighting *seen = &self->seen;
    if (seen->late + seen->rejected < MAX(seen->arrived, 1)) return false;
    if (seen->late) {
        *fate = say(self, FATE_LATE, "It was late by ");
        put_lateness(self);
    } else {
        *fate = FATE_REJECTED;
        buf_printf(&self->reason, "It was set aside for an error: %.*s.", STR_ARG(seen->error));
    }
    return true;
}

static size_t count_timekeepers(const Visit *self, const PartitionSummary **slowest) {
    size_t count = 0;
    *slowest = NULL;
    BUF_EACH(PartitionSummary, part, &self->trace->summary.partitions) {
        if (!part->source->watermark || !node_reads(self->stop->node, part->source)) continue;
        count++;
        if (!part->idle && !part->ended && (!*slowest || part->watermark < (*slowest)->watermark)) *slowest = part;
    }
    return count;
}

static void put_watermark(Visit *self) {
    const PartitionSummary *slowest;
    size_t count = count_timekeepers(self, &slowest);
    bool has_one = timestamp_in_range(watermark_at(self));
    buf_puts(&self->reason, has_one ? " The watermark is " : " There is no watermark yet");
    if (has_one) put_time(self, watermark_at(self));
    if (slowest)
        buf_printf(&self->reason, ", held back by partition %zu of \"%.*s\".", slowest->partition,
                   STR_ARG(slowest->source->table->name));
    else if (!count || self->trace->summary.on_clock)
        buf_puts(&self->reason, ", and moves on with the clock.");
    else
        buf_puts(&self->reason, ", and stands still while all input is idle.");
}

static void put_due(Visit *self, const char *before, Timestamp due) {
    buf_printf(&self->reason, "%s the watermark %s ", before, self->wait.strict ? "passes" : "reaches");
    put_time(self, due - self->wait.strict);
    buf_putc(&self->reason, '.');
}

static void put_window(Visit *self) {
    const Wait *wait = &self->wait;
    bool has_start = wait->start != TIME_NEVER, has_end = wait->end != TIME_NEVER;
    buf_puts(&self->reason, has_start ? "the window from " : has_end ? "the window up to " : "its window");
    if (has_start) write_timestamp(wait->start, ' ', 3, &self->reason);
    if (has_start) buf_puts(&self->reason, " to ");
    if (has_end) write_timestamp(wait->end, ' ', 3, &self->reason);
}

static Fate say_waiting(Visit *self) {
    static const char *const phrases[] = {
        [WAIT_WINDOW] = ", which closes when",
        [WAIT_SESSION] = "It waits for its session, which unless it grows closes when",
        [WAIT_TURN] = "Rows are taken in order of time, so it waits until",
        [WAIT_VERSION] = "It waits for the version of its time, which is settled when",
        [WAIT_PARTNERS] = "It may be in the result already, but the join is not through with it until",
    };
    if (self->wait.kind == WAIT_END) return say(self, FATE_WAITING, "It waits for the end of the input.");
    if (self->wait.kind == WAIT_WINDOW) {
        buf_puts(&self->reason, "It waits for ");
        put_window(self);
    }
    put_due(self, phrases[self->wait.kind], self->wait.first);
    put_watermark(self);
    return FATE_WAITING;
}

static bool waits(const Visit *self) {
    return self->wait.kind != WAIT_NONE && !self->wait.early && watermark_at(self) < self->wait.first;
}

static Fate say_aggregated(Visit *self) {
    const Wait *wait = &self->wait;
    if (wait->kind == WAIT_NONE) return say(self, FATE_USED, "It is part of its group's result.");
    bool is_open = watermark_at(self) < wait->first;
    buf_puts(&self->reason, is_open ? "It is part of the early result of " : "It is part of the result of ");
    if (wait->kind == WAIT_SESSION)
        buf_puts(&self->reason, "its session");
    else
        put_window(self);
    buf_putc(&self->reason, '.');
    if (wait->kind != WAIT_END && watermark_at(self) < wait->last)
        put_due(self, wait->first < wait->last ? " Its last window closes when" : " That closes when", wait->last);
    return FATE_USED;
}

/* A lookup join answers at once and keeps the row's time, so what waits for that time after it is known. */
static bool waits_after_lookup(Visit *self) {
    Visit next = *self;
    const Stop *end = self->route->stops + self->route->count - 1;
    for (next.stop++; next.stop < end && !is_timed(next.stop);) next.stop++;
    size_t column;
    if (next.stop == end || !wait_column(next.stop->node, next.stop->input, &column) ||
        next.stop->node->inputs[next.stop->input]->traits[column].role != ROLE_EVENT_TIME)
        return false;
    next.wait = wait_over(next.stop, &self->seen.times, TIME_BEGINNING);
    if (next.wait.first == TIME_NEVER || !waits(&next)) return false;
    *self = next;
    say_waiting(self);
    buf_puts(&self->reason, " Whether it got past the join before that is not traced.");
    return true;
}

static Fate say_joined(Visit *self) {
    const Join *join = self->stop->node->join;
    size_t side = self->stop->input;
    if (self->seen.barred == self->seen.arrived) {
        bool stays = join_keeps_unmatched(join->kind, side);
        buf_printf(&self->reason, "%.*s, so it matches nothing%s.", STR_ARG(self->seen.barrier),
                   stays ? ", and goes on by itself" : "");
        return stays ? FATE_USED : FATE_FILTERED;
    }
    if (waits(self)) return say_waiting(self);
    if (join->method == JOIN_TEMPORAL && side == RIGHT_SIDE)
        return say(self, FATE_USED, "It is a version for the other side's rows to look up.");
    if (join->method == JOIN_LOOKUP && side != join->table && waits_after_lookup(self)) return FATE_WAITING;
    return say(self, FATE_USED, "The join took it in. Which rows it matched, if any, is not traced.");
}

static Fate say_ranked(Visit *self) {
    const PlanNode *node = self->stop->node;
    if (node_drops_repeats(node))
        return say(
            self, FATE_UNKNOWN,
            "Whether it was a repeat cannot be known, since the rows before it cannot be replayed as they were.");
    bool is_settled = self->wait.kind == WAIT_NONE || self->wait.early || watermark_at(self) >= self->wait.last;
    if (!self->stop->rivals || !is_settled)
        return say(self, FATE_USED, "It was ranked. Whether it is among the rows that are kept is not traced.");
    if (self->seen.ranked > 0) return say(self, FATE_USED, "It is among the rows of its key that are kept.");
    if (node->rank->last == 1) return say(self, FATE_FILTERED, "Another row of its key ranks ahead of it.");
    buf_printf(&self->reason, "It is not among the rows of its key that rank %" PRId64 " to %" PRId64 ".",
               MAX(node->rank->first, 1), node->rank->last);
    return FATE_FILTERED;
}

static Fate say_barred(Visit *self) {
    buf_put(&self->reason, self->seen.barred ? self->seen.barrier : STR("The condition does not hold"));
    return say(self, FATE_FILTERED, ".");
}

static Fate say_unknown_filter(Visit *self) {
    if (self->seen.barred == self->seen.arrived) return say_barred(self);
    buf_puts(&self->reason, "Whether it passed cannot be known, since the condition depends on ");
    expr_write(stop_doubt(self->stop), self->stop->node->inputs[0]->row, &self->reason);
    return say(self, FATE_UNKNOWN, ", whose value is not kept.");
}

/* It is at the last stop to which it can be followed. */
static Fate say_taken(Visit *self) {
    const PlanNode *node = self->stop->node;
    if (!node || node->kind == PLAN_CHANGELOG) {
        buf_printf(&self->reason, "It was written to \"%.*s\".", STR_ARG(self->route->plan->sink->name));
        return FATE_USED;
    }
    if (node->kind == PLAN_JOIN) return say_joined(self);
    if (self->wait.kind == WAIT_WINDOW && self->wait.first == TIME_NEVER)
        return say(self, FATE_FILTERED, "Its time lies between two windows.");
    if (waits(self)) return say_waiting(self);
    switch (node->kind) {
    case PLAN_FILTER: return say_unknown_filter(self);
    case PLAN_AGGREGATE: return say_aggregated(self);
    case PLAN_RANK:
    case PLAN_DEDUPLICATE: return say_ranked(self);
    case PLAN_SORT: return say(self, FATE_UNKNOWN, "Whether it came before the LIMIT was reached is not kept.");
    case PLAN_OVER: return say(self, FATE_USED, "It has been given its results, and counts in those of other rows.");
    case PLAN_MATCH: return say(self, FATE_USED, "The pattern has seen it. Whether it is in a match is not traced.");
    default: return say(self, FATE_USED, "The operator took it in. What that gave for it is not traced.");
    }
}

/* It got to this stop, and not to the next. */
static Fate say_dropped(Visit *self) {
    const PlanNode *node = self->stop->node;
    if (node_drops_repeats(node)) return say(self, FATE_FILTERED, "It repeats an earlier row of its key.");
    switch (node->kind) {
    case PLAN_SCAN: return say(self, FATE_FILTERED, "The record holds no row.");
    case PLAN_UPSERT: return say(self, FATE_USED, "It deletes the row of its key.");
    case PLAN_UNNEST: return say(self, FATE_FILTERED, "Its array or map is empty or NULL.");
    case PLAN_WINDOW: return say(self, FATE_FILTERED, "Its time lies between two windows.");
    case PLAN_RANK: return say_ranked(self);
    default: return say_barred(self);
    }
}

static void remark_on_stop(Visit *self) {
    const PlanNode *node = self->stop->node;
    if (self->seen.late || self->seen.partly_late) {
        Visit aside = *self;
        aside.reason = self->remarks;
        buf_puts(&aside.reason, " For some of its windows it was late, by up to ");
        put_lateness(&aside);
        self->remarks = aside.reason;
    }
    if (self->seen.rejected)
        buf_printf(&self->remarks, " A row that was made of it was rejected: %.*s.", STR_ARG(self->seen.error));
    if (node && node->kind == PLAN_STAMP)
        buf_puts(&self->remarks, " Its processing time is not kept, and is taken to be when it arrived.");
    if (self->wait.kind == WAIT_SESSION && !self->seen.session_end)
        buf_puts(&self->remarks, " Other rows may have made its session longer, which is not traced here.");
}

/* Whether the job may have found it late here, by a watermark that only it knew, without listing it. */
static bool may_have_been_late(const Visit *self) {
    const Trace *trace = self->trace;
    size_t source = self->route->source;
    bool is_listed = trace->lists_late_rows[source] && trace->list_is_whole &&
                     trace->offset >= trace_start(trace, self->route)->listed_from[trace->partition];
    if (is_listed || !trace->summary.late || self->wait.on_time == TIME_NEVER ||
        trace->offset < trace_start(trace, self->route)->judged_from[trace->partition])
        return false;
    const PartitionSummary *slowest;
    bool time_goes_on = count_timekeepers(self, &slowest) > 1 || trace->advances_when_idle[source];
    bool is_overtaken = self->wait.kind == WAIT_WINDOW ? watermark_at(self) >= self->wait.last
                                                       : watermark_at(self) > self->wait.on_time;
    return is_overtaken && (!trace->has_history || (trace->may_have_idled[source] && time_goes_on));
}

/* A list may tell of a stop to which the replay could not follow the row. */
static bool is_listed_from(Visit *self, size_t first, Fate *fate) {
    for (size_t i = first; i < self->route->count; i++) {
        Visit later = {self->trace, self->route, .reason = {.arena = self->trace->arena}};
        arrive(&later, i, NULL);
        if (!is_set_aside(&later, fate)) continue;
        self->stop = later.stop;
        self->reason = later.reason;
        return true;
    }
    return false;
}

static Fate follow(Visit *self, const Sighting *sightings) {
    Fate fate;
    for (size_t i = 0;; i++) {
        arrive(self, i, sightings);
        if (is_set_aside(self, &fate)) return fate;
        remark_on_stop(self);
        bool is_last = i == self->route->last || (self->seen.ranked && self->seen.arrived > 1);
        if (!is_last && waits(self)) return say_waiting(self);
        if (!is_last && !sightings[i + 1].arrived && !self->seen.key_is_elsewhere) return say_dropped(self);
        if (self->stop->node && self->stop->node->kind == PLAN_UPSERT)
            buf_puts(&self->remarks, " It replaced any earlier row of its key, and counts until a later one does.");
        if (may_have_been_late(self))
            fate = say(self, FATE_UNKNOWN,
                       self->trace->has_history
                           ? "By its own partition's watermark it was in time. But that partition may have been idle "
                             "and left behind, and no list would show that the row was late."
                           : "Retention has removed records that set its watermark, and no list would show that the "
                             "row was late.");
        else if (self->seen.key_is_elsewhere)
            fate = say(self, FATE_UNKNOWN,
                       "Whether it was a repeat cannot be known: another partition has its key too, and the order in "
                       "which the job read them is not kept.");
        else if (is_last)
            fate = say_taken(self);
        else
            continue;
        if (fate != FATE_FILTERED) is_listed_from(self, i + 1, &fate);
        return fate;
    }
}

static Fate say_unread(Visit *self) {
    const Trace *trace = self->trace;
    int64_t began = trace_start(trace, self->route)->offsets[trace->partition];
    if (trace->offset < began) {
        buf_printf(&self->reason, "The job began after it, at offset %" PRId64 ".", began);
        return FATE_UNREAD;
    }
    buf_printf(&self->reason, "The job has got only to offset %" PRId64 ", and %s %s%s%.*s.",
               trace_place(trace, self->route->source, trace->partition),
               trace->failure.len || !strcmp(trace->state, "finished") ? "has" : "is", trace->state,
               trace->failure.len ? ": " : "", STR_ARG(trace->failure));
    return FATE_UNREAD;
}

Verdict trace_verdict(const Trace *trace, size_t route) {
    Visit self = {trace, &trace->routes.items[route], .reason = {.arena = trace->arena},
                  .remarks = {.arena = trace->arena}};
    Fate fate;
    if (!trace_was_read(trace, self.route))
        fate = say_unread(&self);
    else if (trace->sightings[route])
        fate = follow(&self, trace->sightings[route]);
    else if (!is_listed_from(&self, 0, &fate))
        fate = say(&self, FATE_UNKNOWN,
                   "The job has read past it, and lists it as neither late nor rejected. No more can be known, since "
                   "retention or compaction has removed the record, or the offset is that of a transaction's marker "
                   "or of a record that was aborted.");
    if (trace->definition->restated_in_part && fate != FATE_UNREAD &&
        trace->offset < trace_start(trace, self.route)->listed_from[trace->partition])
        buf_puts(&self.remarks, " The view was restated for one period only, and outside that shows its earlier rows.");
    buf_put(&self.reason, buf_str(&self.remarks));
    return (Verdict){fate, self.stop, buf_str(&self.reason)};
}

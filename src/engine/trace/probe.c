/* probe.c: the row is known by its origin and offset. A rank gives its rows new ones, so it is run with a further
 * column that marks the row. */
#include "engine/trace/probe.h"

#include "base/hash.h"
#include "column/row.h"
#include "engine/trace/wait.h"
#include "operator/operators.h"
#include "operator/window.h"
#include "plan/changes/volatile.h"
#include "plan/conjuncts.h"
#include "plan/join/join_node.h"
#include "plan/rank/deduplicate.h"
#include "plan/rank/rank.h"

typedef struct Probe {
    Op op;
    const Trace *trace;
    const Route *route;
    const Stop *stop; /* that it stands before; NULL past the route's last */
    Sighting *seen;   /* there */
    struct Probe *before, *after;
    bool knows_row;
    RowOrder row;
    bool pushing;    /* what an operator reports at any other time depends on rows that it has not been given */
    Str key;         /* the row's, where it has rivals */
    Buf keys_beyond; /* of uint64_t: the hashes of the rivals' in other partitions */
} Probe;

static bool is_the_row(const Probe *self, const Batch *rows, size_t row) {
    RowOrder order = batch_order(rows, row);
    return self->knows_row && order.origin == self->row.origin && order.offset == self->row.offset;
}

static bool is_kind(const Stop *stop, PlanKind kind) { return stop && stop->node && stop->node->kind == kind; }
static bool is_marked(const Stop *stop) {
    return is_kind(stop, PLAN_RANK) && stop->rivals && !node_drops_repeats(stop->node);
}

/* Without the rivals. An upsert would have no earlier row to take back, so only what adds a row gets past one. */
static Batch row_alone(const Probe *self, Arena *arena, const Batch *rows) {
    uint32_t *kept = ARENA_RAW(arena, uint32_t, rows->len);
    size_t count = 0;
    for (uint32_t i = 0; i < rows->len; i++)
        if (is_the_row(self, rows, i) && (!is_kind(self->stop, PLAN_UPSERT) || batch_weight(rows, i) > 0))
            kept[count++] = i;
    Batch alone = batch_gather(arena, rows, kept, count);
    alone.weights = NULL;
    return alone;
}

/* While a rebuild took in the rows that had been late, they had no watermark. */
static void lift_watermarks(const Probe *self, Arena *arena, Batch *rows) {
    int64_t judged_from = trace_start(self->trace, self->route)->judged_from[(uint32_t)rows->origin];
    if (rows->offsets[0] >= judged_from) return;
    Timestamp *watermarks = ARENA_RAW(arena, Timestamp, rows->len);
    for (size_t i = 0; i < rows->len; i++)
        watermarks[i] = rows->offsets[i] < judged_from ? TIME_BEGINNING : rows->watermarks[i];
    rows->watermarks = watermarks;
}

static void add_mark(const Probe *self, Arena *arena, Batch *rows) {
    size_t width = node_width(self->stop->node->inputs[0]);
    Column *columns = memcpy(ARENA_RAW(arena, Column, width + 1), rows->columns, width * sizeof(Column));
    columns[width] = column_raw(arena, &type_bigint, rows->len);
    for (size_t i = 0; i < rows->len; i++) column_i64(&columns[width])[i] = is_the_row(self, rows, i);
    rows->columns = columns;
    rows->column_count = width + 1;
}

static void take_mark(Probe *self, Arena *arena, Batch *rows) {
    size_t width = node_width(self->before->stop->node->inputs[0]);
    for (size_t i = 0; i < rows->len; i++) {
        if (!column_i64(&rows->columns[width])[i]) continue;
        self->before->seen->ranked += batch_weight(rows, i);
        if (!self->knows_row) self->row = batch_order(rows, i);
        self->knows_row = true;
    }
    rows->columns = arena_copy(arena, rows->columns, (width + 2) * sizeof(Column));
    rows->columns[width] = rows->columns[width + 1];
    rows->column_count = width + 1;
}

static void find_session(const Probe *self, Arena *arena, const Batch *sessions) {
    const PlanNode *node = self->before->stop->node;
    Sighting *seen = self->before->seen;
    if (!seen->times.len) return;
    Timestamp time = BUF_ITEMS(&seen->times, Timestamp)[0];
    const Str *keys = rows_encode(arena, sessions, NULL, node->aggregate.key_count);
    const Column *bounds = &sessions->columns[node->aggregate.key_count + node->aggregate.call_count];
    for (size_t i = 0; i < sessions->len; i++) {
        Timestamp end = column_i64(&bounds[WINDOW_COLUMNS - 1])[i] + MICROS_PER_MILLI;
        if (str_equal(keys[i], self->before->key) && end > time &&
            column_i64(&bounds[0])[i] <= window_local(&node->aggregate.window, time))
            seen->session_end = seen->session_end ? MAX(seen->session_end, end) : end;
    }
}

static Str *keys_of(const PlanNode *node, Arena *arena, const Batch *rows) {
    if (node->kind == PLAN_RANK) return rows_encode(arena, rows, node->rank->partition, node->rank->partition_count);
    if (node->kind == PLAN_AGGREGATE) return rows_encode(arena, rows, node->aggregate.keys, node->aggregate.key_count);
    return rows_encode(arena, rows, node->deduplication->id, node->deduplication->id_count);
}

static void note_rivals(Probe *self, Arena *arena, const Batch *rows) {
    const Str *keys = keys_of(self->stop->node, arena, rows);
    for (size_t i = 0; i < rows->len; i++)
        if (is_the_row(self, rows, i)) self->key = arena_str(self->trace->arena, keys[i]);
    if (self->stop->rivals != RIVALS_EARLIER) return;
    for (size_t i = 0; i < rows->len; i++)
        if (batch_order(rows, i).origin != self->row.origin)
            BUF_PUSH(&self->keys_beyond, uint64_t, hash_bytes(keys[i]));
}

/* Says so if the value is NULL, or if it is a condition that is false. */
static Str describe_failing(const Probe *self, Lane *lane, const Batch *row, const Expr *expr, bool is_condition) {
    Column value;
    if (volatile_call(expr, self->stop->calls) || !expr_eval(expr, &lane->eval, row, &value, &(Error){0}) ||
        (column_valid(&value, 0) && (!is_condition || column_bool(&value)[0])))
        return (Str){0};
    Buf text = {.arena = self->trace->arena};
    buf_puts(&text, is_condition ? "The condition " : "The join key ");
    expr_write(expr, self->stop->node->inputs[self->stop->input]->row, &text);
    buf_puts(&text, column_valid(&value, 0) ? " is false" : " is NULL");
    return buf_str(&text);
}

static Str find_barrier(const Probe *self, Lane *lane, const Batch *row) {
    const PlanNode *node = self->stop->node;
    const JoinSide *side = node->kind == PLAN_JOIN ? &node->join->sides[self->stop->input] : NULL;
    Conjuncts parts = {0};
    conjuncts_add(lane->eval.arena, &parts, side ? side->gate : node->condition);
    Str barrier = {0};
    for (size_t i = 0; i < parts.count && !barrier.len; i++)
        barrier = describe_failing(self, lane, row, parts.items[i], true);
    for (size_t i = 0; side && i < node->join->key_count && !barrier.len; i++)
        if (!node->join->nulls_match[i]) barrier = describe_failing(self, lane, row, side->keys[i], false);
    bool is_version = side && node->join->method == JOIN_TEMPORAL && self->stop->input == RIGHT_SIDE;
    if (!barrier.len && side && node->join->timed && !is_version && column_is_null(&row->columns[side->time], 0))
        barrier = STR("Its time is NULL");
    return barrier;
}

static bool find_time(const Stop *stop, size_t *column) {
    if (!stop->node) return false;
    if (wait_column(stop->node, stop->input, column)) return true;
    const PlanNode *input = stop->node->inputs[stop->input];
    for (*column = 0; *column < node_width(input); ++*column)
        if (input->traits[*column].role == ROLE_EVENT_TIME && node_type(input, *column)->kind != TYPE_UNUSED)
            return true;
    return false;
}

static void note_row(Probe *self, Lane *lane, const Batch *row) {
    Sighting *seen = self->seen;
    size_t time;
    seen->arrived++;
    seen->watermark = row->watermarks[0];
    if (find_time(self->stop, &time) && column_valid(&row->columns[time], 0))
        BUF_PUSH(&seen->times, Timestamp, column_i64(&row->columns[time])[0]);
    if (!is_kind(self->stop, PLAN_FILTER) && !is_kind(self->stop, PLAN_JOIN)) return;
    Str barrier = find_barrier(self, lane, row);
    if (barrier.len && !seen->barred++) seen->barrier = barrier;
}

/* The writer, or the operator that stands in for it, turns away a NULL that the sink does not allow. */
static bool pass_on(Probe *self, Lane *lane, Batch *rows) {
    const PlanTable *sink = self->route->plan->sink;
    if (!self->stop->node || is_kind(self->stop, PLAN_CHANGELOG))
        return op_enforce_not_null(&self->op, lane, sink, rows);
    return op_emit(&self->op, lane, rows);
}

static bool probe_push(Op *op, size_t input UNUSED, Lane *lane, const Batch *pushed) {
    Probe *self = (Probe *)op;
    Arena *arena = lane->eval.arena;
    const Stop *stop = self->stop, *previous = self->before ? self->before->stop : NULL;
    Batch rows = *pushed;
    if (!previous) lift_watermarks(self, arena, &rows);
    if (is_marked(previous)) take_mark(self, arena, &rows);
    if (is_kind(previous, PLAN_AGGREGATE) && previous->rivals) find_session(self, arena, &rows);
    if (!stop) return true;
    if (previous && !is_marked(previous)) {
        self->knows_row = self->before->knows_row;
        self->row = self->before->row;
    }
    for (size_t i = 0; i < rows.len; i++) {
        if (!is_the_row(self, &rows, i)) continue;
        Batch row = batch_slice(arena, &rows, i, 1);
        note_row(self, lane, &row);
    }
    if (stop >= self->route->stops + self->route->contests) rows = row_alone(self, arena, &rows);
    if (stop->rivals) note_rivals(self, arena, &rows);
    if (is_marked(stop)) add_mark(self, arena, &rows);
    self->pushing = true;
    bool ok = pass_on(self, lane, &rows);
    self->pushing = false;
    return ok;
}

static bool absorb_nothing(Op *op UNUSED, Error *err UNUSED) { return true; }
static void probe_free(Op *op) { buf_free(&((Probe *)op)->keys_beyond); }
static size_t probe_state_bytes(const Op *op) { return ((const Probe *)op)->keys_beyond.len; }

static const OpType probe_type = {probe_push, .state_bytes = probe_state_bytes, .free = probe_free};
static const OpType end_type = {probe_push, absorb_nothing};

/* The probe before the operator, if that is being pushed the row. */
static Probe *probe_of(const Op *op, const Batch *rows, size_t row) {
    Probe *probe = op->type == &probe_type ? (Probe *)op : ((Probe *)op->next)->before;
    return probe->pushing && is_the_row(probe, rows, row) ? probe : NULL;
}

static void note_late(void *context UNUSED, Lane *lane UNUSED, const Op *op, const Batch *rows, size_t row,
                      int64_t delay, bool used) {
    const Probe *probe = probe_of(op, rows, row);
    if (!probe) return;
    probe->seen->late += !used;
    probe->seen->partly_late |= used;
    probe->seen->missed_by = MAX(probe->seen->missed_by, delay);
}

static void note_rejection(const Probe *probe, Sighting *seen, Str error) {
    if (!seen->rejected++) seen->error = arena_str(probe->trace->arena, error);
}

void probes_reject(const Reader *reader, Str error) {
    for (size_t i = 0; i < reader->scan_count; i++) {
        const Probe *first = (const Probe *)reader->scans[i]->next;
        note_rejection(first, first->seen - 1, error);
    }
}

static bool note_rejected(void *context, Lane *lane, const Op *op, const Batch *rows, size_t row) {
    const Reports *reports = context;
    const Probe *probe = op->input_count ? probe_of(op, rows, row) : NULL;
    if (probe) note_rejection(probe, probe->seen, str_of(lane->error.message));
    if (!op->input_count && is_the_row((const Probe *)op->next, rows, row))
        probes_reject(&reports->intake->readers[rows->origin >> 32], str_of(lane->error.message));
    return true;
}

void probes_take_reports(Graph *graph) {
    graph->runtime.reports.late = note_late;
    graph->runtime.reports.reject = note_rejected;
}

void probes_finish(const Reader *reader) {
    for (size_t i = 0; i < reader->scan_count; i++)
        for (const Probe *probe = (const Probe *)reader->scans[i]->next; probe->stop; probe = probe->after) {
            uint64_t own = hash_bytes(probe->key);
            BUF_EACH(uint64_t, hash, &probe->keys_beyond) probe->seen->key_is_elsewhere |= *hash == own;
        }
}

static const PlanNode *with_mark(Arena *arena, const PlanNode *node, size_t at) {
    PlanNode *copy = arena_copy(arena, node, sizeof *node);
    Field *fields = ARENA_RAW(arena, Field, node_width(node) + 1);
    for (size_t i = 0; i < node_width(node); i++) fields[i + (i >= at)] = node->row->fields[i];
    fields[at] = (Field){STR("mark"), &type_bigint};
    copy->row = type_row(arena, fields, node_width(node) + 1);
    return copy;
}

static const PlanNode *marked_rank(Arena *arena, const PlanNode *node) {
    size_t width = node_width(node->inputs[0]);
    const PlanNode *input = with_mark(arena, node->inputs[0], width);
    PlanNode *rank = (PlanNode *)with_mark(arena, node, width);
    rank->inputs = arena_copy(arena, (const void *)&input, sizeof(PlanNode *));
    return rank;
}

/* Any other operator would only take the row in, or hand it on unchanged. */
static bool is_worth_running(const Route *route, const Stop *stop) {
    if (!stop->node || is_kind(stop, PLAN_UNION) || is_kind(stop, PLAN_UPSERT)) return false;
    return stop < &route->stops[route->last] || stop->rivals || is_kind(stop, PLAN_JOIN) ||
           wait_column(stop->node, stop->input, &(size_t){0});
}

static Op *append(Graph *graph, Op *op, Op *input) {
    graph_add_op(graph, op, arena_copy(graph->runtime.arena, (const void *)&input, sizeof(Op *)), 1);
    return op;
}

/* A join's other input has ended without a row. */
static Op *append_operator(Graph *graph, const Stop *stop, Op *input) {
    Runtime *runtime = &graph->runtime;
    Op *op = operator_new(runtime, is_marked(stop) ? marked_rank(runtime->arena, stop->node) : stop->node);
    if (!is_kind(stop, PLAN_JOIN)) return append(graph, op, input);
    Op **inputs = ARENA_RAW(runtime->arena, Op *, 2);
    inputs[stop->input] = input;
    inputs[!stop->input] = pass_new(runtime, stop->node->inputs[!stop->input]);
    inputs[!stop->input]->promised = TIME_END;
    graph_add_op(graph, op, inputs, 2);
    return op;
}

Sighting *probes_add(const Trace *trace, const Route *route, Graph *graph, Reader *reader) {
    Runtime *runtime = &graph->runtime;
    Sighting *sightings = ARENA_ARRAY(trace->arena, Sighting, route->count);
    Op *last = pass_new(runtime, route->stops[0].node);
    graph_add_op(graph, last, NULL, 0);
    ARENA_PUSH(runtime->arena, reader->scans, reader->scan_count, last);
    Probe *before = NULL;
    for (size_t i = 1; i <= route->last + 1; i++) {
        Probe *probe = op_new(runtime, i > route->last ? &end_type : &probe_type, last->node, sizeof *probe);
        probe->op.needs_order = true;
        probe->trace = trace;
        probe->route = route;
        probe->before = before;
        probe->knows_row = !before;
        probe->row = (RowOrder){0, reader->origin + trace->partition, trace->offset};
        if (before) before->after = probe;
        before = probe;
        last = append(graph, &probe->op, last);
        if (i > route->last) break;
        probe->stop = &route->stops[i];
        probe->seen = &sightings[i];
        probe->seen->times.arena = trace->arena;
        if (is_worth_running(route, probe->stop)) last = append_operator(graph, probe->stop, last);
    }
    return sightings;
}

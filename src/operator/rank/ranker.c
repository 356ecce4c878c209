/* ranker.c: top-N, deduplication and sorting by event time. This file says when a key's rows are shown and freed:
 * in each step that changes them, when their window closes or their instant has passed, or when the input ends. */
#include "operator/rank/ranker.h"

#include "column/row.h"
#include "operator/operators.h"
#include "operator/window.h"

/* How far below an instant its rows' watermark stays, so that no window whose last millisecond holds it has closed. */
#define INSTANT_MARGIN (2 * MICROS_PER_MILLI)

static const PlanNode *node_of(const Ranker *self) { return self->keyed.op.node; }
static bool shows_changes(const Ranker *self) { return node_of(self)->trigger.emit == EMIT_ON_CHANGE; }

/* Whether the timer of a window that takes corrections is for its expiry rather than for showing it. */
static bool *is_expiring(const Ranker *self, const Slot *slot) { return (bool *)slot->state + self->standings_size; }

static Timestamp heeded(const Ranker *self, Timestamp watermark) {
    const Rank *rank = self->rank;
    if (rank->kind == RANK_IN_WINDOW) return window_watermark(rank->closing.window, watermark);
    return rank->kind == RANK_IN_INSTANT || watermark == TIME_END ? watermark : TIME_BEGINNING;
}

Timestamp rank_closing_time(const Rank *rank, Timestamp value) {
    const Window *window = rank->closing.window;
    if (rank->kind == RANK_IN_INSTANT) return value + 1;
    if (rank->closing.role == ROLE_WINDOW_TIME) return value;
    return window_time(window, rank->closing.role == ROLE_WINDOW_START ? value + window->size : value);
}

static bool drop_late(const Ranker *self, Lane *lane, Batch *rows) {
    const Op *op = &self->keyed.op;
    const Rank *rank = self->rank;
    const Column *column = &rows->columns[rank->closer];
    const Timestamp *values = column_i64(column);
    bool instant = rank->kind == RANK_IN_INSTANT, judged = instant || rank->closing.window->on_watermark;
    uint32_t *kept = ARENA_RAW(lane->eval.arena, uint32_t, rows->len);
    size_t count = 0;
    Timestamp value = TIME_NEVER, expiry = 0;
    for (size_t row = 0; row < rows->len; row++) {
        if (UNLIKELY(column_is_null(column, row))) {
            if (!op_reject_timeless(op, lane, rows, row, 0, rank->closer)) return false;
            continue;
        }
        if (values[row] != value) expiry = rank_closing_time(rank, value = values[row]) + op->node->trigger.lateness;
        Timestamp watermark = op_row_watermark(op, rows, row);
        if (UNLIKELY(watermark >= expiry) && judged)
            op_report_late(op, lane, rows, row, watermark - expiry + (instant ? 1 : MICROS_PER_MILLI), false);
        else
            kept[count++] = (uint32_t)row;
    }
    if (count < rows->len) *rows = batch_gather(lane->eval.arena, rows, kept, count);
    return true;
}

static const Timestamp *closing_times(Arena *arena, const Rank *rank, const Batch *rows) {
    const Timestamp *values = column_i64(&rows->columns[rank->closer]);
    Timestamp *times = ARENA_RAW(arena, Timestamp, rows->len);
    for (size_t i = 0; i < rows->len; i++)
        times[i] = i && values[i] == values[i - 1] ? times[i - 1] : rank_closing_time(rank, values[i]);
    return times;
}

static bool can_sieve(const Ranker *self) {
    const Rank *rank = self->rank;
    return !node_of(self)->inputs[0]->updates && !self->at_once && rank->function != RANK_DENSE_RANK &&
           rank->key_count && rank->last <= SIEVE_ROWS;
}

static bool ranker_push(Op *op, size_t input UNUSED, Lane *lane, const Batch *pushed) {
    Ranker *self = (Ranker *)op;
    const Rank *rank = self->rank;
    Arena *scratch = lane->eval.arena, *arena = exchange_arena(&self->keyed.exchange, lane);
    bool closes = rank->kind == RANK_IN_WINDOW || rank->kind == RANK_IN_INSTANT;
    Batch rows = *pushed;
    if (closes && !drop_late(self, lane, &rows)) return false;
    if (!rank->last || !rows.len) return true;
    if (can_sieve(self)) rows = rank_sieve(scratch, rank, &rows);
    Shipment shipment = {.rows = &rows, .times = closes ? closing_times(scratch, rank, &rows) : NULL};
    shipment.keys = rows_encode(arena, &rows, rank->partition, rank->partition_count);
    shipment.payloads = entries_encode(self, arena, scratch, &rows);
    exchange_send(&self->keyed.exchange, lane, &shipment);
    return true;
}

static bool ranker_record(Keyed *keyed, Slot *slot, const Record *record) {
    const Ranker *self = (Ranker *)keyed;
    const PlanNode *node = node_of(self);
    bool changed = self->standings->apply(self, slot, record);
    if (node->ttl) slot_set_timer(slot, keyed->op.runtime->now + node->ttl);
    if (!changed) return true;
    if (shows_changes(self)) slot_mark(slot);
    if (self->rank->kind != RANK_PLAIN)
        slot_wake_by(slot, record->time);
    else if (!shows_changes(self))
        slot_wake_by(slot, TIME_END);
    if (node->trigger.lateness) *is_expiring(self, slot) = false;
    return true;
}

static void show(const Ranker *self, Slot *slot, Timestamp closing, bool restate) {
    Timestamp watermark = TIME_BEGINNING;
    if (self->rank->kind == RANK_IN_WINDOW) watermark = closing - MICROS_PER_MILLI;
    if (self->rank->kind == RANK_IN_INSTANT) watermark = closing - INSTANT_MARGIN;
    Showing showing = {slot, slot_order(&self->keyed, slot, watermark), restate};
    showing.order.offset /= 2; /* leaves room for what ranker_emit adds */
    self->standings->show(self, &showing);
}

static bool ranker_timer(Keyed *keyed, Slot *slot, Timestamp due) {
    const Ranker *self = (Ranker *)keyed;
    int64_t lateness = node_of(self)->trigger.lateness;
    bool expires = node_of(self)->ttl || (lateness && *is_expiring(self, slot));
    if (!expires) show(self, slot, due, shows_changes(self) && keyed->timing == TIMING_ON_TIME);
    if (lateness) *is_expiring(self, slot) = !expires;
    if (lateness && !expires)
        slot_set_timer(slot, due + lateness);
    else
        self->standings->release(self, slot);
    return true;
}

/* A window that has closed was shown by its timer. */
static bool ranker_marked(Keyed *keyed, Slot *slot) {
    const Ranker *self = (Ranker *)keyed;
    Timestamp due = shard_timer(slot->shard, slot->entry);
    if (self->rank->kind == RANK_PLAIN || due != TIME_NEVER) show(self, slot, due, false);
    return true;
}

static bool fire(Ranker *self, Timestamp time, Timing timing, Error *err) {
    self->keyed.timing = timing;
    return keyed_fire(&self->keyed, time, err);
}

static bool ranker_advance(Op *op, Timestamp watermark, Error *err) {
    Ranker *self = (Ranker *)op;
    Timestamp time = heeded(self, watermark);
    if (!self->at_once) op->promised = time;
    if (self->rank->kind == RANK_PLAIN && shows_changes(self))
        return keyed_visit_marked(&self->keyed, err) && keyed_expire(&self->keyed, err);
    if (self->rank->kind == RANK_IN_INSTANT && time != TIME_END && time != TIME_BEGINNING)
        op->promised -= INSTANT_MARGIN;
    if (op->node->trigger.lateness && !fire(self, op->watermark, TIMING_LATE, err)) return false;
    if (!fire(self, time, TIMING_ON_TIME, err)) return false;
    self->keyed.timing = TIMING_EARLY;
    return keyed_visit_marked(&self->keyed, err);
}

/* The partition's columns come back from the key, so an entry leaves them out, and they leave even if unused. */
static void lay_out_columns(Ranker *self, Arena *arena) {
    const PlanNode *node = node_of(self);
    size_t width = node_width(node->inputs[0]);
    Field *carried = arena_copy(arena, node->row->fields, width * sizeof(Field));
    Field *emitted = arena_copy(arena, node->row->fields, (width + 1) * sizeof(Field));
    for (size_t i = 0; i < self->rank->partition_count; i++) {
        size_t column = self->rank->partition[i];
        carried[column].type = &type_unused;
        emitted[column].type = node_type(node->inputs[0], column);
    }
    for (size_t i = 0; i < width; i++)
        if (carried[i].type->kind != TYPE_UNUSED) ARENA_PUSH(arena, self->columns, self->column_count, i);
    self->is_integer = ARENA_ARRAY(arena, bool, width + 1);
    for (size_t i = 0; i <= width; i++) {
        self->is_integer[i] = type_layout(emitted[i].type) == LAYOUT_I64;
        if (emitted[i].type->kind == TYPE_UNUSED) ARENA_PUSH(arena, self->unused, self->unused_count, i);
    }
    self->carried = type_row(arena, carried, width);
    self->keyed.row = type_row(arena, emitted, width + 1);
    self->numbered = node_type(node, width)->kind != TYPE_UNUSED;
}

static const Standings *choose_standings(const PlanNode *node) {
    const Rank *rank = node->rank;
    if (node->inputs[0]->updates || rank->function != RANK_ROW_NUMBER || rank->last > SHORT_LIST_ROWS)
        return &ladder_of_tiers;
    return rank->last == 1 && (rank->kind == RANK_PLAIN || !node->updates) ? &best_row : &short_list;
}

Op *ranker_new(Runtime *runtime, const PlanNode *node) {
    static const OpType op_type = {ranker_push, keyed_absorb, ranker_advance, keyed_state_bytes,
                                   keyed_free,  keyed_save,   keyed_restore,  keyed_rest};
    static const KeyedType keyed_type = {ranker_record, ranker_timer, ranker_marked};
    if (node->rank->kind == RANK_FIRST_TO_COME) return first_to_come_new(runtime, node);
    Ranker *self = op_new(runtime, &op_type, node, sizeof *self);
    self->rank = node->rank;
    self->standings = choose_standings(node);
    self->at_once = self->standings == &best_row && node->updates;
    keyed_init(&self->keyed, &keyed_type, 0, !self->at_once || node->ttl);
    lay_out_columns(self, runtime->arena);
    self->standings_size = self->standings->state_size(self);
    self->keyed.state_size = self->standings_size + (node->trigger.lateness ? sizeof(bool) : 0);
    return &self->keyed.op;
}

/* session_aggregate.c: aggregates over sessions. A session runs from its first row to one gap after its last, and
 * sessions that touch merge. It closes once the watermark is strictly past its end, since a row at the end itself is
 * not late and still belongs to it. */
#include "operator/aggregate/aggregator.h"
#include "operator/operators.h"
#include "operator/window.h"

typedef struct {
    Timestamp start, end;
    bool closed, changed;
    Shown shown;
    Totals totals;
} Session;
STORED_LAYOUT(Session, 56);

typedef struct {
    Tree sessions;                       /* by start; they neither overlap nor touch */
    Timestamp first_open, first_changed; /* no session that starts earlier is open, or has changed */
} Sessions;
STORED_LAYOUT(Sessions, 24);

static const Window *window_of(const Aggregator *self) { return &self->keyed.op.node->aggregate.window; }
static size_t session_size(const Aggregator *self) { return offsetof(Session, totals) + self->reducer.size; }
static Session *session_at(const Slot *slot, Ref entry) { return tree_value_mut(slot->heap, entry); }

static Bounds bounds_of(const Aggregator *self, const Session *session) {
    const Window *window = window_of(self);
    return (Bounds){window_local(window, session->start), window_local(window, session->end),
                    session->end - MICROS_PER_MILLI};
}

/* Rows whose times fall in one gap-wide bucket are surely of one session, so they are reduced together. */
static bool session_push(Op *op, size_t input UNUSED, Lane *lane, const Batch *pushed) {
    Aggregator *self = (Aggregator *)op;
    const Window *window = window_of(self);
    Arena *arena = lane->eval.arena;
    const Column *column = &pushed->columns[window->time];
    const Timestamp *times = column_i64(column);
    int64_t *buckets = ARENA_RAW(arena, int64_t, pushed->len);
    uint32_t *kept = ARENA_RAW(arena, uint32_t, pushed->len);
    size_t count = 0;
    for (size_t row = 0; row < pushed->len; row++) {
        if (UNLIKELY(column_is_null(column, row) || times[row] > TIMESTAMP_MAX - window->size)) {
            if (!window_reject(op, window, lane, pushed, row)) return false;
            continue;
        }
        int64_t behind = op_row_watermark(op, pushed, row) - op->node->trigger.lateness - times[row];
        if (UNLIKELY(behind > 0) && window->on_watermark) {
            op_report_late(op, lane, pushed, row, behind, false);
            continue;
        }
        buckets[count] = floor_div(times[row], window->size);
        kept[count++] = (uint32_t)row;
    }

    Batch rows = count < pushed->len ? batch_gather(arena, pushed, kept, count) : *pushed;
    Groups groups = groups_make(arena, &rows, self->keys, self->key_count, (const int64_t *[]){buckets}, 1);
    char *partials = aggregator_send(self, lane, &rows, &groups);
    for (size_t i = 0; i < count; i++) {
        Partial *partial = (Partial *)(partials + groups.of_row[i] * partial_size(self));
        Timestamp time = times[kept[i]];
        bool first = groups.first_row[groups.of_row[i]] == i;
        partial->first = first ? time : MIN(partial->first, time);
        partial->last = first ? time : MAX(partial->last, time);
    }
    return true;
}

static bool show_session(const Aggregator *self, Slot *slot, Session *session, bool even_if_same) {
    Bounds bounds = bounds_of(self, session);
    session->changed = false;
    return aggregator_show(self, slot, revises(self) ? &session->shown : NULL, slot->heap, &session->totals, &bounds,
                           even_if_same);
}

/* A row's window is part of what it says, so the row goes when the session's bounds are about to change. */
static void retract_session(const Aggregator *self, Slot *slot, Session *session) {
    if (!session->shown.results) return;
    Bounds bounds = bounds_of(self, session);
    aggregator_retract(self, slot, &session->shown, &bounds);
}

static void remove_session(const Aggregator *self, Slot *slot, Ref entry) {
    Session *session = session_at(slot, entry);
    shown_release(slot->heap, &session->shown);
    totals_release(&self->reducer, slot->heap, &session->totals);
    tree_remove(slot->heap, &((Sessions *)slot->state)->sessions, entry);
}

/* Moves the smaller into the larger, so that no row is copied often. */
static void absorb_session(const Aggregator *self, Slot *slot, Session *into, Session *from) {
    Arena *scratch = slot->lane->eval.arena;
    if (from->totals.rows > into->totals.rows) {
        void *smaller = arena_copy(scratch, &into->totals, self->reducer.size);
        memcpy(&into->totals, &from->totals, self->reducer.size);
        memcpy(&from->totals, smaller, self->reducer.size);
    }
    totals_merge(&self->reducer, scratch, slot->heap, &into->totals, slot->heap, &from->totals);
    into->end = MAX(into->end, from->end);
}

/* Returns the session that covers [start, end], having made it of all that touch that. */
static Session *cover(const Aggregator *self, Slot *slot, Timestamp start, Timestamp end) {
    Tree *sessions = &((Sessions *)slot->state)->sessions;
    Ref entry = tree_before(slot->heap, *sessions, NUMBER_KEY(start + 1));
    if (!entry || session_at(slot, entry)->end < start) {
        entry = tree_insert(slot->heap, sessions, NUMBER_KEY(start), session_size(self), NULL);
        session_at(slot, entry)->start = session_at(slot, entry)->end = start;
    }
    Session *session = session_at(slot, entry);
    if (end <= session->end) return session;
    retract_session(self, slot, session);
    session->end = end;
    for (Ref next; (next = tree_after(slot->heap, *sessions, tree_key(slot->heap, entry))) &&
                   session_at(slot, next)->start <= session->end;) {
        retract_session(self, slot, session_at(slot, next));
        absorb_session(self, slot, session, session_at(slot, next));
        remove_session(self, slot, next);
    }
    return session;
}

static bool session_record(Keyed *keyed, Slot *slot, const Record *record) {
    const Aggregator *self = (Aggregator *)keyed;
    const Window *window = window_of(self);
    Sessions *state = slot->state;
    if (!state->sessions.root) state->first_open = state->first_changed = TIME_END;
    const Partial *partial = (const Partial *)record->row.data;
    Session *session = cover(self, slot, partial->first, partial->last + window->size);
    aggregator_merge(self, slot, &session->totals, record);
    session->closed = session->end < window_watermark(window, keyed->op.watermark);
    slot_wake_by(slot, session->end + 1 + (session->closed ? keyed->op.node->trigger.lateness : 0));
    if (session->closed) return show_session(self, slot, session, false);

    state->first_open = MIN(state->first_open, session->start);
    if (emits_early(self)) {
        session->changed = true;
        state->first_changed = MIN(state->first_changed, session->start);
        slot_mark(slot);
    }
    return true;
}

/* A session that has grown since the timer was set just sets it again. */
static bool session_timer(Keyed *keyed, Slot *slot, Timestamp now) {
    const Aggregator *self = (Aggregator *)keyed;
    Sessions *state = slot->state;
    Timestamp due = TIME_NEVER;
    TreeCursor cursor;
    tree_seek(&cursor, slot->heap, state->sessions, NUMBER_KEY(state->first_open));
    state->first_open = TIME_END;
    for (Ref entry; due == TIME_NEVER && (entry = tree_next(&cursor));) {
        Session *session = session_at(slot, entry);
        if (session->closed) continue;
        if (session->end < now) {
            session->closed = true;
            if (!show_session(self, slot, session, true)) return false;
        } else {
            state->first_open = session->start;
            due = session->end + 1;
        }
    }
    for (Ref entry; (entry = tree_first(slot->heap, state->sessions));) {
        Timestamp expiry = session_at(slot, entry)->end + 1 + keyed->op.node->trigger.lateness;
        if (expiry > now) {
            slot_set_timer(slot, MIN(due, expiry));
            return true;
        }
        remove_session(self, slot, entry);
    }
    *state = (Sessions){0};
    return true;
}

static bool session_marked(Keyed *keyed, Slot *slot) {
    const Aggregator *self = (Aggregator *)keyed;
    Sessions *state = slot->state;
    if (!state->sessions.root) return true;
    TreeCursor cursor;
    tree_seek(&cursor, slot->heap, state->sessions, NUMBER_KEY(state->first_changed));
    state->first_changed = TIME_END;
    for (Ref entry; (entry = tree_next(&cursor));) {
        Session *session = session_at(slot, entry);
        if (session->changed && early_row_is_due(self, &session->shown, &session->totals) &&
            !show_session(self, slot, session, false))
            return false;
    }
    return true;
}

/* A session that is still open ends no earlier than the watermark, and its window_time is a millisecond before that. */
static bool session_advance(Op *op, Timestamp watermark, Error *err) {
    if (!aggregator_advance(op, watermark, err)) return false;
    if (op->promised != TIME_END && op->promised != TIME_BEGINNING) op->promised -= 2 * MICROS_PER_MILLI;
    return true;
}

Op *session_aggregate_new(Runtime *runtime, const PlanNode *node) {
    static const OpType op_type = {session_push, aggregator_absorb, session_advance,    keyed_state_bytes,
                                   keyed_free,   aggregator_save,   aggregator_restore, keyed_rest};
    static const KeyedType keyed_type = {session_record, session_timer, session_marked, .starts_with_ref = true};
    return &aggregator_new(runtime, node, &op_type, &keyed_type, sizeof(Sessions))->keyed.op;
}

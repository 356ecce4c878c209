/* match.c: MATCH_RECOGNIZE. Sorts each key's rows as the watermark passes, or takes them as they come, and hands them
 * and the deadlines between them to the matcher. A match bears the time of the row or deadline that decided it. */
#include "column/row.h"
#include "operator/horizon.h"
#include "operator/operators.h"
#include "operator/pattern/matcher.h"

typedef struct {
    Keyed keyed;
    Recall tested, measured;
    Visits *visits; /* one for each worker */
    Horizon horizon;
    Timestamp present;   /* what the timers are being fired up to */
    Timestamp last_time; /* no later deadline has really come */
} Recognizer;

typedef struct {
    Tree waiting; /* of HeldRows, by time, further keys, RowOrder and then arrival */
    int64_t arrivals;
    Timestamp earliest; /* the least time that a deadline may give a match */
    Timestamp touched;  /* on the clock */
    Search search;
} KeyState;
STORED_LAYOUT(KeyState, 120);

/* A record's payload is this, the further keys of ORDER BY, and the row. */
typedef struct {
    Variables decided, fits;
    size_t sort_len;
} Verdicts;

static const Match *match_of(const Recognizer *self) { return self->keyed.op.node->match; }
static bool on_arrival(const Recognizer *self) { return self->keyed.op.node->trigger.emit == EMIT_ON_ARRIVAL; }

/* Leaves the rows that have a time and are not late. */
static bool admit(const Recognizer *self, Lane *lane, Batch *rows) {
    const Op *op = &self->keyed.op;
    size_t time = match_of(self)->order[0].column, count = 0;
    const Column *column = &rows->columns[time];
    bool judges = match_of(self)->timing == MATCH_BY_WATERMARK && !on_arrival(self);
    uint32_t *kept = ARENA_RAW(lane->eval.arena, uint32_t, rows->len);
    for (size_t row = 0; row < rows->len; row++) {
        if (column_is_null(column, row)) {
            if (!op_reject_timeless(op, lane, rows, row, 0, time)) return false;
        } else if (judges && column_i64(column)[row] < op_row_watermark(op, rows, row)) {
            op_report_late(op, lane, rows, row, op_row_watermark(op, rows, row) - column_i64(column)[row], false);
        } else {
            kept[count++] = (uint32_t)row;
        }
    }
    if (count < rows->len) *rows = batch_gather(lane->eval.arena, rows, kept, count);
    return true;
}

/* Evaluates the conditions that need only the row. One that fails is left for the matcher, since the pattern may never
 * ask it of the row at fault. */
static Variables decide(const Match *match, Lane *lane, const Batch *rows, Variables *fits) {
    Variables decided = 0;
    for (size_t variable = 0; variable < match->pattern.names.count; variable++) {
        const Expr *condition = match->definitions[variable].condition;
        Variables bit = variable_bit(variable);
        Column verdicts;
        Error ignored = {0};
        if (!(match->local & bit) || (condition && !expr_eval(condition, &lane->eval, rows, &verdicts, &ignored)))
            continue;
        decided |= bit;
        for (size_t row = 0; row < rows->len; row++)
            if (!condition || (column_valid(&verdicts, row) && column_bool(&verdicts)[row])) fits[row] |= bit;
    }
    return decided;
}

static Str *make_payloads(Recognizer *self, Lane *lane, const Batch *rows) {
    const Match *match = match_of(self);
    Arena *scratch = lane->eval.arena, *arena = exchange_arena(&self->keyed.exchange, lane);
    Variables *fits = ARENA_ARRAY(scratch, Variables, rows->len), decided = decide(match, lane, rows, fits);
    Batch narrow = batch_narrow(scratch, rows, self->tested.input);
    const Str *encoded = rows_encode(scratch, &narrow, NULL, narrow.column_count);
    Str *payloads = ARENA_RAW(arena, Str, rows->len);
    Buf payload = {.arena = scratch};
    for (size_t row = 0; row < rows->len; row++) {
        payload.len = 0;
        buf_fill(&payload, 0, sizeof(Verdicts));
        for (size_t i = match->timing == MATCH_UNTIMED ? 0 : 1; i < match->order_count; i++) {
            SortKey key = match->order[i];
            sort_key_encode(&rows->columns[key.column], row, key.descending, key.nulls_first, &payload);
        }
        memcpy(payload.data, &(Verdicts){decided, fits[row], payload.len - sizeof(Verdicts)}, sizeof(Verdicts));
        buf_put(&payload, encoded[row]);
        payloads[row] = (Str){arena_copy(arena, payload.data, payload.len), payload.len};
    }
    return payloads;
}

static bool match_push(Op *op, size_t input UNUSED, Lane *lane, const Batch *pushed) {
    Recognizer *self = (Recognizer *)op;
    const Match *match = match_of(self);
    Batch rows = *pushed;
    if (match->timing != MATCH_UNTIMED && !admit(self, lane, &rows)) return false;
    if (!rows.len) return true;
    Shipment shipment = {.rows = &rows, .payloads = make_payloads(self, lane, &rows)};
    shipment.keys = rows_encode(exchange_arena(&self->keyed.exchange, lane), &rows, match->keys, match->key_count);
    shipment.times = match->timing == MATCH_UNTIMED ? ARENA_ARRAY(lane->eval.arena, Timestamp, rows.len)
                                                    : column_i64(&rows.columns[match->order[0].column]);
    horizon_see(&self->horizon, lane, shipment.times, rows.len);
    exchange_send(&self->keyed.exchange, lane, &shipment);
    return true;
}

static Matcher matcher_for(const Recognizer *self, Slot *slot) {
    return (Matcher){.op = &self->keyed.op,
                     .match = match_of(self),
                     .tested = &self->tested,
                     .measured = &self->measured,
                     .visits = &self->visits[slot->lane->worker],
                     .slot = slot,
                     .search = &((KeyState *)slot->state)->search};
}

static void set_time(const Recognizer *self, Matcher *matcher, Timestamp now) {
    matcher->now = now;
    matcher->order = slot_order(&self->keyed, matcher->slot, now - MICROS_PER_MILLI);
}

static bool pass_deadlines(const Recognizer *self, Matcher *matcher, Timestamp up_to) {
    KeyState *state = matcher->slot->state;
    for (Timestamp deadline; (deadline = matcher_deadline(matcher)) <= up_to;) {
        state->earliest = MAX(state->earliest, deadline);
        set_time(self, matcher, state->earliest);
        if (!matcher_expire(matcher, deadline <= self->last_time)) return false;
    }
    return true;
}

/* An attempt without a deadline waits for the end of the input. Its key has only the one timer, on event time, so with
 * a time to live that wakes it now and then to look at the clock. */
static void set_timer(const Recognizer *self, const Matcher *matcher) {
    Slot *slot = matcher->slot;
    KeyState *state = slot->state;
    Ref first = tree_first(slot->heap, state->waiting);
    Timestamp next = MIN(matcher_deadline(matcher), first ? tree_number(slot->heap, first) : TIME_NEVER);
    int64_t ttl = self->keyed.op.node->ttl;
    if (next != TIME_NEVER) {
        slot_set_timer(slot, next + 1);
    } else if (state->search.rows.count) {
        slot_set_timer(slot, ttl && ttl < TIME_END - MAX(self->present, 0) ? self->present + ttl : TIME_END);
    } else {
        slot_set_timer(slot, TIME_NEVER);
        memset(state, 0, sizeof *state);
    }
}

/* The deadlines go by the row's own watermark, so that it does not matter whether a step ended just before it. */
static bool take_at_once(const Recognizer *self, Slot *slot, HeldRow row) {
    Matcher matcher = matcher_for(self, slot);
    MatchTiming timing = matcher.match->timing;
    Timestamp passed = timing == MATCH_BY_CLOCK       ? row.time
                       : timing == MATCH_BY_WATERMARK ? row.order.watermark - 1
                                                      : TIME_BEGINNING;
    if (!pass_deadlines(self, &matcher, passed)) return false;
    ((KeyState *)slot->state)->earliest = passed + 1;
    matcher.now = row.time;
    matcher.order = row.order;
    if (!matcher_take(&matcher, row)) return false;
    set_timer(self, &matcher);
    return true;
}

static bool match_record(Keyed *keyed, Slot *slot, const Record *record) {
    const Recognizer *self = (Recognizer *)keyed;
    KeyState *state = slot->state;
    Verdicts verdicts;
    memcpy(&verdicts, record->row.data, sizeof verdicts);
    Str bytes = str_from(record->row, sizeof verdicts + verdicts.sort_len);
    HeldRow row = {
        heap_alloc(slot->heap, bytes.len), bytes.len, record->time, record->order, verdicts.decided, verdicts.fits};
    memcpy(heap_write(slot->heap, row.bytes), bytes.data, bytes.len);
    state->touched = keyed->op.runtime->now;
    if (on_arrival(self)) return take_at_once(self, slot, row);

    Buf key = {.arena = slot->lane->eval.arena};
    buf_put(&key, NUMBER_KEY(row.time));
    buf_append(&key, record->row.data + sizeof verdicts, verdicts.sort_len);
    row_order_encode(row.order, &key);
    key_encode_i64(state->arrivals++, &key);
    Ref entry = tree_insert(slot->heap, &state->waiting, buf_str(&key), sizeof row, NULL);
    *(HeldRow *)tree_value_mut(slot->heap, entry) = row;
    slot_wake_by(slot, row.time + 1);
    return true;
}

static bool match_timer(Keyed *keyed, Slot *slot, Timestamp due) {
    const Recognizer *self = (Recognizer *)keyed;
    KeyState *state = slot->state;
    Matcher matcher = matcher_for(self, slot);
    if (!pass_deadlines(self, &matcher, due - 1)) return false;
    for (Ref entry; (entry = tree_first(slot->heap, state->waiting)) && tree_number(slot->heap, entry) < due;) {
        HeldRow row = *(const HeldRow *)tree_value(slot->heap, entry);
        tree_remove(slot->heap, &state->waiting, entry);
        state->earliest = row.time;
        set_time(self, &matcher, row.time);
        if (!matcher_take(&matcher, row)) return false;
    }
    /* As in Flink, a stream's end does not rule out an attempt that has no deadline, so what waits behind it stays. */
    bool as_stream = matcher.match->timing == MATCH_BY_WATERMARK || matcher.match->timing == MATCH_BY_CLOCK;
    if (due == TIME_END && as_stream && !matcher.match->within) matcher_forget(&matcher);
    while (due == TIME_END && state->search.rows.count) {
        set_time(self, &matcher, self->last_time);
        if (!matcher_expire(&matcher, false)) return false;
    }
    int64_t ttl = keyed->op.node->ttl;
    if (ttl && self->present != TIME_END && !state->waiting.root && keyed->op.runtime->now - state->touched >= ttl)
        matcher_forget(&matcher);
    set_timer(self, &matcher);
    return true;
}

/* A later match bears a time no earlier than the watermark, and a window closes a millisecond before its end. */
static bool match_advance(Op *op, Timestamp watermark, Error *err) {
    Recognizer *self = (Recognizer *)op;
    MatchTiming timing = match_of(self)->timing;
    if (watermark == TIME_END) {
        if (op->watermark == TIME_END) return true;
        self->last_time = timing == MATCH_BY_CLOCK ? op->runtime->now
                                                   : horizon_at_end(&self->horizon, op, timing == MATCH_BY_WATERMARK);
        self->present = TIME_END;
    } else if (timing == MATCH_BY_WATERMARK) {
        self->present = watermark;
        op->promised = MAX(watermark - MICROS_PER_MILLI, TIME_BEGINNING);
    } else {
        if (timing == MATCH_BY_CLOCK) self->present = op->runtime->now;
        op->promised = TIME_BEGINNING;
    }
    if (!keyed_fire(&self->keyed, self->present, err)) return false;
    if (timing == MATCH_BY_CLOCK && keyed_due(&self->keyed) < TIME_END)
        runtime_wake_by(op->runtime, keyed_due(&self->keyed));
    return true;
}

static void match_save(Op *op, Image *image) {
    const Recognizer *self = (Recognizer *)op;
    keyed_save(op, image);
    put_varint(&image->bytes, self->tested.size);
    put_varint(&image->bytes, match_of(self)->pattern.step_count);
    horizon_save(&self->horizon, &image->bytes);
    put_i64(&image->bytes, self->present);
    put_i64(&image->bytes, self->last_time);
}

static void match_restore(Op *op, ImageReader *reader) {
    Recognizer *self = (Recognizer *)op;
    keyed_restore(op, reader);
    image_expect(reader, self->tested.size);
    image_expect(reader, match_of(self)->pattern.step_count);
    horizon_restore(&self->horizon, &reader->in);
    self->present = read_i64(&reader->in);
    self->last_time = read_i64(&reader->in);
}

Op *match_new(Runtime *runtime, const PlanNode *node) {
    static const OpType op_type = {match_push, keyed_absorb, match_advance, keyed_state_bytes,
                                   keyed_free, match_save,   match_restore, keyed_rest};
    static const KeyedType keyed_type = {match_record, match_timer};
    const Match *match = node->match;
    Arena *arena = runtime->arena;
    Recognizer *self = op_new(runtime, &op_type, node, sizeof *self);
    keyed_init(&self->keyed, &keyed_type, sizeof(KeyState), true);
    self->keyed.row = match->row;
    self->keyed.op.needs_order = on_arrival(self);
    self->tested = recall_new(arena, &match->tested, &match->pattern, node->inputs[0]->row);
    self->measured = recall_new(arena, &match->measured, &match->pattern, node->inputs[0]->row);
    self->visits = ARENA_ARRAY(arena, Visits, pool_size(runtime->pool));
    for (size_t i = 0; i < pool_size(runtime->pool); i++)
        self->visits[i].stamps = ARENA_ARRAY(arena, uint64_t, match->pattern.step_count);
    horizon_init(&self->horizon);
    self->present = TIME_BEGINNING;
    self->last_time = TIME_END;
    return &self->keyed.op;
}

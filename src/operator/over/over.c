/* over.c: OVER. It decides when each row joins its key's series and is answered: once the watermark has passed it,
 * when the input ends, or at once. A key's one timer is for the first row that waits, or else for freeing its state. */
#include "column/row.h"
#include "operator/operators.h"
#include "operator/over/series.h"

enum { ROWS_PER_VISIT = 1024 };

typedef struct {
    Keyed keyed;
    const Over *over;
    Frames frames;
    const Type *passed; /* the input's columns, as far as the output uses them */
    size_t *idle;       /* the columns of the calls that were dropped */
    size_t idle_count;
    int64_t reach;   /* how far back any RANGE goes */
    Timestamp fired; /* the time up to which timers have been fired; every later row is after it */
    bool in_order;   /* its consumer needs the rows by time, so a key cannot do all that is due in one visit */
} OverOp;

typedef struct {
    Tree waiting;      /* from a row's sort key, RowOrder and serial number to the Ref of its SeriesRow */
    int64_t serial;    /* keeps rows whose order ties as they were met */
    Timestamp expires; /* by the clock, under a time to live */
    Series series;
} OverKey;
STORED_LAYOUT(OverKey, 56);

static bool on_event_time(const OverOp *self) {
    return self->over->pace == OVER_ON_WATERMARK || self->over->pace == OVER_ON_ARRIVAL;
}

static Timestamp clock_time(const OverOp *self) { return MAX(self->keyed.op.runtime->now, self->fired + 1); }

/* Leaves the rows that have a time and are not late. */
static bool judge(const OverOp *self, Lane *lane, Batch *rows) {
    const Op *op = &self->keyed.op;
    size_t time = self->over->order[0].column, count = 0;
    const Column *column = &rows->columns[time];
    uint32_t *kept = ARENA_RAW(lane->eval.arena, uint32_t, rows->len);
    for (size_t row = 0; row < rows->len; row++) {
        if (column_is_null(column, row)) {
            if (!op_reject_timeless(op, lane, rows, row, 0, time)) return false;
            continue;
        }
        int64_t behind = op_row_watermark(op, rows, row) - column_i64(column)[row];
        if (behind > 0)
            op_report_late(op, lane, rows, row, behind, false);
        else
            kept[count++] = (uint32_t)row;
    }
    if (count < rows->len) *rows = batch_gather(lane->eval.arena, rows, kept, count);
    return true;
}

/* Writes a row's sort key, and returns its measure. */
static int64_t encode_order(const OverOp *self, const Batch *rows, size_t row, Buf *out) {
    const Over *over = self->over;
    if (over->pace == OVER_ON_CLOCK) {
        key_encode_i64(clock_time(self), out);
        return clock_time(self);
    }
    for (const SortKey *key = over->order; key < over->order + over->order_count; key++)
        sort_key_encode(&rows->columns[key->column], row, key->descending, key->nulls_first, out);
    const Column *first = over->order_count ? &rows->columns[over->order[0].column] : NULL;
    if (!first || type_layout(first->type) != LAYOUT_I64) return 0;
    return over->order[0].descending ? ~column_i64(first)[row] : column_i64(first)[row];
}

/* Each payload is a SeriesRow, ready to be copied to the heap. */
static bool over_push(Op *op, size_t input UNUSED, Lane *lane, const Batch *pushed) {
    OverOp *self = (OverOp *)op;
    Batch rows = *pushed;
    if (on_event_time(self) && !judge(self, lane, &rows)) return false;
    Arena *scratch = lane->eval.arena, *arena = exchange_arena(&self->keyed.exchange, lane);
    Batch narrow = batch_narrow(scratch, &rows, self->passed);
    const Str *passed = rows_encode(scratch, &narrow, NULL, narrow.column_count);
    const Str *operands = rows_encode(scratch, &rows, self->frames.operands, self->frames.operand_count);
    Str *payloads = ARENA_RAW(arena, Str, rows.len);
    Buf bytes = {.arena = scratch};
    for (size_t i = 0; i < rows.len; i++) {
        bytes.len = 0;
        SeriesRow row = {.measure = encode_order(self, &rows, i, &bytes), .order = batch_order(&rows, i)};
        row.key_len = (uint32_t)bytes.len;
        row.operands_len = (uint32_t)operands[i].len;
        row.passed_len = (uint32_t)passed[i].len;
        buf_put(&bytes, operands[i]);
        buf_put(&bytes, passed[i]);
        SeriesRow *whole = arena_alloc(arena, series_row_size(&row));
        *whole = row;
        if (bytes.len) memcpy(whole + 1, bytes.data, bytes.len);
        payloads[i] = (Str){(const char *)whole, series_row_size(&row)};
    }
    const Str *keys = rows_encode(arena, &rows, self->over->partition, self->over->partition_count);
    exchange_send(&self->keyed.exchange, lane, &(Shipment){.rows = &rows, .keys = keys, .payloads = payloads});
    return true;
}

/* A row that was judged here leaves with a watermark below its time, so that nothing finds it late again. */
static bool answer(const OverOp *self, Slot *slot, Series *series, Ref ref) {
    const SeriesRow *row = heap_read(slot->heap, ref);
    RowOrder order = row->order;
    Timestamp before = row->measure - (on_event_time(self) ? MICROS_PER_MILLI : 0);
    if (self->over->pace == OVER_ON_WATERMARK) order.watermark = before;
    if (self->over->pace == OVER_ON_ARRIVAL) order.watermark = MIN(order.watermark, before);
    Column *columns = outbox_row(slot->out, order, 1);
    for (size_t i = 0; i < self->idle_count; i++) row_decode(NULL, &(Str){0}, &columns[self->idle[i]], 1);
    return series_answer(&self->frames, slot, series, ref, columns, self->passed->field_count);
}

static void hold(Slot *slot, OverKey *key, Ref ref) {
    const SeriesRow *row = heap_read(slot->heap, ref);
    Buf place = {.arena = slot->lane->eval.arena};
    buf_put(&place, series_row_key(row));
    row_order_encode(row->order, &place);
    key_encode_i64(key->serial++, &place);
    *(Ref *)tree_value_mut(slot->heap, tree_insert(slot->heap, &key->waiting, buf_str(&place), sizeof ref, NULL)) = ref;
}

static void forget_if_expired(const OverOp *self, Slot *slot, OverKey *key) {
    if (!key->expires || key->waiting.root || key->expires > self->keyed.op.runtime->now) return;
    series_release(&self->frames, slot->heap, &key->series);
    key->expires = 0;
}

static bool over_record(Keyed *keyed, Slot *slot, const Record *record) {
    const OverOp *self = (OverOp *)keyed;
    OverPace pace = self->over->pace;
    OverKey *key = slot->state;
    forget_if_expired(self, slot, key);
    if (keyed->op.node->ttl) key->expires = keyed->op.runtime->now + keyed->op.node->ttl;
    Ref ref = heap_alloc(slot->heap, record->row.len);
    Timestamp time = ((SeriesRow *)memcpy(heap_write(slot->heap, ref), record->row.data, record->row.len))->measure;
    if (pace == OVER_AT_END || pace == OVER_ON_WATERMARK) {
        hold(slot, key, ref);
        slot_wake_by(slot, pace == OVER_AT_END ? TIME_END : time);
        return true;
    }
    series_insert(&self->frames, slot, &key->series, ref);
    if (!answer(self, slot, &key->series, ref)) return false;
    if (pace == OVER_ON_CLOCK) key->series.open = 0;
    series_trim_to_time(&self->frames, slot, &key->series, pace == OVER_ON_CLOCK ? time : self->fired + 1);
    slot_wake_by(slot, time + self->reach);
    return true;
}

/* Moves the rows that wait for `due` to the series. Returns when the next is due. */
static Timestamp admit(const OverOp *self, Slot *slot, OverKey *key, Timestamp due) {
    for (Ref entry; (entry = tree_first(slot->heap, key->waiting));) {
        Ref ref = *(const Ref *)tree_value(slot->heap, entry);
        Timestamp time = ((const SeriesRow *)heap_read(slot->heap, ref))->measure;
        if (self->over->pace != OVER_AT_END && time > due) return time;
        tree_remove(slot->heap, &key->waiting, entry);
        series_append(&self->frames, slot, &key->series, ref);
    }
    key->serial = 0;
    return TIME_NEVER;
}

/* Answers a bounded number of the open rows. */
static bool answer_open(const OverOp *self, Slot *slot, Series *series) {
    for (size_t count = 0; series->open && count < ROWS_PER_VISIT; count++) {
        if (!answer(self, slot, series, series->open)) return false;
        series->open = ((const SeriesRow *)heap_read(slot->heap, series->open))->next;
        if (series->open) series_trim_to_open(&self->frames, slot, series);
    }
    return true;
}

/* When to look again at a key for which no row waits. Its timer cannot follow the clock as well as the watermark, so
 * for the time to live it is set as if the two kept pace, and set again if they did not. */
static Timestamp next_cleaning(const OverOp *self, Slot *slot, OverKey *key, Timestamp due) {
    forget_if_expired(self, slot, key);
    if (!key->series.count) key->expires = 0;
    const SeriesRow *last = key->series.last ? heap_read(slot->heap, key->series.last) : NULL;
    if (last && last->measure + self->reach > due) return last->measure + self->reach;
    return key->expires ? self->fired + (key->expires - self->keyed.op.runtime->now) : TIME_NEVER;
}

static bool over_timer(Keyed *keyed, Slot *slot, Timestamp due) {
    const OverOp *self = (OverOp *)keyed;
    OverPace pace = self->over->pace;
    OverKey *key = slot->state;
    Timestamp until = self->in_order ? due : self->fired, next = admit(self, slot, key, until);
    bool waits = pace == OVER_AT_END || pace == OVER_ON_WATERMARK;
    if (waits && !answer_open(self, slot, &key->series)) return false;
    if (waits && key->series.open) {
        next = due + (pace == OVER_AT_END); /* a later time lets the rows so far go on */
    } else if (pace == OVER_AT_END) {
        series_release(&self->frames, slot->heap, &key->series);
    } else {
        series_trim_to_time(&self->frames, slot, &key->series, until + 1);
        if (next == TIME_NEVER) next = next_cleaning(self, slot, key, until);
    }
    slot_set_timer(slot, next);
    return true;
}

static bool over_advance(Op *op, Timestamp watermark, Error *err) {
    OverOp *self = (OverOp *)op;
    bool ended = watermark == TIME_END;
    self->in_order = op_consumer(op)->needs_order;
    if (self->over->pace == OVER_AT_END) {
        if (!ended) op->promised = TIME_BEGINNING;
        return !ended || keyed_fire(&self->keyed, TIME_NEVER - 1, err);
    }
    if (on_event_time(self) && !ended) op->promised = MAX(watermark - MICROS_PER_MILLI, TIME_BEGINNING);
    self->fired = (on_event_time(self) ? watermark : clock_time(self)) - 1;
    if (!keyed_fire(&self->keyed, self->fired, err)) return false;
    Timestamp due = keyed_due(&self->keyed);
    if (!on_event_time(self) && due != TIME_NEVER) runtime_wake_by(op->runtime, due + 1);
    return true;
}

static void over_save(Op *op, Image *image) {
    keyed_save(op, image);
    put_i64(&image->bytes, ((OverOp *)op)->fired);
}

static void over_restore(Op *op, ImageReader *reader) {
    keyed_restore(op, reader);
    ((OverOp *)op)->fired = read_i64(&reader->in);
}

Op *over_new(Runtime *runtime, const PlanNode *node) {
    static const OpType op_type = {over_push,  keyed_absorb, over_advance, keyed_state_bytes,
                                   keyed_free, over_save,    over_restore, keyed_rest};
    static const KeyedType keyed_type = {over_record, over_timer};
    OverOp *self = op_new(runtime, &op_type, node, sizeof *self);
    const Over *over = self->over = node->over;
    size_t width = node_width(node->inputs[0]);
    self->frames = frames_new(runtime->arena, node);
    self->passed = type_row(runtime->arena, node->row->fields, width);
    for (size_t i = width; i < node_width(node); i++)
        if (node_type(node, i)->kind == TYPE_UNUSED) ARENA_PUSH(runtime->arena, self->idle, self->idle_count, i);
    for (const OverCall *call = over->calls; call < over->calls + over->call_count; call++) {
        FrameBound bound = call->frame.start.kind == BOUND_FIRST ? call->frame.end : call->frame.start;
        if (bound.kind == BOUND_RANGE) self->reach = MAX(self->reach, -bound.offset);
    }
    self->fired = TIME_BEGINNING - 1;
    self->keyed.op.needs_order = over->pace == OVER_ON_ARRIVAL || over->pace == OVER_ON_CLOCK;
    keyed_init(&self->keyed, &keyed_type, offsetof(OverKey, series) + series_size(&self->frames), true);
    return &self->keyed.op;
}

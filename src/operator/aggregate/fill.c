/* fill.c: FILL EMPTY WINDOWS. From its first row on, a key has a timer for its next window, which gives the aggregate's
 * row if one came and an empty one if not. So rows leave in order of time, and a long gap leaves in many rounds. */
#include "plan/aggregate/fill.h"

#include "column/row.h"
#include "operator/aggregate/totals.h"
#include "operator/horizon.h"
#include "operator/keyed.h"
#include "operator/operators.h"
#include "operator/window.h"

typedef struct {
    Keyed keyed;
    size_t *columns;   /* 0, 1, 2 and so on */
    Reducer *reducers; /* one for each call */
    Horizon horizon;
    Timestamp last_time; /* no later window is filled */
} Filler;

typedef struct {
    Tree waiting;          /* of Results, by window end */
    Timestamp next;        /* the end of the window that the timer is for */
    Timestamp last_filled; /* the end of the last window that had rows */
    Timestamp touched;     /* on the clock */
    bool started;
} Series;
STORED_LAYOUT(Series, 40);

typedef struct {
    size_t len;
    char bytes[];
} Results;
STORED_LAYOUT(Results, 8);

static const Fill *fill_of(const Keyed *keyed) { return keyed->op.node->fill; }

static bool fill_push(Op *op, size_t input UNUSED, Lane *lane, const Batch *pushed) {
    Filler *self = (Filler *)op;
    const Fill *fill = op->node->fill;
    Arena *arena = exchange_arena(&self->keyed.exchange, lane);
    Batch rows = batch_narrow(lane->eval.arena, pushed, self->keyed.row);
    const Column *window = rows.columns + fill->key_count + fill->call_count;
    horizon_see(&self->horizon, lane, column_i64(&window[2]), rows.len);
    Shipment shipment = {.rows = &rows, .times = column_i64(&window[1])};
    shipment.keys = rows_encode(arena, &rows, NULL, fill->key_count);
    shipment.payloads = rows_encode(arena, &rows, self->columns + fill->key_count, fill->call_count);
    exchange_send(&self->keyed.exchange, lane, &shipment);
    return true;
}

static void await_window(const Window *window, Slot *slot, Timestamp end) {
    ((Series *)slot->state)->next = end;
    slot_set_timer(slot, window_time(window, end));
}

static bool fill_record(Keyed *keyed, Slot *slot, const Record *record) {
    Series *series = slot->state;
    Ref entry =
        tree_insert(slot->heap, &series->waiting, NUMBER_KEY(record->time), sizeof(Results) + record->row.len, NULL);
    Results *results = tree_value_mut(slot->heap, entry);
    results->len = record->row.len;
    if (results->len) memcpy(results->bytes, record->row.data, results->len);
    if (!series->started || record->time < series->next) await_window(&fill_of(keyed)->window, slot, record->time);
    series->started = true;
    series->touched = keyed->op.runtime->now;
    return true;
}

/* Returns the columns of the calls, which the caller fills. */
static Column *begin_row(const Keyed *keyed, Slot *slot, Timestamp end) {
    const Fill *fill = fill_of(keyed);
    Arena *arena = &slot->out->arena;
    Timestamp bounds[WINDOW_COLUMNS] = {window_start(&fill->window, end), end, window_time(&fill->window, end)};
    Column *columns = outbox_row(slot->out, slot_order(keyed, slot, bounds[2] - MICROS_PER_MILLI), 1);
    Str key = slot->key;
    row_decode(arena, &key, columns, fill->key_count);
    columns += fill->key_count;
    for (size_t i = 0; i < WINDOW_COLUMNS; i++)
        *(Timestamp *)column_append(arena, &columns[fill->call_count + i]) = bounds[i];
    return columns;
}

static bool give_empty(const Filler *self, Slot *slot, Timestamp end) {
    const Fill *fill = fill_of(&self->keyed);
    const Window *window = &fill->window;
    /* The hour that a change of the clocks skips has no windows. */
    if (window_time(window, window_start(window, end)) == window_time(window, end)) return true;
    Column *columns = begin_row(&self->keyed, slot, end);
    for (size_t i = 0; i < fill->call_count; i++) {
        const Reducer *reducer = &self->reducers[i];
        if (columns[i].type->kind == TYPE_UNUSED)
            row_decode(&slot->out->arena, &(Str){0}, &columns[i], 1);
        else if (!totals_result(reducer, slot->heap, arena_zalloc(slot->lane->eval.arena, reducer->size),
                                &slot->out->arena, &columns[i], &slot->lane->error))
            return false;
    }
    return true;
}

static bool has_lapsed(const Filler *self, const Series *series, Timestamp time) {
    const Op *op = &self->keyed.op;
    int64_t lapse = op->node->fill->lapse, ttl = op->node->ttl;
    return time > self->last_time || (lapse && series->next - series->last_filled > lapse) ||
           (ttl && op->runtime->now - series->touched >= ttl);
}

static bool fill_timer(Keyed *keyed, Slot *slot, Timestamp due) {
    const Filler *self = (Filler *)keyed;
    const Fill *fill = fill_of(keyed);
    Series *series = slot->state;
    Timestamp end = series->next, following = end + fill->window.slide;
    Ref entry = tree_first(slot->heap, series->waiting);
    if (entry && tree_number(slot->heap, entry) == end) {
        const Results *results = tree_value(slot->heap, entry);
        Str bytes = {results->bytes, results->len};
        row_decode(&slot->out->arena, &bytes, begin_row(keyed, slot, end), fill->call_count);
        tree_remove(slot->heap, &series->waiting, entry);
        series->last_filled = end;
    } else if (!has_lapsed(self, series, due)) {
        if (!give_empty(self, slot, end)) return false;
    } else if (entry) {
        following = tree_number(slot->heap, entry);
    } else {
        memset(series, 0, sizeof *series);
        return true;
    }
    await_window(&fill->window, slot, following);
    return true;
}

static bool fill_advance(Op *op, Timestamp watermark, Error *err) {
    Filler *self = (Filler *)op;
    if (watermark == TIME_END && op->watermark != TIME_END)
        self->last_time = horizon_at_end(&self->horizon, op, op->node->fill->window.on_watermark);
    return keyed_fire(&self->keyed, watermark, err);
}

static void fill_save(Op *op, Image *image) {
    const Filler *self = (Filler *)op;
    keyed_save(op, image);
    horizon_save(&self->horizon, &image->bytes);
    put_i64(&image->bytes, self->last_time);
}

static void fill_restore(Op *op, ImageReader *reader) {
    Filler *self = (Filler *)op;
    keyed_restore(op, reader);
    horizon_restore(&self->horizon, &reader->in);
    self->last_time = read_i64(&reader->in);
}

Op *fill_new(Runtime *runtime, const PlanNode *node) {
    static const OpType op_type = {fill_push,  keyed_absorb, fill_advance, keyed_state_bytes,
                                   keyed_free, fill_save,    fill_restore, keyed_rest};
    static const KeyedType keyed_type = {fill_record, fill_timer};
    const Fill *fill = node->fill;
    Filler *self = op_new(runtime, &op_type, node, sizeof *self);
    keyed_init(&self->keyed, &keyed_type, sizeof(Series), true);
    self->keyed.row = node->inputs[0]->row;
    self->last_time = TIME_END;
    horizon_init(&self->horizon);
    self->columns = ARENA_RAW(runtime->arena, size_t, node_width(node));
    for (size_t i = 0; i < node_width(node); i++) self->columns[i] = i;
    self->reducers = ARENA_RAW(runtime->arena, Reducer, fill->call_count);
    for (size_t i = 0; i < fill->call_count; i++) self->reducers[i] = reducer_new(runtime->arena, &fill->calls[i], 1);
    return &self->keyed.op;
}

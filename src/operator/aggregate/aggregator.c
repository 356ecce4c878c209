/* aggregator.c: partial aggregation, and giving and taking back result rows. */
#include "operator/aggregate/aggregator.h"

#include "column/row.h"
#include "operator/window.h"

/* The keys and calls are emitted whether or not anything reads them: they have to be decoded and compared anyway. */
static void set_row_types(Aggregator *self, Arena *arena, const PlanNode *node) {
    Field *fields = arena_copy(arena, node->row->fields, node->row->field_count * sizeof(Field));
    Field *field = fields;
    for (size_t i = 0; i < node->aggregate.key_count; i++)
        field++->type = node->inputs[0]->row->fields[self->keys[i]].type;
    for (size_t i = 0; i < node->aggregate.call_count; i++) field++->type = node->aggregate.calls[i].type;
    self->results = type_row(arena, fields + node->aggregate.key_count, node->aggregate.call_count);
    self->keyed.row = type_row(arena, fields, node->row->field_count);
}

Aggregator *aggregator_new(Runtime *runtime, const PlanNode *node, const OpType *op_type, const KeyedType *keyed_type,
                           size_t state_size) {
    Aggregator *self = op_new(runtime, op_type, node, sizeof *self);
    keyed_init(&self->keyed, keyed_type, state_size, true);
    self->reducer = reducer_new(runtime->arena, node->aggregate.calls, node->aggregate.call_count);
    for (size_t i = 0; i < node->aggregate.key_count; i++)
        ARENA_PUSH(runtime->arena, self->keys, self->key_count, node->aggregate.keys[i]);
    if (node->aggregate.window.kind == WINDOW_ATTACHED)
        ARENA_PUSH(runtime->arena, self->keys, self->key_count, node->aggregate.window.start);
    set_row_types(self, runtime->arena, node);
    return self;
}

void aggregator_save(Op *op, Image *image) {
    const Aggregator *self = (Aggregator *)op;
    keyed_save(op, image);
    put_varint(&image->bytes, self->reducer.size);
    for (size_t i = 0; i < self->reducer.count; i++) put_varint(&image->bytes, self->reducer.offsets[i]);
    put_i64(&image->bytes, self->next_early);
}

void aggregator_restore(Op *op, ImageReader *reader) {
    Aggregator *self = (Aggregator *)op;
    keyed_restore(op, reader);
    image_expect(reader, self->reducer.size);
    for (size_t i = 0; i < self->reducer.count; i++) image_expect(reader, self->reducer.offsets[i]);
    self->next_early = read_i64(&reader->in);
}

bool aggregator_absorb(Op *op, Error *err) {
    Aggregator *self = (Aggregator *)op;
    self->keyed.timing = TIMING_LATE; /* a record by itself causes only corrections */
    return keyed_absorb(op, err);
}

char *aggregator_send(Aggregator *self, Lane *lane, const Batch *rows, const Groups *groups) {
    Arena *scratch = lane->eval.arena, *kept = exchange_arena(&self->keyed.exchange, lane);
    Batch narrow = batch_narrow(scratch, rows, self->keyed.op.node->inputs[0]->row);
    size_t size = partial_size(self);
    char *partials = arena_zalloc(kept, groups->count * size);
    totals_add(&self->reducer, scratch, &exchange_worker(&self->keyed.exchange, lane)->heap, &narrow, groups->of_row,
               partials + offsetof(Partial, totals), size);

    Batch keys = narrow;
    keys.weights = NULL;
    keys.column_count = self->key_count;
    keys.columns = ARENA_RAW(scratch, Column, self->key_count);
    for (size_t i = 0; i < self->key_count; i++) keys.columns[i] = narrow.columns[self->keys[i]];
    keys = batch_gather(scratch, &keys, groups->first_row, groups->count);
    Str *payloads = ARENA_RAW(scratch, Str, groups->count);
    for (size_t i = 0; i < groups->count; i++) payloads[i] = (Str){partials + i * size, size};
    Shipment shipment = {
        .rows = &keys, .keys = rows_encode(kept, &keys, NULL, keys.column_count), .payloads = payloads};
    exchange_send(&self->keyed.exchange, lane, &shipment);
    return partials;
}

void aggregator_merge(const Aggregator *self, Slot *slot, Totals *into, const Record *record) {
    const Partial *partial = (const Partial *)record->row.data;
    totals_merge(&self->reducer, slot->lane->eval.arena, slot->heap, into,
                 exchange_heap_of(&self->keyed.exchange, record), &partial->totals);
}

static void append_time(Arena *arena, Column *column, Timestamp time) {
    void *value = column_append(arena, column);
    if (column->type->kind != TYPE_UNUSED) *(Timestamp *)value = time;
}

/* Fills in the keys and the window, and returns the columns for the calls. */
static Column *begin_row(const Aggregator *self, Slot *slot, const Bounds *bounds, int weight) {
    const PlanNode *node = self->keyed.op.node;
    Arena *arena = &slot->out->arena;
    RowOrder order = slot_order(&self->keyed, slot, bounds ? bounds->time - MICROS_PER_MILLI : TIME_BEGINNING);
    Column *columns = outbox_row(slot->out, order, weight);
    Str key = slot->key;
    row_decode(arena, &key, columns, node->aggregate.key_count);
    columns += node->aggregate.key_count;
    if (bounds) {
        Column *window = columns + node->aggregate.call_count;
        append_time(arena, &window[0], key.len ? key_decode_i64(&key) : bounds->start);
        append_time(arena, &window[1], bounds->end);
        append_time(arena, &window[2], bounds->time);
    }
    return columns;
}

static void give_encoded(const Aggregator *self, Slot *slot, Str results, const Bounds *bounds, int weight) {
    Column *columns = begin_row(self, slot, bounds, weight);
    row_decode(&slot->out->arena, &results, columns, self->reducer.count);
}

static Str shown_results(const Heap *heap, const Shown *shown) {
    return (Str){heap_read(heap, shown->results), shown->size};
}

void shown_release(Heap *heap, Shown *shown) {
    heap_release(heap, shown->results, shown->size);
    *shown = (Shown){0};
}

void aggregator_retract(const Aggregator *self, Slot *slot, Shown *shown, const Bounds *bounds) {
    if (shown->results) give_encoded(self, slot, shown_results(slot->heap, shown), bounds, -1);
    shown_release(slot->heap, shown);
}

bool aggregator_show(const Aggregator *self, Slot *slot, Shown *shown, const Heap *heap, const Totals *totals,
                     const Bounds *bounds, bool even_if_same) {
    Error *err = &slot->lane->error;
    if (totals->rows <= 0 && (bounds || self->key_count)) { /* without GROUP BY there is a row even for no rows */
        if (shown) aggregator_retract(self, slot, shown, bounds);
        return true;
    }
    if (!shown)
        return totals_result(&self->reducer, heap, totals, &slot->out->arena, begin_row(self, slot, bounds, 1), err);

    Arena *scratch = slot->lane->eval.arena;
    ArenaMark mark = arena_mark(scratch);
    Column *columns = columns_empty(scratch, self->results, 1);
    if (!totals_result(&self->reducer, heap, totals, scratch, columns, err)) return false;
    Buf results = {.arena = scratch};
    buf_reserve(&results, 16 * self->reducer.count);
    for (size_t i = 0; i < self->reducer.count; i++) key_encode(&columns[i], 0, &results);
    if (even_if_same || !shown->results || !str_equal(shown_results(slot->heap, shown), buf_str(&results))) {
        aggregator_retract(self, slot, shown, bounds);
        give_encoded(self, slot, buf_str(&results), bounds, 1);
        *shown = (Shown){heap_alloc(slot->heap, results.len), results.len};
        memcpy(heap_write(slot->heap, shown->results), results.data, results.len);
    }
    shown->rows = totals->rows;
    arena_rewind(scratch, mark);
    return true;
}

bool early_row_is_due(const Aggregator *self, const Shown *shown, const Totals *totals) {
    const Trigger *trigger = &self->keyed.op.node->trigger;
    return trigger->emit != EMIT_EVERY_ROWS || totals->rows / trigger->every != shown->rows / trigger->every;
}

bool aggregator_give_early(Aggregator *self, Error *err) {
    Op *op = &self->keyed.op;
    if (!emits_early(self) || !keyed_has_marks(&self->keyed)) return true;
    if (op->node->trigger.emit == EMIT_EVERY_INTERVAL) {
        if (op->runtime->now < self->next_early) {
            runtime_wake_by(op->runtime, self->next_early);
            return true;
        }
        self->next_early = op->runtime->now + op->node->trigger.every;
    }
    self->keyed.timing = TIMING_EARLY;
    return keyed_visit_marked(&self->keyed, err);
}

bool aggregator_advance(Op *op, Timestamp watermark, Error *err) {
    Aggregator *self = (Aggregator *)op;
    op->promised = window_watermark(&op->node->aggregate.window, watermark);
    self->keyed.timing = TIMING_ON_TIME;
    return keyed_fire(&self->keyed, op->promised, err) && aggregator_give_early(self, err);
}

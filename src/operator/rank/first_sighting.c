/* first_sighting.c: the two operators that pass a key's first row on at once, as it came, and drop its repeats:
 * keep-first deduplication, which remembers a key for its time to live, and DEDUPLICATE, which has a horizon. */
#include "column/row.h"
#include "operator/keyed.h"
#include "operator/operators.h"
#include "plan/rank/deduplicate.h"
#include "plan/rank/rank.h"

static void send(Keyed *keyed, Lane *lane, const Batch *rows, const size_t *keys, size_t key_count,
                 const Timestamp *times) {
    Arena *arena = exchange_arena(&keyed->exchange, lane);
    Type passed = *keyed->row; /* without a rank's number */
    passed.field_count = rows->column_count;
    Batch narrow = batch_narrow(lane->eval.arena, rows, &passed);
    Shipment shipment = {.rows = rows, .keys = rows_encode(arena, rows, keys, key_count), .times = times};
    shipment.payloads = rows_encode(arena, &narrow, NULL, narrow.column_count);
    exchange_send(&keyed->exchange, lane, &shipment);
}

static Column *pass_on(const Keyed *keyed, Slot *slot, const Record *record) {
    Column *columns = outbox_row(slot->out, record->order, 1);
    Str row = record->row;
    row_decode(&slot->out->arena, &row, columns, node_width(keyed->op.node->inputs[0]));
    return columns;
}

static bool first_push(Op *op, size_t input UNUSED, Lane *lane, const Batch *rows) {
    const Rank *rank = op->node->rank;
    if (rank->last) send((Keyed *)op, lane, rows, rank->partition, rank->partition_count, NULL);
    return true;
}

static bool first_record(Keyed *keyed, Slot *slot, const Record *record) {
    bool *seen = slot->state;
    if (*seen) return true;
    *seen = true;
    if (keyed->op.node->ttl) slot_set_timer(slot, keyed->op.runtime->now + keyed->op.node->ttl);
    Column *number = pass_on(keyed, slot, record) + keyed->row->field_count - 1;
    if (number->type->kind == TYPE_UNUSED)
        number->capacity = ++number->len;
    else
        *(int64_t *)column_append(&slot->out->arena, number) = 1;
    return true;
}

static bool first_expire(Keyed *keyed UNUSED, Slot *slot, Timestamp due UNUSED) {
    *(bool *)slot->state = false;
    return true;
}

static bool first_advance(Op *op, Timestamp watermark UNUSED, Error *err) { return keyed_expire((Keyed *)op, err); }

Op *first_to_come_new(Runtime *runtime, const PlanNode *node) {
    static const OpType op_type = {first_push, keyed_absorb, first_advance, keyed_state_bytes,
                                   keyed_free, keyed_save,   keyed_restore, keyed_rest};
    static const KeyedType keyed_type = {first_record, first_expire};
    Keyed *self = op_new(runtime, &op_type, node, sizeof *self);
    keyed_init(self, &keyed_type, sizeof(bool), node->ttl != 0);
    self->op.needs_order = true;
    return &self->op;
}

/* The times at which an id was passed on, which are more than a horizon apart. Nearly every id has just one. */
typedef struct {
    Timestamp latest;
    Tree earlier;
    bool any;
} Sightings;
STORED_LAYOUT(Sightings, 24);

#define NO_ID TIME_NEVER /* in place of the time of a row whose id has a NULL */

static bool lacks_id(const Deduplication *plan, const Batch *rows, size_t row) {
    for (size_t i = 0; i < plan->id_count; i++)
        if (column_is_null(&rows->columns[plan->id[i]], row)) return true;
    return false;
}

static bool horizon_push(Op *op, size_t input UNUSED, Lane *lane, const Batch *pushed) {
    const Deduplication *plan = op->node->deduplication;
    Arena *scratch = lane->eval.arena;
    const Column *column = &pushed->columns[plan->time];
    Timestamp *times = ARENA_RAW(scratch, Timestamp, pushed->len);
    uint32_t *kept = ARENA_RAW(scratch, uint32_t, pushed->len);
    size_t count = 0;
    for (size_t row = 0; row < pushed->len; row++) {
        if (UNLIKELY(column_is_null(column, row))) {
            if (!op_reject_timeless(op, lane, pushed, row, 0, plan->time)) return false;
            continue;
        }
        Timestamp time = lacks_id(plan, pushed, row) ? NO_ID : column_i64(column)[row];
        Timestamp watermark = op_row_watermark(op, pushed, row);
        if (plan->on_watermark && time != NO_ID && time + plan->horizon < watermark) {
            op_report_late(op, lane, pushed, row, watermark - time - plan->horizon, false);
            continue;
        }
        times[count] = time;
        kept[count++] = (uint32_t)row;
    }
    Batch rows = count < pushed->len ? batch_gather(scratch, pushed, kept, count) : *pushed;
    if (count) send((Keyed *)op, lane, &rows, plan->id, plan->id_count, times);
    return true;
}

/* A row up to a horizon after a sighting is its repeat, and such a row is judged until the watermark is a horizon past
 * it. Forgetting later changes no result, so the time is rounded up, and many ids share a timer. */
static Timestamp forget_time(const Deduplication *plan, Timestamp sighting) {
    int64_t grain = plan->horizon / 16 + 1;
    return (floor_div(sighting + 2 * plan->horizon, grain) + 1) * grain;
}

static bool is_repeat(const Heap *heap, const Sightings *seen, Timestamp time, int64_t horizon) {
    if (!seen->any) return false;
    Ref entry = tree_at_or_after(heap, seen->earlier, NUMBER_KEY(time - horizon));
    return llabs((entry ? tree_number(heap, entry) : seen->latest) - time) <= horizon;
}

static bool horizon_record(Keyed *keyed, Slot *slot, const Record *record) {
    const Deduplication *plan = keyed->op.node->deduplication;
    Sightings *seen = slot->state;
    Timestamp time = record->time;
    if (time != NO_ID) {
        if (is_repeat(slot->heap, seen, time, plan->horizon)) return true;
        if (seen->any) tree_insert(slot->heap, &seen->earlier, NUMBER_KEY(MIN(time, seen->latest)), 0, NULL);
        seen->latest = seen->any ? MAX(time, seen->latest) : time;
        seen->any = true;
        if (plan->on_watermark) slot_wake_by(slot, forget_time(plan, time));
    }
    pass_on(keyed, slot, record);
    return true;
}

static bool horizon_forget(Keyed *keyed, Slot *slot, Timestamp due) {
    const Deduplication *plan = keyed->op.node->deduplication;
    Sightings *seen = slot->state;
    Ref entry;
    while ((entry = tree_first(slot->heap, seen->earlier)) && forget_time(plan, tree_number(slot->heap, entry)) <= due)
        tree_remove(slot->heap, &seen->earlier, entry);
    Timestamp next = forget_time(plan, entry ? tree_number(slot->heap, entry) : seen->latest);
    if (next > due)
        slot_set_timer(slot, next);
    else
        memset(seen, 0, sizeof *seen);
    return true;
}

static bool horizon_advance(Op *op, Timestamp watermark, Error *err) { return keyed_fire((Keyed *)op, watermark, err); }

Op *deduplicate_new(Runtime *runtime, const PlanNode *node) {
    static const OpType op_type = {horizon_push, keyed_absorb, horizon_advance, keyed_state_bytes,
                                   keyed_free,   keyed_save,   keyed_restore,   keyed_rest};
    static const KeyedType keyed_type = {horizon_record, horizon_forget};
    Keyed *self = op_new(runtime, &op_type, node, sizeof *self);
    keyed_init(self, &keyed_type, sizeof(Sightings), node->deduplication->on_watermark);
    self->op.needs_order = true;
    return &self->op;
}

/* group_aggregate.c: GROUP BY without a window. It gives each key's row when the input ends, or, if the plan asks for
 * changes, revises it once in each step that touches the key. */
#include "base/hash.h"
#include "operator/aggregate/aggregator.h"
#include "operator/operators.h"

typedef struct {
    Shown shown;
    Totals totals;
} Group;
STORED_LAYOUT(Group, 32);

static bool group_push(Op *op, size_t input UNUSED, Lane *lane, const Batch *rows) {
    Aggregator *self = (Aggregator *)op;
    Groups groups = groups_make(lane->eval.arena, rows, self->keys, self->key_count, NULL, 0);
    aggregator_send(self, lane, rows, &groups);
    return true;
}

static bool group_record(Keyed *keyed, Slot *slot, const Record *record) {
    Aggregator *self = (Aggregator *)keyed;
    Group *group = slot->state;
    aggregator_merge(self, slot, &group->totals, record);
    slot_mark(slot);
    if (keyed->op.node->ttl) slot_set_timer(slot, keyed->op.runtime->now + keyed->op.node->ttl);
    return true;
}

static void group_prefetch(const Keyed *keyed, const Heap *heap, const void *state, const Record *record) {
    const Aggregator *self = (const Aggregator *)keyed;
    totals_prefetch(&self->reducer, heap, &((const Group *)state)->totals,
                    exchange_heap_of(&self->keyed.exchange, record), &((const Partial *)record->row.data)->totals);
}

static bool group_marked(Keyed *keyed, Slot *slot) {
    Aggregator *self = (Aggregator *)keyed;
    Group *group = slot->state;
    totals_settle(&self->reducer, slot->heap, &group->totals);
    if (!aggregator_show(self, slot, emits_early(self) ? &group->shown : NULL, slot->heap, &group->totals, NULL, false))
        return false;
    if (group->totals.rows <= 0 || !emits_early(self)) totals_release(&self->reducer, slot->heap, &group->totals);
    return true;
}

/* The key has outlived its time to live. Its row stands, and a later row starts a new count. */
static bool group_expire(Keyed *keyed, Slot *slot, Timestamp due UNUSED) {
    Group *group = slot->state;
    shown_release(slot->heap, &group->shown);
    totals_release(&((Aggregator *)keyed)->reducer, slot->heap, &group->totals);
    return true;
}

static bool send_empty_group(void *context, Lane *lane) {
    Aggregator *self = context;
    const Type *row = self->keyed.op.node->inputs[0]->row;
    Batch none = {.columns = column_new(lane->eval.arena, row, 0).children, .column_count = row->field_count};
    none.watermarks = none.offsets = &(int64_t){0};
    aggregator_send(self, lane, &none, &(Groups){.count = 1, .first_row = &(uint32_t){0}});
    return true;
}

static bool group_advance(Op *op, Timestamp watermark, Error *err) {
    Aggregator *self = (Aggregator *)op;
    if (!self->key_count && !self->keyed.shards[shard_of(hash_bytes((Str){0}))] &&
        !(runtime_round(op->runtime, 1, false, send_empty_group, self, err) && aggregator_absorb(op, err)))
        return false;
    self->keyed.timing = TIMING_ON_TIME;
    if (watermark == TIME_END) return keyed_visit_marked(&self->keyed, err);
    op->promised = TIME_BEGINNING;
    if (!emits_early(self) || (op->runtime->more_follows && op->node->trigger.emit == EMIT_ON_CHANGE)) return true;
    return aggregator_give_early(self, err) && (keyed_has_marks(&self->keyed) || keyed_expire(&self->keyed, err));
}

Op *group_aggregate_new(Runtime *runtime, const PlanNode *node) {
    static const OpType op_type = {group_push, aggregator_absorb, group_advance,      keyed_state_bytes,
                                   keyed_free, aggregator_save,   aggregator_restore, keyed_rest};
    static const KeyedType keyed_type = {group_record, group_expire, group_marked, .prefetch = group_prefetch};
    Aggregator *self = aggregator_new(runtime, node, &op_type, &keyed_type, 0);
    self->keyed.state_size = offsetof(Group, totals) + self->reducer.size;
    return &self->keyed.op;
}

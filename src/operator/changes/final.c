/* final.c: applies a stream's changes, and gives the rows that stand when it ends. A row is its own key. */
#include "column/row.h"
#include "operator/keyed.h"
#include "operator/operators.h"

static bool final_push(Op *op, size_t input UNUSED, Lane *lane, const Batch *rows) {
    Keyed *keyed = (Keyed *)op;
    Batch narrow = batch_narrow(lane->eval.arena, rows, op->node->row);
    const Str *keys = rows_encode(exchange_arena(&keyed->exchange, lane), &narrow, NULL, narrow.column_count);
    exchange_send(&keyed->exchange, lane, &(Shipment){.rows = rows, .keys = keys});
    return true;
}

static bool final_record(Keyed *keyed UNUSED, Slot *slot, const Record *record) {
    int64_t *copies = slot->state;
    *copies = MAX(*copies + record->weight, 0); /* a change log may delete a row from before it began */
    slot_set_timer(slot, *copies ? TIME_END : TIME_NEVER);
    return true;
}

static bool final_timer(Keyed *keyed, Slot *slot, Timestamp due UNUSED) {
    for (int64_t *copies = slot->state; *copies; --*copies) {
        Str row = slot->key;
        Column *columns = outbox_row(slot->out, slot_order(keyed, slot, TIME_BEGINNING), 1);
        row_decode(&slot->out->arena, &row, columns, keyed->row->field_count);
    }
    return true;
}

static bool final_advance(Op *op, Timestamp watermark, Error *err) {
    if (watermark != TIME_END) op->promised = TIME_BEGINNING;
    return keyed_fire((Keyed *)op, watermark, err);
}

Op *final_new(Runtime *runtime, const PlanNode *node) {
    static const OpType op_type = {final_push, keyed_absorb, final_advance, keyed_state_bytes,
                                   keyed_free, keyed_save,   keyed_restore, keyed_rest};
    static const KeyedType keyed_type = {final_record, final_timer};
    Keyed *self = op_new(runtime, &op_type, node, sizeof *self);
    keyed_init(self, &keyed_type, sizeof(int64_t), true);
    return &self->op;
}

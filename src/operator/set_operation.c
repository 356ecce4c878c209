/* set_operation.c: INTERSECT and EXCEPT. A row is its own key, and has a count for each input. Once in each step that
 * touches it, or only at the end, the copies that were given are brought to the number that the counts call for. */
#include "column/row.h"
#include "operator/keyed.h"
#include "operator/operators.h"

typedef struct {
    int64_t copies[2];
    int64_t given;
} Counts;
STORED_LAYOUT(Counts, 24);

static int64_t copies_due(SetOperation operation, const Counts *counts) {
    int64_t most = operation.all ? INT64_MAX : 1;
    int64_t left = MIN(counts->copies[0], most), right = MIN(counts->copies[1], most);
    return operation.except ? MAX(left - right, 0) : MIN(left, right);
}

static bool set_push(Op *op, size_t input, Lane *lane, const Batch *rows) {
    Keyed *keyed = (Keyed *)op;
    const Str *keys = rows_encode(exchange_arena(&keyed->exchange, lane), rows, NULL, keyed->row->field_count);
    exchange_send(&keyed->exchange, lane, &(Shipment){.rows = rows, .input = input, .keys = keys});
    return true;
}

static bool set_record(Keyed *keyed, Slot *slot, const Record *record) {
    Counts *counts = slot->state;
    int64_t *copies = &counts->copies[record->input];
    *copies = MAX(*copies + record->weight, 0); /* a change log may delete a row from before it began */
    if (copies_due(keyed->op.node->set_operation, counts) != counts->given) slot_mark(slot);
    if (keyed->op.node->ttl) slot_set_timer(slot, keyed->op.runtime->now + keyed->op.node->ttl);
    return true;
}

static bool set_marked(Keyed *keyed, Slot *slot) {
    Counts *counts = slot->state;
    int64_t due = copies_due(keyed->op.node->set_operation, counts);
    for (int weight = due > counts->given ? 1 : -1; counts->given != due; counts->given += weight) {
        Str row = slot->key;
        Column *columns = outbox_row(slot->out, slot_order(keyed, slot, TIME_BEGINNING), weight);
        row_decode(&slot->out->arena, &row, columns, keyed->row->field_count);
    }
    return true;
}

/* The row has outlived its time to live. The copies that were given stand. */
static bool set_expire(Keyed *keyed UNUSED, Slot *slot, Timestamp due UNUSED) {
    *(Counts *)slot->state = (Counts){0};
    return true;
}

static bool set_advance(Op *op, Timestamp watermark, Error *err) {
    Keyed *keyed = (Keyed *)op;
    if (watermark == TIME_END) return keyed_visit_marked(keyed, err);
    op->promised = TIME_BEGINNING;
    return op->node->trigger.emit == EMIT_ON_CLOSE || (keyed_visit_marked(keyed, err) && keyed_expire(keyed, err));
}

Op *set_operation_new(Runtime *runtime, const PlanNode *node) {
    static const OpType op_type = {set_push,   keyed_absorb, set_advance,   keyed_state_bytes,
                                   keyed_free, keyed_save,   keyed_restore, keyed_rest};
    static const KeyedType keyed_type = {set_record, set_expire, set_marked};
    Keyed *self = op_new(runtime, &op_type, node, sizeof *self);
    keyed_init(self, &keyed_type, sizeof(Counts), true);
    return &self->op;
}

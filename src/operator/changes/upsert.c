/* upsert.c: turns a table's versions into changes: each takes back its key's previous row, and adds itself.
 * Within a partition, a key's latest version has the greatest offset. Among a topic's partitions it is the last to have
 * arrived, and among files it is in the last, whenever that happens to be read. */
#include "column/row.h"
#include "operator/keyed.h"
#include "operator/operators.h"

typedef struct {
    Keyed keyed;
    bool in_order; /* partitions are read one after another, so a deleted key need not be remembered */
} Upsert;

typedef struct {
    Ref row; /* encoded; 0 when the key has none */
    uint32_t size;
    uint32_t partition; /* in a topic: of the latest version */
    uint64_t rank;      /* its arrival, or else one more than its origin; 0 if they come in order */
} Latest;
STORED_LAYOUT(Latest, 24);

static bool upsert_push(Op *op, size_t input UNUSED, Lane *lane, const Batch *rows) {
    Keyed *keyed = (Keyed *)op;
    Arena *arena = exchange_arena(&keyed->exchange, lane);
    Batch narrow = batch_narrow(lane->eval.arena, rows, op->node->row);
    Shipment shipment = {.rows = rows,
                         .keys = rows_encode(arena, rows, op->node->upsert.keys, op->node->upsert.key_count),
                         .payloads = rows_encode(arena, &narrow, NULL, narrow.column_count),
                         .times = op->runtime->arrivals(op->runtime->intake, lane, rows)};
    exchange_send(&keyed->exchange, lane, &shipment);
    return true;
}

static void give(const Keyed *keyed, Slot *slot, Str row, RowOrder order, int weight) {
    row_decode(&slot->out->arena, &row, outbox_row(slot->out, order, weight), keyed->row->field_count);
}

static void forget_row(Heap *heap, Latest *latest) {
    heap_release(heap, latest->row, latest->size);
    latest->row = latest->size = 0;
}

/* False if a later version has been read. The clock may be set back, so it has no say within a partition. */
static bool take_lead(Latest *latest, const Record *record) {
    bool of_topic = record->time;
    uint64_t rank = of_topic ? (uint64_t)record->time : record->order.origin + 1;
    uint32_t partition = of_topic ? (uint32_t)record->order.origin : 0;
    bool follows = of_topic && partition == latest->partition;
    if (!follows && (rank != latest->rank ? rank < latest->rank : partition < latest->partition)) return false;
    latest->rank = MAX(latest->rank, rank);
    latest->partition = partition;
    return true;
}

static bool upsert_record(Keyed *keyed, Slot *slot, const Record *record) {
    Latest *latest = slot->state;
    bool in_order = ((Upsert *)keyed)->in_order && !record->time, adds = record->weight > 0;
    if (!in_order && !take_lead(latest, record)) return true;
    int64_t ttl = keyed->op.node->ttl;
    if (ttl) slot_set_timer(slot, adds || !in_order ? keyed->op.runtime->now + ttl : TIME_NEVER);

    if (latest->row) {
        Str previous = {heap_read(slot->heap, latest->row), latest->size};
        if (adds && str_equal(previous, record->row)) return true;
        give(keyed, slot, previous, record->order, -1);
        forget_row(slot->heap, latest);
    }
    if (!adds) return true;
    give(keyed, slot, record->row, record->order, 1);
    latest->size = (uint32_t)record->row.len;
    latest->row = heap_alloc(slot->heap, latest->size);
    if (latest->size) memcpy(heap_write(slot->heap, latest->row), record->row.data, latest->size);
    return true;
}

/* The key has outlived its time to live. Its row stands, and its next version is a new row. */
static bool upsert_expire(Keyed *keyed UNUSED, Slot *slot, Timestamp due UNUSED) {
    Latest *latest = slot->state;
    forget_row(slot->heap, latest);
    latest->rank = latest->partition = 0;
    return true;
}

static bool upsert_advance(Op *op, Timestamp watermark UNUSED, Error *err) {
    return !op->node->ttl || keyed_expire((Keyed *)op, err);
}

static void upsert_save(Op *op, Image *image) {
    keyed_save(op, image);
    put_u8(&image->bytes, ((Upsert *)op)->in_order);
}

static void upsert_restore(Op *op, ImageReader *reader) {
    keyed_restore(op, reader);
    ((Upsert *)op)->in_order = read_u8(&reader->in);
}

Op *upsert_new(Runtime *runtime, const PlanNode *node) {
    static const OpType op_type = {upsert_push, keyed_absorb, upsert_advance, keyed_state_bytes,
                                   keyed_free,  upsert_save,  upsert_restore, keyed_rest};
    static const KeyedType keyed_type = {upsert_record, upsert_expire};
    Upsert *self = op_new(runtime, &op_type, node, sizeof *self);
    keyed_init(&self->keyed, &keyed_type, sizeof(Latest), node->ttl > 0);
    return &self->keyed.op;
}

void upsert_trust_arrival(Op *op) { ((Upsert *)op)->in_order = true; }

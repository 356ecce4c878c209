/* temporal_join.c: FOR SYSTEM_TIME AS OF an event time. A key's versions and left rows wait in one tree, by time. As
 * the watermark passes them, a version comes into force and a left row is answered.
 *
 * A version that is behind its own watermark counts only from that watermark on: earlier left rows may have been
 * answered already, and the result must not depend on whether they were. */
#include "column/row.h"
#include "operator/join/joiner.h"

typedef struct {
    Timestamp time;
    RowOrder order;
    uint32_t len;
    uint8_t side;
    bool deletes;
    char row[];
} Event;
STORED_LAYOUT(Event, 40);

typedef struct {
    Tree waiting;   /* of Events: by when they count, versions first, then by order and arrival */
    Ref current;    /* a block with the Event of the version in force, or 0 */
    Ref retraction; /* the entry of the key's latest version, if that is a waiting delete */
    Tree newest;    /* if the join keeps_latest: by origin, the greatest time of a version */
    int64_t arrivals;
    int64_t latest; /* how far past TIME_BEGINNING the latest version is */
} History;
STORED_LAYOUT(History, 48);

static bool on_arrival(const Joiner *self) { return self->keyed.op.node->trigger.emit == EMIT_ON_ARRIVAL; }
static JoinRow row_of(const Event *event) { return (JoinRow){{event->row, event->len}, event->time, event->order}; }

static bool answer(const Joiner *self, Slot *slot, const JoinRow *left, const Event *version) {
    bool matches = version && !version->deletes && version->time <= left->time;
    JoinRow right = matches ? row_of(version) : (JoinRow){0};
    if (matches && self->join->residual && !joiner_test(self, slot, LEFT_SIDE, left, &right, 1, &matches)) return false;
    if (matches)
        joiner_give_pair(self, slot, left, &right, 1);
    else
        joiner_give_lone(self, slot, LEFT_SIDE, left, false, 1);
    return true;
}

static const Event *current_of(const Slot *slot) {
    const History *history = slot->state;
    return history->current ? heap_read(slot->heap, history->current) : NULL;
}

static void remove_event(Slot *slot, Ref entry) {
    History *history = slot->state;
    if (history->retraction == entry) history->retraction = 0;
    tree_remove(slot->heap, &history->waiting, entry);
    if (!history->waiting.root) history->arrivals = 0;
}

/* The first half of an update has the old version's time, and must not end that version before the new one begins. */
static void drop_half_of_update(Slot *slot, const Record *record) {
    History *history = slot->state;
    if (!history->retraction) return;
    RowOrder before = ((const Event *)tree_value(slot->heap, history->retraction))->order;
    if (record->weight > 0 && before.origin == record->order.origin &&
        (uint64_t)(record->order.offset - before.offset) <= 1)
        remove_event(slot, history->retraction);
    history->retraction = 0;
}

/* A delete that has no time takes that of the latest version, or its watermark. So it also ends an earlier version that
 * another partition has yet to bring. */
static void add_event(const Joiner *self, Slot *slot, const Record *record) {
    History *history = slot->state;
    bool version = record->input == RIGHT_SIDE;
    if (version) drop_half_of_update(slot, record);
    Timestamp time = record->time == TIME_BEGINNING ? TIME_BEGINNING + history->latest : record->time, from = time;
    if (version) history->latest = MAX(history->latest, time - TIME_BEGINNING);
    if (version && !on_arrival(self) && self->on_watermark[RIGHT_SIDE]) from = MAX(from, record->order.watermark);
    if (record->time == TIME_BEGINNING) time = from;
    Buf key = {.arena = slot->lane->eval.arena};
    buf_put(&key, NUMBER_KEY(from));
    buf_putc(&key, (char)!version);
    row_order_encode(record->order, &key);
    key_encode_i64(history->arrivals++, &key);
    Ref entry = tree_insert(slot->heap, &history->waiting, buf_str(&key), sizeof(Event) + record->row.len, NULL);
    Event *event = tree_value_mut(slot->heap, entry);
    *event = (Event){time, record->order, (uint32_t)record->row.len, record->input, record->weight < 0};
    if (record->row.len) memcpy(event->row, record->row.data, record->row.len);
    if (event->deletes) history->retraction = entry;
    slot_wake_by(slot, from + 1);
}

/* A view that keeps each key's latest row never shows one that a later row has overtaken. */
static bool is_overtaken(Slot *slot, const Record *record) {
    bool first;
    Ref entry = tree_insert(slot->heap, &((History *)slot->state)->newest, NUMBER_KEY((int64_t)record->order.origin),
                            sizeof(Timestamp), &first);
    Timestamp *newest = tree_value_mut(slot->heap, entry);
    if (!first && record->time < *newest) return true;
    *newest = record->time;
    return false;
}

static bool temporal_record(Keyed *keyed, Slot *slot, const Record *record) {
    const Joiner *self = (Joiner *)keyed;
    JoinRow row = row_of_record(record);
    if (is_unmatchable(record->key)) return record->input == RIGHT_SIDE || answer(self, slot, &row, NULL);
    if (record->input == RIGHT_SIDE && self->join->keeps_latest && is_overtaken(slot, record)) return true;
    if (record->input == RIGHT_SIDE || !on_arrival(self)) {
        add_event(self, slot, record);
        return true;
    }
    Ref entry = tree_before(slot->heap, ((History *)slot->state)->waiting, NUMBER_KEY(row.time + 1));
    const Event *waiting = entry ? tree_value(slot->heap, entry) : NULL, *current = current_of(slot);
    return answer(self, slot, &row, waiting && (!current || waiting->time >= current->time) ? waiting : current);
}

static void bring_into_force(Slot *slot, Ref entry) {
    History *history = slot->state;
    const Event *version = tree_value(slot->heap, entry), *current = current_of(slot);
    if (current && version->time < current->time) return;
    size_t size = sizeof(Event) + version->len;
    bool deletes = version->deletes;
    if (current) heap_release(slot->heap, history->current, sizeof(Event) + current->len);
    history->current = deletes ? 0 : heap_alloc(slot->heap, size);
    if (deletes) return;
    void *copy = heap_write(slot->heap, history->current);
    memcpy(copy, tree_value(slot->heap, entry), size);
}

static bool temporal_timer(Keyed *keyed, Slot *slot, Timestamp due) {
    History *history = slot->state;
    Ref entry;
    while ((entry = tree_first(slot->heap, history->waiting)) && tree_number(slot->heap, entry) < due) {
        const Event *event = tree_value(slot->heap, entry);
        JoinRow row = row_of(event);
        if (event->side == RIGHT_SIDE)
            bring_into_force(slot, entry);
        else if (!answer((Joiner *)keyed, slot, &row, current_of(slot)))
            return false;
        remove_event(slot, entry);
    }
    if (entry) slot_set_timer(slot, tree_number(slot->heap, entry) + 1);
    if (!entry && !history->current) history->latest = 0;
    return true;
}

static bool temporal_advance(Op *op, Timestamp watermark UNUSED, Error *err) {
    Joiner *self = (Joiner *)op;
    if (!joiner_advance(self, err)) return false;
    Timestamp passed = on_arrival(self) ? self->seen[LEFT_SIDE] : MIN(self->seen[LEFT_SIDE], self->seen[RIGHT_SIDE]);
    if (on_arrival(self)) op->on_clock = op->inputs[LEFT_SIDE]->on_clock;
    /* A row right at the watermark is still to be given, and a window that ends just after it must wait for that. */
    op->promised = passed == TIME_END ? passed : MAX(passed - MICROS_PER_MILLI, TIME_BEGINNING);
    return keyed_fire(&self->keyed, passed, err);
}

Op *temporal_join_new(Runtime *runtime, const PlanNode *node) {
    static const KeyedType type = {temporal_record, temporal_timer};
    return joiner_new(runtime, node, temporal_advance, &type, sizeof(History), true);
}

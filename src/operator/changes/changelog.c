/* changelog.c: gathers a step's changes under the sink's key, and gives each key's net change in the sink's mode.
 * Netting does not depend on the order in which a key's rows and retractions arrive from different shards.
 * Where several rows stand under one key, the sink gets the one that is last by RowOrder. */
#include "plan/changes/changelog.h"

#include "column/row.h"
#include "format/change.h"
#include "operator/changes/delta.h"
#include "operator/keyed.h"
#include "operator/operators.h"

/* The payload of a record. */
typedef struct {
    Str identity; /* the steady columns, which a retraction shares with its row */
    Str row;
    Timing timing;
} Change;

typedef struct {
    Ref bytes; /* 0 for none */
    uint64_t size;
} KeptRow;
STORED_LAYOUT(KeptRow, 16);

typedef struct {
    int64_t copies; /* that stand, if the operator remembers; otherwise that this step added */
    bool stood;     /* the step began by taking it back */
    RowOrder order;
    KeptRow row; /* only where it has more than its identity */
} Entry;
STORED_LAYOUT(Entry, 56);

typedef struct {
    Tree entries;  /* by identity */
    Tree by_order; /* if the operator remembers: the Refs of those entries */
    KeptRow shown; /* likewise: the row that the sink has */
    int64_t version;
    uint64_t timing; /* of the step's last change */
} KeyRows;
STORED_LAYOUT(KeyRows, 48);

static const Changelog *log_of(const Keyed *keyed) { return keyed->op.node->changelog; }
static const Type *result_of(const Keyed *keyed) { return keyed->op.node->inputs[0]->row; }

static Str kept_bytes(const Heap *heap, KeptRow kept) {
    return kept.bytes ? (Str){heap_read(heap, kept.bytes), kept.size} : (Str){0};
}

static void keep(Heap *heap, KeptRow *kept, Str row) {
    heap_release(heap, kept->bytes, kept->size);
    *kept = (KeptRow){row.len ? heap_alloc(heap, row.len) : 0, row.len};
    if (row.len) memcpy(heap_write(heap, kept->bytes), row.data, row.len);
}

static Str entry_row(const Heap *heap, Ref ref) {
    const Entry *entry = tree_value(heap, ref);
    return entry->row.bytes ? kept_bytes(heap, entry->row) : tree_key(heap, ref);
}

static bool changelog_push(Op *op, size_t input UNUSED, Lane *lane, const Batch *pushed) {
    Keyed *keyed = (Keyed *)op;
    const Changelog *log = log_of(keyed);
    Arena *arena = exchange_arena(&keyed->exchange, lane);
    Batch rows = *pushed;
    if (log->table && !op_enforce_not_null(op, lane, log->table, &rows)) return false;
    size_t width = result_of(keyed)->field_count;
    const Str *whole = rows_encode(arena, &rows, NULL, width);
    const Str *identities =
        log->steady.count < width ? rows_encode(arena, &rows, log->steady.columns, log->steady.count) : whole;
    Change *changes = ARENA_RAW(arena, Change, rows.len);
    Str *payloads = ARENA_RAW(lane->eval.arena, Str, rows.len);
    for (size_t i = 0; i < rows.len; i++) {
        changes[i] = (Change){identities[i], whole[i], rows.timing};
        payloads[i] = (Str){(const char *)&changes[i], sizeof(Change)};
    }
    Shipment shipment = {.rows = &rows,
                         .keys = rows_encode(arena, &rows, log->key.columns, log->key.count),
                         .payloads = payloads,
                         .times = log->closes ? column_i64(&rows.columns[log->closer]) : NULL};
    exchange_send(&keyed->exchange, lane, &shipment);
    return true;
}

static Str order_key(const Slot *slot, Ref entry) {
    Buf key = {.arena = slot->lane->eval.arena};
    row_order_encode(((const Entry *)tree_value(slot->heap, entry))->order, &key);
    buf_put(&key, tree_key(slot->heap, entry));
    return buf_str(&key);
}

static void remove_entry(Slot *slot, Ref ref) {
    keep(slot->heap, &((Entry *)tree_value_mut(slot->heap, ref))->row, (Str){0});
    tree_remove(slot->heap, &((KeyRows *)slot->state)->entries, ref);
}

static void clear_entries(Slot *slot) {
    KeyRows *state = slot->state;
    for (Ref ref; (ref = state->entries.root);) remove_entry(slot, ref);
    tree_clear(slot->heap, &state->by_order);
}

static bool changelog_record(Keyed *keyed, Slot *slot, const Record *record) {
    const Changelog *log = log_of(keyed);
    const Change *change = (const Change *)record->row.data;
    KeyRows *state = slot->state;
    bool added;
    Ref ref = tree_insert(slot->heap, &state->entries, change->identity, sizeof(Entry), &added);
    Entry *entry = tree_value_mut(slot->heap, ref);
    if (log->remembers && !added)
        tree_remove(slot->heap, &state->by_order, tree_find(slot->heap, state->by_order, order_key(slot, ref)));
    entry->stood |= added && record->weight < 0;
    entry->copies += record->weight;
    if (added || (record->weight > 0 && row_order_compare(record->order, entry->order) > 0))
        entry->order = record->order;
    if ((added || record->weight > 0) && change->row.len > change->identity.len)
        keep(slot->heap, &entry->row, change->row);
    if (log->remembers && entry->copies > 0) {
        Ref place = tree_insert(slot->heap, &state->by_order, order_key(slot, ref), sizeof(Ref), NULL);
        *(Ref *)tree_value_mut(slot->heap, place) = ref;
    } else if (log->remembers) {
        remove_entry(slot, ref);
    }

    state->timing = change->timing;
    slot_mark(slot);
    if (log->closes) slot_set_timer(slot, record->time + log->linger);
    if (keyed->op.node->ttl) slot_set_timer(slot, keyed->op.runtime->now + keyed->op.node->ttl);
    return true;
}

static void append_text(Arena *arena, Column *column, Str text) { *(Str *)column_append(arena, column) = text; }

static Column *decode_row(const Keyed *keyed, Slot *slot, Str row) {
    Column *values = columns_empty(slot->lane->eval.arena, result_of(keyed), 1);
    row_decode(&slot->out->arena, &row, values, result_of(keyed)->field_count);
    return values;
}

/* Starts a row with the key's columns, and NULL in the others. */
static Column *give_key(const Keyed *keyed, Slot *slot, Str row) {
    const Changelog *log = log_of(keyed);
    const Column *values = decode_row(keyed, slot, row);
    Column *columns = outbox_row(slot->out, slot_order(keyed, slot, TIME_BEGINNING), 1);
    for (size_t i = 0; i < log->key.count; i++)
        column_append_from(&slot->out->arena, &columns[log->key.columns[i]], &values[log->key.columns[i]], 0);
    for (size_t i = 0; i < result_of(keyed)->field_count; i++)
        if (columns[i].len < slot->out->len) column_append_null(&slot->out->arena, &columns[i]);
    return columns;
}

static void give(const Keyed *keyed, Slot *slot, Str row, ChangeOp op) {
    static const char *const timings[] = {
        [TIMING_ON_TIME] = "on_time", [TIMING_EARLY] = "early", [TIMING_LATE] = "late"};
    const Changelog *log = log_of(keyed);
    KeyRows *state = slot->state;
    Arena *arena = &slot->out->arena;
    size_t width = result_of(keyed)->field_count;
    bool retracts = log->mode == CHANGELOG_RETRACT;
    if (op == OP_DELETE && !retracts)
        give_key(keyed, slot, row);
    else
        row_decode(arena, &row, outbox_row(slot->out, slot_order(keyed, slot, TIME_BEGINNING), 1), width);

    Column *added = slot->out->columns + width;
    if (log->mode == CHANGELOG_VERSIONS) {
        *(int64_t *)column_append(arena, added++) = log->counts ? ++state->version : 1;
        append_text(arena, added++, str_of(timings[state->timing]));
    }
    if (!log->has_op) return;
    if (retracts || op == OP_DELETE || log->table->shows_changes)
        append_text(arena, added, change_op_names[op]);
    else
        column_append_null(arena, added);
}

static bool give_delta(const Keyed *keyed, Slot *slot) {
    Column *sums = NULL;
    TreeCursor cursor;
    tree_seek(&cursor, slot->heap, ((KeyRows *)slot->state)->entries, (Str){0});
    for (Ref ref; (ref = tree_next(&cursor));) {
        int64_t copies = ((const Entry *)tree_value(slot->heap, ref))->copies;
        if (!copies) continue;
        if (!sums) sums = give_key(keyed, slot, entry_row(slot->heap, ref));
        const Column *terms = decode_row(keyed, slot, entry_row(slot->heap, ref));
        for (size_t i = 0; i < result_of(keyed)->field_count; i++)
            if (!key_has(log_of(keyed)->key, i) && !delta_add(&sums[i], &terms[i], copies, &slot->lane->error))
                return error_prefix(&slot->lane->error, "column \"%s\": ", excerpt(keyed->row->fields[i].name).text);
    }
    return true;
}

/* A key's row before and after the step; empty where there is none. */
typedef struct {
    Str before, after;
} NetChange;

static NetChange net_of_step(const Slot *slot) {
    NetChange net = {0};
    Str same = {0};
    RowOrder last = {0};
    TreeCursor cursor;
    tree_seek(&cursor, slot->heap, ((const KeyRows *)slot->state)->entries, (Str){0});
    for (Ref ref; (ref = tree_next(&cursor));) {
        const Entry *entry = tree_value(slot->heap, ref);
        if (entry->copies < 0) net.before = entry_row(slot->heap, ref);
        if (!entry->copies && entry->stood) same = entry_row(slot->heap, ref);
        if (entry->copies <= 0 || (net.after.len && row_order_compare(entry->order, last) < 0)) continue;
        net.after = entry_row(slot->heap, ref);
        last = entry->order;
    }
    return net.before.len || net.after.len ? net : (NetChange){same, same};
}

static NetChange net_of_remembered(const Slot *slot) {
    const KeyRows *state = slot->state;
    Ref last = tree_last(slot->heap, state->by_order);
    Str after = last ? entry_row(slot->heap, *(const Ref *)tree_value(slot->heap, last)) : (Str){0};
    return (NetChange){kept_bytes(slot->heap, state->shown), after};
}

static void give_net(const Keyed *keyed, Slot *slot, NetChange net) {
    const Changelog *log = log_of(keyed);
    bool restated = net.after.len && log->restates && ((KeyRows *)slot->state)->timing == TIMING_ON_TIME;
    if (str_equal(net.before, net.after) && !restated) return;
    if (!net.after.len) {
        give(keyed, slot, net.before, OP_DELETE);
        return;
    }
    if (net.before.len && log->mode == CHANGELOG_RETRACT) give(keyed, slot, net.before, OP_UPDATE_BEFORE);
    give(keyed, slot, net.after, net.before.len ? OP_UPDATE_AFTER : OP_INSERT);
}

static bool changelog_marked(Keyed *keyed, Slot *slot) {
    const Changelog *log = log_of(keyed);
    KeyRows *state = slot->state;
    if (log->remembers) {
        NetChange net = net_of_remembered(slot);
        give_net(keyed, slot, net);
        keep(slot->heap, &state->shown, net.after);
    } else if (log->mode != CHANGELOG_DELTA) {
        give_net(keyed, slot, net_of_step(slot));
    } else if (!give_delta(keyed, slot)) {
        return false;
    }
    if (!log->remembers) clear_entries(slot);
    state->timing = 0;
    return true;
}

/* A key that outlives its time to live may come back, and its versions must then go on rising. */
static bool changelog_expire(Keyed *keyed, Slot *slot, Timestamp due UNUSED) {
    KeyRows *state = slot->state;
    clear_entries(slot);
    keep(slot->heap, &state->shown, (Str){0});
    if (log_of(keyed)->closes) state->version = 0;
    return true;
}

static bool changelog_advance(Op *op, Timestamp watermark, Error *err) {
    Keyed *keyed = (Keyed *)op;
    if (!keyed_visit_marked(keyed, err)) return false;
    if (watermark == TIME_END) return true;
    return op->node->ttl ? keyed_expire(keyed, err) : keyed_fire(keyed, watermark, err);
}

Op *changelog_new(Runtime *runtime, const PlanNode *node) {
    static const OpType op_type = {changelog_push, keyed_absorb, changelog_advance, keyed_state_bytes,
                                   keyed_free,     keyed_save,   keyed_restore,     keyed_rest};
    static const KeyedType keyed_type = {changelog_record, changelog_expire, changelog_marked};
    Keyed *self = op_new(runtime, &op_type, node, sizeof *self);
    keyed_init(self, &keyed_type, sizeof(KeyRows), true);
    return &self->op;
}

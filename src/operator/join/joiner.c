/* joiner.c: the way of a row into a join and out of it.
 * A window's rows all get the last instant before it closes as their time, which makes its join an interval join. */
#include "operator/join/joiner.h"

#include "base/hash.h"
#include "column/row.h"
#include "operator/operators.h"
#include "operator/window.h"

static bool is_loading(const Joiner *self) { return self->join->loads && self->seen[self->join->table] != TIME_END; }

static bool has_versions(const Join *join, size_t side) { return join->method == JOIN_TEMPORAL && side == RIGHT_SIDE; }

/* Gives each row that has a NULL in `column` the key that matches nothing. */
static void bar_nulls(const Column *column, Str *keys) {
    static const char unmatchable = (char)UNMATCHABLE;
    for (size_t i = 0; column->nulls && i < column->len; i++)
        if (column->nulls[i]) keys[i] = (Str){&unmatchable, 1};
}

/* Rows whose keys cannot be computed are rejected, and leave `rows`. */
static Str *compute_keys(Joiner *self, size_t side, Lane *lane, Batch *rows) {
    const Join *join = self->join;
    const JoinSide *own = &join->sides[side];
    Arena *scratch = lane->eval.arena;
    size_t count = join->key_count;
    Expr **exprs = ARENA_RAW(scratch, Expr *, count + 1);
    for (size_t i = 0; i < count; i++) exprs[i] = own->keys[i];
    exprs[count] = own->gate;
    Column *values = ARENA_RAW(scratch, Column, count + 1);
    if (!op_evaluate(&self->keyed.op, lane, exprs, count + 1, rows, values)) return NULL;

    Batch key_rows = {.len = rows->len, .columns = values, .column_count = count};
    Str *keys = rows_encode(exchange_arena(&self->keyed.exchange, lane), &key_rows, NULL, count);
    for (size_t i = 0; i < count; i++)
        if (!join->nulls_match[i]) bar_nulls(&values[i], keys);
    if (join->timed && !has_versions(join, side)) bar_nulls(&rows->columns[own->time], keys);
    if (own->gate) {
        uint8_t *shut = ARENA_RAW(scratch, uint8_t, rows->len);
        for (size_t i = 0; i < rows->len; i++)
            shut[i] = column_is_null(&values[count], i) || !column_bool(&values[count])[i];
        bar_nulls(&(Column){.len = rows->len, .nulls = shut}, keys);
    }
    return keys;
}

static Timestamp *compute_times(const Joiner *self, size_t side, Arena *arena, const Batch *rows) {
    const JoinSide *own = &self->join->sides[side];
    if (!self->join->timed) return ARENA_ARRAY(arena, Timestamp, rows->len);
    const Column *column = &rows->columns[own->time];
    const Timestamp *values = column_i64(column);
    Timestamp *times = arena_copy(arena, values, rows->len * sizeof(Timestamp));
    for (size_t i = 0; (own->window || column->nulls) && i < rows->len; i++) {
        if (column_is_null(column, i))
            times[i] = TIME_BEGINNING;
        else if (own->window)
            times[i] = window_time(own->window, values[i] + own->to_end) - 1;
    }
    return times;
}

/* Lists the versions that have a time. A delete needs none, since a change log may give only its key. */
static bool reject_timeless_versions(const Joiner *self, Lane *lane, const Batch *rows, uint32_t *kept, size_t *count) {
    size_t time = self->join->sides[RIGHT_SIDE].time;
    *count = 0;
    for (size_t i = 0; i < rows->len; i++) {
        if (column_valid(&rows->columns[time], i) || batch_weight(rows, i) < 0)
            kept[(*count)++] = (uint32_t)i;
        else if (!op_reject_timeless(&self->keyed.op, lane, rows, i, RIGHT_SIDE, time))
            return false;
    }
    return true;
}

/* Lists the rows that are in time, and reports the others. */
static size_t judge(const Joiner *self, size_t side, Lane *lane, const Batch *rows, const Timestamp *times,
                    uint32_t *kept) {
    const Op *op = &self->keyed.op;
    size_t count = 0;
    for (size_t i = 0; i < rows->len; i++) {
        int64_t behind = MAX(rows->watermarks[i], self->seen[side]) - op->node->trigger.lateness;
        if (UNLIKELY(times[i] < behind) && times[i] != TIME_BEGINNING)
            op_report_late(op, lane, rows, i,
                           (behind - times[i] + MICROS_PER_MILLI - 1) / MICROS_PER_MILLI * MICROS_PER_MILLI, false);
        else
            kept[count++] = (uint32_t)i;
    }
    return count;
}

static bool joiner_push(Op *op, size_t side, Lane *lane, const Batch *pushed) {
    Joiner *self = (Joiner *)op;
    const Join *join = self->join;
    if (is_loading(self) && side != join->table) {
        backlog_push(&self->backlog, lane, pushed);
        return true;
    }
    Arena *scratch = lane->eval.arena;
    Batch rows = batch_narrow(scratch, pushed, op->node->inputs[side]->row);
    lane->input = side;
    Str *keys = compute_keys(self, side, lane, &rows);
    if (!keys) return false;
    Timestamp *times = compute_times(self, side, scratch, &rows);
    uint32_t *kept = ARENA_RAW(scratch, uint32_t, rows.len);
    size_t count = rows.len;
    if (has_versions(join, side)) {
        if (!reject_timeless_versions(self, lane, &rows, kept, &count)) return false;
    } else if (join_uses_watermark(op->node) && self->on_watermark[side]) {
        count = judge(self, side, lane, &rows, times, kept);
    }

    rows = batch_narrow(scratch, &rows, join->sides[side].held);
    if (count < rows.len) {
        rows = batch_gather(scratch, &rows, kept, count);
        keys = values_gather(scratch, keys, sizeof *keys, kept, count);
        times = values_gather(scratch, times, sizeof *times, kept, count);
    }
    const Str *payloads = rows_encode(exchange_arena(&self->keyed.exchange, lane), &rows, NULL, rows.column_count);
    exchange_send(&self->keyed.exchange, lane, &(Shipment){&rows, side, keys, payloads, times});
    return true;
}

static bool joiner_absorb(Op *op, Error *err) {
    backlog_absorb(&((Joiner *)op)->backlog);
    return keyed_absorb(op, err);
}

bool joiner_advance(Joiner *self, Error *err) {
    Op *op = &self->keyed.op;
    size_t table = self->join->table;
    bool was_loading = is_loading(self);
    Timestamp promised = op->inputs[table]->promised;
    self->seen[table] = self->on_watermark[table] || promised == TIME_END ? promised : TIME_BEGINNING;
    if (is_loading(self)) return true;
    if (was_loading && !backlog_release(&self->backlog, op, !table, err)) return false;
    promised = op->inputs[!table]->promised;
    self->seen[!table] = self->on_watermark[!table] || promised == TIME_END ? promised : TIME_BEGINNING;
    return true;
}

/* A row's watermark keeps it from being late further on. Its place is that of the row that looked it up or, where
 * either side may come first, one that depends on both. */
static RowOrder order_of(const Joiner *self, const JoinRow *row, const JoinRow *other) {
    JoinMethod method = self->join->method;
    RowOrder order = row->order;
    if (other && method != JOIN_LOOKUP && method != JOIN_TEMPORAL) {
        uint64_t own = hash_mix(order.origin ^ hash_mix((uint64_t)order.offset));
        uint64_t place = hash_mix(own + other->order.origin * 3 + (uint64_t)other->order.offset);
        order = (RowOrder){MAX(order.watermark, other->order.watermark), self->keyed.op.origin, (int64_t)(place >> 1)};
    }
    if (method < JOIN_INTERVAL) return order;
    Timestamp time = other && method == JOIN_INTERVAL ? MIN(row->time, other->time) : row->time;
    order.watermark = MAX(time - MICROS_PER_MILLI, TIME_BEGINNING);
    return order;
}

/* Passes over the unused columns, which in a join are usually most. */
static inline void append_side(const Joiner *self, Arena *arena, Column *columns, size_t side, Str row) {
    for (size_t i = 0; i < self->used[side].count; i++) value_decode(arena, &row, &columns[self->used[side].items[i]]);
}

void joiner_give_pair(const Joiner *self, Slot *slot, const JoinRow *left, const JoinRow *right, int weight) {
    bool right_leads = self->join->method == JOIN_LOOKUP && self->join->table == LEFT_SIDE;
    Column *columns =
        outbox_row(slot->out, right_leads ? order_of(self, right, left) : order_of(self, left, right), weight);
    append_side(self, &slot->out->arena, columns, LEFT_SIDE, left->row);
    append_side(self, &slot->out->arena, columns, RIGHT_SIDE, right->row);
}

void joiner_give_lone(const Joiner *self, Slot *slot, size_t side, const JoinRow *row, bool matched, int weight) {
    JoinKind kind = self->join->kind;
    if (matched ? side != LEFT_SIDE || (kind != JOIN_SEMI && kind != JOIN_MARK) : !join_keeps_unmatched(kind, side))
        return;
    Arena *arena = &slot->out->arena;
    Column *columns = outbox_row(slot->out, order_of(self, row, NULL), weight);
    append_side(self, arena, columns, side, row->row);
    if (join_gives_pairs(kind)) append_side(self, arena, columns, !side, self->nulls[!side]);
    if (kind == JOIN_MARK) *(uint8_t *)column_append(arena, &columns[self->keyed.row->field_count - 1]) = matched;
}

bool joiner_test(const Joiner *self, Slot *slot, size_t side, const JoinRow *row, const JoinRow *others, size_t count,
                 bool *meets) {
    Arena *arena = slot->lane->eval.arena;
    ArenaMark mark = arena_mark(arena);
    Timestamp *watermarks = ARENA_ARRAY(arena, Timestamp, count);
    int64_t *offsets = ARENA_RAW(arena, int64_t, count);
    Batch pairs = {count,
                   columns_empty(arena, self->both, count),
                   self->both->field_count,
                   watermarks,
                   offsets,
                   row->order.origin};
    for (size_t i = 0; i < count; i++) {
        append_side(self, arena, pairs.columns, side, row->row);
        append_side(self, arena, pairs.columns, !side, others[i].row);
        offsets[i] = row->order.offset; /* a pair that fails is blamed on the row that has just come */
        watermarks[i] = (Timestamp)i;   /* nothing reads these, so they tell which pairs are left after that */
        meets[i] = false;
    }
    columns_count_unused(pairs.columns, pairs.column_count, count);
    Column truth;
    slot->lane->input = side;
    if (!op_evaluate(&self->keyed.op, slot->lane, &self->join->residual, 1, &pairs, &truth)) return false;
    for (size_t i = 0; i < pairs.len; i++)
        meets[pairs.watermarks[i]] = column_valid(&truth, i) && column_bool(&truth)[i];
    arena_rewind(arena, mark);
    return true;
}

static size_t joiner_state_bytes(const Op *op) {
    return keyed_state_bytes(op) + ((const Joiner *)op)->backlog.heap.used;
}

static void joiner_free(Op *op) {
    backlog_free(&((Joiner *)op)->backlog);
    keyed_free(op);
}

static void joiner_rest(Op *op) {
    backlog_rest(&((Joiner *)op)->backlog);
    keyed_rest(op);
}

static void joiner_save(Op *op, Image *image) {
    Joiner *self = (Joiner *)op;
    keyed_save(op, image);
    for (size_t side = 0; side < 2; side++) put_i64(&image->bytes, self->seen[side]);
    backlog_save(&self->backlog, image);
}

static void joiner_restore(Op *op, ImageReader *reader) {
    Joiner *self = (Joiner *)op;
    keyed_restore(op, reader);
    for (size_t side = 0; side < 2; side++) self->seen[side] = read_i64(&reader->in);
    backlog_restore(&self->backlog, reader);
}

static Places used_places(Arena *arena, const Type *row, size_t first) {
    Places used = {0};
    for (size_t i = 0; i < row->field_count; i++)
        if (row->fields[i].type->kind != TYPE_UNUSED) ARENA_PUSH(arena, used.items, used.count, first + i);
    return used;
}

/* The node's row, with the columns that only the residual reads. */
static const Type *given_row(Arena *arena, const Joiner *self) {
    if (join_gives_pairs(self->join->kind)) return self->both;
    const Type *left = self->join->sides[LEFT_SIDE].held;
    Field *fields = ARENA_ARRAY(arena, Field, left->field_count + 1);
    for (size_t i = 0; i < left->field_count; i++) fields[i] = left->fields[i];
    fields[left->field_count].type = &type_boolean;
    return type_row(arena, fields, left->field_count + (self->join->kind == JOIN_MARK));
}

Op *joiner_new(Runtime *runtime, const PlanNode *node, bool (*advance)(Op *, Timestamp, Error *), const KeyedType *type,
               size_t state_size, bool watched) {
    Arena *arena = runtime->arena;
    OpType *op_type = ARENA_NEW(arena, OpType);
    *op_type = (OpType){joiner_push, joiner_absorb, advance,        joiner_state_bytes,
                        joiner_free, joiner_save,   joiner_restore, joiner_rest};
    Joiner *self = op_new(runtime, op_type, node, sizeof *self);
    const Join *join = self->join = node->join;
    keyed_init(&self->keyed, type, state_size, watched);
    backlog_init(&self->backlog, runtime, node->inputs[!join->table]->row);
    self->keyed.op.keeps_order = join->method == JOIN_LOOKUP || node->trigger.emit == EMIT_ON_ARRIVAL;
    self->both = join_both_rows(arena, join);
    self->keyed.row = given_row(arena, self);
    for (size_t side = 0; side < 2; side++) {
        self->seen[side] = TIME_BEGINNING;
        self->used[side] = used_places(arena, join->sides[side].held, side * join->sides[LEFT_SIDE].held->field_count);
        self->nulls[side] = (Str){arena_zalloc(arena, self->used[side].count), self->used[side].count};
        self->on_watermark[side] =
            join->method != JOIN_TEMPORAL || trait_is_event_time(node->inputs[side]->traits[join->sides[side].time]);
    }
    return &self->keyed.op;
}

Op *join_new(Runtime *runtime, const PlanNode *node) {
    switch (node->join->method) {
    case JOIN_REGULAR:
    case JOIN_LOOKUP: return regular_join_new(runtime, node);
    case JOIN_TEMPORAL: return temporal_join_new(runtime, node);
    default: return interval_join_new(runtime, node);
    }
}

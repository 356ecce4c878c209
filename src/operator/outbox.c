/* outbox.c: one thread sorts the runs; the lanes then gather their rows into batches. */
#include "operator/outbox.h"

#include "column/row.h"
#include "state/shard.h"

void outbox_grow(Outbox *out) {
    size_t len = out->len, capacity = out->capacity = MAX(4 * len, 16);
    Arena *arena = &out->arena;
    if (!len) out->columns = columns_empty(arena, out->row, capacity);
    for (size_t i = 0; len && i < out->row->field_count; i++) column_reserve(arena, &out->columns[i], capacity - len);
    out->watermarks = arena_resize(arena, out->watermarks, len * sizeof(Timestamp), capacity * sizeof(Timestamp));
    out->origins = arena_resize(arena, out->origins, len * sizeof(uint64_t), capacity * sizeof(uint64_t));
    out->offsets = arena_resize(arena, out->offsets, len * sizeof(int64_t), capacity * sizeof(int64_t));
    out->weights = arena_resize(arena, out->weights, len, capacity);
}

void outbox_end_run(Outbox *out, size_t start, uint64_t rank, Str key) {
    if (key.len) key.data = arena_copy(&out->arena, key.data, key.len);
    ARENA_PUSH(&out->arena, out->runs, out->run_count,
               (OutboxRun){rank, key, (uint32_t)start, (uint32_t)(out->len - start)});
}

void outbox_reset(Outbox *out) {
    arena_reset(&out->arena);
    *out = (Outbox){.arena = out->arena, .row = out->row};
}

bool outbox_emit(Outbox *out, Op *op, Lane *lane, Timing timing) {
    if (out->len) columns_count_unused(out->columns, out->row->field_count, out->len);
    Batch all = {.len = out->len,
                 .columns = out->columns,
                 .column_count = out->row->field_count,
                 .watermarks = out->watermarks,
                 .offsets = out->offsets,
                 .origins = out->origins,
                 .weights = out->retracts ? out->weights : NULL,
                 .timing = timing};
    for (size_t start = 0; start < all.len; start += BATCH_ROWS) {
        ArenaMark mark = arena_mark(lane->eval.arena);
        Batch part = batch_slice(lane->eval.arena, &all, start, MIN(all.len - start, BATCH_ROWS));
        if (!op_emit(op, lane, &part)) return false;
        arena_rewind(lane->eval.arena, mark);
    }
    outbox_reset(out);
    return true;
}

typedef struct {
    uint32_t shard, row;
} Place;

typedef struct {
    Outbox *const *outboxes;
    uint64_t shards; /* a bit for each that has rows */
    const Type *row;
    Op *op;
    Timing timing;
    Place *places; /* of every row, in order */
    size_t row_count, lane_rows;
} Merge;

static inline void copy_places(char *restrict to, const char *const from[], const Place *places, size_t len,
                               size_t width) {
    for (size_t i = 0; i < len; i++) memcpy(to + i * width, from[places[i].shard] + places[i].row * width, width);
}

/* Gathers one of the arrays that every outbox has, found `member` bytes into it. */
static void *gather_member(Arena *arena, const Merge *merge, size_t member, size_t width, const Place *places,
                           size_t len) {
    const char *from[SHARD_COUNT];
    for (uint64_t shards = merge->shards; shards; shards &= shards - 1) {
        int shard = __builtin_ctzll(shards);
        memcpy(&from[shard], (const char *)merge->outboxes[shard] + member, sizeof from[shard]);
    }
    char *to = arena_alloc(arena, len * width);
    if (width == sizeof(int64_t))
        copy_places(to, from, places, len, sizeof(int64_t));
    else
        copy_places(to, from, places, len, 1);
    return to;
}

static Column gather_column(Arena *arena, const Merge *merge, size_t index, const Place *places, size_t len) {
    const Type *type = merge->row->fields[index].type;
    if (type->kind == TYPE_UNUSED) return (Column){.type = type, .len = len};
    const char *from[SHARD_COUNT];
    size_t width = layout_width(type_layout(type));
    bool plain = !type_is_nested(type) && width > 1;
    for (uint64_t shards = merge->shards; shards; shards &= shards - 1) {
        const Column *column = &merge->outboxes[__builtin_ctzll(shards)]->columns[index];
        from[__builtin_ctzll(shards)] = column->data;
        plain &= !column->nulls;
    }
    Column result = plain ? column_raw(arena, type, len) : column_empty(arena, type, len);
    if (plain && width == 8)
        copy_places(result.data, from, places, len, 8);
    else if (plain)
        copy_places(result.data, from, places, len, 16);
    else
        for (size_t i = 0; i < len; i++)
            column_append_from(arena, &result, &merge->outboxes[places[i].shard]->columns[index], places[i].row);
    return result;
}

static Batch gather_batch(Arena *arena, const Merge *merge, const Place *places, size_t len) {
    Batch batch = {.len = len, .column_count = merge->row->field_count, .timing = merge->timing};
    batch.columns = ARENA_RAW(arena, Column, batch.column_count);
    for (size_t i = 0; i < batch.column_count; i++) batch.columns[i] = gather_column(arena, merge, i, places, len);
    batch.watermarks = gather_member(arena, merge, offsetof(Outbox, watermarks), sizeof(Timestamp), places, len);
    batch.origins = gather_member(arena, merge, offsetof(Outbox, origins), sizeof(uint64_t), places, len);
    batch.offsets = gather_member(arena, merge, offsetof(Outbox, offsets), sizeof(int64_t), places, len);
    for (uint64_t shards = merge->shards; shards && !batch.weights; shards &= shards - 1)
        if (merge->outboxes[__builtin_ctzll(shards)]->retracts)
            batch.weights = gather_member(arena, merge, offsetof(Outbox, weights), 1, places, len);
    return batch;
}

static bool emit_share(void *context, Lane *lane) {
    const Merge *merge = context;
    size_t end = MIN((lane->index + 1) * merge->lane_rows, merge->row_count);
    for (size_t start = lane->index * merge->lane_rows; start < end; start += BATCH_ROWS) {
        ArenaMark mark = arena_mark(lane->eval.arena);
        Batch batch = gather_batch(lane->eval.arena, merge, merge->places + start, MIN(end - start, BATCH_ROWS));
        if (!op_emit(merge->op, lane, &batch)) return false;
        arena_rewind(lane->eval.arena, mark);
    }
    return true;
}

/* Sorts the runs below the horizon, and lists their rows. */
static void arrange(Arena *arena, Merge *merge, uint64_t horizon) {
    size_t count = 0;
    for (uint64_t shards = merge->shards; shards; shards &= shards - 1) {
        const Outbox *out = merge->outboxes[__builtin_ctzll(shards)];
        count += out->run_count - out->runs_sent;
    }
    SortItem *items = ARENA_RAW(arena, SortItem, count);
    count = 0;
    for (uint64_t shards = merge->shards; shards; shards &= shards - 1) {
        uint64_t shard = (uint64_t)__builtin_ctzll(shards);
        Outbox *out = merge->outboxes[shard];
        for (; out->runs_sent < out->run_count && out->runs[out->runs_sent].rank < horizon; out->runs_sent++) {
            const OutboxRun *run = &out->runs[out->runs_sent];
            items[count++] = (SortItem){run->rank, run->key, shard << 32 | out->runs_sent};
            merge->row_count += run->len;
        }
    }
    sort_items(arena, items, count);

    Place *place = merge->places = ARENA_RAW(arena, Place, merge->row_count);
    for (size_t i = 0; i < count; i++) {
        uint32_t shard = (uint32_t)(items[i].value >> 32);
        const OutboxRun *run = &merge->outboxes[shard]->runs[(uint32_t)items[i].value];
        for (uint32_t row = run->start; row < run->start + run->len; row++) *place++ = (Place){shard, row};
    }
}

bool outboxes_merge(Outbox *const outboxes[], uint64_t *pending, uint64_t horizon, Op *op, Timing timing, Error *err) {
    Arena *scratch = &op->runtime->scratch[0];
    ArenaMark mark = arena_mark(scratch);
    Merge merge = {.outboxes = outboxes, .shards = *pending, .op = op, .timing = timing};
    merge.row = outboxes[__builtin_ctzll(*pending)]->row;
    arrange(scratch, &merge, horizon);
    merge.lane_rows = MAX(BATCH_ROWS / 2, merge.row_count / LANE_COUNT + 1);
    bool ok = op_round(op, (merge.row_count + merge.lane_rows - 1) / merge.lane_rows, true, emit_share, &merge, err);
    arena_rewind(scratch, mark);

    for (uint64_t shards = *pending; shards; shards &= shards - 1) {
        Outbox *out = outboxes[__builtin_ctzll(shards)];
        if (out->runs_sent < out->run_count) continue;
        outbox_reset(out);
        *pending &= ~(shards & -shards);
    }
    return ok;
}

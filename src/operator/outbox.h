/* outbox.h: the rows that one shard has made and not yet passed on, and the merging of all shards' rows into one
 * order that does not depend on the sharding. */
#pragma once

#include "base/sort.h"
#include "operator/op.h"

/* Rows that were made together, and stay together. */
typedef struct {
    uint64_t rank;
    Str key; /* breaks ties of rank */
    uint32_t start, len;
} OutboxRun;

typedef struct {
    Arena arena; /* for everything here, the columns' strings included */
    const Type *row;
    Column *columns;
    size_t len, capacity;
    Timestamp *watermarks;
    uint64_t *origins;
    int64_t *offsets;
    int8_t *weights;
    bool retracts;
    OutboxRun *runs; /* by rising rank */
    size_t run_count, runs_sent;
} Outbox;

void outbox_grow(Outbox *out);

/* Starts a row and returns the columns, to each of which the caller appends one value, using out->arena. */
static inline Column *outbox_row(Outbox *out, RowOrder order, int weight) {
    if (UNLIKELY(out->len == out->capacity)) outbox_grow(out);
    out->watermarks[out->len] = order.watermark;
    out->origins[out->len] = order.origin;
    out->offsets[out->len] = order.offset;
    out->weights[out->len++] = (int8_t)weight;
    out->retracts |= weight < 0;
    return out->columns;
}

void outbox_end_run(Outbox *out, size_t start, uint64_t rank, Str key); /* the rows from `start` on */
void outbox_reset(Outbox *out);

/* Pushes all rows from `op` as they stand, and resets the outbox. */
bool outbox_emit(Outbox *out, Op *op, Lane *lane, Timing timing);
/* Pushes from `op`, by rank and key, the runs below `horizon` of the outboxes whose bit is set in `pending`. An outbox
 * that has none left is reset and its bit cleared. */
bool outboxes_merge(Outbox *const outboxes[], uint64_t *pending, uint64_t horizon, Op *op, Timing timing, Error *err);

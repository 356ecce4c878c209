/* aggregator.h: what the three aggregate operators share. Each batch is first reduced to one partial block for each
 * key and window, so a hot key costs the shards no more than a cold one. A result that may be revised is remembered,
 * so that it can be taken back. */
#pragma once

#include "operator/aggregate/groups.h"
#include "operator/aggregate/totals.h"
#include "operator/keyed.h"

/* The payload of a record. What the two times mean is the operator's business. */
typedef struct {
    Timestamp first, last;
    Totals totals;
} Partial;
STORED_LAYOUT(Partial, 24);

/* The row that was last given for a key or a window. */
typedef struct {
    Ref results;   /* the aggregates' values, encoded; 0 when no row stands */
    uint64_t size; /* of that block */
    int64_t rows;  /* that had been added then */
} Shown;
STORED_LAYOUT(Shown, 24);

typedef struct {
    Timestamp start, end, time; /* window_start, window_end, window_time */
} Bounds;

/* The operator's own struct begins with this. */
typedef struct {
    Keyed keyed;
    Reducer reducer;
    size_t *keys; /* the node's, and for an attached window then its start */
    size_t key_count;
    const Type *results;  /* a ROW of the calls' types */
    Timestamp next_early; /* on the clock, for EMIT EVERY INTERVAL */
} Aggregator;

Aggregator *aggregator_new(Runtime *runtime, const PlanNode *node, const OpType *op_type, const KeyedType *keyed_type,
                           size_t state_size);
void aggregator_save(Op *op, Image *image);
void aggregator_restore(Op *op, ImageReader *reader);
bool aggregator_absorb(Op *op, Error *err);

/* Reduces the rows to a Partial for each group and sends those. The caller may set their times until the round ends. */
char *aggregator_send(Aggregator *self, Lane *lane, const Batch *rows, const Groups *groups);
static inline size_t partial_size(const Aggregator *self) { return offsetof(Partial, totals) + self->reducer.size; }
void aggregator_merge(const Aggregator *self, Slot *slot, Totals *into, const Record *record);

/* Gives the row for `totals`, which lie in `heap`; `bounds` is NULL without a window. With `shown`, the row that stands
 * is taken back first, and nothing is done if it is the same, unless `even_if_same`. */
bool aggregator_show(const Aggregator *self, Slot *slot, Shown *shown, const Heap *heap, const Totals *totals,
                     const Bounds *bounds, bool even_if_same);
void aggregator_retract(const Aggregator *self, Slot *slot, Shown *shown, const Bounds *bounds);
void shown_release(Heap *heap, Shown *shown);

static inline bool emits_early(const Aggregator *self) { return self->keyed.op.node->trigger.emit != EMIT_ON_CLOSE; }
static inline bool revises(const Aggregator *self) {
    return emits_early(self) || self->keyed.op.node->trigger.lateness;
}
bool early_row_is_due(const Aggregator *self, const Shown *shown, const Totals *totals);
bool aggregator_give_early(Aggregator *self, Error *err);         /* visits the marked keys, if the trigger says so */
bool aggregator_advance(Op *op, Timestamp watermark, Error *err); /* closes windows, then gives early rows */

/* keyed.h: what every operator with keyed state is built on. Its `push` sends records through the exchange; from then
 * on it sees one key at a time, for a record, a timer or a mark, and appends the rows that follow to an Outbox.
 *
 * A key sees its records in the order in which they were pushed. Where the consumer needs order, rows leave in the
 * order of the records that caused them, and those of timers and marks by time and key. Rows leave in bounded rounds.
 * A key whose state is all zero, and that has no timer or mark, is forgotten. */
#pragma once

#include "operator/exchange.h"
#include "operator/outbox.h"

typedef struct Keyed Keyed;

/* One key, while the operator attends to it. */
typedef struct {
    Lane *lane; /* its scratch is rewound after each call */
    Shard *shard;
    Heap *heap;
    Ref entry;
    Str key;
    void *state;
    Outbox *out;
} Slot;

typedef struct {
    bool (*record)(Keyed *keyed, Slot *slot, const Record *record);
    bool (*timer)(Keyed *keyed, Slot *slot, Timestamp due); /* the timer is gone; it may be set again, for later */
    bool (*marked)(Keyed *keyed, Slot *slot);
    bool starts_with_ref; /* a key's state begins with a Ref or 0, as a Tree does, whose block is worth prefetching */
    void (*prefetch)(const Keyed *keyed, const Heap *heap, const void *state, const Record *record); /* or else this */
} KeyedType;

typedef struct ShardWork ShardWork;

/* The operator's own struct begins with this. */
struct Keyed {
    Op op;
    const KeyedType *type;
    const Type *row; /* of what it emits; the node's, unless the operator sets a wider one */
    Exchange exchange;
    Shard *shards[SHARD_COUNT]; /* made when first needed */
    ShardWork *work;            /* for each shard; there is none while the operator rests */
    size_t state_size;
    bool watched;
    Timing timing; /* given to the rows that leave */
};

/* `watched` says that it will set timers or marks. */
void keyed_init(Keyed *keyed, const KeyedType *type, size_t state_size, bool watched);
bool keyed_fire(Keyed *keyed, Timestamp time, Error *err); /* every timer that is due at or before `time` */
/* For timers that are set by the clock: fires those that are due, and asks for a step when the next is. */
bool keyed_expire(Keyed *keyed, Error *err);
bool keyed_visit_marked(Keyed *keyed, Error *err);
bool keyed_has_marks(const Keyed *keyed);
Timestamp keyed_due(const Keyed *keyed); /* the earliest timer, or TIME_NEVER */

/* These six fit OpType. */
bool keyed_absorb(Op *op, Error *err);
size_t keyed_state_bytes(const Op *op);
void keyed_free(Op *op);
void keyed_save(Op *op, Image *image);
void keyed_restore(Op *op, ImageReader *reader);
void keyed_rest(Op *op);

static inline void slot_set_timer(Slot *slot, Timestamp due) { shard_set_timer(slot->shard, slot->entry, due); }
static inline void slot_wake_by(Slot *slot, Timestamp due) { /* keeps an earlier timer */
    if (due < shard_timer(slot->shard, slot->entry)) slot_set_timer(slot, due);
}
static inline void slot_mark(Slot *slot) { shard_mark(slot->shard, slot->entry); }
/* The order of a row that stands for the key as a whole, the same whenever and wherever it is made. */
RowOrder slot_order(const Keyed *keyed, const Slot *slot, Timestamp watermark);

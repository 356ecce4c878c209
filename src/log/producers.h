/* producers.h: what a partition knows of the Kafka producers that append to it: their last batches, by which a retry is
 * told from a new one, and their transactions. It follows from the batches of each commit, so it is as atomic and as
 * durable as they are. */
#pragma once

#include "log/log.h"

enum { REMEMBERED_BATCHES = 5 };            /* as many as a client may have in flight */
#define PRODUCER_IDLE_MICROS MICROS_PER_DAY /* after which the next checkpoint forgets it */

typedef struct {
    int32_t first, last; /* sequence numbers */
    int64_t offset;
} Sequenced;

typedef struct {
    int64_t id;
    int64_t open_from; /* the first offset of its open transaction, or -1 */
    Timestamp time;    /* when it last appended */
    int16_t epoch;
    uint8_t count;
    Sequenced batches[REMEMBERED_BATCHES]; /* of that epoch, oldest first */
} ProducerState;

/* In the order of ids, from -1; NULL at the end. It is good until the next commit. */
const ProducerState *topic_producer_after(const Topic *topic, uint32_t partition, int64_t id);

typedef enum {
    SEQUENCE_NEXT,
    SEQUENCE_REPEATED, /* it is there already, though perhaps not synced */
    SEQUENCE_FENCED,   /* by a later epoch */
    SEQUENCE_GAP,
    SEQUENCE_STRAY, /* it is outside the transaction that its producer has open here */
} SequenceVerdict;

/* Of a batch that a producer sends. For a repeated one it sets `offset` to the original's. */
SequenceVerdict topic_judge_batch(const Topic *topic, uint32_t partition, const RecordBatch *batch, int64_t *offset);

/* All before it is synced, and so is the marker of every transaction that began there. */
int64_t topic_stable_end(const Topic *topic, uint32_t partition);

typedef struct {
    int64_t producer, first, marker; /* the last two are offsets */
} Aborted;

typedef struct {
    Aborted *items; /* by producer, then offset */
    size_t count;
} AbortedList;

/* The aborted transactions that have a record or their marker from `from` up to `until`, or span those offsets. */
AbortedList topic_aborted(const Topic *topic, uint32_t partition, int64_t from, int64_t until, Arena *arena);
bool aborted_has(AbortedList list, const RecordBatch *batch); /* never a marker. Any thread may ask */
bool marker_commits(RecordBatch marker);
/* As log_read_frames, but the batches of aborted transactions are empty. Those of open ones are not. */
bool log_read_unaborted(Topic *topic, uint32_t partition, int64_t from, int64_t until, size_t most_bytes, Arena *arena,
                        Frames *out, Error *err);

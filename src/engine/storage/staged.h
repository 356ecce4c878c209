/* staged.h: records that wait in memory for one commit. One thread at a time uses a Staged; a zeroed one is empty. */
#pragma once

#include "engine/storage/feed.h"
#include "log/partitioner.h"

enum { STAGED_MOST_BYTES = 1 << 30, STAGED_FEW_BYTES = 256 << 10 };

/* The steps of a job are checked against a hash that covers these numbers. */
typedef enum {
    TO_TABLE = 0,     /* in the partition of its key; those without one take turns */
    TO_CHANGES = 2,   /* of a view; or to one of the server's own lists */
    TO_PUBLISHED = 3, /* a view's other topic */
} EntryTarget;

/* The records for one topic of a feed. */
typedef struct {
    Feed *feed;
    Topic *topic;
    Buf *partitions;
    uint32_t partition_count; /* the feed may have gained more since */
} Lot;

typedef struct {
    Buf lots;
    size_t bytes;
} Staged;

/* An entry is a record on its way here, as a sink's `encode` gives it. A key or value whose data is NULL is null. */
void entry_put(Buf *out, EntryTarget target, Str key, Str value);
void entry_put_record(Buf *out, const LogRecord *record); /* for a table */
bool staged_add(Staged *staged, Feed *feed, Str entries, Error *err);
bool staged_add_take(Staged *staged, Staged *more, Error *err);
const Lot *staged_find(const Staged *staged, const Topic *topic); /* or NULL */
/* Takes some records off the front of a lot's partition. */
LogRecords staged_read(Arena *arena, Str *rest);
void staged_clear(Staged *staged); /* and frees it */

/* These need the hub's lock. */
bool staged_is_quick(const Staged *staged); /* committing it would wait for nothing */
/* Adds the records to `write`, or to a new one if that is NULL, and commits it. For a large one it lets go of the lock
 * now and then. It alerts the followers of tables, leaves the records staged, and gives the commit or 0. */
uint64_t staged_commit(const Staged *staged, Hub *hub, LogWrite *write, Error *err);

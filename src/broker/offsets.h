/* offsets.h: how far each consumer group has read, as values of the log. Nothing is held beside those, so an offset
 * changes with the commit of the write that it is put in, and a failed commit leaves nothing to undo.
 * All of this needs the hub's lock. Ask groups_admit_commit before putting any. */
#pragma once

#include "log/log.h"

enum { MOST_OFFSET_METADATA_BYTES = 4096 };

/* It belongs to that very topic: a later one of the same name does not have it. */
typedef struct {
    const Topic *topic;
    uint32_t partition;
    int64_t offset;
    int32_t leader_epoch;
    Str metadata;
    Timestamp time;    /* when it was sent */
    int64_t retention; /* microseconds; 0 for the usual */
} Offset;

void offsets_put(const Log *log, LogWrite *write, Str group, const Offset *offset);
void offsets_remove(LogWrite *write, Str group, const Topic *topic, uint32_t partition);

/* One that takes effect only if the producer's open transaction commits. It outlasts a restart. */
void offsets_put_pending(const Log *log, LogWrite *write, Str group, int64_t producer, const Offset *offset);
/* For the write that ends that transaction. An offset that was sent later than a pending one stays. */
void offsets_settle(const Log *log, LogWrite *write, Str group, int64_t producer, bool commits);
bool offsets_is_pending(const Log *log, Str group, const Topic *topic, uint32_t partition);

/* What these give is good until the next commit. */
bool offsets_find(const Log *log, Str group, const Topic *topic, uint32_t partition, Offset *out);

typedef struct {
    Offset *items; /* by topic's name, then partition */
    size_t count;
} Offsets;
Offsets offsets_of(const Log *log, Str group, Arena *arena);

typedef struct {
    size_t kept, removed; /* the pending ones are all kept */
} OffsetCounts;

/* Removes those of dropped topics, and those that `has_expired` picks unless one is pending for their partition. */
OffsetCounts offsets_expire(const Log *log, LogWrite *write, Str group,
                            bool (*has_expired)(void *context, const Offset *offset), void *context);
void offsets_remove_all(const Log *log, LogWrite *write, Str group); /* the pending ones too */

/* Checks all that are stored, and names the group of each. */
bool offsets_load(const Log *log, void (*found)(void *context, Str group), void *context, Error *err);

/* time_index.h: which event times lie where in one partition of a table's topic. It lives among the log's values, and
 * whoever needs it loads a copy. docs/time-index.md gives the format. */
#pragma once

#include "base/list.h"
#include "engine/storage/feed.h"

/* Hashes of how a record gives its event time, and the watermark that it proposes. */
typedef struct {
    uint64_t time, watermark;
} Meaning;

/* A run of records. Where none of them has a time, `least` is above `greatest`. */
typedef struct {
    int64_t start, end;
    uint64_t bytes;
    Timestamp least, greatest;
    Timestamp watermark; /* the greatest that any proposes */
    int64_t witness;     /* the offset of one that proposes it */
    bool flawed;         /* some have no time, or cannot be read */
} TimeSpan;

TimeSpan span_empty(int64_t start, int64_t end);
void span_join(TimeSpan *span, const TimeSpan *next);

typedef struct {
    Meaning meaning;
    int64_t start;     /* of the first span */
    Timestamp removed; /* no record before `start` had a later time or watermark */
    Buf spans;         /* TimeSpan, without gaps. Retention may have removed the records of the first ones */
    size_t old_count;  /* of those, which are stored apart and seldom change */
    bool old_changed;
} TimeIndex;

typedef struct {
    Str name, value;
} StoredValue;

static inline int64_t time_index_end(const TimeIndex *index) {
    return index->spans.len ? BUF_LAST(&index->spans, TimeSpan)->end : index->start;
}
/* No record before the offset had a later time or watermark than this. TIME_END if the index does not reach it. */
Timestamp time_index_latest_before(const TimeIndex *index, int64_t offset);
/* Drops every span, and goes on from `start`. */
void time_index_restart(TimeIndex *index, int64_t start, Timestamp removed);
/* Now and then drops the spans before `retained`, and merges others so that their number stays bounded. */
void time_index_tidy(TimeIndex *index, int64_t retained, uint32_t partition_count);
/* Appends the StoredValues to commit, which are in the arena of the spans. */
void time_index_encode(const TimeIndex *index, uint64_t table, uint32_t partition, Buf *values);

/* These two need the hub's lock. An index that is missing, or that this version cannot read, is loaded as empty. */
TimeIndex time_index_load(Arena *arena, const Log *log, uint64_t table, uint32_t partition);
bool time_index_erase(const Log *log, LogWrite *write, uint64_t table); /* false if the table has none */

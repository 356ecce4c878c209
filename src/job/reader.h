/* reader.h: a job's place in one table: how far each partition has been read, and its watermark. */
#pragma once

#include "base/bytes.h"
#include "job/job.h"
#include "operator/op.h"

typedef enum { ON_ERROR_FAIL, ON_ERROR_DIVERT } OnError;
typedef enum { LATE_ROWS_LIST, LATE_ROWS_DROP } LateRows;

typedef struct {
    int on_error;         /* OnError */
    int late_rows;        /* LateRows */
    int64_t idle_timeout; /* microseconds, as are the next two; 0 for never */
    int64_t flink_idle_timeout;
    int64_t max_future; /* -1 for no limit */
    bool idle_advance;
} TablePolicy;

typedef struct {
    Timestamp watermark;
    int64_t rows;   /* read so far, which is the next one's offset */
    uint64_t lines; /* likewise */
    bool ended;
    /* The rest matter only in a live table. */
    Timestamp heard; /* by the clock: when it last gave a record, or the job began */
    uint64_t turn; /* the step in which it did so; of two that are equally far, the one that waited longer goes first */
    Timestamp moved_at; /* by the clock: when its watermark last rose, or the job was opened */
    bool idle;
    enum { PARTITION_BUSY, PARTITION_DRY, PARTITION_ASLEEP } rest; /* asleep: dry, but it holds nothing back */
} Partition;

typedef struct Reader {
    const PlanSource *plan;
    Source *source;
    TablePolicy policy;
    uint64_t origin; /* of partition 0 */
    Partition *partitions;
    size_t partition_count, partition_capacity;
    uint32_t *waiting; /* a heap of the partitions that may have more to read, the one furthest behind first */
    size_t waiting_count;
    uint32_t *dry;    /* the live ones that had nothing at the last try. Those that have ended are in neither list */
    size_t dry_count; /* nor are those asleep, which only a source that grows has, since it says when they wake */
    Timestamp dry_watermark, dry_idle_at; /* the least of theirs, and when the next becomes idle */
    bool idle_may_wait;                   /* false if none of those waiting is idle */
    size_t first_watched;                 /* where the intake has their descriptors */
    size_t width;                         /* the values that are decoded for each row, even if its record lacks them */
    size_t record_bytes;                  /* the mean in the latest chunk; 0 before the first */
    atomic_bool *has_value;               /* for each stored column: some row had one */
    const Zone *zone;
    Timestamp lead;        /* the greatest watermark of any partition */
    Timestamp heard;       /* the latest of theirs */
    Timestamp promised;    /* the table's watermark, which never goes back */
    bool on_clock;         /* it is idle, and that moves on with the clock */
    struct Reader *leader; /* the same for all tables whose rows meet in some operator; NULL until the first step */
    Op **scans;
    size_t scan_count;
} Reader;

bool reader_open(Reader *reader, Arena *arena, const Plan *plan, size_t index, const JobConfig *config, Error *err);
void reader_close(Reader *reader);
void reader_grow(Reader *reader, Timestamp now); /* takes in the source's new partitions, which then wait */
void reader_requeue(Reader *reader);             /* after a replay: every partition that has not ended waits */

/* Where it stands between steps. Restoring leaves the source to the caller, who does that first. */
void reader_save(const Reader *reader, Buf *out);
void reader_restore(Reader *reader, ByteReader *in);

static inline bool reader_is_live(const Reader *reader) { return !reader->plan->table->bounded; }
static inline bool reader_awaits(const Reader *reader) { return reader->dry_count || reader->source->grows; }

/* The least watermark of the partitions that are waiting; TIME_END when there are none. */
Timestamp reader_watermark(const Reader *reader);
size_t reader_take(Reader *reader); /* the partition furthest behind, which waits no longer */
void reader_put_back(Reader *reader, size_t partition);
void reader_set_aside(Reader *reader, size_t partition); /* it had nothing */
size_t reader_clear_dry(Reader *reader); /* returns how many `dry` had; the caller sets aside again those that stay */
Timestamp reader_idle_at(const Reader *reader, size_t partition);
int64_t reader_declared_delay(const Reader *reader); /* -1 unless the watermark is a time less a constant */
/* Its event time is when records were stored, and it has yet to read some, which the clock must not make late. */
bool reader_has_unread_time(const Reader *reader);

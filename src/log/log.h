/* log.h: a folder of topics and named values over one journal. It knows no SQL. docs/storage.md gives the files.
 *
 * Everything changes by commits. A commit is atomic, commits become durable in order, and one sync covers all that came
 * before it, however many partitions they touch. One thread at a time calls these functions; syncs and upkeep run as
 * errands. After a failed sync every write fails, and reads of what was synced go on. A write that fails with ERR_FULL
 * has changed nothing, and can be made anew when there is room. */
#pragma once

#include "base/calendar.h"
#include "base/clock.h"
#include "base/disk.h"
#include "base/errand.h"
#include "log/record_batch.h"

typedef struct Log Log;
typedef struct Topic Topic;
typedef struct LogWrite LogWrite;

typedef struct {
    Disk *disk;
    Scheduler *scheduler;
    Clock *clock;
    const char *folder;     /* made if need be. The log keeps to its own names in it */
    uint64_t journal_bytes; /* of one journal file; 0 for the usual, as for the next two */
    uint64_t bulk_bytes;    /* an append of this size goes straight to a segment */
    uint64_t spared_bytes;  /* the most that log_spare keeps of a partition */
    void *context;
    void (*on_news)(void *context, Topic *topic); /* more of it is synced, or it is dropped; may be NULL */
} LogConfig;

/* Locks the folder and recovers: a torn tail is cut, and what stays is synced. ERR_BUSY if another process has it;
 * ERR_DAMAGED, with nothing changed, for damage anywhere else that it reads. */
Log *log_open(const LogConfig *config, Error *err);
/* For a clean end: syncs, and marks the journal so that any later fault in it is known to be damage. */
bool log_seal(Log *log, Error *err);
void log_close(Log *log); /* waits for errands and drops open writes. Without log_seal it is like being killed */

typedef struct {
    uint32_t partitions;
    int64_t retention_age;    /* microseconds since arrival; 0 for ever */
    uint64_t retention_bytes; /* for each partition; 0 for no limit */
    uint64_t segment_bytes;   /* 0 for the usual */
    bool compacted;           /* only each key's latest record need be kept */
    int64_t segment_age;      /* after which the next append starts a new one; 0 for no limit */
    int64_t compaction_lag;   /* younger records are not compacted */
    int64_t tombstone_age;    /* for which compaction keeps one; 0 for a day */
    uint64_t batch_bytes;     /* the most that a producer may send as one, which is the broker's to check; 0 for any */
} TopicConfig;

/* A Topic is good until log_close. Once dropped it has no name in the log, and empty extents at the old ends. */
Topic *log_topic(const Log *log, Str name);       /* or NULL */
Topic *log_topic_after(const Log *log, Str name); /* in the order of names, from an empty one; NULL at the end */
Topic *log_topic_numbered(const Log *log, uint64_t number); /* or NULL */
size_t log_topic_count(const Log *log);
size_t log_partition_count(const Log *log);
/* log_add_topic, in a commit of its own. */
Topic *log_create_topic(Log *log, Str name, const TopicConfig *config, Error *err);

Str topic_name(const Topic *topic);
uint64_t topic_number(const Topic *topic); /* no two in a log have ever had the same */
const TopicConfig *topic_config(const Topic *topic);
uint64_t topic_bytes(const Topic *topic, uint32_t partition); /* of its segments */
/* The end of the segment that holds the offset, which retention removes whole; the partition's end if none does. */
int64_t topic_segment_end(const Topic *topic, uint32_t partition, int64_t offset);
bool topic_is_claimed(const Topic *topic); /* a write is open on one of its partitions */
bool partition_is_claimed(const Topic *topic, uint32_t partition);
bool topic_await_claims(Topic *topic); /* topic_is_claimed; and if it is, there is news of it once it is not */

/* Retention and compaction leave the records from `offset` on alone, as far as that keeps no more than 1 GB extra.
 * INT64_MAX spares none. It is not stored, so say it again after log_open, before the first log_sync. */
void log_spare(Topic *topic, uint32_t partition, int64_t offset);
int64_t topic_spared(const Topic *topic, uint32_t partition);

/* The offsets of a partition: start <= synced <= end. Records up to `end` are committed. A trim takes effect when it
 * is committed, so one past `synced` takes that along, and a power cut may undo both. */
typedef struct {
    int64_t start, synced, end;
    Timestamp watermark; /* as of `end` */
} Extent;
Extent topic_extent(const Topic *topic, uint32_t partition);

/* A commit in the making, which may grow past what memory holds. Several may be open, but not on one partition.
 * Once an append has failed, so will the commit. */
LogWrite *log_begin(Log *log);
bool log_append(LogWrite *write, Topic *topic, uint32_t partition, const LogRecord records[], size_t count, Error *err);
/* A whole batch as a Kafka producer sends it, or a transaction's marker. It is checked, and given its offsets. */
bool log_append_batch(LogWrite *write, Topic *topic, uint32_t partition, Str bytes, Error *err);
bool log_append_checked(LogWrite *write, Topic *topic, uint32_t partition, const NewBatch *batch, Error *err);
void log_set_watermark(LogWrite *write, Topic *topic, uint32_t partition, Timestamp watermark);
void log_put(LogWrite *write, Str name, Str value); /* value.data is NULL to remove it. Values are held in memory */
void log_trim(LogWrite *write, Topic *topic, uint32_t partition, int64_t start); /* drops the records before it */
/* These three take effect with the commit, in their order and after all else in it. A refused log_add_topic leaves the
 * write as it was. The commit fails if another has meanwhile taken a name that it adds (ERR_EXISTS), or dropped a topic
 * that it configures or appends to (ERR_NO_TABLE). */
bool log_add_topic(LogWrite *write, Str name, const TopicConfig *config, Error *err);
void log_drop_topic(LogWrite *write, Topic *topic); /* its files go once the commit is synced */
void log_configure_topic(LogWrite *write, Topic *topic, const TopicConfig *config); /* with no fewer partitions */
/* Syncs the bulk that the write has made so far, which log_commit would otherwise wait for. This alone may run while
 * another thread uses the log. If it fails, so will the commit. */
bool log_sync_bulk(LogWrite *write, Error *err);
/* Before its first append: its bulk will be synced by the journal's next sync, and nobody waits. Smaller appends then
 * count as bulk too. The price is that until that sync, a kill can undo it and all later commits, as a power cut can.
 */
void log_defer_bulk(LogWrite *write);
/* Ends the write, even on failure. Success gives its number, from 1. It survives a kill at once, and a power cut once
 * it is synced. */
uint64_t log_commit(LogWrite *write, Error *err);
void log_abort(LogWrite *write);

/* Takes in a sync that has ended, starts one if commit `wanted` is not yet covered, and does the upkeep that is due:
 * checkpoints, retention, compaction. With `wait` it returns only when `wanted` is synced. */
bool log_sync(Log *log, uint64_t wanted, bool wait, Error *err);
uint64_t log_committed(const Log *log); /* the last commit */
uint64_t log_synced(const Log *log);    /* the last that is synced */
/* The disk is well behind, so writers that can should hold off. It ends in a call to log_sync, after an errand has. */
bool log_is_congested(const Log *log);
/* When log_sync next has upkeep to do, unless an errand ends first. It may be past, or TIME_NEVER. It is cheap to ask,
 * and any other use of the log may bring it forward. */
Timestamp log_due(const Log *log);

Str log_get(const Log *log, Str name); /* as last committed; .data is NULL if there is none. Good until it changes */
/* The first value whose name is after `name`, and likewise good. False if there is none. */
bool log_value_after(const Log *log, Str name, Str *next_name, Str *value);

typedef struct {
    LogRecord *items;
    size_t count;
} LogRecords;

/* Records from `from` up to `until`, which is at most the extent's end: about `most_bytes`, and at least one if there
 * is any. Markers are passed over. Whoever shows records to the outside keeps to what is synced. */
bool log_read(Topic *topic, uint32_t partition, int64_t from, int64_t until, size_t most_bytes, Arena *arena,
              LogRecords *out, Error *err);

/* A batch as it is stored. */
typedef struct {
    Str batch;   /* empty in a frame that only ends a commit or moves the watermark */
    int64_t end; /* the offset after it */
    Timestamp arrival, watermark;
    uint64_t commit; /* 0 if the commit goes on in the next frame */
} Frame;

typedef struct {
    Frame *items;
    size_t count;
} Frames;

/* As log_read, but the whole frames that hold those records, and the empty ones that follow them. */
bool log_read_frames(Topic *topic, uint32_t partition, int64_t from, int64_t until, size_t most_bytes, Arena *arena,
                     Frames *out, Error *err);
/* Those of the frames that have a batch, as far as the batches fit in `room`. With `takes_first`, one always does. */
bool log_read_batches(Topic *topic, uint32_t partition, int64_t from, int64_t until, size_t room, bool takes_first,
                      Arena *arena, Frames *out, Error *err);
/* Gives record_batch_open of each frame, or NULL. It needs no lock. Once the records come to a few times `most_bytes`,
 * as compressed ones may, it takes the remaining frames off the list. */
RecordBatch *frames_open(Frames *frames, size_t most_bytes, Arena *arena, Error *err);
/* The offset of the first record whose time is `time` or later; the extent's end if there is none. */
bool log_find_time(Topic *topic, uint32_t partition, int64_t time, int64_t *offset, Error *err);

typedef struct {
    int64_t offset, time;
} TimedOffset;

/* Likewise among the records before `until`, which is the offset that they give if there is none. */
bool log_find_first(Topic *topic, uint32_t partition, int64_t time, int64_t until, TimedOffset *found, Error *err);
bool log_find_latest(Topic *topic, uint32_t partition, int64_t until, TimedOffset *found, Error *err); /* from time 0 */

/* Is told what a check finds. */
typedef struct {
    void *context;
    void (*fault)(void *context, const Error *fault);
    void (*remark)(void *context, const char *text); /* what is no fault, such as a torn tail */
    void (*inspect)(void *context, Log *log);        /* may be NULL. It may look at values and extents */
} Findings;

typedef struct {
    uint64_t files, bytes, topics, records;
} LogTotals;

/* Adds to `totals`. Reads every byte of the log's files and changes none. It fails only if it cannot check, as when the
 * folder is in use or holds no log. */
bool log_check(Disk *disk, const char *folder, const Findings *findings, LogTotals *totals, Error *err);

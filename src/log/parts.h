/* parts.h: what the log's own files share. All that lasts is changed only by applying a commit's changes. */
#pragma once

#include "base/tree.h"
#include "log/journal.h"
#include "log/segment_index.h"

enum { MAX_PARTITIONS = 100000, OPEN_SEGMENTS = 64, OPEN_BULK_FILES = 64 };
enum { QUIET_MICROS = 5 * MICROS_PER_SECOND }; /* a log that is unused for so long gives back memory */

typedef struct Claim Claim;
typedef struct Checkpointer Checkpointer;
typedef struct Compactor Compactor;
typedef struct Ledger Ledger;

typedef struct {
    Topic *topic;
    uint32_t number;
    Extent extent;
    Buf segments;   /* Segment *, oldest first. Only the last one grows */
    Claim *claim;   /* of the write that is open on it */
    int64_t spared; /* see log_spare */
    Ledger *ledger; /* of its producers; NULL until it has had one */
    Buf shares;     /* of the transactions that hold it */
    bool damaged;   /* so it is not compacted */
} Partition;

struct Topic {
    Log *log;
    uint64_t number;
    Str name;
    TopicConfig config;
    Partition **partitions; /* and then NULL. Each stays where it is when more are added */
    size_t claims;
    bool is_awaited; /* see topic_await_claims */
    Buf watchers;    /* the hub's. It has memory only while it has any */
    bool dropped;
};

/* What is so once a commit is synced. */
typedef struct {
    uint64_t commit;
    Partition *partition;
    int64_t end;
} Unsynced;

typedef struct {
    uint64_t commit;
    Segment *segment;
} Dropped;

struct Log {
    LogConfig config;
    Arena arena;
    const char *segments_folder;
    DiskFile *lock;
    Journal journal;

    Buf topics; /* Topic *, in the order of their numbers, without those that were dropped */
    uint64_t next_topic;
    size_t partition_count; /* of them all */
    Heap heap;
    Tree topic_names, values; /* to a Topic *; to a ValueLength and then the bytes */
    Buf holds;                /* Hold *, in the order of their producers */
    uint64_t last_segment;    /* the greatest number that one has had */

    Arena held;            /* the changes in the last journal file, which pieces point into */
    Buf held_before;       /* Arena, likewise for each earlier file since the checkpoint */
    Buf unsynced;          /* Unsynced */
    Buf dropped;           /* Dropped: their files go once that commit is synced */
    bool wants_checkpoint; /* though the journal is not full: to index, compact or be rid of a segment */

    Buf writes;                   /* LogWrite *, those that are open */
    Segment *read[OPEN_SEGMENTS]; /* those that may have an open file */
    size_t next_read, bulk_files; /* the second counts those that writes have open */

    Checkpointer *checkpointer;
    Compactor *compactor;
    Timestamp tidied_at, tidy_due;
    bool untidy;       /* since then, something has happened that may give retention or compaction work */
    Timestamp used_at; /* by the last commit, or read of a file */
    bool holds_stored_index;
};

#define EACH_PARTITION(partition, log)                                                                                 \
    BUF_EACH(Topic *, each_topic, &(log)->topics)                                                                      \
        for (Partition **each_partition = (*each_topic)->partitions, *(partition); ((partition) = *each_partition);    \
             each_partition++)

static inline Partition *partition_of(const Topic *topic, uint32_t number) {
    assert(number < topic->config.partitions);
    return topic->partitions[number];
}
static inline size_t segment_count(const Partition *partition) { return BUF_COUNT(&partition->segments, Segment *); }
static inline Segment *segment_of(const Partition *partition, size_t i) {
    return BUF_ITEMS(&partition->segments, Segment *)[i];
}
static inline Segment *last_segment(const Partition *partition) {
    return partition->segments.len ? segment_of(partition, segment_count(partition) - 1) : NULL;
}
static inline bool lacks_index_file(const Partition *partition, const Segment *segment) {
    return !segment->has_index_file && segment != last_segment(partition) && index_is_worth_storing(segment);
}
static inline Segment *partition_new_segment(const Partition *partition, SegmentInfo info) {
    const Log *log = partition->topic->log;
    return segment_new(log->config.disk, log->segments_folder, partition->topic->number, partition->number, info);
}
static inline Timestamp log_now(const Log *log) { return log->config.clock->now(log->config.clock); }

static inline void topic_tell_news(Topic *topic) {
    if (topic->watchers.len) topic->log->config.on_news(topic->log->config.context, topic);
}

typedef size_t ValueLength;

static inline Str value_at(const Log *log, Ref entry) {
    const ValueLength *length = tree_value(&log->heap, entry);
    return (Str){(const char *)(length + 1), *length};
}

Topic **log_topic_place(const Log *log, uint64_t number); /* in the log's list, or NULL */
uint64_t topic_segment_bytes(const Topic *topic);
void log_show_synced(Log *log);                                                  /* brings the extents up to date */
uint64_t log_commit_changes(Log *log, Str changes, bool frees_room, Error *err); /* 0 on failure */
void log_stop_reading(Log *log, Segment *segment);                               /* closes its file */
void log_stop_all_reading(Log *log);
void log_note_reading(Log *log, Segment *segment); /* after any read, since it may have opened the file */
bool log_use_index(const Partition *partition, Segment *segment, Error *err);
Buf *log_write_changes(LogWrite *write);
void log_write_free(LogWrite *write); /* touches no file */

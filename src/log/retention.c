/* retention.c: whole segments go: those that are too old, and those without which the partition is still as large as it
 * may be. */
#include "log/retention.h"

#include "log/change.h"

void log_spare(Topic *topic, uint32_t partition, int64_t offset) {
    int64_t *spared = &partition_of(topic, partition)->spared;
    const TopicConfig *config = &topic->config;
    topic->log->untidy |= offset > *spared && (config->retention_age || config->retention_bytes || config->compacted);
    *spared = offset;
}

int64_t topic_spared(const Topic *topic, uint32_t partition) { return partition_of(topic, partition)->spared; }

size_t count_unspared(const Partition *partition, size_t count) {
    for (uint64_t room = partition->topic->log->config.spared_bytes; count; count--) {
        const SegmentInfo *info = &segment_of(partition, count - 1)->info;
        if (info->end <= partition->spared || info->size > room) break;
        room -= info->size;
    }
    return count;
}

static Timestamp expiry(const TopicConfig *config, const SegmentInfo *info) {
    return config->retention_age ? info->last_arrival + MIN(config->retention_age, TIME_NEVER - info->last_arrival)
                                 : TIME_NEVER;
}

typedef struct {
    Timestamp now, due;
    bool wants_sync;
} Sweep;

static int64_t retained_start(const Partition *partition, Sweep *sweep) {
    const TopicConfig *config = &partition->topic->config;
    int64_t start = partition->extent.start;
    if ((!config->retention_age && !config->retention_bytes) || partition->claim) return start;
    uint64_t after = topic_bytes(partition->topic, partition->number);
    size_t count = 0;
    for (; count < segment_count(partition); count++) {
        const SegmentInfo *info = &segment_of(partition, count)->info;
        after -= info->size;
        if (sweep->now < expiry(config, info) && !(config->retention_bytes && after >= config->retention_bytes)) {
            sweep->due = MIN(sweep->due, expiry(config, info));
            break;
        }
        if (info->end > partition->extent.synced) {
            sweep->wants_sync = true;
            break;
        }
    }
    count = count_unspared(partition, count);
    return count ? MAX(start, segment_of(partition, count - 1)->info.end) : start;
}

/* A commit for each partition, so that some fit in the room that a full disk leaves. */
static bool retain(Log *log, const Partition *partition, Sweep *sweep, Error *err) {
    int64_t start = retained_start(partition, sweep);
    if (start == partition->extent.start) return true;
    Buf change = {0};
    put_bounds_change(&change, partition, start, partition->extent.watermark);
    bool ok = log_commit_changes(log, buf_str(&change), true, err);
    buf_free(&change);
    if (!ok) sweep->due = sweep->now;
    return ok || err->code == ERR_FULL;
}

/* What drops a segment is synced unasked, since only then can the files go. */
bool retention_apply(Log *log, Timestamp now, Timestamp *due, Error *err) {
    Sweep sweep = {now, TIME_NEVER};
    EACH_PARTITION(partition, log)
        if (!retain(log, partition, &sweep, err)) return false;
    *due = sweep.due;
    const Dropped *last = BUF_LAST(&log->dropped, Dropped);
    uint64_t wanted = sweep.wants_sync ? log->journal.committed : last ? last->commit : 0;
    return !wanted || journal_sync(&log->journal, wanted, false, err);
}

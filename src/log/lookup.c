/* lookup.c: topics and values by name, and what the log knows of them without reading a file. */
#include "log/parts.h"

static Topic *topic_at(const Log *log, Ref entry) {
    return entry ? *(Topic *const *)tree_value(&log->heap, entry) : NULL;
}

Topic *log_topic(const Log *log, Str name) { return topic_at(log, tree_find(&log->heap, log->topic_names, name)); }
Topic *log_topic_after(const Log *log, Str name) {
    return topic_at(log, tree_after(&log->heap, log->topic_names, name));
}

Topic *log_topic_numbered(const Log *log, uint64_t number) {
    Topic **place = log_topic_place(log, number);
    return place ? *place : NULL;
}

Topic **log_topic_place(const Log *log, uint64_t number) {
    Topic **topics = BUF_ITEMS(&log->topics, Topic *);
    size_t count = log_topic_count(log), at;
    BISECT(at, count, topics[at]->number >= number);
    return at < count && topics[at]->number == number ? &topics[at] : NULL;
}

size_t log_topic_count(const Log *log) { return BUF_COUNT(&log->topics, Topic *); }
size_t log_partition_count(const Log *log) { return log->partition_count; }

Str topic_name(const Topic *topic) { return topic->name; }
uint64_t topic_number(const Topic *topic) { return topic->number; }
const TopicConfig *topic_config(const Topic *topic) { return &topic->config; }
Extent topic_extent(const Topic *topic, uint32_t partition) { return partition_of(topic, partition)->extent; }
bool topic_is_claimed(const Topic *topic) { return topic->claims; }
bool partition_is_claimed(const Topic *topic, uint32_t partition) { return partition_of(topic, partition)->claim; }
bool topic_await_claims(Topic *topic) { return topic->is_awaited = topic->claims; }

uint64_t topic_bytes(const Topic *topic, uint32_t partition) {
    uint64_t bytes = 0;
    BUF_EACH(Segment *, segment, &partition_of(topic, partition)->segments) bytes += (*segment)->info.size;
    return bytes;
}

int64_t topic_segment_end(const Topic *topic, uint32_t partition, int64_t offset) {
    const Partition *self = partition_of(topic, partition);
    size_t i;
    BISECT(i, segment_count(self), segment_of(self, i)->info.end > offset);
    return i < segment_count(self) ? segment_of(self, i)->info.end : self->extent.end;
}

Str log_get(const Log *log, Str name) {
    Ref entry = tree_find(&log->heap, log->values, name);
    return entry ? value_at(log, entry) : (Str){0};
}

bool log_value_after(const Log *log, Str name, Str *next_name, Str *value) {
    Ref entry = tree_after(&log->heap, log->values, name);
    if (!entry) return false;
    *next_name = tree_key(&log->heap, entry);
    *value = value_at(log, entry);
    return true;
}

uint64_t log_committed(const Log *log) { return log->journal.committed; }
uint64_t log_synced(const Log *log) { return log->journal.synced; }

/* change.c: each kind of change, written and applied. Numbers are varints, and those that may be negative are zigzag.
 *
 *     1  name:sized  partitions  config                                                          the next topic
 *     2  name:sized  value:sized                                                                 a value
 *     3  name:sized                                                                              no value
 *     4  topic  partition  info  last_bytes:sized                                                a segment
 *     5  topic  partition  start  watermark                                                      bounds
 *     6  topic  partition  replaced  count  info...                                              a compaction
 *     7  topic                                                                                   it is dropped
 *     8  topic  config                                                                           it is configured
 *     9  topic                                                                                   the next number
 *     10 topic  partitions                                                                       it has more
 *     config retention_age  retention_bytes  segment_bytes  flags:u8  [tuning]                   1 compacted, 2 tuned
 *     tuning segment_age  compaction_lag  tombstone_age  batch_bytes
 *     info   number  size  end  latest_time  first_arrival  last_arrival  compacted:u8 */
#include "log/change.h"

#include "log/ledger.h"

enum {
    CHANGE_TOPIC = 1,
    CHANGE_VALUE,
    CHANGE_NO_VALUE,
    CHANGE_SEGMENT,
    CHANGE_BOUNDS,
    CHANGE_COMPACTION,
    CHANGE_DROP,
    CHANGE_CONFIG,
    CHANGE_NEXT_TOPIC,
    CHANGE_PARTITIONS,
};
enum { CONFIG_COMPACTED = 1, CONFIG_TUNED = 2 };

int64_t read_natural(ByteReader *in) {
    uint64_t number = read_varint(in);
    in->failed |= number > INT64_MAX / 4; /* so that no sum of two overflows */
    return in->failed ? 0 : (int64_t)number;
}

static void put_config(Buf *out, const TopicConfig *config) {
    put_varint(out, (uint64_t)config->retention_age);
    put_varint(out, config->retention_bytes);
    put_varint(out, config->segment_bytes);
    bool is_tuned = config->segment_age || config->compaction_lag || config->tombstone_age || config->batch_bytes;
    put_u8(out, (uint8_t)(config->compacted * CONFIG_COMPACTED | is_tuned * CONFIG_TUNED));
    if (!is_tuned) return;
    put_varint(out, (uint64_t)config->segment_age);
    put_varint(out, (uint64_t)config->compaction_lag);
    put_varint(out, (uint64_t)config->tombstone_age);
    put_varint(out, config->batch_bytes);
}

static TopicConfig read_config(ByteReader *in, uint32_t partitions) {
    TopicConfig config = {partitions};
    config.retention_age = (int64_t)read_varint(in);
    config.retention_bytes = read_varint(in);
    config.segment_bytes = read_varint(in);
    uint8_t flags = read_u8(in);
    config.compacted = flags & CONFIG_COMPACTED;
    if (flags & CONFIG_TUNED) {
        config.segment_age = (int64_t)read_varint(in);
        config.compaction_lag = (int64_t)read_varint(in);
        config.tombstone_age = (int64_t)read_varint(in);
        config.batch_bytes = read_varint(in);
    }
    in->failed |= (config.retention_age | config.segment_age | config.compaction_lag | config.tombstone_age) < 0 ||
                  flags > (CONFIG_COMPACTED | CONFIG_TUNED);
    return config;
}

void put_topic_change(Buf *out, Str name, const TopicConfig *config) {
    put_u8(out, CHANGE_TOPIC);
    put_sized(out, name);
    put_varint(out, config->partitions);
    put_config(out, config);
}

static void add_partitions(Topic *topic, uint32_t had, uint32_t count) {
    Arena *arena = &topic->log->arena;
    Partition **all = ARENA_ARRAY(arena, Partition *, count + 1), *added = ARENA_ARRAY(arena, Partition, count - had);
    for (uint32_t i = 0; i < had; i++) all[i] = topic->partitions[i];
    for (uint32_t i = had; i < count; i++) {
        all[i] = &added[i - had];
        *all[i] = (Partition){topic, i, {.watermark = TIME_BEGINNING}, .spared = INT64_MAX};
    }
    topic->partitions = all;
    topic->config.partitions = count;
    topic->log->partition_count += count - had;
}

static bool apply_topic(Log *log, ByteReader *in) {
    Str name = read_sized(in);
    uint64_t partitions = read_varint(in);
    TopicConfig config = read_config(in, (uint32_t)partitions);
    if (in->failed || !partitions || partitions > MAX_PARTITIONS || log_topic(log, name)) return false;

    Topic *topic = ARENA_NEW(&log->arena, Topic);
    *topic = (Topic){log, log->next_topic++, arena_str(&log->arena, name), config};
    add_partitions(topic, 0, config.partitions);
    BUF_PUSH(&log->topics, Topic *, topic);
    Ref entry = tree_insert(&log->heap, &log->topic_names, name, sizeof(Topic *), NULL);
    *(Topic **)tree_value_mut(&log->heap, entry) = topic;
    return true;
}

static void put_topic(Buf *out, uint8_t kind, uint64_t number) {
    put_u8(out, kind);
    put_varint(out, number);
}

static Topic **read_topic(const Log *log, ByteReader *in) {
    uint64_t number = read_varint(in);
    return in->failed ? NULL : log_topic_place(log, number);
}

void put_config_change(Buf *out, const Topic *topic, const TopicConfig *config) {
    put_topic(out, CHANGE_CONFIG, topic->number);
    put_config(out, config);
    if (config->partitions <= topic->config.partitions) return;
    put_topic(out, CHANGE_PARTITIONS, topic->number);
    put_varint(out, config->partitions);
}

static bool apply_partitions(Log *log, ByteReader *in) {
    Topic **topic = read_topic(log, in);
    uint64_t count = read_varint(in);
    if (!topic || in->failed || count > MAX_PARTITIONS) return false;
    if (count > (*topic)->config.partitions) add_partitions(*topic, (*topic)->config.partitions, (uint32_t)count);
    return true;
}

static bool apply_config(Log *log, ByteReader *in) {
    Topic **topic = read_topic(log, in);
    if (topic) (*topic)->config = read_config(in, (*topic)->config.partitions);
    return topic && !in->failed;
}

static bool apply_next_topic(Log *log, ByteReader *in) {
    uint64_t number = (uint64_t)read_natural(in);
    if (in->failed || number < log->next_topic) return false;
    log->next_topic = number;
    return true;
}

void put_value_change(Buf *out, Str name, Str value) {
    put_u8(out, value.data ? CHANGE_VALUE : CHANGE_NO_VALUE);
    put_sized(out, name);
    if (value.data) put_sized(out, value);
}

static bool apply_value(Log *log, ByteReader *in, bool has_value) {
    Str name = read_sized(in);
    Str value = has_value ? read_sized(in) : (Str){0};
    if (in->failed) return false;
    Ref entry = tree_find(&log->heap, log->values, name);
    if (entry) tree_remove(&log->heap, &log->values, entry);
    if (!has_value) return true;
    entry = tree_insert(&log->heap, &log->values, name, sizeof(ValueLength) + value.len, NULL);
    ValueLength *length = tree_value_mut(&log->heap, entry);
    *length = value.len;
    memcpy(length + 1, value.data, value.len);
    return true;
}

void put_partition(Buf *out, uint8_t kind, const Partition *partition) {
    put_topic(out, kind, partition->topic->number);
    put_varint(out, partition->number);
}

Partition *read_partition(const Log *log, ByteReader *in) {
    Topic **topic = read_topic(log, in);
    uint64_t number = read_varint(in);
    return topic && number < (*topic)->config.partitions ? (*topic)->partitions[number] : NULL;
}

static void put_info(Buf *out, const SegmentInfo *info) {
    put_varint(out, info->number);
    put_varint(out, info->size);
    put_varint(out, (uint64_t)info->end);
    put_signed(out, info->latest_time);
    put_varint(out, (uint64_t)info->first_arrival);
    put_varint(out, (uint64_t)info->last_arrival);
    put_u8(out, info->compacted);
}

static SegmentInfo read_info(Log *log, ByteReader *in) {
    SegmentInfo info = {.number = (uint64_t)read_natural(in)};
    info.size = (uint64_t)read_natural(in);
    info.end = read_natural(in);
    info.latest_time = read_signed(in);
    info.first_arrival = read_natural(in);
    info.last_arrival = read_natural(in);
    info.compacted = read_u8(in);
    in->failed |= info.size < FILE_HEADER_BYTES;
    log->last_segment = MAX(log->last_segment, info.number);
    return info;
}

void put_segment_change(Buf *out, const Partition *partition, const SegmentInfo *info, Str last_bytes) {
    put_partition(out, CHANGE_SEGMENT, partition);
    put_info(out, info);
    put_sized(out, last_bytes);
}

static bool apply_segment(Log *log, ByteReader *in, uint64_t commit) {
    Partition *partition = read_partition(log, in);
    SegmentInfo info = read_info(log, in);
    Str bytes = read_sized(in);
    if (!partition || in->failed || info.end < partition->extent.end) return false;
    Segment *segment = last_segment(partition);
    bool is_new = !segment || segment->info.number != info.number;
    uint64_t old_size = is_new ? 0 : segment->info.size, position = info.size - bytes.len;
    if (info.size < old_size + bytes.len) return false;
    if (is_new) {
        log->wants_checkpoint |= segment != NULL;
        segment = partition_new_segment(partition, info);
        BUF_PUSH(&partition->segments, Segment *, segment);
    }
    segment->info = info;
    segment->held += bytes.len;
    int64_t start = position == old_size ? partition->extent.end : info.end;
    if (bytes.len) BUF_PUSH(&segment->pieces, Piece, {position, bytes, log->journal.number, start, info.end});
    partition->extent.end = info.end;
    BUF_PUSH(&log->unsynced, Unsynced, {commit, partition, info.end});
    return true;
}

static void drop_first(Log *log, Partition *partition, size_t count, uint64_t commit) {
    for (size_t i = 0; i < count; i++) {
        Segment *segment = segment_of(partition, i);
        log_stop_reading(log, segment);
        log->wants_checkpoint |= segment->held != 0;
        BUF_PUSH(&log->dropped, Dropped, {commit, segment});
    }
    buf_cut(&partition->segments, 0, count * sizeof(Segment *));
}

void put_drop_change(Buf *out, const Topic *topic) { put_topic(out, CHANGE_DROP, topic->number); }

static bool apply_drop(Log *log, ByteReader *in, uint64_t commit) {
    Topic **place = read_topic(log, in);
    if (!place) return false;
    Topic *topic = *place;
    topic->dropped = true;
    log->partition_count -= topic->config.partitions;
    holds_forget_topic(topic);
    topic_tell_news(topic);
    buf_cut(&log->topics, (size_t)((char *)place - log->topics.data), sizeof(Topic *));
    tree_remove(&log->heap, &log->topic_names, tree_find(&log->heap, log->topic_names, topic->name));
    for (uint32_t i = 0; i < topic->config.partitions; i++) {
        Partition *partition = topic->partitions[i];
        drop_first(log, partition, segment_count(partition), commit);
        buf_free(&partition->segments);
        ledger_free(partition);
        partition->extent.start = partition->extent.synced = partition->extent.end;
    }
    return true;
}

void put_bounds_change(Buf *out, const Partition *partition, int64_t start, Timestamp watermark) {
    put_partition(out, CHANGE_BOUNDS, partition);
    put_varint(out, (uint64_t)start);
    put_signed(out, watermark);
}

static bool apply_bounds(Log *log, ByteReader *in, uint64_t commit) {
    Partition *partition = read_partition(log, in);
    int64_t start = read_natural(in);
    Timestamp watermark = read_signed(in);
    if (!partition || in->failed || start < partition->extent.start) return false;
    Extent *extent = &partition->extent;
    size_t count = 0, kept = start == extent->start; /* or each move of an idle watermark would make a segment */
    while (count + kept < segment_count(partition) && segment_of(partition, count)->info.end <= start) count++;
    drop_first(log, partition, count, commit);
    ledger_forget_aborted(partition, start);
    *extent = (Extent){start, MAX(extent->synced, start), MAX(extent->end, start), watermark};
    return true;
}

void put_compaction_change(Buf *out, const Partition *partition, size_t replaced, const Buf *segments) {
    put_partition(out, CHANGE_COMPACTION, partition);
    put_varint(out, replaced);
    put_varint(out, BUF_COUNT(segments, Segment *));
    BUF_EACH(Segment *, segment, segments) put_info(out, &(*segment)->info);
}

static bool apply_compaction(Log *log, ByteReader *in, uint64_t commit) {
    Partition *partition = read_partition(log, in);
    uint64_t replaced = read_varint(in);
    if (!partition || replaced >= segment_count(partition)) return false;
    drop_first(log, partition, replaced, commit);
    Buf segments = {0};
    for (size_t count = read_item_count(in); count && !in->failed; count--)
        BUF_PUSH(&segments, Segment *, partition_new_segment(partition, read_info(log, in)));
    buf_put(&segments, buf_str(&partition->segments));
    buf_free(&partition->segments);
    partition->segments = segments;
    log->wants_checkpoint = true;
    return !in->failed;
}

void put_whole_log(Buf *out, const Log *log) {
    uint64_t next = 0;
    BUF_EACH(Topic *, topic, &log->topics) {
        if ((*topic)->number != next) put_topic(out, CHANGE_NEXT_TOPIC, (*topic)->number);
        put_topic_change(out, (*topic)->name, &(*topic)->config);
        next = (*topic)->number + 1;
    }
    if (log->next_topic != next) put_topic(out, CHANGE_NEXT_TOPIC, log->next_topic);
    EACH_PARTITION(partition, log) {
        const Extent *extent = &partition->extent;
        if (extent->start || extent->watermark != TIME_BEGINNING)
            put_bounds_change(out, partition, extent->start, extent->watermark);
        BUF_EACH(Segment *, segment, &partition->segments)
            put_segment_change(out, partition, &(*segment)->info, (Str){0});
        put_ledger(out, partition);
    }
    put_holds(out, log);
    TreeCursor cursor;
    tree_seek(&cursor, &log->heap, log->values, (Str){0});
    for (Ref entry; (entry = tree_next(&cursor));)
        put_value_change(out, tree_key(&log->heap, entry), value_at(log, entry));
}

static bool apply(Log *log, ByteReader *in, uint64_t commit) {
    switch (read_u8(in)) {
    case CHANGE_TOPIC: return apply_topic(log, in);
    case CHANGE_VALUE: return apply_value(log, in, true);
    case CHANGE_NO_VALUE: return apply_value(log, in, false);
    case CHANGE_SEGMENT: return apply_segment(log, in, commit);
    case CHANGE_BOUNDS: return apply_bounds(log, in, commit);
    case CHANGE_COMPACTION: return apply_compaction(log, in, commit);
    case CHANGE_DROP: return apply_drop(log, in, commit);
    case CHANGE_CONFIG: return apply_config(log, in);
    case CHANGE_NEXT_TOPIC: return apply_next_topic(log, in);
    case CHANGE_PARTITIONS: return apply_partitions(log, in);
    case CHANGE_BATCH: return apply_batch(read_partition(log, in), in);
    case CHANGE_PRODUCER: return apply_producer(read_partition(log, in), in);
    case CHANGE_ABORTED: return apply_aborted(read_partition(log, in), in);
    case CHANGE_HOLD: return apply_hold(log, in);
    case CHANGE_TIE: return apply_tie(log, in);
    case CHANGE_RELEASE: return apply_release(log, in);
    default: return false;
    }
}

bool changes_apply(Log *log, Str changes, uint64_t commit) {
    for (ByteReader in = {changes}; in.rest.len;)
        if (!apply(log, &in, commit)) return false;
    return true;
}

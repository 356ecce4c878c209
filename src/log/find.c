/* find.c: a partition's records by their time. */
#include "log/parts.h"

/* Lowers `found` if there is such a record before it. */
static bool find_in(FrameCursor *cursor, int64_t start, int64_t time, TimedOffset *found, Error *err) {
    for (Frame frame; frames_remain(cursor);) {
        if (!frame_peek(cursor, &frame, err)) return false;
        if (frame.end <= start || !frame.batch.len || record_batch_header(frame.batch).latest_time < time) {
            frame_skip(cursor);
            continue;
        }
        RecordBatch batch;
        if (!frame_open(cursor, &frame, &batch, err)) return false;
        for (uint32_t i = 0; i < batch.count && !(batch.attributes & BATCH_CONTROL); i++) {
            LogRecord record = record_batch_next(&batch);
            if (record.offset < start || record.time < time) continue;
            if (record.offset < found->offset) *found = (TimedOffset){record.offset, record.time};
            return true;
        }
    }
    return true;
}

bool log_find_first(Topic *topic, uint32_t number, int64_t time, int64_t until, TimedOffset *found, Error *err) {
    const Partition *partition = partition_of(topic, number);
    Arena scratch = {0};
    bool ok = true;
    *found = (TimedOffset){until};
    for (size_t i = 0; ok && i < segment_count(partition) && found->offset == until; i++) {
        Segment *segment = segment_of(partition, i);
        if (i && segment_of(partition, i - 1)->info.end >= until) break;
        if (segment->info.latest_time < time) continue;
        ok = log_use_index(partition, segment, err) &&
             find_in(&(FrameCursor){segment, index_find_time(segment, time), &scratch}, partition->extent.start, time,
                     found, err);
        log_note_reading(topic->log, segment);
    }
    arena_free(&scratch);
    return ok;
}

bool log_find_time(Topic *topic, uint32_t partition, int64_t time, int64_t *offset, Error *err) {
    TimedOffset found;
    bool ok = log_find_first(topic, partition, time, topic_extent(topic, partition).end, &found, err);
    *offset = found.offset;
    return ok;
}

/* The segments' own latest time is tried first. It may be that of a marker, or of a record outside the range. */
bool log_find_latest(Topic *topic, uint32_t partition, int64_t until, TimedOffset *found, Error *err) {
    int64_t low = 0, high = -1;
    BUF_EACH(Segment *, segment, &partition_of(topic, partition)->segments)
        high = MAX(high, (*segment)->info.latest_time);
    *found = (TimedOffset){until};
    for (int64_t time = high; low <= high; time = low + (high - low) / 2) {
        TimedOffset first;
        if (!log_find_first(topic, partition, time, until, &first, err)) return false;
        if (first.offset == until) {
            high = time - 1;
            continue;
        }
        *found = first;
        if (first.time >= high) break;
        low = first.time + 1;
    }
    return true;
}

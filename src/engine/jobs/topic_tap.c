/* topic_tap.c: reads a table's records from its topic, a chunk at a time. */
#include "engine/jobs/tap.h"
#include "engine/storage/record_decoder.h"
#include "log/producers.h"

enum { CHUNK_OFFSETS = 1 << 16 }; /* a compressed batch may hold millions of records */

bool topic_tap_open(Tap *tap, Arena *arena, const TableSpec *table, const FormatType *format, Error *err) {
    tap->source.decoder = record_decoder_new(arena, table, format, err);
    tap->source.fresh = true;
    return tap->source.decoder != NULL;
}

static RecordStamp stamp_of(const LogRecord *record, const RecordBatch *batch, const Frame *frame) {
    bool has_append_time = batch->attributes & BATCH_APPEND_TIME;
    return (RecordStamp){record->offset, has_append_time ? batch->latest_time : record->time,
                         frame->arrival, record->key,
                         record->value,  record->headers,
                         has_append_time};
}

bool topic_tap_fetch(Tap *tap, size_t partition, int64_t until, size_t bytes, Chunk *chunk, Error *err) {
    Hub *hub = tap->feed->hub;
    Arena *arena = &tap->step;
    int64_t from = tap->next[partition];
    *chunk = (Chunk){0};
    const Skip *skip = tap->skips ? tap->skips[partition] : NULL;
    if (skip && skip->start <= from) {
        tap->skips[partition] = skip->next;
        tap->next[partition] = MIN(skip->end, until);
        *chunk = (Chunk){.has_watermark = true, .watermark = skip->watermark};
        return true;
    }
    if (skip) until = MIN(until, skip->start);
    if (bytes != SIZE_MAX) until = MIN(until, from + CHUNK_OFFSETS);
    Frames frames;
    hub_lock(hub);
    bool ok = tap_check_retained(tap, partition, err) &&
              log_read_unaborted(tap->feed->topic, (uint32_t)partition, from, until, bytes, arena, &frames, err);
    hub_unlock(hub);
    RecordBatch *batches = ok ? frames_open(&frames, bytes, arena, err) : NULL;
    if (!batches) return false;

    size_t most = 0, count = 0;
    for (size_t i = 0; i < frames.count; i++) most += batches[i].count;
    RecordStamp *stamps = ARENA_RAW(arena, RecordStamp, MIN(most, (size_t)(until - from)));
    for (size_t i = 0; i < frames.count; i++) {
        const Frame *frame = &frames.items[i];
        RecordBatch batch = batches[i];
        for (uint32_t left = batch.attributes & BATCH_CONTROL ? 0 : batch.count; left; left--) {
            LogRecord record = record_batch_next(&batch);
            if (record.offset < from || record.offset >= until) continue;
            stamps[count++] = stamp_of(&record, &batch, frame);
        }
    }
    tap->next[partition] = frames.count ? MIN(frames.items[frames.count - 1].end, until) : until;
    if (!count) return true;
    /* While the server was down, nobody could have been heard. */
    *chunk = (Chunk){.stamps = stamps, .stamp_count = count, .arrival = MAX(stamps[count - 1].arrival, hub->opened_at)};
    record_decoder_prepare(tap->source.decoder, arena, chunk);
    return true;
}

/* topic_tap.c: a table's records as JSON Lines, one line for each, so that the decoders of files serve. */
#include "connector/connector_type.h"
#include "engine/jobs/tap.h"

bool topic_tap_open(Tap *tap, Arena *arena, const TableSpec *table, const FormatType *format, Error *err) {
    static const char two_lines[6 + FORMAT_PADDING] = "{}\n{}\n";
    const Decoder *decoder = tap->source.decoder = table_decoder_new(arena, table, format, err);
    StreamStart start;
    if (!decoder || !decoder->type->begin(decoder, arena, str_of(two_lines), true, &start, err)) return false;
    tap->layout = start.layout;
    tap->source.fresh = true;
    return true;
}

static void blank_out(char *text, size_t len, char line_end) {
    for (char *at = text; (at = memchr(at, line_end, len - (size_t)(at - text)));) *at = ' ';
}

/* A tombstone is read as its key, marked as a delete. */
static void put_line(Buf *lines, const LogRecord *record) {
    size_t start = lines->len;
    bool deletes = !record->value.data && str_ends_with(record->key, STR("}"));
    buf_put(lines, deletes ? str_slice(record->key, 0, record->key.len - 1) : record->value);
    if (deletes) buf_puts(lines, ",\"_op\":\"-D\"}");
    buf_putc(lines, ' ');
    blank_out(lines->data + start, lines->len - start, '\n');
    blank_out(lines->data + start, lines->len - start, '\r');
    lines->data[lines->len - 1] = '\n';
}

bool topic_tap_fetch(Tap *tap, size_t partition, int64_t until, size_t bytes, Chunk *chunk, Error *err) {
    Hub *hub = tap->feed->hub;
    Arena *arena = &tap->step;
    int64_t from = tap->next[partition];
    const Skip *skip = tap->skips ? tap->skips[partition] : NULL;
    if (skip && skip->start <= from) {
        tap->skips[partition] = skip->next;
        tap->next[partition] = MIN(skip->end, until);
        *chunk = (Chunk){.layout = tap->layout, .has_watermark = true, .watermark = skip->watermark};
        return true;
    }
    if (skip) until = MIN(until, skip->start);
    Frames frames;
    hub_lock(hub);
    bool ok = tap_check_retained(tap, partition, err) &&
              log_read_frames(tap->feed->topic, (uint32_t)partition, from, until, bytes, arena, &frames, err);
    hub_unlock(hub);
    RecordBatch *batches = ok ? frames_open(&frames, bytes, arena, err) : NULL;
    if (!batches) return false;

    size_t most_records = 0, most_bytes = FORMAT_PADDING, count = 0;
    for (size_t i = 0; i < frames.count; i++) {
        most_bytes += batches[i].records.len;
        most_records += batches[i].count;
    }
    RecordStamp *stamps = ARENA_RAW(arena, RecordStamp, most_records);
    Buf lines = {.arena = arena};
    buf_reserve(&lines, most_bytes);
    for (size_t i = 0; i < frames.count; i++) {
        const Frame *frame = &frames.items[i];
        RecordBatch batch = batches[i];
        for (uint32_t left = batch.attributes & BATCH_CONTROL ? 0 : batch.count; left; left--) {
            LogRecord record = record_batch_next(&batch);
            if (record.offset < from || record.offset >= until) continue;
            stamps[count++] = (RecordStamp){record.offset, record.time * MICROS_PER_MILLI, frame->arrival};
            put_line(&lines, &record);
        }
    }
    memset(buf_reserve(&lines, FORMAT_PADDING), 0, FORMAT_PADDING);
    tap->next[partition] = frames.count ? MIN(frames.items[frames.count - 1].end, until) : until;
    /* While the server was down, nobody could have been heard. */
    *chunk = (Chunk){buf_str(&lines), tap->layout, .stamps = count ? stamps : NULL,
                     .arrival = count ? MAX(stamps[count - 1].arrival, hub->opened_at) : 0};
    return true;
}

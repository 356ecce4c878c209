/* read.c: a partition's frames and records, by offset. */
#include "log/parts.h"
#include "log/producers.h"

enum { MOST_EXPANSION = 4, FEW_FRAMES = 8 };

static void close_for_now(Segment *segment) {
    if (!segment) return;
    disk_close(segment->file);
    segment->file = NULL;
    if (segment->has_index_file) index_forget(segment);
}

static Segment **slot_of(Log *log, const Segment *segment) {
    for (size_t i = 0; i < OPEN_SEGMENTS; i++)
        if (log->read[i] == segment) return &log->read[i];
    return NULL;
}

void log_stop_reading(Log *log, Segment *segment) {
    Segment **slot = slot_of(log, segment);
    if (slot) *slot = NULL;
    close_for_now(segment);
}

void log_stop_all_reading(Log *log) {
    for (size_t i = 0; i < OPEN_SEGMENTS; i++) {
        close_for_now(log->read[i]);
        log->read[i] = NULL;
    }
    log->holds_stored_index = false;
}

void log_note_reading(Log *log, Segment *segment) {
    if (!segment->file || slot_of(log, segment)) return;
    Segment **slot = &log->read[log->next_read++ % OPEN_SEGMENTS];
    close_for_now(*slot);
    *slot = segment;
}

bool log_use_index(const Partition *partition, Segment *segment, Error *err) {
    Log *log = partition->topic->log;
    if (!index_update(segment, err)) return false;
    log->wants_checkpoint |= lacks_index_file(partition, segment);
    log->holds_stored_index |= segment->has_index_file;
    log->used_at = log_now(log);
    return true;
}

/* What was appended lately is found by its piece, and no file is touched. The index is kept up meanwhile, so that a
 * reader who falls behind a checkpoint does not have to make it from the file. */
static bool seek(const Partition *partition, int64_t offset, FrameCursor *cursor, Error *err) {
    Segment *segment = cursor->segment;
    const Piece *piece = segment_find_piece(segment, offset);
    if (!piece && !log_use_index(partition, segment, err)) return false;
    if (piece && index_lags_in_memory(segment) && !index_update(segment, err)) return false;
    cursor->position = piece ? MAX(piece->position, FILE_HEADER_BYTES) : 0;
    if (!piece || offset > piece->start) cursor->position = MAX(cursor->position, index_find_offset(segment, offset));
    return true;
}

typedef struct {
    int64_t from, until;
    size_t room;
    Frames *out;
    bool is_exact, takes_first; /* see log_read_batches */
    bool has_record, done;
} Gathering;

/* As far as its header shows. */
static bool holds_wanted_record(const Gathering *self, Str bytes) {
    RecordBatch batch = record_batch_header(bytes);
    return !(batch.attributes & BATCH_CONTROL) && (batch.start >= self->from || batch.count == batch.end - batch.start);
}

static bool ends_before(const Gathering *self, const Frame *frame, size_t len) {
    if (!len) return frame->end > self->until;
    if (record_batch_header(frame->batch).start >= self->until) return true;
    if (self->is_exact) return len > self->room && (self->out->count || !self->takes_first);
    return self->has_record && !self->room;
}

static bool gather_segment(Gathering *self, FrameCursor *cursor, Error *err) {
    for (Frame frame; !self->done && frames_remain(cursor);) {
        if (!frame_peek(cursor, &frame, err)) return false;
        if (frame.end <= self->from || (self->is_exact && !frame.batch.len)) {
            frame_skip(cursor);
            continue;
        }
        if ((self->done = ends_before(self, &frame, frame_batch_len(cursor)))) return true;
        cursor->ahead = self->is_exact && frame_batch_len(cursor) < self->room / FEW_FRAMES ? self->room : 0;
        if (!frame_read(cursor, &frame, err)) return false;
        ARENA_PUSH(cursor->arena, self->out->items, self->out->count, frame);
        self->room -= MIN(self->room, frame.batch.len);
        self->has_record = self->has_record || (frame.batch.len && holds_wanted_record(self, frame.batch));
        self->done = self->is_exact && frame.end >= self->until;
        cursor->ahead = 0;
    }
    return true;
}

static bool gather(Gathering *self, const Partition *partition, Arena *arena, Error *err) {
    assert(self->until <= partition->extent.end);
    *self->out = (Frames){0};
    self->from = MAX(self->from, partition->extent.start);
    if (self->from >= self->until) return true;
    size_t i;
    BISECT(i, segment_count(partition), segment_of(partition, i)->info.end > self->from);
    for (; i < segment_count(partition) && !self->done; i++) {
        Segment *segment = segment_of(partition, i);
        FrameCursor cursor = {segment, 0, arena, .keeps = true};
        bool ok = seek(partition, self->from, &cursor, err) && gather_segment(self, &cursor, err);
        log_note_reading(partition->topic->log, segment);
        if (!ok) return false;
    }
    return true;
}

bool log_read_frames(Topic *topic, uint32_t partition, int64_t from, int64_t until, size_t most_bytes, Arena *arena,
                     Frames *out, Error *err) {
    return gather(&(Gathering){from, until, most_bytes, out}, partition_of(topic, partition), arena, err);
}

bool log_read_batches(Topic *topic, uint32_t partition, int64_t from, int64_t until, size_t room, bool takes_first,
                      Arena *arena, Frames *out, Error *err) {
    if (room < BATCH_HEADER_BYTES && !takes_first) until = 0;
    return gather(&(Gathering){from, until, room, out, true, takes_first}, partition_of(topic, partition), arena, err);
}

RecordBatch *frames_open(Frames *frames, size_t most_bytes, Arena *arena, Error *err) {
    RecordBatch *batches = ARENA_RAW(arena, RecordBatch, frames->count);
    for (size_t i = 0, unpacked = 0; i < frames->count; i++) {
        if (frames->items[i].batch.len && unpacked / MOST_EXPANSION > most_bytes) {
            frames->count = i;
            break;
        }
        if (!record_batch_open(frames->items[i].batch, arena, &batches[i], err)) return NULL;
        if (batches[i].attributes & BATCH_CODEC) unpacked += batches[i].records.len;
    }
    return batches;
}

bool log_read(Topic *topic, uint32_t partition, int64_t from, int64_t until, size_t most_bytes, Arena *arena,
              LogRecords *out, Error *err) {
    *out = (LogRecords){0};
    from = MAX(from, topic_extent(topic, partition).start);
    for (Frames frames; !out->count && from < until; from = frames.items[frames.count - 1].end) {
        if (!log_read_unaborted(topic, partition, from, until, most_bytes, arena, &frames, err)) return false;
        RecordBatch *batches = frames_open(&frames, most_bytes, arena, err);
        if (!batches || !frames.count) return batches != NULL;
        for (RecordBatch *batch = batches; batch < batches + frames.count; batch++)
            for (uint32_t i = 0; i < batch->count && !(batch->attributes & BATCH_CONTROL); i++) {
                LogRecord record = record_batch_next(batch);
                if (record.offset >= from && record.offset < until) ARENA_PUSH(arena, out->items, out->count, record);
            }
    }
    return true;
}

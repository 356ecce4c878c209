/* segment.c: a segment's bytes.
 *
 *     file    header  frame...                                       magic "weirSEGM"
 *     frame   crc:u32  length:u32  end:i64  arrival:i64  commit:u64  watermark:i64  batch[length]
 *
 * Kafka's checksum leaves out a batch's offset and length, so the frame's covers the segment's number, the frame's
 * position, the rest of its header, and its batch's header. */
#include "log/segment.h"

#include <inttypes.h>

enum { WINDOW_BYTES = 32 << 10, PEEK_BYTES = 256 };

static const FileKind segment_kind = {"weirSEGM", 1, "a segment"};

typedef struct {
    uint32_t crc, length;
    int64_t end, arrival;
    uint64_t commit;
    int64_t watermark;
} FrameHeader;
_Static_assert(sizeof(FrameHeader) == FRAME_HEADER_BYTES, "it is stored as it is");

static Segment *segment_at(Disk *disk, Buf path, SegmentInfo info) {
    Segment *segment = mem_alloc(sizeof *segment);
    buf_cstr(&path);
    *segment = (Segment){disk, path.data, info};
    return segment;
}

Segment *segment_new(Disk *disk, const char *folder, uint64_t topic, uint32_t partition, SegmentInfo info) {
    Buf path = {0};
    buf_printf(&path, "%s/%" PRIu64 "-%" PRIu32 "-%012" PRIu64 ".segment", folder, topic, partition, info.number);
    return segment_at(disk, path, info);
}

Segment *segment_copy(const Segment *segment) {
    Buf path = {0};
    buf_puts(&path, segment->path);
    Segment *copy = segment_at(segment->disk, path, segment->info);
    buf_put(&copy->pieces, buf_str(&segment->pieces));
    copy->held = segment->held;
    return copy;
}

void segment_free(Segment *segment) {
    if (!segment) return;
    disk_close(segment->file);
    buf_free(&segment->pieces);
    buf_free(&segment->index);
    free(segment->path);
    free(segment);
}

void segments_free(Buf *segments) {
    BUF_EACH(Segment *, segment, segments) segment_free(*segment);
    buf_free(segments);
}

const char *segment_index_path(const Segment *segment, Arena *arena) {
    return arena_printf(arena, "%.*s.index", (int)(strrchr(segment->path, '.') - segment->path), segment->path).data;
}

void segment_begin(SegmentInfo *info, uint64_t number, int64_t start, Buf *out) {
    *info = (SegmentInfo){number, FILE_HEADER_BYTES, start, INT64_MIN};
    put_file_header(out, &segment_kind);
}

static uint32_t frame_crc(const char *at, size_t batch_len, uint64_t segment, uint64_t position) {
    uint64_t place[] = {segment, position};
    Str covered = {at, FRAME_HEADER_BYTES + MIN(batch_len, BATCH_HEADER_BYTES)};
    return crc32c(crc32c(0, (Str){(const char *)place, sizeof place}), str_from(covered, sizeof(uint32_t)));
}

void frame_write_header(char *at, const Frame *frame, uint64_t segment, uint64_t position) {
    FrameHeader header = {0, (uint32_t)frame->batch.len, frame->end, frame->arrival, frame->commit, frame->watermark};
    memcpy(at, &header, sizeof header);
    header.crc = frame_crc(at, frame->batch.len, segment, position);
    memcpy(at, &header.crc, sizeof header.crc);
}

void segment_count_frame(SegmentInfo *info, const Frame *frame) {
    if (info->size == FILE_HEADER_BYTES) info->first_arrival = frame->arrival;
    info->last_arrival = MAX(info->last_arrival, frame->arrival);
    info->size += FRAME_HEADER_BYTES + frame->batch.len;
    info->end = frame->end;
    int64_t time = frame->batch.len ? record_batch_header(frame->batch).latest_time : INT64_MIN;
    info->latest_time = MAX(info->latest_time, time);
}

void segment_add_frame(SegmentInfo *info, const Frame *frame, Buf *out) {
    size_t at = out->len;
    buf_fill(out, 0, FRAME_HEADER_BYTES);
    buf_put(out, frame->batch);
    frame_write_header(out->data + at, frame, info->number, info->size);
    segment_count_frame(info, frame);
}

DiskFile *segment_open_to_write(const Segment *segment, Error *err) {
    Disk *disk = segment->disk;
    DiskFile *file = segment_has_file(segment) ? NULL : disk->open(disk, segment->path, DISK_CREATE, err);
    if (file || (!segment_has_file(segment) && err->code != ERR_BUSY)) return file;
    return disk->open(disk, segment->path, DISK_UPDATE, err);
}

bool segment_write_pieces(const Segment *segment, DiskFile *file, Pace *pace, Error *err) {
    const Piece *pieces = BUF_ITEMS(&segment->pieces, Piece);
    size_t count = BUF_COUNT(&segment->pieces, Piece);
    Buf run = {0}; /* pieces that adjoin, so that they take one write */
    bool ok = true;
    for (size_t first = 0, i = 0; ok && i < count; i++) {
        BUF_PUSH(&run, Str, pieces[i].bytes);
        uint64_t end = pieces[i].position + pieces[i].bytes.len, len = end - pieces[first].position;
        if (i + 1 < count && pieces[i + 1].position == end && (!pace->gentle || len < PACE_BYTES)) continue;
        ok = file->disk->write(file, pieces[first].position, BUF_ITEMS(&run, Str), BUF_COUNT(&run, Str), err) &&
             pace_note_write(pace, file, len, err);
        first = i + 1;
        run.len = 0;
    }
    buf_free(&run);
    return ok;
}

const Piece *segment_find_piece(const Segment *segment, int64_t offset) {
    const Piece *pieces = BUF_ITEMS(&segment->pieces, Piece);
    size_t count = BUF_COUNT(&segment->pieces, Piece), at;
    if (count && pieces[count - 1].start <= offset)
        at = count - 1;
    else
        BISECT(at, count, pieces[at].end > offset);
    return at < count && pieces[at].start <= offset && offset < pieces[at].end ? &pieces[at] : NULL;
}

void segment_forget_pieces(Segment *segment, uint64_t before_journal) {
    size_t count = 0;
    BUF_EACH(Piece, piece, &segment->pieces) {
        if (piece->journal >= before_journal) break;
        segment->held -= piece->bytes.len;
        count++;
    }
    buf_cut(&segment->pieces, 0, count * sizeof(Piece));
    if (!segment->pieces.len) buf_free(&segment->pieces);
}

bool segment_remove_files(const Segment *segment, Error *err) {
    Arena scratch = {0};
    Disk *disk = segment->disk;
    bool ok = disk->remove(disk, segment_index_path(segment, &scratch), err) && disk->remove(disk, segment->path, err);
    arena_free(&scratch);
    return ok;
}

static bool read_file(Segment *segment, uint64_t at, char *into, size_t len, Error *err) {
    if (!segment->file) segment->file = segment->disk->open(segment->disk, segment->path, DISK_READ, err);
    return segment->file && disk_read(segment->file, at, into, len, err);
}

static bool read_range(Segment *segment, uint64_t at, char *into, size_t len, Error *err) {
    const Piece *pieces = BUF_ITEMS(&segment->pieces, Piece);
    size_t count = BUF_COUNT(&segment->pieces, Piece), next;
    BISECT(next, count, pieces[next].position + pieces[next].bytes.len > at);
    for (size_t taken; len; at += taken, into += taken, len -= taken) {
        uint64_t position = next < count ? pieces[next].position : UINT64_MAX;
        if (at < position) {
            taken = MIN(len, position - at);
            if (!read_file(segment, at, into, taken, err)) return false;
        } else {
            Str bytes = str_from(pieces[next++].bytes, at - position);
            taken = MIN(len, bytes.len);
            memcpy(into, bytes.data, taken);
        }
    }
    return true;
}

static bool refuse(const FrameCursor *cursor, const char *fault, Error *err) {
    return error_damaged(err, cursor->segment->path, cursor->position, "%s", fault);
}

static bool see(FrameCursor *cursor, size_t len, Error *err) {
    if (cursor->window.len >= len) return true;
    uint64_t left = cursor->segment->info.size - cursor->position;
    if (len > left) return refuse(cursor, "a frame runs past the end of the segment", err);
    if (!cursor->keeps) arena_reset(cursor->arena);
    len = MIN(left, MAX(MAX(len, cursor->ahead), cursor->is_sparse ? PEEK_BYTES : WINDOW_BYTES));
    char *data = arena_alloc(cursor->arena, len);
    if (!read_range(cursor->segment, cursor->position, data, len, err)) return false;
    cursor->window = (Str){data, len};
    cursor->past_window = arena_mark(cursor->arena);
    return true;
}

static void move_on(FrameCursor *cursor, size_t len) {
    cursor->position += len;
    cursor->is_sparse = len > WINDOW_BYTES / 4;
    cursor->window = str_from(cursor->window, MIN(len, cursor->window.len));
}

bool frames_skip_file_header(FrameCursor *cursor, Error *err) {
    if (!see(cursor, FILE_HEADER_BYTES, err) ||
        !file_header_check(cursor->window, &segment_kind, cursor->segment->path, err))
        return false;
    move_on(cursor, FILE_HEADER_BYTES);
    return true;
}

static FrameHeader header_at(const FrameCursor *cursor) {
    FrameHeader header;
    memcpy(&header, cursor->window.data, sizeof header);
    return header;
}

bool frame_peek(FrameCursor *cursor, Frame *frame, Error *err) {
    if (!see(cursor, FRAME_HEADER_BYTES, err)) return false;
    FrameHeader header = header_at(cursor);
    size_t seen = FRAME_HEADER_BYTES + MIN(header.length, BATCH_HEADER_BYTES);
    if (!see(cursor, seen, err)) return false;
    if (header.crc != frame_crc(cursor->window.data, header.length, cursor->segment->info.number, cursor->position))
        return refuse(cursor, "a frame's checksum is wrong", err);
    if ((header.length && header.length < BATCH_HEADER_BYTES) ||
        header.length > cursor->segment->info.size - cursor->position - FRAME_HEADER_BYTES)
        return refuse(cursor, "a frame's length is wrong", err);
    *frame = (Frame){str_slice(cursor->window, FRAME_HEADER_BYTES, seen), header.end, header.arrival, header.watermark,
                     header.commit};
    return true;
}

size_t frame_batch_len(const FrameCursor *cursor) { return header_at(cursor).length; }

void frame_skip(FrameCursor *cursor) { move_on(cursor, FRAME_HEADER_BYTES + frame_batch_len(cursor)); }

bool frame_read(FrameCursor *cursor, Frame *frame, Error *err) {
    if (!frame_peek(cursor, frame, err)) return false;
    size_t len = FRAME_HEADER_BYTES + frame_batch_len(cursor);
    if (!see(cursor, len, err)) return false;
    frame->batch = str_slice(cursor->window, FRAME_HEADER_BYTES, len);
    const char *fault = frame->batch.len ? record_batch_fault(frame->batch) : NULL;
    if (fault) return refuse(cursor, fault, err);
    move_on(cursor, len);
    return true;
}

bool frame_open(FrameCursor *cursor, Frame *frame, RecordBatch *batch, Error *err) {
    uint64_t position = cursor->position;
    if (!frame_read(cursor, frame, err)) return false;
    arena_rewind(cursor->arena, cursor->past_window);
    Error fault;
    return record_batch_open(frame->batch, cursor->arena, batch, &fault) ||
           error_damaged(err, cursor->segment->path, position, "%s", fault.message);
}

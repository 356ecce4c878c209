/* segment_index.c: an entry for every few kilobytes.
 *
 *     file    header  entry...  crc:u32                magic "weirINDX"; the last entry is the segment's end
 *     entry   position:u64  offset:i64  time:i64 */
#include "log/segment_index.h"

enum { SPACING = 4 << 10 };
_Static_assert(sizeof(IndexEntry) == 24, "it is stored as it is");

static const FileKind index_kind = {"weirINDX", 1, "an index"};

static bool load_file(const Segment *segment, Arena *arena, Str *body, Error *err) {
    return small_file_load(segment->disk, arena, segment_index_path(segment, arena), &index_kind, body, err);
}

static bool take_from_file(Segment *segment, Arena *arena) {
    Str body;
    IndexEntry last;
    if (!load_file(segment, arena, &body, &(Error){0}) || !body.len || body.len % sizeof last) return false;
    memcpy(&last, body.data + body.len - sizeof last, sizeof last);
    if (last.position != segment->info.size || last.offset != segment->info.end) return false;
    buf_put(&segment->index, str_slice(body, 0, body.len - sizeof last));
    BUF_EACH(IndexEntry, entry, &segment->index) entry->position = MIN(entry->position, last.position);
    segment->indexed = last;
    return true;
}

static bool scan(Segment *segment, bool trusts_file, Arena *arena, Error *err) {
    IndexEntry *indexed = &segment->indexed;
    FrameCursor cursor = {segment, indexed->position, arena};
    if (!indexed->position) {
        if (!frames_skip_file_header(&cursor, err)) return false;
        if (trusts_file && (segment->has_index_file = take_from_file(segment, arena))) return true;
        *indexed = (IndexEntry){cursor.position, 0, INT64_MIN};
    }
    for (Frame frame; frames_remain(&cursor);) {
        if (!frame_peek(&cursor, &frame, err)) return false;
        const IndexEntry *last = BUF_LAST(&segment->index, IndexEntry);
        if (indexed->position - (last ? last->position : 0) >= SPACING) BUF_PUSH(&segment->index, IndexEntry, *indexed);
        int64_t time = frame.batch.len ? record_batch_header(frame.batch).latest_time : INT64_MIN;
        frame_skip(&cursor);
        *indexed = (IndexEntry){cursor.position, frame.end, MAX(indexed->time, time)};
    }
    return true;
}

bool index_lags_in_memory(const Segment *segment) {
    uint64_t lag = segment->info.size - segment->indexed.position;
    if (lag < SPACING || segment->has_index_file || !segment->pieces.len) return false;
    return segment->held == segment->info.size - BUF_ITEMS(&segment->pieces, Piece)->position && lag <= segment->held;
}

bool index_update(Segment *segment, Error *err) {
    Arena scratch = {0};
    bool ok = scan(segment, segment->has_index_file, &scratch, err);
    arena_free(&scratch);
    return ok;
}

static uint64_t position_before(const Segment *segment, size_t entry) {
    return entry ? BUF_ITEMS(&segment->index, IndexEntry)[entry - 1].position : FILE_HEADER_BYTES;
}

uint64_t index_find_offset(const Segment *segment, int64_t offset) {
    size_t entry;
    BISECT(entry, BUF_COUNT(&segment->index, IndexEntry),
           BUF_ITEMS(&segment->index, IndexEntry)[entry].offset > offset);
    return position_before(segment, entry);
}

uint64_t index_find_time(const Segment *segment, int64_t time) {
    size_t entry;
    BISECT(entry, BUF_COUNT(&segment->index, IndexEntry), BUF_ITEMS(&segment->index, IndexEntry)[entry].time >= time);
    return position_before(segment, entry);
}

void index_forget(Segment *segment) {
    buf_free(&segment->index);
    segment->indexed = (IndexEntry){0};
}

bool index_is_worth_storing(const Segment *segment) { return segment->info.size > 2 * SPACING; }

static bool file_body(Segment *segment, Arena *arena, Buf *body, Error *err) {
    index_forget(segment);
    if (!scan(segment, false, arena, err)) return false;
    *body = (Buf){.arena = arena};
    buf_put(body, buf_str(&segment->index));
    BUF_PUSH(body, IndexEntry, segment->indexed);
    index_forget(segment);
    return true;
}

bool index_store(Segment *segment, Error *err) {
    Arena arena = {0};
    Buf body;
    bool ok = file_body(segment, &arena, &body, err) &&
              small_file_replace(segment->disk, segment_index_path(segment, &arena), &index_kind, buf_str(&body), err);
    arena_free(&arena);
    return ok;
}

bool index_check_file(Segment *segment, uint64_t *bytes, Error *err) {
    Arena arena = {0};
    Buf body;
    Str stored = {0};
    bool ok = file_body(segment, &arena, &body, err) && load_file(segment, &arena, &stored, err) &&
              (str_equal(stored, buf_str(&body)) || error_damaged(err, segment_index_path(segment, &arena),
                                                                  FILE_HEADER_BYTES, "it does not fit its segment"));
    *bytes += FILE_HEADER_BYTES + stored.len + sizeof(uint32_t);
    arena_free(&arena);
    return ok;
}

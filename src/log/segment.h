/* segment.h: one file of a partition's frames, together with the pieces of it that only the journal has so far.
 * Its size is what the log says, whatever the file's. One thread uses a Segment; an errand gets a copy. */
#pragma once

#include "base/list.h"
#include "base/pace.h"
#include "base/stored.h"
#include "log/log.h"

enum { FRAME_HEADER_BYTES = 40 };

typedef struct {
    uint64_t number; /* no two in a log have the same */
    uint64_t size;
    int64_t end;         /* the offset after its last frame */
    int64_t latest_time; /* of its records */
    Timestamp first_arrival, last_arrival;
    bool compacted;
} SegmentInfo;

/* Whole frames, after the file's header if it is at 0. */
typedef struct {
    uint64_t position;
    Str bytes;
    uint64_t journal;   /* the number of the file that has it */
    int64_t start, end; /* it has these offsets, and perhaps some before them */
} Piece;

/* What lies before a position: offsets below `offset`, and times up to `time`. */
typedef struct {
    uint64_t position;
    int64_t offset, time;
} IndexEntry;

typedef struct {
    Disk *disk;
    char *path;
    SegmentInfo info;
    Buf pieces;    /* Piece, by position */
    uint64_t held; /* their bytes */
    DiskFile *file;
    bool may_have_file; /* though all of it is in pieces */

    Buf index;          /* IndexEntry */
    IndexEntry indexed; /* how far that goes */
    bool has_index_file;
} Segment;

/* `folder` is the one that holds all segments. */
Segment *segment_new(Disk *disk, const char *folder, uint64_t topic, uint32_t partition, SegmentInfo info);
Segment *segment_copy(const Segment *segment); /* without the index */
void segment_free(Segment *segment);
void segments_free(Buf *segments); /* a list of pointers */
static inline bool segment_has_file(const Segment *segment) { return segment->held < segment->info.size; }
const char *segment_index_path(const Segment *segment, Arena *arena);

/* These two add bytes to `out`, which holds the segment's last ones, and bring `info` up to date. */
void segment_begin(SegmentInfo *info, uint64_t number, int64_t start, Buf *out);
void segment_add_frame(SegmentInfo *info, const Frame *frame, Buf *out);
/* For a frame that is made in place: `at` has room for its header, and its batch follows that. */
void frame_write_header(char *at, const Frame *frame, uint64_t segment, uint64_t position);
void segment_count_frame(SegmentInfo *info, const Frame *frame);

DiskFile *segment_open_to_write(const Segment *segment, Error *err); /* makes the file if need be */
bool segment_write_pieces(const Segment *segment, DiskFile *file, Pace *pace, Error *err);
const Piece *segment_find_piece(const Segment *segment, int64_t offset); /* NULL unless one is known to have it */
void segment_forget_pieces(Segment *segment, uint64_t before_journal);
bool segment_remove_files(const Segment *segment, Error *err);

/* Walks frames. Start with {segment, position, arena}, at 0 or at a frame. */
typedef struct {
    Segment *segment;
    uint64_t position;
    Arena *arena;
    bool keeps;     /* earlier frames stay good. Otherwise it resets the arena as it likes */
    Str window;     /* the bytes from `position` that have been read */
    size_t ahead;   /* how many are worth reading at once, if more than usual */
    bool is_sparse; /* the last frame was large, so little is read past the next one's header */
    ArenaMark past_window;
} FrameCursor;

static inline bool frames_remain(const FrameCursor *cursor) { return cursor->position < cursor->segment->info.size; }
bool frames_skip_file_header(FrameCursor *cursor, Error *err); /* at position 0; checks it */
/* Gives the next frame with only the header of its batch, which is checked. */
bool frame_peek(FrameCursor *cursor, Frame *frame, Error *err);
size_t frame_batch_len(const FrameCursor *cursor);              /* after frame_peek */
void frame_skip(FrameCursor *cursor);                           /* after frame_peek */
bool frame_read(FrameCursor *cursor, Frame *frame, Error *err); /* the whole, by its checksums; and moves on */
/* frame_read and record_batch_open, for a cursor that does not keep. The records are good until its next use. */
bool frame_open(FrameCursor *cursor, Frame *frame, RecordBatch *batch, Error *err);

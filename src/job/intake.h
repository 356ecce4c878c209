/* intake.h: the first half of a step: from the tables' bytes to rows in the scans, each with its watermark. */
#pragma once

#include "job/reader.h"

/* One chunk of one partition, which one lane works on. */
typedef struct {
    Reader *reader;
    size_t partition;
    Chunk chunk;
    Decoded decoded;
    int64_t first_offset;
    uint64_t first_line; /* from 1 */
    Batch rows;          /* with the computed columns */
    Column proposals;    /* the watermark that each row proposes */
    Timestamp watermark; /* first the greatest of those, then the partition's before this chunk */
} Piece;

/* From a piece's decoded records to its rows and their proposals, in the lane's arena. Its reader's first scan is told
 * of the rows that are rejected. */
bool piece_compute(Piece *piece, Lane *lane);

typedef struct Reports Reports;

typedef struct {
    Runtime *runtime;
    Reports *reports;
    Reader *readers;
    size_t reader_count;
    size_t step_rows;
    Clock *clock;
    const JobObserver *observer;
    JobControl *control; /* may be NULL */
    Buf watched;         /* of struct pollfd */
    const Buf *wakers;   /* of int: descriptors that end a wait for input too */
    uint64_t steps;
    bool catching_up; /* this step leaves input that woke the job for the next */
    Arena *arenas;    /* for the step, one for each worker */
    Piece *pieces;    /* room for LANE_COUNT, unless it rests */
    size_t piece_count;
    uint64_t rows_read, loads;
    bool records; /* step_input.h */
    Buf record;
    size_t event_start, note_start;
    bool holds_time; /* no watermark moves before its table ends, and so no row is late */
    bool replaying;  /* the readers' lists are not kept up */
    Error failure;   /* a record that stops the job, once the rows before it have had their effect */
} Intake;

/* Its runtime and reports must be set. Call intake_free even if this fails. */
bool intake_open(Intake *intake, const Plan *plan, const JobConfig *config, Error *err);
void intake_add_pieces(Intake *intake, Reader *reader, size_t partition, const Chunk chunks[], size_t count);
static inline bool intake_is_stopping(const Intake *intake) { return intake->control && intake->control->stopping; }

/* A step, once it has its pieces. Between these two the caller settles what each reader promises, and whether more
 * follows; after them it has the operators absorb. */
bool intake_decode(Intake *intake, Error *err);
bool intake_push(Intake *intake, Error *err);
bool intake_backlog_goes_on(Intake *intake);
bool intake_is_mid_commit(const Intake *intake);
void intake_release(Intake *intake); /* the step is over */
void intake_take_stock(const Intake *intake, JobStats *stats);
void intake_find_empty_columns(const Intake *intake, JobStats *stats); /* once, at the end */
void intake_rest(Intake *intake);                                      /* between steps: gives back scratch memory */
void intake_free(Intake *intake);

/* Where a row of this step came from. */
typedef struct {
    const Reader *reader; /* NULL for a row that an operator made */
    const char *file;     /* NULL for one that was read in an earlier step */
    uint64_t line;
    Str record;
    const RecordStamp *stamp; /* instead of the file and line, for a row of a topic */
    size_t partition;
} Provenance;

Provenance intake_locate(const Intake *intake, RowOrder row);

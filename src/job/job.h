/* job.h: runs a plan, and those linked to it, to the end of their input, as a loop of steps. A step reads what the
 * partition furthest behind has ready, pushes the rows through the operators, and advances the watermarks. */
#pragma once

#include <stdatomic.h>
#include <stdio.h>

#include "base/clock.h"
#include "connector/connector.h"
#include "job/store.h"
#include "plan/plan.h"
#include "state/image.h"

/* A file that lists rows which were set aside, as JSON Lines. */
typedef struct {
    const char *path; /* NULL when nobody asked for it */
    FILE *file;       /* the first job opens it, and the caller closes it */
    bool brief;       /* each line is just the table, the record and any error, for people to read */
    Sink *sink; /* or else a server's own, which gets each line as a row of weir.late_rows or weir.rejected_rows */
    Str job;    /* its name, for those */
} RowList;

typedef struct {
    Str table;
    uint64_t rows, used;    /* `used` were late for only some of their windows, and are not among `rows` */
    int64_t missed_by;      /* the most by which the watermark was too far ahead */
    int64_t declared_delay; /* -1 unless the watermark is a time less a constant */
    /* Declared columns that the job read and never found a value in, which is how a misspelt name looks. */
    size_t empty_count;
    Str empty_column; /* the first of them */
} TableStats;

typedef struct {
    uint64_t read, late, rejected, written;
    uint64_t bytes_read, bytes_total; /* the total is 0 when unknown */
    Timestamp watermark;
    TableStats *tables; /* one for each that the job reads, and a nameless one for rows that operators made */
    size_t table_count;
    Error first_rejection;
    uint64_t undelivered;    /* of `written`, those that another system has refused */
    Error first_undelivered; /* in this run */
    uint64_t read_earlier;   /* of `read`, by earlier runs; the other counts include theirs too */
    bool stopped;            /* before its input ended */
    bool finished_earlier;   /* so this run had nothing to do, and has no counts */
} JobStats;

/* As users are shown them: a row that another system has refused is rejected, and not written. */
static inline uint64_t stats_rejected(const JobStats *stats) { return stats->rejected + stats->undelivered; }
static inline uint64_t stats_written(const JobStats *stats) {
    return stats->written - MIN(stats->undelivered, stats->written);
}

typedef struct {
    void *context;
    void (*stepped)(void *context, const JobStats *stats);
    void (*writing)(void *context); /* results are about to be written */
    void (*notice)(void *context, const char *sentence);
} JobObserver;

/* Shared with whoever may stop a job from outside, such as a signal handler. */
typedef struct {
    atomic_bool can_stop; /* set while a job runs that has a store or never ends */
    atomic_bool is_live;  /* set while a job runs whose input is live */
    atomic_bool stopping;
    atomic_bool cancelled; /* the job fails, even in the midst of a step */
    int stop_signal;       /* a descriptor that is readable once `stopping` is set, or -1 */
} JobControl;

typedef struct Graph Graph;

/* State that the job's owner keeps, and that goes into the job's snapshots. */
typedef struct {
    void *context;
    void (*save)(void *context, Graph *graph, Image *image);
    void (*restore)(void *context, Graph *graph, ImageReader *reader);
    void (*stored)(void *context); /* what was last saved or restored is safe, and no earlier state will be needed */
} JobAnnex;

typedef struct {
    Pool *pool;
    size_t step_rows; /* 0 for as many as suit */
    ResultFormat format;
    StandardInput *input;
    Clock *clock;
    Disk *disk;              /* for sinks */
    JobStore *store;         /* NULL if the job is not to be resumed */
    JobControl *control;     /* may be NULL */
    StandIns *stand_ins;     /* may be NULL */
    Sink *result;            /* if set, it gets the rows of a bare SELECT */
    JobAnnex annex;          /* may be zeroed */
    bool holds_time;         /* no watermark moves before the input ends, so no row is late */
    bool strict;             /* an expression of the query that fails on a row fails the job, whatever its table says */
    bool hosted;             /* a server calls job_turn, and sees to syncs and micro-batches */
    size_t memory;           /* the most bytes of state; 0 for no limit */
    const char *memory_name; /* of the option that sets it; NULL for --memory */
    RowList *late, *rejected;
    JobObserver observer;
} JobConfig;

extern const Option job_table_options[]; /* those that a table has whatever its connector */
bool job_check_table_options(const Settings *settings, Error *err);

Str job_identity(Arena *arena, const JobStore *store, size_t stream); /* for TableSpec */

/* With a store it first recovers. `stats` is filled even on failure, and points into the arena. */
bool job_run(Arena *arena, const Plan *plan, const JobConfig *config, JobStats *stats, Error *err);

/* The same in parts, for a caller that has other things to do. The clock's `wait` learns when a turn is next due. */
typedef struct Job Job;

Job *job_open(Arena *arena, const Plan *plan, const JobConfig *config, JobStats *stats, Error *err);
bool job_turn(Job *job, bool *stepped, Error *err); /* at most one step. After a failure it can only be closed */
bool job_has_ended(const Job *job);                 /* it will take no more steps */
bool job_is_done(const Job *job);                   /* and other systems have taken all of its output */
bool job_snapshot(Job *job, Error *err);            /* and waits for it */
bool job_wind_up(Job *job, Error *err);             /* finishes it if it is done, and otherwise stops it */
void job_close(Job *job);
Graph *job_graph(Job *job);

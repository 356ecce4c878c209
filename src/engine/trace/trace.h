/* trace.h: works out what became of one record in one job. The job's lists say whether it was late or rejected, a
 * replay through the job's own operators how far it got, and the job's watermarks whether it still waits there. */
#pragma once

#include "engine/jobs/summary.h"
#include "engine/trace/route.h"

/* A line of weir.late_rows or weir.rejected_rows that names the record. */
typedef struct {
    bool late, used;
    size_t id, input; /* as in a Stop; the first is SIZE_MAX for a scan */
    int64_t missed_by;
    Str error, record;
} Listed;

/* What a replay saw at one stop. An operator before it may have made several rows of the record. */
typedef struct {
    size_t arrived, late, rejected, barred;
    bool partly_late;
    int64_t missed_by;
    Str error;
    Str barrier;           /* what kept the `barred` from passing a filter, or from matching in a join */
    Timestamp watermark;   /* its own partition's */
    Buf times;             /* of Timestamp: each row's in the stop's wait_column, or else its event time */
    int64_t ranked;        /* how many of them stand in a rank's result */
    bool key_is_elsewhere; /* among RIVALS_EARLIER: a row of another partition has its key */
    Timestamp session_end; /* 0 unless its session is known */
} Sighting;

typedef struct {
    Arena *arena;
    const Definition *definition; /* the job's */
    const Plan *plan;             /* of that */
    Plan reading;                 /* has only the sources that read the table */
    Feed *feed;
    uint32_t partition;
    int64_t offset;
    bool has_history; /* retention has removed nothing that the job read */
    Routes routes;

    /* The job as it stood. The summary's sources are this plan's, and its operators have no nodes. */
    Summary summary;
    const char *state;
    Str failure;
    Feed *late_list, *rejected_list;
    int64_t late_end, rejected_end;

    bool has_record;
    Str record;
    Buf listed;           /* of Listed */
    bool list_is_whole;   /* retention has removed none of the job's late rows */
    Sighting **sightings; /* for each route and stop; NULL for a route that was not replayed */
    /* For each of the plan's sources. The last is of the record's partition, before that arrived. */
    bool *lists_late_rows, *advances_when_idle, *may_have_idled;
} Trace;

static inline const Start *trace_start(const Trace *trace, const Route *route) {
    return &trace->definition->starts[route->source];
}

/* The next offset that the job reads. */
int64_t trace_place(const Trace *trace, size_t source, size_t partition);
bool trace_was_read(const Trace *trace, const Route *route);

/* These come in this order. The first needs the hub's lock, and the others must not have it. */
void trace_aim(const Trace *trace, Taps *taps); /* the taps of `reading` */
bool trace_look_up(Trace *trace, const JobControl *control, Error *err);
bool trace_replay(Trace *trace, const JobConfig *config, Error *err);

typedef enum { FATE_UNKNOWN, FATE_USED, FATE_FILTERED, FATE_LATE, FATE_REJECTED, FATE_WAITING, FATE_UNREAD } Fate;

typedef struct {
    Fate fate;
    const Stop *stop; /* that decided, or NULL */
    Str reason;
} Verdict;

Verdict trace_verdict(const Trace *trace, size_t route);

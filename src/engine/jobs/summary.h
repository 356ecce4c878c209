/* summary.h: the figures of a job as of the end of a step, for those who may not touch the job itself.
 * It points into the job's plan, and outlasts the job. A zeroed one has no figures. */
#pragma once

#include "engine/jobs/tap.h"
#include "job/job.h"

typedef struct {
    const PlanNode *node; /* NULL once the plan is gone */
    size_t title;         /* and then where this is among `titles` */
    size_t consumer;      /* its place in the list, or SIZE_MAX for one that writes */
    bool has_state;
    size_t state_bytes;
    Timestamp watermark;
    Timestamp window_due; /* the watermark that closes its next window, or TIME_NEVER */
} OperatorSummary;

typedef struct {
    const PlanSource *source;
    size_t partition;
    int64_t next; /* offset, or -1 for a file */
    Timestamp watermark;
    Timestamp moved_at; /* by the clock: when that last rose, or the job was opened */
    bool idle, ended, may_idle;
} PartitionSummary;

/* Of one in another system. */
typedef struct {
    Excerpt table;
    int64_t backlog; /* records of its job's output, each of one step or of up to about 1 MB */
    uint64_t diverted;
    Error trouble;
    Timestamp troubled_since;
} SinkSummary;

typedef struct {
    int64_t made_at; /* by clock_elapsed */
    uint64_t read, late, rejected, written;
    Timestamp watermark;
    Buf operators, partitions;
    bool on_clock; /* its time moves on with the clock */
    Buf titles;
    Buf sinks; /* SinkSummary */
} Summary;

void summary_update(Summary *summary, Job *job, const Taps *taps);
void summary_free(Summary *summary);
/* From now on it points only at the sources of `to`, which stand for those of `from`. */
void summary_move(Summary *summary, const Plan *from, const Plan *to);
Excerpt summary_title(const Summary *summary, const OperatorSummary *op);
size_t summary_state_bytes(const Summary *summary);
Timestamp summary_window_due(const Summary *summary); /* the least of its operators' */

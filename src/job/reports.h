/* reports.h: counts and lists the rows that a job does not use, so that none vanishes. */
#pragma once

#include "job/intake.h"
#include "job/outlet.h"

typedef struct {
    Buf late_lines, rejected_lines;
    uint64_t rejected;
    Error first_rejection;
    bool any;
    TableStats late[]; /* for each table, and a last one for rows that operators made */
} LaneReports;

struct Reports {
    const Intake *intake;
    const JobConfig *config;
    const Zone *zone;
    JobStats *stats;
    Outlet *late, *rejected; /* NULL unless they are listed */
    const Op **holders;      /* of state, when there is a cap on it */
    size_t holder_count;
    LaneReports *lanes[LANE_COUNT]; /* made when a lane first has something to report */
};

RowReports reports_interface(Reports *reports);
/* Once the tables are open. It refuses to write a list over one of their files. */
bool reports_open(Reports *reports, Arena *arena, Outlets *outlets, Error *err);
/* Has the operator's state counted against the job's cap, at the end of every round. */
void reports_watch_state(Reports *reports, const Op *op);
void reports_free(Reports *reports);

/* Sets a row aside for the reason in lane->error. Where its record is not at hand, it is shown from `rows`. */
void reports_divert(Reports *reports, Lane *lane, const Provenance *place, const Op *op, const Batch *rows, size_t row);
/* Between steps: lists a row that a sink in another system has refused for good. */
bool reports_list_undelivered(Reports *reports, Str table, Str row, Str why, Error *err);
bool error_locate(Error *err, const Provenance *place); /* names the file and line; returns false */

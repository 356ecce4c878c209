/* restatement.h: a replacement that is limited to a period of event time. Outside that, the view keeps its old rows,
 * except for the windows that are still open or may yet be corrected, which are the new job's from now on. */
#pragma once

#include "engine/jobs/view_options.h"

typedef struct {
    bool is_limited;
    size_t column;         /* the view's column that places a row in time */
    Timestamp from, until; /* of that column; the first is included */
    ptrdiff_t closer;      /* the column that tells when its window ends, or -1 if rows are final at once */
    int64_t to_end;        /* what to add to that */
    bool lacks_history;    /* retention has removed some of the old job's input */
    Timestamp whole_from;  /* then only the rows from here on can be made again, by `column` */
    Timestamp closer_from; /* and by `closer` */
} Restatement;

bool restatement_plan(const ViewOptions *options, const Shape *old, const Shape *new, const Zone *zone,
                      Restatement *out, Error *err);
/* Notes that a source has lost rows whose event time was `latest` or earlier, which is TIME_END if that is unknown. */
void restatement_note_loss(Restatement *restatement, const Plan *plan, const Shape *shape, const PlanSource *source,
                           Timestamp latest);
/* `err` says what was lost. If the period needs that, it adds from when a restatement is possible. */
bool restatement_outlives_loss(const Restatement *restatement, const Shape *shape, const Zone *zone, Error *err);
/* Refuses if a window that the new job would take over has lost rows. */
bool restatement_may_take_over(const Restatement *restatement, const Contents *old, const Contents *new, Error *err);
RowTable *restatement_merge(const Restatement *restatement, const Contents *old, const Contents *new);

/* restatement.h: a replacement that is limited to a period of event time. Outside that, the view keeps its old rows,
 * except for the windows that are still open or may yet be corrected, which are the new job's from now on. */
#pragma once

#include "engine/jobs/view_options.h"

typedef struct {
    bool is_limited;
    size_t column;         /* the view's column that places a row in time */
    Timestamp from, until; /* of that column; the first is included */
    Timestamp earliest;    /* event time that a restated row may stem from */
    ptrdiff_t closer;      /* the column that tells when its window ends, or -1 if rows are final at once */
    int64_t to_end;        /* what to add to that */
} Restatement;

bool restatement_plan(const ViewOptions *options, const Shape *old, const Shape *new, const Zone *zone,
                      Restatement *out, Error *err);
RowTable *restatement_merge(const Restatement *restatement, const Contents *old, const Contents *new);

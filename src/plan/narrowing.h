/* narrowing.h: which rows of a source a query cannot need, for key lookups and for passing over spans of time.
 * The reader may skip any row, or none, that breaks a column's bounds, as a NULL does. The plan keeps its filters. */
#pragma once

#include "plan/plan.h"

typedef struct {
    const Column *equal; /* one row of the column's own type, or NULL. Never for a floating or nested type */
    int64_t least, most; /* both included; least > most when no row is needed */
    bool ranged;         /* only in LAYOUT_I64, where `equal` comes with a range of that one value */
} ColumnBounds;

/* Gives the bounds of each column of source->row, for a finished plan whose steps read the clock at `now` or later.
 * *judges_lateness says that skipped rows must still move the watermark, since an operator above waits for it: the
 * reader must then carry the very watermark that they would have given.
 * If it is false and source->watermark is set, skipping can still change the order of ties between partitions. */
ColumnBounds *plan_narrowing(Arena *arena, const Plan *plan, const PlanSource *source, Timestamp now,
                             bool *judges_lateness);
/* The same if only those rows of the result are wanted that have `least` or more in a time column. */
ColumnBounds *plan_narrowing_from(Arena *arena, const Plan *plan, size_t column, Timestamp least,
                                  const PlanSource *source, Timestamp now);

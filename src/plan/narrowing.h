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
 * reader may then skip only whole spans at either end of a partition, and must carry their watermark.
 * If it is false and source->watermark is set, skipping can still change the order of ties between partitions. */
ColumnBounds *plan_narrowing(Arena *arena, const Plan *plan, const PlanSource *source, Timestamp now,
                             bool *judges_lateness);

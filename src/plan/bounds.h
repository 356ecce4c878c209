/* bounds.h: what a condition says of the values of columns. The result may be looser than it, but never tighter. */
#pragma once

#include "plan/narrowing.h"

/* Here a column in LAYOUT_I64 has only its range, and any other only `equal`. */

typedef struct {
    Arena *arena;
    const Zone *zone;
    Timestamp now; /* the clock reads this or more */
} BoundsContext;

static inline ColumnBounds bounds_range(int64_t least, int64_t most) { return (ColumnBounds){NULL, least, most, true}; }
/* Moves each end of a range of times outwards by so much; an open end stays open. */
ColumnBounds bounds_widened(ColumnBounds range, int64_t below, int64_t above);
/* For times that cross between a zone's wall clock and UTC. */
ColumnBounds bounds_in_any_offset(ColumnBounds range, const Zone *zone);
void bounds_tighten(ColumnBounds *bounds, ColumnBounds by); /* to what both allow */
void bounds_loosen(ColumnBounds *bounds, ColumnBounds by);  /* to what either allows */

/* Both tighten the `columns` of the row that the expression reads. */
void bounds_of_value(const BoundsContext *context, const Expr *value, ColumnBounds bounds, ColumnBounds *columns);
void bounds_of_condition(const BoundsContext *context, const Expr *condition, ColumnBounds *columns);

/* shape.h: all that a reader must know of a materialized view's rows, and the records that change them. */
#pragma once

#include <stdatomic.h>

#include "format/change.h"
#include "log/record_batch.h"
#include "plan/plan.h"
#include "state/row_table.h"

/* It never changes once made, and any thread may hold it. */
typedef struct {
    atomic_size_t holders;
    Arena arena;
    Str stored;
    RowShape rows;
    PlanView view;
} Shape;

Str shape_encode(Arena *arena, const Plan *plan); /* of a plan into a view */
Shape *shape_new(Str stored);                     /* NULL if that makes no sense */
Shape *shape_hold(Shape *shape);
void shape_release(Shape *shape);
bool rows_match(const Type *a, const Type *b);          /* in names and types */
bool shapes_share_rows(const Shape *a, const Shape *b); /* in columns and key, so that one table can follow the other */

/* A view's changes are records whose values are one of:
 *
 *     op:u8  [watermark:signed]  row        the op is a ChangeOp; the watermark is the row's own, if the shape is timed
 *     4      watermark:signed               a mark: the view now reflects whole commits of its inputs */
void change_put(Buf *out, const Shape *shape, ChangeOp op, Timestamp watermark, Str row);
void mark_put(Buf *out, Timestamp watermark);
bool mark_read(Str value, Timestamp *watermark); /* false for a change */

typedef struct {
    Batch rows; /* with offsets, and with weights and watermarks as the shape has them */
    ChangeOp *ops;
} Changes;

Changes changes_decode(Arena *arena, const Shape *shape, const LogRecord records[], size_t count);

/* volatile.h: NOW, RAND and their like over rows that may be taken back. Evaluated again, they would make a retraction
 * differ from its row. */
#pragma once

#include "plan/plan.h"

/* One that `expr` depends on, or NULL. `below` has those that the input's columns depend on, or is NULL. */
const Expr *volatile_call(const Expr *expr, const Expr *const below[]);
bool node_is_volatile(const PlanNode *node); /* a projection, filter or scan that calls such a function */

/* Refuses every such call, except in the projections at the top of the plan. For each of the root's columns,
 * `calls` gets the one of those that it depends on, or NULL. */
bool find_volatile_columns(Arena *arena, const PlanNode *root, const Expr ***calls, Error *err);
bool refuse_volatile(const Expr *call, Error *err);

/* outline.h: what a sleeping job keeps in place of its plan, which is most of its memory. An outline has no nodes and
 * no expressions. It has the plan's `trigger_interval` and its sources, each with what it `read`s and with a
 * `watermark` that only says whether it has one. Their tables have `name`, `stored` and `home`. Its `sink`, and that of
 * each `next`, has only a `home`, if it is a table. */
#pragma once

#include "engine/catalog/binding.h"

/* Not if it took a secret or a library from outside, which may have changed since. */
bool plan_can_be_made_again(const Binding *binding);
/* It holds the same feeds, and has the references without their texts and entries. It cannot plan. */
Binding *binding_outline(const Binding *binding);
const Plan *plan_outline(Binding *outline, const Plan *plan); /* whose sources are all the server's own */
static inline bool plan_is_outline(const Plan *plan) { return !plan->root; }

/* The same source in another plan of one job, or in its outline. */
const PlanSource *plan_counterpart(const Plan *from, const PlanSource *source, const Plan *to);

/* removed.h: which of a view's rows would be the same if retention had removed nothing from one of its tables. */
#pragma once

#include "plan/plan.h"

/* With the hub's lock. No record that retention has removed from the partition had a later event time than this, nor
 * proposed a later watermark. TIME_END if that is not known. */
Timestamp removed_latest(const PlanSource *source, const Zone *zone, uint32_t partition);

/* The least value of a time column of the view from which on its rows owe nothing to the source's rows up to `latest`.
 * TIME_BEGINNING if none does, and TIME_END if any may. */
Timestamp removed_spares_from(const Plan *view, size_t column, const PlanSource *source, Timestamp latest);

/* starts.h: where a new job or a query begins in each topic, as 'scan.startup.mode' says. It needs the hub's lock. */
#pragma once

#include "engine/catalog/binding.h"

/* Sets an offset for each partition. The table's own options, and its hints, go before `usual`, which may be NULL.
 * `mode` is then the StartMode that it went by, or -1 if none was given. */
bool start_find(const PlanTable *table, const Settings *usual, int64_t offsets[], int *mode, Error *err);
/* For each of the plan's sources. */
bool starts_find(Arena *arena, const Plan *plan, const Settings *usual, Definition *into, Error *err);

/* These keep what EXPLAIN ROW must know of a job's past. */
void starts_note_lists(const Database *database, Definition *into); /* it lists rows from now on */
void starts_note_judging(Runner *shadow);                           /* it has taken in the rows that were late */
void starts_note_takeover(const Runner *shadow, Definition *into);

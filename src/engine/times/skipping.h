/* skipping.h: which records of a topic a query can pass over, and still give the rows that it would have given. */
#pragma once

#include "engine/jobs/tap.h"

/* Sets the `skips` of a tap that has `bounds`, and has been aimed. It may read records, so it is for the query's own
 * thread, without the lock. */
bool tap_find_skips(Tap *tap, Arena *arena, const Zone *zone, Error *err);

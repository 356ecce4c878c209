/* meaning.h: how one reading of a table's topic gets its event times, and so whether a time index speaks of them. */
#pragma once

#include "engine/times/time_index.h"

typedef struct {
    size_t column;   /* of the source's row */
    Meaning meaning; /* its watermark is 0 if the source has none */
    int64_t drift;   /* how far the times and watermarks may be from the index's, which are read in UTC */
} Timekeeping;

enum { ZONE_DRIFT_HOURS = 24 }; /* more than any zone's offset */

/* False unless the source reads the event time of a topic that only appends, and the record alone decides that time. */
bool timekeeping_of(const PlanSource *source, const Zone *zone, Timekeeping *out);

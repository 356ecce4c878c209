/* gauge.h: reads records of a table's topic just as a job with the same source would, for their rows or only their
 * times. One thread at a time uses it, and it takes the hub's lock for itself. */
#pragma once

#include "engine/jobs/host.h"
#include "engine/times/time_index.h"
#include "job/intake.h"

/* It must stay where it was opened. */
typedef struct {
    Arena arena, scratch;
    Tap tap;
    Host host;
    Reader reader;
    Runtime runtime;
    Op scan;
    size_t column;
    bool rejected;
} Gauge;

/* To be measured, the source must have a watermark, and its event time in `column`. Call gauge_close even on failure.
 */
bool gauge_open(Gauge *gauge, const PlanSource *source, const Zone *zone, size_t column, Error *err);
void gauge_close(Gauge *gauge);
/* Reads about `bytes` from `from` on, and no further than `until`. The piece is good until the next read. */
bool gauge_read(Gauge *gauge, uint32_t partition, int64_t from, int64_t until, size_t bytes, Piece *piece, Error *err);
bool gauge_measure(Gauge *gauge, uint32_t partition, int64_t from, int64_t until, size_t bytes, TimeSpan *out,
                   Error *err);

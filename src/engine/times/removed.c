/* removed.c: asks which event times a query for the view's later rows would have to read. So a session, an OVER or a
 * join that may reach back any distance is never taken to be whole. */
#include "engine/times/removed.h"

#include "engine/catalog/binding.h"
#include "engine/times/meaning.h"
#include "plan/narrowing.h"

Timestamp removed_latest(const PlanSource *source, const Zone *zone, uint32_t partition) {
    const Reference *table = reference_of(source->table);
    Timekeeping timekeeping;
    if (!source->watermark || !timekeeping_of(source, zone, &timekeeping)) return TIME_END;
    Arena scratch = {0};
    TimeIndex index = time_index_load(&scratch, table->feed->hub->log, table->use.id, partition);
    Timestamp latest = time_index_latest_before(&index, topic_extent(table->feed->topic, partition).start);
    arena_free(&scratch);
    return index.meaning.time == timekeeping.meaning.time ? MIN(latest + timekeeping.drift, TIME_END) : TIME_END;
}

static bool reads_only_after(const Plan *view, size_t column, Timestamp from, const PlanSource *source, size_t time,
                             Timestamp latest) {
    Arena scratch = {0};
    ColumnBounds read = plan_narrowing_from(&scratch, view, column, from, source, clock_now())[time];
    arena_free(&scratch);
    return read.ranged && read.least > latest;
}

Timestamp removed_spares_from(const Plan *view, size_t column, const PlanSource *source, Timestamp latest) {
    Timekeeping timekeeping;
    if (latest >= TIMESTAMP_MAX || !timekeeping_of(source, view->zone, &timekeeping)) return TIME_END;
    size_t past;
    BISECT(past, (size_t)(TIMESTAMP_MAX - TIMESTAMP_MIN),
           reads_only_after(view, column, TIMESTAMP_MIN + (int64_t)past, source, timekeeping.column, latest));
    Timestamp from = TIMESTAMP_MIN + (int64_t)past;
    return from == TIMESTAMP_MIN ? TIME_BEGINNING : from == TIMESTAMP_MAX ? TIME_END : from;
}

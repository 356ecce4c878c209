/* skipping.c: the rows that are read must have the watermarks that a full scan gives them.
 * The index cannot promise that alone: a record that it took may be one that the query rejects for another column, and
 * such a record moves no watermark. So for each run of unwanted spans the query reads the one record that proposes the
 * most, and passes over only the spans that cannot propose more than that really does. */
#include "engine/times/skipping.h"

#include "engine/times/gauge.h"
#include "engine/times/meaning.h"

enum { MOST_WITNESSES = 4 }; /* to try, for one run */

typedef struct {
    Tap *tap;
    Arena *arena;
    Timekeeping timekeeping;
    ColumnBounds wanted;
    Gauge gauge; /* open if the query has a watermark */
    uint32_t partition;
    Skip *last;
} Search;

static bool is_unwanted(const Search *search, const TimeSpan *span) {
    int64_t drift = search->timekeeping.drift;
    return !span->flawed &&
           (search->wanted.least > search->wanted.most || span->greatest + drift < search->wanted.least ||
            span->least - drift > search->wanted.most);
}

static const TimeSpan *best_witness_below(const Search *search, const TimeSpan *first, const TimeSpan *end,
                                          Timestamp ceiling) {
    const TimeSpan *best = NULL;
    for (const TimeSpan *span = first; span < end; span++) {
        bool is_read = span->witness >= search->tap->next[search->partition] &&
                       span->witness < search->tap->limit[search->partition];
        if (is_read && span->watermark < ceiling && (!best || span->watermark >= best->watermark)) best = span;
    }
    return best;
}

/* Gives a record of the run, with the watermark that it proposes to this query. */
static bool hear_witness(Search *search, const TimeSpan *first, const TimeSpan *end, TimeSpan *heard, Error *err) {
    *heard = span_empty(-1, -1);
    Timestamp ceiling = TIME_END;
    for (int tries = 0; tries < MOST_WITNESSES && heard->watermark == TIME_BEGINNING; tries++) {
        const TimeSpan *span = best_witness_below(search, first, end, ceiling);
        if (!span) break;
        if (!gauge_measure(&search->gauge, search->partition, span->witness, span->witness + 1, 1, heard, err))
            return false;
        ceiling = span->watermark;
    }
    return true;
}

static void add_skip(Search *search, const TimeSpan *span, Timestamp watermark) {
    Skip *last = search->last;
    if (!last || last->end != span->start) {
        search->last = ARENA_NEW(search->arena, Skip);
        *search->last = (Skip){span->start, .watermark = TIME_BEGINNING};
        *(last ? &last->next : &search->tap->skips[search->partition]) = search->last;
    }
    search->last->end = span->end;
    search->last->watermark = MAX(search->last->watermark, watermark);
}

static bool skip_run(Search *search, const TimeSpan *first, const TimeSpan *end, Error *err) {
    bool timed = search->tap->plan->watermark;
    TimeSpan heard = span_empty(-1, -1);
    if (timed && !hear_witness(search, first, end, &heard, err)) return false;
    for (const TimeSpan *span = first; span < end; span++)
        if (!timed || span->watermark + search->timekeeping.drift <= heard.watermark)
            add_skip(search, span, span->witness == heard.start ? heard.watermark : TIME_BEGINNING);
    return true;
}

static bool search_partition(Search *search, Arena *scratch, Error *err) {
    const Tap *tap = search->tap;
    Hub *hub = tap->feed->hub;
    hub_lock(hub);
    TimeIndex index = time_index_load(scratch, hub->log, reference_of(tap->plan->table)->use.id, search->partition);
    hub_unlock(hub);
    Meaning meaning = search->timekeeping.meaning;
    if (index.meaning.time != meaning.time || (tap->plan->watermark && index.meaning.watermark != meaning.watermark))
        return true;
    const TimeSpan *spans = BUF_ITEMS(&index.spans, TimeSpan);
    size_t count = BUF_COUNT(&index.spans, TimeSpan);
    search->last = NULL;
    for (size_t first = 0, end = 0; first < count; first = ++end) {
        while (end < count && spans[end].end > tap->next[search->partition] && is_unwanted(search, &spans[end])) end++;
        if (end > first && !skip_run(search, &spans[first], &spans[end], err)) return false;
    }
    return true;
}

/* Whether such a query fails must not depend on how far the index has got. */
static bool fails_on_bad_rows(const PlanTable *table) {
    TablePolicy policy = {0};
    return !options_read(job_table_options, &table->settings, &policy, &(Error){0}) || policy.on_error == ON_ERROR_FAIL;
}

bool tap_find_skips(Tap *tap, Arena *arena, const Zone *zone, Error *err) {
    Search search = {tap, arena};
    if (!tap->bounds || !timekeeping_of(tap->plan, zone, &search.timekeeping)) return true;
    search.wanted = tap->bounds[search.timekeeping.column];
    if (!search.wanted.ranged || fails_on_bad_rows(tap->plan->table)) return true;
    tap->skips = ARENA_ARRAY(arena, Skip *, tap->partition_count);
    Arena scratch = {0};
    bool ok = !tap->plan->watermark || gauge_open(&search.gauge, tap->plan, zone, search.timekeeping.column, err);
    for (; ok && search.partition < tap->partition_count; search.partition++, arena_reset(&scratch))
        ok = search_partition(&search, &scratch, err);
    gauge_close(&search.gauge);
    arena_free(&scratch);
    return ok;
}

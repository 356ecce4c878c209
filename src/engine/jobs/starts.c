/* starts.c: a time is that of the record, which for a row that was inserted is when that was. */
#include "engine/jobs/starts.h"

#include <inttypes.h>

#include "connector/topic.h"
#include "engine/jobs/runner.h"

static bool check_named_offsets(const Feed *feed, const Settings *settings, int64_t offsets[], Error *err) {
    if (!start_offsets_read(settings, offsets, feed->partition_count, err)) return false;
    for (uint32_t i = 0; i < feed->partition_count; i++) {
        Extent extent = topic_extent(feed->topic, i);
        if (offsets[i] < extent.start || offsets[i] > extent.end)
            return error_set(err, ERR_NOT_NOW,
                             "\"%s\", partition %" PRIu32 ", has no offset %" PRId64 ": it holds %" PRId64
                             " up to %" PRId64,
                             excerpt(feed->name).text, i, offsets[i], extent.start, extent.end);
    }
    return true;
}

bool start_find(const PlanTable *table, const Settings *usual, int64_t offsets[], int *mode, Error *err) {
    const Feed *feed = reference_of(table)->feed;
    const Settings *settings =
        usual && !settings_find(&table->settings, "scan.startup.mode") ? usual : &table->settings;
    StartOptions options;
    if (!start_options_read(settings, &options, err)) return false;
    *mode = options.mode;
    for (uint32_t i = 0; i < feed->partition_count; i++) {
        offsets[i] = *mode == START_LATEST ? feed_stable_end(feed, i) : topic_extent(feed->topic, i).start;
        if (*mode == START_AT_TIME && !log_find_time(feed->topic, i, options.millis, &offsets[i], err)) return false;
    }
    return *mode != START_AT_OFFSETS || check_named_offsets(feed, settings, offsets, err);
}

bool starts_find(Arena *arena, const Plan *plan, const Settings *usual, Definition *into, Error *err) {
    into->start_count = plan->source_count;
    into->starts = ARENA_ARRAY(arena, Start, plan->source_count);
    for (size_t i = 0; i < plan->source_count; i++) {
        const PlanTable *table = plan->sources[i]->table;
        if (!table->home || table->view) continue;
        size_t count = reference_of(table)->feed->partition_count;
        into->starts[i] = start_new(arena, reference_of(table)->use.id, count);
        if (!start_find(table, usual, into->starts[i].offsets, &(int){0}, err)) return false;
    }
    return true;
}

void starts_note_lists(const Database *database, Definition *into) {
    into->late_from = topic_extent(database->lists[LIST_LATE]->topic, 0).end;
    into->rejected_from = topic_extent(database->lists[LIST_REJECTED]->topic, 0).end;
}

static void copy_place(const Runner *runner, size_t source, int64_t offsets[]) {
    EACH_TAP(tap, &runner->host.taps) {
        size_t count = tap->plan == runner->plan->sources[source] ? runner->definition.starts[source].count : 0;
        for (size_t p = 0; p < count; p++) offsets[p] = tap->next[p];
    }
}

void starts_note_judging(Runner *shadow) {
    for (size_t i = 0; i < shadow->definition.start_count; i++)
        copy_place(shadow, i, shadow->definition.starts[i].judged_from);
}

void starts_note_takeover(const Runner *shadow, Definition *into) {
    starts_note_lists(shadow->database, into);
    for (size_t i = 0; i < into->start_count; i++) {
        Start *start = &into->starts[i];
        copy_place(shadow, i, start->listed_from);
        for (size_t p = 0; p < start->count; p++) start->judged_from[p] = shadow->definition.starts[i].judged_from[p];
    }
}

/* lag.c: lag counts only what a job could read, so an open transaction never waits for itself. */
#include "engine/jobs/lag.h"

#include "connector/topic.h"
#include "engine/jobs/runner.h"
#include "sql/parser.h"

static int64_t max_lag_of(const Definition *table) {
    Arena scratch = {0};
    Script script;
    TopicOptions options = {0};
    if (sql_parse_script(&scratch, table->sql, &script, &(Error){0}))
        options_read(topic_options, &script.statements->settings, &options, &(Error){0});
    arena_free(&scratch);
    return options.max_lag;
}

void lag_follow(Database *database, const Object *object) {
    int64_t max_lag = object->definition.has_topic ? max_lag_of(&object->definition) : 0;
    hub_lock(&database->hub);
    if (object->feed) object->feed->max_lag = max_lag;
    database_alert_observers(database);
    hub_unlock(&database->hub);
}

static int64_t lag_of(const Tap *tap) {
    Positions settled = {tap->settled, tap->partition_count};
    int64_t lag = 0;
    for (uint32_t i = 0; i < tap->feed->partition_count; i++)
        lag += MAX(feed_stable_end(tap->feed, i) - position_in(&settled, i), 0);
    return lag;
}

static bool is_too_far_behind(const Runner *runner, const Feed *feed) {
    if (!runner || !runner->shown || runner->stale || runner_is_halted(runner)) return false;
    EACH_TAP(tap, &runner->host.taps) {
        if (tap->feed == feed && lag_of(tap) > feed->max_lag) return true;
    }
    return false;
}

bool lag_holds_back(Database *database, const Feed *feed, Waiter *waiter) {
    if (!feed->max_lag || feed->dropped) return false;
    EACH_OBJECT(object, &database->directory) {
        if (!is_too_far_behind(object->runner, feed)) continue;
        lag_forget(database, waiter);
        BUF_PUSH(&database->observers, Waiter *, waiter);
        return true;
    }
    return false;
}

void lag_forget(Database *database, Waiter *waiter) { pointers_remove(&database->observers, waiter); }

void lag_note_progress(Runner *runner) {
    EACH_TAP(tap, &runner->host.taps) {
        int64_t most = tap->feed->max_lag;
        if (most && lag_of(tap) <= most) database_alert_observers(runner->database);
    }
}

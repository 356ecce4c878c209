/* aim.c: how far a job reads next. One that has a single input, or only tables that clients write, takes all that is
 * there. Any other makes a cut of its own, so that it reads its inputs at a common commit. */
#include "engine/jobs/runner.h"
#include "engine/jobs/starts.h"

bool runner_is_halted(const Runner *runner) {
    return runner->failure || runner->finished || runner->paused || runner->leaving;
}

static bool lists(const Buf *feeds, const Feed *feed) {
    BUF_EACH(const Feed *, each, feeds)
        if (*each == feed) return true;
    return false;
}

Buf feed_lineage(const Feed *feed) {
    Buf feeds = {0};
    BUF_PUSH(&feeds, const Feed *, feed);
    for (size_t i = 0; i < BUF_COUNT(&feeds, const Feed *); i++) {
        const Feed *made = BUF_ITEMS(&feeds, const Feed *)[i];
        BUF_EACH(Runner *, writer, &made->writers)
            EACH_TAP(tap, &(*writer)->host.taps)
                if (!lists(&feeds, tap->feed)) BUF_PUSH(&feeds, const Feed *, tap->feed);
    }
    return feeds;
}

bool feed_stems_from(const Feed *feed, const Feed *origin) {
    Buf feeds = feed_lineage(feed);
    bool stems = lists(&feeds, origin);
    buf_free(&feeds);
    return stems;
}

bool refuse_circle(const Plan *plan, const Feed *written, Error *err) {
    for (size_t i = 0; written && i < plan->source_count; i++) {
        const PlanTable *table = plan->sources[i]->table;
        if (table->home && feed_stems_from(reference_of(table)->feed, written))
            return error_set(err, ERR_UNSUPPORTED,
                             "a job that reads its own results is not supported: \"%s\" is made from \"%s\"",
                             excerpt(table->name).text, excerpt(written->name).text);
    }
    return true;
}

static bool has_cut(const Runner *runner, const Cut *cut) {
    BUF_EACH(Cut *, each, &runner->cuts)
        if (*each == cut) return true;
    return false;
}

static bool wants_seeds(const Runner *runner) { return runner->fresh && !runner->aimed; }

bool runner_take_cut(Runner *runner, Cut *cut) {
    if (runner->leaving ? runner->discarded : runner_is_halted(runner)) return false; /* else its successor will */
    if (has_cut(runner, cut)) return true;
    cut_hold(cut, &runner->waiter);
    BUF_PUSH(&runner->cuts, Cut *, cut);
    hub_alert(&runner->database->hub, &runner->waiter);
    EACH_TAP(tap, &runner->host.taps) cut_add(cut, tap->feed, wants_seeds(runner) && feed_is_view(tap->feed));
    return true;
}

static void pop_cut(Runner *runner, bool passing) {
    Cut *cut = BUF_ITEMS(&runner->cuts, Cut *)[0];
    buf_cut(&runner->cuts, 0, sizeof(Cut *));
    if (cut->wants_figures && runner->head_is_aim && runner->job && !runner->leaving)
        summary_update(&runner->summary, runner->job, &runner->host.taps);
    runner->head_is_aim = false;
    for (size_t i = 0; passing && !runner->shadow && i < runner->output_count; i++) cut_pass(cut, runner->outputs[i]);
    if (cut == runner->stop_at) {
        runner->holding = true;
        runner->stop_at = NULL;
        database_alert_observers(runner->database);
    }
    cut_release(cut, &runner->waiter);
}

void runner_drop_cuts(Runner *runner, bool passing) {
    while (runner->cuts.len) pop_cut(runner, passing);
}

void runner_go_on(Runner *runner) {
    runner->holding = false;
    runner->stop_at = NULL;
    hub_alert(&runner->database->hub, &runner->waiter);
}

static void raise_limits(Tap *tap, const Positions *ends) {
    tap_grow(tap);
    for (size_t i = 0; i < tap->partition_count; i++)
        tap->limit[i] = MAX(tap->limit[i], ends ? position_in(ends, i) : feed_stable_end(tap->feed, (uint32_t)i));
}

static bool refuse_unseeded(Runner *runner, const Feed *feed) {
    Error err;
    error_set(&err, ERR_NOT_NOW, "view \"%s\" has stopped before it had any rows to show", excerpt(feed->name).text);
    error_hint(&err, "Resume that view, and then this job.");
    runner_fail(runner, &err);
    return false;
}

/* A cut that was made for the job that this one replaced may lack some of its inputs. */
static bool aim_at(Runner *runner, const Cut *cut) {
    EACH_TAP(tap, &runner->host.taps) {
        const Mark *mark = cut_mark_of(cut, tap->feed);
        if (mark && mark->awaited) return false;
    }
    EACH_TAP(tap, &runner->host.taps) {
        const Mark *mark = cut_mark_of(cut, tap->feed);
        if (wants_seeds(runner) && feed_is_view(tap->feed)) {
            Version *seed = mark && mark->version ? version_hold(mark->version) : feed_version(tap->feed);
            if (!seed) return refuse_unseeded(runner, tap->feed);
            tap_plant(tap, seed);
            version_release(seed);
        }
        if (mark) raise_limits(tap, &mark->ends);
    }
    runner->head_is_aim = runner->aimed = true;
    return true;
}

static bool has_news(const Runner *runner) {
    EACH_TAP(tap, &runner->host.taps) {
        if (tap->feed->partition_count > tap->partition_count) return true;
        for (uint32_t i = 0; i < tap->partition_count; i++)
            if (feed_stable_end(tap->feed, i) > MAX(tap->limit[i], tap->next[i])) return true;
    }
    return false;
}

bool feed_is_current(const Feed *feed) {
    BUF_EACH(Runner *, writer, &feed->writers) {
        const Runner *runner = *writer;
        if (runner->busy || runner->stale || runner_is_halted(runner) || !runner->shown || !runner->whole ||
            taps_have_more(&runner->host.taps) || has_news(runner))
            return false;
        EACH_TAP(tap, &runner->host.taps) {
            if (tap->feed->reflects >= runner->database->last_insert) continue;
            if (!feed_is_current(tap->feed)) return false;
            tap->feed->reflects = runner->database->last_insert;
        }
    }
    return true;
}

static bool needs_cut(const Runner *runner) {
    bool has_made_input = false;
    EACH_TAP(tap, &runner->host.taps) has_made_input |= tap->feed->writers.len > 0;
    return !runner->aimed || (has_made_input && runner->host.taps.count > 1);
}

/* A micro-batch waits for its time, unless a cut is waiting for it. */
static bool aim_at_news(Runner *runner) {
    Hub *hub = &runner->database->hub;
    if (runner->aimed && !has_news(runner)) return false;
    int64_t interval = runner->plan->trigger_interval;
    Timestamp now = clock_now();
    if (runner->aimed && now < runner->next_batch) {
        runner->due = MIN(runner->due, runner->next_batch);
        return false;
    }
    if (interval) runner->next_batch = (floor_div(now, interval) + 1) * interval;
    if (needs_cut(runner)) {
        Cut *cut = cut_new(hub, NULL);
        runner_take_cut(runner, cut);
        cut_release(cut, NULL);
    } else {
        EACH_TAP(tap, &runner->host.taps) raise_limits(tap, NULL);
    }
    return true;
}

void runner_show(Runner *runner) {
    Hub *hub = &runner->database->hub;
    if (runner->discarded) return; /* its view may be another job's by now */
    if (!runner->shown) database_alert_observers(runner->database);
    runner->shown = true;
    if (!runner->view || runner->shadow) return;
    feed_show(runner->view, &runner->contents);
    hub_alert_all(hub, &runner->view->followers);
}

/* What a job writes behind another's bar is hidden, so it passes no cut and begins no commit until that is lifted.
 * One that has a bar of its own waits for nobody. */
static bool is_barred(const Runner *runner) {
    bool barred = false;
    for (size_t i = 0; i < runner->output_count; i++) {
        if (runner->bars[i].count) return false;
        barred |= runner->outputs[i]->bars.len > 0;
    }
    return barred;
}

/* It reads no more, whatever arrives, and waits only for another system to take its output. */
static bool only_delivers(const Runner *runner) {
    return runner->job && job_has_ended(runner->job) && !job_is_done(runner->job);
}

bool runner_aim(Runner *runner) {
    if (!runner_is_halted(runner) && only_delivers(runner)) {
        runner->aimed = runner->whole = true;
        runner_show(runner);
        runner_drop_cuts(runner, true);
        return false;
    }
    while (!runner_is_halted(runner)) {
        if (runner->aimed && (!runner->whole || taps_have_more(&runner->host.taps))) return true;
        if (runner->aimed && runner->takes_late_rows) { /* it has them all, so one more step lets time go */
            runner->takes_late_rows = runner->whole = false;
            starts_note_judging(runner);
            return true;
        }
        if (runner->aimed && !runner->shown) runner_show(runner);
        if (is_barred(runner)) break;
        if (runner->head_is_aim) pop_cut(runner, true);
        if (runner->holding || runner->stale || runner->pausing) break;
        runner->aimed_at = clock_elapsed();
        if (!(runner->cuts.len ? aim_at(runner, BUF_ITEMS(&runner->cuts, Cut *)[0]) : aim_at_news(runner))) break;
    }
    return false;
}

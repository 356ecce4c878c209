/* vantage.c: chooses between a cut and the feeds as they stand, and says what is amiss with a view. */
#include "engine/statements/vantage.h"

#include "column/time_text.h"
#include "engine/jobs/runner.h"
#include "engine/statements/unseen.h"

enum { LAG_MICROS = 10 * MICROS_PER_SECOND };

static Runner *runner_of(const Feed *view) { return view->writers.len ? BUF_ITEMS(&view->writers, Runner *)[0] : NULL; }

static bool has_own_commits(const Session *session, const Feed *feed) {
    return !feed->dropped && (!feed_is_view(feed) || feed_contents(feed)) && feed->reflects >= session->wrote;
}

/* Waiting for a micro-batch would hurry it. */
bool session_may_read_at_once(Session *session, Feed *feed) {
    if (unseen_find(session, &feed, 1)) return false;
    uint64_t last = session->database->last_insert;
    if (feed->reflects < last && feed_is_current(feed)) feed->reflects = last;
    if (!has_own_commits(session, feed)) return false;
    const Runner *runner = runner_of(feed);
    return feed->reflects >= last || !session->settings.limits.catch_up ||
           (runner && runner->plan && runner->plan->trigger_interval) || clock_now() < feed->lags_until;
}

static void take_as_they_stand(Vantage *vantage) {
    cut_release(vantage->cut, &vantage->run->waiter);
    vantage->cut = cut_new(&vantage->run->database->hub, &vantage->run->waiter);
    vantage->gives_up_at = TIME_NEVER;
    for (size_t i = 0; i < vantage->feed_count; i++)
        cut_add_as_it_stands(vantage->cut, vantage->feeds[i], vantage->pins_rows);
}

static Timestamp end_of_patience(const Session *session) { return clock_now() + session->settings.limits.catch_up; }

void vantage_open(Vantage *vantage, Run *run, Feed *const feeds[], size_t count, bool pins_rows) {
    *vantage = (Vantage){run, NULL, feeds, count, pins_rows, unseen_find(run->session, feeds, count), TIME_NEVER};
    if (vantage->held) {
        BUF_PUSH(&feed_hold(vantage->held)->followers, Waiter *, &run->waiter);
        vantage->cut = cut_new(&run->database->hub, &run->waiter);
        return;
    }
    Feed *only = count ? feeds[0] : NULL;
    for (size_t i = 1; i < count; i++) only = feeds[i] == only ? only : NULL;
    if (only && session_may_read_at_once(run->session, only)) {
        take_as_they_stand(vantage);
        return;
    }
    if (only && has_own_commits(run->session, only)) vantage->gives_up_at = end_of_patience(run->session);
    vantage->cut = cut_new(&run->database->hub, &run->waiter);
    for (size_t i = 0; i < count; i++) cut_add(vantage->cut, feeds[i], pins_rows && feed_is_view(feeds[i]));
}

void vantage_open_on_jobs(Vantage *vantage, Run *run) {
    *vantage = (Vantage){run, cut_new(&run->database->hub, &run->waiter), .gives_up_at = end_of_patience(run->session)};
    vantage->cut->wants_figures = true;
    EACH_OBJECT(object, &run->database->directory) {
        for (size_t i = 0; object->runner && i < object->runner->output_count; i++)
            cut_add(vantage->cut, object->runner->outputs[i], false);
    }
}

static RunState refuse_rowless(const Feed *view, Error *err) {
    const Runner *runner = runner_of(view);
    if (runner && runner->failure) {
        error_set(err, ERR_NOT_NOW, "view \"%s\" has no rows to show, since its job has failed: %s",
                  excerpt(view->name).text, runner->failure->message);
        error_hint(err, "Mend the cause and RESUME it, or correct it with CREATE OR REPLACE.");
    } else {
        error_set(err, ERR_NOT_NOW, "view \"%s\" has no rows to show, since it was paused before it had caught up",
                  excerpt(view->name).text);
        error_hint(err, "RESUME it.");
    }
    return RUN_FAILED;
}

RunState vantage_reach(Vantage *vantage, Error *err) {
    Run *run = vantage->run;
    if (vantage->held) {
        vantage_close(vantage);
        vantage_open(vantage, run, vantage->feeds, vantage->feed_count, vantage->pins_rows);
        if (vantage->held) return RUN_WAITING;
    }
    if (!cut_is_complete(vantage->cut) && clock_now() >= vantage->gives_up_at) {
        if (vantage->feed_count) vantage->feeds[0]->lags_until = clock_now() + LAG_MICROS;
        take_as_they_stand(vantage);
    }
    run->wake_at = vantage->gives_up_at;
    if (!cut_is_complete(vantage->cut)) return RUN_WAITING;
    uint64_t commit = 0;
    for (size_t i = 0; i < vantage->feed_count; i++) {
        const Feed *feed = vantage->feeds[i];
        const Mark *mark = cut_mark_of(vantage->cut, feed);
        if (feed->dropped && !feed_refuse_dropped(feed, err)) return RUN_FAILED;
        if (feed_is_view(feed) && !(vantage->pins_rows ? mark->version != NULL : feed_contents(feed) != NULL))
            return refuse_rowless(feed, err);
        commit = MAX(commit, mark->commit);
    }
    run->wake_at = TIME_NEVER;
    return run_await_sync(run, commit, err);
}

void vantage_close(Vantage *vantage) {
    if (vantage->cut) cut_release(vantage->cut, &vantage->run->waiter);
    if (vantage->held) pointers_remove(&vantage->held->followers, &vantage->run->waiter);
    feed_release(vantage->held);
    vantage->cut = NULL;
    vantage->held = NULL;
}

/* Of the nearest job on the way to the feed that has stopped. */
static bool describe_halt(const Feed *feed, Buf *out) {
    const Runner *halted = NULL;
    Buf lineage = feed_lineage(feed);
    BUF_EACH(const Feed *, each, &lineage)
        BUF_EACH(Runner *, writer, &(*each)->writers)
            if (!halted && ((*writer)->failure || (*writer)->paused)) halted = *writer;
    buf_free(&lineage);
    if (halted)
        buf_printf(out, "These rows may be out of date, since job \"%s\" %s%s.", excerpt(halted->definition.name).text,
                   halted->failure ? "has failed: " : "is paused", halted->failure ? halted->failure->message : "");
    return halted != NULL;
}

static void describe_open_windows(const Feed *view, Buf *out) {
    Runner *runner = runner_of(view);
    if (!view->idle || !runner || runner->busy) return;
    const Summary *summary = runner_summary(runner);
    Timestamp due = summary_window_due(summary);
    if (summary->on_clock || !timestamp_in_range(due)) return;
    buf_printf(out, "View \"%s\" has open windows, and its input is idle. The next closes when the watermark reaches ",
               excerpt(view->name).text);
    write_timestamp(due, ' ', 3, out);
    buf_puts(out, "; see weir.watermarks. With 'idle-advance' = 'true' on its table, the clock would close it.");
}

void vantage_give_notices(const Session *session, const Feed *feed, bool of_windows) {
    Buf sentence = {0};
    hub_lock(feed->hub);
    bool halted = describe_halt(feed, &sentence);
    if (!halted && of_windows && feed_is_view(feed)) describe_open_windows(feed, &sentence);
    hub_unlock(feed->hub);
    if (sentence.len) session_notice(session, halted, "%s", buf_cstr(&sentence));
    buf_free(&sentence);
}

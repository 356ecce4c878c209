/* run.c: what all runs share: waking the session, the time limit, and ending. */
#include "engine/statements/session_parts.h"

static void close_run(Run *run) {
    Database *database = run->database;
    if (run->type->close && !run->type->close(run)) {
        database->orphan_count++;
        return;
    }
    hub_lock(&database->hub);
    hub_forget(&database->hub, &run->waiter);
    hub_unlock(&database->hub);
    arena_free(&run->arena);
    free(run);
}

static void act(Waiter *waiter) {
    Run *run = OWNER_OF(waiter, Run, waiter);
    if (run->session) {
        run->session->config.ready(run->session->config.context);
    } else {
        run->database->orphan_count--;
        close_run(run);
    }
}

void *run_new(Session *session, const RunType *type, const char *command, size_t size) {
    Run *run = mem_zalloc(size);
    *run = (Run){type, session->database, session, {act}, .summary = {command}};
    return run;
}

void run_free(Run *run) {
    if (!run) return;
    if (!run->done && run->type->cancel) run->type->cancel(run);
    run->session = NULL;
    close_run(run);
}

bool run_always_cancels(Run *run UNUSED) { return true; }

void run_cancel(Run *run) {
    run->cancelled |= !run->done && run->type->cancel && run->type->cancel(run);
    hub_lock(&run->database->hub);
    hub_alert(&run->database->hub, &run->waiter);
    hub_unlock(&run->database->hub);
}

RunSummary run_summary(const Run *run) { return run->summary; }

/* Only the time for which the client is kept waiting counts, so that a cursor may stay open. */
static bool is_out_of_time(Run *run) {
    if (!run->timeout || !run->waiting_since) return false;
    run->waited += clock_elapsed() - run->waiting_since;
    run->waiting_since = 0;
    return run->waited >= run->timeout && run->type->cancel(run);
}

static void set_alarm(Run *run) {
    if (run->timeout) {
        run->waiting_since = clock_elapsed();
        run->wake_at = MIN(run->wake_at, clock_now() + MAX(run->timeout - run->waited, MICROS_PER_MILLI));
    }
    if (run->wake_at == TIME_NEVER) return;
    hub_lock(&run->database->hub);
    hub_alert_at(&run->database->hub, &run->waiter, run->wake_at);
    hub_unlock(&run->database->hub);
}

RunState run_next(Run *run, size_t most, Batch *rows, Error *err) {
    if (run->done) return RUN_DONE;
    if (run->cancelled) {
        error_set(err, ERR_CANCELLED, "the statement was cancelled");
        return RUN_FAILED;
    }
    if (is_out_of_time(run)) {
        error_set(err, ERR_CANCELLED, "the query was cancelled, since it took longer than its timeout of %g s",
                  (double)run->timeout / MICROS_PER_SECOND);
        error_hint(err, "Narrow the query, or raise the limit with SET 'query.timeout' = '1 h'.");
        return RUN_FAILED;
    }
    run->wake_at = TIME_NEVER;
    RunState state = run->type->next(run, most, rows, err);
    if (state == RUN_ROWS) run->summary.rows += rows->len;
    if (state == RUN_WAITING) set_alarm(run);
    run->done = state == RUN_DONE;
    return state;
}

RunState run_await_sync(Run *run, uint64_t commit, Error *err) {
    Hub *hub = &run->database->hub;
    if (commit <= log_synced(hub->log)) return RUN_DONE;
    if (!hub->failure.code) return hub_is_synced(hub, commit, &run->waiter) ? RUN_DONE : RUN_WAITING;
    *err = hub->failure;
    return RUN_FAILED;
}

RunState rows_give(const Batch *all, size_t *given, size_t most, Arena *scratch, Batch *rows) {
    size_t count = MIN(most, all->len - *given);
    if (!count) return RUN_DONE;
    *rows = count == all->len ? *all : batch_slice(scratch, all, *given, count);
    *given += count;
    return RUN_ROWS;
}

static RunState reply_next(Run *run, size_t most, Batch *rows, Error *err) {
    Reply *self = (Reply *)run;
    if (self->commit) {
        hub_lock(&run->database->hub);
        RunState state = run_await_sync(run, self->commit, err);
        hub_unlock(&run->database->hub);
        if (state != RUN_DONE) return state;
        self->commit = 0;
    }
    return rows_give(&self->rows, &self->given, most, &run->arena, rows);
}

Reply *reply_new(Session *session, const char *command, uint64_t commit) {
    static const RunType type = {reply_next};
    Reply *self = run_new(session, &type, command, sizeof *self);
    self->commit = commit;
    return self;
}

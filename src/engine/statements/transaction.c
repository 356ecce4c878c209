/* transaction.c: the rows that a session holds, and their commit. A large one is written by a worker. */
#include "engine/jobs/runner.h"
#include "engine/statements/session_parts.h"

void session_begin(Session *session) { session->in_transaction = true; }

void session_note_commit(Session *session, uint64_t commit) {
    session->wrote = MAX(session->wrote, commit);
    session->database->last_insert = MAX(session->database->last_insert, commit);
}

/* With the lock. */
static uint64_t commit_rows(Hub *hub, const Staged *rows, Setting note, Error *err) {
    LogWrite *write = log_begin(hub->log);
    if (note.key.len) log_put(write, note.key, note.value);
    uint64_t commit = staged_commit(rows, hub, write, err);
    hub_note_commit(hub, commit, true);
    return commit;
}

static bool holds_origin_of(const Session *session, const Feed *feed) {
    BUF_EACH(Lot, lot, &session->held.lots)
        if (!feed || feed_stems_from(feed, lot->feed)) return true;
    return false;
}

bool session_commit_early(Session *session, const Feed *feed, Error *err) {
    Hub *hub = &session->database->hub;
    if (!session->held.lots.len) return true;
    hub_lock(hub);
    bool is_due = holds_origin_of(session, feed);
    uint64_t commit = is_due ? commit_rows(hub, &session->held, (Setting){0}, err) : 0;
    hub_unlock(hub);
    if (!commit) return !is_due;
    staged_clear(&session->held);
    session_note_commit(session, commit);
    if (session->in_transaction && !session->committed_early)
        session_notice(session, true, "The rows inserted so far have been committed, since this statement %s.",
                       feed ? "reads them" : "must come after them");
    session->committed_early = true;
    return true;
}

bool session_rollback(Session *session, Error *err) {
    bool is_too_late = session->committed_early;
    staged_clear(&session->held);
    session->in_transaction = session->committed_early = false;
    if (!is_too_late) return true;
    error_set(err, ERR_NOT_NOW,
              "some of the transaction's rows cannot be rolled back, since they were committed early");
    return error_hint(err, "A statement that reads a transaction's rows, or changes the catalog, commits them.");
}

typedef struct {
    Run run;
    Task task;
    Staged rows;
    Setting note;
    bool working; /* under the lock, as are the next two until it is false */
    uint64_t commit;
    Error failure;
} Committing;

static void commit_on_worker(Task *task) {
    Committing *self = OWNER_OF(task, Committing, task);
    Hub *hub = &self->run.database->hub;
    hub_lock(hub);
    self->commit = commit_rows(hub, &self->rows, self->note, &self->failure);
    self->working = false;
    hub_alert(hub, &self->run.waiter);
    hub_unlock(hub);
}

static RunState committing_next(Run *run, size_t most UNUSED, Batch *rows UNUSED, Error *err) {
    Committing *self = (Committing *)run;
    hub_lock(&run->database->hub);
    RunState state = self->working ? RUN_WAITING : self->commit ? run_await_sync(run, self->commit, err) : RUN_FAILED;
    if (!self->working && !self->commit) *err = self->failure;
    if (!self->working) session_note_commit(run->session, self->commit);
    hub_unlock(&run->database->hub);
    return state;
}

static bool committing_close(Run *run) {
    Committing *self = (Committing *)run;
    hub_lock(&run->database->hub);
    bool working = self->working;
    hub_unlock(&run->database->hub);
    if (!working) staged_clear(&self->rows);
    return !working;
}

Run *session_commit(Session *session) {
    static const RunType type = {committing_next, NULL, committing_close};
    bool owes_sync = session->committed_early;
    session->in_transaction = session->committed_early = false;
    if (!session->held.lots.len && !session->note.key.len)
        return owes_sync ? &reply_new(session, "COMMIT", session->wrote)->run : NULL;
    Hub *hub = &session->database->hub;
    Committing *self = run_new(session, &type, "COMMIT", sizeof *self);
    self->rows = session->held;
    self->note = session->note;
    session->held = (Staged){0};
    session->note = (Setting){0};
    hub_lock(hub);
    bool is_quick = staged_is_quick(&self->rows);
    if (is_quick) self->commit = commit_rows(hub, &self->rows, self->note, &self->failure);
    self->working = !is_quick;
    hub_unlock(hub);
    self->task.run = commit_on_worker;
    if (!is_quick) crew_give(hub->live.crew, &self->task);
    return &self->run;
}

/* transaction.c: the rows that a session holds, and their commit. A large one is written by a worker. */
#include "engine/jobs/lag.h"
#include "engine/jobs/runner.h"
#include "engine/statements/unseen.h"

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
    if (commit) unseen_note(session, &session->held);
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
    bool is_held; /* by a table's 'max-lag' */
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

static void try_to_commit(Committing *self) {
    Database *database = self->run.database;
    Hub *hub = &database->hub;
    hub_lock(hub);
    self->is_held = false;
    BUF_EACH(Lot, lot, &self->rows.lots)
        self->is_held = self->is_held || lag_holds_back(database, lot->feed, &self->run.waiter);
    if (!self->is_held) lag_forget(database, &self->run.waiter);
    bool is_large = self->working = !self->is_held && !staged_is_quick(&self->rows);
    if (!self->is_held && !is_large) self->commit = commit_rows(hub, &self->rows, self->note, &self->failure);
    hub_unlock(hub);
    if (is_large) crew_give(hub->live.crew, &self->task);
}

static RunState committing_next(Run *run, size_t most UNUSED, Batch *rows UNUSED, Error *err) {
    Committing *self = (Committing *)run;
    if (self->is_held) try_to_commit(self);
    hub_lock(&run->database->hub);
    bool waits = self->is_held || self->working;
    RunState state = waits ? RUN_WAITING : self->commit ? run_await_sync(run, self->commit, err) : RUN_FAILED;
    if (!waits && !self->commit) *err = self->failure;
    if (!waits && self->commit > run->session->wrote) unseen_note(run->session, &self->rows);
    if (!waits) session_note_commit(run->session, self->commit);
    hub_unlock(&run->database->hub);
    return state;
}

static bool committing_cancel(Run *run) { return ((Committing *)run)->is_held; }

static bool committing_close(Run *run) {
    Committing *self = (Committing *)run;
    hub_lock(&run->database->hub);
    bool working = self->working;
    lag_forget(run->database, &run->waiter);
    hub_unlock(&run->database->hub);
    if (!working) staged_clear(&self->rows);
    return !working;
}

Run *session_commit(Session *session) {
    static const RunType type = {committing_next, committing_cancel, committing_close};
    bool owes_sync = session->committed_early;
    session->in_transaction = session->committed_early = false;
    if (!session->held.lots.len && !session->note.key.len)
        return owes_sync ? &reply_new(session, "COMMIT", session->wrote)->run : NULL;
    Committing *self = run_new(session, &type, "COMMIT", sizeof *self);
    self->rows = session->held;
    self->note = session->note;
    session->held = (Staged){0};
    session->note = (Setting){0};
    self->task.run = commit_on_worker;
    try_to_commit(self);
    return &self->run;
}

/* transaction.c: how a transaction ends, and the rule that no reply acknowledges rows before they are synced. */
#include "protocol/postgres/connection.h"

bool pg_check_transaction(PgConnection *c, const PgStatement *statement) {
    PgCommandKind kind = statement->command.kind;
    return c->status != 'E' || kind == PG_COMMIT || kind == PG_ROLLBACK || kind == PG_EMPTY ||
           pg_fail(&c->failure, "25P02",
                   "current transaction is aborted, commands ignored until end of transaction block");
}

void pg_withhold(PgConnection *c) {
    if (c->status == 'I') c->out = &c->withheld;
}

void pg_release(PgConnection *c) {
    if (!pg_is_withholding(c)) return;
    c->out = &c->peer->out;
    buf_put(c->out, buf_str(&c->withheld));
    c->withheld.len = 0;
    if (c->withheld.capacity > PEER_FULL_BYTES) buf_free(&c->withheld);
}

PgProgress pg_commit_rows(PgConnection *c) {
    if (!c->commit) c->commit = session_commit(c->session);
    if (c->commit) {
        Batch none;
        RunState state = run_next(c->commit, 1, &none, &c->failure.error);
        if (state == RUN_WAITING) return PG_WAITING;
        run_free(c->commit);
        c->commit = NULL;
        if (state == RUN_FAILED) return PG_FAILED;
        if (c->commits_early)
            pg_notice(c, true, "01000", "The rows inserted so far were committed, so that the replies could be sent.");
    }
    pg_release(c);
    return PG_DONE;
}

static void end_transaction(PgConnection *c, bool committed) {
    for (size_t i = 0; committed && i < pg_registry_count(&c->portals); i++) {
        PgPortal *portal = pg_registry_at(&c->portals, i);
        portal->lasts = portal->is_cursor && portal->statement->command.hold;
    }
    pg_portals_close(c, false);
    pg_settings_end_transaction(c->settings, committed);
}

PgProgress pg_commit(PgConnection *c) {
    c->status = 'I'; /* so that a failure is rolled back */
    PgProgress progress = pg_commit_rows(c);
    if (progress == PG_DONE) end_transaction(c, true);
    return progress;
}

static bool roll_back(PgConnection *c, Error *err) {
    c->status = 'I';
    end_transaction(c, false);
    pg_release(c);
    return session_rollback(c->session, err);
}

bool pg_rollback(PgConnection *c) { return roll_back(c, &c->failure.error); }

void pg_abort(PgConnection *c) {
    pg_execution_end(c);
    pg_put_failure(c->out, "ERROR", &c->failure);
    c->failure = (PgFailure){0};
    Error err;
    if (c->status != 'I')
        c->status = 'E';
    else if (!roll_back(c, &err))
        pg_notice(c, true, "01000", err.message);
}

void pg_put_ready(PgConnection *c) {
    assert(!pg_is_withholding(c));
    c->cancelled = false;
    pg_settings_report(c->settings, c->out);
    buf_append(c->out, (char[]){'Z', 0, 0, 0, 5, c->status}, 6);
}

/* router_run.c: a script's note goes into the router's batch, so it lasts if and only if the change does. The line of
 * the audit trail is a commit of its own just before that, so that no crash leaves a change without one. */
#include "engine/statements/router_run.h"

#include "engine/catalog/amendment.h"
#include "engine/statements/router_commands.h"
#include "engine/topics.h"
#include "sql/statement.h"

typedef struct {
    Run run;
    RouterClient client; /* it has joined once the statement is carried out */
    Str sql, object;     /* the second is set if something has changed */
    Receipt receipt;
    uint64_t audit; /* its commit */
} RouterRun;

static bool may(const RouterClient *client, unsigned rights, Str name) {
    const Session *session = OWNER_OF(client, RouterRun, client)->run.session;
    return rights ? session_may(session, rights, name) : session_is_current(session);
}

static void wake(RouterClient *client) {
    Run *run = &OWNER_OF(client, RouterRun, client)->run;
    hub_lock(&run->database->hub);
    hub_alert(&run->database->hub, &run->waiter);
    hub_unlock(&run->database->hub);
}

static bool audit(RouterRun *self, Error *err) {
    if (self->audit || !self->object.data) return true;
    Amendment amendment = {self->run.database};
    amendment_audit(&amendment, &self->run.session->who, self->run.summary.command, self->object, self->sql);
    if (amendment_store(&amendment, err)) session_note_commit(self->run.session, self->audit = amendment.commit);
    amendment_free(&amendment);
    return self->audit || error_prefix(err, "the change is made, but weir.audit could not take it: ");
}

/* On a full disk the audit fails here and is tried again later, since a purge may be what makes room. */
static void note_change(RouterRun *self, const Statement *statement) {
    Session *session = self->run.session;
    Span span = statement->position;
    self->sql = str_slice(self->sql, span.start, span.start + span.len);
    self->object = arena_str(&self->run.arena, statement->name.items->text);
    if (session->note.key.len) router_keep(self->client.router, session->note.key, session->note.value);
    session->note = (Setting){0};
    audit(self, &(Error){0});
}

static bool carry_out(RouterRun *self, Error *err) {
    Session *session = self->run.session;
    Binding *binding = session_bind(session, self->sql, err);
    if (!binding) return false;
    self->run.summary.command = statement_title(binding->statement);
    router_join(session->database->broker.router, &self->client);
    RouterCommand command = {session, &self->client, binding->statement, &binding->arena};
    bool ok = session_commit_early(session, NULL, err) && router_command_apply(&command, err);
    if (ok && !command.is_idle) note_change(self, binding->statement);
    self->receipt = router_receipt(self->client.router); /* also of another's change, which this may have found */
    binding_free(binding);
    return ok;
}

static RunState next(Run *run, size_t most UNUSED, Batch *rows UNUSED, Error *err) {
    RouterRun *self = (RouterRun *)run;
    if (router_has_failed(run->database->broker.router)) {
        error_set(err, ERR_IO, "no more messages can be stored until the server is started again");
        return RUN_FAILED;
    }
    if (!self->client.router && !carry_out(self, err)) return RUN_FAILED;
    if (!router_is_done(&self->client, self->receipt)) return RUN_WAITING;
    if (!audit(self, err)) return RUN_FAILED;
    hub_lock(&run->database->hub);
    RunState state = run_await_sync(run, self->audit, err);
    hub_unlock(&run->database->hub);
    return state;
}

static bool cancel(Run *run) { return !((RouterRun *)run)->client.router; }

static bool leave(Run *run) {
    router_leave(&((RouterRun *)run)->client);
    return true;
}

Run *router_run_start(Session *session, Str sql) {
    static const RunType type = {next, cancel, leave};
    RouterRun *self = run_new(session, &type, "", sizeof *self);
    self->client = (RouterClient){.user = session->who.user, .may = may, .wake = wake};
    self->sql = arena_str(&self->run.arena, sql);
    return &self->run;
}

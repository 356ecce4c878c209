/* execute.c: runs a portal: a statement of the engine's, or a command of the protocol's own. */
#include "column/number_text.h"
#include "protocol/postgres/connection.h"

void pg_execution_start(PgConnection *c, PgPortal *portal, uint64_t limit) {
    c->execution = (PgExecution){.portal = portal, .limit = limit, .tag = portal->statement->command.tag};
}

void pg_execution_end(PgConnection *c) {
    pg_copy_in_close(c->execution.copy_in);
    c->execution.copy_in = NULL;
    c->execution.portal = c->execution.source = NULL;
}

void pg_put_outcome(PgConnection *c) {
    const PgExecution *execution = &c->execution;
    if (execution->suspended || !execution->tag) {
        pg_put_empty(c->out, execution->suspended ? 's' : 'I');
        return;
    }
    size_t at = pg_begin(c->out, 'C');
    buf_puts(c->out, execution->tag);
    if (execution->counts) {
        buf_putc(c->out, ' ');
        write_i64((int64_t)execution->sent, c->out);
    }
    buf_putc(c->out, 0);
    pg_end(c->out, at);
}

static PgProgress counted(PgConnection *c, const char *tag) {
    c->execution.tag = tag;
    c->execution.counts = true;
    return PG_DONE;
}

/* A Query of several statements is a transaction too. */
static bool in_block(const PgConnection *c) { return c->status != 'I' || c->query.pieces.count > 1; }

static bool check_writable(PgConnection *c) {
    return !c->behaviour->read_only ||
           pg_fail(&c->failure, "25006", "cannot change anything in a read-only transaction");
}

static bool fail_cannot_run(PgConnection *c, const PgPortal *portal) {
    return pg_fail(&c->failure, "55000", "portal \"%s\" cannot be run", excerpt(portal->entry.name).text);
}

/* An error's position is of use only if it is in the text that the client has just sent. */
static bool locate(PgConnection *c, const PgPortal *portal) {
    return portal == c->execution.portal && !portal->indirect && !portal->is_cursor &&
           pg_statement_locate(c, portal->statement);
}

static bool start_source(PgConnection *c, PgPortal *source) {
    const PgStatement *statement = source->statement;
    if (source->failed) return fail_cannot_run(c, source);
    if (source->started) return true;
    source->started = true;
    if (statement->shown) {
        source->listed = pg_show(c->settings, &source->arena, statement->command.name);
        return true;
    }
    if (!statement->prepared->row && !statement->command.sets_session && !check_writable(c)) return false;
    source->run = run_start(c->session, statement->prepared, source->parameters, &c->failure.error);
    return source->run || locate(c, source);
}

static bool begin_rows(PgConnection *c, PgPortal *source) {
    PgExecution *execution = &c->execution;
    const PgCommand *command = &execution->portal->statement->command;
    execution->source = source;
    if (!start_source(c, source)) return false;
    if (command->kind != PG_COPY_TO) return true;
    execution->limit = PG_ALL_ROWS;
    execution->copy_out = pg_copy_out_begin(&source->arena, command->copy, source->statement->prepared->row,
                                            &c->behaviour->style, c->out, &c->failure);
    return execution->copy_out;
}

static PgProgress send_from(PgConnection *c, PgPortal *source) {
    const Prepared *prepared = source->statement->prepared;
    if (!c->execution.source) {
        if (prepared && prepared->endless && pg_is_withholding(c)) {
            c->commits_early = true;
            c->peer->wake(c->peer);
            return PG_WAITING;
        }
        if (!begin_rows(c, source)) return PG_FAILED;
    }
    PgProgress progress = pg_send_rows(c);
    if (progress == PG_FAILED) locate(c, source);
    return progress;
}

static PgProgress run_query(PgConnection *c, PgPortal *portal) {
    PgExecution *execution = &c->execution;
    bool gives_rows = pg_source_row(portal);
    PgProgress progress = send_from(c, portal);
    if (progress != PG_DONE || execution->suspended || !portal->run) return progress;
    RunSummary summary = run_summary(portal->run);
    execution->tag = summary.command;
    if (gives_rows) return strcmp(summary.command, "SELECT") == 0 ? counted(c, "SELECT") : PG_DONE;
    pg_settings_follow_session(c->settings);
    pg_withhold(c);
    execution->sent = summary.rows;
    return strcmp(summary.command, "INSERT") == 0 ? counted(c, "INSERT 0") : PG_DONE;
}

static PgProgress fetch(PgConnection *c, PgPortal *portal) {
    PgExecution *execution = &c->execution;
    const PgCommand *command = &portal->statement->command;
    PgPortal *cursor = execution->source;
    if (!cursor) {
        if (!(cursor = pg_portal_find(c, command->name, "cursor"))) return PG_FAILED;
        if (!pg_source_row(cursor)) return pg_outcome(fail_cannot_run(c, cursor));
        if (!pg_check_formats(c, portal)) return PG_FAILED;
        execution->limit = command->kind == PG_MOVE ? portal->allowance : MIN(execution->limit, portal->allowance);
    }
    PgProgress progress = send_from(c, cursor);
    if (progress != PG_DONE) return progress;
    execution->suspended = execution->sent == execution->limit && execution->limit < portal->allowance;
    portal->allowance = execution->suspended ? portal->allowance - execution->sent : 0;
    return counted(c, command->kind == PG_MOVE ? "MOVE" : "FETCH");
}

static PgProgress copy_to(PgConnection *c, PgPortal *portal) {
    PgProgress progress = send_from(c, portal);
    if (progress != PG_DONE) return progress;
    pg_copy_out_end(c->execution.copy_out, c->out);
    return counted(c, "COPY");
}

/* postgres.c hands it the data, and takes `copy_in` away at the end of that. */
static PgProgress copy_from(PgConnection *c, PgPortal *portal) {
    PgExecution *execution = &c->execution;
    if (!portal->started) {
        portal->started = true;
        if (!check_writable(c)) return PG_FAILED;
        execution->copy_in =
            pg_copy_in_open(c->session, portal->statement->command.copy, &c->behaviour->style, c->out, &c->failure);
        if (!execution->copy_in) return pg_outcome(pg_fail_locate(&c->failure, portal->statement->sql, 0));
        c->failure = (PgFailure){0}; /* a call that succeeded may have used it */
        pg_release(c);               /* the client waits for CopyInResponse, as if it had sent Flush */
    }
    if (c->failure.error.code) return PG_FAILED;
    if (execution->copy_in) return PG_WAITING;
    pg_withhold(c);
    return counted(c, "COPY");
}

static bool declare(PgConnection *c, PgPortal *portal) {
    PgStatement *statement = portal->statement;
    const PgCommand *command = &statement->command;
    if (!command->hold && !in_block(c))
        return pg_fail(&c->failure, "25P01", "DECLARE CURSOR can only be used in transaction blocks");
    PgPortal *cursor = pg_portal_new(c, command->name, statement);
    if (!cursor) return false;
    cursor->is_cursor = cursor->started = true;
    if (command->binary) cursor->formats = PG_ALL_BINARY;
    cursor->run = run_start(c->session, statement->prepared, portal->parameters, &c->failure.error);
    if (cursor->run) return true;
    pg_portal_close(c, cursor);
    return locate(c, portal);
}

static bool close_cursors(PgConnection *c, Str name) {
    if (!name.len) {
        pg_portals_close(c, true);
        return true;
    }
    PgPortal *cursor = pg_portal_find(c, name, "cursor");
    if (cursor == c->execution.portal) return pg_fail(&c->failure, "24000", "a portal cannot close itself");
    pg_portal_close(c, cursor);
    return cursor;
}

static bool deallocate(PgConnection *c, Str name) {
    if (name.len && !pg_statement_find(c, name)) return false;
    if (name.len)
        pg_statement_close(c, name);
    else
        pg_statements_close(c, false);
    return true;
}

static bool assign(PgConnection *c, const PgCommand *command) {
    for (size_t i = 0; i < command->assignment_count; i++) {
        const PgAssignment *assignment = &command->assignments[i];
        if (assignment->local && command->kind == PG_SET && !in_block(c))
            pg_notice(c, true, "25P01", "SET LOCAL and SET TRANSACTION can only be used in transaction blocks");
        if (!pg_settings_set(c->settings, assignment->name, assignment->to_default ? NULL : &assignment->value,
                             assignment->local ? PG_SET_LOCAL : PG_SET_SESSION, &c->failure))
            return false;
    }
    return true;
}

static bool discard_all(PgConnection *c) {
    if (in_block(c)) return pg_fail(&c->failure, "25001", "DISCARD ALL cannot run inside a transaction block");
    pg_portals_close(c, true);
    pg_statements_close(c, false);
    pg_settings_reset(c->settings);
    return true;
}

static void open_block(PgConnection *c) {
    session_begin(c->session);
    c->status = 'T';
    pg_release(c); /* inside a block, nothing before COMMIT acknowledges rows */
}

static bool begin(PgConnection *c, const PgCommand *command) {
    if (c->status == 'T') pg_notice(c, true, "25001", "there is already a transaction in progress");
    if (!assign(c, command)) return false;
    if (c->status == 'I') open_block(c);
    return true;
}

static PgProgress end_block(PgConnection *c, PgPortal *portal) {
    const PgCommand *command = &portal->statement->command;
    bool read_only = c->behaviour->read_only;
    if (!portal->started && c->status == 'I') {
        if (command->chain)
            return pg_outcome(pg_fail(&c->failure, "25P01", "AND CHAIN can only be used in transaction blocks"));
        pg_notice(c, true, "25P01", "there is no transaction in progress");
    }
    portal->started = true;
    bool commits = command->kind == PG_COMMIT && c->status != 'E';
    if (!commits) c->execution.tag = "ROLLBACK";
    PgProgress progress = commits ? pg_commit(c) : pg_outcome(pg_rollback(c));
    if (progress != PG_DONE || !command->chain) return progress;
    open_block(c);
    Str mode = read_only ? STR("on") : STR("off");
    return pg_outcome(pg_settings_set(c->settings, STR("transaction_read_only"), &mode, PG_SET_LOCAL, &c->failure));
}

static PgProgress run_command(PgConnection *c, PgPortal *portal) {
    const PgCommand *command = &portal->statement->command;
    if (portal->is_cursor) return run_query(c, portal);
    switch (command->kind) {
    case PG_ENGINE:
    case PG_SHOW: return run_query(c, portal);
    case PG_FETCH:
    case PG_MOVE: return fetch(c, portal);
    case PG_COPY_FROM: return copy_from(c, portal);
    case PG_COPY_TO: return copy_to(c, portal);
    case PG_COMMIT:
    case PG_ROLLBACK: return end_block(c, portal);
    case PG_BEGIN: return pg_outcome(begin(c, command));
    case PG_DECLARE: return pg_outcome(declare(c, portal));
    case PG_CLOSE: return pg_outcome(close_cursors(c, command->name));
    case PG_PREPARE: return pg_outcome(pg_statement_prepare(c, portal->statement));
    case PG_DEALLOCATE: return pg_outcome(deallocate(c, command->name));
    case PG_DISCARD_ALL: return pg_outcome(discard_all(c));
    case PG_SET: return pg_outcome(assign(c, command));
    case PG_RESET_ALL: pg_settings_reset(c->settings); break;
    case PG_EXECUTE: /* its portal has the statement that it names */
    case PG_EMPTY: break;
    }
    return PG_DONE;
}

static bool may_begin(PgConnection *c, const PgPortal *portal) {
    if (!pg_check_transaction(c, portal->statement)) return false;
    return !portal->finished || pg_portal_row(c, portal) || portal->statement->command.kind == PG_EMPTY ||
           fail_cannot_run(c, portal);
}

PgProgress pg_execute(PgConnection *c) {
    PgExecution *execution = &c->execution;
    PgPortal *portal = execution->portal;
    if (!execution->begun && !may_begin(c, portal)) return PG_FAILED;
    execution->begun = true;
    /* A run hears of a cancellation itself, and knows whether it is too late for that. */
    bool cancels = c->cancelled && !c->commit && !(execution->source && execution->source->run);
    PgProgress progress = cancels ? pg_outcome(pg_fail(&c->failure, "57014", "canceling statement due to user request"))
                                  : run_command(c, portal);
    if (progress == PG_WAITING) return progress;
    portal->finished = true;
    if (progress == PG_FAILED && execution->source) {
        if (execution->source->run) run_free(execution->source->run);
        execution->source->run = NULL;
        execution->source->failed = true;
    }
    pg_execution_end(c);
    return progress;
}

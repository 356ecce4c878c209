/* command.c: waits for its turn at the catalog, is carried out, and waits for what it has set going. */
#include "engine/statements/command.h"

#include "engine/jobs/rebuild.h"
#include "engine/jobs/runner.h"
#include "engine/statements/subscription.h"
#include "plan/bind.h"

enum { LONGEST_NAME = 200 };

typedef struct {
    Run run;
    Str sql;
    bool is_carried_out;
    uint64_t commit, pauses;
    Rebuild *rebuild;
    Arena scratch;
} Commanding;

static bool change_setting(Command *command, Error *err) {
    Session *session = command->session;
    const Settings *settings = &command->statement->settings;
    if (!settings->count) session_reset(session);
    if (!settings->count) return true;
    Setting setting = settings->items[0];
    setting.value =
        command->statement->kind == STATEMENT_RESET ? (Str){0} : arena_str(&command->binding->arena, setting.value);
    session->edition++;
    return session_settings_set(&session->settings, &setting,
                                principal_is_administrator(command->database, &session->who), err);
}

typedef struct {
    const char *name;
    CommandFunction function;
} CommandKind;

static CommandKind kind_of(const Statement *statement) {
    static const CommandKind kinds[] = {
        [STATEMENT_INSERT] = {"CREATE JOB", create_job},
        [STATEMENT_STATEMENT_SET] = {"CREATE JOB", create_job},
        [STATEMENT_CREATE_JOB] = {"CREATE JOB", create_job},
        [STATEMENT_CREATE_TABLE] = {"CREATE TABLE", create_table},
        [STATEMENT_ALTER_TABLE] = {"ALTER TABLE", alter_table},
        [STATEMENT_CREATE_VIEW] = {"CREATE VIEW", create_view},
        [STATEMENT_CREATE_FUNCTION] = {"CREATE FUNCTION", create_routine},
        [STATEMENT_CREATE_MACRO] = {"CREATE MACRO", create_routine},
        [STATEMENT_DROP_TABLE] = {"DROP TABLE", drop_object},
        [STATEMENT_DROP_VIEW] = {"DROP VIEW", drop_object},
        [STATEMENT_DROP_FUNCTION] = {"DROP FUNCTION", drop_object},
        [STATEMENT_DROP_MACRO] = {"DROP MACRO", drop_object},
        [STATEMENT_DROP_JOB] = {"DROP JOB", drop_object},
        [STATEMENT_SET] = {"SET", change_setting},
        [STATEMENT_RESET] = {"RESET", change_setting},
        [STATEMENT_PAUSE] = {"PAUSE", pause_or_resume},
        [STATEMENT_RESUME] = {"RESUME", pause_or_resume},
        [STATEMENT_SET_OWNER] = {"ALTER OWNER", set_owner},
        [STATEMENT_COMMENT] = {"COMMENT", set_comment},
        [STATEMENT_CREATE_USER] = {"CREATE USER", change_users},
        [STATEMENT_ALTER_USER] = {"ALTER USER", change_users},
        [STATEMENT_DROP_USER] = {"DROP USER", change_users},
        [STATEMENT_GRANT] = {"GRANT", change_users},
        [STATEMENT_REVOKE] = {"REVOKE", change_users},
    };
    if (!statement->materialized) return kinds[statement->kind];
    if (statement->kind == STATEMENT_DROP_VIEW) return (CommandKind){"DROP MATERIALIZED VIEW", drop_object};
    return (CommandKind){statement->explain_changes ? "SELECT" : "CREATE MATERIALIZED VIEW", create_materialized_view};
}

bool command_new_name(const Command *command, AstName *name, Error *err) {
    Str schema;
    if (!path_split(&command->statement->name, &schema, name, err)) return false;
    return !schema.len || error_at(err, ERR_NAME, command->statement->name.position,
                                   "nothing can be created in the schema \"%s\"", excerpt(schema).text);
}

/* Topics whose names have a slash are the server's own. */
static bool check_name(AstName name, Error *err) {
    Str text = name.text;
    if (text.len > LONGEST_NAME)
        return error_at(err, ERR_LIMIT, name.position, "a name has at most %d bytes", LONGEST_NAME);
    if (memchr(text.data, '/', text.len) || memchr(text.data, '*', text.len) || memchr(text.data, 0, text.len))
        return error_at(err, ERR_NAME, name.position, "a name cannot hold / or *");
    return !str_equal_nocase(str_slice(text, 0, MIN(text.len, 5)), STR("weir.")) ||
           error_at(err, ERR_NAME, name.position, "names that begin with \"weir.\" are the server's own");
}

static const Object *find_namesake(const Directory *directory, ObjectKind kind, Str name) {
    const Object *found = NULL;
    for (Namespace space = NAMES_OF_RELATIONS; space <= NAMES_OF_ROUTINES && !found; space++)
        if (kind_is_named_in(kind, space)) found = directory_find(directory, space, name);
    return found;
}

bool command_begin_create(Command *command, ObjectKind kind, AstName name, const Object **old, Definition *definition,
                          Error *err) {
    const Statement *statement = command->statement;
    const Principal *who = &command->session->who;
    bool is_operator = who->login == LOGIN_OPERATOR;
    const Object *found = *old = find_namesake(&command->database->directory, kind, name.text);
    if (statement->temporary && !is_operator)
        return error_unsupported(err, statement->position, "TEMPORARY in a server");
    if (!check_name(name, err) || !require_right(command->database, who, RIGHT_ADMINISTER, name.text,
                                                 found ? found->definition.owner : (Str){0}, name.position, err))
        return false;
    *definition = (Definition){0};
    const char *found_kind = found ? object_kind_name(found->definition.kind) : NULL;
    if (found && statement->if_not_exists) {
        session_notice(command->session, false, "The %s \"%s\" exists already.", found_kind, excerpt(name.text).text);
        return true;
    }
    if (found && (found->definition.kind != kind || !statement->or_replace)) {
        error_at(err, ERR_EXISTS, name.position, "%s \"%s\" already exists", found_kind,
                 excerpt(found->definition.name).text);
        return error_hint(err, found->definition.kind == kind && kind != OBJECT_JOB
                                   ? "Drop it first, or say CREATE OR REPLACE."
                                   : "Drop it first, or choose another name.");
    }
    *definition = found ? found->definition
                        : (Definition){kind, amendment_new_id(&command->amendment), name.text,
                                       is_operator ? (Str){0} : who->user};
    definition->trusted = is_operator;
    if (statement->comment.len) definition->comment = statement->comment;
    return true;
}

Object *object_named(const Database *database, AstObject word, const AstNames *path, Error *err) {
    Namespace space = word == AST_OBJECT_JOB                                    ? NAMES_OF_JOBS
                      : word == AST_OBJECT_FUNCTION || word == AST_OBJECT_MACRO ? NAMES_OF_ROUTINES
                                                                                : NAMES_OF_RELATIONS;
    Object *object = directory_get(&database->directory, space, path, err);
    if (!object && word == AST_ANY_OBJECT)
        object = directory_get(&database->directory, NAMES_OF_JOBS, path, &(Error){0});
    if (!object) return NULL;
    ObjectKind kind = object->definition.kind;
    bool is_wrong = (word == AST_OBJECT_TABLE && kind != OBJECT_TABLE) ||
                    (word == AST_OBJECT_VIEW && kind == OBJECT_TABLE) ||
                    (word == AST_OBJECT_MATERIALIZED_VIEW && kind != OBJECT_MATERIALIZED_VIEW);
    if (!is_wrong) return object;
    error_at(err, ERR_TYPE, path->position, "\"%s\" is a %s", excerpt(object->definition.name).text,
             object_kind_name(kind));
    return NULL;
}

bool command_find(Command *command, AstObject word, Object **out, Error *err) {
    const Statement *statement = command->statement;
    *out = object_named(command->database, word, &statement->name, err);
    if (*out)
        return require_right(command->database, &command->session->who, RIGHT_ADMINISTER, (*out)->definition.name,
                             (*out)->definition.owner, statement->name.position, err);
    if (!statement->if_exists || (err->code != ERR_NO_TABLE && err->code != ERR_NO_FUNCTION)) return false;
    session_notice(command->session, false, "Nothing was done: %s.", err->message);
    return true;
}

void command_put(Command *command, const Definition *definition) {
    amendment_put(&command->amendment, definition);
    command->object = arena_str(&command->binding->arena, definition->name);
}

const Type *proposed_changes_row(Binding *binding, Error *err) {
    const Type *row = planner_view_row(binding->planner, binding->statement, err);
    return row ? changes_row(&binding->arena, row, false) : NULL;
}

static bool store(Command *command, const char *action, Error *err) {
    Database *database = command->database;
    Session *session = command->session;
    Amendment *amendment = &command->amendment;
    amendment_audit(amendment, &session->who, action, command->object, command->sql);
    if (session->note.key.len) amendment_set(amendment, session->note.key, session->note.value);
    if (!amendment_store(amendment, err)) return false;
    session->note = (Setting){0};
    amendment_apply(amendment);
    session_note_commit(session, amendment->commit);
    if (command->resumes) runner_leave(directory_find_id(&database->directory, command->resumes)->runner);
    if (!command->changes_users) return true;
    session->who.is_founder |= !database->users.count;
    Users old = database->users;
    database->users = command->users;
    command->users = old;
    principals_note_dropped(database);
    database->directory.edition++;
    return true;
}

static bool carry_out(Commanding *self, Binding *binding, Error *err) {
    Session *session = self->run.session;
    const Statement *statement = binding->statement;
    Span span = statement->position;
    CommandKind kind = kind_of(statement);
    Command command = {session,
                       session->database,
                       binding,
                       statement,
                       str_slice(binding->sql, span.start, span.start + span.len),
                       {session->database}};
    self->run.summary.command = kind.name;
    bool ok = (!statement->parameter_count || error_unsupported(err, statement->parameters.items[0]->position,
                                                                "a parameter in a statement that is stored")) &&
              (kind.function == change_setting || session_commit_early(session, NULL, err)) &&
              kind.function(&command, err) && (!command.object.len || store(&command, kind.name, err));
    self->commit = command.amendment.commit;
    /* One that found nothing to do may have found the change of another, which is not yet synced. */
    if (!self->commit && !command.rebuild && kind.function != change_setting)
        self->commit = session->database->last_amendment;
    self->pauses = command.pauses;
    self->rebuild = command.rebuild;
    amendment_free(&command.amendment);
    users_free(&command.users);
    return ok || binding_tidy_error(binding, err);
}

static bool must_wait(const Database *database, const Statement *statement) {
    if (statement->kind == STATEMENT_SET || statement->kind == STATEMENT_RESET) return false;
    bool rebuilds = statement->kind == STATEMENT_CREATE_VIEW && statement->materialized && statement->or_replace;
    return database->switching || (rebuilds && (database->rebuild || rebuild_is_owed(database)));
}

static RunState take_turn(Commanding *self, Error *err) {
    Binding *binding = session_bind(self->run.session, self->sql, err);
    if (!binding) return RUN_FAILED;
    RunState state = must_wait(self->run.database, binding->statement) ? RUN_WAITING
                     : carry_out(self, binding, err)                   ? RUN_DONE
                                                                       : RUN_FAILED;
    self->is_carried_out = state != RUN_WAITING;
    binding_free(binding);
    return state;
}

static RunState await_rebuild(Commanding *self, size_t most, Batch *rows, Error *err) {
    Session *session = self->run.session;
    RebuildOutcome outcome;
    if (!rebuild_has_ended(self->rebuild, &outcome)) return RUN_WAITING;
    if (outcome.failure) {
        *err = *outcome.failure;
        return RUN_FAILED;
    }
    arena_reset(&self->scratch);
    Changes changes = rebuild_take_proposed(self->rebuild, most, &self->scratch);
    *rows = changes_as_rows(&self->scratch, &changes.rows, changes.ops, NULL);
    if (rows->len) return RUN_ROWS;
    if (outcome.commit && !self->commit) session_notice(session, false, "%s", outcome.sentence);
    if (outcome.commit) session->note = (Setting){0};
    session_note_commit(session, self->commit = outcome.commit);
    return RUN_DONE;
}

static RunState command_next(Run *run, size_t most, Batch *rows, Error *err) {
    Commanding *self = (Commanding *)run;
    RunState state = self->is_carried_out ? RUN_DONE : take_turn(self, err);
    if (state == RUN_DONE && self->rebuild) state = await_rebuild(self, most, rows, err);
    if (state != RUN_DONE) return state;
    const Object *pausing = directory_find_id(&run->database->directory, self->pauses);
    hub_lock(&run->database->hub);
    const Runner *runner = pausing && pausing->definition.paused ? pausing->runner : NULL;
    state =
        runner && (runner->leaving || !runner_is_halted(runner)) ? RUN_WAITING : run_await_sync(run, self->commit, err);
    hub_unlock(&run->database->hub);
    return state;
}

static bool command_cancel(Run *run) {
    Commanding *self = (Commanding *)run;
    return !self->is_carried_out || (self->rebuild && rebuild_cancel(self->rebuild));
}

static bool command_close(Run *run) {
    Commanding *self = (Commanding *)run;
    hub_lock(&run->database->hub);
    pointers_remove(&run->database->observers, &run->waiter);
    hub_unlock(&run->database->hub);
    rebuild_release(self->rebuild);
    arena_free(&self->scratch);
    return true;
}

Run *command_start(Session *session, Str sql) {
    static const RunType type = {command_next, command_cancel, command_close};
    Commanding *self = run_new(session, &type, "", sizeof *self);
    self->sql = arena_str(&self->run.arena, sql);
    hub_lock(&session->database->hub);
    BUF_PUSH(&session->database->observers, Waiter *, &self->run.waiter);
    hub_unlock(&session->database->hub);
    return &self->run;
}

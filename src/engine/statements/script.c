/* script.c: the script that a server starts with. Each statement that has run leaves a note in the commit that it
 * makes.
 *
 *     script/FINGERPRINT   its subject: what a changed form of it would also define or fill; perhaps empty
 *
 * A fingerprint is of the statement's tokens, less any password, and of how many like it come before. */
#include <inttypes.h>

#include "base/hash.h"
#include "engine/statements/session_parts.h"
#include "sql/parser.h"
#include "sql/statement.h"

typedef struct {
    const Statement *statement;
    Str sql, name, subject;
} Entry;

typedef struct {
    Database *database;
    Session *session;
    Arena arena;
    Entry *entries;
    size_t count;
    bool is_ready;
} Playing;

static uint64_t fingerprint(Arena *arena, Str sql, bool has_exact_names) {
    Tokens tokens = {0};
    Buf words = {.arena = arena};
    sql = sql_without_secrets(arena, sql);
    sql_parse_tokens(arena, sql, &tokens, &(Error){0});
    for (size_t i = 0; i < tokens.count; i++) {
        const Token *token = &tokens.items[i];
        Str text = str_slice(sql, token->position.start, token->position.start + token->position.len);
        bool is_optional =
            i >= 1 && i <= 2 && str_equal_nocase(text, i == 1 ? STR("or") : STR("replace")) && !token->is_name;
        bool has_any_case = token->kind == TOKEN_WORD && !(has_exact_names && token->is_name);
        for (size_t at = 0; at < text.len && !is_optional; at++)
            buf_putc(&words, has_any_case && text.data[at] >= 'A' && text.data[at] <= 'Z' ? (char)(text.data[at] | 32)
                                                                                          : text.data[at]);
        if (!is_optional) buf_putc(&words, ' ');
    }
    return hash_bytes(buf_str(&words));
}

static Str subject_of(Arena *arena, const Statement *statement) {
    const Statement *named = statement->kind == STATEMENT_STATEMENT_SET ? statement->inserts : statement;
    const char *what = NULL;
    switch (named->kind) {
    case STATEMENT_INSERT: what = named->query->kind == AST_QUERY_VALUES ? "the rows of" : "the job into"; break;
    case STATEMENT_CREATE_TABLE: what = "table"; break;
    case STATEMENT_CREATE_VIEW: what = "view"; break;
    case STATEMENT_CREATE_JOB: what = "job"; break;
    case STATEMENT_CREATE_FUNCTION:
    case STATEMENT_CREATE_MACRO: what = "function"; break;
    default: return STR("");
    }
    return arena_printf(arena, "%s \"%.*s\"", what, STR_ARG(named->name.items[named->name.count - 1].text));
}

static bool read_entries(Playing *self, Str sql, Error *err) {
    Script script;
    if (!sql_parse_script(&self->arena, sql, &script, err)) return false;
    self->entries = ARENA_ARRAY(&self->arena, Entry, script.count);
    NameIndex names = {.arena = &self->arena};
    for (; self->count < script.count; self->count++) {
        const Statement *statement = &script.statements[self->count];
        Entry *entry = &self->entries[self->count];
        *entry = (Entry){statement,
                         str_slice(sql, statement->position.start, statement->position.start + statement->position.len),
                         .subject = subject_of(&self->arena, statement)};
        uint64_t print = fingerprint(&self->arena, entry->sql, statement_is_for_router(statement));
        do entry->name = arena_printf(&self->arena, "script/%016" PRIx64, print = hash_mix(print + 1));
        while (name_index_find(&names, entry->name).fit != NAME_ABSENT);
        name_index_add(&names, entry->name);
    }
    return true;
}

static bool has_entry(const Playing *self, Str name) {
    for (size_t i = 0; i < self->count; i++)
        if (str_equal(self->entries[i].name, name)) return true;
    return false;
}

/* With the lock: the note of a statement of this subject that the script no longer has, or nothing. */
static Str find_earlier_form(Playing *self, const Entry *entry) {
    Str name = STR("script/"), subject;
    while (entry->subject.len && log_value_after(self->database->hub.log, name, &name, &subject) &&
           str_starts_with(name, STR("script/")))
        if (str_equal_nocase(subject, entry->subject) && !has_entry(self, name)) return arena_str(&self->arena, name);
    return (Str){0};
}

static bool subject_exists(const Playing *self, const Entry *entry) {
    const Statement *statement =
        entry->statement->kind == STATEMENT_STATEMENT_SET ? entry->statement->inserts : entry->statement;
    bool is_insert = statement->kind == STATEMENT_INSERT;
    Namespace space =
        statement->kind == STATEMENT_CREATE_JOB || (is_insert && statement->query->kind != AST_QUERY_VALUES)
            ? NAMES_OF_JOBS
        : statement->kind == STATEMENT_CREATE_FUNCTION || statement->kind == STATEMENT_CREATE_MACRO
            ? NAMES_OF_ROUTINES
            : NAMES_OF_RELATIONS;
    return directory_get(&self->database->directory, space, &statement->name, &(Error){0}) != NULL;
}

static bool refuse_changed(const Entry *entry, Error *err) {
    const Statement *statement = entry->statement;
    bool can_replace = statement->kind != STATEMENT_INSERT && statement->kind != STATEMENT_STATEMENT_SET &&
                       statement->kind != STATEMENT_CREATE_JOB;
    error_at(err, ERR_EXISTS, statement->position, "the statement for %s has changed since it ran",
             entry->subject.data);
    return error_hint(err, can_replace ? "Put it back as it was, or say CREATE OR REPLACE."
                                       : "Put it back as it was, or drop what it made before this statement.");
}

static bool await_run(Playing *self, Run *run, Error *err) {
    RunState state = RUN_DONE;
    for (Batch rows; run && (state = run_next(run, BATCH_ROWS, &rows, err)) != RUN_DONE && state != RUN_FAILED;)
        for (self->is_ready = state == RUN_ROWS; !self->is_ready;) {
            Timestamp due = database_tend(self->database);
            if (!self->is_ready) database_wait(self->database, due);
        }
    run_free(run);
    return state == RUN_DONE;
}

static bool run_statement(Playing *self, const Entry *entry, Error *err) {
    Prepared *prepared = prepared_new(self->session, entry->sql, NULL, 0, err);
    bool ok =
        prepared && (!prepared->row || error_set(err, ERR_USAGE, "a server's script has nowhere to show rows")) &&
        (!prepared->parameter_count || error_set(err, ERR_USAGE, "a server's script has no values for parameters"));
    Run *run = ok ? run_start(self->session, prepared, NULL, err) : NULL;
    ok = run && await_run(self, run, err) && await_run(self, session_commit(self->session), err);
    prepared_free(prepared);
    if (ok) return true;
    err->position = err->position.len
                        ? (Span){entry->statement->position.start + err->position.start, err->position.len}
                        : entry->statement->position;
    return false;
}

static void forget(Playing *self, Str name) {
    Hub *hub = &self->database->hub;
    hub_lock(hub);
    LogWrite *write = log_begin(hub->log);
    log_put(write, name, (Str){0});
    hub_note_commit(hub, log_commit(write, &(Error){0}), true);
    hub_unlock(hub);
}

static bool play(Playing *self, const Entry *entry, Error *err) {
    const Statement *statement = entry->statement;
    if (statement->kind == STATEMENT_SET || statement->kind == STATEMENT_RESET) return run_statement(self, entry, err);
    Hub *hub = &self->database->hub;
    hub_lock(hub);
    bool has_run = log_get(hub->log, entry->name).data;
    Str earlier = has_run ? (Str){0} : find_earlier_form(self, entry);
    hub_unlock(hub);
    if (has_run) return true;
    if (earlier.len && !statement->or_replace && subject_exists(self, entry)) return refuse_changed(entry, err);
    self->session->note = (Setting){entry->name, entry->subject};
    if (!run_statement(self, entry, err)) return false;
    if (earlier.len) forget(self, earlier);
    return true;
}

static void note_ready(void *context) { ((Playing *)context)->is_ready = true; }

static void report_notice(void *context, bool warning, const char *sentence) {
    if (warning) database_report(((Playing *)context)->database, "%s", sentence);
}

bool database_run_script(Database *database, Str sql, Error *err) {
    Playing self = {database};
    self.session = session_open(
        database, &(SessionConfig){LOGIN_OPERATOR, STR("weir"), STR("script"), &self, note_ready, report_notice});
    bool ok = read_entries(&self, sql, err);
    for (size_t i = 0; ok && i < self.count; i++) ok = play(&self, &self.entries[i], err);
    session_close(self.session);
    arena_free(&self.arena);
    return ok;
}

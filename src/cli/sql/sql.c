/* sql.c: `weir sql`. */
#include <stdio.h>
#include <unistd.h>

#include "cli/cli.h"
#include "cli/flags.h"
#include "cli/script.h"
#include "cli/sql/client.h"
#include "protocol/postgres/command.h"

typedef struct {
    ScriptSource script;
    Client client;
} SqlCommand;

static bool take_host(void *target, const char *value, Error *err UNUSED) {
    ((SqlCommand *)target)->client.host = value;
    return true;
}

static bool take_port(void *target, const char *value, Error *err) {
    ((SqlCommand *)target)->client.port = value;
    return flag_count("port", value, UINT16_MAX, &(size_t){0}, err);
}

static bool take_user(void *target, const char *value, Error *err UNUSED) {
    ((SqlCommand *)target)->client.user = value;
    return true;
}

static bool take_format(void *target, const char *value, Error *err) {
    return flag_format(value, &((SqlCommand *)target)->client.format, err);
}

static const Flag flags[] = {
    {"execute", 'e', "SQL", script_take_text, "The SQL itself, instead of a file"},
    {"set", 0, "NAME=VALUE", script_take_variable, "Fills in ${NAME} in the SQL"},
    {"host", 0, "HOST", take_host, "The server's name or address (default: $PGHOST, or 127.0.0.1)"},
    {"port", 0, "N", take_port, "Its port for PostgreSQL clients (default: $PGPORT, or 7432)"},
    {"user", 0, "NAME", take_user, "Who logs in (default: $PGUSER, or your login name)"},
    {"format", 0, "FORMAT", take_format, "table, json or csv (default: table on a terminal, else json)"},
    {0},
};

static bool is_subscribe(Str statement) {
    Arena arena = {0};
    Parser parser;
    Error ignored;
    cursor_start(&parser, &arena, statement, &ignored);
    bool is = ahead_is(&parser, 0, "SUBSCRIBE");
    arena_free(&arena);
    return is;
}

/* Each is sent by itself, so those before a failure have taken effect. Returns the exit status. */
static int run_statements(Client *client, Str sql) {
    Arena arena = {0};
    PgPieces pieces = sql.len ? pg_split(&arena, sql) : (PgPieces){0};
    Outcome outcome = OUTCOME_DONE;
    Error err = {0};
    if (sql.len && memchr(sql.data, 0, sql.len)) { /* where libpq would end it */
        error_set(&err, ERR_SYNTAX, "the SQL holds a zero byte, as UTF-16 does; it must be UTF-8");
        outcome = OUTCOME_WRONG;
    }
    for (size_t i = 0; i < pieces.count && outcome == OUTCOME_DONE; i++) {
        Str statement = pieces.items[i];
        uint32_t start = (uint32_t)(statement.data - sql.data);
        if (client_take_interrupt()) {
            error_at(&err, ERR_CANCELLED, (Span){start, 1}, "interrupted, so nothing was run from here on");
            outcome = OUTCOME_FAILED;
            break;
        }
        outcome = client_run(client, statement, is_subscribe(statement), &err);
        if (err.position.len) err.position.start += start;
    }
    arena_free(&arena);
    if (outcome == OUTCOME_DONE || outcome == OUTCOME_STOPPED) return EXIT_SUCCESS;
    return report_error(&err, sql, outcome == OUTCOME_WRONG ? EXIT_WRONG_USE : EXIT_JOB_FAILED);
}

/* It is finished if a word after it would be a statement of its own, or if no more typing could mend it. */
static bool is_unfinished(Str sql) {
    Arena arena = {0};
    Error err;
    PgPieces pieces = pg_split(&arena, arena_printf(&arena, ";%.*s\nnext", STR_ARG(sql)));
    bool unfinished = sql_tokenize(&arena, sql, &(Tokens){0}, &err)
                          ? !str_equal(pieces.items[pieces.count - 1], STR("next"))
                          : strstr(err.message, "never closed") || !str_ends_with(str_trim(sql), STR(";"));
    arena_free(&arena);
    return unfinished;
}

static bool is_farewell(Str line) {
    if (str_ends_with(line, STR(";"))) line.len--;
    return str_equal(line, STR("\\q")) || str_equal_nocase(line, STR("quit")) || str_equal_nocase(line, STR("exit"));
}

static void run_typed(SqlCommand *command, const char *text) {
    ScriptSource script = {.text = text, .variables = command->script.variables};
    Error err;
    if (text[0] == '\\') {
        error_set(&err, ERR_UNSUPPORTED, "psql's backslash commands are not supported");
        error_hint(&err, "Use SHOW TABLES, SHOW MATERIALIZED VIEWS or DESCRIBE, or connect with psql.");
        report_error(&err, (Str){0}, EXIT_WRONG_USE);
    } else if (script_load(&script, 0, NULL, &err)) {
        run_statements(&command->client, script.sql);
    } else {
        report_error(&err, script.sql, EXIT_WRONG_USE);
    }
    arena_free(&script.arena);
}

static int converse(SqlCommand *command) {
    Buf typed = {0};
    char *line = NULL;
    size_t room = 0;
    command->client.shows_tags = true;
    fputs("End a statement with a semicolon. Ctrl-C cancels one, and Ctrl-D leaves.\n", stderr);
    while (pq.status(command->client.connection) == CONNECTION_OK) {
        client_take_interrupt();
        fputs(typed.len ? "  ... " : "weir> ", stderr);
        if (getline(&line, &room, stdin) < 0) {
            fputc('\n', stderr);
            if (!client_take_interrupt()) break;
            clearerr(stdin);
            typed.len = 0;
            continue;
        }
        if (!typed.len && is_farewell(str_trim(str_of(line)))) break;
        buf_puts(&typed, line);
        if (typed.len && typed.data[0] != '\\' && is_unfinished(buf_str(&typed))) continue;
        run_typed(command, buf_cstr(&typed));
        typed.len = 0;
    }
    free(line);
    buf_free(&typed);
    return pq.status(command->client.connection) == CONNECTION_OK ? EXIT_SUCCESS : EXIT_JOB_FAILED;
}

static int run_command(SqlCommand *command, int count, char **files) {
    Error err = {0};
    bool has_none = !count && !command->script.text, is_typed = has_none && isatty(STDIN_FILENO);
    char *standard_input[] = {"-"};
    if (has_none) files = standard_input;
    if (!is_typed && !script_load(&command->script, count + has_none, files, &err))
        return report_error(&err, command->script.sql, EXIT_WRONG_USE);
    command->client.may_read_input = command->script.text || strcmp(files[0], "-") != 0;
    if (!client_connect(&command->client, &err)) return report_error(&err, (Str){0}, EXIT_JOB_FAILED);
    return is_typed ? converse(command) : run_statements(&command->client, command->script.sql);
}

int command_sql(int argc, char **argv) {
    SqlCommand command = {.client.format = usual_format()};
    Error err = {0};
    int first = flags_parse(argc, argv,
                            "Usage: weir sql [FILE | -e SQL] [OPTIONS]\n\n"
                            "Runs statements on a server, and stops at the first that fails. Without any, it reads\n"
                            "standard input. libpq's variables work too, such as PGPASSWORD and PGSSLMODE.",
                            flags, &command, &err);
    int status =
        first < 0 ? report_error(&err, (Str){0}, EXIT_WRONG_USE) : run_command(&command, argc - first, argv + first);
    client_close(&command.client);
    arena_free(&command.script.arena);
    return status;
}

/* client.c: sends a statement, and takes its results row by row. */
#include "cli/sql/client.h"

#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <unistd.h>

#include "base/utf8.h"
#include "cli/cli.h"
#include "cli/sql/result.h"
#include "connector/output.h"

#define QUERY_CANCELED "57014"

static PGcancel *canceller;
static volatile sig_atomic_t is_running, was_interrupted;

static void cancel_statement(void) { pq.cancel(canceller, (char[256]){0}, 256); } /* safe in a signal's handler */

static void on_interrupt(int number UNUSED) {
    int interrupted_errno = errno;
    if (is_running && was_interrupted) _exit(EXIT_JOB_FAILED); /* a second one: the server does not answer */
    was_interrupted = true;
    if (is_running) cancel_statement();
    errno = interrupted_errno;
}

bool client_take_interrupt(void) {
    bool was = was_interrupted;
    was_interrupted = false;
    return was;
}

/* libpq's own messages have a second line where they have a hint. */
static bool libpq_error(const char *message, Error *err) {
    Str rest = str_of(message), first = {0};
    str_next_part(&rest, '\n', &first);
    error_set(err, ERR_IO, "%.*s", STR_ARG(first));
    return error_hint(err, "%.*s", STR_ARG(str_trim(rest)));
}

static PGconn *dial(const Client *client, const char *password) {
    const char *keys[] = {"host", "port", "user", "password", "client_encoding", "fallback_application_name", NULL};
    const char *values[] = {client->host, client->port, client->user, password, "UTF8", "weir sql", NULL};
    return pq.connectdbParams(keys, values, false);
}

bool client_connect(Client *client, Error *err) {
    if (!libpq_load(err)) return false;
    char port[8];
    snprintf(port, sizeof port, "%d", USUAL_PG_PORT);
    setenv("PGHOST", "127.0.0.1", false);
    setenv("PGPORT", port, false);
    setenv("PGDATABASE", "weir", false);
    client->connection = dial(client, NULL);
    if (pq.status(client->connection) != CONNECTION_OK && pq.connectionNeedsPassword(client->connection) &&
        isatty(STDIN_FILENO)) {
        pq.finish(client->connection);
        client->connection = dial(client, getpass("Password: "));
    }
    if (pq.status(client->connection) != CONNECTION_OK) {
        libpq_error(pq.errorMessage(client->connection), err);
        return pq.connectionNeedsPassword(client->connection) && error_hint(err, "Set PGPASSWORD, or use ~/.pgpass.");
    }
    canceller = pq.getCancel(client->connection);
    sigaction(SIGINT, &(struct sigaction){.sa_handler = on_interrupt}, NULL);
    return true;
}

void client_close(Client *client) {
    if (canceller) pq.freeCancel(canceller);
    if (client->connection) pq.finish(client->connection);
}

/* One statement under way. Once it has an outcome other than OUTCOME_DONE, the rest of its results are dropped. */
typedef struct {
    Client *client;
    Str sql;
    ResultRows rows;
    Outcome outcome;
    Error *err;
} Exchange;

static void give_up(Exchange *exchange, Outcome outcome) {
    exchange->outcome = outcome;
    cancel_statement();
}

/* Of PostgreSQL's error codes, class 42 is for syntax, names and types, but also for a missing right. */
static bool blames_sql(const char *state) {
    return (strncmp(state, "42", 2) == 0 && strcmp(state, "42501") != 0) || strcmp(state, "0A000") == 0 ||
           strcmp(state, "22023") == 0;
}

static Outcome take_error(Exchange *exchange, const PGresult *result) {
    Error *err = exchange->err;
    const char *state = pq.resultErrorField(result, PG_DIAG_SQLSTATE);
    const char *message = pq.resultErrorField(result, PG_DIAG_MESSAGE_PRIMARY);
    if (!state || !message) {
        libpq_error(pq.resultErrorMessage(result), err);
        return OUTCOME_FAILED;
    }
    if (exchange->rows.is_live && was_interrupted && strcmp(state, QUERY_CANCELED) == 0) return OUTCOME_STOPPED;
    const char *context = pq.resultErrorField(result, PG_DIAG_CONTEXT);
    const char *hint = pq.resultErrorField(result, PG_DIAG_MESSAGE_HINT);
    const char *character = pq.resultErrorField(result, PG_DIAG_STATEMENT_POSITION);
    error_set(err, ERR_DATA, "%s", message);
    if (context) error_prefix(err, "%s: ", context);
    if (hint) error_hint(err, "%s", hint);
    if (character) err->position = (Span){(uint32_t)utf8_skip(exchange->sql, strtoul(character, NULL, 10) - 1), 1};
    return blames_sql(state) ? OUTCOME_WRONG : OUTCOME_FAILED;
}

static void copy_out(Exchange *exchange) {
    Output output = output_standard(NULL, STDOUT_FILENO);
    char *data;
    for (int len; (len = pq.getCopyData(exchange->client->connection, &data, false)) > 0; pq.freemem(data)) {
        if (exchange->outcome != OUTCOME_DONE) continue;
        if (!output_write(&output.sink, (Str){data, (size_t)len}, exchange->err) ||
            !output_flush(&output.sink, exchange->err))
            give_up(exchange, OUTCOME_FAILED);
        else if (output.sink.reader_gone)
            give_up(exchange, OUTCOME_STOPPED);
    }
    output_close(&output.sink);
}

static void copy_in(Exchange *exchange) {
    PGconn *connection = exchange->client->connection;
    char piece[16 << 10];
    ssize_t len = 0;
    if (!exchange->client->may_read_input) {
        error_set(exchange->err, ERR_UNSUPPORTED, "COPY FROM STDIN is not supported when the SQL comes from there too");
        error_hint(exchange->err, "Give the SQL with -e, or in a file.");
        exchange->outcome = OUTCOME_WRONG;
    } else {
        while (!was_interrupted && (len = read(STDIN_FILENO, piece, sizeof piece)) > 0)
            if (pq.putCopyData(connection, piece, (int)len) < 0) break;
    }
    if (len < 0 && !was_interrupted) {
        error_system(exchange->err, "cannot read standard input");
        exchange->outcome = OUTCOME_FAILED;
    }
    pq.putCopyEnd(connection, exchange->outcome == OUTCOME_DONE && !was_interrupted ? NULL : "the client gave up");
}

static void take_row(Exchange *exchange, const PGresult *result) {
    ResultRows *rows = &exchange->rows;
    PGconn *connection = exchange->client->connection;
    if (!result_describe(rows, connection, result, exchange->err) || !result_add(rows, result, exchange->err) ||
        (pq.isBusy(connection) && !result_flush(rows, exchange->err)))
        give_up(exchange, OUTCOME_FAILED);
    else if (rows->printer.sink && rows->printer.sink->reader_gone)
        give_up(exchange, OUTCOME_STOPPED);
}

static void end_rows(Exchange *exchange, const PGresult *result) {
    ResultRows *rows = &exchange->rows;
    if (!result_describe(rows, exchange->client->connection, result, exchange->err) ||
        !result_flush(rows, exchange->err) || !printer_finish(&rows->printer, exchange->err))
        exchange->outcome = OUTCOME_FAILED;
    result_close(rows);
    *rows = (ResultRows){rows->format, rows->is_live};
}

static void take_result(Exchange *exchange, PGresult *result) {
    ExecStatusType status = pq.resultStatus(result);
    if (status == PGRES_COPY_OUT) copy_out(exchange);
    if (status == PGRES_COPY_IN) copy_in(exchange);
    if (exchange->outcome != OUTCOME_DONE) return;
    if (status == PGRES_SINGLE_TUPLE) take_row(exchange, result);
    if (status == PGRES_TUPLES_OK) end_rows(exchange, result);
    if (status == PGRES_COMMAND_OK && exchange->client->shows_tags) fprintf(stderr, "%s\n", pq.cmdStatus(result));
    if (status == PGRES_FATAL_ERROR || status == PGRES_BAD_RESPONSE) {
        result_flush(&exchange->rows, &(Error){0});
        exchange->outcome = take_error(exchange, result);
    }
}

Outcome client_run(Client *client, Str sql, bool is_endless, Error *err) {
    Exchange exchange = {.client = client, .sql = sql, .rows = {client->format, is_endless}, .err = err};
    Arena arena = {0};
    if (pq.sendQuery(client->connection, arena_str(&arena, sql).data)) {
        pq.setSingleRowMode(client->connection);
        is_running = true;
        if (was_interrupted) cancel_statement();
        for (PGresult *result; (result = pq.getResult(client->connection)); pq.clear(result))
            take_result(&exchange, result);
        is_running = false;
    } else {
        libpq_error(pq.errorMessage(client->connection), err);
        exchange.outcome = OUTCOME_FAILED;
    }
    result_close(&exchange.rows);
    arena_free(&arena);
    return exchange.outcome;
}

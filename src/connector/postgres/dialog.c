/* dialog.c: libpq in its non-blocking and pipeline modes, and what each SQLSTATE means for a job. */
#include "connector/postgres/dialog.h"

#include <ctype.h>
#include <stdio.h>

#include "base/clock.h"
#include "base/list.h"

enum { STATE_LEN = 5 };

/* PostgreSQL's manual, appendix A. Any other is ERR_DATA: the target does not take the rows. */
static const struct {
    const char *states;
    ErrorCode code;
} meanings[] = {
    /* The connection; a read-only or idle transaction; a deadlock or serialization failure; too many connections or
     * no room; a lock's timeout; a shutdown or a cancelled statement; the server's own system. */
    {"08|25006|25P03|25P04|40|53|55P03|57|58", ERR_IO},
    {"28", ERR_LOGIN},
    {"42501", ERR_DENIED},
};

bool dialog_failed_with(const Dialog *dialog, const char *states) {
    for (Str rest = str_of(states), start; str_next_part(&rest, '|', &start);)
        if (str_starts_with(str_of(dialog->state), start)) return true;
    return false;
}

static ErrorCode meaning_of_state(const Dialog *dialog) {
    for (size_t i = 0; i < COUNT_OF(meanings); i++)
        if (dialog_failed_with(dialog, meanings[i].states)) return meanings[i].code;
    return dialog->state[0] ? ERR_DATA : ERR_IO;
}

/* The server's messages quote users' values, and libpq's have several lines. */
static bool on_one_line(Error *err) {
    for (char *at = err->message; *at; at++)
        if (iscntrl((uint8_t)*at)) *at = ' ';
    return false;
}

static Str first_line(const char *text) { return (Str){text, strcspn(text, "\n")}; }

static bool refuse_lost(const Dialog *dialog, Error *err) {
    error_set(err, ERR_IO, "lost the connection to PostgreSQL: %.*s",
              STR_ARG(first_line(pq.errorMessage(dialog->connection))));
    return on_one_line(err);
}

static bool refuse_result(Dialog *dialog, const PGresult *result, Error *err) {
    const char *state = pq.resultErrorField(result, PG_DIAG_SQLSTATE);
    const char *detail = pq.resultErrorField(result, PG_DIAG_MESSAGE_DETAIL);
    if (!state) return refuse_lost(dialog, err);
    (void)snprintf(dialog->state, sizeof dialog->state, "%s", state);
    error_set(err, meaning_of_state(dialog), "PostgreSQL says: %s (SQLSTATE %s)%s%s",
              pq.resultErrorField(result, PG_DIAG_MESSAGE_PRIMARY), state, detail ? ": " : "", detail ? detail : "");
    return on_one_line(err);
}

/* libpq gives a refused login's SQLSTATE only within its verbose message, which has a part for each try:
 * "connection to ... failed: FATAL:  28P01: password authentication failed ...". */
static bool refuse_login(Dialog *dialog, Error *err) {
    const char *message = pq.errorMessage(dialog->connection), *cause = message;
    for (const char *at = message; (at = strstr(at, ":  ")); at++) {
        const char *state = at + strlen(":  ");
        if (strspn(state, "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ") != STATE_LEN || state[STATE_LEN] != ':') continue;
        memcpy(dialog->state, state, STATE_LEN);
        cause = state + STATE_LEN + 1;
    }
    ErrorCode code = meaning_of_state(dialog);
    if (pq.connectionNeedsPassword(dialog->connection)) code = ERR_LOGIN;
    if (str_starts_with(str_of(message), STR("invalid "))) code = ERR_USAGE; /* a parameter's value */
    error_set(err, code, "cannot connect to PostgreSQL: %.*s", STR_ARG(str_trim(first_line(cause))));
    if (code == ERR_LOGIN) error_hint(err, "Check the table's 'username' and 'password'.");
    return on_one_line(err);
}

static bool await_socket(const Dialog *dialog, short events, int64_t micros, Error *err) {
    struct pollfd socket = {pq.socket(dialog->connection), events};
    if (socket.fd < 0) return refuse_lost(dialog, err);
    for (int64_t start = clock_elapsed(), waited = 0; waited < micros; waited = clock_elapsed() - start) {
        if (!trip_wait(dialog->trip, &socket, micros == TIME_NEVER ? micros : micros - waited, err)) return false;
        if (socket.revents) return true;
    }
    return error_set(err, ERR_IO, "PostgreSQL has not answered for %lld s", (long long)(micros / MICROS_PER_SECOND));
}

static void drop_notice(void *context UNUSED, const char *message UNUSED) {}

bool dialog_open(Dialog *dialog, const Trip *trip, Error *err) {
    dialog_close(dialog);
    dialog->trip = trip;
    const PostgresAddress *address = &dialog->address;
    PGconn *connection = dialog->connection = pq.connectStartParams(BUF_ITEMS(&address->keywords, const char *),
                                                                    BUF_ITEMS(&address->values, const char *), false);
    if (pq.status(connection) == CONNECTION_BAD) return refuse_login(dialog, err);
    pq.setErrorVerbosity(connection, PQERRORS_VERBOSE);
    pq.setNoticeProcessor(connection, drop_notice, NULL);
    for (PostgresPollingStatusType need = PGRES_POLLING_WRITING; need != PGRES_POLLING_OK;) {
        if (!await_socket(dialog, need == PGRES_POLLING_READING ? POLLIN : POLLOUT, address->connect_micros, err))
            return false;
        if ((need = pq.connectPoll(connection)) == PGRES_POLLING_FAILED) return refuse_login(dialog, err);
    }
    pq.setErrorVerbosity(connection, PQERRORS_DEFAULT);
    return (pq.setnonblocking(connection, true) == 0 && pq.enterPipelineMode(connection)) || refuse_lost(dialog, err);
}

static void clear_results(Dialog *dialog) {
    for (size_t i = 0; i < DIALOG_MAX_QUEUED; i++) {
        pq.clear(dialog->results[i]);
        dialog->results[i] = NULL;
    }
}

void dialog_close(Dialog *dialog) {
    if (!dialog->connection) return;
    clear_results(dialog);
    pq.finish(dialog->connection);
    *dialog = (Dialog){dialog->address};
}

static size_t queue(Dialog *dialog, const char *sql, size_t count, const char *const values[], const int lengths[],
                    const int formats[]) {
    assert(dialog->queued < DIALOG_MAX_QUEUED);
    dialog->is_broken = dialog->is_broken ||
                        !pq.sendQueryParams(dialog->connection, sql, (int)count, NULL, values, lengths, formats, 0);
    return dialog->queued++;
}

size_t dialog_queue_text(Dialog *dialog, const char *sql, size_t count, const char *const values[]) {
    return queue(dialog, sql, count, values, NULL, NULL);
}

size_t dialog_queue_binary(Dialog *dialog, const char *sql, size_t count, const char *const values[],
                           const int lengths[]) {
    Buf formats = {0};
    for (size_t i = 0; i < count; i++) BUF_PUSH(&formats, int, 1);
    size_t index = queue(dialog, sql, count, values, lengths, BUF_ITEMS(&formats, int));
    buf_free(&formats);
    return index;
}

/* It reads while it writes, or both sides could wait for the other to read. */
static bool next_result(Dialog *dialog, PGresult **out, Error *err) {
    PGconn *connection = dialog->connection;
    for (;;) {
        int unsent = pq.flush(connection);
        if (unsent < 0) return refuse_lost(dialog, err);
        if (!pq.isBusy(connection)) break;
        if (!await_socket(dialog, unsent ? POLLIN | POLLOUT : POLLIN, dialog->address.answer_micros, err)) return false;
        if (!pq.consumeInput(connection)) return refuse_lost(dialog, err);
    }
    *out = pq.getResult(connection);
    return true;
}

static bool expect_result(Dialog *dialog, bool is_sync, Error *err) {
    PGresult *result = NULL;
    if (!next_result(dialog, &result, err)) return false;
    bool ok = is_sync ? pq.resultStatus(result) == PGRES_PIPELINE_SYNC : !result;
    if (!ok) refuse_lost(dialog, err);
    pq.clear(result);
    return ok;
}

/* Each statement gives a result and then NULL, and the sync gives one of its own. */
static bool read_results(Dialog *dialog, size_t count, Error *err) {
    for (size_t i = 0; i < count; i++)
        if (!next_result(dialog, &dialog->results[i], err) || !expect_result(dialog, false, err)) return false;
    return expect_result(dialog, true, err);
}

bool dialog_run(Dialog *dialog, Error *err) {
    size_t count = dialog->queued;
    dialog->queued = 0;
    dialog->state[0] = 0;
    clear_results(dialog);
    if (dialog->is_broken || !pq.pipelineSync(dialog->connection)) return refuse_lost(dialog, err);
    if (!read_results(dialog, count, err)) return false;
    for (size_t i = 0; i < count; i++) {
        ExecStatusType status = pq.resultStatus(dialog->results[i]);
        if (status != PGRES_COMMAND_OK && status != PGRES_TUPLES_OK)
            return refuse_result(dialog, dialog->results[i], err);
    }
    return true;
}

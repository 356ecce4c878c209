/* operator.c: writes each statement as SQL, and runs it in a session of the operator's. */
#include "cli/operator.h"

#include "base/utf8.h"
#include "cli/flags.h"
#include "cli/printer.h"
#include "engine/session.h"
#include "sql/write_table.h"

static void note_ready(void *is_ready) { *(bool *)is_ready = true; }

static bool await_ready(Database *database, bool *is_ready, Error *err) {
    Clock *clock = clock_system();
    struct pollfd news = {.fd = database_descriptor(database), .events = POLLIN};
    for (*is_ready = false;;) {
        Timestamp due = database_tend(database);
        if (*is_ready) return true;
        if (!clock->wait(clock, &news, 1, due, err)) return false;
    }
}

static bool run_to_end(Database *database, Run *run, bool *is_ready, Printer *printer, Error *err) {
    for (bool ok = true; ok;) {
        Batch rows;
        switch (run_next(run, BATCH_ROWS, &rows, err)) {
        case RUN_ROWS: ok = printer_write(printer, &rows, err); break;
        case RUN_WAITING: ok = await_ready(database, is_ready, err); break;
        case RUN_DONE: return printer_finish(printer, err);
        case RUN_FAILED: return false;
        }
    }
    return false;
}

static bool execute(Database *database, Str sql, Error *err) {
    bool is_ready = false;
    Printer printer = {0};
    SessionConfig config = {
        .login = LOGIN_OPERATOR, .user = STR("operator"), .context = &is_ready, .ready = note_ready};
    Session *session = session_open(database, &config);
    Prepared *prepared = prepared_new(session, sql, NULL, 0, err);
    Run *run = prepared ? run_start(session, prepared, NULL, err) : NULL;
    bool ok = run &&
              (!prepared->row || printer_open(&printer, prepared->row, zone_utc(), usual_format(), false, err)) &&
              run_to_end(database, run, &is_ready, &printer, err);
    printer_close(&printer);
    if (run) run_free(run);
    if (prepared) prepared_free(prepared);
    session_close(session);
    err->position = (Span){0}; /* the user never saw this SQL */
    return ok;
}

static bool execute_for_user(Database *database, const char *start, Str name, const Str *password, Error *err) {
    if (!utf8_valid(name) || (password && !utf8_valid(*password)))
        return error_set(err, ERR_USAGE, "the %s is not UTF-8", utf8_valid(name) ? "password" : "user's name");
    Buf sql = {0};
    buf_puts(&sql, start);
    sql_write_name(name, &sql);
    if (password) {
        buf_puts(&sql, " PASSWORD ");
        sql_write_string(*password, &sql);
    }
    bool ok = execute(database, buf_str(&sql), err);
    buf_free(&sql);
    return ok;
}

bool operator_add_user(Database *database, Str name, Str password, Error *err) {
    return execute_for_user(database, "CREATE USER ", name, &password, err);
}

bool operator_set_password(Database *database, Str name, Str password, Error *err) {
    return execute_for_user(database, "ALTER USER ", name, &password, err);
}

bool operator_make_administrator(Database *database, Str name, Error *err) {
    return execute_for_user(database, "GRANT ADMINISTER ON '*' TO ", name, NULL, err);
}

bool operator_remove_user(Database *database, Str name, Error *err) {
    return execute_for_user(database, "DROP USER ", name, NULL, err);
}

bool operator_list_users(Database *database, Error *err) { return execute(database, STR("SHOW USERS"), err); }

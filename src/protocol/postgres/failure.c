/* failure.c: ErrorResponse and NoticeResponse, and the SQLSTATE of each ErrorCode (PostgreSQL's manual, appendix A). */
#include "protocol/postgres/failure.h"

#include <stdarg.h>
#include <stdio.h>

#include "base/utf8.h"
#include "protocol/postgres/wire.h"

bool pg_fail(PgFailure *failure, const char *sqlstate, const char *format, ...) {
    *failure = (PgFailure){.error.code = ERR_DATA, .sqlstate = sqlstate};
    va_list args;
    va_start(args, format);
    vsnprintf(failure->error.message, sizeof failure->error.message, format, args);
    va_end(args);
    return false;
}

bool pg_fail_context(PgFailure *failure, const char *format, ...) {
    va_list args;
    va_start(args, format);
    vsnprintf(failure->context, sizeof failure->context, format, args);
    va_end(args);
    return false;
}

bool pg_fail_locate(PgFailure *failure, Str sql, size_t offset) {
    Span position = failure->error.position;
    if (position.len && offset + position.start <= sql.len)
        failure->character = utf8_length(str_slice(sql, 0, offset + position.start)) + 1;
    return false;
}

bool pg_check_text(Str text, PgFailure *failure) {
    size_t valid = utf8_valid_prefix(text);
    if (valid) valid = strnlen(text.data, valid);
    if (valid == text.len) return true;
    return pg_fail(failure, "22021", "invalid byte sequence for encoding \"UTF8\": 0x%02x", (uint8_t)text.data[valid]);
}

static const char *sqlstate_of(const Error *error) {
    switch (error->code) {
    case ERR_NONE: break;
    case ERR_USAGE: return "22023";
    case ERR_SYNTAX: return "42601";
    case ERR_NAME: return "42704";
    case ERR_NO_TABLE: return "42P01";
    case ERR_NO_COLUMN: return "42703";
    case ERR_NO_FUNCTION: return "42883";
    case ERR_EXISTS: return "42P07";
    case ERR_TYPE: return "42804";
    case ERR_UNSUPPORTED: return "0A000";
    case ERR_DATA: return "22000";
    case ERR_RANGE: return strstr(error->message, "division by zero") ? "22012" : "22003";
    case ERR_LIMIT: return "54000";
    case ERR_DENIED: return "42501";
    case ERR_LOGIN: return "28P01";
    case ERR_NOT_NOW: return "55000";
    case ERR_CANCELLED: return "57014";
    case ERR_IO: return "58030";
    case ERR_FULL: return "53100";
    case ERR_BUSY: return "55006";
    case ERR_DAMAGED: return "XX001";
    case ERR_CHANGED: return "0A000";
    }
    return "XX000";
}

/* A message that was cut to fit may end inside a character. */
static void put_field(Buf *out, char letter, const char *text) {
    if (!text[0]) return;
    buf_putc(out, letter);
    pg_put_string(out, (Str){text, utf8_valid_prefix(str_of(text))});
}

static size_t begin_report(Buf *out, char letter, const char *severity, const char *sqlstate, const char *message) {
    size_t at = pg_begin(out, letter);
    put_field(out, 'S', severity);
    put_field(out, 'V', severity);
    put_field(out, 'C', sqlstate);
    put_field(out, 'M', message);
    return at;
}

void pg_put_failure(Buf *out, const char *severity, const PgFailure *failure) {
    const Error *error = &failure->error;
    size_t at =
        begin_report(out, 'E', severity, failure->sqlstate ? failure->sqlstate : sqlstate_of(error), error->message);
    put_field(out, 'H', error->hint);
    if (failure->character) buf_printf(out, "P%zu%c", failure->character, 0);
    put_field(out, 'W', failure->context);
    /* By this routine's name, JDBC knows to prepare the statement again. */
    if (error->code == ERR_CHANGED) put_field(out, 'R', "RevalidateCachedQuery");
    buf_putc(out, 0);
    pg_end(out, at);
}

void pg_put_notice(Buf *out, const char *severity, const char *sqlstate, const char *sentence) {
    size_t at = begin_report(out, 'N', severity, sqlstate, sentence);
    buf_putc(out, 0);
    pg_end(out, at);
}

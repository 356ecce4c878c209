/* failure.h: an Error with what PostgreSQL's clients read besides, and the messages that carry it. */
#pragma once

#include "base/buf.h"
#include "base/error.h"

/* Zeroed again once it is reported. */
typedef struct {
    Error error;
    const char *sqlstate; /* NULL for the usual one of error.code */
    size_t character;     /* where in the SQL, from 1; or 0 */
    char context[256];    /* "COPY t, line 3" */
} PgFailure;

/* All of these return false. */
PRINTF_LIKE(3, 4) bool pg_fail(PgFailure *failure, const char *sqlstate, const char *format, ...);
PRINTF_LIKE(2, 3) bool pg_fail_context(PgFailure *failure, const char *format, ...);
bool pg_fail_locate(PgFailure *failure, Str sql, size_t offset); /* error.position counts from `offset` in `sql` */

bool pg_check_text(Str text, PgFailure *failure); /* UTF-8 without a NUL */

void pg_put_failure(Buf *out, const char *severity, const PgFailure *failure);
void pg_put_notice(Buf *out, const char *severity, const char *sqlstate, const char *sentence);

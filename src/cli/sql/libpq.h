/* libpq.h: libpq, loaded only by the command that uses it. It brings some twenty libraries with it, which would slow
 * the start of every other command and enlarge the server. */
#pragma once

#include <libpq-fe.h>

#include "base/error.h"

// clang-format off
#define LIBPQ_FUNCTIONS(X)                                                                                             \
    X(connectdbParams) X(status) X(errorMessage) X(connectionNeedsPassword) X(parameterStatus) X(finish)               \
    X(getCancel) X(cancel) X(freeCancel) X(sendQuery) X(setSingleRowMode) X(isBusy) X(getResult) X(clear)              \
    X(resultStatus) X(resultErrorField) X(resultErrorMessage) X(cmdStatus) X(nfields) X(fname) X(ftype) X(fmod)        \
    X(getisnull) X(getvalue) X(getlength) X(getCopyData) X(putCopyData) X(putCopyEnd) X(freemem)
// clang-format on

/* pq.clear is PQclear, and so on. */
typedef struct {
#define LIBPQ_MEMBER(name) __typeof__(PQ##name) *name; /* NOLINT(bugprone-macro-parentheses) */
    LIBPQ_FUNCTIONS(LIBPQ_MEMBER)
#undef LIBPQ_MEMBER
} Libpq;

extern Libpq pq;

bool libpq_load(Error *err);

/* libpq.h: libpq, loaded only when it is used. It brings some twenty libraries with it, which would slow the start of
 * every command and enlarge the server. */
#pragma once

#include <libpq-fe.h>

#include "base/error.h"

// clang-format off
#define LIBPQ_FUNCTIONS(X)                                                                                             \
    X(connectdbParams) X(status) X(errorMessage) X(connectionNeedsPassword) X(parameterStatus) X(finish)               \
    X(getCancel) X(cancel) X(freeCancel) X(sendQuery) X(setSingleRowMode) X(isBusy) X(getResult) X(clear)              \
    X(resultStatus) X(resultErrorField) X(resultErrorMessage) X(cmdStatus) X(nfields) X(fname) X(ftype) X(fmod)        \
    X(getisnull) X(getvalue) X(getlength) X(getCopyData) X(putCopyData) X(putCopyEnd) X(freemem)                       \
    X(connectStartParams) X(connectPoll) X(socket) X(setErrorVerbosity) X(setNoticeProcessor) X(setnonblocking)        \
    X(enterPipelineMode) X(pipelineSync) X(sendQueryParams) X(flush) X(consumeInput) X(ntuples)
// clang-format on

/* pq.clear is PQclear, and so on. */
typedef struct {
#define LIBPQ_MEMBER(name) __typeof__(PQ##name) *name; /* NOLINT(bugprone-macro-parentheses) */
    LIBPQ_FUNCTIONS(LIBPQ_MEMBER)
#undef LIBPQ_MEMBER
} Libpq;

extern Libpq pq;

bool libpq_load(Error *err); /* any thread may call it, and may use `pq` once it has succeeded */

/* error.h: the one error type. Failure is false or NULL; the code that knows the cause fills the Error, callers pass
 * it up, and the edge reports it once. A message starts in lower case and has no full stop; a hint is a sentence. */
#pragma once

#include "base/str.h"

typedef enum {
    ERR_NONE,
    ERR_USAGE,    /* the command line, or a table's options */
    ERR_SYNTAX,   /* the SQL does not parse */
    ERR_NAME,     /* an unknown, repeated or ambiguous name, but for the next four */
    ERR_NO_TABLE, /* an unknown table or view */
    ERR_NO_COLUMN,
    ERR_NO_FUNCTION,
    ERR_EXISTS,      /* the name of something new is taken */
    ERR_TYPE,        /* the SQL parses but makes no sense */
    ERR_UNSUPPORTED, /* a construct that weir refuses by name */
    ERR_DATA,        /* input that cannot be read, or a value that a function cannot take */
    ERR_RANGE,       /* overflow, division by zero */
    ERR_LIMIT,       /* past a stated limit */
    ERR_DENIED,      /* the user has no right to it */
    ERR_LOGIN,       /* a wrong name or password */
    ERR_NOT_NOW,     /* not while things are as they are: others depend on it, it is paused, its history is gone */
    ERR_CANCELLED,   /* by the client, or by a time limit */
    ERR_IO,          /* this and those after it are never the fault of the SQL */
    ERR_FULL,        /* the disk has no room */
    ERR_BUSY,        /* a lock or a name is taken */
    ERR_DAMAGED,     /* stored data fails its checks */
    ERR_CHANGED,     /* a job or its input is not what its saved state was made from */
} ErrorCode;

/* Bytes of the SQL text; empty when there is no place to point at. */
typedef struct {
    uint32_t start, len;
} Span;

typedef struct {
    ErrorCode code;
    Span position;
    char message[512], hint[320];
} Error;

/* All of these return false. The first five replace whatever `err` held. */
PRINTF_LIKE(3, 4) bool error_set(Error *err, ErrorCode code, const char *format, ...);
PRINTF_LIKE(4, 5) bool error_at(Error *err, ErrorCode code, Span position, const char *format, ...);
PRINTF_LIKE(2, 3) bool error_system(Error *err, const char *format, ...); /* ERR_IO; adds ": " and errno's text */
PRINTF_LIKE(4, 5) bool error_damaged(Error *err, const char *path, uint64_t offset, const char *format, ...);
bool error_missing(Error *err, const char *path); /* ERR_DAMAGED too: a stored file is gone */
PRINTF_LIKE(2, 3) bool error_hint(Error *err, const char *format, ...);
PRINTF_LIKE(2, 3) bool error_prefix(Error *err, const char *format, ...); /* puts context before the message */

/* Users' data made fit for a message: shortened, with control characters and bad UTF-8 escaped. */
typedef struct {
    char text[96];
} Excerpt;
Excerpt excerpt(Str data);

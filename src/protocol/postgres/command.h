/* command.h: the statements that are the protocol's own, such as BEGIN and FETCH, told apart from the engine's. */
#pragma once

#include "protocol/postgres/copy/copy.h"
#include "sql/cursor.h"

#define PG_ALL_ROWS UINT64_MAX

typedef enum {
    PG_ENGINE, /* none of these */
    PG_EMPTY,
    PG_BEGIN,
    PG_COMMIT,
    PG_ROLLBACK,
    PG_DECLARE,
    PG_FETCH,
    PG_MOVE,
    PG_CLOSE,
    PG_PREPARE,
    PG_EXECUTE,
    PG_DEALLOCATE,
    PG_DISCARD_ALL,
    PG_SET, /* also RESET, and whatever has nothing to do, such as UNLISTEN */
    PG_RESET_ALL,
    PG_SHOW,
    PG_COPY_FROM,
    PG_COPY_TO,
} PgCommandKind;

typedef struct {
    Str name, value;
    bool to_default, local;
} PgAssignment;

typedef struct {
    Str text;
    bool is_null;
} PgArgument;

typedef struct {
    PgCommandKind kind;
    const char *tag; /* for CommandComplete, unless the engine or a count of rows says it */

    Str query;         /* what the engine is to prepare: for ENGINE, DECLARE, PREPARE and COPY_TO */
    size_t query_at;   /* where that is in the statement; SIZE_MAX if it was made up */
    bool sets_session; /* it is the engine's SET or RESET */

    Str name; /* of a cursor, a prepared statement or a setting; empty for ALL */
    bool chain, hold, binary;
    uint64_t count;            /* FETCH, MOVE */
    PgAssignment *assignments; /* SET, and the modes of BEGIN */
    size_t assignment_count;
    const Type **types; /* PREPARE */
    size_t type_count;
    PgArgument *arguments; /* EXECUTE */
    size_t argument_count;
    const PgCopy *copy;
} PgCommand;

/* One statement. The command lives in the arena and borrows from `sql`. */
bool pg_command_parse(Arena *arena, Str sql, PgCommand *out, Error *err);

/* The statements of a text, without their semicolons. A text that cannot be cut into tokens is taken for one. */
typedef struct {
    Str *items;
    size_t count;
} PgPieces;
PgPieces pg_split(Arena *arena, Str sql);

/* For pg_command_parse. Each starts at its first word, and leaves the kind as it is for a statement of the engine's. */
void pg_parse_set(Parser *p, PgCommand *command);
void pg_parse_reset(Parser *p, PgCommand *command);
void pg_parse_show(Parser *p, PgCommand *command);
void pg_parse_copy(Parser *p, PgCommand *command);
/* ISOLATION LEVEL …, READ ONLY and so on, as assignments to the settings whose names have that prefix. */
void pg_parse_modes(Parser *p, const char *prefix, PgCommand *command);
Str pg_parse_word(Parser *p, const char *what);  /* a name, in lower case unless it is quoted */
Str pg_parse_value(Parser *p, const char *what); /* that, or a string, or a number with its sign */
static inline bool pg_at_end(const Parser *p) { return peek(p, 0)->kind == TOKEN_END; }

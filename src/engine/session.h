/* session.h: one client's statements. Nothing here waits: what is not yet there is RUN_WAITING, and the session's
 * `ready` is called when it is worth asking again.
 *
 * Rows that are inserted are held by the session, and stored all at once by session_commit. A statement that reads
 * them, or changes the catalog, commits them first. */
#pragma once

#include "base/zone.h"
#include "column/batch.h"
#include "engine/database.h"
#include "sql/ast.h"

typedef struct Session Session;
typedef struct Run Run;

/* Rows that are made when they are asked for, in the arena that was given. */
typedef struct {
    const Type *row;
    Batch rows; /* only its length and columns */
} Listing;

typedef enum {
    LOGIN_USER,      /* the password was checked, and the user's grants apply */
    LOGIN_OPEN,      /* on loopback while there are no users: an administrator, until another makes the first */
    LOGIN_ANONYMOUS, /* --allow-anonymous: reads and writes anything, and administers nothing */
    LOGIN_OPERATOR,  /* not from the network: may also load libraries and name any file */
} LoginKind;

typedef struct {
    LoginKind login;
    Str user, address; /* copied */
    void *context;
    /* Only database_tend calls this, and it may call anything here, session_close included. */
    void (*ready)(void *context);
    /* The rest may be NULL, and are called only from within the calls below. */
    void (*notice)(void *context, bool warning, const char *sentence);
    /* A protocol's own tables, such as pg_catalog.pg_type, for names that the catalog lacks. `schema` may be empty.
     * False if there is none. It may call session_relations, as may the next. */
    bool (*table)(void *context, Arena *arena, Str schema, Str name, Listing *out);
    /* Its own functions, such as version(): for a query, it may change the tree before that is planned. */
    bool (*rewrite)(void *context, Arena *arena, Statement *statement, Error *err);
} SessionConfig;

Session *session_open(Database *database, const SessionConfig *config);
void session_close(Session *session); /* its runs, loaders and statements must be freed. It drops the held rows */

/* As SET does: 'table.local-time-zone', 'query.timeout' and the like. */
bool session_set(Session *session, Str name, Str value, Error *err);
const Zone *session_zone(const Session *session);
int64_t session_timeout(const Session *session); /* 'query.timeout', in microseconds */
void session_reset(Session *session);            /* all settings */

/* One statement, parsed and checked. Errors point into its text. */
typedef struct {
    const Type *const *parameters;
    size_t parameter_count;
    const Type *row; /* a ROW of the result's columns; NULL if it gives no rows */
    bool endless;    /* SUBSCRIBE */
} Prepared;

/* Copies `sql`. A parameter's type is inferred where `types` has NULL, or ends early. */
Prepared *prepared_new(Session *session, Str sql, const Type *const types[], size_t type_count, Error *err);
void prepared_free(Prepared *prepared); /* its runs go on */

/* `parameters` has one row for each, and is copied; a DECIMAL or a time may be of any precision. It fails with
 * ERR_CHANGED if the catalog has changed so that the result's columns are no longer those that were prepared.
 * A session may have several runs. */
Run *run_start(Session *session, Prepared *prepared, const Column parameters[], Error *err);

typedef enum { RUN_ROWS, RUN_WAITING, RUN_DONE, RUN_FAILED } RunState;

/* Gives from 1 to `most` rows, as a length and columns, which are good until the next call. A run that is not asked
 * holds a bounded number. After RUN_DONE it stays so; after RUN_FAILED it can only be freed. */
RunState run_next(Run *run, size_t most, Batch *rows, Error *err);

/* After RUN_DONE. */
typedef struct {
    const char *command; /* "SELECT", "INSERT", "CREATE TABLE", "COMMIT" */
    uint64_t rows;       /* given or inserted */
} RunSummary;
RunSummary run_summary(const Run *run);

void run_cancel(Run *run); /* it then fails with ERR_CANCELLED, unless it is past undoing; `ready` is called */
void run_free(Run *run);   /* at any time; it cancels */

/* Transactions. session_begin only says that the client has asked for one, so is warned of an early commit. */
void session_begin(Session *session);
Run *session_commit(Session *session); /* done once the rows are synced; NULL if none were held */
/* Drops the held rows. Fails, though it ends the transaction, if some were committed early. */
bool session_rollback(Session *session, Error *err);

/* Inserts rows that the caller has decoded, as COPY does. */
typedef struct {
    const Type *row;      /* the columns that it takes */
    const bool *not_null; /* for each of them */
} Loader;

Loader *loader_open(Session *session, const AstNames *table, const AstNames *columns, Error *err); /* none for all */
bool loader_add(Loader *loader, const Batch *rows, Error *err); /* the session then holds them */
void loader_close(Loader *loader);

typedef enum { RELATION_TABLE, RELATION_VIEW, RELATION_MATERIALIZED_VIEW } RelationKind;

typedef struct {
    Str name, comment;
    const Type *type;
    bool not_null;
    Str computed; /* the SQL of a computed or metadata column; else empty */
} ColumnInfo;

typedef struct {
    RelationKind kind;
    uint64_t id; /* from 1, and below 1000 for a system table; the same for as long as it exists */
    bool system; /* in the schema "weir"; the others are in "public" */
    Str name, owner, comment;
    Str query; /* a view's */
    ColumnInfo *columns;
    size_t column_count;
    const size_t *key; /* columns */
    size_t key_count;
} RelationInfo;

typedef struct {
    RelationInfo *items; /* by name */
    size_t count;
} RelationInfos;

/* Those on which the user has any right. What they point to is good until the catalog changes. */
RelationInfos session_relations(Session *session, Arena *arena);

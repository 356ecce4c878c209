/* connection.h: the state of one PostgreSQL connection, which the files of this folder share.
 *
 *   postgres.c   frames, and what to do next      statement.c    prepared statements
 *   startup.c    from the first byte to a login   portal.c       portals and cursors, and their rows
 *   simple.c     Query                            execute.c      runs a portal, whatever its command
 *   extended.c   Parse, Bind, Execute, Sync       send_rows.c    RowDescription, and rows as the client has room
 *                                                 transaction.c  commit, rollback and ReadyForQuery
 *
 * What cannot go on at once returns PG_WAITING, and is called again at the next `advance`. No message is read
 * meanwhile, except by COPY FROM. */
#pragma once

#include "auth/scram.h"
#include "protocol/postgres/catalog/catalog.h"
#include "protocol/postgres/command.h"
#include "protocol/postgres/registry.h"
#include "protocol/postgres/wire.h"
#include "protocol/protocol.h"

typedef enum { PG_DONE, PG_WAITING, PG_FAILED } PgProgress;

static inline PgProgress pg_outcome(bool succeeded) { return succeeded ? PG_DONE : PG_FAILED; }

typedef struct {
    PgEntry entry;
    Arena arena;
    size_t holders; /* its name, and portals */
    Str sql;
    size_t lead; /* characters before it in the Parse message */
    PgCommand command;
    Prepared *prepared;     /* of command.query, for the commands that run it */
    PgShape *shapes;        /* of its parameters, as the client sends them */
    size_t parameter_count; /* with any that the client declared and the query does not use */
    const Type *shown;      /* the row of a SHOW */
    bool translated;        /* so the engine's positions are in another text */
} PgStatement;

typedef struct {
    PgEntry entry;
    Arena arena;
    PgStatement *statement;
    bool indirect;  /* the client's text is an EXECUTE of that statement */
    bool is_cursor; /* the statement is the DECLARE that made it, and it gives the rows of the query */
    bool lasts;     /* a cursor WITH HOLD whose transaction was committed */
    bool started, finished, failed;
    Column *parameters;
    PgFormats formats;
    Run *run;
    Batch listed;       /* the rows still to give, where they are not a run's */
    uint64_t allowance; /* of a FETCH */
} PgPortal;

/* The portal that is being executed. */
typedef struct {
    PgPortal *portal;
    PgPortal *source; /* whose rows it sends: itself, or the cursor of a FETCH */
    uint64_t limit, sent;
    Batch rows; /* from the source, of which those from `next_row` on are yet to be sent */
    size_t next_row;
    PgCopyOut *copy_out;
    PgCopyIn *copy_in;
    bool begun;
    /* The outcome. */
    bool suspended, counts;
    const char *tag; /* NULL for an empty query */
} PgExecution;

/* The Query that is being answered. */
typedef struct {
    Arena arena;
    Str text;
    PgPieces pieces;
    size_t next;
    enum { PIECE_NEW, PIECE_RUNNING, PIECE_RAN } stage;
} PgQuery;

typedef struct PgConnection PgConnection;

/* What all connections share. */
typedef struct {
    PgConnection *first; /* those that have logged in */
    int32_t last_pid;
} PgShared;

typedef struct PgLogin PgLogin;
typedef PgProgress (*PgTask)(PgConnection *c);

struct PgConnection {
    Conversation conversation;
    Peer *peer;
    PgConnection *next, **link;
    PgLogin *login; /* NULL once it is in */
    bool closed;
    PgAsker asker;
    uint32_t secret;
    Session *session;
    PgSettings *settings;
    const PgBehaviour *behaviour;

    /* Replies go to `out`. That is the peer's buffer, or `withheld` while they would acknowledge rows that are not
     * committed yet. */
    Buf *out, withheld;
    PgFailure failure;

    PgRegistry statements, portals;
    PgStatement *spare_statement; /* with their arenas' memory */
    PgPortal *spare_portal;
    size_t held_bytes; /* by all statements and portals */

    PgTask task; /* NULL between messages */
    PgQuery query;
    PgExecution execution;
    bool skips_to_sync, cancelled;
    unsigned effort; /* in this call of `advance` */

    char status; /* as ReadyForQuery has it: I, T or E */
    Run *commit;
    bool commits_early; /* the replies cannot be withheld any longer */
};

/* postgres.c */
bool pg_must_pause(PgConnection *c); /* for the client to read, or for other clients' sake; `advance` will be called */
void pg_close(PgConnection *c);
void pg_fatal(PgConnection *c);                               /* reports the failure and closes */
bool pg_check_message(PgConnection *c, const ByteReader *in); /* that all of it was read; else that is fatal */
void pg_notice(PgConnection *c, bool warning, const char *sqlstate, const char *sentence);
void pg_open_session(PgConnection *c, LoginKind kind, Str user, Str database);
void pg_cancel(PgShared *shared, int32_t pid, uint32_t secret);

/* startup.c */
PgLogin *pg_login_new(void);
void pg_login_free(PgLogin *login);
size_t pg_login_advance(PgConnection *c, Str input); /* returns the bytes used, of one message at most */

/* simple.c, extended.c: each takes one message, and may leave a task. */
void pg_on_query(PgConnection *c, ByteReader in);
void pg_on_parse(PgConnection *c, ByteReader in);
void pg_on_bind(PgConnection *c, ByteReader in);
void pg_on_describe(PgConnection *c, ByteReader in);
void pg_on_execute(PgConnection *c, ByteReader in);
void pg_on_close(PgConnection *c, ByteReader in);
void pg_on_sync(PgConnection *c);

/* statement.c. A new statement has one holder, the caller. */
PgStatement *pg_statement_new(PgConnection *c, Str name, Str sql, const uint32_t oids[], size_t oid_count);
bool pg_statement_prepare(PgConnection *c, const PgStatement *prepare); /* as PREPARE does */
bool pg_statement_keep_take(PgConnection *c, PgStatement *statement);   /* under its name */
PgStatement *pg_statement_find(PgConnection *c, Str name);              /* fails if there is none */
void pg_statement_release(PgConnection *c, PgStatement *statement);
void pg_statement_close(PgConnection *c, Str name); /* if there is one */
void pg_statements_close(PgConnection *c, bool unnamed_too);
bool pg_statement_locate(PgConnection *c, const PgStatement *statement); /* an error of the engine's; returns false */
bool pg_account(PgConnection *c, PgEntry *entry, size_t bytes);          /* adds to what the connection holds */

/* portal.c */
PgPortal *pg_portal_new(PgConnection *c, Str name, PgStatement *statement); /* the unnamed one takes its place */
/* Gives the parameter its value; `bytes` is NULL for NULL, and must last as long as the portal. */
bool pg_portal_bind(PgConnection *c, PgPortal *portal, size_t index, bool binary, const Str *bytes);
bool pg_check_formats(PgConnection *c, const PgPortal *portal);        /* that they suit its columns */
PgPortal *pg_portal_find(PgConnection *c, Str name, const char *noun); /* fails if there is none */
void pg_portal_close(PgConnection *c, PgPortal *portal);
void pg_portals_close(PgConnection *c, bool lasting_too); /* but for the one that is being executed */
const Type *pg_statement_row(PgConnection *c, const PgStatement *statement); /* NULL if it gives no DataRow */
const Type *pg_portal_row(PgConnection *c, const PgPortal *portal);
const Type *pg_source_row(const PgPortal *portal); /* NULL unless the rows are its own, which FETCH can take */

/* execute.c */
void pg_execution_start(PgConnection *c, PgPortal *portal, uint64_t limit);
PgProgress pg_execute(PgConnection *c);
void pg_execution_end(PgConnection *c);
void pg_put_outcome(PgConnection *c); /* CommandComplete, PortalSuspended or EmptyQueryResponse */

/* show.c */
const Type *pg_show_row(const PgSettings *settings, Arena *arena, Str name); /* of SHOW, where an empty name is ALL */
Batch pg_show(const PgSettings *settings, Arena *arena, Str name);

/* send_rows.c */
void pg_put_description(PgConnection *c, const Type *row, PgFormats formats); /* NoData for NULL */
PgProgress pg_send_rows(PgConnection *c);

/* transaction.c */
bool pg_check_transaction(PgConnection *c, const PgStatement *statement); /* that it may run, after a failure */
void pg_withhold(PgConnection *c);
void pg_release(PgConnection *c);
static inline bool pg_is_withholding(const PgConnection *c) { return c->out == &c->withheld; }
PgProgress pg_commit_rows(PgConnection *c); /* and releases the replies; the transaction goes on */
PgProgress pg_commit(PgConnection *c);
bool pg_rollback(PgConnection *c);
void pg_abort(PgConnection *c); /* reports the failure, which ends or spoils the transaction */
void pg_put_ready(PgConnection *c);

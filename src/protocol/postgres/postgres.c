/* postgres.c: PostgreSQL's protocol, version 3.0 (its manual, "Frontend/Backend Protocol"): the life of a connection,
 * and the loop that hands each message to its flow. */
#include "protocol/postgres/connection.h"

enum {
    MOST_EFFORT = 1000, /* messages, statements and batches, before other connections have their turn */
    MOST_WITHHELD_BYTES = 16 << 20,
};

bool pg_must_pause(PgConnection *c) {
    c->commits_early |= c->withheld.len > MOST_WITHHELD_BYTES;
    if (peer_is_full(c->peer)) return true;
    if (LIKELY(++c->effort < MOST_EFFORT && !c->commits_early)) return false;
    c->peer->wake(c->peer);
    return true;
}

void pg_close(PgConnection *c) {
    c->closed = true;
    c->peer->close(c->peer);
}

void pg_fatal(PgConnection *c) {
    pg_put_failure(&c->peer->out, "FATAL", &c->failure);
    pg_close(c);
}

bool pg_check_message(PgConnection *c, const ByteReader *in) {
    if (LIKELY(read_all(in))) return true;
    pg_fail(&c->failure, "08P01", "invalid message format");
    pg_fatal(c);
    return false;
}

void pg_notice(PgConnection *c, bool warning, const char *sqlstate, const char *sentence) {
    if (warning ? c->behaviour->shows_warnings : c->behaviour->shows_notices)
        pg_put_notice(c->out, warning ? "WARNING" : "NOTICE", sqlstate, sentence);
}

static void on_ready(void *context) {
    PgConnection *c = context;
    if (!c->closed) c->peer->wake(c->peer);
}

static void on_notice(void *context, bool warning, const char *sentence) {
    pg_notice(context, warning, warning ? "01000" : "00000", sentence);
}

static bool on_table(void *context, Arena *arena, Str schema, Str name, Listing *out) {
    return pg_catalog_table(&((PgConnection *)context)->asker, arena, schema, name, out);
}

static bool on_rewrite(void *context, Arena *arena, Statement *statement, Error *err) {
    return pg_catalog_rewrite(&((PgConnection *)context)->asker, arena, statement, err);
}

void pg_open_session(PgConnection *c, LoginKind kind, Str user, Str database) {
    c->session = session_open(c->peer->database, &(SessionConfig){kind, user, str_of(c->peer->address), c, on_ready,
                                                                  on_notice, on_table, on_rewrite});
    c->settings = pg_settings_new(c->session, user, database);
    c->behaviour = pg_settings_behaviour(c->settings);
    PgShared *shared = c->peer->shared;
    shared->last_pid = shared->last_pid % INT32_MAX + 1;
    c->asker = (PgAsker){c->session, c->settings, shared->last_pid};
    c->secret = arc4random();
    c->link = &shared->first;
    c->next = shared->first;
    if (c->next) c->next->link = &c->next;
    shared->first = c;
}

void pg_cancel(PgShared *shared, int32_t pid, uint32_t secret) {
    for (PgConnection *c = shared->first; c; c = c->next) {
        if (c->asker.pid != pid || c->secret != secret || !c->task || c->closed) continue;
        if (c->commit) { /* which gives in only while 'max-lag' holds it */
            run_cancel(c->commit);
            continue;
        }
        PgPortal *source = c->execution.source;
        c->cancelled = true;
        if (source && source->run) run_cancel(source->run);
        c->peer->wake(c->peer);
    }
}

/* A failure is left for the task to find. */
static void take_copy_message(PgConnection *c, char letter, ByteReader in) {
    PgExecution *execution = &c->execution;
    switch (letter) {
    case 'd': pg_copy_in_feed(execution->copy_in, in.rest); break;
    case 'c':
        pg_copy_in_finish(execution->copy_in, &execution->sent);
        pg_copy_in_close(execution->copy_in);
        execution->copy_in = NULL;
        break;
    case 'f': pg_fail(&c->failure, "57014", "COPY from stdin failed: %s", excerpt(pg_get_string(&in)).text); break;
    case 'H':
    case 'S': break; /* libpq sends these without knowing that the statement is a COPY */
    case 'X': pg_close(c); break;
    default:
        pg_fail(&c->failure, "08P01", "unexpected message type 0x%02X during COPY from stdin", (uint8_t)letter);
        pg_fatal(c);
    }
}

static void refuse_function_call(PgConnection *c) {
    pg_fail(&c->failure, "0A000", "the FunctionCall message is not supported");
    pg_abort(c);
    pg_put_ready(c);
}

static void take_message(PgConnection *c, char letter, ByteReader in) {
    if (c->skips_to_sync && letter != 'S' && letter != 'X') return;
    switch (letter) {
    case 'Q': pg_on_query(c, in); break;
    case 'P': pg_on_parse(c, in); break;
    case 'B': pg_on_bind(c, in); break;
    case 'D': pg_on_describe(c, in); break;
    case 'E': pg_on_execute(c, in); break;
    case 'C': pg_on_close(c, in); break;
    case 'S':
        if (pg_check_message(c, &in)) pg_on_sync(c);
        break;
    case 'H':
        if (pg_check_message(c, &in)) pg_release(c);
        break;
    case 'F': refuse_function_call(c); break;
    case 'X': pg_close(c); break;
    default: break; /* the rest of a COPY that has failed */
    }
}

/* Returns the bytes used, which are none until the message is whole. */
static size_t take_frame(PgConnection *c, Str input) {
    ByteReader in = {input};
    char letter = (char)read_u8(&in);
    uint32_t len = pg_get32(&in);
    if (in.failed) return 0;
    if (!letter || !strchr("BDESPQHCXdcfF", letter)) {
        pg_fail(&c->failure, "08P01", "invalid frontend message type %d", (uint8_t)letter);
    } else if (len < 4) {
        pg_fail(&c->failure, "08P01", "invalid message length");
    } else if (len >= c->peer->message_bytes) {
        pg_fail(&c->failure, "54000", "a message of %u bytes is longer than the limit of %zu", len,
                c->peer->message_bytes);
    } else {
        ByteReader body = {read_bytes(&in, len - 4)};
        if (in.failed) return 0;
        (c->execution.copy_in ? take_copy_message : take_message)(c, letter, body);
        return input.len - in.rest.len;
    }
    pg_fatal(c);
    return 0;
}

/* Whether a message may be read. */
static bool work(PgConnection *c) {
    if (UNLIKELY(c->commits_early)) {
        PgProgress progress = pg_commit_rows(c);
        if (progress == PG_FAILED) pg_fatal(c);
        if (progress != PG_DONE) return false;
        c->commits_early = false;
    }
    if (c->task && c->task(c) != PG_WAITING) c->task = NULL;
    return (!c->task || c->execution.copy_in) && !pg_must_pause(c);
}

static size_t advance_conversation(Conversation *conversation, Str input) {
    PgConnection *c = (PgConnection *)conversation;
    c->effort = 0;
    size_t used = 0;
    for (size_t taken = 1; taken && !c->closed; used += taken) {
        Str rest = str_from(input, used);
        taken = c->login ? pg_login_advance(c, rest) : work(c) ? take_frame(c, rest) : 0;
    }
    return used;
}

static Conversation *open_conversation(Peer *peer) {
    PgConnection *c = mem_alloc(sizeof *c);
    *c = (PgConnection){{peer}, peer, .login = pg_login_new(), .out = &peer->out, .status = 'I'};
    return &c->conversation;
}

static void bid_farewell(Conversation *conversation) {
    PgConnection *c = (PgConnection *)conversation;
    if (c->closed) return;
    pg_fail(&c->failure, "57P01", "terminating connection because the server is stopping");
    pg_put_failure(&c->peer->out, "FATAL", &c->failure);
}

static void close_conversation(Conversation *conversation) {
    PgConnection *c = (PgConnection *)conversation;
    c->closed = true;
    pg_login_free(c->login);
    pg_execution_end(c);
    pg_portals_close(c, true);
    pg_statements_close(c, true);
    if (c->commit) run_free(c->commit);
    if (c->session) {
        session_close(c->session);
        *c->link = c->next;
        if (c->next) c->next->link = c->link;
    }
    pg_settings_free(c->settings);
    if (c->spare_statement) arena_free(&c->spare_statement->arena);
    if (c->spare_portal) arena_free(&c->spare_portal->arena);
    free(c->spare_statement);
    free(c->spare_portal);
    buf_free(&c->statements.entries);
    buf_free(&c->portals.entries);
    buf_free(&c->withheld);
    arena_free(&c->query.arena);
    free(c);
}

static void *start_shared(Database *database UNUSED, Error *err UNUSED) { return mem_zalloc(sizeof(PgShared)); }

const ProtocolType protocol_postgres = {
    .name = "PostgreSQL",
    .start = start_shared,
    .stop = free,
    .open = open_conversation,
    .advance = advance_conversation,
    .farewell = bid_farewell,
    .close = close_conversation,
};

/* postgres_fuzz.c: any bytes from a PostgreSQL client. The replies must be whole messages, and the same however the
 * bytes are cut. A stand-in for the engine gives back its parameters as a row, and loads a table of every type.
 *
 * An input that starts with a NUL is sent as it is. Any other follows a good start, and its messages are written as a
 * letter, a body and \377\376, so that a mutation need not mend a length. */
#include "protocol/postgres/connection.h"
#include "sql/parser.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

struct Session {
    const Zone *zone;
};

struct Run {
    Arena arena;
    Batch rows;
    size_t times;
};

typedef struct {
    Prepared prepared;
    Arena arena;
} Echo;

static const Type *every_type(void) {
    static Arena arena;
    static const Type *row;
    Error err;
    if (!row)
        row = sql_parse_type(&arena,
                             STR("ROW<a INT, b STRING, c DECIMAL(10, 2), d TIMESTAMP_LTZ(3), e ARRAY<STRING>, f BYTES, "
                                 "g MAP<STRING, ROW<x FLOAT>>, h INTERVAL YEAR TO MONTH, i TIME(6), j BOOLEAN>"),
                             &err);
    return row;
}

Session *session_open(Database *database UNUSED, const SessionConfig *config UNUSED) {
    Session *session = mem_alloc(sizeof *session);
    session_reset(session);
    return session;
}
void session_close(Session *session) { free(session); }
void session_reset(Session *session) { session->zone = zone_utc(); }
const Zone *session_zone(const Session *session) { return session->zone; }
int64_t session_timeout(const Session *session UNUSED) { return 0; }
bool session_set(Session *session, Str name, Str value, Error *err) {
    const Zone *zone = str_equal(name, STR("table.local-time-zone")) ? zone_find(value, err) : session->zone;
    if (zone) session->zone = zone;
    return zone;
}
void session_begin(Session *session UNUSED) {}
Run *session_commit(Session *session UNUSED) { return NULL; }
bool session_rollback(Session *session UNUSED, Error *err UNUSED) { return true; }
RelationInfos session_relations(Session *session UNUSED, Arena *arena UNUSED) { return (RelationInfos){0}; }
Credential database_credential(Database *database UNUSED, Str user) { return credential_decoy(STR("secret"), user); }

Prepared *prepared_new(Session *session UNUSED, Str sql, const Type *const types[], size_t count, Error *err) {
    if (sql.len && sql.data[sql.len - 1] == '!') {
        error_at(err, ERR_SYNTAX, (Span){(uint32_t)sql.len - 1, 1}, "refused");
        return NULL;
    }
    Echo *echo = mem_zalloc(sizeof *echo);
    const Type **parameters = ARENA_RAW(&echo->arena, const Type *, count);
    Field *fields = ARENA_RAW(&echo->arena, Field, count);
    for (size_t i = 0; i < count; i++) {
        parameters[i] = types[i] ? types[i] : every_type()->fields[i % every_type()->field_count].type;
        fields[i] = (Field){STR("v"), parameters[i]};
    }
    echo->prepared = (Prepared){parameters, count, count ? type_row(&echo->arena, fields, count) : NULL};
    return &echo->prepared;
}

void prepared_free(Prepared *prepared) {
    arena_free(&((Echo *)prepared)->arena);
    free(prepared);
}

/* The copy that the engine would make, by way of the binary format. */
static Column copy_value(Arena *arena, const Column *column, size_t row) {
    Type *type = arena_copy(arena, column->type, sizeof(Type));
    if (type->kind == TYPE_ARRAY)
        type = (Type *)type_array(arena, arena_copy(arena, type->fields[0].type, sizeof(Type)));
    if (column_is_null(column, row)) return column_of_nulls(arena, type, 1);
    Buf bytes = {.arena = arena};
    pg_write_binary(column, row, &bytes);
    Column copy;
    PgFailure failure = {0};
    PgStyle utc = {zone_utc()};
    if (!pg_read_parameter(arena, pg_shape_of(type), type, &utc, true, buf_str(&bytes), &copy, &failure)) abort();
    return copy;
}

Run *run_start(Session *session UNUSED, Prepared *prepared, const Column parameters[], Error *err UNUSED) {
    Run *run = mem_zalloc(sizeof *run);
    size_t count = prepared->parameter_count;
    run->rows = (Batch){1, ARENA_RAW(&run->arena, Column, count), count};
    for (size_t i = 0; i < count; i++) run->rows.columns[i] = copy_value(&run->arena, &parameters[i], 0);
    run->times = count ? 3 : 0;
    return run;
}

RunState run_next(Run *run, size_t most, Batch *rows, Error *err UNUSED) {
    if (!most) abort();
    if (!run->times) return RUN_DONE;
    run->times--;
    *rows = run->rows;
    return RUN_ROWS;
}

RunSummary run_summary(const Run *run) { return (RunSummary){run->rows.column_count ? "SELECT" : "INSERT", 1}; }
void run_cancel(Run *run UNUSED) {}
void run_free(Run *run) {
    arena_free(&run->arena);
    free(run);
}

/* A list of columns says only how many. */
Loader *loader_open(Session *session UNUSED, const AstNames *table UNUSED, const AstNames *columns, Error *err UNUSED) {
    struct {
        Loader loader;
        Type row;
    } *both = mem_alloc(sizeof *both);
    both->row = *every_type();
    if (columns->count) both->row.field_count = MIN(columns->count, both->row.field_count);
    static const bool not_null[16] = {true};
    both->loader = (Loader){&both->row, not_null};
    return &both->loader;
}

bool loader_add(Loader *loader UNUSED, const Batch *rows, Error *err UNUSED) {
    Arena arena = {0};
    for (size_t i = 0; i < rows->column_count; i++) {
        if (rows->columns[i].len != rows->len) abort();
        for (size_t row = 0; row < rows->len; row++) copy_value(&arena, &rows->columns[i], row);
    }
    arena_free(&arena);
    return true;
}

void loader_close(Loader *loader) { free(loader); }

typedef struct {
    Peer peer;
    bool woken, closed;
} Line;

static LoginKind login_kind(const Peer *peer UNUSED, Str user) {
    return str_equal(user, STR("open")) ? LOGIN_OPEN : LOGIN_USER;
}
static void ignore(Peer *peer UNUSED) {}
static void ignore_event(Peer *peer UNUSED, const char *event UNUSED) {}
static void wake(Peer *peer) { ((Line *)peer)->woken = true; }
static void hang_up(Peer *peer) { ((Line *)peer)->closed = true; }

static Str converse(Arena *arena, Str input, size_t step) {
    Line line = {{.shared = protocol_postgres.start(NULL, NULL),
                  .address = "",
                  .message_bytes = 1 << 20,
                  .login_kind = login_kind,
                  .logged_in = ignore,
                  .wake = wake,
                  .close = hang_up,
                  .report = ignore_event}};
    Conversation *conversation = protocol_postgres.open(&line.peer);
    Buf replies = {.arena = arena};
    for (size_t used = 0, come = 0; !line.closed && (come < input.len || line.woken);) {
        come = MIN(come + step, input.len);
        line.woken = false;
        used += protocol_postgres.advance(conversation, str_slice(input, used, come));
        line.woken |= peer_is_full(&line.peer);
        buf_put(&replies, buf_str(&line.peer.out));
        line.peer.out.len = 0;
    }
    protocol_postgres.close(conversation);
    protocol_postgres.stop(line.peer.shared);
    buf_free(&line.peer.out);
    return buf_str(&replies);
}

static Str frame(Arena *arena, Str rest) {
    Buf out = {.arena = arena};
    buf_put(&out, STR("\0\0\0\x13\0\3\0\0user\0open\0\0"));
    while (rest.len) {
        const char *end = memmem(rest.data + 1, rest.len - 1, "\377\376", 2);
        size_t len = end ? (size_t)(end - rest.data) : rest.len, at = pg_begin(&out, rest.data[0]);
        buf_put(&out, str_slice(rest, 1, len));
        pg_end(&out, at);
        rest = str_from(rest, MIN(len + 2, rest.len));
    }
    return buf_str(&out);
}

static void expect_same_messages(Str whole, Str cut) {
    ByteReader a = {whole}, b = {cut};
    while (a.rest.len || b.rest.len) {
        uint8_t letter = read_u8(&a);
        if (letter != read_u8(&b)) abort();
        Str first = read_bytes(&a, pg_get32(&a) - 4), second = read_bytes(&b, pg_get32(&b) - 4);
        if (a.failed || b.failed || (letter != 'K' && !str_equal(first, second))) abort(); /* K has a random secret */
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    Arena arena = {0};
    Str input = {(const char *)data, size};
    if (size && data[0]) {
        input = frame(&arena, input);
        expect_same_messages(converse(&arena, input, input.len), converse(&arena, input, 3));
    } else {
        converse(&arena, input, 7);
    }
    arena_free(&arena);
    return 0;
}

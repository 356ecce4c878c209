/* kafka_fuzz.c: any bytes from a Kafka client, against a real database in a temporary folder. The replies must be whole
 * frames, in the order of their requests. A database serves many inputs, so a failure may need those before it.
 *
 * An input that starts with \377 is sent as it is. In any other, requests have no sizes and each ends in \377\376, so
 * that a mutation need not mend a length. The user "open" needs no password. */
#include <endian.h>
#include <ftw.h>
#include <stdio.h>
#include <unistd.h>

#include "base/bytes.h"
#include "engine/topics.h"
#include "protocol/protocol.h"

int LLVMFuzzerInitialize(int *argc, char ***argv);
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

enum { INPUTS_PER_DATABASE = 500, READ_BYTES = 50, KEY_SASL_HANDSHAKE = 17 };

/* Nothing here has to outlast a power cut. */
int fsync(int fd UNUSED) { return 0; }
int fdatasync(int fildes UNUSED) { return 0; }

static Database *database;
static char folder[sizeof P_tmpdir "/weir-fuzz-XXXXXX"];

static int remove_entry(const char *path, const struct stat *status UNUSED, int kind UNUSED, struct FTW *at UNUSED) {
    return remove(path);
}

/* What the clients have left must open again. */
static void end_database(void) {
    Error err;
    if (!database_close(database, &err) || !(database = database_open(&(DatabaseConfig){folder}, &err)) ||
        !database_close(database, &err) || nftw(folder, remove_entry, 8, FTW_DEPTH | FTW_PHYS) != 0)
        abort();
}

static void begin_database(void) {
    memcpy(folder, P_tmpdir "/weir-fuzz-XXXXXX", sizeof folder);
    Error err;
    if (!mkdtemp(folder) || !(database = database_open(&(DatabaseConfig){folder}, &err)) ||
        !database_run_script(database, STR("CREATE USER ann PASSWORD 'pw'; CREATE TABLE sales (amount INT)"), &err))
        abort();
}

typedef struct {
    Peer peer;
    bool woken, closed;
} Line;

static LoginKind login_kind(const Peer *peer UNUSED, Str user) {
    return str_equal(user, STR("anonymous")) || str_equal(user, STR("open")) ? LOGIN_OPERATOR : LOGIN_USER;
}
static void ignore(Peer *peer UNUSED) {}
static void ignore_event(Peer *peer UNUSED, const char *event UNUSED) {}
static void wake(Peer *peer) { ((Line *)peer)->woken = true; }
static void hang_up(Peer *peer) { ((Line *)peer)->closed = true; }

static void sync_all(void) {
    Hub *hub = database_broker(database)->hub;
    hub_lock(hub);
    if (!hub_sync(hub, log_committed(hub->log), true, &(Error){0})) abort();
    hub_unlock(hub);
    database_tend(database);
}

/* The client leaves if a request waits for anything but a sync. */
static Str converse(Arena *arena, Str input) {
    Line line = {{.database = database,
                  .address = "127.0.0.1:1",
                  .own_host = "",
                  .message_bytes = 1 << 20,
                  .login_kind = login_kind,
                  .logged_in = ignore,
                  .wake = wake,
                  .close = hang_up,
                  .report = ignore_event}};
    Conversation *conversation = protocol_kafka.open(&line.peer);
    Buf replies = {.arena = arena};
    for (size_t used = 0, come = 0; !line.closed && (come < input.len || line.woken);) {
        come = MIN(come + READ_BYTES, input.len);
        line.woken = false;
        used += protocol_kafka.advance(conversation, str_slice(input, used, come));
        line.woken |= peer_is_full(&line.peer);
        buf_put(&replies, buf_str(&line.peer.out));
        line.peer.out.len = 0;
        sync_all();
    }
    protocol_kafka.close(conversation);
    buf_free(&line.peer.out);
    return buf_str(&replies);
}

static Str frame(Arena *arena, Str rest) {
    Buf out = {.arena = arena};
    for (const char *end; rest.len && (end = memmem(rest.data, rest.len, "\377\376", 2));) {
        size_t len = (size_t)(end - rest.data);
        put_u32(&out, htobe32((uint32_t)len));
        buf_append(&out, rest.data, len);
        rest = str_from(rest, len + 2);
    }
    return buf_str(&out);
}

static ByteReader next_frame(ByteReader *in) {
    ByteReader body = {read_bytes(in, be32toh(read_u32(in)))};
    if (in->failed) abort();
    return body;
}

/* A request may have no reply. After a SaslHandshake, frames may be bare tokens. */
static void expect_order(ByteReader requests, ByteReader replies) {
    for (bool has_headers = true; replies.rest.len;) {
        ByteReader reply = next_frame(&replies), request;
        uint32_t correlation = read_u32(&reply);
        for (bool is_found = !has_headers; !is_found; is_found = read_u32(&request) == correlation) {
            request = next_frame(&requests);
            has_headers &= be32toh(read_u32(&request)) >> 16 != KEY_SASL_HANDSHAKE;
        }
    }
}

/* LeakSanitizer cannot see the pointers in an open database's pages, so it may look only at the exit. */
int LLVMFuzzerInitialize(int *argc, char ***argv) {
    static char **arguments;
    arguments = mem_zalloc(((size_t)*argc + 2) * sizeof *arguments);
    for (int i = 0; i < *argc; i++) arguments[i] = (*argv)[i];
    arguments[(*argc)++] = "-detect_leaks=0";
    *argv = arguments;
    return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    static size_t count;
    if (count % INPUTS_PER_DATABASE == 0) {
        if (count) end_database();
        begin_database();
    }
    if (!count++ && atexit(end_database) != 0) abort();
    Arena arena = {0};
    Str input = {(const char *)data, size};
    input = size && data[0] == 0xff ? str_from(input, 1) : frame(&arena, input);
    expect_order((ByteReader){input}, (ByteReader){converse(&arena, input)});
    arena_free(&arena);
    return 0;
}

/* protocol_kit.h: for a fuzz target that talks to a protocol, against a real database in a temporary folder. The users
 * "anonymous" and "open" need no password, and that of "ann" is "pw". */
#pragma once

#include <ftw.h>
#include <stdio.h>
#include <unistd.h>

#include "engine/topics.h"
#include "protocol/protocol.h"

int LLVMFuzzerInitialize(int *argc, char ***argv);
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

enum { INPUTS_PER_DATABASE = 500, READ_BYTES = 50 };

/* Nothing here has to outlast a power cut. */
int fsync(int fd UNUSED) { return 0; }
int fdatasync(int fildes UNUSED) { return 0; }

static Database *database;
static const ProtocolType *started;
static void *shared;
static char folder[sizeof P_tmpdir "/weir-fuzz-XXXXXX"];

static int remove_entry(const char *path, const struct stat *status UNUSED, int kind UNUSED, struct FTW *at UNUSED) {
    return remove(path);
}

static void open_database(void) {
    if (!(database = database_open(&(DatabaseConfig){folder}, &(Error){0}))) abort();
    if (started->start && !(shared = started->start(database, &(Error){0}))) abort();
}

static void close_database(void) {
    if (started->stop) started->stop(shared);
    if (!database_close(database, &(Error){0})) abort();
}

/* What the clients have left must open again. */
static void end_database(void) {
    close_database();
    open_database();
    close_database();
    if (nftw(folder, remove_entry, 8, FTW_DEPTH | FTW_PHYS) != 0) abort();
}

static void begin_database(const ProtocolType *protocol) {
    memcpy(folder, P_tmpdir "/weir-fuzz-XXXXXX", sizeof folder);
    if (!mkdtemp(folder)) abort();
    started = protocol;
    open_database();
    Error err;
    if (!database_run_script(database, STR("CREATE USER ann PASSWORD 'pw'; CREATE TABLE sales (amount INT)"), &err))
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
    database_tend(database); /* the router commits */
    hub_lock(hub);
    if (!hub_sync(hub, log_committed(hub->log), true, &(Error){0})) abort();
    hub_unlock(hub);
    database_tend(database);
}

/* The client leaves if it waits for anything but a sync. */
static Str converse(const ProtocolType *protocol, Arena *arena, Str input) {
    Line line = {{.database = database,
                  .shared = shared,
                  .address = "127.0.0.1:1",
                  .own_host = "",
                  .message_bytes = 1 << 20,
                  .login_kind = login_kind,
                  .logged_in = ignore,
                  .wake = wake,
                  .close = hang_up,
                  .report = ignore_event}};
    Conversation *conversation = protocol->open(&line.peer);
    Buf replies = {.arena = arena};
    for (size_t used = 0, come = 0; !line.closed && (come < input.len || line.woken);) {
        come = MIN(come + READ_BYTES, input.len);
        line.woken = false;
        used += protocol->advance(conversation, str_slice(input, used, come));
        line.woken |= peer_is_full(&line.peer);
        sync_all();
        buf_put(&replies, buf_str(&line.peer.out));
        line.peer.out.len = 0;
    }
    protocol->close(conversation);
    buf_free(&line.peer.out);
    return buf_str(&replies);
}

/* Call it first for each input. A database serves many, so a failure may need those before it. */
static void begin_input(const ProtocolType *protocol) {
    static size_t count;
    if (count % INPUTS_PER_DATABASE == 0) {
        if (count) end_database();
        begin_database(protocol);
    }
    if (!count++ && atexit(end_database) != 0) abort();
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

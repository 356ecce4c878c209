/* connection.h: the accepted sockets, each carrying bytes between a client and its protocol.
 * Invariants: a connection is read at most once in a turn of the loop; one with nothing unused or unsent has no buffer;
 * a request that is answered at once costs one read, one write and no allocation. */
#pragma once

#include "server/server.h"

#include <sys/queue.h>
#include <uv.h>

enum {
    READ_BYTES = 64 << 10,
    SPARE_SOCKETS = 64, /* beyond the limit on connections, for those that are being refused or closed */
};

typedef struct Connection Connection;
typedef TAILQ_HEAD(, Connection) ConnectionList;

/* What they all share. */
typedef struct {
    const ServerConfig *config;
    ConnectionList all, woken;
    ConnectionList timed;     /* logging in or closing, in the order of their deadlines */
    ConnectionList abandoned; /* held up after their clients have hung up, oldest first */
    size_t socket_count, admitted_count, woken_count;
    bool is_turning_away;
    uint64_t turn;
    Buf spare_out, decrypted; /* lent to one connection at a time, as is the next */
    char received[READ_BYTES];
} Connections;

void connections_init(Connections *connections, const ServerConfig *config); /* of a zeroed one */
void connections_accept(Connections *connections, uv_stream_t *listener, const ProtocolType *protocol, void *shared);
/* Call it once in each turn. It closes those that are out of time and advances those that are woken; false if none. */
bool connections_take_turn(Connections *connections);
int64_t connections_due_in(const Connections *connections); /* microseconds until they need a turn, or TIME_NEVER */
void connections_close(Connections *connections);           /* the loop must then run, to free them */

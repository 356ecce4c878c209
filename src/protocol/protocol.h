/* protocol.h: what the server and a protocol know of each other. A protocol is a state machine over bytes: it has no
 * socket, and runs on the loop's thread. */
#pragma once

#include "engine/session.h"

enum { PEER_FULL_BYTES = 256 << 10 };

/* One connection. The server owns it. None of its functions calls back into the protocol. */
typedef struct Peer Peer;
struct Peer {
    Database *database;
    void *shared;         /* what the protocol's `start` gave */
    const char *address;  /* "127.0.0.1:5000" */
    const char *own_host; /* and port: where this client can reach the listener again */
    uint16_t own_port;
    size_t message_bytes;     /* the limit on one message */
    uint16_t most_keep_alive; /* for MQTT, in seconds; or 0 */
    bool is_one_too_many;     /* the protocol refuses it in its own words, unless it only asks to cancel */
    bool offers_tls, needs_tls, has_tls;
    Str binding; /* with TLS, its tls-server-end-point */

    Buf out;               /* the protocol appends; the server sends it after each call to `advance` */
    size_t unsent;         /* what the server has taken from `out` and the socket has not */
    bool is_waiting;       /* the protocol sets it while it can take no request, so that little more is read */
    bool is_held_up;       /* and this too if what has come is still to be taken when the client has stopped sending */
    bool takes_while_full; /* it says by `is_waiting` alone when it can take none, so a long request is read to its end
                            */

    /* Whether this client may come in without a password, and as what; LOGIN_USER if it may not. */
    LoginKind (*login_kind)(const Peer *peer, Str user);
    void (*logged_in)(Peer *peer); /* ends the time limit, and the lower limit on a message */
    void (*start_tls)(Peer *peer); /* `out` is sent in the clear; all that follows, either way, is not */
    void (*wake)(Peer *peer);      /* has `advance` called before the loop next waits */
    void (*close)(Peer *peer);     /* once `out` is sent. `advance` is not called again */
    void (*report)(Peer *peer, const char *event); /* for the operator, such as a failed login */
};

/* A protocol makes no more output while this holds. It is advanced when there is room again. */
static inline bool peer_is_full(const Peer *peer) { return peer->out.len + peer->unsent >= PEER_FULL_BYTES; }

/* Each protocol's own struct for a connection begins with this. */
typedef struct {
    Peer *peer;
} Conversation;

typedef struct {
    const char *name;
    void *(*start)(Database *database, Error *err); /* what its connections share. It and the next may be NULL */
    void (*stop)(void *shared);
    Conversation *(*open)(Peer *peer);
    /* Does what it can with the bytes that have come and are not yet used, which may be none, and returns how many it
     * used. It is called after a read, a wake, and a send that made room. The server stops reading while more than
     * a message's worth is unused. */
    size_t (*advance)(Conversation *conversation, Str input);
    void (*farewell)(Conversation *conversation); /* the server is stopping: its last words; may be NULL */
    void (*close)(Conversation *conversation);
} ProtocolType;

extern const ProtocolType protocol_amqp, protocol_kafka, protocol_mqtt, protocol_postgres;
extern const ProtocolType protocol_amqp_0, protocol_amqp_1; /* protocol_amqp chooses between them. They share nothing */

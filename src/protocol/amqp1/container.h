/* container.h: one connection, whose client the standard calls a container. Proton keeps the state of its sessions,
 * links and deliveries, and writes its frames. */
#pragma once

#include <proton/connection_driver.h>
#include <proton/engine.h>

#include "protocol/amqp1/frame.h"
#include "protocol/amqp1/sasl.h"

enum { MOST_SESSIONS = 1024, MOST_LINKS = 4096, MOST_TRANSACTIONS = 1024 };

typedef struct Link Link;
typedef struct Txn Txn;
typedef TAILQ_HEAD(, Link) Links;

typedef struct {
    Messenger messenger;
    SaslPhase phase;
    pn_connection_driver_t driver; /* zeroed until it has logged in */
    bool has_header, is_open, is_closing, wants_to_be_sole;
    Buf identity; /* its user and its id, which is the origin of its messages */
    Arena scratch;

    Buf sessions; /* pn_session_t *, by the client's channel; NULL where there is none */
    Buf handles;  /* the links that the client has attached, in order of channel and handle */
    Links links, stirred;
    size_t link_count;
    Receipt awaited; /* the last that any link has waited for */

    size_t partial_bytes, unsent_bytes; /* of messages on their way in and out */
    size_t overdraft;                   /* bytes published since the router last had room */

    LIST_HEAD(, Txn) transactions;
    uint64_t last_transaction;
    size_t transaction_count, transaction_bytes;
    bool has_given_back; /* messages that the client held when their link ended */
    Timestamp wakes_at;
} Container;

static inline Peer *container_peer(const Container *self) { return messenger_peer(&self->messenger); }
static inline RouterClient *container_client(Container *self) { return &self->messenger.client; }
static inline Router *container_router(const Container *self) { return self->messenger.client.router; }

void container_greet(Container *self, const WireFrame *open);
void container_feed(Container *self, Str bytes); /* gives Proton what has been checked */
void container_flush(Container *self);           /* moves what Proton has to say to the peer */
void container_rest(Container *self);            /* empties `scratch` */
void container_close(Container *self);

/* These two take NULL for the name that fits the error's code. The first closes the connection. */
void container_fail(Container *self, const char *condition, const Error *why);
void condition_set(pn_condition_t *condition, const char *name, const Error *why);
const char *condition_name(const Error *why);

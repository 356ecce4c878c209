/* router.h: the one router of MQTT, AMQP, JMS and SQL. Exchanges pass each message on to queues and tables.
 *
 * A call changes the router's memory at once, and adds to its open *batch*. Before the loop next waits, the batch
 * becomes one commit. So all that a protocol does in one `advance` is atomic, and costs one write however many clients
 * took part. A batch never fails by itself: on a full disk it waits, and publishers with it.
 *
 * Only the loop's thread uses this folder, and without the hub's lock. The router calls its clients back only from
 * hub_tend, except where a callback says otherwise.
 *
 * Errors: ERR_NO_TABLE for what does not exist, ERR_DENIED, ERR_BUSY for another client's exclusive queue, ERR_EXISTS
 * for a declaration that differs from what exists, ERR_NOT_NOW for what is in use or not empty, ERR_NAME and ERR_USAGE
 * for a bad name or argument, ERR_UNSUPPORTED and ERR_LIMIT. */
#pragma once

#include <sys/queue.h>

#include "auth/users.h"
#include "broker/broker.h"
#include "broker/router/message.h"

typedef struct Consumer Consumer;
typedef struct Queue Queue;
typedef struct RouterBinding RouterBinding;
typedef struct RouterExchange RouterExchange;
typedef struct TableInlet TableInlet;

#define SHELVES_TOPIC STR("router/queues") /* holds the messages of all queues */

enum { MOST_MESSAGE_BODY = 512 << 20, MOST_COPIED_BYTES = 1 << 30 /* of one message or transaction, in all queues */ };

bool router_open(Broker *broker, Error *err); /* it writes nothing. Call router_close even if it fails */
bool router_start(Router *router, Error *err);
void router_stop(Router *router); /* when its clients have left, and before the log is sealed */
void router_close(Router *router);
/* If so, nothing more will be stored, and nobody knows what was. Clients are woken, and should close. */
bool router_has_failed(const Router *router);

/* A batch's number. They are done in order. */
typedef uint64_t Receipt;

/* A connection, or anything else that uses the router. It sets the first group of members, and zeroes the rest.
 * `may` says whether it has any of the rights on a name or, for no rights, whether its login still counts. It is NULL
 * if the client may do anything. */
typedef struct RouterClient RouterClient;
struct RouterClient {
    const char *protocol; /* "MQTT 5"; NULL for the server's own, which are not listed */
    Str name, user, address;
    bool (*may)(const RouterClient *client, unsigned rights, Str name);
    void (*wake)(RouterClient *client); /* it must not call the router */

    Router *router;
    uint64_t id, published, delivered;
    Timestamp since;
    LIST_HEAD(, Consumer) consumers;
    LIST_HEAD(, Queue) exclusive_queues;
    LIST_ENTRY(RouterClient) in_all, in_waiting;
    bool is_waiting, awaits_room;
    Receipt awaited;
    const TableInlet *held_by;
};

void router_join(Router *router, RouterClient *client);
/* Closes its consumers and deletes its exclusive queues. It has settled its deliveries, or does so next. */
void router_leave(RouterClient *client);
RouterClient *router_client_after(const Router *router, const RouterClient *client); /* from NULL, to NULL */
/* After users or grants have changed: ends the consumers and subscriptions that may no longer be. */
void router_review_rights(Router *router);

/* It is done when all that the router has been asked so far is committed, has reached its queues, and is synced unless
 * it is transient. Acknowledgements and queues that are not durable count as transient. By then those queues
 * have dropped the heads that the new messages have pushed out, and those of them that expired at once. */
Receipt router_receipt(Router *router);
bool router_is_done(RouterClient *client, Receipt receipt); /* if not, the client is woken when it is */
/* Ask before each publish. If not, the disk or a table's jobs are behind, and the client is woken after that. */
bool router_has_room(RouterClient *client);
bool router_is_out_of_disk(const Router *router);

typedef struct {
    size_t reached; /* queues and tables */
    bool refused;   /* by a queue that is full. The others have it */
} Routed;

/* Copies the message. A failure has changed nothing. */
bool router_publish(RouterClient *client, const Message *message, Routed *routed, Error *err);
bool router_may_publish(RouterClient *client, Str exchange, Str key, Error *err); /* as far as that decides it */

/* A protocol's own lasting state, such as its sessions, as values of the log that change with the open batch and are
 * synced with it. Each user has its own prefix for names. What these give is good until the next call to the router. */
void router_keep(Router *router, Str name, Str value); /* NULL data removes it */
Str router_kept(Router *router, Str name);             /* .data is NULL if there is none */
/* The first whose name is after `*name` and begins with `prefix`. Start with the prefix itself in `name`. */
bool router_kept_next(Router *router, Str prefix, Buf *name, Str *value);
/* The error for a value that cannot be read. Its first byte is its version, and `version` is the latest known. */
bool router_refuse_kept(Str name, Str value, uint8_t version, Error *err);

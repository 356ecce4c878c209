/* queue.h: queues. Their messages lie in the log, so a backlog costs disk and not memory.
 * Outside this folder the struct is only read. A pointer to one is good until it is deleted, which any call to the
 * router or turn of the loop may do unless it is a subscription's. So find it by name each time. */
#pragma once

#include "broker/router/exchange.h"

typedef struct Rank Rank;
typedef struct Shelf Shelf;

enum { MOST_QUEUES = 1000000, MOST_BUSY_QUEUES = 100000 /* with messages, counting each priority in use */ };

/* Each kind has its own names. These numbers are stored. */
typedef enum {
    QUEUE_NAMED, /* as AMQP and JMS clients know them. Grants apply to its name */
    /* Holds what an MQTT session or a JMS subscriber has subscribed to, under a name such as "mqtt/CLIENT". Grants
     * apply to its bindings' subjects, and its protocol decides who may use it. */
    QUEUE_SUBSCRIPTION,
} QueueKind;

typedef struct {
    QueueKind kind;
    Str name;
    bool is_server_named; /* `name` is only its start, such as "amq.gen-". Whoever knows the rest needs no grant */
    bool is_durable;
    bool is_exclusive;    /* only its declarer may use it, other than by publishing, and it goes with that */
    bool auto_deletes;    /* when its last consumer goes */
    bool skips_transient; /* while it has no consumer, it takes no transient message */
    Str arguments;        /* headers, as queue_options.h reads them */
    /* A message of qos 2 that somebody may have seen is offered even when it has expired, to end that delivery. */
    bool keeps_begun;
} QueueSpec;

typedef enum { OVERFLOW_DROP_HEAD, OVERFLOW_REJECT, OVERFLOW_REJECT_DLX } Overflow;

/* Times are in milliseconds, and a number is -1 if it was not given. */
typedef struct {
    int64_t ttl, expires, most_messages, most_bytes, most_priority, delivery_limit;
    int overflow; /* an Overflow */
    bool has_one_active_consumer;
    Str dead_letter_exchange, dead_letter_key; /* .data is NULL if not given */
} QueueOptions;

typedef TAILQ_HEAD(, Consumer) Consumers;

struct Queue {
    Destination destination;
    QueueSpec spec;
    QueueOptions options;
    Router *router;
    RouterClient *owner; /* if it is exclusive */

    uint64_t ready, ready_bytes; /* messages that wait for a consumer, and the size of their bodies */
    uint64_t unsettled;
    uint64_t published, delivered; /* since the server started */
    size_t consumer_count;
    bool is_damaged; /* its messages cannot be read, so it gives none until it is purged or they can */

    Consumers consumers;
    LIST_HEAD(, Rank) ranks; /* of those, from the highest priority */
    size_t holds;            /* on its memory */
    size_t selective_count;  /* consumers with cursors, other than browsers */
    bool is_deleted;
    enum { TENDING_NONE, TENDING_DUE, TENDING_PUT_OFF } tending; /* which of the router's lists it is in */
    bool may_drop; /* it has a limit or a time to live, or has had a message with one */
    size_t fresh;  /* if so, the messages that have become visible since its last turn */
    Timestamp used_at, due_at;
    Timestamp retry_at; /* when to read again after a fault of the system's; 0 after any good read */
    uint64_t promise, promised, promised_bytes; /* what the check of that number would add */
    Waiter timer;
    TAILQ_ENTRY(Queue) in_tending;
    LIST_ENTRY(Queue) in_owner;
    Shelf *shelves[]; /* one for each priority; NULL while it has no messages */
};

/* These two take no right. The second begins with NULL, and goes in the order of kinds and names. */
Queue *router_find_queue(const Router *router, QueueKind kind, Str name, Error *err);
Queue *router_queue_after(const Router *router, const Queue *queue);

Queue *queue_declare(RouterClient *client, const QueueSpec *spec, Error *err); /* or finds it */
Queue *queue_inspect(RouterClient *client, Str name, Error *err);              /* a named one, as a passive declare */
bool queue_allows(const RouterClient *client, const Queue *queue, unsigned rights, Error *err); /* any of them */

enum { IF_UNUSED = 1, IF_EMPTY = 2 };
/* Its consumers are cancelled. Both give how many messages were ready. */
bool queue_delete(RouterClient *client, Queue *queue, unsigned conditions, uint64_t *count, Error *err);
bool queue_purge(RouterClient *client, Queue *queue, uint64_t *count, Error *err);

/* Adds a message that needs no routing, such as a retained one. It keeps its `arrival`. No limit refuses it. */
bool queue_put(Queue *queue, const Message *message, Str notes, Error *err);

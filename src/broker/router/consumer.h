/* consumer.h: how messages leave a queue. The router offers each to the next consumer in turn. One that takes it either
 * is done with it, or holds a delivery, which it must settle exactly once, even after it or the queue has gone. */
#pragma once

#include "broker/router/queue.h"

/* The most that a protocol lets one consumer hold, whatever its client asks for. */
enum { MOST_UNSETTLED = 65535 };
enum { MOST_RANKS = 256 }; /* the different priorities among a queue's consumers */

typedef struct ShelfCursor ShelfCursor;

typedef struct {
    Queue *queue;
    /* Rises by one for each message of a priority, and stays the same over a restart. A queue that has been empty may
     * begin again anywhere. */
    int64_t position;
    uint32_t bytes;
    uint8_t priority;
    /* Settling it must be atomic with the rest of the batch, as for a qos of 2. Any other may be settled ahead of that,
     * to make room on a full disk. */
    bool is_joint;
} Delivery;

/* It is good until the callback returns. */
typedef struct {
    Message message;
    Str notes;
    Delivery delivery;
    Timestamp expiry;    /* by its own time to live or the queue's; or TIME_NEVER */
    uint32_t attempts;   /* how often it has been given back, as far as is known */
    bool is_redelivered; /* somebody may have seen it */
    bool is_passing;     /* it is not stored, and cannot be held: see `settles_transient` */
} Offer;

typedef enum {
    TAKE_NOT_NOW, /* it stays where it is, and nothing more is offered until consumer_resume */
    TAKE_HELD,    /* the consumer has kept a copy of offer->delivery */
    TAKE_DONE,    /* it needs no acknowledgement. For a browser, that it has been seen */
} Take;

/* Its protocol sets the first group of members, and zeroes the rest. */
struct Consumer {
    /* It may publish, put and keep values. It must not settle, nor open, close or delete anything. */
    Take (*take)(Consumer *consumer, const Offer *offer);
    /* It has been closed, since its queue or its right has gone. This comes from within the call that caused that, and
     * must not call the router. It may free the consumer. */
    void (*cancelled)(Consumer *consumer, const Error *why);
    Str tag;                /* for listings */
    Selector *selector;     /* may be NULL. The protocol frees it, after closing */
    bool is_exclusive;      /* no other may consume meanwhile */
    bool browses;           /* it sees each message once, and takes none away */
    bool settles_transient; /* it never holds a message whose qos is 0, so those may pass by the disk */
    int64_t priority;       /* it gets a message only if none with a higher one takes it */

    RouterClient *client;
    Queue *queue; /* NULL unless it is open */
    Rank *rank;
    bool is_willing;
    ShelfCursor *cursors; /* for each priority, if it browses, has a selector or has declined a message */
    TAILQ_ENTRY(Consumer) in_queue, in_willing;
    LIST_ENTRY(Consumer) in_client;
};

bool consumer_open(RouterClient *client, Consumer *consumer, Queue *queue, Error *err);
void consumer_close(Consumer *consumer);  /* if it is open. What it holds stays held */
void consumer_resume(Consumer *consumer); /* it may have room again. It is cheap, also for one that is closed */
void consumer_decline(Consumer *consumer, Delivery held); /* it is open, and will not be offered that again */
/* The second says whether it has been offered what the queue had for it at the first. If not, ask again in the next
 * turn of the loop. */
void consumer_mark_backlog(Consumer *consumer);
bool consumer_has_caught_up(const Consumer *consumer);

typedef enum {
    GOT_ONE,
    GOT_NONE,
    GOT_NOT_YET, /* many expired ones lie before it. Ask again in a later turn, once the router has room */
} Got;

/* Offers one message at once, to a consumer that is not open. To see what this client has published, first await a
 * receipt. */
bool queue_get(RouterClient *client, Queue *queue, Consumer *consumer, Got *got, Error *err);

/* Before a queue that `keeps_begun` is purged, the one watcher is shown those of its first MOST_BEGUN messages that
 * somebody may have seen. It may keep values. NULL ends that. */
enum { MOST_BEGUN = 4096 };
void router_watch_purges(Router *router, void (*purged)(void *context, const Offer *offer), void *context);

typedef enum {
    SETTLE_DONE,
    SETTLE_RETURN,  /* to its old place, as a failed attempt */
    SETTLE_RELEASE, /* likewise, as if it had never been offered */
    SETTLE_REJECT,  /* to the dead-letter exchange, if there is one */
} Settlement;

/* While the open batch is full, a dead letter that is not joint stays held, and goes with a later one. */
void delivery_settle(Delivery delivery, Settlement how);

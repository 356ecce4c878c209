/* parts.h: what the router's own files share. */
#pragma once

#include "base/list.h"
#include "base/pointer_tree.h"
#include "broker/router/consumer.h"
#include "broker/router/inlet.h"
#include "broker/router/key_tree.h"

enum { FIRST_DECLARED_ID = 100 }; /* those below are the built-in exchanges' */

typedef TAILQ_HEAD(, Shelf) Shelves;

/* A queue's consumers of one priority. */
struct Rank {
    int64_t priority;
    size_t count;
    Consumers willing; /* those that may have room. The next to be served is first */
    LIST_ENTRY(Rank) in_queue;
};

/* What the next commit will hold, beside the shelves and inlets that have changed. */
typedef struct {
    Receipt number;
    Arena arena;
    size_t bytes; /* counting each copy of a message */
    Tree values;  /* to a Str */
    bool has_content, wants_sync;
    enum { BATCH_MOVES, BATCH_AWAITS_TABLE, BATCH_AWAITS_DISK } state;
    Timestamp retry_at; /* while it awaits the disk */
} OpenBatch;

struct Router {
    Broker *broker;
    Hub *hub;
    Waiter waiter, sweeper;
    bool is_stirred, is_congested, has_failed;
    Heap heap; /* of every Tree */
    Arena scratch;

    Tree exchanges, queues[2];
    RouterExchange *unnamed, *topics;
    LIST_HEAD(, TableInlet) inlets;
    size_t exchange_count, queue_count, binding_count, shelf_count;
    size_t retained_bytes;
    uint64_t next_id, last_client, last_visit, last_promise;
    KeySearch search;
    LIST_HEAD(, RouterClient) clients, waiting;
    TAILQ_HEAD(, Queue) due;     /* those that may have something to deliver or drop */
    TAILQ_HEAD(, Queue) put_off; /* those whose dead letters wait until the batch takes more */
    Buf rejections;              /* consumer.c's: held messages whose dead letters do likewise */
    int overflows;               /* of full queues that are passing a message on to one another */

    void (*purged)(void *context, const Offer *offer); /* see router_watch_purges */
    void *purged_context;

    OpenBatch batch;
    Buf unsynced; /* batch.c's: the committed batches that are not yet done */
    Receipt done;
    Topic *watched; /* the table's that the batch awaits */

    Topic *topic;    /* its partitions are the shelves'; NULL until there is one */
    Buf vacant;      /* uint32_t: the partitions that none has */
    Shelves changed; /* since the last commit */
    Shelves hidden;  /* those with messages that wait for a sync */
    Shelves touched; /* since the last sweep */
    Shelves cached;  /* oldest first */
    size_t cached_bytes;
};

/* router.c */
/* It has something to do before the loop next waits. In its turn this does nothing, and the lock may be held. */
void router_stir(Router *router);
bool router_batch_is_full(const Router *router);
bool router_takes_more(const Router *router);
PRINTF_LIKE(2, 3) void router_report(const Router *router, const char *format, ...);

/* batch.c */
void batch_note_change(Router *router, bool wants_sync);
void batch_commit(Router *router);
void batch_follow_sync(Router *router);
void batch_free(Router *router);

/* values.c */
void values_write(const Router *router, LogWrite *write);

/* rights.c */
bool client_require(const RouterClient *client, unsigned rights, Str name, Error *err);
/* On the exchange of that name; or for amq.topic on the key's subject, where NULL data stands for any. */
bool client_require_on_exchange(const RouterClient *client, Right right, Str exchange, Str key, Error *err);
bool client_may_follow(const RouterClient *client, const RouterExchange *source, const BindingSpec *spec, Error *err);
bool client_may_consume(const RouterClient *client, const Queue *queue, Error *err);

/* exchange.c */
bool name_is_fit(Str name, const char *kind, Error *err); /* for something new */
void exchanges_add_built_in(Router *router);
RouterExchange *exchange_called(const Router *router, Str name); /* or NULL */
RouterExchange *exchange_add(Router *router, uint64_t id, const ExchangeSpec *spec);
void exchange_remove(Router *router, RouterExchange *exchange);
/* The same in two steps, between which the bindings that lead to it must be removed. */
RouterExchange *exchange_take_out(Router *router, RouterExchange *exchange);
void exchange_dispose(RouterExchange *exchange);
/* Copies an object, with `more` zeros after it and then the texts that its members at `offsets` point to. */
void *copy_with_texts(const void *object, size_t size, size_t more, const size_t offsets[], size_t count);

/* binding.c */
RouterBinding *binding_add(Router *router, uint64_t id, RouterExchange *source, Destination *destination,
                           const BindingSpec *spec, Error *err);
void binding_remove(Router *router, RouterBinding *binding);
void bindings_remove_to(Router *router, Destination *destination); /* exchanges that auto-delete may go too */

/* queue.c */
Str random_name(Arena *arena, Str start);
Queue *queue_add(Router *router, uint64_t id, const QueueSpec *spec, Error *err);
void queue_remove(Queue *queue);
void queue_release(Queue *queue); /* a hold on its memory */
static inline size_t priority_count(const Queue *queue) { return (size_t)MAX(queue->options.most_priority, 0) + 1; }

/* dispatch.c */
void queue_stir(Queue *queue);
void queue_stop_tending(Queue *queue);
void queue_note_visible(Queue *queue, size_t count); /* so many more messages have become that */
void queues_tend(Router *router);
void queues_tend_fresh(Router *router); /* only those that a receipt vouches for */
Got queue_offer_one(Queue *queue, Consumer *consumer);
/* Offers a message that is not stored to the next consumer, if that needs no more of it. False if it was not taken. */
bool queue_pass(Queue *queue, const LogRecord *record);

/* consumer.c */
void consumer_cancel(Consumer *consumer, const Error *why);
void consumer_rest(Consumer *consumer); /* until it is resumed */
void rejections_tend(Router *router);
void rejections_free(Router *router); /* after their queues have been removed */

/* publish.c */
/* A check of several messages that must all fit. Start with a new number, and zeros. */
typedef struct {
    uint64_t number;
    size_t bytes, queues;
} Promise;
bool publish_check(RouterClient *client, const Message *message, Promise *promise, Error *err);
bool publish_checked(RouterClient *client, Message message, Routed *routed, Error *err);
void publish_dead(Queue *from, const Message *message);
bool refuse_busy_queues(Error *err);

typedef enum { MATCH_ALL, MATCH_ANY, MATCH_ALL_WITH_X, MATCH_ANY_WITH_X, MATCH_UNKNOWN } HeaderMatch;
HeaderMatch header_match_of(Str arguments); /* of a binding on a headers exchange */

/* dead_letter.c */
void dead_letter(Queue *queue, const Message *message, const char *reason); /* if the queue has an exchange for them */
bool dead_letter_circles(const Message *message, const Queue *queue);

/* retained.c */
void retained_count(Router *router);
bool retained_has_room(Router *router, const Message *message, Error *err);
void retained_put(Router *router, const Message *message);

/* inlet.c */
bool message_is_of_row(const Message *message); /* a table or view has published it */
bool inlet_takes_dead_letter(const Router *router, const TableInlet *inlet, const Message *message);
void inlet_add_message(Router *router, TableInlet *inlet, const Message *message);
void inlets_free(Router *router);
/* These need the lock. */
Topic *inlets_find_claimed(const Router *router); /* one that has records to write, or NULL */
bool inlets_write(const Router *router, LogWrite *write, bool *wrote, Error *err);
void inlets_note_commit(Router *router, uint64_t commit);
void inlets_follow_lag(Router *router);

/* definitions.c: each stores its object with the open batch, or with `exists` false erases it, if it is durable. */
void exchange_store(Router *router, const RouterExchange *exchange, bool exists);
void queue_store(const Queue *queue, bool exists);
void binding_store(Router *router, const RouterBinding *binding, bool exists);
bool definitions_load(Router *router, Error *err);
Str stored_name(Arena *arena, const char *prefix, uint64_t number);
uint64_t stored_number(ByteReader *in); /* what follows that prefix */
bool refuse_stored(Str name, ByteReader value, Error *err);

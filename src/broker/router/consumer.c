/* consumer.c: consumers come and go, and settle what they hold. */
#include "broker/router/cursor.h"

typedef struct {
    Delivery delivery; /* it holds its queue */
    const char *reason;
} Rejection;

static bool refuse_exclusive(const Queue *queue, Error *err) {
    return error_set(err, ERR_DENIED, "the queue \"%s\" is in exclusive use, or has consumers that rule that out",
                     excerpt(queue->spec.name).text);
}

static bool has_exclusive_consumer(const Queue *queue) {
    return queue->consumer_count && TAILQ_FIRST(&queue->consumers)->is_exclusive;
}

static bool join_rank(Consumer *consumer, Queue *queue, Error *err) {
    Rank *above = NULL, *rank = NULL;
    size_t count = 0;
    for (Rank *each = LIST_FIRST(&queue->ranks); each; each = LIST_NEXT(each, in_queue), count++) {
        if (each->priority > consumer->priority) above = each;
        if (each->priority == consumer->priority) rank = each;
    }
    if (!rank) {
        if (count == MOST_RANKS)
            return error_set(err, ERR_LIMIT, "a queue's consumers have up to %d different priorities", MOST_RANKS);
        rank = mem_alloc(sizeof *rank);
        *rank = (Rank){consumer->priority, 0, TAILQ_HEAD_INITIALIZER(rank->willing)};
        if (above)
            LIST_INSERT_AFTER(above, rank, in_queue);
        else
            LIST_INSERT_HEAD(&queue->ranks, rank, in_queue);
    }
    rank->count++;
    consumer->rank = rank;
    return true;
}

static void leave_rank(Consumer *consumer) {
    if (--consumer->rank->count) return;
    LIST_REMOVE(consumer->rank, in_queue);
    free(consumer->rank);
}

bool consumer_open(RouterClient *client, Consumer *consumer, Queue *queue, Error *err) {
    if (!client_may_consume(client, queue, err)) return false;
    if (has_exclusive_consumer(queue) || (consumer->is_exclusive && queue->consumer_count))
        return refuse_exclusive(queue, err);
    if (!join_rank(consumer, queue, err)) return false;
    consumer->client = client;
    consumer->queue = queue;
    if (consumer->browses || consumer->selector) cursors_add(consumer);
    TAILQ_INSERT_TAIL(&queue->consumers, consumer, in_queue);
    LIST_INSERT_HEAD(&client->consumers, consumer, in_client);
    queue->consumer_count++;
    consumer_resume(consumer);
    return true;
}

static Consumer *first_taker(const Queue *queue) {
    Consumer *first = TAILQ_FIRST(&queue->consumers);
    while (first && first->browses) first = TAILQ_NEXT(first, in_queue);
    return first;
}

static bool has_its_turn(const Consumer *consumer) {
    const Queue *queue = consumer->queue;
    return !queue->options.has_one_active_consumer || consumer->browses || consumer == first_taker(queue);
}

void consumer_resume(Consumer *consumer) {
    Queue *queue = consumer->queue;
    if (!queue || consumer->is_willing || !has_its_turn(consumer)) return;
    consumer->is_willing = true;
    TAILQ_INSERT_TAIL(&consumer->rank->willing, consumer, in_willing);
    if (queue->ready) queue_stir(queue);
}

void consumer_rest(Consumer *consumer) {
    if (consumer->is_willing) TAILQ_REMOVE(&consumer->rank->willing, consumer, in_willing);
    consumer->is_willing = false;
}

void consumer_close(Consumer *consumer) {
    Queue *queue = consumer->queue;
    if (!queue) return;
    consumer_rest(consumer);
    leave_rank(consumer);
    TAILQ_REMOVE(&queue->consumers, consumer, in_queue);
    LIST_REMOVE(consumer, in_client);
    cursors_free(consumer);
    consumer->queue = NULL;
    queue->consumer_count--;
    if (queue->is_deleted) return;
    queue->used_at = clock_now();
    if (queue->options.expires >= 0) queue_stir(queue);
    Consumer *successor = queue->options.has_one_active_consumer ? first_taker(queue) : NULL;
    if (successor) consumer_resume(successor);
    if (!queue->consumer_count && queue->spec.auto_deletes && !consumer->browses) queue_remove(queue);
}

void consumer_cancel(Consumer *consumer, const Error *why) {
    consumer_close(consumer);
    consumer->cancelled(consumer, why);
}

bool queue_get(RouterClient *client, Queue *queue, Consumer *consumer, Got *got, Error *err) {
    assert(!consumer->browses && !consumer->selector);
    if (!client_may_consume(client, queue, err)) return false;
    if (queue->is_damaged)
        return error_set(err, ERR_DAMAGED, "the queue \"%s\" cannot be read", excerpt(queue->spec.name).text);
    queue->used_at = clock_now();
    consumer->client = client;
    *got = queue_offer_one(queue, consumer);
    return true;
}

/* One that cannot be read stays, so that nothing is lost. */
static void pass_on(Shelf *shelf, Delivery delivery, const char *reason) {
    Offer offer;
    if (!shelf_read(shelf, delivery.position, &offer)) {
        shelf_give_back(shelf, delivery, false);
        return;
    }
    dead_letter(shelf->queue, &offer.message, reason);
    delivery.is_joint = true;
    shelf_settle(shelf, delivery);
}

/* A dead letter is in memory until it is committed, and one frame can reject thousands. */
static void reject(Shelf *shelf, Delivery delivery, const char *reason) {
    Router *router = shelf->queue->router;
    if (!shelf->queue->options.dead_letter_exchange.data) {
        shelf_settle(shelf, delivery);
    } else if (delivery.is_joint || !(router_batch_is_full(router) || router->rejections.len)) {
        pass_on(shelf, delivery, reason);
    } else {
        shelf->queue->holds++;
        BUF_PUSH(&router->rejections, Rejection, {delivery, reason});
    }
}

void rejections_tend(Router *router) {
    size_t count = 0;
    BUF_EACH(Rejection, each, &router->rejections) {
        Queue *queue = each->delivery.queue;
        if (!router_takes_more(router)) break;
        if (!queue->is_deleted) pass_on(queue->shelves[each->delivery.priority], each->delivery, each->reason);
        queue_release(queue);
        count++;
    }
    buf_cut(&router->rejections, 0, count * sizeof(Rejection));
}

void rejections_free(Router *router) {
    BUF_EACH(Rejection, each, &router->rejections) queue_release(each->delivery.queue);
    buf_free(&router->rejections);
}

static void give_back(Shelf *shelf, Delivery delivery, bool counts) {
    Queue *queue = shelf->queue;
    uint32_t attempts = shelf_give_back(shelf, delivery, counts);
    if (queue->options.delivery_limit >= 0 && attempts > queue->options.delivery_limit) {
        shelf_hold(shelf, delivery);
        reject(shelf, delivery, "delivery_limit");
        return;
    }
    cursors_revisit(delivery);
    queue_stir(queue);
}

void delivery_settle(Delivery delivery, Settlement how) {
    Queue *queue = delivery.queue;
    Shelf *shelf = queue->shelves[delivery.priority];
    if (queue->is_deleted)
        assert(!shelf);
    else if (how == SETTLE_DONE)
        shelf_settle(shelf, delivery);
    else if (how == SETTLE_REJECT)
        reject(shelf, delivery, "rejected");
    else
        give_back(shelf, delivery, how == SETTLE_RETURN);
    queue_release(queue);
}

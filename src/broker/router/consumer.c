/* consumer.c: consumers come and go, and settle what they hold. */
#include "broker/router/shelf.h"

static bool refuse_exclusive(const Queue *queue, Error *err) {
    return error_set(err, ERR_DENIED, "the queue \"%s\" is in exclusive use, or has consumers that rule that out",
                     excerpt(queue->spec.name).text);
}

static bool has_exclusive_consumer(const Queue *queue) {
    return queue->consumer_count && TAILQ_FIRST(&queue->consumers)->is_exclusive;
}

bool consumer_open(RouterClient *client, Consumer *consumer, Queue *queue, Error *err) {
    if (!client_may_consume(client, queue, err)) return false;
    if (has_exclusive_consumer(queue) || (consumer->is_exclusive && queue->consumer_count))
        return refuse_exclusive(queue, err);
    consumer->client = client;
    consumer->queue = queue;
    if (consumer->browses || consumer->selector)
        consumer->cursors = mem_zalloc(priority_count(queue) * sizeof(int64_t));
    TAILQ_INSERT_TAIL(&queue->consumers, consumer, in_queue);
    LIST_INSERT_HEAD(&client->consumers, consumer, in_client);
    queue->consumer_count++;
    queue->selective_count += consumer->selector != NULL;
    consumer_resume(consumer);
    return true;
}

static bool has_its_turn(const Consumer *consumer) {
    const Queue *queue = consumer->queue;
    if (!queue->options.has_one_active_consumer || consumer->browses) return true;
    const Consumer *first = TAILQ_FIRST(&queue->consumers);
    while (first->browses) first = TAILQ_NEXT(first, in_queue);
    return first == consumer;
}

void consumer_resume(Consumer *consumer) {
    Queue *queue = consumer->queue;
    if (!queue || consumer->is_willing || !has_its_turn(consumer)) return;
    consumer->is_willing = true;
    TAILQ_INSERT_TAIL(&queue->willing, consumer, in_willing);
    if (queue->ready) queue_stir(queue);
}

void consumer_rest(Consumer *consumer) {
    if (consumer->is_willing) TAILQ_REMOVE(&consumer->queue->willing, consumer, in_willing);
    consumer->is_willing = false;
}

void consumer_close(Consumer *consumer) {
    Queue *queue = consumer->queue;
    if (!queue) return;
    consumer_rest(consumer);
    TAILQ_REMOVE(&queue->consumers, consumer, in_queue);
    LIST_REMOVE(consumer, in_client);
    free(consumer->cursors);
    consumer->cursors = NULL;
    consumer->queue = NULL;
    queue->consumer_count--;
    queue->selective_count -= consumer->selector != NULL;
    if (queue->is_deleted) return;
    queue->used_at = clock_now();
    if (queue->options.expires >= 0) queue_stir(queue);
    if (queue->options.has_one_active_consumer)
        for (Consumer *each = TAILQ_FIRST(&queue->consumers); each; each = TAILQ_NEXT(each, in_queue))
            consumer_resume(each);
    if (!queue->consumer_count && queue->spec.auto_deletes && !consumer->browses) queue_remove(queue);
}

void consumer_cancel(Consumer *consumer, const Error *why) {
    consumer_close(consumer);
    consumer->cancelled(consumer, why);
}

bool consumer_has_caught_up(const Consumer *consumer) {
    return !consumer->queue || consumer->queue->tending != TENDING_DUE;
}

bool queue_get(RouterClient *client, Queue *queue, Consumer *consumer, bool *found, Error *err) {
    assert(!consumer->browses && !consumer->selector);
    if (!client_may_consume(client, queue, err)) return false;
    if (queue->is_damaged)
        return error_set(err, ERR_DAMAGED, "the queue \"%s\" cannot be read", excerpt(queue->spec.name).text);
    queue->used_at = clock_now();
    consumer->client = client;
    *found = queue_offer_one(queue, consumer);
    return true;
}

/* One that cannot be read stays, so that nothing is lost. */
static void reject(Shelf *shelf, Delivery delivery, const char *reason) {
    Offer offer;
    if (shelf->queue->options.dead_letter_exchange.data) {
        if (!shelf_read(shelf, delivery.position, &offer)) {
            shelf_give_back(shelf, delivery, false);
            return;
        }
        dead_letter(shelf->queue, &offer.message, reason);
        delivery.is_joint = true;
    }
    shelf_settle(shelf, delivery);
}

static void give_back(Shelf *shelf, Delivery delivery, bool counts) {
    Queue *queue = shelf->queue;
    uint32_t attempts = shelf_give_back(shelf, delivery, counts);
    if (queue->options.delivery_limit >= 0 && attempts > queue->options.delivery_limit) {
        shelf_hold(shelf, delivery);
        reject(shelf, delivery, "delivery_limit");
        return;
    }
    for (Consumer *each = queue->selective_count ? TAILQ_FIRST(&queue->consumers) : NULL; each;
         each = TAILQ_NEXT(each, in_queue))
        if (each->cursors && !each->browses)
            each->cursors[delivery.priority] = MIN(each->cursors[delivery.priority], delivery.position);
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

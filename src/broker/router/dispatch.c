/* dispatch.c: a queue's turn. It offers messages to its consumers, then drops those that have expired or do not fit,
 * and sets its timer. As in RabbitMQ, a message expires only once it is at the head. */
#include "broker/router/shelf.h"

enum { STEPS_PER_TURN = 2048, TURN_MICROS = 1000 };

typedef enum { STEP_FOUND_NONE, STEP_MOVED_ON, STEP_OFFERED } Step;

static void stop_waiting(Queue *queue) {
    Router *router = queue->router;
    if (queue->tending == TENDING_DUE) TAILQ_REMOVE(&router->due, queue, in_tending);
    if (queue->tending == TENDING_PUT_OFF) TAILQ_REMOVE(&router->put_off, queue, in_tending);
    queue->tending = TENDING_NONE;
}

void queue_stir(Queue *queue) {
    if (queue->tending == TENDING_DUE) return;
    stop_waiting(queue);
    queue->tending = TENDING_DUE;
    TAILQ_INSERT_TAIL(&queue->router->due, queue, in_tending);
    router_stir(queue->router);
}

void queue_stop_tending(Queue *queue) {
    stop_waiting(queue);
    hub_lock(queue->router->hub);
    hub_forget(queue->router->hub, &queue->timer);
    hub_unlock(queue->router->hub);
}

/* The shelf and position of the next message that may be seen, from the cursors if there are any. */
static Shelf *find_next(const Queue *queue, const int64_t cursors[], int64_t *position) {
    for (size_t priority = queue->is_damaged ? 0 : priority_count(queue); priority--;) {
        Shelf *shelf = queue->shelves[priority];
        if (!shelf) continue;
        *position = marks_next_ready(&shelf->marks, cursors ? cursors[priority] : 0);
        if (*position < shelf->visible) return shelf;
    }
    return NULL;
}

static void drop(Shelf *shelf, const Offer *offer, const char *reason) {
    Delivery delivery = offer->delivery;
    delivery.is_joint = shelf->queue->options.dead_letter_exchange.data;
    shelf_hold(shelf, delivery);
    dead_letter(shelf->queue, &offer->message, reason);
    shelf_settle(shelf, delivery);
}

static void note_taken(Queue *queue, Consumer *consumer) {
    consumer->client->delivered++;
    queue->delivered++;
}

static void make_offer(Shelf *shelf, Consumer *consumer, const Offer *offer) {
    const OpenBatch *batch = &shelf->queue->router->batch;
    size_t batch_bytes = batch->bytes;
    Take take = consumer->take(consumer, offer);
    Delivery delivery = offer->delivery;
    delivery.is_joint |= batch->bytes != batch_bytes;
    if (take == TAKE_NOT_NOW) {
        consumer_rest(consumer);
        return;
    }
    assert(!consumer->browses || take == TAKE_DONE);
    if (consumer->cursors) consumer->cursors[shelf->priority] = delivery.position + 1;
    if (consumer->browses) return;
    note_taken(shelf->queue, consumer);
    shelf_hold(shelf, delivery);
    if (take == TAKE_HELD)
        shelf->queue->holds++;
    else
        shelf_settle(shelf, delivery);
}

static Step step(Queue *queue, Consumer *consumer, Timestamp now) {
    int64_t position;
    Offer offer;
    Shelf *shelf = find_next(queue, consumer->cursors, &position);
    if (!shelf || !shelf_read(shelf, position, &offer)) return STEP_FOUND_NONE;
    if (offer.expiry <= now && position < shelf->offered_end) {
        drop(shelf, &offer, "expired");
        return STEP_MOVED_ON;
    }
    if (consumer->selector && !selector_matches(consumer->selector, &offer.message, offer.attempts)) {
        consumer->cursors[shelf->priority] = position + 1;
        return STEP_MOVED_ON;
    }
    make_offer(shelf, consumer, &offer);
    return STEP_OFFERED;
}

bool queue_offer_one(Queue *queue, Consumer *consumer) {
    Timestamp now = clock_now();
    Step outcome;
    while ((outcome = step(queue, consumer, now)) == STEP_MOVED_ON) {
    }
    queue_stir(queue); /* it has a new head */
    return outcome == STEP_OFFERED;
}

static void send_to_back(Queue *queue, Consumer *consumer) {
    if (!consumer->is_willing) return;
    TAILQ_REMOVE(&queue->willing, consumer, in_willing);
    TAILQ_INSERT_TAIL(&queue->willing, consumer, in_willing);
}

bool queue_pass(Queue *queue, const LogRecord *record) {
    Consumer *consumer = TAILQ_FIRST(&queue->willing);
    Offer offer;
    if (!consumer || !consumer->settles_transient || consumer->cursors || !offer_of_record(queue, record, &offer))
        return false;
    offer.is_passing = true;
    Take take = consumer->take(consumer, &offer);
    assert(take != TAKE_HELD);
    if (take == TAKE_NOT_NOW) consumer_rest(consumer);
    if (take == TAKE_DONE) note_taken(queue, consumer);
    send_to_back(queue, consumer);
    return take == TAKE_DONE;
}

/* These two give false if the turn has run out of steps. */
static bool deliver(Queue *queue, Timestamp now, size_t *steps) {
    const Consumer *first_idle = NULL;
    for (Consumer *consumer; (consumer = TAILQ_FIRST(&queue->willing)) && consumer != first_idle; --*steps) {
        if (!*steps) return false;
        Step outcome = step(queue, consumer, now);
        if (outcome == STEP_FOUND_NONE && !consumer->cursors) break; /* so no other would find any */
        if (outcome == STEP_FOUND_NONE) ++*steps;
        first_idle = outcome != STEP_FOUND_NONE ? NULL : first_idle ? first_idle : consumer;
        if (outcome != STEP_MOVED_ON) send_to_back(queue, consumer);
    }
    for (size_t i = 0; i < priority_count(queue); i++) {
        if (!queue->shelves[i]) continue;
        queue->shelves[i]->offered_end = queue->shelves[i]->visible;
        shelf_drop_spent_cache(queue->shelves[i]);
    }
    return true;
}

static bool overflows(const Queue *queue) {
    const QueueOptions *options = &queue->options;
    return options->overflow == OVERFLOW_DROP_HEAD &&
           (queue->ready > (uint64_t)options->most_messages || queue->ready_bytes > (uint64_t)options->most_bytes);
}

static void put_off(Queue *queue) {
    if (queue->tending == TENDING_DUE) return;
    queue->tending = TENDING_PUT_OFF;
    TAILQ_INSERT_TAIL(&queue->router->put_off, queue, in_tending);
}

/* `*due` is when the head that is left expires. */
static bool drop_heads(Queue *queue, Timestamp now, size_t *steps, Timestamp *due) {
    int64_t position;
    for (Shelf *shelf; (shelf = find_next(queue, NULL, &position)); --*steps) {
        if (!overflows(queue) && shelf->checked == position && shelf->checked_expiry > now) {
            *due = shelf->checked_expiry;
            break;
        }
        Offer offer;
        if (!*steps) return false;
        if (!shelf_read(shelf, position, &offer)) break;
        shelf->checked = position;
        shelf->checked_expiry = offer.expiry;
        if (offer.expiry > now && !overflows(queue)) continue;
        if (queue->options.dead_letter_exchange.data && !router_takes_more(queue->router)) {
            put_off(queue);
            break;
        }
        drop(shelf, &offer, offer.expiry <= now ? "expired" : "maxlen");
    }
    return true;
}

/* A timer that is early only gives the queue a turn, so it is never put back. */
static void set_timer(Queue *queue, Timestamp due) {
    if (due >= queue->due_at) return;
    queue->due_at = due;
    hub_lock(queue->router->hub);
    hub_alert_at(queue->router->hub, &queue->timer, due);
    hub_unlock(queue->router->hub);
}

static void tend(Queue *queue, Timestamp now) {
    Timestamp head_due = TIME_NEVER;
    Timestamp unused_due = time_after_millis(queue->used_at, queue->consumer_count ? -1 : queue->options.expires);
    size_t steps = STEPS_PER_TURN;
    if (unused_due <= now)
        queue_remove(queue);
    else if (deliver(queue, now, &steps) && drop_heads(queue, now, &steps, &head_due))
        set_timer(queue, MIN(head_due, unused_due));
    else
        queue_stir(queue);
}

void queues_tend(Router *router) {
    while (router_takes_more(router) && !TAILQ_EMPTY(&router->put_off)) queue_stir(TAILQ_FIRST(&router->put_off));
    Timestamp now = TAILQ_EMPTY(&router->due) ? 0 : clock_now();
    int64_t ends = now ? clock_elapsed() + TURN_MICROS : 0;
    for (Queue *queue; (queue = TAILQ_FIRST(&router->due));) {
        stop_waiting(queue);
        tend(queue, now);
        if (clock_elapsed() >= ends) break;
    }
}

/* dispatch.c: a queue's turn. It offers messages to its consumers, then drops those that have expired or do not fit,
 * and sets its timer. As in RabbitMQ, a message expires only once it is at the head. */
#include "broker/router/cursor.h"

enum { STEPS_PER_TURN = 2048, TURN_MICROS = 1000, STEP_BYTES = 32 << 10 /* of a body, which cost another step */ };

typedef struct {
    Queue *queue;
    Timestamp now;
    int64_t steps; /* that are left */
} Turn;

typedef enum {
    STEP_FOUND_NONE,
    STEP_MOVED_ON,
    STEP_OFFERED,
    STEP_STOPPED, /* the turn has run out of steps, or the queue is put off */
} Step;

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

/* A fresh queue goes first, so that no lack of time keeps it from its turn. */
void queue_note_visible(Queue *queue, size_t count) {
    queue_stir(queue);
    if (!queue->may_drop) return;
    queue->fresh += count;
    TAILQ_REMOVE(&queue->router->due, queue, in_tending);
    TAILQ_INSERT_HEAD(&queue->router->due, queue, in_tending);
}

void queue_stop_tending(Queue *queue) {
    stop_waiting(queue);
    hub_lock(queue->router->hub);
    hub_forget(queue->router->hub, &queue->timer);
    hub_unlock(queue->router->hub);
}

/* The shelf and position of the next message that may be seen, from the cursors if there are any. */
static Shelf *find_next(const Queue *queue, const ShelfCursor cursors[], int64_t *position) {
    for (size_t priority = queue->is_damaged ? 0 : priority_count(queue); priority--;) {
        Shelf *shelf = queue->shelves[priority];
        if (!shelf) continue;
        *position = cursor_next_ready(cursors ? &cursors[priority] : NULL, shelf);
        if (*position < shelf->visible) return shelf;
    }
    return NULL;
}

static bool read_in_turn(Turn *turn, Shelf *shelf, int64_t position, Offer *offer) {
    if (!shelf_read(shelf, position, offer)) return false;
    turn->steps -= 1 + offer->delivery.bytes / STEP_BYTES;
    return true;
}

static void put_off(Queue *queue) {
    if (queue->tending != TENDING_NONE) return;
    queue->tending = TENDING_PUT_OFF;
    TAILQ_INSERT_TAIL(&queue->router->put_off, queue, in_tending);
}

/* False if its dead letter must wait, and the queue with it. */
static bool drop(Shelf *shelf, const Offer *offer, const char *reason) {
    Queue *queue = shelf->queue;
    Delivery delivery = offer->delivery;
    delivery.is_joint = queue->options.dead_letter_exchange.data;
    if (delivery.is_joint && !router_takes_more(queue->router)) {
        put_off(queue);
        return false;
    }
    shelf_hold(shelf, delivery);
    dead_letter(queue, &offer->message, reason);
    shelf_settle(shelf, delivery);
    return true;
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
    if (consumer->cursors) cursor_pass(&consumer->cursors[shelf->priority], delivery.position);
    if (consumer->browses) return;
    note_taken(shelf->queue, consumer);
    shelf_hold(shelf, delivery);
    if (take == TAKE_HELD)
        shelf->queue->holds++;
    else
        shelf_settle(shelf, delivery);
}

/* What a selector costs depends on its terms and on the message, so each microsecond of it counts as a step. */
static bool is_wanted(Turn *turn, const Consumer *consumer, const Offer *offer) {
    int64_t start = clock_elapsed();
    bool wants = consumer_wants(consumer, offer);
    turn->steps -= clock_elapsed() - start;
    return wants;
}

static Step step(Turn *turn, Consumer *consumer) {
    int64_t position;
    Offer offer;
    if (turn->steps <= 0) return STEP_STOPPED;
    Shelf *shelf = find_next(turn->queue, consumer->cursors, &position);
    if (!shelf || !read_in_turn(turn, shelf, position, &offer)) return STEP_FOUND_NONE;
    if (offer.expiry <= turn->now && position < shelf->offered_end)
        return drop(shelf, &offer, "expired") ? STEP_MOVED_ON : STEP_STOPPED;
    if (consumer->cursors && !is_wanted(turn, consumer, &offer)) {
        cursor_pass(&consumer->cursors[shelf->priority], position);
        return STEP_MOVED_ON;
    }
    make_offer(shelf, consumer, &offer);
    return STEP_OFFERED;
}

/* On a full disk there is none, so that the client is not held up and can still purge. */
Got queue_offer_one(Queue *queue, Consumer *consumer) {
    Turn turn = {queue, clock_now(), STEPS_PER_TURN};
    Step outcome;
    while ((outcome = step(&turn, consumer)) == STEP_MOVED_ON) {
    }
    queue_stir(queue); /* it has a new head */
    if (outcome == STEP_OFFERED) return GOT_ONE;
    bool goes_on = turn.steps <= 0 || !router_is_out_of_disk(queue->router);
    return outcome == STEP_STOPPED && goes_on ? GOT_NOT_YET : GOT_NONE;
}

static void move_to_back(Consumer *consumer, Consumers *list) {
    if (!consumer->is_willing) return;
    TAILQ_REMOVE(&consumer->rank->willing, consumer, in_willing);
    TAILQ_INSERT_TAIL(list, consumer, in_willing);
}

bool queue_pass(Queue *queue, const LogRecord *record) {
    Consumer *consumer = NULL;
    for (Rank *rank = LIST_FIRST(&queue->ranks); rank && !consumer; rank = LIST_NEXT(rank, in_queue))
        consumer = TAILQ_FIRST(&rank->willing);
    Offer offer;
    if (!consumer || !consumer->settles_transient || consumer->cursors || !offer_of_record(queue, record, &offer))
        return false;
    offer.is_passing = true;
    Take take = consumer->take(consumer, &offer);
    assert(take != TAKE_HELD);
    if (take == TAKE_NOT_NOW) consumer_rest(consumer);
    if (take == TAKE_DONE) note_taken(queue, consumer);
    move_to_back(consumer, &consumer->rank->willing);
    return take == TAKE_DONE;
}

static bool needs_read(const Consumer *consumer) {
    int64_t position;
    const Shelf *shelf = find_next(consumer->queue, consumer->cursors, &position);
    return shelf && !shelf_has_cached(shelf, position);
}

/* Consumers that are far apart in the backlog would each fill the shelf's cache anew for every message. */
static bool keeps_its_place(const Turn *turn, const Consumer *consumer, Step outcome) {
    if (turn->steps <= 0 || outcome == STEP_FOUND_NONE || !consumer->is_willing) return false;
    const Consumer *next = TAILQ_NEXT(consumer, in_willing);
    return outcome == STEP_MOVED_ON ||
           (next && (consumer->cursors || next->cursors) && needs_read(next) && !needs_read(consumer));
}

/* False if the lower ranks would get nothing. One with cursors that finds none is left out for the rest of the turn. */
static bool deliver_to_rank(Turn *turn, Rank *rank) {
    Consumers idle = TAILQ_HEAD_INITIALIZER(idle);
    Consumer *consumer;
    while ((consumer = TAILQ_FIRST(&rank->willing))) {
        Step outcome = step(turn, consumer);
        if (outcome == STEP_STOPPED || (outcome == STEP_FOUND_NONE && !consumer->cursors)) break;
        if (!keeps_its_place(turn, consumer, outcome))
            move_to_back(consumer, outcome == STEP_FOUND_NONE ? &idle : &rank->willing);
    }
    TAILQ_CONCAT(&rank->willing, &idle, in_willing);
    return !consumer;
}

static void deliver(Turn *turn) {
    Queue *queue = turn->queue;
    for (Rank *rank = LIST_FIRST(&queue->ranks); rank && deliver_to_rank(turn, rank);) rank = LIST_NEXT(rank, in_queue);
    for (size_t i = 0; i < priority_count(queue); i++) {
        if (!queue->shelves[i]) continue;
        queue->shelves[i]->offered_end = queue->shelves[i]->visible;
        shelf_drop_spent_cache(queue->shelves[i]);
    }
}

static bool overflows(const Queue *queue) {
    const QueueOptions *options = &queue->options;
    return options->overflow == OVERFLOW_DROP_HEAD &&
           (queue->ready > (uint64_t)options->most_messages || queue->ready_bytes > (uint64_t)options->most_bytes);
}

/* Gives when the head that is left expires. */
static Timestamp drop_heads(Turn *turn) {
    Queue *queue = turn->queue;
    int64_t position;
    for (Shelf *shelf; turn->steps > 0 && (shelf = find_next(queue, NULL, &position));) {
        if (!overflows(queue) && shelf->checked == position && shelf->checked_expiry > turn->now)
            return shelf->checked_expiry;
        Offer offer;
        if (!read_in_turn(turn, shelf, position, &offer)) break;
        shelf->checked = position;
        shelf->checked_expiry = offer.expiry;
        bool has_expired = offer.expiry <= turn->now;
        if ((has_expired || overflows(queue)) && !drop(shelf, &offer, has_expired ? "expired" : "maxlen")) break;
    }
    return TIME_NEVER;
}

/* A timer that is early only gives the queue a turn, so it is never put back. */
static void set_timer(Queue *queue, Timestamp due) {
    if (due >= queue->due_at) return;
    queue->due_at = due;
    hub_lock(queue->router->hub);
    hub_alert_at(queue->router->hub, &queue->timer, due);
    hub_unlock(queue->router->hub);
}

/* Each fresh message adds a step, so that the turn keeps up with the commit that brought them. */
static void tend(Queue *queue, Timestamp now) {
    Turn turn = {queue, now, STEPS_PER_TURN + (int64_t)queue->fresh};
    Timestamp due = time_after_millis(queue->used_at, queue->consumer_count ? -1 : queue->options.expires);
    stop_waiting(queue);
    queue->fresh = 0;
    if (due <= now) {
        queue_remove(queue);
        return;
    }
    if (queue->retry_at && queue->retry_at <= now) queue->is_damaged = false;
    deliver(&turn);
    Timestamp head_due = drop_heads(&turn);
    if (queue->is_damaged && queue->retry_at) head_due = queue->retry_at;
    if (turn.steps > 0)
        set_timer(queue, MIN(due, head_due));
    else
        queue_stir(queue);
}

void queues_tend_fresh(Router *router) {
    for (Queue *queue; (queue = TAILQ_FIRST(&router->due)) && queue->fresh;) tend(queue, clock_now());
}

void queues_tend(Router *router) {
    while (router_takes_more(router) && !TAILQ_EMPTY(&router->put_off)) queue_stir(TAILQ_FIRST(&router->put_off));
    queues_tend_fresh(router);
    Timestamp now = TAILQ_EMPTY(&router->due) ? 0 : clock_now();
    int64_t ends = now ? clock_elapsed() + TURN_MICROS : 0;
    for (Queue *queue; (queue = TAILQ_FIRST(&router->due));) {
        tend(queue, now);
        if (clock_elapsed() >= ends) break;
    }
}

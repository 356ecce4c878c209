/* cursor_test.c: consumers that pass messages over, beside a backlog that takes many turns to search. */
#include "broker/router/cursor.h"
#include "router_kit.h"

enum { BACKLOG = 5000 };

typedef struct {
    Consumer consumer;
    size_t room, taken;
    Delivery last;
    bool settles;
    const ShelfCursor *rival;
    int64_t rival_next; /* when it last took one */
} Taker;

static const Taker *latest;
static size_t changes; /* of who that is */

static Take take(Consumer *consumer, const Offer *offer) {
    Taker *self = (Taker *)consumer;
    if (self->taken == self->room) return TAKE_NOT_NOW;
    self->taken++;
    self->last = offer->delivery;
    changes += latest != self;
    latest = self;
    if (self->rival) self->rival_next = self->rival->next;
    return self->settles ? TAKE_DONE : TAKE_HELD;
}

static void open_taker(Rig *rig, Queue *queue, Taker *taker, const char *selector) {
    *taker = (Taker){{take, .selector = selector ? selector_new(str_of(selector), &rig->kit->err) : NULL}, 1};
    must(rig->kit, consumer_open(&rig->client, &taker->consumer, queue, &rig->kit->err));
}

static void close_taker(Taker *taker) {
    consumer_close(&taker->consumer);
    selector_free(taker->consumer.selector);
}

static Queue *start_with_backlog(Rig *rig, Kit *kit) {
    must(kit, rig_start(rig, kit));
    Queue *queue = durable_queue(rig, "q", (Header){0});
    Str body = str_of(filler(kit, 100)); /* so that the cache holds only a part */
    for (int i = 0; i < BACKLOG; i++) publish(rig, (Message){STR(""), STR("q"), body});
    rig_settle(rig);
    return queue;
}

static void a_search_holds_up_no_other_and_is_not_repeated(void **state) {
    Rig rig;
    Queue *queue = start_with_backlog(&rig, *state);
    Taker picky, plain;
    open_taker(&rig, queue, &picky, "FALSE");
    open_taker(&rig, queue, &plain, NULL);
    plain.rival = picky.consumer.cursors;
    rig_settle(&rig);
    assert_in_range(plain.rival_next, 1, BACKLOG - 1);
    close_taker(&plain);

    delivery_settle(plain.last, SETTLE_RETURN);
    assert_int_equal(cursor_next_ready(picky.consumer.cursors, queue->shelves[0]), plain.last.position);
    cursor_pass(picky.consumer.cursors, plain.last.position);
    assert_int_equal(cursor_next_ready(picky.consumer.cursors, queue->shelves[0]), queue->shelves[0]->visible);
    close_taker(&picky);
    rig_kill(&rig);
}

static void a_consumer_catches_up_while_its_queue_is_busy(void **state) {
    Rig rig;
    Queue *queue = start_with_backlog(&rig, *state);
    Taker early, late;
    open_taker(&rig, queue, &early, "FALSE");
    consumer_mark_backlog(&early.consumer);
    assert_false(consumer_has_caught_up(&early.consumer));
    rig_settle(&rig);
    publish(&rig, (Message){STR(""), STR("q"), STR("later")});
    open_taker(&rig, queue, &late, "FALSE");
    consumer_mark_backlog(&late.consumer);
    assert_false(consumer_has_caught_up(&late.consumer));
    assert_true(consumer_has_caught_up(&early.consumer));
    close_taker(&early);
    close_taker(&late);
    rig_kill(&rig);
}

static void what_is_given_back_in_any_order_is_offered_in_its_own(void **state) {
    enum { HELD = 40 };
    Rig rig;
    Queue *queue = start_with_backlog(&rig, *state);
    Taker taker;
    Delivery held[HELD];
    bool is_back[HELD] = {0};
    open_taker(&rig, queue, &taker, "TRUE");
    uint64_t seed = 1;
    for (size_t round = 0; round < 300; round++) {
        for (size_t n = round < HELD ? 0 : 1 + random_below(&seed, 2); n--;) {
            size_t at = random_below(&seed, HELD);
            if (!is_back[at]) delivery_settle(held[at], SETTLE_RELEASE);
            is_back[at] = true;
        }
        size_t first = round < HELD ? round : 0;
        while (round >= HELD && !is_back[first]) first++;
        taker.room = taker.taken + 1;
        consumer_resume(&taker.consumer);
        rig_settle(&rig);
        assert_int_equal(taker.last.position, first);
        held[first] = taker.last;
        is_back[first] = false;
    }
    close_taker(&taker);
    for (size_t i = 0; i < HELD; i++)
        if (!is_back[i]) delivery_settle(held[i], SETTLE_DONE);
    rig_kill(&rig);
}

static void consumers_that_are_far_apart_take_turns_by_the_cacheful(void **state) {
    enum { ROOM = 20 };
    Rig rig;
    Queue *queue = start_with_backlog(&rig, *state);
    for (int i = 0; i < ROOM; i++) publish(&rig, (Message){STR(""), STR("q"), STR("x"), .type = STR("rare")});
    rig_settle(&rig);
    Taker ahead, behind;
    open_taker(&rig, queue, &ahead, "JMSType = 'rare'");
    ahead.room = 0;
    rig_settle(&rig);
    open_taker(&rig, queue, &behind, NULL);
    ahead.room = behind.room = ROOM;
    ahead.settles = behind.settles = true;
    consumer_resume(&ahead.consumer);
    changes = 0;
    rig_settle(&rig);
    assert_int_equal(ahead.taken + behind.taken, 2 * ROOM);
    assert_in_range(changes, 2, ROOM); /* a turn that runs out of time adds some */
    close_taker(&ahead);
    close_taker(&behind);
    rig_kill(&rig);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        KIT_TEST(a_search_holds_up_no_other_and_is_not_repeated),
        KIT_TEST(a_consumer_catches_up_while_its_queue_is_busy),
        KIT_TEST(what_is_given_back_in_any_order_is_offered_in_its_own),
        KIT_TEST(consumers_that_are_far_apart_take_turns_by_the_cacheful),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

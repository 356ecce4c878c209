/* router_simulation_test.c: publishers and consumers, against a model, on a machine that is killed, loses power, fills
 * up and fails to sync. Each message goes to two queues, and the first passes what is rejected on to a third.
 * WEIR_CRASHES=N makes a longer run, and WEIR_SEED=N repeats one, but for the turns that end by the real clock. */
#include <inttypes.h>
#include <stdio.h>

#include "broker/router/transaction.h"
#include "router_kit.h"

enum { USUAL_CRASHES = 400, LIVES = 8, STEPS = 120, MOST_MESSAGES = 6000, PRIORITIES = 3, TAKERS = 5 };
enum { PLAIN, RANKED, DEAD, QUEUES };

/* One message in one queue. */
typedef struct {
    enum { ABSENT, READY, HELD, SETTLED } state;
    bool was_delivered, was_rejected;
    Receipt settled_for_good; /* by a transaction, once this is done */
} Copy;

typedef struct World World;

typedef struct {
    Consumer consumer;
    World *world;
    size_t queue, room;
} Taker;

typedef struct {
    Delivery delivery;
    size_t queue, id;
} Held;

struct World {
    Rig rig;
    uint64_t first_seed, seed;
    Queue *queues[QUEUES];
    Copy copies[MOST_MESSAGES][QUEUES];
    Receipt receipts[MOST_MESSAGES];
    size_t count, sure_count; /* of the messages that were published, and of those that were confirmed or seen */
    Taker takers[TAKERS];
    Buf held;
    bool found[MOST_MESSAGES];
    bool was_full;
};

static struct { uint64_t crashes, delivered, undone, full_turns, dead; } tally;

static void require(const World *w, bool holds, const char *condition) {
    if (!holds) fail_msg("seed %" PRIu64 ": %s", w->first_seed, condition);
}
#define REQUIRE(w, condition) require(w, condition, #condition)

static size_t below(World *w, size_t bound) { return random_below(&w->seed, bound); }
static size_t size_of(size_t id) { return sizeof id + (id % 97 ? id % 40 : 9000); }
static uint8_t priority_of(size_t queue, size_t id) { return queue == RANKED ? hash_mix(id) % PRIORITIES : 0; }

static size_t id_of(const World *w, const Offer *offer) {
    size_t id;
    memcpy(&id, offer->message.body.data, sizeof id);
    REQUIRE(w, id < w->count && offer->message.body.len == size_of(id));
    return id;
}

static Take take(Consumer *consumer, const Offer *offer) {
    Taker *taker = (Taker *)consumer;
    World *w = taker->world;
    size_t id = id_of(w, offer), queue = taker->queue;
    Copy *copy = &w->copies[id][queue];
    REQUIRE(w, copy->state == READY && (offer->is_redelivered || !copy->was_delivered));
    for (size_t earlier = 0; earlier < id && queue != DEAD; earlier++)
        REQUIRE(w, w->copies[earlier][queue].state != READY || priority_of(queue, earlier) != priority_of(queue, id));
    if (!taker->room) return TAKE_NOT_NOW;
    taker->room--;
    tally.delivered++;
    copy->was_delivered = true;
    w->sure_count = MAX(w->sure_count, id + 1);
    copy->state = below(w, 5) ? HELD : SETTLED;
    if (copy->state == SETTLED) return TAKE_DONE;
    BUF_PUSH(&w->held, Held, {offer->delivery, queue, id});
    return TAKE_HELD;
}

/* The count is kept in the same batch, as a protocol keeps a packet's id. */
static void publish_some(World *w) {
    static char body[10000];
    for (size_t n = 1 + below(w, below(w, 20) ? 4 : 150); n && w->count < MOST_MESSAGES; n--) {
        if (!router_has_room(&w->rig.client)) break;
        size_t id = w->count++;
        memcpy(body, &id, sizeof id);
        publish(&w->rig, (Message){STR("amq.fanout"), .body = {body, size_of(id)}, .qos = 1,
                                   .priority = priority_of(RANKED, id), .has_priority = true});
        router_keep(w->rig.router, STR("count"), (Str){(const char *)&w->count, sizeof w->count});
        w->copies[id][PLAIN] = w->copies[id][RANKED] = (Copy){READY};
        w->copies[id][DEAD] = (Copy){ABSENT};
        w->receipts[id] = router_receipt(w->rig.router);
    }
}

static void settle_one(World *w) {
    size_t count = BUF_COUNT(&w->held, Held), at = below(w, 3) ? 0 : below(w, count);
    Held held = BUF_ITEMS(&w->held, Held)[at];
    buf_cut(&w->held, at * sizeof held, sizeof held);
    Copy *copy = &w->copies[held.id][held.queue];
    Settlement how = (Settlement[]){SETTLE_DONE, SETTLE_DONE, SETTLE_RETURN, SETTLE_REJECT}[below(w, 4)];
    copy->state = how == SETTLE_RETURN ? READY : SETTLED;
    copy->was_rejected = how == SETTLE_REJECT && held.queue == PLAIN;
    if (copy->was_rejected) w->copies[held.id][DEAD] = (Copy){READY};
    if (how == SETTLE_RETURN || below(w, 4)) {
        delivery_settle(held.delivery, how);
        return;
    }
    RouterTransaction transaction = {0};
    router_transaction_settle(&transaction, held.delivery, how);
    must(w->rig.kit, router_transaction_commit(&transaction, &w->rig.client, NULL, NULL, &w->rig.kit->err));
    copy->settled_for_good = router_receipt(w->rig.router);
}

static void purge(World *w) {
    uint64_t count;
    must(w->rig.kit, queue_purge(&w->rig.client, w->queues[RANKED], &count, &w->rig.kit->err));
    for (size_t id = 0; id < w->count; id++) {
        Copy *copy = &w->copies[id][RANKED];
        if (copy->state != READY) continue;
        copy->state = SETTLED;
        copy->settled_for_good = router_receipt(w->rig.router);
        count--;
    }
    REQUIRE(w, count == 0);
}

static void check_counts(const World *w) {
    for (size_t queue = 0; queue < QUEUES; queue++) {
        uint64_t ready = 0, held = 0, bytes = 0;
        for (size_t id = 0; id < w->count; id++) {
            ready += w->copies[id][queue].state == READY;
            held += w->copies[id][queue].state == HELD;
            bytes += w->copies[id][queue].state == READY ? size_of(id) : 0;
        }
        REQUIRE(w, w->queues[queue]->ready == ready && w->queues[queue]->unsettled == held);
        REQUIRE(w, w->queues[queue]->ready_bytes == bytes || w->was_full);
    }
}

static void take_step(World *w) {
    Taker *taker = &w->takers[below(w, TAKERS)];
    switch (below(w, 8)) {
    case 0: publish_some(w); break;
    case 1:
    case 2:
        taker->room = below(w, below(w, 10) ? 12 : 400);
        consumer_resume(&taker->consumer);
        break;
    case 3:
        for (size_t n = below(w, below(w, 5) ? 10 : 400); n && w->held.len; n--) settle_one(w);
        break;
    case 4:
        if (!below(w, 40)) purge(w);
        if (!below(w, 3)) shelves_sweep(&w->rig.router->sweeper);
        w->rig.kit->now += MICROS_PER_SECOND;
        break;
    default:
        rig_turn(&w->rig);
        tally.full_turns += router_is_out_of_disk(w->rig.router);
        w->was_full |= router_is_out_of_disk(w->rig.router);
    }
}

static Take note_found(Consumer *consumer, const Offer *offer) {
    World *w = ((Taker *)consumer)->world;
    size_t id = id_of(w, offer);
    REQUIRE(w, !w->found[id]);
    w->found[id] = true;
    return TAKE_DONE;
}

static void browse(World *w, size_t queue) {
    Taker browser = {{note_found, .browses = true}, w};
    memset(w->found, 0, sizeof w->found);
    must(w->rig.kit, consumer_open(&w->rig.client, &browser.consumer, w->queues[queue], &w->rig.kit->err));
    rig_settle(&w->rig);
    consumer_close(&browser.consumer);
}

/* A settlement that was not waited for may be undone. A rejection is then undone in both queues. */
static void follow_restart(World *w, Receipt done, bool was_stopped) {
    size_t count = 0;
    Str kept = router_kept(w->rig.router, STR("count"));
    if (kept.data) memcpy(&count, kept.data, sizeof count);
    REQUIRE(w, count >= w->sure_count && count <= w->count && (!was_stopped || count == w->count));
    tally.undone += w->count - count;
    w->count = w->sure_count = count;
    for (size_t queue = 0; queue < QUEUES; queue++) {
        browse(w, queue);
        for (size_t id = 0; id < count; id++) {
            Copy *copy = &w->copies[id][queue], *dead = &w->copies[id][DEAD];
            bool is_final = was_stopped || (copy->settled_for_good && copy->settled_for_good <= done);
            if (copy->state != SETTLED || is_final)
                REQUIRE(w, w->found[id] == (copy->state == READY || copy->state == HELD));
            if (w->found[id] && copy->was_rejected) {
                REQUIRE(w, !dead->was_delivered);
                *dead = (Copy){ABSENT};
            }
            tally.dead += queue == DEAD && w->found[id];
            *copy = (Copy){w->found[id] ? READY : ABSENT, copy->was_delivered};
        }
    }
    check_counts(w);
}

static void declare_all(World *w) {
    Rig *rig = &w->rig;
    w->queues[PLAIN] = durable_queue(rig, "plain", text_header(STR("x-dead-letter-exchange"), STR("amq.topic")));
    w->queues[RANKED] = durable_queue(rig, "ranked", integer_header(STR("x-max-priority"), PRIORITIES - 1));
    w->queues[DEAD] = durable_queue(rig, "dead", (Header){0});
    REQUIRE(w, !w->count || !rig->router->batch.has_content);
    bind_queue(rig, "amq.fanout", w->queues[PLAIN], (BindingSpec){0});
    bind_queue(rig, "amq.fanout", w->queues[RANKED], (BindingSpec){0});
    bind_queue(rig, "amq.topic", w->queues[DEAD], (BindingSpec){STR("#")});
    rig_settle(rig);
}

static Faults choose_faults(World *w) {
    switch (below(w, 5)) {
    case 0: return (Faults){.crash_at_change = 1 + below(w, 150)};
    case 1: return (Faults){.fail_at_sync = 1 + below(w, 30)};
    case 2: return (Faults){.capacity = simulator_bytes_used(w->rig.kit->simulator) + below(w, 30000)};
    default: return (Faults){0};
    }
}

/* Gives the last receipt that was done. */
static Receipt live(World *w, bool *was_stopped) {
    Rig *rig = &w->rig;
    Simulator *simulator = rig->kit->simulator;
    for (size_t i = 0; i < TAKERS; i++) {
        w->takers[i] = (Taker){{take}, w, i % QUEUES};
        must(rig->kit, consumer_open(&rig->client, &w->takers[i].consumer, w->queues[i % QUEUES], &rig->kit->err));
    }
    size_t first = w->count;
    simulator_set_faults(simulator, choose_faults(w));
    for (size_t n = below(w, STEPS); n && !router_has_failed(rig->router) && !simulator_is_down(simulator); n--) {
        take_step(w);
        if (simulator_faults(simulator).capacity && !below(w, 60)) simulator_set_faults(simulator, (Faults){0});
    }
    if (!simulator_is_down(simulator)) check_counts(w);
    Receipt done = rig->router->done;
    for (size_t id = first; id < w->count && w->receipts[id] <= done; id++) w->sure_count = MAX(w->sure_count, id + 1);
    BUF_EACH(Held, held, &w->held) delivery_settle(held->delivery, SETTLE_RETURN);
    w->held.len = 0;
    for (size_t i = 0; i < TAKERS; i++) consumer_close(&w->takers[i].consumer);
    bool stops = !below(w, 4) && !router_has_failed(rig->router);
    if (!stops) simulator_crash(simulator);
    *was_stopped = stops && rig_stop(rig);
    if (!stops) rig_kill(rig);
    simulator_restart(simulator, below(w, 2) ? CRASH_POWER : CRASH_KILL);
    tally.crashes++;
    return done;
}

static void play(uint64_t seed) {
    Kit *kit;
    kit_new((void **)&kit);
    kit->config.journal_bytes = 40000;
    kit->config.bulk_bytes = 64000;
    World *w = mem_zalloc(sizeof *w);
    w->first_seed = w->seed = seed;
    Receipt done = 0;
    bool was_stopped = false;
    for (int life = 0; life < LIVES; life++) {
        must(kit, rig_start(&w->rig, kit));
        declare_all(w);
        follow_restart(w, done, was_stopped);
        done = live(w, &was_stopped);
    }
    buf_free(&w->held);
    free(w);
    kit_free((void **)&kit);
}

static uint64_t number_from(const char *name, uint64_t usual) {
    return getenv(name) ? strtoull(getenv(name), NULL, 10) : usual;
}

static void nothing_confirmed_is_lost_and_nothing_seen_is_undone(void **state UNUSED) {
    for (uint64_t seed = number_from("WEIR_SEED", 1); tally.crashes < number_from("WEIR_CRASHES", USUAL_CRASHES);
         seed++)
        play(seed);
    printf("%" PRIu64 " crashes, %" PRIu64 " deliveries, %" PRIu64 " unconfirmed messages undone\n", tally.crashes,
           tally.delivered, tally.undone);
    assert_true(tally.delivered && tally.undone && tally.full_turns && tally.dead);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(nothing_confirmed_is_lost_and_nothing_seen_is_undone)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}

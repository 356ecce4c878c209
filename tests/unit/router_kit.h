/* router_kit.h: a router over a log on a simulated disk, whose loop is turned by hand. */
#pragma once

#include "broker/router/shelf.h"
#include "log_kit.h"

typedef struct {
    Kit *kit;
    Hub hub;
    Broker broker;
    Router *router;
    RouterClient client;
    Buf reports; /* a line each */
} Rig;

static void ignore_wake(RouterClient *client UNUSED) {}
static void ignore_append(void *rig UNUSED, Topic *topic UNUSED, uint64_t commit UNUSED) {}
static bool never_lags(void *rig UNUSED, const Topic *topic UNUSED, Waiter *waiter UNUSED) { return false; }
static void note_report(void *rig, const char *line) { buf_printf(&((Rig *)rig)->reports, "%s\n", line); }
static void alert_watcher(void *rig, Topic *topic UNUSED) {
    hub_alert(&((Rig *)rig)->hub, &((Rig *)rig)->router->waiter);
}

/* Call rig_kill even if it fails. */
static inline bool rig_start(Rig *rig, Kit *kit) {
    kit->config.context = rig;
    kit->config.on_news = alert_watcher;
    *rig = (Rig){kit, {.lock = PTHREAD_MUTEX_INITIALIZER, .loop = pthread_self()}};
    if (!open_log(kit)) return false;
    rig->hub.log = kit->log;
    rig->broker = (Broker){&rig->hub, 1, rig, ignore_append, .holds_back = never_lags, .report = note_report};
    bool ok = router_open(&rig->broker, &kit->err) && router_start(rig->broker.router, &kit->err);
    rig->router = rig->broker.router;
    rig->client = (RouterClient){.wake = ignore_wake};
    router_join(rig->router, &rig->client);
    return ok;
}

static inline void rig_kill(Rig *rig) {
    router_leave(&rig->client);
    router_close(rig->router);
    close_log(rig->kit);
    Buf *lists[] = {&rig->hub.alerted, &rig->hub.timed, &rig->hub.syncing, &rig->hub.held_off, &rig->reports};
    for (size_t i = 0; i < COUNT_OF(lists); i++) buf_free(lists[i]);
}

static inline bool rig_stop(Rig *rig) {
    router_stop(rig->router);
    bool ok = log_seal(rig->kit->log, &rig->kit->err) && !rig->router->batch.has_content;
    rig_kill(rig);
    return ok;
}

static inline void rig_turn(Rig *rig) {
    rig->hub.stirred = true;
    rig->router->batch.retry_at = 0;
    if (router_is_out_of_disk(rig->router)) hub_alert(&rig->hub, &rig->router->waiter);
    hub_tend(&rig->hub);
}

static inline bool rig_is_busy(Rig *rig) {
    return !router_is_done(&rig->client, router_receipt(rig->router)) || !TAILQ_EMPTY(&rig->router->due);
}

static inline void rig_settle(Rig *rig) {
    for (int turn = 0; rig_is_busy(rig); turn++) {
        assert_true(turn < 100000);
        rig_turn(rig);
    }
}

static inline RouterExchange *exchange_named(Rig *rig, const char *name) {
    RouterExchange *exchange = router_find_exchange(rig->router, str_of(name), &rig->kit->err);
    must(rig->kit, exchange);
    return exchange;
}

static inline Queue *durable_queue(Rig *rig, const char *name, Header argument) {
    Buf arguments = {.arena = &rig->kit->arena};
    if (argument.name.len) header_put(&arguments, argument);
    QueueSpec spec = {QUEUE_NAMED, str_of(name), .is_durable = true, .arguments = buf_str(&arguments)};
    Queue *queue = queue_declare(&rig->client, &spec, &rig->kit->err);
    must(rig->kit, queue);
    return queue;
}

static inline void bind_queue(Rig *rig, const char *exchange, Queue *queue, BindingSpec spec) {
    must(rig->kit,
         router_bind(&rig->client, exchange_named(rig, exchange), &queue->destination, &spec, NULL, &rig->kit->err));
}

static inline Routed publish(Rig *rig, Message message) {
    Routed routed;
    must(rig->kit, router_publish(&rig->client, &message, &routed, &rig->kit->err));
    return routed;
}

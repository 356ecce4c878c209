/* router.c: the router's turn, and its clients. */
#include <stdarg.h>
#include <stdio.h>

#include "broker/router/shelf.h"

enum { FULL_BATCH_BYTES = 4 << 20 };

void router_report(const Router *router, const char *format, ...) {
    char line[1024];
    va_list args;
    va_start(args, format);
    (void)vsnprintf(line, sizeof line, format, args);
    va_end(args);
    router->broker->report(router->broker->context, line);
}

static void alert(Router *router) {
    hub_lock(router->hub);
    hub_alert(router->hub, &router->waiter);
    hub_unlock(router->hub);
}

void router_stir(Router *router) {
    if (!router->is_stirred) alert(router);
    router->is_stirred = true;
}

bool router_batch_is_full(const Router *router) { return router->batch.bytes >= FULL_BATCH_BYTES; }

bool router_takes_more(const Router *router) {
    return !router_batch_is_full(router) && router->batch.state != BATCH_AWAITS_DISK && !router->is_congested &&
           !router->has_failed;
}

bool router_has_failed(const Router *router) { return router->has_failed; }
bool router_is_out_of_disk(const Router *router) { return router->batch.state == BATCH_AWAITS_DISK; }

static bool has_room_for(const RouterClient *client) {
    return router_takes_more(client->router) && !(client->held_by && client->held_by->holds_back);
}

static void start_waiting(RouterClient *client) {
    if (!client->is_waiting) LIST_INSERT_HEAD(&client->router->waiting, client, in_waiting);
    client->is_waiting = true;
}

static void stop_waiting(RouterClient *client) {
    if (client->is_waiting) LIST_REMOVE(client, in_waiting);
    client->is_waiting = client->awaits_room = false;
    client->awaited = 0;
}

bool router_is_done(RouterClient *client, Receipt receipt) {
    if (receipt <= client->router->done) return true;
    if (!client->awaited || receipt < client->awaited) client->awaited = receipt;
    start_waiting(client);
    return false;
}

bool router_has_room(RouterClient *client) {
    if (has_room_for(client)) return true;
    client->awaits_room = true;
    start_waiting(client);
    return false;
}

static void wake_clients(Router *router, bool all) {
    for (RouterClient *client = LIST_FIRST(&router->waiting), *next; client; client = next) {
        next = LIST_NEXT(client, in_waiting);
        bool has_room = client->awaits_room && has_room_for(client);
        bool is_done = client->awaited && client->awaited <= router->done;
        if (has_room) client->awaits_room = false;
        if (is_done) client->awaited = 0;
        if (!client->awaits_room && !client->awaited) stop_waiting(client);
        if (has_room || is_done || all) client->wake(client);
    }
}

static bool has_more_to_do(const Router *router) {
    return !TAILQ_EMPTY(&router->due) ||
           (router->batch.has_content && router->batch.state == BATCH_MOVES && !router->has_failed) ||
           ((!TAILQ_EMPTY(&router->put_off) || router->rejections.len) && router_takes_more(router));
}

/* Deliveries come first, so that what they settle shares the commit. */
static void take_turn(Waiter *waiter) {
    Router *router = OWNER_OF(waiter, Router, waiter);
    bool was_out_of_disk = router_is_out_of_disk(router), had_failed = router->has_failed;
    router->is_stirred = true;
    batch_follow_sync(router);
    rejections_tend(router);
    queues_tend(router);
    batch_commit(router);
    batch_follow_sync(router);
    queues_tend_fresh(router);
    wake_clients(router, router_is_out_of_disk(router) != was_out_of_disk);
    for (RouterClient *each = NULL; router->has_failed && !had_failed && (each = router_client_after(router, each));)
        each->wake(each);
    router->is_stirred = false;
    if (has_more_to_do(router)) router_stir(router);
}

void router_join(Router *router, RouterClient *client) {
    client->router = router;
    client->id = ++router->last_client;
    client->since = clock_now();
    LIST_INSERT_HEAD(&router->clients, client, in_all);
}

void router_leave(RouterClient *client) {
    if (!client->router) return;
    while (!LIST_EMPTY(&client->consumers)) consumer_close(LIST_FIRST(&client->consumers));
    while (!LIST_EMPTY(&client->exclusive_queues)) queue_remove(LIST_FIRST(&client->exclusive_queues));
    stop_waiting(client);
    LIST_REMOVE(client, in_all);
    client->router = NULL;
}

RouterClient *router_client_after(const Router *router, const RouterClient *client) {
    return client ? LIST_NEXT(client, in_all) : LIST_FIRST(&router->clients);
}

bool router_open(Broker *broker, Error *err) {
    Router *router = broker->router = mem_alloc(sizeof *router);
    *router = (Router){broker, broker->hub, {take_turn}, {shelves_sweep}, .next_id = FIRST_DECLARED_ID, .batch = {1}};
    TAILQ_INIT(&router->due);
    TAILQ_INIT(&router->put_off);
    Shelves *lists[] = {&router->changed, &router->hidden, &router->touched, &router->cached};
    for (size_t i = 0; i < COUNT_OF(lists); i++) TAILQ_INIT(lists[i]);
    exchanges_add_built_in(router);
    retained_count(router);
    return definitions_load(router, err);
}

bool router_start(Router *router, Error *err) { return !router->topic || shelves_clear_vacant(router, err); }

void router_stop(Router *router) {
    router->batch.retry_at = 0;
    for (batch_commit(router); router->rejections.len && router_takes_more(router); batch_commit(router))
        rejections_tend(router);
    shelves_store_all(router);
    router->batch.retry_at = 0;
    batch_commit(router);
}

/* What this adds to the open batch is never committed. */
void router_close(Router *router) {
    if (!router) return;
    for (Queue *queue; (queue = router_queue_after(router, NULL));) queue_remove(queue);
    rejections_free(router);
    inlets_free(router);
    for (RouterExchange *each; (each = router_exchange_after(router, NULL));) exchange_remove(router, each);
    hub_lock(router->hub);
    batch_free(router);
    hub_forget(router->hub, &router->waiter);
    hub_forget(router->hub, &router->sweeper);
    hub_unlock(router->hub);
    Buf *lists[] = {&router->vacant, &router->search.found, &router->search.next};
    for (size_t i = 0; i < COUNT_OF(lists); i++) buf_free(lists[i]);
    arena_free(&router->scratch);
    heap_free(&router->heap);
    free(router);
}

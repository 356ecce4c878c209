/* batch.c: the open batch becomes a commit, and committed batches become done. */
#include "broker/router/shelf.h"

enum { RETRY_MICROS = 250 * MICROS_PER_MILLI, KEPT_ARENA_BYTES = 64 << 10 };

/* The batches up to `last` are done once the commit is synced. */
typedef struct {
    Receipt last;
    uint64_t commit;
} Committed;

void batch_note_change(Router *router, bool wants_sync) {
    router->batch.has_content = true;
    router->batch.wants_sync |= wants_sync;
    router_stir(router);
}

Receipt router_receipt(Router *router) { return router->batch.number - !router->batch.has_content; }

/* `*commit` is 0 if there was nothing to write. */
static bool write_batch(Router *router, uint64_t *commit, Error *err) {
    *commit = 0;
    if (!shelves_find_partitions(router, err)) return false;
    LogWrite *write = log_begin(router->hub->log);
    log_defer_bulk(write);
    bool wrote = router->batch.values.root;
    values_write(router, write);
    bool ok = shelves_write(router, write, &wrote, err) && inlets_write(router, write, &wrote, err);
    if (ok && wrote) return (*commit = log_commit(write, err));
    log_abort(write);
    return ok;
}

static void begin_next(Router *router, uint64_t commit) {
    OpenBatch *batch = &router->batch;
    if (commit) hub_note_commit(router->hub, commit, batch->wants_sync);
    shelves_note_commit(router);
    inlets_note_commit(router, commit);
    Committed *last = BUF_LAST(&router->unsynced, Committed);
    if (batch->wants_sync || !last)
        BUF_PUSH(&router->unsynced, Committed,
                 {batch->number, batch->wants_sync ? log_committed(router->hub->log) : 0});
    else
        last->last = batch->number;
    tree_clear(&router->heap, &batch->values);
    if (arena_size(&batch->arena) > KEPT_ARENA_BYTES) arena_free(&batch->arena);
    arena_reset(&batch->arena);
    *batch = (OpenBatch){batch->number + 1, batch->arena};
}

static void await_disk(Router *router, const Error *err) {
    if (router->batch.state != BATCH_AWAITS_DISK) router_report(router, "publishers must wait: %s", err->message);
    shelves_trim(router);
    router->batch.state = BATCH_AWAITS_DISK;
    router->batch.retry_at = clock_elapsed() + RETRY_MICROS;
}

static void try_commit(Router *router) {
    OpenBatch *batch = &router->batch;
    if (router->watched) hub_stop_watching(router->watched, &router->waiter);
    if ((router->watched = inlets_find_claimed(router))) {
        hub_watch(router->watched, &router->waiter);
        batch->state = BATCH_AWAITS_TABLE;
        return;
    }
    uint64_t commit;
    Error err;
    if (write_batch(router, &commit, &err)) {
        begin_next(router, commit);
    } else if (err.code == ERR_FULL) {
        await_disk(router, &err);
    } else {
        router_report(router, "no more messages can be stored until the server is started again: %s", err.message);
        router->has_failed = true;
    }
}

void batch_commit(Router *router) {
    OpenBatch *batch = &router->batch;
    if (!batch->has_content || router->has_failed) return;
    shelves_pass_transient(router);
    hub_lock(router->hub);
    if (batch->state != BATCH_AWAITS_DISK || clock_elapsed() >= batch->retry_at) try_commit(router);
    if (batch->state == BATCH_AWAITS_DISK) hub_alert_at(router->hub, &router->waiter, clock_now() + RETRY_MICROS);
    hub_unlock(router->hub);
}

void batch_follow_sync(Router *router) {
    Hub *hub = router->hub;
    size_t count = 0;
    hub_lock(hub);
    router->has_failed |= hub->failure.code != ERR_NONE;
    BUF_EACH(Committed, each, &router->unsynced) {
        if (router->has_failed || !hub_is_synced(hub, each->commit, &router->waiter)) break;
        router->done = each->last;
        count++;
    }
    buf_cut(&router->unsynced, 0, count * sizeof(Committed));
    shelves_reveal(router);
    inlets_follow_lag(router);
    router->is_congested = !hub_has_room(hub, &router->waiter);
    hub_unlock(hub);
}

void batch_free(Router *router) {
    if (router->watched) hub_stop_watching(router->watched, &router->waiter);
    shelves_note_commit(router);
    arena_free(&router->batch.arena);
    buf_free(&router->unsynced);
}

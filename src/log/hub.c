/* hub.c: alerts, timers and syncs. Waiters act before a sync is started, so that what they commit shares it. */
#include "log/hub.h"

#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "base/list.h"
#include "log/parts.h"

enum {
    NICENESS = 5,
    LIVE_THREADS = 64, /* a job that is stuck in a long step keeps one, and holds up no other */
    QUERY_THREADS = 256,
    TEND_MICROS = 1000,   /* after which sockets get their turn */
    PUT_OFF_MICROS = 500, /* for which a sync waits for an expected commit */
};

void pointers_remove(Buf *list, const void *pointer) {
    BUF_EACH(const void *, each, list) {
        if (*each != pointer) continue;
        buf_cut(list, (size_t)((const char *)each - list->data), sizeof *each);
        return;
    }
}

/* The loop's own thread will tend before it waits. */
static void wake_loop(Hub *hub) {
    if (hub->woken || pthread_equal(pthread_self(), hub->loop)) return;
    hub->woken = true;
    eventfd_write(hub->wake, 1);
}

static void errand_finished(void *context) {
    Hub *hub = context;
    hub_lock(hub);
    hub->stirred = true;
    wake_loop(hub);
    hub_announce_change(hub);
    hub_unlock(hub);
}

static void alert_watchers(void *hub, Topic *topic) { hub_alert_all(hub, &topic->watchers); }

bool hub_open(Hub *hub, const char *folder, size_t threads, Error *err) {
    *hub = (Hub){.lock = PTHREAD_ADAPTIVE_MUTEX_INITIALIZER_NP,
                 .changed = PTHREAD_COND_INITIALIZER,
                 .config = {disk_system(), scheduler_new(errand_finished, hub), clock_system(), folder, .context = hub,
                            .on_news = alert_watchers},
                 .opened_at = clock_now(),
                 .live = {crew_new(LIVE_THREADS, 0), pool_new(threads)},
                 .background = {crew_new(threads + 2, NICENESS), pool_new_nice(threads, NICENESS)},
                 .loop = pthread_self(),
                 .events = epoll_create1(EPOLL_CLOEXEC),
                 .wake = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK),
                 .stirred = true};
    hub->queries = (Workers){crew_new(QUERY_THREADS, NICENESS), hub->background.pool};
    if (epoll_ctl(hub->events, EPOLL_CTL_ADD, hub->wake, &(struct epoll_event){EPOLLIN}) != 0)
        return error_system(err, "cannot wait for events");
    hub->log = log_open(&hub->config, err);
    return hub->log != NULL;
}

void hub_close(Hub *hub) {
    crew_free(hub->queries.crew);
    crew_free(hub->background.crew);
    crew_free(hub->live.crew);
    pool_free(hub->background.pool);
    pool_free(hub->live.pool);
    log_close(hub->log);
    scheduler_free(hub->config.scheduler);
    close(hub->events);
    close(hub->wake);
    buf_free(&hub->alerted);
    buf_free(&hub->timed);
    buf_free(&hub->syncing);
    buf_free(&hub->held_off);
}

void hub_alert(Hub *hub, Waiter *waiter) {
    if (waiter->alerted) return;
    waiter->alerted = true;
    BUF_PUSH(&hub->alerted, Waiter *, waiter);
    wake_loop(hub);
}

void hub_alert_all(Hub *hub, const Buf *waiters) {
    BUF_EACH(Waiter *, waiter, waiters) hub_alert(hub, *waiter);
}

static Waiter **timed_at(const Hub *hub, size_t place) { return &BUF_ITEMS(&hub->timed, Waiter *)[place - 1]; }
static Timestamp next_due(const Hub *hub) { return hub->timed.len ? (*timed_at(hub, 1))->due : TIME_NEVER; }

static void put_timed(Hub *hub, size_t place, Waiter *waiter) {
    *timed_at(hub, place) = waiter;
    waiter->place = (uint32_t)place;
}

/* Moves the waiter from a place that is taken for empty to where it belongs. */
static void sift(Hub *hub, size_t place, Waiter *waiter) {
    for (; place > 1 && (*timed_at(hub, place / 2))->due > waiter->due; place /= 2)
        put_timed(hub, place, *timed_at(hub, place / 2));
    for (size_t count = BUF_COUNT(&hub->timed, Waiter *), child; (child = 2 * place) <= count; place = child) {
        child += child < count && (*timed_at(hub, child + 1))->due < (*timed_at(hub, child))->due;
        if ((*timed_at(hub, child))->due >= waiter->due) break;
        put_timed(hub, place, *timed_at(hub, child));
    }
    put_timed(hub, place, waiter);
}

static void stop_timing(Hub *hub, Waiter *waiter) {
    if (!waiter->place) return;
    Waiter *last = *BUF_LAST(&hub->timed, Waiter *);
    hub->timed.len -= sizeof(Waiter *);
    if (last != waiter) sift(hub, waiter->place, last);
    waiter->place = 0;
}

void hub_alert_at(Hub *hub, Waiter *waiter, Timestamp due) {
    stop_timing(hub, waiter);
    waiter->due = due;
    if (due == TIME_NEVER) return;
    if (due < next_due(hub)) wake_loop(hub);
    BUF_PUSH(&hub->timed, Waiter *, waiter);
    sift(hub, BUF_COUNT(&hub->timed, Waiter *), waiter);
}

void hub_alert_on(Hub *hub, Waiter *waiter, int descriptor) {
    struct epoll_event event = {EPOLLIN | EPOLLONESHOT, {waiter}};
    if (epoll_ctl(hub->events, EPOLL_CTL_MOD, descriptor, &event) != 0)
        epoll_ctl(hub->events, EPOLL_CTL_ADD, descriptor, &event);
    hub->watches = true;
}

void hub_forget(Hub *hub, Waiter *waiter) {
    if (waiter->alerted) pointers_remove(&hub->alerted, waiter);
    stop_timing(hub, waiter);
    if (waiter->commit) pointers_remove(&hub->syncing, waiter);
    pointers_remove(&hub->held_off, waiter);
    *waiter = (Waiter){waiter->act};
}

bool hub_watch(Topic *topic, Waiter *waiter) {
    if (topic->watchers.len && *BUF_LAST(&topic->watchers, Waiter *) == waiter) return false;
    BUF_PUSH(&topic->watchers, Waiter *, waiter);
    return true;
}

void hub_stop_watching(Topic *topic, Waiter *waiter) {
    pointers_remove(&topic->watchers, waiter);
    if (!topic->watchers.len) buf_free(&topic->watchers);
}

void hub_note_commit(Hub *hub, uint64_t commit, bool to_sync) {
    if (to_sync) hub->wanted = MAX(hub->wanted, commit);
    hub->stirred = true;
    wake_loop(hub);
}

void hub_expect_commit(Hub *hub, bool *expected, bool from_now) {
    if (*expected == from_now) return;
    *expected = from_now;
    if (from_now)
        hub->expected++;
    else if (--hub->expected == 0 && hub->put_off_at)
        hub_note_commit(hub, 0, false);
}

bool hub_is_synced(Hub *hub, uint64_t commit, Waiter *waiter) {
    if (commit <= log_synced(hub->log)) return true;
    if (!waiter->commit) BUF_PUSH(&hub->syncing, Waiter *, waiter);
    waiter->commit = commit;
    hub_note_commit(hub, commit, true);
    return false;
}

bool hub_has_room(Hub *hub, Waiter *waiter) {
    if (!log_is_congested(hub->log)) return true;
    pointers_remove(&hub->held_off, waiter);
    BUF_PUSH(&hub->held_off, Waiter *, waiter);
    return false;
}

bool hub_sync(Hub *hub, uint64_t commit, bool wait, Error *err) {
    if (commit > log_synced(hub->log)) hub_note_commit(hub, commit, true);
    while (wait && commit > log_synced(hub->log)) {
        if (!log_sync(hub->log, hub->wanted, false, err)) return false;
        hub_note_commit(hub, commit, false);
        if (commit > log_synced(hub->log)) hub_await_change(hub);
    }
    if (hub->failure.code) *err = hub->failure;
    return !hub->failure.code;
}

static void take_events(Hub *hub) {
    if (hub->woken) eventfd_read(hub->wake, &(eventfd_t){0});
    hub->woken = false;
    struct epoll_event events[64];
    int count = hub->watches ? epoll_wait(hub->events, events, COUNT_OF(events), 0) : 0;
    for (int i = 0; i < count; i++)
        if (events[i].data.ptr) hub_alert(hub, events[i].data.ptr);
}

static void alert_due(Hub *hub, Timestamp now) {
    while (next_due(hub) <= now) {
        Waiter *waiter = *timed_at(hub, 1);
        stop_timing(hub, waiter);
        hub_alert(hub, waiter);
    }
}

static bool puts_off_sync(Hub *hub, Timestamp now) {
    if (!hub->put_off_at) hub->put_off_at = now;
    bool is_early = now >= hub->put_off_at && now < hub->put_off_at + PUT_OFF_MICROS;
    if (!hub->expected || !is_early || hub->wanted <= log_synced(hub->log)) hub->put_off_at = 0;
    return hub->put_off_at;
}

static void tend_log(Hub *hub, Timestamp now) {
    if (!hub->stirred && now < hub->log_due) return;
    hub->stirred = false;
    Error err;
    bool puts_off = puts_off_sync(hub, now);
    uint64_t wanted = puts_off ? 0 : hub->wanted;
    if (!log_sync(hub->log, wanted, false, &err) && err.code != ERR_FULL && !hub->failure.code) hub->failure = err;
    hub->log_due = hub->failure.code ? TIME_NEVER : log_due(hub->log);
    if (puts_off) hub->log_due = MIN(hub->log_due, hub->put_off_at + PUT_OFF_MICROS);
    size_t kept = 0;
    BUF_EACH(Waiter *, each, &hub->syncing) {
        if ((*each)->commit > log_synced(hub->log) && !hub->failure.code) {
            BUF_ITEMS(&hub->syncing, Waiter *)[kept++] = *each;
            continue;
        }
        (*each)->commit = 0;
        hub_alert(hub, *each);
    }
    hub->syncing.len = kept * sizeof(Waiter *);
    if (log_is_congested(hub->log)) return;
    hub_alert_all(hub, &hub->held_off);
    hub->held_off.len = 0;
}

/* Those that have acted are cut off together, since a great many timers may be due at once. */
static void let_waiters_act(Hub *hub) {
    size_t count = 0;
    for (int64_t began = hub->alerted.len ? clock_elapsed() : 0;
         count < BUF_COUNT(&hub->alerted, Waiter *) && clock_elapsed() - began < TEND_MICROS;) {
        Waiter **slot = &BUF_ITEMS(&hub->alerted, Waiter *)[count++], *waiter = *slot;
        *slot = NULL; /* so that hub_forget passes over it */
        waiter->alerted = false;
        hub_unlock(hub);
        waiter->act(waiter);
        hub_lock(hub);
    }
    buf_cut(&hub->alerted, 0, count * sizeof(Waiter *));
}

Timestamp hub_tend(Hub *hub) {
    Timestamp now = clock_now();
    hub_lock(hub);
    take_events(hub);
    alert_due(hub, now);
    let_waiters_act(hub);
    tend_log(hub, now);
    let_waiters_act(hub); /* so that what a sync has released is sent before more input is read */
    Timestamp due = hub->alerted.len || hub->stirred ? TIME_BEGINNING : MIN(next_due(hub), hub->log_due);
    hub_unlock(hub);
    return due;
}

/* hub.h: what a server's threads share: the log, the one lock over it and over all else that they share, and the ways
 * to have the loop's thread do something. The lock is held only briefly, and never across a step or a sync.
 * Except where it says otherwise, a function here needs the lock. */
#pragma once

#include <pthread.h>

#include "base/crew.h"
#include "base/pool.h"
#include "log/log.h"

/* Something that the loop attends to. It is zeroed but for `act`, which is called without the lock. */
typedef struct Waiter {
    void (*act)(struct Waiter *waiter);
    bool alerted;
    uint32_t place;  /* from 1 among the timed ones, or 0 */
    Timestamp due;   /* if it is timed */
    uint64_t commit; /* whose sync it awaits, or 0 */
} Waiter;

#define OWNER_OF(pointer, T, member) ((T *)(void *)((char *)(pointer)-offsetof(T, member)))

/* Live work has the processor before backfills and queries do. */
typedef struct {
    Crew *crew;
    Pool *pool;
} Workers;

typedef struct {
    pthread_mutex_t lock;
    pthread_cond_t changed; /* an errand has ended, a write has let go of its topics, or a job has closed */
    LogConfig config;
    Log *log;
    Error failure; /* if it has a code, nothing more will be synced */
    Timestamp opened_at;
    Workers live, background, queries;

    pthread_t loop;
    int events, wake;     /* an epoll, and the eventfd in it */
    bool woken, watches;  /* the eventfd has been written; the epoll has other descriptors too */
    bool stirred;         /* the log has news */
    uint64_t wanted;      /* the last commit that someone would like synced */
    size_t expected;      /* commits that a sync would do well to wait for */
    Timestamp put_off_at; /* since when one has, or 0 */
    Timestamp log_due;
    Buf alerted, syncing, held_off; /* of Waiter * */
    Buf timed;                      /* likewise: a binary heap, with the earliest first */
} Hub;

/* These three are called by the loop's thread, without the lock. Call hub_close even if hub_open fails. */
bool hub_open(Hub *hub, const char *folder, size_t threads, Error *err);
void hub_close(Hub *hub);
Timestamp hub_tend(Hub *hub); /* as database_tend */

static inline void hub_lock(Hub *hub) { pthread_mutex_lock(&hub->lock); }
static inline void hub_unlock(Hub *hub) { pthread_mutex_unlock(&hub->lock); }
static inline void hub_await_change(Hub *hub) { pthread_cond_wait(&hub->changed, &hub->lock); }
static inline void hub_announce_change(Hub *hub) { pthread_cond_broadcast(&hub->changed); }

void hub_alert(Hub *hub, Waiter *waiter);
void hub_alert_all(Hub *hub, const Buf *waiters);
void hub_alert_at(Hub *hub, Waiter *waiter, Timestamp due);  /* replaces any earlier time; TIME_NEVER cancels it */
void hub_alert_on(Hub *hub, Waiter *waiter, int descriptor); /* once, when it is readable, unless it is closed first */
void hub_forget(Hub *hub, Waiter *waiter);                   /* only on the loop's thread */

/* Until it stops, the waiter is alerted whenever more of the topic is synced, and when that is dropped. */
bool hub_watch(Topic *topic, Waiter *waiter); /* false, with no effect, if it is the topic's latest watcher already */
void hub_stop_watching(Topic *topic, Waiter *waiter);

void hub_note_commit(Hub *hub, uint64_t commit, bool to_sync);
/* While a worker is about to commit, the next sync waits a moment, to cover that too. The caller keeps `*expected`. */
void hub_expect_commit(Hub *hub, bool *expected, bool from_now);
/* If not, the waiter is alerted when it is, or when the hub has a failure. */
bool hub_is_synced(Hub *hub, uint64_t commit, Waiter *waiter);
bool hub_has_room(Hub *hub, Waiter *waiter); /* the log is not congested. If it is, the waiter is alerted after that */
bool hub_sync(Hub *hub, uint64_t commit, bool wait, Error *err); /* it lets go of the lock while it waits */

/* Takes the first occurrence of a pointer out of a list of them, if it is there. */
void pointers_remove(Buf *list, const void *pointer);

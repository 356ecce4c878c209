/* pool.c: of n threads, each takes every nth task, in order, and then helps the others. The same chunk or shard thus
 * tends to stay in one core's cache from phase to phase. A step's phases follow each other within microseconds, so a
 * thread with nothing to do looks again for a moment before it sleeps. */
#include "base/pool.h"

#include <sched.h>
#include <stdatomic.h>

#include "base/clock.h"
#include "base/thread.h"

enum { PATIENCE_MICROS = 200 };

typedef struct {
    Pool *pool;
    pthread_t thread;
    size_t next; /* the first of its own tasks that nobody has taken */
} Worker;

struct Pool {
    size_t size, started; /* workers[0] is the caller of pool_run */
    Worker *workers;
    int niceness;
    atomic_bool in_use;
    pthread_mutex_t lock; /* over all that follows; the atomics are also watched without it */
    pthread_cond_t work_given, work_done;
    PoolTask task;
    void *context;
    size_t count;
    atomic_size_t waiting, unfinished; /* tasks */
    bool closing;
};

static void linger_while(const atomic_size_t *counter, bool zero) {
    int64_t until = clock_elapsed() + PATIENCE_MICROS;
    while ((*counter == 0) == zero && clock_elapsed() < until) sched_yield();
}

/* Called with the lock held. */
static void take_tasks(Pool *pool, size_t worker) {
    while (pool->waiting) {
        Worker *owner = &pool->workers[worker];
        for (size_t i = 0; pool->workers[worker].next >= pool->count && i < pool->started; i++)
            if (pool->workers[i].next < owner->next) owner = &pool->workers[i];
        size_t index = owner->next;
        owner->next += pool->started;
        pool->waiting--;
        pthread_mutex_unlock(&pool->lock);
        pool->task(pool->context, index, worker);
        pthread_mutex_lock(&pool->lock);
        if (--pool->unfinished == 0) pthread_cond_signal(&pool->work_done);
    }
}

static void work(void *argument) {
    Worker *worker = argument;
    Pool *pool = worker->pool;
    for (bool closing = false; !closing;) {
        linger_while(&pool->waiting, true);
        pthread_mutex_lock(&pool->lock);
        while (!pool->waiting && !pool->closing) pthread_cond_wait(&pool->work_given, &pool->lock);
        take_tasks(pool, (size_t)(worker - pool->workers));
        closing = pool->closing;
        pthread_mutex_unlock(&pool->lock);
    }
}

/* If the system refuses a thread, those that exist do the work. */
static void start_workers(Pool *pool, size_t wanted) {
    for (; pool->started < wanted; pool->started++) {
        Worker *worker = &pool->workers[pool->started];
        worker->pool = pool;
        if (!thread_start(&worker->thread, pool->niceness, work, worker)) break;
    }
}

Pool *pool_new(size_t size) { return pool_new_nice(size, 0); }

Pool *pool_new_nice(size_t size, int niceness) {
    Pool *pool = mem_alloc(sizeof *pool);
    *pool = (Pool){.size = size,
                   .started = 1,
                   .workers = mem_zalloc(size * sizeof(Worker)),
                   .niceness = niceness,
                   .lock = PTHREAD_ADAPTIVE_MUTEX_INITIALIZER_NP,
                   .work_given = PTHREAD_COND_INITIALIZER,
                   .work_done = PTHREAD_COND_INITIALIZER};
    return pool;
}

size_t pool_size(const Pool *pool) { return pool ? pool->size : 1; }

void pool_run(Pool *pool, size_t count, PoolTask task, void *context) {
    if (pool_size(pool) == 1 || count <= 1 || atomic_exchange(&pool->in_use, true)) {
        for (size_t i = 0; i < count; i++) task(context, i, 0);
        return;
    }
    pthread_mutex_lock(&pool->lock);
    if (pool->started < MIN(pool->size, count)) start_workers(pool, MIN(pool->size, count));
    for (size_t i = 0; i < pool->started; i++) pool->workers[i].next = i;
    assert(pool->unfinished == 0);
    pool->task = task;
    pool->context = context;
    pool->waiting = pool->unfinished = pool->count = count;
    pthread_cond_broadcast(&pool->work_given);
    take_tasks(pool, 0);
    pthread_mutex_unlock(&pool->lock);

    linger_while(&pool->unfinished, false);
    pthread_mutex_lock(&pool->lock);
    while (pool->unfinished) pthread_cond_wait(&pool->work_done, &pool->lock);
    pthread_mutex_unlock(&pool->lock);
    pool->in_use = false;
}

void pool_free(Pool *pool) {
    if (!pool) return;
    pthread_mutex_lock(&pool->lock);
    pool->closing = true;
    pthread_cond_broadcast(&pool->work_given);
    pthread_mutex_unlock(&pool->lock);
    for (size_t i = 1; i < pool->started; i++) pthread_join(pool->workers[i].thread, NULL);
    free(pool->workers);
    free(pool);
}

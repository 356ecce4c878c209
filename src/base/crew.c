/* crew.c: the thread that became idle last is woken first, so that light work keeps one warm and lets the others go.
 * One that leaves early detaches itself, since a crew may last until the process ends. The others are joined, each by
 * the next, so that libraries have freed what they keep for a thread before the process exits. */
#include "base/crew.h"

#include <time.h>

#include "base/thread.h"

enum { IDLE_SECONDS = 3 };

typedef struct Sleeper {
    struct Sleeper *next;
    pthread_cond_t wakes;
    bool woken;
} Sleeper;

struct Crew {
    size_t most_threads;
    int niceness;
    pthread_mutex_t lock; /* over all that follows */
    pthread_cond_t all_left;
    Task *first, *last;
    Sleeper *sleepers;
    size_t threads;
    bool closing, has_leaver;
    pthread_t leaver; /* the last to leave while it closes */
};

static bool wake_one(Crew *crew) {
    Sleeper *sleeper = crew->sleepers;
    if (!sleeper) return false;
    crew->sleepers = sleeper->next;
    sleeper->woken = true;
    pthread_cond_signal(&sleeper->wakes);
    return true;
}

/* False if the thread is to leave. */
static bool await_task(Crew *crew) {
    if (crew->closing) return false;
    Sleeper self = {crew->sleepers, PTHREAD_COND_INITIALIZER};
    crew->sleepers = &self;
    struct timespec until;
    clock_gettime(CLOCK_MONOTONIC, &until);
    until.tv_sec += IDLE_SECONDS;
    for (bool is_late = false; !self.woken && !(is_late && crew->threads > 1);)
        if (crew->threads > 1)
            is_late = pthread_cond_clockwait(&self.wakes, &crew->lock, CLOCK_MONOTONIC, &until) != 0;
        else
            pthread_cond_wait(&self.wakes, &crew->lock);
    Sleeper **link = &crew->sleepers;
    while (!self.woken && *link != &self) link = &(*link)->next;
    if (!self.woken) *link = self.next;
    pthread_cond_destroy(&self.wakes);
    return self.woken;
}

static void work(void *context) {
    Crew *crew = context;
    pthread_mutex_lock(&crew->lock);
    do {
        for (Task *task; (task = crew->first);) {
            crew->first = task->next;
            pthread_mutex_unlock(&crew->lock);
            task->run(task);
            pthread_mutex_lock(&crew->lock);
        }
    } while (await_task(crew));
    if (crew->has_leaver) pthread_join(crew->leaver, NULL); /* it needs the lock no more */
    crew->leaver = pthread_self();
    crew->has_leaver = crew->closing;
    if (!crew->closing) pthread_detach(pthread_self());
    if (--crew->threads == 0) pthread_cond_signal(&crew->all_left);
    pthread_mutex_unlock(&crew->lock);
}

Crew *crew_new(size_t most_threads, int niceness) {
    assert(most_threads);
    Crew *crew = mem_alloc(sizeof *crew);
    *crew = (Crew){most_threads, niceness, PTHREAD_MUTEX_INITIALIZER, PTHREAD_COND_INITIALIZER};
    return crew;
}

void crew_give(Crew *crew, Task *task) {
    pthread_t thread;
    pthread_mutex_lock(&crew->lock);
    if (!wake_one(crew) && crew->threads < crew->most_threads && thread_start(&thread, crew->niceness, work, crew))
        crew->threads++;
    bool is_queued = crew->threads;
    if (is_queued) {
        task->next = NULL;
        *(crew->first ? &crew->last->next : &crew->first) = task;
        crew->last = task;
    }
    pthread_mutex_unlock(&crew->lock);
    if (!is_queued) task->run(task);
}

void crew_free(Crew *crew) {
    if (!crew) return;
    pthread_mutex_lock(&crew->lock);
    crew->closing = true;
    while (wake_one(crew)) continue;
    while (crew->threads) pthread_cond_wait(&crew->all_left, &crew->lock);
    pthread_mutex_unlock(&crew->lock);
    if (crew->has_leaver) pthread_join(crew->leaver, NULL);
    free(crew);
}

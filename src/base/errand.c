/* errand.c: a scheduler over two crews, one of which is kept for urgent errands.
 *
 * Whoever awaits an errand that no thread has begun runs it there and then. All the threads may be held up in
 * `finished`, by a lock that the one who waits has. */
#include "base/errand.h"

#include <pthread.h>

#include "base/crew.h"

enum { URGENT_THREADS = 8, OTHER_THREADS = 4 };

typedef struct {
    Scheduler scheduler;
    Crew *urgent, *other;
    void (*finished)(void *context);
    void *context;
    pthread_mutex_t lock; /* over the tickets, and each errand's `own` */
    pthread_cond_t one_ended;
} Threaded;

/* One run of an errand, and its `own` until that ends. It belongs to the crew, so it outlasts the errand. */
typedef struct {
    Task task;
    Threaded *scheduler;
    Errand *errand; /* NULL when it has ended */
    bool begun;
} Ticket;

/* Called with the lock held. */
static void run_unless_begun(Ticket *ticket) {
    if (ticket->begun) return;
    Threaded *self = ticket->scheduler;
    Errand *errand = ticket->errand;
    ticket->begun = true;
    pthread_mutex_unlock(&self->lock);
    errand->run(errand->context);
    pthread_mutex_lock(&self->lock);
    errand->own = ticket->errand = NULL;
    pthread_cond_broadcast(&self->one_ended);
}

static void serve(Task *task) {
    Ticket *ticket = (Ticket *)task;
    Threaded *self = ticket->scheduler;
    pthread_mutex_lock(&self->lock);
    run_unless_begun(ticket);
    while (ticket->errand) pthread_cond_wait(&self->one_ended, &self->lock);
    pthread_mutex_unlock(&self->lock);
    free(ticket);
    if (self->finished) self->finished(self->context);
}

static void threaded_start(Errand *errand) {
    Threaded *self = errand->scheduler->own;
    Ticket *ticket = mem_alloc(sizeof *ticket);
    *ticket = (Ticket){{serve}, self, errand};
    assert(!errand->own);
    errand->own = ticket;
    crew_give(errand->urgent ? self->urgent : self->other, &ticket->task);
}

static bool has_ended(Errand *errand, bool wait) {
    Threaded *self = errand->scheduler->own;
    pthread_mutex_lock(&self->lock);
    if (wait && errand->own) run_unless_begun(errand->own);
    while (wait && errand->own) pthread_cond_wait(&self->one_ended, &self->lock);
    bool done = !errand->own;
    pthread_mutex_unlock(&self->lock);
    return done;
}

static bool threaded_is_done(Errand *errand) { return has_ended(errand, false); }
static void threaded_await(Errand *errand) { has_ended(errand, true); }

Scheduler *scheduler_new(void (*finished)(void *context), void *context) {
    Threaded *self = mem_alloc(sizeof *self);
    *self = (Threaded){.scheduler = {threaded_start, threaded_is_done, threaded_await, self},
                       .urgent = crew_new(URGENT_THREADS, 0),
                       .other = crew_new(OTHER_THREADS, 0),
                       .finished = finished,
                       .context = context,
                       .lock = PTHREAD_MUTEX_INITIALIZER,
                       .one_ended = PTHREAD_COND_INITIALIZER};
    return &self->scheduler;
}

void scheduler_free(Scheduler *scheduler) {
    if (!scheduler) return;
    Threaded *self = scheduler->own;
    crew_free(self->other);
    crew_free(self->urgent);
    free(self);
}

static Scheduler *system_scheduler;
static void make_system_scheduler(void) { system_scheduler = scheduler_new(NULL, NULL); }

Scheduler *scheduler_system(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, make_system_scheduler);
    return system_scheduler;
}

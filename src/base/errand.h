/* errand.h: slow work, such as a sync, that runs beside the thread that owns it. A simulation passes in its own
 * scheduler, which runs each errand whole, on the owner's thread, at some later call to `is_done` or `await`. */
#pragma once

#include "base/core.h"

typedef struct Scheduler Scheduler;

/* Zeroed but for the first four, it is ready and counts as done. Only its owner's thread, or threads that take turns
 * at being that, may call the functions below. */
typedef struct {
    Scheduler *scheduler;
    void (*run)(void *context);
    void *context;
    bool urgent; /* commits wait for it, so it waits for no errand that is not */
    void *own;   /* the scheduler's */
} Errand;

struct Scheduler {
    void (*start)(Errand *errand); /* it must be done */
    bool (*is_done)(Errand *errand);
    void (*await)(Errand *errand);
    void *own;
};

/* Runs errands on a few threads. After each, when it already counts as done, one of them calls `finished`, which may
 * take a lock that is held while errands are awaited. */
Scheduler *scheduler_new(void (*finished)(void *context), void *context);
void scheduler_free(Scheduler *scheduler); /* when no more can be started. It waits for the calls of `finished` */
Scheduler *scheduler_system(void);         /* one for the whole process, which tells nobody */

static inline void errand_start(Errand *errand) { errand->scheduler->start(errand); }
static inline bool errand_is_done(Errand *errand) { return errand->scheduler->is_done(errand); }
static inline void errand_await(Errand *errand) { errand->scheduler->await(errand); }
static inline void errand_free(Errand *errand) { /* waits for it first */
    if (errand->scheduler) errand_await(errand);
}

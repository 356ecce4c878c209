/* thread.c: on Linux a thread inherits its maker's niceness, and without privileges cannot lower it. So before there is
 * any nice thread, a starter is set aside, which makes the threads that nice ones ask for. */
#include "base/thread.h"

#include <semaphore.h>
#include <signal.h>
#include <sys/resource.h>

enum { STACK_BYTES = 8 << 20 };

typedef struct {
    void (*run)(void *context);
    void *context;
    int niceness;
} Purpose;

static _Thread_local bool is_nice;

static struct {
    pthread_mutex_t turn; /* held from asking until the answer */
    sem_t asked, answered;
    bool exists, succeeded;
    pthread_t *thread;
    Purpose purpose;
} starter = {PTHREAD_MUTEX_INITIALIZER};

static void *enter(void *argument) {
    Purpose purpose = *(Purpose *)argument;
    free(argument);
    is_nice = purpose.niceness > 0;
    if (is_nice) setpriority(PRIO_PROCESS, 0, getpriority(PRIO_PROCESS, 0) + purpose.niceness);
    purpose.run(purpose.context);
    return NULL;
}

static bool start_here(pthread_t *thread, Purpose purpose) {
    static const int faults[] = {SIGABRT, SIGBUS, SIGFPE, SIGILL, SIGSEGV, SIGSYS, SIGTRAP};
    sigset_t blocked, before;
    sigfillset(&blocked);
    for (size_t i = 0; i < COUNT_OF(faults); i++) sigdelset(&blocked, faults[i]);
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, STACK_BYTES);
    Purpose *given = memcpy(mem_alloc(sizeof purpose), &purpose, sizeof purpose);
    pthread_sigmask(SIG_SETMASK, &blocked, &before);
    bool ok = pthread_create(thread, &attributes, enter, given) == 0;
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    pthread_attr_destroy(&attributes);
    if (!ok) free(given);
    return ok;
}

static void await(sem_t *semaphore) {
    while (sem_wait(semaphore) != 0) continue;
}

static void start_for_others(void *context UNUSED) {
    for (;;) {
        await(&starter.asked);
        starter.succeeded = start_here(starter.thread, starter.purpose);
        sem_post(&starter.answered);
    }
}

static bool start_starter(void) {
    pthread_t thread;
    sem_init(&starter.asked, 0, 0);
    sem_init(&starter.answered, 0, 0);
    return start_here(&thread, (Purpose){start_for_others}) && pthread_detach(thread) == 0;
}

bool thread_start(pthread_t *thread, int niceness, void (*run)(void *context), void *context) {
    assert(niceness >= 0);
    Purpose purpose = {run, context, niceness};
    if (!is_nice && !niceness) return start_here(thread, purpose);
    pthread_mutex_lock(&starter.turn);
    bool ok = starter.exists = starter.exists || start_starter();
    if (ok) {
        starter.thread = thread;
        starter.purpose = purpose;
        sem_post(&starter.asked);
        await(&starter.answered);
        ok = starter.succeeded;
    }
    pthread_mutex_unlock(&starter.turn);
    return ok;
}

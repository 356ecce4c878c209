/* threads_test.c: crews, the scheduler of errands, and pools. */
#include <dirent.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/crew.h"
#include "base/errand.h"
#include "base/pool.h"
#include "unit.h"

static int own_niceness(void) { return getpriority(PRIO_PROCESS, 0); }

static size_t thread_count(void) {
    size_t count = 0;
    DIR *folder = opendir("/proc/self/task");
    for (const struct dirent *entry; folder && (entry = readdir(folder));) count += entry->d_name[0] != '.';
    if (folder) closedir(folder);
    return count;
}

typedef struct {
    Task task;
    Crew *crew;
    size_t *counter, place, repeats;
} Numbered;

static void take_number(Task *task) {
    Numbered *self = (Numbered *)task;
    self->place = (*self->counter)++;
    if (self->repeats--) crew_give(self->crew, task);
}

static void tasks_run_in_order_and_all_before_the_crew_ends(void **state UNUSED) {
    Crew *crew = crew_new(1, 0);
    size_t counter = 0;
    Numbered tasks[100];
    for (size_t i = 0; i < 100; i++) {
        tasks[i] = (Numbered){{take_number}, crew, &counter, .repeats = i == 99 ? 50 : 0};
        crew_give(crew, &tasks[i].task);
    }
    crew_free(crew);
    for (size_t i = 0; i < 99; i++) assert_int_equal(tasks[i].place, i);
    assert_int_equal(counter, 150);
}

typedef struct {
    Task task;
    pthread_barrier_t *barrier;
} Meeting;

static void meet(Task *task) { pthread_barrier_wait(((Meeting *)task)->barrier); }

static void idle_threads_leave_but_one(void **state UNUSED) {
    pthread_barrier_t barrier;
    pthread_barrier_init(&barrier, NULL, 5);
    Crew *crew = crew_new(4, 0);
    Meeting tasks[2][4];
    for (size_t round = 0; round < 2; round++) {
        for (size_t i = 0; i < 4; i++) {
            tasks[round][i] = (Meeting){{meet}, &barrier};
            crew_give(crew, &tasks[round][i].task);
        }
        size_t busy = thread_count();
        pthread_barrier_wait(&barrier);
        for (int i = 0; !round && i < 600 && thread_count() > busy - 3; i++) usleep(50000);
        if (!round) assert_int_equal(thread_count(), busy - 3);
    }
    crew_free(crew);
}

typedef struct Probe {
    Task task;
    Crew *then_crew;
    struct Probe *then;
    int niceness;
    bool blocks_signals;
} Probe;

static void probe(Task *task) {
    Probe *self = (Probe *)task;
    sigset_t blocked;
    pthread_sigmask(SIG_BLOCK, NULL, &blocked);
    self->blocks_signals = sigismember(&blocked, SIGTERM) && !sigismember(&blocked, SIGSEGV);
    self->niceness = own_niceness();
    if (self->then) crew_give(self->then_crew, &self->then->task);
}

static void niceness_is_the_crews_and_not_the_givers(void **state UNUSED) {
    Crew *crews[] = {crew_new(1, 5), crew_new(1, 2), crew_new(1, 0)};
    Probe third = {{probe}}, second = {{probe}, crews[2], &third}, first = {{probe}, crews[1], &second};
    crew_give(crews[0], &first.task);
    for (size_t i = 0; i < COUNT_OF(crews); i++) crew_free(crews[i]);
    assert_int_equal(first.niceness, MIN(19, own_niceness() + 5));
    assert_int_equal(second.niceness, MIN(19, own_niceness() + 2));
    assert_int_equal(third.niceness, own_niceness());
    assert_true(first.blocks_signals && third.blocks_signals);
}

typedef struct {
    pthread_mutex_t lock;
    size_t told;
    atomic_size_t runs;
} Owner;

static void tell_owner(void *context) {
    Owner *owner = context;
    pthread_mutex_lock(&owner->lock);
    owner->told++;
    pthread_mutex_unlock(&owner->lock);
}

static void count_run(void *context) { ((Owner *)context)->runs++; }

static void errands_are_awaited_under_the_lock_that_their_ends_take(void **state UNUSED) {
    Owner owner = {PTHREAD_MUTEX_INITIALIZER};
    Scheduler *scheduler = scheduler_new(tell_owner, &owner);
    Errand errands[400];
    size_t before = thread_count();
    pthread_mutex_lock(&owner.lock);
    for (size_t i = 0; i < COUNT_OF(errands); i++) {
        errands[i] = (Errand){scheduler, count_run, &owner, .urgent = i % 2};
        errand_start(&errands[i]);
    }
    assert_in_range(thread_count(), 2, before + 12);
    for (size_t i = 0; i < COUNT_OF(errands); i++) errand_free(&errands[i]);
    assert_int_equal(owner.runs, 400);
    pthread_mutex_unlock(&owner.lock);
    scheduler_free(scheduler);
    assert_int_equal(owner.told, 400);
}

static void wait_for(void *semaphore) { sem_wait(semaphore); }
static void post(void *semaphore) { sem_post(semaphore); }
static void do_nothing(void *context UNUSED) {}

static void an_urgent_errand_passes_slow_ones_and_is_done_when_announced(void **state UNUSED) {
    sem_t gate, finished;
    sem_init(&gate, 0, 0);
    sem_init(&finished, 0, 0);
    Scheduler *scheduler = scheduler_new(post, &finished);
    Errand slow[40], urgent = {scheduler, do_nothing, .urgent = true};
    for (size_t i = 0; i < COUNT_OF(slow); i++) {
        slow[i] = (Errand){scheduler, wait_for, &gate};
        errand_start(&slow[i]);
    }
    errand_start(&urgent);
    sem_wait(&finished);
    assert_true(errand_is_done(&urgent));
    assert_false(errand_is_done(&slow[0]));
    for (size_t i = 0; i < COUNT_OF(slow); i++) sem_post(&gate);
    for (size_t i = 0; i < COUNT_OF(slow); i++) errand_free(&slow[i]);
    scheduler_free(scheduler);
}

typedef struct {
    Pool *pool;
    pthread_barrier_t barrier;
    int niceness[2];
    size_t inner_runs[2];
} Sharing;

static void count_as_worker_zero(void *runs, size_t index UNUSED, size_t worker) { *(size_t *)runs += worker == 0; }

static void use_the_same_pool(void *context, size_t index UNUSED, size_t worker) {
    Sharing *self = context;
    pthread_barrier_wait(&self->barrier);
    self->niceness[worker] = own_niceness();
    pool_run(self->pool, 10, count_as_worker_zero, &self->inner_runs[worker]);
}

static void a_pool_in_use_leaves_the_work_to_the_caller(void **state UNUSED) {
    Sharing sharing = {pool_new_nice(2, 3)};
    pthread_barrier_init(&sharing.barrier, NULL, 2);
    for (int round = 0; round < 2; round++) pool_run(sharing.pool, 2, use_the_same_pool, &sharing);
    pool_free(sharing.pool);
    assert_int_equal(sharing.inner_runs[0], 20);
    assert_int_equal(sharing.inner_runs[1], 20);
    assert_int_equal(sharing.niceness[0], own_niceness());
    assert_int_equal(sharing.niceness[1], MIN(19, own_niceness() + 3));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(idle_threads_leave_but_one),
        cmocka_unit_test(tasks_run_in_order_and_all_before_the_crew_ends),
        cmocka_unit_test(niceness_is_the_crews_and_not_the_givers),
        cmocka_unit_test(errands_are_awaited_under_the_lock_that_their_ends_take),
        cmocka_unit_test(an_urgent_errand_passes_slow_ones_and_is_done_when_announced),
        cmocka_unit_test(a_pool_in_use_leaves_the_work_to_the_caller),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

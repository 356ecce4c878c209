/* crew.h: threads that take tasks from one queue, first come first served. They start when there is work and no idle
 * thread, and all but the last leave when they have been idle for some seconds. */
#pragma once

#include "base/core.h"

typedef struct Crew Crew;

/* Part of a larger struct. The crew does not touch it once `run` is called, which may free it or give it again. */
typedef struct Task {
    void (*run)(struct Task *);
    struct Task *next;
} Task;

Crew *crew_new(size_t most_threads, int niceness); /* as for thread_start */
/* Any thread may give. Only if the system refuses the crew its very first thread does the task run here. */
void crew_give(Crew *crew, Task *task);
void crew_free(Crew *crew); /* runs what is queued, and what that gives, and then joins the threads */

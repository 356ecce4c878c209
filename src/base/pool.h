/* pool.h: the threads that share a step's work. The thread that gives the pool work takes part in it. */
#pragma once

#include "base/core.h"

typedef struct Pool Pool;

/* `worker` is below pool_size(), and no two tasks of one pool_run that run at once have the same one. */
typedef void (*PoolTask)(void *context, size_t index, size_t worker);

Pool *pool_new(size_t size);                    /* threads start when there is first work for them */
Pool *pool_new_nice(size_t size, int niceness); /* as for thread_start */
size_t pool_size(const Pool *pool);
/* Runs task for each index below `count` and returns when all have ended. A task may wait for
 * an earlier one. With a NULL pool, or one that is in use, they all run here, as worker 0. */
void pool_run(Pool *pool, size_t count, PoolTask task, void *context);
void pool_free(Pool *pool);

/* thread.h: the one way to start a thread. */
#pragma once

#include <pthread.h>

#include "base/core.h"

/* The thread has an 8 MB stack and takes no signal but its own faults. It is nicer than the process by `niceness`, 0 or
 * more, whichever thread starts it. False if the system refuses. */
bool thread_start(pthread_t *thread, int niceness, void (*run)(void *context), void *context);

/* once.c: one lock serves all, since such work is rare and brief. */
#include "base/once.h"

#include <pthread.h>

bool succeed_once(bool *is_done, bool (*work)(Error *err), Error *err) {
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    pthread_mutex_lock(&lock);
    bool ok = *is_done = *is_done || work(err);
    pthread_mutex_unlock(&lock);
    return ok;
}

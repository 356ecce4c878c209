/* remote.c: waiting, for sinks in other systems. */
#include "connector/remote.h"

#include "base/clock.h"

enum { FIRST_WAIT_MICROS = 50 * MICROS_PER_MILLI, LONGEST_WAIT_MICROS = 10 * MICROS_PER_SECOND, MOST_DOUBLINGS = 16 };

bool trip_wait(const Trip *trip, struct pollfd *watched, int64_t micros, Error *err) {
    struct pollfd both[] = {{trip->cancel, POLLIN}, watched ? *watched : (struct pollfd){-1}};
    Timestamp until = micros == TIME_NEVER ? TIME_NEVER : clock_now() + micros;
    if (!clock_system()->wait(clock_system(), both, COUNT_OF(both), until, err)) return false;
    if (watched) watched->revents = both[1].revents;
    return !both[0].revents || error_set(err, ERR_CANCELLED, "the job is stopping");
}

int64_t backoff_micros(unsigned failures) {
    return MIN((int64_t)FIRST_WAIT_MICROS << MIN(failures - 1, MOST_DOUBLINGS), LONGEST_WAIT_MICROS);
}

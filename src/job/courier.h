/* courier.h: the thread that takes a job's output to a sink in another system (connector/remote.h). It holds a few MB,
 * and the rest waits in the job's store. One thread at a time calls these. */
#pragma once

#include "connector/remote.h"

typedef struct Courier Courier;

/* Records are numbered from `start`. The store has those before `end`, so a target that claims more is not this job's.
 * `forgotten` is where an earlier run finished and let the target's position go, or 0. `was_claimed` is
 * whether an earlier run noted that the target had stored a position that expires. */
Courier *courier_start(Sink *sink, int64_t start, int64_t end, int64_t forgotten, bool was_claimed, Error *err);
/* Cuts short what it is doing. With `forgets` it has delivered all, for good. Its last news can still be taken. */
void courier_stop(Courier *courier, bool forgets);
void courier_free(Courier *courier); /* stops it if need be */

bool courier_has_room(Courier *courier);
void courier_give(Courier *courier, Str record); /* copied */
int courier_descriptor(const Courier *courier);  /* readable when there is news */

typedef struct {
    int64_t delivered; /* the position before which all are */
    Error trouble;     /* if it has a code, why it is trying again */
    Timestamp troubled_since;
    Error failure; /* if it has a code, it has given up */
    bool has_connected;
} CourierNews;

/* Gives the rows before `delivered` that were diverted, and that no earlier call gave. Each is  row:sized  why:sized.
 */
Buf courier_take_news(Courier *courier, CourierNews *news);

/* remote.h: a sink in another system. Its job gives a *courier*, a thread of its own, the records of its output that
 * are synced. Each is what some calls of `encode` gave, and has a position: its number from 0, the same in every run.
 * The courier calls the functions here, tries again for as long as they fail with ERR_IO, and waits longer each time.
 * Any other error fails the job. Nothing is given up until it has been delivered or diverted. */
#pragma once

#include <poll.h>

#include "connector/connector.h"

/* What the courier offers to the function that it has called. */
typedef struct Trip Trip;
struct Trip {
    int cancel; /* readable once the job is stopping. A function must then fail soon, in any way */
    /* For a sink that tries again by itself. The trouble is shown until it is called with NULL. */
    void (*report)(Trip *trip, const Error *trouble);
    /* Lists a row among the rejected. That takes effect if the delivery succeeds, or at the next `settle`. A
     * crash after a target has stored its position loses the entry, so such a sink should fail rather than divert. */
    void (*divert)(Trip *trip, Str row, const char *why);

    /* For a sink that has many rows under way, so that a slow one need not hold up the next delivery's. */
    int more;                              /* readable when `next` is worth calling after it has given none */
    bool (*next)(Trip *trip, Str *record); /* adds the following record to this delivery, if there is one yet */
    /* The records before `position` are done with, whatever becomes of the others, and their bytes are gone. */
    void (*settle)(Trip *trip, int64_t position);

    int64_t stored; /* for `connect`: a target that stores its position has had this one, or 0 if it may have none */
    bool may_have_sent; /* for `connect`, where the position expires: rows may be there even if `stored` is 0 */
};

/* As poll, for one descriptor or -1, and for at most so many microseconds. ERR_CANCELLED if the job is stopping. */
bool trip_wait(const Trip *trip, struct pollfd *watched, int64_t micros, Error *err);
int64_t backoff_micros(unsigned failures); /* from 1: how long to wait before the next try */

enum { POSITION_UNKNOWN = -1 };

struct RemoteType {
    /* At the start, and after any failure. A target that stores the position with the rows gives that of the first
     * record that it lacks, and so gets each exactly once; it must also shut out any earlier run that is still at work.
     * Others leave it unknown, as does one that has had no record yet. */
    bool (*connect)(Sink *sink, Trip *trip, int64_t *position, Error *err);
    /* At least one, in order, and a few MB at most unless one is larger. */
    bool (*deliver)(Sink *sink, Trip *trip, const Str records[], size_t count, int64_t first, Error *err);
    /* The job has finished for good, so the stored position may go. Nobody minds if it fails. It may be NULL. */
    void (*forget)(Sink *sink, Trip *trip);
    /* Unless 0, the position expires. Every `connect` then stores it, even a 0, and is called again after so long with
     * nothing to deliver. */
    int64_t renew_micros;
};

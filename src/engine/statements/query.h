/* query.h: a statement that reads input which ends: a SELECT, whose rows go to the client, or an INSERT, whose rows the
 * session then holds. It is a job like any other, and has a thread of its own unless it reads nothing. */
#pragma once

#include "engine/jobs/tap.h"
#include "engine/statements/session_parts.h"
#include "job/job.h"

Run *query_start(Session *session, Binding *binding, const Plan *plan, Error *err); /* takes the binding */

/* Work that reads a plan's tables as a query does, but makes rows of its own. */
typedef struct Inquiry Inquiry;
struct Inquiry {
    const Type *row;
    /* These three are for the loop's thread, and have the hub's lock. The first is called until it is done. */
    RunState (*await)(Inquiry *inquiry, Run *run, Error *err);
    bool (*aim)(Inquiry *inquiry, Taps *taps, Error *err); /* which are set to read all that is there */
    void (*close)(Inquiry *inquiry);
    bool (*answer)(Inquiry *inquiry, Arena *arena, const JobConfig *config, Batch *rows, Error *err);
};

Run *query_inquire(Session *session, Binding *binding, const Plan *plan, Inquiry *inquiry, Error *err);

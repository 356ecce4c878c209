/* cut.h: one moment in several feeds, as if every job were instant. Tables are marked where they now end. Each job that
 * writes a feed of the cut reads up to its inputs' marks and no further, and what it has then written is that feed's
 * mark. So views of one table are seen at the same commit of it, and a cut reflects every commit made before it.
 * All of this needs the hub's lock. */
#pragma once

#include "engine/parts.h"

typedef struct {
    Feed *feed;
    size_t awaited; /* jobs that have yet to pass; the rest is set when none has */
    Positions ends;
    Version *version; /* a view's rows, if they were asked for and it has any */
    bool wants_rows;
    uint64_t commit; /* that must be synced before it is shown */
} Mark;

typedef struct {
    size_t holders;
    Hub *hub;
    uint64_t commit;    /* the last before it */
    bool wants_figures; /* jobs bring their summaries up to date as they pass */
    Buf marks;
    Buf waiters; /* Waiter *: alerted as marks are set */
} Cut;

Cut *cut_new(Hub *hub, Waiter *waiter);                           /* which may be NULL */
void cut_add(Cut *cut, Feed *feed, bool wants_rows);              /* with all that it is made from */
void cut_add_as_it_stands(Cut *cut, Feed *feed, bool wants_rows); /* however far behind it is */
void cut_release(Cut *cut, Waiter *waiter);                       /* the one that it was given, if any */

const Mark *cut_mark_of(const Cut *cut, const Feed *feed); /* or NULL */
bool cut_is_complete(const Cut *cut);

/* For jobs. One that is asked to pass holds the cut until it has. */
void cut_hold(Cut *cut, Waiter *waiter);
void cut_pass(Cut *cut, Feed *written);

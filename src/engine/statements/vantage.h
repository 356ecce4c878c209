/* vantage.h: the moment at which a session reads. It sees its own commits, and several feeds at a common one, however
 * long that takes. A single feed is given only a short time to reflect the commits of others, and is then read as it
 * stands. All of this needs the hub's lock, and a zeroed Vantage is closed. */
#pragma once

#include "engine/jobs/cut.h"
#include "engine/statements/session_parts.h"

typedef struct {
    Run *run;
    Cut *cut;
    Feed *const *feeds;
    size_t feed_count;
    bool pins_rows;        /* into the marks of views */
    Feed *held;            /* a table whose rows from this session are behind an open transaction; it waits for them */
    Timestamp gives_up_at; /* on the cut, for the feeds as they stand */
} Vantage;

bool session_may_read_at_once(Session *session, Feed *feed);
void vantage_open(Vantage *vantage, Run *run, Feed *const feeds[], size_t count, bool pins_rows);
void vantage_open_on_jobs(Vantage *vantage, Run *run); /* a short wait for all that are running; it marks no feed */
/* RUN_DONE once each feed has a mark, a view has rows, and they are synced. */
RunState vantage_reach(Vantage *vantage, Error *err);
void vantage_close(Vantage *vantage);

/* Without the lock: tells the session of what keeps the feed from being current. */
void vantage_give_notices(const Session *session, const Feed *feed, bool of_windows);

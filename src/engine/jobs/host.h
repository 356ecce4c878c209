/* host.h: opens the sources and sinks of the tables that the server holds itself, for a job or a query. What the sinks
 * are written is staged, and the owner commits it. */
#pragma once

#include "engine/jobs/tap.h"
#include "engine/storage/records.h"

typedef struct {
    StandIns stand_ins;
    Taps taps;
    Staged staged;
    /* For a plan into a view. */
    Feed *view;
    const Shape *shape;
    unsigned view_topics; /* ViewTopics */
} Host;

Host host_new(Taps taps);
Sink *host_list_sink(Host *host, Arena *arena, Feed *list); /* for lines of JSON */

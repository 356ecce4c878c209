/* inlet.h: a table's 'subjects'. The messages on amq.topic that match are stored in its topic, in the same commit as in
 * any queues. The catalog says which tables have one, so the router does not store that. */
#pragma once

#include "broker/router/exchange.h"

struct TableInlet {
    Destination destination; /* its name is the topic's */
    Topic *topic;
    Buf records;     /* LogRecord, for the open batch */
    bool holds_back; /* its table is past its 'max-lag' */
    LIST_ENTRY(TableInlet) link;
};

/* Replaces the topic's filters, which must be valid. With none, it has no inlet. */
void router_set_inlet(Router *router, Topic *topic, const Str filters[], size_t count);
/* Messages of this origin pass by the topic's own inlet, so that a table may publish to subjects that it stores. */
Str inlet_origin(Arena *arena, Str topic);

/* dispatcher.h: keeps several requests under way, those of one key in order and one at a time. Only the courier's
 * thread uses it between `new` and `free`. */
#pragma once

#include "connector/http/endpoint.h"
#include "connector/remote.h"

typedef struct Dispatcher Dispatcher;

/* It borrows both. `width` is how many rows may be under way; with 1, all go in order. */
Dispatcher *dispatcher_new(const Endpoint *endpoint, Str identity, size_t width, Error *err);
/* As RemoteType's `deliver`. It tries again by itself, and takes further records while it has any left. */
bool dispatcher_deliver(Dispatcher *self, Trip *trip, const Str records[], size_t count, int64_t first, Error *err);
void dispatcher_free(Dispatcher *self);

/* retained.h: the last message of each subject that was published with `is_retained`. They are values of the log, and
 * so are held in memory too. */
#pragma once

#include "broker/router/router.h"

enum { MOST_RETAINED_BYTES = 256 << 20 };

/* Calls `found` for each whose subject matches and that has not expired. That may put it in a queue. */
void retained_find(Router *router, Str filter, void (*found)(void *context, const Message *message), void *context);

/* router_run.h: a statement that changes queues, exchanges or bindings. It is a client of the router, takes effect at
 * once, whatever the transaction, and is done when the router's receipt is. */
#pragma once

#include "engine/statements/session_parts.h"

Run *router_run_start(Session *session, Str sql);

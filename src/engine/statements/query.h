/* query.h: a statement that reads input which ends: a SELECT, whose rows go to the client, or an INSERT, whose rows the
 * session then holds. It is a job like any other, and has a thread of its own unless it reads nothing. */
#pragma once

#include "engine/statements/session_parts.h"

Run *query_start(Session *session, Binding *binding, const Plan *plan, Error *err); /* takes the binding */

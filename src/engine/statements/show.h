/* show.h: SHOW and DESCRIBE, which are queries of the system tables. */
#pragma once

#include "engine/statements/session_parts.h"

bool is_show(const Statement *statement);
Str show_as_query(Session *session, Binding *binding, Error *err); /* in the binding's arena; empty on failure */

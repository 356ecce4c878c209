/* unseen.h: rows that a session has stored behind a Kafka producer's open transaction. Nobody sees them until that
 * ends, and since the session must see its own writes, its queries wait for them. */
#pragma once

#include "engine/statements/session_parts.h"

/* These two need the hub's lock. */
void unseen_note(Session *session, const Staged *rows); /* once they are committed */
/* A table that has such rows, and from which one of the feeds stems; or NULL. Its followers are alerted of a change. */
Feed *unseen_find(Session *session, Feed *const feeds[], size_t count);

void unseen_free(Session *session);

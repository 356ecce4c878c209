/* insertion.h: INSERT … VALUES of nothing but parameters, which a driver runs by the thousand. It goes straight to a
 * loader, with the casts that planning it would give. */
#pragma once

#include "engine/statements/session_parts.h"

typedef struct Insertion Insertion;

/* For a statement that has been planned. NULL if it is no such thing. It is good until the catalog or the session's
 * settings change. */
Insertion *insertion_match(Session *session, const Statement *statement);
void insertion_free(Insertion *insertion);
/* NULL, with nothing inserted, if a value does not fit. Planning the statement then says why, and where. */
Run *insertion_start(Session *session, Insertion *insertion, const Column parameters[]);

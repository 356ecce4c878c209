/* lookup.h: SELECT columns FROM view WHERE its whole key = values, answered without a plan or a job. It takes only what
 * needs no conversion; the engine gives the same rows for the rest, by way of the same index. */
#pragma once

#include "engine/statements/session_parts.h"

typedef struct Lookup Lookup;

/* NULL if the statement is no such thing, or the user may not run it.
 * `types` has an item for each parameter, and those that are NULL are filled in. */
const Lookup *lookup_match(Session *session, Arena *arena, const Statement *statement, const Type *types[]);
bool lookup_still_holds(const Session *session, const Lookup *lookup); /* ask after any change to the catalog */
const Type *lookup_row(const Lookup *lookup);
Run *lookup_start(Session *session, const Lookup *lookup, const Column parameters[], Error *err);

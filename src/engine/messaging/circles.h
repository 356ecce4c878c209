/* circles.h: keeps a row from leading to itself for ever by way of 'publish' and 'subjects'. Each of these is false if
 * it would. They are for the loop's thread. */
#pragma once

#include "engine/parts.h"
#include "plan/plan.h"

/* `plan` is its job's, or NULL. */
bool circles_spare_definition(const Database *database, const Definition *definition, const Plan *plan, Error *err);
/* `table` has 'subjects' that match a dead letter of one of `publisher`'s rows. */
bool circles_spare_dead_letter(const Database *database, const Object *table, const Object *publisher);

/* crossing_check.h: what a statement must pass before it is stored with 'subjects' or 'publish'. */
#pragma once

#include "engine/catalog/binding.h"

/* Its options, and the user's rights on their subjects. `settings` are the statement's own. */
bool crossing_check_table(Binding *binding, const Settings *settings, const CatalogEntry *table, Error *err);
bool crossing_check_view(Binding *binding, const Settings *settings, const Plan *plan, Error *err);

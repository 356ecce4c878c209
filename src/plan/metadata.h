/* metadata.h: the METADATA columns of a table: facts about a row that are not in its record. */
#pragma once

#include "plan/planning.h"

/* Gives source->read a field for each such column, and `values` an expression for each field, of its declared type. */
bool metadata_bind(Planning *planning, const AstTableDefinition *definition, PlanSource *source, Expr ***values,
                   Error *err);
/* Adds whichever of _partition and _offset `sql` may name, as columns that * leaves out. */
void metadata_offer_place(Arena *arena, AstTableDefinition *definition, Str sql);

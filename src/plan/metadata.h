/* metadata.h: the METADATA columns of a table: facts about a row that are not in its record. */
#pragma once

#include "plan/planning.h"

/* Gives source->read a field for each such column, and `values` an expression for each field, of its declared type. */
bool metadata_bind(Planning *planning, const AstTableDefinition *definition, PlanSource *source, Expr ***values,
                   Error *err);
/* The source's event time, which it has, is when its rows came. */
bool metadata_time_is_arrival(const PlanSource *source);
/* What a column of the declared type is cast from, or to when it is written. */
const Type *metadata_type(Arena *arena, MetadataKind kind, const Type *declared);
/* The table as it is written, with the metadata columns that take a value after its stored ones; or NULL. `order` lists
 * all of those as they were declared. */
const PlanTable *metadata_make_sink(Arena *arena, const AstTableDefinition *definition, const PlanTable *table,
                                    size_t **order, Error *err);
/* Adds whichever of _partition and _offset `sql` may name, as columns that * leaves out. */
void metadata_offer_place(Arena *arena, AstTableDefinition *definition, Str sql);

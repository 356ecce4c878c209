/* relations.h: the columns of tables and views, for those who describe them. */
#pragma once

#include "engine/statements/session_parts.h"

/* A view that can no longer be planned has no columns. */
RelationInfo relation_describe(Database *database, Arena *arena, const Object *object);
RelationInfos relations_list(Database *database, const Principal *who, Arena *arena, bool with_columns);

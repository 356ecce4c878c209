/* alter_table.h: ALTER TABLE, as a change of a definition under which the rows already stored read as before. */
#pragma once

#include "sql/ast.h"

enum { ALTER_MAX_ALTERATIONS = 1000 };

/* Replaces *definition and *settings by altered copies, and on failure leaves them alone. The caller then checks the
 * result as it would a new table. */
bool table_alter(Arena *arena, const Statement *alter, AstTableDefinition *definition, Settings *settings, Error *err);
/* Whether each value stored as `from` can be read as `to`, and is then the same. */
bool type_widens(const Type *from, const Type *to);

/* stored_table.h: a table in the catalog is the SQL that would make it. */
#pragma once

#include "sql/ast.h"

Statement *table_parse_stored(Arena *arena, Str sql);
Str table_sql(Arena *arena, Str name, const AstTableDefinition *columns, const Settings *settings);
/* A job's copy of a table, with those options of its current SQL that leave the job's results so far as they are. */
Str table_with_free_options(Arena *arena, Str frozen, Str current_sql);

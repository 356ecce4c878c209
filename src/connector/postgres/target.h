/* target.h: the table that a PostgreSQL sink writes, as the server's catalog has it, and the statements that do so.
 * Every name in them is one that the server gave and quoted. */
#pragma once

#include "connector/postgres/changes.h"
#include "connector/postgres/dialog.h"

/* A part of a name: as PostgreSQL would read it, and as it was written. */
typedef struct {
    const char *folded, *written;
} NamePart;

typedef struct {
    NamePart schema, table; /* the first has NULLs if it was left out */
    Str text;
} TargetName;

bool target_name_read(Arena *arena, const Setting *setting, TargetName *out, Error *err);

typedef struct {
    const char *oid, *schema, *name; /* the last includes the schema */
    const char *types;               /* of its columns, as `target_types_sql` gives them for the oid */
    const char *write_sql;           /* takes a text[] for each column */
    const char *delete_sql;          /* takes one for each of the key's; NULL without a key */
} Target;

extern const char target_types_sql[];

/* Also checks that the server would take the statements. */
bool target_find(Dialog *dialog, Arena *arena, const TargetName *name, const ChangeShape *shape, Target *out,
                 Error *err);
bool table_is_logged(Dialog *dialog, const char *table, Error *err); /* its name is quoted */
void target_queue(Dialog *dialog, Arena *scratch, const Target *target, const ChangeShape *shape, Changes changes);

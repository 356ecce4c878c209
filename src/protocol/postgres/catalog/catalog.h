/* catalog.h: what PostgreSQL's clients ask about the server. The engine answers all of it: this supplies the tables of
 * pg_catalog and information_schema, the functions that go with them, and weir's words for phrases that it lacks. */
#pragma once

#include "protocol/postgres/settings.h"

/* The connection that asks. */
typedef struct {
    Session *session;
    const PgSettings *settings;
    int32_t pid; /* as in BackendKeyData */
} PgAsker;

/* Call it on each statement before prepared_new. It gives `sql` itself, without allocating for one that names nothing
 * of the catalog, or else a query in weir's dialect with the same parameters, columns and meaning. */
Str pg_catalog_translate(Arena *arena, Str sql);
/* Call it if prepared_new fails on a translation, whose text the client has never seen. */
void pg_catalog_explain(Error *err);

/* For SessionConfig.table and SessionConfig.rewrite. */
bool pg_catalog_table(const PgAsker *asker, Arena *arena, Str schema, Str name, Listing *out);
bool pg_catalog_rewrite(const PgAsker *asker, Arena *arena, Statement *statement, Error *err);

/* catalog.h: the tables and views that a script has declared. Start with catalog_new. */
#pragma once

#include "plan/name_index.h"
#include "plan/plan.h"
#include "sql/ast.h"

/* Expressions are kept as syntax and bound anew for each statement, under the settings of that moment. */
typedef struct {
    Str name;
    const PlanTable *table;        /* NULL for a view */
    AstTableDefinition definition; /* a table's, with its LIKE worked in */
    const AstQuery *query;         /* a view's, as are the next three */
    AstNames columns;
    PlanNode *planned; /* for statement number `planned_for`; NULL while that is under way */
    size_t planned_for;
} CatalogEntry;

/* A server's catalog, which stands in for the script's. */
typedef struct {
    void *context;
    /* It gives the same entry each time. `direct` is false for a name in a view's query. */
    CatalogEntry *(*get)(void *context, const AstNames *path, bool direct, bool to_write, Error *err);
} CatalogService;

typedef struct {
    CatalogService service;
    NameIndex names;
    CatalogEntry **entries; /* for each name; NULL once dropped */
    size_t count;
} Catalog;

static inline Catalog catalog_new(Arena *arena) { return (Catalog){.names = {.arena = arena}}; }

/* The last part of [[default_catalog.]default_database.]name. */
bool catalog_name(const AstNames *path, AstName *out, Error *err);
CatalogEntry *catalog_find(const Catalog *catalog, Str name); /* in exact case first, then in any */
bool catalog_refuse_missing(const Catalog *catalog, AstName name, Suggestion suggestion, Error *err);
CatalogEntry *catalog_get(const Catalog *catalog, const AstNames *path, bool to_write, Error *err);
CatalogEntry *catalog_entry_of(Arena *arena, const PlanTable *table); /* for one that has only stored columns */

/* For a CREATE: gives the name, and whether IF NOT EXISTS leaves nothing to do. Refuses a name that is taken. */
bool catalog_prepare(const Catalog *catalog, const Statement *create, AstName *name, bool *skip, Error *err);
void catalog_put(Catalog *catalog, CatalogEntry *entry);
bool catalog_drop(Catalog *catalog, const Statement *drop, Error *err);

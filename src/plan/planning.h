/* planning.h: the state of planning one statement, and the constructs, each of which has a file of its own.
 * A function that returns a node returns NULL on failure. */
#pragma once

#include "plan/bind.h"
#include "plan/catalog.h"
#include "plan/node.h"
#include "plan/planner.h"
#include "plan/settings.h"

typedef struct WithFrame WithFrame;
typedef struct ScanMemo ScanMemo;

typedef struct {
    Arena *arena;
    ExprContext context;
    const JobSettings *settings;
    Catalog *catalog;
    Routines *routines;
    TableService tables;
    bool show_changes;        /* a bare SELECT gives its changes, not its final table */
    bool is_recalled;         /* the statement is a CREATE TABLE that has been checked before */
    size_t statement;         /* its number, from 1 */
    const WithFrame *with;    /* the innermost WITH in sight */
    const AstHints *hints;    /* of the SELECT whose FROM is being planned */
    Correlation *correlation; /* of the innermost subquery in an expression that is being planned */
    size_t subquery_count, view_depth;
    ScanMemo *scans;
    size_t scan_count;
    size_t terms, depth; /* against the limits of size.h */
} Planning;

static inline Binder planning_binder(Planning *planning, const Scope *scope, const char *place) {
    return (Binder){.context = &planning->context,
                    .scope = scope,
                    .place = place,
                    .terms = &planning->terms,
                    .routines = planning->routines,
                    .correlation = planning->correlation};
}

/* What a FROM clause gives: rows, and the names of their columns. */
typedef struct {
    PlanNode *node;
    Scope scope;
} Relation;

/* query.c. The names of the result's columns are unique. */
PlanNode *plan_query(Planning *planning, const AstQuery *query, Error *err);
/* A WITH query, view or table. `hints` are for a table. */
PlanNode *plan_named(Planning *planning, const AstNames *path, const AstHints *hints, Error *err);
PlanNode *plan_renamed(Planning *planning, const AstQuery *query, const AstNames *aliases, Error *err);
PlanNode *plan_view(Planning *planning, CatalogEntry *view, Error *err);
/* `row` under the names of an alias list, if there is one. */
const Type *row_with_aliases(Arena *arena, const Type *row, const AstNames *aliases, Error *err);

/* select.c. It sees to the query's ORDER BY and LIMIT too, which may use columns that it does not give. */
PlanNode *plan_select(Planning *planning, const AstQuery *query, Error *err);

/* values.c. With `target`, a ROW, each value is cast as for storing in that column. */
PlanNode *plan_values(Planning *planning, const AstQuery *query, const Type *target, Error *err);

/* trigger.c. Puts the query's EMIT and ALLOW LATENESS, if it has them, over its plan. */
PlanNode *plan_trigger(Planning *planning, const AstTrigger *ast, PlanNode *input, Error *err);

/* combination.c: UNION, INTERSECT and EXCEPT. */
PlanNode *plan_combination(Planning *planning, const AstQuery *query, Error *err);

/* from.c */
bool plan_from(Planning *planning, const AstTable *table, Relation *out, Error *err);
/* Names the columns that begin at `first`, by the table's aliases or else by `name` and `row`. */
bool relation_name(Planning *planning, Relation *relation, const AstTable *table, Str name, const Type *row,
                   size_t first, Error *err);

/* unnest.c. Both extend `relation`. */
bool plan_unnest(Planning *planning, const AstTable *unnest, bool keep_empty, Relation *relation, Error *err);
bool plan_join_unnest(Planning *planning, const AstTable *join, Relation *relation, Error *err);

/* window_function.c */
bool plan_table_function(Planning *planning, const AstTable *call, Relation *out, Error *err);

/* scan.c */
PlanNode *plan_table_scan(Planning *planning, const CatalogEntry *entry, const AstHints *hints, Span position,
                          Error *err);
PlanNode *plan_file_scan(Planning *planning, AstName path, const AstHints *hints, Error *err);
const PlanTable *table_with_hints(Planning *planning, const PlanTable *table, const AstHints *hints, Error *err);

/* create_table.c. The entry is checked, but not yet in the catalog. `row` is that of its AS query, or NULL. */
CatalogEntry *plan_table_entry(Planning *planning, const Statement *create, AstName name, const Type *row, Error *err);

/* table_like.c. Works the table that `definition` is LIKE into it and into `settings`. */
bool table_inherit(Planning *planning, AstTableDefinition *definition, Settings *settings, Error *err);

/* insert.c. Sets the plan's root, sink and overwrite. */
bool plan_insert(Planning *planning, const Statement *insert, Plan *plan, Error *err);

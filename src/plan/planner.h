/* planner.h: takes a script's statements one by one, remembers what they declare, and plans its queries.
 * Everything that it makes lives in the arena that it was given, and the statements must last as long. */
#pragma once

#include "plan/catalog.h"
#include "plan/plan.h"
#include "sql/ast.h"

typedef struct Planner Planner;

/* What the planner needs from the connectors; the engine supplies it. */
typedef struct {
    void *context;
    /* Checks a declared table's options and sets `bounded`. */
    bool (*check_table)(void *context, PlanTable *table, Error *err);
    /* For FROM 'path': sets `stored` and `bounded`, and adds to `settings`, which holds the query's OPTIONS hint. */
    bool (*infer_table)(void *context, Str path, PlanTable *table, Error *err);
} TableService;

typedef struct {
    const Plan *plan; /* NULL for a statement that only declares or sets something */
    bool explain;     /* EXPLAIN …: print the plan, do not run it */
} Planned;

Planner *planner_new(Arena *arena, TableService tables);
void planner_show_changes(Planner *planner); /* a bare SELECT then gives its changes, not its final table */
/* Of a statement set it takes each INSERT by itself. */
bool planner_take(Planner *planner, const Statement *statement, Planned *out, Error *err);
/* Makes one job, which reads each table once, of plans from planner_take that have the same zone. */
const Plan *planner_combine(Planner *planner, const Plan *const plans[], size_t count, Error *err);

/* For a server, which keeps the catalog itself and gives each statement a planner. */
void planner_use_catalog(Planner *planner, CatalogService service);
/* Checks a CREATE TABLE, and does not run its AS query. */
CatalogEntry *planner_define_table(Planner *planner, const Statement *create, Error *err);
CatalogEntry *planner_recall_table(Planner *planner, const Statement *create, Error *err); /* one that passed that */
bool planner_inherit(Planner *planner, Statement *create, Error *err);                     /* works its LIKE into it */
const Type *planner_view_row(Planner *planner, const Statement *create, Error *err);
/* Plans a CREATE MATERIALIZED VIEW into `sink`, whose `stored` and `view` it sets. */
const Plan *planner_materialize(Planner *planner, const Statement *create, PlanTable *sink, Error *err);

/* Parses and binds one expression that reads no column. */
Expr *plan_expression(const ExprContext *context, Str sql, Error *err);

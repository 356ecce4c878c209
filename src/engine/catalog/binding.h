/* binding.h: one statement's planner, and all that the statement names. It parses the definitions that it needs into
 * its own arena, so a plan shares nothing with the catalog, and outlasts any change to that. Only the loop's thread
 * plans. Any one thread may then run the plan, and free it. */
#pragma once

#include "engine/catalog/outside.h"
#include "plan/planner.h"

/* A table's `home` points to one of these. */
typedef struct {
    ObjectUse use;
    CatalogEntry *entry; /* NULL for a function or macro */
    Feed *feed;          /* held, as is the next; NULL if it has none */
    Shape *shape;
    Batch *listed; /* the rows of a table that was made for this statement */
} Reference;

typedef struct {
    Arena arena;
    Database *database;
    Planner *planner;
    Statement *statement;
    Str sql; /* that its positions are in */

    /* Set these before planning. A lasting job has only `frozen`, and a session's statement only the other two. */
    const Definition *frozen;
    const Principal *who;
    const SessionConfig *protocol;
    bool live;           /* topics and views are read as they go on, and not as they stand */
    bool only_describes; /* listings have no rows */
    bool lasting;        /* the statement is to be stored, so cannot name what is made just for it */

    Reference **references;
    size_t reference_count;
    Secret *secrets;
    size_t secret_count;
    bool has_listing;          /* so its plan is out of date at once */
    bool reads_jobs;           /* it reads one of weir's own tables that tell of jobs' progress */
    const ObjectUse *defining; /* the stored table that is being checked */
} Binding;

/* `settings` are those that SET has given. */
Binding *binding_new(Database *database, const Settings *settings);
Binding *binding_new_frozen(Database *database, const Definition *frozen); /* which must last until it is planned */
void binding_free(Binding *binding);

bool binding_parse(Binding *binding, Str sql, Error *err); /* copies one statement, and declares the routines in it */
Reference *binding_refer(Binding *binding, const AstNames *path, Right right, Error *err);
Reference *binding_refer_to(Binding *binding, const Definition *object, Error *err); /* whatever the user's rights */
void binding_list_again(Binding *binding); /* brings the rows of weir's own listings up to date */
void binding_copy_uses(Binding *binding, Definition *into);
/* Makes an error fit to show, for one that planning or running has met. It returns false. */
bool binding_tidy_error(const Binding *binding, Error *err);

/* These plan the statement. The first takes a query or an INSERT of any kind, and the second a materialized view. */
const Plan *binding_plan(Binding *binding, Error *err);
const Plan *binding_plan_view(Binding *binding, Error *err);

static inline Reference *reference_of(const PlanTable *table) { return table->home; }

/* rebuild.h: replaces a materialized view's job. A shadow of it reads the history beside the running one. Both then
 * stop at one cut, and a single commit changes the catalog and gives readers the difference between their rows. Until
 * that commit nothing has changed, even after a crash. For the loop's thread. */
#pragma once

#include "engine/jobs/view_options.h"

/* All of it is copied. */
typedef struct {
    Definition *definition;
    const Plan *plan;
    const Settings *options; /* NULL when the view is rebuilt only because one that it reads was */
    bool only_proposes;      /* EXPLAIN CHANGES */
    const Principal *who;
    Setting note; /* if it has a key: a value for the log, in the same commit */
} Replacement;

/* No other may be under way. Release it when its outcome is no longer wanted. */
Rebuild *rebuild_start(Database *database, const Object *view, const Replacement *replacement, Error *err);
bool rebuild_cancel(Rebuild *rebuild); /* false if it is past undoing */
void rebuild_release(Rebuild *rebuild);

typedef struct {
    const Error *failure; /* or NULL */
    uint64_t commit;      /* 0 if it only proposed */
    char sentence[128];
} RebuildOutcome;

bool rebuild_has_ended(const Rebuild *rebuild,
                       RebuildOutcome *out); /* the database's observers are alerted when it has */
Changes rebuild_take_proposed(Rebuild *rebuild, size_t most, Arena *arena); /* none once they are used up */
Runner *rebuild_shadow(const Rebuild *rebuild);                             /* or NULL, as the argument may be */

void rebuilds_watch(Database *database); /* from now on, views that are stale are rebuilt one after another */
bool rebuild_is_owed(const Database *database);

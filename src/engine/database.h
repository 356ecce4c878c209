/* database.h: a data folder with its catalog, topics and running jobs. It knows no socket and no wire format.
 * One thread, the loop's, calls everything here and in session.h, and is never kept waiting by a long job or query. */
#pragma once

#include "auth/scram.h"
#include "base/clock.h"

typedef struct Database Database;

typedef struct {
    const char *folder; /* made if need be */
    const char *files;  /* the only folder whose files SQL may name; NULL for none */
    size_t threads;
    bool dormant; /* no job is started: for a command that only changes the users */
    void *context;
    void (*report)(void *context, const char *line); /* an event for the operator; any thread calls it */
} DatabaseConfig;

/* Returns once the catalog is read. Jobs recover in the background. */
Database *database_open(const DatabaseConfig *config, Error *err);
/* Every session must be closed. It stops the jobs, each with a snapshot, and frees all even on failure. */
bool database_close(Database *database, Error *err);

/* Does what is due: small steps, syncs, and calls to sessions' `ready`. Call it before each wait for events. Wait no
 * longer than until the time that it returns, which may be past or TIME_NEVER, or until the descriptor is readable. */
Timestamp database_tend(Database *database);
int database_descriptor(const Database *database);

/* Runs those statements of a start-up script that have not run before, as the operator, and waits for them. Call it
 * before any session is open. */
bool database_run_script(Database *database, Str sql, Error *err);

bool database_has_users(Database *database);
bool database_has_user(Database *database, Str user);
Credential database_credential(Database *database, Str user); /* a decoy if there is no such user */

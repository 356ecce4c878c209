/* parts.h: what the files of a server's engine share. All but the hub is the loop's thread's alone. */
#pragma once

#include <sys/queue.h>

#include "auth/users.h"
#include "broker/broker.h"
#include "engine/catalog/directory.h"
#include "engine/session.h"

/* weir's own topics, which are read as tables. */
typedef enum { LIST_LATE, LIST_REJECTED, LIST_AUDIT, LIST_COUNT } OwnList;

typedef struct Rebuild Rebuild;

struct Database {
    Hub hub;
    Broker broker;
    DatabaseConfig config;
    Arena arena;
    const char *files; /* config.files, without links */
    uint64_t identity, next_id;
    char secret[32]; /* for the decoys of users who do not exist */
    Directory directory;
    Directory own; /* the tables over `lists` */
    struct {
        Arena arena;
        RelationInfos all;
        uint64_t edition;
    } described; /* for session_relations, of which one command of psql makes dozens of calls */
    Feed *lists[LIST_COUNT];
    Users users;
    LIST_HEAD(, Principal) principals; /* of the open sessions */
    uint64_t last_insert;              /* the last commit in which a client stored rows */
    uint64_t last_amendment;           /* likewise, that changed the catalog or a topic */
    size_t runner_count;               /* under the hub's lock */
    size_t query_count;                /* of those that have a thread */
    size_t orphan_count;               /* of runs and indexers that were freed while a thread worked for them */
    Rebuild *rebuild;                  /* one at a time is under way */
    bool switching;                    /* it is committing its change, and no other may be made */
    Waiter rebuilder;                  /* starts the next that is owed */
    Buf waking;                        /* Runner *: sleepers that wait to be planned again */
    Waiter waker;                      /* plans the first of those */
    Waiter sweeper;
    Task sweeping;
    bool sweeps;   /* under the lock: one of those two is pending */
    Buf observers; /* Waiter *, under the lock: alerted when a job's or that rebuild's state changes */
    bool closing, has_reported_failure;
};

static inline void database_alert_observers(Database *database) { hub_alert_all(&database->hub, &database->observers); }

PRINTF_LIKE(2, 3) void database_report(const Database *database, const char *format, ...); /* on any thread */

/* With the lock. Memory has been freed, which is given back to the system in a while. */
void database_note_garbage(Database *database);
void database_wait(Database *database, Timestamp until); /* as a server would, between calls to database_tend */

/* Who runs a statement. */
typedef struct Principal {
    LoginKind login;
    Str user, address;
    bool is_founder; /* it came in when there were no users, and made the first */
    bool is_dropped; /* its user is gone, and a later one of that name is somebody else */
    LIST_ENTRY(Principal) link;
} Principal;

const User *principal_user(const Database *database, const Principal *who); /* NULL unless it logged in as one */
void principals_note_dropped(Database *database);                           /* after the users have changed */

/* `owner` may be empty. An owner has every right. */
bool principal_may(const Database *database, const Principal *who, Right right, Str name, Str owner);
bool principal_is_administrator(const Database *database, const Principal *who);
bool principal_sees(const Database *database, const Principal *who, const Definition *object); /* has any right */
/* These refuse with ERR_DENIED. `deed` completes "only an administrator may …". */
bool require_right(const Database *database, const Principal *who, Right right, Str name, Str owner, Span position,
                   Error *err);
bool require_administrator(const Database *database, const Principal *who, const char *deed, Span position, Error *err);

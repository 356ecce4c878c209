/* broker.h: what messaging clients share beside the topics themselves. It knows no wire format and no SQL.
 * Only the loop's thread uses this folder. */
#pragma once

#include "log/hub.h"

typedef struct Groups Groups;
typedef struct Router Router;
typedef struct Transactions Transactions;

typedef struct {
    Hub *hub;
    uint64_t identity; /* of the data folder */
    void *context;
    void (*appended)(void *context, Topic *topic, uint64_t commit); /* with the lock: so that SQL reads on */
    bool (*has_table)(void *context, const Topic *topic);           /* with the lock */
    /* With the lock: whether its table is past its 'max-lag'. If so, the waiter is alerted when that may have changed.
     */
    bool (*holds_back)(void *context, const Topic *topic, Waiter *waiter);
    void (*report)(void *context, const char *line); /* for the operator */
    /* Whether its table stores a dead letter that nobody rejected, of a row that the named table or view published. */
    bool (*takes_dead_letter)(void *context, const Topic *topic, Str publisher);

    Arena fetched; /* the batches of one reply. It is kept, since new memory for each costs as much as reading them */

    Groups *groups;
    Transactions *transactions;
    Router *router;
} Broker;

/* Without the lock. The members before `fetched` must be set. Call broker_close even if broker_open fails. */
bool broker_open(Broker *broker, Error *err);
void broker_close(Broker *broker);
bool broker_check(Log *log, Error *err); /* reads what it stores as broker_open would, and changes nothing */

/* With the lock, after a commit that appended to the topic. */
void broker_note_append(Broker *broker, Topic *topic, uint64_t commit);

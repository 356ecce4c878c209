/* transaction_store.h: each transactional id and its latest transaction, as values of the log. Nothing is held beside
 * those, so a failed commit leaves nothing to undo. All of this needs the hub's lock, and the strings that it gives are
 * good until the next commit. */
#pragma once

#include "log/log.h"

typedef enum { TRANSACTION_NONE, TRANSACTION_OPEN, TRANSACTION_COMMITTED, TRANSACTION_ABORTED } TransactionState;

typedef struct {
    Str name;
    Producer producer;
    Producer former; /* who may ask to go on as `producer`; NO_PRODUCER once another has taken the name */
    TransactionState state;
    int32_t timeout_ms;
    Timestamp began; /* if it has had one */
    Timestamp due;   /* when an open one is aborted, or else the name is forgotten; 0 if it is not stored */
} Transactor;

bool transactor_find(const Log *log, Str name, Transactor *out);
bool transactor_after(const Log *log, Str name, Transactor *out); /* in the order of names, from an empty one */
bool transactor_first_due(const Log *log, Transactor *out);
void transactor_put(LogWrite *write, Transactor *transactor, Timestamp due); /* and sets its `due` */
void transactor_remove(LogWrite *write, const Transactor *transactor);
bool transactors_check(const Log *log, Error *err); /* all that are stored */

/* What has been added to a producer's open transaction. */
typedef struct {
    Str name; /* of a topic, or of a group */
    int32_t partition;
} Participant;
enum { PARTICIPANT_GROUP = -1 }; /* in place of a partition */

typedef struct {
    Participant *items; /* a topic's are together, and in order */
    size_t count;
} Participants;

bool participant_is_added(const Log *log, int64_t producer, Participant participant);
void participant_put(LogWrite *write, int64_t producer, Participant participant, bool is_added);
Participants participants_of(const Log *log, int64_t producer, Arena *arena);

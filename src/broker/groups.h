/* groups.h: all the consumer groups, with their timers and their storage. A group lasts while it has members or
 * offsets. These functions commit what they change, and whoever tells a client of that waits for its sync.
 * All but the first two need the hub's lock. */
#pragma once

#include "broker/broker.h"
#include "broker/group.h"

enum { MOST_GROUPS = 100000 };
#define OFFSET_RETENTION (7 * MICROS_PER_DAY)

bool groups_open(Broker *broker, Error *err);
void groups_resume(Broker *broker); /* after that, which writes nothing */
void groups_close(Broker *broker);

/* What these two give is good while the lock is held and no group is changed. */
const Group *group_named(const Broker *broker, Str name); /* or NULL */
/* In the order of names, which `name` is moved along. It starts as zeros; NULL at the end. */
const Group *groups_next(const Broker *broker, Str *name);

/* As in group.h. The first makes the group if need be, and the fresh id. */
void groups_join(Broker *broker, Str name, const Join *join, Answer *answer);
void groups_sync(Broker *broker, Str name, const Sync *sync, Answer *answer);
void groups_abandon(Broker *broker, Str name, Answer *answer);
GroupError groups_heartbeat(Broker *broker, Str name, Claimant who);
GroupError groups_leave(Broker *broker, Str name, Claimant who);
/* Whether the log has the group as it stands. An Answer may be passed on only then. */
bool groups_is_stored(Broker *broker, Str name);

/* Whether `who` may put offsets of the group now. For one outside any group, it makes the group if need be. */
GroupError groups_admit_commit(Broker *broker, Str name, Claimant who, bool is_transactional);
GroupError groups_delete(Broker *broker, Str name); /* with its offsets */

/* Removes the group's offsets that have expired, and the group if nothing is left. A timer does this for each.
 * Gives when to look again. */
Timestamp groups_expire(Broker *broker, Str name, Timestamp now);

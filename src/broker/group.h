/* group.h: one consumer group under Kafka's classic protocol, as a state machine. It has no clock, log or socket, and
 * passes subscriptions and assignments on unread.
 *
 *     EMPTY --a join--> JOINING --all have joined--> ASSIGNING --the leader has assigned--> STABLE
 *                        |   ^                          |                                     |
 *     EMPTY <--all gone--'   '--------------------------'----a member comes, goes or changes--'
 *
 * Invariants: the generation rises each time that JOINING ends; the members share a protocol; every Answer is given
 * exactly once, unless it is abandoned; a group with members is due at some time. */
#pragma once

#include "base/calendar.h"
#include "base/list.h"

enum {
    MOST_MEMBERS = 2000,
    MOST_PROTOCOLS = 32,          /* of a member */
    MOST_GROUP_NAME_BYTES = 1000, /* and of an instance's */
    MOST_GROUP_BYTES = 32 << 20,  /* of its members' subscriptions together, and likewise of their assignments */
};
#define SHORTEST_SESSION (100 * MICROS_PER_MILLI)
#define LONGEST_SESSION MICROS_PER_DAY

typedef enum {
    GROUP_OK,
    GROUP_BAD_NAME,
    GROUP_BAD_TIMEOUT,
    GROUP_BAD_PROTOCOL,
    GROUP_TOO_MANY_BYTES,
    GROUP_TOO_MANY_MEMBERS,
    GROUP_TOO_MANY_GROUPS,
    GROUP_ID_REQUIRED, /* join again, with the id in the answer */
    GROUP_UNKNOWN_MEMBER,
    GROUP_FENCED, /* another has taken the place of this static member */
    GROUP_WRONG_GENERATION,
    GROUP_REBALANCING,
    GROUP_NOT_EMPTY,
    GROUP_NOT_FOUND,
    GROUP_NOT_STORED, /* the disk is full, or has failed */
} GroupError;

typedef enum { GROUP_EMPTY, GROUP_JOINING, GROUP_ASSIGNING, GROUP_STABLE } GroupState; /* stored */
Str group_state_name(GroupState state);                                                /* Kafka's */

/* A way to assign, and the member's subscription under it. */
typedef struct {
    Str name, metadata;
} GroupProtocol;

/* What a member says of itself when it joins. */
typedef struct {
    Str instance; /* empty unless it is static */
    Str client, host;
    int64_t session_timeout, rebalance_timeout; /* microseconds */
    GroupProtocol *protocols;                   /* the one that it likes best first */
    size_t protocol_count;
} Profile;

typedef enum {
    MEMBER_INVITED, /* it has been given an id to join with, and nothing else is known of it */
    MEMBER_NEW,     /* it has joined, but has been in no generation */
    MEMBER_SEATED,  /* only these are stored */
} Standing;

typedef struct Answer Answer;

typedef struct {
    Buf id, assignment;
    Buf encoded_profile; /* which the next points into */
    Profile profile;
    Standing standing;
    bool has_joined, owes_sync; /* in this rebalance */
    bool is_unsaved;
    Timestamp expires; /* unless it is parked */
    Answer *parked;
} GroupMember;

/* A zeroed one is EMPTY. Others may read it. */
typedef struct {
    GroupState state;
    Timestamp since;    /* when the state began */
    Timestamp deadline; /* for those that have yet to join, or to sync */
    int32_t generation;
    Buf type, protocol; /* "consumer", "range" */
    Buf members;        /* GroupMember *, oldest first */
    GroupMember *leader;
    bool is_unsaved; /* of the above, without the members */
    Buf departed;    /* the ids, each sized, of stored members that have gone */
} Group;

#define EACH_MEMBER(member, group) BUF_EACH(GroupMember *, member, &(group)->members)

typedef struct {
    Str id, instance, metadata;
} Subscription;

/* To a join or a sync, at once or later. The caller zeroes it but for `on_ready`, and frees its arena. */
struct Answer {
    void (*on_ready)(Answer *answer); /* it must not use the group */
    Arena arena;
    bool is_ready;
    GroupError error;
    int32_t generation;
    Str member, leader, type, protocol, assignment;
    bool skips_assigning;
    Subscription *subscriptions; /* for the leader */
    size_t subscription_count;
};

/* Who a request says that it is from. */
typedef struct {
    Str member, instance;
    int32_t generation; /* -1 for a consumer outside the group */
} Claimant;

typedef struct {
    Str member;   /* empty at first */
    Str fresh_id; /* what it is then called. No member may ever have had it */
    Str type;
    Profile profile;
    bool is_invited_first; /* a dynamic member learns its id before it joins, so that a retry leaves no ghost */
    bool can_skip_assigning;
} Join;

typedef struct {
    Str member, bytes;
} Assignment;

typedef struct {
    Claimant who;
    Str type, protocol; /* checked if they are given */
    const Assignment *assignments;
    size_t assignment_count;
} Sync;

void group_join(Group *group, const Join *join, Answer *answer, Timestamp now);
void group_sync(Group *group, const Sync *sync, Answer *answer, Timestamp now);
void group_abandon(Group *group, Answer *answer, Timestamp now); /* one that is not ready, whose client has gone */
GroupError group_heartbeat(Group *group, Claimant who, Timestamp now);
GroupError group_leave(Group *group, Claimant who, Timestamp now); /* a static member's instance is enough */
GroupError group_check_commit(Group *group, Claimant who, bool is_transactional, Timestamp now);

Timestamp group_due(const Group *group); /* for the next; TIME_NEVER without members */
void group_tick(Group *group, Timestamp now);
void group_resume(Group *group, Timestamp now); /* once it is loaded: every time limit starts again */
void group_free(Group *group);

void answer_fail(Answer *answer, GroupError error);

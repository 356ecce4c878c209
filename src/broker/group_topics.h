/* group_topics.h: which topics a group reads. Its members' subscriptions and assignments are their own affair, but
 * those of the type "consumer" begin in a way that all clients share. */
#pragma once

#include "base/names.h"
#include "broker/group.h"

bool group_is_of_consumers(const Group *group);

typedef struct {
    bool is_unknown; /* so it may be any */
    NameIndex names;
} GroupTopics;

GroupTopics group_topics(const Group *group, Arena *arena);
bool group_topics_have(const GroupTopics *topics, Str name);

typedef struct {
    Str topic;
    uint32_t partition;
    const GroupMember *member;
} Holding;

typedef struct {
    Holding *items;
    size_t count;
} Holdings;

Holdings group_holdings(const Group *group, Arena *arena); /* none unless it is stable. They point into the group */

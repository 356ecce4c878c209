/* group_topics.c: numbers are big-endian, and what follows these fields is passed over.
 *
 *     subscription  version:i16  count:i32  (length:i16  topic)...
 *     assignment    version:i16  count:i32  (length:i16  topic  count:i32  partition:i32...)... */
#include "broker/group_topics.h"

#include <endian.h>

#include "base/bytes.h"

bool group_is_of_consumers(const Group *group) { return str_equal(buf_str(&group->type), STR("consumer")); }

static uint32_t read_topic_count(ByteReader *in) {
    read_bytes(in, sizeof(int16_t));
    return be32toh(read_u32(in));
}

static Str read_topic(ByteReader *in) {
    size_t high = read_u8(in);
    return read_bytes(in, high << 8 | read_u8(in));
}

static void add_subscription(GroupTopics *topics, Str metadata) {
    ByteReader in = {metadata};
    for (uint32_t count = read_topic_count(&in); count && !in.failed; count--) {
        Str name = read_topic(&in);
        if (!group_topics_have(topics, name)) name_index_add(&topics->names, name);
    }
    topics->is_unknown |= in.failed;
}

GroupTopics group_topics(const Group *group, Arena *arena) {
    GroupTopics topics = {group->state != GROUP_EMPTY && !group_is_of_consumers(group), {.arena = arena}};
    EACH_MEMBER(member, group)
        for (size_t i = 0; i < (*member)->profile.protocol_count && !topics.is_unknown; i++)
            add_subscription(&topics, (*member)->profile.protocols[i].metadata);
    return topics;
}

bool group_topics_have(const GroupTopics *topics, Str name) {
    return topics->is_unknown || name_index_find(&topics->names, name).fit == NAME_EXACT;
}

static void add_holdings(Holdings *all, const GroupMember *member, Arena *arena) {
    ByteReader in = {buf_str(&member->assignment)};
    for (uint32_t topics = read_topic_count(&in); topics && !in.failed; topics--) {
        Str topic = read_topic(&in);
        for (uint32_t count = be32toh(read_u32(&in)); count && !in.failed; count--) {
            uint32_t partition = be32toh(read_u32(&in));
            if (!in.failed) ARENA_PUSH(arena, all->items, all->count, (Holding){topic, partition, member});
        }
    }
}

Holdings group_holdings(const Group *group, Arena *arena) {
    Holdings all = {0};
    if (group->state != GROUP_STABLE || !group_is_of_consumers(group)) return all;
    EACH_MEMBER(member, group) add_holdings(&all, *member, arena);
    return all;
}

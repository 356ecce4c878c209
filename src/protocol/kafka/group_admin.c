/* group_admin.c: DescribeGroups, ListGroups and DeleteGroups. */
#include "base/names.h"
#include "broker/group_member.h"
#include "protocol/kafka/group_call.h"

/* clang-format off */
MESSAGE(DescribeGroupsRequest,
    (StringList, groups)
    (Bool, wants_operations, .since = 3));

MESSAGE(MemberInfo,
    (String, id)
    (String, instance, .since = 4, .nullable = true)
    (String, client)
    (String, host)
    (Bytes, metadata)
    (Bytes, assignment));
MESSAGE(GroupInfo,
    (Int16, error)
    (String, name)
    (String, state)
    (String, type)
    (String, protocol)
    (MemberInfoList, members)
    (Int32, operations, .since = 3));
MESSAGE(DescribeGroupsResponse,
    (Int32, throttle_ms, .since = 1)
    (GroupInfoList, groups));

MESSAGE(ListGroupsRequest,
    (StringList, states, .since = 4)
    (StringList, kinds, .since = 5));

MESSAGE(ListedGroup,
    (String, name)
    (String, type)
    (String, state, .since = 4)
    (String, kind, .since = 5));
MESSAGE(ListGroupsResponse,
    (Int32, throttle_ms, .since = 1)
    (Int16, error)
    (ListedGroupList, groups));

MESSAGE(DeleteGroupsRequest,
    (StringList, groups));

MESSAGE(GroupOutcome,
    (String, name)
    (Int16, error));
MESSAGE(DeleteGroupsResponse,
    (Int32, throttle_ms)
    (GroupOutcomeList, groups));
/* clang-format on */

enum { MAY_READ_DELETE_AND_DESCRIBE = 1 << 3 | 1 << 6 | 1 << 8 }; /* by the numbers of Kafka's operations */

/* Only the loop's thread changes groups, and it writes the reply before it does anything else, so nothing is copied. */
static void describe(Call *call, const Group *group, GroupInfo *info) {
    bool is_stable = group->state == GROUP_STABLE;
    info->state = group_state_name(group->state);
    info->type = buf_str(&group->type);
    if (is_stable) info->protocol = buf_str(&group->protocol);
    EACH_MEMBER(each, group) {
        const GroupMember *member = *each;
        if (member->standing == MEMBER_INVITED) continue;
        MemberInfo *out =
            LIST_ADD(call->arena, &info->members, buf_str(&member->id), null_if_empty(member->profile.instance),
                     member->profile.client, arena_printf(call->arena, "/%.*s", STR_ARG(member->profile.host)));
        if (!is_stable) continue;
        out->metadata = member_metadata(member, info->protocol);
        out->assignment = buf_str(&member->assignment);
    }
}

/* A group that is named twice is described once, since each may be large. */
static CallState serve_describe(Call *call) {
    const DescribeGroupsRequest *request = call->request;
    DescribeGroupsResponse *response = call->response;
    NameIndex described = {.arena = call->arena};
    hub_lock(call->hub);
    EACH_ITEM(name, request->groups) {
        if (name_index_find(&described, *name).fit == NAME_EXACT) continue;
        name_index_add(&described, *name);
        GroupInfo *info =
            LIST_ADD(call->arena, &response->groups, group_right_code(call, *name), *name, .operations = INT32_MIN);
        if (info->error) continue;
        if (request->wants_operations) info->operations = MAY_READ_DELETE_AND_DESCRIBE;
        const Group *group = group_named(call->broker, *name);
        if (group)
            describe(call, group, info);
        else
            info->state = STR("Dead");
    }
    return group_call_end(call);
}

static bool passes(StringList filter, Str name) {
    EACH_ITEM(each, filter)
        if (str_equal_nocase(*each, name)) return true;
    return !filter.count;
}

static CallState serve_list(Call *call) {
    const ListGroupsRequest *request = call->request;
    ListGroupsResponse *response = call->response;
    Str name = {0}, kind = STR("classic");
    if (!passes(request->kinds, kind)) return CALL_ANSWERED;
    bool is_wanted[GROUP_STABLE + 1];
    for (GroupState state = 0; state <= GROUP_STABLE; state++)
        is_wanted[state] = passes(request->states, group_state_name(state));
    hub_lock(call->hub);
    for (const Group *group; (group = groups_next(call->broker, &name));)
        if (is_wanted[group->state] && !group_right_code(call, name))
            LIST_ADD(call->arena, &response->groups, name, buf_str(&group->type), group_state_name(group->state), kind);
    return group_call_end(call);
}

/* Whoever could overwrite each of its offsets may delete it. */
static int16_t delete_group(Call *call, Str name) {
    int16_t refusal = group_right_code(call, name);
    if (refusal) return refusal;
    const Group *group = group_named(call->broker, name);
    Offsets all = group && group->state == GROUP_EMPTY ? offsets_of(call->hub->log, name, call->arena) : (Offsets){0};
    EACH_ITEM(offset, all)
        if (!topic_for(call->session, topic_name(offset->topic), RIGHT_READ, &(Error){0}))
            return KAFKA_GROUP_AUTHORIZATION_FAILED;
    return group_code(groups_delete(call->broker, name));
}

static CallState serve_delete(Call *call) {
    const DeleteGroupsRequest *request = call->request;
    DeleteGroupsResponse *response = call->response;
    hub_lock(call->hub);
    EACH_ITEM(name, request->groups) {
        ArenaMark mark = arena_mark(call->arena);
        int16_t error = delete_group(call, *name);
        arena_rewind(call->arena, mark);
        LIST_ADD(call->arena, &response->groups, *name, error);
    }
    return group_call_end(call);
}

const Api group_admin_apis[] = {
    API(DescribeGroups, 15, 0, 5, 5, serve_describe),
    API(ListGroups, 16, 0, 5, 3, serve_list),
    API(DeleteGroups, 42, 0, 2, 2, serve_delete),
    {0},
};

/* group.c: each request changes the members, and `advance` then ends the join phase if it can. Eager and cooperative
 * rebalancing differ only in what the clients put in their subscriptions. */
#include "broker/group_member.h"

Str group_state_name(GroupState state) {
    static const char *const names[] = {"Empty", "PreparingRebalance", "CompletingRebalance", "Stable"};
    return str_of(names[state]);
}

static size_t member_count(const Group *group) { return BUF_COUNT(&group->members, GroupMember *); }
static GroupMember *member_at(const Group *group, size_t i) { return BUF_ITEMS(&group->members, GroupMember *)[i]; }
static bool is_static(const GroupMember *member) { return member->profile.instance.len; }

static GroupMember *find_id(const Group *group, Str id) {
    EACH_MEMBER(member, group)
        if (str_equal(buf_str(&(*member)->id), id)) return *member;
    return NULL;
}

static GroupMember *find_instance(const Group *group, Str instance) {
    EACH_MEMBER(member, group)
        if (instance.len && str_equal((*member)->profile.instance, instance)) return *member;
    return NULL;
}

static GroupError identify(const Group *group, Str id, Str instance, GroupMember **out) {
    *out = instance.len ? find_instance(group, instance) : find_id(group, id);
    if (!*out) return GROUP_UNKNOWN_MEMBER;
    return str_equal(buf_str(&(*out)->id), id) ? GROUP_OK : GROUP_FENCED;
}

/* A member of the present generation has shown that it lives. */
static GroupError hear_from(Group *group, Claimant who, Timestamp now, GroupMember **out) {
    GroupError error = identify(group, who.member, who.instance, out);
    if (error) return error;
    if ((*out)->standing == MEMBER_INVITED) return GROUP_UNKNOWN_MEMBER;
    if ((*out)->standing == MEMBER_NEW || who.generation != group->generation) return GROUP_WRONG_GENERATION;
    (*out)->expires = now + (*out)->profile.session_timeout;
    return GROUP_OK;
}

static void give(Answer *answer) {
    assert(!answer->is_ready);
    answer->is_ready = true;
    answer->on_ready(answer);
}

void answer_fail(Answer *answer, GroupError error) {
    answer->error = error;
    give(answer);
}

static Answer *unpark(GroupMember *member, Timestamp now) {
    Answer *answer = member->parked;
    member->parked = NULL;
    member->expires = now + member->profile.session_timeout;
    return answer;
}

static void fail_parked(GroupMember *member, GroupError error, Timestamp now) {
    if (member->parked) answer_fail(unpark(member, now), error);
}

/* An earlier one can only be on a connection that the client has given up. */
static void park(GroupMember *member, Answer *answer, Timestamp now) {
    fail_parked(member, GROUP_REBALANCING, now);
    member->parked = answer;
}

static Answer *fill_answer(const Group *group, GroupMember *member, Timestamp now) {
    Answer *answer = unpark(member, now);
    answer->generation = group->generation;
    answer->member = arena_str(&answer->arena, buf_str(&member->id));
    answer->leader = arena_str(&answer->arena, buf_str(&group->leader->id));
    answer->type = arena_str(&answer->arena, buf_str(&group->type));
    answer->protocol = arena_str(&answer->arena, buf_str(&group->protocol));
    return answer;
}

static void list_subscriptions(const Group *group, Answer *answer) {
    Arena *arena = &answer->arena;
    EACH_MEMBER(each, group) {
        const GroupMember *member = *each;
        if (member->standing != MEMBER_SEATED) continue;
        ARENA_PUSH(arena, answer->subscriptions, answer->subscription_count,
                   (Subscription){arena_str(arena, buf_str(&member->id)), arena_str(arena, member->profile.instance),
                                  arena_str(arena, member_metadata(member, answer->protocol))});
    }
}

static void answer_join(const Group *group, GroupMember *member, Timestamp now) {
    Answer *answer = fill_answer(group, member, now);
    if (member == group->leader) list_subscriptions(group, answer);
    give(answer);
}

static void answer_sync(const Group *group, GroupMember *member, Timestamp now) {
    Answer *answer = fill_answer(group, member, now);
    answer->assignment = arena_str(&answer->arena, buf_str(&member->assignment));
    give(answer);
}

/* Whether all the members but one have it. */
static bool is_shared(const Group *group, Str protocol, const GroupMember *but) {
    EACH_MEMBER(member, group)
        if (*member != but && (*member)->standing != MEMBER_INVITED && !profile_find(&(*member)->profile, protocol))
            return false;
    return true;
}

/* Each member votes for its favourite among those that all have. The leader breaks a tie. */
static Str elect_protocol(const Group *group) {
    const Profile *ballot = &group->leader->profile;
    bool shared[MOST_PROTOCOLS] = {0};
    size_t votes[MOST_PROTOCOLS] = {0}, winner = 0;
    for (size_t i = 0; i < ballot->protocol_count; i++) shared[i] = is_shared(group, ballot->protocols[i].name, NULL);
    EACH_MEMBER(member, group) {
        for (size_t i = 0; i < (*member)->profile.protocol_count; i++) {
            const GroupProtocol *choice = profile_find(ballot, (*member)->profile.protocols[i].name);
            if (!choice || !shared[choice - ballot->protocols]) continue;
            votes[choice - ballot->protocols]++;
            break;
        }
    }
    for (size_t i = 1; i < ballot->protocol_count; i++)
        if (votes[i] > votes[winner]) winner = i;
    return ballot->protocols[winner].name;
}

static void set_deadline(Group *group, Timestamp now) {
    group->deadline = now;
    EACH_MEMBER(member, group) group->deadline = MAX(group->deadline, now + (*member)->profile.rebalance_timeout);
}

static void enter(Group *group, GroupState state, Timestamp now) {
    group->state = state;
    group->since = now;
    group->is_unsaved = true;
    set_deadline(group, now);
}

static void rebalance(Group *group, Timestamp now) {
    if (group->state == GROUP_JOINING) return;
    EACH_MEMBER(member, group) {
        fail_parked(*member, GROUP_REBALANCING, now);
        (*member)->has_joined = (*member)->owes_sync = false;
    }
    enter(group, GROUP_JOINING, now);
}

static void note_departure(Group *group, const GroupMember *member) {
    if (member->standing == MEMBER_SEATED) put_sized(&group->departed, buf_str(&member->id));
    group->is_unsaved |= member == group->leader;
}

/* Those after it move up. */
static void remove_member(Group *group, GroupMember *member, Timestamp now) {
    fail_parked(member, GROUP_UNKNOWN_MEMBER, now);
    note_departure(group, member);
    size_t at = 0;
    while (member_at(group, at) != member) at++;
    buf_cut(&group->members, at * sizeof member, sizeof member);
    if (group->leader == member) group->leader = NULL;
    if (member->standing != MEMBER_INVITED) rebalance(group, now);
    member_free(member);
}

/* The old leader stays if it waits for its answer. One that has joined and hung up is the last choice. */
static GroupMember *elect_leader(const Group *group) {
    GroupMember *choice = group->leader && group->leader->parked ? group->leader : NULL;
    EACH_MEMBER(member, group)
        if ((*member)->has_joined && (!choice || (!choice->parked && (*member)->parked))) choice = *member;
    return choice;
}

static void start_generation(Group *group, GroupMember *leader, Timestamp now) {
    group->generation = group->generation % INT32_MAX + 1;
    group->leader = leader;
    buf_replace(&group->protocol, leader ? elect_protocol(group) : (Str){0});
    enter(group, leader ? GROUP_ASSIGNING : GROUP_EMPTY, now);
    EACH_MEMBER(each, group) {
        GroupMember *member = *each;
        if (member->standing == MEMBER_INVITED) continue;
        member->is_unsaved |= member->standing == MEMBER_NEW;
        member->standing = MEMBER_SEATED;
        member->owes_sync = true;
    }
    EACH_MEMBER(member, group)
        if ((*member)->parked) answer_join(group, *member, now);
}

/* Past the deadline it goes on without the invited, and with absent static members, whose sessions decide. */
static void advance(Group *group, Timestamp now) {
    if (group->state != GROUP_JOINING) return;
    bool has_members = false, has_all = true;
    EACH_MEMBER(member, group) {
        has_members |= (*member)->standing != MEMBER_INVITED;
        has_all &= (*member)->has_joined;
    }
    if (has_members && !has_all && now < group->deadline) return;
    for (size_t i = member_count(group); i--;) {
        GroupMember *member = member_at(group, i);
        if (member->standing != MEMBER_INVITED && !member->has_joined && !is_static(member))
            remove_member(group, member, now);
    }
    bool has_static = false;
    EACH_MEMBER(member, group) has_static |= is_static(*member);
    GroupMember *leader = elect_leader(group);
    if (leader || !has_static)
        start_generation(group, leader, now);
    else
        group->deadline = TIME_NEVER;
}

/* `self` is the member that it would renew or replace, if any. */
static GroupError check_join(const Group *group, const Join *join, const GroupMember *self) {
    const Profile *profile = &join->profile;
    if (profile->session_timeout < SHORTEST_SESSION || profile->session_timeout > LONGEST_SESSION)
        return GROUP_BAD_TIMEOUT;
    if (!self && member_count(group) == MOST_MEMBERS) return GROUP_TOO_MANY_MEMBERS;
    if (profile->protocol_count > MOST_PROTOCOLS || profile->instance.len > MOST_GROUP_NAME_BYTES)
        return GROUP_TOO_MANY_BYTES;
    size_t bytes = profile->client.len;
    bool fits = false;
    for (size_t i = 0; i < profile->protocol_count; i++) {
        bytes += profile->protocols[i].name.len + profile->protocols[i].metadata.len;
        fits = fits || is_shared(group, profile->protocols[i].name, self);
    }
    if (!fits || !join->type.len || (group->state != GROUP_EMPTY && !str_equal(join->type, buf_str(&group->type))))
        return GROUP_BAD_PROTOCOL;
    EACH_MEMBER(member, group) bytes += *member == self ? 0 : (*member)->encoded_profile.len;
    return bytes > MOST_GROUP_BYTES ? GROUP_TOO_MANY_BYTES : GROUP_OK;
}

static GroupMember *invite(Group *group, const Join *join, Timestamp now) {
    GroupMember *member = member_new(join->fresh_id);
    member->expires = now + join->profile.session_timeout;
    BUF_PUSH(&group->members, GroupMember *, member);
    return member;
}

/* A static member is back under a new id. True if it simply takes over its old assignment. */
static bool succeed(Group *group, GroupMember *member, const Join *join, Answer *answer, Timestamp now) {
    Str old_id = arena_str(&answer->arena, buf_str(&member->id));
    fail_parked(member, GROUP_FENCED, now);
    note_departure(group, member);
    buf_replace(&member->id, join->fresh_id);
    member_set_profile(member, &join->profile);
    member->is_unsaved = true;
    if (group->state != GROUP_STABLE || !str_equal(elect_protocol(group), buf_str(&group->protocol))) return false;
    park(member, answer, now);
    fill_answer(group, member, now);
    answer->skips_assigning = member == group->leader && join->can_skip_assigning;
    if (answer->skips_assigning)
        list_subscriptions(group, answer);
    else if (member == group->leader)
        answer->leader = old_id; /* so that it does not assign, which a stable group would pass over */
    give(answer);
    return true;
}

/* A leader that joins a stable group asks for a rebalance, as when it has seen more partitions. */
static bool only_missed_its_answer(const Group *group, const GroupMember *member, const Join *join) {
    return (group->state == GROUP_ASSIGNING || (group->state == GROUP_STABLE && member != group->leader)) &&
           profiles_subscribe_alike(&member->profile, &join->profile);
}

static void join_rebalance(Group *group, GroupMember *member, const Join *join, Answer *answer, Timestamp now) {
    if (group->state == GROUP_EMPTY) buf_replace(&group->type, join->type);
    Profile profile = join->profile;
    if (!profile.instance.len) profile.instance = member->profile.instance;
    member_set_profile(member, &profile);
    member->standing = MAX(member->standing, MEMBER_NEW);
    rebalance(group, now);
    if (group->deadline == TIME_NEVER) set_deadline(group, now);
    park(member, answer, now);
    member->has_joined = true;
    advance(group, now);
}

void group_join(Group *group, const Join *join, Answer *answer, Timestamp now) {
    GroupMember *member = find_instance(group, join->profile.instance);
    GroupError error = join->member.len ? identify(group, join->member, join->profile.instance, &member) : GROUP_OK;
    if (error || (error = check_join(group, join, member))) {
        answer_fail(answer, error);
    } else if (!member && join->is_invited_first && !join->profile.instance.len) {
        answer->member = arena_str(&answer->arena, buf_str(&invite(group, join, now)->id));
        answer_fail(answer, GROUP_ID_REQUIRED);
    } else if (!member) {
        join_rebalance(group, invite(group, join, now), join, answer, now);
    } else if (join->member.len && only_missed_its_answer(group, member, join)) {
        park(member, answer, now);
        answer_join(group, member, now);
    } else if (join->member.len || !succeed(group, member, join, answer, now)) {
        join_rebalance(group, member, join, answer, now);
    }
}

static GroupError check_sync(const Group *group, const Sync *sync) {
    if ((sync->type.data && !str_equal(sync->type, buf_str(&group->type))) ||
        (sync->protocol.data && !str_equal(sync->protocol, buf_str(&group->protocol))))
        return GROUP_BAD_PROTOCOL;
    if (group->state == GROUP_JOINING) return GROUP_REBALANCING;
    if (sync->assignment_count > MOST_MEMBERS) return GROUP_TOO_MANY_MEMBERS;
    size_t bytes = 0;
    for (size_t i = 0; i < sync->assignment_count; i++) bytes += sync->assignments[i].bytes.len;
    return bytes > MOST_GROUP_BYTES ? GROUP_TOO_MANY_BYTES : GROUP_OK;
}

static void assign(Group *group, const Sync *sync, Timestamp now) {
    enter(group, GROUP_STABLE, now);
    EACH_MEMBER(each, group) {
        GroupMember *member = *each;
        Str bytes = {0};
        for (size_t i = 0; i < sync->assignment_count; i++)
            if (str_equal(sync->assignments[i].member, buf_str(&member->id))) bytes = sync->assignments[i].bytes;
        member->is_unsaved |= !str_equal(bytes, buf_str(&member->assignment));
        buf_replace(&member->assignment, bytes);
        if (member->parked) answer_sync(group, member, now);
    }
}

void group_sync(Group *group, const Sync *sync, Answer *answer, Timestamp now) {
    GroupMember *member;
    GroupError error = hear_from(group, sync->who, now, &member);
    if (error || (error = check_sync(group, sync))) {
        answer_fail(answer, error);
        return;
    }
    park(member, answer, now);
    member->owes_sync = false;
    if (group->state == GROUP_STABLE)
        answer_sync(group, member, now);
    else if (member == group->leader)
        assign(group, sync, now);
}

/* A seated member may still be at work on its partitions, so only its session can end it. */
void group_abandon(Group *group, Answer *answer, Timestamp now) {
    EACH_MEMBER(each, group) {
        GroupMember *member = *each;
        if (member->parked != answer) continue;
        unpark(member, now);
        if (member->standing == MEMBER_NEW) remove_member(group, member, now);
        advance(group, now);
        return;
    }
}

GroupError group_heartbeat(Group *group, Claimant who, Timestamp now) {
    GroupError error = hear_from(group, who, now, &(GroupMember *){0});
    return !error && group->state == GROUP_JOINING ? GROUP_REBALANCING : error;
}

GroupError group_leave(Group *group, Claimant who, Timestamp now) {
    GroupMember *member;
    GroupError error = identify(group, who.member, who.instance, &member);
    if (error && !(error == GROUP_FENCED && !who.member.len)) return error;
    remove_member(group, member, now);
    advance(group, now);
    return GROUP_OK;
}

/* Members commit while JOINING, before they give up their partitions. Early versions of a transaction's commit cannot
 * say whom it is for. */
GroupError group_check_commit(Group *group, Claimant who, bool is_transactional, Timestamp now) {
    bool is_nameless = !who.member.len && !who.instance.len;
    if (who.generation < 0 && (group->state == GROUP_EMPTY || (is_nameless && is_transactional))) return GROUP_OK;
    GroupError error = hear_from(group, who, now, &(GroupMember *){0});
    return !error && !is_transactional && group->state == GROUP_ASSIGNING ? GROUP_REBALANCING : error;
}

static Timestamp member_due(const Group *group, const GroupMember *member) {
    Timestamp due = member->parked ? TIME_NEVER : member->expires;
    return member->owes_sync ? MIN(due, group->deadline) : due;
}

Timestamp group_due(const Group *group) {
    Timestamp due = group->state == GROUP_JOINING ? group->deadline : TIME_NEVER;
    EACH_MEMBER(member, group) due = MIN(due, member_due(group, *member));
    return due;
}

/* All are judged before any goes, since the first to go starts a rebalance, in which nobody owes a sync. */
void group_tick(Group *group, Timestamp now) {
    Buf expired = {0};
    EACH_MEMBER(member, group)
        if (member_due(group, *member) <= now) BUF_PUSH(&expired, GroupMember *, *member);
    BUF_EACH(GroupMember *, member, &expired) remove_member(group, *member, now);
    buf_free(&expired);
    advance(group, now);
}

void group_resume(Group *group, Timestamp now) {
    set_deadline(group, now);
    EACH_MEMBER(member, group) {
        (*member)->expires = now + (*member)->profile.session_timeout;
        (*member)->owes_sync = group->state == GROUP_ASSIGNING;
    }
    if (!group->members.len) advance(group, now);
}

void group_free(Group *group) {
    EACH_MEMBER(member, group) {
        fail_parked(*member, GROUP_UNKNOWN_MEMBER, 0);
        member_free(*member);
    }
    Buf *owned[] = {&group->type, &group->protocol, &group->members, &group->departed};
    for (size_t i = 0; i < COUNT_OF(owned); i++) buf_free(owned[i]);
    *group = (Group){0};
}

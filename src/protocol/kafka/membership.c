/* membership.c: JoinGroup, SyncGroup, Heartbeat and LeaveGroup. The first two park until their Answer is ready. */
#include "protocol/kafka/group_call.h"

/* clang-format off */
MESSAGE(OfferedProtocol,
    (String, name)
    (Bytes, metadata));
MESSAGE(JoinGroupRequest,
    (String, group)
    (Int32, session_timeout_ms)
    (Int32, rebalance_timeout_ms, .since = 1, .fallback = -1)
    (String, member)
    (String, instance, .since = 5, .nullable = true)
    (String, type)
    (OfferedProtocolList, protocols)
    (String, reason, .since = 8, .nullable = true));

MESSAGE(JoinedMember,
    (String, id)
    (String, instance, .since = 5, .nullable = true)
    (Bytes, metadata));
MESSAGE(JoinGroupResponse,
    (Int32, throttle_ms, .since = 2)
    (Int16, error)
    (Int32, generation)
    (String, type, .since = 7, .nullable = true)
    (String, protocol, .nullable = true, .nullable_since = 7)
    (String, leader)
    (Bool, skips_assigning, .since = 9)
    (String, member)
    (JoinedMemberList, members));

MESSAGE(SentAssignment,
    (String, member)
    (Bytes, bytes));
MESSAGE(SyncGroupRequest,
    (String, group)
    (Int32, generation)
    (String, member)
    (String, instance, .since = 3, .nullable = true)
    (String, type, .since = 5, .nullable = true)
    (String, protocol, .since = 5, .nullable = true)
    (SentAssignmentList, assignments));
MESSAGE(SyncGroupResponse,
    (Int32, throttle_ms, .since = 1)
    (Int16, error)
    (String, type, .since = 5, .nullable = true)
    (String, protocol, .since = 5, .nullable = true)
    (Bytes, assignment));

MESSAGE(HeartbeatRequest,
    (String, group)
    (Int32, generation)
    (String, member)
    (String, instance, .since = 3, .nullable = true));
MESSAGE(HeartbeatResponse,
    (Int32, throttle_ms, .since = 1)
    (Int16, error));

MESSAGE(Leaver,
    (String, id)
    (String, instance, .nullable = true)
    (String, reason, .since = 5, .nullable = true));
MESSAGE(LeaveGroupRequest,
    (String, group)
    (String, member, .before = 3)
    (LeaverList, members, .since = 3));

MESSAGE(LeaverOutcome,
    (String, id)
    (String, instance, .nullable = true)
    (Int16, error));
MESSAGE(LeaveGroupResponse,
    (Int32, throttle_ms, .since = 1)
    (Int16, error)
    (LeaverOutcomeList, members, .since = 3));
/* clang-format on */

typedef struct {
    Answer answer;
    Call *call;
    Str group;
} Ticket;

static void wake(Answer *answer) {
    Call *call = ((Ticket *)answer)->call;
    if (call->was_parked) hub_alert(call->hub, call->waiter);
}

static void give_up_ticket(Call *call) {
    Ticket *ticket = call->ticket;
    hub_lock(call->hub);
    if (!ticket->answer.is_ready) groups_abandon(call->broker, ticket->group, &ticket->answer);
    hub_unlock(call->hub);
    arena_free(&ticket->answer.arena);
    free(ticket);
}

static Answer *take_ticket(Call *call, Str group) {
    Ticket *ticket = call->ticket = mem_alloc(sizeof *ticket);
    *ticket = (Ticket){{wake, {.snug = true}}, call};
    ticket->group = arena_str(&ticket->answer.arena, group);
    call->leave = give_up_ticket;
    return &ticket->answer;
}

/* Lets go of the lock. NULL if the call must park. */
static const Answer *collect_answer(Call *call, int16_t *error) {
    const Ticket *ticket = call->ticket;
    const Answer *answer = &ticket->answer;
    if (!answer->is_ready) {
        hub_unlock(call->hub);
        return NULL;
    }
    *error =
        group_code(answer->error || groups_is_stored(call->broker, ticket->group) ? answer->error : GROUP_NOT_STORED);
    group_call_end(call);
    return answer;
}

static Str host_of(const Peer *peer) {
    return (Str){peer->address, (size_t)(strrchr(peer->address, ':') - peer->address)};
}

static void start_join(Call *call, const JoinGroupRequest *request) {
    int32_t rebalance_ms =
        request->rebalance_timeout_ms < 0 ? request->session_timeout_ms : request->rebalance_timeout_ms;
    Join join = {request->member, .type = request->type,
                 .profile = {request->instance, call->client_id, host_of(call->peer),
                             request->session_timeout_ms * MICROS_PER_MILLI, rebalance_ms * MICROS_PER_MILLI},
                 .is_invited_first = call->version >= 4, .can_skip_assigning = call->version >= 9};
    EACH_ITEM(offered, request->protocols)
        ARENA_PUSH(call->arena, join.profile.protocols, join.profile.protocol_count,
                   (GroupProtocol){offered->name, offered->metadata});
    groups_join(call->broker, request->group, &join, take_ticket(call, request->group));
}

static CallState serve_join(Call *call) {
    const JoinGroupRequest *request = call->request;
    JoinGroupResponse *response = call->response;
    *response = (JoinGroupResponse){0, group_right_code(call, request->group), -1, .member = request->member};
    if (response->error) return CALL_ANSWERED;
    hub_lock(call->hub);
    if (!call->ticket) start_join(call, request);
    const Answer *answer = collect_answer(call, &response->error);
    if (!answer) return CALL_PARKED;
    if (answer->error == GROUP_ID_REQUIRED) response->member = answer->member;
    if (response->error) return CALL_ANSWERED;
    *response = (JoinGroupResponse){0,
                                    KAFKA_OK,
                                    answer->generation,
                                    answer->type,
                                    answer->protocol,
                                    answer->leader,
                                    answer->skips_assigning,
                                    answer->member};
    for (size_t i = 0; i < answer->subscription_count; i++) {
        const Subscription *each = &answer->subscriptions[i];
        LIST_ADD(call->arena, &response->members, each->id, null_if_empty(each->instance), each->metadata);
    }
    return CALL_ANSWERED;
}

static void start_sync(Call *call, const SyncGroupRequest *request) {
    Assignment *assignments = ARENA_RAW(call->arena, Assignment, request->assignments.count);
    Sync sync = {
        {request->member, request->instance, request->generation}, request->type, request->protocol, assignments};
    EACH_ITEM(sent, request->assignments)
        assignments[sync.assignment_count++] = (Assignment){sent->member, sent->bytes};
    groups_sync(call->broker, request->group, &sync, take_ticket(call, request->group));
}

static CallState serve_sync(Call *call) {
    const SyncGroupRequest *request = call->request;
    SyncGroupResponse *response = call->response;
    if ((response->error = group_right_code(call, request->group))) return CALL_ANSWERED;
    hub_lock(call->hub);
    if (!call->ticket) start_sync(call, request);
    const Answer *answer = collect_answer(call, &response->error);
    if (!answer) return CALL_PARKED;
    if (!response->error)
        *response = (SyncGroupResponse){0, KAFKA_OK, answer->type, answer->protocol, answer->assignment};
    return CALL_ANSWERED;
}

/* It waits for no sync: at worst it has a member join for a rebalance that a power cut undoes. */
static CallState serve_heartbeat(Call *call) {
    const HeartbeatRequest *request = call->request;
    HeartbeatResponse *response = call->response;
    if ((response->error = group_right_code(call, request->group))) return CALL_ANSWERED;
    Claimant who = {request->member, request->instance, request->generation};
    hub_lock(call->hub);
    response->error = group_code(groups_heartbeat(call->broker, request->group, who));
    hub_unlock(call->hub);
    return CALL_ANSWERED;
}

static int16_t leave(Call *call, Str group, Str member, Str instance) {
    return group_code(groups_leave(call->broker, group, (Claimant){member, instance}));
}

static CallState serve_leave(Call *call) {
    const LeaveGroupRequest *request = call->request;
    LeaveGroupResponse *response = call->response;
    response->error =
        request->members.count > MOST_MEMBERS ? KAFKA_INVALID_REQUEST : group_right_code(call, request->group);
    if (response->error) return CALL_ANSWERED;
    hub_lock(call->hub);
    if (call->version < 3) response->error = leave(call, request->group, request->member, (Str){0});
    EACH_ITEM(leaver, request->members)
        LIST_ADD(call->arena, &response->members, leaver->id, leaver->instance,
                 leave(call, request->group, leaver->id, leaver->instance));
    return group_call_end(call);
}

const Api membership_apis[] = {
    API(JoinGroup, 11, 0, 9, 6, serve_join),
    API(Heartbeat, 12, 0, 4, 4, serve_heartbeat),
    API(LeaveGroup, 13, 0, 5, 4, serve_leave),
    API(SyncGroup, 14, 0, 5, 4, serve_sync),
    {0},
};

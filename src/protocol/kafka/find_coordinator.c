/* find_coordinator.c: FindCoordinator. The one node coordinates every group and every transaction. */
#include "protocol/kafka/call.h"

/* clang-format off */
MESSAGE(FindCoordinatorRequest,
    (String, key, .before = 4)
    (Int8, kind, .since = 1)
    (StringList, keys, .since = 4));

MESSAGE(Coordinator,
    (String, key, .since = 4)
    (Int32, node)
    (String, host)
    (Int32, port)
    (Int16, error)
    (String, message, .nullable = true));
MESSAGE(FindCoordinatorResponse,
    (Int32, throttle_ms, .since = 1)
    (Int16, error, .before = 4)
    (String, message, .since = 1, .before = 4, .nullable = true)
    (Int32, node, .before = 4)
    (String, host, .before = 4)
    (Int32, port, .before = 4)
    (CoordinatorList, coordinators, .since = 4));
/* clang-format on */

enum { OF_GROUP, OF_TRANSACTION };

static Coordinator find(const Call *call, int8_t kind, Str key) {
    if (kind != OF_GROUP && kind != OF_TRANSACTION)
        return (Coordinator){key, -1, {0}, -1, KAFKA_INVALID_REQUEST, STR("only groups and transactions have one")};
    if (kind == OF_GROUP && !session_may(call->session, RIGHT_READ, key))
        return (Coordinator){key, -1, {0}, -1, KAFKA_GROUP_AUTHORIZATION_FAILED, STR("it takes READ on the group")};
    if (kind == OF_TRANSACTION && !session_may(call->session, RIGHT_WRITE, key))
        return (Coordinator){
            key, -1, {0}, -1, KAFKA_TRANSACTIONAL_ID_AUTHORIZATION_FAILED, STR("it takes WRITE on the id")};
    return (Coordinator){key, NODE_ID, str_of(call->peer->own_host), call->peer->own_port};
}

static CallState serve_find_coordinator(Call *call) {
    const FindCoordinatorRequest *request = call->request;
    FindCoordinatorResponse *response = call->response;
    Coordinator only = find(call, request->kind, request->key);
    *response = (FindCoordinatorResponse){0, only.error, only.message, only.node, only.host, only.port};
    EACH_ITEM(key, request->keys)
        *LIST_ADD(call->arena, &response->coordinators, *key) = find(call, request->kind, *key);
    return CALL_ANSWERED;
}

const Api find_coordinator_apis[] = {API(FindCoordinator, 10, 0, 4, 3, serve_find_coordinator), {0}};

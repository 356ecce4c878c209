/* metadata.c: Metadata, which names the one node and lists topics, and makes those that a client asks for. */
#include <inttypes.h>

#include "protocol/kafka/call.h"

/* clang-format off */
MESSAGE(WantedTopic,
    (Uuid, id, .since = 10)
    (String, name, .nullable = true));
MESSAGE(MetadataRequest,
    (WantedTopicList, topics, .nullable = true)
    (Bool, creates_topics, .since = 4, .fallback = true)
    (Bool, wants_cluster_operations, .since = 8, .before = 11)
    (Bool, wants_topic_operations, .since = 8));

MESSAGE(NodeInfo,
    (Int32, id)
    (String, host)
    (Int32, port)
    (String, rack, .since = 1, .nullable = true));
MESSAGE(PartitionInfo,
    (Int16, error)
    (Int32, number)
    (Int32, leader)
    (Int32, leader_epoch, .since = 7)
    (Int32List, replicas)
    (Int32List, in_sync)
    (Int32List, offline, .since = 5));
MESSAGE(TopicInfo,
    (Int16, error)
    (String, name, .nullable = true, .nullable_since = 12)
    (Uuid, id, .since = 10)
    (Bool, is_internal, .since = 1)
    (PartitionInfoList, partitions)
    (Int32, operations, .since = 8));
MESSAGE(MetadataResponse,
    (Int32, throttle_ms, .since = 3)
    (NodeInfoList, nodes)
    (String, cluster_id, .since = 2, .nullable = true)
    (Int32, controller, .since = 1)
    (TopicInfoList, topics)
    (Int32, operations, .since = 8, .before = 11));
/* clang-format on */

enum { OPERATIONS_NOT_TOLD = INT32_MIN };

static void describe(Call *call, const Topic *topic) {
    static Int32 node = NODE_ID;
    MetadataResponse *response = call->response;
    TopicInfo *info =
        LIST_ADD(call->arena, &response->topics, .name = topic_name(topic),
                 .id = {call->broker->identity, topic_number(topic) + 1}, .operations = OPERATIONS_NOT_TOLD);
    for (uint32_t i = 0; i < topic_config(topic)->partitions; i++)
        LIST_ADD(call->arena, &info->partitions, KAFKA_OK, (Int32)i, NODE_ID, LEADER_EPOCH, {&node, 1}, {&node, 1});
}

static void describe_named(Call *call, Str name) {
    const MetadataRequest *request = call->request;
    MetadataResponse *response = call->response;
    Error err;
    const Topic *topic = topic_for(call->session, name, RIGHT_READ | RIGHT_WRITE, &err);
    if (!topic && err.code == ERR_NO_TABLE && request->creates_topics)
        topic = topic_create_usual(call->session, name, &err);
    if (topic)
        describe(call, topic);
    else
        LIST_ADD(call->arena, &response->topics, kafka_code(&err), name, .operations = OPERATIONS_NOT_TOLD);
}

static CallState serve_metadata(Call *call) {
    const MetadataRequest *request = call->request;
    MetadataResponse *response = call->response;
    *response = (MetadataResponse){.cluster_id = arena_printf(call->arena, "weir-%016" PRIx64, call->broker->identity),
                                   .controller = NODE_ID,
                                   .operations = OPERATIONS_NOT_TOLD};
    LIST_ADD(call->arena, &response->nodes, NODE_ID, str_of(call->peer->own_host), call->peer->own_port);
    bool wants_all = call->version ? request->topics.is_null : !request->topics.count;
    hub_lock(call->hub);
    for (const Topic *topic = NULL; wants_all && (topic = topic_after(call->session, topic));) describe(call, topic);
    EACH_ITEM(wanted, request->topics) describe_named(call, wanted->name);
    hub_unlock(call->hub);
    call->commit = topics_last_change(call->session);
    return CALL_ANSWERED;
}

const Api metadata_apis[] = {API(Metadata, 3, 0, 12, 9, serve_metadata), {0}};

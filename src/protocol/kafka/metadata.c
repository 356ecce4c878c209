/* metadata.c: Metadata and DescribeCluster name the one node. The first lists topics, and makes those that are asked
 * for. */
#include <inttypes.h>

#include "protocol/kafka/admin.h"

enum { ENDPOINT_BROKER = 1 };

/* clang-format off */
MESSAGE(WantedTopic,
    (Uuid, id, .since = 10)
    (String, name, .nullable = true));
MESSAGE(MetadataRequest,
    (WantedTopicList, topics, .nullable = true, .most = MOST_NAMED)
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

MESSAGE(DescribeClusterRequest,
    (Bool, wants_operations)
    (Int8, endpoint, .since = 1, .fallback = ENDPOINT_BROKER));
MESSAGE(ClusterNode,
    (Int32, id)
    (String, host)
    (Int32, port)
    (String, rack, .nullable = true));
MESSAGE(DescribeClusterResponse,
    (Int32, throttle_ms)
    (Int16, error)
    (String, message, .nullable = true)
    (Int8, endpoint, .since = 1)
    (String, cluster_id)
    (Int32, controller)
    (ClusterNodeList, nodes)
    (Int32, operations));
/* clang-format on */

/* Bits, numbered as Kafka's AclOperation is. */
enum {
    OPERATIONS_NOT_TOLD = INT32_MIN,
    MAY_READ = 1 << 3,
    MAY_WRITE = 1 << 4,
    MAY_CREATE = 1 << 5,
    MAY_DELETE = 1 << 6,
    MAY_ALTER = 1 << 7,
    MAY_DESCRIBE = 1 << 8,
    MAY_DESCRIBE_CONFIGS = 1 << 10,
    MAY_ALTER_CONFIGS = 1 << 11,
    MAY_WRITE_IDEMPOTENTLY = 1 << 12,
};

static int32_t topic_operations(const Call *call, Str name) {
    Error err;
    return MAY_DESCRIBE | MAY_DESCRIBE_CONFIGS | (topic_for(call->session, name, RIGHT_READ, &err) ? MAY_READ : 0) |
           (topic_for(call->session, name, RIGHT_WRITE, &err) ? MAY_WRITE | MAY_CREATE : 0) |
           (topic_for(call->session, name, RIGHT_ADMINISTER, &err) ? MAY_DELETE | MAY_ALTER | MAY_ALTER_CONFIGS : 0);
}

static int32_t cluster_operations(const Call *call, bool are_wanted) {
    if (!are_wanted) return OPERATIONS_NOT_TOLD;
    return MAY_DESCRIBE | MAY_DESCRIBE_CONFIGS | MAY_WRITE_IDEMPOTENTLY |
           (session_may(call->session, RIGHT_WRITE, STR("*")) ? MAY_CREATE : 0);
}

static Str cluster_id(Call *call) { return arena_printf(call->arena, "weir-%016" PRIx64, call->broker->identity); }

static void describe(Call *call, const Topic *topic) {
    static Int32 node = NODE_ID;
    const MetadataRequest *request = call->request;
    MetadataResponse *response = call->response;
    uint32_t count = topic_config(topic)->partitions;
    PartitionInfo *partitions = ARENA_RAW(call->arena, PartitionInfo, count);
    for (uint32_t i = 0; i < count; i++)
        partitions[i] = (PartitionInfo){KAFKA_OK, (Int32)i, NODE_ID, LEADER_EPOCH, {&node, 1}, {&node, 1}};
    LIST_ADD(call->arena, &response->topics, KAFKA_OK, topic_name(topic), topic_id(call, topic), false,
             {partitions, count},
             request->wants_topic_operations ? topic_operations(call, topic_name(topic)) : OPERATIONS_NOT_TOLD);
}

/* False if it must wait to make the topic. An id counts before a name, which the Java client leaves empty. */
static bool describe_wanted(Call *call, const WantedTopic *wanted, Mentions *told) {
    const MetadataRequest *request = call->request;
    MetadataResponse *response = call->response;
    bool has_id = wanted->id.high || wanted->id.low;
    const Topic *topic = has_id ? topic_with_id(call, wanted->id) : NULL;
    Str name = topic ? topic_name(topic) : has_id ? (Str){0} : wanted->name;
    if (mentions_add(told, name.data ? name : (Str){(const char *)&wanted->id, sizeof wanted->id}) > 1) return true;
    Error err;
    if (!has_id) topic = topic_for(call->session, name, RIGHT_READ | RIGHT_WRITE, &err);
    if (!has_id && !topic && err.code == ERR_NO_TABLE && request->creates_topics &&
        session_may(call->session, RIGHT_WRITE, name)) {
        if (!call_may_change_topics(call)) return false;
        topic = topic_create_usual(call->session, name, &err);
    }
    if (topic)
        describe(call, topic);
    else
        LIST_ADD(call->arena, &response->topics, (Int16)(has_id ? KAFKA_UNKNOWN_TOPIC_ID : kafka_code(&err)), name,
                 wanted->id, .operations = OPERATIONS_NOT_TOLD);
    return true;
}

static CallState serve_metadata(Call *call) {
    const MetadataRequest *request = call->request;
    MetadataResponse *response = call->response;
    *response = (MetadataResponse){.cluster_id = cluster_id(call),
                                   .controller = NODE_ID,
                                   .operations = cluster_operations(call, request->wants_cluster_operations)};
    LIST_ADD(call->arena, &response->nodes, NODE_ID, str_of(call->peer->own_host), call->peer->own_port);
    bool wants_all = call->version ? request->topics.is_null : !request->topics.count, is_done = true;
    Mentions *told = mentions_new(call->arena);
    hub_lock(call->hub);
    for (const Topic *topic = NULL; wants_all && (topic = topic_after(call->session, topic));) describe(call, topic);
    EACH_ITEM(wanted, request->topics) is_done = is_done && describe_wanted(call, wanted, told);
    hub_unlock(call->hub);
    call->commit = topics_last_change(call->session);
    return is_done ? CALL_ANSWERED : CALL_PARKED;
}

static CallState serve_describe_cluster(Call *call) {
    const DescribeClusterRequest *request = call->request;
    DescribeClusterResponse *response = call->response;
    *response = (DescribeClusterResponse){.endpoint = ENDPOINT_BROKER,
                                          .cluster_id = cluster_id(call),
                                          .controller = NODE_ID,
                                          .operations = cluster_operations(call, request->wants_operations)};
    if (request->endpoint == ENDPOINT_BROKER) {
        LIST_ADD(call->arena, &response->nodes, NODE_ID, str_of(call->peer->own_host), call->peer->own_port);
    } else {
        response->error = KAFKA_MISMATCHED_ENDPOINT_TYPE;
        response->message = STR("this is a broker's port, and weir has no other");
    }
    return CALL_ANSWERED;
}

const Api metadata_apis[] = {
    API(Metadata, 3, 0, 12, 9, serve_metadata),
    API(DescribeCluster, 60, 0, 1, 0, serve_describe_cluster),
    {0},
};

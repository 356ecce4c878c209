/* topic_admin.c: CreateTopics, CreatePartitions and DeleteTopics. Each topic's change is a commit of its own, and the
 * reply waits for the sync of the last. */
#include "protocol/kafka/admin.h"

/* clang-format off */
MESSAGE(Placement,
    (Int32, partition)
    (Int32List, nodes));
MESSAGE(NewTopic,
    (String, name)
    (Int32, partitions)
    (Int16, replicas)
    (PlacementList, placements)
    (GivenConfigList, configs, .most = MOST_CONFIGS));
MESSAGE(CreateTopicsRequest,
    (NewTopicList, topics, .most = MOST_NAMED)
    (Int32, timeout_ms)
    (Bool, only_checks));

MESSAGE(MadeConfig,
    (String, name)
    (String, value, .nullable = true)
    (Bool, is_read_only)
    (Int8, source)
    (Bool, is_sensitive));
MESSAGE(MadeTopic,
    (String, name)
    (Uuid, id, .since = 7)
    (Int16, error)
    (String, message, .nullable = true)
    (Int32, partitions, .since = 5)
    (Int16, replicas, .since = 5)
    (MadeConfigList, configs, .since = 5, .nullable = true));
MESSAGE(CreateTopicsResponse,
    (Int32, throttle_ms)
    (MadeTopicList, topics));

MESSAGE(NewPlacement,
    (Int32List, nodes));
MESSAGE(Growth,
    (String, name)
    (Int32, partitions)
    (NewPlacementList, placements, .nullable = true));
MESSAGE(CreatePartitionsRequest,
    (GrowthList, topics, .most = MOST_NAMED)
    (Int32, timeout_ms)
    (Bool, only_checks));

MESSAGE(GrownTopic,
    (String, name)
    (Int16, error)
    (String, message, .nullable = true));
MESSAGE(CreatePartitionsResponse,
    (Int32, throttle_ms)
    (GrownTopicList, topics));

MESSAGE(DoomedTopic,
    (String, name, .nullable = true)
    (Uuid, id));
MESSAGE(DeleteTopicsRequest,
    (DoomedTopicList, topics, .since = 6, .most = MOST_NAMED)
    (StringList, names, .before = 6, .most = MOST_NAMED)
    (Int32, timeout_ms));

MESSAGE(DeletedTopic,
    (String, name, .nullable = true, .nullable_since = 6)
    (Uuid, id, .since = 6)
    (Int16, error)
    (String, message, .since = 5, .nullable = true));
MESSAGE(DeleteTopicsResponse,
    (Int32, throttle_ms)
    (DeletedTopicList, topics));
/* clang-format on */

enum { UNSTATED = -1 }; /* partitions or replicas */

#define MISPLACED                                                                                                      \
    ((Verdict){KAFKA_INVALID_REPLICA_ASSIGNMENT, STR("each new partition must be assigned once, to node 1 alone")})

static bool is_this_node(Int32List nodes) { return nodes.count == 1 && nodes.items[0] == NODE_ID; }

static Verdict check_replicas(Call *call, const NewTopic *topic) {
    size_t count = topic->placements.count;
    if (count && (topic->partitions != UNSTATED || topic->replicas != UNSTATED))
        return VERDICT(call, KAFKA_INVALID_REQUEST, "with assignments, the partitions and replicas must be -1");
    if (topic->replicas != UNSTATED && topic->replicas != 1)
        return VERDICT(call, KAFKA_INVALID_REPLICATION_FACTOR,
                       "weir is one node, so the replication factor is 1 and cannot be %d", topic->replicas);
    bool *is_placed = ARENA_ARRAY(call->arena, bool, count);
    EACH_ITEM(placement, topic->placements) {
        size_t partition = (uint32_t)placement->partition;
        if (partition >= count || is_placed[partition] || !is_this_node(placement->nodes)) return MISPLACED;
        is_placed[partition] = true;
    }
    return (Verdict){0};
}

static bool configs_set(Call *call, GivenConfigList configs, TopicSettings *settings, Error *err) {
    EACH_ITEM(config, configs)
        if (!topic_settings_edit(settings, call->arena, SETTING_SET, config->name, config->value, err)) return false;
    return true;
}

static Verdict create(Call *call, const NewTopic *topic, MadeTopic *made) {
    const CreateTopicsRequest *request = call->request;
    int32_t partitions = topic->placements.count         ? (int32_t)topic->placements.count
                         : topic->partitions == UNSTATED ? USUAL_PARTITIONS
                                                         : topic->partitions;
    TopicSettings settings = {0};
    Error err;
    /* That it exists comes first: applications that ask for three replicas at each start go on after that answer. */
    if (!topic_create(call->session, topic->name, partitions, &settings, true, &err)) return verdict_of(call, &err);
    Verdict verdict = check_replicas(call, topic);
    if (verdict.code) return verdict;
    if (!configs_set(call, topic->configs, &settings, &err) ||
        !topic_create(call->session, topic->name, partitions, &settings, request->only_checks, &err))
        return verdict_of(call, &err);
    *made = (MadeTopic){topic->name, .partitions = partitions, .replicas = 1};
    if (!request->only_checks) made->id = topic_id(call, log_topic(call->hub->log, topic->name));
    for (const Knob *knob = topic_knobs; knob->name; knob++)
        LIST_ADD(call->arena, &made->configs, str_of(knob->name), topic_setting(&settings, knob),
                 .source = setting_source(&settings, knob));
    return verdict;
}

static void create_topics(Call *call) {
    const CreateTopicsRequest *request = call->request;
    CreateTopicsResponse *response = call->response;
    Mentions *named = mentions_new(call->arena);
    EACH_ITEM(topic, request->topics) mentions_add(named, topic->name);
    EACH_ITEM(topic, request->topics) {
        size_t times = mentions_take(named, topic->name);
        if (!times) continue;
        MadeTopic *made =
            LIST_ADD(call->arena, &response->topics, topic->name, .partitions = UNSTATED, .replicas = UNSTATED);
        Verdict verdict = times > 1 ? NAMED_TWICE : create(call, topic, made);
        made->error = verdict.code;
        made->message = verdict.message;
    }
}

static Verdict grow(Call *call, const Growth *growth) {
    const CreatePartitionsRequest *request = call->request;
    Error err;
    Topic *topic = topic_for(call->session, growth->name, RIGHT_ADMINISTER, &err);
    if (!topic || !topic_grow(call->session, topic, growth->partitions, true, &err)) return verdict_of(call, &err);
    size_t added = (uint32_t)growth->partitions - topic_config(topic)->partitions;
    if (growth->placements.count && growth->placements.count != added) return MISPLACED;
    EACH_ITEM(placement, growth->placements)
        if (!is_this_node(placement->nodes)) return MISPLACED;
    return topic_grow(call->session, topic, growth->partitions, request->only_checks, &err) ? (Verdict){0}
                                                                                            : verdict_of(call, &err);
}

static void create_partitions(Call *call) {
    const CreatePartitionsRequest *request = call->request;
    CreatePartitionsResponse *response = call->response;
    Mentions *named = mentions_new(call->arena);
    EACH_ITEM(growth, request->topics) mentions_add(named, growth->name);
    EACH_ITEM(growth, request->topics) {
        size_t times = mentions_take(named, growth->name);
        if (!times) continue;
        Verdict verdict = times > 1 ? NAMED_TWICE : grow(call, growth);
        LIST_ADD(call->arena, &response->topics, growth->name, verdict.code, verdict.message);
    }
}

/* It fills in whichever of the name and the id was not given. */
static Verdict delete_topic(Call *call, DeletedTopic *doomed) {
    bool has_id = doomed->id.high || doomed->id.low;
    if (has_id == (doomed->name.data != NULL))
        return VERDICT(call, KAFKA_INVALID_REQUEST, "a topic is given either by its name or by its id");
    Topic *topic = has_id ? topic_with_id(call, doomed->id) : NULL;
    if (has_id && !topic) return VERDICT(call, KAFKA_UNKNOWN_TOPIC_ID, "no topic has that id");
    if (has_id) doomed->name = topic_name(topic);
    Error err;
    topic = topic_for(call->session, doomed->name, RIGHT_ADMINISTER, &err);
    if (topic) doomed->id = topic_id(call, topic);
    return topic && topic_delete(call->session, topic, &err) ? (Verdict){0} : verdict_of(call, &err);
}

static Str key_of(const DoomedTopic *topic) {
    return topic->name.data ? topic->name : (Str){(const char *)&topic->id, sizeof topic->id};
}

static void delete_topics(Call *call) {
    const DeleteTopicsRequest *request = call->request;
    DeleteTopicsResponse *response = call->response;
    DoomedTopicList topics = request->topics;
    EACH_ITEM(name, request->names) LIST_ADD(call->arena, &topics, *name);
    Mentions *named = mentions_new(call->arena);
    EACH_ITEM(topic, topics) mentions_add(named, key_of(topic));
    EACH_ITEM(topic, topics) {
        size_t times = mentions_take(named, key_of(topic));
        if (!times) continue;
        DeletedTopic *deleted = LIST_ADD(call->arena, &response->topics, topic->name, topic->id);
        Verdict verdict = times > 1 ? NAMED_TWICE : delete_topic(call, deleted);
        deleted->error = verdict.code;
        deleted->message = verdict.message;
    }
}

static CallState serve_create_topics(Call *call) { return call_change_topics(call, create_topics); }
static CallState serve_create_partitions(Call *call) { return call_change_topics(call, create_partitions); }
static CallState serve_delete_topics(Call *call) { return call_change_topics(call, delete_topics); }

const Api topic_admin_apis[] = {
    API(CreateTopics, 19, 2, 7, 5, serve_create_topics),
    API(DeleteTopics, 20, 1, 6, 4, serve_delete_topics),
    API(CreatePartitions, 37, 0, 3, 2, serve_create_partitions),
    {0},
};

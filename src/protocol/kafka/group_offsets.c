/* group_offsets.c: OffsetCommit, OffsetFetch and OffsetDelete. Each takes READ on the topic too. */
#include "broker/group_topics.h"
#include "protocol/kafka/group_call.h"

/* clang-format off */
MESSAGE(SentOffset,
    (Int32, partition)
    (Int64, offset)
    (Int32, leader_epoch, .since = 6, .fallback = -1)
    (String, metadata, .nullable = true));
MESSAGE(SentTopic,
    (String, name)
    (SentOffsetList, offsets));
MESSAGE(OffsetCommitRequest,
    (String, group)
    (Int32, generation)
    (String, member)
    (String, instance, .since = 7, .nullable = true)
    (Int64, retention_ms, .before = 5, .fallback = -1)
    (SentTopicList, topics));

MESSAGE(PartitionOutcome,
    (Int32, partition)
    (Int16, error));
MESSAGE(TopicOutcome,
    (String, name)
    (PartitionOutcomeList, partitions));
MESSAGE(OffsetCommitResponse,
    (Int32, throttle_ms, .since = 3)
    (TopicOutcomeList, topics));

MESSAGE(WantedTopic,
    (String, name)
    (Int32List, partitions));
MESSAGE(OffsetFetchRequest,
    (String, group)
    (WantedTopicList, topics, .nullable = true)
    (Bool, only_stable, .since = 7));

MESSAGE(FetchedOffset,
    (Int32, partition)
    (Int64, offset)
    (Int32, leader_epoch, .since = 5)
    (String, metadata)
    (Int16, error));
MESSAGE(FetchedTopic,
    (String, name)
    (FetchedOffsetList, offsets));
MESSAGE(OffsetFetchResponse,
    (Int32, throttle_ms, .since = 3)
    (FetchedTopicList, topics)
    (Int16, error, .since = 2));

MESSAGE(OffsetDeleteRequest,
    (String, group)
    (WantedTopicList, topics));
MESSAGE(OffsetDeleteResponse,
    (Int16, error)
    (Int32, throttle_ms)
    (TopicOutcomeList, topics));
/* clang-format on */

#define LONGEST_RETENTION_MS (INT64_MAX / 2 / MICROS_PER_MILLI)

/* A partition that is named again and again would otherwise make a small request costly. */
enum { MOST_PARTITIONS = 100000, MOST_REPLY_BYTES = 64 << 20 };

static int16_t check_request(const Call *call, Str group, size_t partitions) {
    return partitions > MOST_PARTITIONS ? KAFKA_INVALID_REQUEST : group_right_code(call, group);
}

static size_t count_wanted(WantedTopicList topics) {
    size_t count = 0;
    EACH_ITEM(wanted, topics) count += wanted->partitions.count;
    return count;
}

/* The write holds the changes for the outcomes that have no error. */
static CallState commit_outcomes(Call *call, LogWrite *write, TopicOutcomeList topics) {
    bool has_changes = false;
    EACH_ITEM(topic, topics)
        EACH_ITEM(outcome, topic->partitions) has_changes |= !outcome->error;
    if (!has_changes) log_abort(write);
    if (!has_changes || log_commit(write, &(Error){0})) return group_call_end(call);
    EACH_ITEM(topic, topics)
        EACH_ITEM(outcome, topic->partitions)
            if (!outcome->error) outcome->error = group_code(GROUP_NOT_STORED);
    return group_call_end(call);
}

static CallState serve_commit(Call *call) {
    const OffsetCommitRequest *request = call->request;
    OffsetCommitResponse *response = call->response;
    Claimant who = {request->member, request->instance, request->generation};
    int64_t retention_ms = request->retention_ms > 0 ? MIN(request->retention_ms, LONGEST_RETENTION_MS) : 0;
    size_t count = 0;
    EACH_ITEM(topic, request->topics) count += topic->offsets.count;
    int16_t refusal = check_request(call, request->group, count);
    hub_lock(call->hub);
    if (!refusal) refusal = group_code(groups_admit_commit(call->broker, request->group, who, false));
    LogWrite *write = log_begin(call->hub->log);
    EACH_ITEM(topic, request->topics) {
        TopicOutcome *outcomes = LIST_ADD(call->arena, &response->topics, topic->name);
        EACH_ITEM(sent, topic->offsets) {
            Offset offset = {NULL,           (uint32_t)sent->partition,
                             sent->offset,   sent->leader_epoch,
                             sent->metadata, .retention = retention_ms * MICROS_PER_MILLI};
            int16_t error = refusal ? refusal : offset_check(call, topic->name, &offset);
            if (!error) offsets_put(call->hub->log, write, request->group, &offset);
            LIST_ADD(call->arena, &outcomes->partitions, sent->partition, error);
        }
    }
    return commit_outcomes(call, write, response->topics);
}

/* `topic` is NULL if there is none, which is no error. */
static FetchedOffset fetch_offset(Call *call, const Topic *topic, int32_t partition) {
    const OffsetFetchRequest *request = call->request;
    const Log *log = call->hub->log;
    Offset found;
    if (topic && request->only_stable && offsets_is_pending(log, request->group, topic, (uint32_t)partition))
        return (FetchedOffset){partition, -1, -1, .error = KAFKA_UNSTABLE_OFFSET_COMMIT};
    if (!topic || !offsets_find(log, request->group, topic, (uint32_t)partition, &found))
        return (FetchedOffset){partition, -1, -1};
    if (found.metadata.len && arena_size(call->arena) > MOST_REPLY_BYTES)
        return (FetchedOffset){partition, -1, -1, .error = KAFKA_MESSAGE_TOO_LARGE};
    return (FetchedOffset){partition, found.offset, found.leader_epoch, arena_str(call->arena, found.metadata)};
}

static void fetch_wanted(Call *call, const WantedTopic *wanted, int16_t refusal) {
    OffsetFetchResponse *response = call->response;
    Error err;
    const Topic *topic = topic_for(call->session, wanted->name, RIGHT_READ, &err);
    if (!refusal && !topic && err.code == ERR_DENIED) refusal = KAFKA_TOPIC_AUTHORIZATION_FAILED;
    FetchedTopic *fetched = LIST_ADD(call->arena, &response->topics, wanted->name);
    EACH_ITEM(partition, wanted->partitions) {
        FetchedOffset *out = LIST_ADD(call->arena, &fetched->offsets, *partition, -1, -1, .error = refusal);
        if (!refusal) *out = fetch_offset(call, topic, *partition);
    }
}

static void fetch_all(Call *call, Str group) {
    OffsetFetchResponse *response = call->response;
    FetchedTopic *fetched = NULL;
    Offsets all = offsets_of(call->hub->log, group, call->arena);
    EACH_ITEM(offset, all) {
        Str name = topic_name(offset->topic);
        if (!topic_for(call->session, name, RIGHT_READ, &(Error){0})) continue;
        if (!fetched || !str_equal(fetched->name, name)) fetched = LIST_ADD(call->arena, &response->topics, name);
        *LIST_ADD(call->arena, &fetched->offsets, 0) = fetch_offset(call, offset->topic, (int32_t)offset->partition);
    }
}

static CallState serve_fetch(Call *call) {
    const OffsetFetchRequest *request = call->request;
    OffsetFetchResponse *response = call->response;
    response->error = check_request(call, request->group, count_wanted(request->topics));
    if (response->error && call->version >= 2) return CALL_ANSWERED;
    hub_lock(call->hub);
    if (request->topics.is_null && !response->error) fetch_all(call, request->group);
    EACH_ITEM(wanted, request->topics) fetch_wanted(call, wanted, response->error);
    return group_call_end(call);
}

static CallState serve_delete(Call *call) {
    const OffsetDeleteRequest *request = call->request;
    OffsetDeleteResponse *response = call->response;
    if ((response->error = check_request(call, request->group, count_wanted(request->topics)))) return CALL_ANSWERED;
    hub_lock(call->hub);
    const Group *group = group_named(call->broker, request->group);
    if (!group || (group->state != GROUP_EMPTY && !group_is_of_consumers(group))) {
        response->error = group_code(group ? GROUP_NOT_EMPTY : GROUP_NOT_FOUND);
        return group_call_end(call);
    }
    GroupTopics subscribed = group_topics(group, call->arena);
    LogWrite *write = log_begin(call->hub->log);
    EACH_ITEM(topic, request->topics) {
        TopicOutcome *outcomes = LIST_ADD(call->arena, &response->topics, topic->name);
        EACH_ITEM(partition, topic->partitions) {
            Offset offset = {.partition = (uint32_t)*partition};
            int16_t error = offset_check(call, topic->name, &offset);
            if (!error && group_topics_have(&subscribed, topic->name)) error = KAFKA_GROUP_SUBSCRIBED_TO_TOPIC;
            if (!error) offsets_remove(write, request->group, offset.topic, offset.partition);
            LIST_ADD(call->arena, &outcomes->partitions, *partition, error);
        }
    }
    return commit_outcomes(call, write, response->topics);
}

const Api group_offset_apis[] = {
    API(OffsetCommit, 8, 2, 8, 8, serve_commit),
    API(OffsetFetch, 9, 1, 7, 6, serve_fetch),
    API(OffsetDelete, 47, 0, 0, NEVER_FLEXIBLE, serve_delete),
    {0},
};

/* list_offsets.c: ListOffsets and OffsetForLeaderEpoch, which tell of nothing that Fetch would not give. */
#include "protocol/kafka/admin.h"
#include "protocol/kafka/partitions.h"

/* clang-format off */
MESSAGE(SoughtPartition,
    (Int32, number)
    (Int32, leader_epoch, .since = 4, .fallback = NO_EPOCH)
    (Int64, time));
MESSAGE(SoughtTopic,
    (String, name)
    (SoughtPartitionList, partitions));
MESSAGE(ListOffsetsRequest,
    (Int32, replica)
    (Bool, only_committed, .since = 2)
    (SoughtTopicList, topics));

MESSAGE(ListedPartition,
    (Int32, number)
    (Int16, error)
    (Int64, time)
    (Int64, offset)
    (Int32, leader_epoch, .since = 4));
MESSAGE(ListedTopic,
    (String, name)
    (ListedPartitionList, partitions));
MESSAGE(ListOffsetsResponse,
    (Int32, throttle_ms, .since = 2)
    (ListedTopicList, topics));

MESSAGE(EpochPartition,
    (Int32, number)
    (Int32, leader_epoch)
    (Int32, sought_epoch));
MESSAGE(EpochTopic,
    (String, name)
    (EpochPartitionList, partitions));
MESSAGE(OffsetForLeaderEpochRequest,
    (Int32, replica, .since = 3)
    (EpochTopicList, topics));

MESSAGE(EpochEnd,
    (Int16, error)
    (Int32, number)
    (Int32, epoch)
    (Int64, offset));
MESSAGE(EpochEnds,
    (String, name)
    (EpochEndList, partitions));
MESSAGE(OffsetForLeaderEpochResponse,
    (Int32, throttle_ms)
    (EpochEndsList, topics));
/* clang-format on */

enum { SOUGHT_END = -1, SOUGHT_START = -2, SOUGHT_LATEST_TIME = -3, OLDEST_WITH_LATEST_TIME = 7 };

static int16_t list_offset(const Call *call, Topic *topic, int64_t time, ListedPartition *out) {
    const ListOffsetsRequest *request = call->request;
    uint32_t partition = (uint32_t)out->number;
    int64_t end = readable_end(topic, partition, request->only_committed);
    TimedOffset found = {time == SOUGHT_END ? end : topic_extent(topic, partition).start, -1};
    Error err;
    if (time < (call->version >= OLDEST_WITH_LATEST_TIME ? SOUGHT_LATEST_TIME : SOUGHT_START))
        return KAFKA_UNSUPPORTED_VERSION;
    if (time != SOUGHT_END && time != SOUGHT_START) {
        if (!(time == SOUGHT_LATEST_TIME ? log_find_latest(topic, partition, end, &found, &err)
                                         : log_find_first(topic, partition, time, end, &found, &err)))
            return kafka_code(&err);
        if (found.offset == end) return KAFKA_OK;
    }
    *out = (ListedPartition){out->number, KAFKA_OK, found.time, found.offset, LEADER_EPOCH};
    return KAFKA_OK;
}

/* A search may unpack a large batch, so a partition that is named twice is refused, as in Kafka. */
static size_t mention(Mentions *mentions, const Topic *topic, int32_t partition) {
    uint64_t key[] = {topic_number(topic), (uint32_t)partition};
    return mentions_add(mentions, (Str){(const char *)key, sizeof key});
}

static Mentions *count_mentions(Call *call) {
    const ListOffsetsRequest *request = call->request;
    Mentions *mentions = mentions_new(call->arena);
    EACH_ITEM(sought, request->topics) {
        const Topic *topic = log_topic(call->hub->log, sought->name);
        EACH_ITEM(partition, sought->partitions)
            if (topic) mention(mentions, topic, partition->number);
    }
    return mentions;
}

static CallState serve_list_offsets(Call *call) {
    const ListOffsetsRequest *request = call->request;
    ListOffsetsResponse *response = call->response;
    hub_lock(call->hub);
    Mentions *mentions = count_mentions(call);
    EACH_ITEM(sought, request->topics) {
        Named named = named_topic(call, sought->name, RIGHT_READ | RIGHT_WRITE);
        ListedTopic *listed = LIST_ADD(call->arena, &response->topics, sought->name);
        EACH_ITEM(partition, sought->partitions) {
            int16_t error = partition_error(named, partition->number, partition->leader_epoch);
            if (!error && mention(mentions, named.topic, partition->number) > 2) /* counting this one */
                error = KAFKA_INVALID_REQUEST;
            ListedPartition *out =
                LIST_ADD(call->arena, &listed->partitions, partition->number, error, -1, -1, NO_EPOCH);
            if (!error) out->error = list_offset(call, named.topic, partition->time, out);
        }
    }
    hub_unlock(call->hub);
    return CALL_ANSWERED;
}

static CallState serve_epoch_ends(Call *call) {
    const OffsetForLeaderEpochRequest *request = call->request;
    OffsetForLeaderEpochResponse *response = call->response;
    hub_lock(call->hub);
    EACH_ITEM(sought, request->topics) {
        Named named = named_topic(call, sought->name, RIGHT_READ | RIGHT_WRITE);
        EpochEnds *ends = LIST_ADD(call->arena, &response->topics, sought->name);
        EACH_ITEM(partition, sought->partitions) {
            int16_t error = partition_error(named, partition->number, partition->leader_epoch);
            bool is_known = !error && partition->sought_epoch == LEADER_EPOCH;
            LIST_ADD(call->arena, &ends->partitions, error, partition->number, is_known ? LEADER_EPOCH : NO_EPOCH,
                     is_known ? readable_end(named.topic, (uint32_t)partition->number, false) : -1);
        }
    }
    hub_unlock(call->hub);
    return CALL_ANSWERED;
}

const Api list_offsets_apis[] = {
    API(ListOffsets, 2, 1, 7, 6, serve_list_offsets),
    API(OffsetForLeaderEpoch, 23, 2, 4, 4, serve_epoch_ends),
    {0},
};

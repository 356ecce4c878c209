/* fetch.c: Fetch. It gives stored batches as they are, and only those that are synced. */
#include "protocol/kafka/call.h"

/* clang-format off */
MESSAGE(WantedPartition,
    (Int32, number)
    (Int32, leader_epoch, .since = 9, .fallback = -1)
    (Int64, offset)
    (Int32, last_fetched_epoch, .since = 12, .fallback = -1)
    (Int64, log_start, .since = 5)
    (Int32, most_bytes));
MESSAGE(WantedTopic,
    (String, name)
    (WantedPartitionList, partitions));
MESSAGE(ForgottenTopic,
    (String, name)
    (Int32List, partitions));
MESSAGE(FetchRequest,
    (Int32, replica)
    (Int32, most_wait_ms)
    (Int32, least_bytes)
    (Int32, most_bytes)
    (Bool, only_committed)
    (Int32, session, .since = 7)
    (Int32, session_epoch, .since = 7, .fallback = -1)
    (WantedTopicList, topics)
    (ForgottenTopicList, forgotten, .since = 7)
    (String, rack, .since = 11));

MESSAGE(Abortion,
    (Int64, producer)
    (Int64, first_offset));
MESSAGE(FetchedPartition,
    (Int32, number)
    (Int16, error)
    (Int64, high_watermark)
    (Int64, stable_end)
    (Int64, log_start, .since = 5)
    (AbortionList, aborted, .nullable = true)
    (Int32, preferred_replica, .since = 11)
    (Pieces, records));
MESSAGE(FetchedTopic,
    (String, name)
    (FetchedPartitionList, partitions));
MESSAGE(FetchResponse,
    (Int32, throttle_ms)
    (Int16, error, .since = 7)
    (Int32, session, .since = 7)
    (FetchedTopicList, topics));
/* clang-format on */

/* Gives how many bytes it found. */
static size_t fetch_partition(Call *call, Topic *topic, const WantedPartition *wanted, FetchedPartition *out) {
    uint32_t partition = (uint32_t)wanted->number;
    if (partition >= topic_config(topic)->partitions) out->error = KAFKA_UNKNOWN_TOPIC_OR_PARTITION;
    if (out->error) return 0;
    Extent extent = topic_extent(topic, partition);
    out->high_watermark = out->stable_end = extent.synced;
    out->log_start = extent.start;
    Frames frames = {0};
    Error err;
    if (wanted->offset < extent.start || wanted->offset > extent.end)
        out->error = KAFKA_OFFSET_OUT_OF_RANGE;
    else if (!log_read_frames(topic, partition, wanted->offset, extent.synced, (size_t)MAX(wanted->most_bytes, 0),
                              call->arena, &frames, &err))
        out->error = kafka_code(&err);
    size_t bytes = 0;
    EACH_ITEM(frame, frames) {
        LIST_ADD(call->arena, &out->records, frame->batch.data, frame->batch.len);
        bytes += frame->batch.len;
    }
    return bytes;
}

static CallState serve_fetch(Call *call) {
    const FetchRequest *request = call->request;
    FetchResponse *response = call->response;
    int64_t bytes = 0;
    bool has_error = false;
    hub_lock(call->hub);
    EACH_ITEM(wanted, request->topics) {
        Error err;
        Topic *topic = topic_for(call->session, wanted->name, RIGHT_READ, &err);
        FetchedTopic *fetched = LIST_ADD(call->arena, &response->topics, wanted->name);
        EACH_ITEM(partition, wanted->partitions) {
            FetchedPartition *out = LIST_ADD(call->arena, &fetched->partitions, partition->number,
                                             topic ? KAFKA_OK : kafka_code(&err), -1, -1, -1, .preferred_replica = -1);
            if (topic) bytes += (int64_t)fetch_partition(call, topic, partition, out);
            has_error |= out->error != KAFKA_OK;
        }
        if (topic) call_watch(call, topic);
    }
    hub_unlock(call->hub);
    call->due = call->began + request->most_wait_ms * MICROS_PER_MILLI;
    return has_error || bytes >= request->least_bytes || clock_now() >= call->due ? CALL_ANSWERED : CALL_PARKED;
}

const Api fetch_apis[] = {API(Fetch, 1, 4, 12, 12, serve_fetch), {0}};

/* delete_records.c: DeleteRecords. A request is one commit. What a job could not recover without is never deleted. */
#include "protocol/kafka/partitions.h"

/* clang-format off */
MESSAGE(Trim,
    (Int32, partition)
    (Int64, start));
MESSAGE(TopicTrims,
    (String, name)
    (TrimList, trims));
MESSAGE(DeleteRecordsRequest,
    (TopicTrimsList, topics)
    (Int32, timeout_ms));

MESSAGE(Trimmed,
    (Int32, partition)
    (Int64, start)
    (Int16, error));
MESSAGE(TrimmedTopic,
    (String, name)
    (TrimmedList, partitions));
MESSAGE(DeleteRecordsResponse,
    (Int32, throttle_ms)
    (TrimmedTopicList, topics));
/* clang-format on */

enum { ALL_RECORDS = -1 };

static bool must_wait(Call *call) {
    const DeleteRecordsRequest *request = call->request;
    EACH_ITEM(each, request->topics) {
        Topic *topic = named_topic(call, each->name, RIGHT_WRITE).topic;
        if (!topic || !topic_await_claims(topic)) continue;
        call_watch(call, topic);
        return true;
    }
    return false;
}

static int16_t trim(LogWrite *write, Topic *topic, int64_t start, Trimmed *out) {
    uint32_t partition = (uint32_t)out->partition;
    const TopicConfig *config = topic_config(topic);
    Extent extent = topic_extent(topic, partition);
    if (start == ALL_RECORDS) start = extent.synced;
    if (config->compacted && !config->retention_age && !config->retention_bytes) return KAFKA_POLICY_VIOLATION;
    if (start < 0 || start > extent.synced) return KAFKA_OFFSET_OUT_OF_RANGE;
    if (start > MAX(extent.start, topic_spared(topic, partition))) return KAFKA_POLICY_VIOLATION;
    if (partition_is_claimed(topic, partition)) return KAFKA_INVALID_REQUEST; /* it is named twice */
    log_trim(write, topic, partition, start);
    out->start = MAX(start, extent.start);
    return KAFKA_OK;
}

static void delete_records(Call *call) {
    const DeleteRecordsRequest *request = call->request;
    DeleteRecordsResponse *response = call->response;
    LogWrite *write = log_begin(call->hub->log);
    bool has_any = false;
    EACH_ITEM(each, request->topics) {
        Named named = named_topic(call, each->name, RIGHT_WRITE);
        TrimmedTopic *trimmed = LIST_ADD(call->arena, &response->topics, each->name);
        EACH_ITEM(wanted, each->trims) {
            int16_t error = partition_error(named, wanted->partition, NO_EPOCH);
            Trimmed *out = LIST_ADD(call->arena, &trimmed->partitions, wanted->partition, -1, error);
            if (!error) out->error = trim(write, named.topic, wanted->start, out);
            has_any |= !out->error;
        }
    }
    if (!has_any) {
        log_abort(write);
        return;
    }
    Error err;
    if ((call->commit = log_commit(write, &err))) return;
    EACH_ITEM(trimmed, response->topics)
        EACH_ITEM(out, trimmed->partitions)
            if (!out->error) *out = (Trimmed){out->partition, -1, kafka_code(&err)};
}

static CallState serve_delete_records(Call *call) {
    hub_lock(call->hub);
    bool waits = must_wait(call);
    if (!waits) delete_records(call);
    hub_unlock(call->hub);
    return waits ? CALL_PARKED : CALL_ANSWERED;
}

const Api delete_records_apis[] = {API(DeleteRecords, 21, 0, 2, 2, serve_delete_records), {0}};

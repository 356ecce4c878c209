/* produce.c: Produce. A request is one commit, and its batches are stored as they came. */
#include "protocol/kafka/call.h"

/* clang-format off */
MESSAGE(SentBatch,
    (Int32, partition)
    (Bytes, records, .nullable = true));
MESSAGE(SentTopic,
    (String, name)
    (SentBatchList, batches));
MESSAGE(ProduceRequest,
    (String, transactional_id, .since = 3, .nullable = true)
    (Int16, acks)
    (Int32, timeout_ms)
    (SentTopicList, topics));

MESSAGE(RecordFault,
    (Int32, index)
    (String, message, .nullable = true));
MESSAGE(BatchOutcome,
    (Int32, partition)
    (Int16, error)
    (Int64, offset)
    (Int64, append_time, .since = 2)
    (Int64, log_start, .since = 5)
    (RecordFaultList, faults, .since = 8)
    (String, message, .since = 8, .nullable = true));
MESSAGE(TopicOutcome,
    (String, name)
    (BatchOutcomeList, batches));
MESSAGE(ProduceResponse,
    (TopicOutcomeList, topics)
    (Int32, throttle_ms, .since = 1));
/* clang-format on */

static void fail(Call *call, BatchOutcome *outcome, const Error *err) {
    *outcome = (BatchOutcome){
        outcome->partition, kafka_code(err), -1, -1, -1, .message = arena_str(call->arena, str_of(err->message))};
}

static bool append(LogWrite *write, Topic *topic, const SentBatch *batch, BatchOutcome *outcome, Error *err) {
    uint32_t partition = (uint32_t)batch->partition;
    if (partition >= topic_config(topic)->partitions)
        return error_set(err, ERR_NO_TABLE, "the topic has no partition %d", batch->partition);
    const char *fault = new_batch_fault(batch->records);
    if (fault) return error_set(err, ERR_DATA, "%s", fault);
    Extent extent = topic_extent(topic, partition);
    *outcome = (BatchOutcome){batch->partition, KAFKA_OK, extent.end, -1, extent.start};
    return log_append_batch(write, topic, partition, batch->records, err);
}

static CallState serve_produce(Call *call) {
    const ProduceRequest *request = call->request;
    ProduceResponse *response = call->response;
    Error err;
    hub_lock(call->hub);
    LogWrite *write = log_begin(call->hub->log);
    EACH_ITEM(sent, request->topics) {
        TopicOutcome *outcomes = LIST_ADD(call->arena, &response->topics, sent->name);
        Topic *topic = topic_for(call->session, sent->name, RIGHT_WRITE, &err);
        EACH_ITEM(batch, sent->batches) {
            BatchOutcome *outcome = LIST_ADD(call->arena, &outcomes->batches, batch->partition);
            if (!topic || !append(write, topic, batch, outcome, &err)) fail(call, outcome, &err);
        }
    }
    call->commit = log_commit(write, &err);
    EACH_ITEM(outcomes, response->topics) {
        Topic *topic = log_topic(call->hub->log, outcomes->name);
        if (topic && call->commit) broker_note_append(call->broker, topic, call->commit);
        EACH_ITEM(outcome, outcomes->batches)
            if (!call->commit && !outcome->error) fail(call, outcome, &err);
    }
    hub_unlock(call->hub);
    return request->acks ? CALL_ANSWERED : CALL_SILENT;
}

const Api produce_apis[] = {API(Produce, 0, 0, 9, 9, serve_produce), {0}};

/* produce.c: Produce. A request is one commit, and its batches are stored as they came. */
#include "protocol/kafka/transactions.h"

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

enum { OLDEST_SERVED = 3, OLDEST_WITH_ZSTD = 7, REQUEST_UNPACKED_BYTES = 4 * MAX_UNPACKED_BYTES };

/* One batch on its way to its partition. Once its outcome has an error, it goes no further. */
typedef struct {
    Topic *topic;
    uint32_t partition;
    Str sent;
    NewBatch batch;
    BatchOutcome *outcome;
} Delivery;

typedef struct {
    Delivery *items;
    size_t count;
} Deliveries;

#define EACH_LIVE(delivery, list)                                                                                      \
    EACH_ITEM(delivery, list)                                                                                          \
        if (!(delivery)->outcome->error)

static void refuse(Call *call, const Delivery *delivery, int16_t code, const char *message) {
    *delivery->outcome = (BatchOutcome){
        (int32_t)delivery->partition, code, -1, -1, -1, .message = arena_str(call->arena, str_of(message))};
}

static void fail(Call *call, const Delivery *delivery, const Error *err) {
    refuse(call, delivery, kafka_code(err), err->message);
}

static Deliveries address(Call *call) {
    const ProduceRequest *request = call->request;
    ProduceResponse *response = call->response;
    Deliveries deliveries = {0};
    EACH_ITEM(sent, request->topics) {
        Error err;
        Topic *topic = topic_for(call->session, sent->name, RIGHT_WRITE, &err);
        BatchOutcome *outcome = ARENA_ARRAY(call->arena, BatchOutcome, sent->batches.count);
        LIST_ADD(call->arena, &response->topics, sent->name, {outcome, sent->batches.count});
        EACH_ITEM(batch, sent->batches) {
            Delivery *delivery = LIST_ADD(call->arena, &deliveries, topic, (uint32_t)batch->partition, batch->records,
                                          .outcome = outcome++);
            if (call->version < OLDEST_SERVED) /* librdkafka compresses only if these are advertised */
                refuse(call, delivery, KAFKA_UNSUPPORTED_VERSION, "Produce is served from version 3");
            else if (request->acks < -1 || request->acks > 1)
                refuse(call, delivery, KAFKA_INVALID_REQUIRED_ACKS, "acks must be 0, 1 or all");
            else if (!topic)
                fail(call, delivery, &err);
            else if (delivery->partition >= topic_config(topic)->partitions)
                refuse(call, delivery, KAFKA_UNKNOWN_TOPIC_OR_PARTITION, "the topic has no such partition");
            else if (topic_config(topic)->batch_bytes && batch->records.len > topic_config(topic)->batch_bytes)
                refuse(call, delivery, KAFKA_MESSAGE_TOO_LARGE, "the batch is past the topic's max.message.bytes");
        }
    }
    return deliveries;
}

static void stop_waiting(Call *call) {
    hub_lock(call->hub);
    topics_forget(call->session, call->waiter);
    hub_unlock(call->hub);
}

static bool is_held_back(Call *call, Deliveries deliveries) {
    const Topic *checked = NULL;
    EACH_LIVE(delivery, deliveries) {
        if (delivery->topic != checked && topic_holds_back(call->session, delivery->topic, call->waiter)) {
            call->leave = stop_waiting;
            return true;
        }
        checked = delivery->topic;
    }
    return false;
}

/* Whether the call must park. What says so also sees to it that the call is served again. */
static bool must_wait(Call *call, Deliveries deliveries) {
    if (!hub_has_room(call->hub, call->waiter)) return true;
    EACH_LIVE(delivery, deliveries) {
        if (!topic_await_claims(delivery->topic)) continue;
        call_watch(call, delivery->topic);
        return true;
    }
    return false;
}

/* Without the lock, since it unpacks. */
static void inspect(Call *call, Delivery *delivery, size_t *room) {
    RecordBatch header =
        delivery->sent.len >= BATCH_HEADER_BYTES ? record_batch_header(delivery->sent) : (RecordBatch){0};
    Error err;
    bool is_sound = new_batch_check(delivery->sent, room, call->arena, &delivery->batch, &err);
    if (!is_sound && err.code == ERR_DAMAGED)
        refuse(call, delivery, KAFKA_CORRUPT_MESSAGE, err.message);
    else if (!is_sound)
        fail(call, delivery, &err);
    else if ((header.attributes & BATCH_CODEC) == CODEC_ZSTD && call->version < OLDEST_WITH_ZSTD)
        refuse(call, delivery, KAFKA_UNSUPPORTED_COMPRESSION_TYPE, "zstd needs version 7 of Produce");
    else if (header.attributes & BATCH_CONTROL)
        refuse(call, delivery, KAFKA_INVALID_RECORD, "clients may not write control records");
    else if (header.producer.id >= 0 && header.producer.sequence < 0)
        refuse(call, delivery, KAFKA_INVALID_RECORD, "a batch has a producer's id and no sequence number");
}

static void refuse_keyless(Call *call, const Delivery *delivery) {
    refuse(call, delivery, KAFKA_INVALID_RECORD, "a compacted topic takes no record without a key");
    LIST_ADD(call->arena, &delivery->outcome->faults, (int32_t)delivery->batch.keyless, delivery->outcome->message);
}

static void append_once(Call *call, LogWrite *write, const Delivery *delivery) {
    const ProduceRequest *request = call->request;
    Admission admission =
        producer_admit(call, request->transactional_id, delivery->topic, delivery->partition, &delivery->batch.header);
    Error err;
    if (admission.error)
        refuse(call, delivery, admission.error, admission.message);
    else if (admission.original >= 0) /* the reply waits for this write's sync, which follows the original's */
        delivery->outcome->offset = admission.original;
    else if (!log_append_checked(write, delivery->topic, delivery->partition, &delivery->batch, &err))
        fail(call, delivery, &err);
}

static void append(Call *call, LogWrite *write, const Delivery *delivery) {
    Topic *topic = delivery->topic;
    Extent extent = topic_extent(topic, delivery->partition);
    *delivery->outcome = (BatchOutcome){(int32_t)delivery->partition, KAFKA_OK, extent.end, -1, extent.start};
    if (log_topic(call->hub->log, topic_name(topic)) != topic)
        refuse(call, delivery, KAFKA_UNKNOWN_TOPIC_OR_PARTITION, "the topic has been dropped");
    else if (partition_is_claimed(topic, delivery->partition))
        refuse(call, delivery, KAFKA_INVALID_REQUEST, "the request names the partition twice");
    else if (topic_config(topic)->compacted && delivery->batch.keyless >= 0)
        refuse_keyless(call, delivery);
    else
        append_once(call, write, delivery);
}

static void store(Call *call, Deliveries deliveries) {
    LogWrite *write = log_begin(call->hub->log);
    log_defer_bulk(write);
    bool has_any = false;
    EACH_LIVE(delivery, deliveries) {
        append(call, write, delivery);
        has_any |= !delivery->outcome->error;
    }
    if (!has_any) {
        log_abort(write);
        return;
    }
    Error err;
    call->commit = log_commit(write, &err);
    hub_note_commit(call->hub, call->commit, true); /* with acks=0 no reply asks for the sync that readers need */
    const Topic *noted = NULL;
    EACH_LIVE(delivery, deliveries) {
        if (!call->commit)
            fail(call, delivery, &err);
        else if (delivery->topic != noted)
            broker_note_append(call->broker, delivery->topic, call->commit);
        noted = delivery->topic;
    }
}

/* With acks=0, only a closed connection can tell of an error. */
static CallState end_unanswered(Call *call, Deliveries deliveries) {
    EACH_ITEM(delivery, deliveries) {
        if (!delivery->outcome->error) continue;
        call->peer->report(call->peer, arena_printf(call->arena, "closed, since a Produce with acks=0 failed: %s",
                                                    delivery->outcome->message.data)
                                           .data);
        return CALL_FATAL;
    }
    return CALL_SILENT;
}

static CallState serve_produce(Call *call) {
    const ProduceRequest *request = call->request;
    hub_lock(call->hub);
    Deliveries deliveries = address(call);
    bool waits = is_held_back(call, deliveries) || must_wait(call, deliveries);
    hub_unlock(call->hub);
    if (waits) return CALL_PARKED;

    size_t room = REQUEST_UNPACKED_BYTES;
    EACH_LIVE(delivery, deliveries) inspect(call, delivery, &room);

    hub_lock(call->hub);
    waits = must_wait(call, deliveries);
    if (!waits) store(call, deliveries);
    hub_unlock(call->hub);
    return waits ? CALL_PARKED : request->acks ? CALL_ANSWERED : end_unanswered(call, deliveries);
}

const Api produce_apis[] = {API(Produce, 0, 0, 9, 9, serve_produce), {0}};

/* transactions.c: what an idempotent or transactional producer asks of its coordinator. Each request takes WRITE on the
 * transactional id, as a name. */
#include "protocol/kafka/transactions.h"

#include "broker/transaction_gate.h"
#include "broker/transactions.h"
#include "log/producers.h"
#include "protocol/kafka/group_call.h"

/* clang-format off */
MESSAGE(InitProducerIdRequest,
    (String, name, .nullable = true)
    (Int32, timeout_ms)
    (Int64, producer, .since = 3, .fallback = -1)
    (Int16, epoch, .since = 3, .fallback = -1));
MESSAGE(InitProducerIdResponse,
    (Int32, throttle_ms)
    (Int16, error)
    (Int64, producer)
    (Int16, epoch));

MESSAGE(AddedTopic,
    (String, name)
    (Int32List, partitions));
MESSAGE(AddPartitionsToTxnRequest,
    (String, name)
    (Int64, producer)
    (Int16, epoch)
    (AddedTopicList, topics));

MESSAGE(PartitionOutcome,
    (Int32, partition)
    (Int16, error));
MESSAGE(TopicOutcome,
    (String, name)
    (PartitionOutcomeList, partitions));
MESSAGE(AddPartitionsToTxnResponse,
    (Int32, throttle_ms)
    (TopicOutcomeList, topics));

MESSAGE(AddOffsetsToTxnRequest,
    (String, name)
    (Int64, producer)
    (Int16, epoch)
    (String, group));
MESSAGE(AddOffsetsToTxnResponse,
    (Int32, throttle_ms)
    (Int16, error));

MESSAGE(SentOffset,
    (Int32, partition)
    (Int64, offset)
    (Int32, leader_epoch, .since = 2, .fallback = -1)
    (String, metadata, .nullable = true));
MESSAGE(SentTopic,
    (String, name)
    (SentOffsetList, offsets));
MESSAGE(TxnOffsetCommitRequest,
    (String, name)
    (String, group)
    (Int64, producer)
    (Int16, epoch)
    (Int32, generation, .since = 3, .fallback = -1)
    (String, member, .since = 3)
    (String, instance, .since = 3, .nullable = true)
    (SentTopicList, topics));
MESSAGE(TxnOffsetCommitResponse,
    (Int32, throttle_ms)
    (TopicOutcomeList, topics));

MESSAGE(EndTxnRequest,
    (String, name)
    (Int64, producer)
    (Int16, epoch)
    (Bool, commits));
MESSAGE(EndTxnResponse,
    (Int32, throttle_ms)
    (Int16, error));
/* clang-format on */

#define PRODUCER_OF(request) ((Producer){(request)->producer, (request)->epoch})
#define EACH_OUTCOME(outcome, topics)                                                                                  \
    EACH_ITEM(topic, topics)                                                                                           \
        EACH_ITEM(outcome, topic->partitions)

enum { MOST_OFFSETS = 100000 }; /* in one request */

/* `knows_fenced` says that the request's version has a code of its own for that. */
static int16_t txn_code(TxnError error, bool knows_fenced) {
    static const int16_t codes[] = {
        [TXN_BAD_NAME] = KAFKA_INVALID_REQUEST,
        [TXN_BAD_TIMEOUT] = KAFKA_INVALID_TRANSACTION_TIMEOUT,
        [TXN_UNKNOWN_PRODUCER] = KAFKA_INVALID_PRODUCER_ID_MAPPING,
        [TXN_FENCED] = KAFKA_INVALID_PRODUCER_EPOCH,
        [TXN_WRONG_STATE] = KAFKA_INVALID_TXN_STATE,
        [TXN_NOT_STORED] = KAFKA_COORDINATOR_NOT_AVAILABLE, /* on which every client tries again */
    };
    return error == TXN_FENCED && knows_fenced ? KAFKA_PRODUCER_FENCED : codes[error];
}

static Admission admit_to_transaction(const Call *call, Str name, Producer producer, Participant place) {
    static const char *const messages[] = {
        [TXN_UNKNOWN_PRODUCER] = "the transactional id is not this producer's",
        [TXN_FENCED] = "the transaction has timed out, or a later producer has taken its transactional id",
        [TXN_WRONG_STATE] = "the partition has not been added to an open transaction",
    };
    if (!name.len || transactor_right_code(call, name))
        return (Admission){KAFKA_TRANSACTIONAL_ID_AUTHORIZATION_FAILED,
                           "a transactional batch takes a transactional id, and WRITE on that", -1};
    TxnError error = transactions_admit(call->broker, name, producer, place);
    return (Admission){txn_code(error, false), messages[error], -1};
}

Admission producer_admit(const Call *call, Str name, const Topic *topic, uint32_t partition, const RecordBatch *batch) {
    Admission admission = {.original = -1};
    if (batch->attributes & BATCH_TRANSACTIONAL)
        admission =
            admit_to_transaction(call, name, batch->producer, (Participant){topic_name(topic), (int32_t)partition});
    if (admission.error) return admission;
    switch (topic_judge_batch(topic, partition, batch, &admission.original)) {
    case SEQUENCE_FENCED: return (Admission){KAFKA_INVALID_PRODUCER_EPOCH, "the producer has a later epoch", -1};
    case SEQUENCE_GAP: return (Admission){KAFKA_OUT_OF_ORDER_SEQUENCE_NUMBER, "the batch is out of sequence", -1};
    case SEQUENCE_STRAY: return (Admission){KAFKA_INVALID_TXN_STATE, "the producer has a transaction open", -1};
    default: return admission;
    }
}

/* Takes the lock, unless the call must park. */
static bool lock_to_end(Call *call, Str name) {
    hub_lock(call->hub);
    Topic *claimed = transactions_find_claim(call->broker, name);
    if (!claimed) return true;
    call_watch(call, claimed);
    hub_unlock(call->hub);
    return false;
}

static CallState serve_init(Call *call) {
    const InitProducerIdRequest *request = call->request;
    InitProducerIdResponse *response = call->response;
    *response = (InitProducerIdResponse){.producer = -1, .epoch = -1};
    if (request->name.data) response->error = transactor_right_code(call, request->name);
    if (!response->error && (request->producer < 0) != (request->epoch < 0)) response->error = KAFKA_INVALID_REQUEST;
    if (response->error) return CALL_ANSWERED;
    if (!lock_to_end(call, request->name)) return CALL_PARKED;
    Producer producer = PRODUCER_OF(request);
    TxnError error = transactions_init(call->broker, request->name, request->timeout_ms, &producer);
    response->error = txn_code(error, call->version >= 4);
    if (!error) *response = (InitProducerIdResponse){.producer = producer.id, .epoch = producer.epoch};
    return group_call_end(call);
}

static CallState serve_end(Call *call) {
    const EndTxnRequest *request = call->request;
    EndTxnResponse *response = call->response;
    if ((response->error = transactor_right_code(call, request->name))) return CALL_ANSWERED;
    if (!lock_to_end(call, request->name)) return CALL_PARKED;
    TxnError error = transactions_end(call->broker, request->name, PRODUCER_OF(request), request->commits);
    response->error = txn_code(error, call->version >= 2);
    return group_call_end(call);
}

/* Whether the call must park. */
static bool waits_at_gate(Call *call) {
    const AddPartitionsToTxnRequest *request = call->request;
    EACH_ITEM(added, request->topics) {
        const Topic *topic = log_topic(call->hub->log, added->name);
        Obstacle obstacle = gate_find_obstacle(call->broker, request->producer, topic, call->began, clock_now());
        if (!obstacle.hold) continue;
        BUF_EACH(Topic *, held, &obstacle.hold->topics) call_watch(call, *held);
        call->due = obstacle.until;
        return true;
    }
    return false;
}

/* Lists an outcome for each partition, and gives them all as participants. False if any is refused. */
static bool check_partitions(Call *call, Participants *out) {
    const AddPartitionsToTxnRequest *request = call->request;
    AddPartitionsToTxnResponse *response = call->response;
    int16_t refusal = transactor_right_code(call, request->name);
    bool ok = !refusal;
    EACH_ITEM(added, request->topics) {
        Error err;
        const Topic *topic = topic_for(call->session, added->name, RIGHT_WRITE, &err);
        TopicOutcome *outcomes = LIST_ADD(call->arena, &response->topics, added->name);
        EACH_ITEM(partition, added->partitions) {
            int16_t error = refusal;
            if (!error && !topic && err.code == ERR_DENIED) error = KAFKA_TOPIC_AUTHORIZATION_FAILED;
            if (!error && (!topic || (uint32_t)*partition >= topic_config(topic)->partitions))
                error = KAFKA_UNKNOWN_TOPIC_OR_PARTITION;
            LIST_ADD(call->arena, &outcomes->partitions, *partition, error);
            LIST_ADD(call->arena, out, added->name, *partition);
            ok &= !error;
        }
    }
    return ok;
}

static void fail_the_rest(TopicOutcomeList topics, int16_t error) {
    EACH_OUTCOME(outcome, topics)
    if (!outcome->error) outcome->error = error;
}

static CallState serve_add_partitions(Call *call) {
    const AddPartitionsToTxnRequest *request = call->request;
    AddPartitionsToTxnResponse *response = call->response;
    Participants participants = {0};
    hub_lock(call->hub);
    if (!check_partitions(call, &participants)) {
        fail_the_rest(response->topics, KAFKA_OPERATION_NOT_ATTEMPTED);
    } else if (waits_at_gate(call)) {
        hub_unlock(call->hub);
        return CALL_PARKED;
    } else {
        TxnError error = transactions_add(call->broker, request->name, PRODUCER_OF(request), participants);
        fail_the_rest(response->topics, txn_code(error, call->version >= 2));
    }
    return group_call_end(call);
}

static int16_t check_group(const Call *call, Str name, Str group) {
    int16_t error = transactor_right_code(call, name);
    if (!error) error = group_right_code(call, group);
    return !error && group.len > MOST_GROUP_NAME_BYTES ? KAFKA_INVALID_GROUP_ID : error;
}

static CallState serve_add_offsets(Call *call) {
    const AddOffsetsToTxnRequest *request = call->request;
    AddOffsetsToTxnResponse *response = call->response;
    if ((response->error = check_group(call, request->name, request->group))) return CALL_ANSWERED;
    Participants group = {&(Participant){request->group, PARTICIPANT_GROUP}, 1};
    hub_lock(call->hub);
    TxnError error = transactions_add(call->broker, request->name, PRODUCER_OF(request), group);
    response->error = txn_code(error, call->version >= 2);
    return group_call_end(call);
}

static int16_t admit_offsets(Call *call) {
    const TxnOffsetCommitRequest *request = call->request;
    size_t count = 0;
    EACH_ITEM(topic, request->topics) count += topic->offsets.count;
    int16_t error = count > MOST_OFFSETS ? KAFKA_INVALID_REQUEST : check_group(call, request->name, request->group);
    if (error) return error;
    Participant group = {request->group, PARTICIPANT_GROUP};
    error = txn_code(transactions_admit(call->broker, request->name, PRODUCER_OF(request), group), false);
    Claimant who = {request->member, request->instance, request->generation};
    return error ? error : group_code(groups_admit_commit(call->broker, request->group, who, true));
}

static CallState serve_offset_commit(Call *call) {
    const TxnOffsetCommitRequest *request = call->request;
    TxnOffsetCommitResponse *response = call->response;
    Log *log = call->hub->log;
    hub_lock(call->hub);
    int16_t refusal = admit_offsets(call);
    LogWrite *write = NULL;
    EACH_ITEM(topic, request->topics) {
        TopicOutcome *outcomes = LIST_ADD(call->arena, &response->topics, topic->name);
        EACH_ITEM(sent, topic->offsets) {
            Offset offset = {NULL, (uint32_t)sent->partition, sent->offset, sent->leader_epoch, sent->metadata};
            int16_t error = refusal ? refusal : offset_check(call, topic->name, &offset);
            if (!error && !write) write = log_begin(log);
            if (!error) offsets_put_pending(log, write, request->group, request->producer, &offset);
            LIST_ADD(call->arena, &outcomes->partitions, sent->partition, error);
        }
    }
    if (write && !log_commit(write, &(Error){0})) fail_the_rest(response->topics, txn_code(TXN_NOT_STORED, false));
    return group_call_end(call);
}

const Api transaction_apis[] = {
    API(InitProducerId, 22, 0, 4, 2, serve_init),           API(AddPartitionsToTxn, 24, 0, 3, 3, serve_add_partitions),
    API(AddOffsetsToTxn, 25, 0, 3, 3, serve_add_offsets),   API(EndTxn, 26, 0, 3, 3, serve_end),
    API(TxnOffsetCommit, 28, 0, 3, 3, serve_offset_commit), {0},
};

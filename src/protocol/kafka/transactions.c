/* transactions.c: what an idempotent or transactional producer asks of its coordinator. */
#include "broker/producer_ids.h"
#include "protocol/kafka/call.h"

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
/* clang-format on */

static CallState serve_init_producer_id(Call *call) {
    const InitProducerIdRequest *request = call->request;
    InitProducerIdResponse *response = call->response;
    *response = (InitProducerIdResponse){0, KAFKA_INVALID_REQUEST, -1, -1};
    if (request->name.data) return CALL_ANSWERED;
    hub_lock(call->hub);
    LogWrite *write = log_begin(call->hub->log);
    int64_t id = producer_id_issue(call->hub->log, write);
    call->commit = log_commit(write, &(Error){0});
    hub_unlock(call->hub);
    response->error = KAFKA_COORDINATOR_NOT_AVAILABLE;
    if (call->commit) *response = (InitProducerIdResponse){.producer = id};
    return CALL_ANSWERED;
}

const Api transaction_apis[] = {API(InitProducerId, 22, 0, 4, 2, serve_init_producer_id), {0}};

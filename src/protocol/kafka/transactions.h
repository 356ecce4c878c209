/* transactions.h: what Produce and Fetch need of producers and their transactions. It needs the hub's lock. */
#pragma once

#include "protocol/kafka/call.h"

typedef struct {
    int16_t error;
    const char *message;
    int64_t original; /* the offset at which the batch is stored already, or -1 */
} Admission;

/* Of a batch that is about to be appended. `name` is the request's transactional id. */
Admission producer_admit(const Call *call, Str name, const Topic *topic, uint32_t partition, const RecordBatch *batch);

static inline int16_t transactor_right_code(const Call *call, Str name) {
    return session_may(call->session, RIGHT_WRITE, name) ? KAFKA_OK : KAFKA_TRANSACTIONAL_ID_AUTHORIZATION_FAILED;
}

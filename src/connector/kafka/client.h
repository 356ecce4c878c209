/* client.h: a client of another Kafka cluster, for one topic and one thread. It must not move while it is open.
 * ERR_IO says that a new client may do better; any other error, that it will not. */
#pragma once

#include "connector/kafka/librdkafka.h"
#include "connector/kafka/properties.h"
#include "connector/remote.h"

typedef struct {
    rd_kafka_t *handle; /* NULL while it is closed */
    rd_kafka_topic_t *topic;
    const char *topic_name;
    int partition_count;
    Error trouble; /* the latest that librdkafka is trying to get over */
    Error failure; /* the first that it will not */
} KafkaClient;

/* `own` ends with a zeroed entry, and goes before `properties`. It waits until the cluster has described the topic. */
bool kafka_client_open(KafkaClient *self, rd_kafka_type_t type, const char *topic, const KafkaProperties *properties,
                       const KafkaProperty own[], Trip *trip, Error *err);
void kafka_client_close(KafkaClient *self);

/* One try of a blocking call. It fails with ERR_BUSY if it is to be made again. */
typedef bool KafkaCall(KafkaClient *self, void *context, int timeout_ms, Error *err);
/* Makes the call in short tries, between which it shows trouble and notices a stop. */
bool kafka_client_await(KafkaClient *self, KafkaCall *call, void *context, Trip *trip, Error *err);

/* These are true if there is no error. The second frees it. */
bool kafka_check(const KafkaClient *self, rd_kafka_resp_err_t code, Error *err);
bool kafka_check_take(const KafkaClient *self, rd_kafka_error_t *error, Error *err);

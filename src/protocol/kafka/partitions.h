/* partitions.h: what the requests that name a partition and a place in it have in common. They need the hub's lock. */
#pragma once

#include "log/producers.h"
#include "protocol/kafka/call.h"

enum { NO_EPOCH = -1 };

/* A topic that a request names. If it is NULL, `error` says why. */
typedef struct {
    Topic *topic;
    int16_t error;
} Named;

static inline Named named_topic(const Call *call, Str name, unsigned rights) {
    Error err;
    Topic *topic = topic_for(call->session, name, rights, &err);
    return (Named){topic, topic ? KAFKA_OK : kafka_code(&err)};
}

static inline int16_t partition_error(Named named, int32_t partition, int32_t leader_epoch) {
    if (!named.topic) return named.error;
    if ((uint32_t)partition >= topic_config(named.topic)->partitions) return KAFKA_UNKNOWN_TOPIC_OR_PARTITION;
    if (leader_epoch == NO_EPOCH || leader_epoch == LEADER_EPOCH) return KAFKA_OK;
    return leader_epoch > LEADER_EPOCH ? KAFKA_UNKNOWN_LEADER_EPOCH : KAFKA_FENCED_LEADER_EPOCH;
}

/* How far a consumer may read. */
static inline int64_t readable_end(const Topic *topic, uint32_t partition, bool only_committed) {
    return only_committed ? topic_stable_end(topic, partition) : topic_extent(topic, partition).synced;
}

/* properties.h: a table's 'properties.*', which have the names of Kafka's Java client, as librdkafka's. */
#pragma once

#include "base/arena.h"
#include "base/option.h"

#define TRUSTSTORE_OPTION "properties.ssl.truststore.location"

typedef struct {
    const char *name, *value;
    bool is_for_producer;
} KafkaProperty;

typedef struct {
    KafkaProperty *items;
    size_t count;
} KafkaProperties;

/* It needs no librdkafka and touches no file. No error quotes a login. */
bool kafka_properties_read(Arena *arena, const Settings *settings, KafkaProperties *out, Error *err);

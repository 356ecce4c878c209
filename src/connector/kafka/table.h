/* table.h: the options of a 'kafka' or 'upsert-kafka' table. Most have Flink's names. */
#pragma once

#include "connector/kafka/properties.h"
#include "connector/record_encoder.h"

typedef enum { PARTITIONER_DEFAULT, PARTITIONER_FIXED, PARTITIONER_ROUND_ROBIN } KafkaPartitioner;

typedef struct {
    const FormatType *type; /* NULL if there is no key */
    Settings settings;      /* without "key." or "value." */
} KafkaFormat;

typedef struct {
    bool is_upsert;
    Str topic, id_prefix, key_fields; /* the first is followed by a NUL */
    int partitioner, guarantee, fields_include;
    int64_t renewal;
    KafkaProperties properties;
    KafkaFormat key, value;
    const size_t *key_columns;
    size_t key_count;
} KafkaTable;

extern const Option kafka_options[], kafka_passive_options[];

bool kafka_table_read(Arena *arena, const PlanTable *table, const Settings *settings, KafkaTable *out, Error *err);
bool kafka_table_describe(PlanTable *table, Error *err);
bool kafka_encoder_init(RecordEncoder *out, Arena *arena, const KafkaTable *kafka, const TableSpec *table, Error *err);

/* sink.c: the connectors 'kafka' and 'upsert-kafka', which write to another cluster. Rows wait on disk like this:
 *
 *     row   version:u8 = 1  time:signed  key  value  headers      the time is in ms, or 0 for that of sending
 *     key   its length plus one and its bytes, or 0 for null; so are the value and the headers (record_headers.h) */
#include "connector/connector_type.h"

#include <inttypes.h>
#include <sys/random.h>

#include "connector/kafka/position.h"
#include "connector/kafka/table.h"
#include "log/record_headers.h"

enum { ROW_VERSION = 1 };

typedef struct {
    Sink sink;
    RemoteType remote;
    KafkaTable table;
    RecordEncoder encoder;
    KafkaClient producer;
    KafkaPosition position; /* it has no id unless delivery is exactly once */
    uint32_t turn;
} KafkaSink;

static bool kafka_encode(const Sink *sink, const Batch *rows, Arena *scratch, Buf *out, Error *err) {
    const LogRecord *records = records_encode(&((const KafkaSink *)sink)->encoder, rows, scratch, err);
    for (size_t row = 0; records && row < rows->len; row++) {
        const LogRecord *record = &records[row];
        if (record->time != TIME_OF_COMMIT && record->time <= 0)
            return error_set(err, ERR_DATA, "a Kafka record's timestamp must be after 1970-01-01 00:00:00 UTC");
        put_u8(out, ROW_VERSION);
        put_signed(out, MAX(record->time, 0));
        put_nullable(out, record->key);
        put_nullable(out, record->value);
        put_nullable(out, record->headers);
    }
    return records != NULL;
}

static void kafka_close(Sink *sink) {
    KafkaSink *self = (KafkaSink *)sink;
    kafka_transaction_abandon(&self->position, &self->producer);
    kafka_client_close(&self->producer);
}

static bool kafka_connect(Sink *sink, Trip *trip, int64_t *position, Error *err) {
    KafkaSink *self = (KafkaSink *)sink;
    const KafkaProperties *properties = &self->table.properties;
    const char *id = self->position.id;
    const KafkaProperty own[] = {{"enable.idempotence", "true"},
                                 {"partitioner", "murmur2_random"},
                                 {"queue.buffering.max.messages", "10000000"}, /* the courier bounds a delivery */
                                 {id ? "transactional.id" : NULL, id},
                                 {0}};
    self->position.is_open = false; /* the claim aborts it */
    kafka_client_close(&self->producer);
    return kafka_client_open(&self->producer, RD_KAFKA_PRODUCER, self->table.topic.data, properties, own, trip, err) &&
           (!id || kafka_position_claim(&self->position, &self->producer, properties, trip, position, err));
}

static rd_kafka_headers_t *headers_new(Str encoded) {
    if (!encoded.len) return NULL;
    ByteReader in = {encoded};
    rd_kafka_headers_t *headers = rdkafka.headers_new((size_t)read_signed(&in));
    while (in.rest.len && !in.failed) {
        NamedBytes header = read_record_header(&in);
        if (in.failed) break;
        rdkafka.header_add(headers, header.name.data, (ssize_t)header.name.len, header.value.data,
                           (ssize_t)header.value.len);
    }
    return headers;
}

static int32_t choose_partition(KafkaSink *self, Str key) {
    if (self->table.partitioner == PARTITIONER_FIXED) return 0;
    if (self->table.partitioner == PARTITIONER_DEFAULT || key.data) return RD_KAFKA_PARTITION_UA;
    return (int32_t)(self->turn++ % (uint32_t)self->producer.partition_count);
}

static bool produce(KafkaSink *self, ByteReader *in, Error *err) {
    uint8_t version = read_u8(in);
    int64_t time = read_signed(in);
    Str key = read_nullable(in);
    Str value = read_nullable(in);
    Str encoded_headers = read_nullable(in);
    if (in->failed || version != ROW_VERSION)
        return error_set(err, ERR_DAMAGED, "a row that waits for Kafka is not in a format that this version knows");
    rd_kafka_headers_t *headers = headers_new(encoded_headers);
    rd_kafka_resp_err_t code =
        rdkafka.producev(self->producer.handle, RD_KAFKA_V_RKT(self->producer.topic),
                         RD_KAFKA_V_PARTITION(choose_partition(self, key)), RD_KAFKA_V_MSGFLAGS(RD_KAFKA_MSG_F_COPY),
                         RD_KAFKA_V_KEY(key.data, key.len), RD_KAFKA_V_VALUE((void *)value.data, value.len),
                         RD_KAFKA_V_TIMESTAMP(time), RD_KAFKA_V_HEADERS(headers), RD_KAFKA_V_END);
    if (code && headers) rdkafka.headers_destroy(headers);
    return kafka_check(&self->producer, code, err) ||
           error_prefix(err, "cannot send a record of %zu bytes: ", key.len + value.len + encoded_headers.len);
}

static bool flush(KafkaClient *client, void *context UNUSED, int timeout_ms, Error *err) {
    return kafka_check(client, rdkafka.flush(client->handle, timeout_ms), err);
}

static bool kafka_deliver(Sink *sink, Trip *trip, const Str records[], size_t count, int64_t first, Error *err) {
    KafkaSink *self = (KafkaSink *)sink;
    KafkaClient *producer = &self->producer;
    bool ok = !self->position.id || kafka_transaction_begin(&self->position, producer, err);
    for (size_t i = 0; ok && i < count; i++)
        for (ByteReader in = {records[i]}; ok && in.rest.len;) ok = produce(self, &in, err);
    if (!ok && err->code == ERR_IO) { /* an earlier record's failure may be the cause */
        rdkafka.poll(producer->handle, 0);
        if (producer->failure.code) *err = producer->failure;
    }
    ok = ok && kafka_client_await(producer, flush, NULL, trip, err) &&
         (!self->position.id || kafka_transaction_commit(&self->position, producer, first + (int64_t)count, trip, err));
    if (!ok && err->code != ERR_IO) kafka_transaction_abandon(&self->position, producer);
    return ok;
}

/* A job without an identity is known by its run. */
static bool name_position(KafkaSink *self, Arena *arena, Str identity, Error *err) {
    uint64_t random;
    if (getrandom(&random, sizeof random, 0) != sizeof random) return error_system(err, "cannot get random bytes");
    Str run = arena_printf(arena, "%016" PRIx64, random);
    self->position = (KafkaPosition){
        arena_printf(arena, "%.*s-%.*s", STR_ARG(self->table.id_prefix), STR_ARG(identity.len ? identity : run)).data,
        run.data};
    self->remote.renew_micros = self->table.renewal;
    return true;
}

static Sink *kafka_open(Arena *arena, const TableSpec *table, const FormatType *format UNUSED, bool overwrite UNUSED,
                        Error *err) {
    static const SinkType type = {.encode = kafka_encode, .close = kafka_close};
    KafkaSink *self = ARENA_NEW(arena, KafkaSink);
    self->remote = (RemoteType){kafka_connect, kafka_deliver};
    self->sink = (Sink){&type, &self->remote};
    bool ok = kafka_table_read(arena, table->declared, table->settings, &self->table, err) &&
              kafka_encoder_init(&self->encoder, arena, &self->table, table, err) && librdkafka_load(err) &&
              (table->declared->delivery != EXACTLY_ONCE || name_position(self, arena, table->identity, err));
    return ok ? &self->sink : NULL;
}

#define KAFKA_CONNECTOR(called)                                                                                        \
    {                                                                                                                  \
        .name = (called), .options = {kafka_options, kafka_passive_options},                                           \
        .lacking = "topic-pattern|key.fields-prefix|sink.semantic|sink.transaction-naming-strategy",                   \
        .file_option = TRUSTSTORE_OPTION, .reaches_out = true, .delivery = EXACTLY_ONCE,                               \
        .describe = kafka_table_describe, .sink_open = kafka_open                                                      \
    }

const ConnectorType connector_kafka = KAFKA_CONNECTOR("kafka"),
                    connector_upsert_kafka = KAFKA_CONNECTOR("upsert-kafka");

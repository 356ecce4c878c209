/* client.c: sets librdkafka up, waits for it, and sorts its errors into those that pass and those that last. */
#include "connector/kafka/client.h"

#include "base/clock.h"

enum { FIRST_TRY_MS = 200, LONGEST_TRY_MS = 1600, PATIENCE_SECONDS = 60, PAUSE_MICROS = 10 * MICROS_PER_MILLI };

static bool explain(const KafkaClient *self, rd_kafka_resp_err_t code, const char *text, Error *err) {
    char cause[256];
    if (code == RD_KAFKA_RESP_ERR__FATAL) {
        code = rdkafka.fatal_error(self->handle, cause, sizeof cause);
        text = cause;
    }
    error_set(err, ERR_IO, "Kafka topic \"%s\": %s", self->topic_name, text);
    switch (code) {
    case RD_KAFKA_RESP_ERR__AUTHENTICATION: /* also if the connection broke during the login */
        if (!strstr(text, "Local: ")) err->code = ERR_LOGIN;
        return false;
    case RD_KAFKA_RESP_ERR_TOPIC_AUTHORIZATION_FAILED:
    case RD_KAFKA_RESP_ERR_GROUP_AUTHORIZATION_FAILED:
    case RD_KAFKA_RESP_ERR_CLUSTER_AUTHORIZATION_FAILED:
    case RD_KAFKA_RESP_ERR_TRANSACTIONAL_ID_AUTHORIZATION_FAILED:
        err->code = ERR_DENIED;
        return error_hint(err, "docs/kafka-sink.md lists the rights that are needed.");
    case RD_KAFKA_RESP_ERR_MSG_SIZE_TOO_LARGE:
    case RD_KAFKA_RESP_ERR_RECORD_LIST_TOO_LARGE:
        err->code = ERR_LIMIT;
        return error_hint(err, "Raise 'properties.max.request.size', and the topic's max.message.bytes.");
    case RD_KAFKA_RESP_ERR_TOPIC_EXCEPTION:
    case RD_KAFKA_RESP_ERR_INVALID_RECORD:
    case RD_KAFKA_RESP_ERR_INVALID_TIMESTAMP:
    case RD_KAFKA_RESP_ERR_INVALID_TRANSACTION_TIMEOUT:
    case RD_KAFKA_RESP_ERR_UNSUPPORTED_COMPRESSION_TYPE:
    case RD_KAFKA_RESP_ERR_POLICY_VIOLATION: err->code = ERR_DATA; return false;
    default: return false;
    }
}

bool kafka_check(const KafkaClient *self, rd_kafka_resp_err_t code, Error *err) {
    if (!code) return true;
    explain(self, code, rdkafka.err2str(code), err);
    if (code == RD_KAFKA_RESP_ERR__TIMED_OUT || code == RD_KAFKA_RESP_ERR__TRANSPORT) err->code = ERR_BUSY;
    return false;
}

bool kafka_check_take(const KafkaClient *self, rd_kafka_error_t *error, Error *err) {
    if (!error) return true;
    explain(self, rdkafka.error_code(error), rdkafka.error_string(error), err);
    if (err->code == ERR_IO && rdkafka.error_is_retriable(error)) err->code = ERR_BUSY;
    rdkafka.error_destroy(error);
    return false;
}

static void note_failure(KafkaClient *self, const Error *failure) {
    if (!self->failure.code || (self->failure.code == ERR_IO && failure->code != ERR_IO)) self->failure = *failure;
}

static void on_error(rd_kafka_t *handle UNUSED, int code, const char *reason, void *context) {
    KafkaClient *self = context;
    if (code == RD_KAFKA_RESP_ERR__ALL_BROKERS_DOWN && self->trouble.code) return; /* that says why */
    explain(self, code, reason, &self->trouble);
    if (self->trouble.code != ERR_IO || code == RD_KAFKA_RESP_ERR__FATAL) note_failure(self, &self->trouble);
}

static void on_delivery(rd_kafka_t *handle UNUSED, const rd_kafka_message_t *message, void *context) {
    if (!message->err) return;
    Error failure;
    explain(context, message->err, rdkafka.err2str(message->err), &failure);
    note_failure(context, &failure);
}

bool kafka_client_await(KafkaClient *self, KafkaCall *call, void *context, Trip *trip, Error *err) {
    Timestamp until = clock_now() + (int64_t)PATIENCE_SECONDS * MICROS_PER_SECOND;
    for (int timeout = FIRST_TRY_MS;; timeout = MIN(2 * timeout, LONGEST_TRY_MS)) {
        bool ok = call(self, context, timeout, err);
        rdkafka.poll(self->handle, 0);
        if (self->failure.code) {
            if (ok || err->code == ERR_BUSY || err->code == ERR_IO) *err = self->failure;
            return false;
        }
        if (ok) self->trouble.code = ERR_NONE;
        if (ok || err->code != ERR_BUSY) return ok;
        if (self->trouble.code) *err = self->trouble;
        err->code = ERR_IO;
        if (self->trouble.code || timeout == LONGEST_TRY_MS) trip->report(trip, err);
        if (clock_now() > until || !trip_wait(trip, NULL, PAUSE_MICROS, err)) return false;
    }
}

static bool describe_topic(KafkaClient *self, void *context UNUSED, int timeout_ms, Error *err) {
    const struct rd_kafka_metadata *metadata;
    if (!kafka_check(self, rdkafka.metadata(self->handle, 0, self->topic, &metadata, timeout_ms), err)) return false;
    rd_kafka_resp_err_t code = metadata->topic_cnt ? metadata->topics[0].err : RD_KAFKA_RESP_ERR_UNKNOWN_TOPIC_OR_PART;
    self->partition_count = code ? 0 : metadata->topics[0].partition_cnt;
    rdkafka.metadata_destroy(metadata);
    return kafka_check(self, code || self->partition_count ? code : RD_KAFKA_RESP_ERR_LEADER_NOT_AVAILABLE, err);
}

bool kafka_client_open(KafkaClient *self, rd_kafka_type_t type, const char *topic, const KafkaProperties *properties,
                       const KafkaProperty own[], Trip *trip, Error *err) {
    *self = (KafkaClient){.topic_name = topic};
    char why[256];
    rd_kafka_conf_t *conf = rdkafka.conf_new();
    rdkafka.conf_set_opaque(conf, self);
    rdkafka.conf_set_log_cb(conf, NULL);
    rdkafka.conf_set_error_cb(conf, on_error);
    if (type == RD_KAFKA_PRODUCER) rdkafka.conf_set_dr_msg_cb(conf, on_delivery);
    bool ok = !rdkafka.conf_set(conf, "client.id", "weir", why, sizeof why) &&
              !rdkafka.conf_set(conf, "reconnect.backoff.max.ms", "1000", why, sizeof why);
    for (; ok && own->name; own++) ok = !rdkafka.conf_set(conf, own->name, own->value, why, sizeof why);
    for (const KafkaProperty *item = properties->items; ok && item < properties->items + properties->count; item++)
        if (type == RD_KAFKA_PRODUCER || !item->is_for_producer)
            ok = !rdkafka.conf_set(conf, item->name, item->value, why, sizeof why);
    if (!ok || !(self->handle = rdkafka.new(type, conf, why, sizeof why))) {
        rdkafka.conf_destroy(conf);
        return error_set(err, ERR_USAGE, "cannot set up a Kafka client: %s", why);
    }
    self->topic = rdkafka.topic_new(self->handle, topic, NULL);
    if (!self->topic) return error_set(err, ERR_USAGE, "cannot set up a Kafka client for the topic \"%s\"", topic);
    return kafka_client_await(self, describe_topic, NULL, trip, err);
}

void kafka_client_close(KafkaClient *self) {
    if (!self->handle) return;
    rdkafka.purge(self->handle, RD_KAFKA_PURGE_F_QUEUE | RD_KAFKA_PURGE_F_INFLIGHT);
    rdkafka.poll(self->handle, 0);
    if (self->topic) rdkafka.topic_destroy(self->topic);
    rdkafka.destroy_flags(self->handle, RD_KAFKA_DESTROY_F_NO_CONSUMER_CLOSE);
    self->handle = NULL;
}

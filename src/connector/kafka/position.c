/* position.c: the position is a consumer group's offset for partition 0 of the topic, whose metadata names the run.
 * Kafka forgets an offset a week after its commit, so every claim commits it again, and a quiet job claims from time
 * to time. One that is missing all the same is an error, if the job may have sent a row. */
#include "connector/kafka/position.h"

enum { OFFSET_MS = 5000, ABORT_MS = 500 };

static bool fence(KafkaClient *client, void *context UNUSED, int timeout_ms, Error *err) {
    return kafka_check_take(client, rdkafka.init_transactions(client->handle, timeout_ms), err);
}

static bool commit(KafkaClient *client, void *context UNUSED, int timeout_ms, Error *err) {
    return kafka_check_take(client, rdkafka.commit_transaction(client->handle, timeout_ms), err);
}

typedef struct {
    const char *run;
    int64_t offset; /* negative if there is none */
    bool is_of_another_run;
} Found;

static bool fetch(KafkaClient *client, void *context, int timeout_ms, Error *err) {
    Found *found = context;
    rd_kafka_topic_partition_list_t *list = rdkafka.topic_partition_list_new(1);
    rdkafka.topic_partition_list_add(list, client->topic_name, 0);
    bool ok = kafka_check(client, rdkafka.committed(client->handle, list, timeout_ms), err) &&
              kafka_check(client, list->elems[0].err, err);
    Str run = {list->elems[0].metadata, list->elems[0].metadata_size};
    found->offset = list->elems[0].offset;
    found->is_of_another_run = run.len && !str_equal(run, str_of(found->run));
    rdkafka.topic_partition_list_destroy(list);
    return ok;
}

static bool refuse_lost(const KafkaPosition *self, const KafkaClient *producer, int64_t position, Error *err) {
    error_set(err, ERR_CHANGED, "the Kafka group \"%s\" has no offset, so what the topic \"%s\" holds is not known",
              self->id, producer->topic_name);
    return error_hint(err,
                      "It has expired or was deleted. To go on, at the risk of repeating the last rows, set the "
                      "group's offset for partition 0 to %lld.",
                      (long long)position);
}

bool kafka_position_claim(KafkaPosition *self, KafkaClient *producer, const KafkaProperties *properties, Trip *trip,
                          int64_t *at, Error *err) {
    /* Under read_committed, the cluster holds its answer back while a transaction's offset is undecided. */
    const KafkaProperty own[] = {
        {"group.id", self->id}, {"enable.auto.commit", "false"}, {"isolation.level", "read_committed"}, {0}};
    KafkaClient reader;
    Found found = {self->run};
    bool ok = kafka_client_open(&reader, RD_KAFKA_CONSUMER, producer->topic_name, properties, own, trip, err) &&
              kafka_client_await(producer, fence, NULL, trip, err) &&
              kafka_client_await(&reader, fetch, &found, trip, err);
    kafka_client_close(&reader);
    if (!ok) return false;
    if (self->has_claimed && found.is_of_another_run) {
        error_set(err, ERR_BUSY, "a later run of this job has taken over the writing");
        return error_hint(err, "Run only one copy of a state or data folder.");
    }
    if (found.offset < 0 && (trip->stored || trip->may_have_sent))
        return refuse_lost(self, producer, trip->stored, err);
    if (found.offset > 0 || trip->stored) *at = found.offset;
    return kafka_transaction_begin(self, producer, err) &&
           kafka_transaction_commit(self, producer, MAX(found.offset, 0), trip, err);
}

bool kafka_transaction_begin(KafkaPosition *self, KafkaClient *producer, Error *err) {
    self->is_open = kafka_check_take(producer, rdkafka.begin_transaction(producer->handle), err);
    if (!self->is_open && err->code == ERR_BUSY) err->code = ERR_IO;
    return self->is_open;
}

/* It is tried once for each producer, since a request that was given up might arrive in a later transaction. */
static bool send_offset(const KafkaPosition *self, KafkaClient *producer, int64_t offset, Error *err) {
    rd_kafka_topic_partition_list_t *list = rdkafka.topic_partition_list_new(1);
    rd_kafka_topic_partition_t *entry = rdkafka.topic_partition_list_add(list, producer->topic_name, 0);
    entry->offset = offset;
    entry->metadata_size = strlen(self->run);
    entry->metadata = memcpy(mem_alloc(entry->metadata_size), self->run, entry->metadata_size); /* the list frees it */
    rd_kafka_consumer_group_metadata_t *group = rdkafka.consumer_group_metadata_new(self->id);
    bool ok =
        kafka_check_take(producer, rdkafka.send_offsets_to_transaction(producer->handle, list, group, OFFSET_MS), err);
    rdkafka.consumer_group_metadata_destroy(group);
    rdkafka.topic_partition_list_destroy(list);
    if (!ok && err->code == ERR_BUSY) err->code = ERR_IO;
    return ok;
}

bool kafka_transaction_commit(KafkaPosition *self, KafkaClient *producer, int64_t to, Trip *trip, Error *err) {
    if (!send_offset(self, producer, to, err)) return false;
    self->is_open = false;
    if (!kafka_client_await(producer, commit, NULL, trip, err)) return false;
    return self->has_claimed = true;
}

/* This only spares readers a wait: the next claim or the cluster's timeout aborts it too. */
void kafka_transaction_abandon(KafkaPosition *self, KafkaClient *producer) {
    if (self->is_open) kafka_check_take(producer, rdkafka.abort_transaction(producer->handle, ABORT_MS), &(Error){0});
    self->is_open = false;
}

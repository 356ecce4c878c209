/* position.h: a sink's transactions, and the position that each of them stores. */
#pragma once

#include "connector/kafka/client.h"

typedef struct {
    const char *id;  /* the transactional id, and the name of the group */
    const char *run; /* no other run of the job has it */
    bool has_claimed;
    bool is_open; /* a transaction is, and its commit has not been asked for */
} KafkaPosition;

/* On a new producer: shuts out earlier runs, reads the position as RemoteType.connect gives it, and renews it. */
bool kafka_position_claim(KafkaPosition *self, KafkaClient *producer, const KafkaProperties *properties, Trip *trip,
                          int64_t *at, Error *err);
bool kafka_transaction_begin(KafkaPosition *self, KafkaClient *producer, Error *err);
/* If it fails, only the next claim tells whether it took effect. */
bool kafka_transaction_commit(KafkaPosition *self, KafkaClient *producer, int64_t to, Trip *trip, Error *err);
void kafka_transaction_abandon(KafkaPosition *self, KafkaClient *producer);

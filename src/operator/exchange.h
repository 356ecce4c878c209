/* exchange.h: carries records from the lanes of a round to the shards that own their keys. */
#pragma once

#include "operator/op.h"
#include "state/shard.h"

typedef struct {
    uint64_t hash;
    Str key;
    Str row; /* whatever the operator sent: usually the row, encoded */
    Timestamp time;
    RowOrder order;
    uint32_t position; /* in its batch */
    int8_t weight;
    uint8_t input;
    uint16_t worker; /* that sent it */
} Record;

/* The records of one batch, sorted by shard. */
typedef struct Parcel {
    struct Parcel *next;
    Record *records;
    uint64_t first_rank; /* how many records come before these */
    uint32_t starts[SHARD_COUNT + 1];
} Parcel;

/* Memory that lasts until the records have been absorbed. */
typedef struct {
    Arena arena;
    Heap heap;
    char padding[64]; /* keeps workers off each other's cache lines */
} ExchangeWorker;

typedef struct {
    ExchangeWorker **workers; /* each is made when it is first needed */
    size_t worker_count;
    struct {
        Parcel *first, *last;
    } lanes[LANE_COUNT];
    atomic_uint_fast64_t used_lanes, used_shards; /* a bit for each */
} Exchange;

/* What to send for each row of a batch. `keys` and `payloads` lie in exchange_arena; `times` may be NULL. */
typedef struct {
    const Batch *rows; /* only its length, order and weights are read */
    size_t input;
    const Str *keys, *payloads;
    const Timestamp *times;
} Shipment;

void exchange_init(Exchange *exchange, Runtime *runtime);
void exchange_free(Exchange *exchange); /* leaves it usable */
static inline ExchangeWorker *exchange_worker(Exchange *exchange, const Lane *lane) {
    ExchangeWorker **worker = &exchange->workers[lane->worker];
    if (UNLIKELY(!*worker)) *worker = mem_zalloc(sizeof **worker);
    return *worker;
}
static inline Arena *exchange_arena(Exchange *exchange, const Lane *lane) {
    return &exchange_worker(exchange, lane)->arena;
}
static inline const Heap *exchange_heap_of(const Exchange *exchange, const Record *record) {
    return &exchange->workers[record->worker]->heap;
}
void exchange_send(Exchange *exchange, const Lane *lane, const Shipment *shipment);

/* After the round: joins all parcels into one list, in lane order, and counts their records. */
Parcel *exchange_collect(Exchange *exchange, size_t *count);
void exchange_reset(Exchange *exchange);

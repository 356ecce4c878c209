/* exchange.c: a counting sort by shard for each batch. */
#include "operator/exchange.h"

#include "base/hash.h"

void exchange_init(Exchange *exchange, Runtime *runtime) {
    exchange->worker_count = pool_size(runtime->pool);
    exchange->workers = ARENA_ARRAY(runtime->arena, ExchangeWorker *, exchange->worker_count);
}

void exchange_free(Exchange *exchange) {
    exchange_reset(exchange);
    for (size_t i = 0; i < exchange->worker_count; i++) {
        if (exchange->workers[i]) arena_free(&exchange->workers[i]->arena);
        free(exchange->workers[i]);
        exchange->workers[i] = NULL;
    }
}

void exchange_send(Exchange *exchange, const Lane *lane, const Shipment *shipment) {
    const Batch *rows = shipment->rows;
    if (!rows->len) return;
    Arena *arena = exchange_arena(exchange, lane);
    Parcel *parcel = ARENA_NEW(arena, Parcel);
    parcel->records = ARENA_RAW(arena, Record, rows->len);

    uint64_t *hashes = ARENA_RAW(lane->eval.arena, uint64_t, rows->len), shards = 0;
    uint32_t places[SHARD_COUNT] = {0};
    for (size_t i = 0; i < rows->len; i++) {
        hashes[i] = hash_bytes(shipment->keys[i]);
        parcel->records[i].hash =
            0; /* takes the lines back from the core that read them, in an order that prefetches */
        places[shard_of(hashes[i])]++;
    }
    for (size_t shard = 0; shard < SHARD_COUNT; shard++) {
        shards |= (uint64_t)(places[shard] > 0) << shard;
        parcel->starts[shard + 1] = parcel->starts[shard] + places[shard];
        places[shard] = parcel->starts[shard];
    }
    for (size_t i = 0; i < rows->len; i++)
        parcel->records[places[shard_of(hashes[i])]++] =
            (Record){.hash = hashes[i],
                     .key = shipment->keys[i],
                     .row = shipment->payloads ? shipment->payloads[i] : (Str){0},
                     .time = shipment->times ? shipment->times[i] : 0,
                     .order = batch_order(rows, i),
                     .position = (uint32_t)i,
                     .weight = (int8_t)batch_weight(rows, i),
                     .input = (uint8_t)shipment->input,
                     .worker = (uint16_t)lane->worker};

    if (exchange->lanes[lane->index].last)
        exchange->lanes[lane->index].last->next = parcel;
    else
        exchange->lanes[lane->index].first = parcel;
    exchange->lanes[lane->index].last = parcel;
    exchange->used_lanes |= UINT64_C(1) << lane->index;
    exchange->used_shards |= shards;
}

Parcel *exchange_collect(Exchange *exchange, size_t *count) {
    Parcel *all = NULL, **end = &all;
    for (uint64_t lanes = exchange->used_lanes; lanes; lanes &= lanes - 1) {
        int lane = __builtin_ctzll(lanes);
        *end = exchange->lanes[lane].first;
        end = &exchange->lanes[lane].last->next;
        exchange->lanes[lane].last = NULL;
    }
    *count = 0;
    for (Parcel *parcel = all; parcel; parcel = parcel->next) {
        parcel->first_rank = *count;
        *count += parcel->starts[SHARD_COUNT];
    }
    return all;
}

void exchange_reset(Exchange *exchange) {
    exchange->used_lanes = exchange->used_shards = 0;
    for (size_t i = 0; i < exchange->worker_count; i++) {
        ExchangeWorker *worker = exchange->workers[i];
        if (worker) arena_reset(&worker->arena);
        if (worker && worker->heap.pages) heap_free(&worker->heap);
    }
}

/* flights.h: a client's deliveries that await PUBACK or PUBREC, by their packet ids. A zeroed one is empty, and an
 * empty one holds no memory. */
#pragma once

#include "base/heap.h"
#include "broker/router/consumer.h"

typedef struct {
    Delivery delivery;
    uint16_t id;
    uint8_t qos;
} Flight;

typedef struct {
    Ref buckets;
    uint16_t bucket_count, count;
} Flights;

const Flight *flights_find(Heap *heap, const Flights *flights, uint16_t id); /* NULL if there is none */
void flights_add(Heap *heap, Flights *flights, const Delivery *delivery, uint16_t id,
                 uint8_t qos);                                  /* none has that id */
void flights_settle(Heap *heap, Flights *flights, uint16_t id); /* as done */
void flights_return_all(Heap *heap, Flights *flights);

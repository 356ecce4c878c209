/* flights.c: chains in a table by the low bits of an id. Ids mostly follow one another, so a chain is mostly one long.
 */
#include "protocol/mqtt/flights.h"

enum { GROWTH = 8 };

typedef struct {
    Flight flight;
    Ref next;
} Entry;

static Entry *entry_at(Heap *heap, Ref ref) { return heap_write(heap, ref); }

static Ref *bucket_of(Heap *heap, const Flights *flights, uint16_t id) {
    return (Ref *)heap_write(heap, flights->buckets) + (id & (flights->bucket_count - 1));
}

/* To the entry with that id, or at the end of its chain. */
static Ref *link_to(Heap *heap, const Flights *flights, uint16_t id) {
    Ref *link = bucket_of(heap, flights, id);
    while (*link && entry_at(heap, *link)->flight.id != id) link = &entry_at(heap, *link)->next;
    return link;
}

static void link_in(Heap *heap, const Flights *flights, Ref ref, uint16_t id) {
    Ref *bucket = bucket_of(heap, flights, id);
    entry_at(heap, ref)->next = *bucket;
    *bucket = ref;
}

static void free_buckets(Heap *heap, Flights *flights) {
    heap_release(heap, flights->buckets, flights->bucket_count * sizeof(Ref));
    *flights = (Flights){0};
}

static void grow(Heap *heap, Flights *flights) {
    Flights grown = {0, (uint16_t)(MAX(flights->bucket_count, 1) * GROWTH), flights->count};
    assert(grown.bucket_count);
    grown.buckets = heap_alloc(heap, grown.bucket_count * sizeof(Ref));
    for (uint16_t i = 0; i < flights->bucket_count; i++)
        for (Ref ref = *bucket_of(heap, flights, i), next; ref; ref = next) {
            next = entry_at(heap, ref)->next;
            link_in(heap, &grown, ref, entry_at(heap, ref)->flight.id);
        }
    free_buckets(heap, flights);
    *flights = grown;
}

const Flight *flights_find(Heap *heap, const Flights *flights, uint16_t id) {
    Ref ref = flights->count ? *link_to(heap, flights, id) : 0;
    return ref ? &entry_at(heap, ref)->flight : NULL;
}

void flights_add(Heap *heap, Flights *flights, const Delivery *delivery, uint16_t id, uint8_t qos) {
    if (flights->count == flights->bucket_count) grow(heap, flights);
    Ref ref = heap_alloc(heap, sizeof(Entry));
    entry_at(heap, ref)->flight = (Flight){*delivery, id, qos};
    link_in(heap, flights, ref, id);
    flights->count++;
}

static void land(Heap *heap, Flights *flights, Ref *link, Settlement how) {
    Ref ref = *link;
    Entry entry = *entry_at(heap, ref);
    *link = entry.next;
    heap_release(heap, ref, sizeof entry);
    if (!--flights->count) free_buckets(heap, flights);
    delivery_settle(entry.flight.delivery, how);
}

void flights_settle(Heap *heap, Flights *flights, uint16_t id) {
    land(heap, flights, link_to(heap, flights, id), SETTLE_DONE);
}

void flights_return_all(Heap *heap, Flights *flights) {
    for (uint16_t i = 0; flights->count; i++)
        while (flights->count && *bucket_of(heap, flights, i))
            land(heap, flights, bucket_of(heap, flights, i), SETTLE_RETURN);
}

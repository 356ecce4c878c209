/* unacked.h: a channel's deliveries that its client has not settled, in the order of their tags. They are settled in
 * any order, so each leaves a gap, and the gaps are closed when they make up half. A zeroed one is empty. */
#pragma once

#include "broker/router/consumer.h"

typedef struct AmqpConsumer AmqpConsumer;

typedef struct {
    uint64_t tag;
    Delivery delivery;
    AmqpConsumer *consumer; /* NULL after basic.get */
    enum { UNACKED_OPEN, UNACKED_PLEDGED /* by the open transaction */, UNACKED_GAP } state;
} Unacked;

typedef struct {
    Buf items;
    size_t first; /* none before it is open */
    size_t gaps;
} UnackedList;

/* Pointers to items are good until the next of these two. */
void unacked_add(UnackedList *list, Unacked item);
void unacked_tidy(UnackedList *list);

Unacked *unacked_find(const UnackedList *list, uint64_t tag); /* NULL if there is none, or only its gap */
/* The first that is open and has at most that tag, or NULL. The caller must pledge or remove it. */
Unacked *unacked_next_up_to(UnackedList *list, uint64_t tag);
void unacked_remove(UnackedList *list, Unacked *item);
void unacked_reopen(UnackedList *list, Unacked *item);

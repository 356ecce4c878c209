/* cursor.h: where a consumer that passes some messages over looks next, among those of one priority. */
#pragma once

#include "broker/router/shelf.h"

/* A zeroed one is at the start. */
struct ShelfCursor {
    int64_t next;
    int64_t again_from, again_to; /* some of these have been given back since it passed them */
    int64_t horizon;              /* see consumer_mark_backlog */
    Tree declined;                /* by position */
};

void cursors_add(Consumer *consumer); /* to an open one, if it has none */
void cursors_free(Consumer *consumer);
void cursors_reset(Queue *queue, uint8_t priority); /* since its positions begin again */
void cursors_revisit(Delivery given_back);

int64_t cursor_next_ready(const ShelfCursor *cursor, const Shelf *shelf); /* NULL passes nothing over */
void cursor_pass(ShelfCursor *cursor, int64_t position);
bool consumer_wants(const Consumer *consumer, const Offer *offer); /* one that has cursors */

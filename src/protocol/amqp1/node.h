/* node.h: what an address names.
 *
 *     NAME                      a queue, or with the capability `topic` a key on amq.topic
 *     /queues/NAME              a queue that exists                           these two are percent-encoded
 *     /exchanges/NAME[/KEY] */
#pragma once

#include "broker/router/queue.h"

#define TEMPORARY_TOPIC_PREFIX STR("amq.gen-topic-") /* of a fanout exchange */

typedef struct {
    Str exchange, key; /* a queue is a key of the exchange without a name */
    bool is_made_on_use;
} Node;

static inline bool node_is_queue(const Node *self) { return !self->exchange.len; }
static inline bool node_is_temporary_topic(const Node *self) {
    return str_starts_with(self->exchange, TEMPORARY_TOPIC_PREFIX);
}
static inline bool node_is_topic(const Node *self) {
    return str_equal(self->exchange, TOPIC_EXCHANGE) || node_is_temporary_topic(self);
}

bool node_read(Arena *arena, Str address, bool is_topic, Node *out, Error *err); /* it may borrow the address */
/* Unless the reader is told that it is a topic, a topic's address has the long form. */
Str node_address(Arena *arena, const Node *self, bool says_topic);
Queue *node_queue(RouterClient *client, const Node *self, Error *err); /* finds it, or makes it */

void put_percent_encoded(Buf *out, Str text); /* slashes, percent signs and whatever is not printable ASCII */

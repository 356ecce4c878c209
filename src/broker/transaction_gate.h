/* transaction_gate.h: transactions that overlap without a gap hand their holds on from one to the next, and SQL would
 * never read on. So once a table has been held for a second, new ones wait there until the open ones have ended.
 * It needs the hub's lock. */
#pragma once

#include "broker/broker.h"
#include "log/holds.h"

typedef struct {
    const Hold *hold; /* NULL if it need not wait */
    Timestamp until;  /* unless that ends first */
} Obstacle;

/* What the producer, who has been asking since `asked`, waits for before it adds the topic to its transaction. */
Obstacle gate_find_obstacle(const Broker *broker, int64_t producer, const Topic *topic, Timestamp asked, Timestamp now);

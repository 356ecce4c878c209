/* transaction_gate.c: waiting does nothing for a transaction whose producer has died, so it is brief at first. The
 * longer that a hold had been handed on before its present holder began, the longer that one is waited for. */
#include "broker/transaction_gate.h"

#include "base/list.h"

enum { TOLERATED_MICROS = MICROS_PER_SECOND, LONGEST_WAIT_MICROS = 10 * MICROS_PER_SECOND };

static bool holds_topic(const Hold *hold, const Topic *topic) {
    BUF_EACH(Topic *, each, &hold->topics)
        if (*each == topic) return true;
    return false;
}

static bool holds_table(const Broker *broker, const Hold *hold) {
    BUF_EACH(Topic *, topic, &hold->topics)
        if (broker->has_table(broker->context, *topic)) return true;
    return false;
}

Obstacle gate_find_obstacle(const Broker *broker, int64_t producer, const Topic *topic, Timestamp asked,
                            Timestamp now) {
    const Log *log = broker->hub->log;
    const Hold *own = log_hold_of(log, producer);
    if (own && holds_table(broker, own)) return (Obstacle){0}; /* it is one of those that must end */
    BUF_EACH(Hold *, each, log_holds(log)) {
        const Hold *hold = *each;
        if (hold->since == hold->began || now - hold->since < TOLERATED_MICROS) continue;
        int64_t patience = MIN(TOLERATED_MICROS + hold->began - hold->since, LONGEST_WAIT_MICROS);
        Timestamp until = MIN(hold->began, asked) + patience;
        if (now < until && holds_topic(hold, topic) && holds_table(broker, hold)) return (Obstacle){hold, until};
    }
    return (Obstacle){0};
}

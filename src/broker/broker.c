/* broker.c: opens and closes the broker's parts. */
#include "broker/broker.h"

#include "broker/groups.h"
#include "broker/router/router.h"
#include "broker/transactions.h"

bool broker_open(Broker *broker, Error *err) {
    return groups_open(broker, err) && transactions_open(broker, err) && router_open(broker, err);
}

void broker_close(Broker *broker) {
    arena_free(&broker->fetched);
    router_close(broker->router);
    transactions_close(broker);
    groups_close(broker);
}

void broker_note_append(Broker *broker, Topic *topic, uint64_t commit) {
    hub_note_commit(broker->hub, commit, true);
    broker->appended(broker->context, topic, commit);
}

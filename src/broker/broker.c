/* broker.c: opens and closes the broker's parts. */
#include "broker/broker.h"

bool broker_open(Broker *broker UNUSED, Error *err UNUSED) { return true; }

void broker_close(Broker *broker UNUSED) {}

void broker_note_append(Broker *broker, Topic *topic, uint64_t commit) {
    hub_note_commit(broker->hub, commit, true);
    broker->appended(broker->context, topic, commit);
}

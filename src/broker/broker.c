/* broker.c: opens and closes the broker's parts. */
#include "broker/broker.h"

#include "broker/groups.h"
#include "broker/router/router.h"
#include "broker/transactions.h"

static bool load(Broker *broker, Error *err) {
    return groups_open(broker, err) && transactions_open(broker, err) && router_open(broker, err);
}

bool broker_open(Broker *broker, Error *err) {
    if (!load(broker, err)) return false;
    groups_resume(broker);
    return router_start(broker->router, err);
}

bool broker_check(Log *log, Error *err) {
    Hub hub = {PTHREAD_MUTEX_INITIALIZER, .log = log, .loop = pthread_self()};
    Broker broker = {&hub};
    bool ok = load(&broker, err);
    broker_close(&broker);
    buf_free(&hub.alerted);
    buf_free(&hub.timed);
    return ok;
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

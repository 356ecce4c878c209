/* will.c: publishing a will. Its client may be long gone, so it goes with the rights that its user has by then. */
#include "engine/topics.h"
#include "protocol/mqtt/sessions.h"

typedef struct {
    RouterClient client;
    Session *login;
} Executor;

static bool may(const RouterClient *client, unsigned rights, Str name) {
    return session_may(OWNER_OF(client, Executor, client)->login, rights, name);
}

void mqtt_will_publish(MqttSession *session) {
    MqttSessions *all = session->all;
    Message will;
    if (!session->will.len || !message_read_whole(buf_str(&session->will), &will)) return;
    Executor self = {{.user = session->user, .may = may, .wake = all->janitor.wake},
                     session_open(all->database, &(SessionConfig){session->login, session->user})};
    Error err;
    router_join(all->router, &self.client);
    if (!router_publish(&self.client, &will, &(Routed){0}, &err)) {
        Broker *broker = database_broker(all->database);
        error_prefix(&err, "the will of the MQTT client \"%s\" is not published: ", excerpt(session->id).text);
        broker->report(broker->context, err.message);
    }
    router_leave(&self.client);
    session_close(self.login);
    buf_free(&session->will);
}

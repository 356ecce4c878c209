/* messenger.c: ties the router's questions about rights to a session, and its alerts to a connection. */
#include "protocol/messenger.h"

#include "engine/topics.h"

static void on_alert(Waiter *waiter) { messenger_wake(OWNER_OF(waiter, Messenger, waiter)); }
static void on_wake(RouterClient *client) { messenger_wake(OWNER_OF(client, Messenger, client)); }

static bool may(const RouterClient *client, unsigned rights, Str name) {
    const Session *session = OWNER_OF(client, Messenger, client)->session;
    return rights ? session_may(session, rights, name) : session_is_current(session);
}

void messenger_open(Messenger *self, Peer *peer) {
    self->conversation.peer = peer;
    self->hub = database_broker(peer->database)->hub;
    self->waiter = (Waiter){on_alert};
}

void messenger_close(Messenger *self) {
    router_leave(&self->client);
    password_check_free(self->check);
    hub_lock(self->hub);
    hub_forget(self->hub, &self->waiter);
    hub_unlock(self->hub);
    session_close(self->session);
    buf_free(&self->user);
}

static void admit(Messenger *self, const char *protocol, LoginKind kind, Str user) {
    Peer *peer = messenger_peer(self);
    buf_put(&self->user, user);
    self->session = session_open(peer->database, &(SessionConfig){kind, user, str_of(peer->address)});
    self->client =
        (RouterClient){protocol, self->client.name, buf_str(&self->user), str_of(peer->address), may, on_wake};
    router_join(database_broker(peer->database)->router, &self->client);
    peer->logged_in(peer);
}

PasswordVerdict messenger_log_in(Messenger *self, const char *protocol, Str user, Str password, Error *err) {
    Peer *peer = messenger_peer(self);
    LoginKind kind;
    assert(!self->session);
    if (!user.len) user = STR("anonymous");
    PasswordVerdict verdict = plain_login(peer, &self->waiter, &self->check, user, password, &kind);
    if (verdict == PASSWORD_PENDING) return verdict;
    password_check_free(self->check);
    self->check = NULL;
    if (verdict == PASSWORD_RIGHT) {
        admit(self, protocol, kind, user);
    } else {
        refuse_password(user, err);
        peer->report(peer, err->message);
    }
    return verdict;
}

void messenger_hold_up(Messenger *self, bool is_held_up) {
    Peer *peer = messenger_peer(self);
    peer->is_waiting = is_held_up;
    peer->is_held_up = is_held_up && self->client.router && !router_is_out_of_disk(self->client.router);
}

void messenger_wake_at(Messenger *self, Timestamp due) {
    hub_lock(self->hub);
    hub_alert_at(self->hub, &self->waiter, due);
    hub_unlock(self->hub);
}

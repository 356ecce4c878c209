/* messenger.h: a connection as a client of the router. MQTT and both kinds of AMQP begin their own structs with one. */
#pragma once

#include "broker/router/router.h"
#include "protocol/plain_login.h"

typedef struct {
    Conversation conversation;
    RouterClient client; /* it has joined the router once it has logged in. The protocol may set its `name` */
    Session *session;    /* NULL until then */
    Hub *hub;
    Waiter waiter;
    PasswordCheck *check;
    Buf user;
} Messenger;

void messenger_open(Messenger *self, Peer *peer); /* on a zeroed one */
void messenger_close(Messenger *self);

/* An empty user is "anonymous". While it is pending, ask again at each advance. A refusal is a logged ERR_LOGIN. */
PasswordVerdict messenger_log_in(Messenger *self, const char *protocol, Str user, Str password, Error *err);
void messenger_wake_at(Messenger *self, Timestamp due); /* replaces any earlier time; TIME_NEVER cancels it */
/* Whether it can take no more input for now. If so, that is still taken after its client has stopped sending, except on
 * a full disk: there the client's deliveries must go back, for other consumers to make room. */
void messenger_hold_up(Messenger *self, bool is_held_up);

static inline Peer *messenger_peer(const Messenger *self) { return self->conversation.peer; }
static inline void messenger_wake(Messenger *self) { messenger_peer(self)->wake(messenger_peer(self)); }

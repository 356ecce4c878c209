/* amqp.c: an AMQP 0-9-1 connection's turn. */
#include "protocol/amqp/connection.h"

enum {
    TURN_MICROS = 1000, /* after which a client's further frames wait for the other clients' */
    FRAMES_PER_CLOCK_READING = 64,
};

static Conversation *amqp_open(Peer *peer) {
    AmqpConnection *self = mem_zalloc(sizeof *self);
    messenger_open(&self->messenger, peer);
    peer->takes_while_full = true;
    self->expected = CONNECTION_START_OK;
    self->frame_max = peer->message_bytes;
    self->control = (AmqpChannel){self, .state = CHANNEL_IS_OPEN};
    TAILQ_INIT(&self->owing);
    for (size_t i = 0; i < COUNT_OF(self->resting); i++) TAILQ_INIT(&self->resting[i]);
    return &self->messenger.conversation;
}

/* Deliveries may fill the output of a client that will not read until it has written, so requests have their own
 * allowance. `start` is the output's length when the turn began. */
static bool may_answer(const AmqpConnection *self, size_t start) {
    const Peer *peer = amqp_peer(self);
    return !peer_is_full(peer) || self->overrun + peer->out.len - start < PEER_FULL_BYTES;
}

static void take_frames(AmqpConnection *self, ByteReader *in, size_t start) {
    int64_t ends = in->rest.len ? clock_elapsed() + TURN_MICROS : 0;
    for (size_t count = 1; !self->has_ended && may_answer(self, start) && amqp_take_frame(self, in); count++) {
        if (count % FRAMES_PER_CLOCK_READING || !in->rest.len || clock_elapsed() < ends) continue;
        messenger_wake(&self->messenger);
        return;
    }
}

static void take_turn(AmqpConnection *self, ByteReader *in) {
    Peer *peer = amqp_peer(self);
    size_t start = peer->out.len;
    if (!peer_is_full(peer)) self->overrun = 0;
    self->is_held_up = false;
    amqp_pay(self);
    take_frames(self, in, start);
    amqp_pay(self);
    amqp_resume_resting(self);
    messenger_hold_up(&self->messenger, self->is_held_up);
    peer->is_waiting |= !may_answer(self, start);
    self->overrun += peer->out.len - start;
    arena_free(&self->scratch);
}

static size_t amqp_advance(Conversation *conversation, Str input) {
    AmqpConnection *self = (AmqpConnection *)conversation;
    const Router *router = self->messenger.client.router;
    ByteReader in = {input};
    if (!self->is_greeted && !amqp_greet(self, &in)) return 0;
    if (router && router_has_failed(router)) {
        amqp_abandon(self, REPLY_INTERNAL_ERROR, "the server cannot store messages until it is started again");
        return input.len;
    }
    take_turn(self, &in);
    amqp_heartbeat_tend(self, input.len > self->unused_input || self->is_held_up);
    self->unused_input = self->has_ended ? 0 : in.rest.len;
    return input.len - self->unused_input;
}

static void amqp_farewell(Conversation *conversation) {
    AmqpConnection *self = (AmqpConnection *)conversation;
    amqp_pay(self);
    bool has_said_close = self->has_ended && !self->control.reply.len;
    if (self->is_greeted && !has_said_close) amqp_abandon(self, REPLY_CONNECTION_FORCED, "the server is stopping");
}

static void amqp_close(Conversation *conversation) {
    AmqpConnection *self = (AmqpConnection *)conversation;
    amqp_channels_stop(self);
    amqp_channels_free(self);
    messenger_close(&self->messenger);
    arena_free(&self->scratch);
    buf_free(&self->name);
    free(self);
}

const ProtocolType protocol_amqp_0 = {"AMQP", .open = amqp_open, .advance = amqp_advance, .farewell = amqp_farewell,
                                      .close = amqp_close};

/* heartbeat.c: twice in each agreed interval, a connection that has sent nothing sends a heartbeat, and one that has
 * heard nothing for two intervals is closed. */
#include "protocol/amqp/connection.h"

static void set_timer(AmqpConnection *self, int64_t now) {
    messenger_wake_at(&self->messenger, clock_now() + self->beat_at - now);
}

void amqp_heartbeat_start(AmqpConnection *self, uint64_t seconds) {
    self->heartbeat = (int64_t)seconds * MICROS_PER_SECOND;
    self->heard_at = self->beat_at = clock_elapsed();
}

static void beat(AmqpConnection *self) {
    Peer *peer = amqp_peer(self);
    if (!self->has_sent && !peer->unsent) end_frame(&peer->out, begin_frame(&peer->out, FRAME_HEARTBEAT, 0));
    self->has_sent = false;
}

void amqp_heartbeat_tend(AmqpConnection *self, bool has_heard) {
    Peer *peer = amqp_peer(self);
    if (!self->heartbeat) return;
    int64_t now = clock_elapsed();
    if (has_heard) self->heard_at = now;
    self->has_sent |= peer->out.len > 0;
    if (now < self->beat_at) {
        /* The timer goes by the wall clock, which may have jumped. An advance with nothing to do may be its doing. */
        if (!has_heard && !peer->out.len) set_timer(self, now);
    } else if (now - self->heard_at > 2 * self->heartbeat) {
        peer->report(peer, "closed, since it missed its heartbeats");
        peer->close(peer);
    } else {
        beat(self);
        self->beat_at = now + self->heartbeat / 2;
        set_timer(self, now);
    }
}

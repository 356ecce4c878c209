/* heartbeat.c: twice in each agreed interval, a connection that has sent nothing sends a heartbeat. One that has heard
 * nothing for two intervals is closed. It counts beats and not time, so that a stall of the server's ends no client. */
#include "protocol/amqp/connection.h"

enum { BEATS_PER_INTERVAL = 2, MOST_SILENT_BEATS = 2 * BEATS_PER_INTERVAL };

void amqp_heartbeat_start(AmqpConnection *self, uint64_t seconds) {
    self->beat_micros = (int64_t)seconds * MICROS_PER_SECOND / BEATS_PER_INTERVAL;
    self->has_sent = true; /* so that none follows connection.tune at once */
}

void amqp_heartbeat_tend(AmqpConnection *self, bool has_heard) {
    Peer *peer = amqp_peer(self);
    if (!self->beat_micros || self->has_ended) return;
    Timestamp now = clock_now();
    if (has_heard) self->silent_beats = 0;
    self->has_sent |= peer->out.len > 0;
    if (now < self->beat_at) return;
    if (self->silent_beats++ == MOST_SILENT_BEATS) {
        peer->report(peer, "closed, since it missed its heartbeats");
        peer->close(peer);
        return;
    }
    if (!self->has_sent && !peer->unsent) end_frame(&peer->out, begin_frame(&peer->out, FRAME_HEARTBEAT, 0));
    self->has_sent = false;
    self->beat_at = now + self->beat_micros;
    messenger_wake_at(&self->messenger, self->beat_at);
}

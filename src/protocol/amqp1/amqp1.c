/* amqp1.c: a connection of AMQP 1.0, from its first byte to its last. */
#include "base/clock.h"
#include "protocol/amqp1/frames_in.h"
#include "protocol/amqp1/link.h"

enum {
    MOST_FRAME_BYTES = 64 << 10,
    IDLE_MILLIS = 60000, /* Proton asks the client for half of it */
    TURN_MICROS = 1000,  /* after which a client's further frames wait for the other clients' */
    /* Deliveries stop when the peer is full. Frames are taken for longer, as a client may not read until it has sent.
     */
    MOST_OUTPUT_BYTES = 2 * PEER_FULL_BYTES,
};

static Conversation *amqp1_open(Peer *peer) {
    Container *self = mem_zalloc(sizeof *self);
    messenger_open(&self->messenger, peer);
    TAILQ_INIT(&self->links);
    TAILQ_INIT(&self->stirred);
    self->wakes_at = TIME_NEVER;
    return &self->messenger.conversation;
}

static size_t frame_limit(const Container *self) { return MIN(container_peer(self)->message_bytes, MOST_FRAME_BYTES); }

static void start_proton(Container *self) {
    pn_connection_driver_t *driver = &self->driver;
    if (pn_connection_driver_init(driver, NULL, NULL) != 0) abort();
    pn_transport_set_server(driver->transport);
    pn_transport_set_max_frame(driver->transport, (uint32_t)frame_limit(self));
    pn_transport_set_channel_max(driver->transport, MOST_SESSIONS - 1);
    pn_transport_set_idle_timeout(driver->transport, IDLE_MILLIS);
    pn_connection_driver_bind(driver);
    container_feed(self, AMQP_HEADER);
    container_flush(self);
}

static size_t take_header(Container *self, Str input) {
    if (input.len < AMQP_HEADER.len) return 0;
    self->has_header = true;
    Error err;
    if (str_starts_with(input, AMQP_HEADER)) return AMQP_HEADER.len;
    error_set(&err, ERR_DATA, "the header of AMQP 1.0 did not follow SASL");
    container_fail(self, "amqp:connection:framing-error", &err);
    return 0;
}

static bool is_stopped(const Container *self) {
    return self->is_closing || pn_transport_tail_closed(self->driver.transport);
}

static size_t take_frames(Container *self, Str input) {
    Peer *peer = container_peer(self);
    size_t used = self->has_header ? 0 : take_header(self, input);
    int64_t ends = clock_elapsed() + TURN_MICROS;
    while (self->has_header && !is_stopped(self) && peer->out.len + peer->unsent < MOST_OUTPUT_BYTES) {
        WireFrame frame;
        Error err;
        if (!wire_frame_read(str_from(input, used), FRAME_OF_AMQP, frame_limit(self), &frame, &err))
            container_fail(self, "amqp:connection:framing-error", &err);
        if (self->is_closing || !frame.size) break;
        if (!container_may_take(self, &frame)) {
            messenger_hold_up(&self->messenger, true);
            container_take(self, &(WireFrame){0}); /* the silence is not the client's */
            break;
        }
        container_take(self, &frame);
        used += frame.size;
        if (used < input.len && clock_elapsed() >= ends) {
            peer->wake(peer);
            break;
        }
    }
    return used;
}

/* A timer that is early does no harm, so it is never put back. */
static void keep_time(Container *self) {
    int64_t elapsed = clock_elapsed() / MICROS_PER_MILLI, due = pn_transport_tick(self->driver.transport, elapsed);
    Timestamp now = clock_now(), wakes_at = now + (due - elapsed) * MICROS_PER_MILLI;
    if (due && (wakes_at < self->wakes_at || self->wakes_at <= now))
        messenger_wake_at(&self->messenger, self->wakes_at = wakes_at);
}

static void close_if_failed(Container *self) {
    Error err;
    if (router_has_failed(container_router(self))) {
        error_set(&err, ERR_IO, "the server can store no more messages");
        container_fail(self, NULL, &err);
    } else if (is_stopped(self)) {
        const char *why = pn_condition_get_description(pn_transport_condition(self->driver.transport));
        error_set(&err, ERR_DATA, "%s", why ? excerpt(str_of(why)).text : "a frame is malformed");
        container_fail(self, NULL, &err);
    }
}

static size_t amqp1_advance(Conversation *conversation, Str input) {
    Container *self = (Container *)conversation;
    size_t used = 0;
    if (self->phase != SASL_DONE) {
        used = amqp1_log_in(&self->messenger, &self->phase, input);
        if (self->phase != SASL_DONE) return used;
        start_proton(self);
    }
    messenger_hold_up(&self->messenger, false);
    used += take_frames(self, str_from(input, used));
    if (!is_stopped(self)) {
        links_tend(self);
        container_flush(self);
        keep_time(self);
        container_flush(self);
    }
    close_if_failed(self);
    while (pn_connection_driver_next_event(&self->driver)) {
    }
    return used;
}

static void amqp1_farewell(Conversation *conversation) {
    Container *self = (Container *)conversation;
    if (!self->is_open) return;
    pn_condition_format(pn_connection_condition(self->driver.connection), "amqp:connection:forced",
                        "the server is stopping");
    container_close(self);
}

static void amqp1_close(Conversation *conversation) {
    Container *self = (Container *)conversation;
    for (Link *link = TAILQ_FIRST(&self->links), *next; link; link = next) {
        next = TAILQ_NEXT(link, in_all);
        link_drop(link, ENDING_LOST);
    }
    messenger_close(&self->messenger);
    pn_connection_driver_destroy(&self->driver);
    Buf *lists[] = {&self->identity, &self->sessions, &self->handles};
    for (size_t i = 0; i < COUNT_OF(lists); i++) buf_free(lists[i]);
    arena_free(&self->scratch);
    free(self);
}

const ProtocolType protocol_amqp_1 = {"AMQP", .open = amqp1_open, .advance = amqp1_advance, .farewell = amqp1_farewell,
                                      .close = amqp1_close};

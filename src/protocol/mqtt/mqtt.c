/* mqtt.c: a connection's turn: which transport it uses, its packets in order, and its keep-alive. */
#include "base/clock.h"
#include "protocol/mqtt/client.h"
#include "protocol/transport.h"

enum { TURN_MICROS = 5000, PACKETS_PER_CLOCK_READING = 32 };

static void *start(Database *database, Error *err) { return mqtt_sessions_open(database, err); }
static void stop(void *shared) { mqtt_sessions_close(shared); }

static Conversation *open_client(Peer *peer) {
    MqttClient *self = mem_alloc(sizeof *self);
    *self = (MqttClient){.all = peer->shared, .most_packet_bytes = MOST_PACKET_BYTES, .alarm_at = TIME_BEGINNING};
    messenger_open(&self->messenger, peer);
    peer->takes_while_full = true;
    return &self->messenger.conversation;
}

bool mqtt_read_reason(MqttClient *self, Packet *packet, Reason *reason, Properties *properties) {
    ByteReader *in = &packet->body;
    properties->present = 0;
    *reason = self->version == MQTT_5 && in->rest.len ? read_u8(in) : REASON_SUCCESS;
    bool ok = !in->rest.len || mqtt_read_properties(in, self->version, packet->type, &self->all->scratch, properties);
    if (!read_all(in)) return !mqtt_refuse_malformed(self, packet);
    return ok || !mqtt_refuse_properties(self, packet);
}

static bool take_ack(MqttClient *self, Packet *packet) {
    Properties properties;
    Reason reason;
    uint16_t id = mqtt_read_packet_id(&packet->body);
    if (!mqtt_read_reason(self, packet, &reason, &properties)) return true;
    if (packet->type == PACKET_PUBREL)
        mqtt_take_release(self, id);
    else
        mqtt_take_receipt(self, packet->type, id, reason);
    return true;
}

static bool take_ping(MqttClient *self, Packet *packet) {
    if (packet->body.rest.len) return mqtt_refuse_malformed(self, packet);
    mqtt_reply_at_once(self, PACKET_PINGRESP);
    return true;
}

static bool take_auth(MqttClient *self, Packet *packet UNUSED) {
    return mqtt_refuse(self, REASON_PROTOCOL_ERROR, "it sent AUTH, and enhanced authentication is not supported");
}

static const struct {
    bool (*take)(MqttClient *self, Packet *packet);
    uint8_t flags;
} handlers[PACKET_AUTH + 1] = {
    [PACKET_CONNECT] = {mqtt_take_connect},
    [PACKET_PUBLISH] = {mqtt_take_publish},
    [PACKET_PUBACK] = {take_ack},
    [PACKET_PUBREC] = {take_ack},
    [PACKET_PUBREL] = {take_ack, FLAG_QOS_1},
    [PACKET_PUBCOMP] = {take_ack},
    [PACKET_SUBSCRIBE] = {mqtt_take_subscribe, FLAG_QOS_1},
    [PACKET_UNSUBSCRIBE] = {mqtt_take_unsubscribe, FLAG_QOS_1},
    [PACKET_PINGREQ] = {take_ping},
    [PACKET_DISCONNECT] = {mqtt_take_disconnect},
    [PACKET_AUTH] = {take_auth},
};

static bool take_packet(MqttClient *self, Packet *packet) {
    const char *name = mqtt_packet_name(packet->type);
    if (self->phase != CONNECTED && packet->type != PACKET_CONNECT)
        return mqtt_refuse(self, REASON_PROTOCOL_ERROR, "it sent a %s before CONNECT", name);
    if (!handlers[packet->type].take) return mqtt_refuse(self, REASON_PROTOCOL_ERROR, "no client may send a %s", name);
    uint8_t flags = self->version == MQTT_3_1 ? packet->flags & ~FLAG_DUP : packet->flags; /* it marks any resend */
    if (packet->type != PACKET_PUBLISH && flags != handlers[packet->type].flags)
        return mqtt_refuse_malformed(self, packet);
    return handlers[packet->type].take(self, packet);
}

/* Deliveries keep a peer full, and its acknowledgements must still be read. So only replies count. */
static bool reads_no_replies(const MqttClient *self) {
    return self->unread_bytes >= PEER_FULL_BYTES && peer_is_full(peer_of(self));
}

bool mqtt_gives_way(MqttClient *self) {
    if (clock_elapsed() < self->all->turn_ends) return false;
    messenger_wake(&self->messenger);
    return true;
}

/* Gives how many bytes it used. */
static size_t take_packets(MqttClient *self, Str input) {
    Peer *peer = peer_of(self);
    Str rest = input;
    for (size_t count = 1; rest.len && self->phase != CLOSING && !peer->is_waiting; count++) {
        Packet packet;
        size_t size;
        Framing framing = mqtt_read_frame(rest, &packet, &size);
        if (framing == FRAME_MALFORMED)
            mqtt_refuse(self, REASON_MALFORMED, "a packet's length is malformed");
        else if (size > peer->message_bytes)
            mqtt_refuse(self, REASON_TOO_LARGE, "a packet of %zu bytes is past the limit of %zu", size,
                        peer->message_bytes);
        if (framing != FRAME_WHOLE || self->phase == CLOSING) break;
        peer->is_waiting = reads_no_replies(self) || self->held.len >= PEER_FULL_BYTES || !take_packet(self, &packet);
        mqtt_sessions_clear_scratch(self->all);
        if (peer->is_waiting) break;
        rest = str_from(rest, size);
        if (rest.len && (packet.type == PACKET_SUBSCRIBE || count % PACKETS_PER_CLOCK_READING == 0))
            peer->is_waiting = mqtt_gives_way(self);
    }
    return input.len - rest.len;
}

/* No more is unwrapped while packets wait. */
static size_t take_frames(MqttClient *self, Str input) {
    WebSocket *websocket = self->websocket;
    Peer *peer = peer_of(self);
    websocket_consume(websocket, take_packets(self, websocket_received(websocket)));
    if (peer->is_waiting || self->phase == CLOSING) return 0;
    size_t used = websocket_read(websocket, peer, input);
    websocket_consume(websocket, take_packets(self, websocket_received(websocket)));
    if (!peer->is_waiting && websocket_has_ended(websocket)) mqtt_leave(self);
    return used;
}

/* By the client's first byte, and with TLS by the first within that. False until it is known. */
static bool choose_transport(MqttClient *self, Str input) {
    if (!input.len) return false;
    bool is_first = self->phase == AWAITS_FIRST_BYTE;
    self->phase = AWAITS_FIRST_PLAIN_BYTE;
    if (is_first && !transport_choose(peer_of(self), input.data[0])) return false;
    if (websocket_begins_with(input.data[0])) self->websocket = websocket_new("mqtt|mqttv3.1");
    self->phase = AWAITS_CONNECT;
    return true;
}

/* The alarm is set again only when it has rung, so a busy client costs no timer. */
static void keep_alive(MqttClient *self, bool was_heard) {
    if (!self->most_silence || self->phase != CONNECTED) return;
    Timestamp now = clock_now();
    if (was_heard) self->heard_at = now;
    if (now < self->alarm_at) return;
    self->alarm_at = self->heard_at + self->most_silence;
    if (now < self->alarm_at)
        messenger_wake_at(&self->messenger, self->alarm_at);
    else
        mqtt_refuse(self, REASON_KEEP_ALIVE_TIMEOUT, "it was silent for one and a half times its Keep Alive");
}

static void follow_router(MqttClient *self) {
    if (self->phase >= CONNECTED && router_has_failed(self->all->router)) {
        buf_free(&self->held); /* nobody knows what was stored */
        mqtt_refuse(self, REASON_UNSPECIFIED, "the server can store no more messages");
    } else if (self->cancelled) {
        mqtt_refuse(self, self->cancelled,
                    self->cancelled == REASON_NOT_AUTHORIZED ? "it has lost the right to a subscription"
                                                             : "the queue of its subscriptions has been deleted");
    }
    mqtt_release_replies(self);
}

static void hang_up(MqttClient *self) {
    if (self->websocket) websocket_say_goodbye(self->websocket, peer_of(self));
    peer_of(self)->close(peer_of(self));
}

static size_t advance(Conversation *conversation, Str input) {
    MqttClient *self = (MqttClient *)conversation;
    Peer *peer = conversation->peer;
    if (self->phase < AWAITS_CONNECT && !choose_transport(self, input)) return 0;
    /* A client cannot be heard while the server holds it up. */
    bool was_heard = input.len > self->unused || peer->is_held_up;
    if (!peer_is_full(peer)) self->unread_bytes = 0;
    peer->is_waiting = false;
    follow_router(self);
    if (input.len || self->websocket) self->all->turn_ends = clock_elapsed() + TURN_MICROS;
    size_t used = self->websocket ? take_frames(self, input) : take_packets(self, input);
    peer->is_held_up = peer->is_waiting && !reads_no_replies(self);
    keep_alive(self, was_heard || used);
    if (self->phase == CONNECTED) mqtt_resume_deliveries(self);
    if (self->phase == CLOSING && (!self->held.len || router_is_out_of_disk(self->all->router))) hang_up(self);
    mqtt_sessions_clear_scratch(self->all);
    if (self->phase == CLOSING) used = input.len;
    self->unused = input.len - used;
    return used;
}

/* The session stays as it is stored, with its will, as after a crash. */
static void bid_farewell(Conversation *conversation) {
    MqttClient *self = (MqttClient *)conversation;
    if (self->session) {
        mqtt_stop_deliveries(self);
        self->session->client = NULL;
        self->session = NULL;
    }
    mqtt_release_replies(self);
    buf_free(&self->held);
    if (self->is_greeted) mqtt_refuse(self, REASON_SHUTTING_DOWN, "the server is stopping");
    hang_up(self);
}

static void close_client(Conversation *conversation) {
    MqttClient *self = (MqttClient *)conversation;
    mqtt_leave(self);
    mqtt_forget_request(self);
    messenger_close(&self->messenger);
    tree_clear(&self->all->heap, &self->keys_by_alias);
    tree_clear(&self->all->heap, &self->aliases_by_key);
    mqtt_sessions_clear_scratch(self->all);
    websocket_free(self->websocket);
    buf_free(&self->held);
    free(self);
}

const ProtocolType protocol_mqtt = {"MQTT", start, stop, open_client, advance, bid_farewell, close_client};

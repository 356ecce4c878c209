/* replies.c: what the server answers, in order and no sooner than what it promises is synced. Replies that wait are
 * runs in one buffer, each of which is a HeldRun and then its bytes. */
#include "base/list.h"
#include "protocol/mqtt/client.h"

typedef struct {
    Receipt receipt; /* they rise from run to run */
    size_t len;
} HeldRun;

static HeldRun run_at(const MqttClient *self, size_t at) {
    HeldRun run;
    memcpy(&run, self->held.data + at, sizeof run);
    return run;
}

void mqtt_begin_packet(MqttClient *self, Buf *out, uint8_t first_byte, size_t body_len) {
    size_t size = mqtt_packet_size(body_len);
    buf_reserve(out, size);
    if (self->websocket) websocket_begin_message(out, size);
    put_u8(out, first_byte);
    put_varint(out, body_len);
}

static void put_reply(MqttClient *self, Buf *out, PacketType type, Str body) {
    mqtt_begin_packet(self, out, (uint8_t)(type << 4 | (type == PACKET_PUBREL ? FLAG_QOS_1 : 0)), body.len);
    buf_put(out, body);
    self->unread_bytes += mqtt_packet_size(body.len);
}

static void hold(MqttClient *self, Receipt receipt, PacketType type, Str body) {
    if (!self->held.len || run_at(self, self->last_run).receipt < receipt) {
        self->last_run = self->held.len;
        BUF_PUSH(&self->held, HeldRun, {receipt});
    }
    put_reply(self, &self->held, type, body);
    HeldRun run = {run_at(self, self->last_run).receipt, self->held.len - self->last_run - sizeof run};
    memcpy(self->held.data + self->last_run, &run, sizeof run);
    if (type == PACKET_SUBACK) self->gate = run.receipt;
}

void mqtt_reply(MqttClient *self, Receipt receipt, PacketType type, Str body) {
    if (mqtt_packet_size(body.len) > self->most_packet_bytes) {
        if (self->phase != CLOSING)
            mqtt_refuse(self, REASON_TOO_LARGE, "its Maximum Packet Size has no room for a %s", mqtt_packet_name(type));
    } else if (self->held.len || (receipt && !router_is_done(router_client_of(self), receipt))) {
        hold(self, receipt, type, body);
    } else {
        put_reply(self, &peer_of(self)->out, type, body);
        self->is_greeted = true;
    }
}

void mqtt_reply_at_once(MqttClient *self, PacketType type) {
    if (self->is_greeted)
        put_reply(self, &peer_of(self)->out, type, (Str){0});
    else
        mqtt_reply(self, 0, type, (Str){0});
}

void mqtt_put_cause(const MqttClient *self, Buf *body, Str cause, size_t more) {
    if (self->version != MQTT_5) return;
    Buf properties = {.arena = &self->all->scratch};
    mqtt_put_bytes_property(&properties, PROPERTY_REASON_STRING, cause);
    if (mqtt_packet_size(body->len + mqtt_varint_size(properties.len) + properties.len + more) >
        self->most_packet_bytes)
        properties.len = 0;
    put_sized(body, buf_str(&properties));
}

void mqtt_acknowledge(MqttClient *self, Receipt receipt, PacketType type, uint16_t id, Reason reason, Str cause) {
    if (!reason || self->version != MQTT_5) {
        mqtt_reply(self, receipt, type, ID_KEY(id));
        return;
    }
    Buf body = {.arena = &self->all->scratch};
    mqtt_put_u16(&body, id);
    put_u8(&body, reason);
    mqtt_put_cause(self, &body, self->wants_causes ? cause : (Str){0}, 0);
    mqtt_reply(self, receipt, type, buf_str(&body));
}

void mqtt_release_replies(MqttClient *self) {
    size_t at = 0;
    while (at < self->held.len) {
        HeldRun run = run_at(self, at);
        if (!router_is_done(router_client_of(self), run.receipt)) break;
        buf_append(&peer_of(self)->out, self->held.data + at + sizeof run, run.len);
        at += sizeof run + run.len;
        self->is_greeted = true;
        if (run.receipt >= self->gate) self->gate = 0;
    }
    buf_cut(&self->held, 0, at);
    if (self->held.len)
        self->last_run -= at;
    else
        buf_free(&self->held);
}

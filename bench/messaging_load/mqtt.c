/* mqtt.c: MQTT 5 at QoS 1. A subscriber has a session that outlasts its connection, and acknowledges each message. */
#include "link.h"

enum { CONNECT = 0x10, CONNACK = 0x20, PUBLISH = 0x32, PUBACK = 0x40, SUBSCRIBE = 0x82, SUBACK = 0x90 };
enum { DISCONNECT = 0xE0, CLEAN_START = 2, SESSION_EXPIRY = 0x11, RECEIVE_MAXIMUM = 0x21 };
enum { KEEP_ALIVE_SECONDS = 60, SESSION_SECONDS = 3600 };

static void put_text(Buf *out, Str text) {
    put_big(out, text.len, 2);
    buf_put(out, text);
}

static void put_head(Buf *out, uint8_t kind, size_t len) {
    put_u8(out, kind);
    put_varint(out, len);
}

static void greet(Link *link) {
    Buf *out = &link->out;
    Str lane = str_of(link->lane), id = link->subscribes ? lane : STR("");
    put_head(out, CONNECT, 21 + id.len);
    put_text(out, STR("MQTT"));
    put_u8(out, 5);
    put_u8(out, link->subscribes ? 0 : CLEAN_START);
    put_big(out, KEEP_ALIVE_SECONDS, 2);
    put_varint(out, 8);
    put_u8(out, SESSION_EXPIRY);
    put_big(out, link->subscribes ? SESSION_SECONDS : 0, 4);
    put_u8(out, RECEIVE_MAXIMUM);
    put_big(out, link->window, 2);
    put_text(out, id);
    if (!link->subscribes) return;
    put_head(out, SUBSCRIBE, 6 + lane.len);
    put_big(out, UINT16_MAX, 2);
    put_varint(out, 0);
    put_text(out, lane);
    put_u8(out, 1);
}

static uint64_t packet_id(uint64_t earlier) { return earlier % UINT16_MAX + 1; }

static void publish(Link *link, Str body) {
    Str lane = str_of(link->lane);
    put_head(&link->out, PUBLISH, 5 + lane.len + body.len);
    put_text(&link->out, lane);
    put_big(&link->out, packet_id(link->sent), 2);
    put_varint(&link->out, 0);
    buf_put(&link->out, body);
}

static void expect_reason(ByteReader *in, uint8_t expected, const char *packet) {
    uint8_t reason = read_u8(in); /* 0 if it is left out */
    if (reason != expected) fail("the broker's %s has the reason code 0x%02X", packet, reason);
}

static void take_packet(Link *link, uint8_t kind, ByteReader in) {
    if (kind == PUBLISH) {
        read_bytes(&in, read_big(&in, 2));
        put_head(&link->out, PUBACK, 2);
        buf_put(&link->out, read_bytes(&in, 2));
        read_sized(&in);
        link_receive(link, in.rest);
    } else if (kind == PUBACK) {
        if (read_big(&in, 2) != packet_id(link->confirmed)) fail("a PUBACK came out of order");
        expect_reason(&in, 0, "PUBACK");
        link_confirm(link, link->confirmed + 1);
    } else if (kind == CONNACK) {
        read_u8(&in);
        expect_reason(&in, 0, "CONNACK");
        link->is_ready = !link->subscribes;
    } else if (kind == SUBACK) {
        read_big(&in, 2);
        read_sized(&in);
        expect_reason(&in, 1, "SUBACK");
        link->is_ready = true;
    } else {
        fail("the broker sent a packet that begins with 0x%02X, then 0x%02X", kind, read_u8(&in));
    }
}

static size_t take(Link *link, Str input) {
    for (ByteReader in = {input};;) {
        size_t used = input.len - in.rest.len;
        uint8_t kind = read_u8(&in);
        Str packet = read_sized(&in);
        if (in.failed) return used;
        take_packet(link, kind, (ByteReader){packet});
    }
}

static void leave(Link *link) { put_head(&link->out, DISCONNECT, 0); }

const Wire wire_mqtt = {"mqtt", greet, publish, take, leave};

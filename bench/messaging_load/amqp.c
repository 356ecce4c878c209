/* amqp.c: AMQP 0-9-1 with persistent messages, confirms and a durable quorum queue. A consumer acknowledges all that
 * one read has brought at once. */
#include "link.h"

enum { METHOD = 1, HEADER = 2, BODY = 3, FRAME_END = 0xCE, CHANNEL = 1, FRAME_BYTES = 128 << 10 };
enum { DURABLE = 2, HAS_DELIVERY_MODE = 0x1000, PERSISTENT = 2, REPLY_SUCCESS = 200 };

/* The class is in the upper half. */
enum {
    CONNECTION_START = 10 << 16 | 10,
    CONNECTION_START_OK,
    CONNECTION_TUNE = 10 << 16 | 30,
    CONNECTION_TUNE_OK,
    CONNECTION_OPEN = 10 << 16 | 40,
    CONNECTION_OPEN_OK,
    CONNECTION_CLOSE = 10 << 16 | 50,
    CONNECTION_CLOSE_OK,
    CHANNEL_OPEN = 20 << 16 | 10,
    CHANNEL_OPEN_OK,
    CHANNEL_CLOSE = 20 << 16 | 40,
    CHANNEL_CLOSE_OK,
    QUEUE_DECLARE = 50 << 16 | 10,
    QUEUE_DECLARE_OK,
    BASIC_QOS = 60 << 16 | 10,
    BASIC_QOS_OK,
    BASIC_CONSUME = 60 << 16 | 20,
    BASIC_CONSUME_OK,
    BASIC_PUBLISH = 60 << 16 | 40,
    BASIC_DELIVER = 60 << 16 | 60,
    BASIC_ACK = 60 << 16 | 80,
    CONFIRM_SELECT = 85 << 16 | 10,
    CONFIRM_SELECT_OK,
};

static void put_text(Buf *out, size_t length_bytes, Str text) {
    put_big(out, text.len, length_bytes);
    buf_put(out, text);
}

/* These two give where the payload begins, for end_frame. */
static size_t begin_frame(Buf *out, uint8_t kind, uint16_t channel) {
    put_big(out, (uint64_t)kind << 48 | (uint64_t)channel << 32, 7);
    return out->len;
}

static size_t begin_method(Buf *out, uint32_t method) {
    size_t start = begin_frame(out, METHOD, method < CHANNEL_OPEN ? 0 : CHANNEL);
    put_big(out, method, 4);
    return start;
}

static void end_frame(Buf *out, size_t start) {
    uint32_t len = htobe32((uint32_t)(out->len - start));
    memcpy(out->data + start - sizeof len, &len, sizeof len);
    put_u8(out, FRAME_END);
}

static void put_method(Link *link, uint32_t method) {
    Buf *out = &link->out;
    size_t start = begin_method(out, method);
    switch (method) {
    case CONNECTION_START_OK:
        put_text(out, 4, STR(""));
        put_text(out, 1, STR("PLAIN"));
        put_text(out, 4, STR("\0guest\0guest"));
        put_text(out, 1, STR("en_US"));
        break;
    case CONNECTION_TUNE_OK:
        put_big(out, CHANNEL, 2);
        put_big(out, FRAME_BYTES, 4);
        put_big(out, 0, 2); /* no heartbeats */
        break;
    case CONNECTION_OPEN:
        put_text(out, 1, STR("/"));
        put_big(out, 0, 2);
        break;
    case QUEUE_DECLARE:
        put_big(out, 0, 2);
        put_text(out, 1, str_of(link->lane));
        put_u8(out, DURABLE);
        put_text(out, 4, STR("\14x-queue-typeS\0\0\0\6quorum"));
        break;
    case BASIC_QOS:
        put_big(out, 0, 4);
        put_big(out, link->window, 2);
        put_u8(out, 0);
        break;
    case BASIC_CONSUME:
        put_big(out, 0, 2);
        put_text(out, 1, str_of(link->lane));
        put_text(out, 1, STR("load"));
        put_u8(out, 0);
        put_text(out, 4, STR(""));
        break;
    case BASIC_PUBLISH:
        put_big(out, 0, 3); /* the exchange without a name */
        put_text(out, 1, str_of(link->lane));
        put_u8(out, 0);
        break;
    case BASIC_ACK:
        put_big(out, link->received, 8);
        put_u8(out, true);
        break;
    case CHANNEL_CLOSE:
    case CONNECTION_CLOSE:
        put_big(out, REPLY_SUCCESS, 2);
        put_big(out, 0, 5);
        break;
    default: put_u8(out, 0); /* channel.open and confirm.select */
    }
    end_frame(out, start);
}

static void greet(Link *link) { buf_put(&link->out, STR("AMQP\0\0\11\1")); }

static void publish(Link *link, Str body) {
    Buf *out = &link->out;
    put_method(link, BASIC_PUBLISH);
    size_t start = begin_frame(out, HEADER, CHANNEL);
    put_big(out, BASIC_PUBLISH & ~0xFFFF, 4);
    put_big(out, body.len, 8);
    put_big(out, HAS_DELIVERY_MODE, 2);
    put_u8(out, PERSISTENT);
    end_frame(out, start);
    start = begin_frame(out, BODY, CHANNEL);
    buf_put(out, body);
    end_frame(out, start);
}

static void take_confirm(Link *link, ByteReader in) {
    uint64_t tag = read_big(&in, 8);
    if (read_u8(&in))
        while (link->confirmed < tag) link_confirm(link, link->confirmed + 1);
    else
        link_confirm(link, tag);
}

static void take_method(Link *link, ByteReader in) {
    uint32_t method = (uint32_t)read_big(&in, 4);
    switch (method) {
    case BASIC_DELIVER: break;
    case BASIC_ACK: take_confirm(link, in); break;
    case CONNECTION_START: put_method(link, CONNECTION_START_OK); break;
    case CONNECTION_TUNE:
        put_method(link, CONNECTION_TUNE_OK);
        put_method(link, CONNECTION_OPEN);
        break;
    case CONNECTION_OPEN_OK: put_method(link, CHANNEL_OPEN); break;
    case CHANNEL_OPEN_OK: put_method(link, QUEUE_DECLARE); break;
    case QUEUE_DECLARE_OK: put_method(link, CONFIRM_SELECT); break;
    case CONFIRM_SELECT_OK:
        if (link->subscribes) put_method(link, BASIC_QOS);
        link->is_ready = !link->subscribes;
        break;
    case BASIC_QOS_OK: put_method(link, BASIC_CONSUME); break;
    case BASIC_CONSUME_OK: link->is_ready = true; break;
    case CHANNEL_CLOSE_OK: put_method(link, CONNECTION_CLOSE); break;
    case CONNECTION_CLOSE_OK: link->is_ready = false; break;
    case CHANNEL_CLOSE:
    case CONNECTION_CLOSE: {
        read_big(&in, 2);
        Str why = read_bytes(&in, read_u8(&in));
        fail("the broker closes: %.*s", STR_ARG(why));
    }
    default: fail("the broker sent the method %u of class %u", method & 0xFFFF, method >> 16);
    }
}

static size_t take(Link *link, Str input) {
    uint64_t acknowledged = link->received;
    size_t used = 0;
    for (ByteReader in = {input};; used = input.len - in.rest.len) {
        uint64_t kind = read_big(&in, 3) >> 16;
        Str payload = read_bytes(&in, read_big(&in, 4));
        uint8_t end = read_u8(&in);
        if (in.failed) break;
        if (end != FRAME_END) fail("a frame has no end");
        if (kind == METHOD) take_method(link, (ByteReader){payload});
        if (kind == BODY) link_receive(link, payload);
    }
    if (link->received > acknowledged) put_method(link, BASIC_ACK);
    return used;
}

static void leave(Link *link) { put_method(link, CHANNEL_CLOSE); }

const Wire wire_amqp = {"amqp", greet, publish, take, leave};

/* websocket.c: frames. A client's are masked, and may be of any length, so they are unwrapped as they come.
 *
 *     frame   last:1 bit  reserved:3  opcode:4  masked:1  length:7  [length:be16 | length:be64]  [mask:4 bytes]  bytes
 */
#include "protocol/websocket.h"

#include <endian.h>

#include "base/bytes.h"
#include "base/list.h"
#include "protocol/websocket_upgrade.h"

enum { OP_CONTINUE, OP_TEXT, OP_BINARY, OP_CLOSE = 8, OP_PING, OP_PONG };
enum { IS_LAST = 0x80, RESERVED_BITS = 0x70, IS_MASKED = 0x80, MOST_SHORT_LENGTH = 125, LENGTH_16, LENGTH_64 };
enum { STATUS_NORMAL = 1000, STATUS_PROTOCOL_ERROR = 1002, STATUS_NOT_ACCEPTED = 1003 };

struct WebSocket {
    const char *subprotocols;
    bool is_open, has_ended, is_in_message;
    uint16_t status; /* to close with */
    uint64_t left;   /* of the frame at hand */
    uint32_t mask;   /* its lowest byte is for the next byte */
    Buf received;
    Buf pong; /* for the last ping, while the peer is full */
};

WebSocket *websocket_new(const char *subprotocols) {
    WebSocket *self = mem_alloc(sizeof *self);
    *self = (WebSocket){subprotocols, .status = STATUS_NORMAL};
    return self;
}

void websocket_free(WebSocket *self) {
    if (!self) return;
    buf_free(&self->received);
    buf_free(&self->pong);
    free(self);
}

Str websocket_received(const WebSocket *self) { return buf_str(&self->received); }
bool websocket_has_ended(const WebSocket *self) { return self->has_ended; }

void websocket_consume(WebSocket *self, size_t len) {
    buf_cut(&self->received, 0, len);
    if (!self->received.len) buf_free(&self->received);
}

static void begin_frame(Buf *out, uint8_t opcode, size_t len) {
    put_u8(out, IS_LAST | opcode);
    put_u8(out, len <= MOST_SHORT_LENGTH ? (uint8_t)len : len <= UINT16_MAX ? LENGTH_16 : LENGTH_64);
    if (len > UINT16_MAX)
        put_u64(out, htobe64(len));
    else if (len > MOST_SHORT_LENGTH)
        BUF_PUSH(out, uint16_t, htobe16((uint16_t)len));
}

void websocket_begin_message(Buf *out, size_t len) { begin_frame(out, OP_BINARY, len); }

void websocket_say_goodbye(WebSocket *self, Peer *peer) {
    if (!self->is_open) return;
    self->is_open = false;
    begin_frame(&peer->out, OP_CLOSE, sizeof self->status);
    BUF_PUSH(&peer->out, uint16_t, htobe16(self->status));
}

static void unmask(Buf *out, Str bytes, uint32_t *mask) {
    uint8_t key[sizeof *mask];
    memcpy(key, mask, sizeof key);
    char *to = buf_reserve(out, bytes.len);
    for (size_t i = 0; i < bytes.len; i++) to[i] = (char)(bytes.data[i] ^ key[i % sizeof key]);
    out->len += bytes.len;
    for (size_t i = 0; i < bytes.len % sizeof key; i++) *mask = *mask >> 8 | *mask << 24;
}

static bool refuse(WebSocket *self, Peer *peer, uint16_t status, const char *event) {
    peer->report(peer, event);
    self->status = status;
    self->has_ended = true;
    return false;
}

static uint64_t read_length(ByteReader *in, uint8_t first) {
    if (first == LENGTH_64) return be64toh(read_u64(in));
    if (first != LENGTH_16) return first;
    unsigned high = read_u8(in);
    return high << 8 | read_u8(in);
}

static void send_pong(WebSocket *self, Peer *peer) {
    if (!self->pong.len || peer_is_full(peer)) return;
    buf_put(&peer->out, buf_str(&self->pong));
    buf_free(&self->pong);
}

/* RFC 6455 lets a ping go unanswered for a later one, so a client that does not read costs no memory. */
static void take_control(WebSocket *self, Peer *peer, uint8_t opcode, Str masked, uint32_t mask) {
    if (opcode == OP_CLOSE) self->has_ended = true;
    if (opcode != OP_PING) return;
    self->pong.len = 0;
    begin_frame(&self->pong, OP_PONG, masked.len);
    unmask(&self->pong, masked, &mask);
    send_pong(self, peer);
}

/* A control frame is taken whole. False if more must come first, or it is refused. */
static bool begin_next(WebSocket *self, Peer *peer, ByteReader *input) {
    ByteReader in = *input;
    uint8_t first = read_u8(&in);
    uint8_t second = read_u8(&in);
    uint8_t opcode = first & 0xf;
    uint64_t len = read_length(&in, second & ~IS_MASKED);
    uint32_t mask = second & IS_MASKED ? read_u32(&in) : 0;
    if (in.failed) return false;
    bool is_control = opcode >= OP_CLOSE;
    bool is_in_place = is_control ? opcode <= OP_PONG && first & IS_LAST && len <= MOST_SHORT_LENGTH
                                  : opcode <= OP_BINARY && self->is_in_message == (opcode == OP_CONTINUE);
    if (first & RESERVED_BITS || !(second & IS_MASKED) || len > INT64_MAX || !is_in_place)
        return refuse(self, peer, STATUS_PROTOCOL_ERROR, "closed, since a WebSocket frame is malformed");
    if (opcode == OP_TEXT)
        return refuse(self, peer, STATUS_NOT_ACCEPTED, "closed, since it sent a WebSocket message that is not binary");
    if (is_control) {
        Str masked = read_bytes(&in, len);
        if (in.failed) return false;
        take_control(self, peer, opcode, masked, mask);
    } else {
        self->is_in_message = !(first & IS_LAST);
        self->left = len;
        self->mask = mask;
    }
    *input = in;
    return true;
}

size_t websocket_read(WebSocket *self, Peer *peer, Str input) {
    ByteReader in = {input};
    if (!self->is_open && !self->has_ended) {
        Upgrade upgrade = websocket_upgrade(peer, self->subprotocols, &in.rest);
        self->is_open = upgrade == UPGRADE_DONE;
        self->has_ended = upgrade == UPGRADE_REFUSED;
    }
    send_pong(self, peer);
    while (self->is_open && !self->has_ended && in.rest.len && (self->left || begin_next(self, peer, &in))) {
        Str bytes = read_bytes(&in, MIN(self->left, in.rest.len));
        unmask(&self->received, bytes, &self->mask);
        self->left -= bytes.len;
    }
    return input.len - in.rest.len;
}

/* packet.h: the frame of an MQTT packet, and the kinds of value in one. Numbers are big-endian.
 *
 *     packet   type:4 bits  flags:4 bits  length:varint  body           a varint has at most four bytes
 *     binary   length:u16  bytes                                        a text is one that is safe (subject.h) */
#pragma once

#include "base/bytes.h"

enum { MQTT_3_1 = 3, MQTT_3_1_1, MQTT_5 };
enum { MOST_VARINT = (1 << 28) - 1, MOST_PACKET_BYTES = MOST_VARINT + 5 };

typedef enum {
    PACKET_CONNECT = 1,
    PACKET_CONNACK,
    PACKET_PUBLISH,
    PACKET_PUBACK,
    PACKET_PUBREC,
    PACKET_PUBREL,
    PACKET_PUBCOMP,
    PACKET_SUBSCRIBE,
    PACKET_SUBACK,
    PACKET_UNSUBSCRIBE,
    PACKET_UNSUBACK,
    PACKET_PINGREQ,
    PACKET_PINGRESP,
    PACKET_DISCONNECT,
    PACKET_AUTH,
} PacketType;

enum { FLAG_RETAIN = 1, FLAG_QOS_SHIFT = 1, FLAG_QOS_1 = 2, FLAG_DUP = 8 };

/* MQTT 5's reason codes. From REASON_UNSPECIFIED on they are failures. */
typedef enum {
    REASON_SUCCESS = 0x00,
    REASON_NO_SUBSCRIPTION = 0x11,
    REASON_UNSPECIFIED = 0x80,
    REASON_MALFORMED = 0x81,
    REASON_PROTOCOL_ERROR = 0x82,
    REASON_UNSUPPORTED_VERSION = 0x84,
    REASON_BAD_CLIENT_ID = 0x85,
    REASON_BAD_LOGIN = 0x86,
    REASON_NOT_AUTHORIZED = 0x87,
    REASON_UNAVAILABLE = 0x88,
    REASON_SHUTTING_DOWN = 0x8b,
    REASON_BAD_AUTHENTICATION_METHOD = 0x8c,
    REASON_KEEP_ALIVE_TIMEOUT = 0x8d,
    REASON_TAKEN_OVER = 0x8e,
    REASON_BAD_FILTER = 0x8f,
    REASON_BAD_TOPIC = 0x90,
    REASON_UNKNOWN_PACKET_ID = 0x92,
    REASON_RECEIVE_MAXIMUM = 0x93,
    REASON_BAD_ALIAS = 0x94,
    REASON_TOO_LARGE = 0x95,
    REASON_QUOTA = 0x97,
    REASON_ADMINISTRATIVE = 0x98,
} Reason;

typedef struct {
    PacketType type;
    uint8_t flags;
    ByteReader body;
} Packet;

const char *mqtt_packet_name(PacketType type);

typedef enum { FRAME_WHOLE, FRAME_PARTIAL, FRAME_MALFORMED } Framing;
/* `*size` is that of the whole packet, or 0 while that is not known. */
Framing mqtt_read_frame(Str input, Packet *out, size_t *size);

bool mqtt_is_text(Str text);
uint16_t mqtt_read_u16(ByteReader *in);
uint32_t mqtt_read_varint(ByteReader *in);
static inline Str mqtt_read_binary(ByteReader *in) { return read_bytes(in, mqtt_read_u16(in)); }
Str mqtt_read_text(ByteReader *in);
uint16_t mqtt_read_packet_id(ByteReader *in); /* it fails on 0 */

static inline size_t mqtt_varint_size(size_t value) { return (size_t)(70 - __builtin_clzll(value | 1)) / 7; }
static inline size_t mqtt_packet_size(size_t body_len) { return 1 + mqtt_varint_size(body_len) + body_len; }

static inline void mqtt_put_u16(Buf *out, size_t value) {
    buf_append(out, (uint8_t[]){(uint8_t)(value >> 8), (uint8_t)value}, 2);
}

static inline void mqtt_put_binary(Buf *out, Str bytes) {
    mqtt_put_u16(out, bytes.len);
    buf_put(out, bytes);
}

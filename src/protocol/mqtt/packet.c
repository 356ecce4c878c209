/* packet.c: reading frames and values. */
#include "protocol/mqtt/packet.h"

#include "broker/router/subject.h"

enum { MOST_VARINT_BYTES = 4 };

const char *mqtt_packet_name(PacketType type) {
    static const char *const names[] = {
        "packet of type 0", "CONNECT", "CONNACK",     "PUBLISH",  "PUBACK",  "PUBREC",   "PUBREL",     "PUBCOMP",
        "SUBSCRIBE",        "SUBACK",  "UNSUBSCRIBE", "UNSUBACK", "PINGREQ", "PINGRESP", "DISCONNECT", "AUTH"};
    return names[type];
}

uint32_t mqtt_read_varint(ByteReader *in) {
    uint32_t value = 0;
    for (int i = 0; i < MOST_VARINT_BYTES; i++) {
        uint8_t byte = read_u8(in);
        value |= (uint32_t)(byte & 0x7f) << 7 * i;
        if (byte < 0x80) return value;
    }
    in->failed = true;
    return 0;
}

Framing mqtt_read_frame(Str input, Packet *out, size_t *size) {
    ByteReader in = {input};
    uint8_t first = read_u8(&in);
    uint32_t len = mqtt_read_varint(&in);
    *size = in.failed ? 0 : input.len - in.rest.len + len;
    if (in.failed) return input.len > MOST_VARINT_BYTES ? FRAME_MALFORMED : FRAME_PARTIAL;
    *out = (Packet){first >> 4, first & 0xf, {read_bytes(&in, len)}};
    return in.failed ? FRAME_PARTIAL : FRAME_WHOLE;
}

bool mqtt_is_text(Str text) { return text.len <= UINT16_MAX && safe_text_prefix(text) == text.len; }

uint16_t mqtt_read_u16(ByteReader *in) {
    Str bytes = read_bytes(in, 2);
    return bytes.len ? (uint16_t)((uint8_t)bytes.data[0] << 8 | (uint8_t)bytes.data[1]) : 0;
}

Str mqtt_read_text(ByteReader *in) {
    Str text = mqtt_read_binary(in);
    in->failed |= !mqtt_is_text(text);
    return text;
}

uint16_t mqtt_read_packet_id(ByteReader *in) {
    uint16_t id = mqtt_read_u16(in);
    in->failed |= !id;
    return id;
}

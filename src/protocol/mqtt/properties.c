/* properties.c: each property's type, and where a client may send it. */
#include "protocol/mqtt/properties.h"

#include <endian.h>

#include "broker/router/headers.h"

typedef enum { VALUE_FLAG, VALUE_U16, VALUE_U32, VALUE_VARINT, VALUE_TEXT, VALUE_BINARY, VALUE_PAIR } ValueKind;

#define IN(type) (1U << PACKET_##type)
#define IN_MESSAGES (IN(PUBLISH) | 1U << IN_WILL)

static const struct {
    ValueKind kind;
    unsigned places;
    bool is_positive;
} declared[PROPERTY_IDS] = {
    [PROPERTY_PAYLOAD_FORMAT] = {VALUE_FLAG, IN_MESSAGES},
    [PROPERTY_MESSAGE_EXPIRY] = {VALUE_U32, IN_MESSAGES},
    [PROPERTY_CONTENT_TYPE] = {VALUE_TEXT, IN_MESSAGES},
    [PROPERTY_RESPONSE_TOPIC] = {VALUE_TEXT, IN_MESSAGES},
    [PROPERTY_CORRELATION_DATA] = {VALUE_BINARY, IN_MESSAGES},
    [PROPERTY_SUBSCRIPTION_ID] = {VALUE_VARINT, IN(SUBSCRIBE) | IN(PUBLISH), true},
    [PROPERTY_SESSION_EXPIRY] = {VALUE_U32, IN(CONNECT) | IN(DISCONNECT)},
    [PROPERTY_ASSIGNED_CLIENT_ID] = {VALUE_TEXT},
    [PROPERTY_SERVER_KEEP_ALIVE] = {VALUE_U16},
    [PROPERTY_AUTHENTICATION_METHOD] = {VALUE_TEXT, IN(CONNECT)},
    [PROPERTY_AUTHENTICATION_DATA] = {VALUE_BINARY, IN(CONNECT)},
    [PROPERTY_REQUEST_PROBLEM_INFORMATION] = {VALUE_FLAG, IN(CONNECT)},
    [PROPERTY_WILL_DELAY] = {VALUE_U32, 1U << IN_WILL},
    [PROPERTY_REQUEST_RESPONSE_INFORMATION] = {VALUE_FLAG, IN(CONNECT)},
    [PROPERTY_SERVER_REFERENCE] = {VALUE_TEXT, IN(DISCONNECT)},
    [PROPERTY_REASON_STRING] = {VALUE_TEXT, IN(PUBACK) | IN(PUBREC) | IN(PUBREL) | IN(PUBCOMP) | IN(DISCONNECT)},
    [PROPERTY_RECEIVE_MAXIMUM] = {VALUE_U16, IN(CONNECT), true},
    [PROPERTY_TOPIC_ALIAS_MAXIMUM] = {VALUE_U16, IN(CONNECT)},
    [PROPERTY_TOPIC_ALIAS] = {VALUE_U16, IN(PUBLISH)},
    [PROPERTY_USER] = {VALUE_PAIR, ~0U},
    [PROPERTY_MAXIMUM_PACKET_SIZE] = {VALUE_U32, IN(CONNECT), true},
};

static uint32_t read_number(ByteReader *in, ValueKind kind) {
    switch (kind) {
    case VALUE_FLAG: return read_u8(in);
    case VALUE_U16: return mqtt_read_u16(in);
    case VALUE_U32: return be32toh(read_u32(in));
    default: return mqtt_read_varint(in);
    }
}

static bool read_value(ByteReader *in, PropertyId id, Properties *out) {
    ValueKind kind = declared[id].kind;
    bool is_first = !has_property(out, id);
    out->present |= UINT64_C(1) << id;
    if (kind >= VALUE_TEXT) {
        out->values[id].bytes = kind == VALUE_TEXT ? mqtt_read_text(in) : mqtt_read_binary(in);
        return is_first;
    }
    uint32_t number = out->values[id].number = read_number(in, kind);
    return is_first && (number || !declared[id].is_positive) && (kind != VALUE_FLAG || number <= 1);
}

bool mqtt_read_properties(ByteReader *in, int version, PacketType place, Arena *arena, Properties *out) {
    ByteReader list = {read_bytes(in, version == MQTT_5 ? mqtt_read_varint(in) : 0)};
    Buf users = {.arena = arena};
    bool ok = true;
    out->present = 0;
    while (list.rest.len && !list.failed) {
        uint8_t id = read_u8(&list);
        if (id >= PROPERTY_IDS || !(declared[id].places >> place & 1)) {
            list.failed = true;
        } else if (id == PROPERTY_USER) {
            Str name = mqtt_read_text(&list);
            header_put(&users, text_header(name, mqtt_read_text(&list)));
        } else {
            ok &= read_value(&list, id, out);
        }
    }
    out->users = buf_str(&users);
    in->failed |= list.failed;
    return ok;
}

void mqtt_put_number_property(Buf *out, PropertyId id, uint32_t number) {
    put_u8(out, id);
    switch (declared[id].kind) {
    case VALUE_FLAG: put_u8(out, (uint8_t)number); break;
    case VALUE_U16: mqtt_put_u16(out, number); break;
    case VALUE_U32: put_u32(out, htobe32(number)); break;
    default: put_varint(out, number);
    }
}

void mqtt_put_bytes_property(Buf *out, PropertyId id, Str bytes) {
    if (!bytes.data || (declared[id].kind == VALUE_TEXT ? !mqtt_is_text(bytes) : bytes.len > UINT16_MAX)) return;
    put_u8(out, id);
    mqtt_put_binary(out, bytes);
}

void mqtt_put_user_properties(Buf *out, Str headers, Arena *arena) {
    Buf value = {.arena = arena};
    for (Header header; header_next(&headers, &header); value.len = 0) {
        header_write_plain(&header, &value);
        if (!mqtt_is_text(header.name) || !mqtt_is_text(buf_str(&value))) continue;
        put_u8(out, PROPERTY_USER);
        mqtt_put_binary(out, header.name);
        mqtt_put_binary(out, buf_str(&value));
    }
}

/* properties.h: MQTT 5's properties (section 2.2.2). A packet has their length as a varint, then each id and value. */
#pragma once

#include "protocol/mqtt/packet.h"

typedef enum {
    PROPERTY_PAYLOAD_FORMAT = 1,
    PROPERTY_MESSAGE_EXPIRY = 2,
    PROPERTY_CONTENT_TYPE = 3,
    PROPERTY_RESPONSE_TOPIC = 8,
    PROPERTY_CORRELATION_DATA = 9,
    PROPERTY_SUBSCRIPTION_ID = 11,
    PROPERTY_SESSION_EXPIRY = 17,
    PROPERTY_ASSIGNED_CLIENT_ID = 18,
    PROPERTY_SERVER_KEEP_ALIVE = 19,
    PROPERTY_AUTHENTICATION_METHOD = 21,
    PROPERTY_AUTHENTICATION_DATA = 22,
    PROPERTY_REQUEST_PROBLEM_INFORMATION = 23,
    PROPERTY_WILL_DELAY = 24,
    PROPERTY_REQUEST_RESPONSE_INFORMATION = 25,
    PROPERTY_SERVER_REFERENCE = 28,
    PROPERTY_REASON_STRING = 31,
    PROPERTY_RECEIVE_MAXIMUM = 33,
    PROPERTY_TOPIC_ALIAS_MAXIMUM = 34,
    PROPERTY_TOPIC_ALIAS = 35,
    PROPERTY_USER = 38,
    PROPERTY_MAXIMUM_PACKET_SIZE = 39,
    PROPERTY_IDS,
} PropertyId;

#define IN_WILL ((PacketType)0) /* as the place of properties */

typedef struct {
    uint64_t present; /* a bit for each id. Only the values of those are set */
    union {
        uint32_t number;
        Str bytes;
    } values[PROPERTY_IDS];
    Str users; /* as the router's headers */
} Properties;

/* Reads none before MQTT 5. One that is malformed, or has no place there, fails the reader. False if one is repeated or
 * has a value that is not allowed. */
bool mqtt_read_properties(ByteReader *in, int version, PacketType place, Arena *arena, Properties *out);

static inline bool has_property(const Properties *self, PropertyId id) { return self->present >> id & 1; }
static inline uint32_t property_number(const Properties *self, PropertyId id, uint32_t otherwise) {
    return has_property(self, id) ? self->values[id].number : otherwise;
}
static inline Str property_bytes(const Properties *self, PropertyId id) {
    return has_property(self, id) ? self->values[id].bytes : (Str){0};
}

void mqtt_put_number_property(Buf *out, PropertyId id, uint32_t number);
void mqtt_put_bytes_property(Buf *out, PropertyId id, Str bytes);   /* unless .data is NULL, or it cannot hold them */
void mqtt_put_user_properties(Buf *out, Str headers, Arena *arena); /* those that are MQTT's text */

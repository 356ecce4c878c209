/* translation.h: between MQTT's messages and the router's. */
#pragma once

#include "broker/router/message.h"
#include "protocol/mqtt/properties.h"

Str mqtt_key_of(Arena *arena, Str topic);
Str mqtt_topic_of(Arena *arena, Str key);

/* Fills in a message on amq.topic, but for its key, body, origin and flags. False if the response topic is no topic. */
bool mqtt_take_properties(const Properties *properties, Arena *arena, Message *message);
void mqtt_put_message_properties(Buf *out, const Message *message, Arena *arena);

/* What a subscription's note says of each message that comes by it. Notes are stored:
 *
 *     note   flags:u8  identifier:varint         the identifier is 0 for none */
enum {
    NOTE_QOS = 3,
    NOTE_KEEPS_RETAIN = 8, /* Retain As Published, which has this bit among a subscription's options too */
};

Str mqtt_note(Arena *arena, uint8_t flags, uint32_t identifier);
/* Of all the notes: the highest QoS, and any other flag. `identifiers` may be NULL, or gets them as properties. */
uint8_t mqtt_read_notes(Str notes, Buf *identifiers);

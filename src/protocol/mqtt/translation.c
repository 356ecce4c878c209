/* translation.c: topics, properties and notes. */
#include "protocol/mqtt/translation.h"

#include "base/clock.h"
#include "broker/router/subject.h"

enum { MILLIS_PER_SECOND = 1000 };

Str mqtt_key_of(Arena *arena, Str topic) {
    Buf key = {.arena = arena};
    subject_put_swapped(&key, topic);
    return buf_str(&key);
}

Str mqtt_topic_of(Arena *arena, Str key) {
    Buf topic = {.arena = arena};
    buf_reserve(&topic, key.len);
    subject_put_of_key(&topic, key);
    return buf_str(&topic);
}

bool mqtt_take_properties(const Properties *properties, Arena *arena, Message *message) {
    Str response_topic = property_bytes(properties, PROPERTY_RESPONSE_TOPIC);
    message->exchange = TOPIC_EXCHANGE;
    message->headers = properties->users;
    message->content_type = property_bytes(properties, PROPERTY_CONTENT_TYPE);
    message->correlation_id = property_bytes(properties, PROPERTY_CORRELATION_DATA);
    message->is_text = property_number(properties, PROPERTY_PAYLOAD_FORMAT, 0);
    message->has_ttl = has_property(properties, PROPERTY_MESSAGE_EXPIRY);
    message->ttl = (int64_t)property_number(properties, PROPERTY_MESSAGE_EXPIRY, 0) * MILLIS_PER_SECOND;
    message->replies_by_topic = response_topic.data;
    if (response_topic.data) message->reply_to = mqtt_key_of(arena, response_topic);
    return !response_topic.data || subject_is_valid(response_topic);
}

static uint32_t seconds_until(Timestamp time) {
    int64_t seconds = (time - clock_now() + MICROS_PER_SECOND - 1) / MICROS_PER_SECOND;
    return (uint32_t)MIN(MAX(seconds, 0), UINT32_MAX);
}

void mqtt_put_message_properties(Buf *out, const Message *message, Arena *arena) {
    if (message->is_text) mqtt_put_number_property(out, PROPERTY_PAYLOAD_FORMAT, 1);
    if (message->has_ttl && message_expiry(message) != TIME_NEVER)
        mqtt_put_number_property(out, PROPERTY_MESSAGE_EXPIRY, seconds_until(message_expiry(message)));
    mqtt_put_bytes_property(out, PROPERTY_CONTENT_TYPE, message->content_type);
    if (message->replies_by_topic && message->reply_to.len)
        mqtt_put_bytes_property(out, PROPERTY_RESPONSE_TOPIC, mqtt_topic_of(arena, message->reply_to));
    mqtt_put_bytes_property(out, PROPERTY_CORRELATION_DATA, message->correlation_id);
    mqtt_put_user_properties(out, message->headers, arena);
}

Str mqtt_note(Arena *arena, uint8_t flags, uint32_t identifier) {
    Buf note = {.arena = arena};
    put_u8(&note, flags & (NOTE_QOS | NOTE_KEEPS_RETAIN));
    put_varint(&note, identifier);
    return buf_str(&note);
}

uint8_t mqtt_read_notes(Str notes, Buf *identifiers) {
    uint8_t qos = 0, others = 0;
    for (ByteReader in = {notes}; in.rest.len && !in.failed;) {
        uint8_t flags = read_u8(&in);
        uint32_t identifier = mqtt_read_varint(&in);
        qos = MAX(qos, flags & NOTE_QOS);
        others |= flags & ~NOTE_QOS;
        if (identifier && identifiers) mqtt_put_number_property(identifiers, PROPERTY_SUBSCRIPTION_ID, identifier);
    }
    return qos | others;
}

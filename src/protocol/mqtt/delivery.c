/* delivery.c: a message as a PUBLISH to a client. The first topics that a client gets are given its aliases, for good.
 */
#include "protocol/mqtt/client.h"

enum { MOST_ALIASED_KEY_BYTES = 512 };

typedef struct {
    Str topic;
    Buf properties;
} Heading;

static size_t body_len(const MqttClient *self, const Heading *heading, const Message *message, Sending how) {
    size_t properties =
        self->version == MQTT_5 ? mqtt_varint_size(heading->properties.len) + heading->properties.len : 0;
    return sizeof(uint16_t) + heading->topic.len + (how.qos ? sizeof how.id : 0) + properties + message->body.len;
}

static bool fits(const MqttClient *self, const Heading *heading, const Message *message, Sending how) {
    return heading->topic.len <= UINT16_MAX &&
           mqtt_packet_size(body_len(self, heading, message, how)) <= self->most_packet_bytes;
}

/* An alias is left out if the packet has no room for it. */
static void use_alias(MqttClient *self, Heading *heading, const Message *message, Sending how) {
    Heap *heap = &self->all->heap;
    Ref entry = tree_find(heap, self->aliases_by_key, message->key);
    if (!entry && (self->alias_count == self->most_aliases || message->key.len > MOST_ALIASED_KEY_BYTES)) return;
    uint16_t alias = entry ? *(const uint16_t *)tree_value(heap, entry) : self->alias_count + 1;
    Heading aliased = {entry ? (Str){0} : heading->topic, heading->properties};
    mqtt_put_number_property(&aliased.properties, PROPERTY_TOPIC_ALIAS, alias);
    if (!fits(self, &aliased, message, how)) return;
    *heading = aliased;
    if (entry) return;
    entry = tree_insert(heap, &self->aliases_by_key, message->key, sizeof alias, NULL);
    *(uint16_t *)tree_value_mut(heap, entry) = self->alias_count = alias;
}

bool mqtt_send_message(MqttClient *self, const Message *message, Str notes, Sending how) {
    Arena *scratch = &self->all->scratch;
    Heading heading = {mqtt_topic_of(scratch, message->key), {.arena = scratch}};
    bool keeps_retain = mqtt_read_notes(notes, &heading.properties) & NOTE_KEEPS_RETAIN;
    if (self->version == MQTT_5) mqtt_put_message_properties(&heading.properties, message, scratch);
    if (self->most_aliases) use_alias(self, &heading, message, how);
    if (!fits(self, &heading, message, how)) return false;
    Buf *out = &peer_of(self)->out;
    uint8_t flags = (uint8_t)(how.qos << FLAG_QOS_SHIFT | (how.is_duplicate ? FLAG_DUP : 0) |
                              (keeps_retain && message->is_retained ? FLAG_RETAIN : 0));
    mqtt_begin_packet(self, out, PACKET_PUBLISH << 4 | flags, body_len(self, &heading, message, how));
    mqtt_put_binary(out, heading.topic);
    if (how.qos) mqtt_put_u16(out, how.id);
    if (self->version == MQTT_5) put_sized(out, buf_str(&heading.properties));
    buf_put(out, message->body);
    messenger_wake(&self->messenger);
    return true;
}

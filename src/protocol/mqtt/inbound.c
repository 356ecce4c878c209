/* inbound.c: the messages that a client publishes. One of QoS 2 is routed at once, in the same commit as its id, by
 * which a repeat is known until PUBREL. */
#include "broker/router/subject.h"
#include "protocol/mqtt/client.h"

enum { MOST_OVERDRAFT_BYTES = 64 << 10 };

/* A subscriber's acknowledgements may be all that can make room on a full disk. They come behind whatever it sends on
 * connecting, so a little of that is let through. */
bool mqtt_may_add(MqttClient *self, const Packet *packet) {
    if (router_has_room(router_client_of(self))) {
        self->session->overdraft = 0;
        return true;
    }
    return router_is_out_of_disk(self->all->router) && self->flights.count &&
           self->session->overdraft + packet->body.rest.len <= MOST_OVERDRAFT_BYTES;
}

void mqtt_note_added(MqttClient *self, size_t bytes) {
    if (router_is_out_of_disk(self->all->router)) self->session->overdraft += bytes;
}

/* An alias's entry holds the length of its key as a uint16_t, and then the key. */
static void set_alias(MqttClient *self, uint16_t alias, Str key) {
    Heap *heap = &self->all->heap;
    Ref entry = tree_find(heap, self->keys_by_alias, ID_KEY(alias));
    if (entry) tree_remove(heap, &self->keys_by_alias, entry);
    entry = tree_insert(heap, &self->keys_by_alias, ID_KEY(alias), sizeof(uint16_t) + key.len, NULL);
    uint16_t *value = tree_value_mut(heap, entry);
    *value = (uint16_t)key.len;
    memcpy(value + 1, key.data, key.len);
}

static Str key_of_alias(const MqttClient *self, uint16_t alias) {
    Ref entry = tree_find(&self->all->heap, self->keys_by_alias, ID_KEY(alias));
    const uint16_t *value = entry ? tree_value(&self->all->heap, entry) : NULL;
    return value ? (Str){(const char *)(value + 1), *value} : (Str){0};
}

/* Empty if it has refused the client. */
static Str find_key(MqttClient *self, Str topic, const Properties *properties) {
    bool has_alias = has_property(properties, PROPERTY_TOPIC_ALIAS);
    uint16_t alias = (uint16_t)property_number(properties, PROPERTY_TOPIC_ALIAS, 0);
    Str key = {0};
    if (has_alias && (!alias || alias > MOST_ALIASES)) {
        mqtt_refuse(self, REASON_BAD_ALIAS, "a Topic Alias is from 1 to %d, not %d", MOST_ALIASES, alias);
    } else if (has_alias && !topic.len) {
        key = key_of_alias(self, alias);
        if (!key.len) mqtt_refuse(self, REASON_PROTOCOL_ERROR, "it has not set the Topic Alias %d", alias);
    } else if (mqtt_is_text(topic) && subject_is_valid(topic)) {
        key = mqtt_key_of(&self->all->scratch, topic);
        if (has_alias) set_alias(self, alias, key);
    } else {
        Reason reason = !mqtt_is_text(topic) ? REASON_MALFORMED : topic.len ? REASON_BAD_TOPIC : REASON_PROTOCOL_ERROR;
        mqtt_refuse(self, reason, "\"%s\" is no topic to publish to", excerpt(topic).text);
    }
    return key;
}

static void acknowledge(MqttClient *self, const Message *message, uint16_t id, Reason reason, Str cause) {
    mqtt_acknowledge(self, router_receipt(self->all->router), message->qos == 1 ? PACKET_PUBACK : PACKET_PUBREC, id,
                     reason, cause);
}

/* Only an acknowledgement of MQTT 5 can say no. */
static void turn_down(MqttClient *self, const Message *message, uint16_t id, Reason reason, const char *cause) {
    if (message->qos && self->version == MQTT_5)
        acknowledge(self, message, id, reason, str_of(cause));
    else
        mqtt_refuse(self, reason, "its message is refused: %s", cause);
}

static void route(MqttClient *self, const Message *message, uint16_t id) {
    Routed routed;
    Error err;
    if (!router_publish(router_client_of(self), message, &routed, &err)) {
        turn_down(self, message, id, mqtt_reason_of(&err), err.message);
        return;
    }
    /* An older client will send it again, and whoever else has it must not get it twice. */
    if (message->qos == 2 && (!routed.refused || (self->version != MQTT_5 && routed.reached > 1)))
        mqtt_session_set_received(self->session, id, true);
    if (message->qos && routed.refused)
        turn_down(self, message, id, REASON_QUOTA, "a queue that it is for is full");
    else if (message->qos)
        acknowledge(self, message, id, REASON_SUCCESS, (Str){0});
}

bool mqtt_take_publish(MqttClient *self, Packet *packet) {
    if (!mqtt_may_add(self, packet)) return false;
    MqttSession *session = self->session;
    Arena *scratch = &self->all->scratch;
    ByteReader *in = &packet->body;
    size_t size = in->rest.len;
    Properties properties;
    Message message = {.origin = session->queue_name,
                       .qos = packet->flags >> FLAG_QOS_SHIFT & 3,
                       .is_retained = packet->flags & FLAG_RETAIN};
    Str topic = mqtt_read_binary(in);
    uint16_t id = message.qos ? mqtt_read_packet_id(in) : 0;
    bool ok = mqtt_read_properties(in, self->version, packet->type, scratch, &properties);
    message.body = in->rest;
    if (in->failed || message.qos > 2 || (!message.qos && packet->flags & FLAG_DUP))
        return mqtt_refuse_malformed(self, packet);
    if (!ok || has_property(&properties, PROPERTY_SUBSCRIPTION_ID) ||
        !mqtt_take_properties(&properties, scratch, &message))
        return mqtt_refuse_properties(self, packet);
    if (!(message.key = find_key(self, topic, &properties)).len) return true;
    mqtt_note_added(self, sizeof message + message.key.len + size);
    if (message.qos == 2 && tree_find(&self->all->heap, session->received, ID_KEY(id)))
        acknowledge(self, &message, id, REASON_SUCCESS, (Str){0});
    else if (message.qos && self->version == MQTT_5 &&
             session->received_count - self->inherited_count >= RECEIVE_MAXIMUM)
        mqtt_refuse(self, REASON_RECEIVE_MAXIMUM, "%d of its messages await PUBREL, which is the Receive Maximum",
                    RECEIVE_MAXIMUM);
    else
        route(self, &message, id);
    return true;
}

/* After PUBCOMP the id may name a new message, which must never be taken for a repeat. */
void mqtt_take_release(MqttClient *self, uint16_t id) {
    bool was_there = mqtt_session_set_received(self->session, id, false);
    self->inherited_count = MIN(self->inherited_count, self->session->received_count);
    mqtt_acknowledge(self, self->session->is_durable ? router_receipt(self->all->router) : 0, PACKET_PUBCOMP, id,
                     was_there ? REASON_SUCCESS : REASON_UNKNOWN_PACKET_ID, (Str){0});
}

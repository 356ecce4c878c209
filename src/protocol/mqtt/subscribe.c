/* subscribe.c: a session's subscriptions, and the retained messages that a new one brings. */
#include "broker/router/retained.h"
#include "broker/router/subject.h"
#include "protocol/mqtt/client.h"

enum { NO_LOCAL = 4, RETAIN_HANDLING_SHIFT = 4, RESERVED_OPTIONS = 0xc0 };
enum { SEND_RETAINED, SEND_RETAINED_IF_NEW, SEND_NO_RETAINED };

/* One SUBSCRIBE or UNSUBSCRIBE. */
typedef struct MqttRequest {
    MqttClient *client;
    uint16_t id;
    uint32_t identifier;
    size_t left; /* of the packet's bytes */
    Buf codes;
    Error err;         /* of the last filter that was refused */
    bool stores;       /* so its answer waits for a sync */
    size_t copied;     /* bytes of retained messages */
    uint8_t options;   /* of the filter at hand */
    bool lacks_copies; /* likewise */
} Request;

static RouterExchange *topics_of(const MqttClient *self) {
    return router_find_exchange(self->all->router, TOPIC_EXCHANGE, &(Error){0});
}

static Queue *own_queue(MqttClient *self, Error *err) {
    if (self->consumer.queue) return self->consumer.queue;
    const MqttSession *session = self->session;
    QueueSpec spec = {QUEUE_SUBSCRIPTION, session->queue_name, .is_durable = session->is_durable,
                      .skips_transient = true, .keeps_begun = true};
    Queue *queue = queue_declare(router_client_of(self), &spec, err);
    return queue && mqtt_consume(self, queue, err) ? queue : NULL;
}

static void copy_retained(void *context, const Message *message) {
    Request *request = context;
    MqttClient *self = request->client;
    if (request->options & NO_LOCAL && str_equal(message->origin, self->session->queue_name)) return;
    ArenaMark mark = arena_mark(&self->all->scratch);
    Str note = mqtt_note(&self->all->scratch, request->options | NOTE_KEEPS_RETAIN, request->identifier);
    request->lacks_copies |= !queue_put(self->consumer.queue, message, note, &request->err);
    request->copied += sizeof *message + message->key.len + message->headers.len + message->body.len;
    request->stores = true;
    arena_rewind(&self->all->scratch, mark);
}

static bool unbind(MqttClient *self, Str filter, bool *existed, Error *err) {
    Queue *queue = self->consumer.queue;
    *existed = false;
    return !queue || router_unbind(router_client_of(self), topics_of(self), &queue->destination,
                                   &(BindingSpec){filter, true}, existed, err);
}

static bool follow(Request *request, Queue *queue, Str filter, Str note) {
    MqttClient *self = request->client;
    if (request->copied > MOST_RETAINED_BYTES)
        return error_set(&request->err, ERR_LIMIT, "this SUBSCRIBE has brought %d MB of retained messages already",
                         MOST_RETAINED_BYTES >> 20);
    BindingSpec spec = {filter, true, .note = note,
                        .not_from = request->options & NO_LOCAL ? queue->spec.name : (Str){0}};
    bool existed;
    if (!router_bind(router_client_of(self), topics_of(self), &queue->destination, &spec, &existed, &request->err))
        return false;
    int handling = request->options >> RETAIN_HANDLING_SHIFT;
    request->lacks_copies = false;
    if (handling == SEND_RETAINED || (handling == SEND_RETAINED_IF_NEW && !existed))
        retained_find(self->all->router, filter, copy_retained, request);
    if (request->lacks_copies && !existed) unbind(self, filter, &existed, &(Error){0});
    return !request->lacks_copies;
}

static bool join(MqttClient *self, Str filter, Str note, Error *err) {
    if (self->session->membership_count >= MOST_MEMBERSHIPS &&
        !pointer_find(&self->all->heap, self->session->memberships, filter))
        return error_set(err, ERR_LIMIT, "the session has %d shared subscriptions, which is the limit",
                         MOST_MEMBERSHIPS);
    Queue *queue = mqtt_share_declare(router_client_of(self), self->all, filter, err);
    if (!queue) return false;
    Membership *membership = mqtt_membership_add(self->session, filter, note);
    mqtt_session_store_membership(self->session, filter, note);
    if (mqtt_consume_share(membership, queue, err)) return true;
    mqtt_membership_end(membership);
    return false;
}

static bool is_filter(Str filter, Error *err) {
    return (mqtt_is_shared(filter) ? mqtt_shared_filter(filter).len > 0 : filter_is_valid(filter)) ||
           error_set(err, ERR_NAME, "\"%s\" is no topic filter", excerpt(filter).text);
}

static Reason subscribe(Request *request, Str filter) {
    MqttClient *self = request->client;
    Error *err = &request->err;
    if (!is_filter(filter, err)) return REASON_BAD_FILTER;
    Str note = mqtt_note(&self->all->scratch, request->options, request->identifier);
    Queue *queue = own_queue(self, err);
    bool ok = queue && (mqtt_is_shared(filter) ? join(self, filter, note, err) : follow(request, queue, filter, note));
    return ok ? request->options & NOTE_QOS : mqtt_reason_of(err);
}

static Reason unsubscribe(Request *request, Str filter) {
    MqttClient *self = request->client;
    if (!is_filter(filter, &request->err)) return REASON_BAD_FILTER;
    Membership *membership = pointer_find(&self->all->heap, self->session->memberships, filter);
    bool existed = membership;
    if (membership)
        mqtt_membership_end(membership);
    else if (!unbind(self, filter, &existed, &request->err))
        return mqtt_reason_of(&request->err);
    return existed ? REASON_SUCCESS : REASON_NO_SUBSCRIPTION;
}

/* Nothing is done of a packet that has a fault. True if it has refused the client. */
static bool refuses_filters(MqttClient *self, const Packet *packet) {
    ByteReader in = packet->body;
    bool is_allowed = in.rest.len;
    while (in.rest.len && !in.failed) {
        Str filter = mqtt_read_text(&in);
        uint8_t options = packet->type == PACKET_SUBSCRIBE ? read_u8(&in) : 0;
        in.failed |= (options & (self->version == MQTT_5 ? RESERVED_OPTIONS : ~NOTE_QOS)) != 0;
        is_allowed &= (options & NOTE_QOS) <= 2 && options >> RETAIN_HANDLING_SHIFT <= SEND_NO_RETAINED &&
                      !(options & NO_LOCAL && mqtt_is_shared(filter));
    }
    if (in.failed) return mqtt_refuse_malformed(self, packet);
    return !is_allowed &&
           mqtt_refuse(self, REASON_PROTOCOL_ERROR, "its %s has no filter, or an option that is not allowed",
                       mqtt_packet_name(packet->type));
}

static void answer(Request *request, PacketType type) {
    MqttClient *self = request->client;
    Buf body = {.arena = &self->all->scratch};
    mqtt_put_u16(&body, request->id);
    mqtt_put_cause(self, &body, request->err.code && self->wants_causes ? str_of(request->err.message) : (Str){0},
                   request->codes.len);
    if (type == PACKET_SUBACK || self->version == MQTT_5) buf_put(&body, buf_str(&request->codes));
    mqtt_reply(self, request->stores ? router_receipt(self->all->router) : 0, type, buf_str(&body));
}

/* False if it has refused the client. */
static bool begin_request(MqttClient *self, Packet *packet) {
    Properties properties;
    uint16_t id = mqtt_read_packet_id(&packet->body);
    bool ok = mqtt_read_properties(&packet->body, self->version, packet->type, &self->all->scratch, &properties);
    if (refuses_filters(self, packet)) return false;
    if (!ok) return !mqtt_refuse_properties(self, packet);
    self->request = mem_alloc(sizeof *self->request);
    *self->request = (Request){self, id, property_number(&properties, PROPERTY_SUBSCRIPTION_ID, 0),
                               packet->body.rest.len, .stores = self->session->is_durable};
    return true;
}

void mqtt_forget_request(MqttClient *self) {
    if (self->request) buf_free(&self->request->codes);
    free(self->request);
    self->request = NULL;
}

/* Each filter may search all the retained messages, so other clients get turns in between. */
static bool take_request(MqttClient *self, Packet *packet, Reason (*act)(Request *request, Str filter)) {
    if (!self->request && !begin_request(self, packet)) return true;
    Request *request = self->request;
    ByteReader in = {str_from(packet->body.rest, packet->body.rest.len - request->left)};
    do {
        Str filter = mqtt_read_binary(&in);
        if (packet->type == PACKET_SUBSCRIBE) request->options = read_u8(&in);
        Reason reason = act(request, filter);
        put_u8(&request->codes, self->version == MQTT_5 ? reason : MIN(reason, REASON_UNSPECIFIED));
    } while (in.rest.len && !mqtt_gives_way(self));
    if ((request->left = in.rest.len)) return false;
    mqtt_note_added(self, request->copied);
    answer(request, packet->type + 1);
    mqtt_forget_request(self);
    return true;
}

/* It may copy many retained messages. A full disk lets any one through, since clients subscribe whenever they come
 * back. */
bool mqtt_take_subscribe(MqttClient *self, Packet *packet) {
    bool may = self->request || mqtt_may_add(self, packet) || (!self->gate && router_is_out_of_disk(self->all->router));
    return may && take_request(self, packet, subscribe);
}

bool mqtt_take_unsubscribe(MqttClient *self, Packet *packet) { return take_request(self, packet, unsubscribe); }

static void drop_denied(MqttClient *self, Queue *queue) {
    Router *router = self->all->router;
    Destination *destination = &queue->destination;
    for (RouterBinding *each = router_binding_after(router, destination, NULL), *next; each; each = next) {
        Error err;
        next = router_binding_after(router, destination, each);
        if (!router_may_follow(router_client_of(self), each, &err))
            router_unbind(router_client_of(self), each->source, destination, &each->spec, NULL, &err);
    }
}

void mqtt_resume_subscriptions(MqttClient *self) {
    Queue *queue = mqtt_session_queue(self->session);
    Error err;
    if (queue) drop_denied(self, queue);
    if ((queue || self->session->membership_count) && !own_queue(self, &err)) {
        mqtt_refuse(self, mqtt_reason_of(&err), "its session cannot be resumed: %s", err.message);
        return;
    }
    for (Membership *each = mqtt_membership_after(self->session, NULL), *next; each; each = next) {
        next = mqtt_membership_after(self->session, each);
        Queue *shared = mqtt_share_declare(router_client_of(self), self->all, each->filter, &err);
        if (!shared || !mqtt_consume_share(each, shared, &err)) mqtt_membership_end(each);
    }
}

/* What was queued before this connection may have come by a subscription that its user has lost the right to. */
bool mqtt_may_receive(MqttClient *self, const Message *message) {
    RouterClient *client = router_client_of(self);
    if (message->arrival > client->since ||
        client->may(client, RIGHT_READ, mqtt_topic_of(&self->all->scratch, message->key)))
        return true;
    const Destination *queue = &self->consumer.queue->destination;
    for (const RouterBinding *each = NULL; (each = router_binding_after(self->all->router, queue, each));)
        if (each->spec.is_filter && filter_matches_key(each->spec.key, message->key)) return true;
    for (const Membership *each = NULL; (each = mqtt_membership_after(self->session, each));)
        if (filter_matches_key(mqtt_shared_filter(each->filter), message->key)) return true;
    return false;
}

/* outbound.c: taking the router's offers, and following each delivery until the client has it.
 *
 * A packet id comes from the message's position in the session's queue, so a resend has the same one, even after a
 * crash, and nothing is stored for a delivery. At PUBREC the message is settled, in the same commit as its id is
 * *released*. A message whose id is in use waits, and all behind it. */
#include "base/clock.h"
#include "base/list.h"
#include "base/sort.h"
#include "protocol/mqtt/client.h"

static MqttClient *client_of(const Consumer *consumer) {
    return OWNER_OF(consumer->client, MqttClient, messenger.client);
}

static Take not_now(MqttClient *self) {
    self->is_stalled = true;
    return TAKE_NOT_NOW;
}

/* A SUBACK comes before what it brings, unless it waits for room that only deliveries can make. */
static bool can_send(MqttClient *self) {
    return self->is_greeted && !peer_is_full(peer_of(self)) &&
           ((!self->gate && !self->request) || router_is_out_of_disk(self->all->router));
}

static size_t unacknowledged(const MqttClient *self) { return self->flights.count + self->session->released_count; }

static bool is_in_use(const MqttClient *self, uint16_t id) {
    Heap *heap = &self->all->heap;
    return flights_find(heap, &self->flights, id) || tree_find(heap, self->session->released, ID_KEY(id));
}

/* An id whose release a crash could bring back must not name a new message yet: the client would be sent PUBREL for it,
 * and then the message a second time. */
static bool is_free(MqttClient *self, uint16_t id) {
    const MqttSession *session = self->session;
    return !is_in_use(self, id) && (id < session->least_completed || id > session->greatest_completed ||
                                    router_is_done(router_client_of(self), session->completed_by));
}

static void complete(MqttClient *self, uint16_t id) {
    MqttSession *session = self->session;
    if (!mqtt_session_set_released(session, id, false) || !session->is_durable) return;
    bool is_first = router_is_done(router_client_of(self), session->completed_by);
    session->least_completed = is_first ? id : MIN(session->least_completed, id);
    session->greatest_completed = is_first ? id : MAX(session->greatest_completed, id);
    session->completed_by = router_receipt(self->all->router);
}

static void send_release(MqttClient *self, uint16_t id, Reason reason) {
    Receipt receipt = self->session->is_durable ? router_receipt(self->all->router) : 0;
    mqtt_acknowledge(self, receipt, PACKET_PUBREL, id, reason, (Str){0});
}

static Take hold(MqttClient *self, const Offer *offer, Sending how) {
    flights_add(&self->all->heap, &self->flights, &offer->delivery, how.id, how.qos);
    return TAKE_HELD;
}

static uint8_t qos_of(const Message *message, Str notes) {
    uint8_t granted = mqtt_read_notes(notes, NULL) & NOTE_QOS;
    return MIN(message->qos, granted);
}

static uint16_t id_of(const Offer *offer) { return (uint16_t)(offer->delivery.position % UINT16_MAX + 1); }

/* It is not sent again, but the client may have had it, and would take the next message with its id for a repeat. */
static void give_up(MqttSession *session, const Offer *offer) {
    if (qos_of(&offer->message, offer->notes) < 2 || !offer->is_redelivered) return;
    mqtt_session_set_released(session, id_of(offer), true);
    if (!session->client) return;
    messenger_wake(&session->client->messenger);
    send_release(session->client, id_of(offer), REASON_SUCCESS);
}

static_assert((int)RECEIVE_MAXIMUM <= MOST_BEGUN, "a purge must show all that a client may hold");

void mqtt_note_purged(void *all, const Offer *offer) {
    MqttSessions *sessions = all;
    Str name = offer->delivery.queue->spec.name;
    if (!str_starts_with(name, STR(SESSION_QUEUE_PREFIX))) return;
    MqttSession *session = pointer_find(&sessions->heap, sessions->by_id, str_from(name, strlen(SESSION_QUEUE_PREFIX)));
    if (session) give_up(session, offer);
    mqtt_sessions_clear_scratch(sessions);
}

static Take take_own(MqttClient *self, const Offer *offer) {
    const Message *message = &offer->message;
    uint8_t qos = qos_of(message, offer->notes);
    Sending how = {qos, id_of(offer), qos && offer->is_redelivered};
    if (!can_send(self) || (qos && (unacknowledged(self) >= self->window || !is_free(self, how.id))))
        return not_now(self);
    bool has_expired = offer->is_redelivered && message->has_ttl && message_expiry(message) <= clock_now();
    if (!has_expired && mqtt_may_receive(self, message) && mqtt_send_message(self, message, offer->notes, how))
        return qos ? hold(self, offer, how) : TAKE_DONE;
    give_up(self->session, offer);
    return TAKE_DONE;
}

/* One of QoS 2 moves to the member's own queue, so that no other member can ever get it. */
static Take take_shared(MqttClient *self, Str note, const Offer *offer) {
    Sending how = {qos_of(&offer->message, note)};
    Queue *own = self->consumer.queue;
    if (!own || !can_send(self) || (how.qos && unacknowledged(self) + own->ready >= self->window)) return not_now(self);
    if (how.qos == 2) return queue_put(own, &offer->message, note, &(Error){0}) ? TAKE_DONE : not_now(self);
    while (how.qos && !how.id) {
        uint16_t id = --self->last_shared_id; /* downwards, so as to meet the queue's ids seldom */
        if (!is_in_use(self, id)) how.id = id;
    }
    return mqtt_send_message(self, &offer->message, note, how) && how.qos ? hold(self, offer, how) : TAKE_DONE;
}

static Take take(Consumer *consumer, const Offer *offer) {
    MqttClient *self = client_of(consumer);
    Take taken = consumer == &self->consumer ? take_own(self, offer)
                                             : take_shared(self, OWNER_OF(consumer, Membership, consumer)->note, offer);
    if (self->is_stalled && taken == TAKE_DONE) messenger_wake(&self->messenger); /* a share may have room now */
    mqtt_sessions_clear_scratch(self->all);
    return taken;
}

static void cancelled(Consumer *consumer, const Error *why) {
    MqttClient *self = client_of(consumer);
    self->cancelled = why->code == ERR_DENIED ? REASON_NOT_AUTHORIZED : REASON_ADMINISTRATIVE;
    messenger_wake(&self->messenger);
}

static bool open_consumer(MqttClient *self, Consumer *consumer, Queue *queue, Error *err) {
    if (consumer->queue) return true;
    *consumer = (Consumer){take, cancelled, self->session->id, .settles_transient = true};
    return consumer_open(router_client_of(self), consumer, queue, err);
}

bool mqtt_consume(MqttClient *self, Queue *queue, Error *err) {
    return open_consumer(self, &self->consumer, queue, err);
}

bool mqtt_consume_share(Membership *membership, Queue *queue, Error *err) {
    return open_consumer(membership->session->client, &membership->consumer, queue, err);
}

/* It may be for a message that is yet to be resent, which the client would take for a new one after PUBREL. */
static void take_stray_pubrec(MqttClient *self, uint16_t id) {
    if (tree_find(&self->all->heap, self->session->released, ID_KEY(id)))
        send_release(self, id, REASON_SUCCESS);
    else if (!self->consumer.queue || !self->consumer.queue->ready)
        send_release(self, id, REASON_UNKNOWN_PACKET_ID);
}

void mqtt_take_receipt(MqttClient *self, PacketType type, uint16_t id, Reason reason) {
    const Flight *flight = flights_find(&self->all->heap, &self->flights, id);
    bool goes_on = type == PACKET_PUBREC && reason < REASON_UNSPECIFIED;
    /* A PUBREL that was sent twice is answered twice, and by then its id may name another message. */
    if (!flight || type == PACKET_PUBCOMP) {
        if (type == PACKET_PUBCOMP) complete(self, id);
        if (goes_on) take_stray_pubrec(self, id);
        return;
    }
    if (type != (flight->qos == 1 ? PACKET_PUBACK : PACKET_PUBREC)) {
        mqtt_refuse(self, REASON_PROTOCOL_ERROR, "it answered a message of QoS %d with %s", flight->qos,
                    mqtt_packet_name(type));
        return;
    }
    flights_settle(&self->all->heap, &self->flights, id);
    if (!goes_on) return;
    mqtt_session_set_released(self->session, id, true);
    send_release(self, id, REASON_SUCCESS);
}

void mqtt_resend_releases(MqttClient *self) {
    const Heap *heap = &self->all->heap;
    SortItem *items = ARENA_RAW(&self->all->scratch, SortItem, self->session->released_count);
    size_t count = 0;
    TreeCursor cursor;
    tree_seek(&cursor, heap, self->session->released, (Str){0});
    for (Ref entry; (entry = tree_next(&cursor));)
        items[count++] = (SortItem){*(const uint64_t *)tree_value(heap, entry),
                                    .value = mqtt_read_u16(&(ByteReader){tree_key(heap, entry)})};
    sort_items(&self->all->scratch, items, count);
    for (size_t i = 0; i < count; i++) send_release(self, (uint16_t)items[i].value, REASON_SUCCESS);
}

void mqtt_resume_deliveries(MqttClient *self) {
    if (!self->is_stalled) return;
    self->is_stalled = false;
    consumer_resume(&self->consumer);
    for (Membership *each = NULL; (each = mqtt_membership_after(self->session, each));)
        consumer_resume(&each->consumer);
}

void mqtt_stop_deliveries(MqttClient *self) {
    consumer_close(&self->consumer);
    for (Membership *each = NULL; (each = mqtt_membership_after(self->session, each));) consumer_close(&each->consumer);
    flights_return_all(&self->all->heap, &self->flights);
}

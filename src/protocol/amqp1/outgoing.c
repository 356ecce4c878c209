/* outgoing.c: a link on which the client receives. A message goes to Proton in pieces, as the socket and the session's
 * window take them, since a delivery keeps the largest buffer that it has ever needed. */
#include <inttypes.h>

#include "protocol/amqp1/coordinator.h"
#include "protocol/amqp1/source.h"

enum { PIECE_BYTES = 4 << 10, MOST_UNSENT_BYTES = 16 << 20 /* of a connection, before it begins another message */ };
enum { MODIFIED_HAS_FAILED, MODIFIED_IS_UNDELIVERABLE, TRANSACTIONAL_OUTCOME = 1 };

typedef struct {
    Link link;
    LinkSource source;
    bool settles_first; /* it wants no outcomes */
    bool is_stalled;    /* it has turned an offer down */
    size_t held;
    uint64_t last_tag;
    Receipt drains_after;
    bool has_marked; /* the backlog that this drain is to find */
    Buf message;     /* the one that is being sent */
    size_t sent;
} Outgoing;

static Outgoing *outgoing_of(Consumer *consumer) { return OWNER_OF(consumer, Outgoing, source.consumer); }

static void forget_message(Outgoing *self) {
    self->link.container->unsent_bytes -= self->message.len;
    buf_free(&self->message);
    self->sent = 0;
}

static void send_pieces(Outgoing *self) {
    Container *container = self->link.container;
    pn_link_t *proton = self->link.proton;
    pn_delivery_t *delivery = pn_link_current(proton);
    while (self->message.len && !pn_delivery_pending(delivery) && !peer_is_full(container_peer(container))) {
        size_t len = MIN(self->message.len - self->sent, PIECE_BYTES);
        pn_link_send(proton, self->message.data + self->sent, len);
        if ((self->sent += len) == self->message.len) {
            forget_message(self);
            pn_link_advance(proton);
            if (!pn_delivery_get_context(delivery)) pn_delivery_settle(delivery);
        }
        container_flush(container);
    }
}

static bool wants_more(const Outgoing *self) {
    return !self->link.has_failed && pn_link_credit(self->link.proton) > 0 && self->held < MOST_UNSETTLED;
}

static bool is_sending(const Outgoing *self) { return self->message.len || pn_link_queued(self->link.proton); }

static bool has_room(const Outgoing *self) {
    const Container *container = self->link.container;
    return self->link.is_announced && !is_sending(self) && !container->is_closing &&
           !peer_is_full(container_peer(container)) && container->unsent_bytes < MOST_UNSENT_BYTES;
}

static bool encode(Outgoing *self, const Offer *offer) {
    Container *container = self->link.container;
    uint64_t most = pn_link_remote_max_message_size(self->link.proton);
    sections_put(&self->message, &container->scratch, offer);
    container_rest(container);
    container->unsent_bytes += self->message.len;
    if (!most || self->message.len <= most) return true;
    Error err;
    error_set(&err, ERR_LIMIT, "a message of %zu bytes is past the receiver's limit of %" PRIu64, self->message.len,
              most);
    link_fail(&self->link, "amqp:link:message-size-exceeded", &err);
    forget_message(self);
    return false;
}

static Take take(Consumer *consumer, const Offer *offer) {
    Outgoing *self = outgoing_of(consumer);
    Link *link = &self->link;
    link_stir(link);
    messenger_wake(&link->container->messenger);
    if ((self->is_stalled = !wants_more(self) || !has_room(self) || !encode(self, offer))) return TAKE_NOT_NOW;
    self->last_tag++;
    pn_delivery_t *delivery = pn_delivery(link->proton, pn_dtag((const char *)&self->last_tag, sizeof self->last_tag));
    if (!self->settles_first) {
        pn_delivery_set_context(delivery, memcpy(mem_alloc(sizeof(Delivery)), &offer->delivery, sizeof(Delivery)));
        self->held++;
    }
    send_pieces(self);
    return self->settles_first ? TAKE_DONE : TAKE_HELD;
}

static void cancelled(Consumer *consumer, const Error *why) {
    link_fail(&outgoing_of(consumer)->link, why->code == ERR_NO_TABLE ? "amqp:resource-deleted" : NULL, why);
}

static bool outgoing_start(Link *link, const Terminus *terminus, Error *err) {
    Outgoing *self = (Outgoing *)link;
    pn_link_t *proton = link->proton;
    Consumer *consumer = &self->source.consumer;
    *consumer = (Consumer){take, cancelled, str_of(pn_link_name(proton))};
    consumer->settles_transient = pn_link_remote_snd_settle_mode(proton) == PN_SND_SETTLED;
    if (!link_source_open(&self->source, link, terminus, err)) return false;
    self->settles_first = consumer->settles_transient || consumer->browses;
    if (self->settles_first) pn_link_set_snd_settle_mode(proton, PN_SND_SETTLED);
    pn_link_set_rcv_settle_mode(proton, pn_link_remote_rcv_settle_mode(proton));
    return true;
}

/* A drain finds what the client has sent before it, unless that must wait for room on the disk. */
void outgoing_take_flow(Link *link, const WireFrame *flow) {
    Outgoing *self = (Outgoing *)link;
    Error err;
    if (link->has_failed) return;
    if (datum_find(&flow->fields[FLOW_PROPERTIES], STR("txn-id")).type != DATUM_NULL) {
        error_set(&err, ERR_UNSUPPORTED, "transactional acquisition is not supported");
        link_fail(link, NULL, &err);
    } else if (!self->source.consumer.queue && wants_more(self) && !link_source_resume(&self->source, link, &err)) {
        link_fail(link, NULL, &err);
    }
    self->drains_after = router_receipt(container_router(link->container));
    self->has_marked = false;
    link_stir(link);
}

static bool drain(Outgoing *self) {
    Container *container = self->link.container;
    if (!router_is_out_of_disk(container_router(container)) &&
        !router_is_done(container_client(container), self->drains_after))
        return false;
    if (!self->has_marked) consumer_mark_backlog(&self->source.consumer);
    self->has_marked = true;
    if (wants_more(self) && !consumer_has_caught_up(&self->source.consumer)) {
        messenger_wake(&container->messenger);
        return false;
    }
    pn_link_drained(self->link.proton);
    return true;
}

static bool outgoing_tend(Link *link) {
    Outgoing *self = (Outgoing *)link;
    if (link->is_stopped || !link->is_announced) return false;
    send_pieces(self);
    if (is_sending(self)) return true;
    if (self->is_stalled && wants_more(self)) {
        if (!has_room(self)) return true;
        self->is_stalled = false;
        consumer_resume(&self->source.consumer);
    }
    return pn_link_get_drain(link->proton) && pn_link_credit(link->proton) > 0 && !drain(self);
}

/* True if it is to wait in its queue for another consumer. A subscriber's own queue will never have one. */
static bool decline(Outgoing *self, Delivery delivery) {
    Consumer *consumer = &self->source.consumer;
    const Queue *queue = delivery.queue;
    if (queue->options.dead_letter_exchange.data || (queue->spec.kind == QUEUE_SUBSCRIPTION && queue->owner))
        return false;
    if (consumer->queue) consumer_decline(consumer, delivery);
    self->has_marked = false;
    return true;
}

static Settlement settlement_of(Outgoing *self, Delivery delivery, const Datum *outcome) {
    Datum has_failed = datum_field(outcome, MODIFIED_HAS_FAILED);
    Datum is_undeliverable = datum_field(outcome, MODIFIED_IS_UNDELIVERABLE);
    switch (outcome->descriptor) {
    case IS_ACCEPTED: return SETTLE_DONE;
    case IS_REJECTED: return SETTLE_REJECT;
    case IS_RELEASED: return SETTLE_RELEASE;
    case IS_MODIFIED:
        if (datum_is_true(&is_undeliverable) && !decline(self, delivery)) return SETTLE_REJECT;
        return datum_is_true(&has_failed) ? SETTLE_RETURN : SETTLE_RELEASE;
    default: return SETTLE_RETURN;
    }
}

static Delivery let_go(Outgoing *self, pn_delivery_t *delivery) {
    Delivery *held = pn_delivery_get_context(delivery), copy = *held;
    pn_delivery_set_context(delivery, NULL);
    free(held);
    self->held--;
    return copy;
}

void outgoing_take_state(Link *link, pn_delivery_t *delivery, const Datum *state) {
    Outgoing *self = (Outgoing *)link;
    bool is_transactional = state->descriptor == IS_TRANSACTIONAL_STATE;
    Datum outcome = is_transactional ? datum_field(state, TRANSACTIONAL_OUTCOME) : *state;
    bool is_final = outcome.descriptor >= IS_ACCEPTED && outcome.descriptor <= IS_MODIFIED;
    if (!is_final && !pn_delivery_settled(delivery)) return;
    if (is_transactional && link->is_stopped) txn_doom_as_late(link->container, txn_id_in(state), link);
    if (!pn_delivery_get_context(delivery)) return;
    Error err;
    Txn *transaction = is_transactional ? txn_find(link->container, txn_id_in(state), &err) : NULL;
    if (is_transactional && !transaction) {
        link_fail(link, UNKNOWN_TRANSACTION, &err);
        return;
    }
    Delivery held = let_go(self, delivery);
    Settlement how = settlement_of(self, held, &outcome);
    if (transaction)
        txn_settle(transaction, held, how);
    else
        delivery_settle(held, how);
    if (!pn_delivery_current(delivery)) pn_delivery_settle(delivery); /* otherwise with its last piece */
    link_stir(link);
}

/* Before it detaches, a JMS client gives back what its application has seen. The rest it has only fetched ahead. */
static void outgoing_stop(Link *link, Ending ending) {
    Outgoing *self = (Outgoing *)link;
    Settlement how = self->source.is_jms && ending != ENDING_LOST ? SETTLE_RELEASE : SETTLE_RETURN;
    consumer_close(&self->source.consumer);
    link->container->has_given_back |= self->held > 0;
    for (pn_delivery_t *each = pn_unsettled_head(link->proton), *next; each; each = next) {
        next = pn_unsettled_next(each);
        if (pn_delivery_get_context(each)) delivery_settle(let_go(self, each), how);
        if (pn_delivery_current(each)) pn_delivery_abort(each);
    }
    forget_message(self);
    Error err;
    if (ending == ENDING_CLOSED && !link_source_unsubscribe(&self->source, link, &err)) link_fail(link, NULL, &err);
}

static void outgoing_free(Link *link) { link_source_free(&((Outgoing *)link)->source); }

const LinkType outgoing_link = {sizeof(Outgoing), outgoing_start, outgoing_tend, outgoing_stop, outgoing_free};

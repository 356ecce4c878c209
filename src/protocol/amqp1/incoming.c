/* incoming.c: a link on which the client sends, to a node or to the coordinator of transactions. */
#include "base/list.h"
#include "protocol/amqp1/coordinator.h"

enum { WINDOW = 1000 /* of credit, and of sends that await their answer */, MOST_PARTIAL_MESSAGES = 4 };

typedef struct {
    pn_delivery_t *delivery;
    uint64_t state;
    Receipt receipt;
} Answer;

typedef struct {
    Link link;
    bool is_relay; /* each message says where it goes */
    Node node;
    Buf names;   /* the node's */
    Buf answers; /* in order */

    /* Of the message that is coming: */
    bool is_partial;
    Buf bytes;
    uint64_t format, transaction; /* the second is 0 if it is in none */
} Incoming;

/* A queue that this makes is stored before anything that is put in it. */
static bool prepare_node(Link *link, const Node *node, bool *is_new, Error *err) {
    RouterClient *client = container_client(link->container);
    if (!router_may_publish(client, node->exchange, node->key, err)) return false;
    *is_new = node_is_queue(node) && !router_find_queue(client->router, QUEUE_NAMED, node->key, err);
    return !*is_new || node_queue(client, node, err);
}

static bool incoming_start(Link *link, const Terminus *terminus, Error *err) {
    Incoming *self = (Incoming *)link;
    pn_link_set_max_message_size(link->proton, container_peer(link->container)->message_bytes);
    self->is_relay =
        terminus->fields[TERMINUS_ADDRESS].type == DATUM_NULL && !datum_is_true(&terminus->fields[TERMINUS_IS_DYNAMIC]);
    if (self->is_relay) {
        pn_terminus_set_type(terminus->reply, PN_TARGET);
        return true;
    }
    Node node;
    bool is_new;
    if (!link_find_node(link, terminus, &node, err) || !prepare_node(link, &node, &is_new, err)) return false;
    if (is_new) link_await_receipt(link);
    buf_put(&self->names, node.exchange);
    buf_put(&self->names, node.key);
    Str names = {buf_cstr(&self->names), self->names.len};
    self->node =
        (Node){str_slice(names, 0, node.exchange.len), str_from(names, node.exchange.len), node.is_made_on_use};
    return true;
}

static bool coordinator_start(Link *link UNUSED, const Terminus *terminus, Error *err UNUSED) {
    pn_data_t *capabilities = pn_terminus_capabilities(terminus->reply);
    pn_data_clear(capabilities);
    pn_data_fill(capabilities, "@T[sss]", PN_SYMBOL, "amqp:local-transactions", "amqp:multi-txns-per-ssn",
                 "amqp:multi-ssns-per-txn");
    return true;
}

static bool read_message(Incoming *self, const Sections *sections, Message *message, Node *node, Error *err) {
    Container *container = self->link.container;
    Str user = container_client(container)->user;
    bool is_topic;
    Str address = sections_address(sections, &is_topic);
    *node = self->node;
    if (self->is_relay && !address.len)
        return error_set(err, ERR_NAME, "a message on a link without an address needs the property \"to\"");
    if ((self->is_relay && !node_read(&container->scratch, address, is_topic, node, err)) ||
        !message_of_sections(&container->scratch, sections, message, err))
        return false;
    message->exchange = node->exchange;
    message->key = node->key;
    message->origin = buf_str(&container->identity);
    return !message->user_id.data || str_equal(message->user_id, user) ||
           error_set(err, ERR_DENIED, "the message's user-id is \"%s\", but the user is \"%s\"",
                     excerpt(message->user_id).text, excerpt(user).text);
}

static bool publish(Incoming *self, const Sections *sections, Txn *transaction, Verdict *verdict) {
    Container *container = self->link.container;
    Error *err = &verdict->why;
    Message message;
    Node node;
    Routed routed;
    if (!read_message(self, sections, &message, &node, err)) return false;
    bool is_missing =
        node_is_queue(&node) && !router_find_queue(container_router(container), QUEUE_NAMED, node.key, err);
    if (is_missing && !prepare_node(&self->link, &node, &is_missing, err)) return false;
    if (transaction) return txn_publish(transaction, &message, err);
    if (!router_publish(container_client(container), &message, &routed, err)) return false;
    container->overdraft += message.body.len + message.native.len + message.key.len + message.origin.len;
    verdict->awaits_receipt = true;
    if (!routed.reached && !node_is_topic(&node)) verdict->outcome = IS_RELEASED;
    return !routed.refused || error_set(err, ERR_LIMIT, "a queue is full, and has refused the message");
}

static void judge(Incoming *self, Str bytes, Verdict *verdict) {
    Link *link = &self->link;
    Error *err = &verdict->why;
    Txn *transaction = self->transaction ? txn_find(link->container, self->transaction, err) : NULL;
    Sections sections;
    bool ok = false;
    if (self->transaction && !transaction)
        verdict->condition = UNKNOWN_TRANSACTION;
    else if (self->format)
        error_set(err, ERR_UNSUPPORTED, "the only message-format that is supported is 0");
    else
        ok = sections_read(bytes, &sections, err);
    if (ok && link->type == &coordinator_link) {
        coordinator_obey(link, &sections, verdict);
    } else if (!ok || !publish(self, &sections, transaction, verdict)) {
        verdict->outcome = IS_REJECTED;
        if (transaction) txn_doom(transaction, err);
    }
}

/* Gives the kind of state. Proton sends none of it before the delivery is updated. */
static uint64_t write_state(pn_disposition_t *state, const Verdict *verdict, uint64_t transaction) {
    pn_data_t *fields = pn_disposition_data(state);
    const char *id = (const char *)(verdict->outcome == IS_DECLARED ? &verdict->declared : &transaction);
    bool is_rejected = verdict->outcome == IS_REJECTED;
    if (verdict->outcome == IS_DECLARED) {
        pn_data_fill(fields, "[z]", sizeof(uint64_t), id);
    } else if (transaction && !verdict->condition) {
        if (is_rejected)
            pn_data_fill(fields, "[zDL[DL[sS]]]", sizeof(uint64_t), id, verdict->outcome, (uint64_t)IS_ERROR,
                         condition_name(&verdict->why), verdict->why.message);
        else
            pn_data_fill(fields, "[zDL[]]", sizeof(uint64_t), id, verdict->outcome);
        return IS_TRANSACTIONAL_STATE;
    } else if (is_rejected) {
        condition_set(pn_disposition_condition(state), verdict->condition, &verdict->why);
    }
    return verdict->outcome;
}

/* A client that wants no answer learns of a failure by losing the link. */
static void take_message(Incoming *self, pn_delivery_t *delivery, Str bytes) {
    Link *link = &self->link;
    Verdict verdict = {IS_ACCEPTED};
    judge(self, bytes, &verdict);
    if (pn_delivery_settled(delivery)) {
        if (verdict.outcome == IS_REJECTED) link_fail(link, verdict.condition, &verdict.why);
        pn_delivery_settle(delivery);
        return;
    }
    uint64_t state = write_state(pn_delivery_local(delivery), &verdict, self->transaction);
    BUF_PUSH(&self->answers, Answer, {delivery, state, verdict.awaits_receipt ? link_await_receipt(link) : 0});
}

static void forget_bytes(Incoming *self) {
    self->link.container->partial_bytes -= self->bytes.len;
    buf_free(&self->bytes);
}

static void check_size(Incoming *self, size_t more) {
    Container *container = self->link.container;
    size_t most = container_peer(container)->message_bytes;
    Error err;
    if (self->bytes.len + more > most) {
        error_set(&err, ERR_LIMIT, "a message is past the limit of %zu bytes", most);
        link_fail(&self->link, "amqp:link:message-size-exceeded", &err);
    } else if (container->partial_bytes + more > MOST_PARTIAL_MESSAGES * most) {
        error_set(&err, ERR_LIMIT, "a connection's unfinished messages are past the limit of %zu bytes",
                  MOST_PARTIAL_MESSAGES * most);
        link_fail(&self->link, NULL, &err);
    }
}

static void turn_away(Incoming *self, pn_delivery_t *delivery) {
    pn_condition_copy(pn_disposition_condition(pn_delivery_local(delivery)), pn_link_condition(self->link.proton));
    pn_delivery_update(delivery, PN_REJECTED);
    pn_delivery_settle(delivery);
}

void incoming_take(Link *link, const WireFrame *transfer) {
    Incoming *self = (Incoming *)link;
    pn_delivery_t *delivery = pn_link_current(link->proton);
    const Datum *state = &transfer->fields[TRANSFER_STATE];
    Error err;
    if (!delivery) { /* Proton has taken it for more of the last message that came in pieces */
        error_set(&err, ERR_DATA, "a transfer repeats a delivery-id");
        container_fail(link->container, "amqp:not-allowed", &err);
        return;
    }
    if (!self->is_partial && pn_link_credit(link->proton) <= 0) {
        error_set(&err, ERR_LIMIT, "a message was sent without credit");
        container_fail(link->container, "amqp:link:transfer-limit-exceeded", &err);
        return;
    }
    if (self->is_partial) txn_count_partial(link->container, self->transaction, -1);
    if (!self->is_partial) self->format = transfer->fields[TRANSFER_FORMAT].bits;
    if (!self->is_partial) self->transaction = 0;
    if (state->descriptor == IS_TRANSACTIONAL_STATE) self->transaction = txn_id_in(state);
    self->is_partial = pn_delivery_partial(delivery);
    if (self->is_partial) txn_count_partial(link->container, self->transaction, 1);
    check_size(self, transfer->payload.len);
    if (link->has_failed) {
        txn_doom_as_late(link->container, self->transaction, link);
    } else if (self->is_partial || self->bytes.len) {
        buf_put(&self->bytes, transfer->payload);
        link->container->partial_bytes += transfer->payload.len;
    }
    if (self->is_partial) return;
    pn_link_advance(link->proton);
    if (pn_delivery_aborted(delivery))
        pn_delivery_settle(delivery);
    else if (link->has_failed)
        turn_away(self, delivery);
    else
        take_message(self, delivery, self->bytes.len ? buf_str(&self->bytes) : transfer->payload);
    forget_bytes(self);
    link_stir(link);
}

bool incoming_is_partial(const Link *link) { return ((const Incoming *)link)->is_partial; }

static bool incoming_tend(Link *link) {
    Incoming *self = (Incoming *)link;
    RouterClient *client = container_client(link->container);
    size_t count = 0;
    BUF_EACH(Answer, answer, &self->answers) {
        if (!router_is_done(client, answer->receipt)) break;
        pn_delivery_update(answer->delivery, answer->state);
        pn_delivery_settle(answer->delivery);
        count++;
    }
    buf_cut(&self->answers, 0, count * sizeof(Answer));
    int64_t free_credit = WINDOW - (int64_t)BUF_COUNT(&self->answers, Answer) - MAX(pn_link_credit(link->proton), 0);
    if (link->is_announced && !link->is_stopped && free_credit >= WINDOW / 4) {
        if (!router_has_room(client)) return true;
        pn_link_flow(link->proton, (int)free_credit);
    }
    return self->answers.len;
}

static void incoming_stop(Link *link, Ending ending UNUSED) {
    forget_bytes((Incoming *)link);
    coordinator_roll_back(link);
}

static void incoming_free(Link *link) {
    buf_free(&((Incoming *)link)->names);
    buf_free(&((Incoming *)link)->answers);
}

const LinkType incoming_link = {sizeof(Incoming), incoming_start, incoming_tend, incoming_stop, incoming_free};
const LinkType coordinator_link = {sizeof(Incoming), coordinator_start, incoming_tend, incoming_stop, incoming_free};

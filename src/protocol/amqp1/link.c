/* link.c: attaching and detaching, and the temporary nodes that last as long as a link. */
#include "protocol/amqp1/link.h"

void link_stir(Link *self) {
    if (!self->is_stirred) TAILQ_INSERT_TAIL(&self->container->stirred, self, in_stirred);
    self->is_stirred = true;
}

static void settle_down(Link *self) {
    if (self->is_stirred) TAILQ_REMOVE(&self->container->stirred, self, in_stirred);
    self->is_stirred = false;
}

void link_fail(Link *self, const char *condition, const Error *why) {
    if (self->has_failed) return;
    self->has_failed = true;
    condition_set(pn_link_condition(self->proton), condition, why);
    link_stir(self);
    messenger_wake(&self->container->messenger);
}

Receipt link_await_receipt(Link *self) {
    link_stir(self);
    return self->awaited = self->container->awaited = router_receipt(container_router(self->container));
}

bool terminus_is_of(const Terminus *self, const char *capability) {
    return datum_has_symbol(self->capabilities, str_of(capability));
}

static bool make_temporary(Link *self, const Terminus *terminus, bool is_topic, Error *err) {
    RouterClient *client = container_client(self->container);
    Datum policy = datum_find(&terminus->fields[TERMINUS_NODE_PROPERTIES], STR("lifetime-policy"));
    if (policy.descriptor && policy.descriptor != IS_DELETE_ON_CLOSE)
        return error_set(err, ERR_UNSUPPORTED, "the only lifetime-policy that is supported is delete-on-close");
    const Destination *made =
        is_topic ? (const Destination *)router_declare_exchange(
                       client, &(ExchangeSpec){TEMPORARY_TOPIC_PREFIX, EXCHANGE_FANOUT, .is_server_named = true}, err)
                 : (const Destination *)queue_declare(
                       client, &(QueueSpec){QUEUE_NAMED, SERVER_NAMED, true, .is_exclusive = true}, err);
    if (!made) return false;
    buf_put(&self->temporary, made->name);
    pn_terminus_set_address(terminus->reply, buf_cstr(&self->temporary));
    return true;
}

/* A queue that its owner may no longer delete goes with the connection. */
static void remove_temporary(Link *self) {
    RouterClient *client = container_client(self->container);
    Str name = buf_str(&self->temporary);
    Error ignored;
    if (str_starts_with(name, TEMPORARY_TOPIC_PREFIX)) {
        RouterExchange *exchange = router_find_exchange(client->router, name, &ignored);
        if (exchange) router_delete_exchange(&(RouterClient){.router = client->router}, exchange, false, &ignored);
    } else if (name.len) {
        Queue *queue = router_find_queue(client->router, QUEUE_NAMED, name, &ignored);
        if (queue) queue_delete(client, queue, 0, &(uint64_t){0}, &ignored);
    }
    buf_free(&self->temporary);
}

bool link_find_node(Link *self, const Terminus *terminus, Node *node, Error *err) {
    bool is_topic = terminus_is_of(terminus, "topic") || terminus_is_of(terminus, "temporary-topic");
    bool is_dynamic = datum_is_true(&terminus->fields[TERMINUS_IS_DYNAMIC]);
    const Datum *address = &terminus->fields[TERMINUS_ADDRESS];
    if (is_dynamic && !make_temporary(self, terminus, is_topic, err)) return false;
    if (address->type != DATUM_NULL && address->type != DATUM_STRING)
        return error_set(err, ERR_NAME, "an address is a string");
    return node_read(&self->container->scratch, is_dynamic ? buf_str(&self->temporary) : address->bytes, is_topic, node,
                     err);
}

static void stop(Link *self, Ending ending) {
    if (self->is_stopped) return;
    self->is_stopped = true;
    self->type->stop(self, self->has_failed ? ENDING_LOST : ending);
    remove_temporary(self);
}

static void start(Link *self, const WireFrame *attach) {
    pn_link_t *proton = self->proton;
    bool is_source = pn_link_is_sender(proton);
    const Datum *given = &attach->fields[is_source ? ATTACH_SOURCE : ATTACH_TARGET];
    Terminus terminus = {attach->fields[ATTACH_NAME].bytes,
                         .reply = is_source ? pn_link_source(proton) : pn_link_target(proton)};
    datum_fields(given, terminus.fields, TERMINUS_FIELDS);
    terminus.capabilities = &terminus.fields[is_source ? SOURCE_CAPABILITIES : TARGET_CAPABILITIES];
    pn_terminus_copy(pn_link_source(proton), pn_link_remote_source(proton));
    pn_terminus_copy(pn_link_target(proton), pn_link_remote_target(proton));
    pn_link_set_snd_settle_mode(proton, pn_link_remote_snd_settle_mode(proton));
    Error err;
    bool is_known = !given->descriptor || self->type == &coordinator_link ||
                    given->descriptor == (is_source ? IS_SOURCE : IS_TARGET) ||
                    error_set(&err, ERR_UNSUPPORTED, "this kind of source or target is not supported");
    if (is_known && self->type->start(self, &terminus, &err)) return;
    pn_terminus_set_type(terminus.reply, PN_UNSPECIFIED); /* which says that a detach follows */
    link_fail(self, NULL, &err);
}

Link *link_attach(Container *container, pn_link_t *proton, const WireFrame *attach) {
    const LinkType *type = pn_link_is_sender(proton)                                    ? &outgoing_link
                           : attach->fields[ATTACH_TARGET].descriptor == IS_COORDINATOR ? &coordinator_link
                                                                                        : &incoming_link;
    Link *self = mem_zalloc(type->size);
    *self = (Link){type, container, proton};
    pn_link_set_context(proton, self);
    TAILQ_INSERT_TAIL(&container->links, self, in_all);
    container->link_count++;
    link_stir(self);
    start(self, attach);
    return self;
}

void link_detach(Link *self, Ending ending) {
    self->is_left = true;
    self->is_left_for_good = pn_link_state(self->proton) & PN_REMOTE_CLOSED;
    link_stir(self);
    stop(self, ending);
}

void link_drop(Link *self, Ending ending) {
    stop(self, ending);
    self->type->free(self);
    settle_down(self);
    TAILQ_REMOVE(&self->container->links, self, in_all);
    self->container->link_count--;
    pn_link_set_context(self->proton, NULL);
    free(self);
}

/* The flush keeps the detach before the attach of a later link of that name. */
static void answer_detach(Link *self) {
    Container *container = self->container;
    pn_link_t *proton = self->proton;
    if (self->has_failed || self->is_left_for_good)
        pn_link_close(proton);
    else
        pn_link_detach(proton);
    container_flush(container);
    if (!self->is_left) return;
    link_drop(self, ENDING_DETACHED);
    pn_link_free(proton);
}

static void tend(Link *self) {
    bool is_done = router_is_done(container_client(self->container), self->awaited);
    if (is_done && !self->is_announced) pn_link_open(self->proton);
    self->is_announced |= is_done;
    if (self->has_failed) stop(self, ENDING_LOST);
    if (self->type->tend(self) || !is_done || (self->has_failed && !self->is_stopped)) return;
    settle_down(self);
    if (self->is_stopped) answer_detach(self);
}

void links_tend(Container *container) {
    container_flush(container); /* a window may have opened. Once for all, since it visits each link that waits */
    for (Link *link = TAILQ_FIRST(&container->stirred), *next; link; link = next) {
        next = TAILQ_NEXT(link, in_stirred);
        tend(link);
    }
}

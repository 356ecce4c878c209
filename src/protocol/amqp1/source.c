/* source.c: from a link's source to a queue, as the JMS mapping has it. A subscription is named by its link, up to a |
 * that makes the names of its links differ. */
#include "protocol/amqp1/source.h"

#define IS_SHARED STR("shared")

enum { MOST_JMS_PRIORITY = 9 };

typedef struct {
    Str selector;
    bool is_no_local;
} Filters;

static bool read_filters(const Datum *map, Filters *out, Error *err) {
    *out = (Filters){0};
    DatumItems items = datum_items(map);
    for (Datum name, filter; datum_next(&items, &name) && datum_next(&items, &filter);) {
        if (filter.descriptor == IS_SELECTOR && datum_text(&filter).data && !out->selector.data)
            out->selector = str_trim(filter.bytes);
        else if (filter.descriptor == IS_NO_LOCAL)
            out->is_no_local = true;
        else if (filter.type != DATUM_NULL)
            return error_set(err, ERR_UNSUPPORTED,
                             "the filter \"%s\" is not supported: a source takes one selector, and no-local",
                             excerpt(datum_text(&name)).text);
    }
    return true;
}

static bool open_named(LinkSource *self, Link *link, const Node *node, const Filters *filters, Error *err) {
    RouterClient *client = container_client(link->container);
    if (filters->is_no_local) return error_set(err, ERR_UNSUPPORTED, "no-local is not supported on a queue");
    if (filters->selector.len && !(self->consumer.selector = selector_new(filters->selector, err))) return false;
    bool is_new = !router_find_queue(client->router, QUEUE_NAMED, node->key, err);
    Queue *queue = node_queue(client, node, err);
    if (queue && is_new) link_await_receipt(link);
    return queue && consumer_open(client, &self->consumer, queue, err);
}

static Str subscription_of(Str link_name) {
    Str name = {0};
    str_next_part(&link_name, '|', &name);
    return name;
}

static Str queue_name(Container *container, Str link_name, bool is_global, bool is_durable) {
    Buf name = {.arena = &container->scratch};
    Str identity = buf_str(&container->identity);
    const char *last = memrchr(identity.data, '/', identity.len);
    buf_put(&name, is_global ? str_slice(identity, 0, (size_t)(last + 1 - identity.data)) : identity);
    buf_puts(&name, is_durable ? "/durable/" : "/shared/");
    put_percent_encoded(&name, subscription_of(link_name));
    return buf_str(&name);
}

static bool is_shared(const Queue *queue) { return header_find(queue->spec.arguments, IS_SHARED, &(Header){0}); }

static bool refuse_in_use(Str link_name, Error *err) {
    return error_set(err, ERR_BUSY, "the subscription \"%s\" is in use", excerpt(subscription_of(link_name)).text);
}

static bool says_the_same(const RouterBinding *binding, const RouterExchange *exchange, const BindingSpec *spec) {
    return binding && binding->source == exchange && str_equal(binding->spec.key, spec->key) &&
           str_equal(binding->spec.selector, spec->selector) && str_equal(binding->spec.not_from, spec->not_from);
}

/* A subscription whose topic or filters change starts afresh. It loses nothing if the new ones are refused. */
static bool bind_anew(RouterClient *client, Queue *queue, RouterExchange *exchange, const BindingSpec *spec,
                      Error *err) {
    RouterBinding *old = router_binding_after(client->router, &queue->destination, NULL);
    bool replaces;
    if (!router_bind(client, exchange, &queue->destination, spec, &replaces, err)) return false;
    if (old && !replaces && !router_unbind(client, old->source, &queue->destination, &old->spec, NULL, err))
        return false;
    return queue_purge(client, queue, &(uint64_t){0}, err);
}

static QueueSpec subscription_spec(Container *container, const Terminus *terminus) {
    bool is_durable = terminus->fields[TERMINUS_DURABILITY].bits, shares = terminus_is_of(terminus, "shared");
    Buf arguments = {.arena = &container->scratch};
    header_put(&arguments, integer_header(STR("x-max-priority"), MOST_JMS_PRIORITY));
    if (shares) header_put(&arguments, (Header){IS_SHARED, HEADER_BOOL, .integer = true});
    bool is_own = !is_durable && !shares, is_global = shares && terminus_is_of(terminus, "global");
    return (QueueSpec){QUEUE_SUBSCRIPTION,
                       is_own ? STR("jms/") : queue_name(container, terminus->link_name, is_global, is_durable),
                       .is_server_named = is_own,
                       .is_durable = is_durable,
                       .is_exclusive = is_own,
                       .auto_deletes = !is_durable,
                       .arguments = buf_str(&arguments)};
}

static bool join(LinkSource *self, Link *link, const Terminus *terminus, Queue *queue, RouterExchange *exchange,
                 const BindingSpec *spec, Error *err) {
    RouterClient *client = container_client(link->container);
    bool is_same = says_the_same(router_binding_after(client->router, &queue->destination, NULL), exchange, spec);
    if (is_shared(queue) != terminus_is_of(terminus, "shared"))
        return error_set(err, ERR_EXISTS, "the subscription \"%s\" exists, and is %s",
                         excerpt(subscription_of(terminus->link_name)).text,
                         is_shared(queue) ? "shared" : "not shared");
    if (queue->consumer_count && (!is_same || !is_shared(queue))) return refuse_in_use(terminus->link_name, err);
    if (!is_same && !bind_anew(client, queue, exchange, spec, err)) return false;
    if (!is_same && queue->spec.is_durable) link_await_receipt(link);
    return consumer_open(client, &self->consumer, queue, err);
}

static bool subscribe(LinkSource *self, Link *link, const Terminus *terminus, const Node *node, const Filters *filters,
                      Error *err) {
    Container *container = link->container;
    RouterClient *client = container_client(container);
    RouterExchange *exchange = router_find_exchange(client->router, node->exchange, err);
    QueueSpec spec = subscription_spec(container, terminus);
    size_t name_len = subscription_of(terminus->link_name).len;
    if (!exchange) return false;
    if (!spec.is_server_named && (!name_len || name_len > MOST_NAME_LENGTH))
        return error_set(err, ERR_NAME, "the name of a subscription has 1 to %d bytes", MOST_NAME_LENGTH);
    bool is_new = !router_find_queue(client->router, QUEUE_SUBSCRIPTION, spec.name, err);
    Queue *queue = queue_declare(client, &spec, err);
    BindingSpec binding = {node->key, .not_from = filters->is_no_local ? buf_str(&container->identity) : (Str){0},
                           .selector = filters->selector};
    if (!queue || !join(self, link, terminus, queue, exchange, &binding, err)) {
        if (queue && is_new) queue_delete(client, queue, 0, &(uint64_t){0}, &(Error){0});
        return false;
    }
    if (spec.is_durable) buf_put(&self->durable, spec.name);
    if (spec.is_durable) pn_terminus_set_expiry_policy(terminus->reply, PN_EXPIRE_NEVER);
    return true;
}

static void describe(Arena *scratch, const Queue *queue, bool is_global, pn_terminus_t *reply) {
    const RouterBinding *binding = router_binding_after(queue->router, &queue->destination, NULL);
    pn_terminus_set_type(reply, PN_SOURCE);
    pn_terminus_set_durability(reply, PN_DELIVERIES);
    pn_terminus_set_expiry_policy(reply, PN_EXPIRE_NEVER);
    pn_terminus_set_distribution_mode(reply, PN_DIST_MODE_COPY);
    pn_data_t *capabilities = pn_terminus_capabilities(reply), *filters = pn_terminus_filter(reply);
    pn_data_clear(capabilities);
    pn_data_fill(capabilities,
                 is_global          ? "@T[sss]"
                 : is_shared(queue) ? "@T[ss]"
                                    : "@T[s]",
                 PN_SYMBOL, "topic", "shared", "global");
    if (!binding) return;
    Str address = node_address(scratch, &(Node){binding->source->spec.name, binding->spec.key}, true);
    pn_terminus_set_address(reply, arena_str(scratch, address).data);
    pn_data_clear(filters);
    pn_data_put_map(filters);
    pn_data_enter(filters);
    if (binding->spec.selector.len)
        pn_data_fill(filters, "sDLS", "jms-selector", IS_SELECTOR, arena_str(scratch, binding->spec.selector).data);
    if (binding->spec.not_from.len) pn_data_fill(filters, "sDL[]", "no-local", IS_NO_LOCAL);
}

static bool look_up(LinkSource *self, Link *link, const Terminus *terminus, Error *err) {
    Container *container = link->container;
    Str link_name = terminus->link_name;
    bool is_global = str_starts_with(str_from(link_name, subscription_of(link_name).len), STR("|global"));
    Str name = queue_name(container, link_name, is_global, true);
    const Queue *queue = router_find_queue(container_router(container), QUEUE_SUBSCRIPTION, name, err);
    if (!queue)
        return error_set(err, ERR_NO_TABLE, "the link has no address, and there is no durable subscription \"%s\"",
                         excerpt(subscription_of(link_name)).text);
    buf_put(&self->durable, name);
    describe(&container->scratch, queue, is_global, terminus->reply);
    return true;
}

bool link_source_open(LinkSource *self, Link *link, const Terminus *terminus, Error *err) {
    static const char *const jms_kinds[] = {"queue", "topic", "temporary-queue", "temporary-topic"};
    const Datum *fields = terminus->fields;
    for (size_t i = 0; i < COUNT_OF(jms_kinds); i++) self->is_jms |= terminus_is_of(terminus, jms_kinds[i]);
    if (fields[TERMINUS_ADDRESS].type == DATUM_NULL && !datum_is_true(&fields[TERMINUS_IS_DYNAMIC]))
        return look_up(self, link, terminus, err);
    Filters filters;
    Node node;
    if (!read_filters(&fields[SOURCE_FILTERS], &filters, err) || !link_find_node(link, terminus, &node, err))
        return false;
    if (!node_is_queue(&node)) return subscribe(self, link, terminus, &node, &filters, err);
    self->consumer.browses = str_equal(datum_text(&fields[SOURCE_DISTRIBUTION]), STR("copy"));
    return open_named(self, link, &node, &filters, err);
}

static Queue *durable_queue(const LinkSource *self, const Link *link, Error *err) {
    return router_find_queue(container_router(link->container), QUEUE_SUBSCRIPTION, buf_str(&self->durable), err);
}

bool link_source_resume(LinkSource *self, Link *link, Error *err) {
    Queue *queue = durable_queue(self, link, err);
    if (queue && queue->consumer_count && !is_shared(queue)) return refuse_in_use(self->consumer.tag, err);
    return queue && consumer_open(container_client(link->container), &self->consumer, queue, err);
}

bool link_source_unsubscribe(LinkSource *self, Link *link, Error *err) {
    Queue *queue = self->durable.len ? durable_queue(self, link, err) : NULL;
    if (!queue) return true;
    if (queue->consumer_count) return refuse_in_use(self->consumer.tag, err);
    if (!queue_delete(container_client(link->container), queue, 0, &(uint64_t){0}, err)) return false;
    link_await_receipt(link);
    return true;
}

void link_source_free(LinkSource *self) {
    selector_free(self->consumer.selector);
    buf_free(&self->durable);
}

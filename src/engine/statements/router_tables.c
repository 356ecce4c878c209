/* router_tables.c: the system tables of queues, exchanges, bindings, subscriptions, consumers and clients. */
#include "broker/router/consumer.h"
#include "broker/router/subject.h"
#include "engine/statements/system_tables.h"

static const Router *router_of(Viewer viewer) { return viewer.database->broker.router; }
static bool is_administrator(Viewer viewer) { return principal_is_administrator(viewer.database, viewer.who); }

static bool may_read(Viewer viewer, Str name) {
    return principal_may(viewer.database, viewer.who, RIGHT_READ, name, (Str){0});
}

static bool has_right_on(Viewer viewer, Str name) {
    return may_read(viewer, name) || principal_may(viewer.database, viewer.who, RIGHT_WRITE, name, (Str){0});
}

/* Anonymous clients share a name, but nothing else. */
static bool is_own(Viewer viewer, const RouterClient *client) {
    return client && client->may && str_equal(client->user, viewer.who->user) &&
           principal_user(viewer.database, viewer.who) && client->may(client, 0, (Str){0});
}

static bool sees_client(Viewer viewer, const RouterClient *client) {
    return is_own(viewer, client) || is_administrator(viewer);
}

/* As its owner or its consumer. */
static bool knows_queue(Viewer viewer, const Queue *queue) {
    for (const Consumer *each = TAILQ_FIRST(&queue->consumers); each; each = TAILQ_NEXT(each, in_queue))
        if (is_own(viewer, each->client)) return true;
    return sees_client(viewer, queue->owner);
}

/* Whoever knows a name that the server chose may use the queue. */
static bool sees_named_queue(Viewer viewer, const Queue *queue) {
    return queue->spec.kind == QUEUE_NAMED &&
           (queue->spec.is_server_named ? knows_queue(viewer, queue) : has_right_on(viewer, queue->spec.name));
}

/* The same holds for a temporary topic, of which the router knows no owner. */
static bool sees_exchange(Viewer viewer, Str name) {
    if (str_starts_with(name, SERVER_NAMED)) return is_administrator(viewer);
    return !name.len || str_starts_with(name, STR("amq.")) || has_right_on(viewer, name);
}

static bool sees_destination(Viewer viewer, const Destination *destination) {
    if (destination->kind == TO_QUEUE) return sees_named_queue(viewer, (const Queue *)destination);
    if (destination->kind == TO_EXCHANGE) return sees_exchange(viewer, destination->name);
    const Object *table = directory_find(&viewer.database->directory, NAMES_OF_RELATIONS, destination->name);
    return table && principal_sees(viewer.database, viewer.who, &table->definition);
}

static void list_arguments(Lister *out, Str arguments) {
    Buf json = {0};
    if (arguments.len) headers_write_json(arguments, &json);
    list_text_or_null(out, buf_str(&json));
    buf_free(&json);
}

static void list_backlog(Lister *out, const Queue *queue) {
    list_number(out, (int64_t)queue->ready);
    list_number(out, (int64_t)queue->ready_bytes);
    list_number(out, (int64_t)queue->unsettled);
}

void list_queues(Viewer viewer, Lister *out) {
    for (const Queue *queue = NULL; (queue = router_queue_after(router_of(viewer), queue));) {
        if (!sees_named_queue(viewer, queue)) continue;
        list_text(out, queue->spec.name);
        list_backlog(out, queue);
        list_number(out, (int64_t)queue->consumer_count);
        list_number(out, (int64_t)queue->published);
        list_number(out, (int64_t)queue->delivered);
        list_flag(out, queue->spec.is_durable);
        list_flag(out, queue->spec.is_exclusive);
        list_flag(out, queue->spec.auto_deletes);
        list_flag(out, queue->is_damaged);
        list_arguments(out, queue->spec.arguments);
    }
}

void list_exchanges(Viewer viewer, Lister *out) {
    for (const RouterExchange *each = NULL; (each = router_exchange_after(router_of(viewer), each));) {
        if (!sees_exchange(viewer, each->spec.name)) continue;
        list_text(out, each->spec.name);
        list_text(out, str_of(exchange_kind_names[each->spec.kind]));
        list_flag(out, each->spec.is_durable);
        list_flag(out, each->spec.auto_deletes);
        list_flag(out, each->spec.is_internal);
        list_arguments(out, each->spec.arguments);
    }
}

static void list_binding(Lister *out, const RouterBinding *binding) {
    static const char *const kinds[] = {[TO_QUEUE] = "queue", [TO_EXCHANGE] = "exchange", [TO_INLET] = "table"};
    const BindingSpec *spec = &binding->spec;
    const Destination *destination = binding->destination;
    list_text(out, binding->source->spec.name);
    list_text(out, destination->name);
    list_text(out, str_of(kinds[destination->kind]));
    spec->is_filter ? list_null(out) : list_text(out, spec->key);
    spec->is_filter ? list_text(out, spec->key) : list_null(out);
    list_arguments(out, spec->arguments);
    list_flag(out, binding->source->destination.is_stored && (destination->is_stored || destination->kind == TO_INLET));
}

/* By destination, so that a queue's consumers are looked through only once. */
static void list_bindings_to(Viewer viewer, Lister *out, const Destination *destination) {
    if (!sees_destination(viewer, destination)) return;
    for (const RouterBinding *each = NULL; (each = router_binding_after(router_of(viewer), destination, each));)
        if (sees_exchange(viewer, each->source->spec.name)) list_binding(out, each);
}

void list_bindings(Viewer viewer, Lister *out) {
    const Router *router = router_of(viewer);
    for (const Queue *queue = NULL; (queue = router_queue_after(router, queue));)
        list_bindings_to(viewer, out, &queue->destination);
    for (const RouterExchange *exchange = NULL; (exchange = router_exchange_after(router, exchange));) {
        list_bindings_to(viewer, out, &exchange->destination);
        for (const RouterBinding *each = LIST_FIRST(&exchange->bindings); each; each = LIST_NEXT(each, in_source))
            if (each->destination->kind == TO_INLET && sees_destination(viewer, each->destination))
                list_binding(out, each);
    }
}

static bool is_on_subjects(const RouterBinding *binding) {
    return str_equal(binding->source->spec.name, TOPIC_EXCHANGE);
}

static Str filter_of(Arena *arena, const RouterBinding *binding) {
    if (binding->spec.is_filter || !is_on_subjects(binding)) return binding->spec.key;
    Buf subjects = {.arena = arena};
    subject_put_swapped(&subjects, binding->spec.key);
    return buf_str(&subjects);
}

static void list_subscription(Lister *out, const Queue *queue, Str exchange, Str filter, Str selector) {
    list_text(out, queue->spec.name);
    list_text_or_null(out, exchange);
    list_text_or_null(out, filter);
    list_text_or_null(out, selector);
    list_backlog(out, queue);
    list_flag(out, queue->consumer_count);
    list_flag(out, queue->destination.is_stored);
}

static void list_filters_of(Viewer viewer, Lister *out, const Queue *queue) {
    const Router *router = router_of(viewer);
    bool is_known = knows_queue(viewer, queue);
    const RouterBinding *each = router_binding_after(router, &queue->destination, NULL);
    if (!each && is_known) list_subscription(out, queue, (Str){0}, (Str){0}, (Str){0});
    for (; each; each = router_binding_after(router, &queue->destination, each)) {
        Str exchange = each->source->spec.name, filter = filter_of(out->arena, each);
        if (is_known || (!queue->spec.is_server_named && may_read(viewer, is_on_subjects(each) ? filter : exchange)))
            list_subscription(out, queue, exchange, filter, each->spec.selector);
    }
}

void list_subscriptions(Viewer viewer, Lister *out) {
    for (const Queue *queue = NULL; (queue = router_queue_after(router_of(viewer), queue));)
        if (queue->spec.kind == QUEUE_SUBSCRIPTION) list_filters_of(viewer, out, queue);
}

void list_consumers(Viewer viewer, Lister *out) {
    for (const Queue *queue = NULL; (queue = router_queue_after(router_of(viewer), queue));) {
        bool sees_all = sees_named_queue(viewer, queue);
        for (const Consumer *each = TAILQ_FIRST(&queue->consumers); each; each = TAILQ_NEXT(each, in_queue)) {
            if (!sees_all && !sees_client(viewer, each->client)) continue;
            list_text(out, queue->spec.name);
            list_text(out, queue->spec.kind == QUEUE_NAMED ? STR("queue") : STR("subscription"));
            list_number(out, (int64_t)each->client->id);
            list_text_or_null(out, each->tag);
            list_text_or_null(out, selector_text(each->selector));
            list_flag(out, each->is_exclusive);
            list_flag(out, each->browses);
        }
    }
}

void list_clients(Viewer viewer, Lister *out) {
    for (const RouterClient *each = NULL; (each = router_client_after(router_of(viewer), each));) {
        if (!each->protocol || !sees_client(viewer, each)) continue;
        list_number(out, (int64_t)each->id);
        list_text(out, str_of(each->protocol));
        list_text_or_null(out, each->name);
        list_text(out, each->user);
        list_text(out, each->address);
        list_time(out, each->since);
        list_number(out, (int64_t)each->published);
        list_number(out, (int64_t)each->delivered);
    }
}

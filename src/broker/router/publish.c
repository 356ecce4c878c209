/* publish.c: finding where a message goes, and adding it there. Each exchange, queue and table gets it at most once. */
#include "broker/router/shelf.h"
#include "broker/router/subject.h"

enum { COPY_OVERHEAD_BYTES = 128, MOST_OVERFLOWS = 32 };

typedef struct {
    Destination *destination;
    Buf notes;
} Target;

/* Its lists are in the router's scratch arena. */
typedef struct {
    Router *router;
    const Message *message;
    bool is_dead;
    uint64_t visit;
    Buf exchanges, targets;
} Routing;

HeaderMatch header_match_of(Str arguments) {
    static const char *const names[] = {"all", "any", "all-with-x", "any-with-x"};
    Header given;
    if (!header_find(arguments, STR("x-match"), &given)) return MATCH_ALL;
    for (size_t i = 0; i < COUNT_OF(names); i++)
        if (given.type == HEADER_TEXT && str_equal(given.bytes, str_of(names[i]))) return (HeaderMatch)i;
    return MATCH_UNKNOWN;
}

/* An argument without a value asks only that the header be there. */
static bool headers_match(Str arguments, Str headers) {
    HeaderMatch match = header_match_of(arguments);
    bool wants_any = match == MATCH_ANY || match == MATCH_ANY_WITH_X;
    Str left_out = match >= MATCH_ALL_WITH_X ? STR("x-match") : STR("x-");
    for (Header wanted, found; header_next(&arguments, &wanted);) {
        if (match >= MATCH_ALL_WITH_X ? str_equal(wanted.name, left_out) : str_starts_with(wanted.name, left_out))
            continue;
        bool matches = header_find(headers, wanted.name, &found) &&
                       (wanted.type == HEADER_NULL || header_values_equal(&wanted, &found));
        if (matches == wants_any) return matches;
    }
    return !wants_any;
}

static bool takes(const RouterBinding *binding, const Message *message) {
    const BindingSpec *spec = &binding->spec;
    if (spec->is_filter && filter_passes_over(spec->key, message->key)) return false;
    if (spec->not_from.len && str_equal(spec->not_from, message->origin)) return false;
    if (binding->source->spec.kind == EXCHANGE_HEADERS && !headers_match(spec->arguments, message->headers))
        return false;
    return !binding->selector || selector_matches(binding->selector, message, 0);
}

static bool passes_by(const Routing *self, const Destination *destination) {
    if (destination->kind == TO_EXCHANGE) return false;
    if (destination->kind == TO_INLET)
        return self->is_dead && !inlet_takes_dead_letter(self->router, (const TableInlet *)destination, self->message);
    const Queue *queue = (const Queue *)destination;
    return (queue->spec.skips_transient && !self->message->qos && !queue->consumer_count) ||
           (self->is_dead && dead_letter_circles(self->message, queue));
}

static void reach(Routing *self, Destination *destination, Str note) {
    if (passes_by(self, destination)) return;
    bool is_new = destination->visit != self->visit;
    destination->visit = self->visit;
    if (destination->kind == TO_EXCHANGE) {
        if (is_new) BUF_PUSH(&self->exchanges, RouterExchange *, (RouterExchange *)destination);
        return;
    }
    if (is_new) {
        destination->target = BUF_COUNT(&self->targets, Target);
        BUF_PUSH(&self->targets, Target, {destination, {.arena = &self->router->scratch}});
    }
    buf_put(&BUF_ITEMS(&self->targets, Target)[destination->target].notes, note);
}

static bool follow_node(Routing *self, const KeyNode *node) {
    bool has_any = false;
    for (RouterBinding *each = node ? LIST_FIRST(&node->bindings) : NULL; each; each = LIST_NEXT(each, in_node)) {
        if (!takes(each, self->message)) continue;
        reach(self, each->destination, each->spec.note);
        has_any = true;
    }
    return has_any;
}

/* False if no binding takes it. */
static bool follow_exchange(Routing *self, RouterExchange *exchange) {
    Router *router = self->router;
    Str key = self->message->key;
    if (exchange == router->unnamed) {
        Queue *queue = pointer_find(&router->heap, router->queues[QUEUE_NAMED], key);
        if (queue) reach(self, &queue->destination, (Str){0});
        return queue;
    }
    if (exchange->spec.kind == EXCHANGE_DIRECT)
        return follow_node(self, key_node_literal(&router->heap, exchange->keys, key));
    if (exchange->spec.kind != EXCHANGE_TOPIC) return follow_node(self, exchange->keys);
    bool has_any = false;
    key_tree_search(&router->heap, exchange->keys, key, &router->search);
    BUF_EACH(KeyNode *, node, &router->search.found) has_any |= follow_node(self, *node);
    return has_any;
}

static void reach_named(Routing *self, Str name) {
    RouterExchange *exchange = exchange_called(self->router, name);
    if (exchange) reach(self, &exchange->destination, (Str){0});
}

static Routing route(Router *router, const Message *message, bool is_dead) {
    Routing self = {
        router, message, is_dead, ++router->last_visit, {.arena = &router->scratch}, {.arena = &router->scratch}};
    reach_named(&self, message->exchange);
    for (size_t i = 0; i < BUF_COUNT(&self.exchanges, RouterExchange *); i++) {
        RouterExchange *exchange = BUF_ITEMS(&self.exchanges, RouterExchange *)[i];
        if (!follow_exchange(&self, exchange) && exchange->alternate.data) reach_named(&self, exchange->alternate);
    }
    return self;
}

static bool refuses(const Queue *queue, uint64_t more, uint64_t more_bytes) {
    const QueueOptions *options = &queue->options;
    return options->overflow != OVERFLOW_DROP_HEAD && (queue->ready + more > (uint64_t)options->most_messages ||
                                                       queue->ready_bytes + more_bytes > (uint64_t)options->most_bytes);
}

/* Full queues that lead to one another would pass it on in every order, so the limit is on all steps, not on depth. */
static void overflow(Queue *queue, const Message *message) {
    Router *router = queue->router;
    if (queue->options.overflow != OVERFLOW_REJECT_DLX || router->overflows == MOST_OVERFLOWS) return;
    bool is_first = !router->overflows++;
    dead_letter(queue, message, "maxlen");
    if (is_first) router->overflows = 0;
}

static Routed place(const Routing *routing, RouterClient *client) {
    Router *router = routing->router;
    const Message *message = routing->message;
    Routed routed = {BUF_COUNT(&routing->targets, Target)};
    LogRecord record = {0};
    BUF_EACH(Target, target, &routing->targets) {
        if (target->destination->kind == TO_INLET) {
            TableInlet *inlet = (TableInlet *)target->destination;
            inlet_add_message(router, inlet, message);
            if (client && (!client->held_by || !client->held_by->holds_back)) client->held_by = inlet;
            continue;
        }
        Queue *queue = (Queue *)target->destination;
        if (refuses(queue, 1, message->body.len) || !shelf_is_at_hand(queue, message, 0)) {
            routed.refused = true;
            overflow(queue, message);
            continue;
        }
        if (!record.headers.data) record = shelf_record(router, message);
        shelf_add(queue, message, record, buf_str(&target->notes));
    }
    return routed;
}

bool refuse_busy_queues(Error *err) {
    return error_set(err, ERR_LIMIT, "%d queues have messages, which is the limit", MOST_BUSY_QUEUES);
}

static bool has_room_for_copies(const Routing *routing, size_t *bytes, Error *err) {
    const Message *message = routing->message;
    size_t each = message->body.len + message->headers.len + message->native.len + message->key.len;
    *bytes += BUF_COUNT(&routing->targets, Target) * (each + COPY_OVERHEAD_BYTES);
    return *bytes <= MOST_COPIED_BYTES ||
           error_set(err, ERR_LIMIT, "the copies for all queues would take more than %d MB", MOST_COPIED_BYTES >> 20);
}

static bool is_to_retain(const Message *message) {
    return message->is_retained && message->key.len && str_equal(message->exchange, TOPIC_EXCHANGE);
}

bool router_may_publish(RouterClient *client, Str exchange, Str key, Error *err) {
    const RouterExchange *found = router_find_exchange(client->router, exchange, err);
    if (found && found->spec.is_internal)
        return error_set(err, ERR_DENIED, "the exchange \"%s\" is internal", excerpt(exchange).text);
    return found && client_require_on_exchange(client, RIGHT_WRITE, exchange, key.data ? key : STR(""), err);
}

static bool is_acceptable(RouterClient *client, const Message *message, Error *err) {
    if (message->body.len + message->headers.len + message->native.len > MOST_MESSAGE_BODY)
        return error_set(err, ERR_LIMIT, "a message takes more than %d MB", MOST_MESSAGE_BODY >> 20);
    return router_may_publish(client, message->exchange, message->key, err) &&
           (!is_to_retain(message) || retained_has_room(client->router, message, err));
}

static bool keeps_promise(Queue *queue, const Message *message, Promise *promise, Error *err) {
    if (queue->promise != promise->number) queue->promised = queue->promised_bytes = 0;
    queue->promise = promise->number;
    queue->promised_bytes += message->body.len;
    if (refuses(queue, ++queue->promised, queue->promised_bytes))
        return error_set(err, ERR_NOT_NOW, "the queue \"%s\" is full", excerpt(queue->spec.name).text);
    promise->queues += queue->promised <= priority_count(queue);
    return shelf_is_at_hand(queue, message, promise->queues) || refuse_busy_queues(err);
}

bool publish_check(RouterClient *client, const Message *message, Promise *promise, Error *err) {
    Router *router = client->router;
    if (!is_acceptable(client, message, err)) return false;
    ArenaMark mark = arena_mark(&router->scratch);
    Routing routing = route(router, message, false);
    bool ok = has_room_for_copies(&routing, &promise->bytes, err);
    BUF_EACH(Target, target, &routing.targets)
        if (ok && target->destination->kind == TO_QUEUE)
            ok = keeps_promise((Queue *)target->destination, message, promise, err);
    arena_rewind(&router->scratch, mark);
    return ok;
}

bool publish_checked(RouterClient *client, Message message, Routed *routed, Error *err) {
    Router *router = client->router;
    ArenaMark mark = arena_mark(&router->scratch);
    message.arrival = clock_now();
    Routing routing = route(router, &message, false);
    bool ok = has_room_for_copies(&routing, &(size_t){0}, err);
    if (ok && is_to_retain(&message)) retained_put(router, &message);
    if (ok) *routed = place(&routing, client);
    client->published += ok;
    arena_rewind(&router->scratch, mark);
    return ok;
}

bool router_publish(RouterClient *client, const Message *message, Routed *routed, Error *err) {
    return is_acceptable(client, message, err) && publish_checked(client, *message, routed, err);
}

void publish_dead(Queue *from, const Message *message) {
    Routing routing = route(from->router, message, true);
    Error err;
    if (has_room_for_copies(&routing, &(size_t){0}, &err))
        place(&routing, NULL);
    else
        router_report(from->router, "a dead letter of the queue \"%s\" is dropped: %s", excerpt(from->spec.name).text,
                      err.message);
}

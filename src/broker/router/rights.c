/* rights.c: how grants on names apply to exchanges, subjects and queues. docs/messaging.md has the table. */
#include "broker/router/parts.h"
#include "broker/router/subject.h"

bool client_require(const RouterClient *client, unsigned rights, Str name, Error *err) {
    if (!client->may || client->may(client, rights, name)) return true;
    const char *verb = rights == RIGHT_READ ? "read" : rights == RIGHT_WRITE ? "write" : "use";
    return error_set(err, ERR_DENIED, "permission denied: user \"%s\" may not %s \"%s\"", excerpt(client->user).text,
                     verb, excerpt(name).text);
}

bool client_require_on_exchange(const RouterClient *client, Right right, Str exchange, Str key, Error *err) {
    if (!client->may) return true;
    if (str_starts_with(exchange, SERVER_NAMED)) return client_require(client, 0, exchange, err);
    bool by_key = !exchange.len || str_equal(exchange, TOPIC_EXCHANGE);
    if (!by_key || !key.data) return client_require(client, right, by_key ? STR("#") : exchange, err);
    if (!exchange.len) {
        const Queue *queue = pointer_find(&client->router->heap, client->router->queues[QUEUE_NAMED], key);
        bool needs_none = queue ? queue->spec.is_server_named : str_starts_with(key, STR("amq."));
        return client_require(client, needs_none ? 0 : right, key, err);
    }
    Arena *scratch = &client->router->scratch;
    ArenaMark mark = arena_mark(scratch);
    Buf subject = {.arena = scratch};
    subject_put_swapped(&subject, key);
    bool ok = client_require(client, right, buf_str(&subject), err);
    arena_rewind(scratch, mark);
    return ok;
}

bool client_may_follow(const RouterClient *client, const RouterExchange *source, const BindingSpec *spec, Error *err) {
    if (source->owner && source->owner != client->id)
        return error_set(err, ERR_BUSY, "only the connection that made a temporary topic may subscribe to it");
    if (spec->is_filter) return client_require(client, RIGHT_READ, spec->key, err);
    return client_require_on_exchange(client, RIGHT_READ, source->spec.name, spec->key.data ? spec->key : STR(""), err);
}

bool router_may_follow(const RouterClient *client, const RouterBinding *binding, Error *err) {
    return client_may_follow(client, binding->source, &binding->spec, err);
}

bool queue_allows(const RouterClient *client, const Queue *queue, unsigned rights, Error *err) {
    bool needs_none = queue->spec.kind == QUEUE_SUBSCRIPTION || queue->spec.is_server_named;
    if (!client_require(client, needs_none ? 0 : rights, queue->spec.name, err)) return false;
    return !queue->owner || queue->owner == client ||
           error_set(err, ERR_BUSY, "the queue \"%s\" is exclusive to another connection",
                     excerpt(queue->spec.name).text);
}

bool client_may_consume(const RouterClient *client, const Queue *queue, Error *err) {
    if (!queue_allows(client, queue, RIGHT_READ, err)) return false;
    if (queue->spec.kind == QUEUE_NAMED && !queue->owner && !queue->spec.is_server_named) return true;
    for (const RouterBinding *each = NULL; (each = router_binding_after(queue->router, &queue->destination, each));)
        if (!router_may_follow(client, each, err)) return false;
    return true;
}

/* Cancelling one ends no other, since a queue deletes itself only with its last. */
void router_review_rights(Router *router) {
    for (RouterClient *client = NULL; (client = router_client_after(router, client));)
        for (Consumer *consumer = LIST_FIRST(&client->consumers), *next; consumer; consumer = next) {
            Error why;
            next = LIST_NEXT(consumer, in_client);
            if (!client_may_consume(client, consumer->queue, &why)) consumer_cancel(consumer, &why);
        }
}

/* exchange.c: declaring and deleting exchanges. */
#include "base/utf8.h"
#include "broker/router/parts.h"

#define ALTERNATE STR("alternate-exchange")

const char *const exchange_kind_names[EXCHANGE_KINDS] = {"direct", "fanout", "topic", "headers"};

void *copy_with_texts(const void *object, size_t size, size_t more, const size_t offsets[], size_t count) {
    size_t len = size + more;
    for (size_t i = 0; i < count; i++) len += ((const Str *)(const void *)((const char *)object + offsets[i]))->len;
    char *copy = memcpy(mem_zalloc(len), object, size), *next = copy + size + more;
    for (size_t i = 0; i < count; i++) {
        Str *text = (Str *)(void *)(copy + offsets[i]);
        text->data = text->len ? memcpy(next, text->data, text->len) : "";
        next += text->len;
    }
    return copy;
}

bool name_is_fit(Str name, const char *kind, Error *err) {
    if (!name.len || name.len > MOST_NAME_LENGTH || !utf8_valid(name))
        return error_set(err, ERR_NAME, "the name of %s has 1 to %d bytes of UTF-8", kind, MOST_NAME_LENGTH);
    return !str_starts_with(name, STR("amq.")) ||
           error_set(err, ERR_DENIED, "\"%s\" is no name for %s: those that begin with \"amq.\" are the server's own",
                     excerpt(name).text, kind);
}

RouterExchange *exchange_add(Router *router, uint64_t id, const ExchangeSpec *spec) {
    static const size_t texts[] = {offsetof(RouterExchange, spec.name), offsetof(RouterExchange, spec.arguments)};
    RouterExchange *self = copy_with_texts(&(RouterExchange){.spec = *spec}, sizeof *self, 0, texts, COUNT_OF(texts));
    self->destination = (Destination){TO_EXCHANGE, id, self->spec.name, spec->is_durable};
    self->alternate = header_text(self->spec.arguments, ALTERNATE);
    self->keys = mem_zalloc(sizeof(KeyNode));
    pointer_put(&router->heap, &router->exchanges, spec->name, self);
    router->exchange_count++;
    return self;
}

/* Their ids are stored with their bindings. */
void exchanges_add_built_in(Router *router) {
    router->unnamed = exchange_add(router, 1, &(ExchangeSpec){STR(""), EXCHANGE_DIRECT, true});
    router->topics = exchange_add(router, 2, &(ExchangeSpec){TOPIC_EXCHANGE, EXCHANGE_TOPIC, true});
    exchange_add(router, 3, &(ExchangeSpec){STR("amq.direct"), EXCHANGE_DIRECT, true});
    exchange_add(router, 4, &(ExchangeSpec){STR("amq.fanout"), EXCHANGE_FANOUT, true});
    exchange_add(router, 5, &(ExchangeSpec){STR("amq.headers"), EXCHANGE_HEADERS, true});
    exchange_add(router, 6, &(ExchangeSpec){STR("amq.match"), EXCHANGE_HEADERS, true});
}

RouterExchange *exchange_take_out(Router *router, RouterExchange *exchange) {
    tree_remove(&router->heap, &router->exchanges, tree_find(&router->heap, router->exchanges, exchange->spec.name));
    router->exchange_count--;
    exchange_store(router, exchange, false);
    while (!LIST_EMPTY(&exchange->bindings)) binding_remove(router, LIST_FIRST(&exchange->bindings));
    return exchange;
}

void exchange_dispose(RouterExchange *exchange) {
    free(exchange->keys);
    free(exchange);
}

void exchange_remove(Router *router, RouterExchange *exchange) {
    bindings_remove_to(router, &exchange_take_out(router, exchange)->destination);
    exchange_dispose(exchange);
}

RouterExchange *exchange_called(const Router *router, Str name) {
    if (!name.len) return router->unnamed;
    return str_equal(name, TOPIC_EXCHANGE) ? router->topics : pointer_find(&router->heap, router->exchanges, name);
}

RouterExchange *router_find_exchange(const Router *router, Str name, Error *err) {
    RouterExchange *found = exchange_called(router, name);
    if (!found) error_set(err, ERR_NO_TABLE, "there is no exchange \"%s\"", excerpt(name).text);
    return found;
}

RouterExchange *router_exchange_after(const Router *router, const RouterExchange *exchange) {
    return exchange ? pointer_after(&router->heap, router->exchanges, exchange->spec.name)
                    : pointer_at(&router->heap, tree_first(&router->heap, router->exchanges));
}

static bool check_arguments(Str arguments, Error *err) {
    for (Header each; header_next(&arguments, &each);) {
        if (str_equal(each.name, ALTERNATE) && each.type != HEADER_TEXT)
            return error_set(err, ERR_USAGE, "the argument \"alternate-exchange\" takes a name");
        if (str_starts_with(each.name, STR("x-")))
            return error_set(err, ERR_UNSUPPORTED, "the exchange argument \"%s\" is not supported",
                             excerpt(each.name).text);
    }
    return true;
}

static const char *difference(const RouterExchange *exchange, const ExchangeSpec *spec) {
    if (exchange->spec.kind != spec->kind) return "type";
    if (exchange->spec.is_durable != spec->is_durable) return "durable";
    if (exchange->spec.auto_deletes != spec->auto_deletes) return "auto-delete";
    if (exchange->spec.is_internal != spec->is_internal) return "internal";
    return str_equal(exchange->alternate, header_text(spec->arguments, ALTERNATE)) ? NULL : "alternate-exchange";
}

static bool may_add(const RouterClient *client, const ExchangeSpec *spec, Error *err) {
    Str alternate = header_text(spec->arguments, ALTERNATE);
    if (client->router->exchange_count >= MOST_EXCHANGES)
        return error_set(err, ERR_LIMIT, "the server has %d exchanges, which is the limit", MOST_EXCHANGES);
    return (spec->is_server_named || name_is_fit(spec->name, "an exchange", err)) &&
           (!alternate.data || (client_require(client, RIGHT_READ, spec->name, err) &&
                                client_require_on_exchange(client, RIGHT_WRITE, alternate, (Str){0}, err)));
}

static bool refuse_built_in(Str name, Error *err) {
    return error_set(err, ERR_DENIED, "the exchange \"%s\" is the server's own", excerpt(name).text);
}

static RouterExchange *add_server_named(RouterClient *client, ExchangeSpec spec, Error *err) {
    Router *router = client->router;
    assert(str_starts_with(spec.name, SERVER_NAMED) && !spec.is_durable && !spec.arguments.len);
    if (!client_require(client, 0, spec.name, err) || !may_add(client, &spec, err)) return NULL;
    ArenaMark mark = arena_mark(&router->scratch);
    spec.name = random_name(&router->scratch, spec.name);
    RouterExchange *exchange = exchange_add(router, router->next_id++, &spec);
    arena_rewind(&router->scratch, mark);
    exchange->owner = client->id;
    return exchange;
}

RouterExchange *router_declare_exchange(RouterClient *client, const ExchangeSpec *spec, Error *err) {
    Router *router = client->router;
    if (spec->is_server_named) return add_server_named(client, *spec, err);
    RouterExchange *exchange = pointer_find(&router->heap, router->exchanges, spec->name);
    unsigned rights = exchange && exchange->destination.id < FIRST_DECLARED_ID ? 0 : RIGHT_READ | RIGHT_WRITE;
    if ((!spec->name.len && !refuse_built_in(spec->name, err)) || !client_require(client, rights, spec->name, err) ||
        !check_arguments(spec->arguments, err) || (!exchange && !may_add(client, spec, err)))
        return NULL;
    if (!exchange) {
        exchange = exchange_add(router, router->next_id++, spec);
        exchange_store(router, exchange, true);
    }
    if (!difference(exchange, spec)) return exchange;
    error_set(err, ERR_EXISTS, "the exchange \"%s\" exists, and differs in \"%s\"", excerpt(spec->name).text,
              difference(exchange, spec));
    return NULL;
}

bool router_delete_exchange(RouterClient *client, RouterExchange *exchange, bool only_if_unused, Error *err) {
    Str name = exchange->spec.name;
    if (exchange->destination.id < FIRST_DECLARED_ID) return refuse_built_in(name, err);
    if (!client_require(client, RIGHT_READ, name, err) || !client_require(client, RIGHT_WRITE, name, err)) return false;
    if (only_if_unused && !LIST_EMPTY(&exchange->bindings))
        return error_set(err, ERR_NOT_NOW, "the exchange \"%s\" is in use", excerpt(name).text);
    exchange_remove(client->router, exchange);
    return true;
}

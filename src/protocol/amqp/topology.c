/* topology.c: the methods on exchanges, queues and bindings. As in RabbitMQ, removing what is not there succeeds. */
#include "protocol/amqp/connection.h"

/* How a method has gone. `err` is NULL if it succeeded. */
static void conclude(AmqpChannel *channel, const Arguments *args, const Error *err, MethodId reply,
                     const Arguments *result, bool has_stored) {
    if (err)
        amqp_fail(channel, err);
    else if (!args->no_wait)
        amqp_reply_when_done(channel, reply, result, has_stored);
}

static const Error *unless_missing(bool ok, const Error *err) { return ok || err->code == ERR_NO_TABLE ? NULL : err; }

static RouterExchange *find_exchange(AmqpChannel *channel, Str name, Error *err) {
    if (name.len) return router_find_exchange(amqp_router(channel), name, err);
    error_set(err, ERR_DENIED, "the exchange without a name can only be published to");
    return NULL;
}

void amqp_serve_exchange_declare(AmqpChannel *channel, const Arguments *args) {
    Error err;
    const RouterExchange *exchange = find_exchange(channel, args->exchange, &err);
    bool is_new = !exchange;
    if (!args->passive) {
        ExchangeSpec spec = {args->exchange, 0, args->durable, args->auto_delete, args->internal, args->table};
        while (spec.kind < EXCHANGE_KINDS && !str_equal(args->type, str_of(exchange_kind_names[spec.kind])))
            spec.kind++;
        if (spec.kind == EXCHANGE_KINDS) {
            amqp_refuse(channel, REPLY_COMMAND_INVALID,
                        "the exchange type \"%s\" is not supported: use direct, fanout, topic or headers",
                        excerpt(args->type).text);
            return;
        }
        exchange = router_declare_exchange(amqp_client(channel), &spec, &err);
    }
    conclude(channel, args, exchange ? NULL : &err, EXCHANGE_DECLARE_OK, NULL, is_new && args->durable);
}

void amqp_serve_exchange_delete(AmqpChannel *channel, const Arguments *args) {
    Error err;
    RouterExchange *exchange = find_exchange(channel, args->exchange, &err);
    bool was_stored = exchange && exchange->destination.is_stored;
    bool ok = exchange && router_delete_exchange(amqp_client(channel), exchange, args->if_unused, &err);
    conclude(channel, args, unless_missing(ok, &err), EXCHANGE_DELETE_OK, NULL, was_stored);
}

/* `destination` is NULL if `err` says why. */
static void change_binding(AmqpChannel *channel, const Arguments *args, Destination *destination, MethodId reply,
                           Error *err) {
    bool adds = reply == QUEUE_BIND_OK || reply == EXCHANGE_BIND_OK, existed = false;
    RouterExchange *source = destination ? find_exchange(channel, args->exchange, err) : NULL;
    bool is_stored = source && source->destination.is_stored && destination->is_stored;
    BindingSpec spec = {args->key, .arguments = args->table};
    if (destination && destination->kind == TO_QUEUE && !args->queue.len && !args->key.len)
        spec.key = destination->name;
    bool ok =
        source && (adds ? router_bind : router_unbind)(amqp_client(channel), source, destination, &spec, &existed, err);
    conclude(channel, args, adds && !ok ? err : unless_missing(ok, err), reply, NULL, is_stored && existed != adds);
}

static void change_exchange_binding(AmqpChannel *channel, const Arguments *args, MethodId reply) {
    Error err;
    change_binding(channel, args, (Destination *)find_exchange(channel, args->destination, &err), reply, &err);
}

void amqp_serve_exchange_bind(AmqpChannel *channel, const Arguments *args) {
    change_exchange_binding(channel, args, EXCHANGE_BIND_OK);
}

void amqp_serve_exchange_unbind(AmqpChannel *channel, const Arguments *args) {
    change_exchange_binding(channel, args, EXCHANGE_UNBIND_OK);
}

static Str queue_name(const AmqpChannel *channel, Str name) { return name.len ? name : buf_str(&channel->last_queue); }

Queue *amqp_find_queue(AmqpChannel *channel, Str name, Error *err) {
    name = queue_name(channel, name);
    if (name.len) return router_find_queue(amqp_router(channel), QUEUE_NAMED, name, err);
    error_set(err, ERR_NO_TABLE, "no queue is named, and none has been declared on this channel");
    return NULL;
}

static void change_queue_binding(AmqpChannel *channel, const Arguments *args, MethodId reply) {
    Error err;
    change_binding(channel, args, (Destination *)amqp_find_queue(channel, args->queue, &err), reply, &err);
}

void amqp_serve_queue_bind(AmqpChannel *channel, const Arguments *args) {
    change_queue_binding(channel, args, QUEUE_BIND_OK);
}

void amqp_serve_queue_unbind(AmqpChannel *channel, const Arguments *args) {
    change_queue_binding(channel, args, QUEUE_UNBIND_OK);
}

static Arguments with_count(uint64_t messages) { return (Arguments){.message_count = MIN(messages, UINT32_MAX)}; }

/* So a client asks whether there is direct reply-to, and a responder whether its caller is still there. */
static void declare_reply_queue(AmqpChannel *channel, const Arguments *args) {
    Error err;
    bool ok = str_equal(args->queue, STR(DIRECT_REPLY_TO)) || amqp_find_queue(channel, args->queue, &err);
    conclude(channel, args, ok ? NULL : &err, QUEUE_DECLARE_OK, &(Arguments){.queue = args->queue, .consumer_count = 1},
             false);
}

static const Queue *declare_queue(AmqpChannel *channel, const Arguments *args, Error *err) {
    if (args->passive) return queue_inspect(amqp_client(channel), queue_name(channel, args->queue), err);
    QueueSpec spec = {.name = args->queue.len ? args->queue : STR("amq.gen-"),
                      .is_server_named = !args->queue.len,
                      .is_durable = args->durable,
                      .is_exclusive = args->exclusive,
                      .auto_deletes = args->auto_delete,
                      .arguments = args->table};
    return queue_declare(amqp_client(channel), &spec, err);
}

void amqp_serve_queue_declare(AmqpChannel *channel, const Arguments *args) {
    if (str_starts_with(args->queue, STR(DIRECT_REPLY_TO))) {
        declare_reply_queue(channel, args);
        return;
    }
    if (!amqp_may_look(channel)) return;
    Error err;
    bool is_new = !args->passive && !router_find_queue(amqp_router(channel), QUEUE_NAMED, args->queue, &err);
    const Queue *queue = declare_queue(channel, args, &err);
    if (!queue) {
        amqp_fail(channel, &err);
        return;
    }
    Arguments result = with_count(queue->ready);
    result.queue = queue->spec.name;
    result.consumer_count = queue->consumer_count;
    channel->last_queue.len = 0;
    buf_put(&channel->last_queue, queue->spec.name);
    conclude(channel, args, NULL, QUEUE_DECLARE_OK, &result, is_new && queue->destination.is_stored);
}

void amqp_serve_queue_purge(AmqpChannel *channel, const Arguments *args) {
    if (!amqp_may_look(channel)) return;
    Error err;
    uint64_t count = 0;
    Queue *queue = amqp_find_queue(channel, args->queue, &err);
    bool ok = queue && queue_purge(amqp_client(channel), queue, &count, &err);
    Arguments result = with_count(count);
    conclude(channel, args, ok ? NULL : &err, QUEUE_PURGE_OK, &result, ok && queue->destination.is_stored);
}

void amqp_serve_queue_delete(AmqpChannel *channel, const Arguments *args) {
    if (!amqp_may_look(channel)) return;
    Error err;
    uint64_t count = 0;
    unsigned conditions = (args->if_unused ? IF_UNUSED : 0) | (args->if_empty ? IF_EMPTY : 0);
    Queue *queue = amqp_find_queue(channel, args->queue, &err);
    bool was_stored = queue && queue->destination.is_stored, is_named = queue_name(channel, args->queue).len;
    bool ok = queue && queue_delete(amqp_client(channel), queue, conditions, &count, &err);
    Arguments result = with_count(count);
    conclude(channel, args, is_named ? unless_missing(ok, &err) : &err, QUEUE_DELETE_OK, &result, was_stored);
}

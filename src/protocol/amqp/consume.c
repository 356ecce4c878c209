/* consume.c: a channel's consumers come and go. */
#include <inttypes.h>
#include <search.h>

#include "protocol/amqp/connection.h"

enum { MOST_CONSUMERS = 100000 }; /* of a connection */

static int compare_tags(const void *a, const void *b) {
    return str_compare(((const Consumer *)a)->tag, ((const Consumer *)b)->tag);
}

static AmqpConsumer *find(const AmqpChannel *channel, Str tag) {
    AmqpConsumer **found = tfind(&(Consumer){.tag = tag}, &channel->consumers_by_tag, compare_tags);
    return found ? *found : NULL;
}

void amqp_consumer_end(AmqpConsumer *consumer) {
    AmqpChannel *channel = consumer->channel;
    consumer_close(&consumer->consumer);
    amqp_stop_resting(consumer);
    tdelete(consumer, &channel->consumers_by_tag, compare_tags);
    LIST_REMOVE(consumer, in_channel);
    channel->connection->consumer_count--;
    if (channel->reply_consumer == consumer) channel->reply_consumer = NULL;
    consumer->is_listed = false;
    if (!consumer->held) free(consumer);
}

void amqp_consumer_note_settled(AmqpConsumer *consumer) {
    consumer->channel->held--;
    consumer->held--;
    if (consumer->is_listed && !consumer->is_resting) consumer_resume(&consumer->consumer);
    if (!consumer->is_listed && !consumer->held) free(consumer);
}

/* The router has closed it, so ending it does not call the router. */
static void on_cancelled(Consumer *consumer, const Error *why UNUSED) {
    AmqpChannel *channel = ((AmqpConsumer *)consumer)->channel;
    if (channel->connection->hears_of_cancels && !channel->connection->has_ended) {
        amqp_send(channel, BASIC_CANCEL, &(Arguments){.consumer_tag = consumer->tag, .no_wait = true});
        messenger_wake(&channel->connection->messenger);
    }
    amqp_consumer_end((AmqpConsumer *)consumer);
}

static bool read_arguments(Str arguments, int64_t *priority, Error *err) {
    for (Header each; header_next(&arguments, &each);) {
        if (str_equal(each.name, STR("x-priority"))) {
            if (!header_is_integer(&each))
                return error_set(err, ERR_USAGE, "the argument \"x-priority\" takes a whole number");
            *priority = each.integer;
        } else if (str_starts_with(each.name, STR("x-")) && !str_equal(each.name, STR("x-cancel-on-ha-failover"))) {
            return error_set(err, ERR_UNSUPPORTED, "the consumer argument \"%s\" is not supported",
                             excerpt(each.name).text);
        }
    }
    return true;
}

static Queue *declare_reply_queue(AmqpChannel *channel, const Arguments *args, Error *err) {
    QueueSpec spec = {
        .name = STR(DIRECT_REPLY_TO "."), .is_server_named = true, .is_exclusive = true, .auto_deletes = true};
    if (!args->no_ack)
        error_set(err, ERR_USAGE, "a consumer of \"" DIRECT_REPLY_TO "\" must have no-ack");
    else if (channel->reply_consumer)
        error_set(err, ERR_EXISTS, "this channel has a consumer of \"" DIRECT_REPLY_TO "\" already");
    else
        return queue_declare(amqp_client(channel), &spec, err);
    return NULL;
}

static Str unused_tag(AmqpChannel *channel) {
    AmqpConnection *self = channel->connection;
    Str tag;
    do
        tag = arena_printf(&self->scratch, "amq.ctag-%" PRIu64 "-%" PRIu64, amqp_client(channel)->id,
                           ++self->last_consumer);
    while (find(channel, tag));
    return tag;
}

static bool start_consumer(AmqpChannel *channel, const Arguments *args, Str tag, Error *err) {
    Consumer consumer = {amqp_deliver, on_cancelled, .is_exclusive = args->exclusive,
                         .settles_transient = args->no_ack};
    if (!read_arguments(args->table, &consumer.priority, err)) return false;
    bool takes_replies = str_equal(args->queue, STR(DIRECT_REPLY_TO));
    Queue *queue = takes_replies ? declare_reply_queue(channel, args, err) : amqp_find_queue(channel, args->queue, err);
    if (!queue) return false;
    AmqpConsumer *self = mem_alloc(sizeof *self + tag.len);
    *self = (AmqpConsumer){consumer, channel, .needs_no_ack = args->no_ack, .is_listed = true};
    self->consumer.tag = (Str){memcpy(self->tag, tag.data, tag.len), tag.len};
    if (!consumer_open(amqp_client(channel), &self->consumer, queue, err)) {
        free(self);
        return false;
    }
    if (!tsearch(self, &channel->consumers_by_tag, compare_tags)) abort();
    LIST_INSERT_HEAD(&channel->consumers, self, in_channel);
    channel->connection->consumer_count++;
    if (takes_replies) channel->reply_consumer = self;
    return true;
}

void amqp_serve_consume(AmqpChannel *channel, const Arguments *args) {
    Str tag = args->consumer_tag.len ? args->consumer_tag : unused_tag(channel);
    Error err;
    if (args->no_local)
        amqp_refuse(channel, REPLY_NOT_IMPLEMENTED, "no-local is not supported");
    else if (find(channel, tag))
        amqp_refuse(channel, REPLY_NOT_ALLOWED, "the consumer tag \"%s\" is in use", excerpt(tag).text);
    else if (channel->connection->consumer_count == MOST_CONSUMERS)
        amqp_refuse(channel, REPLY_PRECONDITION_FAILED, "this connection has %d consumers, which is the limit",
                    MOST_CONSUMERS);
    else if (!start_consumer(channel, args, tag, &err))
        amqp_fail(channel, &err);
    else if (!args->no_wait)
        amqp_send(channel, BASIC_CONSUME_OK, &(Arguments){.consumer_tag = tag});
}

void amqp_serve_cancel(AmqpChannel *channel, const Arguments *args) {
    AmqpConsumer *consumer = find(channel, args->consumer_tag);
    if (consumer) amqp_consumer_end(consumer);
    if (!args->no_wait) amqp_send(channel, BASIC_CANCEL_OK, args);
}

/* deliver.c: sending messages to consumers that have room for them, and to basic.get. */
#include "protocol/amqp/connection.h"
#include "protocol/amqp/content.h"

enum { RESUMED_PER_TURN = 32 };

void amqp_send_content(AmqpChannel *channel, const Message *message, uint32_t delivery_count) {
    AmqpConnection *self = channel->connection;
    amqp_content_put(&amqp_peer(self)->out, message, (ContentFraming){channel->number, self->frame_max, delivery_count},
                     &self->scratch);
}

/* `args` has what is particular to the method. */
static Take send_offer(AmqpChannel *channel, MethodId id, Arguments *args, const Offer *offer, AmqpConsumer *consumer) {
    args->tag = ++channel->last_delivered;
    args->redelivered = offer->is_redelivered;
    args->exchange = offer->message.exchange;
    args->key = offer->message.key;
    amqp_send(channel, id, args);
    amqp_send_content(channel, &offer->message,
                      offer->delivery.queue->options.delivery_limit >= 0 ? offer->attempts : 0);
    if (args->no_ack) return TAKE_DONE;
    unacked_add(&channel->unacked, (Unacked){args->tag, offer->delivery, consumer});
    return TAKE_HELD;
}

static bool has_own_room(const AmqpConsumer *self) {
    size_t prefetch = self->channel->consumer_prefetch;
    return self->held < (prefetch ? prefetch : MOST_UNSETTLED);
}

static bool has_shared_room(const AmqpConsumer *self) {
    const AmqpChannel *channel = self->channel;
    return !channel->is_paused && !peer_is_full(amqp_peer(channel->connection)) &&
           (self->needs_no_ack || !channel->channel_prefetch || channel->held < channel->channel_prefetch);
}

void amqp_stop_resting(AmqpConsumer *consumer) {
    if (consumer->is_resting)
        TAILQ_REMOVE(&consumer->channel->connection->resting[consumer->was_served], consumer, in_resting);
    consumer->is_resting = consumer->was_served = false;
}

/* A few in each turn, since the room is often for one message, and each that is resumed is offered that. */
void amqp_resume_resting(AmqpConnection *self) {
    size_t count = 0;
    for (size_t i = 0; i < COUNT_OF(self->resting) && !peer_is_full(amqp_peer(self)); i++) {
        for (AmqpConsumer *each = TAILQ_FIRST(&self->resting[i]), *next; each; each = next) {
            next = TAILQ_NEXT(each, in_resting);
            if (!has_shared_room(each)) continue;
            if (count++ == RESUMED_PER_TURN) {
                messenger_wake(&self->messenger);
                return;
            }
            amqp_stop_resting(each);
            consumer_resume(&each->consumer);
        }
    }
}

Take amqp_deliver(Consumer *consumer, const Offer *offer) {
    AmqpConsumer *self = (AmqpConsumer *)consumer;
    AmqpChannel *channel = self->channel;
    if (self->is_resting || !has_own_room(self)) return TAKE_NOT_NOW;
    if (!has_shared_room(self)) {
        self->is_resting = true;
        TAILQ_INSERT_TAIL(&channel->connection->resting[self->was_served], self, in_resting);
        return TAKE_NOT_NOW;
    }
    self->was_served = true;
    self->held += !self->needs_no_ack;
    channel->held += !self->needs_no_ack;
    messenger_wake(&channel->connection->messenger);
    return send_offer(channel, BASIC_DELIVER, &(Arguments){.consumer_tag = consumer->tag, .no_ack = self->needs_no_ack},
                      offer, self);
}

static Take deliver_one(Consumer *consumer, const Offer *offer) {
    const AmqpConsumer *self = (AmqpConsumer *)consumer;
    Arguments args = {.message_count = MIN(offer->delivery.queue->ready - 1, UINT32_MAX), .no_ack = self->needs_no_ack};
    return send_offer(self->channel, BASIC_GET_OK, &args, offer, NULL);
}

static void ask_again(AmqpConnection *self) {
    RouterClient *client = &self->messenger.client;
    self->is_held_up = true;
    if (router_is_out_of_disk(client->router) || router_has_room(client)) messenger_wake(&self->messenger);
}

void amqp_serve_get(AmqpChannel *channel, const Arguments *args) {
    if (!amqp_may_look(channel)) return;
    AmqpConsumer getter = {{deliver_one}, channel, .needs_no_ack = args->no_ack};
    Error err;
    Got got;
    Queue *queue = amqp_find_queue(channel, args->queue, &err);
    if (!queue || !queue_get(amqp_client(channel), queue, &getter.consumer, &got, &err))
        amqp_fail(channel, &err);
    else if (got == GOT_NONE)
        amqp_send(channel, BASIC_GET_EMPTY, &(Arguments){0});
    else if (got == GOT_NOT_YET)
        ask_again(channel->connection);
}

/* Unlike RabbitMQ's, it reaches the consumers that there are. Celery expects that of any other broker. */
void amqp_serve_qos(AmqpChannel *channel, const Arguments *args) {
    if (args->prefetch_size) {
        amqp_refuse(channel, REPLY_NOT_IMPLEMENTED, "prefetch-size is not supported: use prefetch-count");
        return;
    }
    bool changes_own = !args->global && args->prefetch_count != channel->consumer_prefetch;
    *(args->global ? &channel->channel_prefetch : &channel->consumer_prefetch) = args->prefetch_count;
    for (AmqpConsumer *each = LIST_FIRST(&channel->consumers); each && changes_own; each = LIST_NEXT(each, in_channel))
        if (!each->is_resting) consumer_resume(&each->consumer);
    amqp_send(channel, BASIC_QOS_OK, NULL);
}

void amqp_serve_flow(AmqpChannel *channel, const Arguments *args) {
    channel->is_paused = !args->active;
    amqp_send(channel, CHANNEL_FLOW_OK, args);
}

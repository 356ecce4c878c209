/* channel.c: opening and closing channels, and closing the connection. A channel's memory lasts as long as that. */
#include "protocol/amqp/connection.h"

AmqpChannel *amqp_channel_at(AmqpConnection *self, uint16_t number) {
    if (!number) return &self->control;
    size_t needed = (number + 1U) * sizeof(AmqpChannel *);
    if (self->channels.len < needed) buf_fill(&self->channels, 0, needed - self->channels.len);
    AmqpChannel **slot = &BUF_ITEMS(&self->channels, AmqpChannel *)[number];
    if (!*slot) {
        *slot = mem_alloc(sizeof **slot);
        **slot = (AmqpChannel){self, number};
    }
    return *slot;
}

void amqp_channel_stop(AmqpChannel *channel) {
    while (!LIST_EMPTY(&channel->consumers)) amqp_consumer_end(LIST_FIRST(&channel->consumers));
    buf_free(&channel->incoming.bytes);
    channel->incoming.state = AWAITS_METHOD;
    amqp_give_all_back(channel);
    buf_free(&channel->last_queue);
}

void amqp_channels_stop(AmqpConnection *self) {
    self->has_ended = true;
    BUF_EACH(AmqpChannel *, each, &self->channels)
        if (*each) amqp_channel_stop(*each);
}

void amqp_channels_free(AmqpConnection *self) {
    BUF_EACH(AmqpChannel *, each, &self->channels) {
        if (!*each) continue;
        buf_free(&(*each)->confirms);
        buf_free(&(*each)->reply);
        free(*each);
    }
    buf_free(&self->channels);
    buf_free(&self->control.reply);
}

void amqp_serve_channel_open(AmqpChannel *channel, const Arguments *args UNUSED) {
    if (channel->state != CHANNEL_IS_SHUT) {
        amqp_refuse(channel, REPLY_CHANNEL_ERROR, "channel %d is open already", channel->number);
        return;
    }
    assert(!channel->is_owing);
    *channel = (AmqpChannel){channel->connection, channel->number, CHANNEL_IS_OPEN};
    amqp_send(channel, CHANNEL_OPEN_OK, &(Arguments){0});
}

/* If it has crossed ours, the client's answer to that is still to come. */
void amqp_serve_channel_close(AmqpChannel *channel, const Arguments *args UNUSED) {
    amqp_channel_stop(channel);
    if (channel->state == CHANNEL_IS_OPEN) channel->state = CHANNEL_IS_SHUT;
    amqp_reply_when_done(channel, CHANNEL_CLOSE_OK, NULL, false);
}

void amqp_serve_channel_close_ok(AmqpChannel *channel, const Arguments *args UNUSED) {
    if (channel->state == CHANNEL_IS_OPEN)
        amqp_refuse(channel, REPLY_COMMAND_INVALID, "channel.close-ok is out of place");
    else
        channel->state = CHANNEL_IS_SHUT;
}

void amqp_serve_close(AmqpChannel *channel, const Arguments *args UNUSED) {
    amqp_channels_stop(channel->connection);
    amqp_reply_when_done(channel, CONNECTION_CLOSE_OK, NULL, false);
}

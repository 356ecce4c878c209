/* publish.c: gathers a message from its frames, and gives it to the router or to the channel's transaction. */
#include <inttypes.h>

#include "protocol/amqp/connection.h"
#include "protocol/amqp/content.h"

enum { KEPT_BYTES = 4096, MOST_GATHERED_BYTES = 1 << 30 };

void amqp_count_gathered(AmqpChannel *channel) {
    const Incoming *incoming = &channel->incoming;
    size_t bytes = (incoming->state == AWAITS_BODY ? incoming->body_size : 0) + channel->transaction.messages.len;
    channel->connection->gathered += bytes - channel->gathered;
    channel->gathered = bytes;
}

void amqp_serve_publish(AmqpChannel *channel, const Arguments *args) {
    Incoming *incoming = &channel->incoming;
    if (args->immediate) {
        amqp_refuse(channel, REPLY_NOT_IMPLEMENTED, "immediate is not supported: set an expiration of 0");
        return;
    }
    incoming->state = AWAITS_HEADER;
    incoming->is_mandatory = args->mandatory;
    buf_put(&incoming->bytes, args->exchange);
    incoming->key_at = incoming->bytes.len;
    buf_put(&incoming->bytes, args->key);
    incoming->properties_at = incoming->bytes.len;
}

static bool check_headers(Str headers, Error *err) {
    for (Header each; header_next(&headers, &each);)
        if (str_equal(each.name, STR("CC")) || str_equal(each.name, STR("BCC")))
            return error_set(err, ERR_UNSUPPORTED, "routing by the header \"%.*s\" is not supported",
                             STR_ARG(each.name));
    return true;
}

static bool check_user(const Message *message, Str user, Error *err) {
    return !message->user_id.data || str_equal(message->user_id, user) ||
           error_set(err, ERR_USAGE, "the user-id is \"%s\", but the user is \"%s\"", excerpt(message->user_id).text,
                     excerpt(user).text);
}

static bool address_reply(const AmqpChannel *channel, Message *message, Error *err) {
    if (!str_equal(message->reply_to, STR(DIRECT_REPLY_TO))) return true;
    if (!channel->reply_consumer)
        return error_set(err, ERR_NOT_NOW, "this channel has no consumer of \"" DIRECT_REPLY_TO "\"");
    message->reply_to = channel->reply_consumer->consumer.queue->spec.name;
    return true;
}

static bool read_message(AmqpChannel *channel, Str body, Message *message, Error *err) {
    const Incoming *incoming = &channel->incoming;
    Str bytes = buf_str(&incoming->bytes);
    if (!amqp_properties_read(str_slice(bytes, incoming->properties_at, incoming->body_at),
                              &channel->connection->scratch, message, err))
        return err->code == ERR_DATA && error_prefix(err, "a message's header is malformed: ");
    message->exchange = str_slice(bytes, 0, incoming->key_at);
    message->key = str_slice(bytes, incoming->key_at, incoming->properties_at);
    message->body = body;
    return check_headers(message->headers, err) && check_user(message, amqp_client(channel)->user, err) &&
           address_reply(channel, message, err);
}

static bool hand_over(AmqpChannel *channel, const Message *message, Error *err) {
    bool is_mandatory = channel->incoming.is_mandatory;
    if (channel->mode == MODE_TRANSACTION)
        return router_transaction_publish(&channel->transaction, amqp_client(channel), message, is_mandatory, err);
    Routed routed;
    if (!router_publish(amqp_client(channel), message, &routed, err)) return false;
    if (is_mandatory && !routed.reached) amqp_send_return(channel, message);
    if (channel->mode == MODE_CONFIRM) amqp_owe_confirm(channel, routed.refused);
    return true;
}

static void finish(AmqpChannel *channel, Str body) {
    Incoming *incoming = &channel->incoming;
    Message message;
    Error err;
    if (!read_message(channel, body, &message, &err) || !hand_over(channel, &message, &err)) amqp_fail(channel, &err);
    incoming->state = AWAITS_METHOD;
    incoming->bytes.len = 0;
    if (incoming->bytes.capacity > KEPT_BYTES) buf_free(&incoming->bytes);
    amqp_count_gathered(channel);
}

void amqp_take_header(AmqpChannel *channel, Str payload) {
    Incoming *incoming = &channel->incoming;
    size_t limit = MIN(amqp_peer(channel->connection)->message_bytes, MOST_MESSAGE_BODY);
    ByteReader in = {payload};
    uint64_t class = read_number(&in, 2);
    read_number(&in, 2); /* the weight, which is unused */
    uint64_t size = read_number(&in, 8);
    if (in.rest.len < sizeof(uint16_t) || in.failed) {
        amqp_refuse(channel, REPLY_FRAME_ERROR, "a message's header is malformed: it is cut short");
    } else if (class != BASIC_CLASS) {
        amqp_refuse(channel, REPLY_UNEXPECTED_FRAME, "a message's header is of class %" PRIu64, class);
    } else if (size > limit) {
        amqp_refuse(channel, REPLY_PRECONDITION_FAILED, "a message of %" PRIu64 " bytes is past the limit of %zu", size,
                    limit);
    } else if (channel->connection->gathered > MOST_GATHERED_BYTES - size) {
        amqp_refuse(channel, REPLY_PRECONDITION_FAILED,
                    "this connection's unfinished messages and transactions take more than %d MB",
                    MOST_GATHERED_BYTES >> 20);
    } else {
        buf_put(&incoming->bytes, in.rest);
        incoming->state = AWAITS_BODY;
        incoming->body_at = incoming->bytes.len;
        incoming->body_size = size;
        if (size)
            amqp_count_gathered(channel);
        else
            finish(channel, STR(""));
    }
}

void amqp_take_body(AmqpChannel *channel, Str payload) {
    Incoming *incoming = &channel->incoming;
    size_t missing = incoming->body_size - (incoming->bytes.len - incoming->body_at);
    if (payload.len > missing) {
        amqp_refuse(channel, REPLY_FRAME_ERROR, "a message's body is longer than its header says");
    } else if (payload.len == incoming->body_size) {
        finish(channel, payload);
    } else {
        buf_put(&incoming->bytes, payload);
        if (payload.len == missing) finish(channel, str_from(buf_str(&incoming->bytes), incoming->body_at));
    }
}

/* refusal.c: saying no: closing a channel or the connection with a reply code, and returning a message. */
#include <stdarg.h>
#include <stdio.h>

#include "protocol/amqp/connection.h"

static const struct {
    uint16_t number;
    const char *name;
} codes[] = {
    [REPLY_NO_ROUTE] = {312, "NO_ROUTE"},
    [REPLY_ACCESS_REFUSED] = {403, "ACCESS_REFUSED"},
    [REPLY_NOT_FOUND] = {404, "NOT_FOUND"},
    [REPLY_RESOURCE_LOCKED] = {405, "RESOURCE_LOCKED"},
    [REPLY_PRECONDITION_FAILED] = {406, "PRECONDITION_FAILED"},
    [REPLY_CONNECTION_FORCED] = {320, "CONNECTION_FORCED"},
    [REPLY_FRAME_ERROR] = {501, "FRAME_ERROR"},
    [REPLY_COMMAND_INVALID] = {503, "COMMAND_INVALID"},
    [REPLY_CHANNEL_ERROR] = {504, "CHANNEL_ERROR"},
    [REPLY_UNEXPECTED_FRAME] = {505, "UNEXPECTED_FRAME"},
    [REPLY_NOT_ALLOWED] = {530, "NOT_ALLOWED"},
    [REPLY_NOT_IMPLEMENTED] = {540, "NOT_IMPLEMENTED"},
    [REPLY_INTERNAL_ERROR] = {541, "INTERNAL_ERROR"},
};

static Arguments close_arguments(AmqpConnection *self, ReplyCode code, const char *why) {
    return (Arguments){.code = codes[code].number,
                       .text = arena_printf(&self->scratch, "%s - %s", codes[code].name, why),
                       .cause = self->serving};
}

void amqp_refuse(AmqpChannel *channel, ReplyCode code, const char *format, ...) {
    AmqpConnection *self = channel->connection;
    char why[sizeof((Error){0}.message)];
    va_list list;
    va_start(list, format);
    (void)vsnprintf(why, sizeof why, format, list);
    va_end(list);
    Arguments args = close_arguments(self, code, why);
    if (channel->number && code < REPLY_CONNECTION_FORCED) {
        amqp_channel_stop(channel);
        channel->state = CHANNEL_IS_CLOSING;
        amqp_reply_when_done(channel, CHANNEL_CLOSE, &args, false);
        return;
    }
    amqp_peer(self)->report(amqp_peer(self), arena_printf(&self->scratch, "closed, since %s", why).data);
    amqp_channels_stop(self);
    amqp_reply_when_done(&self->control, CONNECTION_CLOSE, &args, false);
}

static ReplyCode code_of(ErrorCode code) {
    switch (code) {
    case ERR_NO_TABLE: return REPLY_NOT_FOUND;
    case ERR_DENIED: return REPLY_ACCESS_REFUSED;
    case ERR_BUSY: return REPLY_RESOURCE_LOCKED;
    case ERR_DATA: return REPLY_FRAME_ERROR;
    default: return code >= ERR_IO ? REPLY_INTERNAL_ERROR : REPLY_PRECONDITION_FAILED;
    }
}

void amqp_fail(AmqpChannel *channel, const Error *err) { amqp_refuse(channel, code_of(err->code), "%s", err->message); }

void amqp_abandon(AmqpConnection *self, ReplyCode code, const char *why) {
    Arguments args = close_arguments(self, code, why);
    amqp_channels_stop(self);
    amqp_send(&self->control, CONNECTION_CLOSE, &args);
    amqp_peer(self)->close(amqp_peer(self));
}

void amqp_send_return(void *channel, const Message *message) {
    amqp_send(channel, BASIC_RETURN,
              &(Arguments){.code = codes[REPLY_NO_ROUTE].number,
                           .text = str_of(codes[REPLY_NO_ROUTE].name),
                           .exchange = message->exchange,
                           .key = message->key});
    amqp_send_content(channel, message, 0);
}

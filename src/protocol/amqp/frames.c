/* frames.c: checks that a frame is whole and in its place, and hands it on. */
#include "protocol/amqp/connection.h"

enum { CONNECTION_CLASS = CONNECTION_START >> 16 };

void amqp_serve_nothing(AmqpChannel *channel UNUSED, const Arguments *args UNUSED) {}

/* Otherwise it refuses it. */
static bool is_in_place(AmqpChannel *channel, const AmqpMethod *method) {
    MethodId id = method->id, expected = channel->connection->expected;
    bool is_of_connection = id >> 16 == CONNECTION_CLASS;
    if (!method->serve || (is_of_connection && (channel->number || (id != expected && id != CONNECTION_CLOSE))))
        amqp_refuse(channel, REPLY_COMMAND_INVALID, "%s is out of place", method->name);
    else if (!is_of_connection && !channel->number)
        amqp_refuse(channel, REPLY_CHANNEL_ERROR, "%s cannot be sent on channel 0", method->name);
    else if (channel->incoming.state != AWAITS_METHOD)
        amqp_refuse(channel, REPLY_UNEXPECTED_FRAME, "%s came before the end of a message", method->name);
    else if (channel->state == CHANNEL_IS_SHUT && id != CHANNEL_OPEN && id != CHANNEL_CLOSE_OK)
        amqp_refuse(channel, REPLY_CHANNEL_ERROR, "channel %d is not open", channel->number);
    else
        return true;
    return false;
}

static void take_method(AmqpChannel *channel, Str payload) {
    AmqpConnection *self = channel->connection;
    ByteReader in = {payload};
    uint64_t id = read_number(&in, 4);
    if (channel->state == CHANNEL_IS_CLOSING && id != CHANNEL_CLOSE && id != CHANNEL_CLOSE_OK) return;
    const AmqpMethod *method = amqp_method_find(id);
    self->serving = (MethodId)id;
    if (!method) {
        amqp_refuse(channel, in.failed ? REPLY_FRAME_ERROR : REPLY_NOT_IMPLEMENTED,
                    "method %d of class %d is not supported", (uint16_t)id, (uint16_t)(id >> 16));
        return;
    }
    if (!is_in_place(channel, method)) return;
    Arguments args = {0};
    Error err;
    if (amqp_fields_read(in.rest, method->fields, &args, &self->scratch, &err)) {
        method->serve(channel, &args);
        return;
    }
    if (err.code == ERR_DATA) error_prefix(&err, "%s is malformed: ", method->name);
    amqp_fail(channel, &err);
}

static void take_content(AmqpChannel *channel, FrameType type, Str payload) {
    if (channel->state == CHANNEL_IS_CLOSING) return;
    channel->connection->serving = channel->incoming.state == AWAITS_METHOD ? NO_METHOD : BASIC_PUBLISH;
    if (channel->state == CHANNEL_IS_SHUT)
        amqp_refuse(channel, REPLY_CHANNEL_ERROR, "channel %d is not open", channel->number);
    else if (channel->incoming.state != (type == FRAME_HEADER ? AWAITS_HEADER : AWAITS_BODY))
        amqp_refuse(channel, REPLY_UNEXPECTED_FRAME, "a %s frame is out of place",
                    type == FRAME_HEADER ? "header" : "body");
    else if (amqp_may_publish(channel))
        (type == FRAME_HEADER ? amqp_take_header : amqp_take_body)(channel, payload);
}

static void take_on_channel(AmqpChannel *channel, FrameType type, Str payload) {
    if (channel->reply.len) amqp_pay(channel->connection);
    if (channel->reply.len)
        channel->connection->is_held_up = true;
    else if (type == FRAME_METHOD)
        take_method(channel, payload);
    else
        take_content(channel, type, payload);
}

static void take_whole(AmqpConnection *self, uint8_t type, uint16_t number, Str payload) {
    if (type == FRAME_HEARTBEAT) {
        if (number) amqp_refuse(&self->control, REPLY_UNEXPECTED_FRAME, "a heartbeat came on channel %d", number);
    } else if (type < FRAME_METHOD || type > FRAME_BODY) {
        amqp_refuse(&self->control, REPLY_FRAME_ERROR, "a frame has the unknown type %d", type);
    } else if (number && self->expected) {
        amqp_refuse(&self->control, REPLY_CHANNEL_ERROR, "channel %d is used before connection.open", number);
    } else if (number > self->channel_max) {
        amqp_refuse(&self->control, REPLY_NOT_ALLOWED, "channel %d is past the channel-max of %zu", number,
                    self->channel_max);
    } else {
        take_on_channel(amqp_channel_at(self, number), type, payload);
    }
}

/* Some clients forget that frame-max counts the framing, and RabbitMQ lets them. */
bool amqp_take_frame(AmqpConnection *self, ByteReader *in) {
    ByteReader ahead = *in;
    uint8_t type = (uint8_t)read_number(&ahead, 1);
    uint16_t number = (uint16_t)read_number(&ahead, 2);
    size_t size = read_number(&ahead, 4);
    Str payload = read_bytes(&ahead, size);
    uint64_t end = read_number(&ahead, 1);
    if (size > self->frame_max)
        amqp_refuse(&self->control, REPLY_FRAME_ERROR, "a frame of %zu bytes is past the frame-max of %zu",
                    size + FRAME_OVERHEAD, self->frame_max);
    else if (ahead.failed)
        return false;
    else if (end != FRAME_END)
        amqp_refuse(&self->control, REPLY_FRAME_ERROR, "a frame does not end with 0xCE");
    else
        take_whole(self, type, number, payload);
    self->serving = NO_METHOD;
    arena_reset(&self->scratch);
    if (!self->is_held_up && !ahead.failed) *in = ahead;
    return !self->is_held_up;
}

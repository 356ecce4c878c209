/* handshake.c: from the protocol's header, through the login and tuning, to an open connection. */
#include "protocol/amqp/connection.h"
#include "protocol/amqp/table.h"

enum { VERSION_0_9 = 9, FRAME_MAX = 128 << 10, LEAST_FRAME_MAX = 4096, CHANNEL_MAX = 2047, HEARTBEAT_SECONDS = 60 };

#define PROTOCOL_HEADER STR("AMQP\0\0\x09\1")
#define OLDER_HEADER STR("AMQP\1\1\0\x09") /* 0-9's, which some clients of 0-9-1 send */

static Str server_properties(Arena *arena) {
    static const char *const offered[] = {
        "publisher_confirms", "exchange_exchange_bindings",   "basic.nack",       "consumer_cancel_notify",
        "connection.blocked", "authentication_failure_close", "per_consumer_qos", "direct_reply_to",
        "consumer_priorities"};
    Buf capabilities = {.arena = arena}, all = {.arena = arena};
    for (size_t i = 0; i < COUNT_OF(offered); i++)
        header_put(&capabilities, (Header){str_of(offered[i]), HEADER_BOOL, .integer = true});
    header_put(&all, (Header){STR("capabilities"), HEADER_TABLE, buf_str(&capabilities)});
    header_put(&all, text_header(STR("product"), STR("weir")));
    header_put(&all, text_header(STR("version"), STR(WEIR_VERSION)));
    header_put(&all, text_header(STR("platform"), STR("C")));
    return buf_str(&all);
}

bool amqp_greet(AmqpConnection *self, ByteReader *in) {
    Peer *peer = amqp_peer(self);
    Str header = read_bytes(in, PROTOCOL_HEADER.len);
    if (in->failed) return false;
    self->is_greeted = str_equal(header, PROTOCOL_HEADER) || str_equal(header, OLDER_HEADER);
    if (self->is_greeted) {
        amqp_send(&self->control, CONNECTION_START,
                  &(Arguments){.version = VERSION_0_9,
                               .table = server_properties(&self->scratch),
                               .mechanism = STR("PLAIN AMQPLAIN"),
                               .locale = STR("en_US")});
        return true;
    }
    buf_put(&peer->out, PROTOCOL_HEADER);
    peer->report(peer, "closed, since it speaks neither AMQP 0-9-1 nor 1.0");
    peer->close(peer);
    return false;
}

static bool read_credentials(const Arguments *args, Arena *arena, Str *user, Str *password, Error *err) {
    if (str_equal(args->mechanism, STR("PLAIN"))) return sasl_plain_read(args->response, user, password, err);
    if (!str_equal(args->mechanism, STR("AMQPLAIN")))
        return error_set(err, ERR_UNSUPPORTED, "the mechanism \"%s\" is not supported: use PLAIN or AMQPLAIN",
                         excerpt(args->mechanism).text);
    Str fields;
    if (!amqp_table_read(args->response, arena, &fields, err)) return error_prefix(err, "malformed AMQPLAIN message: ");
    *user = header_text(fields, STR("LOGIN"));
    *password = header_text(fields, STR("PASSWORD"));
    return (user->data && password->data && !memchr(user->data, 0, user->len)) ||
           error_set(err, ERR_DATA, "malformed AMQPLAIN message: it needs LOGIN and PASSWORD");
}

static bool is_capable(Str properties, Str name) {
    Header all, one;
    return header_find(properties, STR("capabilities"), &all) && all.type == HEADER_TABLE &&
           header_find(all.bytes, name, &one) && one.integer;
}

static void offer_tuning(AmqpConnection *self, Str properties) {
    buf_put(&self->name, header_text(properties, STR("connection_name")));
    self->messenger.client.name = buf_str(&self->name);
    self->hears_of_cancels = is_capable(properties, STR("consumer_cancel_notify"));
    self->hears_of_blocks = is_capable(properties, STR("connection.blocked"));
    self->frame_max = MIN(FRAME_MAX, amqp_peer(self)->message_bytes);
    self->expected = CONNECTION_TUNE_OK;
    amqp_send(&self->control, CONNECTION_TUNE,
              &(Arguments){.channel_max = CHANNEL_MAX, .frame_max = self->frame_max, .heartbeat = HEARTBEAT_SECONDS});
}

void amqp_serve_start_ok(AmqpChannel *channel, const Arguments *args) {
    AmqpConnection *self = channel->connection;
    Str user = {0}, password = {0};
    Error err;
    if (amqp_peer(self)->is_one_too_many) {
        amqp_refuse(channel, REPLY_NOT_ALLOWED, "there are too many clients already");
    } else if (!read_credentials(args, &self->scratch, &user, &password, &err)) {
        amqp_refuse(channel, REPLY_ACCESS_REFUSED, "%s", err.message);
    } else {
        PasswordVerdict verdict = messenger_log_in(&self->messenger, "AMQP 0-9-1", user, password, &err);
        if (verdict == PASSWORD_PENDING)
            self->is_held_up = true;
        else if (verdict == PASSWORD_RIGHT)
            offer_tuning(self, args->table);
        else
            amqp_abandon(self, REPLY_ACCESS_REFUSED, err.message);
    }
}

/* A client that names no limit gets ours. */
void amqp_serve_tune_ok(AmqpChannel *channel, const Arguments *args) {
    AmqpConnection *self = channel->connection;
    size_t frame_max = args->frame_max ? args->frame_max : self->frame_max;
    if (frame_max < LEAST_FRAME_MAX || frame_max > self->frame_max) {
        amqp_refuse(channel, REPLY_NOT_ALLOWED, "frame-max must be from %d to %zu", LEAST_FRAME_MAX, self->frame_max);
    } else if (args->channel_max > CHANNEL_MAX) {
        amqp_refuse(channel, REPLY_NOT_ALLOWED, "channel-max must be at most %d", CHANNEL_MAX);
    } else {
        self->frame_max = frame_max;
        self->channel_max = args->channel_max ? args->channel_max : CHANNEL_MAX;
        self->expected = CONNECTION_OPEN;
        amqp_heartbeat_start(self, args->heartbeat);
    }
}

void amqp_serve_open(AmqpChannel *channel, const Arguments *args) {
    if (!str_equal(args->virtual_host, STR("/"))) {
        amqp_refuse(channel, REPLY_NOT_ALLOWED, "there is no virtual host \"%s\": the only one is \"/\"",
                    excerpt(args->virtual_host).text);
        return;
    }
    channel->connection->expected = NO_METHOD;
    amqp_send(channel, CONNECTION_OPEN_OK, &(Arguments){0});
}

/* connection.h: an AMQP 0-9-1 connection and its channels, as the files of this folder share them.
 *
 * Frames are served in order. Deliveries and most replies go straight to the output. Confirms, and replies that wait
 * for the router, are *owed* by their channel, while frames for the other channels are still served. */
#pragma once

#include "base/list.h"
#include "broker/router/transaction.h"
#include "protocol/amqp/methods.h"
#include "protocol/amqp/unacked.h"
#include "protocol/messenger.h"

#define DIRECT_REPLY_TO "amq.rabbitmq.reply-to"

/* From CONNECTION_FORCED on they end the connection, and before it only the channel. */
typedef enum {
    REPLY_NO_ROUTE,
    REPLY_ACCESS_REFUSED,
    REPLY_NOT_FOUND,
    REPLY_RESOURCE_LOCKED,
    REPLY_PRECONDITION_FAILED,
    REPLY_CONNECTION_FORCED,
    REPLY_FRAME_ERROR,
    REPLY_COMMAND_INVALID,
    REPLY_CHANNEL_ERROR,
    REPLY_UNEXPECTED_FRAME,
    REPLY_NOT_ALLOWED,
    REPLY_NOT_IMPLEMENTED,
    REPLY_INTERNAL_ERROR,
} ReplyCode;

typedef struct AmqpConnection AmqpConnection;

/* A message whose frames are arriving. */
typedef struct {
    enum { AWAITS_METHOD, AWAITS_HEADER, AWAITS_BODY } state;
    bool is_mandatory;
    Buf bytes; /* its exchange, key and properties, then the body if that takes several frames */
    size_t key_at, properties_at, body_at, body_size;
} Incoming;

struct AmqpChannel {
    AmqpConnection *connection;
    uint16_t number;
    enum { CHANNEL_IS_SHUT, CHANNEL_IS_OPEN, CHANNEL_IS_CLOSING /* until the client answers our close */ } state;
    enum { MODE_PLAIN, MODE_CONFIRM, MODE_TRANSACTION } mode;
    Buf last_queue; /* the name that an empty one stands for */

    Incoming incoming;
    RouterTransaction transaction;
    Buf pledged;     /* uint64_t: the tags that the transaction settles */
    size_t gathered; /* its share of the connection's */

    Buf confirms; /* owed.c's */
    uint64_t last_published, last_confirmed;
    Buf reply; /* a frame that waits for the next. Meanwhile the channel is served no other */
    Receipt reply_receipt;
    bool reply_vouches, is_owing;
    TAILQ_ENTRY(AmqpChannel) in_owing;

    LIST_HEAD(, AmqpConsumer) consumers;
    void *consumers_by_tag;       /* for tsearch */
    AmqpConsumer *reply_consumer; /* of DIRECT_REPLY_TO */
    UnackedList unacked;
    uint64_t last_delivered;
    size_t consumer_prefetch, channel_prefetch, held; /* 0 is no limit. The last counts what its consumers hold */
    bool is_paused;
};

/* It lasts while it is open or holds a delivery. */
struct AmqpConsumer {
    Consumer consumer;
    AmqpChannel *channel;
    size_t held;
    bool needs_no_ack, is_listed, is_resting, was_served;
    LIST_ENTRY(AmqpConsumer) in_channel;
    TAILQ_ENTRY(AmqpConsumer) in_resting;
    char tag[];
};

struct AmqpConnection {
    Messenger messenger;
    bool is_greeted, has_ended;
    MethodId expected; /* the next of the handshake, or NO_METHOD after it */
    MethodId serving;  /* a close names it as its cause */
    Buf name;
    bool hears_of_cancels, hears_of_blocks, is_blocked;
    size_t frame_max, channel_max;
    Arena scratch; /* for one frame */

    AmqpChannel control; /* number 0 */
    Buf channels;        /* AmqpChannel *, by number; NULL for those never opened */
    TAILQ_HEAD(, AmqpChannel) owing;
    /* Consumers that wait for room in their channel or the output, by `was_served`, so that they take turns. */
    TAILQ_HEAD(, AmqpConsumer) resting[2];
    size_t consumer_count, gathered; /* the second is the bytes of unfinished messages and transactions */
    uint64_t last_consumer;

    bool is_held_up; /* the frame in hand must wait, and is served again at the next advance */
    Receipt looked;  /* what it waits for, if it looks at a queue */
    size_t overrun;  /* what requests have added to the output since that was last not full */

    int64_t beat_micros; /* 0 without heartbeats */
    Timestamp beat_at;
    unsigned silent_beats;
    size_t unused_input;
    bool has_sent;
};

static inline Peer *amqp_peer(const AmqpConnection *self) { return messenger_peer(&self->messenger); }
static inline RouterClient *amqp_client(const AmqpChannel *channel) { return &channel->connection->messenger.client; }
static inline Router *amqp_router(const AmqpChannel *channel) { return amqp_client(channel)->router; }

/* Their `args` may be NULL for a method without any. */
static inline void amqp_send(AmqpChannel *channel, MethodId id, const Arguments *args) {
    amqp_method_put(&amqp_peer(channel->connection)->out, channel->number, id, args);
}

/* frames.c */
bool amqp_take_frame(AmqpConnection *self, ByteReader *in); /* false if there is no whole one, or it is held up */
ServeMethod amqp_serve_nothing;

/* handshake.c */
bool amqp_greet(AmqpConnection *self, ByteReader *in);
ServeMethod amqp_serve_start_ok, amqp_serve_tune_ok, amqp_serve_open;

/* heartbeat.c */
void amqp_heartbeat_start(AmqpConnection *self, uint64_t seconds);
void amqp_heartbeat_tend(AmqpConnection *self, bool has_heard);

/* channel.c */
AmqpChannel *amqp_channel_at(AmqpConnection *self, uint16_t number); /* shut, if it is new */
void amqp_channels_stop(AmqpConnection *self); /* they give up their consumers, deliveries and transactions */
void amqp_channels_free(AmqpConnection *self);
void amqp_channel_stop(AmqpChannel *channel);
ServeMethod amqp_serve_channel_open, amqp_serve_channel_close, amqp_serve_channel_close_ok, amqp_serve_close;

/* refusal.c: the first three close the channel or, as the code says, the connection. Channel 0 stands for that. */
PRINTF_LIKE(3, 4) void amqp_refuse(AmqpChannel *channel, ReplyCode code, const char *format, ...);
void amqp_fail(AmqpChannel *channel, const Error *err);
void amqp_abandon(AmqpConnection *self, ReplyCode code, const char *why); /* without waiting for what is owed */
void amqp_send_return(void *channel, const Message *message);

/* owed.c */
/* These two say whether the frame in hand may be served, and otherwise hold it up. */
bool amqp_may_look(AmqpChannel *channel); /* at a queue, which by then has all that was published before */
bool amqp_may_publish(AmqpChannel *channel);
/* Sends it once the router has done all that it has been asked. Unless it `vouches` for something stored, a full disk
 * does not keep it back, so that consumers can still make room. */
void amqp_reply_when_done(AmqpChannel *channel, MethodId id, const Arguments *args, bool vouches);
void amqp_owe_confirm(AmqpChannel *channel, bool is_refused);
void amqp_pay(AmqpConnection *self); /* sends what has become due */
ServeMethod amqp_serve_confirm_select;

/* topology.c */
Queue *amqp_find_queue(AmqpChannel *channel, Str name, Error *err); /* an empty name is the last declared */
ServeMethod amqp_serve_exchange_declare, amqp_serve_exchange_delete, amqp_serve_exchange_bind,
    amqp_serve_exchange_unbind, amqp_serve_queue_declare, amqp_serve_queue_bind, amqp_serve_queue_unbind,
    amqp_serve_queue_purge, amqp_serve_queue_delete;

/* publish.c */
void amqp_take_header(AmqpChannel *channel, Str payload);
void amqp_take_body(AmqpChannel *channel, Str payload);
void amqp_count_gathered(AmqpChannel *channel); /* after its unfinished message or its transaction has changed */
ServeMethod amqp_serve_publish;

/* consume.c */
void amqp_consumer_end(AmqpConsumer *consumer);
void amqp_consumer_note_settled(AmqpConsumer *consumer);
ServeMethod amqp_serve_consume, amqp_serve_cancel;

/* deliver.c */
Take amqp_deliver(Consumer *consumer, const Offer *offer);
void amqp_send_content(AmqpChannel *channel, const Message *message, uint32_t delivery_count);
void amqp_stop_resting(AmqpConsumer *consumer);
void amqp_resume_resting(AmqpConnection *self);
ServeMethod amqp_serve_get, amqp_serve_qos, amqp_serve_flow;

/* settle.c */
void amqp_give_all_back(AmqpChannel *channel); /* after rolling its transaction back */
ServeMethod amqp_serve_ack, amqp_serve_reject, amqp_serve_recover, amqp_serve_tx_select, amqp_serve_tx_commit,
    amqp_serve_tx_rollback;

/* methods.h: every method that is spoken, with its fields. One struct holds the arguments of any of them.
 *
 *     method   class:u16  method:u16  field... */
#pragma once

#include "protocol/amqp/field.h"

/* Its constant, two numbers and name; what serves it, unless only servers send it; and its fields.
 * They are searched in this order. */
/* clang-format off */
#define AMQP_METHODS(X)                                                                                                \
    X(BASIC_PUBLISH, 60, 40, "basic.publish", amqp_serve_publish,                                                      \
      TICKET, NAME(exchange), NAME(key), BIT(mandatory), BIT(immediate))                                               \
    X(BASIC_DELIVER, 60, 60, "basic.deliver", NULL,                                                                    \
      NAME(consumer_tag), LONG_LONG(tag), BIT(redelivered), NAME(exchange), NAME(key))                                 \
    X(BASIC_ACK, 60, 80, "basic.ack", amqp_serve_ack, LONG_LONG(tag), BIT(multiple))                                   \
    X(BASIC_NACK, 60, 120, "basic.nack", amqp_serve_reject, LONG_LONG(tag), BIT(multiple), BIT(requeue))               \
    X(BASIC_REJECT, 60, 90, "basic.reject", amqp_serve_reject, LONG_LONG(tag), BIT(requeue))                           \
    X(BASIC_RETURN, 60, 50, "basic.return", NULL, SHORT(code), NAME(text), NAME(exchange), NAME(key))                  \
    X(BASIC_GET, 60, 70, "basic.get", amqp_serve_get, TICKET, NAME(queue), BIT(no_ack))                                \
    X(BASIC_GET_OK, 60, 71, "basic.get-ok", NULL,                                                                      \
      LONG_LONG(tag), BIT(redelivered), NAME(exchange), NAME(key), LONG(message_count))                                \
    X(BASIC_GET_EMPTY, 60, 72, "basic.get-empty", NULL, NAME(text))                                                    \
    X(BASIC_QOS, 60, 10, "basic.qos", amqp_serve_qos, LONG(prefetch_size), SHORT(prefetch_count), BIT(global))         \
    X(BASIC_QOS_OK, 60, 11, "basic.qos-ok", NULL, NO_FIELDS)                                                           \
    X(BASIC_CONSUME, 60, 20, "basic.consume", amqp_serve_consume,                                                      \
      TICKET, NAME(queue), NAME(consumer_tag), BIT(no_local), BIT(no_ack), BIT(exclusive), BIT(no_wait), TABLE)        \
    X(BASIC_CONSUME_OK, 60, 21, "basic.consume-ok", NULL, NAME(consumer_tag))                                          \
    X(BASIC_CANCEL, 60, 30, "basic.cancel", amqp_serve_cancel, NAME(consumer_tag), BIT(no_wait))                       \
    X(BASIC_CANCEL_OK, 60, 31, "basic.cancel-ok", amqp_serve_nothing, NAME(consumer_tag))                              \
    X(BASIC_RECOVER_ASYNC, 60, 100, "basic.recover-async", amqp_serve_recover, BIT(requeue))                           \
    X(BASIC_RECOVER, 60, 110, "basic.recover", amqp_serve_recover, BIT(requeue))                                       \
    X(BASIC_RECOVER_OK, 60, 111, "basic.recover-ok", NULL, NO_FIELDS)                                                  \
                                                                                                                       \
    X(TX_SELECT, 90, 10, "tx.select", amqp_serve_tx_select, NO_FIELDS)                                                 \
    X(TX_SELECT_OK, 90, 11, "tx.select-ok", NULL, NO_FIELDS)                                                           \
    X(TX_COMMIT, 90, 20, "tx.commit", amqp_serve_tx_commit, NO_FIELDS)                                                 \
    X(TX_COMMIT_OK, 90, 21, "tx.commit-ok", NULL, NO_FIELDS)                                                           \
    X(TX_ROLLBACK, 90, 30, "tx.rollback", amqp_serve_tx_rollback, NO_FIELDS)                                           \
    X(TX_ROLLBACK_OK, 90, 31, "tx.rollback-ok", NULL, NO_FIELDS)                                                       \
    X(CONFIRM_SELECT, 85, 10, "confirm.select", amqp_serve_confirm_select, BIT(no_wait))                               \
    X(CONFIRM_SELECT_OK, 85, 11, "confirm.select-ok", NULL, NO_FIELDS)                                                 \
                                                                                                                       \
    X(QUEUE_DECLARE, 50, 10, "queue.declare", amqp_serve_queue_declare,                                                \
      TICKET, NAME(queue), BIT(passive), BIT(durable), BIT(exclusive), BIT(auto_delete), BIT(no_wait), TABLE)          \
    X(QUEUE_DECLARE_OK, 50, 11, "queue.declare-ok", NULL, NAME(queue), LONG(message_count), LONG(consumer_count))      \
    X(QUEUE_BIND, 50, 20, "queue.bind", amqp_serve_queue_bind,                                                         \
      TICKET, NAME(queue), NAME(exchange), NAME(key), BIT(no_wait), TABLE)                                             \
    X(QUEUE_BIND_OK, 50, 21, "queue.bind-ok", NULL, NO_FIELDS)                                                         \
    X(QUEUE_UNBIND, 50, 50, "queue.unbind", amqp_serve_queue_unbind,                                                   \
      TICKET, NAME(queue), NAME(exchange), NAME(key), TABLE)                                                           \
    X(QUEUE_UNBIND_OK, 50, 51, "queue.unbind-ok", NULL, NO_FIELDS)                                                     \
    X(QUEUE_PURGE, 50, 30, "queue.purge", amqp_serve_queue_purge, TICKET, NAME(queue), BIT(no_wait))                   \
    X(QUEUE_PURGE_OK, 50, 31, "queue.purge-ok", NULL, LONG(message_count))                                             \
    X(QUEUE_DELETE, 50, 40, "queue.delete", amqp_serve_queue_delete,                                                   \
      TICKET, NAME(queue), BIT(if_unused), BIT(if_empty), BIT(no_wait))                                                \
    X(QUEUE_DELETE_OK, 50, 41, "queue.delete-ok", NULL, LONG(message_count))                                           \
                                                                                                                       \
    X(EXCHANGE_DECLARE, 40, 10, "exchange.declare", amqp_serve_exchange_declare,                                       \
      TICKET, NAME(exchange), NAME(type), BIT(passive), BIT(durable), BIT(auto_delete), BIT(internal), BIT(no_wait), TABLE)\
    X(EXCHANGE_DECLARE_OK, 40, 11, "exchange.declare-ok", NULL, NO_FIELDS)                                             \
    X(EXCHANGE_DELETE, 40, 20, "exchange.delete", amqp_serve_exchange_delete,                                          \
      TICKET, NAME(exchange), BIT(if_unused), BIT(no_wait))                                                            \
    X(EXCHANGE_DELETE_OK, 40, 21, "exchange.delete-ok", NULL, NO_FIELDS)                                               \
    X(EXCHANGE_BIND, 40, 30, "exchange.bind", amqp_serve_exchange_bind,                                                \
      TICKET, NAME(destination), NAME(exchange), NAME(key), BIT(no_wait), TABLE)                                       \
    X(EXCHANGE_BIND_OK, 40, 31, "exchange.bind-ok", NULL, NO_FIELDS)                                                   \
    X(EXCHANGE_UNBIND, 40, 40, "exchange.unbind", amqp_serve_exchange_unbind,                                          \
      TICKET, NAME(destination), NAME(exchange), NAME(key), BIT(no_wait), TABLE)                                       \
    X(EXCHANGE_UNBIND_OK, 40, 51, "exchange.unbind-ok", NULL, NO_FIELDS)                                               \
                                                                                                                       \
    X(CHANNEL_OPEN, 20, 10, "channel.open", amqp_serve_channel_open, NAME(text))                                       \
    X(CHANNEL_OPEN_OK, 20, 11, "channel.open-ok", NULL, TEXT(text))                                                    \
    X(CHANNEL_FLOW, 20, 20, "channel.flow", amqp_serve_flow, BIT(active))                                              \
    X(CHANNEL_FLOW_OK, 20, 21, "channel.flow-ok", NULL, BIT(active))                                                   \
    X(CHANNEL_CLOSE, 20, 40, "channel.close", amqp_serve_channel_close, SHORT(code), NAME(text), LONG(cause))          \
    X(CHANNEL_CLOSE_OK, 20, 41, "channel.close-ok", amqp_serve_channel_close_ok, NO_FIELDS)                            \
                                                                                                                       \
    X(CONNECTION_START, 10, 10, "connection.start", NULL, SHORT(version), TABLE, TEXT(mechanism), TEXT(locale))        \
    X(CONNECTION_START_OK, 10, 11, "connection.start-ok", amqp_serve_start_ok,                                         \
      TABLE, NAME(mechanism), TEXT(response), NAME(locale))                                                            \
    X(CONNECTION_TUNE, 10, 30, "connection.tune", NULL, SHORT(channel_max), LONG(frame_max), SHORT(heartbeat))         \
    X(CONNECTION_TUNE_OK, 10, 31, "connection.tune-ok", amqp_serve_tune_ok,                                            \
      SHORT(channel_max), LONG(frame_max), SHORT(heartbeat))                                                           \
    X(CONNECTION_OPEN, 10, 40, "connection.open", amqp_serve_open, NAME(virtual_host), NAME(text), BIT(insist))        \
    X(CONNECTION_OPEN_OK, 10, 41, "connection.open-ok", NULL, NAME(text))                                              \
    X(CONNECTION_CLOSE, 10, 50, "connection.close", amqp_serve_close, SHORT(code), NAME(text), LONG(cause))            \
    X(CONNECTION_CLOSE_OK, 10, 51, "connection.close-ok", NULL, NO_FIELDS)                                             \
    X(CONNECTION_BLOCKED, 10, 60, "connection.blocked", NULL, NAME(text))                                              \
    X(CONNECTION_UNBLOCKED, 10, 61, "connection.unblocked", NULL, NO_FIELDS)
/* clang-format on */

#define AS_CONSTANT(constant, class, method, ...) constant = (class) << 16 | (method),
typedef enum { NO_METHOD, AMQP_METHODS(AS_CONSTANT) } MethodId;
#undef AS_CONSTANT

typedef struct {
    Str exchange, destination, queue, key, type, consumer_tag, text;
    Str virtual_host, mechanism, response, locale;
    Str table; /* as headers */
    uint64_t tag, code, cause /* a MethodId */, message_count, consumer_count, prefetch_size, prefetch_count;
    uint64_t version, channel_max, frame_max, heartbeat, ticket;
    bool mandatory, immediate, redelivered, multiple, requeue, global, no_local, no_ack, no_wait, active, insist;
    bool passive, durable, exclusive, auto_delete, internal, if_unused, if_empty;
} Arguments;

typedef struct AmqpChannel AmqpChannel;
typedef void ServeMethod(AmqpChannel *channel, const Arguments *args);

typedef struct {
    MethodId id;
    const char *name;
    ServeMethod *serve;
    const AmqpField *fields;
} AmqpMethod;

const AmqpMethod *amqp_method_find(uint64_t id);                                      /* or NULL */
void amqp_method_put(Buf *out, uint16_t channel, MethodId id, const Arguments *args); /* a frame. NULL is for none */

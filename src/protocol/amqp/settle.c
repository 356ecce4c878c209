/* settle.c: acknowledging and rejecting deliveries, at once or with a transaction. */
#include <inttypes.h>

#include "protocol/amqp/connection.h"

static void forget(AmqpChannel *channel, Unacked *item) {
    if (item->consumer) amqp_consumer_note_settled(item->consumer);
    unacked_remove(&channel->unacked, item);
}

static void settle_now(AmqpChannel *channel, Unacked *item, Settlement how) {
    delivery_settle(item->delivery, how);
    forget(channel, item);
}

static void settle_or_pledge(AmqpChannel *channel, Unacked *item, Settlement how) {
    if (channel->mode != MODE_TRANSACTION) {
        settle_now(channel, item, how);
        return;
    }
    item->state = UNACKED_PLEDGED;
    BUF_PUSH(&channel->pledged, uint64_t, item->tag);
    router_transaction_settle(&channel->transaction, item->delivery, how);
}

static void settle(AmqpChannel *channel, const Arguments *args, Settlement how) {
    bool is_all = args->multiple && !args->tag;
    Unacked *item = unacked_find(&channel->unacked, args->tag);
    if (!is_all && (!item || item->state != UNACKED_OPEN)) {
        amqp_refuse(channel, REPLY_PRECONDITION_FAILED, "unknown delivery tag %" PRIu64, args->tag);
        return;
    }
    if (!args->multiple) settle_or_pledge(channel, item, how);
    while (args->multiple && (item = unacked_next_up_to(&channel->unacked, is_all ? UINT64_MAX : args->tag)))
        settle_or_pledge(channel, item, how);
    unacked_tidy(&channel->unacked);
}

void amqp_serve_ack(AmqpChannel *channel, const Arguments *args) { settle(channel, args, SETTLE_DONE); }

void amqp_serve_reject(AmqpChannel *channel, const Arguments *args) {
    settle(channel, args, args->requeue ? SETTLE_RETURN : SETTLE_REJECT);
}

static void give_back_open(AmqpChannel *channel) {
    for (Unacked *item; (item = unacked_next_up_to(&channel->unacked, UINT64_MAX));)
        settle_now(channel, item, SETTLE_RETURN);
    unacked_tidy(&channel->unacked);
}

void amqp_serve_recover(AmqpChannel *channel, const Arguments *args) {
    if (!args->requeue) {
        amqp_refuse(channel, REPLY_NOT_IMPLEMENTED, "basic.recover without requeue is not supported");
        return;
    }
    give_back_open(channel);
    if (channel->connection->serving == BASIC_RECOVER) amqp_send(channel, BASIC_RECOVER_OK, NULL);
}

/* `end` does with each pledged delivery what its transaction has done. */
static void end_transaction(AmqpChannel *channel, void (*end)(AmqpChannel *channel, Unacked *item)) {
    BUF_EACH(uint64_t, tag, &channel->pledged) end(channel, unacked_find(&channel->unacked, *tag));
    buf_free(&channel->pledged);
    unacked_tidy(&channel->unacked);
    amqp_count_gathered(channel);
}

static void reopen(AmqpChannel *channel, Unacked *item) { unacked_reopen(&channel->unacked, item); }
static void keep_listed(void *context UNUSED, Delivery delivery UNUSED) {}

static void roll_back(AmqpChannel *channel) {
    router_transaction_abort(&channel->transaction, keep_listed, NULL);
    end_transaction(channel, reopen);
}

void amqp_give_all_back(AmqpChannel *channel) {
    roll_back(channel);
    give_back_open(channel);
    buf_free(&channel->unacked.items);
    channel->unacked = (UnackedList){0};
}

void amqp_serve_tx_select(AmqpChannel *channel, const Arguments *args UNUSED) {
    if (channel->mode == MODE_CONFIRM) {
        amqp_refuse(channel, REPLY_PRECONDITION_FAILED, "a channel with confirms cannot have transactions");
        return;
    }
    channel->mode = MODE_TRANSACTION;
    amqp_send(channel, TX_SELECT_OK, NULL);
}

static bool has_transactions(AmqpChannel *channel) {
    if (channel->mode == MODE_TRANSACTION) return true;
    amqp_refuse(channel, REPLY_PRECONDITION_FAILED, "the channel is not transactional: send tx.select first");
    return false;
}

void amqp_serve_tx_commit(AmqpChannel *channel, const Arguments *args UNUSED) {
    if (!has_transactions(channel) || (channel->transaction.messages.len && !amqp_may_publish(channel))) return;
    Error err;
    if (!router_transaction_commit(&channel->transaction, amqp_client(channel), amqp_send_return, channel, &err)) {
        amqp_fail(channel, &err);
        return;
    }
    end_transaction(channel, forget);
    amqp_reply_when_done(channel, TX_COMMIT_OK, NULL, true);
}

void amqp_serve_tx_rollback(AmqpChannel *channel, const Arguments *args UNUSED) {
    if (!has_transactions(channel)) return;
    roll_back(channel);
    amqp_send(channel, TX_ROLLBACK_OK, NULL);
}

/* transaction.c: `messages` is a run of  is_mandatory:u8  message:sized. */
#include "broker/router/transaction.h"

#include "broker/router/parts.h"

typedef struct {
    Delivery delivery;
    Settlement how;
} Pledge;

bool router_transaction_publish(RouterTransaction *self, RouterClient *client, const Message *message,
                                bool is_mandatory, Error *err) {
    if (!router_may_publish(client, message->exchange, message->key, err)) return false;
    Buf whole = {0};
    message_put(&whole, message);
    bool fits = self->messages.len + whole.len <= MOST_TRANSACTION_BYTES;
    if (fits) put_u8(&self->messages, is_mandatory);
    if (fits) put_sized(&self->messages, buf_str(&whole));
    buf_free(&whole);
    return fits ||
           error_set(err, ERR_LIMIT, "a transaction's messages take more than %d MB", MOST_TRANSACTION_BYTES >> 20);
}

void router_transaction_settle(RouterTransaction *self, Delivery delivery, Settlement how) {
    delivery.is_joint = true;
    BUF_PUSH(&self->settlements, Pledge, {delivery, how});
}

static bool next_message(ByteReader *in, Message *message, bool *is_mandatory) {
    *is_mandatory = read_u8(in);
    return message_read_whole(read_sized(in), message);
}

static void clear(RouterTransaction *self) {
    buf_free(&self->messages);
    buf_free(&self->settlements);
}

static bool has_room_for_dead_letters(const RouterTransaction *self, Error *err) {
    size_t bytes = 0;
    BUF_EACH(Pledge, each, &self->settlements) {
        const QueueOptions *options = &each->delivery.queue->options;
        bool may_die = each->how == SETTLE_REJECT || (each->how == SETTLE_RETURN && options->delivery_limit >= 0);
        if (may_die && options->dead_letter_exchange.data) bytes += each->delivery.bytes;
    }
    return bytes <= MOST_COPIED_BYTES ||
           error_set(err, ERR_LIMIT, "a transaction's dead letters take more than %d MB", MOST_COPIED_BYTES >> 20);
}

/* Messages go first, since a settlement may fill a queue that the check found room in. */
bool router_transaction_commit(RouterTransaction *self, RouterClient *client,
                               void (*unrouted)(void *context, const Message *message), void *context, Error *err) {
    Promise promise = {++client->router->last_promise};
    Message message;
    bool is_mandatory;
    if (!has_room_for_dead_letters(self, err)) return false;
    for (ByteReader in = {buf_str(&self->messages)}; next_message(&in, &message, &is_mandatory);)
        if (!publish_check(client, &message, &promise, err)) return false;
    for (ByteReader in = {buf_str(&self->messages)}; next_message(&in, &message, &is_mandatory);) {
        Routed routed;
        bool ok = publish_checked(client, message, &routed, err);
        assert(ok);
        if (is_mandatory && !routed.reached && unrouted) unrouted(context, &message);
    }
    BUF_EACH(Pledge, each, &self->settlements) delivery_settle(each->delivery, each->how);
    if (self->messages.len || self->settlements.len) batch_note_change(client->router, true);
    clear(self);
    return true;
}

void router_transaction_abort(RouterTransaction *self, void (*give_back)(void *context, Delivery delivery),
                              void *context) {
    BUF_EACH(Pledge, each, &self->settlements) give_back(context, each->delivery);
    clear(self);
}

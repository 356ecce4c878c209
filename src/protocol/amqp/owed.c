/* owed.c: what waits for the router: confirms, replies, and frames that cannot be served yet. */
#include "protocol/amqp/connection.h"

/* The publishes after those of the run before it, up to `last`. */
typedef struct {
    Receipt receipt;
    uint64_t last;
    bool is_refused;
} ConfirmRun;

static bool is_due(const AmqpChannel *channel, Receipt receipt, bool vouches) {
    const Router *router = amqp_router(channel);
    return !router || (!vouches && router_is_out_of_disk(router)) || router_is_done(amqp_client(channel), receipt);
}

bool amqp_may_look(AmqpChannel *channel) {
    AmqpConnection *self = channel->connection;
    if (!self->looked) self->looked = router_receipt(amqp_router(channel));
    self->is_held_up = !is_due(channel, self->looked, false);
    if (!self->is_held_up) self->looked = 0;
    return !self->is_held_up;
}

static void tell_of_block(AmqpConnection *self, bool is_blocked) {
    if (!self->hears_of_blocks || self->is_blocked == is_blocked) return;
    self->is_blocked = is_blocked;
    amqp_send(&self->control, is_blocked ? CONNECTION_BLOCKED : CONNECTION_UNBLOCKED,
              &(Arguments){.text = STR("low on disk")});
}

bool amqp_may_publish(AmqpChannel *channel) {
    if (router_has_room(amqp_client(channel))) return true;
    if (router_is_out_of_disk(amqp_router(channel))) tell_of_block(channel->connection, true);
    channel->connection->is_held_up = true;
    return false;
}

static void start_owing(AmqpChannel *channel) {
    if (!channel->is_owing) TAILQ_INSERT_TAIL(&channel->connection->owing, channel, in_owing);
    channel->is_owing = true;
}

void amqp_reply_when_done(AmqpChannel *channel, MethodId id, const Arguments *args, bool vouches) {
    assert(!channel->reply.len);
    amqp_method_put(&channel->reply, channel->number, id, args);
    channel->reply_receipt = amqp_router(channel) ? router_receipt(amqp_router(channel)) : 0;
    channel->reply_vouches = vouches;
    start_owing(channel);
}

void amqp_owe_confirm(AmqpChannel *channel, bool is_refused) {
    ConfirmRun run = {router_receipt(amqp_router(channel)), ++channel->last_published, is_refused};
    ConfirmRun *last = BUF_LAST(&channel->confirms, ConfirmRun);
    if (last && last->receipt == run.receipt && last->is_refused == is_refused)
        *last = run;
    else
        BUF_PUSH(&channel->confirms, ConfirmRun, run);
    start_owing(channel);
}

static void pay_confirms(AmqpChannel *channel) {
    const ConfirmRun *runs = BUF_ITEMS(&channel->confirms, ConfirmRun);
    size_t due = 0;
    while (due < BUF_COUNT(&channel->confirms, ConfirmRun) && is_due(channel, runs[due].receipt, true)) due++;
    for (size_t i = 0; i < due; i++) {
        if (i + 1 < due && runs[i + 1].is_refused == runs[i].is_refused) continue;
        amqp_send(channel, runs[i].is_refused ? BASIC_NACK : BASIC_ACK,
                  &(Arguments){.tag = runs[i].last, .multiple = runs[i].last > channel->last_confirmed + 1});
        channel->last_confirmed = runs[i].last;
    }
    buf_cut(&channel->confirms, 0, due * sizeof(ConfirmRun));
    /* A publisher that waits for each confirm sends nothing that could be held up. */
    if (channel->confirms.len && router_is_out_of_disk(amqp_router(channel))) tell_of_block(channel->connection, true);
}

static void pay_reply(AmqpChannel *channel) {
    Peer *peer = amqp_peer(channel->connection);
    if (!channel->reply.len || !is_due(channel, channel->reply_receipt, channel->reply_vouches)) return;
    buf_put(&peer->out, buf_str(&channel->reply));
    buf_free(&channel->reply);
    if (channel->state != CHANNEL_IS_OPEN) buf_free(&channel->confirms);
    if (!channel->number) peer->close(peer);
}

/* Receipts are done in order, and channel 0 is the last to owe anything, so nothing follows its close. */
void amqp_pay(AmqpConnection *self) {
    if (self->is_blocked && !router_is_out_of_disk(amqp_router(&self->control))) tell_of_block(self, false);
    for (AmqpChannel *channel = TAILQ_FIRST(&self->owing), *next; channel; channel = next) {
        next = TAILQ_NEXT(channel, in_owing);
        pay_confirms(channel);
        pay_reply(channel);
        channel->is_owing = channel->confirms.len || channel->reply.len;
        if (!channel->is_owing) TAILQ_REMOVE(&self->owing, channel, in_owing);
    }
    if (self->is_blocked) router_has_room(amqp_client(&self->control)); /* to be woken when it has */
}

void amqp_serve_confirm_select(AmqpChannel *channel, const Arguments *args) {
    if (channel->mode == MODE_TRANSACTION) {
        amqp_refuse(channel, REPLY_PRECONDITION_FAILED, "a channel with transactions cannot have confirms");
        return;
    }
    channel->mode = MODE_CONFIRM;
    if (!args->no_wait) amqp_send(channel, CONFIRM_SELECT_OK, NULL);
}

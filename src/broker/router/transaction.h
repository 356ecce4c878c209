/* transaction.h: messages and settlements that take effect together, in one commit, or not at all.
 * Until then they are held in memory. A zeroed RouterTransaction is empty, and so is one that has ended. */
#pragma once

#include "broker/router/consumer.h"

enum { MOST_TRANSACTION_BYTES = 256 << 20 };

typedef struct {
    Buf messages, settlements;
} RouterTransaction;

bool router_transaction_publish(RouterTransaction *self, RouterClient *client, const Message *message,
                                bool is_mandatory, Error *err);
void router_transaction_settle(RouterTransaction *self, Delivery delivery, Settlement how);

/* On success the next receipt is done once all of it is synced, and `unrouted`, unless it is NULL, has been called for
 * each mandatory message that reached nothing. It fails if any message would be refused, and has then done nothing. */
bool router_transaction_commit(RouterTransaction *self, RouterClient *client,
                               void (*unrouted)(void *context, const Message *message), void *context, Error *err);
/* Drops the messages. `give_back` gets each delivery, which is the caller's to settle again. */
void router_transaction_abort(RouterTransaction *self, void (*give_back)(void *context, Delivery delivery),
                              void *context);

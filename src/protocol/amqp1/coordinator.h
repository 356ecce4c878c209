/* coordinator.h: local transactions (part 4 of the standard). Each belongs to the link that declared it, and any link
 * of that connection may work in it. */
#pragma once

#include "protocol/amqp1/link.h"
#include "protocol/amqp1/message.h"

#define UNKNOWN_TRANSACTION "amqp:transaction:unknown-id"

/* How a transfer is to be answered. */
typedef struct {
    uint64_t outcome;      /* accepted, rejected, released or declared */
    uint64_t declared;     /* the id of the transaction */
    const char *condition; /* and why, if it is rejected; NULL for the name that fits the error */
    Error why;
    bool awaits_receipt;
} Verdict;

uint64_t txn_id_in(const Datum *list); /* from its first field; one that no transaction has, if it is not ours */
Txn *txn_find(Container *container, uint64_t id, Error *err);
bool txn_publish(Txn *self, const Message *message, Error *err);
void txn_settle(Txn *self, Delivery delivery, Settlement how);
void txn_doom(Txn *self, const Error *why); /* it will not commit */
/* If it is open: some of its work has come after its link had ended. That is NULL if it has been freed. */
void txn_doom_as_late(Container *container, uint64_t id, const Link *ended);
/* If it is open. It does not commit while a message has begun and not ended (part 4.4.4). */
void txn_count_partial(Container *container, uint64_t id, int change);

void coordinator_obey(Link *link, const Sections *command, Verdict *verdict);
void coordinator_roll_back(Link *link); /* all that it has open */

/* transactions.h: the coordinator of Kafka's transactions. One commit holds a transaction's decision, all its markers
 * and its offsets, so none is ever half ended. What a function says may be passed on only when the log's last commit is
 * synced. Except for opening and closing, all of this needs the hub's lock. */
#pragma once

#include "broker/broker.h"
#include "broker/transaction_store.h"

enum { MOST_TRANSACTOR_NAME_BYTES = 1000, LONGEST_TRANSACTION_MS = 15 * 60 * 1000 };
#define TRANSACTOR_IDLE_MICROS (7 * MICROS_PER_DAY) /* after which its name is forgotten */

typedef enum {
    TXN_OK,
    TXN_BAD_NAME,
    TXN_BAD_TIMEOUT,
    TXN_UNKNOWN_PRODUCER, /* the name has another's id, or none */
    TXN_FENCED,           /* or another epoch */
    TXN_WRONG_STATE,
    TXN_NOT_STORED, /* the disk is full, or has failed */
} TxnError;

bool transactions_open(Broker *broker, Error *err);
void transactions_close(Broker *broker);

/* A topic on which another write keeps the name's transaction from being ended, and of which there is news when it no
 * longer does; or NULL. The next two may be called only if there is none. */
Topic *transactions_find_claim(Broker *broker, Str name);
/* Gives the name to a new producer, and aborts and fences its last. `producer` comes in as NO_PRODUCER, or as the last
 * if that wants to go on after a failure. Without a name (.data is NULL), it only gives a new id. */
TxnError transactions_init(Broker *broker, Str name, int32_t timeout_ms, Producer *producer);
TxnError transactions_end(Broker *broker, Str name, Producer producer, bool commits);

TxnError transactions_add(Broker *broker, Str name, Producer producer, Participants participants); /* it may begin */
/* Whether the producer may now write to the partition, or put offsets of the group. */
TxnError transactions_admit(Broker *broker, Str name, Producer producer, Participant participant);

/* Aborts the transactions that have timed out, and forgets idle names. A timer does this. */
void transactions_expire(Broker *broker, Timestamp now);

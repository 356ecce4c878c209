/* coordinator.c: declaring and discharging transactions. */
#include "protocol/amqp1/coordinator.h"

#include "broker/router/transaction.h"

enum { DISCHARGE_FAILS = 1 };

struct Txn {
    uint64_t id;
    Link *link;
    RouterTransaction work;
    Error *doom;
    int partial_count;
    LIST_ENTRY(Txn) in_container;
};

uint64_t txn_id_in(const Datum *list) {
    Datum id = datum_field(list, 0);
    ByteReader in = {id.bytes};
    uint64_t number = read_u64(&in);
    return id.type == DATUM_BINARY && read_all(&in) && number ? number : UINT64_MAX;
}

Txn *txn_find(Container *container, uint64_t id, Error *err) {
    for (Txn *each = LIST_FIRST(&container->transactions); each; each = LIST_NEXT(each, in_container))
        if (each->id == id) return each;
    error_set(err, ERR_NAME, "this connection has no open transaction of that id");
    return NULL;
}

bool txn_publish(Txn *self, const Message *message, Error *err) {
    Container *container = self->link->container;
    size_t before = self->work.messages.len;
    if (container->transaction_bytes > MOST_TRANSACTION_BYTES)
        return error_set(err, ERR_LIMIT, "the messages of a connection's transactions take more than %d MB",
                         MOST_TRANSACTION_BYTES >> 20);
    bool ok = router_transaction_publish(&self->work, container_client(container), message, false, err);
    container->transaction_bytes += self->work.messages.len - before;
    return ok;
}

void txn_settle(Txn *self, Delivery delivery, Settlement how) { router_transaction_settle(&self->work, delivery, how); }

/* A JMS client does not wait for a send in a transaction, so the commit must tell it. */
void txn_doom(Txn *self, const Error *why) {
    if (!self->doom) *(self->doom = mem_alloc(sizeof *why)) = *why;
}

void txn_doom_as_late(Container *container, uint64_t id, const Link *ended) {
    Error why;
    Txn *self = txn_find(container, id, &why);
    const char *cause = ended ? pn_condition_get_description(pn_link_condition(ended->proton)) : NULL;
    error_set(&why, ERR_NOT_NOW, "%s", cause ? cause : "one of its links has ended");
    if (self) txn_doom(self, &why);
}

void txn_count_partial(Container *container, uint64_t id, int change) {
    Txn *self = id ? txn_find(container, id, &(Error){0}) : NULL;
    if (self) self->partial_count += change;
}

static void give_back(void *context UNUSED, Delivery delivery) { delivery_settle(delivery, SETTLE_RETURN); }

/* False if it was to commit and has not. */
static bool end(Txn *self, bool commits, Error *err) {
    Container *container = self->link->container;
    size_t bytes = self->work.messages.len;
    if (commits && self->partial_count) {
        error_set(err, ERR_NOT_NOW, "one of its messages was not sent to its end");
        txn_doom(self, err);
    }
    if (commits && self->doom) *err = *self->doom;
    bool ok =
        commits && !self->doom && router_transaction_commit(&self->work, container_client(container), NULL, NULL, err);
    if (ok) container->overdraft += bytes;
    router_transaction_abort(&self->work, give_back, NULL);
    container->transaction_bytes -= bytes;
    container->transaction_count--;
    LIST_REMOVE(self, in_container);
    free(self->doom);
    free(self);
    return ok || !commits;
}

static bool declare(Link *link, const Datum *command, Verdict *verdict) {
    Container *container = link->container;
    if (datum_field(command, 0).type != DATUM_NULL)
        return error_set(&verdict->why, ERR_UNSUPPORTED, "distributed transactions are not supported");
    if (container->transaction_count == MOST_TRANSACTIONS)
        return error_set(&verdict->why, ERR_LIMIT, "a connection has up to %d open transactions", MOST_TRANSACTIONS);
    Txn *self = mem_alloc(sizeof *self);
    *self = (Txn){++container->last_transaction, link};
    LIST_INSERT_HEAD(&container->transactions, self, in_container);
    container->transaction_count++;
    verdict->outcome = IS_DECLARED;
    verdict->declared = self->id;
    return true;
}

/* A failed commit has its cause's condition. Qpid JMS takes amqp:transaction:rollback, and that alone, to be in doubt.
 */
static bool discharge(Link *link, const Datum *command, Verdict *verdict) {
    Txn *self = txn_find(link->container, txn_id_in(command), &verdict->why);
    Datum fails = datum_field(command, DISCHARGE_FAILS);
    if (!self) {
        verdict->condition = UNKNOWN_TRANSACTION;
        return false;
    }
    if (!end(self, !datum_is_true(&fails), &verdict->why))
        return error_prefix(&verdict->why, "the transaction was rolled back, since ");
    verdict->awaits_receipt = !datum_is_true(&fails);
    return true;
}

void coordinator_obey(Link *link, const Sections *command, Verdict *verdict) {
    Datum body = command->body;
    if (body.descriptor == IS_VALUE) body = datum_undescribed(&body);
    bool ok = body.descriptor == IS_DECLARE ? declare(link, &body, verdict)
              : body.descriptor == IS_DISCHARGE
                  ? discharge(link, &body, verdict)
                  : error_set(&verdict->why, ERR_DATA, "a coordinator takes only a declare or a discharge");
    if (!ok) verdict->outcome = IS_REJECTED;
}

void coordinator_roll_back(Link *link) {
    for (Txn *each = LIST_FIRST(&link->container->transactions), *next; each; each = next) {
        next = LIST_NEXT(each, in_container);
        if (each->link == link) end(each, false, &(Error){0});
    }
}

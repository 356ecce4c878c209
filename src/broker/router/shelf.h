/* shelf.h: a queue's messages of one priority. They are the records of one partition of the router's topic, which it
 * borrows while it has any. A position is an offset there.
 *
 *     trimmed <= first unsettled <= marks.seen <= end, then `pending`        consumers get none from `visible` on */
#pragma once

#include "broker/router/marks.h"
#include "broker/router/parts.h"

enum { NO_PARTITION = -1 };

struct Shelf {
    Queue *queue; /* held */
    uint8_t priority;
    int32_t partition;
    Marks marks;
    int64_t trimmed, visible, end;
    int64_t durable_end; /* after the last message that must be synced before it is seen */
    int64_t offered_end; /* those from here on have not had their first chance, which even a ttl of 0 gives */
    int64_t suspect_end; /* those before it may have been delivered before the server started */
    int64_t first_joint; /* of those that the open batch settles; or INT64_MAX */
    uint64_t ready_bytes, held_bytes;
    Tree attempts; /* by position, to a uint32_t: for those that were given back */

    Buf pending;           /* LogRecord, for the open batch */
    size_t transient_lead; /* how many of those come before the first durable one */

    Arena cache;
    LogRecords cached;
    int64_t checked; /* the position whose expiry is known, or -1 */
    Timestamp checked_expiry;

    bool has_news; /* that its stored state lacks */
    bool wants_trim, is_leaving;
    bool is_changed, is_hidden, is_touched, is_cached; /* it is in the router's list of that name */
    TAILQ_ENTRY(Shelf) in_changed, in_hidden, in_touched, in_cached;
};

/* shelf.c */
Shelf *shelf_of(Queue *queue, uint8_t priority);                                  /* it is made if need be */
bool shelf_is_at_hand(const Queue *queue, const Message *message, size_t others); /* though so many more are made */
/* A message as a record, in the open batch's memory. Several shelves may share it. */
LogRecord shelf_record(Router *router, const Message *message);
void shelf_add(Queue *queue, const Message *message, LogRecord record, Str notes);
bool offer_of_record(Queue *queue, const LogRecord *record, Offer *out);

/* False if it cannot be read, which marks the queue as damaged. It is good until any shelf is next read. */
bool shelf_read(Shelf *shelf, int64_t position, Offer *out);
bool shelf_has_cached(const Shelf *shelf, int64_t position);
void shelf_drop_cache(Shelf *shelf);
void shelf_drop_spent_cache(Shelf *shelf); /* if none of its messages is ready */
void shelf_hold(Shelf *shelf, Delivery delivery);
uint32_t shelf_give_back(Shelf *shelf, Delivery delivery, bool counts); /* gives its attempts so far */
void shelf_settle(Shelf *shelf, Delivery delivery);
void shelf_purge(Shelf *shelf);
void shelf_leave(Shelf *shelf); /* its queue forgets it, and it goes with the next commit */
void shelf_note_change(Shelf *shelf);
void shelf_free(Shelf *shelf);

void shelves_pass_transient(Router *router);
void shelves_sweep(Waiter *sweeper);

/* shelf_store.c: these need the lock. */
bool shelves_write(Router *router, LogWrite *write, bool *wrote, Error *err);
bool shelves_find_partitions(Router *router, Error *err); /* before that, and by commits of its own */
void shelves_note_commit(Router *router);
void shelves_trim(Router *router); /* by a commit that a full disk has room for */
void shelves_reveal(Router *router);
/* These do not. */
bool shelves_load(Router *router, Tree destinations, Error *err); /* those are by their ids */
bool shelves_clear_vacant(Router *router, Error *err);            /* after that, by a commit of its own */
void shelves_store_all(Router *router);                           /* with the open batch */

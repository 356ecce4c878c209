/* transactions.c: who may do what to a transaction, and the commits that begin and end one. */
#include "broker/transactions.h"

#include "base/list.h"
#include "broker/offsets.h"
#include "broker/producer_ids.h"
#include "log/holds.h"

enum { LAST_EPOCH = INT16_MAX - 1 }; /* that a producer is given, so that there is one more to fence it with */
enum { EXPIRED_AT_ONCE = 256, RETRY_MICROS = MICROS_PER_SECOND };

struct Transactions {
    Broker *broker;
    Waiter timer;
    Timestamp due;  /* no transactor is due before */
    Topic *watched; /* by the timer, while another write has it */
};

/* A commit about one transactor. */
typedef struct {
    Broker *broker;
    Log *log;
    LogWrite *write;
    Buf released; /* Topic *: those that may be read further afterwards */
} Step;

static bool is_same(Producer a, Producer b) { return a.id == b.id && a.epoch == b.epoch; }

static void wake_at(Transactions *self, Timestamp due) {
    self->due = due;
    hub_alert_at(self->broker->hub, &self->timer, due);
}

static Step step_begin(Broker *broker) { return (Step){broker, broker->hub->log, log_begin(broker->hub->log)}; }

static void step_put(Step *step, Transactor *transactor, Timestamp now) {
    bool is_open = transactor->state == TRANSACTION_OPEN;
    Timestamp due = now + (is_open ? transactor->timeout_ms * MICROS_PER_MILLI : TRANSACTOR_IDLE_MICROS);
    transactor_put(step->write, transactor, due);
    if (due < step->broker->transactions->due) wake_at(step->broker->transactions, due);
}

static TxnError step_commit(Step *step) {
    uint64_t commit = log_commit(step->write, &(Error){0});
    hub_note_commit(step->broker->hub, commit, true);
    BUF_EACH(Topic *, topic, &step->released)
        if (commit) broker_note_append(step->broker, *topic, commit);
    buf_free(&step->released);
    return commit ? TXN_OK : TXN_NOT_STORED;
}

/* If a marker cannot be appended, the commit fails. */
static void conclude(Step *step, Transactor *transactor, bool commits) {
    Producer producer = transactor->producer;
    const Hold *hold = log_hold_of(step->log, producer.id);
    if (hold) buf_put(&step->released, buf_str(&hold->topics));
    log_end_transaction(step->log, step->write, producer, commits, &(Error){0});
    Arena scratch = {0};
    Participants all = participants_of(step->log, producer.id, &scratch);
    for (size_t i = 0; i < all.count; i++) {
        if (all.items[i].partition == PARTICIPANT_GROUP)
            offsets_settle(step->log, step->write, all.items[i].name, producer.id, commits);
        participant_put(step->write, producer.id, all.items[i], false);
    }
    arena_free(&scratch);
    transactor->state = commits ? TRANSACTION_COMMITTED : TRANSACTION_ABORTED;
}

static void fence(Step *step, Transactor *transactor) {
    transactor->producer.epoch++;
    if (transactor->state == TRANSACTION_OPEN) conclude(step, transactor, false);
}

static TxnError find_own(const Broker *broker, Str name, Producer producer, Transactor *out) {
    if (!name.len) return TXN_BAD_NAME;
    if (!transactor_find(broker->hub->log, name, out) || out->producer.id != producer.id) return TXN_UNKNOWN_PRODUCER;
    return out->producer.epoch == producer.epoch && producer.epoch <= LAST_EPOCH ? TXN_OK : TXN_FENCED;
}

Topic *transactions_find_claim(Broker *broker, Str name) {
    const Log *log = broker->hub->log;
    Transactor transactor;
    const Hold *hold = transactor_find(log, name, &transactor) ? log_hold_of(log, transactor.producer.id) : NULL;
    if (!hold) return NULL;
    BUF_EACH(Topic *, topic, &hold->topics)
        if (topic_await_claims(*topic)) return *topic;
    return NULL;
}

static TxnError issue_id(Broker *broker, Producer *producer) {
    Step step = step_begin(broker);
    *producer = (Producer){producer_id_issue(step.log, step.write)};
    return step_commit(&step);
}

TxnError transactions_init(Broker *broker, Str name, int32_t timeout_ms, Producer *producer) {
    if (!name.data) return issue_id(broker, producer);
    if (!name.len || name.len > MOST_TRANSACTOR_NAME_BYTES) return TXN_BAD_NAME;
    if (timeout_ms <= 0 || timeout_ms > LONGEST_TRANSACTION_MS) return TXN_BAD_TIMEOUT;
    Transactor transactor;
    bool is_known = transactor_find(broker->hub->log, name, &transactor);
    if (!is_known) transactor = (Transactor){name};
    bool goes_on = is_known && producer->id >= 0;
    bool was_fenced_for_it = goes_on && is_same(*producer, transactor.former); /* by a time-out, or this very request */
    if (goes_on && !was_fenced_for_it && !is_same(*producer, transactor.producer)) return TXN_FENCED;
    if (was_fenced_for_it && transactor.producer.epoch <= LAST_EPOCH) {
        *producer = transactor.producer;
        return TXN_OK;
    }

    Step step = step_begin(broker);
    if (is_known && transactor.producer.epoch <= LAST_EPOCH) fence(&step, &transactor);
    if (!is_known || transactor.producer.epoch > LAST_EPOCH)
        transactor.producer = (Producer){producer_id_issue(step.log, step.write)};
    transactor.former = *producer;
    transactor.state = TRANSACTION_NONE;
    transactor.timeout_ms = timeout_ms;
    step_put(&step, &transactor, clock_now());
    *producer = transactor.producer;
    return step_commit(&step);
}

TxnError transactions_add(Broker *broker, Str name, Producer producer, Participants participants) {
    Transactor transactor;
    TxnError error = find_own(broker, name, producer, &transactor);
    if (error || !participants.count) return error;
    Step step = step_begin(broker);
    for (size_t i = 0; i < participants.count; i++)
        participant_put(step.write, producer.id, participants.items[i], true);
    if (transactor.state != TRANSACTION_OPEN) {
        transactor.state = TRANSACTION_OPEN;
        transactor.began = clock_now();
        step_put(&step, &transactor, transactor.began);
    }
    return step_commit(&step);
}

TxnError transactions_admit(Broker *broker, Str name, Producer producer, Participant participant) {
    TxnError error = find_own(broker, name, producer, &(Transactor){0});
    return error || participant_is_added(broker->hub->log, producer.id, participant) ? error : TXN_WRONG_STATE;
}

TxnError transactions_end(Broker *broker, Str name, Producer producer, bool commits) {
    Transactor transactor;
    TxnError error = find_own(broker, name, producer, &transactor);
    if (error || transactor.state == (commits ? TRANSACTION_COMMITTED : TRANSACTION_ABORTED)) return error;
    if (transactor.state != TRANSACTION_OPEN) return TXN_WRONG_STATE;
    Step step = step_begin(broker);
    conclude(&step, &transactor, commits);
    step_put(&step, &transactor, clock_now());
    return step_commit(&step);
}

/* Time */

static TxnError expire(Broker *broker, Transactor *transactor, Timestamp now) {
    Step step = step_begin(broker);
    if (transactor->state == TRANSACTION_OPEN) {
        transactor->former = transactor->producer;
        fence(&step, transactor);
        step_put(&step, transactor, now);
    } else {
        transactor_remove(step.write, transactor);
    }
    return step_commit(&step);
}

static void watch(Transactions *self, Topic *topic) {
    if (self->watched) hub_stop_watching(self->watched, &self->timer);
    if (topic) hub_watch(topic, &self->timer);
    self->watched = topic;
}

/* Gives when to go on. */
static Timestamp expire_some(Broker *broker, Timestamp now) {
    for (size_t i = 0; i < EXPIRED_AT_ONCE; i++) {
        Transactor first;
        if (broker->hub->failure.code || !transactor_first_due(broker->hub->log, &first)) return TIME_NEVER;
        if (first.due > now) return first.due;
        watch(broker->transactions, transactions_find_claim(broker, first.name));
        if (broker->transactions->watched) return TIME_NEVER;
        if (expire(broker, &first, now)) return now + RETRY_MICROS;
    }
    return now;
}

void transactions_expire(Broker *broker, Timestamp now) {
    watch(broker->transactions, NULL);
    wake_at(broker->transactions, expire_some(broker, now));
}

static void on_timer(Waiter *timer) {
    Broker *broker = OWNER_OF(timer, Transactions, timer)->broker;
    hub_lock(broker->hub);
    transactions_expire(broker, clock_now());
    hub_unlock(broker->hub);
}

bool transactions_open(Broker *broker, Error *err) {
    Hub *hub = broker->hub;
    Transactions *self = broker->transactions = mem_alloc(sizeof *self);
    *self = (Transactions){broker, {on_timer}, TIME_NEVER};
    hub_lock(hub);
    Transactor first;
    bool ok = producer_ids_check(hub->log, err) && transactors_check(hub->log, err);
    if (ok && transactor_first_due(hub->log, &first)) wake_at(self, first.due);
    hub_unlock(hub);
    return ok;
}

void transactions_close(Broker *broker) {
    Transactions *self = broker->transactions;
    if (!self) return;
    hub_lock(broker->hub);
    watch(self, NULL);
    hub_forget(broker->hub, &self->timer);
    hub_unlock(broker->hub);
    free(self);
    broker->transactions = NULL;
}

/* transactions_test.c: what the coordinator does as days pass, and what it leaves in the log. */
#include "broker/transactions.h"
#include "log_kit.h"

#define NAME STR("teller")

static Hub hub;
static Broker broker;
static Producer producer;
static int news; /* how often a topic that is watched has had any */

static void ignore_append(void *context UNUSED, Topic *topic UNUSED, uint64_t commit UNUSED) {}
static void count_news(void *context UNUSED, Topic *topic UNUSED) { news++; }

static int set_up(void **state) {
    kit_new(state);
    Kit *kit = *state;
    kit->config.on_news = count_news;
    create(kit, (TopicConfig){1});
    hub = (Hub){.lock = PTHREAD_MUTEX_INITIALIZER, .log = kit->log, .loop = pthread_self()};
    broker = (Broker){&hub, .appended = ignore_append};
    producer = NO_PRODUCER;
    Participants added = {(Participant[]){{STR("t"), 0}, {STR("g"), PARTICIPANT_GROUP}}, 2};
    return !transactions_open(&broker, &kit->err) || transactions_init(&broker, NAME, 60000, &producer) ||
           transactions_add(&broker, NAME, producer, added);
}

static int tear_down(void **state) {
    transactions_close(&broker);
    buf_free(&hub.timed);
    return kit_free(state);
}

static Transactor stored(const Kit *kit) {
    Transactor transactor;
    assert_true(transactor_find(kit->log, NAME, &transactor));
    return transactor;
}

static void an_idle_name_is_forgotten_and_leaves_nothing(void **state) {
    Kit *kit = *state;
    Timestamp timeout = stored(kit).began + 60 * MICROS_PER_SECOND;
    transactions_expire(&broker, timeout - 1);
    assert_int_equal(stored(kit).state, TRANSACTION_OPEN);
    transactions_expire(&broker, timeout);
    transactions_expire(&broker, timeout + TRANSACTOR_IDLE_MICROS - 1);
    assert_int_equal(stored(kit).state, TRANSACTION_ABORTED);
    transactions_expire(&broker, timeout + TRANSACTOR_IDLE_MICROS);
    assert_int_equal(transactions_end(&broker, NAME, producer, false), TXN_UNKNOWN_PRODUCER);

    Str name = {0}, value;
    assert_true(log_value_after(kit->log, name, &name, &value) && str_equal(name, STR("next-producer")));
    assert_false(log_value_after(kit->log, name, &name, &value));
    assert_int_equal(transactions_init(&broker, NAME, 60000, &producer), TXN_OK);
    assert_int_equal(producer.id, 1);
}

static void a_time_out_waits_for_a_write_that_has_its_partition(void **state) {
    Kit *kit = *state;
    Buf batch = {.arena = &kit->arena};
    put_record_batch(&batch, producer, BATCH_TRANSACTIONAL, &(LogRecord){.value = STR("aborted")}, 1);
    LogWrite *write = log_begin(kit->log);
    must(kit, log_append_batch(write, kit->topic, 0, buf_str(&batch), &kit->err) && commit_synced(kit, write));
    write = log_begin(kit->log);
    must(kit, log_append(write, kit->topic, 0, &(LogRecord){.value = STR("plain")}, 1, &kit->err));
    transactions_expire(&broker, stored(kit).due);
    assert_int_equal(stored(kit).state, TRANSACTION_OPEN);
    assert_int_equal(news, 0);
    must(kit, log_commit(write, &kit->err));
    assert_int_equal(news, 1);
    transactions_expire(&broker, stored(kit).due);
    assert_string_equal(contents(kit), " 1:=plain");
}

static void a_later_version_is_refused(void **state) {
    Kit *kit = *state;
    LogWrite *write = log_begin(kit->log);
    log_put(write, STR("transactor/other"), STR("\2"));
    must(kit, commit_synced(kit, write));
    must_fail(kit, transactors_check(kit->log, &kit->err), ERR_UNSUPPORTED,
              "a transaction was stored by a later version of weir");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(an_idle_name_is_forgotten_and_leaves_nothing, set_up, tear_down),
        cmocka_unit_test_setup_teardown(a_time_out_waits_for_a_write_that_has_its_partition, set_up, tear_down),
        cmocka_unit_test_setup_teardown(a_later_version_is_refused, set_up, tear_down),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

/* offsets_test.c: pending offsets, expiry and what is left in the log, through a broker on a simulated disk. */
#include "broker/group_store.h"
#include "broker/groups.h"
#include "broker/offsets.h"
#include "log_kit.h"

#define GROUP STR("g")
#define SUBSCRIBED_TO_T STR("\0\0\0\0\0\1\0\1t")

/* The groups read the system's clock, so their offsets are dated by it. */
static Hub hub;
static Broker broker;
static Timestamp start;

static bool open_broker(Kit *kit) {
    hub = (Hub){.lock = PTHREAD_MUTEX_INITIALIZER, .log = kit->log, .loop = pthread_self()};
    broker = (Broker){&hub};
    if (!groups_open(&broker, &kit->err)) return false;
    groups_resume(&broker);
    return true;
}

static void close_broker(void) {
    groups_close(&broker);
    buf_free(&hub.timed);
    buf_free(&hub.alerted);
}

static int set_up(void **state) {
    kit_new(state);
    create(*state, (TopicConfig){2});
    start = clock_now();
    return !open_broker(*state);
}

static int tear_down(void **state) {
    close_broker();
    return kit_free(state);
}

static void restart(Kit *kit) {
    close_broker();
    must(kit, open_log(kit) && open_broker(kit));
}

static void put(Kit *kit, int64_t producer, Offset offset) {
    if (!group_named(&broker, GROUP))
        assert_int_equal(groups_admit_commit(&broker, GROUP, (Claimant){.generation = -1}, false), GROUP_OK);
    offset.time += start;
    LogWrite *write = log_begin(kit->log);
    producer ? offsets_put_pending(kit->log, write, GROUP, producer, &offset)
             : offsets_put(kit->log, write, GROUP, &offset);
    must(kit, commit_synced(kit, write));
}

static void settle(Kit *kit, int64_t producer, bool commits) {
    LogWrite *write = log_begin(kit->log);
    offsets_settle(kit->log, write, GROUP, producer, commits);
    must(kit, commit_synced(kit, write));
}

static const char *offsets(Kit *kit) {
    Buf text = {.arena = &kit->arena};
    Offsets all = offsets_of(kit->log, GROUP, &kit->arena);
    for (const Offset *each = all.items; all.count--; each++)
        buf_printf(&text, " %.*s%u=%d", STR_ARG(topic_name(each->topic)), each->partition, (int)each->offset);
    return buf_cstr(&text);
}

static size_t stored_values(const Kit *kit) {
    size_t count = 0;
    for (Str name = {0}, value; log_value_after(kit->log, name, &name, &value);) count++;
    return count;
}

static void ignore(Answer *answer UNUSED) {}

/* Gives its id. */
static Str seat_member(Kit *kit) {
    Join join = {
        .type = STR("consumer"),
        .profile = {.session_timeout = LONGEST_SESSION, .protocols = &(GroupProtocol){STR("p"), SUBSCRIBED_TO_T}, 1}};
    Answer joined = {ignore}, synced = {ignore};
    groups_join(&broker, GROUP, &join, &joined);
    Str id = arena_str(&kit->arena, joined.member);
    groups_sync(&broker, GROUP, &(Sync){{id, {0}, joined.generation}}, &synced);
    assert_int_equal(group_named(&broker, GROUP)->state, GROUP_STABLE);
    arena_free(&joined.arena);
    arena_free(&synced.arena);
    return id;
}

static void pending_offsets_wait_for_their_own_transaction(void **state) {
    Kit *kit = *state;
    put(kit, 1, (Offset){kit->topic, 0, 10});
    put(kit, 2, (Offset){kit->topic, 0, 20});
    put(kit, 2, (Offset){kit->topic, 1, 21});
    restart(kit);
    assert_non_null(group_named(&broker, GROUP));
    assert_string_equal(offsets(kit), "");
    settle(kit, 2, false);
    assert_true(offsets_is_pending(kit->log, GROUP, kit->topic, 0));
    assert_false(offsets_is_pending(kit->log, GROUP, kit->topic, 1));
    settle(kit, 1, true);
    assert_string_equal(offsets(kit), " t0=10");
    assert_int_equal(stored_values(kit), 1);
}

static void the_offset_that_was_sent_last_wins(void **state) {
    Kit *kit = *state;
    put(kit, 0, (Offset){kit->topic, 1, 1});
    put(kit, 7, (Offset){kit->topic, 0, 2});
    put(kit, 7, (Offset){kit->topic, 1, 3});
    put(kit, 0, (Offset){kit->topic, 0, 4});
    settle(kit, 7, true);
    assert_string_equal(offsets(kit), " t0=4 t1=3");
}

static void a_dropped_topic_leaves_nothing(void **state) {
    Kit *kit = *state;
    seat_member(kit);
    size_t before = stored_values(kit);
    put(kit, 0, (Offset){kit->topic, 0, 1});
    put(kit, 7, (Offset){kit->topic, 1, 2});
    LogWrite *write = log_begin(kit->log);
    log_drop_topic(write, kit->topic);
    must(kit, commit_synced(kit, write) &&
                  (kit->topic = log_create_topic(kit->log, STR("t"), &(TopicConfig){2}, &kit->err)));
    assert_false(offsets_is_pending(kit->log, GROUP, kit->topic, 1));
    settle(kit, 7, true);
    assert_string_equal(offsets(kit), "");
    assert_true(groups_expire(&broker, GROUP, start) == start + OFFSET_RETENTION);
    assert_int_equal(stored_values(kit), before);
}

static void offsets_outside_a_group_expire_one_by_one(void **state) {
    Kit *kit = *state;
    put(kit, 0, (Offset){kit->topic, 0, 1, .retention = 50});
    put(kit, 0, (Offset){kit->topic, 1, 2, .time = 5});
    restart(kit);
    assert_true(groups_expire(&broker, GROUP, start + 49) == start + 50);
    assert_true(groups_expire(&broker, GROUP, start + 50) == start + 5 + OFFSET_RETENTION);
    assert_string_equal(offsets(kit), " t1=2");
    put(kit, 7, (Offset){kit->topic, 1, 3});
    groups_expire(&broker, GROUP, start + 2 * OFFSET_RETENTION);
    assert_string_equal(offsets(kit), " t1=2");
    settle(kit, 7, false);
    assert_true(groups_expire(&broker, GROUP, start + 2 * OFFSET_RETENTION) == TIME_NEVER);
    assert_null(group_named(&broker, GROUP));
    assert_int_equal(stored_values(kit), 0);
}

static void a_group_keeps_what_it_reads_and_then_for_a_week(void **state) {
    Kit *kit = *state;
    Topic *unread = log_create_topic(kit->log, STR("T"), &(TopicConfig){1}, &kit->err);
    put(kit, 0, (Offset){kit->topic, 0, 1, .time = -2 * OFFSET_RETENTION});
    put(kit, 0, (Offset){unread, 0, 2, .time = -2 * OFFSET_RETENTION});
    Str member = seat_member(kit);
    groups_expire(&broker, GROUP, start);
    assert_string_equal(offsets(kit), " t0=1");
    assert_int_equal(groups_leave(&broker, GROUP, (Claimant){member}), GROUP_OK);
    Timestamp end = group_named(&broker, GROUP)->since + OFFSET_RETENTION;
    restart(kit);
    assert_true(end >= start + OFFSET_RETENTION && groups_expire(&broker, GROUP, end - 1) == end);
    assert_true(groups_expire(&broker, GROUP, end) == TIME_NEVER);
    assert_int_equal(stored_values(kit), 0);
}

static void the_sweep_takes_turns_and_then_has_no_timer(void **state) {
    Kit *kit = *state;
    assert_int_equal(hub.timed.len, 0);
    for (int i = 0; i < 200; i++)
        groups_admit_commit(&broker, arena_printf(&kit->arena, "%.*d", i, 0), (Claimant){.generation = -1}, false);
    assert_int_equal(BUF_COUNT(&hub.timed, Waiter *), 1);
    Waiter *sweeper = BUF_ITEMS(&hub.timed, Waiter *)[0];
    int turns = 0;
    for (; sweeper->due != TIME_NEVER && turns < 100; turns++) sweeper->act(sweeper);
    assert_in_range(turns, 2, 10);
    assert_null(groups_next(&broker, &(Str){0}));
}

static void a_change_that_the_disk_refuses_is_stored_later(void **state) {
    Kit *kit = *state;
    Str member = seat_member(kit);
    simulator_set_faults(kit->simulator, (Faults){.capacity = simulator_bytes_used(kit->simulator)});
    for (int len = 1 << 16; len;) {
        LogWrite *write = log_begin(kit->log);
        log_put(write, STR("filler"), str_of(filler(kit, len)));
        if (!commit_synced(kit, write)) len /= 2;
    }
    assert_int_equal(groups_leave(&broker, GROUP, (Claimant){member}), GROUP_NOT_STORED);
    assert_int_equal(groups_admit_commit(&broker, GROUP, (Claimant){.generation = -1}, false), GROUP_NOT_STORED);
    simulator_set_faults(kit->simulator, (Faults){0});
    assert_true(groups_is_stored(&broker, GROUP));
    restart(kit);
    assert_int_equal(group_named(&broker, GROUP)->members.len, 0);
}

/* These bytes are of version 1, which every later weir must read. */
static void stored_values_open_or_are_refused_by_name(void **state) {
    Kit *kit = *state;
    const struct {
        Str name, value;
        ErrorCode code;
    } cases[] = {
        {STR("offset/\1gt\0\0\0\0\1"), STR("\1\0\0\0\0\x54\1\0")},
        {STR("group/\1g"), STR("\1\3\0\5\10consumer\1p\1m")},
        {STR("group/\1gm"), STR("\1\11\0\0\0\2\2\1\1p\0\1A")},
        {STR("pending-offset/\1gt\0\0\0\0\1\0\0\0\0\0\0\0\7"), STR("\2"), ERR_UNSUPPORTED},
        {STR("offset/\1ht\0\0\0\0\1"), STR("\1\0"), ERR_DAMAGED},
        {STR("group/\1h"), STR("\2"), ERR_UNSUPPORTED},
        {STR("group/\1gn"), STR("\1\0\0"), ERR_DAMAGED},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        LogWrite *write = log_begin(kit->log);
        log_put(write, cases[i].name, cases[i].value);
        must(kit, commit_synced(kit, write));
        close_broker();
        assert_int_equal(open_broker(kit) ? ERR_NONE : kit->err.code, cases[i].code);
        if (i != 2) continue;
        assert_string_equal(offsets(kit), " t1=42");
        assert_int_equal(groups_heartbeat(&broker, GROUP, (Claimant){STR("m"), {0}, 5}), GROUP_OK);
        assert_str(buf_str(&group_named(&broker, GROUP)->leader->assignment), "A");
    }
}

#define BROKER_TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void) {
    const struct CMUnitTest tests[] = {
        BROKER_TEST(pending_offsets_wait_for_their_own_transaction),
        BROKER_TEST(the_offset_that_was_sent_last_wins),
        BROKER_TEST(a_dropped_topic_leaves_nothing),
        BROKER_TEST(offsets_outside_a_group_expire_one_by_one),
        BROKER_TEST(a_group_keeps_what_it_reads_and_then_for_a_week),
        BROKER_TEST(the_sweep_takes_turns_and_then_has_no_timer),
        BROKER_TEST(a_change_that_the_disk_refuses_is_stored_later),
        BROKER_TEST(stored_values_open_or_are_refused_by_name),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

/* log_config_test.c: a topic that gains partitions, and the configs that time its segments and compaction. */
#include "log_kit.h"

static void append_to(Kit *kit, LogWrite *write, uint32_t partition) {
    must(kit, log_append(write, kit->topic, partition, &(LogRecord){.value = STR("v")}, 1, &kit->err));
}

static void a_topic_gains_partitions_under_an_open_write(void **state) {
    Kit *kit = *state;
    create(kit, (TopicConfig){1});
    LogWrite *open = log_begin(kit->log), *late = log_begin(kit->log), *growth = log_begin(kit->log);
    append_to(kit, open, 0);
    log_configure_topic(late, kit->topic, &(TopicConfig){2, .batch_bytes = 7});
    log_configure_topic(growth, kit->topic, &(TopicConfig){3});
    must(kit, log_commit(growth, &kit->err) && log_commit(late, &kit->err));
    append_to(kit, open, 2);
    must(kit, commit_synced(kit, open));
    for (int checkpointed = 0; checkpointed < 2; checkpointed++) {
        if (checkpointed) seal(kit);
        must(kit, open_log(kit));
        assert_int_equal(log_partition_count(kit->log), 3);
        assert_int_equal(topic_config(kit->topic)->batch_bytes, 7);
        for (uint32_t i = 0; i < 3; i++) assert_int_equal(topic_extent(kit->topic, i).synced, i != 1);
    }
    check_finds(kit, "", "");
}

/* In a segment of its own, since the topic's are full after a second. */
static void put(Kit *kit, const char *key, const char *value) {
    kit->now += 2 * MICROS_PER_SECOND;
    must(kit, add_record(kit, (LogRecord){.key = str_of(key), .value = value ? str_of(value) : (Str){0}}));
}

static void compaction_spares_young_records(void **state) {
    Kit *kit = *state;
    create(kit,
           (TopicConfig){1, .compacted = true, .segment_age = MICROS_PER_SECOND, .compaction_lag = MICROS_PER_DAY});
    put(kit, "a", "1");
    put(kit, "a", "2");
    put(kit, "b", "3");
    must(kit, open_log(kit));
    pass(kit, MICROS_PER_DAY / 2);
    assert_string_equal(contents(kit), " 0:a=1 1:a=2 2:b=3");
    pass(kit, MICROS_PER_DAY / 2);
    assert_string_equal(contents(kit), " 1:a=2 2:b=3");
}

static void a_tombstone_lasts_as_long_as_its_topic_says(void **state) {
    Kit *kit = *state;
    create(kit,
           (TopicConfig){1, .compacted = true, .segment_age = MICROS_PER_SECOND, .tombstone_age = 3 * MICROS_PER_DAY});
    put(kit, "a", NULL);
    kit->now += 2 * MICROS_PER_DAY;
    put(kit, "b", NULL);
    kit->now += 2 * MICROS_PER_DAY;
    put(kit, "c", "1");
    must(kit, open_log(kit));
    pass(kit, 0);
    assert_string_equal(contents(kit), " 1:b 2:c=1");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        KIT_TEST(a_topic_gains_partitions_under_an_open_write),
        KIT_TEST(compaction_spares_young_records),
        KIT_TEST(a_tombstone_lasts_as_long_as_its_topic_says),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

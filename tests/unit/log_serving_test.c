/* log_serving_test.c: what a server asks of the log: topics that come and go, and upkeep that says when it is due. */
#include "log/parts.h"
#include "log_kit.h"

enum { SECOND = MICROS_PER_SECOND };

static size_t segment_files(Kit *kit) {
    FileNames names;
    must(kit, kit->disk->list(kit->disk, &kit->arena, FOLDER "/segments", &names, &kit->err));
    return names.count;
}

static void run_at_once(Errand *errand) { errand->run(errand->context); }
static bool is_always_done(Errand *errand UNUSED) { return true; }
static void await_nothing(Errand *errand UNUSED) {}

/* As a server does: calls log_sync when errands have ended, and otherwise sleeps until log_due. Gives how often it
 * woke. */
static int serve_until(Kit *kit, Timestamp until) {
    for (int wakes = 0;; wakes++) {
        for (int turn = 0; turn < 4; turn++) must(kit, log_sync(kit->log, 0, false, &kit->err));
        Timestamp due = log_due(kit->log);
        assert_true(due > kit->now);
        kit->now = MIN(due, until);
        if (due > until) return wakes;
    }
}

static int serve_for(Kit *kit, int64_t seconds) { return serve_until(kit, kit->now + seconds * SECOND); }

static void create_served(Kit *kit, TopicConfig config) {
    static Scheduler at_once = {run_at_once, is_always_done, await_nothing};
    kit->config.scheduler = &at_once;
    create(kit, config);
}

static void a_topic_is_replaced_in_one_commit(void **state) {
    Kit *kit = *state;
    kit->config.bulk_bytes = 100;
    create_served(kit, (TopicConfig){1});
    must(kit, add(kit, filler(kit, 200)) && add(kit, "old"));
    Topic *old = kit->topic;
    LogWrite *write = log_begin(kit->log);
    must_fail(kit, log_add_topic(write, STR("t"), &(TopicConfig){2}, &kit->err), ERR_EXISTS,
              "the topic \"t\" exists already");
    log_drop_topic(write, old);
    log_drop_topic(write, old);
    must(kit, log_add_topic(write, STR("t"), &(TopicConfig){2}, &kit->err));
    assert_false(log_add_topic(write, STR("t"), &(TopicConfig){3}, &kit->err));
    assert_ptr_equal(log_topic(kit->log, STR("t")), old);
    uint64_t number = log_commit(write, &kit->err);
    assert_int_equal(number, log_committed(kit->log));

    Extent extent = topic_extent(old, 0);
    assert_true(extent.start == 2 && extent.synced == 2 && extent.end == 2 && !topic_bytes(old, 0));
    assert_string_equal(contents(kit), "");
    must_fail(kit, add(kit, "lost"), ERR_NO_TABLE, "the topic \"t\" has been dropped");
    assert_int_equal(segment_files(kit), 1);
    serve_for(kit, 2);
    assert_int_equal(segment_files(kit), 0);

    kit->topic = log_topic(kit->log, STR("t"));
    must(kit, add(kit, "new"));
    for (int sealed = 0; sealed < 2; sealed++) {
        must(kit, open_log(kit));
        assert_int_equal(topic_config(kit->topic)->partitions, 2);
        assert_string_equal(contents(kit), " 0:=new");
        seal(kit);
    }
    check_finds(kit, "", "");
}

static void writes_that_were_overtaken_fail_cleanly(void **state) {
    Kit *kit = *state;
    kit->config.bulk_bytes = 100;
    create_served(kit, (TopicConfig){1});
    LogWrite *appends = log_begin(kit->log), *configures = log_begin(kit->log), *adds = log_begin(kit->log),
             *drops = log_begin(kit->log), *first = log_begin(kit->log);
    assert_false(topic_is_claimed(kit->topic));
    must(kit, log_append(appends, kit->topic, 0, &(LogRecord){.value = str_of(filler(kit, 200))}, 1, &kit->err));
    assert_true(topic_is_claimed(kit->topic));
    log_configure_topic(configures, kit->topic, &(TopicConfig){1, .compacted = true});
    log_drop_topic(drops, kit->topic);
    log_drop_topic(first, kit->topic);
    must(kit, log_add_topic(adds, STR("u"), &(TopicConfig){1}, &kit->err));
    must(kit, log_add_topic(first, STR("u"), &(TopicConfig){1}, &kit->err) && commit_synced(kit, first));
    must_fail(kit, log_commit(appends, &kit->err), ERR_NO_TABLE, "the topic \"t\" has been dropped");
    must_fail(kit, log_commit(configures, &kit->err), ERR_NO_TABLE, "the topic \"t\" has been dropped");
    must_fail(kit, log_commit(adds, &kit->err), ERR_EXISTS, "the topic \"u\" exists already");
    must(kit, commit_synced(kit, drops));
    assert_false(topic_is_claimed(kit->topic));
    assert_int_equal(segment_files(kit), 0);
    seal(kit);
    check_finds(kit, "", "");
}

static void topics_and_values_are_listed_by_name(void **state) {
    Kit *kit = *state;
    create(kit, (TopicConfig){1});
    LogWrite *write = log_begin(kit->log);
    const char *names[] = {"z", "a", "ab"};
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        must(kit, log_add_topic(write, str_of(names[i]), &(TopicConfig){1}, &kit->err));
        log_put(write, str_of(names[i]), (Str){"123", i});
    }
    must(kit, commit_synced(kit, write));
    Buf text = {.arena = &kit->arena};
    for (Topic *topic = log_topic_after(kit->log, (Str){0}); topic;
         topic = log_topic_after(kit->log, topic_name(topic)))
        buf_printf(&text, "%.*s ", STR_ARG(topic_name(topic)));
    for (Str name = {0}, value; log_value_after(kit->log, name, &name, &value);)
        buf_printf(&text, "%.*s=%.*s ", STR_ARG(name), STR_ARG(value));
    assert_string_equal(buf_cstr(&text), "a ab t z a=1 ab=12 z= ");
}

static void an_idle_log_wakes_only_for_retention(void **state) {
    Kit *kit = *state;
    create_served(kit, (TopicConfig){1});
    must(kit, log_commit(log_begin(kit->log), &kit->err));
    LogWrite *write = log_begin(kit->log);
    must(kit, log_append(write, kit->topic, 0, &(LogRecord){.value = STR("unsynced")}, 1, &kit->err));
    must(kit, log_commit(write, &kit->err));
    Timestamp arrival = kit->now;
    assert_in_range(serve_for(kit, 100), 0, 1);
    assert_true(log_due(kit->log) == TIME_NEVER);

    write = log_begin(kit->log);
    log_configure_topic(write, kit->topic, &(TopicConfig){1, .retention_age = INT64_C(1000) * SECOND});
    must(kit, log_commit(write, &kit->err));
    assert_in_range(serve_for(kit, 100), 0, 1);
    assert_int_equal(log_due(kit->log), arrival + INT64_C(1000) * SECOND);
    assert_in_range(serve_for(kit, 810), 1, 4);
    assert_int_equal(topic_extent(kit->topic, 0).start, 1);
    assert_in_range(serve_for(kit, 100000), 0, 2);
    assert_true(log_due(kit->log) == TIME_NEVER);
}

static void spared_records_are_kept_up_to_a_limit(void **state) {
    Kit *kit = *state;
    kit->config.spared_bytes = 5000;
    create_served(kit, (TopicConfig){1, .retention_age = 100 * SECOND, .segment_bytes = 1000});
    log_spare(kit->topic, 0, 2);
    for (int i = 0; i < 5; i++) must(kit, add(kit, filler(kit, 1000)));
    serve_for(kit, 1000);
    assert_int_equal(topic_extent(kit->topic, 0).start, 2);
    assert_true(log_due(kit->log) == TIME_NEVER);
    for (int i = 0; i < 5; i++) must(kit, add(kit, filler(kit, 1000)));
    serve_for(kit, 1000);
    assert_int_equal(topic_extent(kit->topic, 0).start, 6);
    assert_in_range(topic_bytes(kit->topic, 0), 4000, 5000);
    log_spare(kit->topic, 0, INT64_MAX);
    serve_for(kit, 1000);
    assert_int_equal(topic_extent(kit->topic, 0).start, 10);
    assert_int_equal(segment_files(kit), 0);
}

static void spared_records_are_not_compacted(void **state) {
    Kit *kit = *state;
    create_served(kit, (TopicConfig){1, .segment_bytes = 1, .compacted = true});
    log_spare(kit->topic, 0, 2);
    for (int i = 0; i < 6; i++) must(kit, add_record(kit, (LogRecord){.key = STR("k"), .value = STR("v")}));
    serve_for(kit, 100);
    assert_string_equal(contents(kit), " 1:k=v 2:k=v 3:k=v 4:k=v 5:k=v");
    log_spare(kit->topic, 0, INT64_MAX);
    serve_for(kit, 100);
    assert_string_equal(contents(kit), " 4:k=v 5:k=v");
    assert_true(log_due(kit->log) == TIME_NEVER);
}

static void a_quiet_log_gives_back_its_memory(void **state) {
    Kit *kit = *state;
    create_served(kit, (TopicConfig){1});
    for (int i = 0; i < 30; i++) must(kit, add(kit, filler(kit, 100000)));
    serve_for(kit, 4);
    assert_in_range(arena_size(&kit->log->held), 3000000, SIZE_MAX);
    serve_for(kit, 2);
    assert_int_equal(arena_size(&kit->log->held) + kit->log->held_before.len, 0);
    assert_in_range(serve_for(kit, 1000), 0, 1);
    assert_int_equal(strlen(contents(kit)), 30 * 100004 + 20);

    for (int i = 0; i < 30; i++) must(kit, add(kit, filler(kit, 100000)));
    for (int i = 0; i < 61; i++) {
        must(kit, add(kit, "never quite quiet"));
        serve_for(kit, 1);
    }
    assert_in_range(arena_size(&kit->log->held), 0, 1 << 20);
}

enum { SMALL_JOURNAL_BYTES = 20000 };

/* Until the journal has just begun a reused file. */
static void keep_busy(Kit *kit) {
    uint64_t last = kit->log->journal.number + 3;
    while (kit->log->journal.number < last) must(kit, add(kit, filler(kit, 1000)));
    must(kit, log_sync(kit->log, 0, false, &kit->err));
    assert_in_range(kit->log->journal.size - kit->log->journal.end, SMALL_JOURNAL_BYTES, SIZE_MAX);
}

static size_t journal_room(Kit *kit) {
    FileNames paths = all_files(kit);
    size_t bytes = 0;
    for (size_t i = 0; i < paths.count; i++)
        if (strstr(paths.items[i], "/journal/")) bytes += file_content(kit, paths.items[i]).len;
    return bytes;
}

static void only_a_busy_log_keeps_journal_files_for_reuse(void **state) {
    Kit *kit = *state;
    kit->config.journal_bytes = SMALL_JOURNAL_BYTES;
    create_served(kit, (TopicConfig){1});
    size_t least = journal_room(kit);
    keep_busy(kit);
    assert_in_range(journal_room(kit), 2 * SMALL_JOURNAL_BYTES, 4 * SMALL_JOURNAL_BYTES);
    serve_for(kit, 6);
    assert_in_range(journal_room(kit), 0, least);
    assert_in_range(serve_for(kit, 1000), 0, 1);

    keep_busy(kit);
    seal(kit);
    assert_in_range(journal_room(kit), 0, least);
    check_finds(kit, "", "");
}

static void a_reused_journal_file_gives_only_its_new_entries(void **state) {
    Kit *kit = *state;
    kit->config.journal_bytes = SMALL_JOURNAL_BYTES;
    create_served(kit, (TopicConfig){1});
    for (int entries = 0; entries < 3; entries++) { /* the clock stands still, so the old ones have the same salt */
        keep_busy(kit);
        for (int i = 0; i < entries; i++) must(kit, add(kit, filler(kit, 1000)));
        const char *before = contents(kit);
        uint64_t committed = log_committed(kit->log);
        must(kit, open_log(kit));
        assert_int_equal(log_committed(kit->log), committed);
        assert_string_equal(contents(kit), before);
        assert_in_range(journal_room(kit), 0, 2 * SMALL_JOURNAL_BYTES - 1);
    }
}

static void damage_in_a_reused_journal_file_is_found(void **state) {
    Kit *kit = *state;
    kit->config.journal_bytes = SMALL_JOURNAL_BYTES;
    create_served(kit, (TopicConfig){1});
    keep_busy(kit);
    must(kit, add(kit, "damaged") && add(kit, "proof"));
    close_log(kit);
    flip(kit, JOURNAL(4), 100);
    assert_false(open_log(kit));
    assert_int_equal(kit->err.code, ERR_DAMAGED);
}

static void a_quiet_log_forgets_stored_indexes(void **state) {
    Kit *kit = *state;
    create_served(kit, (TopicConfig){1, .segment_bytes = 20000});
    for (int i = 0; i < 30; i++) must(kit, add(kit, filler(kit, 3000)));
    serve_for(kit, 100);
    size_t open = simulator_open_files(kit->simulator);
    assert_non_null(contents(kit));
    const Segment *first = segment_of(partition_of(kit->topic, 0), 0);
    assert_true(first->index.len);
    assert_int_equal(serve_for(kit, 100), 1);
    assert_false(first->index.len);
    assert_int_equal(simulator_open_files(kit->simulator), open);
}

static void synced_bulk_commits_without_waiting(void **state) {
    Kit *kit = *state;
    kit->config.bulk_bytes = 100;
    create(kit, (TopicConfig){2, .segment_bytes = 500});
    LogWrite *write = log_begin(kit->log);
    uint64_t syncs = simulator_sync_count(kit->simulator);
    for (uint32_t i = 0; i < 8; i++)
        must(kit, log_append(write, kit->topic, i % 2, &(LogRecord){.value = str_of(filler(kit, 200))}, 1, &kit->err));
    assert_int_equal(simulator_sync_count(kit->simulator), syncs);
    must(kit, log_sync_bulk(write, &kit->err));
    assert_int_equal(simulator_sync_count(kit->simulator), syncs + 5); /* four segments and their folder */
    must(kit, log_commit(write, &kit->err));
    assert_int_equal(simulator_sync_count(kit->simulator), syncs + 5);

    write = log_begin(kit->log);
    must(kit, log_append(write, kit->topic, 0, &(LogRecord){.value = str_of(filler(kit, 200))}, 1, &kit->err));
    simulator_set_faults(kit->simulator, (Faults){.fail_at_sync = 1});
    assert_false(log_sync_bulk(write, &kit->err));
    log_abort(write);
    assert_false(add(kit, "after a failed sync"));
    assert_true(log_due(kit->log) == TIME_NEVER);
}

static void deferred_bulk_waits_for_the_next_sync(void **state) {
    enum { FILES = 64 };
    Kit *kit = *state;
    kit->config.bulk_bytes = 100;
    create_served(kit, (TopicConfig){FILES});
    for (int syncs = 0; syncs < 2; syncs++) {
        for (uint32_t i = 0; i < FILES; i++) {
            assert_false(log_is_congested(kit->log));
            LogWrite *write = log_begin(kit->log);
            log_defer_bulk(write);
            log_append(write, kit->topic, i, &(LogRecord){.value = STR("bulk")}, 1, &kit->err);
            must(kit, log_commit(write, &kit->err));
        }
        assert_true(log_is_congested(kit->log));
        assert_string_equal(contents(kit), " 0:=bulk");
        if (syncs) must(kit, log_sync(kit->log, log_committed(kit->log), true, &kit->err));
        assert_int_equal(log_is_congested(kit->log), !syncs);
        must(kit, open_log(kit));
        assert_int_equal(topic_extent(kit->topic, FILES - 1).end, syncs);
    }
}

static void the_newest_record_is_read_from_memory_alone(void **state) {
    Kit *kit = *state;
    create(kit, (TopicConfig){1});
    for (int i = 0; i < 100; i++) must(kit, add(kit, filler(kit, 100)));
    seal(kit);
    must(kit, open_log(kit));
    size_t open = simulator_open_files(kit->simulator);
    for (int64_t offset = 100; offset < 400; offset++) {
        must(kit, add(kit, "new"));
        Arena arena = {0};
        const char *before = arena_alloc(&arena, 0);
        LogRecords got;
        must(kit, log_read(kit->topic, 0, offset, offset + 1, SIZE_MAX, &arena, &got, &kit->err));
        assert_true(got.count == 1 && got.items->offset == offset);
        assert_in_range(arena.next - before, 1, 400); /* one frame, and no others that were walked over */
        arena_free(&arena);
    }
    assert_int_equal(simulator_open_files(kit->simulator), open);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        KIT_TEST(a_topic_is_replaced_in_one_commit),
        KIT_TEST(writes_that_were_overtaken_fail_cleanly),
        KIT_TEST(topics_and_values_are_listed_by_name),
        KIT_TEST(an_idle_log_wakes_only_for_retention),
        KIT_TEST(spared_records_are_kept_up_to_a_limit),
        KIT_TEST(spared_records_are_not_compacted),
        KIT_TEST(a_quiet_log_gives_back_its_memory),
        KIT_TEST(a_quiet_log_forgets_stored_indexes),
        KIT_TEST(synced_bulk_commits_without_waiting),
        KIT_TEST(the_newest_record_is_read_from_memory_alone),
        KIT_TEST(deferred_bulk_waits_for_the_next_sync),
        KIT_TEST(only_a_busy_log_keeps_journal_files_for_reuse),
        KIT_TEST(a_reused_journal_file_gives_only_its_new_entries),
        KIT_TEST(damage_in_a_reused_journal_file_is_found),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

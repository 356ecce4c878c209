/* log_test.c: the log in plain cases: damage, a full disk, retention, compaction, costs and Kafka's bytes. */
#include "log_kit.h"

/* Damage */

/* Two full segments, the first with an index and the second written as bulk, and a third. */
static void make_sealed_log(Kit *kit) {
    kit->config.journal_bytes = 1024;
    kit->config.bulk_bytes = 2000;
    create(kit, (TopicConfig){1, .segment_bytes = 8200});
    for (int i = 0; i < 8; i++) must(kit, add(kit, filler(kit, 950 + i)));
    must(kit, add(kit, filler(kit, 8200)) && add(kit, "last"));
    seal(kit);
}

static size_t offset_of(Kit *kit, const char *path, const char *text) {
    Str content = file_content(kit, path);
    return (size_t)((const char *)memmem(content.data, content.len, text, strlen(text)) - content.data);
}

static void a_torn_tail_is_cut(void **state) {
    Kit *kit = *state;
    create(kit, (TopicConfig){1});
    must(kit, add(kit, "synced"));
    for (int i = 0; i < 2; i++) { /* a bad entry with a good one after it */
        LogWrite *write = log_begin(kit->log);
        log_append(write, kit->topic, 0, &(LogRecord){.value = i ? STR("whole") : STR("torn")}, 1, &kit->err);
        must(kit, log_commit(write, &kit->err));
    }
    flip(kit, JOURNAL(1), offset_of(kit, JOURNAL(1), "torn"));
    check_finds(kit, "", JOURNAL(1) " ends at offset 280 in a write that a crash tore. The next run cuts it off.\n");
    must(kit, open_log(kit) && add(kit, "anew") && open_log(kit));
    assert_string_equal(contents(kit), " 0:=synced 1:=anew");
    check_finds(kit, "", "");
}

static void a_synced_entry_is_never_cut(void **state) {
    Kit *kit = *state;
    create(kit, (TopicConfig){1});
    must(kit, add(kit, "synced") && add(kit, "proof"));
    flip(kit, JOURNAL(1), offset_of(kit, JOURNAL(1), "synced"));
    uint64_t before = fingerprint(kit);
    must_fail(kit, open_log(kit), ERR_DAMAGED,
              JOURNAL(1) " is damaged at offset 88: commit 2 was synced, and cannot be read");
    assert_int_equal(fingerprint(kit), before);
}

static void an_earlier_journal_file_is_never_cut(void **state) {
    Kit *kit = *state;
    create(kit, (TopicConfig){1});
    must(kit, add(kit, "synced"));
    simulator_set_faults(kit->simulator, (Faults){.fail_at_sync = 4}); /* the checkpoint's first */
    must_fail(kit, log_seal(kit->log, &kit->err), ERR_IO, "cannot sync " SEGMENT(1) ": Input/output error");
    flip(kit, JOURNAL(1), 280); /* the last entry, which only the next file proves */
    must_fail(kit, open_log(kit), ERR_DAMAGED,
              JOURNAL(1) " is damaged at offset 280: commit 3 was synced, and cannot be read");
    flip(kit, JOURNAL(1), 280);
    must(kit, kit->disk->rename(kit->disk, JOURNAL(2), JOURNAL(3), false, &kit->err));
    must_fail(kit, open_log(kit), ERR_DAMAGED, JOURNAL(2) " is missing");
}

static void assert_names_place(const char *message, const char *path, size_t at) {
    const char *offset = strstr(message, " at offset ");
    if (!str_starts_with(str_of(message), str_of(path)) || !offset || strtoul(offset + 11, NULL, 10) > at)
        fail_msg("byte %zu of %s: \"%s\"", at, path, message);
}

static void flip_and_find(Kit *kit, const char *path, size_t at, const char *records) {
    enum { JOURNAL_HEADER_BYTES = 48 };
    flip(kit, path, at);
    must(kit, check(kit));
    if (strstr(path, ".journal") && at >= JOURNAL_HEADER_BYTES) { /* its zeros, which a crash could have left so */
        assert_names_place(buf_cstr(&kit->remarks), path, at);
        must(kit, open_log(kit));
        assert_string_equal(contents(kit), records);
        close_log(kit);
        return;
    }
    assert_names_place(buf_cstr(&kit->faults), path, at);
    const char *read = open_log(kit) ? contents(kit) : NULL;
    if (strstr(path, ".index")) {
        assert_true(read && strcmp(read, records) == 0);
    } else {
        assert_null(read);
        assert_int_equal(kit->err.code, ERR_DAMAGED);
        assert_names_place(kit->err.message, path, at);
    }
    close_log(kit);
    flip(kit, path, at);
}

static void any_flipped_byte_is_reported(void **state) {
    Kit *kit = *state;
    make_sealed_log(kit);
    must(kit, open_log(kit));
    const char *records = contents(kit);
    close_log(kit);
    uint64_t before = fingerprint(kit);
    FileNames paths = all_files(kit);
    assert_int_equal(paths.count, 8); /* lock, checkpoint, journal, three segments and two indexes */
    for (size_t i = 0; i < paths.count; i++) {
        Str content = file_content(kit, paths.items[i]);
        ArenaMark mark = arena_mark(&kit->arena);
        for (size_t at = 0; at < content.len; at++, arena_rewind(&kit->arena, mark)) {
            if (at % 97 && str_starts_with(str_from(content, at), STR("00000000"))) continue; /* most of the filler */
            flip_and_find(kit, paths.items[i], at, records);
            assert_int_equal(fingerprint(kit), before);
        }
    }
}

static void a_missing_file_is_named(void **state) {
    Kit *kit = *state;
    make_sealed_log(kit);
    const char *paths[] = {FOLDER "/checkpoint", all_files(kit).items[2], SEGMENT(1), SEGMENT(3)};
    for (size_t i = 0; i < COUNT_OF(paths); i++) {
        const char *message = arena_printf(&kit->arena, "%s is missing", paths[i]).data;
        must(kit, kit->disk->rename(kit->disk, paths[i], "/aside", false, &kit->err));
        uint64_t before = fingerprint(kit);
        must_fail(kit, open_log(kit), ERR_DAMAGED, message);
        must(kit, check(kit));
        assert_str(buf_str(&kit->faults), arena_printf(&kit->arena, "%s\n", message).data);
        assert_int_equal(fingerprint(kit), before);
        must(kit, kit->disk->rename(kit->disk, "/aside", paths[i], false, &kit->err));
    }
}

static void a_short_segment_is_damage(void **state) {
    Kit *kit = *state;
    make_sealed_log(kit);
    DiskFile *file = kit->disk->open(kit->disk, SEGMENT(3), DISK_UPDATE, &kit->err);
    must(kit, disk_truncate(file, 16, &kit->err));
    disk_close(file);
    check_finds(kit, SEGMENT(3) " is damaged at offset 16: the file ends too soon\n", "");
}

static void a_later_version_is_refused(void **state) {
    Kit *kit = *state;
    make_sealed_log(kit);
    const char *paths[] = {FOLDER "/checkpoint", all_files(kit).items[2], SEGMENT(1)};
    for (size_t i = 0; i < COUNT_OF(paths); i++) {
        Str content = file_content(kit, paths[i]);
        FileKind later = {.version = 2};
        memcpy(later.magic, content.data, 8);
        Buf header = {.arena = &kit->arena};
        put_file_header(&header, &later);
        overwrite(kit, paths[i], 0, buf_str(&header));
        must_fail(
            kit, open_log(kit) && contents(kit), ERR_UNSUPPORTED,
            arena_printf(&kit->arena, "%s has format version 2, and this weir reads up to version 1", paths[i]).data);
        overwrite(kit, paths[i], 0, content);
    }
}

static void an_index_is_rebuilt(void **state) {
    Kit *kit = *state;
    make_sealed_log(kit);
    Str first = file_content(kit, INDEX(1)), second = file_content(kit, INDEX(2));
    flip(kit, INDEX(1), 20);
    must(kit, kit->disk->remove(kit->disk, INDEX(2), &kit->err));
    check_finds(kit, INDEX(1) " is damaged at offset 16: the checksum of what follows is wrong\n",
                "An index holds no data, so it is safe to remove that file.\n");
    must(kit, open_log(kit) && contents(kit));
    pass(kit, 0);
    assert_true(str_equal(file_content(kit, INDEX(1)), first) && str_equal(file_content(kit, INDEX(2)), second));
}

static void a_folder_has_one_user(void **state) {
    Kit *kit = *state;
    must_fail(kit, check(kit), ERR_USAGE, "/log is not a folder that weir has stored anything in");
    must(kit, open_log(kit));
    must_fail(kit, log_open(&kit->config, &kit->err), ERR_BUSY, "another weir is using /log");
    must_fail(kit, check(kit), ERR_BUSY, "another weir is using /log");
    must(kit, open_log(kit));
}

static void bad_topics_are_refused(void **state) {
    Kit *kit = *state;
    create(kit, (TopicConfig){1});
    must_fail(kit, log_create_topic(kit->log, STR("t"), &(TopicConfig){1}, &kit->err), ERR_EXISTS,
              "the topic \"t\" exists already");
    must_fail(kit, log_create_topic(kit->log, STR("u"), &(TopicConfig){100001}, &kit->err), ERR_LIMIT,
              "a topic has from 1 to 100000 partitions");
}

static void a_failed_sync_stops_writing(void **state) {
    Kit *kit = *state;
    create(kit, (TopicConfig){1});
    must(kit, add(kit, "safe"));
    simulator_set_faults(kit->simulator, (Faults){.fail_at_sync = 1});
    for (int i = 0; i < 2; i++)
        must_fail(kit, add(kit, "unsafe"), ERR_IO, "cannot sync " JOURNAL(1) ": Input/output error");
    assert_int_equal(topic_extent(kit->topic, 0).synced, 1);
    assert_string_equal(contents(kit), " 0:=safe 1:=unsafe");
}

/* Room */

static void fill_disk(Kit *kit) {
    simulator_set_faults(kit->simulator, (Faults){.capacity = simulator_bytes_used(kit->simulator)});
    while (add(kit, "more")) {
    }
    assert_int_equal(kit->err.code, ERR_FULL);
}

static void retention_frees_a_full_disk(void **state) {
    enum { PARTITIONS = 200 }; /* more than the journal's spare room has commits for */
    Kit *kit = *state;
    kit->config.journal_bytes = 2048;
    create(kit, (TopicConfig){PARTITIONS, .retention_age = MICROS_PER_DAY});
    LogWrite *write = log_begin(kit->log);
    for (uint32_t i = 0; i < PARTITIONS; i++)
        log_append(write, kit->topic, i, &(LogRecord){.value = str_of(filler(kit, 1000))}, 1, &kit->err);
    must(kit, commit_synced(kit, write));
    pass(kit, 0);
    fill_disk(kit);
    for (int i = 0; i < 100; i++) { /* values must not use the spare room up */
        log_put(write = log_begin(kit->log), STR("name"), STR("value"));
        commit_synced(kit, write);
    }
    must_fail(kit, add(kit, "refused"), ERR_FULL, "cannot write to " JOURNAL(2) ": No space left on device");
    must(kit, open_log(kit) && contents(kit));
    pass(kit, MICROS_PER_DAY);
    assert_in_range(simulator_bytes_used(kit->simulator), 1, 8000);
    must(kit, add(kit, "room"));
}

static void a_new_journal_file_has_spare_room(void **state) {
    Kit *kit = *state;
    kit->config.journal_bytes = 2048;
    create(kit, (TopicConfig){1, .retention_age = MICROS_PER_DAY});
    must(kit, add(kit, filler(kit, 9000)));
    pass(kit, 0);
    LogWrite *write = log_begin(kit->log);
    log_put(write, STR("name"), str_of(filler(kit, 2048))); /* a checkpoint is now due */
    must(kit, log_commit(write, &kit->err));
    simulator_set_faults(kit->simulator, (Faults){.capacity = simulator_bytes_used(kit->simulator) + 50});
    pass(kit, 0);
    pass(kit, MICROS_PER_DAY);
    assert_string_equal(contents(kit), "");
    must(kit, add(kit, "room"));
}

static void retention_by_size_keeps_that_much(void **state) {
    Kit *kit = *state;
    create(kit, (TopicConfig){1, .retention_bytes = 40000});
    for (int i = 0; i < 200; i++) must(kit, add(kit, filler(kit, 900)));
    pass(kit, 0);
    assert_in_range(200 - topic_extent(kit->topic, 0).start, 39, 50);
    assert_in_range(simulator_bytes_used(kit->simulator), 40000, 50000 + (17 << 10));
}

static void idle_watermarks_do_not_pile_up(void **state) {
    Kit *kit = *state;
    kit->config.journal_bytes = 2048;
    create(kit, (TopicConfig){1, .segment_bytes = 1000});
    for (Timestamp time = 1; time <= 2000; time++) {
        LogWrite *write = log_begin(kit->log);
        log_set_watermark(write, kit->topic, 0, time);
        must(kit, commit_synced(kit, write));
    }
    pass(kit, 0);
    assert_in_range(simulator_bytes_used(kit->simulator), 1, 8000);
    must(kit, open_log(kit));
    assert_int_equal(topic_extent(kit->topic, 0).watermark, 2000);
}

static void aborted_bulk_leaves_no_file(void **state) {
    Kit *kit = *state;
    kit->config.bulk_bytes = 500;
    create(kit, (TopicConfig){1});
    must(kit, add(kit, "only in the journal"));
    LogWrite *write = log_begin(kit->log);
    must(kit, log_append(write, kit->topic, 0, &(LogRecord){.value = str_of(filler(kit, 500))}, 1, &kit->err));
    log_abort(write);
    log_trim(write = log_begin(kit->log), kit->topic, 0, 1);
    must(kit, commit_synced(kit, write));
    seal(kit);
    check_finds(kit, "", "");
}

/* Compaction */

static bool add_batch(Kit *kit, Str batch) {
    LogWrite *write = log_begin(kit->log);
    log_append_batch(write, kit->topic, 0, batch, &kit->err);
    return commit_synced(kit, write);
}

static void compaction_keeps_what_readers_need(void **state) {
    Kit *kit = *state;
    create(kit, (TopicConfig){1, .segment_bytes = 1, .compacted = true});
    LogRecord records[] = {
        {.key = STR("a"), STR("1")}, {.key = STR("b"), STR("1"), STR("\2\2h\2v")}, {.key = STR("c"), STR("1")},
        {.value = STR("keyless")},   {.key = STR("a"), STR("2"), STR("\2\2h\2v")}, {.key = STR("c")}};
    LogWrite *write = log_begin(kit->log);
    log_append(write, kit->topic, 0, records, COUNT_OF(records), &kit->err);
    must(kit, commit_synced(kit, write));
    Buf batch = {.arena = &kit->arena}, marker = {.arena = &kit->arena};
    put_record_batch(&batch, (Producer){7}, BATCH_TRANSACTIONAL,
                     (LogRecord[]){{.key = STR("b"), STR("2")}, {.key = STR("b"), STR("3")}}, 2);
    put_transaction_marker(&marker, (Producer){7}, true, 0);
    must(kit, add_batch(kit, buf_str(&batch)) && add_batch(kit, buf_str(&marker)) && add(kit, "last"));
    pass(kit, MICROS_PER_DAY / 24 * 23);
    assert_string_equal(contents(kit), " 3:=keyless 4:a=2[\\x02\\x02h\\x02v] 5:c 7:b=3 9:=last");

    kit->now += MICROS_PER_DAY / 24;
    LogRecord later[] = {{.key = STR("b"), str_of(filler(kit, 1000))}, {.key = STR("b"), STR("4")}};
    log_append(write = log_begin(kit->log), kit->topic, 0, later, COUNT_OF(later), &kit->err);
    must(kit, commit_synced(kit, write) && add(kit, "last"));
    pass(kit, 0);
    must(kit, open_log(kit));
    assert_string_equal(contents(kit), " 3:=keyless 4:a=2[\\x02\\x02h\\x02v] 9:=last 11:b=4 12:=last");
    check_finds(kit, "", "");
}

static void a_damaged_partition_is_not_compacted(void **state) {
    Kit *kit = *state;
    create(kit, (TopicConfig){1, .segment_bytes = 1, .compacted = true});
    must(kit, add(kit, "first") && add(kit, "second"));
    seal(kit);
    flip(kit, SEGMENT(1), offset_of(kit, SEGMENT(1), "first"));
    uint64_t before = fingerprint(kit);
    must(kit, open_log(kit));
    bool ok = true;
    for (int turn = 0; ok && turn < 100; turn++) ok = log_sync(kit->log, 0, false, &kit->err);
    must_fail(kit, ok, ERR_DAMAGED, SEGMENT(1) " is damaged at offset 16: a batch's checksum is wrong");
    pass(kit, 0);
    assert_int_equal(fingerprint(kit), before);
    must(kit, add(kit, "writing goes on"));
}

/* Costs */

static LogWrite *append_to_each(Kit *kit, uint32_t partitions, const char *value) {
    LogWrite *write = log_begin(kit->log);
    for (uint32_t i = 0; i < partitions; i++)
        must(kit, log_append(write, kit->topic, i, &(LogRecord){.value = str_of(value)}, 1, &kit->err));
    return write;
}

static void one_sync_covers_every_partition(void **state) {
    Kit *kit = *state;
    create(kit, (TopicConfig){1000});
    for (uint32_t partitions = 1; partitions <= 1000; partitions *= 10) {
        uint64_t before = simulator_sync_count(kit->simulator);
        must(kit, commit_synced(kit, append_to_each(kit, partitions, "small")));
        assert_int_equal(simulator_sync_count(kit->simulator) - before, 1);
    }
    simulator_crash(kit->simulator);
    close_log(kit);
    simulator_restart(kit->simulator, CRASH_POWER);
    must(kit, open_log(kit));
    assert_int_equal(topic_extent(kit->topic, 999).synced, 1);
}

static void descriptors_are_bounded(void **state) {
    enum { PARTITIONS = 300 };
    Kit *kit = *state;
    kit->config.bulk_bytes = 1;
    create(kit, (TopicConfig){PARTITIONS});
    LogWrite *write = append_to_each(kit, PARTITIONS, "bulk");
    assert_in_range(simulator_open_files(kit->simulator), 2, 2 + 64);
    must(kit, commit_synced(kit, write));
    simulator_crash(kit->simulator);
    close_log(kit);
    simulator_restart(kit->simulator, CRASH_POWER);
    must(kit, open_log(kit));
    for (uint32_t i = 0; i < PARTITIONS; i++) {
        LogRecords records;
        must(kit, log_read(kit->topic, i, 0, 1, 1, &kit->arena, &records, &kit->err));
        assert_str(records.items[0].value, "bulk");
    }
    assert_int_equal(simulator_open_files(kit->simulator), 2 + 64);
}

static Disk plain_disk;
static uint64_t bytes_moved;

static bool counted_read(DiskFile *file, uint64_t at, void *into, size_t len, Error *err) {
    bytes_moved += len;
    return plain_disk.read(file, at, into, len, err);
}

static bool counted_write(DiskFile *file, uint64_t at, const Str parts[], size_t count, Error *err) {
    for (size_t i = 0; i < count; i++) bytes_moved += parts[i].len;
    return plain_disk.write(file, at, parts, count, err);
}

/* Each commit adds a key and a value, so compaction and checkpoints have ever more to keep. */
static uint64_t bytes_to_write(Kit *kit, int from, int until) {
    bytes_moved = 0;
    for (int i = from; i < until; i++, kit->now += MICROS_PER_SECOND / 100) {
        Str key = arena_printf(&kit->arena, "%d", i);
        LogWrite *write = log_begin(kit->log);
        log_append(write, kit->topic, 0, &(LogRecord){.time = i, key, key}, 1, &kit->err);
        log_put(write, key, key);
        must(kit, commit_synced(kit, write));
    }
    return bytes_moved;
}

static void cost_follows_the_work(void **state) {
    enum { FEW = 2000, MANY = 8 * FEW };
    Kit *kit = *state;
    plain_disk = *kit->disk;
    kit->disk->read = counted_read;
    kit->disk->write = counted_write;
    kit->config.journal_bytes = 4096;
    create(kit, (TopicConfig){1, .segment_bytes = 16 << 10, .compacted = true});
    uint64_t few = bytes_to_write(kit, 0, FEW);
    assert_in_range(few + bytes_to_write(kit, FEW, MANY), few, few * MANY / FEW * 3 / 2);

    seal(kit);
    must(kit, open_log(kit));
    bytes_moved = 0;
    int64_t offset;
    LogRecords records;
    must(kit, log_find_time(kit->topic, 0, MANY / 2, &offset, &kit->err) &&
                  log_read(kit->topic, 0, offset, MANY, 1, &kit->arena, &records, &kit->err));
    assert_str(records.items[0].key, "8000");
    assert_in_range(bytes_moved, 1, 100 << 10);
}

/* Kafka's bytes, as kafka-python 3.0.13 makes them */

static Str from_hex(Kit *kit, const char *hex) {
    Buf bytes = {.arena = &kit->arena};
    for (; *hex; hex += 2) buf_putc(&bytes, (char)strtol((char[]){hex[0], hex[1], 0}, NULL, 16));
    return buf_str(&bytes);
}

static const int64_t new_year = 1767225600000;
static const char plain_batch[] =
    "0000000000000000000000680000000002deef3cc80000000000020000019b76daa8000000019b76df3be0ffffffffffffffffffffffffffff"
    "000000033e0000000c63617264203106323530040a747261636506616263086e6f6e65010e00cf0f020100001c00c0cf24040c636172642031"
    "0100";
static const char transaction_batch[] =
    "00000000000000000000003a00000000023fe6838b0010000000000000019b76daa8000000019b76daa8000000000000000007000300000028"
    "0000000110000000026b027600";
static const char commit_marker[] =
    "0000000000000000000000420000000002a25afc900030000000000000019b76daa8000000019b76daa80000000000000000070003ffffffff"
    "000000012000000008000000010c00000000000000";
static const char abort_marker[] =
    "000000000000000000000042000000000256642ad80030000000000000019b76daa8000000019b76daa80000000000000000070003ffffffff"
    "000000012000000008000000000c00000000000000";

static void batches_are_written_as_kafka_does(void **state) {
    Kit *kit = *state;
    LogRecord records[] = {{0, new_year, STR("card 1"), STR("250"), STR("\4\12trace\6abc\10none\1")},
                           {0, new_year - 1000, .value = STR("")},
                           {0, new_year + 300000, STR("card 1")}};
    Producer producer = {7, 3, 40};
    Buf ours = {.arena = &kit->arena};
    put_record_batch(&ours, NO_PRODUCER, 0, records, COUNT_OF(records));
    put_record_batch(&ours, producer, BATCH_TRANSACTIONAL, &(LogRecord){0, new_year, STR("k"), STR("v")}, 1);
    put_transaction_marker(&ours, producer, true, new_year);
    put_transaction_marker(&ours, producer, false, new_year);
    Str theirs = from_hex(
        kit, arena_printf(&kit->arena, "%s%s%s%s", plain_batch, transaction_batch, commit_marker, abort_marker).data);
    assert_int_equal(ours.len, theirs.len);
    assert_memory_equal(ours.data, theirs.data, theirs.len);
}

static void kafkas_batches_are_read(void **state) {
    Kit *kit = *state;
    create(kit, (TopicConfig){1});
    must(kit, add_batch(kit, from_hex(kit, transaction_batch)) && add_batch(kit, from_hex(kit, commit_marker)) &&
                  add_batch(kit, from_hex(kit, plain_batch)));
    assert_string_equal(contents(kit), " 0:k=v 2:card 1=250[\\x04\\ntrace\\x06abc\\x08none\\x01] 3:= 4:card 1");
    int64_t offset;
    must(kit, log_find_time(kit->topic, 0, new_year + 300000, &offset, &kit->err));
    assert_int_equal(offset, 4);
    Frames frames;
    must(kit, log_read_frames(kit->topic, 0, 0, 1, 1, &kit->arena, &frames, &kit->err));
    assert_true(str_equal(frames.items[0].batch, from_hex(kit, transaction_batch)));
    Producer producer = record_batch_header(frames.items[0].batch).producer;
    assert_true(producer.id == 7 && producer.epoch == 3 && producer.sequence == 40);
}

static void bad_batches_are_refused(void **state) {
    static const struct {
        size_t at;
        char byte;
        const char *message;
    } cases[] = {{11, 0x69, "a batch's length is wrong"},
                 {16, 1, "a batch is not of version 2"},
                 {17, 0, "a batch's checksum is wrong"},
                 {22, 1, "a batch cannot be unpacked: its gzip data is corrupt: incorrect header check"},
                 {22, 8, "a batch has attributes that are not supported"},
                 {22, BATCH_CONTROL, "a batch has attributes that are not supported"},
                 {26, 1, "a record's offset is out of order"},
                 {26, 3, "a batch skips offsets"},
                 {60, 2, "a batch's count of records is wrong"},
                 {65, 0x7e, "a record is malformed"}};
    enum { CRC_AT = 17, CHECKED_AT = 21 };
    Kit *kit = *state;
    create(kit, (TopicConfig){1});
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        Str batch = from_hex(kit, plain_batch);
        char *bytes = (char *)batch.data;
        bytes[cases[i].at] = cases[i].byte;
        uint32_t crc = __builtin_bswap32(crc32c(0, str_from(batch, CHECKED_AT)));
        if (cases[i].at >= CHECKED_AT) memcpy(bytes + CRC_AT, &crc, sizeof crc);
        must_fail(kit, add_batch(kit, batch), ERR_DATA, cases[i].message);
    }
    must_fail(kit, add_batch(kit, STR("short")), ERR_DATA, "a batch is too short");
    must_fail(kit, add_record(kit, (LogRecord){.headers = STR("\2\2h")}), ERR_DATA, "a record's headers are malformed");
    Str least_count = STR("\377\377\377\377\377\377\377\377\377\1\0\0");
    must_fail(kit, add_record(kit, (LogRecord){.headers = least_count}), ERR_DATA, "a record's headers are malformed");
    must(kit, add(kit, "good"));
    assert_string_equal(contents(kit), " 0:=good");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        KIT_TEST(a_torn_tail_is_cut),
        KIT_TEST(a_synced_entry_is_never_cut),
        KIT_TEST(an_earlier_journal_file_is_never_cut),
        KIT_TEST(any_flipped_byte_is_reported),
        KIT_TEST(a_missing_file_is_named),
        KIT_TEST(a_short_segment_is_damage),
        KIT_TEST(a_later_version_is_refused),
        KIT_TEST(an_index_is_rebuilt),
        KIT_TEST(a_folder_has_one_user),
        KIT_TEST(bad_topics_are_refused),
        KIT_TEST(a_failed_sync_stops_writing),
        KIT_TEST(retention_frees_a_full_disk),
        KIT_TEST(a_new_journal_file_has_spare_room),
        KIT_TEST(retention_by_size_keeps_that_much),
        KIT_TEST(idle_watermarks_do_not_pile_up),
        KIT_TEST(aborted_bulk_leaves_no_file),
        KIT_TEST(compaction_keeps_what_readers_need),
        KIT_TEST(a_damaged_partition_is_not_compacted),
        KIT_TEST(one_sync_covers_every_partition),
        KIT_TEST(descriptors_are_bounded),
        KIT_TEST(cost_follows_the_work),
        KIT_TEST(batches_are_written_as_kafka_does),
        KIT_TEST(kafkas_batches_are_read),
        KIT_TEST(bad_batches_are_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

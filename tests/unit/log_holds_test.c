/* log_holds_test.c: random transactions over several topics, through checkpoints, power cuts and dropped topics. How
 * far each partition may be read is compared with a model that keeps every transaction and works it out from nothing.
 */
#include "log/holds.h"
#include "log/producers.h"
#include "log_kit.h"

enum { TOPICS = 2, PARTITIONS = 2, PLACES = TOPICS * PARTITIONS, PRODUCERS = 3, STEPS = 150, SEEDS = 60 };

typedef struct {
    enum { OPEN, COMMITTED, ABORTED } state;
    int64_t first[PLACES], end[PLACES]; /* `end` is 0 where it has no record */
} Transaction;

typedef struct {
    Transaction all[STEPS];
    size_t count;
    size_t open[PRODUCERS]; /* one more than an index, or 0 */
    int64_t ends[PLACES];
} History;

typedef struct {
    Kit *kit;
    uint64_t seed;
    History now;
} Trial;

static uint64_t below(Trial *trial, uint64_t bound) { return random_below(&trial->seed, bound); }
static Str name_of(size_t place) { return (Str){&"tu"[place / PARTITIONS], 1}; }
static Place place_of(const Kit *kit, size_t place) {
    return (Place){log_topic(kit->log, name_of(place)), place % PARTITIONS};
}

static bool is_held(const Transaction *transaction, const int64_t ends[]) {
    bool held = transaction->state == OPEN;
    for (size_t p = 0; p < PLACES; p++) held |= transaction->state == COMMITTED && transaction->end[p] > ends[p];
    return held;
}

static void find_whole_ends(const History *history, int64_t ends[]) {
    memcpy(ends, history->ends, sizeof history->ends);
    for (bool moved = true; moved;) {
        moved = false;
        for (const Transaction *each = history->all; each < history->all + history->count; each++)
            for (size_t p = 0; p < PLACES; p++) {
                if (!each->end[p] || each->first[p] >= ends[p] || !is_held(each, ends)) continue;
                ends[p] = each->first[p];
                moved = true;
            }
    }
}

static void note_record(History *history, Transaction *transaction, size_t place) {
    if (!transaction->end[place]) transaction->first[place] = history->ends[place];
    transaction->end[place] = ++history->ends[place];
}

static void produce(Trial *trial, LogWrite *write) {
    History *history = &trial->now;
    size_t producer = below(trial, PRODUCERS), p = below(trial, PLACES);
    if (!history->open[producer]) history->open[producer] = ++history->count;
    note_record(history, &history->all[history->open[producer] - 1], p);
    Buf batch = {.arena = &trial->kit->arena};
    put_record_batch(&batch, (Producer){(int64_t)producer}, BATCH_TRANSACTIONAL, &(LogRecord){0}, 1);
    Place place = place_of(trial->kit, p);
    must(trial->kit, log_append_batch(write, place.topic, place.partition, buf_str(&batch), &trial->kit->err));
}

static void end(Trial *trial, LogWrite *write) {
    History *history = &trial->now;
    size_t producer = below(trial, PRODUCERS);
    bool commits = below(trial, 4);
    must(trial->kit,
         log_end_transaction(trial->kit->log, write, (Producer){(int64_t)producer}, commits, &trial->kit->err));
    if (!history->open[producer]) return;
    Transaction *transaction = &history->all[history->open[producer] - 1];
    history->open[producer] = 0;
    transaction->state = commits ? COMMITTED : ABORTED;
    for (size_t p = 0; p < PLACES; p++) history->ends[p] += transaction->end[p] > 0;
}

static void insert(Trial *trial, LogWrite *write) {
    Transaction *transaction = &trial->now.all[trial->now.count++];
    transaction->state = COMMITTED;
    Place places[PLACES];
    size_t count = 0;
    for (size_t p = 0; p < PLACES; p++) {
        if (below(trial, 3)) continue;
        note_record(&trial->now, transaction, p);
        Place place = places[count++] = place_of(trial->kit, p);
        must(trial->kit, log_append(write, place.topic, place.partition, &(LogRecord){0}, 1, &trial->kit->err));
    }
    log_tie(write, places, count);
}

static void commit_something(Trial *trial) {
    LogWrite *write = log_begin(trial->kit->log);
    uint64_t pick = below(trial, 10);
    (pick < 5 ? produce : pick < 9 ? end : insert)(trial, write);
    must(trial->kit, log_commit(write, &trial->kit->err));
}

static void sync_all(Trial *trial) {
    Kit *kit = trial->kit;
    must(kit, log_sync(kit->log, log_committed(kit->log), true, &kit->err));
}

static void restart(Trial *trial) {
    Kit *kit = trial->kit;
    sync_all(trial);
    if (below(trial, 2)) must(kit, log_seal(kit->log, &kit->err));
    simulator_crash(kit->simulator);
    close_log(kit);
    simulator_restart(kit->simulator, CRASH_POWER);
    must(kit, open_log(kit));
}

static void begin_anew(Kit *kit) {
    for (size_t p = 0; p < PLACES; p += PARTITIONS) {
        LogWrite *write = log_begin(kit->log);
        if (log_topic(kit->log, name_of(p))) log_drop_topic(write, log_topic(kit->log, name_of(p)));
        must(kit, log_add_topic(write, name_of(p), &(TopicConfig){PARTITIONS}, &kit->err) && commit_synced(kit, write));
    }
}

static void a_transaction_is_held_whole_and_no_longer_than_it_must_be(void **state) {
    Kit *kit = *state;
    kit->config.journal_bytes = 4000;
    must(kit, open_log(kit));
    size_t handed_on = 0;
    for (uint64_t seed = 1; seed <= SEEDS; seed++) {
        static Trial trial;
        trial = (Trial){kit, hash_mix(seed)};
        begin_anew(kit); /* with the last trial's transactions still open */
        int64_t before[PLACES] = {0}, ends[PLACES];
        for (size_t step = 0; step < STEPS; step++) {
            uint64_t pick = below(&trial, 40);
            (pick == 0 ? restart : pick < 4 ? sync_all : commit_something)(&trial);
            find_whole_ends(&trial.now, ends);
            for (size_t p = 0; p < PLACES; p++) {
                Place place = place_of(kit, p);
                assert_int_equal(topic_whole_end(place.topic, place.partition), ends[p]);
                assert_in_range(ends[p], before[p], INT64_MAX);
                handed_on += ends[p] < topic_stable_end(place.topic, place.partition);
                before[p] = ends[p];
            }
        }
        arena_reset(&kit->arena);
    }
    assert_in_range(handed_on, 1000, SIZE_MAX);
}

static void write_key(Kit *kit, Topic *topic, int64_t producer, const char *value) {
    Buf batch = {.arena = &kit->arena};
    put_record_batch(&batch, (Producer){producer}, BATCH_TRANSACTIONAL, &(LogRecord){.key = STR("k"), str_of(value)},
                     1);
    LogWrite *write = log_begin(kit->log);
    must(kit, log_append_batch(write, topic, 0, buf_str(&batch), &kit->err) && commit_synced(kit, write));
}

static void end_transaction(Kit *kit, int64_t producer, bool commits) {
    LogWrite *write = log_begin(kit->log);
    must(kit,
         log_end_transaction(kit->log, write, (Producer){producer}, commits, &kit->err) && commit_synced(kit, write));
}

static void a_marker_releases_consumers_only_once_it_is_synced(void **state) {
    Kit *kit = *state;
    create(kit, (TopicConfig){1});
    must(kit, add(kit, "plain"));
    write_key(kit, kit->topic, 7, "x");
    LogWrite *write = log_begin(kit->log);
    must(kit, log_end_transaction(kit->log, write, (Producer){7}, true, &kit->err) && log_commit(write, &kit->err));
    assert_int_equal(topic_whole_end(kit->topic, 0), 3);
    assert_int_equal(topic_stable_end(kit->topic, 0), 1);
    must(kit, log_sync(kit->log, log_committed(kit->log), true, &kit->err));
    assert_int_equal(topic_stable_end(kit->topic, 0), 3);
}

static void a_checkpoint_forgets_idle_producers_but_not_open_ones(void **state) {
    Kit *kit = *state;
    create(kit, (TopicConfig){1});
    write_key(kit, kit->topic, 1, "x");
    write_key(kit, kit->topic, 2, "x");
    end_transaction(kit, 1, false);
    kit->now += PRODUCER_IDLE_MICROS;
    seal(kit);
    must(kit, open_log(kit));
    assert_int_equal(topic_producer_after(kit->topic, 0, -1)->id, 2);
    assert_string_equal(contents(kit), " 1:k=x");
}

static void compaction_keeps_a_key_whose_next_value_is_held(void **state) {
    Kit *kit = *state;
    create(kit, (TopicConfig){1, .segment_bytes = 1, .compacted = true});
    Topic *other = log_create_topic(kit->log, STR("u"), &(TopicConfig){1}, &kit->err);
    must(kit, add_record(kit, (LogRecord){.key = STR("k"), STR("old")}));
    write_key(kit, other, 1, "open");
    write_key(kit, other, 2, "behind");
    write_key(kit, kit->topic, 2, "new");
    end_transaction(kit, 2, true);
    must(kit, add(kit, "last"));
    pass(kit, MICROS_PER_DAY);
    assert_string_equal(contents(kit), " 0:k=old 1:k=new 3:=last");
    end_transaction(kit, 1, false);
    pass(kit, MICROS_PER_DAY);
    assert_string_equal(contents(kit), " 1:k=new 3:=last");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        KIT_TEST(a_transaction_is_held_whole_and_no_longer_than_it_must_be),
        KIT_TEST(a_marker_releases_consumers_only_once_it_is_synced),
        KIT_TEST(a_checkpoint_forgets_idle_producers_but_not_open_ones),
        KIT_TEST(compaction_keeps_a_key_whose_next_value_is_held),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

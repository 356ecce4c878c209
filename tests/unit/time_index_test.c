/* time_index_test.c: a time index stays small, and true, however many spans it is given. */
#include "log_kit.h"

#include "base/hash.h"
#include "engine/times/time_index.h"

enum { TABLE = 1000, SPANS = 20000, RECORDS = 100, FLAWED = 777 };

static Log *new_log(Kit *kit) {
    kit->log = log_open(&kit->config, &kit->err);
    must(kit, kit->log != NULL);
    return kit->log;
}

static TimeSpan nth_span(int64_t n) {
    Timestamp time = n * 1000 + (int64_t)(hash_mix((uint64_t)n) % 5000);
    return (TimeSpan){n * RECORDS, (n + 1) * RECORDS, 65536, time - 900, time, time - 10, n * RECORDS + 7, n == FLAWED};
}

/* As the indexer does it: loads, adds a few, and stores. Gives the bytes that were stored. */
static size_t grow(Kit *kit, int64_t retained, uint32_t partition_count) {
    size_t stored = 0;
    for (int64_t n = 0; n < SPANS; arena_reset(&kit->arena)) {
        TimeIndex index = time_index_load(&kit->arena, kit->log, TABLE, 0);
        assert_int_equal(time_index_end(&index), n * RECORDS);
        for (int i = 0; i < 20; i++, n++) {
            BUF_PUSH(&index.spans, TimeSpan, nth_span(n));
            time_index_tidy(&index, MIN(retained, n * RECORDS), partition_count);
        }
        Buf values = {.arena = &kit->arena};
        time_index_encode(&index, TABLE, 0, &values);
        LogWrite *write = log_begin(kit->log);
        BUF_EACH(StoredValue, value, &values) {
            log_put(write, value->name, value->value);
            stored += value->value.len;
        }
        must(kit, log_commit(write, &kit->err) != 0);
    }
    return stored;
}

static void check_span(const TimeSpan *span) {
    TimeSpan whole = span_empty(span->start, span->start);
    for (int64_t n = span->start / RECORDS; n < span->end / RECORDS; n++) {
        TimeSpan part = nth_span(n);
        whole.least = MIN(whole.least, part.least);
        whole.greatest = MAX(whole.greatest, part.greatest);
        whole.flawed |= part.flawed;
    }
    assert_int_equal(span->least, whole.least);
    assert_int_equal(span->greatest, whole.greatest);
    assert_int_equal(span->flawed, whole.flawed);
    assert_int_equal(span->watermark, whole.greatest - 10);
    assert_int_equal(span->watermark, nth_span(span->witness / RECORDS).watermark);
}

static void old_spans_are_merged(void **state) {
    Kit *kit = *state;
    new_log(kit);
    assert_true(grow(kit, 0, 1) < (size_t)SPANS * 65536 / 100);
    TimeIndex index = time_index_load(&kit->arena, kit->log, TABLE, 0);
    assert_in_range(BUF_COUNT(&index.spans, TimeSpan), 1024, 1024 + 64);
    BUF_EACH(TimeSpan, span, &index.spans) {
        check_span(span);
        assert_true(span->end - span->start <= RECORDS + ((int64_t)SPANS * RECORDS - span->end) / 50);
        assert_true(!span->flawed || span->end - span->start <= (int64_t)8 * RECORDS);
    }
}

static void removed_spans_leave_their_latest_time(void **state) {
    Kit *kit = *state;
    new_log(kit);
    int64_t retained = (int64_t)5000 * RECORDS;
    grow(kit, retained, 10000);
    TimeIndex index = time_index_load(&kit->arena, kit->log, TABLE, 0);
    assert_in_range(BUF_COUNT(&index.spans, TimeSpan), 8, 16);
    assert_int_equal(index.start, retained);
    Timestamp latest = TIME_BEGINNING;
    for (int64_t n = 0; n < 5000; n++) latest = MAX(latest, nth_span(n).greatest);
    assert_int_equal(time_index_latest_before(&index, retained), latest);
    assert_true(time_index_latest_before(&index, retained + 1) >= nth_span(5000).greatest);
    assert_int_equal(time_index_latest_before(&index, time_index_end(&index) + 1), TIME_END);
}

static int64_t end_as_loaded(Kit *kit, Str value) {
    LogWrite *write = log_begin(kit->log);
    log_put(write, STR("times/1000/0"), value);
    must(kit, log_commit(write, &kit->err) != 0);
    TimeIndex index = time_index_load(&kit->arena, kit->log, TABLE, 0);
    return time_index_end(&index);
}

static void only_a_whole_value_of_version_1_is_read(void **state) {
    Kit *kit = *state;
    new_log(kit);
    char stored[] = "\1timetimewaterwat\5removed!\x25\100least...greatestwatermar\3\0";
    Str value = {stored, sizeof stored - 1};
    assert_int_equal(end_as_loaded(kit, value), 42);
    assert_int_equal(end_as_loaded(kit, str_slice(value, 0, value.len - 1)), 0);
    stored[0] = 2;
    assert_int_equal(end_as_loaded(kit, value), 0);
}

int main(void) {
    const struct CMUnitTest tests[] = {KIT_TEST(old_spans_are_merged), KIT_TEST(removed_spans_leave_their_latest_time),
                                       KIT_TEST(only_a_whole_value_of_version_1_is_read)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}

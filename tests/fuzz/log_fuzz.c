/* log_fuzz.c: any bytes as a batch of records, and as the changes of a commit. A sound batch must come back from the
 * log as it went in. Changes may be nonsense, but must then be refused, or lead only to errors. */
#include "base/simulator.h"
#include "log/change.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

enum { CHANGE_BYTES = 200 }; /* each ten of which can ask for a topic that takes megabytes */

static Timestamp fixed_time(Clock *clock UNUSED) { return MICROS_PER_DAY; }

static void set_big(char *at, uint32_t value) { memcpy(at, &(uint32_t){__builtin_bswap32(value)}, sizeof value); }

/* With the length and checksum that let it be looked at more closely. */
static Str as_batch(Arena *arena, Str bytes) {
    enum { LENGTH_AT = 8, COUNTED_AT = 12, CRC_AT = 17, CHECKED_AT = 21 };
    if (bytes.len < CHECKED_AT) return bytes;
    char *batch = arena_copy(arena, bytes.data, bytes.len);
    set_big(batch + LENGTH_AT, (uint32_t)(bytes.len - COUNTED_AT));
    set_big(batch + CRC_AT, crc32c(0, str_from(bytes, CHECKED_AT)));
    return (Str){batch, bytes.len};
}

static bool same_bytes(Str a, Str b) { return !a.data == !b.data && str_equal(a, b); }

static void expect_records(Str bytes, const LogRecords *records, Arena *arena) {
    RecordBatch batch;
    if (!record_batch_open(bytes, arena, &batch, &(Error){0})) abort();
    if (records->count != (batch.attributes & BATCH_CONTROL ? 0 : batch.count)) abort();
    for (size_t i = 0; i < records->count; i++) {
        LogRecord a = record_batch_next(&batch), b = records->items[i];
        if (b.offset != (int64_t)i || a.time != b.time || !same_bytes(a.key, b.key) || !same_bytes(a.value, b.value) ||
            !str_equal(a.headers, b.headers))
            abort();
    }
}

static void try_batch(Log *log, Topic *topic, Arena *arena, Str batch) {
    Error err;
    LogWrite *write = log_begin(log);
    log_append_batch(write, topic, 0, batch, &err);
    if (!log_commit(write, &err)) {
        if (err.code != ERR_DATA && err.code != ERR_LIMIT) abort();
        return;
    }
    LogRecords records;
    if (!log_read(topic, 0, 0, topic_extent(topic, 0).end, SIZE_MAX, arena, &records, &err)) abort();
    expect_records(batch, &records, arena);
    if (!records.count) return;
    Buf again = {.arena = arena};
    put_record_batch(&again, NO_PRODUCER, 0, records.items, records.count);
    if (!new_batch_check(buf_str(&again), &(size_t){0}, arena, &(NewBatch){0}, &err)) abort();
    expect_records(buf_str(&again), &records, arena);
}

static void try_changes(Log *log, Topic *topic, Arena *arena, Str changes) {
    if (!changes_apply(log, changes, log->journal.committed)) return;
    for (uint32_t i = 0; i < topic->config.partitions; i++) {
        log_read(topic, i, 0, topic_extent(topic, i).end, SIZE_MAX, arena, &(LogRecords){0}, &(Error){0});
        log_find_time(topic, i, 0, &(int64_t){0}, &(Error){0});
    }
    log_sync(log, log->journal.committed, true, &(Error){0});
    put_whole_log(&(Buf){.arena = arena}, log);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    Str bytes = {(const char *)data, size};
    Arena arena = {0};
    Error err;
    Simulator *simulator = simulator_new(1);
    Clock clock = {fixed_time};
    Log *log =
        log_open(&(LogConfig){simulator_disk(simulator), simulator_scheduler(simulator), &clock, "log", 1024}, &err);
    Topic *topic =
        log_create_topic(log, STR("t"), &(TopicConfig){2, .retention_bytes = 1 << 20, .compacted = true}, &err);
    record_batch_fault(bytes);
    try_batch(log, topic, &arena, as_batch(&arena, bytes));
    try_changes(log, topic, &arena, str_slice(bytes, 0, MIN(size, CHANGE_BYTES)));
    log_close(log);
    simulator_free(simulator);
    arena_free(&arena);
    return 0;
}

/* job_simulation_test.c: real jobs, with the real log, snapshots and file sink, on a machine that keeps failing.
 * WEIR_CRASHES sets how many crashes to go through, and WEIR_SEED the first seed. */
#include "job_world.h"
#include "sink_kit.h"

#include <stdio.h>

#include "engine/folder.h"

enum { USUAL_CRASHES = 400, MOST_RUNS = 2000 };

static const char *const queries[] = {
    "SELECT k, CONCAT_WS(' ', CAST(window_start AS STRING), CAST(SUM(v) AS STRING), LISTAGG(CAST(id AS STRING), ' '))"
    " FROM tumble(events, ts, INTERVAL '5' SECOND) GROUP BY k, window_start, window_end",
    "SELECT k, CONCAT_WS(' ', CAST(window_start AS STRING), CAST(COUNT(DISTINCT v) AS STRING))"
    " FROM TABLE(SESSION(TABLE events PARTITION BY k, DESCRIPTOR(ts), INTERVAL '2' SECOND))"
    " GROUP BY k, window_start, window_end",
    "SELECT a.k, CONCAT_WS(' ', CAST(a.id AS STRING), CAST(b.id AS STRING)) FROM events a LEFT JOIN events b"
    " ON a.k = b.k AND a.id <> b.id AND b.ts BETWEEN a.ts AND a.ts + INTERVAL '3' SECOND",
    "SELECT k, CONCAT_WS(' ', CAST(low AS STRING), CAST(high AS STRING)) FROM events MATCH_RECOGNIZE ("
    " PARTITION BY k ORDER BY ts MEASURES FIRST(L.id) AS low, H.id AS high AFTER MATCH SKIP PAST LAST ROW"
    " PATTERN (L+ H) WITHIN INTERVAL '10' SECOND DEFINE L AS v < 50, H AS v >= 50)",
};

static Str script_for(World *world) {
    Buf sql = {.arena = &world->arena};
    const char *files = "'connector' = 'filesystem', 'format' = 'csv', 'sink.rolling-policy.file-size' = '100'";
    buf_printf(
        &sql,
        "CREATE TABLE events (id INT, ts TIMESTAMP(3), k INT, v INT, WATERMARK FOR ts AS ts - INTERVAL '3' SECOND)"
        " WITH ('connector' = 'filesystem', 'path' = '-', 'format' = 'json', 'idle-timeout' = '0');"
        "CREATE TABLE screen (line STRING) WITH ('connector' = 'filesystem', 'path' = '-', 'format' = 'csv');"
        "CREATE TABLE exact (k INT, line STRING) %s WITH (%s, 'path' = 'exact');"
        "CREATE TABLE least (k INT, line STRING) WITH (%s, 'path' = 'least', 'delivery' = 'at-least-once');"
        "CREATE TABLE most (k INT, line STRING) WITH (%s, 'path' = 'most', 'delivery' = 'at-most-once');"
        "CREATE VIEW results AS %s;"
        "INSERT INTO exact SELECT * FROM results;"
        "INSERT INTO least SELECT * FROM results;"
        "INSERT INTO most SELECT * FROM results;"
        "INSERT INTO screen SELECT CONCAT_WS(' ', CAST(id AS STRING), UUID(), CAST(NOW() AS STRING)) FROM events",
        random_below(&world->seed, 2) ? "PARTITIONED BY (k)" : "", files, files, files,
        queries[random_below(&world->seed, COUNT_OF(queries))]);
    return buf_str(&sql);
}

typedef struct {
    uint64_t crashes, in_recovery, full_disks, failed_syncs, stops, repeated, lost;
} Tally;

typedef struct {
    World *world;
    Simulator *machine;
    const char *forgets_syncs;
    Tally *tally;
    JobControl control;
    uint64_t steps, stop_after;
    bool stopped;
    Listing published; /* every file that `exact` has ever shown */
    const char *fault;
} Trial;

static void note_published(Trial *trial, Listing now) {
    Arena *arena = &trial->world->arena;
    for (const Found *file = now.items; file < now.items + now.count; file++) {
        bool known = file->hidden;
        for (size_t i = 0; i < trial->published.count && !known; i++) {
            known = strcmp(trial->published.items[i].path, file->path) == 0;
            if (known && strcmp(trial->published.items[i].content, file->content) != 0)
                trial->fault = "a published file changed";
        }
        if (!known)
            ARENA_PUSH(
                arena, trial->published.items, trial->published.count,
                (Found){arena_str(arena, str_of(file->path)).data, arena_str(arena, str_of(file->content)).data});
    }
}

static void look_at_files(Trial *trial) {
    Arena scratch = {0};
    if (!simulator_is_down(trial->machine))
        note_published(trial, list_files(&scratch, simulator_disk(trial->machine), "exact"));
    arena_free(&scratch);
}

static void stepped(void *context, const JobStats *stats UNUSED) {
    Trial *trial = context;
    if (++trial->steps == trial->stop_after) trial->control.stopping = true;
    if (!random_below(&trial->world->seed, 4)) look_at_files(trial);
}

static void job_ended(void *context, const JobStats *stats, bool succeeded UNUSED) {
    ((Trial *)context)->stopped = stats->stopped;
}

static void ignore(void *context UNUSED) {}
static void ignore_notice(void *context UNUSED, const char *sentence UNUSED) {}

static ScriptOutcome run_once(Trial *trial, Str sql, bool with_state, Error *err) {
    World *world = trial->world;
    Disk *disk = simulator_disk(trial->machine);
    trial->steps = 0;
    trial->stopped = false;
    trial->control.stopping = false;
    trial->control.stop_signal = -1;
    EngineConfig config = {.job = {.clock = &world->clock,
                                   .disk = disk,
                                   .control = &trial->control,
                                   .stand_ins = &world->stand_ins,
                                   .late = &(RowList){0},
                                   .rejected = &(RowList){0},
                                   .observer = {trial, stepped, ignore, ignore_notice}},
                           .observer = {trial, ignore, job_ended}};
    config.threads = random_below(&world->seed, 4) ? 1 : 3;
    config.state.log =
        (LogConfig){disk, simulator_scheduler(trial->machine), &world->clock, with_state ? "state" : NULL};
    config.state.log.journal_bytes = 2048 << random_below(&world->seed, 4);
    config.state.log.bulk_bytes = 150 << random_below(&world->seed, 4);
    config.state.snapshot_steps = random_below(&world->seed, 8);
    return engine_run(sql, &config, err);
}

static Faults choose_faults(Trial *trial) {
    uint64_t *seed = &trial->world->seed;
    Faults faults = {.forgets_syncs = trial->forgets_syncs};
    faults.crash_at_change = 1 + random_below(seed, random_below(seed, 3) ? 300 : 40);
    if (!random_below(seed, 6)) faults.fail_at_sync = 1 + random_below(seed, 60);
    if (!random_below(seed, 6)) faults.capacity = simulator_bytes_used(trial->machine) + 1 + random_below(seed, 6000);
    trial->stop_after = random_below(seed, 6) ? 0 : 1 + random_below(seed, 5);
    return faults;
}

static void note_fault(void *context, const Error *fault) {
    Trial *trial = context;
    trial->fault = arena_str(&trial->world->arena, str_of(fault->message)).data;
}

static void crash(Trial *trial) {
    Simulator *machine = trial->machine;
    look_at_files(trial);
    simulator_restart(machine, random_below(&trial->world->seed, 3) ? CRASH_POWER : CRASH_KILL);
    look_at_files(trial);
    Error err;
    Findings findings = {trial, note_fault, ignore_notice};
    if (!folder_check(simulator_disk(machine), "state", &findings, &(LogTotals){0}, &err) && err.code != ERR_USAGE)
        note_fault(trial, &err);
}

/* True once the job has finished. */
static bool run_until_it_fails(Trial *trial, Str sql) {
    Tally *tally = trial->tally;
    Faults faults = choose_faults(trial);
    simulator_set_faults(trial->machine, faults);
    Error err = {0};
    bool done = run_once(trial, sql, true, &err) == SCRIPT_DONE;
    if (simulator_is_down(trial->machine)) {
        tally->crashes++;
        tally->in_recovery += !trial->steps;
        return false;
    }
    if (done) {
        tally->stops += trial->stopped;
        return !trial->stopped;
    }
    if (trial->world->kept && strstr(err.message, "no more rows from its pipe")) return true;
    if (faults.capacity && err.code == ERR_FULL)
        tally->full_disks++;
    else if (faults.fail_at_sync && err.code == ERR_IO && strstr(err.message, "cannot sync"))
        tally->failed_syncs++;
    else
        note_fault(trial, &err);
    return false;
}

typedef struct {
    Str *items;
    size_t count;
} Rows;

static int by_text(const void *a, const void *b) { return str_compare(*(const Str *)a, *(const Str *)b); }

static void add_lines(Arena *arena, Str text, Str folder, Rows *rows) {
    for (Str line; str_next_part(&text, '\n', &line);)
        if (line.len)
            ARENA_PUSH(arena, rows->items, rows->count,
                       arena_printf(arena, "%.*s%.*s", STR_ARG(folder), STR_ARG(line)));
    if (rows->count) qsort(rows->items, rows->count, sizeof(Str), by_text);
}

static Rows rows_in(Trial *trial, const char *table) {
    Arena *arena = &trial->world->arena;
    Listing files = list_files(arena, simulator_disk(trial->machine), table);
    Rows rows = {0};
    for (const Found *file = files.items; file < files.items + files.count; file++) {
        if (file->hidden) trial->fault = "a hidden file was left behind";
        add_lines(arena, str_of(file->content), (Str){file->path, (size_t)(strrchr(file->path, '/') - file->path)},
                  &rows);
    }
    return rows;
}

typedef struct {
    size_t lost, repeated, invented;
} Difference;

/* No two expected rows are the same. */
static Difference compare(Rows expected, Rows actual) {
    Difference difference = {0};
    size_t next = 0;
    for (size_t i = 0; i < expected.count; i++) {
        for (; next < actual.count && str_compare(actual.items[next], expected.items[i]) < 0; next++)
            difference.invented++;
        size_t copies = 0;
        for (; next < actual.count && str_equal(actual.items[next], expected.items[i]); next++) copies++;
        difference.lost += !copies;
        difference.repeated += copies > 1;
    }
    difference.invented += actual.count - next;
    return difference;
}

/* Each event's line has a random number and a time, which must be the same whenever it is shown. */
static size_t count_different_lines(World *world) {
    Rows lines = {0};
    add_lines(&world->arena, buf_str(&world->screen), (Str){0}, &lines);
    size_t count = 0;
    for (size_t i = 0; i < lines.count; i++) count += !i || !str_equal(lines.items[i], lines.items[i - 1]);
    return count;
}

static const char *judge(Trial *trial, Trial *calm) {
    Difference exact = compare(rows_in(calm, "exact"), rows_in(trial, "exact"));
    Difference least = compare(rows_in(calm, "least"), rows_in(trial, "least"));
    Difference most = compare(rows_in(calm, "most"), rows_in(trial, "most"));
    assert_true(rows_in(calm, "exact").count > 5);
    trial->tally->repeated += least.repeated;
    trial->tally->lost += most.lost;
    if (exact.lost || exact.repeated || exact.invented) return "exactly-once output differs";
    if (least.lost || least.invented) return "at-least-once output lost a row, or has a wrong one";
    if (most.repeated || most.invented) return "at-most-once output repeats a row, or has a wrong one";
    if (list_files(&trial->world->arena, simulator_disk(trial->machine), "exact").count != trial->published.count)
        return "a published file is gone";
    if (count_different_lines(trial->world) != EVENT_COUNT) return "a row was never shown, or was shown in two ways";
    return trial->fault;
}

/* Returns whether all was well, and otherwise says what was not. */
static bool try_seed(uint64_t seed, const char *forgets_syncs, Tally *tally, Error *err) {
    Trial calm = {world_new(seed), simulator_new(seed)};
    Trial trial = {world_new(seed), simulator_new(seed), forgets_syncs, tally};
    Str sql = script_for(trial.world);
    if (run_once(&calm, sql, false, err) != SCRIPT_DONE) fail_msg("%s", err->message);
    bool finished = false;
    for (size_t runs = 0; !finished && !trial.fault; runs++) {
        finished = run_until_it_fails(&trial, sql);
        crash(&trial);
        if (runs == MOST_RUNS) trial.fault = "the job never finished";
    }
    const char *fault = trial.fault ? trial.fault : judge(&trial, &calm);
    if (fault) error_set(err, ERR_DATA, "seed %llu: %s", (unsigned long long)seed, fault);
    simulator_free(calm.machine);
    simulator_free(trial.machine);
    world_free(calm.world);
    world_free(trial.world);
    return !fault;
}

static uint64_t from_environment(const char *name, uint64_t otherwise) {
    const char *text = getenv(name);
    return text ? strtoull(text, NULL, 10) : otherwise;
}

static void output_is_neither_lost_nor_repeated(void **state UNUSED) {
    Tally tally = {0};
    Error err;
    for (uint64_t seed = from_environment("WEIR_SEED", 1);
         tally.crashes < from_environment("WEIR_CRASHES", USUAL_CRASHES); seed++)
        if (!try_seed(seed, NULL, &tally, &err)) fail_msg("%s", err.message);
    print_message("%ju crashes (%ju before a step), %ju full disks, %ju failed syncs, %ju clean stops\n", tally.crashes,
                  tally.in_recovery, tally.full_disks, tally.failed_syncs, tally.stops);
    assert_true(tally.in_recovery && tally.full_disks && tally.failed_syncs && tally.stops);
    assert_true(tally.repeated && tally.lost); /* so the weaker guarantees were put to the test */
}

static void a_missing_sync_is_found(void **state UNUSED) {
    static const char *const paths[] = {".journal", ".segment", ".pages", "exact"};
    for (size_t i = 0; i < COUNT_OF(paths); i++) {
        uint64_t seed = 1;
        Error err;
        while (try_seed(seed, paths[i], &(Tally){0}, &err))
            if (++seed > 20) fail_msg("nothing was lost without the syncs of %s", paths[i]);
        print_message("without the syncs of %s, %s\n", paths[i], err.message);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(output_is_neither_lost_nor_repeated),
                                       cmocka_unit_test(a_missing_sync_is_found)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}

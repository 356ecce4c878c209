/* rest_test.c: a job that rests gives the same rows, and its memory goes back to the system. */
#include <sys/mman.h>
#include <unistd.h>

#include "job/fetch.h"
#include "job/graph.h"
#include "job/step.h"
#include "job_world.h"
#include "plan_kit.h"

static const char *const queries[] = {
    "SELECT CONCAT_WS(' ', CAST(v AS STRING), LISTAGG(CAST(id AS STRING), ' '))"
    " FROM tumble(events, ts, INTERVAL '20' SECOND) GROUP BY v, window_start, window_end",
    "SELECT CONCAT_WS(' ', CAST(a.id AS STRING), CAST(b.id AS STRING)) FROM events a LEFT JOIN events b"
    " ON a.k = b.k AND a.id <> b.id AND b.ts BETWEEN a.ts AND a.ts + INTERVAL '3' SECOND",
    "SELECT CAST(SUM(v) OVER (PARTITION BY k ORDER BY ts ROWS BETWEEN 3 PRECEDING AND CURRENT ROW) AS STRING)"
    " FROM events",
};

static void ignore(void *context UNUSED) {}

static Str screen_of(World *world, const char *query, bool rests) {
    Arena *arena = &world->arena;
    Error err = {0};
    Str sql = arena_printf(
        arena,
        "CREATE TABLE events (id INT, ts TIMESTAMP(3), k INT, v INT, WATERMARK FOR ts AS ts - INTERVAL '3' SECOND)"
        " WITH ('connector' = 'filesystem', 'path' = '-', 'format' = 'json', 'idle-timeout' = '0');"
        "CREATE TABLE screen (line STRING) WITH ('connector' = 'filesystem', 'path' = '-', 'format' = 'csv');"
        "INSERT INTO screen %s",
        query);
    const Plan *plan = plan_script(arena, sql, &err);
    JobConfig config = {pool_new(3),           .clock = &world->clock,    .stand_ins = &world->stand_ins,
                        .late = &(RowList){0}, .rejected = &(RowList){0}, .observer.writing = ignore};
    JobStats stats = {0};
    Graph graph = {0};
    bool ok = plan && graph_open_sources(&graph, arena, plan, &config, &stats, &err) && graph_build(&graph, plan, &err);
    while (ok && !writers_are_done(&graph.writers)) {
        bool due = false;
        ok = fetch_pieces(&graph.intake, TIME_NEVER, &due, &err) && (!due || step_take(&graph, false, NULL, &err));
        if (!rests || graph.intake.steps % 3 == 0) continue;
        runtime_rest(&graph.runtime);
        intake_rest(&graph.intake);
        heap_release_spares();
    }
    if (!ok) fail_msg("%s", err.message);
    buf_printf(&world->screen, "%d late", (int)stats.late);
    graph_close(&graph);
    pool_free(config.pool);
    return buf_str(&world->screen);
}

static void resting_changes_no_row(void **state UNUSED) {
    for (uint64_t seed = 0; seed < 4 * COUNT_OF(queries); seed++) {
        World *busy = world_new(seed), *resting = world_new(seed);
        const char *query = queries[seed % COUNT_OF(queries)];
        Str expected = screen_of(busy, query, false);
        assert_in_range(expected.len, 200, SIZE_MAX);
        assert_true(str_equal(screen_of(resting, query, true), expected));
        world_free(busy);
        world_free(resting);
    }
}

static bool is_resident(const char *address) {
    size_t unit = (size_t)sysconf(_SC_PAGESIZE);
    unsigned char resident = 0;
    return mincore((void *)(address - (uintptr_t)address % unit), unit, &resident) == 0 && resident & 1;
}

/* Every hundredth heap stays awake, so that some slabs stay and have holes. */
static void the_pages_of_resting_heaps_go_back(void **state UNUSED) {
    enum { HEAPS = 1000, AWAKE = 100, LAST_AWAKE = 500 };
    static Heap heaps[HEAPS];
    static const char *places[HEAPS];
    Ref refs[HEAPS];
    for (uint64_t round = 0; round < 2; round++) {
        for (size_t i = 0; i < HEAPS; i++) {
            if (!round) refs[i] = heap_alloc(&heaps[i], 100);
            uint64_t *block = heap_write(&heaps[i], refs[i]);
            assert_int_equal(*block, round * i);
            *block = i;
            places[i] = (const char *)block;
            assert_true(is_resident(places[i]));
        }
        for (size_t i = 0; i < HEAPS; i++)
            if (i % AWAKE || i > LAST_AWAKE) heap_rest(&heaps[i]);
        heap_release_spares();
        size_t resident = 0;
        for (size_t i = 0; i < HEAPS; i++) {
            resident += is_resident(places[i]);
            assert_int_equal(*(const uint64_t *)heap_read(&heaps[i], refs[i]), i);
        }
        assert_in_range(resident, 1 + LAST_AWAKE / AWAKE, HEAPS / 20);
    }
    for (size_t i = 0; i < HEAPS; i++) heap_free(&heaps[i]);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(resting_changes_no_row),
        cmocka_unit_test(the_pages_of_resting_heaps_go_back),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

/* turn.c: what a runner does with its job when it is its turn: opens it, takes some steps, or closes it. */
#include "engine/jobs/runner.h"
#include "job/graph.h"

enum {
    SLICE_MICROS = 20000, /* after which other jobs may have the worker */
    SHORT_TURN_MICROS = 500,
    SHORT_TURN_RECORDS = 256,
    SHORT_TURN_STATE_BYTES = 8 << 20, /* which bounds what one row can set off */
    BEHIND_MICROS = 100 * MICROS_PER_MILLI,
    TICK_MICROS = MICROS_PER_SECOND,
    REST_MICROS = MICROS_PER_SECOND,
    SLEEPER_BYTES = 1 << 20, /* of state, which is soon loaded again */
    DROWSY_MICROS = 2 * MICROS_PER_SECOND,
    NAP_MICROS = 300 * MICROS_PER_SECOND, /* a shorter sleep was not worth its snapshot */
    READ_BYTES = 1 << 20,
};

static Timestamp read_clock(Clock *clock UNUSED) { return clock_now(); }

/* It never waits: the loop does that. */
static bool note_wait(Clock *clock, struct pollfd watched[], size_t count, Timestamp until, Error *err) {
    Runner *runner = OWNER_OF(clock, Runner, clock);
    runner->due = until;
    runner->watched.len = 0;
    for (size_t i = 0; i < count; i++)
        if (watched[i].fd >= 0) BUF_PUSH(&runner->watched, int, watched[i].fd);
    return !runner->watched.len || clock_system()->wait(clock_system(), watched, count, TIME_BEGINNING, err);
}

static void save_annex(void *context, Graph *graph, Image *image) {
    Runner *runner = context;
    for (const Reader *reader = graph->intake.readers; reader < graph->intake.readers + graph->intake.reader_count;
         reader++)
        for (size_t i = 0; i < reader->partition_count; i++) put_i64(&image->bytes, reader->partitions[i].moved_at);
    taps_save(&runner->host.taps, image);
    if (!runner->view) return;
    hub_lock(&runner->database->hub);
    contents_save(&runner->contents, image);
    hub_unlock(&runner->database->hub);
    runner->saved_end = runner->contents.end;
}

/* A shadow's last snapshot is of the moment at which it took over. */
static void restore_annex(void *context, Graph *graph, ImageReader *reader) {
    Runner *runner = context;
    for (Reader *table = graph->intake.readers; table < graph->intake.readers + graph->intake.reader_count; table++)
        for (size_t i = 0; i < table->partition_count; i++) table->partitions[i].moved_at = read_i64(&reader->in);
    taps_restore(&runner->host.taps, reader);
    if (!runner->view) return;
    contents_restore(&runner->contents, reader);
    runner->saved_end = runner->contents.end = MAX(runner->contents.end, runner->definition.job_since);
}

static void note_stored(void *context) {
    Runner *runner = context;
    hub_lock(&runner->database->hub);
    taps_need(&runner->host.taps, true);
    runner->needed_end = runner->saved_end;
    if (runner->view) feed_spare_needs(runner->view);
    hub_unlock(&runner->database->hub);
}

static void ignore_step(void *context UNUSED, const JobStats *stats UNUSED) {}
static void ignore_writing(void *context UNUSED) {}

static void report_notice(void *context, const char *sentence) {
    const Runner *runner = context;
    Error notice;
    error_set(&notice, ERR_DATA, "%s", sentence);
    binding_tidy_error(runner->binding, &notice);
    database_report(runner->database, "job \"%s\": %s", excerpt(runner->definition.name).text, notice.message);
}

static void configure(Runner *runner) {
    Database *database = runner->database;
    Hub *hub = &database->hub;
    Arena *arena = &runner->arena;
    Host *host = &runner->host;
    Str name = runner->definition.name;
    runner->writer = (LogWriter){hub->log, &hub->config, .hub = hub, .commit = runner_commit, .abort = runner_abort};
    runner->clock = (Clock){read_clock, note_wait};
    runner->late = (RowList){.sink = host_list_sink(host, arena, database->lists[LIST_LATE]), .job = name};
    runner->rejected = (RowList){.sink = host_list_sink(host, arena, database->lists[LIST_REJECTED]), .job = name};
    runner->config =
        (JobConfig){.pool = hub->background.pool,
                    .clock = &runner->clock,
                    .disk = hub->config.disk,
                    .store = log_store_new(arena, &runner->writer, &data_folder_kind, runner->definition.job),
                    .control = &runner->control,
                    .stand_ins = &host->stand_ins,
                    .annex = {runner, save_annex, restore_annex, note_stored},
                    .hosted = true,
                    .memory = runner->memory,
                    .memory_name = "'job.memory'",
                    .late = &runner->late,
                    .rejected = &runner->rejected,
                    .observer = {runner, ignore_step, ignore_writing, report_notice}};
    runner->config.store->identity = database->identity + STREAMS_PER_JOB * runner->definition.job;
}

/* The steps that a recovery replays are muted, so the view's rows follow from the changes that those once gave. */
static bool catch_up_contents(Runner *runner, Error *err) {
    Hub *hub = &runner->database->hub;
    Contents *contents = &runner->contents;
    Topic *topic = runner->view->topic;
    Arena scratch = {0};
    bool ok = true;
    for (LogRecords records = {.count = 1}; ok && records.count; arena_reset(&scratch)) {
        hub_lock(hub);
        Extent extent = topic_extent(topic, 0);
        if (runner->fresh) contents->end = extent.end;
        ok = (contents->end >= extent.start ||
              error_set(err, ERR_NOT_NOW, "retention has removed changes that the view needs")) &&
             log_read(topic, 0, contents->end, extent.end, READ_BYTES, &scratch, &records, err);
        hub_unlock(hub);
        if (ok) contents_apply(contents, records.items, records.count);
        if (ok) contents->end += (int64_t)records.count;
    }
    arena_free(&scratch);
    return ok;
}

static bool open_job(Runner *runner, Error *err) {
    configure(runner);
    if (runner->asleep && clock_now() - runner->slept_at < NAP_MICROS) runner->drowsy_micros *= 4;
    runner->drowsy_micros = MAX(runner->drowsy_micros, DROWSY_MICROS);
    contents_free(&runner->contents);
    if (runner->view) runner->contents = contents_new(runner->shape);
    Job *job = job_open(&runner->arena, runner->plan, &runner->config, &runner->stats, err);
    if (!job || (runner->view && !runner->shadow && !catch_up_contents(runner, err))) {
        if (job) job_close(job);
        contents_free(&runner->contents);
        return false;
    }
    Graph *graph = job_graph(job);
    runner->opened_at_step = graph->intake.steps;
    runner->due = TIME_BEGINNING;
    /* One that is opened only for its rows, as all are at the start, may sleep at once: few are then open together. */
    runner->stepped_at = clock_now() - (runner->fresh || runner->asleep ? 0 : runner->drowsy_micros);
    bool whole = !runner->fresh && !graph->runtime.more_follows && (!runner->view || runner->contents.whole);
    hub_lock(&runner->database->hub);
    taps_settle(&runner->host.taps);
    runner->job = job;
    runner->whole = whole;
    runner->fresh = runner->asleep = false;
    hub_unlock(&runner->database->hub);
    return true;
}

/* Readers of a view whose time moves on with the clock hear of that once a second. */
Timestamp runner_tick_due(Runner *runner) {
    bool ticks = runner->view && runner->view->timed_readers && job_graph(runner->job)->writers.items[0]->on_clock;
    return ticks ? runner->stepped_at + TICK_MICROS : TIME_NEVER;
}

/* When a small job that waits for nothing but input may be closed. */
static Timestamp sleep_due(Runner *runner) {
    const Graph *graph = job_graph(runner->job);
    bool may = runner->rests && runner->is_contained && runner->shown && runner->whole && !runner->shadow &&
               !runner->holding && graph->runtime.alarm == TIME_NEVER;
    for (size_t i = 0; may && i < graph->intake.reader_count; i++)
        may = graph->intake.readers[i].dry_idle_at == TIME_NEVER && !graph->intake.readers[i].on_clock;
    may =
        may && graph_state_bytes(graph) + (runner->view ? row_table_bytes(runner->contents.table) : 0) <= SLEEPER_BYTES;
    return may ? runner->stepped_at + runner->drowsy_micros : TIME_NEVER;
}

/* With the lock. */
static void take_stock(Runner *runner) {
    const Intake *intake = &job_graph(runner->job)->intake;
    bool idle = true;
    for (const Reader *reader = intake->readers; reader < intake->readers + intake->reader_count; reader++)
        idle &= !reader->plan->watermark || MIN(reader_watermark(reader), reader->dry_watermark) == TIME_END;
    if (runner->view && !runner->shadow && !runner->discarded) runner->view->idle = idle;
    runner->due = MIN(runner->due, sleep_due(runner));
    runner->due =
        MIN(runner->due, MIN(runner_tick_due(runner), runner->rests ? TIME_NEVER : runner->stepped_at + REST_MICROS));
}

static void rest(Runner *runner) {
    Hub *hub = &runner->database->hub;
    graph_rest(job_graph(runner->job));
    EACH_TAP(tap, &runner->host.taps) arena_free(&tap->step);
    hub_lock(hub);
    if (runner->view && runner->view->live == &runner->contents) feed_show(runner->view, &runner->contents);
    if (runner->view) row_table_rest(runner->contents.table);
    database_note_garbage(runner->database);
    hub_unlock(hub);
}

static void note_turn(Runner *runner, bool stepped) {
    if (stepped) runner->stepped_at = clock_now();
    bool rested = runner->rests;
    runner->rests = clock_now() >= runner->stepped_at + REST_MICROS;
    if (runner->rests && !rested) rest(runner);
}

/* With the lock, which it lets go of meanwhile. */
static bool take_step(Runner *runner, bool *stepped, Error *err) {
    Hub *hub = &runner->database->hub;
    Graph *graph = job_graph(runner->job);
    if (!runner->whole || runner_tick_due(runner) <= clock_now()) runtime_wake_by(&graph->runtime, TIME_BEGINNING);
    graph->intake.holds_time = runner->takes_late_rows;
    graph->runtime.pool = (runner_is_behind(runner) ? &hub->background : &hub->live)->pool;
    hub_unlock(hub);
    bool ok = job_turn(runner->job, stepped, err);
    note_turn(runner, *stepped);
    hub_lock(hub);
    return ok;
}

static bool wants_to_close(Runner *runner) {
    return runner->leaving || job_is_done(runner->job) || (runner->pausing && (runner->whole || !runner->shown));
}

/* With the lock. A last turn without a step is how the job says when it next wants one. */
static bool take_steps(Runner *runner, bool on_loop, Error *err) {
    int64_t ends_at = clock_elapsed() + (on_loop ? SHORT_TURN_MICROS : SLICE_MICROS);
    for (bool stepped = true; !wants_to_close(runner);) {
        bool has_work = runner_aim(runner);
        if (!runner->aimed || runner->holding || (!has_work && !stepped && runner->due > clock_now())) break;
        int64_t began = clock_elapsed();
        if (began >= ends_at || (on_loop && !runner_turn_is_short(runner))) {
            runner->due = TIME_BEGINNING;
            break;
        }
        if (!take_step(runner, &stepped, err)) return false;
        if (stepped) runner->turn_micros = clock_elapsed() - began;
    }
    take_stock(runner);
    return true;
}

/* With the lock, which it lets go of meanwhile. A view's last whole rows stay with its feed. */
static bool close_job(Runner *runner, bool winds_up, Error *err) {
    Hub *hub = &runner->database->hub;
    if (runner->job) summary_update(&runner->summary, runner->job, &runner->host.taps);
    if (runner->view && runner->view->live == &runner->contents) feed_freeze(runner->view);
    hub_unlock(hub);
    bool ok = !winds_up || job_wind_up(runner->job, err);
    if (winds_up && runner->summary.sinks.len) { /* other systems may have taken more */
        hub_lock(hub);
        summary_update(&runner->summary, runner->job, &runner->host.taps);
        hub_unlock(hub);
    }
    if (runner->job) job_close(runner->job);
    staged_clear(&runner->host.staged);
    arena_free(&runner->arena);
    buf_free(&runner->watched);
    hub_lock(hub);
    if (runner->writer.write) log_abort(runner->writer.write);
    runner->writer.write = NULL;
    runner->job = NULL;
    runner->due = TIME_NEVER;
    database_note_garbage(runner->database);
    return ok;
}

/* Likewise. */
static bool halt(Runner *runner, bool winds_up, Error *err) {
    bool finished = winds_up && job_is_done(runner->job), paused = runner->pausing && !finished;
    if (winds_up && runner->view && runner->contents.whole && (finished || paused)) runner_show(runner);
    bool ok = close_job(runner, winds_up && (!runner->discarded || !runner->is_contained), err);
    runner->finished = finished;
    runner->paused = paused;
    runner->asleep = false;
    if (runner->view && !runner->shadow && !runner->discarded) runner->view->idle = false;
    if (!runner->leaving) runner_lift_bars(runner); /* else they go to its successor, or go when it is freed */
    if (!runner->stale && !runner->leaving) runner_drop_cuts(runner, true);
    database_alert_observers(runner->database);
    return ok;
}

/* Its job stays open, for the snapshot of the rows with which it takes over. */
static void finish_shadow(Runner *runner) {
    runner_show(runner);
    runner->finished = true;
    runner_drop_cuts(runner, true);
    database_alert_observers(runner->database);
}

static bool fall_asleep(Runner *runner, Error *err) {
    runner->slept_at = clock_now();
    runner->asleep = close_job(runner, true, err);
    return runner->asleep;
}

void runner_take_turn(Runner *runner, bool on_loop) {
    Hub *hub = &runner->database->hub;
    Error err;
    bool ok = runner->job || open_job(runner, &err);
    hub_lock(hub);
    ok = ok && take_steps(runner, on_loop, &err);
    bool halts = ok && wants_to_close(runner);
    if (halts && runner->shadow && !runner->leaving)
        finish_shadow(runner);
    else if (halts && !on_loop)
        ok = halt(runner, true, &err);
    else if (ok && !on_loop && sleep_due(runner) <= clock_now() && !taps_have_more(&runner->host.taps))
        ok = fall_asleep(runner, &err);
    if (!ok) {
        halt(runner, false, &(Error){0});
        runner_fail(runner, &err);
    }
    if (runner->job && !on_loop && clock_elapsed() - runner->summary.made_at >= BEHIND_MICROS)
        summary_update(&runner->summary, runner->job, &runner->host.taps);
    runner->busy = false;
    hub_expect_commit(hub, &runner->expected, false);
    if (runner->again || halts || !runner->job) hub_alert(hub, &runner->waiter);
    if (runner->job && !runner->holding) hub_alert_at(hub, &runner->waiter, runner->due);
    BUF_EACH(int, descriptor, &runner->watched) hub_alert_on(hub, &runner->waiter, *descriptor);
    if (runner->holding) database_alert_observers(runner->database);
    runner->again = false;
    hub_unlock(hub);
}

bool runner_is_behind(const Runner *runner) {
    return !runner->shown || (runner->shadow && !runner->stop_at) ||
           (!runner->whole && clock_elapsed() - runner->aimed_at >= BEHIND_MICROS);
}

bool runner_turn_seems_short(Runner *runner) {
    return runner->job && runner->is_contained && runner->shown && runner->whole && !runner->shadow &&
           !runner->leaving && !runner->pausing && !job_is_done(runner->job) &&
           (sleep_due(runner) > clock_now() || taps_have_more(&runner->host.taps)) &&
           runner->turn_micros < SHORT_TURN_MICROS && taps_backlog(&runner->host.taps) <= SHORT_TURN_RECORDS;
}

bool runner_turn_is_short(Runner *runner) {
    return runner_turn_seems_short(runner) && graph_state_bytes(job_graph(runner->job)) <= SHORT_TURN_STATE_BYTES;
}

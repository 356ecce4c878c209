/* job.c: the loop of steps, from the first or from a recovery, to the end of the input or a stop. */
#include "job/job.h"

#include <inttypes.h>

#include "job/fetch.h"
#include "job/recovery.h"
#include "job/step.h"

enum {
    BUSY_PIPE_BYTES = 32 << 10,
    REFILL_MICROS = 1000,  /* for the writer of a pipe that was full to go on */
    ERRAND_MICROS = 20000, /* between looks at a snapshot that is being stored, when there is nothing else to do */
    SYNC_MICROS = 1000,    /* likewise at a sync, for a job that must not wait for one */
};

struct Job {
    Graph graph;
    JobStore *store;
    Keeper keeper; /* only with a store */

    /* Micro-batches. One lasts while there is input, and at most until the next is due. */
    int64_t interval; /* 0 for real time */
    bool in_batch;
    Timestamp next_batch, refilled_by;
};

Str job_identity(Arena *arena, const JobStore *store, size_t stream) {
    return arena_printf(arena, "%016" PRIx64, store->identity + stream);
}

static Timestamp now_of(const Job *job) { return job->graph.config->clock->now(job->graph.config->clock); }

/* How long the job may wait for input before it has something else to do. */
static Timestamp patience(const Job *job) {
    const Outlets *outlets = &job->graph.outlets;
    bool hosted = job->graph.config->hosted;
    if (outlets_await_sync(outlets) || job->keeper.phase == KEEPER_PINNED)
        return hosted ? now_of(job) + SYNC_MICROS : TIME_BEGINNING;
    Timestamp due = MIN(outlets_due(outlets), hosted ? keeper_due(&job->keeper) : TIME_NEVER);
    return job->keeper.phase == KEEPER_STORING ? MIN(due, now_of(job) + ERRAND_MICROS) : due;
}

static bool fetch_for_batch(Job *job, bool *due, Error *err) {
    Intake *intake = &job->graph.intake;
    const Runtime *runtime = &job->graph.runtime;
    if (!job->in_batch) {
        if (!fetch_nothing(intake, MIN(job->next_batch, patience(job)), err)) return false;
        if (runtime->now < job->next_batch) return true;
        job->next_batch = (floor_div(runtime->now, job->interval) + 1) * job->interval;
    }
    if (!fetch_pieces(intake, job->refilled_by, due, err)) return false;
    bool more = intake->piece_count || intake->catching_up;
    job->in_batch = more && runtime->now < job->next_batch;
    *due |= runtime->more_follows;
    bool was_full = intake->piece_count && intake->pieces->reader->source->fresh &&
                    intake->pieces->chunk.data.len >= BUSY_PIPE_BYTES;
    job->refilled_by = was_full ? now_of(job) + REFILL_MICROS : TIME_BEGINNING;
    return true;
}

static bool take_step(Job *job, Error *err) {
    Graph *graph = &job->graph;
    bool ok = step_take(graph, job->in_batch && graph->intake.piece_count, &job->keeper.stored_bytes, err);
    intake_take_stock(&graph->intake, graph->stats);
    if (job->store) job->keeper.busy_micros += now_of(job) - graph->runtime.now;
    return ok;
}

static bool blocks_in_fetch(const Intake *intake) {
    for (const Reader *reader = intake->readers; reader < intake->readers + intake->reader_count; reader++)
        if (reader->source->kept && !reader_is_live(reader)) return true;
    return false;
}

/* While there is input the job runs ahead of its syncs. When there is none it waits for them. */
static bool follow_up(Job *job, bool stepped, Error *err) {
    Graph *graph = &job->graph;
    JobStore *store = job->store;
    if (store) {
        bool owed = outlets_await_sync(&graph->outlets) || job->keeper.phase == KEEPER_PINNED;
        bool wait = !graph->config->hosted && (!stepped || blocks_in_fetch(&graph->intake));
        if (!(owed ? store->sync(store, wait, err) : store->tend(store, err))) return false;
        if (!keeper_tend(&job->keeper, err)) return false;
    }
    return outlets_deliver(&graph->outlets, now_of(job), err);
}

bool job_has_ended(const Job *job) {
    return job->graph.stats->finished_earlier || writers_are_done(&job->graph.writers);
}

bool job_is_done(const Job *job) { return job_has_ended(job) && !outlets_have_backlog(&job->graph.outlets); }

static bool take_turn(Job *job, bool *stepped, Error *err) {
    Graph *graph = &job->graph;
    const JobObserver *observer = &graph->config->observer;
    if (job_has_ended(job)) return fetch_nothing(&graph->intake, patience(job), err) && follow_up(job, false, err);
    if (!(job->interval ? fetch_for_batch(job, stepped, err)
                        : fetch_pieces(&graph->intake, patience(job), stepped, err)))
        return false;
    if ((*stepped && !take_step(job, err)) || !follow_up(job, *stepped, err)) return false;
    if (*stepped) observer->stepped(observer->context, graph->stats);
    if (!graph->intake.failure.code || job_has_ended(job)) return true;
    *err = graph->intake.failure;
    return false;
}

static bool finish(Job *job, Error *err) {
    intake_find_empty_columns(&job->graph.intake, job->graph.stats);
    if (!outlets_wind_up(&job->graph.outlets, ROLL_END, now_of(job), err)) return false;
    if (!job->store) return true;
    job->graph.stats->stopped = outlets_lack_a_reader(&job->graph.outlets); /* its rows wait for the next run */
    bool keeps_state = job->graph.stats->stopped || job->graph.config->hosted;
    return keeps_state ? keeper_snapshot_now(&job->keeper, err) : recovery_mark_finished(&job->keeper, err);
}

/* Open windows stay open. The snapshot leaves nothing to replay, so another version of weir can go on from it. */
static bool stop(Job *job, Error *err) {
    job->graph.stats->stopped = true;
    bool hosted = job->graph.config->hosted;
    bool owes_rows = job->graph.runtime.more_follows && !hosted; /* a server shows whole commits */
    return (!owes_rows || take_step(job, err)) && outlets_wind_up(&job->graph.outlets, ROLL_STOP, now_of(job), err) &&
           (!job->store || (hosted && keeper_is_current(&job->keeper)) || keeper_snapshot_now(&job->keeper, err));
}

/* What earlier steps committed is as good as it was, so it is still shown. */
static void fail(Job *job, const Error *cause) {
    Error ignored;
    JobStore *store = job->store;
    Outlets *outlets = &job->graph.outlets;
    if (store) {
        store->abort(store);
        outlets_abort_step(outlets);
        if (cause->code >= ERR_IO || !store->sync(store, true, &ignored)) return;
    }
    if (!outlets_wind_up_couriers(outlets, ROLL_STOP, &ignored) && store) store->abort(store);
    if (store) outlets_deliver(outlets, now_of(job), &ignored);
}

static void size_up(Job *job) {
    const Intake *intake = &job->graph.intake;
    bool endless = false, live = false;
    for (const Reader *reader = intake->readers; reader < intake->readers + intake->reader_count; reader++) {
        endless |= reader->source->grows;
        live |= reader_is_live(reader);
    }
    job->graph.outlets.rolls = live || job->store;
    if (!intake->control) return;
    intake->control->can_stop = endless || job->store;
    intake->control->is_live = live;
}

static bool resume(Job *job, const Plan *plan, Error *err) {
    Graph *graph = &job->graph;
    size_up(job);
    if (!(job->store ? recovery_resume(&job->keeper, graph, plan, err)
                     : graph_build(graph, plan, err) && outlets_start_couriers(&graph->outlets, err)))
        return false;
    intake_take_stock(&graph->intake, graph->stats);
    return true;
}

Job *job_open(Arena *arena, const Plan *plan, const JobConfig *config, JobStats *stats, Error *err) {
    *stats = (JobStats){.finished_earlier = config->store && recovery_has_finished(config->store)};
    Job *job = ARENA_NEW(arena, Job);
    job->store = config->store;
    job->interval = config->hosted ? 0 : plan->trigger_interval;
    job->next_batch = job->refilled_by = TIME_BEGINNING;
    if (graph_open_sources(&job->graph, arena, plan, config, stats, err) &&
        (stats->finished_earlier ? recovery_check_finished(&job->graph, err) : resume(job, plan, err)))
        return job;
    job_close(job);
    return NULL;
}

bool job_turn(Job *job, bool *stepped, Error *err) {
    *stepped = false;
    if (take_turn(job, stepped, err)) return true;
    fail(job, err);
    return false;
}

bool job_snapshot(Job *job, Error *err) { return keeper_snapshot_now(&job->keeper, err); }

bool job_wind_up(Job *job, Error *err) {
    const Graph *graph = &job->graph;
    if (graph->stats->finished_earlier) return true;
    /* Without a store, a job whose reader has gone has done all that it ever will. */
    bool ended = job->store ? writers_have_ended(&graph->writers) : writers_are_done(&graph->writers);
    return ended && !outlets_have_backlog(&graph->outlets) ? finish(job, err) : stop(job, err);
}

void job_close(Job *job) {
    JobControl *control = job->graph.config->control;
    if (control) control->can_stop = control->is_live = false;
    keeper_close(&job->keeper);
    graph_close(&job->graph);
}

Graph *job_graph(Job *job) { return &job->graph; }

bool job_run(Arena *arena, const Plan *plan, const JobConfig *config, JobStats *stats, Error *err) {
    *stats = (JobStats){.finished_earlier = config->store && recovery_has_finished(config->store)};
    if (stats->finished_earlier && config->store->superseded) return true;
    Job *job = job_open(arena, plan, config, stats, err);
    if (!job) return false;
    bool ok = true, stepped;
    while (ok && !job_is_done(job) && !intake_is_stopping(&job->graph.intake)) ok = job_turn(job, &stepped, err);
    ok = ok && job_wind_up(job, err);
    job_close(job);
    return ok;
}

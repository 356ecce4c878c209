/* query.c: the thread hands encoded rows to the loop, and waits while the client has a backlog of them. */
#include "engine/statements/query.h"

#include <inttypes.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "column/row.h"
#include "engine/jobs/host.h"
#include "engine/jobs/starts.h"
#include "engine/statements/vantage.h"
#include "engine/times/skipping.h"
#include "job/job.h"
#include "plan/changes/changelog.h"

enum { BACKLOG_BYTES = 1 << 20, MOST_QUERIES = 256 };

typedef enum { AWAITS_JOBS, AWAITS_VANTAGE, RUNS } Phase;

typedef struct {
    Run run;
    Phase phase;
    Binding *binding;
    const Plan *plan;
    Inquiry *inquiry; /* or NULL */
    Feed **feeds;
    size_t feed_count;
    Vantage vantage;
    bool has_thread;
    Buf taken; /* rows that the loop has, of which `rest` have not been given */
    Str rest;
    Arena given;

    /* The thread's. */
    Task task;
    Host host;
    Sink result;
    Limits limits;
    JobControl control;
    JobStats stats;
    Arena job_arena;

    /* Under the hub's lock. */
    pthread_cond_t has_room;
    Buf ready;
    bool working, failed;
    Error failure;
} Query;

static Hub *hub_of(const Query *self) { return &self->run.database->hub; }

static bool encode_rows(const Sink *sink UNUSED, const Batch *rows, Arena *scratch, Buf *out, Error *err UNUSED) {
    const Str *encoded = rows_encode(scratch, rows, NULL, rows->column_count);
    for (size_t row = 0; row < rows->len; row++) buf_put(out, encoded[row]);
    return true;
}

static bool hand_over(Sink *sink, Str encoded, Error *err) {
    Query *self = OWNER_OF(sink, Query, result);
    Hub *hub = hub_of(self);
    hub_lock(hub);
    while (self->has_thread && self->ready.len >= BACKLOG_BYTES && !self->control.cancelled)
        pthread_cond_wait(&self->has_room, &hub->lock);
    buf_put(&self->ready, encoded);
    if (self->has_thread) hub_alert(hub, &self->run.waiter);
    hub_unlock(hub);
    return !self->control.cancelled || error_set(err, ERR_CANCELLED, "the statement was cancelled");
}

static void close_nothing(Sink *sink UNUSED) {}
static void ignore_step(void *context UNUSED, const JobStats *stats UNUSED) {}
static void ignore_writing(void *context UNUSED) {}
static void ignore_notice(void *context UNUSED, const char *sentence UNUSED) {}

static bool inquire(Query *self, const JobConfig *config, Error *err) {
    Batch rows;
    Buf encoded = {.arena = &self->job_arena};
    return self->inquiry->answer(self->inquiry, &self->job_arena, config, &rows, err) &&
           encode_rows(&self->result, &rows, &self->job_arena, &encoded, err) &&
           hand_over(&self->result, buf_str(&encoded), err);
}

static bool answer(Query *self, const JobConfig *config, Error *err) {
    EACH_TAP(tap, &self->host.taps) {
        if (!tap_find_skips(tap, &self->job_arena, self->plan->zone, err)) return false;
    }
    return job_run(&self->job_arena, self->plan, config, &self->stats, err);
}

static void run_job(Task *task) {
    static const SinkType result_type = {encode_rows, hand_over, .close = close_nothing};
    Query *self = OWNER_OF(task, Query, task);
    Hub *hub = hub_of(self);
    self->result = (Sink){&result_type, .in_store = true};
    JobConfig config = {.pool = self->has_thread ? hub->queries.pool : NULL,
                        .clock = clock_system(),
                        .disk = hub->config.disk,
                        .control = &self->control,
                        .stand_ins = &self->host.stand_ins,
                        .result = &self->result,
                        .holds_time = self->limits.keeps_late_rows && !self->inquiry,
                        .strict = true,
                        .memory = (size_t)self->limits.query_memory,
                        .memory_name = "'query.memory'",
                        .late = &(RowList){0},
                        .rejected = &(RowList){0},
                        .observer = {NULL, ignore_step, ignore_writing, ignore_notice}};
    Error err;
    bool ok = (self->inquiry ? inquire : answer)(self, &config, &err);
    arena_free(&self->job_arena);
    hub_lock(hub);
    taps_free(&self->host.taps);
    if (!ok) self->failure = err;
    self->failed = !ok;
    self->working = false;
    if (self->has_thread) hub_alert(hub, &self->run.waiter);
    if (self->stats.read > BATCH_ROWS) database_note_garbage(self->run.database);
    hub_unlock(hub);
}

/* With the lock. */
static bool aim_tap(Query *self, Tap *tap, Error *err) {
    if (!tap->feed) return true;
    const Mark *mark = cut_mark_of(self->vantage.cut, tap->feed);
    tap->bounds = plan_narrowing(&self->binding->arena, self->plan, tap->plan, clock_now(), &(bool){0});
    if (feed_is_view(tap->feed)) {
        if (!shapes_share_rows(mark->version->contents.shape, reference_of(tap->plan->table)->shape))
            return error_set(err, ERR_CHANGED, "view \"%s\" was given other columns while the query waited for it",
                             excerpt(tap->feed->name).text);
        tap_plant(tap, mark->version);
        return true;
    }
    for (size_t i = 0; i < tap->partition_count; i++) tap->limit[i] = position_in(&mark->ends, i);
    return self->inquiry || start_find(tap->plan->table, NULL, tap->next, &(int){0}, err);
}

static bool is_trivial(const PlanNode *node) {
    return node->kind == PLAN_VALUES ||
           ((node->kind == PLAN_PROJECT || node->kind == PLAN_FILTER) && is_trivial(node->inputs[0]));
}

/* Such a job may be waiting for the other system when it is cancelled. */
static bool reaches_out(const Plan *plan) {
    return plan && ((plan->sink && connector_reaches_out(&plan->sink->settings)) || reaches_out(plan->next));
}

static bool start_job(Query *self, Error *err) {
    Database *database = self->run.database;
    Hub *hub = hub_of(self);
    const Plan *plan = self->plan;
    bool needs_thread = self->inquiry || plan->next || !is_trivial(plan->root) || (plan->sink && !plan->sink->home);
    if (needs_thread && database->query_count >= MOST_QUERIES) {
        error_set(err, ERR_LIMIT, "the server is running %d queries already", MOST_QUERIES);
        return error_hint(err, "Try again soon. An open cursor counts until it is read to its end or closed.");
    }
    if (reaches_out(plan) && (self->control.stop_signal = eventfd(0, EFD_CLOEXEC)) < 0)
        return error_system(err, "cannot start the statement");
    bool ok = true;
    hub_lock(hub);
    self->host = host_new(taps_new(&self->binding->arena, plan));
    EACH_TAP(tap, &self->host.taps) ok = ok && aim_tap(self, tap, err);
    ok = ok && (!self->inquiry || self->inquiry->aim(self->inquiry, &self->host.taps, err));
    taps_need(&self->host.taps, false);
    vantage_close(&self->vantage);
    self->working = ok;
    hub_unlock(hub);
    if (!ok) return false;
    for (size_t i = 0; i < self->feed_count; i++) vantage_give_notices(self->run.session, self->feeds[i], true);
    self->phase = RUNS;
    self->task.run = run_job;
    self->has_thread = needs_thread;
    database->query_count += needs_thread;
    if (needs_thread)
        crew_give(hub->queries.crew, &self->task);
    else
        run_job(&self->task);
    return true;
}

static bool open_vantage(Query *self, Error *err) {
    const Plan *plan = self->plan;
    for (size_t i = 0; i < plan->source_count; i++) {
        Feed *feed = plan->sources[i]->table->home ? reference_of(plan->sources[i]->table)->feed : NULL;
        if (feed && !session_commit_early(self->run.session, feed, err)) return false;
        if (feed) ARENA_PUSH(&self->run.arena, self->feeds, self->feed_count, feed);
    }
    hub_lock(hub_of(self));
    vantage_close(&self->vantage);
    vantage_open(&self->vantage, &self->run, self->feeds, self->feed_count, true);
    hub_unlock(hub_of(self));
    self->phase = AWAITS_VANTAGE;
    return true;
}

/* A listing was made when the statement was planned, so it is made again. */
static bool list_again(Query *self, Error *err) {
    binding_list_again(self->binding);
    return open_vantage(self, err);
}

static void release_thread(Query *self) {
    self->run.database->query_count -= self->has_thread;
    self->has_thread = false;
}

static RunState conclude(Query *self, Error *err) {
    Session *session = self->run.session;
    const JobStats *stats = &self->stats;
    if (self->failed) {
        *err = self->failure;
        binding_tidy_error(self->binding, err);
        return RUN_FAILED;
    }
    if (self->limits.counts_reads && !self->inquiry)
        session_notice(session, false, "Rows read: %" PRIu64 ".", stats->read);
    if (stats->late)
        session_notice(session, true,
                       "%" PRIu64 " row%s late, and left out. SET 'query.keep-late-rows' = 'true' takes in all.",
                       stats->late, stats->late > 1 ? "s were" : " was");
    if (stats->rejected) {
        binding_tidy_error(self->binding, &self->stats.first_rejection);
        session_notice(session, true, "%" PRIu64 " row%s rejected, and left out. The first: %s.", stats->rejected,
                       stats->rejected > 1 ? "s were" : " was", stats->first_rejection.message);
    }
    if (self->plan->sink) self->run.summary.rows = stats->written;
    return staged_add_take(&session->held, &self->host.staged, err) ? RUN_DONE : RUN_FAILED;
}

/* False if the thread has ended and left none. */
static bool take_ready(Query *self) {
    hub_lock(hub_of(self));
    Buf spare = self->taken;
    self->taken = self->ready;
    self->ready = spare;
    self->ready.len = 0;
    bool working = self->working;
    pthread_cond_signal(&self->has_room);
    hub_unlock(hub_of(self));
    self->rest = buf_str(&self->taken);
    if (!working) release_thread(self);
    return working || self->rest.len;
}

static RunState give_rows(Query *self, size_t most, Batch *rows, Error *err) {
    if (!self->rest.len && !take_ready(self)) return conclude(self, err);
    if (!self->rest.len) return RUN_WAITING;
    const Type *row = self->inquiry ? self->inquiry->row : self->plan->changelog->row;
    arena_reset(&self->given);
    most = MIN(most, MIN(BATCH_ROWS, self->rest.len));
    *rows = (Batch){0, columns_empty(&self->given, row, most), row->field_count};
    for (size_t began = self->rest.len; self->rest.len && rows->len < most && began - self->rest.len < BACKLOG_BYTES;
         rows->len++)
        row_decode(&self->given, &self->rest, rows->columns, rows->column_count);
    return RUN_ROWS;
}

static RunState query_next(Run *run, size_t most, Batch *rows, Error *err) {
    Query *self = (Query *)run;
    while (self->phase != RUNS) {
        hub_lock(hub_of(self));
        RunState state = vantage_reach(&self->vantage, err);
        if (state == RUN_DONE && self->inquiry) state = self->inquiry->await(self->inquiry, run, err);
        hub_unlock(hub_of(self));
        if (state != RUN_DONE) return state;
        if (!(self->phase == AWAITS_JOBS ? list_again : start_job)(self, err)) return RUN_FAILED;
    }
    return give_rows(self, most, rows, err);
}

static bool query_cancel(Run *run) {
    Query *self = (Query *)run;
    hub_lock(hub_of(self));
    self->control.cancelled = true;
    if (self->control.stop_signal >= 0) eventfd_write(self->control.stop_signal, 1);
    pthread_cond_signal(&self->has_room);
    hub_unlock(hub_of(self));
    return true;
}

static bool query_close(Run *run) {
    Query *self = (Query *)run;
    hub_lock(hub_of(self));
    bool working = self->working;
    if (!working) taps_free(&self->host.taps);
    if (!working && self->inquiry) self->inquiry->close(self->inquiry);
    vantage_close(&self->vantage);
    hub_unlock(hub_of(self));
    if (working) return false;
    release_thread(self);
    if (self->control.stop_signal >= 0) close(self->control.stop_signal);
    staged_clear(&self->host.staged);
    buf_free(&self->ready);
    buf_free(&self->taken);
    arena_free(&self->given);
    binding_free(self->binding);
    pthread_cond_destroy(&self->has_room);
    return true;
}

static bool await_jobs(Query *self, Error *err) {
    if (!session_commit_early(self->run.session, NULL, err)) return false;
    Session *session = self->run.session;
    if (session->settled >= session->database->last_insert) return open_vantage(self, err);
    session->settled = session->database->last_insert;
    hub_lock(hub_of(self));
    vantage_open_on_jobs(&self->vantage, &self->run);
    hub_unlock(hub_of(self));
    return true;
}

Run *query_start(Session *session, Binding *binding, const Plan *plan, Error *err) {
    return query_inquire(session, binding, plan, NULL, err);
}

Run *query_inquire(Session *session, Binding *binding, const Plan *plan, Inquiry *inquiry, Error *err) {
    static const RunType type = {query_next, query_cancel, query_close};
    Query *self = run_new(session, &type, inquiry ? "EXPLAIN" : plan->sink ? "INSERT" : "SELECT", sizeof *self);
    self->inquiry = inquiry;
    self->binding = binding;
    self->plan = plan;
    self->limits = session->settings.limits;
    self->run.timeout = self->limits.query_timeout;
    self->control.stop_signal = -1;
    pthread_cond_init(&self->has_room, NULL);
    if ((binding->reads_jobs ? await_jobs : open_vantage)(self, err)) return &self->run;
    run_free(&self->run);
    return NULL;
}

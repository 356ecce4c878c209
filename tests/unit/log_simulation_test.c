/* log_simulation_test.c: the real log, used at random on a machine that crashes, fills up and fails to sync.
 * WEIR_CRASHES=N runs that many crashes, and WEIR_SEED=N starts from that seed. */
#include "base/bytes.h"
#include "base/simulator.h"
#include "log_producer_model.h"

enum { WRITES = 3, USUAL_CRASHES = 1000, CRASHES_PER_SEED = 12, LONGEST_LIFE = 400, AGE = 40 * MICROS_PER_SECOND };
#define FOLDER "/data/log"

typedef struct {
    uint64_t seed, crashes;
    const char *forgets_syncs;
    bool retains; /* every topic has a retention */
} Trial;

typedef struct {
    uint64_t crashes, power_cuts, in_recovery, failed_syncs, refusals, commits, rollbacks, torn_tails, compacted,
        expired, drops, doomed;
    uint64_t appended, peak; /* bytes */
    uint64_t digest;         /* of all that happened */
} Tally;

typedef struct {
    LogWrite *write;
    bool claims[STREAMS], spoiled, defers;
    bool doomed; /* a topic that it appended to has been dropped */
    StreamState streams[STREAMS];
    Buf records[STREAMS];
    bool puts[VALUES];
    uint64_t values[VALUES];
} Write;

typedef struct {
    Clock clock;
    Model model;
    Trial trial;
    Tally *tally;
    uint64_t seed, serial;
    Simulator *simulator;
    LogConfig config;
    Log *log;
    Write writes[WRITES];

    Buf history;      /* State, since the log was last opened. The last may be that of a commit with no answer */
    size_t safe;      /* the last of those that must survive a power cut */
    size_t committed; /* and a kill */
    uint64_t last_commit;
    uint64_t deferred; /* the last commit whose bulk was: until it is synced, a kill is no better than a power cut */
    bool exists, has_copied, will_fail_sync, stopped;
} World;

static Timestamp world_now(Clock *clock) { return ((World *)clock)->model.now; }
static uint64_t below(World *world, uint64_t bound) { return random_below(&world->seed, bound); }
static bool one_in(World *world, uint64_t count) { return !below(world, count); }
static State *history_of(const World *world) { return BUF_ITEMS(&world->history, State); }
static size_t history_length(const World *world) { return BUF_COUNT(&world->history, State); }

static bool has_failed_sync(const World *world) {
    return world->will_fail_sync && !simulator_faults(world->simulator).fail_at_sync;
}

/* A write fails only for a cause, and always once a sync has. */
static bool judge(World *world, bool ok, const Error *err) {
    Model *model = &world->model;
    if (ok) return expect(model, !has_failed_sync(world) && !world->stopped, "a write went on after a failed sync");
    if (err->code == ERR_FULL) {
        world->tally->refusals++;
        expect(model, simulator_faults(world->simulator).capacity, "a write was refused though there is room");
    } else {
        world->stopped = true;
        /* A disk that never writes in place may have no room for the header that deferred bulk held back. */
        bool lost_header = world->deferred && world->has_copied && strstr(err->message, "No space left");
        expect(model,
               err->code == ERR_IO && (has_failed_sync(world) || lost_header || simulator_is_down(world->simulator)),
               "a write failed: %s", err->message);
    }
    return false;
}

/* Writing */

static void remember(World *world, const State *state, bool is_certain) {
    BUF_PUSH(&world->history, State, *state);
    if (!is_certain) return;
    world->model.state = *state;
    if (!world->deferred || log_synced(world->log) >= world->deferred) world->committed = history_length(world) - 1;
}

static Write *some_write(World *world) {
    Write *write = &world->writes[one_in(world, 2) ? 0 : below(world, WRITES)];
    if (write->write) return write;
    write->write = log_begin(world->log);
    if ((write->defers = one_in(world, 4))) log_defer_bulk(write->write);
    return write;
}

static void forget(Write *write) {
    for (size_t stream = 0; stream < STREAMS; stream++) buf_free(&write->records[stream]);
    *write = (Write){0};
}

static bool pick_stream(World *world, size_t *stream) {
    if (!world->model.state.topics) return false;
    size_t topic = world->model.state.topics - 1 - below(world, MIN(world->model.state.topics, NAMES));
    *stream = topic * PARTITIONS + (one_in(world, 2) ? 0 : below(world, PARTITIONS));
    return is_live(&world->model.state, topic);
}

/* The write that may change a stream, or NULL if no topic was found. */
static Write *claim(World *world, size_t *stream) {
    if (!pick_stream(world, stream)) return NULL;
    for (size_t i = 0; i < WRITES; i++)
        if (world->writes[i].claims[*stream]) return &world->writes[i];
    Write *write = some_write(world);
    write->claims[*stream] = true;
    write->streams[*stream] = world->model.state.streams[*stream];
    log_trim(write->write, topic_of(world->log, *stream), *stream % PARTITIONS,
             0); /* so that it is the log's view too */
    return write;
}

static bool append_as(Write *write, Topic *topic, uint32_t partition, const ModelRecord *first,
                      const LogRecord records[], size_t count, Error *err) {
    if (first->producer.id < 0) return log_append(write->write, topic, partition, records, count, err);
    Buf batch = {0};
    if (first->kind == MARKER)
        put_transaction_marker(&batch, first->producer, records->time % 2, records->time);
    else
        put_record_batch(&batch, first->producer, first->kind == PLAIN ? 0 : BATCH_TRANSACTIONAL, records, count);
    bool ok = log_append_batch(write->write, topic, partition, buf_str(&batch), err);
    buf_free(&batch);
    return ok;
}

static void append(World *world) {
    enum { MOST = 40, RECORD_WEIGHT = 20, BATCH_WEIGHT = 120, RECORDS_PER_EPOCH = 100 };
    size_t stream;
    Write *write = claim(world, &stream);
    if (!write) return;
    Timestamp now = world->model.now;
    RecordKind kind = one_in(world, 5) ? IN_TRANSACTION + below(world, 2) : PLAIN;
    size_t count = kind == MARKER ? 1 : 1 + below(world, one_in(world, 6) ? MOST : 3);
    ModelRecord own[MOST];
    LogRecord records[MOST];
    StreamState *state = &write->streams[stream];
    state->weight += BATCH_WEIGHT;
    int64_t id = kind == PLAIN ? (int64_t)below(world, 2) - 1 : 1 + (int64_t)below(world, PRODUCERS - 1);
    Producer producer = {id, (int16_t)(state->end / RECORDS_PER_EPOCH), (int32_t)(random_next(&world->seed) >> 33)};
    for (size_t i = 0; i < count; i++) {
        own[i] = (ModelRecord){random_next(&world->seed), 0, kind, now / 1000 - (int64_t)below(world, 3000), now};
        own[i].producer = producer;
        own[i].batch_count = i ? 0 : (uint32_t)count;
        records[i] = log_record_of(&own[i]);
        state->weight += RECORD_WEIGHT + records[i].value.len;
        world->tally->appended += records[i].value.len;
    }
    Error err;
    bool ok = append_as(write, topic_of(world->log, stream), stream % PARTITIONS, own, records, count, &err);
    expect(&world->model, !ok || !write->spoiled, "an append went on after one had failed");
    if (write->spoiled || (write->spoiled = !judge(world, ok, &err))) return;
    for (size_t i = 0; i < count; i++) own[i].weight = state->weight;
    buf_append(&write->records[stream], own, count * sizeof *own);
    state->end += (int64_t)count;
}

static void move_watermark(World *world) {
    size_t stream;
    Write *write = claim(world, &stream);
    if (!write) return;
    write->streams[stream].watermark = world->model.now;
    log_set_watermark(write->write, topic_of(world->log, stream), stream % PARTITIONS, world->model.now);
}

static void trim(World *world) {
    size_t stream;
    Write *write = claim(world, &stream);
    if (!write || world->trial.retains) return;
    StreamState *state = &write->streams[stream];
    int64_t start = one_in(world, 4) ? state->end : (int64_t)below(world, (uint64_t)state->end + 1);
    state->start = MAX(state->start, start);
    log_trim(write->write, topic_of(world->log, stream), stream % PARTITIONS, start);
}

static void put(World *world) {
    Write *write = some_write(world);
    size_t which = below(world, VALUES);
    write->puts[which] = true;
    write->values[which] = random_next(&world->seed);
    log_put(write->write, name_of(which), bytes_of(write->values[which]));
}

static State state_after(World *world, const Write *write, uint64_t commit) {
    enum { EMPTY_FRAME_WEIGHT = 60 };
    Model *model = &world->model;
    State next = model->state;
    next.serial = world->serial;
    next.commit = commit ? commit : UINT64_MAX;
    for (size_t i = 0; i < VALUES; i++)
        if (write->puts[i]) next.values[i] = write->values[i];
    for (size_t stream = 0; stream < STREAMS; stream++) {
        if (!write->claims[stream]) continue;
        BUF_EACH(ModelRecord, record, &write->records[stream]) record->commit = commit;
        buf_put(&model->records[stream], buf_str(&write->records[stream]));
        next.streams[stream] = write->streams[stream];
        next.streams[stream].weight += EMPTY_FRAME_WEIGHT;
    }
    return next;
}

static uint64_t commit_with_serial(World *world, LogWrite *write, Error *err) {
    world->serial++;
    log_put(write, STR("serial"), (Str){(const char *)&world->serial, sizeof world->serial});
    return log_commit(write, err);
}

static void commit(World *world) {
    Write *write = some_write(world);
    Error err;
    bool was_stopped = world->stopped;
    uint64_t number = commit_with_serial(world, write->write, &err);
    write->spoiled |= write->doomed;
    if (number && write->defers) world->deferred = number;
    world->tally->doomed += !number && err.code == ERR_NO_TABLE;
    expect(&world->model, !number || (!write->spoiled && number > world->last_commit), "a wrong commit was made");
    if (!write->spoiled && (judge(world, number, &err) || world->stopped != was_stopped)) {
        State next = state_after(world, write, number);
        remember(world, &next, number);
        world->last_commit = MAX(world->last_commit, number);
        world->tally->commits += number != 0;
    }
    forget(write);
}

static void abandon_write(Write *write) {
    log_abort(write->write);
    forget(write);
}

static void abandon(World *world) { abandon_write(some_write(world)); }

static void sync_bulk(World *world) {
    Write *write = some_write(world);
    Error err;
    if (log_sync_bulk(write->write, &err) || write->spoiled) return;
    judge(world, false, &err);
    abandon_write(write);
}

/* Topics */

static TopicConfig some_config(World *world) {
    TopicConfig config = {PARTITIONS, .segment_bytes = 100 + below(world, one_in(world, 4) ? 12000 : 1500)};
    uint64_t retention = world->trial.retains ? below(world, 3) : below(world, 8);
    if (retention == 0 || retention == 2) config.retention_age = AGE;
    if (retention == 1 || retention == 2) config.retention_bytes = 1 + below(world, 6000);
    config.compacted = one_in(world, 2);
    return config;
}

static void lose_claims(World *world, size_t topic) {
    for (Write *write = world->writes; write < world->writes + WRITES; write++)
        for (size_t stream = topic * PARTITIONS; stream < (topic + 1) * PARTITIONS; stream++) {
            write->doomed |= write->records[stream].len > 0;
            write->claims[stream] = false;
        }
    world->tally->drops++;
}

static void edit_in(World *world, LogWrite *write, State *next) {
    size_t stream, added = next->topics, namesake = added - NAMES;
    bool name_is_taken = added >= NAMES && is_live(next, namesake);
    if (one_in(world, 3) && pick_stream(world, &stream)) {
        TopicConfig *config = &next->configs[stream / PARTITIONS];
        *config = some_config(world);
        log_configure_topic(write, topic_of(world->log, stream), config);
    }
    if (added == TOPICS) return;
    if (name_is_taken && one_in(world, 4)) {
        log_drop_topic(write, topic_of(world->log, namesake * PARTITIONS));
        next->dropped[namesake] = true;
        name_is_taken = false;
        if (one_in(world, 2)) return;
    }
    next->configs[added] = some_config(world);
    next->topics += log_add_topic(write, name_of(added % NAMES), &next->configs[added], &(Error){0});
    expect(&world->model, next->topics == added + !name_is_taken, "a name was wrongly free or taken");
}

static void edit_topics(World *world) {
    Model *model = &world->model;
    State next = model->state;
    LogWrite *write = log_begin(world->log);
    edit_in(world, write, &next);
    Error err;
    bool was_stopped = world->stopped;
    uint64_t number = commit_with_serial(world, write, &err);
    if (!judge(world, number, &err) && world->stopped == was_stopped) return;
    next.serial = world->serial;
    next.commit = number ? number : UINT64_MAX;
    world->last_commit = MAX(world->last_commit, number);
    for (size_t i = 0; i < next.topics; i++) {
        model->was_compacted[i] |= next.configs[i].compacted;
        if (number && next.dropped[i] && !model->state.dropped[i]) lose_claims(world, i);
    }
    remember(world, &next, number);
}

static void spare(World *world) {
    size_t stream;
    if (!pick_stream(world, &stream) || world->trial.retains) return;
    int64_t *spared = &world->model.spared[stream];
    *spared =
        one_in(world, 2) ? INT64_MAX : (int64_t)below(world, (uint64_t)world->model.state.streams[stream].end + 1);
    log_spare(topic_of(world->log, stream), stream % PARTITIONS, *spared);
}

/* Time, room and reading */

static void note_synced(World *world) {
    for (size_t i = world->safe; i < history_length(world); i++)
        if (history_of(world)[i].commit <= log_synced(world->log)) world->safe = i;
    for (size_t stream = 0; stream < STREAMS; stream++) {
        if (!is_live(&world->model.state, stream / PARTITIONS)) continue;
        Extent extent = extent_of(world->log, stream);
        expect(&world->model, extent.synced == MAX(extent.start, history_of(world)[world->safe].streams[stream].end),
               "stream %zu is shown as synced up to %" PRId64, stream, extent.synced);
    }
}

static void sync_log(World *world) {
    uint64_t wanted = one_in(world, 2) ? world->last_commit : below(world, world->last_commit + 1);
    bool wait = one_in(world, 3);
    Error err;
    if (judge(world, log_sync(world->log, wanted, wait, &err), &err))
        expect(&world->model, !wait || log_synced(world->log) >= wanted, "a sync did not wait");
    else
        expect(&world->model, err.code != ERR_FULL, "a full disk failed a sync");
    note_synced(world);
}

static void pass_time(World *world) {
    uint64_t most = one_in(world, 300) ? 2 * MICROS_PER_DAY : one_in(world, 6) ? AGE / 2 : 2 * MICROS_PER_SECOND;
    world->model.now += (int64_t)below(world, most);
}

static void change_room(World *world) {
    Faults faults = simulator_faults(world->simulator);
    bool fills = !faults.capacity && one_in(world, 3);
    faults.capacity = fills ? simulator_bytes_used(world->simulator) + below(world, 2) * below(world, 4000) : 0;
    faults.copies_on_write = fills && one_in(world, 4);
    world->has_copied |= faults.copies_on_write;
    simulator_set_faults(world->simulator, faults);
}

static void read_some(World *world) {
    size_t stream;
    if (!pick_stream(world, &stream)) return;
    uint64_t until = below(world, (uint64_t)world->model.state.streams[stream].end + 1);
    uint64_t from = until - below(world, MIN(until, 30) + 1);
    check_records(&world->model, world->log, stream, (int64_t)from, (int64_t)until, below(world, 2000));
    check_producers(&world->model, world->log, stream, (int64_t)from, (int64_t)until);
    int64_t time = until ? record_at(&world->model, stream, (int64_t)until - 1)->time : 0;
    check_time(&world->model, world->log, stream, time + (int64_t)below(world, 2));
}

static void take_step(World *world) {
    static const struct {
        void (*act)(World *world);
        uint64_t share;
    } actions[] = {{append, 28},        {commit, 21},   {sync_log, 23}, {pass_time, 8}, {read_some, 4},
                   {move_watermark, 3}, {put, 3},       {abandon, 2},   {trim, 1},      {change_room, 2},
                   {edit_topics, 2},    {sync_bulk, 2}, {spare, 1}};
    size_t i = 0;
    for (uint64_t pick = below(world, 100); pick >= actions[i].share; i++) pick -= actions[i].share;
    actions[i].act(world);
    check_state(&world->model, world->log);
    Tally *tally = world->tally;
    uint64_t used = simulator_bytes_used(world->simulator);
    tally->peak = MAX(tally->peak, used);
    tally->digest = hash_mix(tally->digest + used) + log_synced(world->log);
}

/* Crashing and recovering */

static void adopt(World *world, size_t found) {
    Model *model = &world->model;
    model->state = history_of(world)[found];
    model->state.commit = world->last_commit = log_synced(world->log);
    world->deferred = 0;
    for (size_t stream = 0; stream < STREAMS; stream++) {
        model->records[stream].len = (size_t)model->state.streams[stream].end * sizeof(ModelRecord);
        BUF_EACH(ModelRecord, record, &model->records[stream])
            if (!record->commit) record->commit = world->last_commit;
    }
    check_everything(model, world->log);
    for (size_t stream = 0; stream < STREAMS && !*model->fault; stream++)
        if (is_live(&model->state, stream / PARTITIONS)) check_producers(model, world->log, stream, 0, INT64_MAX);
    world->history.len = world->safe = 0;
    remember(world, &model->state, true);
}

static void check_recovery(World *world) {
    uint64_t serial = read_u64(&(ByteReader){log_get(world->log, STR("serial"))});
    size_t found = history_length(world);
    for (size_t i = 0; i < history_length(world); i++)
        if (history_of(world)[i].serial == serial) found = i;
    if (!expect(&world->model, found < history_length(world), "write %" PRIu64 " is the last, and may not be",
                serial) ||
        !expect(&world->model, found >= world->committed, "a commit was lost"))
        return;
    world->tally->rollbacks += found + 1 < history_length(world);
    adopt(world, found);
}

static bool start_log(World *world) {
    Faults faults = {.crash_at_change = 1 + below(world, one_in(world, 5) ? 12 : LONGEST_LIFE),
                     .fail_at_sync = one_in(world, 5) ? 1 + below(world, one_in(world, 3) ? 6 : 80) : 0,
                     .capacity = one_in(world, 10) ? simulator_bytes_used(world->simulator) + 1 : 0,
                     .forgets_syncs = world->trial.forgets_syncs};
    simulator_set_faults(world->simulator, faults);
    world->will_fail_sync = faults.fail_at_sync;
    world->stopped = false;
    for (size_t stream = 0; stream < STREAMS; stream++) world->model.spared[stream] = INT64_MAX;
    Error err;
    world->log = log_open(&world->config, &err);
    if (!judge(world, world->log, &err)) {
        expect(&world->model, world->stopped || !world->exists, "a full disk kept the log from opening");
        world->tally->in_recovery++;
        return false;
    }
    world->exists = true;
    check_recovery(world);
    return true;
}

static void use_log(World *world) {
    for (uint64_t left = below(world, 2 * LONGEST_LIFE); left-- && !*world->model.fault;) {
        take_step(world);
        if (simulator_is_down(world->simulator)) return;
        if (world->stopped) left = MIN(left, 20);
    }
    if (world->stopped || simulator_faults(world->simulator).capacity) check_everything(&world->model, world->log);
    Error err;
    if (one_in(world, 2) && judge(world, log_seal(world->log, &err), &err)) world->safe = history_length(world) - 1;
}

static void on_fault(void *context, const Error *fault) {
    expect(&((World *)context)->model, false, "the check found that %s", fault->message);
}

static void on_remark(void *context, const char *text) {
    ((World *)context)->tally->torn_tails += strstr(text, "a crash tore") != NULL;
}

static void crash(World *world) {
    simulator_crash(world->simulator);
    log_close(world->log);
    for (size_t i = 0; i < WRITES; i++) forget(&world->writes[i]);
    CrashKind kind = one_in(world, 3) ? CRASH_KILL : CRASH_POWER;
    world->committed = kind == CRASH_POWER ? world->safe : MAX(world->committed, world->safe);
    world->tally->crashes++;
    world->tally->power_cuts += kind == CRASH_POWER;
    world->tally->failed_syncs += has_failed_sync(world);
    simulator_restart(world->simulator, kind);
    Error err;
    bool ok = log_check(world->config.disk, FOLDER, &(Findings){world, on_fault, on_remark}, &(LogTotals){0}, &err);
    expect(&world->model, ok || (!world->exists && err.code == ERR_USAGE), "the check failed: %s", err.message);
}

/* Gives the fault that it found, or "". */
static const char *run(Trial trial, Tally *tally) {
    static World world;
    world = (World){{world_now}, .trial = trial, .tally = tally, .seed = hash_mix(trial.seed)};
    Model *model = &world.model;
    model->now = 20000 * MICROS_PER_DAY;
    for (size_t stream = 0; stream < STREAMS; stream++) model->state.streams[stream].watermark = TIME_BEGINNING;
    remember(&world, &model->state, true);
    world.simulator = simulator_new(trial.seed);
    world.config =
        (LogConfig){simulator_disk(world.simulator), simulator_scheduler(world.simulator), &world.clock, FOLDER};
    world.config.journal_bytes = 1000 + below(&world, 12000);
    world.config.bulk_bytes = 100 + below(&world, 2000);

    for (uint64_t i = 0; i < trial.crashes && !*model->fault; i++) {
        if (start_log(&world)) use_log(&world);
        crash(&world);
    }
    tally->compacted += model->compacted;
    tally->expired += model->expired;
    for (size_t stream = 0; stream < STREAMS; stream++) buf_free(&model->records[stream]);
    buf_free(&world.history);
    arena_free(&model->scratch);
    simulator_free(world.simulator);
    return model->fault;
}

static void run_soundly(Trial trial, Tally *tally) {
    const char *fault = run(trial, tally);
    if (*fault) fail_msg("seed %" PRIu64 ": %s", trial.seed, fault);
}

static uint64_t setting(const char *name, uint64_t usual) {
    return getenv(name) ? strtoull(getenv(name), NULL, 10) : usual;
}

static void commits_survive_crashes(void **state UNUSED) {
    Tally tally = {0};
    uint64_t crashes = setting("WEIR_CRASHES", USUAL_CRASHES);
    for (uint64_t seed = setting("WEIR_SEED", 1); tally.crashes < crashes; seed++)
        run_soundly((Trial){seed, MIN(CRASHES_PER_SEED, crashes - tally.crashes)}, &tally);
    print_message("%" PRIu64 " crashes: %" PRIu64 " power cuts, %" PRIu64 " during recovery, %" PRIu64
                  " after a failed sync, %" PRIu64 " torn tails.\n%" PRIu64 " commits, and %" PRIu64
                  " writes refused by a full disk.\n",
                  tally.crashes, tally.power_cuts, tally.in_recovery, tally.failed_syncs, tally.torn_tails,
                  tally.commits, tally.refusals);
    if (crashes < USUAL_CRASHES) return;
    uint64_t counts[] = {tally.in_recovery, tally.failed_syncs, tally.refusals, tally.rollbacks,
                         tally.torn_tails,  tally.compacted,    tally.expired,  tally.drops};
    for (size_t i = 0; i < COUNT_OF(counts); i++) assert_in_range(counts[i], 50, UINT64_MAX);
    assert_in_range(tally.doomed, 5, UINT64_MAX);
}

static bool finds(const char *forgets_syncs, const char *words) {
    for (uint64_t seed = 1; seed <= 50; seed++)
        if (strstr(run((Trial){seed, CRASHES_PER_SEED, forgets_syncs}, &(Tally){0}), words)) return true;
    return false;
}

static void a_forgotten_sync_is_found(void **state UNUSED) {
    assert_true(finds(".journal", "a commit was lost"));
    assert_true(finds("retired.new", "it was written under another name"));
    assert_true(finds(".segment", ".segment is damaged"));
    assert_true(finds("/segments", ".segment is missing"));
    assert_true(finds("/checkpoint", "/checkpoint is damaged"));
}

static void retention_bounds_the_disk(void **state UNUSED) {
    Tally tally = {0};
    run_soundly((Trial){1, 200, .retains = true}, &tally);
    assert_in_range(tally.peak, 1, 150 << 10);
    assert_in_range(tally.appended, 10 * tally.peak, UINT64_MAX);
}

static void a_seed_gives_one_run(void **state UNUSED) {
    Tally tallies[3] = {0};
    for (size_t i = 0; i < COUNT_OF(tallies); i++) run_soundly((Trial){1 + i / 2, CRASHES_PER_SEED}, &tallies[i]);
    assert_memory_equal(&tallies[0], &tallies[1], sizeof(Tally));
    assert_int_not_equal(tallies[0].digest, tallies[2].digest);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(commits_survive_crashes),
        cmocka_unit_test(a_forgotten_sync_is_found),
        cmocka_unit_test(retention_bounds_the_disk),
        cmocka_unit_test(a_seed_gives_one_run),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

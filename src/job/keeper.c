/* keeper.c: when to take a snapshot, and the order in which it becomes safe. */
#include "job/keeper.h"

enum {
    IMAGE_VERSION = 1,
    /* Of steps, which a recovery would have to take again. Between these two, storing takes a tenth of the time. */
    LEAST_BUSY_MICROS = 100 * MICROS_PER_MILLI,
    MOST_BUSY_MICROS = MICROS_PER_SECOND,
    TOO_BUSY_TO_BE_GENTLE_MICROS = 2 * MOST_BUSY_MICROS,
    BUSY_PER_STORING = 10,
    STORED_BYTES = 256 << 20,
    LEAST_BYTES_TO_STOCK = 16 << 20,
    AGE_MICROS = 60 * MICROS_PER_SECOND,
};

static const double RIPE_ENOUGH_TO_STOCK = 0.6;

static StreamBounds steps_of(const Keeper *keeper) { return keeper->store->bounds(keeper->store, STREAM_STEPS); }

void keeper_save_sources(Graph *graph, Buf *out) {
    Buf saved = {0};
    for (size_t i = 0; i < graph->intake.reader_count; i++) {
        Source *source = graph->intake.readers[i].source;
        saved.len = 0;
        source->type->save(source, &saved);
        put_sized(out, buf_str(&saved));
    }
    buf_free(&saved);
}

bool keeper_restore_sources(Graph *graph, ByteReader *in, Error *err) {
    for (size_t i = 0; i < graph->intake.reader_count; i++) {
        Source *source = graph->intake.readers[i].source;
        Str saved = read_sized(in);
        if (in->failed) return store_malformed(graph->config->store, "what was saved of the tables", err);
        if (!source->type->restore(source, saved, graph->runtime.pool, err)) return false;
    }
    return true;
}

static void stock_up(void *context) { heap_stock_spares(((const Keeper *)context)->state_bytes); }

static void store_image(void *context) {
    Keeper *keeper = context;
    if (snapshots_store_take(keeper->snapshots, &keeper->image, &keeper->failure)) keeper->failure.code = ERR_NONE;
}

static bool refuse_missing(const JobStore *store, Error *err) {
    error_set(err, ERR_DAMAGED, "the snapshot in %s is missing, or is not the one that goes with the log",
              store->snapshots);
    return error_hint(err, "Nothing was deleted. Restore the whole of %s from one copy.", store->folder);
}

bool keeper_image_fits(Str image, StreamBounds steps) {
    ByteReader in = {image};
    read_varint(&in);
    int64_t position = (int64_t)read_varint(&in);
    return !steps.end || (!in.failed && position >= steps.start && position <= steps.end);
}

bool keeper_open(Keeper *keeper, Graph *graph, ImageReader *rest, Error *err) {
    JobStore *store = graph->config->store;
    *keeper = (Keeper){graph, store, .stocking = {store->scheduler, stock_up, keeper},
                       .storing = {store->scheduler, store_image, keeper}};
    keeper->pinned_at = graph->config->clock->now(graph->config->clock);
    *rest = (ImageReader){0};
    keeper->snapshots = snapshots_open(store->disk, store->snapshots, graph->runtime.pool, &keeper->image, err);
    if (!keeper->snapshots) return false;
    StreamBounds steps = steps_of(keeper);
    if (!steps.end) return true; /* nothing has happened yet, so the job may as well begin with today's files */
    if (!keeper_image_fits(buf_str(&keeper->image.bytes), steps)) return refuse_missing(store, err);

    *rest = (ImageReader){&keeper->image, {buf_str(&keeper->image.bytes)}};
    if (read_varint(&rest->in) != IMAGE_VERSION) return store_malformed(store, "the version of the snapshot", err);
    keeper->position = (int64_t)read_varint(&rest->in);
    return keeper_restore_sources(graph, &rest->in, err);
}

void keeper_close(Keeper *keeper) {
    if (keeper->snapshots) snapshots_pace(keeper->snapshots)->gentle = false;
    errand_free(&keeper->stocking);
    errand_free(&keeper->storing);
    image_free(&keeper->image);
    snapshots_close(keeper->snapshots);
}

static void pin(Keeper *keeper) {
    image_free(&keeper->image);
    keeper->position = steps_of(keeper).end;
    put_varint(&keeper->image.bytes, IMAGE_VERSION);
    put_varint(&keeper->image.bytes, (uint64_t)keeper->position);
    keeper_save_sources(keeper->graph, &keeper->image.bytes);
    graph_save(keeper->graph, &keeper->image);
    const JobAnnex *annex = &keeper->graph->config->annex;
    if (annex->save) annex->save(annex->context, keeper->graph, &keeper->image);
    keeper->phase = KEEPER_PINNED;
    keeper->pinned_at = MAX(keeper->pinned_at, keeper->graph->runtime.now);
    keeper->busy_micros = 0;
    keeper->stored_bytes = 0;
}

/* How near the next snapshot is: it is due at 1. */
static double ripeness(const Keeper *keeper) {
    int64_t steps = (steps_of(keeper).end - keeper->position) / 2, most = (int64_t)keeper->store->snapshot_steps;
    if (!steps || writers_have_ended(&keeper->graph->writers)) return 0;
    int64_t enough = MIN(MAX(BUSY_PER_STORING * keeper->storing_micros, LEAST_BUSY_MICROS), MOST_BUSY_MICROS);
    double by_work = (double)keeper->busy_micros / (double)enough;
    double by_bytes = (double)keeper->stored_bytes / STORED_BYTES;
    double by_age = (double)(keeper->graph->runtime.now - keeper->pinned_at) / AGE_MICROS;
    double by_steps = most ? (double)steps / (double)most : 0;
    return MAX(MAX(by_work, by_bytes), MAX(by_age, by_steps));
}

/* In a server, others wait for the same disk. But a slow snapshot must not lengthen a recovery by much. */
static bool may_be_gentle(const Keeper *keeper) {
    return keeper->graph->config->hosted && keeper->busy_micros < TOO_BUSY_TO_BE_GENTLE_MICROS &&
           !keeper->graph->runtime.more_follows;
}

/* An image must never be safe before the steps that it reflects, and those are dropped only once it is. */
static bool move_on(Keeper *keeper, bool wait, Error *err) {
    JobStore *store = keeper->store;
    snapshots_pace(keeper->snapshots)->gentle = !wait && may_be_gentle(keeper);
    if (keeper->phase == KEEPER_PINNED) {
        if (steps_of(keeper).synced < keeper->position && !store->sync(store, wait, err)) return false;
        if (steps_of(keeper).synced < keeper->position) return true;
        keeper->phase = KEEPER_STORING;
        errand_start(&keeper->storing);
    }
    if (keeper->phase != KEEPER_STORING) return true;
    if (wait) errand_await(&keeper->storing);
    if (!errand_is_done(&keeper->storing)) return true;
    if (keeper->failure.code) {
        *err = keeper->failure;
        return false;
    }
    keeper->phase = KEEPER_IDLE;
    keeper->storing_micros = MAX(keeper->graph->runtime.now - keeper->pinned_at, 0); /* `now` is set by a step */
    const JobAnnex *annex = &keeper->graph->config->annex;
    if (annex->stored) annex->stored(annex->context);
    store->trim(store, STREAM_STEPS, keeper->position);
    return store->commit(store, err);
}

/* A snapshot never waits for this: to put it off would lengthen a recovery. */
static void keep_stocked(Keeper *keeper) {
    if (!errand_is_done(&keeper->stocking)) return;
    keeper->state_bytes = graph_state_bytes(keeper->graph);
    if (keeper->state_bytes >= LEAST_BYTES_TO_STOCK) errand_start(&keeper->stocking);
}

bool keeper_tend(Keeper *keeper, Error *err) {
    double ripe = ripeness(keeper);
    if (ripe >= 1 && keeper->phase == KEEPER_IDLE)
        pin(keeper);
    else if (ripe >= RIPE_ENOUGH_TO_STOCK)
        keep_stocked(keeper);
    return move_on(keeper, false, err);
}

bool keeper_is_current(const Keeper *keeper) {
    return keeper->phase == KEEPER_IDLE && steps_of(keeper).end == keeper->position;
}

Timestamp keeper_due(const Keeper *keeper) {
    bool has_steps = steps_of(keeper).end > keeper->position + 1 && !writers_have_ended(&keeper->graph->writers);
    return has_steps ? keeper->pinned_at + AGE_MICROS : TIME_NEVER;
}

bool keeper_snapshot_now(Keeper *keeper, Error *err) {
    if (!move_on(keeper, true, err)) return false;
    pin(keeper);
    return move_on(keeper, true, err);
}

bool keeper_discard(Keeper *keeper, Error *err) {
    if (!move_on(keeper, true, err)) return false;
    image_free(&keeper->image);
    keeper->position = steps_of(keeper).end;
    keeper->phase = KEEPER_PINNED;
    return move_on(keeper, true, err);
}

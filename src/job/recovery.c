/* recovery.c: replays steps, and says what a resumed job will not read. */
#include "job/recovery.h"

#include "job/step.h"

#define FINISHED STR("finished")

static bool replay_steps(Graph *graph, int64_t from, Error *err) {
    JobStore *store = graph->config->store;
    int64_t end = store->bounds(store, STREAM_STEPS).end;
    Arena arena = {0};
    Buf input = {0};
    bool ok = true;
    graph->intake.replaying = true;
    outlets_mute(&graph->outlets, true);
    for (int64_t next = from; ok && next < end; arena_reset(&arena)) {
        StreamRecords records = {0};
        ok = store->read(store, STREAM_STEPS, next, end, &arena, &records, err);
        for (size_t i = 0; ok && i < records.count; i++, next++) {
            if ((next - from) % 2) {
                ok = step_replay(graph, buf_str(&input), records.items[i], err);
                input.len = 0;
            } else {
                buf_put(&input, records.items[i]);
            }
        }
    }
    outlets_mute(&graph->outlets, false);
    graph->stats->read_earlier = graph->intake.rows_read;
    ok = ok && (!input.len || step_retake(graph, buf_str(&input), err));
    graph->intake.replaying = false;
    buf_free(&input);
    arena_free(&arena);
    return ok;
}

/* The time for which the job was down is not silence: it could not have heard anything. */
static void requeue(Reader *reader, int64_t downtime) {
    for (size_t i = 0; i < reader->partition_count; i++) reader->partitions[i].heard += downtime;
    reader_requeue(reader);
}

static const char *left_out(const Reader *reader) {
    return reader->source->type->left_out ? reader->source->type->left_out(reader->source) : NULL;
}

static void tell_of_left_out(const Graph *graph, const Reader *reader) {
    const JobObserver *observer = &graph->config->observer;
    const char *name = left_out(reader);
    if (!name) return;
    Str notice = arena_printf(graph->runtime.arena,
                              "%s has appeared or grown since the job began. Its new rows are not read, as they would "
                              "be by a job that began with --follow.",
                              name);
    observer->notice(observer->context, notice.data);
}

static bool catch_up(Keeper *keeper, Graph *graph, ImageReader *image, Timestamp now, Error *err) {
    const JobAnnex *annex = &graph->config->annex;
    graph_restore(graph, image);
    if (annex->restore && !image->in.failed) annex->restore(annex->context, graph, image);
    if (!read_all(&image->in)) return store_malformed(keeper->store, "the snapshot", err);
    if (annex->stored) annex->stored(annex->context);
    image_free(&keeper->image);
    Clock *clock = graph->config->clock;
    if (!replay_steps(graph, keeper->position, err)) return false;
    keeper->busy_micros = clock->now(clock) - now;
    now = clock->now(clock);
    for (size_t i = 0; i < graph->intake.reader_count; i++) {
        requeue(&graph->intake.readers[i], now - MIN(graph->runtime.now, now));
        tell_of_left_out(graph, &graph->intake.readers[i]);
    }
    return true;
}

bool recovery_resume(Keeper *keeper, Graph *graph, const Plan *plan, Error *err) {
    JobStore *store = graph->config->store;
    ImageReader image;
    if (!keeper_open(keeper, graph, &image, err) || !graph_build(graph, plan, err) ||
        !store->establish(store, STREAM_FIRST_SINK + graph->writers.count, err))
        return false;
    Timestamp now = graph->config->clock->now(graph->config->clock);
    if (!outlets_restore(&graph->outlets, now, err)) return false;
    return image.image ? catch_up(keeper, graph, &image, now, err) : keeper_snapshot_now(keeper, err);
}

bool recovery_mark_finished(Keeper *keeper, Error *err) {
    JobStore *store = keeper->store;
    Buf sources = {0};
    put_varint(&sources, keeper->graph->intake.reader_count);
    keeper_save_sources(keeper->graph, &sources);
    store->put(store, FINISHED, buf_str(&sources));
    buf_free(&sources);
    return store->commit(store, err) && store->sync(store, true, err) && keeper_discard(keeper, err);
}

bool recovery_has_finished(JobStore *store) { return store->get(store, FINISHED).data != NULL; }

bool recovery_check_finished(Graph *graph, Error *err) {
    JobStore *store = graph->config->store;
    const Intake *intake = &graph->intake;
    ByteReader in = {store->get(store, FINISHED)};
    in.failed = read_varint(&in) != intake->reader_count;
    if (!keeper_restore_sources(graph, &in, err)) return false;
    for (const Reader *reader = intake->readers; reader < intake->readers + intake->reader_count; reader++) {
        const char *name = left_out(reader);
        if (name)
            error_set(err, ERR_CHANGED, "the job in %s has finished, and %s has appeared or grown since it began",
                      store->folder, name);
        else if (reader->source->kept && !reader->source->grows)
            error_set(err, ERR_CHANGED, "the job in %s has finished, so it can take no more rows from its pipe",
                      store->folder);
        else
            continue;
        return error_hint(err, "The end of its input closed every window. Begin again with a new folder, and with "
                               "--follow if files will go on growing.");
    }
    return true;
}

/* step.c: what a live step decides from the state of its inputs, a replayed one reads from its outcome. */
#include "job/step.h"

#include <inttypes.h>

#include "job/idle.h"
#include "job/step_input.h"

enum { RECORD_OUTCOME = 'O' };

static bool put_proof(Graph *graph, Buf *out, Error *err) {
    uint32_t checksum;
    if (!outlets_end_step(&graph->outlets, &checksum, err)) return false;
    put_u32(out, checksum);
    put_varint(out, graph->intake.rows_read);
    put_varint(out, graph->stats->late);
    put_varint(out, graph->stats->rejected);
    put_varint(out, graph->stats->written);
    return true;
}

static bool commit_outcome(Graph *graph, Error *err) {
    JobStore *store = graph->config->store;
    Buf record = {0};
    put_u8(&record, RECORD_OUTCOME);
    put_u8(&record, graph->runtime.more_follows);
    put_i64(&record, graph->runtime.alarm);
    for (size_t i = 0; i < graph->intake.reader_count; i++) {
        put_i64(&record, graph->intake.readers[i].promised);
        put_u8(&record, graph->intake.readers[i].on_clock);
    }
    bool ok = put_proof(graph, &record, err) && store->append(store, STREAM_STEPS, buf_str(&record), err) &&
              store->commit(store, err);
    buf_free(&record);
    return ok;
}

/* A step that meets a bad record is not committed, so that it can be taken again once that is mended. */
static bool met_bad_record(const Graph *graph, Error *err) {
    if (graph->intake.failure.code) *err = graph->intake.failure;
    return graph->intake.failure.code;
}

static bool finish_and_commit(Graph *graph, bool more_follows, Error *err) {
    graph->runtime.more_follows = more_follows;
    idle_set_promises(&graph->intake);
    if (!graph_finish_step(graph, err)) return false;
    if (!graph->config->store) return true; /* the rows before a bad record have their effect */
    return !met_bad_record(graph, err) && commit_outcome(graph, err);
}

/* What a followed file gave is still in it, where a bad record can be mended. */
static bool has_kept_input(const Intake *intake) {
    for (size_t i = 0; i < intake->piece_count; i++)
        if (intake->pieces[i].reader->source->kept && !intake->pieces[i].reader->source->grows) return true;
    return false;
}

static bool store_input(Graph *graph, uint64_t *stored_bytes, Error *err) {
    JobStore *store = graph->config->store;
    Str record = step_input_take(&graph->intake);
    *stored_bytes += record.len;
    return store->append(store, STREAM_STEPS, record, err) &&
           (!has_kept_input(&graph->intake) || store->commit(store, err));
}

bool step_take(Graph *graph, bool batch_goes_on, uint64_t *stored_bytes, Error *err) {
    Intake *intake = &graph->intake;
    if (graph->config->store && !store_input(graph, stored_bytes, err)) return false;
    if (!intake_decode(intake, err)) return false;
    bool mid_batch = batch_goes_on && !intake->failure.code && !intake->pieces[intake->piece_count - 1].chunk.last;
    return finish_and_commit(graph, mid_batch || intake_is_mid_commit(intake) || intake_backlog_goes_on(intake), err);
}

bool step_retake(Graph *graph, Str input, Error *err) {
    Intake *intake = &graph->intake;
    if (!step_input_apply(intake, graph->config->store, input, err) || !intake_decode(intake, err)) return false;
    for (size_t i = 0; i < intake->reader_count; i++) reader_requeue(&intake->readers[i]);
    return finish_and_commit(graph, false, err);
}

static bool check_proof(Graph *graph, Str recorded, Error *err) {
    Buf proof = {0};
    bool ok = put_proof(graph, &proof, err), same = str_equal(buf_str(&proof), recorded);
    buf_free(&proof);
    if (!ok || same) return ok;
    error_set(err, ERR_CHANGED, "step %" PRIu64 " of the job in %s does not give the output that it gave before",
              graph->intake.steps, graph->config->store->folder);
    return error_hint(err, "Resume it with the weir, user functions and options that it last ran with. After a clean "
                           "stop they may change.");
}

bool step_replay(Graph *graph, Str input, Str outcome, Error *err) {
    Intake *intake = &graph->intake;
    JobStore *store = graph->config->store;
    if (!step_input_apply(intake, store, input, err) || !intake_decode(intake, err) || met_bad_record(graph, err))
        return false;
    ByteReader in = {outcome};
    in.failed = read_u8(&in) != RECORD_OUTCOME;
    graph->runtime.more_follows = read_u8(&in);
    Timestamp alarm = read_i64(&in);
    for (size_t i = 0; i < intake->reader_count; i++) {
        intake->readers[i].promised = read_i64(&in);
        intake->readers[i].on_clock = read_u8(&in);
    }
    if (in.failed) return store_malformed(store, "the outcome of a step", err);
    if (!graph_finish_step(graph, err)) return false;
    graph->runtime.alarm = alarm;
    return check_proof(graph, in.rest, err);
}

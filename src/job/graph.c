/* graph.c: builds a plan's operators, and saves and restores them with the job's counts. */
#include "job/graph.h"

#include <sys/random.h>

#include "job/following.h"
#include "operator/operators.h"

static Reader *reader_of(const Graph *graph, const PlanNode *scan) {
    Reader *reader = graph->intake.readers;
    while (reader->plan != scan->source) reader++;
    return reader;
}

static bool has_one_partition(const Source *source) {
    return source->grows ? source->single : source->partition_count <= 1;
}

/* Whether a node's rows come in the same order however the steps fall. */
static bool has_steady_order(const Graph *graph, const PlanNode *node) {
    switch (node->kind) {
    case PLAN_SCAN: return !node->source->watermark || has_one_partition(reader_of(graph, node)->source);
    case PLAN_VALUES:
    case PLAN_AGGREGATE:
    case PLAN_FINAL:
    case PLAN_SORT: return true;
    default: return node->input_count == 1 && has_steady_order(graph, node->inputs[0]);
    }
}

void graph_add_op(Graph *graph, Op *op, Op **inputs, size_t count) {
    op->inputs = inputs;
    op->input_count = count;
    op->origin = (uint64_t)(graph->intake.reader_count + graph->op_count) << 32;
    for (size_t i = 0; i < count; i++) {
        inputs[i]->next = op;
        inputs[i]->next_input = i;
    }
    ARENA_PUSH(graph->runtime.arena, graph->ops, graph->op_count, op);
    reports_watch_state(&graph->reports, op);
}

static Op *build(Graph *graph, const PlanNode *node) {
    Arena *arena = graph->runtime.arena;
    Op **inputs = ARENA_RAW(arena, Op *, node->input_count);
    for (size_t i = 0; i < node->input_count; i++) inputs[i] = build(graph, node->inputs[i]);
    Op *op = operator_new(&graph->runtime, node);
    graph_add_op(graph, op, inputs, node->input_count);
    if (node->kind == PLAN_SCAN) {
        Reader *reader = reader_of(graph, node);
        ARENA_PUSH(arena, reader->scans, reader->scan_count, op);
    }
    if (node->kind == PLAN_UPSERT && has_steady_order(graph, node->inputs[0])) upsert_trust_arrival(op);
    if (node->kind == PLAN_SORT && !node->sort.key_count &&
        (!node->inputs[0]->bounded || has_steady_order(graph, node->inputs[0])))
        sort_trust_arrival(op);
    return op;
}

bool graph_open_sources(Graph *graph, Arena *arena, const Plan *plan, const JobConfig *config, JobStats *stats,
                        Error *err) {
    graph->config = config;
    graph->stats = stats;
    runtime_init(&graph->runtime, arena, config->pool, reports_interface(&graph->reports));
    graph->reports.intake = &graph->intake;
    graph->reports.config = config;
    graph->reports.zone = plan->zone;
    graph->reports.stats = stats;
    graph->intake =
        (Intake){.runtime = &graph->runtime, .reports = &graph->reports, .wakers = &graph->outlets.descriptors};
    graph->outlets.store = config->store;
    graph->writers = (Writers){&graph->runtime, config, stats, &graph->outlets, &graph->intake};
    return intake_open(&graph->intake, plan, config, err) &&
           (getentropy(&graph->runtime.random, sizeof graph->runtime.random) == 0 ||
            error_system(err, "cannot seed the job"));
}

bool graph_build(Graph *graph, const Plan *plan, Error *err) {
    Arena *arena = graph->runtime.arena;
    if (!reports_open(&graph->reports, arena, &graph->outlets, err)) return false;
    graph->writers.never_ends = following_never_ends(&graph->intake, plan);
    for (; plan; plan = plan->next) {
        Op *root = build(graph, plan->root);
        Op *writer = writers_add(&graph->writers, plan, err);
        if (!writer) return false;
        graph_add_op(graph, writer, arena_copy(arena, &root, sizeof(Op *)), 1);
    }
    return true;
}

void graph_close(Graph *graph) {
    for (size_t i = 0; i < graph->op_count; i++)
        if (graph->ops[i]->type->free) graph->ops[i]->type->free(graph->ops[i]);
    outlets_close(&graph->outlets);
    intake_free(&graph->intake);
    reports_free(&graph->reports);
    runtime_free(&graph->runtime);
}

bool graph_finish_step(Graph *graph, Error *err) {
    if (!intake_push(&graph->intake, err)) return false;
    for (size_t i = 0; i < graph->op_count; i++)
        if (graph->ops[i]->type->absorb && !graph->ops[i]->type->absorb(graph->ops[i], err)) return false;
    for (size_t i = 0; i < graph->op_count; i++)
        if (!op_advance(graph->ops[i], err)) return false;
    intake_release(&graph->intake);
    return true;
}

void graph_rest(Graph *graph) {
    intake_rest(&graph->intake);
    runtime_rest(&graph->runtime);
}

static void save_counts(const JobStats *stats, Buf *out) {
    put_varint(out, stats->late);
    put_varint(out, stats->rejected);
    put_varint(out, stats->written);
    put_sized(out, str_of(stats->first_rejection.message));
    for (const TableStats *table = stats->tables; table < stats->tables + stats->table_count; table++) {
        put_varint(out, table->rows);
        put_varint(out, table->used);
        put_i64(out, table->missed_by);
    }
}

static void restore_counts(JobStats *stats, ByteReader *in) {
    stats->late = read_varint(in);
    stats->rejected = read_varint(in);
    stats->written = read_varint(in);
    Str rejection = read_sized(in);
    error_set(&stats->first_rejection, ERR_DATA, "%.*s", STR_ARG(rejection));
    for (TableStats *table = stats->tables; table < stats->tables + stats->table_count; table++) {
        table->rows = read_varint(in);
        table->used = read_varint(in);
        table->missed_by = read_i64(in);
    }
}

size_t graph_state_bytes(const Graph *graph) {
    size_t total = 0;
    for (size_t i = 0; i < graph->op_count; i++)
        if (graph->ops[i]->type->state_bytes) total += graph->ops[i]->type->state_bytes(graph->ops[i]);
    return total;
}

void graph_save(Graph *graph, Image *image) {
    const Intake *intake = &graph->intake;
    Buf *out = &image->bytes;
    put_i64(out, graph->runtime.now);
    put_i64(out, graph->runtime.alarm);
    put_u8(out, graph->runtime.more_follows);
    put_varint(out, intake->steps);
    put_varint(out, intake->rows_read);
    save_counts(graph->stats, out);
    for (size_t i = 0; i < intake->reader_count; i++) reader_save(&intake->readers[i], out);
    put_varint(out, graph->op_count);
    for (size_t i = 0; i < graph->op_count; i++) op_save(graph->ops[i], image);
}

void graph_restore(Graph *graph, ImageReader *reader) {
    Intake *intake = &graph->intake;
    ByteReader *in = &reader->in;
    graph->runtime.now = read_i64(in);
    graph->runtime.alarm = read_i64(in);
    graph->runtime.more_follows = read_u8(in);
    intake->steps = read_varint(in);
    intake->rows_read = read_varint(in);
    restore_counts(graph->stats, in);
    for (size_t i = 0; i < intake->reader_count; i++) reader_restore(&intake->readers[i], in);
    in->failed |= read_varint(in) != graph->op_count;
    for (size_t i = 0; i < graph->op_count && !in->failed; i++) op_restore(graph->ops[i], reader);
}

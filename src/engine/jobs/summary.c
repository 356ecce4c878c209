/* summary.c: copies the figures out of a job's graph. */
#include "engine/jobs/summary.h"

#include "engine/jobs/outline.h"
#include "job/graph.h"
#include "operator/keyed.h"

static OperatorSummary summarize(const Graph *graph, const Op *op) {
    const PlanNode *node = op->node;
    OperatorSummary summary = {node, 0, SIZE_MAX, op->type->state_bytes != NULL, 0, op->watermark, TIME_NEVER};
    if (summary.has_state) summary.state_bytes = op->type->state_bytes(op);
    if (op->next) summary.consumer = (size_t)((op->next->origin >> 32) - graph->intake.reader_count);
    if (op->next && node->kind == PLAN_AGGREGATE && node->aggregate.window.on_watermark)
        summary.window_due = keyed_due((const Keyed *)op);
    return summary;
}

static void add_partitions(Summary *summary, const Reader *reader, const Taps *taps) {
    const Tap *own = NULL;
    EACH_TAP(tap, taps) own = tap->plan == reader->plan ? tap : own;
    for (size_t i = 0; i < reader->partition_count; i++) {
        const Partition *part = &reader->partitions[i];
        BUF_PUSH(&summary->partitions, PartitionSummary,
                 {reader->plan, i, own ? own->settled[i] : -1, part->watermark, part->moved_at, part->idle, part->ended,
                  reader->policy.idle_timeout > 0});
    }
}

static void add_sinks(Summary *summary, const Outlets *outlets) {
    for (size_t i = 0; i < outlets->count; i++) {
        const Outlet *outlet = outlets->items[i];
        const RemoteState *state = &outlet->remote;
        if (outlet->sink->remote)
            BUF_PUSH(&summary->sinks, SinkSummary,
                     {excerpt(state->table), state->end - state->delivered, state->diverted, state->trouble,
                      state->troubled_since});
    }
}

void summary_update(Summary *summary, Job *job, const Taps *taps) {
    const Graph *graph = job_graph(job);
    const JobStats *stats = graph->stats;
    buf_free(&summary->titles);
    buf_free(&summary->sinks);
    *summary = (Summary){clock_elapsed(),      stats->read, stats->late,        stats_rejected(stats),
                         stats_written(stats), TIME_END,    summary->operators, summary->partitions};
    summary->operators.len = summary->partitions.len = 0;
    add_sinks(summary, &graph->outlets);
    for (size_t i = 0; i < graph->op_count; i++)
        BUF_PUSH(&summary->operators, OperatorSummary, summarize(graph, graph->ops[i]));
    for (size_t i = 0; i < graph->intake.reader_count; i++) {
        const Reader *reader = &graph->intake.readers[i];
        add_partitions(summary, reader, taps);
        summary->on_clock |= reader->on_clock;
        if (reader->plan->watermark) summary->watermark = MIN(summary->watermark, reader->promised);
    }
}

void summary_free(Summary *summary) {
    buf_free(&summary->operators);
    buf_free(&summary->partitions);
    buf_free(&summary->titles);
    buf_free(&summary->sinks);
}

Excerpt summary_title(const Summary *summary, const OperatorSummary *op) {
    if (op->consumer == SIZE_MAX) return (Excerpt){"Write"};
    if (op->node) return plan_node_title(op->node);
    Excerpt title = {0};
    const char *kept = summary->titles.data + op->title;
    memcpy(title.text, kept, strlen(kept) + 1);
    return title;
}

void summary_move(Summary *summary, const Plan *from, const Plan *to) {
    BUF_EACH(PartitionSummary, part, &summary->partitions) part->source = plan_counterpart(from, part->source, to);
    BUF_EACH(OperatorSummary, op, &summary->operators) {
        if (!op->node) continue;
        Excerpt title = summary_title(summary, op);
        op->node = NULL;
        op->title = summary->titles.len;
        buf_append(&summary->titles, title.text, strlen(title.text) + 1);
    }
}

size_t summary_state_bytes(const Summary *summary) {
    size_t total = 0;
    BUF_EACH(OperatorSummary, op, &summary->operators) total += op->state_bytes;
    return total;
}

Timestamp summary_window_due(const Summary *summary) {
    Timestamp due = TIME_NEVER;
    BUF_EACH(OperatorSummary, op, &summary->operators) due = MIN(due, op->window_due);
    return due;
}

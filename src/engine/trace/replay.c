/* replay.c: reads the record's partition from where the job began, so that the row has the watermark that it had then.
 * Where it has rivals, every partition is read as far as the job has. */
#include "engine/trace/probe.h"
#include "job/fetch.h"

int64_t trace_place(const Trace *trace, size_t source, size_t partition) {
    BUF_EACH(PartitionSummary, part, &trace->summary.partitions)
        if (part->source == trace->plan->sources[source] && part->partition == partition) return part->next;
    return trace->definition->starts[source].offsets[partition];
}

bool trace_was_read(const Trace *trace, const Route *route) {
    return trace->offset >= trace_start(trace, route)->offsets[trace->partition] &&
           trace->offset < trace_place(trace, route->source, trace->partition);
}

static size_t number_of(const Trace *trace, const PlanSource *source) {
    size_t number = 0;
    while (trace->plan->sources[number] != source) number++;
    return number;
}

void trace_aim(const Trace *trace, Taps *taps) {
    EACH_TAP(tap, taps) {
        size_t source = number_of(trace, tap->plan);
        bool was_read = false, has_rivals = false;
        for (const Route *route = trace->routes.items; route < trace->routes.items + trace->routes.count; route++) {
            was_read |= route->source == source && trace_was_read(trace, route);
            has_rivals |= route->source == source && route->contests;
        }
        for (uint32_t i = 0; i < tap->partition_count; i++) {
            int64_t began = trace->definition->starts[source].offsets[i];
            tap->limit[i] = tap->next[i] = MAX(began, topic_extent(tap->feed->topic, i).start);
            if (was_read && has_rivals)
                tap->limit[i] = trace_place(trace, source, i);
            else if (was_read && i == trace->partition)
                tap->limit[i] = trace->offset + 1;
            if (i == trace->partition && !tap->plan->watermark && !has_rivals)
                tap->next[i] = MAX(tap->next[i], trace->offset);
        }
    }
}

typedef struct {
    Trace *trace;
    Graph graph;
    Timestamp began, now; /* when the job was made, and when it is taken to have read the record */
    Timestamp *heard;     /* for each reader: when the previous record of the partition arrived */
    bool holds_time;      /* so that each row is judged by nothing but its own watermark */
} Replay;

static void note_arrivals(Replay *self, const Piece *piece) {
    Trace *trace = self->trace;
    Timestamp *heard = &self->heard[piece->reader - self->graph.intake.readers];
    int64_t timeout = piece->reader->policy.idle_timeout;
    for (size_t i = 0; i < piece->chunk.stamp_count && piece->chunk.stamps[i].offset <= trace->offset; i++) {
        const RecordStamp *stamp = &piece->chunk.stamps[i];
        trace->may_have_idled[number_of(trace, piece->reader->plan)] |=
            timeout && stamp->arrival >= self->began && stamp->arrival - *heard >= timeout;
        *heard = stamp->arrival;
        if (stamp->offset == trace->offset) self->now = MAX(self->now, stamp->arrival);
    }
}

static void note_bad_records(const Replay *self, const Piece *piece) {
    for (size_t i = 0; i < piece->decoded.bad_count; i++) {
        const BadRecord *bad = &piece->decoded.bad[i];
        if (piece->chunk.stamps[bad->place.line].offset == self->trace->offset)
            probes_reject(piece->reader, bad->message);
    }
}

static bool has_read_all(const Intake *intake) {
    for (size_t i = 0; i < intake->reader_count; i++)
        if (intake->readers[i].waiting_count) return false;
    return true;
}

static bool take_step(Replay *self, Error *err) {
    Intake *intake = &self->graph.intake;
    if (!fetch_pieces(intake, TIME_BEGINNING, &(bool){0}, err)) return false;
    for (size_t i = 0; i < intake->piece_count; i++)
        if (intake->pieces[i].partition == self->trace->partition) note_arrivals(self, &intake->pieces[i]);
    self->graph.runtime.now = self->now;
    if (!intake_decode(intake, err)) return false;
    for (size_t i = 0; i < intake->piece_count; i++)
        if (intake->pieces[i].partition == self->trace->partition) note_bad_records(self, &intake->pieces[i]);
    for (Reader *reader = intake->readers; reader < intake->readers + intake->reader_count; reader++)
        if (!self->holds_time || !reader->waiting_count) reader->promised = reader_watermark(reader);
    return graph_finish_step(&self->graph, err);
}

static bool build(Replay *self, Error *err) {
    Trace *trace = self->trace;
    Graph *graph = &self->graph;
    if (!reports_open(&graph->reports, trace->arena, &graph->outlets, err)) return false;
    probes_take_reports(graph);
    for (size_t r = 0; r < graph->intake.reader_count; r++) {
        Reader *reader = &graph->intake.readers[r];
        size_t source = number_of(trace, reader->plan);
        reader->policy.on_error = ON_ERROR_DIVERT;
        trace->lists_late_rows[source] = reader->policy.late_rows == LATE_ROWS_LIST;
        trace->advances_when_idle[source] = reader->policy.idle_advance;
        self->heard[r] = self->began;
        for (size_t p = 0; p < reader->partition_count; p++)
            self->holds_time |= trace->definition->starts[source].judged_from[p] > 0;
        for (size_t i = 0; i < trace->routes.count; i++)
            if (trace->routes.items[i].source == source)
                trace->sightings[i] = probes_add(trace, &trace->routes.items[i], graph, reader);
    }
    /* A join learns that its other input has ended. */
    for (size_t i = 0; i < graph->op_count; i++)
        if (graph->ops[i]->input_count > 1 && !op_advance(graph->ops[i], err)) return false;
    return true;
}

bool trace_replay(Trace *trace, const JobConfig *config, Error *err) {
    Arena *arena = trace->arena;
    trace->sightings = ARENA_ARRAY(arena, Sighting *, trace->routes.count);
    trace->lists_late_rows = ARENA_ARRAY(arena, bool, trace->plan->source_count);
    trace->advances_when_idle = ARENA_ARRAY(arena, bool, trace->plan->source_count);
    trace->may_have_idled = ARENA_ARRAY(arena, bool, trace->plan->source_count);
    if (!trace->has_record) return true;

    JobConfig alone = *config;
    alone.pool = NULL;
    Timestamp began = trace->definition->revisions[trace->definition->revision_count - 1].time;
    Replay self = {trace, .began = began, began, ARENA_RAW(arena, Timestamp, trace->reading.source_count)};
    Intake *intake = &self.graph.intake;
    JobStats stats = {0};
    bool ok = graph_open_sources(&self.graph, arena, &trace->reading, &alone, &stats, err) && build(&self, err);
    while (ok && !has_read_all(intake)) ok = take_step(&self, err);
    for (size_t i = 0; ok && i < intake->reader_count; i++) probes_finish(&intake->readers[i]);
    graph_close(&self.graph);
    return ok;
}

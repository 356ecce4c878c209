/* writer.c: lanes encode at once, and their bytes are written in lane order. */
#include "job/writer.h"

#include "job/following.h"
#include "job/labels.h"
#include "job/row_sink.h"

enum { LANE_BYTES = 4 << 20 }; /* a lane that has made more waits for its turn and writes */

typedef struct {
    Buf bytes;
    uint64_t rows;
    char padding[64]; /* keeps lanes off each other's cache lines */
} Pending;

typedef struct {
    Op op;
    Outlet *outlet;
    const Changelog *log;
    Labels labels;
    JobStats *stats;
    Pending *lanes[LANE_COUNT]; /* made when first needed */
} Writer;

static Pending *pending_of(Writer *self, size_t lane) {
    if (!self->lanes[lane]) self->lanes[lane] = mem_zalloc(sizeof(Pending));
    return self->lanes[lane];
}

static bool write_lanes(Writer *self, size_t count, Error *err) {
    for (size_t i = 0; i < count; i++) {
        Pending *lane = self->lanes[i];
        if (!lane || !lane->rows) continue;
        if (!outlet_write(self->outlet, buf_str(&lane->bytes), err)) return false;
        self->stats->written += lane->rows;
        lane->rows = lane->bytes.len = 0;
        if (lane->bytes.capacity > LANE_BYTES) buf_free(&lane->bytes);
    }
    return true;
}

/* A bare SELECT shows `_op` first, where the eye finds it. */
static void *with_last_first(Arena *arena, const void *items, size_t count, size_t size) {
    char *moved = arena_alloc(arena, count * size);
    memcpy(moved, (const char *)items + (count - 1) * size, size);
    memcpy(moved + size, items, (count - 1) * size);
    return moved;
}

static bool encode(Writer *self, Arena *scratch, Batch rows, Pending *pending, Error *err) {
    if (!self->log->table && self->log->has_op)
        rows.columns = with_last_first(scratch, rows.columns, rows.column_count, sizeof(Column));
    pending->rows += rows.len;
    const Sink *sink = self->outlet->sink;
    return sink->type->encode(sink, &rows, scratch, &pending->bytes, err);
}

/* For a plan that does not end in a PLAN_CHANGELOG, which would have done this. */
static bool fit_to_sink(Writer *self, Lane *lane, Batch *rows) {
    const Changelog *log = self->log;
    if (log->table && !op_enforce_not_null(&self->op, lane, log->table, rows)) return false;
    if (!log->has_op || (log->table && log->table->discards)) return true;
    if (self->op.node->updates) {
        lane_await_turn(lane);
        *rows = labels_apply(&self->labels, lane->eval.arena, log, rows);
    } else {
        *rows = labels_inserts(lane->eval.arena, log, rows);
    }
    return true;
}

static bool writer_push(Op *op, size_t input UNUSED, Lane *lane, const Batch *pushed) {
    Writer *self = (Writer *)op;
    Batch rows = *pushed;
    Pending *pending = pending_of(self, lane->index);
    if (op->node->kind != PLAN_CHANGELOG && !fit_to_sink(self, lane, &rows)) return false;
    if (!encode(self, lane->eval.arena, rows, pending, &lane->error)) return false;
    if (pending->bytes.len < LANE_BYTES) return true;
    lane_await_turn(lane);
    return write_lanes(self, lane->index + 1, &lane->error);
}

static bool write_held(Writer *self, Error *err) {
    Arena scratch = {0};
    bool ok = encode(self, &scratch, labels_release(&self->labels, &scratch, self->log), pending_of(self, 0), err);
    arena_free(&scratch);
    return ok && write_lanes(self, 1, err);
}

static bool writer_absorb(Op *op, Error *err) { return write_lanes((Writer *)op, LANE_COUNT, err); }

static bool writer_advance(Op *op, Timestamp watermark UNUSED, Error *err) {
    Writer *self = (Writer *)op;
    return !self->labels.holds || write_held(self, err);
}

static void writer_rest(Op *op) {
    Writer *self = (Writer *)op;
    for (size_t i = 0; i < LANE_COUNT; i++) {
        if (self->lanes[i]) buf_free(&self->lanes[i]->bytes);
        free(self->lanes[i]);
        self->lanes[i] = NULL;
    }
}

static void writer_free(Op *op) {
    buf_free(&((Writer *)op)->labels.held);
    writer_rest(op);
}

static size_t next_stream(const Writers *writers) { return STREAM_FIRST_SINK + writers->count; }

static Sink *open_result(const Writers *writers, const Plan *plan, Error *err) {
    if (writers->config->result) return writers->config->result;
    Arena *arena = writers->runtime->arena;
    JobStore *store = writers->config->store;
    const Type *row = plan->changelog->row;
    if (plan->changelog->has_op)
        row = type_row(arena, with_last_first(arena, row->fields, row->field_count, sizeof(Field)), row->field_count);
    TableSpec spec = {.row = row, .zone = plan->zone, .continues = stream_continues(store, next_stream(writers))};
    Sink *sink = result_sink_open(arena, &spec, writers->config->format, store || !plan->root->bounded, err);
    return sink && store ? row_sink_take(arena, sink, row) : sink;
}

static Outlet *outlet_of(const Writers *writers, size_t index) { return ((Writer *)writers->items[index])->outlet; }

static Outlet *shared_outlet(const Writers *writers, const Plan *plan) {
    for (size_t i = 0; i < writers->count && !plan->overwrite && plan->changelog->mode == CHANGELOG_APPEND; i++) {
        const Writer *other = (const Writer *)writers->items[i];
        if (other->log->table == plan->sink && other->log->mode == CHANGELOG_APPEND) return other->outlet;
    }
    return NULL;
}

/* A job that is killed loses what live input it had read, and has no way to know what it had written. */
static bool check_delivery(const Plan *plan, const JobConfig *config, Error *err) {
    const Setting *asked = settings_find(&plan->sink->settings, "delivery");
    if (!asked || plan->sink->delivery == AT_MOST_ONCE || plan->root->bounded || config->store || config->stand_ins)
        return true;
    error_at(err, ERR_USAGE, asked->value_position, "'delivery' = '%s' needs --state when the input is live",
             excerpt(asked->value).text);
    return error_hint(err, "Add --state DIR, so that the job can go on from where it was after a crash.");
}

static bool writes_over(const Sink *sink, const char *path) {
    return sink->file && path && paths_overlap(str_of(path), str_of(sink->file));
}

static bool has_file_to_itself(const Writers *writers, const PlanTable *table, const Sink *sink, Error *err) {
    if (writes_over(sink, writers->config->late->path) || writes_over(sink, writers->config->rejected->path))
        return error_set(err, ERR_USAGE, "%s is an output of this job, so rows cannot be listed in it", sink->file);
    for (size_t i = 0; i < writers->count; i++) {
        if (!writes_over(sink, outlet_of(writers, i)->sink->file)) continue;
        error_at(err, ERR_USAGE, table->position, "two INSERTs would each write the whole file %s", sink->file);
        return error_hint(err, "Give a folder as the path, or join the queries with UNION ALL.");
    }
    return true;
}

static Sink *open_table(const Writers *writers, const Plan *plan, Error *err) {
    Arena *arena = writers->runtime->arena;
    const JobConfig *config = writers->config;
    const PlanTable *table = plan->sink;
    TableSpec spec = {table->name,
                      plan->changelog->row,
                      &table->settings,
                      plan->zone,
                      .declared = table,
                      .stand_ins = config->stand_ins,
                      .revises = plan->changelog->mode != CHANGELOG_APPEND,
                      .disk = config->disk,
                      .continues = stream_continues(config->store, next_stream(writers))};
    if (config->store) spec.identity = job_identity(arena, config->store, next_stream(writers));
    Sink *sink = check_delivery(plan, config, err) ? sink_open(arena, &spec, plan->overwrite, err) : NULL;
    if (!sink || (has_file_to_itself(writers, table, sink, err) &&
                  following_check_sink(writers->intake, writers->never_ends, plan, sink, err)))
        return sink;
    sink->type->close(sink);
    return NULL;
}

static Outlet *open_outlet(const Writers *writers, const Plan *plan, Error *err) {
    Sink *sink = plan->sink ? open_table(writers, plan, err) : open_result(writers, plan, err);
    if (!sink) return NULL;
    Outlet *outlet = outlets_add(writers->outlets, writers->runtime->arena, writers->config, next_stream(writers), sink,
                                 plan->sink ? plan->sink->delivery : AT_LEAST_ONCE);
    outlet->reports = writers->intake->reports;
    if (sink->remote) outlet->remote.table = plan->sink->name;
    return outlet;
}

Op *writers_add(Writers *writers, const Plan *plan, Error *err) {
    Outlet *outlet = shared_outlet(writers, plan);
    if (!outlet) outlet = open_outlet(writers, plan, err);
    if (!outlet) return NULL;

    static const OpType type = {writer_push, writer_absorb, writer_advance, .free = writer_free, .rest = writer_rest};
    Writer *self = op_new(writers->runtime, &type, plan->root, sizeof *self);
    self->op.needs_order = !plan->sink || !plan->sink->discards;
    self->outlet = outlet;
    self->log = plan->changelog;
    self->stats = writers->stats;
    ARENA_PUSH(writers->runtime->arena, writers->items, writers->count, &self->op);
    return &self->op;
}

bool writers_have_ended(const Writers *writers) {
    for (size_t i = 0; i < writers->count; i++)
        if (writers->items[i]->watermark != TIME_END) return false;
    return true;
}

bool writers_are_done(const Writers *writers) {
    for (size_t i = 0; i < writers->count; i++)
        if (writers->items[i]->watermark != TIME_END && !outlet_of(writers, i)->sink->reader_gone) return false;
    return true;
}

/* op.c: running rounds, and finding the rows on which an expression fails. */
#include "operator/op.h"

#include <unistd.h>

#include "base/hash.h"

void runtime_init(Runtime *runtime, Arena *arena, Pool *pool, RowReports reports) {
    *runtime = (Runtime){.arena = arena, .pool = pool, .reports = reports};
    runtime->scratch = ARENA_ARRAY(arena, Arena, pool_size(pool));
}

void runtime_free(Runtime *runtime) {
    for (size_t i = 0; i < pool_size(runtime->pool); i++) arena_free(&runtime->scratch[i]);
}

void runtime_rest(Runtime *runtime) {
    for (Op *op = runtime->newest; op; op = op->made_before)
        if (op->type->rest) op->type->rest(op);
    if (runtime->reports.rest) runtime->reports.rest(runtime->reports.context);
    runtime_free(runtime);
}

typedef struct {
    Runtime *runtime;
    LaneTask task;
    void *context;
} Round;

static void run_lane(void *context, size_t index, size_t worker) {
    Round *round = context;
    Runtime *runtime = round->runtime;
    Lane *lane = &runtime->lanes[index];
    Arena scratch = runtime->scratch[worker]; /* a copy on this thread's stack shares no cache line */
    ArenaMark mark = arena_mark(&scratch);
    lane->worker = worker;
    lane->input = 0;
    lane->lacks_time = false;
    lane->error.code = ERR_NONE;
    lane->error.message[0] = lane->error.hint[0] = 0;
    lane->eval = (Eval){.arena = &scratch, .now = runtime->now, .random = hash_mix(runtime->random + index)};
    lane->failed = !round->task(round->context, lane);
    arena_rewind(&scratch, mark);
    runtime->scratch[worker] = scratch;
    lane->done = true;
}

bool runtime_round(Runtime *runtime, size_t lane_count, bool worth_sharing, LaneTask task, void *context, Error *err) {
    assert(lane_count <= LANE_COUNT);
    runtime->random = hash_mix(runtime->random + LANE_COUNT);
    Lane lanes[LANE_COUNT];
    for (size_t i = 0; i < lane_count; i++) {
        lanes[i].runtime = runtime;
        lanes[i].index = i;
        atomic_init(&lanes[i].done, false);
    }
    runtime->lanes = lanes;
    pool_run(worth_sharing ? runtime->pool : NULL, lane_count, run_lane, &(Round){runtime, task, context});
    runtime->lanes = NULL;
    if (!runtime->reports.round_over(runtime->reports.context, lane_count, err)) return false;
    for (size_t i = 0; i < lane_count; i++) {
        if (!lanes[i].failed) continue;
        *err = lanes[i].error;
        return false;
    }
    return true;
}

void lane_await_turn(const Lane *lane) {
    for (size_t i = 0; i < lane->index; i++)
        while (!lane->runtime->lanes[i].done) usleep(50);
}

void *op_new(Runtime *runtime, const OpType *type, const PlanNode *node, size_t size) {
    Op *op = arena_zalloc(runtime->arena, size);
    *op = (Op){.type = type, .runtime = runtime, .node = node, .watermark = TIME_BEGINNING, .promised = TIME_BEGINNING};
    op->reached = TIME_BEGINNING;
    op->made_before = runtime->newest;
    runtime->newest = op;
    return op;
}

Op *op_consumer(const Op *op) {
    Op *next = op->next;
    while (!next->type->absorb) next = next->next;
    return next;
}

bool op_needs_order(const Op *op) { return op->needs_order || (op->keeps_order && op_needs_order(op_consumer(op))); }

bool op_round(Op *op, size_t lane_count, bool worth_sharing, LaneTask task, void *context, Error *err) {
    Op *consumer = op_consumer(op);
    return runtime_round(op->runtime, lane_count, worth_sharing, task, context, err) &&
           consumer->type->absorb(consumer, err);
}

bool op_advance(Op *op, Error *err) {
    Timestamp watermark = op->input_count ? TIME_END : op->promised; /* the job sets a scan's */
    for (size_t i = 0; i < op->input_count; i++) watermark = MIN(watermark, op->inputs[i]->promised);
    for (size_t i = 0; i < op->input_count; i++) op->reached = MAX(op->reached, op->inputs[i]->reached);
    if (op->input_count) op->on_clock = false;
    for (size_t i = 0; i < op->input_count; i++)
        op->on_clock |= op->inputs[i]->on_clock && op->inputs[i]->promised == watermark;
    op->promised = watermark;
    if (op->type->advance && !op->type->advance(op, watermark, err)) return false;
    op->watermark = watermark;
    return true;
}

void op_await(const Op *op, Timestamp reached, Timestamp due) {
    if (!op->on_clock || due == TIME_NEVER || reached == TIME_BEGINNING) return;
    Int128 alarm = (Int128)op->runtime->now + due - reached;
    if (alarm > op->runtime->now && alarm <= TIMESTAMP_MAX) runtime_wake_by(op->runtime, (Timestamp)alarm);
}

bool op_reject_timeless(const Op *op, Lane *lane, const Batch *rows, size_t row, size_t input, size_t column) {
    Str name = op->node->inputs[input]->row->fields[column].name;
    error_set(&lane->error, ERR_DATA, "the event time \"%s\" is NULL or missing", excerpt(name).text);
    error_hint(&lane->error,
               "Leave such rows out with WHERE, give them a time with COALESCE, or set 'on-error' = 'divert'.");
    lane->lacks_time = true;
    bool goes_on = op_reject(op, lane, rows, row);
    lane->lacks_time = false;
    return goes_on;
}

/* A row that is read in order to delete by PRIMARY KEY need have nothing else. */
static bool may_lack(const Op *op, const PlanTable *table, const Batch *rows, size_t row, size_t column) {
    if (op->input_count || !table->key_count || batch_weight(rows, row) > 0) return false;
    for (size_t i = 0; i < table->key_count; i++)
        if (table->key[i] == column) return false;
    return true;
}

bool op_enforce_not_null(const Op *op, Lane *lane, const PlanTable *table, Batch *rows) {
    for (size_t i = 0; table->not_null && i < rows->column_count; i++) {
        if (!table->not_null[i] || !rows->columns[i].nulls) continue;
        uint32_t *kept = ARENA_RAW(lane->eval.arena, uint32_t, rows->len);
        size_t count = 0;
        for (size_t row = 0; row < rows->len; row++) {
            if (column_valid(&rows->columns[i], row) || may_lack(op, table, rows, row, i)) {
                kept[count++] = (uint32_t)row;
                continue;
            }
            error_set(&lane->error, ERR_DATA, "column \"%s\" is NULL or missing, but table \"%s\" declares it NOT NULL",
                      excerpt(table->stored->fields[i].name).text, excerpt(table->name).text);
            if (!op_reject(op, lane, rows, row)) return false;
        }
        *rows = batch_gather(lane->eval.arena, rows, kept, count);
    }
    return true;
}

typedef struct {
    const Op *op;
    Lane *lane;
    Expr *const *exprs;
    size_t count;
    Column *out;
} Evaluation;

static bool evaluate_all(const Evaluation *e, const Batch *rows) {
    for (size_t i = 0; i < e->count; i++) {
        if (!e->exprs[i])
            e->out[i] = (Column){.type = &type_unused, .len = rows->len};
        else if (!expr_eval(e->exprs[i], &e->lane->eval, rows, &e->out[i], &e->lane->error))
            return false;
    }
    return true;
}

/* Halves a range until the rows that fail stand alone, rejects those, and lists the others. */
static bool sift(const Evaluation *e, const Batch *rows, size_t start, size_t len, uint32_t *good, size_t *good_count) {
    Arena *arena = e->lane->eval.arena;
    ArenaMark mark = arena_mark(arena);
    Batch part = batch_slice(arena, rows, start, len);
    bool passed = evaluate_all(e, &part);
    arena_rewind(arena, mark);
    if (passed) {
        for (size_t i = 0; i < len; i++) good[(*good_count)++] = (uint32_t)(start + i);
        return true;
    }
    if (len == 1) return op_reject(e->op, e->lane, rows, start);
    return sift(e, rows, start, len / 2, good, good_count) &&
           sift(e, rows, start + len / 2, len - len / 2, good, good_count);
}

bool op_evaluate(const Op *op, Lane *lane, Expr *const exprs[], size_t count, Batch *rows, Column out[]) {
    Evaluation evaluation = {op, lane, exprs, count, out};
    if (LIKELY(evaluate_all(&evaluation, rows))) return true;
    uint32_t *good = ARENA_RAW(lane->eval.arena, uint32_t, rows->len);
    size_t good_count = 0;
    if (!sift(&evaluation, rows, 0, rows->len, good, &good_count)) return false;
    *rows = batch_gather(lane->eval.arena, rows, good, good_count);
    return evaluate_all(&evaluation, rows);
}

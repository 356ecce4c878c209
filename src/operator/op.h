/* op.h: an operator, and the rounds in which operators run.
 *
 * A step is a series of rounds. In a round, up to LANE_COUNT lanes run at once, each pushing batches down the plan.
 * A stateless operator passes them straight on. One with state only stages what it is pushed, apart for each lane, and
 * when the round is over it absorbs that in lane order, so the result never depends on which thread was first.
 * Once a step's rows are in, every operator is advanced, inputs first. Absorbing and advancing may start rounds.
 * A batch may hold columns that the plan marks unused; whoever stores rows narrows them first. */
#pragma once

#include <stdatomic.h>

#include "base/pool.h"
#include "plan/plan.h"
#include "state/image.h"

enum { LANE_COUNT = 64 };

typedef struct Op Op;
typedef struct Runtime Runtime;

typedef struct {
    Runtime *runtime;
    size_t index;    /* among the round's lanes, which is the order of their rows */
    size_t worker;   /* the thread; no two lanes that run at once have the same */
    Eval eval;       /* its arena is scratch: whoever makes a batch rewinds it after pushing that */
    Error error;     /* why a function that takes a lane returned false */
    size_t input;    /* an operator with several inputs says here whose rows it is about to report */
    bool lacks_time; /* the row that it is reporting has no event time */
    bool failed;
    atomic_bool done;
} Lane;

/* What becomes of rows that an operator cannot use; the job supplies it. Lanes call the first two at once. */
typedef struct {
    void *context;
    /* `delay` is how much more watermark delay would have kept the row. One that is `used` was late only for some of
     * its windows. */
    void (*late)(void *context, Lane *lane, const Op *op, const Batch *rows, size_t row, int64_t delay, bool used);
    /* lane->error says what is wrong with the row. Returns true if it was diverted and the job goes on. */
    bool (*reject)(void *context, Lane *lane, const Op *op, const Batch *rows, size_t row);
    bool (*round_over)(void *context, size_t lane_count, Error *err);
    void (*rest)(void *context); /* as an operator's; may be NULL */
} RowReports;

/* What the operators of one job share. */
struct Runtime {
    Arena *arena; /* lasts as long as the job */
    Pool *pool;
    RowReports reports;
    /* When each row arrived, for rows that come straight from a topic of several partitions; else it gives NULL. */
    const Timestamp *(*arrivals)(const void *intake, const Lane *lane, const Batch *rows);
    const void *intake;
    Timestamp now;     /* the step's one clock reading */
    Timestamp alarm;   /* when the clock alone calls for another step; operators lower it as they advance */
    bool more_follows; /* the step goes on at once with more of a backlog, so a row that it would revise may wait */
    uint64_t random;   /* seeded for each step */
    Arena *scratch;    /* one for each worker */
    Lane *lanes;       /* of the round that is running */
    Op *newest;        /* of all its operators */
};

typedef struct {
    bool (*push)(Op *op, size_t input, Lane *lane, const Batch *rows); /* never given an empty batch */
    bool (*absorb)(Op *op, Error *err); /* NULL when stateless. It may be called with nothing staged */
    /* Emits what is now final. `watermark` is the least that the inputs promise, and op->promised is already that;
     * an operator that holds rows back lowers it. May be NULL. */
    bool (*advance)(Op *op, Timestamp watermark, Error *err);
    size_t (*state_bytes)(const Op *op); /* may be NULL, as may the rest */
    void (*free)(Op *op);
    /* All that one step leaves for the next, so that a restored operator goes on bit for bit as this one would. */
    void (*save)(Op *op, Image *image);
    void (*restore)(Op *op, ImageReader *reader); /* on a new operator */
    void (*rest)(Op *op); /* gives back the memory that it keeps only to make the next step faster */
} OpType;

/* Each operator's own struct begins with this, and lives in the runtime's arena. */
struct Op {
    const OpType *type;
    Runtime *runtime;
    const PlanNode *node;
    Op **inputs;
    size_t input_count;
    Op *made_before;
    Op *next;
    size_t next_input;
    bool needs_order;    /* what it does depends on the order in which rows are pushed, not just on their RowOrder */
    bool keeps_order;    /* it gives rows in the order in which it gets them, so it needs order if its consumer does */
    bool on_clock;       /* its watermark moves on with the clock, so a wait for the watermark needs an alarm */
    uint64_t origin;     /* for the rows that it makes */
    Timestamp watermark; /* what it was last advanced to, once that call has returned */
    Timestamp promised;  /* its own watermark, for the operator after it */
    Timestamp reached;   /* the greatest watermark that any partition below it has had, their ends aside */
};

void runtime_init(Runtime *runtime, Arena *arena, Pool *pool, RowReports reports);
void runtime_free(Runtime *runtime);
/* Between steps, when the job has gone quiet: gives back scratch memory. No result changes. */
void runtime_rest(Runtime *runtime);
static inline void runtime_wake_by(Runtime *runtime, Timestamp time) { runtime->alarm = MIN(runtime->alarm, time); }

typedef bool (*LaneTask)(void *context, Lane *lane);
/* Runs one round, on the pool if it is `worth_sharing`. The error is that of the first lane that failed. */
bool runtime_round(Runtime *runtime, size_t lane_count, bool worth_sharing, LaneTask task, void *context, Error *err);
void lane_await_turn(const Lane *lane); /* returns when all earlier lanes are done */

void *op_new(Runtime *runtime, const OpType *type, const PlanNode *node, size_t size); /* zeroed past the Op */
Op *op_consumer(const Op *op); /* the first operator after this one that has state */
bool op_needs_order(const Op *op);
/* Runs a round in which `op` emits, and has its consumer absorb that. */
bool op_round(Op *op, size_t lane_count, bool worth_sharing, LaneTask task, void *context, Error *err);
bool op_advance(Op *op, Error *err);
void op_save(Op *op, Image *image);           /* between steps */
void op_restore(Op *op, ImageReader *reader); /* the reader fails if the image is of another kind of operator */
/* For `advance`: time has got to `reached`, and there is more to do when it gets to `due`. keyed_fire calls this. */
void op_await(const Op *op, Timestamp reached, Timestamp due);

static inline bool op_emit(Op *op, Lane *lane, const Batch *rows) {
    return !rows->len || op->next->type->push(op->next, op->next_input, lane, rows);
}

/* The watermark that judges a row: its own, unless its partition was idle while the others went on. */
static inline Timestamp op_row_watermark(const Op *op, const Batch *rows, size_t row) {
    return MAX(rows->watermarks[row], op->watermark);
}
static inline void op_report_late(const Op *op, Lane *lane, const Batch *rows, size_t row, int64_t delay, bool used) {
    op->runtime->reports.late(op->runtime->reports.context, lane, op, rows, row, delay, used);
}
static inline bool op_reject(const Op *op, Lane *lane, const Batch *rows, size_t row) {
    return op->runtime->reports.reject(op->runtime->reports.context, lane, op, rows, row);
}
/* Rejects a row for having no event time. */
bool op_reject_timeless(const Op *op, Lane *lane, const Batch *rows, size_t row, size_t input, size_t column);

/* Rejects the rows, of a table's stored columns, that have a NULL where it allows none, and leaves the others. */
bool op_enforce_not_null(const Op *op, Lane *lane, const PlanTable *table, Batch *rows);

/* Evaluates each expression into `out`; a NULL one gives an unused column. Rows on which any fails are rejected, and
 * if the job goes on `rows` is replaced by the others. */
bool op_evaluate(const Op *op, Lane *lane, Expr *const exprs[], size_t count, Batch *rows, Column out[]);

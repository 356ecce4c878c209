/* runner.h: keeps one lasting job going. It works toward one set of limits on its inputs at a time, and shows its
 * results when it is there. The loop's thread decides when it takes a turn; a short one runs right there, and any other
 * on a worker. While a turn is under way, the job and all that it owns are that thread's. */
#pragma once

#include "engine/jobs/cut.h"
#include "engine/jobs/host.h"
#include "engine/jobs/summary.h"
#include "engine/log_store.h"

struct Runner {
    Database *database;
    Waiter waiter;
    Task task;

    /* Set when it is made. */
    Definition definition;
    Arena fixtures; /* of its definition, its taps and its lists */
    /* Between turns the loop's thread may change these two, with the lock: a sleeper has only their outline. */
    Binding *binding;
    const Plan *plan; /* NULL if it could not be planned */
    Feed *view;       /* NULL for an INSERT */
    Shape *shape;
    Feed **outputs;
    size_t output_count;
    size_t memory;     /* the cap on its state, or 0 */
    bool forgets;      /* under a time to live, it may insert a key that its view has */
    bool is_contained; /* it reads and writes only what the server holds itself */

    /* The turn's. */
    Host host;
    Arena arena; /* of the open job */
    Job *job;
    JobConfig config;
    JobStats stats;
    JobControl control;
    LogWriter writer;
    RowList late, rejected;
    Clock clock;
    Timestamp due;                 /* when the job last said that it wants a turn */
    Buf watched;                   /* of int: or else on these descriptors */
    Contents contents;             /* once they reflect all of the view's changes, they outlast the job */
    int64_t saved_end, needed_end; /* of those, as for a tap */
    Positions needed;              /* points at the latter */
    uint64_t opened_at_step;
    int64_t turn_micros;
    bool expected; /* see hub_expect_commit */
    Timestamp stepped_at;
    bool rests;
    int64_t drowsy_micros; /* of quiet, after which it may sleep */
    Timestamp slept_at;

    /* Under the hub's lock. */
    bool busy, again;
    bool fresh;    /* the job has never taken a step */
    bool aimed;    /* it has had limits since it was opened */
    bool shown;    /* and has reached them */
    bool whole;    /* its last step ended at a commit boundary */
    bool finished; /* its input has ended */
    bool asleep;   /* its job was closed for want of work, and is opened again when there is some */
    bool paused;
    bool pausing; /* it is to pause at the next boundary */
    bool stale;   /* it goes no further, and lets no cut pass */
    bool leaving; /* it is to close at once */
    bool discarded;
    uint64_t discarded_by; /* the commit that dropped it */
    Error *failure;
    Buf cuts;         /* Cut *, that it has yet to pass */
    bool head_is_aim; /* its limits are those of the first */
    Cut *stop_at;     /* having passed this it holds still, and waits for runner_go_on */
    bool holding;
    Positions *bars; /* for each output, while it has written part of a commit there */
    Timestamp aimed_at, next_batch;
    Summary summary;
    bool shadow; /* it builds a view beside the running one, and writes nothing */
    bool takes_late_rows;
};

/* These are for the loop's thread, without the lock. */
void runner_follow(Database *database,
                   Object *object); /* starts, restarts, pauses or resumes it, as its definition says */
/* It is made failed if it cannot be planned. `stored` is a definition. */
Runner *runner_new(Database *database, Str stored, Feed *view, bool shadow);
void runner_discard(Runner *runner, uint64_t commit); /* stops it, and removes its state once that is synced; or NULL */
void runner_leave(Runner *runner);                    /* stops it, and keeps its state; or NULL */
void runners_wake_next(Waiter *waker);                /* the database's */
void runners_remove_orphans(Database *database);      /* at the start */

/* The rest need the lock. */
bool runner_is_halted(const Runner *runner); /* it has failed, paused or finished */
const char *runner_state(const Runner *runner);
void runner_fail(Runner *runner, const Error *err); /* when no turn is under way */
bool runner_take_cut(Runner *runner, Cut *cut);     /* false if it will not be passing it */
void runner_go_on(Runner *runner);
/* A shadow that is holding takes over from the view's job, whose cuts it passes. */
void runner_take_over(Runner *runner, Runner *old);
bool feed_is_current(const Feed *feed); /* every job on the way to it has done all that there is to do */
Buf feed_lineage(const Feed *feed); /* const Feed *: it and all that jobs make it from, once each and nearest first */
bool feed_stems_from(const Feed *feed, const Feed *origin); /* it is that, or some jobs make it from that */
/* `written` is a feed that the plan is to write, or NULL. Cuts could not pass around a circle. */
bool refuse_circle(const Plan *plan, const Feed *written, Error *err);
const Summary *runner_summary(Runner *runner);

/* Between runner.c, aim.c and turn.c. */
bool runner_aim(Runner *runner); /* passes the cuts that it has reached, and sets limits; true if it needs a turn */
void runner_drop_cuts(Runner *runner, bool passing);
void runner_lift_bars(Runner *runner);
void runner_show(Runner *runner);
void runner_take_turn(Runner *runner, bool on_loop); /* without the lock */
bool runner_turn_is_short(Runner *runner);
bool runner_turn_seems_short(Runner *runner); /* by its input and its last step, though its state may hide more work */
Timestamp runner_tick_due(Runner *runner);    /* its job is open */
bool runner_is_behind(const Runner *runner);
void runner_join_feeds(Runner *runner);
void runner_leave_feeds(Runner *runner);
void job_remove_state(Database *database, uint64_t job, Str name); /* without the lock */
void runner_abort(LogWriter *writer);
uint64_t runner_commit(LogWriter *writer, LogWrite *write, Error *err);

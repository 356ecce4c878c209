/* outlet.h: the way from a job to one sink. Without a store, output goes straight through. With one, it is committed
 * with its step, and the sink is a reader of what has been synced. */
#pragma once

#include "job/job.h"

typedef struct Courier Courier;
typedef struct Reports Reports;

/* How a sink in another system is doing. */
typedef struct {
    Str table;
    int64_t delivered; /* the position before which it has all */
    int64_t end;       /* of the output, when that was last looked at */
    int64_t forgotten; /* where the job last finished, and so let the target's position go; or 0 */
    uint64_t diverted; /* rows, in all runs */
    Error trouble;     /* if it has a code, why it is being tried again */
    Timestamp troubled_since;
    bool is_claimed; /* the target has stored a position that expires */
} RemoteState;

typedef struct {
    Sink *sink;
    Guarantee guarantee;
    size_t stream;
    JobStore *store; /* may be NULL */
    JobObserver observer;
    bool muted;        /* the step is being replayed */
    uint32_t checksum; /* of the step's output */
    Buf gathered;      /* of that, what is not yet in the store */
    int64_t cursor;    /* the next record for the sink */
    bool unflushed;
    uint64_t unsaved_bytes;

    /* Only for a sink in another system. */
    Reports *reports;
    Courier *courier; /* while it runs */
    RemoteState remote;
} Outlet;

typedef struct {
    Outlet **items;
    size_t count;
    JobStore *store;
    bool rolls; /* files are published as the job goes on, and not only when it has succeeded */
    Timestamp saved_at;
    Buf descriptors; /* of int: each becomes readable when it is worth delivering again */
    Arena scratch;
} Outlets;

/* Whether an earlier run has written to the stream's sink. */
bool stream_continues(JobStore *store, size_t stream);
Outlet *outlets_add(Outlets *outlets, Arena *arena, const JobConfig *config, size_t stream, Sink *sink,
                    Guarantee guarantee); /* takes the sink */
bool outlet_write(Outlet *outlet, Str encoded, Error *err);
bool outlet_write_between_steps(Outlet *outlet, Str encoded, Error *err); /* the store's next commit has it */
bool outlets_start_couriers(Outlets *outlets, Error *err);                /* with a store, outlets_restore does that */

/* These four need a store. */
bool outlets_restore(Outlets *outlets, Timestamp now, Error *err);
void outlets_mute(Outlets *outlets, bool muted);
/* Hands the rest of the step's output to the store, and gives a checksum of all that its sinks got. */
bool outlets_end_step(Outlets *outlets, uint32_t *checksum, Error *err);
void outlets_abort_step(Outlets *outlets);

bool outlets_await_sync(const Outlets *outlets);    /* some output is committed, but cannot be shown yet */
Timestamp outlets_due(const Outlets *outlets);      /* when there is something to publish, even without more rows */
bool outlets_lack_a_reader(const Outlets *outlets); /* whoever read one of the sinks has gone */
bool outlets_have_backlog(const Outlets *outlets);  /* another system has yet to take some output */
bool outlets_deliver(Outlets *outlets, Timestamp now, Error *err);
/* Delivers and publishes all, for ROLL_STOP or ROLL_END. No sink publishes until all have written their rows out. */
bool outlets_wind_up(Outlets *outlets, Roll how, Timestamp now, Error *err);
bool outlets_wind_up_couriers(Outlets *outlets, Roll how, Error *err); /* the first part of that */
void outlets_close(Outlets *outlets);

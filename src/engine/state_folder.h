/* state_folder.h: the folder that --state names. It belongs to one script, and holds a store for each of its jobs. */
#pragma once

#include "job/store.h"
#include "log/log.h"
#include "plan/plan.h"

typedef struct {
    LogConfig log;         /* its folder is NULL when nothing is to be kept */
    size_t snapshot_steps; /* see JobStore */
} StateConfig;

/* All that decides what a script computes, besides its input. */
typedef struct {
    Str sql;
    bool follow, show_changes;
} ScriptIdentity;

typedef struct StateFolder StateFolder;

/* It refuses another script's folder. A new one is not tied to this script until the first job is established. */
StateFolder *state_folder_open(Arena *arena, const StateConfig *config, ScriptIdentity script, Error *err);
JobStore *state_folder_next_job(StateFolder *self);
bool state_folder_seal(StateFolder *self, Error *err); /* after a run that did not fail */
void state_folder_close(StateFolder *self);

/* The script's next inferred table keeps the columns and options that it had in the first run, whatever its files hold
 * now. `table->stored` stays NULL if that run did not get so far; the caller then infers it, and has it remembered. */
bool state_folder_recall_table(StateFolder *self, PlanTable *table, Error *err);
void state_folder_remember_table(StateFolder *self, const PlanTable *table);

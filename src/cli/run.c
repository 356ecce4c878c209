/* run.c: `weir run` and `weir explain`. */
#include "cli/cli.h"
#include "cli/flags.h"
#include "cli/patient_disk.h"
#include "cli/progress.h"
#include "cli/script.h"
#include "cli/signals.h"

enum { MOST_STEP_ROWS = 1000000000 };

typedef struct {
    ScriptSource script;
    EngineConfig engine;
    RowList late, rejected;
    PatientDisk disk;
} Run;

static bool take_format(void *target, const char *value, Error *err) {
    return flag_format(value, &((Run *)target)->engine.job.format, err);
}

static bool take_changes(void *target, const char *value UNUSED, Error *err UNUSED) {
    ((Run *)target)->engine.show_changes = true;
    return true;
}

static bool take_threads(void *target, const char *value, Error *err) {
    return flag_threads(value, &((Run *)target)->engine.threads, err);
}

static bool take_step_rows(void *target, const char *value, Error *err) {
    return flag_count("step-rows", value, MOST_STEP_ROWS, &((Run *)target)->engine.job.step_rows, err);
}

static bool take_memory(void *target, const char *value, Error *err) {
    int64_t bytes;
    if (!parse_size(str_of(value), &bytes) || bytes < 1)
        return error_set(err, ERR_USAGE, "--memory takes a size such as 512M or 2G, not \"%s\"",
                         excerpt(str_of(value)).text);
    ((Run *)target)->engine.job.memory = (size_t)bytes;
    return true;
}

static bool take_late(void *target, const char *value, Error *err UNUSED) {
    ((Run *)target)->late.path = value;
    return true;
}

static bool take_rejected(void *target, const char *value, Error *err UNUSED) {
    ((Run *)target)->rejected.path = value;
    return true;
}

static bool take_state(void *target, const char *value, Error *err) {
    ((Run *)target)->engine.state.log.folder = value;
    return *value || error_set(err, ERR_USAGE, "--state takes the name of a folder");
}

static bool take_snapshot_steps(void *target, const char *value, Error *err) {
    return flag_count("snapshot-steps", value, MOST_STEP_ROWS, &((Run *)target)->engine.state.snapshot_steps, err);
}

static bool take_follow(void *target, const char *value UNUSED, Error *err UNUSED) {
    ((Run *)target)->engine.follow = true;
    return true;
}

static const Flag flags[] = {
    {"execute", 'e', "SQL", script_take_text, "The SQL itself, instead of a file"},
    {"set", 0, "NAME=VALUE", script_take_variable, "Fills in ${NAME} in the SQL"},
    {"format", 0, "FORMAT", take_format, "table, json or csv (default: table on a terminal, else json)"},
    {"changes", 0, NULL, take_changes, "Prints each change of a SELECT, with _op, instead of its final table"},
    {"state", 0, "DIR", take_state, "Keeps the job's state there, and resumes from it"},
    {"follow", 0, NULL, take_follow, "Goes on reading files and folders as they grow"},
    {"late", 0, "FILE", take_late, "Lists late rows there, as JSON Lines"},
    {"rejected", 0, "FILE", take_rejected, "Lists there the rows that 'on-error' = 'divert' sets aside"},
    {"memory", 0, "SIZE", take_memory, "Stops the job if its state outgrows this, such as 512M"},
    {"threads", 0, "N", take_threads, "How many threads work (default: one for each core)"},
    {"step-rows", 0, "N", take_step_rows, "The most rows that one step reads"},
    {"snapshot-steps", 0, "N", take_snapshot_steps, "With --state, a snapshot is due after at most this many steps"},
    {0},
};

static bool flags_agree(const Run *run, Error *err) {
    const StateConfig *state = &run->engine.state;
    return state->log.folder || !state->snapshot_steps || error_set(err, ERR_USAGE, "--snapshot-steps needs --state");
}

static bool use_system(Run *run, Error *err) {
    EngineConfig *engine = &run->engine;
    engine->job.control = signals_take_control(err);
    patient_disk_init(&run->disk, engine->job.control);
    engine->job.disk = engine->state.log.disk = &run->disk.disk;
    engine->job.clock = engine->state.log.clock = clock_system();
    engine->state.log.scheduler = scheduler_system();
    return engine->job.control != NULL;
}

static int run_script(int argc, char **argv, const char *usage, bool explain_only) {
    Run run = {.engine = {.threads = usual_threads(), .explain_only = explain_only}};
    run.engine.job = (JobConfig){.format = usual_format(), .late = &run.late, .rejected = &run.rejected};
    Progress progress;
    progress_watch(&progress, &run.engine);

    Error err = {0};
    ScriptOutcome outcome = SCRIPT_WRONG;
    int first = flags_parse(argc, argv, usage, flags, &run, &err);
    if (first >= 0 && flags_agree(&run, &err) && script_load(&run.script, argc - first, argv + first, &err) &&
        use_system(&run, &err))
        outcome = engine_run(run.script.sql, &run.engine, &err);
    int status = outcome == SCRIPT_DONE
                     ? EXIT_SUCCESS
                     : report_error(&err, run.script.sql, outcome == SCRIPT_WRONG ? EXIT_WRONG_USE : EXIT_JOB_FAILED);
    if (run.late.file) fclose(run.late.file);
    if (run.rejected.file) fclose(run.rejected.file);
    arena_free(&run.script.arena);
    return status;
}

int command_run(int argc, char **argv) {
    return run_script(argc, argv,
                      "Usage: weir run JOB.sql | -e SQL [OPTIONS]\n\n"
                      "Runs the statements in order. A SELECT prints its rows on standard output.",
                      false);
}

int command_explain(int argc, char **argv) {
    return run_script(argc, argv,
                      "Usage: weir explain JOB.sql | -e SQL [OPTIONS]\n\n"
                      "Prints the plan that `weir run` would follow with the same options, and runs nothing.",
                      true);
}

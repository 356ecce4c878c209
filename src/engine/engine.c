/* engine.c: joins the parser, the planner, the connectors and the job. */
#include "engine/engine.h"

#include "plan/planner.h"
#include "sql/parser.h"
#include "sql/statement.h"

typedef struct {
    Arena arena;
    const EngineConfig *config;
    JobConfig job;
    bool touched_input; /* the failure came from reading or running, not from planning */
    bool stopped;       /* a job was, so the rest of the script waits for another run */
    StateFolder *state; /* may be NULL */
    Planner *planner;
    const Plan **waiting; /* the plans of the next job */
    size_t waiting_count;
    bool explaining; /* the statement at hand begins with EXPLAIN, and all that waits is part of it */
    bool any_query;
    size_t queries_left; /* statements that will run, after those that wait */
} Engine;

static bool check_table(void *context, PlanTable *table, Error *err) {
    Engine *engine = context;
    StandIns *stand_ins = engine->job.stand_ins;
    if (stand_ins) stand_ins->adopt(stand_ins, &engine->arena, table->name, &table->settings);
    if (engine->config->follow) connector_follow(&engine->arena, &table->settings);
    TableSpec spec = {table->name, table->stored, &table->settings, zone_utc(), table->inferred};
    if (!connector_check(&spec, job_table_options, err) || !job_check_table_options(&table->settings, err))
        return false;
    return connector_describe(table, err);
}

static bool print_plan(const Plan *plan, Error *err) {
    Buf text = {0};
    plan_explain(plan, &text);
    bool ok = fwrite(text.data, 1, text.len, stdout) == text.len && fflush(stdout) == 0;
    buf_free(&text);
    return ok || error_system(err, "cannot write the plan");
}

static bool writes_its_input(const Plan *job) {
    for (const Plan *plan = job; plan; plan = plan->next)
        for (size_t i = 0; plan->sink && i < job->source_count; i++)
            if (path_covers(connector_path(&job->sources[i]->table->settings), connector_path(&plan->sink->settings)))
                return true;
    return false;
}

static bool run_plan(Engine *engine, const Plan *plan, Error *err) {
    const ScriptObserver *observer = &engine->config->observer;
    Arena arena = {0};
    JobStats stats;
    if (engine->state) {
        engine->job.store = state_folder_next_job(engine->state);
        engine->job.store->superseded |= engine->queries_left > 0 || writes_its_input(plan);
    }
    observer->job_starting(observer->context);
    bool ok = job_run(&arena, plan, &engine->job, &stats, err);
    observer->job_ended(observer->context, &stats, ok);
    arena_free(&arena);
    engine->touched_input = !ok;
    engine->stopped = ok && stats.stopped;
    return ok && !engine->stopped;
}

static bool run_waiting(Engine *engine, bool explain, Error *err) {
    if (!engine->waiting_count) return true;
    const Plan *plan = planner_combine(engine->planner, engine->waiting, engine->waiting_count, err);
    engine->waiting = NULL;
    engine->waiting_count = 0;
    return plan && (explain || engine->config->explain_only ? print_plan(plan, err) : run_plan(engine, plan, err));
}

static bool will_be_written(const Engine *engine, Str path) {
    for (size_t i = 0; i < engine->waiting_count; i++)
        if (paths_overlap(connector_path(&engine->waiting[i]->sink->settings), path)) return true;
    return false;
}

static bool infer_table(void *context, Str path, PlanTable *table, Error *err) {
    Engine *engine = context;
    if (!engine->explaining && will_be_written(engine, path) && !run_waiting(engine, false, err)) return false;
    if (engine->state && !state_folder_recall_table(engine->state, table, err)) return false;
    if (!table->stored) {
        table->stored =
            connector_infer(&engine->arena, engine->job.input, path, &table->settings, engine->config->follow, err);
        engine->touched_input = !table->stored;
        if (!table->stored) return false;
        if (engine->state) state_folder_remember_table(engine->state, table);
    }
    return check_table(context, table, err);
}

static bool can_join_waiting(const Engine *engine, const Plan *plan) {
    if (!plan->sink) return false;
    if (!engine->waiting_count) return true;
    if (strcmp(zone_name(plan->zone), zone_name(engine->waiting[0]->zone)) != 0) return false;
    for (size_t i = 0; i < plan->source_count; i++)
        if (will_be_written(engine, connector_path(&plan->sources[i]->table->settings))) return false;
    return !plan->overwrite || !will_be_written(engine, connector_path(&plan->sink->settings));
}

static size_t queries_in(const Statement *statement) {
    if (statement->explain) return 0;
    if (statement->kind == STATEMENT_STATEMENT_SET) return statement->insert_count;
    return statement->kind == STATEMENT_QUERY || statement->kind == STATEMENT_INSERT ||
           (statement->kind == STATEMENT_CREATE_TABLE && statement->query);
}

static bool take_single(Engine *engine, const Statement *statement, Error *err) {
    Planned planned = {0};
    if (!planner_take(engine->planner, statement, &planned, err)) return false;
    if (!planned.plan) return true;
    engine->any_query = true;
    if (!can_join_waiting(engine, planned.plan) && !run_waiting(engine, engine->explaining, err)) return false;
    ARENA_PUSH(&engine->arena, engine->waiting, engine->waiting_count, planned.plan);
    engine->queries_left -= !engine->explaining;
    return planned.plan->sink || run_waiting(engine, engine->explaining, err);
}

static bool take_statement(Engine *engine, const Statement *statement, Error *err) {
    if (statement->explain && !run_waiting(engine, false, err)) return false;
    engine->explaining = statement->explain;
    bool is_set = statement->kind == STATEMENT_STATEMENT_SET;
    for (size_t i = 0; i < (is_set ? statement->insert_count : 1); i++)
        if (!take_single(engine, is_set ? &statement->inserts[i] : statement, err)) return false;
    return !statement->explain || run_waiting(engine, true, err);
}

static bool open_state(Engine *engine, Str sql, Error *err) {
    const EngineConfig *config = engine->config;
    if (!config->state.log.folder || config->explain_only) return true;
    ScriptIdentity script = {sql, config->follow, config->show_changes};
    engine->state = state_folder_open(&engine->arena, &config->state, script, err);
    if (!engine->state && err->code < ERR_IO) err->code = ERR_IO; /* such as a later version's folder */
    return engine->state != NULL;
}

static bool run_script(Engine *engine, Str sql, Error *err) {
    Script script;
    if (!sql_parse_script(&engine->arena, sql, &script, err)) return false;
    for (size_t i = 0; i < script.count; i++)
        if (!statement_check_local(&script.statements[i], err)) return false;
    if (!open_state(engine, sql, err)) return false;
    engine->planner = planner_new(&engine->arena, (TableService){engine, check_table, infer_table});
    if (engine->config->show_changes) planner_show_changes(engine->planner);
    for (size_t i = 0; i < script.count; i++) engine->queries_left += queries_in(&script.statements[i]);
    for (size_t i = 0; i < script.count; i++)
        if (!take_statement(engine, &script.statements[i], err)) return false;
    if (engine->any_query) return run_waiting(engine, false, err);
    error_set(err, ERR_USAGE, "the SQL has no query to run");
    return error_hint(err, "End it with a SELECT or an INSERT INTO.");
}

ScriptOutcome engine_run(Str sql, const EngineConfig *config, Error *err) {
    Engine engine = {.config = config, .job = config->job};
    engine.job.pool = pool_new(config->threads);
    engine.job.input = standard_input_new();
    bool ok = run_script(&engine, sql, err) || engine.stopped;
    ok = ok && (!engine.state || state_folder_seal(engine.state, err));
    state_folder_close(engine.state);
    standard_input_free(engine.job.input);
    pool_free(engine.job.pool);
    arena_free(&engine.arena);
    if (ok) return SCRIPT_DONE;
    if (err->code == ERR_FULL && config->state.log.folder)
        error_hint(err, "Make room, and run the same command again: the job goes on from where it was.");
    bool in_sql = err->code <= ERR_UNSUPPORTED || (err->code < ERR_IO && !engine.touched_input);
    return in_sql ? SCRIPT_WRONG : SCRIPT_FAILED;
}

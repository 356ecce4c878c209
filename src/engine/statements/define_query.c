/* define_query.c: CREATE for what is defined by a query: views, materialized views, jobs and routines. */
#include "engine/jobs/rebuild.h"
#include "engine/jobs/runner.h"
#include "engine/jobs/starts.h"
#include "engine/messaging/circles.h"
#include "engine/messaging/crossing_check.h"
#include "engine/statements/command.h"
#include "plan/bind.h"
#include "plan/changes/volatile.h"

static bool uses_itself(const Command *command, const Definition *definition, Error *err) {
    if (!definition_use_of(definition, definition->id)) return false;
    error_at(err, ERR_NAME, command->statement->name.position, "%s \"%s\" would use itself",
             object_kind_name(definition->kind), excerpt(definition->name).text);
    return true;
}

static bool finish_definition(Command *command, Definition *definition, Error *err) {
    definition_revise(&command->binding->arena, definition, command->session->who.user, command->sql);
    binding_copy_uses(command->binding, definition);
    return !uses_itself(command, definition, err);
}

static bool begin_named(Command *command, ObjectKind kind, const Object **old, Definition *definition, Error *err) {
    AstName name;
    return command_new_name(command, &name, err) && command_begin_create(command, kind, name, old, definition, err);
}

static void tell_jobs(const Command *command, const Definition *replaced) {
    EACH_OBJECT(object, &command->database->directory) {
        const Definition *job = &object->definition;
        if (!kind_has_job(job->kind) || !definition_use_of(job, replaced->id)) continue;
        session_notice(command->session, false, "The %s \"%s\" keeps the %s \"%s\" as it was when it was made.",
                       object_kind_name(job->kind), excerpt(job->name).text, object_kind_name(replaced->kind),
                       excerpt(replaced->name).text);
    }
}

bool create_view(Command *command, Error *err) {
    const Object *old;
    Definition definition;
    if (!begin_named(command, OBJECT_VIEW, &old, &definition, err)) return false;
    if (!definition.name.len) return true;
    if (!planner_view_row(command->binding->planner, command->statement, err) ||
        !finish_definition(command, &definition, err))
        return false;
    if (old) tell_jobs(command, &definition);
    command_put(command, &definition);
    return true;
}

bool create_routine(Command *command, Error *err) {
    bool is_macro = command->statement->kind == STATEMENT_CREATE_MACRO;
    if (!is_macro && command->session->who.login != LOGIN_OPERATOR) {
        error_at(err, ERR_DENIED, command->statement->position, "permission denied: a client may not load a library");
        return error_hint(err, "Put CREATE FUNCTION in the script that `weir serve` starts with.");
    }
    const Object *old;
    Definition definition;
    if (!begin_named(command, is_macro ? OBJECT_MACRO : OBJECT_FUNCTION, &old, &definition, err)) return false;
    if (!definition.name.len) return true;
    if (!planner_take(command->binding->planner, command->statement, &(Planned){0}, err) ||
        !finish_definition(command, &definition, err))
        return false;
    if (old) tell_jobs(command, &definition);
    command_put(command, &definition);
    return true;
}

/* A view of views always starts from their rows. */
static bool check_start_applies(const Plan *plan, const Settings *options, Error *err) {
    if (!options || !settings_find(options, "scan.startup.mode")) return true;
    for (size_t i = 0; i < plan->source_count; i++)
        if (plan->sources[i]->table->home && !plan->sources[i]->table->view) return true;
    return error_set(err, ERR_USAGE, "'scan.startup.mode' needs a table over a topic, and this view reads none");
}

static bool describe_job(Command *command, const Plan *plan, const Feed *view, const Settings *options,
                         Definition *definition, Error *err) {
    Hub *hub = &command->database->hub;
    if (!check_start_applies(plan, options, err)) return false;
    definition->job = amendment_new_id(&command->amendment);
    definition->settings = command->session->settings.given;
    hub_lock(hub);
    starts_note_lists(command->database, definition);
    bool ok = refuse_circle(plan, view, err) && starts_find(&command->binding->arena, plan, options, definition, err);
    for (const Plan *each = plan; ok && each; each = each->next)
        ok = !each->sink->home || refuse_circle(plan, reference_of(each->sink)->feed, err);
    hub_unlock(hub);
    return ok && finish_definition(command, definition, err) &&
           circles_spare_definition(command->database, definition, plan, err);
}

static bool check_topic_is_free(const Command *command, Str name, Error *err) {
    Hub *hub = &command->database->hub;
    hub_lock(hub);
    bool is_taken = log_topic(hub->log, name);
    hub_unlock(hub);
    return !is_taken || error_at(err, ERR_EXISTS, command->statement->name.position, "the topic \"%s\" already exists",
                                 excerpt(name).text);
}

static bool filters_by_clock(const PlanNode *node) {
    const Expr *call = node->kind == PLAN_FILTER ? volatile_call(node->condition, NULL) : NULL;
    bool found = call && type_is_temporal(call->type);
    for (size_t i = 0; !found && i < node->input_count; i++) found = filters_by_clock(node->inputs[i]);
    return found;
}

bool create_materialized_view(Command *command, Error *err) {
    Binding *binding = command->binding;
    const Statement *statement = command->statement;
    const Object *old;
    Definition definition;
    ViewOptions options;
    if (!begin_named(command, OBJECT_MATERIALIZED_VIEW, &old, &definition, err)) return false;
    if (!definition.name.len) return true;
    binding->live = binding->lasting = true;
    const Plan *plan = view_options_read(&statement->settings, &options, err) ? binding_plan_view(binding, err) : NULL;
    if (!plan || !crossing_check_view(binding, &statement->settings, plan, err) ||
        !describe_job(command, plan, old ? old->feed : NULL, &statement->settings, &definition, err))
        return false;
    if (filters_by_clock(plan->root))
        session_notice(command->session, true,
                       "A condition on the clock is tested once, as each row is read, so rows will not leave the view "
                       "as time passes. Put it in the SELECT that reads the view instead.");
    definition.shape = shape_encode(&binding->arena, plan);
    if (old) {
        Replacement replacement = {
            &definition,           plan, &statement->settings, statement->explain_changes, &command->session->who,
            command->session->note};
        command->rebuild = rebuild_start(command->database, old, &replacement, err);
        return command->rebuild != NULL;
    }
    if (statement->explain_changes || view_options_restate(&options))
        return error_at(err, ERR_NO_TABLE, statement->name.position, "there is no materialized view \"%s\" to %s",
                        excerpt(definition.name).text, statement->explain_changes ? "compare with" : "restate");
    if (!check_topic_is_free(command, definition.name, err)) return false;
    view_set_topics(&command->amendment, &definition, &options, plan->sink->view->keyed);
    command_put(command, &definition);
    return true;
}

/* After its first sink, with a number if that is taken. */
static AstName name_job(const Command *command) {
    const Statement *insert = command->statement->insert_count ? command->statement->inserts : command->statement;
    AstName sink = insert->name.items[insert->name.count - 1], name = sink;
    const Object *table = directory_find(&command->database->directory, NAMES_OF_RELATIONS, sink.text);
    if (table) name.text = sink.text = table->definition.name;
    for (size_t number = 2; directory_find(&command->database->directory, NAMES_OF_JOBS, name.text); number++)
        name.text = arena_printf(&command->binding->arena, "%.*s_%zu", STR_ARG(sink.text), number);
    return name;
}

bool create_job(Command *command, Error *err) {
    Binding *binding = command->binding;
    bool is_named = command->statement->kind == STATEMENT_CREATE_JOB;
    const Object *old;
    Definition definition;
    if (command->statement->or_replace)
        return error_unsupported(err, command->statement->position, "CREATE OR REPLACE JOB");
    if (!(is_named ? begin_named(command, OBJECT_JOB, &old, &definition, err)
                   : command_begin_create(command, OBJECT_JOB, name_job(command), &old, &definition, err)))
        return false;
    if (!definition.name.len) return true;
    binding->live = binding->lasting = true;
    const Plan *plan = binding_plan(binding, err);
    if (!plan || !describe_job(command, plan, NULL, NULL, &definition, err)) return false;
    command_put(command, &definition);
    if (!is_named) session_notice(command->session, false, "Started the job \"%s\".", excerpt(definition.name).text);
    return true;
}

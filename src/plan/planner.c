/* planner.c: the one place that dispatches on the kind of statement. */
#include "plan/changes/changelog.h"
#include "plan/changes/changes.h"
#include "plan/create_function.h"
#include "plan/macro.h"
#include "plan/planning.h"
#include "plan/prune.h"
#include "plan/trigger_interval.h"

struct Planner {
    Arena *arena;
    TableService tables;
    Catalog catalog;
    Routines routines;
    JobSettings settings;
    size_t statements;
    bool show_changes;
};

/* A finished plan, with what it takes to finish it again as part of a larger job. */
typedef struct {
    Plan plan, unpruned;
    Planning planning;
    JobSettings settings;
} KeptPlan;

Planner *planner_new(Arena *arena, TableService tables) {
    Planner *planner = ARENA_NEW(arena, Planner);
    *planner = (Planner){.arena = arena,
                         .tables = tables,
                         .catalog = catalog_new(arena),
                         .routines = routines_new(arena),
                         .settings = job_settings_default()};
    return planner;
}

void planner_show_changes(Planner *planner) { planner->show_changes = true; }

static bool finish_plan(Planning *planning, Plan plan, Planned *out, Error *err) {
    plan.zone = planning->context.zone;
    plan.trigger_interval = planning->settings->trigger_interval;
    KeptPlan *kept = ARENA_NEW(planning->arena, KeptPlan);
    *kept = (KeptPlan){plan, plan, *planning, *planning->settings};
    kept->planning.settings = &kept->settings;
    out->plan = &kept->plan;
    return plan_prune(&planning->context, &kept->plan, err) && plan_changes(planning, &kept->plan, err) &&
           settle_trigger_interval(&kept->plan, err);
}

const Plan *planner_combine(Planner *planner, const Plan *const plans[], size_t count, Error *err) {
    if (count == 1) return plans[0];
    Plan *combined = ARENA_ARRAY(planner->arena, Plan, count);
    for (size_t i = 0; i < count; i++) {
        combined[i] = ((const KeptPlan *)plans[i])->unpruned;
        combined[i].next = i + 1 < count ? &combined[i + 1] : NULL;
    }
    if (!plan_prune(&((const KeptPlan *)plans[0])->planning.context, combined, err)) return NULL;
    for (size_t i = 0; i < count; i++) {
        Planning planning = ((const KeptPlan *)plans[i])->planning;
        if (!plan_changes(&planning, &combined[i], err)) return NULL;
    }
    return settle_trigger_interval(combined, err) ? combined : NULL;
}

static bool take_query(Planning *planning, const Statement *statement, Planned *out, Error *err) {
    Plan plan = {.root = plan_query(planning, statement->query, err)};
    return plan.root && finish_plan(planning, plan, out, err);
}

static bool take_insert(Planning *planning, const Statement *statement, Planned *out, Error *err) {
    Plan plan = {0};
    return plan_insert(planning, statement, &plan, err) && finish_plan(planning, plan, out, err);
}

static bool take_create_table(Planning *planning, const Statement *statement, Planned *out, Error *err) {
    AstName name;
    bool skip;
    if (!catalog_prepare(planning->catalog, statement, &name, &skip, err)) return false;
    if (skip) return true;
    PlanNode *rows = statement->query ? plan_query(planning, statement->query, err) : NULL;
    if (statement->query && !rows) return false;
    CatalogEntry *entry = plan_table_entry(planning, statement, name, rows ? rows->row : NULL, err);
    if (!entry) return false;
    Plan plan = {.root = rows, .sink = entry->table, .overwrite = statement->or_replace};
    if (rows && !finish_plan(planning, plan, out, err)) return false;
    if (!statement->explain) catalog_put(planning->catalog, entry);
    return true;
}

static bool take_create_view(Planning *planning, const Statement *statement, Error *err) {
    if (statement->materialized) return error_unsupported(err, statement->position, "CREATE MATERIALIZED VIEW");
    AstName name;
    bool skip;
    if (!catalog_prepare(planning->catalog, statement, &name, &skip, err)) return false;
    if (skip) return true;
    CatalogEntry *view = ARENA_NEW(planning->arena, CatalogEntry);
    *view = (CatalogEntry){.name = name.text, .query = statement->query, .columns = statement->columns};
    /* A replacement is tried in the old view's place, where it cannot read itself unnoticed. */
    CatalogEntry *old = catalog_find(planning->catalog, name.text);
    bool replaces = old && str_equal(old->name, name.text);
    if (replaces) catalog_put(planning->catalog, view);
    bool ok = plan_view(planning, view, err) != NULL;
    if (ok || replaces) catalog_put(planning->catalog, ok ? view : old);
    return ok;
}

static Planning begin_statement(Planner *planner) {
    return (Planning){
        .arena = planner->arena,
        .context = {.arena = planner->arena, .zone = planner->settings.zone},
        .settings = &planner->settings,
        .catalog = &planner->catalog,
        .routines = &planner->routines,
        .tables = planner->tables,
        .show_changes = planner->show_changes,
        .statement = ++planner->statements,
    };
}

bool planner_take(Planner *planner, const Statement *statement, Planned *out, Error *err) {
    Planning planning = begin_statement(planner);
    *out = (Planned){.explain = statement->explain};
    switch (statement->kind) {
    case STATEMENT_QUERY: return take_query(&planning, statement, out, err);
    case STATEMENT_INSERT: return take_insert(&planning, statement, out, err);
    case STATEMENT_CREATE_TABLE: return take_create_table(&planning, statement, out, err);
    case STATEMENT_CREATE_VIEW: return take_create_view(&planning, statement, err);
    case STATEMENT_DROP_TABLE:
    case STATEMENT_DROP_VIEW: return catalog_drop(&planner->catalog, statement, err);
    case STATEMENT_SET: return job_settings_set(&planner->settings, &statement->settings.items[0], err);
    case STATEMENT_RESET: return job_settings_reset(&planner->settings, &statement->settings, err);
    case STATEMENT_STATEMENT_SET: break; /* the caller hands over its INSERTs, one by one */
    case STATEMENT_CREATE_FUNCTION: return function_create(&planner->routines, statement, err);
    case STATEMENT_CREATE_MACRO: return macro_create(&planner->routines, statement, err);
    case STATEMENT_DROP_FUNCTION:
    case STATEMENT_DROP_MACRO: return routines_drop(&planner->routines, statement, err);
    default: break;
    }
    return error_unsupported(err, statement->position, "this statement");
}

void planner_use_catalog(Planner *planner, CatalogService service) { planner->catalog.service = service; }

CatalogEntry *planner_define_table(Planner *planner, const Statement *create, Error *err) {
    Planning planning = begin_statement(planner);
    PlanNode *rows = create->query ? plan_query(&planning, create->query, err) : NULL;
    if (create->query && !rows) return NULL;
    return plan_table_entry(&planning, create, create->name.items[create->name.count - 1], rows ? rows->row : NULL,
                            err);
}

CatalogEntry *planner_recall_table(Planner *planner, const Statement *create, Error *err) {
    Planning planning = begin_statement(planner);
    planning.is_recalled = true;
    return plan_table_entry(&planning, create, create->name.items[create->name.count - 1], NULL, err);
}

bool planner_inherit(Planner *planner, Statement *create, Error *err) {
    Planning planning = begin_statement(planner);
    bool ok = table_inherit(&planning, &create->table, &create->settings, err);
    create->table.like = (AstNames){0};
    return ok;
}

const Type *planner_view_row(Planner *planner, const Statement *create, Error *err) {
    Planning planning = begin_statement(planner);
    const PlanNode *rows = plan_renamed(&planning, create->query, &create->columns, err);
    return rows ? rows->row : NULL;
}

const Plan *planner_materialize(Planner *planner, const Statement *create, PlanTable *sink, Error *err) {
    Planning planning = begin_statement(planner);
    Plan plan = {.root = plan_renamed(&planning, create->query, &create->columns, err), .sink = sink};
    if (!plan.root) return NULL;
    PlanView *view = ARENA_NEW(planner->arena, PlanView);
    view->traits = plan.root->traits;
    sink->stored = plan.root->row;
    sink->view = view;
    Planned planned;
    if (!finish_plan(&planning, plan, &planned, err)) return NULL;
    const Changelog *log = planned.plan->changelog;
    *view = (PlanView){view->traits, lateness_below(planned.plan->root)};
    /* A key that has been forgotten may come again, and a view that only appends then has both rows. */
    if (log->has_key && (log->mode != CHANGELOG_APPEND || !node_forgets(planned.plan->root)))
        *view = (PlanView){view->traits, view->lateness, true, log->key.columns, log->key.count};
    return planned.plan;
}

/* changelog.c: chooses a sink's mode and key, and refuses a result that does not suit them. */
#include "plan/changes/changelog.h"

#include "format/change.h"
#include "function/function.h"
#include "plan/changes/volatile.h"
#include "plan/draft.h"

static const char *const mode_names[] = {"append", "upsert", "versions", "delta", "retract"};

typedef struct {
    Arena *arena;
    const PlanNode *root;
    Changelog *log;
    Span position; /* of the 'changelog' option, or else of the query */
} Contract;

/* Where a result's column comes from, if it is passed up as it is from an aggregate. */
typedef struct {
    const PlanNode *aggregate; /* else NULL */
    size_t column;
    bool constant;
} Lineage;

static Lineage lineage_of(const PlanNode *node, size_t column) {
    for (; node->kind != PLAN_AGGREGATE; node = node->inputs[0]) {
        if (node->kind == PLAN_FILTER || node->kind == PLAN_SORT || node->kind == PLAN_FINAL || node->kind == PLAN_FILL)
            continue;
        if (node->kind != PLAN_PROJECT) return (Lineage){0};
        const Expr *value = without_faithful_casts(node->columns[column]);
        if (value->kind == EXPR_CALL && strcmp(value->function->name, "cast") == 0 && type_is_floating(value->type))
            value = value->args[0];
        if (value->kind != EXPR_COLUMN) return (Lineage){.constant = value->kind == EXPR_LITERAL};
        column = value->index;
    }
    return (Lineage){node, column};
}

static const Aggregate *call_of(Lineage lineage) {
    if (!lineage.aggregate) return NULL;
    size_t call = lineage.column - lineage.aggregate->aggregate.key_count;
    return call < lineage.aggregate->aggregate.call_count ? &lineage.aggregate->aggregate.calls[call] : NULL;
}

static TimeRole window_role(Lineage lineage) {
    const PlanNode *node = lineage.aggregate;
    bool of_window = node && lineage.column >= node->aggregate.key_count + node->aggregate.call_count;
    return of_window ? node->traits[lineage.column].role : ROLE_NONE;
}

static ChangelogMode choose_mode(const Planning *planning, const Plan *plan) {
    const PlanTable *table = plan->sink;
    bool updates = plan->root->updates;
    if (!table) return updates || planning->show_changes ? CHANGELOG_RETRACT : CHANGELOG_APPEND;
    if (table->view) return updates ? CHANGELOG_RETRACT : CHANGELOG_APPEND;
    if (table->changelog != CHANGELOG_DEFAULT) return table->changelog;
    if (table->key_count && !table->holds_changes) return CHANGELOG_UPSERT;
    return updates && (table->holds_changes || table->shows_changes) ? CHANGELOG_RETRACT : CHANGELOG_APPEND;
}

static void choose_key(const Contract *contract) {
    Changelog *log = contract->log;
    const PlanTable *table = log->table;
    UniqueKeys keys = unique_keys(contract->arena, contract->root);
    if (table && table->key_count)
        log->key = extended_key(contract->arena, (UniqueKey){0}, table->key, table->key_count, 0);
    else if (keys.count)
        log->key = keys.items[0];
    log->has_key = log->key.count || keys.count;
    log->unique = keys_lie_within(keys, log->key);
}

static bool refuse_updates(const Contract *contract, Error *err) {
    error_at(err, ERR_TYPE, contract->position, "this query updates its rows, but table \"%s\" can only append",
             excerpt(contract->log->table->name).text);
    return error_hint(err,
                      "Give the table a PRIMARY KEY, or set its 'changelog' to 'upsert', 'versions', 'delta' or "
                      "'retract'.%s",
                      contract->root->bounded ? " To write only the final rows, SET 'execution.runtime-mode' = 'batch'."
                                              : " Or aggregate by window, without early results or ALLOW LATENESS.");
}

static bool refuse_keyless(const Contract *contract, Error *err) {
    error_at(err, ERR_TYPE, contract->position, "'changelog' = '%s' needs a key, and this query's rows have none",
             mode_names[contract->log->mode]);
    return error_hint(err, "Give the table a PRIMARY KEY, select all the columns that the query groups by, or use "
                           "'retract'.");
}

/* Constants and a window's bounds say which total a row is for, so they join the key. */
static bool check_additive(const Contract *contract, Error *err) {
    Changelog *log = contract->log;
    UniqueKey labels = {0};
    for (size_t i = 0; i < node_width(contract->root); i++) {
        Lineage lineage = lineage_of(contract->root, i);
        if (key_has(log->key, i) || lineage.constant || window_role(lineage)) {
            ARENA_PUSH(contract->arena, labels.columns, labels.count, i);
            continue;
        }
        const Aggregate *call = call_of(lineage);
        Str name = call ? function_first_name(call->function->name) : (Str){0};
        bool adds = str_equal(name, STR("sum")) || str_equal(name, STR("count"));
        if (adds && !call->distinct && type_is_number(node_type(contract->root, i))) continue;
        error_at(err, ERR_TYPE, contract->position,
                 "'changelog' = 'delta' needs every column outside the key to be a SUM or COUNT%s, and \"%s\" is not",
                 adds && call->distinct ? " without DISTINCT" : "", excerpt(log->row->fields[i].name).text);
        return error_hint(err, "Its changes cannot be added up. Use 'upsert', 'versions' or 'retract'.");
    }
    log->key = labels;
    log->has_key = true;
    return true;
}

static bool check_mode(const Contract *contract, Error *err) {
    switch (contract->log->mode) {
    case CHANGELOG_APPEND: return !contract->root->updates || refuse_updates(contract, err);
    case CHANGELOG_UPSERT:
    case CHANGELOG_VERSIONS: return contract->log->has_key || refuse_keyless(contract, err);
    case CHANGELOG_DELTA: return check_additive(contract, err);
    default: return true;
    }
}

/* A volatile column is right where a key, rather than the whole row, says which row is taken back. */
static bool find_steady_columns(const Contract *contract, Error *err) {
    Changelog *log = contract->log;
    const Expr **calls;
    if (!find_volatile_columns(contract->arena, contract->root, &calls, err)) return false;
    bool seen = !log->table || !log->table->discards;
    for (size_t i = 0; i < node_width(contract->root); i++) {
        if (!calls[i])
            ARENA_PUSH(contract->arena, log->steady.columns, log->steady.count, i);
        else if (seen && (!log->unique || key_has(log->key, i)))
            return refuse_volatile(calls[i], err);
    }
    return true;
}

/* A group of rows that only arrive never empties, though sessions merge. */
static bool may_delete(const Contract *contract) {
    const Changelog *log = contract->log;
    if (!contract->root->updates) return false;
    const PlanNode *node = contract->root;
    while (node->kind == PLAN_PROJECT) node = node->inputs[0];
    if (node->kind != PLAN_AGGREGATE || node->inputs[0]->updates || node->aggregate.window.kind == WINDOW_SESSION)
        return true;
    for (size_t i = 0; i < log->key.count; i++) {
        Lineage lineage = lineage_of(contract->root, log->key.columns[i]);
        if (!lineage.constant && (!lineage.aggregate || call_of(lineage))) return true;
    }
    return false;
}

static bool add_columns(const Contract *contract, Error *err) {
    Changelog *log = contract->log;
    const Type *result = log->row;
    bool by_key = log->mode == CHANGELOG_UPSERT || log->mode == CHANGELOG_VERSIONS;
    log->has_op = log->mode == CHANGELOG_RETRACT ||
                  (by_key && (may_delete(contract) || (log->table->shows_changes && contract->root->updates)));
    size_t width = result->field_count;
    Field *fields = ARENA_ARRAY(contract->arena, Field, width + 3);
    for (size_t i = 0; i < width; i++) fields[i] = result->fields[i];
    if (log->mode == CHANGELOG_VERSIONS) {
        fields[width++] = (Field){STR("_version"), &type_bigint};
        fields[width++] = (Field){STR("_timing"), &type_string};
    }
    if (log->has_op) fields[width++] = (Field){change_op_column, &type_change_op};
    log->row = type_row(contract->arena, fields, width);
    for (size_t i = result->field_count; i < width && !(log->table && log->table->holds_changes); i++) {
        if (type_find_field(result, fields[i].name) < 0) continue;
        error_at(err, ERR_NAME, contract->position, "the result has a column \"%.*s\", which weir adds to its changes",
                 STR_ARG(fields[i].name));
        return error_hint(err, "Give that column another name.");
    }
    return true;
}

static bool has_windows(const PlanNode *node) {
    bool found = node->kind == PLAN_AGGREGATE && node->aggregate.window.kind != WINDOW_NONE;
    for (size_t i = 0; !found && i < node->input_count; i++) found = has_windows(node->inputs[i]);
    return found;
}

static void find_closer(const Contract *contract) {
    Changelog *log = contract->log;
    for (size_t i = 0; i < log->key.count; i++) {
        Lineage lineage = lineage_of(contract->root, log->key.columns[i]);
        TimeRole role = window_role(lineage);
        if (!role || !type_is_timestamp(node_type(contract->root, log->key.columns[i]))) continue;
        const Window *window = &lineage.aggregate->aggregate.window;
        bool sized = window->kind != WINDOW_SESSION && window->size;
        if (!window->on_watermark || (role == ROLE_WINDOW_START && !sized)) continue;
        log->closes = true;
        log->closer = log->key.columns[i];
        /* The bounds may be on a wall clock, which is less than a day from the watermark's. */
        log->linger = lineage.aggregate->trigger.lateness + (role == ROLE_WINDOW_START ? window->size : 0) +
                      (window->zone ? MICROS_PER_DAY : MICROS_PER_SECOND);
    }
}

static bool needs_node(const Contract *contract) {
    const Changelog *log = contract->log;
    if (log->table && log->table->discards) return false;
    if (log->mode != CHANGELOG_RETRACT) return log->mode == CHANGELOG_VERSIONS || contract->root->updates;
    bool declared_key = log->table && (log->table->key_count || (log->table->view && log->has_key));
    return contract->root->updates && (declared_key || log->steady.count < node_width(contract->root));
}

static PlanNode *node_changelog(const Contract *contract, PlanNode *input, int64_t ttl) {
    Changelog *log = contract->log;
    bool is_volatile = log->steady.count < node_width(input);
    log->remembers = input->updates && log->mode != CHANGELOG_DELTA && (!log->unique || is_volatile);
    log->counts = log->mode == CHANGELOG_VERSIONS && (input->updates || !log->unique);
    log->restates = log->mode == CHANGELOG_VERSIONS && has_windows(input);
    if (log->remembers || log->counts) find_closer(contract);

    Draft draft = draft_new(contract->arena, PLAN_CHANGELOG, &input, 1, log->row->field_count, input->position);
    draft_add_row(&draft, log->row, NULL);
    draft.node->changelog = log;
    draft.node->ttl = log->remembers && !log->closes ? ttl : 0;
    return draft_finish(&draft);
}

bool plan_changelog(Planning *planning, Plan *plan, Error *err) {
    Changelog *log = ARENA_NEW(planning->arena, Changelog);
    *log = (Changelog){choose_mode(planning, plan), plan->sink, plan->sink ? plan->sink->stored : plan->root->row};
    const Setting *option = plan->sink ? settings_find(&plan->sink->settings, "changelog") : NULL;
    Contract contract = {planning->arena, plan->root, log, option ? option->value_position : plan->root->position};
    choose_key(&contract);
    if (!check_mode(&contract, err) || !find_steady_columns(&contract, err) || !add_columns(&contract, err))
        return false;
    if (needs_node(&contract)) plan->root = node_changelog(&contract, plan->root, planning->settings->ttl);
    plan->changelog = log;
    return true;
}

void changelog_explain_node(const Printer *printer, const PlanNode *node) {
    const Changelog *log = node->changelog;
    buf_puts(printer->out, log->key.count ? "Merge each step's changes by " : "Merge each step's changes");
    write_names(node, log->key.columns, log->key.count, printer->out);
    if (!log->remembers && !log->counts) return;
    const char *what = !log->remembers ? "a version number for each key"
                       : log->unique   ? "the row of each key"
                                       : "every row that stands, as the sink's key is not unique in the result";
    explain_state(printer, node, what, log->closes ? "the key's window takes no more rows" : NULL);
}

void changelog_explain_sink(const Printer *printer, const Plan *plan) {
    const Changelog *log = plan->changelog;
    if (!log->table && log->mode == CHANGELOG_APPEND) return;
    begin_detail(printer, "changelog");
    buf_puts(printer->out, mode_names[log->mode]);
    if (log->mode == CHANGELOG_APPEND || !log->has_key) return;
    begin_detail(printer, "key");
    if (!log->key.count) buf_puts(printer->out, "none needed, as there is one row");
    write_names(plan->root, log->key.columns, log->key.count, printer->out);
}

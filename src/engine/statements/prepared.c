/* prepared.c: the one place that dispatches on the kind of statement. A prepared statement is its text, and is planned
 * anew for each run, against the catalog as it then is. What preparing made serves the first run if nothing has
 * changed. */
#include "column/row.h"
#include "column/type_bytes.h"
#include "engine/statements/command.h"
#include "engine/statements/explain.h"
#include "engine/statements/insertion.h"
#include "engine/statements/lookup.h"
#include "engine/statements/query.h"
#include "engine/statements/router_run.h"
#include "engine/statements/show.h"
#include "engine/statements/subscription.h"
#include "plan/changes/changelog.h"
#include "plan/parameters.h"
#include "sql/statement.h"

/* A statement as far as it has been worked out. */
typedef struct {
    Binding *binding;
    const Plan *plan; /* of a query, or of an INSERT that ends */
    const Type *row;
} Compiled;

typedef struct {
    Prepared prepared;
    Arena arena;
    Str sql;
    const Lookup *lookup;
    Insertion *insertion;
    Compiled spare;
    uint64_t catalog_edition, session_edition; /* that those three are of */
    bool has_run;
} Kept;

static bool is_insert(const Statement *statement) {
    return statement->kind == STATEMENT_INSERT || statement->kind == STATEMENT_STATEMENT_SET;
}

static bool ends(const Plan *plan) {
    for (size_t i = 0; i < plan->source_count; i++)
        if (!plan->sources[i]->table->bounded) return false;
    return true;
}

/* An INSERT that does not end is a command, which plans it for itself. */
static bool work_out(Session *session, Compiled *compiled, Error *err) {
    Binding *binding = compiled->binding;
    const Statement *statement = binding->statement;
    if (is_explanation(statement)) {
        compiled->row = explanation_row(&binding->arena, statement);
        return !statement->explain || !statement->parameter_count || explained_plan(session, binding, err);
    }
    if (statement->kind == STATEMENT_SUBSCRIBE) return (compiled->row = subscription_row(binding, err)) != NULL;
    if (statement->explain_changes) return (compiled->row = proposed_changes_row(binding, err)) != NULL;
    if (statement->kind != STATEMENT_QUERY && !is_insert(statement)) return true;
    binding->live = is_insert(statement) && !session->settings.batch;
    const Plan *plan = binding_plan(binding, err);
    if (plan && !plan->sink) compiled->row = plan->changelog->row;
    if (plan && ends(plan)) compiled->plan = plan;
    return plan != NULL;
}

/* SHOW and DESCRIBE become queries. */
static Binding *bind_text(Session *session, Str sql, Error *err) {
    Binding *binding = session_bind(session, sql, err);
    if (!binding || !is_show(binding->statement)) return binding;
    Str query = show_as_query(session, binding, err);
    Binding *instead = query.len ? session_bind(session, query, err) : NULL;
    binding_free(binding);
    return instead;
}

static const Type **given_types(Arena *arena, const Type *const types[], size_t type_count, size_t count) {
    const Type **all = ARENA_ARRAY(arena, const Type *, count);
    for (size_t i = 0; i < type_count; i++) all[i] = types[i] ? type_copy(arena, types[i]) : NULL;
    return all;
}

static bool match_lookup(Kept *self, Session *session, const Statement *statement, const Type *const types[],
                         size_t count) {
    Prepared *prepared = &self->prepared;
    const Type **all = given_types(&self->arena, types, count, prepared->parameter_count);
    self->lookup = count <= statement->parameter_count ? lookup_match(session, &self->arena, statement, all) : NULL;
    if (self->lookup) *prepared = (Prepared){all, prepared->parameter_count, lookup_row(self->lookup)};
    return self->lookup != NULL;
}

static bool describe(Kept *self, Session *session, const Type *const types[], size_t type_count, Error *err) {
    Prepared *prepared = &self->prepared;
    Compiled *compiled = &self->spare;
    Statement *statement = compiled->binding->statement;
    prepared->parameter_count = MAX(type_count, statement->parameter_count);
    if (match_lookup(self, session, statement, types, type_count)) return true;
    ParameterTypes *probe = parameters_probe(&compiled->binding->arena, statement, types, type_count);
    if (!work_out(session, compiled, err)) return binding_tidy_error(compiled->binding, err);
    if (!ast_count(statement->offset, &(int64_t){0}, err) ||
        !ast_count(statement->partition_number, &(int64_t){0}, err))
        return false;
    const Type **inferred = parameters_inferred(probe);
    prepared->parameters = given_types(&self->arena, inferred, prepared->parameter_count, prepared->parameter_count);
    prepared->row = compiled->row ? type_copy(&self->arena, compiled->row) : NULL;
    prepared->endless = statement->kind == STATEMENT_SUBSCRIBE;
    return true;
}

static void drop_spare(Kept *self) {
    binding_free(self->spare.binding);
    self->spare = (Compiled){0};
}

Prepared *prepared_new(Session *session, Str sql, const Type *const types[], size_t type_count, Error *err) {
    Binding *binding = bind_text(session, sql, err);
    if (!binding) return NULL;
    Kept *self = mem_alloc(sizeof *self);
    *self = (Kept){.spare = {binding},
                   .catalog_edition = session->database->directory.edition,
                   .session_edition = session->edition};
    self->sql = arena_str(&self->arena, sql);
    if (!describe(self, session, types, type_count, err)) {
        prepared_free(&self->prepared);
        return NULL;
    }
    if (!self->spare.plan || binding->statement->parameter_count || binding->has_listing) drop_spare(self);
    return &self->prepared;
}

void prepared_free(Prepared *prepared) {
    Kept *self = (Kept *)prepared;
    if (!self) return;
    drop_spare(self);
    insertion_free(self->insertion);
    arena_free(&self->arena);
    free(self);
}

static const Column *copy_parameters(Arena *arena, const Column parameters[], size_t count) {
    Column *copies = ARENA_RAW(arena, Column, count);
    for (size_t i = 0; i < count; i++) {
        Str encoded = *rows_encode(arena, &(Batch){1, (Column *)&parameters[i], 1}, NULL, 1);
        copies[i] = column_empty(arena, type_copy(arena, parameters[i].type), 1);
        row_decode(arena, &encoded, &copies[i], 1);
    }
    return copies;
}

/* As far as a client can tell them apart, since a value may change a number's digits. */
static bool types_agree(const Type *a, const Type *b) {
    if (a->kind != b->kind || a->field_count != b->field_count) return false;
    for (size_t i = 0; i < a->field_count; i++)
        if (!types_agree(a->fields[i].type, b->fields[i].type)) return false;
    return true;
}

static Binding *bind_values(const Kept *self, Session *session, const Column parameters[], Error *err) {
    Binding *binding = bind_text(session, self->sql, err);
    if (!binding) return NULL;
    size_t count = binding->statement->parameter_count;
    parameters_bind(&binding->arena, binding->statement, copy_parameters(&binding->arena, parameters, count));
    return binding;
}

static bool compile(const Kept *self, Session *session, Compiled *compiled, Error *err) {
    if (!work_out(session, compiled, err)) return binding_tidy_error(compiled->binding, err);
    return !compiled->row || types_agree(compiled->row, self->prepared.row) ||
           error_set(err, ERR_CHANGED, "the statement no longer gives the columns that it was prepared with");
}

static void catch_up(Kept *self, Session *session) {
    uint64_t edition = session->database->directory.edition;
    if (self->catalog_edition == edition && self->session_edition == session->edition) return;
    drop_spare(self);
    insertion_free(self->insertion);
    self->insertion = NULL;
    if (self->lookup && !lookup_still_holds(session, self->lookup)) self->lookup = NULL;
    self->catalog_edition = edition;
    self->session_edition = session->edition;
}

Run *run_start(Session *session, Prepared *prepared, const Column parameters[], Error *err) {
    Kept *self = (Kept *)prepared;
    catch_up(self, session);
    if (self->lookup) return lookup_start(session, self->lookup, parameters, err);
    Run *run = self->insertion ? insertion_start(session, self->insertion, parameters) : NULL;
    if (run) return run;
    Compiled compiled = self->spare;
    self->spare = (Compiled){0};
    if (compiled.binding) return query_start(session, compiled.binding, compiled.plan, err);

    Binding *binding = compiled.binding = bind_values(self, session, parameters, err);
    if (!binding) return NULL;
    if (is_explanation(binding->statement)) return explanation_start(session, binding, err);
    if (!compile(self, session, &compiled, err)) {
        binding_free(binding);
        return NULL;
    }
    if (compiled.plan && self->has_run && !self->insertion)
        self->insertion = insertion_match(session, binding->statement);
    self->has_run = true;
    if (compiled.plan) return query_start(session, binding, compiled.plan, err);
    if (binding->statement->kind == STATEMENT_SUBSCRIBE) return subscription_start(session, binding, err);
    bool is_for_router = statement_is_for_router(binding->statement);
    binding_free(binding);
    return (is_for_router ? router_run_start : command_start)(session, self->sql);
}

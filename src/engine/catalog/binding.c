/* binding.c: the planner's catalog and table service, over the directory or over what a job has frozen of it. */
#include "engine/catalog/binding.h"

#include "base/suggest.h"
#include "engine/catalog/table_check.h"
#include "engine/statements/system_tables.h"
#include "plan/metadata.h"
#include "plan/settings.h"
#include "sql/parser.h"

static Statement *parse_one(Arena *arena, Str sql, Error *err) {
    Script script;
    if (!sql_parse_script(arena, sql, &script, err)) return NULL;
    if (script.count == 1) return script.statements;
    error_at(err, ERR_SYNTAX, script.count ? script.statements[1].position : (Span){0}, "expected one statement");
    return NULL;
}

static Reference *recall(const Binding *binding, uint64_t id) {
    for (size_t i = 0; i < binding->reference_count; i++)
        if (binding->references[i]->use.id == id) return binding->references[i];
    return NULL;
}

static Reference *add_reference(Binding *binding, ObjectUse use) {
    Reference *reference = ARENA_NEW(&binding->arena, Reference);
    reference->use = use;
    reference->use.name = arena_str(&binding->arena, use.name);
    reference->use.text = arena_str(&binding->arena, use.text);
    ARENA_PUSH(&binding->arena, binding->references, binding->reference_count, reference);
    return reference;
}

static ObjectUse use_of(const Definition *object) {
    return (ObjectUse){object->kind, object->id, object->name, object->shape.len ? object->shape : object->sql,
                       object->trusted};
}

static bool find_frozen(const Binding *binding, Namespace space, Str name, ObjectUse *out) {
    for (size_t i = 0; i < binding->frozen->use_count; i++) {
        *out = binding->frozen->uses[i];
        if (kind_is_named_in(out->kind, space) && str_equal_nocase(out->name, name)) return true;
    }
    return false;
}

static bool find_routine(const Binding *binding, Str name, ObjectUse *out) {
    if (binding->frozen) return find_frozen(binding, NAMES_OF_ROUTINES, name, out);
    const Object *object = directory_find(&binding->database->directory, NAMES_OF_ROUTINES, name);
    if (object) *out = use_of(&object->definition);
    return object != NULL;
}

/* Any name before a parenthesis may be one. `own` is that of the routine which the text itself declares. */
static bool declare_routines(Binding *binding, Str sql, const Statement *statement, Error *err) {
    Tokens tokens;
    if (!binding->database->directory.routine_count) return true;
    if (!sql_tokenize(&binding->arena, sql, &tokens, err)) return false;
    for (const Token *token = tokens.items; token + 1 < tokens.items + tokens.count; token++) {
        size_t quotes = token->kind == TOKEN_QUOTED_NAME, start = token->position.start;
        bool is_call = (quotes || token->kind == TOKEN_WORD) && token[1].kind == TOKEN_SYMBOL &&
                       sql.data[token[1].position.start] == '(';
        bool is_own = statement->name.count && start == statement->name.items[statement->name.count - 1].position.start;
        ObjectUse use;
        if (!is_call || is_own ||
            !find_routine(binding, str_slice(sql, start + quotes, start + token->position.len - quotes), &use) ||
            recall(binding, use.id))
            continue;
        Str text = add_reference(binding, use)->use.text;
        Statement *create = parse_one(&binding->arena, text, err);
        if (!create || !declare_routines(binding, text, create, err) ||
            !planner_take(binding->planner, create, &(Planned){0}, err)) {
            err->position = token->position;
            return false;
        }
    }
    return true;
}

static Statement *parse_with_routines(Binding *binding, Str sql, Error *err) {
    Statement *statement = parse_one(&binding->arena, sql, err);
    return statement && declare_routines(binding, sql, statement, err) ? statement : NULL;
}

bool binding_parse(Binding *binding, Str sql, Error *err) {
    binding->sql = arena_str(&binding->arena, sql);
    binding->statement = parse_with_routines(binding, binding->sql, err);
    return binding->statement != NULL;
}

static PlanTable *table_of_rows(Binding *binding, Reference *reference, const Type *row) {
    PlanTable *table = ARENA_NEW(&binding->arena, PlanTable);
    *table = (PlanTable){reference->use.name, .stored = row, .bounded = true, .home = reference,
                         .changelog = CHANGELOG_DEFAULT};
    reference->entry = catalog_entry_of(&binding->arena, table);
    return table;
}

static bool define_materialized(Binding *binding, Reference *reference, const Object *object, Error *err) {
    bool is_current = str_equal(object->definition.shape, reference->use.text);
    reference->shape = is_current ? shape_hold(object->shape) : shape_new(reference->use.text);
    if (!reference->shape) return error_set(err, ERR_DAMAGED, "an entry of the catalog makes no sense");
    PlanTable *table = table_of_rows(binding, reference, reference->shape->rows.row);
    table->view = &reference->shape->view;
    table->bounded = !binding->live;
    static Setting diverts = {{"on-error", 8}, {"divert", 6}};
    table->settings = (Settings){&diverts, 1};
    table->updates = binding->live && reference->shape->rows.updates;
    return true;
}

static bool define_table(Binding *binding, Reference *reference, const Statement *create, Error *err) {
    binding->defining = &reference->use;
    reference->entry = planner_recall_table(binding->planner, create, err);
    binding->defining = NULL;
    if (!reference->entry) return false;
    PlanTable *table = (PlanTable *)reference->entry->table;
    table->name = reference->use.name;
    if (reference->feed) table->home = reference;
    /* Without a key, a row and its retraction must be the same in every column. */
    bool has_places = reference->feed && (table->key_count || !table->updates);
    if (has_places && binding->statement && binding->statement->kind == STATEMENT_QUERY && !binding->lasting)
        metadata_offer_place(&binding->arena, &reference->entry->definition, binding->sql);
    return true;
}

static bool define(Binding *binding, Reference *reference, Error *err) {
    const Database *database = binding->database;
    uint64_t id = reference->use.id;
    const Object *object = directory_find_id(id < FIRST_USER_ID ? &database->own : &database->directory, id);
    if (!object) return error_set(err, ERR_NO_TABLE, "it has been dropped");
    if (object->feed) reference->feed = feed_hold(object->feed);
    if (reference->use.kind == OBJECT_MATERIALIZED_VIEW) return define_materialized(binding, reference, object, err);
    const Statement *create = parse_with_routines(binding, reference->use.text, err);
    if (!create) return false;
    if (reference->use.kind == OBJECT_TABLE) return define_table(binding, reference, create, err);
    reference->entry = ARENA_NEW(&binding->arena, CatalogEntry);
    *reference->entry = (CatalogEntry){reference->use.name, .query = create->query, .columns = create->columns};
    return true;
}

static Reference *refer_to_use(Binding *binding, ObjectUse use, Span position, Error *err) {
    Reference *reference = recall(binding, use.id);
    if (reference && reference->entry) return reference;
    reference = add_reference(binding, use);
    if (define(binding, reference, err)) return reference;
    err->position = position;
    error_prefix(err, "%s \"%s\": ", object_kind_name(use.kind), excerpt(use.name).text);
    return NULL;
}

Reference *binding_refer_to(Binding *binding, const Definition *object, Error *err) {
    return refer_to_use(binding, use_of(object), (Span){0}, err);
}

static void refuse_missing(const Binding *binding, Str schema, AstName name, Error *err) {
    const Database *database = binding->database;
    Suggestion near = {.wanted = name.text};
    EACH_OBJECT(object, &database->directory) {
        if (!schema.len && kind_is_named_in(object->definition.kind, NAMES_OF_RELATIONS) &&
            (!binding->who || principal_sees(database, binding->who, &object->definition)))
            suggest_offer(&near, object->definition.name);
    }
    for (size_t i = 0; str_equal_nocase(schema, STR("weir")) && system_table_name(i).len; i++)
        suggest_offer(&near, str_from(system_table_name(i), schema.len + 1));
    error_at(err, ERR_NO_TABLE, name.position, "table \"%s%s%s\" does not exist", excerpt(schema).text,
             schema.len ? "." : "", excerpt(name.text).text);
    suggest_hint(&near, err);
}

static bool may_read_own(Binding *binding, Str name, Right right, Span position, Error *err) {
    binding->has_listing = true;
    binding->reads_jobs |= system_table_tells_of_jobs(name);
    if (right != RIGHT_READ) return error_at(err, ERR_DENIED, position, "\"%s\" can only be read", excerpt(name).text);
    return !binding->lasting ||
           error_at(err, ERR_UNSUPPORTED, position, "reading \"%s\" is not supported in a materialized view or a job",
                    excerpt(name).text);
}

/* One of weir's own tables, or of a protocol's. */
static Reference *refer_to_own(Binding *binding, Str schema, AstName name, Right right, Error *err) {
    Arena *arena = &binding->arena;
    const SessionConfig *protocol = binding->protocol;
    Str full = arena_printf(arena, "%.*s%s%.*s", STR_ARG(schema), schema.len ? "." : "", STR_ARG(name.text));
    const Object *list = directory_find(&binding->database->own, NAMES_OF_RELATIONS, full);
    if (list && binding->who)
        return may_read_own(binding, full, right, name.position, err) &&
                       require_right(binding->database, binding->who, right, list->definition.name, (Str){0},
                                     name.position, err)
                   ? binding_refer_to(binding, &list->definition, err)
                   : NULL;
    for (size_t i = 0; i < binding->reference_count; i++)
        if (binding->references[i]->listed && str_equal_nocase(binding->references[i]->use.name, full))
            return binding->references[i];
    Listing listing;
    bool found =
        str_equal_nocase(schema, STR("weir"))
            ? binding->who && system_table_list(binding->database, binding->only_describes ? NULL : binding->who, arena,
                                                full, &listing)
            : protocol && protocol->table && protocol->table(protocol->context, arena, schema, name.text, &listing);
    if (!found) refuse_missing(binding, schema, name, err);
    if (!found || !may_read_own(binding, full, right, name.position, err)) return NULL;
    Reference *reference = add_reference(binding, (ObjectUse){OBJECT_TABLE, .name = full});
    reference->listed = arena_copy(arena, &listing.rows, sizeof listing.rows);
    table_of_rows(binding, reference, listing.row);
    return reference;
}

static Reference *refer(Binding *binding, const AstNames *path, bool direct, Right right, Error *err) {
    Str schema;
    AstName name;
    ObjectUse use;
    if (!path_split(path, &schema, &name, err)) return NULL;
    if (binding->frozen && !schema.len && find_frozen(binding, NAMES_OF_RELATIONS, name.text, &use))
        return refer_to_use(binding, use, name.position, err);
    const Object *object = schema.len || binding->frozen
                               ? NULL
                               : directory_find(&binding->database->directory, NAMES_OF_RELATIONS, name.text);
    if (!object) return refer_to_own(binding, schema, name, right, err);
    const Definition *found = &object->definition;
    if (direct && !require_right(binding->database, binding->who, right, found->name, found->owner, name.position, err))
        return NULL;
    if (right == RIGHT_WRITE && found->kind != OBJECT_TABLE) {
        error_at(err, ERR_TYPE, name.position, "cannot insert into the %s \"%s\"", object_kind_name(found->kind),
                 excerpt(found->name).text);
        return NULL;
    }
    return refer_to_use(binding, use_of(found), name.position, err);
}

Reference *binding_refer(Binding *binding, const AstNames *path, Right right, Error *err) {
    return refer(binding, path, true, right, err);
}

static CatalogEntry *get_entry(void *context, const AstNames *path, bool direct, bool to_write, Error *err) {
    const Reference *reference = refer(context, path, direct, to_write ? RIGHT_WRITE : RIGHT_READ, err);
    return reference ? reference->entry : NULL;
}

static Binding *binding_from(Binding start, const Settings *settings) {
    Binding *binding = mem_alloc(sizeof *binding);
    *binding = start;
    binding->planner = planner_new(&binding->arena, table_service_of(binding));
    planner_use_catalog(binding->planner, (CatalogService){binding, get_entry});
    for (size_t i = 0; i < settings->count; i++) {
        Statement set = {STATEMENT_SET, .settings = {&settings->items[i], 1}};
        planner_take(binding->planner, &set, &(Planned){0}, &(Error){0}); /* each was checked when it was given */
    }
    return binding;
}

Binding *binding_new(Database *database, const Settings *settings) {
    return binding_from((Binding){.database = database}, settings);
}

Binding *binding_new_frozen(Database *database, const Definition *frozen) {
    return binding_from((Binding){{.snug = true}, database, .frozen = frozen, .live = true, .lasting = true},
                        &frozen->settings);
}

void binding_free(Binding *binding) {
    if (!binding) return;
    for (size_t i = 0; i < binding->reference_count; i++) {
        feed_release(binding->references[i]->feed);
        shape_release(binding->references[i]->shape);
    }
    arena_free(&binding->arena);
    free(binding);
}

void binding_list_again(Binding *binding) {
    for (size_t i = 0; i < binding->reference_count; i++) {
        Reference *reference = binding->references[i];
        Listing listing;
        if (reference->listed &&
            system_table_list(binding->database, binding->who, &binding->arena, reference->use.name, &listing))
            *reference->listed = listing.rows;
    }
}

void binding_copy_uses(Binding *binding, Definition *into) {
    into->uses = NULL;
    into->use_count = 0;
    for (size_t i = 0; i < binding->reference_count; i++)
        if (binding->references[i]->use.id >= FIRST_USER_ID)
            ARENA_PUSH(&binding->arena, into->uses, into->use_count, binding->references[i]->use);
}

/* A position may be in the text of a stored view or macro, which the reader does not have. */
bool binding_tidy_error(const Binding *binding, Error *err) {
    secrets_hide(binding->secrets, binding->secret_count, err);
    bool of_name = (err->code >= ERR_SYNTAX && err->code <= ERR_EXISTS) || err->code == ERR_DENIED;
    for (size_t i = 0; i < binding->reference_count && !of_name; i++)
        if (binding->references[i]->use.kind == OBJECT_VIEW || binding->references[i]->use.kind == OBJECT_MACRO)
            err->position = (Span){0};
    return false;
}

const Plan *binding_plan(Binding *binding, Error *err) {
    const Statement *statement = binding->statement;
    size_t count = statement->insert_count ? statement->insert_count : 1;
    const Plan **plans = ARENA_ARRAY(&binding->arena, const Plan *, count);
    for (size_t i = 0; i < count; i++) {
        Planned planned;
        if (!planner_take(binding->planner, statement->insert_count ? &statement->inserts[i] : statement, &planned,
                          err))
            return NULL;
        plans[i] = planned.plan;
    }
    return planner_combine(binding->planner, plans, count, err);
}

const Plan *binding_plan_view(Binding *binding, Error *err) {
    const Statement *create = binding->statement;
    AstName name = create->name.items[create->name.count - 1];
    PlanTable *sink = ARENA_NEW(&binding->arena, PlanTable);
    *sink = (PlanTable){name.text, name.position, .home = ARENA_NEW(&binding->arena, Reference),
                        .changelog = CHANGELOG_DEFAULT};
    return planner_materialize(binding->planner, create, sink, err);
}

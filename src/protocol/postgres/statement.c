/* statement.c: prepared statements, and the types that their parameters have for the client and for the engine. */
#include "protocol/postgres/connection.h"

enum { MOST_STATEMENTS = 10000, MOST_HELD_MIB = 256, MOST_COLUMNS = INT16_MAX, MOST_PARAMETERS = UINT16_MAX };

bool pg_account(PgConnection *c, PgEntry *entry, size_t bytes) {
    if (c->held_bytes + bytes > (size_t)MOST_HELD_MIB << 20)
        return pg_fail(&c->failure, "54000", "this connection's statements and portals pass the limit of %d MiB",
                       MOST_HELD_MIB);
    entry->bytes += bytes;
    c->held_bytes += bytes;
    return true;
}

bool pg_statement_locate(PgConnection *c, const PgStatement *statement) {
    if (statement->translated || statement->command.query_at == SIZE_MAX) return false;
    return pg_fail_locate(&c->failure, statement->sql, statement->command.query_at);
}

void pg_statement_release(PgConnection *c, PgStatement *statement) {
    if (!statement || --statement->holders) return;
    if (statement->prepared) prepared_free(statement->prepared);
    c->held_bytes -= statement->entry.bytes;
    if (c->spare_statement) {
        arena_free(&statement->arena);
        free(statement);
    } else {
        pg_arena_recycle(&statement->arena);
        c->spare_statement = statement;
    }
}

static PgStatement *allocate(PgConnection *c, Str name, Str sql) {
    PgStatement *statement = c->spare_statement ? c->spare_statement : mem_zalloc(sizeof *statement);
    c->spare_statement = NULL;
    *statement = (PgStatement){.arena = statement->arena, .holders = 1};
    statement->entry.name = arena_str(&statement->arena, name);
    statement->sql = arena_str(&statement->arena, sql);
    return statement;
}

static bool prepare_query(PgConnection *c, PgStatement *statement, const Type *const types[], size_t type_count) {
    Error *err = &c->failure.error;
    Str query = statement->command.query, translation = pg_catalog_translate(&statement->arena, query);
    statement->translated = translation.data != query.data;
    statement->prepared = prepared_new(c->session, translation, types, type_count, err);
    if (!statement->prepared && statement->translated) pg_catalog_explain(err);
    return statement->prepared || pg_statement_locate(c, statement);
}

static bool is_json(PgShape shape) { return shape.oid == OID_JSON || shape.oid == OID_JSONB; }

/* Whether values that the client sends in that shape can be read into the type. */
static bool shape_fits(PgShape shape, const Type *type) {
    PgShape usual = pg_shape_of(type);
    if (is_json(shape) && type_is_nested(type)) return true;
    if (type->kind == TYPE_INTERVAL_MONTH) return shape.oid == OID_INTERVAL;
    if (usual.oid == OID_JSON || shape.is_array != usual.is_array) return false;
    return shape.scalar->kind == usual.scalar->kind;
}

/* A json or an interval may stand for more than one of weir's types. If the usual one does not do, the query says. */
static bool prepare_declared(PgConnection *c, PgStatement *statement, const PgShape shapes[], size_t count) {
    const Type **types = ARENA_ARRAY(&statement->arena, const Type *, count);
    for (size_t i = 0; i < count; i++)
        if (shapes[i].scalar) types[i] = pg_shape_type(&statement->arena, shapes[i]);
    if (prepare_query(c, statement, types, count)) return true;
    bool has_choice = false;
    for (size_t i = 0; i < count; i++) {
        if (!is_json(shapes[i]) && shapes[i].oid != OID_INTERVAL) continue;
        types[i] = NULL;
        has_choice = true;
    }
    if (!has_choice) return false;
    PgFailure first = c->failure;
    bool fits = prepare_query(c, statement, types, count);
    for (size_t i = 0; fits && i < MIN(count, statement->prepared->parameter_count); i++)
        fits = !shapes[i].scalar || shape_fits(shapes[i], statement->prepared->parameters[i]);
    c->failure = fits ? (PgFailure){0} : first;
    return fits;
}

static bool check_prepared(PgConnection *c, const PgStatement *statement) {
    const Prepared *prepared = statement->prepared;
    if (prepared->parameter_count > MOST_PARAMETERS)
        return pg_fail(&c->failure, "54000", "a statement can have at most %d parameters", MOST_PARAMETERS);
    if (prepared->row && prepared->row->field_count > MOST_COLUMNS)
        return pg_fail(&c->failure, "54011", "a result can have at most %d columns", MOST_COLUMNS);
    if (statement->command.kind != PG_ENGINE && !prepared->row)
        return pg_fail(&c->failure, "42601", "%s takes a statement that gives rows",
                       statement->command.kind == PG_DECLARE ? "DECLARE" : "COPY");
    return true;
}

/* The first `declared_count` shapes are the client's, where it named one. */
static void settle_shapes(PgStatement *statement, const PgShape declared[], size_t declared_count) {
    const Prepared *prepared = statement->prepared;
    statement->parameter_count = MAX(declared_count, prepared ? prepared->parameter_count : 0);
    statement->shapes = ARENA_RAW(&statement->arena, PgShape, statement->parameter_count);
    for (size_t i = 0; i < statement->parameter_count; i++) {
        bool used = prepared && i < prepared->parameter_count;
        statement->shapes[i] = i < declared_count && declared[i].scalar
                                   ? declared[i]
                                   : pg_shape_of(used ? prepared->parameters[i] : &type_string);
    }
}

static bool analyse(PgConnection *c, PgStatement *statement, const uint32_t oids[], size_t oid_count) {
    if (!pg_account(c, &statement->entry, statement->entry.name.len + statement->sql.len + oid_count * sizeof(PgShape)))
        return false;
    if (!pg_command_parse(&statement->arena, statement->sql, &statement->command, &c->failure.error))
        return pg_fail_locate(&c->failure, statement->sql, 0);
    if (!pg_check_transaction(c, statement)) return false;
    PgShape *shapes = ARENA_RAW(&statement->arena, PgShape, oid_count);
    for (size_t i = 0; i < oid_count; i++) {
        shapes[i] = pg_shape_of_oid(oids[i] == OID_UNKNOWN ? 0 : oids[i]);
        if (shapes[i].oid && !shapes[i].scalar)
            return pg_fail(&c->failure, "0A000", "the type of parameter $%zu, with OID %u, is not supported", i + 1,
                           oids[i]);
    }
    PgCommandKind kind = statement->command.kind;
    if (kind == PG_SHOW) statement->shown = pg_show_row(c->settings, &statement->arena, statement->command.name);
    bool has_query = kind == PG_ENGINE || kind == PG_DECLARE || kind == PG_COPY_TO;
    if (has_query && !(prepare_declared(c, statement, shapes, oid_count) && check_prepared(c, statement))) return false;
    settle_shapes(statement, shapes, oid_count);
    return true;
}

PgStatement *pg_statement_new(PgConnection *c, Str name, Str sql, const uint32_t oids[], size_t oid_count) {
    PgStatement *statement = allocate(c, name, sql);
    if (analyse(c, statement, oids, oid_count)) return statement;
    pg_statement_release(c, statement);
    return NULL;
}

bool pg_statement_prepare(PgConnection *c, const PgStatement *prepare) {
    const PgCommand *command = &prepare->command;
    PgStatement *statement = allocate(c, command->name, command->query);
    statement->command = (PgCommand){PG_ENGINE, .query = statement->sql};
    if (pg_account(c, &statement->entry, prepare->sql.len) &&
        prepare_query(c, statement, command->types, command->type_count) && check_prepared(c, statement)) {
        settle_shapes(statement, NULL, 0);
        return pg_statement_keep_take(c, statement);
    }
    if (c->failure.character) pg_fail_locate(&c->failure, prepare->sql, command->query_at);
    pg_statement_release(c, statement);
    return false;
}

bool pg_statement_keep_take(PgConnection *c, PgStatement *statement) {
    Str name = statement->entry.name;
    if (pg_registry_find(&c->statements, name)) {
        pg_fail(&c->failure, "42P05", "prepared statement \"%s\" already exists", excerpt(name).text);
    } else if (name.len && pg_registry_count(&c->statements) >= MOST_STATEMENTS) {
        pg_fail(&c->failure, "54000", "this connection has reached the limit of %d prepared statements",
                MOST_STATEMENTS);
        error_hint(&c->failure.error, "Close or DEALLOCATE those that are no longer needed.");
    } else {
        pg_registry_add(&c->statements, &statement->entry);
        return true;
    }
    pg_statement_release(c, statement);
    return false;
}

PgStatement *pg_statement_find(PgConnection *c, Str name) {
    PgStatement *statement = pg_registry_find(&c->statements, name);
    if (statement) return statement;
    if (name.len)
        pg_fail(&c->failure, "26000", "prepared statement \"%s\" does not exist", excerpt(name).text);
    else
        pg_fail(&c->failure, "26000", "unnamed prepared statement does not exist");
    return NULL;
}

void pg_statement_close(PgConnection *c, Str name) {
    PgStatement *statement = pg_registry_find(&c->statements, name);
    if (!statement) return;
    pg_registry_remove(&c->statements, &statement->entry);
    pg_statement_release(c, statement);
}

void pg_statements_close(PgConnection *c, bool unnamed_too) {
    for (size_t i = pg_registry_count(&c->statements); i-- > 0;) {
        Str name = ((PgStatement *)pg_registry_at(&c->statements, i))->entry.name;
        if (name.len || unnamed_too) pg_statement_close(c, name);
    }
}

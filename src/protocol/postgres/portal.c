/* portal.c: portals, each a statement with values for its parameters. A cursor is one too. */
#include "protocol/postgres/connection.h"

enum { MOST_PORTALS = 1000 };

void pg_portal_close(PgConnection *c, PgPortal *portal) {
    if (!portal) return;
    pg_registry_remove(&c->portals, &portal->entry);
    if (portal->run) run_free(portal->run);
    pg_statement_release(c, portal->statement);
    c->held_bytes -= portal->entry.bytes;
    if (c->spare_portal) {
        arena_free(&portal->arena);
        free(portal);
    } else {
        pg_arena_recycle(&portal->arena);
        c->spare_portal = portal;
    }
}

void pg_portals_close(PgConnection *c, bool lasting_too) {
    for (size_t i = pg_registry_count(&c->portals); i-- > 0;) {
        PgPortal *portal = pg_registry_at(&c->portals, i);
        if (portal != c->execution.portal && (lasting_too || !portal->lasts)) pg_portal_close(c, portal);
    }
}

PgPortal *pg_portal_find(PgConnection *c, Str name, const char *noun) {
    PgPortal *portal = pg_registry_find(&c->portals, name);
    if (!portal) pg_fail(&c->failure, "34000", "%s \"%s\" does not exist", noun, excerpt(name).text);
    return portal;
}

bool pg_portal_bind(PgConnection *c, PgPortal *portal, size_t index, bool binary, const Str *bytes) {
    const PgStatement *statement = portal->statement;
    if (!statement->prepared || index >= statement->prepared->parameter_count) return true;
    const Type *type = statement->prepared->parameters[index];
    if (!bytes) {
        portal->parameters[index] = column_of_nulls(&portal->arena, type, 1);
        return true;
    }
    return pg_read_parameter(&portal->arena, statement->shapes[index], type, &c->behaviour->style, binary, *bytes,
                             &portal->parameters[index], &c->failure) ||
           pg_fail_context(&c->failure, "parameter $%zu", index + 1);
}

static PgStatement *find_executed(PgConnection *c, const PgCommand *execute) {
    PgStatement *statement = pg_statement_find(c, execute->name);
    if (!statement) return NULL;
    if (statement->command.kind != PG_ENGINE)
        pg_fail(&c->failure, "0A000", "EXECUTE of a statement such as FETCH or SHOW is not supported");
    else if (statement->parameter_count != execute->argument_count)
        pg_fail(&c->failure, "42601", "prepared statement \"%s\" takes %zu parameters, not %zu",
                excerpt(execute->name).text, statement->parameter_count, execute->argument_count);
    else
        return statement;
    return NULL;
}

static bool bind_arguments(PgConnection *c, PgPortal *portal, const PgCommand *execute) {
    for (size_t i = 0; i < execute->argument_count; i++) {
        Str text = arena_str(&portal->arena, execute->arguments[i].text);
        if (!pg_account(c, &portal->entry, text.len) ||
            !pg_portal_bind(c, portal, i, false, execute->arguments[i].is_null ? NULL : &text))
            return false;
    }
    return true;
}

static bool make_room(PgConnection *c, Str name) {
    PgPortal *taken = pg_registry_find(&c->portals, name);
    if (!name.len) {
        pg_portal_close(c, taken);
        return true;
    }
    if (taken) return pg_fail(&c->failure, "42P03", "cursor \"%s\" already exists", excerpt(name).text);
    return pg_registry_count(&c->portals) < MOST_PORTALS ||
           pg_fail(&c->failure, "54000", "this connection has reached the limit of %d cursors and portals",
                   MOST_PORTALS);
}

PgPortal *pg_portal_new(PgConnection *c, Str name, PgStatement *statement) {
    const PgCommand *command = &statement->command;
    bool indirect = command->kind == PG_EXECUTE;
    if ((indirect && !(statement = find_executed(c, command))) || !make_room(c, name)) return NULL;
    PgPortal *portal = c->spare_portal ? c->spare_portal : mem_zalloc(sizeof *portal);
    c->spare_portal = NULL;
    *portal =
        (PgPortal){.arena = portal->arena, .statement = statement, .indirect = indirect, .allowance = command->count};
    statement->holders++;
    portal->entry.name = arena_str(&portal->arena, name);
    portal->parameters = ARENA_RAW(&portal->arena, Column, statement->parameter_count);
    pg_registry_add(&c->portals, &portal->entry);
    if (!indirect || bind_arguments(c, portal, command)) return portal;
    pg_portal_close(c, portal);
    return NULL;
}

static const Type *own_row(const PgStatement *statement) {
    return statement->command.kind == PG_ENGINE ? statement->prepared->row : statement->shown;
}

const Type *pg_source_row(const PgPortal *portal) {
    return portal->is_cursor ? portal->statement->prepared->row : own_row(portal->statement);
}

const Type *pg_statement_row(PgConnection *c, const PgStatement *statement) {
    const PgCommand *command = &statement->command;
    if (command->kind == PG_FETCH) {
        const PgPortal *cursor = pg_registry_find(&c->portals, command->name);
        return cursor ? pg_source_row(cursor) : NULL;
    }
    if (command->kind == PG_EXECUTE) statement = pg_registry_find(&c->statements, command->name);
    return statement ? own_row(statement) : NULL;
}

const Type *pg_portal_row(PgConnection *c, const PgPortal *portal) {
    return portal->is_cursor ? pg_source_row(portal) : pg_statement_row(c, portal->statement);
}

bool pg_check_formats(PgConnection *c, const PgPortal *portal) {
    size_t count = pg_formats_count(portal->formats);
    const Type *row = count > 1 ? pg_portal_row(c, portal) : NULL;
    return !row || count == row->field_count ||
           pg_fail(&c->failure, "08P01", "bind message has %zu result formats but query has %zu columns", count,
                   row->field_count);
}

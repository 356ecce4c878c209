/* extended.c: the extended flow. After a failure, all is passed over until Sync. */
#include "base/utf8.h"
#include "protocol/postgres/connection.h"

static void settle(PgConnection *c, bool succeeded, char reply) {
    if (succeeded) {
        if (reply) pg_put_empty(c->out, reply);
        return;
    }
    pg_abort(c);
    c->skips_to_sync = true;
}

static bool parse(PgConnection *c, Arena *scratch, Str name, Str text, ByteReader oid_list) {
    if (!name.len) pg_statement_close(c, name);
    if (!pg_check_text(text, &c->failure)) return false;
    PgPieces pieces = pg_split(scratch, text);
    if (pieces.count > 1)
        return pg_fail(&c->failure, "42601", "cannot insert multiple commands into a prepared statement");
    size_t count = oid_list.rest.len / sizeof(uint32_t);
    uint32_t *oids = ARENA_RAW(scratch, uint32_t, count);
    for (size_t i = 0; i < count; i++) oids[i] = pg_get32(&oid_list);
    size_t lead = utf8_length(str_slice(text, 0, (size_t)(pieces.items[0].data - text.data)));
    PgStatement *statement = pg_statement_new(c, name, pieces.items[0], oids, count);
    if (!statement) {
        if (c->failure.character) c->failure.character += lead;
        return false;
    }
    statement->lead = lead;
    return pg_statement_keep_take(c, statement);
}

void pg_on_parse(PgConnection *c, ByteReader in) {
    Str name = pg_get_string(&in);
    Str text = pg_get_string(&in);
    Str oids = read_bytes(&in, pg_get16(&in) * sizeof(uint32_t));
    if (!pg_check_message(c, &in)) return;
    settle(c, parse(c, &c->query.arena, name, text, (ByteReader){oids}), '1');
    pg_arena_recycle(&c->query.arena);
}

typedef struct {
    Str portal, statement;
    PgFormats value_formats, result_formats;
    size_t value_count;
    Str values;
} Binding;

static bool check_codes(PgConnection *c, PgFormats formats) {
    for (ByteReader in = {formats.codes}; in.rest.len;) {
        int code = (int16_t)pg_get16(&in);
        if (code != 0 && code != 1) return pg_fail(&c->failure, "22023", "unsupported format code: %d", code);
    }
    return true;
}

static bool check_binding(PgConnection *c, const Binding *binding, const PgStatement *statement) {
    size_t formats = pg_formats_count(binding->value_formats);
    if (formats > 1 && formats != binding->value_count)
        return pg_fail(&c->failure, "08P01", "bind message has %zu parameter formats but %zu parameters", formats,
                       binding->value_count);
    if (binding->value_count != statement->parameter_count)
        return pg_fail(&c->failure, "08P01",
                       "bind message supplies %zu parameters, but prepared statement \"%s\" requires %zu",
                       binding->value_count, excerpt(binding->statement).text, statement->parameter_count);
    return pg_check_transaction(c, statement) && check_codes(c, binding->value_formats) &&
           check_codes(c, binding->result_formats);
}

static bool fill_portal(PgConnection *c, PgPortal *portal, const Binding *binding) {
    size_t bytes = binding->portal.len + binding->values.len + binding->result_formats.codes.len;
    if (!pg_account(c, &portal->entry, bytes + binding->value_count * sizeof(Column))) return false;
    portal->formats.codes = arena_str(&portal->arena, binding->result_formats.codes);
    ByteReader in = {arena_str(&portal->arena, binding->values)};
    for (size_t i = 0; !portal->indirect && i < binding->value_count; i++) {
        Str value;
        bool present = pg_get_value(&in, &value);
        if (!pg_portal_bind(c, portal, i, pg_is_binary(binding->value_formats, i), present ? &value : NULL))
            return false;
    }
    return pg_check_formats(c, portal);
}

static bool bind_portal(PgConnection *c, const Binding *binding) {
    PgStatement *statement = pg_statement_find(c, binding->statement);
    if (!statement || !check_binding(c, binding, statement)) return false;
    PgPortal *portal = pg_portal_new(c, binding->portal, statement);
    if (portal && fill_portal(c, portal, binding)) return true;
    pg_portal_close(c, portal);
    return false;
}

static PgFormats get_formats(ByteReader *in) { return (PgFormats){read_bytes(in, pg_get16(in) * sizeof(uint16_t))}; }

void pg_on_bind(PgConnection *c, ByteReader in) {
    Binding binding;
    binding.portal = pg_get_string(&in);
    binding.statement = pg_get_string(&in);
    binding.value_formats = get_formats(&in);
    binding.value_count = pg_get16(&in);
    binding.values = in.rest;
    Str value;
    for (size_t i = 0; i < binding.value_count && !in.failed; i++) pg_get_value(&in, &value);
    binding.values.len -= in.rest.len;
    binding.result_formats = get_formats(&in);
    if (pg_check_message(c, &in)) settle(c, bind_portal(c, &binding), '2');
}

static bool describe_statement(PgConnection *c, Str name) {
    const PgStatement *statement = pg_statement_find(c, name);
    if (!statement) return false;
    const Type *row = pg_statement_row(c, statement);
    if (row && !pg_check_transaction(c, statement)) return false;
    size_t at = pg_begin(c->out, 't');
    pg_put16(c->out, (uint16_t)statement->parameter_count);
    for (size_t i = 0; i < statement->parameter_count; i++) pg_put32(c->out, statement->shapes[i].oid);
    pg_end(c->out, at);
    pg_put_description(c, row, (PgFormats){0});
    return true;
}

static bool describe_portal(PgConnection *c, Str name) {
    const PgPortal *portal = pg_portal_find(c, name, "portal");
    if (!portal || !pg_check_formats(c, portal)) return false;
    const Type *row = pg_portal_row(c, portal);
    if (row && !pg_check_transaction(c, portal->statement)) return false;
    pg_put_description(c, row, portal->formats);
    return true;
}

/* The body of Describe and of Close. */
static bool get_target(PgConnection *c, ByteReader in, bool *is_statement, Str *name) {
    char kind = (char)read_u8(&in);
    *name = pg_get_string(&in);
    *is_statement = kind == 'S';
    in.failed |= kind != 'S' && kind != 'P';
    return pg_check_message(c, &in);
}

void pg_on_describe(PgConnection *c, ByteReader in) {
    bool is_statement;
    Str name;
    if (get_target(c, in, &is_statement, &name))
        settle(c, is_statement ? describe_statement(c, name) : describe_portal(c, name), 0);
}

void pg_on_close(PgConnection *c, ByteReader in) {
    bool is_statement;
    Str name;
    if (!get_target(c, in, &is_statement, &name)) return;
    if (is_statement)
        pg_statement_close(c, name);
    else
        pg_portal_close(c, pg_registry_find(&c->portals, name));
    pg_put_empty(c->out, '3');
}

static PgProgress execute(PgConnection *c) {
    size_t lead = c->execution.portal->statement->lead;
    PgProgress progress = pg_execute(c);
    if (progress == PG_WAITING) return progress;
    if (progress == PG_DONE) pg_put_outcome(c);
    if (c->failure.character) c->failure.character += lead;
    settle(c, progress == PG_DONE, 0);
    return PG_DONE;
}

void pg_on_execute(PgConnection *c, ByteReader in) {
    Str name = pg_get_string(&in);
    int32_t limit = (int32_t)pg_get32(&in);
    if (!pg_check_message(c, &in)) return;
    PgPortal *portal = pg_portal_find(c, name, "portal");
    settle(c, portal, 0);
    if (!portal) return;
    pg_execution_start(c, portal, limit > 0 ? (uint64_t)limit : PG_ALL_ROWS);
    c->task = execute;
}

static PgProgress synchronise(PgConnection *c) {
    PgProgress progress = c->status == 'I' ? pg_commit(c) : PG_DONE;
    if (progress == PG_WAITING) return progress;
    if (progress == PG_FAILED) pg_abort(c);
    pg_put_ready(c);
    return PG_DONE;
}

void pg_on_sync(PgConnection *c) {
    c->skips_to_sync = false;
    c->task = synchronise;
}

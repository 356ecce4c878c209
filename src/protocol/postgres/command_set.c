/* command_set.c: parses SET, RESET and SHOW of PostgreSQL's settings. Those of other names are the engine's. */
#include "protocol/postgres/command.h"
#include "protocol/postgres/settings.h"
#include "sql/grammar.h"

static void assign(Parser *p, PgCommand *command, PgAssignment assignment) {
    ARENA_PUSH(p->arena, command->assignments, command->assignment_count, assignment);
}

void pg_parse_modes(Parser *p, const char *prefix, PgCommand *command) {
    static const char *const modes[][2] = {
        {"isolation", "read committed"},
        {"isolation", "read uncommitted"},
        {"isolation", "repeatable read"},
        {"isolation", "serializable"},
        {"read_only", "on"},
        {"read_only", "off"},
    };
    while (!pg_at_end(p)) {
        size_t mode = consume(p, "ISOLATION LEVEL")
                          ? (size_t)expect_one_of(p, "READ COMMITTED|READ UNCOMMITTED|REPEATABLE READ|SERIALIZABLE")
                          : 4 + (size_t)expect_one_of(p, "READ ONLY|READ WRITE|DEFERRABLE|NOT DEFERRABLE");
        consume(p, ",");
        if (mode >= COUNT_OF(modes)) continue; /* in PostgreSQL too, only a serializable one is ever deferred */
        assign(p, command,
               (PgAssignment){arena_printf(p->arena, "%s_%s", prefix, modes[mode][0]), str_of(modes[mode][1]),
                              .local = strcmp(prefix, "transaction") == 0});
    }
}

/* Empty, with nothing taken, if it is no setting of PostgreSQL's. */
static Str parse_setting_name(Parser *p) {
    static const char *const names[] = {"TimeZone", "transaction_isolation", "session_authorization"};
    int phrase = consume_one_of(p, "TIME ZONE|TRANSACTION ISOLATION LEVEL|SESSION AUTHORIZATION");
    if (phrase >= 0) return str_of(names[phrase]);
    if (!ahead_is_name(p, 0) || ahead_is(p, 1, ".") || ahead_is(p, 1, "-")) return (Str){0};
    size_t at = p->at;
    Str name = parse_name(p, "a setting").text;
    if (pg_is_setting(name)) return name;
    p->at = at;
    return (Str){0};
}

static Str parse_values(Parser *p) {
    Buf list = {.arena = p->arena};
    do {
        if (list.len) buf_puts(&list, ", ");
        bool quoted = peek(p, 0)->kind == TOKEN_QUOTED_NAME;
        Str value = pg_parse_value(p, "a value");
        buf_put(&list, quoted && str_equal(value, STR("$user")) ? STR("\"$user\"") : value);
    } while (consume(p, ","));
    return (Str){buf_cstr(&list), list.len};
}

static Str parse_zone(Parser *p) {
    if (!consume(p, "INTERVAL")) return pg_parse_value(p, "a time zone");
    Str length = parse_string(p, "an offset such as '+05:30'").text;
    bool hours = consume_one_of(p, "HOUR TO MINUTE|HOUR") == 1;
    return hours ? length : arena_printf(p->arena, "INTERVAL %.*s", STR_ARG(length));
}

static void parse_assignment(Parser *p, bool local, PgCommand *command) {
    static const char *const names[] = {"TimeZone", "client_encoding", "search_path"};
    int phrase = consume_one_of(p, "TIME ZONE|NAMES|SCHEMA");
    PgAssignment assignment = {phrase >= 0 ? str_of(names[phrase]) : parse_setting_name(p), .local = local};
    if (!assignment.name.len) return;
    if (phrase < 0) expect_one_of(p, "=|TO");
    assignment.to_default = consume(p, "DEFAULT") || (phrase == 0 && consume(p, "LOCAL"));
    if (!assignment.to_default) assignment.value = phrase == 0 ? parse_zone(p) : parse_values(p);
    *command = (PgCommand){PG_SET, "SET"};
    assign(p, command, assignment);
}

void pg_parse_set(Parser *p, PgCommand *command) {
    refuse_any(p, "SET ROLE|SET SESSION ROLE|SET LOCAL ROLE|SET SESSION AUTHORIZATION|SET CONSTRAINTS|"
                  "SET TRANSACTION SNAPSHOT");
    Span start = advance(p)->position;
    int modes = consume_one_of(p, "TRANSACTION|SESSION CHARACTERISTICS AS TRANSACTION");
    if (modes >= 0) {
        *command = (PgCommand){PG_SET, "SET"};
        if (pg_at_end(p)) fail_expected(p, "ISOLATION LEVEL, READ ONLY or READ WRITE");
        pg_parse_modes(p, modes ? "default_transaction" : "transaction", command);
        return;
    }
    int scope = ahead_is(p, 1, ".") ? -1 : consume_one_of(p, "SESSION|LOCAL");
    command->sets_session = true;
    parse_assignment(p, scope == 1, command);
    if (scope >= 0 && command->kind == PG_ENGINE)
        fail_with_hint(p, ERR_UNSUPPORTED, since(p, start), "SET SESSION and SET LOCAL take only PostgreSQL's settings",
                       "SHOW ALL lists them. For one of weir's, write SET 'name' = 'value'.");
}

void pg_parse_reset(Parser *p, PgCommand *command) {
    refuse_any(p, "RESET ROLE|RESET SESSION AUTHORIZATION");
    advance(p);
    command->sets_session = true;
    if (pg_at_end(p) || consume(p, "ALL")) {
        *command = (PgCommand){PG_RESET_ALL, "RESET"};
        return;
    }
    Str name = parse_setting_name(p);
    if (!name.len) return;
    *command = (PgCommand){PG_SET, "RESET"};
    assign(p, command, (PgAssignment){name, .to_default = true});
}

void pg_parse_show(Parser *p, PgCommand *command) {
    advance(p);
    bool all = consume(p, "ALL");
    Str name = all ? (Str){0} : parse_setting_name(p);
    if (all || name.len) *command = (PgCommand){PG_SHOW, "SHOW", .name = name};
}

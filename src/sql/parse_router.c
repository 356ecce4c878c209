/* parse_router.c: the statements for queues, exchanges and bindings. */
#include "sql/grammar.h"

/* A dot is a character like any other, so the parts are joined again. */
static AstName parse_router_name(Parser *p, const char *what) {
    if (ahead_is_string(p, 0)) return parse_string(p, what);
    AstNames parts = parse_dotted_name(p, what);
    if (ahead_is(p, 0, "-") || ahead_is(p, 0, "/") || ahead_is(p, 0, ":"))
        fail_with_hint(p, ERR_SYNTAX, here(p), "a name that holds this character needs quotes",
                       "Put all of it in \"double quotes\".");
    Buf text = {.arena = p->arena};
    for (size_t i = 0; i < parts.count; i++) {
        if (i) buf_putc(&text, '.');
        buf_put(&text, parts.items[i].text);
    }
    return (AstName){buf_str(&text), parts.position};
}

static void parse_own_name(Parser *p, Statement *statement) {
    AstName name = parse_router_name(p, "a name");
    statement->name = (AstNames){arena_copy(p->arena, &name, sizeof name), 1, name.position};
    statement->settings.position = name.position;
}

static void parse_declaration(Parser *p, Statement *statement, bool is_queue) {
    statement->kind = is_queue ? STATEMENT_CREATE_QUEUE : STATEMENT_CREATE_EXCHANGE;
    statement->object = is_queue ? AST_OBJECT_QUEUE : AST_OBJECT_EXCHANGE;
    statement->if_not_exists = consume(p, "IF NOT");
    if (statement->if_not_exists) expect(p, "EXISTS");
    parse_own_name(p, statement);
    if (consume(p, "WITH")) statement->settings = parse_settings(p);
}

static void parse_deletion(Parser *p, Statement *statement, bool is_queue) {
    statement->kind = is_queue ? STATEMENT_DROP_QUEUE : STATEMENT_DROP_EXCHANGE;
    statement->object = is_queue ? AST_OBJECT_QUEUE : AST_OBJECT_EXCHANGE;
    statement->if_exists = consume(p, "IF EXISTS");
    parse_own_name(p, statement);
    statement->cascade = consume_one_of(p, "CASCADE|RESTRICT") == 0;
}

static void parse_purge(Parser *p, Statement *statement) {
    statement->kind = STATEMENT_PURGE;
    statement->object = expect_one_of(p, "QUEUE|SUBSCRIPTION") ? AST_OBJECT_SUBSCRIPTION : AST_OBJECT_QUEUE;
    parse_own_name(p, statement);
}

/* Unlike a setting's, these values have types. */
static void parse_arguments(Parser *p, AstItems *arguments) {
    expect(p, "(");
    do {
        AstItem item = {.alias = ahead_is_string(p, 0) ? parse_string(p, "") : parse_name(p, "a header's name")};
        expect(p, "=");
        item.expr = parse_value(p);
        if (item.expr->kind > AST_STRING)
            fail_at(p, ERR_SYNTAX, item.expr->position, "a header's value is a string, a number, TRUE, FALSE or NULL");
        ARENA_PUSH(p->arena, arguments->items, arguments->count, item);
    } while (consume(p, ","));
    expect_list_end(p, ")");
}

static void parse_binding(Parser *p, Statement *statement, bool binds) {
    statement->kind = binds ? STATEMENT_BIND : STATEMENT_UNBIND;
    statement->if_exists = !binds && consume(p, "IF EXISTS");
    statement->object = expect_one_of(p, "QUEUE|EXCHANGE") ? AST_OBJECT_EXCHANGE : AST_OBJECT_QUEUE;
    parse_own_name(p, statement);
    expect(p, binds ? "TO" : "FROM");
    if (expect_one_of(p, "EXCHANGE|SUBJECTS") == 1) {
        statement->key = parse_string(p, "a filter in single quotes");
        return;
    }
    statement->source = parse_router_name(p, "an exchange's name");
    if (consume(p, "KEY")) statement->key = parse_string(p, "a key in single quotes");
    if (consume(p, "WITH")) parse_arguments(p, &statement->arguments);
}

bool parse_router_statement(Parser *p, Statement *statement) {
    int choice;
    if ((choice = consume_one_of(p, "CREATE QUEUE|CREATE EXCHANGE")) >= 0)
        parse_declaration(p, statement, choice == 0);
    else if ((choice = consume_one_of(p, "DROP QUEUE|DROP EXCHANGE")) >= 0)
        parse_deletion(p, statement, choice == 0);
    else if ((choice = consume_one_of(p, "BIND|UNBIND")) >= 0)
        parse_binding(p, statement, choice == 0);
    else if (consume(p, "PURGE"))
        parse_purge(p, statement);
    else if (consume(p, "DROP SUBSCRIPTION"))
        fail_with_hint(p, ERR_UNSUPPORTED, since(p, statement->position), "DROP SUBSCRIPTION is not supported",
                       "Only its client can end one. PURGE SUBSCRIPTION removes its backlog.");
    else
        return false;
    return true;
}

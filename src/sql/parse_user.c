/* parse_user.c: users and grants. */
#include "sql/grammar.h"

const char user_keywords[] = "WITH|LOGIN|ENCRYPTED|PASSWORD";
const char refused_user_keywords[] = "SUPERUSER|NOSUPERUSER|CREATEDB|NOCREATEDB|CREATEROLE|NOCREATEROLE|INHERIT|"
                                     "NOINHERIT|NOLOGIN|REPLICATION|BYPASSRLS|CONNECTION|VALID|RENAME|SET|RESET";

void parse_user(Parser *p, Statement *statement, StatementKind kind) {
    statement->kind = kind;
    statement->if_not_exists = kind == STATEMENT_CREATE_USER && consume(p, "IF NOT EXISTS");
    statement->if_exists = kind == STATEMENT_DROP_USER && consume(p, "IF EXISTS");
    statement->user = parse_name(p, "a user's name");
    if (kind == STATEMENT_DROP_USER) return;
    consume(p, "WITH");
    bool login = consume(p, "LOGIN");
    refuse_any(p, refused_user_keywords);
    consume(p, "ENCRYPTED");
    expect(p, "PASSWORD");
    statement->password = parse_string(p, "a password in single quotes");
    if (!login) consume(p, "LOGIN");
    refuse_any(p, refused_user_keywords);
}

static unsigned parse_right(Parser *p) {
    static const unsigned rights[] = {AST_READ,
                                      AST_READ,
                                      AST_WRITE,
                                      AST_WRITE,
                                      AST_ADMINISTER,
                                      AST_ADMINISTER,
                                      AST_READ | AST_WRITE | AST_ADMINISTER};
    refuse_any(p, "UPDATE|DELETE|TRUNCATE|REFERENCES|TRIGGER|CREATE|CONNECT|USAGE|EXECUTE|GRANT OPTION FOR");
    int choice = expect_one_of(p, "READ|SELECT|WRITE|INSERT|ADMINISTER|ADMIN|ALL");
    consume(p, "PRIVILEGES");
    return rights[choice];
}

/* A name stands for itself alone, so it may not hold what a pattern would take for a wildcard. */
static AstName parse_grant_pattern(Parser *p) {
    if (ahead_is_string(p, 0)) return parse_string(p, "a pattern in single quotes");
    Span start = here(p);
    Buf text = {.arena = p->arena};
    do {
        if (text.len) buf_putc(&text, '.');
        if (consume(p, "*")) {
            buf_putc(&text, '*');
            break;
        }
        AstName part = parse_name(p, "a name, * or a pattern in single quotes");
        if (part.text.len && memchr(part.text.data, '*', part.text.len))
            fail_with_hint(p, ERR_SYNTAX, part.position, "a name in a grant cannot hold *",
                           "Write a pattern in single quotes.");
        buf_put(&text, part.text);
    } while (consume(p, "."));
    return (AstName){buf_str(&text), since(p, start)};
}

void parse_grant(Parser *p, Statement *statement, StatementKind kind) {
    statement->kind = kind;
    do statement->rights |= parse_right(p);
    while (consume(p, ","));
    expect(p, "ON");
    refuse_any(p, "ALL TABLES");
    if (ahead_is_name(p, 1) && !ahead_is(p, 1, "TO")) refuse_any(p, "SCHEMA|DATABASE|FUNCTION|SEQUENCE");
    consume(p, "TABLE");
    statement->pattern = parse_grant_pattern(p);
    expect(p, kind == STATEMENT_GRANT ? "TO" : "FROM");
    statement->user = parse_name(p, "a user's name");
    refuse_any(p, "WITH GRANT OPTION");
}

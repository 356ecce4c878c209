/* statement.c: names statements, and tells those that need a server. */
#include "sql/statement.h"

const char *statement_title(const Statement *statement) {
    static const char *const titles[] = {
        [STATEMENT_QUERY] = "SELECT",
        [STATEMENT_INSERT] = "INSERT",
        [STATEMENT_STATEMENT_SET] = "STATEMENT SET",
        [STATEMENT_CREATE_TABLE] = "CREATE TABLE",
        [STATEMENT_CREATE_VIEW] = "CREATE VIEW",
        [STATEMENT_CREATE_FUNCTION] = "CREATE FUNCTION",
        [STATEMENT_CREATE_MACRO] = "CREATE MACRO",
        [STATEMENT_DROP_TABLE] = "DROP TABLE",
        [STATEMENT_DROP_VIEW] = "DROP VIEW",
        [STATEMENT_DROP_FUNCTION] = "DROP FUNCTION",
        [STATEMENT_DROP_MACRO] = "DROP MACRO",
        [STATEMENT_SET] = "SET",
        [STATEMENT_RESET] = "RESET",
        [STATEMENT_CREATE_JOB] = "CREATE JOB",
        [STATEMENT_DROP_JOB] = "DROP JOB",
        [STATEMENT_PAUSE] = "PAUSE",
        [STATEMENT_RESUME] = "RESUME",
        [STATEMENT_ALTER_TABLE] = "ALTER TABLE",
        [STATEMENT_SET_OWNER] = "ALTER … OWNER TO",
        [STATEMENT_COMMENT] = "COMMENT",
        [STATEMENT_SHOW] = "SHOW",
        [STATEMENT_SHOW_CREATE] = "SHOW CREATE",
        [STATEMENT_DESCRIBE] = "DESCRIBE",
        [STATEMENT_SUBSCRIBE] = "SUBSCRIBE",
        [STATEMENT_EXPLAIN_ROW] = "EXPLAIN ROW",
        [STATEMENT_CREATE_USER] = "CREATE USER",
        [STATEMENT_ALTER_USER] = "ALTER USER",
        [STATEMENT_DROP_USER] = "DROP USER",
        [STATEMENT_GRANT] = "GRANT",
        [STATEMENT_REVOKE] = "REVOKE",
        [STATEMENT_CREATE_QUEUE] = "CREATE QUEUE",
        [STATEMENT_CREATE_EXCHANGE] = "CREATE EXCHANGE",
        [STATEMENT_DROP_QUEUE] = "DROP QUEUE",
        [STATEMENT_DROP_EXCHANGE] = "DROP EXCHANGE",
        [STATEMENT_PURGE] = "PURGE",
        [STATEMENT_BIND] = "BIND",
        [STATEMENT_UNBIND] = "UNBIND",
    };
    if (statement->explain_changes) return "EXPLAIN CHANGES";
    if (!statement->materialized) return titles[statement->kind];
    return statement->kind == STATEMENT_CREATE_VIEW ? "CREATE MATERIALIZED VIEW" : "DROP MATERIALIZED VIEW";
}

bool statement_is_for_router(const Statement *statement) {
    return statement->kind >= STATEMENT_CREATE_QUEUE && statement->kind <= STATEMENT_UNBIND;
}

bool statement_check_local(const Statement *statement, Error *err) {
    if (statement->kind < STATEMENT_CREATE_JOB && !statement->materialized && !statement->cascade) return true;
    error_at(err, ERR_UNSUPPORTED, statement->position, "%s%s needs a server", statement_title(statement),
             statement->cascade ? " … CASCADE" : "");
    return error_hint(err, "Start one with `weir serve`, and send it with `weir sql`.");
}

/* parse_statement.c: tells statements apart, and parses INSERT, DROP, SET and EXPLAIN. */
#include "sql/grammar.h"

/* Statements of Flink or PostgreSQL that weir refuses by name. A longer one comes before its own start. */
static const char unsupported[] =
    "CREATE CATALOG|CREATE DATABASE|CREATE SCHEMA|CREATE INDEX|CREATE MODEL|CREATE MATERIALIZED TABLE|"
    "CREATE OR ALTER|DROP CATALOG|DROP DATABASE|DROP SCHEMA|DROP INDEX|DROP MODEL|DROP MATERIALIZED TABLE|"
    "ALTER CATALOG|ALTER DATABASE|ALTER SCHEMA|ALTER INDEX|ALTER MODEL|ALTER FUNCTION|ALTER MATERIALIZED TABLE|"
    "ALTER SYSTEM|SHOW CATALOGS|SHOW DATABASES|SHOW CURRENT|SHOW MODULES|SHOW JARS|SHOW PARTITIONS|SHOW PROCEDURES|"
    "REFRESH MATERIALIZED VIEW|USE|ADD JAR|REMOVE JAR|LOAD MODULE|UNLOAD MODULE|ANALYZE|CALL|"
    "UPDATE|DELETE|MERGE|UPSERT|TRUNCATE|REPLACE TABLE|COMPILE AND EXECUTE PLAN|COMPILE PLAN|EXECUTE PLAN|STOP JOB|"
    "COMMIT|ROLLBACK|COPY|VACUUM|CREATE OR REPLACE QUEUE|CREATE OR REPLACE EXCHANGE|CREATE TEMPORARY QUEUE|"
    "CREATE TEMPORARY EXCHANGE|DROP TEMPORARY QUEUE|DROP TEMPORARY EXCHANGE|ALTER QUEUE|ALTER EXCHANGE";

void expect_statement_end(Parser *p) {
    if (!consume(p, ";") && peek(p, 0)->kind != TOKEN_END) fail_expected(p, "the end of the statement");
}

static void parse_fixed_partition(Parser *p, Statement *insert) {
    do {
        ARENA_PUSH(p->arena, insert->partition.items, insert->partition.count, parse_name(p, "a column name"));
        expect(p, "=");
        push_expr(p, &insert->partition_values, parse_value(p));
    } while (consume(p, ","));
    expect_list_end(p, ")");
}

static void parse_insert(Parser *p, Statement *statement) {
    statement->kind = STATEMENT_INSERT;
    statement->overwrite = expect_one_of(p, "INTO|OVERWRITE") == 1;
    consume(p, "TABLE");
    statement->name = parse_dotted_name(p, "a table's name");
    parse_hints(p, &statement->hints);
    if (consume(p, "PARTITION (")) parse_fixed_partition(p, statement);
    if (ahead_is(p, 0, "(") && !peek(p, 0)->opens_query) statement->columns = parse_name_list(p, "a column name");
    statement->query = parse_query(p);
    refuse_any(p, "ON CONFLICT|RETURNING");
}

static void add_insert(Parser *p, Statement *set, const char *expected) {
    Statement insert = {.position = here(p)};
    if (!consume(p, "INSERT")) fail_expected(p, expected);
    parse_insert(p, &insert);
    insert.position = since(p, insert.position);
    ARENA_PUSH(p->arena, set->inserts, set->insert_count, insert);
}

static void parse_inserts(Parser *p, Statement *set) {
    do {
        add_insert(p, set, set->insert_count ? "INSERT or END" : "INSERT");
        if (!ahead_is(p, 0, "END")) expect_statement_end(p);
    } while (!p->failed && !consume(p, "END"));
}

static bool parse_statement_set(Parser *p, Statement *set) {
    if (consume_one_of(p, "EXECUTE STATEMENT|STATEMENT") >= 0)
        expect(p, "SET BEGIN");
    else if (consume(p, "BEGIN"))
        expect(p, "STATEMENT SET ;");
    else
        return false;
    parse_inserts(p, set);
    return true;
}

void parse_job(Parser *p, Statement *job) {
    if (job->or_replace || job->temporary)
        fail_at(p, ERR_UNSUPPORTED, since(p, job->position), "CREATE %s JOB is not supported",
                job->or_replace ? "OR REPLACE" : "TEMPORARY");
    expect(p, "AS");
    if (!parse_statement_set(p, job)) add_insert(p, job, "INSERT or STATEMENT SET");
}

static void parse_drop(Parser *p, Statement *statement) {
    static const StatementKind kinds[] = {STATEMENT_DROP_TABLE, STATEMENT_DROP_VIEW,     STATEMENT_DROP_VIEW,
                                          STATEMENT_DROP_JOB,   STATEMENT_DROP_FUNCTION, STATEMENT_DROP_MACRO};
    statement->temporary = consume_one_of(p, "TEMPORARY SYSTEM|TEMPORARY") >= 0;
    int choice = consume_one_of(p, "TABLE|VIEW|MATERIALIZED VIEW|JOB|FUNCTION|MACRO");
    if (choice < 0) {
        fail_expected(p, "TABLE, VIEW, MATERIALIZED VIEW, JOB, FUNCTION, MACRO, USER, QUEUE or EXCHANGE");
        return;
    }
    statement->kind = kinds[choice];
    statement->materialized = choice == 2;
    if (choice < 4) statement->object = (AstObject)(AST_OBJECT_TABLE + choice);
    statement->if_exists = consume(p, "IF EXISTS");
    statement->name = parse_dotted_name(p, "a name");
    if (ahead_is(p, 0, ",")) fail_at(p, ERR_UNSUPPORTED, here(p), "DROP of several names at once is not supported");
    if (choice >= 4) refuse_any(p, "CASCADE");
    statement->cascade = consume_one_of(p, "CASCADE|RESTRICT") == 0;
}

static bool at_statement_end(const Parser *p) { return ahead_is(p, 0, ";") || peek(p, 0)->kind == TOKEN_END; }

/* Flink's client also takes SET table.local-time-zone = Europe/Berlin, without quotes. */
static AstName parse_set_text(Parser *p, const char *what) {
    Span position = here(p);
    while (!at_statement_end(p) && !ahead_is(p, 0, "=") && !ahead_is_string(p, 0) &&
           peek(p, 0)->kind != TOKEN_QUOTED_NAME) {
        Span last = advance(p)->position;
        if (here(p).start != last.start + last.len) break;
    }
    if (here(p).start == position.start) return parse_string(p, what);
    position = since(p, position);
    return (AstName){str_slice(p->sql, position.start, position.start + position.len), position};
}

static void parse_set(Parser *p, Statement *statement, StatementKind kind) {
    statement->kind = kind;
    statement->settings.position = statement->position;
    if (at_statement_end(p)) {
        if (kind == STATEMENT_SET)
            fail_with_hint(p, ERR_UNSUPPORTED, statement->position, "SET without a setting is not supported",
                           "Write SET 'name' = 'value'.");
        return;
    }
    AstName key = parse_set_text(p, "a setting in single quotes"), value = {0};
    if (kind == STATEMENT_SET) {
        expect_one_of(p, "=|TO");
        value = parse_set_text(p, "a value in single quotes");
    }
    Settings *settings = &statement->settings;
    ARENA_PUSH(p->arena, settings->items, settings->count,
               (Setting){key.text, value.text, key.position, value.position});
}

static bool parse_server_statement(Parser *p, Statement *statement) {
    if (consume_one_of(p, "CREATE USER|CREATE ROLE") >= 0)
        parse_user(p, statement, STATEMENT_CREATE_USER);
    else if (consume_one_of(p, "ALTER USER|ALTER ROLE") >= 0)
        parse_user(p, statement, STATEMENT_ALTER_USER);
    else if (consume_one_of(p, "DROP USER|DROP ROLE") >= 0)
        parse_user(p, statement, STATEMENT_DROP_USER);
    else if (consume(p, "GRANT"))
        parse_grant(p, statement, STATEMENT_GRANT);
    else if (consume(p, "REVOKE"))
        parse_grant(p, statement, STATEMENT_REVOKE);
    else if (consume(p, "ALTER"))
        parse_alter(p, statement);
    else if (consume(p, "PAUSE"))
        parse_pause(p, statement, STATEMENT_PAUSE);
    else if (consume(p, "RESUME"))
        parse_pause(p, statement, STATEMENT_RESUME);
    else if (consume(p, "COMMENT"))
        parse_comment_on(p, statement);
    else if (consume(p, "SHOW"))
        parse_show(p, statement);
    else if (consume_one_of(p, "DESCRIBE|DESC") >= 0)
        parse_describe(p, statement);
    else if (consume(p, "SUBSCRIBE"))
        parse_subscribe(p, statement);
    else
        return parse_router_statement(p, statement);
    return true;
}

static void parse_body(Parser *p, Statement *statement) {
    if (ahead_is(p, 0, "SELECT")) { /* the commonest, and the one that is waited for */
        statement->query = parse_query(p);
        return;
    }
    refuse_any(p, unsupported);
    if (parse_server_statement(p, statement)) return;
    if (parse_statement_set(p, statement)) {
        statement->kind = STATEMENT_STATEMENT_SET;
    } else if (consume_one_of(p, "INSERT|EXECUTE INSERT") >= 0) {
        parse_insert(p, statement);
    } else if (consume(p, "CREATE")) {
        parse_create(p, statement);
    } else if (consume(p, "DROP")) {
        parse_drop(p, statement);
    } else if (consume(p, "SET")) {
        parse_set(p, statement, STATEMENT_SET);
    } else if (consume(p, "RESET")) {
        parse_set(p, statement, STATEMENT_RESET);
    } else if (looking_at(p, "SELECT") || looking_at(p, "WITH") || looking_at(p, "VALUES") || looking_at(p, "TABLE") ||
               looking_at(p, "(")) {
        statement->query = parse_query(p);
    } else {
        fail_expected(p, "a statement such as SELECT, CREATE or INSERT");
    }
}

static bool runs_query(const Statement *statement) {
    if (statement->kind == STATEMENT_CREATE_VIEW) return statement->materialized;
    return statement->query || statement->insert_count;
}

static void parse_explain(Parser *p, Statement *statement) {
    if (consume(p, "ROW")) {
        parse_explain_row(p, statement);
        return;
    }
    refuse_any(p, "ESTIMATED_COST|CHANGELOG_MODE|JSON_EXECUTION_PLAN|PLAN_ADVICE");
    statement->explain_changes = consume(p, "CHANGES");
    statement->explain = !statement->explain_changes;
    consume(p, statement->explain ? "PLAN FOR" : "FOR");
    parse_body(p, statement);
    Span position = since(p, statement->position);
    if (statement->explain && !runs_query(statement))
        fail_at(p, ERR_SYNTAX, position,
                "EXPLAIN takes a query, an INSERT, a statement set, a materialized view or a job");
    bool replaces_view = statement->kind == STATEMENT_CREATE_VIEW && statement->materialized && statement->or_replace;
    if (statement->explain_changes && !replaces_view)
        fail_at(p, ERR_SYNTAX, position, "EXPLAIN CHANGES takes CREATE OR REPLACE MATERIALIZED VIEW");
}

Statement parse_statement(Parser *p) {
    Statement statement = {.position = here(p)};
    p->question_marks = 0;
    p->parameters = (AstExprs){0};
    if (consume(p, "EXPLAIN"))
        parse_explain(p, &statement);
    else
        parse_body(p, &statement);
    statement.position = since(p, statement.position);
    statement.parameters = p->parameters;
    for (size_t i = 0; i < p->parameters.count && !p->failed; i++)
        statement.parameter_count = MAX(statement.parameter_count, (size_t)p->parameters.items[i]->value);
    return statement;
}

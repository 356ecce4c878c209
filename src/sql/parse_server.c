/* parse_server.c: the statements that look at or steer what a server holds: SHOW, DESCRIBE, PAUSE, RESUME, COMMENT,
 * SUBSCRIBE and EXPLAIN ROW. Each rule starts after its first keyword. */
#include "sql/grammar.h"

/* In the order of AstObject. */
static const char objects[] = "TABLE|VIEW|MATERIALIZED VIEW|JOB";

AstObject expect_object(Parser *p) { return (AstObject)(AST_OBJECT_TABLE + expect_one_of(p, objects)); }

/* [kind] name. A lone `job` is a name. */
static void parse_named_object(Parser *p, Statement *statement) {
    if (ahead_is_name(p, 1)) statement->object = (AstObject)(AST_OBJECT_TABLE + consume_one_of(p, objects));
    statement->name = parse_dotted_name(p, "a name");
}

static void refuse_unless_runs(Parser *p, AstObject object, Span position) {
    if (object == AST_OBJECT_TABLE || object == AST_OBJECT_VIEW)
        fail_at(p, ERR_TYPE, position, "only a job or a materialized view can be paused and resumed");
}

void parse_pause(Parser *p, Statement *statement, StatementKind kind) {
    statement->kind = kind;
    if (!statement->name.count) parse_named_object(p, statement);
    refuse_unless_runs(p, statement->object, since(p, statement->position));
}

void parse_describe(Parser *p, Statement *statement) {
    statement->kind = STATEMENT_DESCRIBE;
    if (ahead_is_name(p, 1)) refuse_any(p, "CATALOG|EXTENDED|FUNCTION|MODEL");
    parse_named_object(p, statement);
}

static void parse_listing(Parser *p, Statement *statement) {
    static const AstObject listed[] = {AST_OBJECT_TABLE,    AST_OBJECT_VIEW,    AST_OBJECT_MATERIALIZED_VIEW,
                                       AST_OBJECT_JOB,      AST_OBJECT_TOPIC,   AST_OBJECT_FUNCTION,
                                       AST_OBJECT_MACRO,    AST_OBJECT_USER,    AST_OBJECT_QUEUE,
                                       AST_OBJECT_EXCHANGE, AST_OBJECT_BINDING, AST_OBJECT_SUBSCRIPTION};
    statement->kind = STATEMENT_SHOW;
    int choice = consume_one_of(
        p,
        "TABLES|VIEWS|MATERIALIZED VIEWS|JOBS|TOPICS|FUNCTIONS|MACROS|USERS|QUEUES|EXCHANGES|BINDINGS|SUBSCRIPTIONS");
    if (choice < 0)
        fail_expected(p, "TABLES, VIEWS, MATERIALIZED VIEWS, JOBS, TOPICS, FUNCTIONS, MACROS, USERS, GRANTS, QUEUES, "
                         "EXCHANGES, BINDINGS, SUBSCRIPTIONS, COLUMNS or CREATE");
    statement->object = listed[MAX(choice, 0)];
    refuse_any(p, "NOT LIKE|NOT ILIKE|ILIKE");
    if (consume(p, "LIKE")) statement->pattern = parse_string(p, "a pattern in single quotes");
}

void parse_show(Parser *p, Statement *statement) {
    if (consume(p, "CREATE")) {
        statement->kind = STATEMENT_SHOW_CREATE;
        statement->object = expect_object(p);
        statement->name = parse_dotted_name(p, "a name");
    } else if (consume(p, "COLUMNS")) {
        statement->kind = STATEMENT_DESCRIBE;
        expect_one_of(p, "FROM|IN");
        statement->name = parse_dotted_name(p, "a table's name");
    } else if (consume(p, "GRANTS")) {
        statement->kind = STATEMENT_SHOW;
        statement->object = AST_OBJECT_GRANT;
        if (consume(p, "FOR")) statement->user = parse_name(p, "a user's name");
    } else {
        parse_listing(p, statement);
    }
}

static void split_off_column(Parser *p, Statement *statement) {
    AstNames *name = &statement->name;
    if (name->count < 2) {
        fail_with_hint(p, ERR_SYNTAX, name->position, "this column needs its table", "Write table.column.");
        return;
    }
    AstName *column = &name->items[--name->count];
    statement->columns = (AstNames){column, 1, column->position};
    name->position.len = column[-1].position.start + column[-1].position.len - name->position.start;
}

void parse_comment_on(Parser *p, Statement *statement) {
    statement->kind = STATEMENT_COMMENT;
    expect(p, "ON");
    statement->object = (AstObject)(AST_OBJECT_TABLE + expect_one_of(p, "TABLE|VIEW|MATERIALIZED VIEW|JOB|COLUMN"));
    statement->name = parse_dotted_name(p, "a name");
    if (statement->object == AST_OBJECT_COLUMN) split_off_column(p, statement);
    expect(p, "IS");
    if (!consume(p, "NULL")) statement->comment = parse_string(p, "a comment in single quotes, or NULL").text;
}

void parse_subscribe(Parser *p, Statement *statement) {
    statement->kind = STATEMENT_SUBSCRIBE;
    if ((ahead_is_name(p, 1) && !ahead_is(p, 1, "WITHOUT SNAPSHOT")) || ahead_starts_query(p, 1)) consume(p, "TO");
    if (ahead_starts_query(p, 0))
        fail_with_hint(p, ERR_UNSUPPORTED, here(p), "SUBSCRIBE to a query is not supported",
                       "Make it a materialized view, and subscribe to that.");
    statement->name = parse_dotted_name(p, "a view's name");
    if (consume(p, "FROM")) {
        consume(p, "POSITION");
        statement->offset = parse_count_or_parameter(p, "a position", 0);
    } else if (consume(p, "WITHOUT")) {
        expect(p, "SNAPSHOT");
        statement->without_snapshot = true;
    }
}

void parse_explain_row(Parser *p, Statement *statement) {
    statement->kind = STATEMENT_EXPLAIN_ROW;
    statement->name = parse_dotted_name(p, "a table's name");
    if (consume(p, "PARTITION")) statement->partition_number = parse_count_or_parameter(p, "a partition", 0);
    expect(p, "OFFSET");
    statement->offset = parse_count_or_parameter(p, "an offset", 0);
    expect(p, "IN");
    if (ahead_is_name(p, 1)) consume_one_of(p, "JOB|MATERIALIZED VIEW");
    statement->job = parse_name(p, "the name of a job or a materialized view");
}

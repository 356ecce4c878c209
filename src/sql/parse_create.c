/* parse_create.c: CREATE TABLE, VIEW, JOB, FUNCTION and MACRO. */
#include "sql/grammar.h"

static Str parse_comment(Parser *p) {
    return consume(p, "COMMENT") ? parse_string(p, "a comment in single quotes").text : (Str){0};
}

/* `column` is NULL for the table's own constraint, which lists its columns. */
static void parse_primary_key(Parser *p, AstTableDefinition *table, const AstName *column) {
    if (consume(p, "CONSTRAINT")) parse_name(p, "a name for the constraint");
    refuse_any(p, "UNIQUE|FOREIGN KEY|CHECK");
    Span start = here(p);
    expect(p, "PRIMARY KEY");
    if (table->primary_key.count) fail_at(p, ERR_TYPE, since(p, start), "the table already has a primary key");
    if (column)
        table->primary_key = (AstNames){arena_copy(p->arena, column, sizeof *column), 1, column->position};
    else
        table->primary_key = parse_name_list(p, "a column name");
    if (consume(p, "NOT"))
        expect(p, "ENFORCED");
    else
        fail_with_hint(p, ERR_UNSUPPORTED, since(p, start), "an enforced PRIMARY KEY is not supported",
                       "Add NOT ENFORCED after it: rows with the same key then replace each other.");
}

void parse_watermark(Parser *p, AstTableDefinition *table) {
    Span start = here(p);
    expect(p, "WATERMARK FOR");
    if (table->watermark) fail_at(p, ERR_TYPE, since(p, start), "the table already has a watermark");
    AstNames path = parse_dotted_name(p, "a column name");
    if (path.count > 1)
        fail_with_hint(p, ERR_UNSUPPORTED, path.position, "a watermark on a nested field is not supported",
                       "Give the field a computed column, and put the watermark on that.");
    table->watermark_column = path.items[0];
    expect(p, "AS");
    start = here(p);
    table->watermark = parse_expr(p);
    table->watermark_sql = text_since(p, start);
}

void parse_column(Parser *p, AstTableDefinition *table) {
    AstColumn column = {.name = parse_name(p, "a column name")};
    if (consume(p, "AS")) {
        column.kind = AST_COLUMN_COMPUTED;
        Span start = here(p);
        column.expr = parse_expr(p);
        column.expr_sql = text_since(p, start);
    } else {
        column.type = parse_type(p, &column.not_null);
        refuse_any(p, "DEFAULT|UNIQUE|REFERENCES|CHECK");
        if (consume(p, "METADATA")) {
            column.kind = AST_COLUMN_METADATA;
            column.metadata_key = consume(p, "FROM") ? parse_string(p, "a key in single quotes") : column.name;
            column.is_virtual = consume(p, "VIRTUAL");
        } else if (looking_at(p, "PRIMARY") || looking_at(p, "CONSTRAINT")) {
            parse_primary_key(p, table, &column.name);
        }
    }
    column.comment = parse_comment(p);
    ARENA_PUSH(p->arena, table->columns, table->column_count, column);
}

bool at_constraint(const Parser *p) {
    if (ahead_is(p, 0, "CONSTRAINT")) return ahead_is(p, 2, "PRIMARY KEY") || ahead_is(p, 2, "UNIQUE");
    return ahead_is(p, 1, "KEY") || ahead_is(p, 0, "UNIQUE (") || ahead_is(p, 0, "CHECK (");
}

/* The second word tells the kinds apart, so that a misspelt first one is not taken for a column. */
static void parse_table_elements(Parser *p, AstTableDefinition *table) {
    do {
        if (ahead_is(p, 1, "FOR"))
            parse_watermark(p, table);
        else if (at_constraint(p))
            parse_primary_key(p, table, NULL);
        else
            parse_column(p, table);
    } while (consume(p, ","));
    expect_list_end(p, ")");
}

static void parse_like(Parser *p, AstTableDefinition *table) {
    table->like = parse_dotted_name(p, "a table's name");
    if (!consume(p, "(")) return;
    while (!p->failed && !consume(p, ")")) {
        /* Both lists are in the order of their enums. */
        AstLikeOption option = {.position = here(p)};
        option.mode = (AstLikeMode)expect_one_of(p, "INCLUDING|EXCLUDING|OVERWRITING");
        option.part = (AstLikePart)expect_one_of(
            p, "ALL|CONSTRAINTS|DISTRIBUTION|GENERATED|METADATA|OPTIONS|PARTITIONS|WATERMARKS");
        option.position = since(p, option.position);
        ARENA_PUSH(p->arena, table->like_options, table->like_option_count, option);
    }
}

static void parse_table(Parser *p, Statement *statement) {
    AstTableDefinition *table = &statement->table;
    if (consume(p, "(")) parse_table_elements(p, table);
    statement->comment = parse_comment(p);
    refuse_any(p, "DISTRIBUTED");
    if (consume(p, "PARTITIONED")) {
        expect(p, "BY");
        table->partitioned_by = parse_name_list(p, "a column name");
    }
    if (consume(p, "WITH")) statement->settings = parse_settings(p);
    if (consume(p, "LIKE"))
        parse_like(p, table);
    else if (consume(p, "AS"))
        statement->query = parse_query(p);
}

static void parse_view(Parser *p, Statement *statement) {
    if (ahead_is(p, 0, "(") && !peek(p, 0)->opens_query) statement->columns = parse_name_list(p, "a column name");
    statement->comment = parse_comment(p);
    if (statement->materialized && consume(p, "WITH")) statement->settings = parse_settings(p);
    expect(p, "AS");
    statement->query = parse_query(p);
}

/* [name] type. What follows the first word tells which it is. */
static AstColumn parse_parameter(Parser *p) {
    static const char *const rest_of_type[] = {"PRECISION", "VARYING", "WITH", "WITHOUT", "NOT", "NULL"};
    bool named = peek(p, 1)->kind == TOKEN_WORD && !ahead_is(p, 0, "INTERVAL");
    named &= !ahead_is(p, 1, "ARRAY") || ahead_is(p, 2, "<");
    for (size_t i = 0; i < COUNT_OF(rest_of_type); i++) named &= !ahead_is(p, 1, rest_of_type[i]);
    AstColumn parameter = {0};
    if (named) parameter.name = parse_name(p, "a parameter's name");
    parameter.type = parse_type(p, &parameter.not_null);
    return parameter;
}

static void refuse_language(Parser *p, Span position) {
    fail_with_hint(p, ERR_UNSUPPORTED, position,
                   "a function in Java, Scala, Python or any language but C is not supported",
                   "Write CREATE MACRO f(a) AS expression, or CREATE FUNCTION f(a INT) RETURNS INT AS 'symbol' "
                   "LANGUAGE C USING LIBRARY 'path'.");
}

static void parse_function(Parser *p, AstFunctionDefinition *function) {
    Span start = here(p);
    if (consume(p, "AS")) {
        parse_string(p, "a class in single quotes");
        refuse_language(p, since(p, start));
    }
    expect(p, "(");
    if (!ahead_is(p, 0, ")")) {
        do ARENA_PUSH(p->arena, function->parameters, function->parameter_count, parse_parameter(p));
        while (consume(p, ","));
    }
    expect_list_end(p, ")");
    expect(p, "RETURNS");
    function->returns = parse_type(p, NULL);
    expect(p, "AS");
    function->symbol = parse_string(p, "a symbol in single quotes");
    expect(p, "LANGUAGE");
    if (!consume(p, "C")) refuse_language(p, here(p));
    expect(p, "USING LIBRARY");
    function->library = parse_string(p, "a path in single quotes");
}

static void parse_macro(Parser *p, Statement *statement) {
    if (!consume(p, "( )")) statement->columns = parse_name_list(p, "a parameter's name");
    expect(p, "AS");
    statement->body = parse_expr(p);
}

static StatementKind parse_object_kind(Parser *p, Statement *statement) {
    if (consume(p, "TABLE")) return STATEMENT_CREATE_TABLE;
    statement->materialized = consume(p, "MATERIALIZED VIEW");
    if (statement->materialized || consume(p, "VIEW")) return STATEMENT_CREATE_VIEW;
    if (consume(p, "JOB")) return STATEMENT_CREATE_JOB;
    if (consume(p, "MACRO")) return STATEMENT_CREATE_MACRO;
    consume(p, "SYSTEM");
    statement->function.aggregate = consume(p, "AGGREGATE");
    if (!consume(p, "FUNCTION"))
        fail_expected(p, "TABLE, VIEW, MATERIALIZED VIEW, JOB, FUNCTION, MACRO, USER, QUEUE or EXCHANGE");
    return STATEMENT_CREATE_FUNCTION;
}

void parse_create(Parser *p, Statement *statement) {
    statement->or_replace = consume(p, "OR REPLACE");
    statement->temporary = consume_one_of(p, "TEMPORARY|TEMP") >= 0;
    refuse_any(p, "MATERIALIZED TABLE|MODEL");
    statement->kind = parse_object_kind(p, statement);
    statement->if_not_exists = consume(p, "IF NOT");
    if (statement->if_not_exists) expect(p, "EXISTS");
    statement->name = parse_dotted_name(p, "a name");
    statement->settings.position = statement->name.position;
    if (statement->or_replace && statement->if_not_exists)
        fail_at(p, ERR_SYNTAX, since(p, statement->position), "OR REPLACE and IF NOT EXISTS contradict each other");
    switch (statement->kind) {
    case STATEMENT_CREATE_TABLE: parse_table(p, statement); break;
    case STATEMENT_CREATE_VIEW: parse_view(p, statement); break;
    case STATEMENT_CREATE_JOB: parse_job(p, statement); break;
    case STATEMENT_CREATE_MACRO: parse_macro(p, statement); break;
    default: parse_function(p, &statement->function);
    }
}

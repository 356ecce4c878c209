/* parse_alter.c: ALTER, in Flink's spelling and in PostgreSQL's. */
#include "sql/grammar.h"

static void add(Parser *p, Statement *statement, AstAlteration alteration) {
    alteration.position = since(p, alteration.position);
    ARENA_PUSH(p->arena, statement->alterations, statement->alteration_count, alteration);
}

static void refuse_key_change(Parser *p, Span position) {
    fail_with_hint(p, ERR_UNSUPPORTED, position, "changing the PRIMARY KEY or another constraint is not supported",
                   "Create a new table, and fill it with INSERT INTO … SELECT.");
}

/* A column or the watermark, after ADD or MODIFY. */
static void parse_element(Parser *p, Statement *statement, AstAlteration alteration) {
    AstTableDefinition one = {0};
    alteration.position = here(p);
    if (at_constraint(p)) refuse_key_change(p, here(p));
    if (ahead_is(p, 1, "FOR")) {
        parse_watermark(p, &one);
        alteration.kind = AST_SET_WATERMARK;
        alteration.column =
            (AstColumn){.name = one.watermark_column, .expr = one.watermark, .expr_sql = one.watermark_sql};
    } else {
        if (ahead_is(p, 0, "PARTITION (") || ahead_is(p, 0, "DISTRIBUTION BY") || ahead_is(p, 0, "DISTRIBUTION INTO"))
            refuse_any(p, "PARTITION|DISTRIBUTION");
        parse_column(p, &one);
        if (one.primary_key.count) refuse_key_change(p, since(p, alteration.position));
        refuse_any(p, "FIRST|AFTER");
        alteration.column = one.columns[0];
    }
    add(p, statement, alteration);
}

static void parse_elements(Parser *p, Statement *statement, AstAlterationKind kind) {
    AstAlteration alteration = {.kind = kind};
    if (consume(p, "(")) {
        do parse_element(p, statement, alteration);
        while (consume(p, ","));
        expect_list_end(p, ")");
        return;
    }
    consume(p, "COLUMN");
    alteration.if_not_exists = kind == AST_ADD_COLUMN && consume(p, "IF NOT EXISTS");
    parse_element(p, statement, alteration);
}

static void parse_dropped_column(Parser *p, Statement *statement, bool if_exists) {
    AstAlteration drop = {.kind = AST_DROP_COLUMN, .position = here(p), .if_exists = if_exists};
    drop.column.name = parse_name(p, "a column name");
    add(p, statement, drop);
}

static void parse_drop(Parser *p, Statement *statement, Span start) {
    if (ahead_is(p, 0, "PRIMARY KEY") || (ahead_is(p, 0, "CONSTRAINT") && ahead_is_name(p, 1)))
        refuse_key_change(p, here(p));
    refuse_any(p, "PARTITION (");
    if (consume(p, "WATERMARK")) {
        add(p, statement, (AstAlteration){.kind = AST_DROP_WATERMARK, .position = start});
    } else if (consume(p, "(")) {
        do parse_dropped_column(p, statement, false);
        while (consume(p, ","));
        expect_list_end(p, ")");
    } else {
        if (ahead_is_name(p, 1)) consume(p, "COLUMN");
        parse_dropped_column(p, statement, consume(p, "IF EXISTS"));
        consume(p, "RESTRICT");
        refuse_any(p, "CASCADE");
    }
}

static void parse_altered_column(Parser *p, Statement *statement, Span start) {
    AstAlteration alteration = {.kind = AST_RETYPE_COLUMN, .position = start};
    consume(p, "COLUMN");
    alteration.column.name = parse_name(p, "a column name");
    refuse_any(p, "SET NOT NULL|SET DEFAULT|DROP DEFAULT");
    if (expect_one_of(p, "TYPE|SET DATA TYPE|DROP NOT NULL") == 2) {
        alteration.kind = AST_DROP_NOT_NULL;
    } else {
        alteration.column.type = parse_type(p, &alteration.column.not_null);
        refuse_any(p, "USING|COLLATE");
    }
    add(p, statement, alteration);
}

static void parse_alteration(Parser *p, Statement *statement) {
    Span start = here(p);
    refuse_any(p, "RENAME|SET SCHEMA");
    switch (expect_one_of(p, "ADD|MODIFY|DROP|ALTER|SET|RESET")) {
    case 0: parse_elements(p, statement, AST_ADD_COLUMN); break;
    case 1: parse_elements(p, statement, AST_MODIFY_COLUMN); break;
    case 2: parse_drop(p, statement, start); break;
    case 3: parse_altered_column(p, statement, start); break;
    case 4: add(p, statement, (AstAlteration){AST_SET_OPTIONS, start, .settings = parse_settings(p)}); break;
    default: add(p, statement, (AstAlteration){AST_RESET_OPTIONS, start, .settings = parse_setting_keys(p)});
    }
}

void parse_alter(Parser *p, Statement *statement) {
    statement->object = expect_object(p);
    statement->if_exists = consume(p, "IF EXISTS");
    statement->name = parse_dotted_name(p, "a name");
    if (consume(p, "OWNER")) {
        expect(p, "TO");
        statement->kind = STATEMENT_SET_OWNER;
        statement->user = parse_name(p, "a user's name");
        return;
    }
    int action = consume_one_of(p, "RESUME|PAUSE|SUSPEND");
    if (action >= 0) {
        parse_pause(p, statement, action ? STATEMENT_PAUSE : STATEMENT_RESUME);
    } else if (statement->object == AST_OBJECT_TABLE) {
        statement->kind = STATEMENT_ALTER_TABLE;
        do parse_alteration(p, statement);
        while (consume(p, ","));
    } else {
        refuse_any(p, "RENAME");
        if (ahead_is(p, 0, "AS"))
            fail_with_hint(p, ERR_UNSUPPORTED, here(p), "ALTER … AS is not supported", "Write CREATE OR REPLACE.");
        fail_expected(p, statement->object == AST_OBJECT_VIEW ? "OWNER TO" : "PAUSE, RESUME or OWNER TO");
    }
}

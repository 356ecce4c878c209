/* command.c: finds which statements are the protocol's, and parses those of transactions, cursors and PREPARE. */
#include "protocol/postgres/command.h"

#include "sql/grammar.h"

Str pg_parse_word(Parser *p, const char *what) {
    bool quoted = peek(p, 0)->kind != TOKEN_WORD;
    Str name = (quoted ? parse_name(p, what) : parse_field_name(p)).text;
    char *copy = arena_copy(p->arena, name.data, name.len);
    for (size_t i = 0; !quoted && i < name.len; i++)
        if (copy[i] >= 'A' && copy[i] <= 'Z') copy[i] |= 0x20;
    return (Str){copy, name.len};
}

Str pg_parse_value(Parser *p, const char *what) {
    if (ahead_is_string(p, 0)) return parse_string(p, what).text;
    int sign = consume_one_of(p, "-|+");
    if (peek(p, 0)->kind == TOKEN_NUMBER) {
        Str digits = token_text(p, advance(p));
        return sign == 0 ? arena_printf(p->arena, "-%.*s", STR_ARG(digits)) : digits;
    }
    if (sign >= 0) fail_expected(p, "a number");
    return pg_parse_word(p, what);
}

static void take_query(Parser *p, PgCommand *command) {
    if (pg_at_end(p)) fail_expected(p, "a query");
    command->query_at = here(p).start;
    command->query = str_from(p->sql, command->query_at);
    p->at = p->tokens.count - 1;
}

static void parse_begin(Parser *p, PgCommand *command) {
    if (ahead_is(p, 0, "BEGIN STATEMENT")) return;
    bool start = expect_one_of(p, "BEGIN|START TRANSACTION") == 1;
    if (!start) consume_one_of(p, "WORK|TRANSACTION");
    *command = (PgCommand){PG_BEGIN, start ? "START TRANSACTION" : "BEGIN"};
    pg_parse_modes(p, "transaction", command);
}

static void refuse_savepoint(Parser *p, UNUSED PgCommand *command) {
    fail_with_hint(p, ERR_UNSUPPORTED, here(p), "savepoints are not supported",
                   "A transaction is committed or rolled back as a whole.");
}

static void parse_ending(Parser *p, PgCommand *command) {
    refuse_any(p, "COMMIT PREPARED|ROLLBACK PREPARED");
    bool commits = expect_one_of(p, "COMMIT|END|ROLLBACK|ABORT") < 2;
    consume_one_of(p, "WORK|TRANSACTION");
    if (!commits && ahead_is(p, 0, "TO")) refuse_savepoint(p, command);
    *command = commits ? (PgCommand){PG_COMMIT, "COMMIT"} : (PgCommand){PG_ROLLBACK, "ROLLBACK"};
    command->chain = consume_one_of(p, "AND CHAIN|AND NO CHAIN") == 0;
}

static void refuse_scrolling(Parser *p, Span position) {
    fail_with_hint(p, ERR_UNSUPPORTED, position, "scrolling a cursor is not supported",
                   "A cursor goes only forward, by one row or more.");
}

static void parse_declare(Parser *p, PgCommand *command) {
    advance(p);
    *command = (PgCommand){PG_DECLARE, "DECLARE CURSOR", .name = pg_parse_word(p, "a cursor's name")};
    for (int option; (option = consume_one_of(p, "BINARY|INSENSITIVE|ASENSITIVE|NO SCROLL")) >= 0;)
        command->binary |= option == 0;
    if (ahead_is(p, 0, "SCROLL")) refuse_scrolling(p, here(p));
    expect(p, "CURSOR");
    command->hold = consume_one_of(p, "WITH HOLD|WITHOUT HOLD") == 0;
    expect(p, "FOR");
    take_query(p, command);
}

static void parse_fetch(Parser *p, PgCommand *command) {
    *command = (PgCommand){expect_one_of(p, "FETCH|MOVE") ? PG_MOVE : PG_FETCH, .count = 1};
    if (peek(p, 1)->kind != TOKEN_END) { /* else the only word is the name */
        Span start = here(p);
        bool next = consume_one_of(p, "NEXT|FORWARD") == 0;
        if (consume_one_of(p, "PRIOR|FIRST|LAST|ABSOLUTE|RELATIVE|BACKWARD|-") >= 0) refuse_scrolling(p, start);
        if (!next && consume(p, "ALL"))
            command->count = PG_ALL_ROWS;
        else if (!next && peek(p, 0)->kind == TOKEN_NUMBER)
            command->count = (uint64_t)parse_count(p, "a number of rows", 0, INT64_MAX);
        if (!command->count) refuse_scrolling(p, since(p, start));
        consume_one_of(p, "FROM|IN");
    }
    command->name = pg_parse_word(p, "a cursor's name");
}

static void parse_close(Parser *p, PgCommand *command) {
    advance(p);
    *command = (PgCommand){PG_CLOSE, "CLOSE CURSOR ALL"};
    if (!consume(p, "ALL"))
        *command = (PgCommand){PG_CLOSE, "CLOSE CURSOR", .name = pg_parse_word(p, "a cursor's name")};
}

static void parse_prepare(Parser *p, PgCommand *command) {
    if (ahead_is_string(p, 2)) refuse_any(p, "PREPARE TRANSACTION");
    advance(p);
    *command = (PgCommand){PG_PREPARE, "PREPARE", .name = pg_parse_word(p, "a statement's name")};
    if (consume(p, "(")) {
        do {
            const Type *type = consume(p, "UNKNOWN") ? NULL : parse_type(p, NULL);
            ARENA_PUSH(p->arena, command->types, command->type_count, type);
        } while (consume(p, ","));
        expect_list_end(p, ")");
    }
    expect(p, "AS");
    take_query(p, command);
}

static PgArgument parse_argument(Parser *p) {
    Span start = here(p);
    if (consume(p, "NULL")) return (PgArgument){.is_null = true};
    bool literal = ahead_is_string(p, 0) || peek(p, ahead_is(p, 0, "-") || ahead_is(p, 0, "+"))->kind == TOKEN_NUMBER ||
                   ahead_is(p, 0, "TRUE") || ahead_is(p, 0, "FALSE");
    Str text = literal ? pg_parse_value(p, "a value") : (Str){0};
    if (!pg_at_end(p) && (!literal || (!ahead_is(p, 0, ",") && !ahead_is(p, 0, ")"))))
        fail_with_hint(p, ERR_UNSUPPORTED, start, "an expression as an argument of EXECUTE is not supported",
                       "Give a number, a string, TRUE, FALSE or NULL. It is converted to the parameter's type.");
    return (PgArgument){text};
}

static void parse_execute(Parser *p, PgCommand *command) {
    if (ahead_is(p, 1, "STATEMENT SET") || ahead_is(p, 1, "INSERT") ||
        (ahead_is(p, 1, "PLAN") && ahead_is_string(p, 2)))
        return;
    advance(p);
    *command = (PgCommand){PG_EXECUTE, .name = pg_parse_word(p, "a statement's name")};
    if (!consume(p, "(")) return;
    do ARENA_PUSH(p->arena, command->arguments, command->argument_count, parse_argument(p));
    while (consume(p, ","));
    expect_list_end(p, ")");
}

static void parse_deallocate(Parser *p, PgCommand *command) {
    advance(p);
    if (peek(p, 1)->kind != TOKEN_END) consume(p, "PREPARE");
    *command = (PgCommand){PG_DEALLOCATE, "DEALLOCATE ALL"};
    if (!consume(p, "ALL"))
        *command = (PgCommand){PG_DEALLOCATE, "DEALLOCATE", .name = pg_parse_word(p, "a statement's name")};
}

static void parse_discard(Parser *p, PgCommand *command) {
    refuse_any(p, "DISCARD PLANS|DISCARD SEQUENCES|DISCARD TEMP|DISCARD TEMPORARY");
    expect(p, "DISCARD ALL");
    *command = (PgCommand){PG_DISCARD_ALL, "DISCARD ALL"};
}

static void refuse_listening(Parser *p, UNUSED PgCommand *command) {
    fail_with_hint(p, ERR_UNSUPPORTED, here(p), "LISTEN and NOTIFY are not supported",
                   "SUBSCRIBE sends the changes of a materialized view.");
}

/* Pools send it to clean a connection. Nobody listens, so it has nothing to do. */
static void parse_unlisten(Parser *p, PgCommand *command) {
    advance(p);
    if (!consume(p, "*")) pg_parse_word(p, "a channel's name");
    *command = (PgCommand){PG_SET, "UNLISTEN"};
}

typedef struct {
    Str word;
    void (*parse)(Parser *p, PgCommand *command);
} Rule;

static const Rule *find_rule(Str word) {
#define RULE(word, parse)                                                                                              \
    { {word, sizeof(word) - 1}, parse }
    static const Rule rules[] = {
        RULE("BEGIN", parse_begin),          RULE("START", parse_begin),        RULE("COMMIT", parse_ending),
        RULE("END", parse_ending),           RULE("ROLLBACK", parse_ending),    RULE("ABORT", parse_ending),
        RULE("SAVEPOINT", refuse_savepoint), RULE("RELEASE", refuse_savepoint), RULE("DECLARE", parse_declare),
        RULE("FETCH", parse_fetch),          RULE("MOVE", parse_fetch),         RULE("CLOSE", parse_close),
        RULE("PREPARE", parse_prepare),      RULE("EXECUTE", parse_execute),    RULE("DEALLOCATE", parse_deallocate),
        RULE("DISCARD", parse_discard),      RULE("SET", pg_parse_set),         RULE("RESET", pg_parse_reset),
        RULE("SHOW", pg_parse_show),         RULE("COPY", pg_parse_copy),       RULE("LISTEN", refuse_listening),
        RULE("NOTIFY", refuse_listening),    RULE("UNLISTEN", parse_unlisten),
    };
    for (const Rule *rule = rules; rule < rules + COUNT_OF(rules); rule++)
        if (rule->word.len == word.len && str_equal_nocase(rule->word, word)) return rule;
    return NULL;
}

bool pg_command_parse(Arena *arena, Str sql, PgCommand *out, Error *err) {
    *out = (PgCommand){PG_ENGINE, .query = sql};
    Str word = {sql.data, 0};
    while (word.len < sql.len && (sql.data[word.len] | 0x20) >= 'a' && (sql.data[word.len] | 0x20) <= 'z') word.len++;
    if (LIKELY(word.len && !find_rule(word))) return true;
    Parser p;
    Error ignored;
    cursor_start(&p, arena, sql, word.len ? err : &ignored);
    if (p.failed) return !word.len; /* it may be a query of the catalog, with operators that the lexer lacks */
    p.err = err;
    if (pg_at_end(&p)) out->kind = PG_EMPTY;
    const Rule *rule = peek(&p, 0)->kind == TOKEN_WORD ? find_rule(token_text(&p, peek(&p, 0))) : NULL;
    if (rule) rule->parse(&p, out);
    if (out->kind != PG_ENGINE && !pg_at_end(&p)) fail_expected(&p, "the end of the statement");
    return !p.failed;
}

/* parser.c: the entry points, which turn the parser's sticky failure into a result. */
#include "sql/parser.h"

#include "sql/grammar.h"
#include "sql/secrets.h"

static Script parse_script(Parser *p) {
    Script script = {0};
    while (peek(p, 0)->kind != TOKEN_END) {
        if (consume(p, ";")) continue;
        ARENA_PUSH(p->arena, script.statements, script.count, parse_statement(p));
        expect_statement_end(p);
    }
    if (p->failed) sql_hide_secrets(p->sql, p->err);
    return script;
}

bool sql_parse_script(Arena *arena, Str sql, Script *out, Error *err) {
    Parser p;
    Arena tokens = {0};
    cursor_start(&p, &tokens, sql, err);
    p.arena = arena;
    *out = parse_script(&p);
    arena_free(&tokens);
    return !p.failed;
}

bool sql_parse_tokens(Arena *arena, Str sql, Tokens *out, Error *err) {
    Parser p;
    cursor_start(&p, arena, sql, err);
    parse_script(&p);
    *out = p.tokens;
    return !p.failed;
}

static bool finish(Parser *p, const char *what) {
    if (peek(p, 0)->kind != TOKEN_END) fail_expected(p, what);
    return !p->failed;
}

AstExpr *sql_parse_expression(Arena *arena, Str sql, Error *err) {
    Parser p;
    cursor_start(&p, arena, sql, err);
    AstExpr *expr = parse_expr(&p);
    return finish(&p, "an operator or nothing more") ? expr : NULL;
}

const Type *sql_parse_type(Arena *arena, Str sql, Error *err) {
    Parser p;
    cursor_start(&p, arena, sql, err);
    const Type *type = parse_type(&p, NULL);
    return finish(&p, "the end of the type") ? type : NULL;
}

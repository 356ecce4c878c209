/* selector_syntax.c: parses a selector as an expression of SQL, and refuses what JMS's grammar does not have. */
#include "broker/router/selector_parts.h"
#include "sql/grammar.h"

/* What an expression may give. A name may give any. */
enum { GIVES_TRUTH = 1, GIVES_NUMBER = 2, GIVES_STRING = 4, GIVES_ANY = 7 };

typedef struct {
    Parser parser;
    Arena *scratch;
    AstExprs columns;
    size_t terms;
} Checker;

bool selector_is_call(const AstExpr *ast, const char *names) {
    return ast->kind == AST_CALL && word_is_one_of(ast->text, names);
}

static void refuse(Checker *self, const AstExpr *ast, const char *expected) {
    Str found = {self->parser.sql.data + ast->position.start, ast->position.len};
    fail_at(&self->parser, ERR_SYNTAX, ast->position, "expected %s, found \"%s\"", expected, excerpt(found).text);
}

static void check(Checker *self, AstExpr *ast, unsigned wanted);

static void check_arguments(Checker *self, const AstExpr *call, unsigned wanted) {
    for (size_t i = 0; i < call->args.count; i++) check(self, call->args.items[i], wanted);
}

/* Only a pattern with an escape can be bad. It is compiled here, so that binding cannot fail. */
static void check_pattern(Checker *self, const AstExpr *like) {
    Str pattern = like->args.items[1]->text;
    for (size_t i = 0; i < pattern.len; i++) self->terms += pattern.data[i] == '_'; /* it may cost a pass over a text */
    if (like->args.count < 3) return;
    const AstExpr *escape = like->args.items[2];
    Arena *arena = self->scratch;
    Expr *args[] = {expr_column(arena, 0, &type_string, like->position), expr_string(arena, pattern, like->position),
                    expr_string(arena, escape->text, escape->position)};
    Error why = {0};
    if (!escape->text.len)
        refuse(self, escape, "one character after ESCAPE");
    else if (!expr_call(&(ExprContext){arena}, like->text, args, COUNT_OF(args), like->position, &why))
        fail_at(&self->parser, ERR_SYNTAX, like->position, "%s", why.message);
}

/* A name, and then only strings. */
static void check_test(Checker *self, const AstExpr *test) {
    AstExpr *const *args = test->args.items;
    if (args[0]->kind != AST_COLUMN) refuse(self, args[0], "a name before IN, LIKE or IS");
    check(self, args[0], GIVES_ANY);
    for (size_t i = 1; i < test->args.count; i++)
        if (args[i]->kind != AST_STRING) refuse(self, args[i], "a string in single quotes");
    self->terms += test->args.count > 1;
    if (!self->parser.failed && selector_is_call(test, "like")) check_pattern(self, test);
}

static unsigned check_call(Checker *self, const AstExpr *call) {
    if (selector_is_call(call, "and|or|not")) {
        check_arguments(self, call, GIVES_TRUTH);
    } else if (selector_is_call(call, "=|<>")) {
        check_arguments(self, call, GIVES_ANY);
    } else if (selector_is_call(call, "<|<=|>|>=|between")) {
        check_arguments(self, call, GIVES_NUMBER);
    } else if (selector_is_call(call, "in|like|is null|is not null")) {
        check_test(self, call);
    } else if (selector_is_call(call, "+|-|*|/")) {
        check_arguments(self, call, GIVES_NUMBER);
        return GIVES_NUMBER;
    } else {
        return 0;
    }
    return GIVES_TRUTH;
}

static unsigned check_operand(Checker *self, AstExpr *ast) {
    switch (ast->kind) {
    case AST_BOOLEAN: return GIVES_TRUTH;
    case AST_STRING: return GIVES_STRING;
    case AST_NUMBER: self->parser.failed = !selector_number(self->scratch, ast, self->parser.err); return GIVES_NUMBER;
    case AST_COLUMN: ARENA_PUSH(self->scratch, self->columns.items, self->columns.count, ast); return GIVES_ANY;
    case AST_CALL: return check_call(self, ast);
    default: return 0;
    }
}

static void check(Checker *self, AstExpr *ast, unsigned wanted) {
    if (self->parser.failed) return;
    unsigned given = check_operand(self, ast);
    if (!given)
        fail_at(&self->parser, ERR_UNSUPPORTED, ast->position, "\"%s\" is not in the grammar of JMS",
                excerpt((Str){self->parser.sql.data + ast->position.start, ast->position.len}).text);
    if (!(given & wanted)) refuse(self, ast, wanted == GIVES_TRUTH ? "a condition" : "a number");
    if (++self->terms > MOST_SELECTOR_TERMS)
        fail_at(&self->parser, ERR_LIMIT, ast->position, "it has more terms than the limit of %d", MOST_SELECTOR_TERMS);
}

/* SQL reserves fewer of them. */
static void check_keywords(Parser *p) {
    for (const Token *token = p->tokens.items; token->kind != TOKEN_END; token++)
        if (token->kind == TOKEN_WORD && token->is_name)
            fail_at(p, ERR_SYNTAX, token->position, "unexpected \"%s\"", excerpt(token_text(p, token)).text);
}

static int compare_names(const void *a, const void *b) { return str_compare(*(const Str *)a, *(const Str *)b); }

ptrdiff_t selector_find_name(const SelectorSyntax *syntax, Str name) {
    const Str *found = bsearch(&name, syntax->names, syntax->name_count, sizeof name, compare_names);
    return found ? found - syntax->names : -1;
}

static void number_names(Arena *arena, const AstExprs *columns, SelectorSyntax *out) {
    Str *names = out->names = ARENA_RAW(arena, Str, columns->count);
    for (size_t i = 0; i < columns->count; i++) names[i] = columns->items[i]->path.items[0].text;
    qsort(names, columns->count, sizeof *names, compare_names);
    for (size_t i = 0; i < columns->count; i++)
        if (!i || !str_equal(names[i], names[out->name_count - 1])) names[out->name_count++] = names[i];
    for (size_t i = 0; i < columns->count; i++)
        columns->items[i]->value = selector_find_name(out, columns->items[i]->path.items[0].text);
}

static bool parse_tokens(Checker *self, SelectorSyntax *out) {
    Parser *p = &self->parser;
    if (peek(p, 0)->kind == TOKEN_END) return true;
    AstExpr *condition = parse_expr(p);
    if (peek(p, 0)->kind != TOKEN_END) fail_expected(p, "an operator or nothing more");
    check_keywords(p);
    check(self, condition, GIVES_TRUTH);
    out->condition = condition;
    number_names(p->arena, &self->columns, out);
    return !p->failed;
}

bool selector_parse(Arena *arena, Str text, SelectorSyntax *out, Error *err) {
    *out = (SelectorSyntax){0};
    Arena scratch = {0};
    Checker self = {{.arena = arena, .sql = text, .err = err}, &scratch};
    bool ok = selector_tokenize(&scratch, text, &self.parser.tokens, err) && parse_tokens(&self, out);
    arena_free(&scratch);
    return ok;
}

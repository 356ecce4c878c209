/* parse_name.c: names, aliases, and the lists of named settings in WITH clauses and hints. */
#include "sql/grammar.h"

static AstName take_name(Parser *p) {
    p->tokens.items[p->at].is_name = true;
    const Token *token = advance(p);
    AstName name = {token->kind == TOKEN_QUOTED_NAME ? unquote(p, token) : token_text(p, token), token->position};
    if (!name.text.len) fail_at(p, ERR_SYNTAX, name.position, "a name cannot be empty");
    return name;
}

AstName parse_name(Parser *p, const char *what) {
    if (ahead_is_name(p, 0)) return take_name(p);
    fail_expected(p, what);
    return (AstName){0};
}

AstName parse_field_name(Parser *p) {
    return peek(p, 0)->kind == TOKEN_WORD ? take_name(p) : parse_name(p, "a field name");
}

AstNames parse_dotted_name(Parser *p, const char *what) {
    AstNames path = {.position = here(p)};
    int begun = nest_begin(p);
    ARENA_PUSH(p->arena, path.items, path.count, parse_name(p, what));
    while (!ahead_is(p, 0, ". *") && consume(p, ".")) {
        ARENA_PUSH(p->arena, path.items, path.count, parse_field_name(p));
        nest_wrap(p);
    }
    nest_end(p, begun);
    path.position = since(p, path.position);
    return path;
}

AstNames parse_name_list(Parser *p, const char *what) {
    AstNames names = {.position = here(p)};
    expect(p, "(");
    do ARENA_PUSH(p->arena, names.items, names.count, parse_name(p, what));
    while (consume(p, ","));
    expect_list_end(p, ")");
    names.position = since(p, names.position);
    return names;
}

AstName parse_alias(Parser *p) {
    if (consume(p, "AS")) return parse_name(p, "a name after AS");
    if (!at_bare_alias(p)) return (AstName){0};
    AstName alias = take_name(p);
    p->after_bare_alias = p->at;
    return alias;
}

/* A key without quotes, such as csv.field-delimiter, is a run of words that touch the dots and dashes between them. */
static AstName parse_key(Parser *p) {
    if (peek(p, 0)->kind != TOKEN_WORD) return parse_string(p, "an option in single quotes");
    Span start = advance(p)->position;
    while ((ahead_is(p, 0, ".") || ahead_is(p, 0, "-")) && peek(p, 1)->kind == TOKEN_WORD &&
           peek(p, 1)->position.start == start.start + since(p, start).len + 1)
        p->at += 2;
    Span position = since(p, start);
    return (AstName){str_slice(p->sql, position.start, position.start + position.len), position};
}

static AstName parse_setting_value(Parser *p) {
    if (peek(p, 0)->kind != TOKEN_NUMBER && !ahead_is(p, 0, "TRUE") && !ahead_is(p, 0, "FALSE"))
        return parse_string(p, "a value in single quotes");
    const Token *token = advance(p);
    return (AstName){token_text(p, token), token->position};
}

static Settings parse_pairs(Parser *p, bool in_hint) {
    Settings settings = {.position = here(p)};
    expect(p, "(");
    if (!ahead_is(p, 0, ")")) {
        do {
            bool names_table = in_hint && peek(p, 0)->kind == TOKEN_QUOTED_NAME;
            AstName key = names_table ? take_name(p) : parse_key(p), value = {0};
            if (!in_hint || ahead_is(p, 0, "=")) {
                expect(p, "=");
                value = parse_setting_value(p);
            }
            ARENA_PUSH(p->arena, settings.items, settings.count,
                       (Setting){key.text, value.text, key.position, value.position});
        } while (consume(p, ","));
    }
    expect_list_end(p, ")");
    settings.position = since(p, settings.position);
    return settings;
}

Settings parse_settings(Parser *p) { return parse_pairs(p, false); }

Settings parse_setting_keys(Parser *p) {
    Settings settings = {.position = here(p)};
    expect(p, "(");
    do {
        AstName key = parse_key(p);
        ARENA_PUSH(p->arena, settings.items, settings.count, (Setting){.key = key.text, .key_position = key.position});
    } while (consume(p, ","));
    expect_list_end(p, ")");
    settings.position = since(p, settings.position);
    return settings;
}

void parse_hints(Parser *p, AstHints *hints) {
    while (consume(p, "/*+")) {
        do {
            AstHint hint = {.name = parse_name(p, "the name of a hint")};
            hint.settings = ahead_is(p, 0, "(") ? parse_pairs(p, true) : (Settings){.position = hint.name.position};
            ARENA_PUSH(p->arena, hints->items, hints->count, hint);
        } while (consume(p, ","));
        expect_list_end(p, "*/");
    }
}

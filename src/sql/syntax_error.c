/* syntax_error.c: says what the parser expected, and guesses what the user meant. */
#include <stdarg.h>
#include <stdio.h>

#include "base/suggest.h"
#include "sql/cursor.h"

void fail_at(Parser *p, ErrorCode code, Span position, const char *format, ...) {
    if (p->failed) return;
    char message[sizeof p->err->message];
    va_list args;
    va_start(args, format);
    vsnprintf(message, sizeof message, format, args);
    va_end(args);
    error_at(p->err, code, position, "%s", message);
    p->failed = true;
    p->at = p->tokens.count - 1;
}

void fail_with_hint(Parser *p, ErrorCode code, Span position, const char *message, const char *hint) {
    if (p->failed) return;
    fail_at(p, code, position, "%s", message);
    error_hint(p->err, "%s", hint);
}

/* The keyword tried at token `tried_at` that the word at token `index` most resembles; empty when none does. */
static Str near_keyword(const Parser *p, size_t index, size_t tried_at) {
    const Token *token = &p->tokens.items[MIN(index, p->tokens.count - 1)];
    if (token->kind != TOKEN_WORD || token->position.len < 2) return (Str){0};
    Suggestion suggestion = {.wanted = token_text(p, token)};
    for (size_t i = 0; i < MIN(p->attempt_count, COUNT_OF(p->attempts)); i++) {
        const Attempt *attempt = &p->attempts[i];
        Str word = {attempt->words, strcspn(attempt->words, " |")};
        if (attempt->token == tried_at && !str_equal_nocase(word, suggestion.wanted)) suggest_offer(&suggestion, word);
    }
    return suggestion.best;
}

static void fail_misspelt(Parser *p, size_t index, Str keyword) {
    const Token *token = &p->tokens.items[index];
    fail_at(p, ERR_SYNTAX, token->position, "unexpected \"%s\"", excerpt(token_text(p, token)).text);
    error_hint(p->err, "Did you mean %.*s?", STR_ARG(keyword));
}

/* The fault may lie beside the cursor: FORM was taken for an alias, or the last word of IF NOT EXIST is wrong. */
static bool blame_neighbour(Parser *p) {
    Str keyword = p->at && p->after_bare_alias == p->at ? near_keyword(p, p->at - 1, p->at) : (Str){0};
    if (keyword.len) {
        fail_misspelt(p, p->at - 1, keyword);
        return true;
    }
    for (size_t index = p->at + 1; index <= p->at + 3; index++) {
        keyword = near_keyword(p, index, index);
        if (!keyword.len) continue;
        fail_misspelt(p, index, keyword);
        return true;
    }
    return false;
}

static bool previous_is(const Parser *p, const char *symbol) {
    return p->at && str_equal(token_text(p, &p->tokens.items[p->at - 1]), str_of(symbol));
}

static bool at_list_end(const Parser *p) {
    if (ahead_is_reserved(p, 0)) return !ahead_is(p, 1, ",") && !ahead_is(p, 1, "FROM") && !ahead_is(p, 1, ")");
    return peek(p, 0)->kind == TOKEN_END || ahead_is(p, 0, ")") || ahead_is(p, 0, "]") || ahead_is(p, 0, ";");
}

static void write_hint(const Parser *p, const char *what, Buf *hint) {
    Str found = token_text(p, peek(p, 0));
    Str keyword = ahead_is_reserved(p, 0) ? (Str){0} : near_keyword(p, p->at, p->at);
    bool wants_name = strstr(what, "name") || strstr(what, "expression");
    if (keyword.len) {
        buf_printf(hint, "Did you mean %.*s?", STR_ARG(keyword));
    } else if (wants_name && previous_is(p, ",") && at_list_end(p)) {
        buf_puts(hint, "Remove the comma before it.");
        if (ahead_is_reserved(p, 0)) buf_printf(hint, " If it is a name, write `%.*s`.", STR_ARG(found));
    } else if (wants_name && ahead_is_reserved(p, 0)) {
        buf_printf(hint, "It is a reserved word. If it is a name, write `%.*s`.", STR_ARG(found));
    } else if (previous_is(p, ",") && at_list_end(p)) {
        buf_puts(hint, "Remove the comma before it.");
    } else if (previous_is(p, "=") && ahead_is(p, 0, "=")) {
        buf_puts(hint, "Compare with a single =.");
    } else if (peek(p, 0)->kind == TOKEN_QUOTED_NAME && strstr(what, "quotes")) {
        buf_puts(hint, "Text goes in 'single quotes'; other quotes make a name.");
    } else if (ahead_is(p, 0, "/*+")) {
        buf_puts(hint, "A hint goes straight after SELECT or after a table's name.");
    } else if (ahead_is(p, 0, "CREATE") || ahead_is(p, 0, "INSERT") || ahead_is(p, 0, "SELECT")) {
        if (strstr(what, "end of the statement")) buf_puts(hint, "Put a semicolon between statements.");
    }
}

void fail_expected(Parser *p, const char *what) {
    if (p->failed || blame_neighbour(p)) return;
    Buf hint = {.arena = p->arena};
    write_hint(p, what, &hint);
    const Token *found = peek(p, 0);
    if (found->kind == TOKEN_END) {
        fail_at(p, ERR_SYNTAX, p->at ? found[-1].position : found->position, "expected %s, but the SQL ends", what);
    } else {
        const char *quote =
            found->kind == TOKEN_WORD || found->kind == TOKEN_BARE_NAME || found->kind == TOKEN_SYMBOL ? "\"" : "";
        fail_at(p, ERR_SYNTAX, found->position, "expected %s, found %s%s%s", what, quote,
                excerpt(token_text(p, found)).text, quote);
    }
    if (hint.len) error_hint(p->err, "%s", buf_cstr(&hint));
}

static void fail_expected_phrases(Parser *p, const char *phrases) {
    if (p->failed) return;
    Buf what = {.arena = p->arena};
    Str rest = str_of(phrases);
    for (Str phrase; str_next_part(&rest, '|', &phrase);) {
        if (what.len) buf_puts(&what, rest.len ? ", " : " or ");
        const char *quote = phrase.data[0] >= 'A' && phrase.data[0] <= 'Z' ? "" : "\"";
        buf_printf(&what, "%s%.*s%s", quote, STR_ARG(phrase), quote);
    }
    fail_expected(p, buf_cstr(&what));
}

int expect_one_of(Parser *p, const char *phrases) {
    int choice = consume_one_of(p, phrases);
    if (choice < 0) fail_expected_phrases(p, phrases);
    return MAX(choice, 0);
}

void expect(Parser *p, const char *phrase) {
    if (consume(p, phrase)) return;
    /* Word by word, so that the error points at the one that is missing. */
    Str rest = str_of(phrase);
    for (Str word; !p->failed && str_next_part(&rest, ' ', &word);) expect_one_of(p, arena_str(p->arena, word).data);
}

void expect_list_end(Parser *p, const char *closer) {
    if (!consume(p, closer) && !p->failed) fail_expected(p, arena_printf(p->arena, "\",\" or \"%s\"", closer).data);
}

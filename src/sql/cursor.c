/* cursor.c: matches tokens against keywords, knows which words are reserved, and bounds nesting. */
#include "sql/cursor.h"

#include <strings.h>

#include "sql/parser.h"

enum { MOST_KEYWORD_BYTES = 23 };

const char reserved_words[] = "AND|AS|CASE|DISTINCT|ELSE|EXCEPT|FALSE|FROM|GROUP|HAVING|INTERSECT|JOIN|NOT|NULL|ON|OR|"
                              "ORDER|SELECT|TABLE|THEN|TRUE|UNION|WHEN|WHERE|WITH";
const char clause_words[] = "ALLOW|ANTI|ASOF|CREATE|CROSS|EMIT|END|FETCH|FOR|FULL|INNER|INSERT|INTO|LEFT|LIMIT|"
                            "MATCH_RECOGNIZE|MINUS|NATURAL|OFFSET|OUTER|PIVOT|QUALIFY|RIGHT|SEMI|TABLESAMPLE|"
                            "UNPIVOT|USING|WINDOW";

bool word_is_one_of(Str word, const char *words) {
    Str rest = str_of(words);
    for (Str part; str_next_part(&rest, '|', &part);)
        if (part.len == word.len && strncasecmp(part.data, word.data, word.len) == 0) return true;
    return false;
}

const Token *peek(const Parser *p, size_t ahead) { return &p->tokens.items[MIN(p->at + ahead, p->tokens.count - 1)]; }

Str token_text(const Parser *p, const Token *token) {
    return str_slice(p->sql, token->position.start, token->position.start + token->position.len);
}

const Token *advance(Parser *p) {
    const Token *token = peek(p, 0);
    if (token->kind != TOKEN_END) p->at++;
    return token;
}

Span since(const Parser *p, Span start) {
    if (!p->at) return start;
    Span last = p->tokens.items[p->at - 1].position;
    return last.start < start.start ? start : (Span){start.start, last.start + last.len - start.start};
}

Str text_since(const Parser *p, Span start) {
    Span span = since(p, start);
    return str_slice(p->sql, span.start, span.start + span.len);
}

static bool token_is(const Parser *p, const Token *token, Str word) {
    return (token->kind == TOKEN_WORD || token->kind == TOKEN_SYMBOL) && token->position.len == word.len &&
           strncasecmp(p->sql.data + token->position.start, word.data, word.len) == 0;
}

static char upper(char c) { return c >= 'a' && c <= 'z' ? (char)(c - 'a' + 'A') : c; }

/* How many tokens the phrase covers; 0 when it does not match, and then `miss` says where not. It ends at `end`, or
 * with its text. Most differ in their first letter, so nothing measures them beforehand. */
static size_t match(const Parser *p, size_t ahead, const char *phrase, char end, Attempt *miss) {
    for (size_t count = 0;; count++) {
        const Token *token = peek(p, ahead + count);
        const char *text = p->sql.data + token->position.start;
        size_t len = token->kind == TOKEN_WORD || token->kind == TOKEN_SYMBOL ? token->position.len : 0, same = 0;
        while (same < len && phrase[same] && phrase[same] != end && upper(text[same]) == upper(phrase[same])) same++;
        bool is_last = !phrase[same] || phrase[same] == end;
        if (!len || same < len || (!is_last && phrase[same] != ' ')) {
            *miss = (Attempt){p->at + ahead + count, phrase};
            return 0;
        }
        if (is_last) return count + 1;
        phrase += len + 1;
    }
}

static size_t attempt(Parser *p, const char *phrase, char end) {
    Attempt miss;
    size_t count = match(p, 0, phrase, end, &miss);
    if (!count && *miss.words >= 'A' && *miss.words <= 'Z')
        p->attempts[p->attempt_count++ % COUNT_OF(p->attempts)] = miss;
    return count;
}

bool ahead_is(const Parser *p, size_t ahead, const char *phrase) {
    return match(p, ahead, phrase, 0, &(Attempt){0}) > 0;
}

/* The words are in upper case. */
static bool ahead_is_one_of(const Parser *p, size_t ahead, const char *words) {
    const Token *token = peek(p, ahead);
    Str text = token_text(p, token);
    char word[MOST_KEYWORD_BYTES + 1] = {0};
    if ((token->kind != TOKEN_WORD && token->kind != TOKEN_SYMBOL) || text.len > MOST_KEYWORD_BYTES) return false;
    for (size_t i = 0; i < text.len; i++) word[i] = upper(text.data[i]);
    for (const char *at = words; (at = strstr(at, word)); at++)
        if ((at == words || at[-1] == '|') && (!at[text.len] || at[text.len] == '|')) return true;
    return false;
}

bool looking_at(Parser *p, const char *phrase) { return attempt(p, phrase, 0) > 0; }

bool consume(Parser *p, const char *phrase) {
    size_t count = attempt(p, phrase, 0);
    p->at += count;
    return count > 0;
}

/* In a list of them; or NULL. */
static const char *phrase_after(const char *phrase) {
    const char *bar = strchr(phrase, '|');
    return bar ? bar + 1 : NULL;
}

int consume_one_of(Parser *p, const char *phrases) {
    for (int i = 0; phrases; phrases = phrase_after(phrases), i++) {
        size_t count = attempt(p, phrases, '|');
        p->at += count;
        if (count) return i;
    }
    return -1;
}

void refuse_any(Parser *p, const char *phrases) {
    for (; phrases; phrases = phrase_after(phrases)) {
        Attempt miss; /* not remembered: what would be refused is no good suggestion */
        size_t count = match(p, 0, phrases, '|', &miss);
        if (!count) continue;
        Span start = here(p);
        Str phrase = {phrases, strcspn(phrases, "|")};
        p->at += count;
        if (str_ends_with(phrase, STR(" ("))) phrase.len -= 2;
        fail_at(p, ERR_UNSUPPORTED, since(p, start), "%.*s is not supported", STR_ARG(phrase));
    }
}

bool ahead_is_reserved(const Parser *p, size_t ahead) { return ahead_is_one_of(p, ahead, reserved_words); }

bool ahead_is_name(const Parser *p, size_t ahead) {
    TokenKind kind = peek(p, ahead)->kind;
    return kind == TOKEN_QUOTED_NAME || kind == TOKEN_BARE_NAME || (kind == TOKEN_WORD && !ahead_is_reserved(p, ahead));
}

bool at_bare_alias(const Parser *p) { return ahead_is_name(p, 0) && !ahead_is_one_of(p, 0, clause_words); }

bool ahead_starts_query(const Parser *p, size_t ahead) {
    if (ahead_is(p, ahead, "VALUES")) /* unless it is a column of that name */
        return peek(p, ahead + 1)->kind != TOKEN_SYMBOL || ahead_is_one_of(p, ahead + 1, "(|-");
    if (ahead_is(p, ahead, "TABLE")) return ahead_is_name(p, ahead + 1);
    return peek(p, ahead)->opens_query || ahead_is_one_of(p, ahead, "SELECT|WITH");
}

/* Only what follows the inner parentheses tells ((SELECT 1) + 1) from ((SELECT 1) UNION SELECT 2). Settling that
 * beforehand, from right to left, spares the parser from trying both. */
static void mark_queries(Parser *p) {
    size_t *closers = mem_alloc(p->tokens.count * sizeof *closers), open = 0;
    size_t inner_closer = 0; /* of the "(" that was seen last */
    for (size_t i = p->tokens.count; i-- > 0;) {
        Token *token = &p->tokens.items[i];
        if (token_is(p, token, STR(")"))) closers[open++] = i;
        if (!token_is(p, token, STR("("))) continue;
        token->opens_query = ahead_starts_query(p, i + 1);
        if (token[1].opens_query)
            token->opens_query =
                ahead_is_one_of(p, inner_closer + 1, ")|UNION|INTERSECT|EXCEPT|ORDER|LIMIT|OFFSET|FETCH|EMIT|ALLOW");
        inner_closer = open ? closers[--open] : p->tokens.count;
    }
    free(closers);
}

void cursor_start(Parser *p, Arena *arena, Str sql, Error *err) {
    *p = (Parser){.arena = arena, .sql = sql, .err = err};
    if (sql.len > SQL_MAX_BYTES) {
        error_set(err, ERR_LIMIT, "the SQL is longer than the limit of %d MiB", SQL_MAX_BYTES >> 20);
        error_hint(err, "Put data in a file, and read it with FROM 'path'.");
    } else if (sql_tokenize(arena, sql, &p->tokens, err)) {
        mark_queries(p);
        return;
    }
    p->failed = true;
    p->tokens = (Tokens){ARENA_NEW(arena, Token), 1};
}

static void check_depth(Parser *p) {
    if (p->failed || p->depth + p->height <= SQL_MAX_DEPTH) return;
    Span last = p->tokens.items[p->at - 1].position;
    fail_at(p, ERR_LIMIT, last, "the SQL is nested deeper than the limit of %d levels", SQL_MAX_DEPTH);
    error_hint(p->err, "Each parenthesis is a level, and so is each link in a chain of operators or joins.");
}

int nest_begin(Parser *p) {
    int siblings = p->height;
    p->height = 0;
    p->depth++;
    check_depth(p);
    return siblings;
}

void nest_wrap(Parser *p) {
    p->height++;
    check_depth(p);
}

void nest_end(Parser *p, int begun) {
    p->depth--;
    p->height = MAX(begun, p->height + 1);
}

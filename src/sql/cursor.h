/* cursor.h: the parser's place in the tokens, and how it fails.
 *
 * Failure is sticky. The first one fills the error and moves the cursor to the end, where nothing matches, so every
 * rule winds down and returns a node that is safe to touch. Only the entry points look at `failed`.
 * The parser never goes back, so its time is linear.
 *
 * A phrase is one or more keywords or symbols with a space between them, such as "NOT IN (". */
#pragma once

#include "sql/ast.h"
#include "sql/lexer.h"

/* A keyword that would have fitted at a token: a candidate for the near miss. */
typedef struct {
    size_t token;
    const char *words; /* it is the first of these */
} Attempt;

typedef struct {
    Arena *arena;
    Str sql;
    Tokens tokens;
    size_t at;
    Error *err;
    bool failed;
    int depth;               /* levels of the tree above the open one */
    int height;              /* levels below it, so far */
    size_t nodes;            /* expressions made, a shared one counting each time that it is used */
    int64_t question_marks;  /* parameters written as ? in this statement */
    AstExprs parameters;     /* of this statement */
    size_t after_bare_alias; /* the token after the last alias without AS, which may be a misspelt keyword */
    Attempt attempts[128];   /* a ring */
    size_t attempt_count;
} Parser;

void cursor_start(Parser *p, Arena *arena, Str sql, Error *err);

const Token *peek(const Parser *p, size_t ahead);
Str token_text(const Parser *p, const Token *token);
const Token *advance(Parser *p); /* returns the token that it passed */
static inline Span here(const Parser *p) { return peek(p, 0)->position; }
Str text_since(const Parser *p, Span start);
Span since(const Parser *p, Span start); /* from `start` through the last token passed */

bool ahead_is(const Parser *p, size_t ahead, const char *phrase);
bool looking_at(Parser *p, const char *phrase); /* also remembers the phrase for the near miss */
bool consume(Parser *p, const char *phrase);
void expect(Parser *p, const char *phrase);
/* Of phrases like "ROWS|RANGE", takes the first that matches and returns its position in the list, or -1. */
int consume_one_of(Parser *p, const char *phrases);
int expect_one_of(Parser *p, const char *phrases);   /* 0 on failure */
void expect_list_end(Parser *p, const char *closer); /* where a comma would have fitted too */

PRINTF_LIKE(4, 5) void fail_at(Parser *p, ErrorCode code, Span position, const char *format, ...);
void fail_with_hint(Parser *p, ErrorCode code, Span position, const char *message, const char *hint);
void fail_expected(Parser *p, const char *what);
void refuse_any(Parser *p, const char *phrases); /* fails as unsupported if one of them comes next */

/* A rule that can contain itself is bracketed by nest_begin and nest_end. A loop in it that puts a new node on top of
 * all that it has parsed, as in a + b + c, calls nest_wrap each time. Together they keep to SQL_MAX_DEPTH. */
int nest_begin(Parser *p);
void nest_wrap(Parser *p);
void nest_end(Parser *p, int begun);

extern const char clause_words[]; /* good names, but in an alias's place they start a clause, join or statement */
bool word_is_one_of(Str word, const char *words);
bool ahead_is_reserved(const Parser *p, size_t ahead);
bool ahead_is_name(const Parser *p, size_t ahead);
bool at_bare_alias(const Parser *p);
bool ahead_starts_query(const Parser *p, size_t ahead); /* at a query's first keyword, or a query in parentheses */

/* lexer.h: cuts SQL text into tokens. It knows no keywords: to the lexer they are words like any other. */
#pragma once

#include "base/arena.h"
#include "base/error.h"

typedef enum {
    TOKEN_END,
    TOKEN_WORD,
    TOKEN_QUOTED_NAME, /* `name` or "name" */
    TOKEN_BARE_NAME,   /* never a keyword. Only the lexer of a language with fewer keywords makes these */
    TOKEN_NUMBER,
    TOKEN_STRING,         /* 'text', N'text' or $tag$text$tag$ */
    TOKEN_UNICODE_STRING, /* U&'text' */
    TOKEN_ESCAPE_STRING,  /* E'text' */
    TOKEN_BYTES,          /* X'00ff' */
    TOKEN_PARAMETER,      /* $1 */
    TOKEN_SYMBOL,         /* also the two ends of a hint */
} TokenKind;

typedef struct {
    TokenKind kind;
    Span position;    /* with any prefix and quotes */
    bool opens_query; /* on "(": all that it encloses is a query. The parser works this out */
    bool is_name;     /* and this: it was taken as a name, not as a keyword */
} Token;

typedef struct {
    Token *items; /* the last is TOKEN_END */
    size_t count;
} Tokens;

/* `sql` must be shorter than 4 GiB. */
bool sql_tokenize(Arena *arena, Str sql, Tokens *out, Error *err);

/* parser.h: SQL text to a syntax tree. The tree lives in the arena and borrows from `sql`, which must outlive it. */
#pragma once

#include "sql/ast.h"
#include "sql/lexer.h"

enum {
    SQL_MAX_BYTES = 8 << 20,
    SQL_MAX_DEPTH = 500, /* parentheses, calls and subqueries, and also each link of a chain such as a + b + c */
};

extern const char reserved_words[]; /* "AND|AS|…": names only in quotes or after a dot */

/* Statements end with a semicolon, which the last may leave out. */
bool sql_parse_script(Arena *arena, Str sql, Script *out, Error *err);
bool sql_parse_tokens(Arena *arena, Str sql, Tokens *out, Error *err); /* a script's, as the parser leaves them */
AstExpr *sql_parse_expression(Arena *arena, Str sql, Error *err);
const Type *sql_parse_type(Arena *arena, Str sql, Error *err);
/* An interval without a qualifier, in any of PostgreSQL's spellings: 1 day 02:00, P1DT2H, 1 2:00:00, 1-6, or seconds.
 */
bool sql_read_interval(Str text, Int128 *months, Int128 *micros);

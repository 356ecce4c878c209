/* selector_parts.h: what the files of selectors share. docs/selectors.md has the language. Selectors are stored as
 * text, so whatever these files accept they must accept for ever, and with the same meaning. */
#pragma once

#include "function/expr.h"
#include "sql/ast.h"
#include "sql/lexer.h"

enum {
    MOST_SELECTOR_BYTES = 64 << 10,
    MOST_SELECTOR_TERMS = 2000, /* names, literals, operators and each _ of a pattern; a list counts once */
};

/* selector_lexer.c. A number's token is as Java writes it. */
bool selector_tokenize(Arena *arena, Str text, Tokens *out, Error *err);
Expr *selector_number(Arena *arena, const AstExpr *number, Error *err); /* a BIGINT, FLOAT or DOUBLE */

/* selector_syntax.c */
typedef struct {
    const AstExpr *condition; /* NULL if the text is blank */
    Str *names;               /* in order, and each once. An AST_COLUMN's `value` is its place here */
    size_t name_count;
} SelectorSyntax;

bool selector_parse(Arena *arena, Str text, SelectorSyntax *out, Error *err); /* it borrows from `text` */
ptrdiff_t selector_find_name(const SelectorSyntax *syntax, Str name);         /* or -1 */
bool selector_is_call(const AstExpr *ast, const char *names);                 /* of one of "a|b" */

/* selector_bind.c. Each name is a column of its type: a BOOLEAN, BIGINT, FLOAT, DOUBLE or STRING, or else BYTES, which
 * stands for any value that a selector cannot compare. */
const Expr *selector_bind(Arena *arena, const AstExpr *condition, const Type *const types[]);

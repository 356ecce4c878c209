/* walk.h: visits every expression of a syntax tree. Private to this folder. */
#pragma once

#include "sql/ast.h"

/* A visitor's own struct begins with this. */
typedef struct Walk Walk;
struct Walk {
    void (*expr)(Walk *walk, AstExpr *expr); /* calls walk_parts to go further down */
    void (*item)(AstItem *item);             /* of a SELECT, before its expression; may be NULL */
};

void walk_query(Walk *walk, AstQuery *query);
void walk_parts(Walk *walk, AstExpr *expr);

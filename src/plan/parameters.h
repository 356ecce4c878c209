/* parameters.h: $1 and ?. Their values and types hang on the syntax tree, so planning needs no context for them.
 *
 * To find their types, probe the statement and plan it; that plan tells the result's columns and must not be run.
 * To run it, bind it and plan it again. Either may be done any number of times, but by one thread at a time.
 * A result's type may depend on a value, as in ROUND(price, $1) or for a STRING that is read as a number. */
#pragma once

#include "function/expr.h"
#include "sql/ast.h"

typedef struct ParameterTypes ParameterTypes;

/* `values` has statement->parameter_count columns of one row, which must last as long as the plan. */
void parameters_bind(Arena *arena, Statement *statement, const Column values[]);
/* An item of `given` is NULL where the client leaves the type open. */
ParameterTypes *parameters_probe(Arena *arena, Statement *statement, const Type *const given[], size_t given_count);
/* One for each parameter, or for each of `given` if those are more; STRING where nothing asked for another. */
const Type **parameters_inferred(const ParameterTypes *types);

const Column *ast_parameter_value(const AstExpr *ast); /* NULL unless it is a bound parameter */
/* Reads a whole number of 0 or more, written or bound. If `ast` is NULL, *out stays as it is. */
bool ast_count(const AstExpr *ast, int64_t *out, Error *err);

/* For the planner. */
Expr *parameter_expr(Arena *arena, const AstExpr *ast, Error *err);
/* Tells the parameters that are whole columns of `query` which types those are to have. */
void parameters_expect(const AstQuery *query, const Field *columns, size_t count);

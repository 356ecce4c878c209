/* awaited.h: stand-ins for parameters, in a trial planning that finds their types before there are values.
 * A stand-in is a NULL literal marked `awaited`. One without a type yet is of TYPE_NULL, and takes the first type that
 * a cast or a call asks of it. A trial plan is never run. */
#pragma once

#include "function/expr.h"

/* `type` is where the parameter's type is kept, or NULL until there is one. */
Expr *awaited_new(Arena *arena, const Type **type, Span position);
static inline bool awaited_is_untyped(const Expr *expr) {
    return expr->parameter && expr->type->kind == TYPE_NULL && expr->awaited;
}

/* Gives a parameter without a type the most general one of that sort: a comparison with a DECIMAL(3, 1) must not round
 * the value. Returns its type. */
const Type *awaited_choose(Arena *arena, const Type **type, const Type *wanted);
/* Does that for an untyped stand-in, or those in a written ROW, and returns it anew. Returns anything else as it is. */
Expr *awaited_settle(Arena *arena, Expr *expr, const Type *wanted);
/* For a place that needs a constant: whether it will be known only later. The caller then goes on with any good value.
 */
bool awaited_constant(const Expr *expr, const Type *wanted);

/* call.h: what the files that make calls share. */
#pragma once

#include "base/suggest.h"
#include "function/function.h"

Expr *call_new(const ExprContext *context, const Function *function, Expr *const args[], size_t count, Span position);
/* Checks a bound call against the limits, and folds it if it can. */
Expr *call_finish(const ExprContext *context, Expr *call, Error *err);
bool expr_check_size(const Expr *expr, Error *err);
void expr_summarise(Expr *expr); /* sets what an Expr records of the tree below it */

bool literal_is_quoted(const Expr *expr); /* a string literal, or a STRING parameter, which converts as one does */
/* Reads a string literal as a value of the same sort as `like`, in a type that loses nothing of what is written. */
Expr *literal_read_as(const ExprContext *context, const Expr *literal, const Type *like, Error *err);
/* Does that to the string literals among call->args[first], [first + stride], … if others there are not strings. */
bool call_read_literals(const ExprContext *context, Expr *call, size_t first, size_t stride, Error *err);
bool call_cast_arg(const ExprContext *context, Expr *call, size_t index, const Type *type, Error *err);
const Type *type_as_decimal(Arena *arena, const Type *exact); /* the DECIMAL that holds an integer type */

bool function_exists(Str name); /* among weir's own scalar functions */
/* Says that there is no such function, and suggests one of weir's own if `suggestion` holds none nearer. */
bool function_refuse_name(Suggestion suggestion, Span position, Error *err);

void function_write_name(const Function *function, Buf *out); /* in capitals */
bool function_is_named(const Function *function, Str name);   /* by any of its spellings, in any letter case */
bool function_next_spelling(const char **names, Str *out);    /* takes one off the front of an entry's name */
void write_capitals(Str name, Buf *out);

/* expr.h: typed scalar expressions, and their evaluation over batches. An Expr lives in its plan's arena and does not
 * change once made, so any number of threads may evaluate it. */
#pragma once

#include "base/zone.h"
#include "column/batch.h"

typedef struct Expr Expr;
typedef struct Function Function;

/* What evaluation may use besides its rows. Each thread has its own. */
typedef struct {
    Arena *arena;    /* results and scratch */
    Timestamp now;   /* the step's one clock reading */
    uint64_t random; /* the state of the generator behind RAND and UUID, seeded by the step */
} Eval;

/* Computes `call` for n rows. `out` has n rows of call->type, with values not yet written, and is already NULL
 * wherever an argument is (unless the function takes NULLs). The kernel writes every value, or replaces *out.
 * A NULL row must not raise. The error need not say which row failed: the operator finds that out. */
typedef bool (*Kernel)(Eval *eval, const Expr *call, size_t n, const Column args[], Column *out, Error *err);

typedef enum {
    EXPR_COLUMN,
    EXPR_LITERAL,
    EXPR_FIELD, /* of the ROW in args[0] */
    EXPR_CALL,  /* everything else, operators and casts included */
} ExprKind;

struct Expr {
    ExprKind kind;
    const Type *type;
    Span position;
    size_t index; /* COLUMN, FIELD */
    Column value; /* LITERAL: one row */
    Expr **args;
    size_t arg_count;
    const Type **parameter;   /* a LITERAL that is a parameter: where its type is kept */
    const Function *function; /* CALL, as are the rest; a LITERAL keeps the function that it was folded from */
    Kernel kernel;
    const Zone *zone;     /* the job's time zone */
    const void *prepared; /* what the function worked out once, such as a compiled pattern */
    /* How many of the last arguments are literals that the kernel reads from `args` or `prepared`. They are not
     * made into columns, and a NULL among them is the kernel's business. */
    size_t fixed_args;
    bool harmless; /* this call is cheap and cannot fail, so it may run on rows that do not need it */
    /* Of the whole tree below, worked out when the expression is made. */
    bool all_harmless;
    bool awaited;       /* a constant whose value a trial planning does not have (awaited.h) */
    size_t size, depth; /* a shared argument counts each time that it is used */
};

enum { EXPR_MAX_SIZE = 1000000, EXPR_MAX_DEPTH = 2000 };

/* What making an expression needs. */
typedef struct {
    Arena *arena;
    const Zone *zone;
    bool keep_calls; /* do not replace a call on literals by its value; for tests of the kernels */
} ExprContext;

Expr *expr_column(Arena *arena, size_t index, const Type *type, Span position);
Expr *expr_field(Arena *arena, Expr *row, size_t index, Span position);
Expr *expr_literal(Arena *arena, Column value, Span position);
Expr *expr_null(Arena *arena, const Type *type, Span position);
Expr *expr_bool(Arena *arena, bool value, Span position);
Expr *expr_i64(Arena *arena, const Type *type, int64_t value, Span position); /* any type in LAYOUT_I64 */
Expr *expr_string(Arena *arena, Str value, Span position);
Expr *expr_number(Arena *arena, Str text, Span position, Error *err); /* 1 is INT, 1.5 DECIMAL(2, 1), 1e3 DOUBLE */

/* Finds the function, casts the arguments to fit, and folds a call on literals unless it fails or is volatile.
 * The names for operators and special syntax are listed in function.h. */
Expr *expr_call(const ExprContext *context, Str name, Expr *const args[], size_t count, Span position, Error *err);

typedef enum {
    CAST_IMPLICIT, /* what may happen unasked: widening, NULL to anything, a string literal to a time or number */
    CAST_ASSIGN,   /* into a sink's column: also narrowing, which fails on overflow */
    CAST_EXPLICIT,
    CAST_TRY,
} CastMode;
Expr *expr_cast(const ExprContext *context, Expr *value, const Type *type, CastMode mode, Span position, Error *err);
/* The narrowest type that holds both, as for CASE, UNION ALL and VALUES; NULL when there is none. */
const Type *type_common(Arena *arena, const Type *a, const Type *b);

/* A copy of a FIELD or CALL with other arguments of the same types; literal arguments must stay as they are. */
Expr *expr_with_args(Arena *arena, const Expr *expr, Expr *const args[]);
bool expr_equal(const Expr *a, const Expr *b);
bool expr_is_volatile(const Expr *expr);
void expr_write(const Expr *expr, const Type *input_row, Buf *out); /* as SQL, for EXPLAIN */

/* `out` has rows->len rows, in eval->arena or borrowed from `rows` or the plan. */
bool expr_eval(const Expr *expr, Eval *eval, const Batch *rows, Column *out, Error *err);

/* function.h: how a scalar function is declared. Each family is one file with one table, which ends with a zeroed
 * entry and is listed in registry.c. Entries may share a name; the first whose arguments fit is taken, exact fits
 * before those that need a cast. Each example runs as a test, and docs/functions.md is printed from the tables.
 * A kernel gets a literal as a full column. It may look at call->args[i] to see that it is one, and `bind` may set
 * call->fixed_args to spare making that column.
 *
 * Operators and special syntax arrive as calls too. A keyword among the arguments is a lower-case string literal.
 *
 *   + - * / % || = <> < <= > >=           (a, b); "-" and "+" also (a)
 *   and, or                               (a, b, …)
 *   not, is null, is not null, is true, is not true, is false, is not false    (a)
 *   is distinct from, is not distinct from                                     (a, b)
 *   in                                    (a, item, …); NOT IN, NOT LIKE and the like are not(…)
 *   = any, < any and the like             (a, array); ALL is not(…) of the opposite       ~ (text, pattern)
 *   between, between symmetric            (a, low, high)
 *   case                                  (when, then, …, else); `CASE a WHEN b` has =(a, b); no ELSE has NULL
 *   like, ilike, similar to               (text, pattern[, escape])
 *   substring (text, from[, for])         position (needle, text[, from])     overlay (text, placing, from[, for])
 *   btrim, ltrim, rtrim                   (text[, characters]), for TRIM([BOTH | LEADING | TRAILING] …)
 *   extract (unit, time)                  floor, ceil (time, unit)            timestampadd, timestampdiff (unit, a, b)
 *   overlaps                              (start, end or interval, start, end or interval)
 *   current_date, current_time, current_timestamp, localtime, localtimestamp   ()
 *   row, array (value, …)                 map (key, value, …)                 item (array or map, index or key)
 *   is json                               (text, 'value' | 'scalar' | 'array' | 'object')
 *   json_exists                           (text, path, 'true' | 'false' | 'unknown' | 'error')
 *   json_value                            (text, path, CAST(NULL AS returning), on_empty, default, on_error, default),
 *                                         each on_… being 'null' | 'error' | 'default', an absent default NULL
 *   json_query                            (text, path, CAST(NULL AS returning), 'without' | 'conditional' |
 *                                         'unconditional', on_empty, on_error), each on_… being 'null' | 'error' |
 *                                         'empty array' | 'empty object'
 *   json_object ('null' | 'absent', key, value, …)                            json_array ('null' | 'absent', value, …)
 */
#pragma once

#include "base/hash.h"
#include "function/expr.h"

/* What a parameter takes. An argument is cast to the one type named, or else keeps its own. */
typedef enum {
    ARG_END,
    ARG_ANY,
    ARG_BOOLEAN,
    ARG_INTEGER, /* any of the four */
    ARG_NUMBER,  /* any integer, DECIMAL, FLOAT or DOUBLE */
    ARG_DOUBLE,  /* any number, cast to DOUBLE */
    ARG_STRING,
    ARG_BYTES,
    ARG_DATE,
    ARG_TIME,
    ARG_TIMESTAMP, /* TIMESTAMP or TIMESTAMP_LTZ; a DATE is cast to TIMESTAMP */
    ARG_INTERVAL,
    ARG_INTERVAL_MONTH,
    ARG_ARRAY,
    ARG_MAP,
} ArgKind;

enum { FUNCTION_MAX_PARAMETERS = 8 };

struct Function {
    const char *name; /* lower case, with other spellings after it: "char_length|character_length|length" */
    ArgKind args[FUNCTION_MAX_PARAMETERS];
    uint8_t optional; /* how many of the last parameters may be left out */
    bool variadic;    /* the last parameter may repeat */
    bool takes_nulls; /* a NULL argument does not by itself make the result NULL */
    bool is_volatile; /* reads the clock or the random generator */
    bool harmless;    /* the default for Expr.harmless */
    int variant;      /* tells apart the entries that share a kernel or `bind` */
    const Type *result;
    Kernel kernel;
    /* Optional; runs once the arguments fit. It may check or cast them further, and set the call's type, kernel
     * and prepared data. */
    bool (*bind)(const ExprContext *context, Expr *call, Error *err);
    /* Instead of a kernel, for a function that evaluates each argument only on the rows that need it. */
    bool (*evaluate)(const Expr *call, Eval *eval, const Batch *rows, Column *out, Error *err);
    const char *usage;      /* "SUBSTRING(text FROM start [FOR length])" */
    const char *help;       /* a sentence or two */
    const char *example[2]; /* an expression, and its result as CAST(… AS STRING) gives it */
};

typedef struct {
    const char *title;
    const Function *functions;
} FunctionFamily;

extern const FunctionFamily function_families[]; /* ends with a zeroed entry */

/* For `bind`: casts call->args[first], [first + stride], … to their common type and returns it. */
const Type *function_unify_args(const ExprContext *context, Expr *call, size_t first, size_t stride, Error *err);
/* For `bind`: the value of an argument that is a string or integer literal other than NULL. */
bool expr_literal_str(const Expr *expr, Str *out);
bool expr_literal_i64(const Expr *expr, int64_t *out);

/* For `evaluate`: the value for just `count` rows, whose numbers rise; `out` has that many. */
bool expr_eval_rows(const Expr *expr, Eval *eval, const Batch *batch, const uint32_t *rows, size_t count, Column *out,
                    Error *err);
static inline uint64_t eval_random(Eval *eval) { return hash_mix(eval->random += 0x9e3779b97f4a7c15U); }

/* The first of a table entry's spellings, which may be the operator ||. */
static inline Str function_first_name(const char *names) {
    return (Str){names, names[0] == '|' ? 2 : strcspn(names, "|")};
}
void function_write_reference(Buf *out); /* docs/functions.md */

enum { STRING_MAX_BYTES = 1 << 28 }; /* a function refuses to make a longer value */

/* comparison.c: the comparison operators, BETWEEN, IN and IS DISTINCT FROM. */
#include "function/call.h"
#include "function/compare.h"
#include "function/truth.h"

typedef struct {
    /* Rows written out as (a, b) = (c, d) mean a = c AND b = d, so a NULL field may leave the answer unknown.
     * Inside any other nested value NULL equals NULL. Both are as in Flink. */
    bool by_field;
    /* For IN: the literal items, in order, but for those that are NULL or NaN or hold one. */
    const Column **sorted;
    int64_t *integers; /* their values, when those and the operand are in LAYOUT_I64 */
    size_t count;
    const Column **unsorted; /* the literal items left out */
    size_t unsorted_count;
} Comparison;

static bool is_written_row(const Expr *expr) {
    return expr->type->kind == TYPE_ROW &&
           (expr->kind == EXPR_LITERAL || (expr->kind == EXPR_CALL && function_is_named(expr->function, STR("row"))));
}

static Comparison *prepare(const ExprContext *context, Expr *call, Error *err) {
    Comparison *comparison = ARENA_NEW(context->arena, Comparison);
    comparison->by_field = is_written_row(call->args[0]) && is_written_row(call->args[1]);
    call->prepared = comparison;
    return compare_prepare_args(context, call, err) ? comparison : NULL;
}

static Truth relate_pair(const Column *a, size_t a_row, const Column *b, size_t b_row, Outcomes wanted, bool by_field) {
    if (column_is_null(a, a_row) || column_is_null(b, b_row)) return TRUTH_UNKNOWN;
    Outcomes order = by_field ? EQUAL : compare_values(a, a_row, b, b_row);
    bool unknown = false, ordering = wanted != EQUAL && wanted != UNEQUAL;
    for (size_t i = 0; by_field && i < a->type->field_count && order == EQUAL && !(unknown && ordering); i++) {
        if (column_is_null(&a->children[i], a_row) || column_is_null(&b->children[i], b_row))
            unknown = true;
        else
            order = compare_values(&a->children[i], a_row, &b->children[i], b_row);
    }
    if (unknown && order == EQUAL) return TRUTH_UNKNOWN;
    return order & wanted ? TRUTH_TRUE : TRUTH_FALSE;
}

/* `b` may be one row for all. */
static Truth *relate(Arena *arena, const Expr *call, const Column *a, const Column *b, Outcomes wanted) {
    bool by_field = ((const Comparison *)call->prepared)->by_field;
    size_t n = a->len, step = b->len != 1;
    if (by_field) {
        Truth *truth = ARENA_RAW(arena, Truth, n);
        for (size_t i = 0; i < n; i++) truth[i] = relate_pair(a, i, b, i * step, wanted, true);
        return truth;
    }
    Column result = column_raw(arena, &type_boolean, n);
    compare_columns(a, b, wanted, column_bool(&result));
    result.nulls = a->nulls;
    Truth *truth = truth_of(arena, &result);
    for (size_t i = 0; i < n && b->nulls; i++)
        if (b->nulls[i * step]) truth[i] = TRUTH_UNKNOWN;
    return truth;
}

static const Column *operand(const Expr *call, const Column args[], size_t index) {
    return index + call->fixed_args < call->arg_count ? &args[index] : &call->args[index]->value;
}

static void fix_last_literals(Expr *call) {
    for (size_t i = call->arg_count - 1; i > 0; i--, call->fixed_args++)
        if (call->args[i]->kind != EXPR_LITERAL || column_is_null(&call->args[i]->value, 0)) return;
}

static bool compare(Eval *eval, const Expr *call, size_t n, const Column args[], Column *out, UNUSED Error *err) {
    Outcomes wanted = (Outcomes)call->function->variant;
    if (((const Comparison *)call->prepared)->by_field)
        *out = truth_to_column(eval->arena, relate(eval->arena, call, &args[0], operand(call, args, 1), wanted), n);
    else
        compare_columns(&args[0], operand(call, args, 1), wanted, column_bool(out));
    return true;
}

/* Flink lets an ordering or a list, but not `=`, compare text with a number. Literals are read as they are written. */
static bool read_strings_as_numbers(const ExprContext *context, Expr *call, Error *err) {
    const Type *number = NULL;
    for (size_t i = 0; i < call->arg_count && number != &type_double; i++)
        if (type_is_number(call->args[i]->type))
            number = type_is_floating(call->args[i]->type) ? &type_double
                                                           : type_decimal(context->arena, DECIMAL_MAX_PRECISION, 18);
    for (size_t i = 0; number && i < call->arg_count; i++) {
        Expr *arg = call->args[i];
        if (arg->type->kind != TYPE_STRING || arg->kind == EXPR_LITERAL || arg->awaited) continue;
        call->args[i] = expr_cast(context, arg, number, CAST_EXPLICIT, arg->position, err);
        if (!call->args[i]) return false;
    }
    return true;
}

static bool bind_equality(const ExprContext *context, Expr *call, Error *err) {
    if (!prepare(context, call, err)) return false;
    fix_last_literals(call);
    return true;
}

static bool bind_ordering(const ExprContext *context, Expr *call, Error *err) {
    if (!read_strings_as_numbers(context, call, err) || !bind_equality(context, call, err)) return false;
    if (call->args[0]->type->kind != TYPE_MAP) return true;
    error_set(err, ERR_TYPE, "one MAP is neither less nor greater than another");
    return error_hint(err, "Compare maps with = or <>.");
}

/* The variant is the result for values that are the same. */
static bool is_distinct(UNUSED Eval *eval, const Expr *call, size_t n, const Column args[], Column *out,
                        UNUSED Error *err) {
    const Column *a = &args[0], *b = operand(call, args, 1);
    size_t step = b->len != 1;
    uint8_t *result = column_bool(out);
    compare_columns(a, b, EQUAL, result);
    for (size_t i = 0; i < n; i++) {
        bool a_null = column_is_null(a, i), b_null = column_is_null(b, i * step);
        bool same = a_null || b_null ? a_null == b_null : result[i];
        result[i] = same == call->function->variant;
    }
    return true;
}

static Truth *within(Arena *arena, const Expr *call, const Column *value, const Column *low, const Column *high) {
    Truth *truth = relate(arena, call, value, low, GREATER | EQUAL);
    truth_and(truth, relate(arena, call, value, high, LESS | EQUAL), value->len);
    return truth;
}

/* The variant says SYMMETRIC. */
static bool between(Eval *eval, const Expr *call, size_t n, const Column args[], Column *out, UNUSED Error *err) {
    const Column *one = operand(call, args, 1), *other = operand(call, args, 2);
    Truth *truth = within(eval->arena, call, &args[0], one, other);
    if (call->function->variant) truth_or(truth, within(eval->arena, call, &args[0], other, one), n);
    *out = truth_to_column(eval->arena, truth, n);
    return true;
}

/* Whether a value has a place in the sorted items: it is equal to itself. */
static bool is_sortable(const Comparison *list, const Column *column, size_t row) {
    return relate_pair(column, row, column, row, EQUAL, list->by_field) == TRUTH_TRUE;
}

static int by_value(const void *a, const void *b) {
    Outcomes order = compare_values(*(const Column *const *)a, 0, *(const Column *const *)b, 0);
    return (order == GREATER) - (order == LESS);
}

static void index_items(Arena *arena, const Expr *call, Comparison *list) {
    bool integers = type_layout(call->args[0]->type) == LAYOUT_I64, has_null = false;
    for (size_t i = call->arg_count - call->fixed_args; i < call->arg_count; i++) {
        const Column *item = &call->args[i]->value;
        if (is_sortable(list, item, 0)) {
            ARENA_PUSH(arena, list->sorted, list->count, item);
            integers &= type_layout(item->type) == LAYOUT_I64;
        } else if (column_valid(item, 0) || !has_null) {
            ARENA_PUSH(arena, list->unsorted, list->unsorted_count, item);
            has_null |= column_is_null(item, 0);
        }
    }
    if (!list->count) return;
    qsort((void *)list->sorted, list->count, sizeof(const Column *), by_value);
    if (!integers) return;
    list->integers = ARENA_RAW(arena, int64_t, list->count);
    for (size_t i = 0; i < list->count; i++) list->integers[i] = *column_i64(list->sorted[i]);
}

static bool bind_in(const ExprContext *context, Expr *call, Error *err) {
    Comparison *list = read_strings_as_numbers(context, call, err) ? prepare(context, call, err) : NULL;
    if (!list) return false;
    Expr **literals = ARENA_RAW(context->arena, Expr *, call->arg_count);
    size_t computed = 1;
    for (size_t i = 1; i < call->arg_count; i++) {
        if (call->args[i]->kind == EXPR_LITERAL)
            literals[call->fixed_args++] = call->args[i];
        else
            call->args[computed++] = call->args[i];
    }
    for (size_t i = 0; i < call->fixed_args; i++) call->args[computed + i] = literals[i];
    index_items(context->arena, call, list);
    return true;
}

static inline bool has_integer(const int64_t *sorted, size_t count, int64_t value) {
    for (; count > 1; count -= count / 2) sorted += sorted[count / 2] <= value ? count / 2 : 0;
    return *sorted == value;
}

static Truth search_items(const Comparison *list, const Column *column, size_t row) {
    if (column_is_null(column, row)) return TRUTH_UNKNOWN;
    if (list->by_field && !is_sortable(list, column, row)) {
        for (size_t i = 0; i < list->count; i++)
            if (relate_pair(column, row, list->sorted[i], 0, EQUAL, true) == TRUTH_UNKNOWN) return TRUTH_UNKNOWN;
        return TRUTH_FALSE;
    }
    for (size_t low = 0, high = list->count; low < high;) {
        size_t middle = (low + high) / 2;
        Outcomes order = compare_values(column, row, list->sorted[middle], 0);
        if (order == EQUAL) return TRUTH_TRUE;
        if (order == LESS)
            high = middle;
        else
            low = middle + 1;
    }
    return TRUTH_FALSE;
}

static Truth *among_sorted(Arena *arena, const Expr *call, const Column *values) {
    enum { FEW_ITEMS = 8 }; /* comparing a column with each of these costs less than a search for each row */
    const Comparison *list = call->prepared;
    size_t n = values->len;
    if (list->integers) {
        Column found = column_raw(arena, &type_boolean, n);
        const int64_t *integers = column_i64(values);
        uint8_t *restrict result = column_bool(&found);
        for (size_t i = 0; i < n; i++) result[i] = has_integer(list->integers, list->count, integers[i]);
        found.nulls = values->nulls;
        return truth_of(arena, &found);
    }
    Truth *truth = ARENA_ARRAY(arena, Truth, n);
    if (list->count <= FEW_ITEMS)
        for (size_t i = 0; i < list->count; i++)
            truth_or(truth, relate(arena, call, values, list->sorted[i], EQUAL), n);
    else
        for (size_t i = 0; i < n; i++) truth[i] = search_items(list, values, i);
    return truth;
}

static bool is_in(Eval *eval, const Expr *call, size_t n, const Column args[], Column *out, UNUSED Error *err) {
    const Comparison *list = call->prepared;
    Truth *truth = among_sorted(eval->arena, call, &args[0]);
    for (size_t i = 0; i < list->unsorted_count; i++)
        truth_or(truth, relate(eval->arena, call, &args[0], list->unsorted[i], EQUAL), n);
    for (size_t i = 1; i < call->arg_count - call->fixed_args; i++)
        truth_or(truth, relate(eval->arena, call, &args[0], &args[i], EQUAL), n);
    *out = truth_to_column(eval->arena, truth, n);
    return true;
}

#define PREDICATE .result = &type_boolean, .harmless = true
#define EQUALITY PREDICATE, .args = {ARG_ANY, ARG_ANY}, .bind = bind_equality, .kernel = compare
#define ORDERING PREDICATE, .args = {ARG_ANY, ARG_ANY}, .bind = bind_ordering, .kernel = compare
#define DISTINCTION                                                                                                    \
    PREDICATE, .args = {ARG_ANY, ARG_ANY}, .takes_nulls = true, .bind = bind_equality, .kernel = is_distinct
#define RANGE                                                                                                          \
    PREDICATE, .args = {ARG_ANY, ARG_ANY, ARG_ANY}, .takes_nulls = true, .bind = bind_ordering, .kernel = between

const Function comparison_functions[] = {
    {.name = "=",
     EQUALITY,
     .variant = EQUAL,
     .usage = "a = b",
     .help = "Whether they are equal; NULL if either is. Integers and decimals of any types compare exactly. "
             "A DECIMAL that meets a FLOAT or DOUBLE becomes a DOUBLE. NaN equals nothing.",
     .example = {"1 = 1.0", "TRUE"}},
    {.name = "<>",
     EQUALITY,
     .variant = UNEQUAL,
     .usage = "a <> b",
     .help = "Whether they differ; also written `!=`.",
     .example = {"'a' <> 'A'", "TRUE"}},
    {.name = "<",
     ORDERING,
     .variant = LESS,
     .usage = "a < b",
     .help = "Whether `a` comes first. Strings go by code point, rows and arrays entry by entry.",
     .example = {"'Z' < 'a'", "TRUE"}},
    {.name = "<=",
     ORDERING,
     .variant = LESS | EQUAL,
     .usage = "a <= b",
     .help = "Less or equal.",
     .example = {"2 <= 2", "TRUE"}},
    {.name = ">",
     ORDERING,
     .variant = GREATER,
     .usage = "a > b",
     .help = "Whether `a` comes later. In any comparison, a string beside a time is read as one; in an ordering or "
             "`IN`, so is one beside a number.",
     .example = {"DATE '2026-03-02' > '2026-01-01'", "TRUE"}},
    {.name = ">=",
     ORDERING,
     .variant = GREATER | EQUAL,
     .usage = "a >= b",
     .help = "Greater or equal.",
     .example = {"1 >= 2", "FALSE"}},
    {.name = "is distinct from",
     DISTINCTION,
     .variant = false,
     .usage = "a IS DISTINCT FROM b",
     .help = "Like `<>`, but NULL is a value like any other.",
     .example = {"1 IS DISTINCT FROM NULL", "TRUE"}},
    {.name = "is not distinct from",
     DISTINCTION,
     .variant = true,
     .usage = "a IS NOT DISTINCT FROM b",
     .help = "The opposite of IS DISTINCT FROM.",
     .example = {"NULL IS NOT DISTINCT FROM NULL", "TRUE"}},
    {.name = "between",
     RANGE,
     .usage = "a [NOT] BETWEEN low AND high",
     .help = "`a >= low AND a <= high`.",
     .example = {"12 BETWEEN 10 AND 12", "TRUE"}},
    {.name = "between symmetric",
     RANGE,
     .variant = true,
     .usage = "a [NOT] BETWEEN SYMMETRIC b AND c",
     .help = "BETWEEN, with the bounds in either order.",
     .example = {"12 BETWEEN SYMMETRIC 15 AND 10", "TRUE"}},
    {.name = "in",
     PREDICATE,
     .args = {ARG_ANY, ARG_ANY},
     .variadic = true,
     .takes_nulls = true,
     .bind = bind_in,
     .kernel = is_in,
     .usage = "a [NOT] IN (item, ...)",
     .help = "TRUE if an item equals `a`; else NULL if `a` or an item is NULL.",
     .example = {"4 IN (1, 2, NULL)", "NULL"}},
    {0},
};

/* aggregate.c: the table of aggregate functions, and the checks that they share. Each kind is a file in aggregate/. */
#include "function/aggregate.h"

#include <ctype.h>

#include "column/key.h"
#include "function/aggregate/kinds.h"
#include "function/awaited.h"
#include "function/function.h"

const AggregateFunction aggregate_functions[] = {
    {"count", 0, UINT8_MAX, bind_count, "COUNT(*), COUNT(value, …)",
     "The number of rows, or of those where no value is NULL."},
    {"sum", 1, 1, bind_sum, "SUM(number)",
     "The exact total, in the argument's type; a DECIMAL has 38 digits. Floating-point totals are rounded once."},
    {"sum0|$sum0", 1, 1, bind_sum0, "SUM0(number)", "As SUM, but 0 when there are no values."},
    {"avg", 1, 1, bind_avg, "AVG(number)",
     "The mean: a DOUBLE for integers, and with at least six decimal places for a DECIMAL."},
    {"min", 1, 1, bind_min, "MIN(value)", "The least value."},
    {"max", 1, 1, bind_max, "MAX(value)", "The greatest value. NaN is above every number."},
    {"var_pop", 1, 1, bind_var_pop, "VAR_POP(number)", "The population variance, in the type that AVG has."},
    {"var_samp|variance", 1, 1, bind_var_samp, "VAR_SAMP(number)", "The sample variance; NULL for one value."},
    {"stddev_pop", 1, 1, bind_stddev_pop, "STDDEV_POP(number)", "The square root of VAR_POP."},
    {"stddev_samp|stddev", 1, 1, bind_stddev_samp, "STDDEV_SAMP(number)", "The square root of VAR_SAMP."},
    {"first_value", 1, 1, bind_first_value, "FIRST_VALUE(value) [RESPECT NULLS]",
     "The first value to arrive. NULLs are skipped unless respected.", true},
    {"last_value", 1, 1, bind_last_value, "LAST_VALUE(value) [RESPECT NULLS]",
     "The last value to arrive. NULLs are skipped unless respected.", true},
    {"any_value", 1, 1, bind_min, "ANY_VALUE(value)", "One of the values, and the same one in every run."},
    {"single_value", 1, 1, bind_single_value, "SINGLE_VALUE(value)",
     "The value of the only row. More than one row is an error."},
    {"listagg|string_agg", 1, 2, bind_listagg, "LISTAGG(text[, separator])",
     "The values in order of arrival, joined by a constant separator, which is a comma unless given.", true},
    {"array_agg", 1, 1, bind_array_agg, "ARRAY_AGG(value [IGNORE NULLS])",
     "The values in order of arrival, as an array; NULL when there are none.", true},
    {"collect", 1, 1, bind_collect, "COLLECT(value)", "A map from each value to the number of times that it occurs."},
    {"json_arrayagg", 2, 2, bind_json_arrayagg, "JSON_ARRAYAGG(value [NULL ON NULL])",
     "The values in order of arrival, as a JSON array. NULLs are left out unless asked for.", true},
    {"json_objectagg", 3, 3, bind_json_objectagg, "JSON_OBJECTAGG(key VALUE value [ABSENT ON NULL])",
     "A JSON object, in order of key. A repeated or NULL key is an error."},
    {"bool_and|every", 1, 1, bind_bool_and, "BOOL_AND(condition)", "Whether every value is true."},
    {"bool_or", 1, 1, bind_bool_or, "BOOL_OR(condition)", "Whether any value is true."},
    {"approx_count_distinct", 1, 1, bind_approx_count_distinct, "APPROX_COUNT_DISTINCT(value)",
     "The number of different values, in about 16 KB: exact up to 1,536, then with a standard error of 0.8%. Over "
     "updating input it is exact, and keeps every value."},
    {"percentile", 2, 3, bind_percentile, "PERCENTILE(number, fraction[, frequency])",
     "The exact percentile, interpolated between the two nearest values. The fraction is a constant from 0 to 1, or "
     "an array of them; a row counts `frequency` times."},
    {"approx_percentile", 2, 2, bind_approx_percentile, "APPROX_PERCENTILE(number, fraction)",
     "As PERCENTILE, with each value first moved by at most 0.4%, so that memory does not grow with the rows. Whole "
     "numbers up to 256 stay exact."},
    {0},
};

const AggregateFunction *aggregate_find(Str name) {
    for (const AggregateFunction *function = aggregate_functions; function->name; function++) {
        Str rest = str_of(function->name), spelling;
        while (str_next_part(&rest, '|', &spelling))
            if (str_equal_nocase(spelling, name)) return function;
    }
    return NULL;
}

static Excerpt title_of(const Aggregate *aggregate) {
    Excerpt title = excerpt(function_first_name(aggregate->function->name));
    for (char *c = title.text; *c; c++) *c = (char)toupper((unsigned char)*c);
    return title;
}

bool aggregate_bind(const ExprContext *context, Aggregate *aggregate, Error *err) {
    const AggregateFunction *function = aggregate->function;
    size_t count = aggregate->arg_count;
    if (count < function->min_args || count > function->max_args) {
        error_at(err, ERR_TYPE, aggregate->position, "%s has too %s arguments", title_of(aggregate).text,
                 count < function->min_args ? "few" : "many");
        return error_hint(err, "Write %s.", function->usage);
    }
    /* Whether rows are taken back is known only once the whole query is planned, and binding may use up arguments. */
    Aggregate twin = *aggregate;
    twin.args = arena_copy(context->arena, aggregate->args, count * sizeof(Expr *));
    twin.retracts = true;
    aggregate->if_retracting = function->bind(context, &twin, err) ? twin.accumulator : NULL;
    if (count) aggregate->args[0] = awaited_settle(context->arena, aggregate->args[0], &type_string);
    return function->bind(context, aggregate, err);
}

bool aggregate_refuse_arg(const Aggregate *aggregate, size_t index, const char *wanted, Error *err) {
    const Expr *arg = aggregate->args[index];
    error_at(err, ERR_TYPE, arg->position, "%s needs %s here, not %s%s", title_of(aggregate).text, wanted,
             arg->kind == EXPR_LITERAL ? "this " : "", type_name(arg->type).text);
    return error_hint(err, "Write %s, with a CAST if need be.", aggregate->function->usage);
}

bool aggregate_cast_arg(const ExprContext *context, Aggregate *aggregate, size_t index, const Type *type, Error *err) {
    Expr *arg = aggregate->args[index];
    if (arg->type->kind == type->kind) return true;
    arg = expr_cast(context, arg, type, CAST_EXPLICIT, arg->position, err);
    if (arg) aggregate->args[index] = arg;
    return arg != NULL;
}

bool aggregate_needs_number(const ExprContext *context, Aggregate *aggregate, Error *err) {
    const Type *type = aggregate->args[0]->type;
    if (type->kind == TYPE_NULL) return aggregate_cast_arg(context, aggregate, 0, &type_int, err);
    return type_is_number(type) || aggregate_refuse_arg(aggregate, 0, "a number", err);
}

bool aggregate_take_null_mode(Aggregate *aggregate, Error *err) {
    Str mode;
    if (!expr_literal_str(aggregate->args[0], &mode)) return aggregate_refuse_arg(aggregate, 0, "a keyword", err);
    aggregate->respect_nulls = str_equal(mode, STR("null"));
    aggregate->ignore_nulls = !aggregate->respect_nulls;
    aggregate->args++;
    aggregate->arg_count--;
    return true;
}

const Type *aggregate_mean_type(Arena *arena, const Type *argument) {
    if (argument->kind == TYPE_DECIMAL) return type_decimal(arena, DECIMAL_MAX_PRECISION, MAX(argument->scale, 6));
    return type_is_integer(argument) ? &type_double : argument;
}

bool aggregate_overflow(const Aggregate *aggregate, Error *err) {
    const Type *type = aggregate->type;
    error_at(err, ERR_RANGE, aggregate->position, "%s is out of range for %s", title_of(aggregate).text,
             type_name(type).text);
    if (type_is_nested(type)) return false;
    const char *wider = type->kind == TYPE_DECIMAL ? "DOUBLE" : type->kind == TYPE_BIGINT ? "DECIMAL(38, 0)" : "BIGINT";
    return error_hint(err, "Cast its argument to %s.", wider);
}

bool give_key(Arena *arena, Column *out, Str key) {
    key_decode(arena, &key, out);
    return true;
}

bool give_text(const Aggregate *aggregate, Arena *arena, Column *out, Str text, Error *err) {
    if (text.len > STRING_MAX_BYTES)
        return error_at(err, ERR_LIMIT, aggregate->position, "%s would be longer than %d MiB", title_of(aggregate).text,
                        STRING_MAX_BYTES >> 20);
    *(Str *)column_append(arena, out) = text;
    return true;
}

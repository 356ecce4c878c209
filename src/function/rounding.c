/* rounding.c: ROUND, TRUNCATE, FLOOR and CEIL on numbers. */
#include <math.h>
#include <stdio.h>

#include "column/value_text.h"
#include "function/decimal.h"
#include "function/function.h"

typedef enum { TO_NEAREST, TO_ZERO, DOWN, UP, TO_EVEN } Direction;

enum { MAX_PLACES = 400 }; /* past every digit of every number, on either side of the point */

/* The value without its last `count` digits. */
static Int128 drop_digits(Int128 value, int count, Direction direction) {
    if (count > DECIMAL_MAX_PRECISION) return 0; /* FLOOR and CEIL never drop so many */
    Int128 unit = powers_of_ten[count];
    bool small = value == (int64_t)value && count <= 18;
    Int128 kept = small ? (int64_t)value / (int64_t)unit : value / unit, rest = value - kept * unit;
    switch (direction) {
    case TO_NEAREST: return kept + (rest >= unit / 2) - (rest <= -unit / 2);
    case DOWN: return kept - (rest < 0);
    case UP: return kept + (rest > 0);
    default: return kept;
    }
}

/* As Flink does, this rounds the digits that the number shows: 1.005 goes to 1.01, though it is a little less. */
static double round_floating(double value, int places, Direction direction) {
    if (direction == DOWN) return floor(value);
    if (direction == UP) return ceil(value);
    if (direction == TO_EVEN) return rint(value) + 0.0;
    if (!isfinite(value)) return value;
    if (places == 0) return (direction == TO_ZERO ? trunc(value) : round(value)) + 0.0; /* never -0.0 */
    Shortest shown = shortest_f64(value);
    if (shown.exponent >= -places) return value + 0.0;
    Int128 digits = drop_digits(shown.digits, -places - shown.exponent, direction);
    if (value < 0) digits = -digits;
    if (places > 0 && places <= DECIMAL_MAX_PRECISION) return decimal_to_double(digits, places);
    char text[32];
    (void)snprintf(text, sizeof text, "%llde%d", (long long)digits, -places);
    return strtod(text, NULL);
}

static bool round_exact(Int128 value, int scale, int places, Direction direction, int result_scale, Int128 *out) {
    if (places >= scale) return decimal_rescale(value, scale, result_scale, out);
    return decimal_rescale(drop_digits(value, scale - places, direction), places, result_scale, out);
}

static bool round_row(const Column *values, size_t row, int places, Direction direction, Column *out) {
    const Type *type = out->type;
    if (type_is_floating(type)) {
        double value = column_f64(values)[row], result = round_floating(value, places, direction);
        if (type->kind == TYPE_FLOAT) result = (float)result;
        column_f64(out)[row] = result;
        return !isinf(result) || isinf(value);
    }
    Int128 result = 0;
    if (type->kind == TYPE_DECIMAL) {
        bool ok = round_exact(column_i128(values)[row], values->type->scale, places, direction, type->scale, &result);
        column_i128(out)[row] = result;
        return ok && decimal_fits(result, type->precision);
    }
    bool ok = round_exact(column_i64(values)[row], 0, places, direction, 0, &result);
    column_i64(out)[row] = (int64_t)result;
    return ok && result <= type_integer_max(type) && result >= -type_integer_max(type) - 1;
}

static bool round_kernel(Eval *eval, const Expr *call, size_t n, const Column args[], Column *out, Error *err) {
    const int64_t *places = call->arg_count > 1 ? column_i64(&args[1]) : NULL;
    for (size_t i = 0; i < n; i++) {
        if (column_is_null(out, i)) {
            column_set_null(eval->arena, out, i);
            continue;
        }
        int count = places ? (int)MAX(MIN(places[i], MAX_PLACES), -MAX_PLACES) : 0;
        if (LIKELY(round_row(&args[0], i, count, (Direction)call->function->variant, out))) continue;
        Buf text = {.arena = eval->arena};
        write_value(&args[0], i, call->zone, &text);
        return error_set(err, ERR_RANGE, "%s rounded to %d places is out of range for %s", buf_cstr(&text), count,
                         type_name(call->type).text);
    }
    return true;
}

static bool bind_rounding(const ExprContext *context, Expr *call, UNUSED Error *err) {
    const Type *type = call->args[0]->type;
    int64_t places = 0;
    call->type = type;
    if (type->kind != TYPE_DECIMAL || (call->arg_count > 1 && !expr_literal_i64(call->args[1], &places))) return true;
    if (places >= type->scale) return true;
    int scale = (int)MAX(places, 0), precision = type->precision - type->scale + 1 + scale;
    if (call->function->variant == DOWN || call->function->variant == UP) precision = type->precision;
    call->type = type_decimal(context->arena, MIN(precision, DECIMAL_MAX_PRECISION), scale);
    return true;
}

#define WHOLE .args = {ARG_NUMBER}, .bind = bind_rounding, .kernel = round_kernel
#define TO_PLACES .args = {ARG_NUMBER, ARG_INTEGER}, .optional = 1, .bind = bind_rounding, .kernel = round_kernel

const Function rounding_functions[] = {
    {.name = "round",
     TO_PLACES,
     .variant = TO_NEAREST,
     .usage = "ROUND(a [, places])",
     .help = "Rounds half away from zero. Negative places round to tens, hundreds and so on.",
     .example = {"ROUND(12.345, 2)", "12.35"}},
    {.name = "rint",
     .args = {ARG_DOUBLE},
     .bind = bind_rounding,
     .kernel = round_kernel,
     .variant = TO_EVEN,
     .usage = "RINT(a)",
     .help = "The nearest whole DOUBLE, and of two the even one.",
     .example = {"RINT(2.5)", "2.0"}},
    {.name = "truncate|trunc",
     TO_PLACES,
     .variant = TO_ZERO,
     .usage = "TRUNCATE(a [, places])",
     .help = "Drops the digits after that many places.",
     .example = {"TRUNCATE(-12.349, 2)", "-12.34"}},
    {.name = "floor",
     WHOLE,
     .variant = DOWN,
     .usage = "FLOOR(a)",
     .help = "The greatest whole number that is not above `a`.",
     .example = {"FLOOR(-2.25)", "-3"}},
    {.name = "ceil|ceiling",
     WHOLE,
     .variant = UP,
     .usage = "CEIL(a)",
     .help = "The least whole number that is not below `a`.",
     .example = {"CEIL(2.25)", "3"}},
    {0},
};

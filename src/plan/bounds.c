/* bounds.c: reads comparisons with constants, and follows a bound down through casts that lose nothing. */
#include "plan/bounds.h"

#include "column/key.h"
#include "function/cast.h"
#include "plan/conjuncts.h"

#define LONGEST_CLOCK_SETBACK (3 * MICROS_PER_HOUR) /* at the end of summer time, anywhere */

ColumnBounds bounds_widened(ColumnBounds range, int64_t below, int64_t above) {
    if (!range.ranged) return range;
    return bounds_range(range.least <= TIMESTAMP_MIN ? INT64_MIN : MIN(range.least, TIMESTAMP_MAX) - below,
                        range.most >= TIMESTAMP_MAX ? INT64_MAX : MAX(range.most, TIMESTAMP_MIN) + above);
}

ColumnBounds bounds_in_any_offset(ColumnBounds range, const Zone *zone) {
    return !zone || zone == zone_utc() ? range : bounds_widened(range, MICROS_PER_DAY, MICROS_PER_DAY);
}

void bounds_tighten(ColumnBounds *bounds, ColumnBounds by) {
    if (by.ranged && bounds->ranged)
        *bounds = bounds_range(MAX(bounds->least, by.least), MIN(bounds->most, by.most));
    else if (by.ranged || by.equal)
        *bounds = by;
}

void bounds_loosen(ColumnBounds *bounds, ColumnBounds by) {
    if (by.ranged && bounds->ranged)
        *bounds = bounds_range(MIN(bounds->least, by.least), MAX(bounds->most, by.most));
    else if (!by.equal || !bounds->equal || key_compare(bounds->equal, 0, by.equal, 0) != 0)
        *bounds = (ColumnBounds){0};
}

static bool is_exact(const Type *type) { return type_is_number(type) && !type_is_floating(type); }

/* If the value has to be rounded to fit `type`, nothing there equals it, and so any bound is right. */
static ColumnBounds equal_to(const BoundsContext *context, const Column *value, const Type *type) {
    Column *fitted = arena_copy(context->arena, value, sizeof *value);
    if (is_exact(type) && is_exact(value->type)) {
        if (!cast_column(context->arena, context->zone, value, type, CAST_TRY, fitted, &(Error){0}) ||
            column_is_null(fitted, 0))
            return (ColumnBounds){0};
    } else if (type->kind != value->type->kind || type_is_floating(type) || type_is_nested(type)) {
        return (ColumnBounds){0};
    }
    fitted->type = type;
    if (type_layout(type) == LAYOUT_I64) return bounds_range(*column_i64(fitted), *column_i64(fitted));
    return (ColumnBounds){.equal = fitted};
}

static ColumnBounds before_time_cast(const Expr *cast, ColumnBounds range) {
    const Type *from = cast->args[0]->type, *to = cast->type;
    if ((from->kind == TYPE_TIMESTAMP_LTZ) != (to->kind == TYPE_TIMESTAMP_LTZ))
        range = bounds_in_any_offset(range, cast->zone);
    if (from->kind != TYPE_DATE) return to->precision >= from->precision ? range : (ColumnBounds){0};
    return bounds_range(range.least == INT64_MIN ? INT64_MIN : floor_div(range.least - 1, MICROS_PER_DAY) + 1,
                        range.most == INT64_MAX ? INT64_MAX : floor_div(range.most, MICROS_PER_DAY));
}

static ColumnBounds before_cast(const BoundsContext *context, const Expr *cast, ColumnBounds bounds) {
    const Type *from = cast->args[0]->type, *to = cast->type;
    if (bounds.equal) {
        bool faithful = is_exact(from) ? cast_is_harmless(from, to) : !to->length;
        return faithful ? equal_to(context, bounds.equal, from) : (ColumnBounds){0};
    }
    if (type_is_timestamp(to) && (type_is_timestamp(from) || from->kind == TYPE_DATE))
        return before_time_cast(cast, bounds);
    bool widens = type_is_integer(from) && type_is_integer(to) && from->kind <= to->kind;
    return widens ? bounds : (ColumnBounds){0};
}

void bounds_of_value(const BoundsContext *context, const Expr *value, ColumnBounds bounds, ColumnBounds *columns) {
    for (; (bounds.equal || bounds.ranged) && expr_is_call(value, "cast"); value = value->args[0])
        bounds = before_cast(context, value, bounds);
    if (value->kind == EXPR_COLUMN) bounds_tighten(&columns[value->index], bounds);
}

/* Whether it is the clock, moved or rounded in a way that never puts a later reading before an earlier one.
 * Adding months does that: 30 March, 23:00 and 31 March, 01:00 both go back to 28 February. */
static bool rises_with_clock(const Expr *expr) {
    if (expr->kind != EXPR_CALL || expr->type->kind == TYPE_TIME) return false;
    Expr *const *args = expr->args;
    if (!expr->arg_count)
        return expr->function->is_volatile && (type_is_temporal(expr->type) || expr_is_call(expr, "unix_timestamp"));
    if (expr_is_call(expr, "cast")) return type_is_temporal(expr->type) && rises_with_clock(args[0]);
    if (expr->arg_count != 2) return false;
    if (expr_is_call(expr, "date_trunc")) return rises_with_clock(args[1]);
    bool keeps_order = expr_is_call(expr, "+") || expr_is_call(expr, "-") || expr_is_call(expr, "floor");
    return keeps_order && args[1]->kind == EXPR_LITERAL && args[1]->type->kind != TYPE_INTERVAL_MONTH &&
           rises_with_clock(args[0]);
}

/* The values that `other` may have, as bounds on something of `type` that equals it. */
static ColumnBounds values_of(const BoundsContext *context, const Expr *other, const Type *type) {
    if (other->kind == EXPR_LITERAL && column_is_null(&other->value, 0)) return (ColumnBounds){0};
    if (type_layout(type) != LAYOUT_I64)
        return other->kind == EXPR_LITERAL ? equal_to(context, &other->value, type) : (ColumnBounds){0};
    if (type->kind != other->type->kind && !(type_is_integer(type) && type_is_integer(other->type)))
        return (ColumnBounds){0};
    if (other->kind == EXPR_LITERAL) return bounds_range(*column_i64(&other->value), *column_i64(&other->value));
    Eval eval = {context->arena, context->now - (context->zone == zone_utc() ? 0 : LONGEST_CLOCK_SETBACK)};
    Column least;
    if (!rises_with_clock(other) || !expr_eval(other, &eval, &(Batch){.len = 1}, &least, &(Error){0}) ||
        column_is_null(&least, 0))
        return (ColumnBounds){0};
    return bounds_range(*column_i64(&least), INT64_MAX);
}

typedef struct {
    const char *name;
    int direction; /* where the left operand lies: -1 below the right, 1 above it */
    bool strict;
} Comparison;

static void compare(const BoundsContext *context, const Expr *value, Comparison how, const Expr *other,
                    ColumnBounds *columns) {
    ColumnBounds bounds = values_of(context, other, value->type);
    if (how.direction && !bounds.ranged) return;
    if (how.direction > 0) bounds = bounds_range(bounds.least + (how.strict && bounds.least < INT64_MAX), INT64_MAX);
    if (how.direction < 0) {
        if (bounds.most == INT64_MAX) return;
        bounds = bounds_range(INT64_MIN, bounds.most - (how.strict && bounds.most > INT64_MIN));
    }
    bounds_of_value(context, value, bounds, columns);
}

static void among(const BoundsContext *context, const Expr *in, ColumnBounds *columns) {
    const Expr *value = in->args[0];
    ColumnBounds bounds = values_of(context, in->args[1], value->type);
    for (size_t i = 2; i < in->arg_count && (bounds.equal || bounds.ranged); i++)
        bounds_loosen(&bounds, values_of(context, in->args[i], value->type));
    bounds_of_value(context, value, bounds, columns);
}

void bounds_of_condition(const BoundsContext *context, const Expr *condition, ColumnBounds *columns) {
    static const Comparison comparisons[] = {{"=", 0}, {"<", -1, true}, {"<=", -1}, {">", 1, true}, {">=", 1}};
    Expr *const *args = condition->args;
    if (expr_is_call(condition, "and")) {
        for (size_t i = 0; i < condition->arg_count; i++) bounds_of_condition(context, args[i], columns);
    } else if (expr_is_call(condition, "in")) {
        among(context, condition, columns);
    } else if (expr_is_call(condition, "between")) {
        compare(context, args[0], (Comparison){.direction = 1}, args[1], columns);
        compare(context, args[0], (Comparison){.direction = -1}, args[2], columns);
    }
    for (size_t i = 0; i < COUNT_OF(comparisons); i++) {
        Comparison how = comparisons[i];
        if (!expr_is_call(condition, how.name)) continue;
        compare(context, args[0], how, args[1], columns);
        how.direction = -how.direction;
        compare(context, args[1], how, args[0], columns);
    }
}

/* expr.c: making expressions, and asking about them. */
#include "function/expr.h"

#include "column/key.h"
#include "column/number_text.h"
#include "function/call.h"

void expr_summarise(Expr *expr) {
    expr->all_harmless = expr->kind != EXPR_CALL || expr->harmless;
    expr->size = expr->depth = 1;
    bool constant = expr->kind != EXPR_CALL || !expr->function->is_volatile, awaited = false;
    for (size_t i = 0; i < expr->arg_count; i++) {
        const Expr *arg = expr->args[i];
        constant &= arg->awaited || arg->kind == EXPR_LITERAL;
        awaited |= arg->awaited;
        expr->all_harmless &= arg->all_harmless;
        expr->size = MIN(expr->size + arg->size, (size_t)EXPR_MAX_SIZE + 1);
        expr->depth = MAX(expr->depth, arg->depth + 1);
    }
    if (expr->arg_count) expr->awaited = constant && awaited;
}

static Expr *expr_new(Arena *arena, Expr expr) {
    expr_summarise(&expr);
    return arena_copy(arena, &expr, sizeof expr);
}

Expr *expr_column(Arena *arena, size_t index, const Type *type, Span position) {
    return expr_new(arena, (Expr){.kind = EXPR_COLUMN, .type = type, .position = position, .index = index});
}

Expr *expr_field(Arena *arena, Expr *row, size_t index, Span position) {
    assert(row->type->kind == TYPE_ROW && index < row->type->field_count);
    Expr **args = ARENA_RAW(arena, Expr *, 1);
    args[0] = row;
    return expr_new(arena, (Expr){.kind = EXPR_FIELD,
                                  .type = row->type->fields[index].type,
                                  .position = position,
                                  .index = index,
                                  .args = args,
                                  .arg_count = 1});
}

Expr *expr_literal(Arena *arena, Column value, Span position) {
    assert(value.len == 1);
    return expr_new(arena, (Expr){.kind = EXPR_LITERAL, .type = value.type, .position = position, .value = value});
}

Expr *expr_null(Arena *arena, const Type *type, Span position) {
    return expr_literal(arena, column_of_nulls(arena, type, 1), position);
}

Expr *expr_bool(Arena *arena, bool value, Span position) {
    Column column = column_raw(arena, &type_boolean, 1);
    *column_bool(&column) = value;
    return expr_literal(arena, column, position);
}

Expr *expr_i64(Arena *arena, const Type *type, int64_t value, Span position) {
    Column column = column_raw(arena, type, 1);
    *column_i64(&column) = value;
    return expr_literal(arena, column, position);
}

Expr *expr_string(Arena *arena, Str value, Span position) {
    Column column = column_raw(arena, &type_string, 1);
    *column_str(&column) = arena_str(arena, value);
    return expr_literal(arena, column, position);
}

/* As in Flink, the type counts every digit after the point, and at least one before it. */
static NumberStatus read_decimal(Arena *arena, Str text, Column *out) {
    size_t whole = 0, scale = 0;
    bool past_point = false;
    for (size_t i = 0; i < text.len; i++) {
        past_point |= text.data[i] == '.';
        if (!is_digit(text.data[i])) continue;
        scale += past_point;
        whole += !past_point && (whole || text.data[i] != '0');
    }
    if (whole + scale > DECIMAL_MAX_PRECISION) return NUMBER_OUT_OF_RANGE;
    int precision = MIN((int)(MAX(whole, 1) + scale), DECIMAL_MAX_PRECISION);
    *out = column_raw(arena, type_decimal(arena, precision, (int)scale), 1);
    return parse_decimal(text, precision, (int)scale, column_i128(out), NULL);
}

Expr *expr_number(Arena *arena, Str text, Span position, Error *err) {
    int64_t integer;
    if (parse_i64(text, &integer) == NUMBER_OK)
        return expr_i64(arena, integer == (int32_t)integer ? &type_int : &type_bigint, integer, position);
    bool exact = true;
    for (size_t i = 0; i < text.len; i++) exact &= text.data[i] <= '9';
    Column value = column_raw(arena, &type_double, 1);
    NumberStatus status = exact ? read_decimal(arena, text, &value) : parse_f64(text, column_f64(&value));
    if (status == NUMBER_OK) return expr_literal(arena, value, position);
    if (status == NUMBER_MALFORMED) {
        error_at(err, ERR_TYPE, position, "'%s' is not a number", excerpt(text).text);
    } else if (exact) {
        error_at(err, ERR_TYPE, position, "the number %s has more than 38 digits", excerpt(text).text);
        error_hint(err, "Add an exponent, such as E0, to make it a DOUBLE.");
    } else {
        error_at(err, ERR_TYPE, position, "the number %s is out of range for DOUBLE", excerpt(text).text);
    }
    return NULL;
}

Expr *expr_with_args(Arena *arena, const Expr *expr, Expr *const args[]) {
    Expr copy = *expr;
    copy.args = ARENA_RAW(arena, Expr *, expr->arg_count);
    for (size_t i = 0; i < expr->arg_count; i++) copy.args[i] = args[i];
    return expr_new(arena, copy);
}

bool expr_equal(const Expr *a, const Expr *b) {
    if (a == b) return true;
    if (a->kind != b->kind || a->index != b->index || a->function != b->function || a->arg_count != b->arg_count)
        return false;
    /* The type of a column or a field follows from its place, and may since have been pruned. */
    if ((a->kind == EXPR_LITERAL || a->kind == EXPR_CALL) && !type_equal(a->type, b->type)) return false;
    if (a->kind == EXPR_LITERAL) return key_compare(&a->value, 0, &b->value, 0) == 0;
    for (size_t i = 0; i < a->arg_count; i++)
        if (!expr_equal(a->args[i], b->args[i])) return false;
    return true;
}

bool expr_is_volatile(const Expr *expr) {
    if (expr->kind == EXPR_CALL && expr->function->is_volatile) return true;
    for (size_t i = 0; i < expr->arg_count; i++)
        if (expr_is_volatile(expr->args[i])) return true;
    return false;
}

bool expr_literal_str(const Expr *expr, Str *out) {
    if (expr->kind != EXPR_LITERAL || expr->type->kind != TYPE_STRING || column_is_null(&expr->value, 0)) return false;
    *out = *column_str(&expr->value);
    return true;
}

bool expr_literal_i64(const Expr *expr, int64_t *out) {
    if (expr->kind != EXPR_LITERAL || !type_is_integer(expr->type) || column_is_null(&expr->value, 0)) return false;
    *out = *column_i64(&expr->value);
    return true;
}

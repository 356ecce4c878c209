/* awaited.c: makes stand-ins for parameters, and gives them types. */
#include "function/awaited.h"

#include "function/call.h"

enum { GENERAL_SCALE = 18, GENERAL_FRACTION_DIGITS = 6 };

Expr *awaited_new(Arena *arena, const Type **type, Span position) {
    Expr *stand_in = expr_null(arena, *type ? *type : &type_null, position);
    stand_in->parameter = type;
    stand_in->awaited = true;
    return stand_in;
}

static const Type *most_general(Arena *arena, const Type *type) {
    switch (type->kind) {
    case TYPE_NULL:
    case TYPE_STRING: return &type_string;
    case TYPE_BYTES: return &type_bytes;
    case TYPE_DECIMAL: {
        int room = DECIMAL_MAX_PRECISION - (type->precision - type->scale);
        return type_decimal(arena, DECIMAL_MAX_PRECISION, MIN(MAX(type->scale, GENERAL_SCALE), room));
    }
    case TYPE_TIME:
    case TYPE_TIMESTAMP:
    case TYPE_TIMESTAMP_LTZ: return type_temporal(arena, type->kind, GENERAL_FRACTION_DIGITS);
    case TYPE_ARRAY: return type_array(arena, most_general(arena, type->fields[0].type));
    default: return type;
    }
}

const Type *awaited_choose(Arena *arena, const Type **type, const Type *wanted) {
    if (!*type) *type = most_general(arena, wanted);
    return *type;
}

Expr *awaited_settle(Arena *arena, Expr *expr, const Type *wanted) {
    bool written_row = expr->kind == EXPR_CALL && wanted->kind == TYPE_ROW && expr->arg_count == wanted->field_count &&
                       function_is_named(expr->function, STR("row"));
    for (size_t i = 0; written_row && i < expr->arg_count; i++)
        awaited_settle(arena, expr->args[i], wanted->fields[i].type);
    if (!awaited_is_untyped(expr)) return expr;
    if (wanted->kind != TYPE_NULL) awaited_choose(arena, expr->parameter, wanted);
    return awaited_new(arena, expr->parameter, expr->position);
}

bool awaited_constant(const Expr *expr, const Type *wanted) {
    if (awaited_is_untyped(expr) && !*expr->parameter) *expr->parameter = wanted;
    return expr->awaited;
}

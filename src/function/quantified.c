/* quantified.c: a comparison with ANY element of an array. The parser writes ALL in terms of it. */
#include "function/call.h"
#include "function/compare.h"
#include "function/rowwise.h"

static bool any_element(Row *row) {
    if (arg_is_null(row, 1)) return give_null(row);
    Range range = arg_range(row, 1);
    if (range.len && arg_is_null(row, 0)) return give_null(row);
    const Column *elements = row->args[1].children;
    bool unknown = false;
    for (size_t i = range.start; i < range.start + range.len; i++) {
        if (column_is_null(elements, i))
            unknown = true;
        else if (compare_values(&row->args[0], row->index, elements, i) & (Outcomes)row->call->function->variant)
            return give_bool(row, true);
    }
    return unknown ? give_null(row) : give_bool(row, false);
}
ROW_KERNEL(any_element)

/* IN searches a long list faster, reads its strings as the operand's type, and narrows a scan. */
static bool become_in(const ExprContext *context, Expr *call, Error *err) {
    const Column *array = &call->args[1]->value;
    Range range = *column_range(array);
    Expr **args = ARENA_RAW(context->arena, Expr *, range.len + 1);
    args[0] = call->args[0];
    Span position = call->args[1]->position;
    for (size_t i = 0; i < range.len; i++) {
        Column element = column_slice(context->arena, array->children, range.start + i, 1);
        args[i + 1] = column_is_null(&element, 0) ? expr_null(context->arena, &type_null, position)
                                                  : expr_literal(context->arena, element, position);
    }
    const Expr *in = expr_call(context, STR("in"), args, range.len + 1, call->position, err);
    if (in) *call = *in;
    return in != NULL;
}

static bool bind_any(const ExprContext *context, Expr *call, Error *err) {
    Expr *array = call->args[1];
    bool constant = array->kind == EXPR_LITERAL && column_valid(&array->value, 0);
    if (constant && column_range(&array->value)->len && call->function->variant == EQUAL)
        return become_in(context, call, err);
    /* An array that has no elements yet, or none at all, may be of strings that stand for any type. */
    const Type *element = array->type->fields[0].type;
    if (array->awaited || (array->kind == EXPR_LITERAL && (!constant || !column_range(&array->value)->len)))
        if (element->kind == TYPE_STRING && call->args[0]->type->kind != TYPE_NULL) return true;
    Expr pair = {.args = (Expr *[]){call->args[0], expr_column(context->arena, 0, element, array->position)},
                 .arg_count = 2};
    const Type *common = function_unify_args(context, &pair, 0, 1, err);
    call->args[0] = pair.args[0];
    return common && call_cast_arg(context, call, 1, type_array(context->arena, common), err);
}

#define ANY(spelling, outcomes)                                                                                        \
    .name = (spelling), .variant = (outcomes), .args = {ARG_ANY, ARG_ARRAY}, .takes_nulls = true,                      \
    .result = &type_boolean, .bind = bind_any, .kernel = any_element_kernel

const Function quantified_functions[] = {
    {ANY("= any", EQUAL), .usage = "a = ANY(array), a <> ALL(array)",
     .help = "Whether the comparison, which may be any of the six, holds for some element or for all. Failing that, "
             "NULL if a NULL leaves it open.",
     .example = {"2 = ANY(ARRAY[1, 2])", "TRUE"}},
    {ANY("<> any", UNEQUAL)},
    {ANY("< any", LESS)},
    {ANY("<= any", LESS | EQUAL)},
    {ANY("> any", GREATER)},
    {ANY(">= any", GREATER | EQUAL)},
    {0},
};

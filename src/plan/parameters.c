/* parameters.c: gives each AST_PARAMETER its slot, and turns it into a literal or a stand-in. */
#include "plan/parameters.h"

#include <inttypes.h>

#include "column/number_text.h"
#include "function/awaited.h"
#include "function/cast.h"

struct ParameterSlot {
    Arena *arena;
    const Type *type;    /* NULL until it is inferred */
    const Column *value; /* NULL in a trial */
};

struct ParameterTypes {
    Arena *arena;
    ParameterSlot *slots;
    size_t count;
};

static ParameterSlot *attach_slots(Arena *arena, Statement *statement, size_t count) {
    ParameterSlot *slots = ARENA_ARRAY(arena, ParameterSlot, count);
    for (size_t i = 0; i < count; i++) slots[i].arena = arena;
    for (size_t i = 0; i < statement->parameters.count; i++) {
        AstExpr *parameter = statement->parameters.items[i];
        parameter->slot = &slots[parameter->value - 1];
    }
    return slots;
}

void parameters_bind(Arena *arena, Statement *statement, const Column values[]) {
    ParameterSlot *slots = attach_slots(arena, statement, statement->parameter_count);
    for (size_t i = 0; i < statement->parameter_count; i++) {
        slots[i].type = values[i].type;
        slots[i].value = arena_copy(arena, &values[i], sizeof values[i]);
    }
}

static void expect(const AstExpr *ast, const Type *type) {
    if (ast && ast->slot && type->kind != TYPE_NULL) awaited_choose(ast->slot->arena, &ast->slot->type, type);
}

ParameterTypes *parameters_probe(Arena *arena, Statement *statement, const Type *const given[], size_t given_count) {
    size_t count = MAX(statement->parameter_count, given_count);
    ParameterTypes types = {arena, attach_slots(arena, statement, count), count};
    for (size_t i = 0; i < given_count; i++)
        if (given[i] && given[i]->kind != TYPE_NULL) types.slots[i].type = given[i];
    expect(statement->partition_number, &type_bigint);
    expect(statement->offset, &type_bigint);
    return arena_copy(arena, &types, sizeof types);
}

const Type **parameters_inferred(const ParameterTypes *types) {
    const Type **inferred = ARENA_ARRAY(types->arena, const Type *, types->count);
    for (size_t i = 0; i < types->count; i++) inferred[i] = types->slots[i].type ? types->slots[i].type : &type_string;
    return inferred;
}

void parameters_expect(const AstQuery *query, const Field *columns, size_t count) {
    for (size_t i = 0; i < query->operand_count; i++) parameters_expect(query->operands[i], columns, count);
    for (size_t i = 0; i < query->row_count; i++)
        for (size_t j = 0; j < MIN(count, query->rows[i].count); j++) expect(query->rows[i].items[j], columns[j].type);
    /* A star's width is not known yet, so the items after the last one are counted from the end. */
    const AstItems *items = &query->select.items;
    size_t most = MIN(count, items->count), first = 0;
    for (; first < most && items->items[first].expr->kind != AST_STAR; first++)
        expect(items->items[first].expr, columns[first].type);
    for (size_t back = 1; back <= most - first && items->items[items->count - back].expr->kind != AST_STAR; back++)
        expect(items->items[items->count - back].expr, columns[count - back].type);
}

const Column *ast_parameter_value(const AstExpr *ast) { return ast && ast->slot ? ast->slot->value : NULL; }

static bool refuse_unbound(const AstExpr *ast, Error *err) {
    error_at(err, ERR_UNSUPPORTED, ast->position, "parameter $%" PRId64 " has no value", ast->value);
    return error_hint(err, "Only a prepared statement that is sent to a server has parameters.");
}

Expr *parameter_expr(Arena *arena, const AstExpr *ast, Error *err) {
    ParameterSlot *slot = ast->slot;
    if (!slot) {
        refuse_unbound(ast, err);
        return NULL;
    }
    if (!slot->value) return awaited_new(arena, &slot->type, ast->position);
    Expr *literal = expr_literal(arena, *slot->value, ast->position);
    literal->parameter = &slot->type;
    return literal;
}

static bool read_bound_count(const ParameterSlot *slot, int64_t *out) {
    Column count;
    if (!type_is_number(slot->type) && slot->type->kind != TYPE_STRING) return false;
    if (!cast_column(slot->arena, zone_utc(), slot->value, &type_bigint, CAST_EXPLICIT, &count, &(Error){0}) ||
        column_is_null(&count, 0))
        return false;
    *out = *column_i64(&count);
    return *out >= 0;
}

bool ast_count(const AstExpr *ast, int64_t *out, Error *err) {
    if (!ast) return true;
    if (ast->kind == AST_NUMBER)
        return parse_i64(ast->text, out) == NUMBER_OK ||
               error_at(err, ERR_TYPE, ast->position, "%s is too many rows to count", excerpt(ast->text).text);
    if (!ast->slot) return refuse_unbound(ast, err);
    if (ast->slot->value)
        return read_bound_count(ast->slot, out) ||
               error_at(err, ERR_DATA, ast->position, "parameter $%" PRId64 " must be a whole number, 0 or more",
                        ast->value);
    expect(ast, &type_bigint);
    *out = 1;
    return true;
}

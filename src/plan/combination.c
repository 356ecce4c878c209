/* combination.c: UNION, INTERSECT and EXCEPT. The first query names the columns, and all widen their types. */
#include "plan/aggregate/aggregation.h"
#include "plan/parameters.h"
#include "plan/set_operation.h"

static bool widen(Arena *arena, Field *fields, size_t width, const PlanNode *input, const char *keyword, Span position,
                  Error *err) {
    if (node_width(input) != width)
        return error_at(err, ERR_TYPE, position, "this query gives %zu column%s, but the first of the %s gives %zu",
                        node_width(input), node_width(input) == 1 ? "" : "s", keyword, width);
    for (size_t i = 0; i < width; i++) {
        const Type *common = type_common(arena, fields[i].type, node_type(input, i));
        if (!common) {
            error_at(err, ERR_TYPE, position, "column \"%s\" of the %s is %s here, but %s before",
                     excerpt(fields[i].name).text, keyword, type_name(node_type(input, i)).text,
                     type_name(fields[i].type).text);
            return error_hint(err, "Columns are matched by position. CAST one of them.");
        }
        fields[i].type = common;
    }
    return true;
}

static PlanNode *cast_to(Planning *planning, PlanNode *input, const Field *fields, Error *err) {
    Projection cast = {.arena = planning->arena};
    bool changes = false;
    for (size_t i = 0; i < node_width(input); i++) {
        Expr *value = node_column(planning->arena, input, i);
        changes = changes || !type_equal(value->type, fields[i].type);
        value = expr_cast(&planning->context, value, fields[i].type, CAST_ASSIGN, input->position, err);
        if (!value) return NULL;
        projection_add(&cast, fields[i].name, value);
    }
    return changes ? node_project(input, &cast, input->position) : input;
}

static PlanNode *plan_set_operations(Arena *arena, const AstQuery *query, PlanNode *const inputs[], Error *err) {
    SetOperation operation = {query->kind == AST_QUERY_EXCEPT, query->all};
    PlanNode *node = inputs[0];
    for (size_t i = 1; i < query->operand_count; i++) {
        node = node_set_operation(arena, node, inputs[i], operation, query->position);
        if (!node_check_size(node, query->position, err)) return NULL;
    }
    return node;
}

PlanNode *plan_combination(Planning *planning, const AstQuery *query, Error *err) {
    const char *keyword = query->kind == AST_QUERY_UNION    ? "UNION"
                          : query->kind == AST_QUERY_EXCEPT ? "EXCEPT"
                                                            : "INTERSECT";
    Arena *arena = planning->arena;
    PlanNode **inputs = ARENA_ARRAY(arena, PlanNode *, query->operand_count);
    inputs[0] = plan_query(planning, query->operands[0], err);
    if (!inputs[0]) return NULL;
    size_t width = node_width(inputs[0]);
    Field *fields = arena_copy(arena, inputs[0]->row->fields, width * sizeof(Field));
    for (size_t i = 1; i < query->operand_count; i++) {
        parameters_expect(query->operands[i], fields, width);
        inputs[i] = plan_query(planning, query->operands[i], err);
        if (!inputs[i] || !widen(arena, fields, width, inputs[i], keyword, query->operands[i]->position, err))
            return NULL;
    }
    for (size_t i = 0; i < query->operand_count; i++) {
        inputs[i] = cast_to(planning, inputs[i], fields, err);
        if (!inputs[i]) return NULL;
    }
    if (query->kind != AST_QUERY_UNION) return plan_set_operations(arena, query, inputs, err);
    PlanNode *all = node_union(arena, inputs, query->operand_count, query->position);
    return query->all ? all : plan_distinct(&planning->context, all, query->position, err);
}

/* values.c: VALUES, whose columns take the type that all their rows have in common. */
#include "function/awaited.h"
#include "plan/planning.h"

static bool bind_cells(Planning *planning, const AstQuery *query, Expr ***cells, Error *err) {
    Binder binder = planning_binder(planning, &(Scope){0}, "VALUES");
    size_t width = query->rows[0].count, count = 0;
    for (size_t i = 0; i < query->row_count; i++) {
        const AstExprs *row = &query->rows[i];
        if (row->count != width)
            return error_at(err, ERR_TYPE, row->count ? row->items[0]->position : query->position,
                            "this row has %zu value%s, but the first has %zu", row->count, row->count == 1 ? "" : "s",
                            width);
        for (size_t j = 0; j < width; j++) {
            Expr *cell = bind_expr(&binder, row->items[j], err);
            if (!cell) return false;
            ARENA_PUSH(planning->arena, *cells, count, cell);
        }
    }
    return true;
}

static const Type *common_row(Arena *arena, const AstQuery *query, Expr *const cells[], Error *err) {
    size_t width = query->rows[0].count;
    Field *fields = ARENA_ARRAY(arena, Field, width);
    for (size_t j = 0; j < width; j++) {
        const Type *type = cells[j]->type;
        for (size_t i = 1; i < query->row_count; i++) {
            const Type *next = cells[i * width + j]->type, *common = type_common(arena, type, next);
            if (!common) {
                error_at(err, ERR_TYPE, query->rows[i].items[j]->position,
                         "this value is %s, but those above it are %s", type_name(next).text, type_name(type).text);
                return NULL;
            }
            type = common;
        }
        for (size_t i = 0; i < query->row_count && type->kind == TYPE_NULL; i++)
            if (awaited_is_untyped(cells[i * width + j])) type = &type_string;
        fields[j] = (Field){arena_printf(arena, "EXPR$%zu", j), type};
    }
    return type_row(arena, fields, width);
}

PlanNode *plan_values(Planning *planning, const AstQuery *query, const Type *target, Error *err) {
    size_t width = query->rows[0].count;
    if (!width) {
        error_at(err, ERR_TYPE, query->position, "a row of VALUES needs a value");
        return NULL;
    }
    Expr **cells = NULL;
    if (!bind_cells(planning, query, &cells, err)) return NULL;
    const Type *row = target ? target : common_row(planning->arena, query, cells, err);
    if (!row) return NULL;
    for (size_t i = 0; i < query->row_count * width; i++) {
        Field field = row->fields[i % width];
        cells[i] = expr_cast(&planning->context, cells[i], field.type, CAST_ASSIGN, cells[i]->position, err);
        if (cells[i]) continue;
        error_prefix(err, "column \"%s\": ", excerpt(field.name).text);
        return NULL;
    }
    return node_values(planning->arena, row, cells, query->row_count, query->position);
}

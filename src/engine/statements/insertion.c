/* insertion.c: remembers which parameter each cell is. */
#include "engine/statements/insertion.h"

#include "column/row.h"

struct Insertion {
    Loader *loader;
    Arena scratch;
    size_t row_count;
    size_t parameters[]; /* row by row, from 0 */
};

static bool is_all_parameters(const AstQuery *query) {
    if (query->kind != AST_QUERY_VALUES || query->cte_count || query->order.count || query->limit || query->offset)
        return false;
    for (size_t row = 0; row < query->row_count; row++)
        for (size_t i = 0; i < query->rows[row].count; i++)
            if (query->rows[row].items[i]->kind != AST_PARAMETER) return false;
    return true;
}

Insertion *insertion_match(Session *session, const Statement *statement) {
    const AstQuery *query = statement->query;
    if (statement->kind != STATEMENT_INSERT || statement->explain || statement->overwrite || statement->hints.count ||
        statement->partition.count || !is_all_parameters(query))
        return NULL;
    Loader *loader = loader_open(session, &statement->name, &statement->columns, &(Error){0});
    if (!loader) return NULL;
    size_t width = loader->row->field_count;
    Insertion *self = mem_alloc(sizeof *self + query->row_count * width * sizeof(size_t));
    *self = (Insertion){loader, .row_count = query->row_count};
    for (size_t i = 0; i < query->row_count * width; i++)
        self->parameters[i] = (size_t)query->rows[i / width].items[i % width]->value - 1;
    return self;
}

void insertion_free(Insertion *insertion) {
    if (!insertion) return;
    loader_close(insertion->loader);
    arena_free(&insertion->scratch);
    free(insertion);
}

static bool append_cast(const ExprContext *context, Column *column, Column value) {
    Error ignored;
    const Type *type = column->type;
    if (!type_equal(value.type, type)) {
        Expr *cast =
            expr_cast(context, expr_literal(context->arena, value, (Span){0}), type, CAST_ASSIGN, (Span){0}, &ignored);
        if (!cast || !expr_eval(cast, &(Eval){context->arena}, &(Batch){.len = 1}, &value, &ignored)) return false;
    }
    column_append_from(context->arena, column, &value, 0);
    return true;
}

Run *insertion_start(Session *session, Insertion *insertion, const Column parameters[]) {
    ExprContext context = {&insertion->scratch, session->settings.zone};
    const Type *row = insertion->loader->row;
    size_t width = row->field_count;
    Batch rows = {insertion->row_count, columns_empty(context.arena, row, insertion->row_count), width};
    bool ok = true;
    for (size_t i = 0; ok && i < rows.len * width; i++)
        ok = append_cast(&context, &rows.columns[i % width], parameters[insertion->parameters[i]]);
    ok = ok && loader_add(insertion->loader, &rows, &(Error){0});
    arena_reset(context.arena);
    Run *run = ok ? &reply_new(session, "INSERT", 0)->run : NULL;
    if (ok) run->summary.rows = rows.len;
    return run;
}

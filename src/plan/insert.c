/* insert.c: fits a query's columns to a table's, by position or by a list of names. */
#include "plan/metadata.h"
#include "plan/parameters.h"
#include "plan/planning.h"

/* Which stored column each of the query's columns goes to. */
typedef struct {
    const PlanTable *sink;
    size_t *usual; /* its columns as they were declared */
    size_t *columns;
    const Type *row; /* those columns, in the query's order */
    Expr **fixed;    /* for each stored column: the literal that PARTITION gives it, or NULL */
} Targets;

static bool refuse_target(const CatalogEntry *entry, AstName name, Arena *arena, Error *err) {
    for (size_t i = 0; i < entry->definition.column_count; i++)
        if (str_equal_nocase(entry->definition.columns[i].name.text, name.text))
            return error_at(err, ERR_TYPE, name.position, "cannot insert into the %s column \"%s\"",
                            entry->definition.columns[i].expr ? "computed" : "read-only metadata",
                            excerpt(name.text).text);
    Str owner = arena_printf(arena, "table \"%s\"", excerpt(entry->name).text);
    return error_no_column(err, name, entry->table->stored, owner.data);
}

static bool is_partition_key(const PlanTable *table, size_t column) {
    for (size_t i = 0; i < table->partition_key_count; i++)
        if (table->partition_keys[i] == column) return true;
    return false;
}

static Expr *bind_fixed_value(Planning *planning, const AstExpr *ast, Field field, Error *err) {
    Binder binder = planning_binder(planning, &(Scope){0}, "PARTITION");
    Expr *value = bind_expr(&binder, ast, err);
    if (value) value = expr_cast(&planning->context, value, field.type, CAST_ASSIGN, ast->position, err);
    if (!value || value->kind == EXPR_LITERAL || value->awaited) return value;
    error_at(err, ERR_TYPE, ast->position, "PARTITION needs a constant %s for \"%s\"", type_name(field.type).text,
             excerpt(field.name).text);
    return NULL;
}

static bool fix_partition(Planning *planning, const CatalogEntry *entry, const Statement *insert, Targets *out,
                          Error *err) {
    const Type *stored = out->sink->stored;
    NameIndex index = name_index_of_row(planning->arena, stored);
    out->fixed = ARENA_ARRAY(planning->arena, Expr *, stored->field_count);
    for (size_t i = 0; i < insert->partition.count; i++) {
        AstName name = insert->partition.items[i];
        NameMatch match = name_index_find(&index, name.text);
        if (match.fit == NAME_ABSENT) return refuse_target(entry, name, planning->arena, err);
        if (!is_partition_key(entry->table, match.number))
            return error_at(err, ERR_NAME, name.position, "table \"%s\" is not PARTITIONED BY \"%s\"",
                            excerpt(entry->name).text, excerpt(name.text).text);
        Expr **value = &out->fixed[match.number];
        if (*value)
            return error_at(err, ERR_NAME, name.position, "column \"%s\" is listed twice", excerpt(name.text).text);
        *value = bind_fixed_value(planning, insert->partition_values.items[i], stored->fields[match.number], err);
        if (!*value) return false;
    }
    return true;
}

/* A partition that is named in full is replaced even if the query gives no row. */
static const PlanTable *with_overwritten(Arena *arena, const PlanTable *sink, const Targets *targets) {
    Column *row = ARENA_ARRAY(arena, Column, sink->stored->field_count);
    for (size_t i = 0; i < sink->partition_key_count; i++) {
        const Expr *value = targets->fixed[sink->partition_keys[i]];
        if (!value) return sink;
        row[sink->partition_keys[i]] = value->value;
    }
    PlanTable *copy = arena_copy(arena, sink, sizeof *sink);
    copy->overwritten = row;
    return copy;
}

static bool find_targets(Arena *arena, const CatalogEntry *entry, const AstNames *names, Targets *out, Error *err) {
    const Type *stored = out->sink->stored;
    NameIndex index = name_index_of_row(arena, stored);
    bool *named = ARENA_ARRAY(arena, bool, stored->field_count);
    size_t unfixed = stored->field_count;
    for (size_t i = 0; i < stored->field_count; i++) unfixed -= named[i] = out->fixed[i] != NULL;
    size_t count = names->count ? names->count : unfixed;
    Field *fields = ARENA_ARRAY(arena, Field, count);
    out->columns = ARENA_ARRAY(arena, size_t, count);
    for (size_t i = 0, next = 0; i < count; i++) {
        while (!names->count && named[out->usual[next]]) next++;
        size_t column = out->usual[next];
        if (names->count) {
            AstName name = names->items[i];
            NameMatch match = name_index_find(&index, name.text);
            if (match.fit == NAME_ABSENT) return refuse_target(entry, name, arena, err);
            column = match.number;
            if (named[column])
                return error_at(err, ERR_NAME, name.position, "column \"%s\" is listed twice", excerpt(name.text).text);
        }
        named[column] = true;
        out->columns[i] = column;
        fields[i] = stored->fields[column];
    }
    for (size_t i = 0; i < stored->field_count; i++)
        if (!named[i] && out->sink->not_null[i])
            return error_at(err, ERR_TYPE, names->position, "column \"%s\" is NOT NULL, so it needs a value",
                            excerpt(stored->fields[i].name).text);
    out->row = type_row(arena, fields, count);
    return true;
}

/* A bare VALUES takes its types from the table, so that each of its strings may be a time or a number. */
static PlanNode *plan_rows(Planning *planning, const AstQuery *query, const Type *target, Error *err) {
    parameters_expect(query, target->fields, target->field_count);
    bool bare = query->kind == AST_QUERY_VALUES && !query->cte_count && !query->order.count && !query->limit &&
                !query->offset && !query->trigger.position.len;
    if (bare && query->rows[0].count == target->field_count) return plan_values(planning, query, target, err);
    return plan_query(planning, query, err);
}

static PlanNode *fit_columns(Planning *planning, PlanNode *rows, const PlanTable *sink, const Targets *targets,
                             Error *err) {
    Arena *arena = planning->arena;
    Projection fitted = {.arena = arena};
    for (size_t i = 0; i < sink->stored->field_count; i++) {
        Field field = sink->stored->fields[i];
        projection_add(&fitted, field.name,
                       targets->fixed[i] ? targets->fixed[i] : expr_null(arena, field.type, rows->position));
    }
    /* Casting a SELECT's own expressions lets a literal convert, and an error point at its item. */
    bool own = rows->kind == PLAN_PROJECT;
    for (size_t i = 0; i < node_width(rows); i++) {
        Expr *value = own ? rows->columns[i] : node_column(arena, rows, i);
        Field field = targets->row->fields[i];
        value = expr_cast(&planning->context, value, field.type, CAST_ASSIGN, value->position, err);
        if (!value) {
            error_prefix(err, "column \"%s\" of table \"%s\": ", excerpt(field.name).text, excerpt(sink->name).text);
            return NULL;
        }
        fitted.items[targets->columns[i]].value = value;
    }
    return node_project(own ? rows->inputs[0] : rows, &fitted, rows->position);
}

bool plan_insert(Planning *planning, const Statement *insert, Plan *plan, Error *err) {
    const CatalogEntry *entry = catalog_get(planning->catalog, &insert->name, true, err);
    if (!entry) return false;
    if (!entry->table)
        return error_at(err, ERR_TYPE, insert->name.position, "cannot insert into the view \"%s\"",
                        excerpt(entry->name).text);
    const PlanTable *table = table_with_hints(planning, entry->table, &insert->hints, err);
    Targets targets = {0};
    plan->sink = targets.sink =
        table ? metadata_make_sink(planning->arena, &entry->definition, table, &targets.usual, err) : NULL;
    if (!plan->sink || !fix_partition(planning, entry, insert, &targets, err) ||
        !find_targets(planning->arena, entry, &insert->columns, &targets, err))
        return false;
    if (insert->overwrite && plan->sink->home) {
        error_at(err, ERR_UNSUPPORTED, insert->name.position, "INSERT OVERWRITE is not supported on a topic");
        return error_hint(err, "Its records are never rewritten. Drop the table and make it again, or give it a key.");
    }
    if (insert->overwrite && insert->partition.count)
        plan->sink = with_overwritten(planning->arena, plan->sink, &targets);
    PlanNode *rows = plan_rows(planning, insert->query, targets.row, err);
    if (!rows) return false;
    if (node_width(rows) != targets.row->field_count) {
        error_at(err, ERR_TYPE, insert->query->position, "the query gives %zu column%s, but the INSERT takes %zu",
                 node_width(rows), node_width(rows) == 1 ? "" : "s", targets.row->field_count);
        return error_hint_columns(err, targets.row);
    }
    if (insert->overwrite && !rows->bounded)
        return error_at(err, ERR_TYPE, insert->name.position, "INSERT OVERWRITE needs input that ends");
    plan->overwrite = insert->overwrite;
    plan->root = fit_columns(planning, rows, plan->sink, &targets, err);
    return plan->root != NULL;
}

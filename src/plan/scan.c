/* scan.c: the reading of a declared table or a file: its hints, computed columns and watermark.
 * A statement reads each table once for each set of hints, however often it is named. */
#include "plan/changes/upsert.h"
#include "plan/metadata.h"
#include "plan/planning.h"
#include "plan/settings.h"

struct ScanMemo {
    const CatalogEntry *entry; /* NULL for a file */
    Str path;
    Settings options;
    PlanNode *node;
};

static bool read_hints(Arena *arena, const AstHints *hints, Settings *options, Error *err) {
    *options = (Settings){0};
    for (size_t i = 0; i < hints->count; i++) {
        AstName name = hints->items[i].name;
        if (!str_equal_nocase(name.text, STR("OPTIONS"))) {
            error_at(err, ERR_UNSUPPORTED, name.position, "the hint %s is not supported", excerpt(name.text).text);
            return error_hint(err, "A table takes only /*+ OPTIONS('key' = 'value') */.");
        }
        *options = settings_merge(arena, options, &hints->items[i].settings);
    }
    return true;
}

static PlanNode *recall(const Planning *planning, const ScanMemo *wanted) {
    for (size_t i = 0; i < planning->scan_count; i++) {
        const ScanMemo *memo = &planning->scans[i];
        if (memo->entry == wanted->entry && str_equal(memo->path, wanted->path) &&
            settings_equal(&memo->options, &wanted->options))
            return memo->node;
    }
    return NULL;
}

static PlanNode *remember(Planning *planning, ScanMemo memo, PlanNode *node) {
    memo.node = node;
    if (node) ARENA_PUSH(planning->arena, planning->scans, planning->scan_count, memo);
    return node;
}

const PlanTable *table_with_hints(Planning *planning, const PlanTable *table, const AstHints *hints, Error *err) {
    Settings options;
    if (!read_hints(planning->arena, hints, &options, err)) return NULL;
    if (!options.count) return table;
    PlanTable *hinted = arena_copy(planning->arena, table, sizeof *table);
    hinted->settings = settings_merge(planning->arena, &table->settings, &options);
    return planning->tables.check_table(planning->tables.context, hinted, err) ? hinted : NULL;
}

/* Claims the name of a computed column, to say why another cannot use it. */
static bool refuse_computed_name(void *context, const Binder *binder, const AstExpr *ast, UNUSED Expr **out,
                                 Error *err) {
    const AstTableDefinition *definition = context;
    if (ast->kind != AST_COLUMN || scope_has_column(binder->scope, ast->path.items[0].text)) return true;
    for (size_t i = 0; i < definition->column_count; i++)
        if (str_equal_nocase(definition->columns[i].name.text, ast->path.items[0].text)) {
            error_at(err, ERR_NAME, ast->position, "a computed column cannot use the computed column \"%s\"",
                     excerpt(definition->columns[i].name.text).text);
            return error_hint(err, "Repeat its expression, or compute this column in a view.");
        }
    return true;
}

static bool bind_columns(Planning *planning, AstTableDefinition definition, PlanSource *source, ColumnTrait *traits,
                         Error *err) {
    Arena *arena = planning->arena;
    Scope stored = {0};
    Expr **read;
    size_t next_stored = 0, next_metadata = source->read->field_count;
    if (!metadata_bind(planning, &definition, source, &read, err)) return false;
    scope_add(arena, &stored, (Str){0}, source->read, 0)->values = source->metadata_count ? read : NULL;
    Binder binder = planning_binder(planning, &stored, "a computed column");
    binder.claim = (Claim){refuse_computed_name, &definition};
    Field *fields = ARENA_ARRAY(arena, Field, definition.column_count);
    source->columns = ARENA_ARRAY(arena, Expr *, definition.column_count);
    for (size_t i = 0; i < definition.column_count; i++) {
        const AstColumn *column = &definition.columns[i];
        Expr *value = column->expr ? bind_expr(&binder, column->expr, err)
                                   : read[column->kind == AST_COLUMN_METADATA ? next_metadata++ : next_stored++];
        if (!value) return false;
        if (expr_is_clock(value)) traits[i].role = ROLE_PROCESSING_TIME;
        source->columns[i] = value;
        fields[i] = (Field){column->name.text, value->type, column->unlisted};
    }
    source->row = type_row(arena, fields, definition.column_count);
    return true;
}

/* A window closes when the watermark is within a millisecond of its end. Where times are finer than that, as
 * arrivals are, the watermark is held back so that the rows of that last millisecond are not late. */
static Expr *allow_for_microseconds(Planning *planning, Expr *watermark, Error *err) {
    Expr *args[] = {watermark, expr_i64(planning->arena, &type_interval, MICROS_PER_MILLI - 1, watermark->position)};
    return expr_call(&planning->context, STR("-"), args, COUNT_OF(args), watermark->position, err);
}

static bool bind_watermark(Planning *planning, const AstTableDefinition *definition, PlanSource *source,
                           ColumnTrait *traits, Error *err) {
    AstName name = definition->watermark_column;
    ptrdiff_t column = type_find_field(source->row, name.text);
    if (column < 0) return error_no_column(err, name, source->row, "the table");
    const Type *type = source->row->fields[column].type;
    if (!type_is_timestamp(type)) {
        error_at(err, ERR_TYPE, name.position,
                 "a WATERMARK needs a TIMESTAMP or TIMESTAMP_LTZ column, and \"%s\" is %s", excerpt(name.text).text,
                 type_name(type).text);
        return error_hint(err, "Compute one, as in event_time AS %s(%s%s).",
                          type_is_number(type) ? "TO_TIMESTAMP_LTZ" : "TO_TIMESTAMP", excerpt(name.text).text,
                          type_is_number(type) ? ", 3" : "");
    }
    if (traits[column].role == ROLE_PROCESSING_TIME)
        return error_at(err, ERR_TYPE, name.position, "a PROCTIME() column cannot have a WATERMARK");
    traits[column].role = ROLE_EVENT_TIME;
    source->event_time = source->columns[column];
    source->idle_timeout = planning->settings->idle_timeout;

    Scope scope = {0};
    scope_add(planning->arena, &scope, (Str){0}, source->row, 0)->values = source->columns;
    Binder binder = planning_binder(planning, &scope, "a WATERMARK");
    Expr *watermark = bind_expr(&binder, definition->watermark, err);
    if (!watermark) return false;
    Span position = definition->watermark->position;
    if (!type_is_timestamp(watermark->type))
        return error_at(err, ERR_TYPE, position, "a WATERMARK must be a timestamp, not %s",
                        type_name(watermark->type).text);
    if (watermark->type->kind != type->kind)
        watermark = expr_cast(&planning->context, watermark, type, CAST_EXPLICIT, position, err);
    if (watermark && (type->precision > 3 || metadata_time_is_arrival(source)))
        watermark = allow_for_microseconds(planning, watermark, err);
    source->watermark = watermark;
    return watermark != NULL;
}

/* A view's rows bring their watermarks along, so the expression only says that there is one. */
static void adopt_view_time(Planning *planning, PlanSource *source, ColumnTrait *traits) {
    for (size_t i = 0; i < source->row->field_count; i++) {
        traits[i] = source->table->view->traits[i];
        if (trait_follows_watermark(traits[i])) source->watermark = source->event_time = source->columns[i];
    }
    source->idle_timeout = planning->settings->idle_timeout;
}

static bool check_readable(const PlanTable *table, Span position, Error *err) {
    if (table->key_count || table->changelog != CHANGELOG_UPSERT) return true;
    error_at(err, ERR_TYPE, position, "table \"%s\" holds upserts, so reading it needs a PRIMARY KEY",
             excerpt(table->name).text);
    return error_hint(err, "Declare the key that it was written with.");
}

/* A table that says it only appends, or that holds deltas, has no row that replaces another. */
static PlanNode *apply_primary_key(Arena *arena, PlanNode *scan) {
    const PlanTable *table = scan->source->table;
    bool only_adds = !table->updates && (table->changelog == CHANGELOG_APPEND || table->changelog == CHANGELOG_DELTA);
    if (!table->key_count || only_adds) return scan;
    NameIndex columns = name_index_of_row(arena, scan->row);
    size_t *keys = ARENA_ARRAY(arena, size_t, table->key_count);
    for (size_t i = 0; i < table->key_count; i++)
        keys[i] = name_index_find(&columns, table->stored->fields[table->key[i]].name).number;
    return node_upsert(arena, scan, keys, table->key_count);
}

PlanNode *plan_table_scan(Planning *planning, const CatalogEntry *entry, const AstHints *hints, Span position,
                          Error *err) {
    Arena *arena = planning->arena;
    ScanMemo memo = {.entry = entry};
    if (!read_hints(arena, hints, &memo.options, err)) return NULL;
    PlanNode *known = recall(planning, &memo);
    if (known) return known;

    const AstTableDefinition *definition = &entry->definition;
    PlanSource *source = ARENA_NEW(arena, PlanSource);
    *source = (PlanSource){.table = table_with_hints(planning, entry->table, hints, err), .read = entry->table->stored};
    ColumnTrait *traits = ARENA_ARRAY(arena, ColumnTrait, definition->column_count);
    if (!source->table || !check_readable(source->table, position, err) ||
        !bind_columns(planning, *definition, source, traits, err))
        return NULL;
    if (definition->watermark && !bind_watermark(planning, definition, source, traits, err)) return NULL;
    if (source->table->view) adopt_view_time(planning, source, traits);
    return remember(planning, memo, apply_primary_key(arena, node_scan(arena, source, traits, position)));
}

PlanNode *plan_file_scan(Planning *planning, AstName path, const AstHints *hints, Error *err) {
    Arena *arena = planning->arena;
    ScanMemo memo = {.path = path.text};
    if (!read_hints(arena, hints, &memo.options, err)) return NULL;
    PlanNode *known = recall(planning, &memo);
    if (known) return known;

    PlanTable *table = ARENA_NEW(arena, PlanTable);
    *table =
        (PlanTable){.name = path.text, .position = path.position, .inferred = true, .changelog = CHANGELOG_DEFAULT};
    table->settings = settings_merge(arena, &(Settings){.position = path.position}, &memo.options);
    if (!planning->tables.infer_table(planning->tables.context, path.text, table, err)) return NULL;

    if (!check_readable(table, path.position, err)) return NULL;
    const Type *row = table->stored;
    PlanSource *source = ARENA_NEW(arena, PlanSource);
    *source =
        (PlanSource){.table = table, .read = row, .row = row, .columns = ARENA_ARRAY(arena, Expr *, row->field_count)};
    for (size_t i = 0; i < row->field_count; i++)
        source->columns[i] = expr_column(arena, i, row->fields[i].type, path.position);
    return remember(planning, memo, node_scan(arena, source, NULL, path.position));
}

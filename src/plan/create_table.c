/* create_table.c: checks a CREATE TABLE and makes its catalog entry. */
#include "plan/planning.h"

/* For CREATE TABLE … AS. */
static bool define_by_query(Arena *arena, AstTableDefinition *definition, const Type *row, Span position, Error *err) {
    if (definition->column_count || definition->like.count)
        return error_unsupported(err, position, "CREATE TABLE … AS with columns of its own");
    for (size_t i = 0; i < row->field_count; i++) {
        Field field = row->fields[i];
        if (field.type->kind == TYPE_NULL) {
            error_at(err, ERR_TYPE, position, "column \"%s\" has no type", excerpt(field.name).text);
            return error_hint(err, "Give it one, as in CAST(NULL AS STRING).");
        }
        ARENA_PUSH(arena, definition->columns, definition->column_count,
                   (AstColumn){.name = {field.name, position}, .type = field.type});
    }
    return true;
}

static bool set_stored_columns(Arena *arena, const AstTableDefinition *definition, PlanTable *table, Error *err) {
    NameIndex names = {.arena = arena};
    Field *fields = ARENA_ARRAY(arena, Field, definition->column_count);
    bool *not_null = ARENA_ARRAY(arena, bool, definition->column_count);
    size_t count = 0;
    for (size_t i = 0; i < definition->column_count; i++) {
        const AstColumn *column = &definition->columns[i];
        if (name_index_find(&names, column->name.text).fit == NAME_EXACT)
            return error_at(err, ERR_NAME, column->name.position, "column \"%s\" is declared twice",
                            excerpt(column->name.text).text);
        name_index_add(&names, column->name.text);
        if (column->kind != AST_COLUMN_PHYSICAL) continue;
        fields[count] = (Field){column->name.text, column->type};
        not_null[count++] = column->not_null;
    }
    if (!count) {
        error_at(err, ERR_TYPE, table->position, "table \"%s\" has no stored column", excerpt(table->name).text);
        return error_hint(err, "List its columns, or have them inferred with SELECT … FROM 'file'.");
    }
    table->stored = type_row(arena, fields, count);
    table->not_null = not_null;
    return true;
}

static bool refuse_key_column(const AstTableDefinition *definition, const PlanTable *table, AstName name,
                              const char *clause, Error *err) {
    for (size_t i = 0; i < definition->column_count; i++)
        if (str_equal_nocase(definition->columns[i].name.text, name.text))
            return error_at(err, ERR_TYPE, name.position, "%s needs stored columns, and \"%s\" is not one", clause,
                            excerpt(name.text).text);
    return error_no_column(err, name, table->stored, "the table");
}

static const size_t *find_columns(Arena *arena, const AstTableDefinition *definition, const PlanTable *table,
                                  const AstNames *names, const char *clause, Error *err) {
    size_t *columns = ARENA_ARRAY(arena, size_t, names->count);
    NameIndex index = name_index_of_row(arena, table->stored);
    bool *listed = ARENA_ARRAY(arena, bool, table->stored->field_count);
    for (size_t i = 0; i < names->count; i++) {
        AstName name = names->items[i];
        NameMatch match = name_index_find(&index, name.text);
        if (match.fit == NAME_ABSENT) {
            refuse_key_column(definition, table, name, clause, err);
            return NULL;
        }
        if (listed[match.number]) {
            error_at(err, ERR_NAME, name.position, "column \"%s\" is listed twice", excerpt(name.text).text);
            return NULL;
        }
        listed[match.number] = true;
        columns[i] = match.number;
    }
    return columns;
}

/* The primary key's columns become NOT NULL, as in Flink. */
static bool set_keys(Arena *arena, const AstTableDefinition *definition, PlanTable *table, Error *err) {
    table->key = find_columns(arena, definition, table, &definition->primary_key, "a PRIMARY KEY", err);
    if (!table->key) return false;
    table->key_count = definition->primary_key.count;
    bool *not_null = arena_copy(arena, table->not_null, table->stored->field_count);
    for (size_t i = 0; i < table->key_count; i++) not_null[table->key[i]] = true;
    table->not_null = not_null;
    table->partition_keys = find_columns(arena, definition, table, &definition->partitioned_by, "PARTITIONED BY", err);
    table->partition_key_count = definition->partitioned_by.count;
    return table->partition_keys != NULL;
}

CatalogEntry *plan_table_entry(Planning *planning, const Statement *create, AstName name, const Type *row, Error *err) {
    Arena *arena = planning->arena;
    PlanTable *table = ARENA_NEW(arena, PlanTable);
    *table = (PlanTable){
        .name = name.text, .position = name.position, .settings = create->settings, .changelog = CHANGELOG_DEFAULT};
    CatalogEntry *entry = ARENA_NEW(arena, CatalogEntry);
    *entry = (CatalogEntry){.name = name.text, .table = table, .definition = create->table};
    AstTableDefinition *definition = &entry->definition;

    if (row && !define_by_query(arena, definition, row, name.position, err)) return NULL;
    if (definition->like.count && !table_inherit(planning, definition, &table->settings, err)) return NULL;
    if (!set_stored_columns(arena, definition, table, err) || !set_keys(arena, definition, table, err)) return NULL;
    /* Planning a scan finds the mistakes in computed columns and the watermark now, before any query. */
    if (!planning->is_recalled && !plan_table_scan(planning, entry, &(AstHints){0}, name.position, err)) return NULL;
    return planning->tables.check_table(planning->tables.context, table, err) ? entry : NULL;
}

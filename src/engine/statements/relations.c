/* relations.c: a table's or a view's columns are found by planning a SELECT * of it, as its owner would. */
#include "engine/statements/relations.h"

#include "column/type_bytes.h"
#include "engine/statements/system_tables.h"
#include "sql/write_table.h"

static void add_columns(Arena *arena, RelationInfo *info, const Type *row) {
    row = type_copy(arena, row);
    info->column_count = row->field_count;
    info->columns = ARENA_ARRAY(arena, ColumnInfo, row->field_count);
    for (size_t i = 0; i < row->field_count; i++)
        info->columns[i] = (ColumnInfo){.name = row->fields[i].name, .type = row->fields[i].type};
}

static void add_declarations(Arena *arena, RelationInfo *info, const CatalogEntry *entry) {
    const PlanTable *table = entry->table;
    size_t *key = ARENA_RAW(arena, size_t, table->key_count), stored = 0;
    for (size_t i = 0; i < info->column_count; i++) {
        const AstColumn *declared = &entry->definition.columns[i];
        ColumnInfo *column = &info->columns[i];
        column->comment = arena_str(arena, declared->comment);
        if (declared->kind == AST_COLUMN_COMPUTED) column->computed = arena_str(arena, declared->expr_sql);
        if (declared->kind == AST_COLUMN_METADATA)
            column->computed = arena_printf(arena, "METADATA FROM '%.*s'", STR_ARG(declared->metadata_key.text));
        if (declared->kind != AST_COLUMN_PHYSICAL) continue;
        for (size_t k = 0; k < table->key_count; k++)
            if (table->key[k] == stored) key[k] = i;
        column->not_null = table->not_null[stored++];
    }
    info->key = key;
    info->key_count = table->key_count;
}

static void plan_columns(Database *database, Arena *arena, const Definition *definition, RelationInfo *info) {
    Error ignored;
    Binding *binding = binding_new(database, &(Settings){0});
    binding->who = &(Principal){LOGIN_OPERATOR};
    binding->only_describes = true;
    Buf sql = {.arena = arena};
    buf_puts(&sql, info->system ? "CREATE VIEW v AS SELECT * FROM weir." : "CREATE VIEW v AS SELECT * FROM ");
    sql_write_name(info->name, &sql);
    const Type *row = binding_parse(binding, buf_str(&sql), &ignored)
                          ? planner_view_row(binding->planner, binding->statement, &ignored)
                          : NULL;
    if (row) add_columns(arena, info, row);
    if (row && definition->kind == OBJECT_TABLE)
        add_declarations(arena, info, binding_refer_to(binding, definition, &ignored)->entry);
    binding_free(binding);
}

static Str query_of(Database *database, Arena *arena, const Definition *view) {
    Binding *binding = binding_new(database, &(Settings){0});
    Span span = binding_parse(binding, view->sql, &(Error){0}) ? binding->statement->query->position : (Span){0};
    binding_free(binding);
    return sql_without_secrets(arena, str_slice(view->sql, span.start, span.start + span.len));
}

static RelationInfo outline(Arena *arena, const Definition *definition) {
    bool is_own = definition->id < FIRST_USER_ID;
    return (RelationInfo){definition->kind == OBJECT_TABLE  ? RELATION_TABLE
                          : definition->kind == OBJECT_VIEW ? RELATION_VIEW
                                                            : RELATION_MATERIALIZED_VIEW,
                          definition->id,
                          is_own,
                          arena_str(arena, str_from(definition->name, is_own ? STR("weir.").len : 0)),
                          definition->owner.len ? arena_str(arena, definition->owner) : STR("weir"),
                          arena_str(arena, definition->comment)};
}

RelationInfo relation_describe(Database *database, Arena *arena, const Object *object) {
    const Definition *definition = &object->definition;
    RelationInfo info = outline(arena, definition);
    if (definition->kind != OBJECT_TABLE) info.query = query_of(database, arena, definition);
    if (object->shape) {
        const RowShape *rows = &object->shape->rows;
        add_columns(arena, &info, rows->row);
        info.key = arena_copy(arena, rows->key, rows->key_count * sizeof(size_t));
        info.key_count = rows->key_count;
    } else {
        plan_columns(database, arena, definition, &info);
    }
    for (size_t i = 0; i < info.column_count; i++) {
        const Setting *comment = settings_find(&definition->column_comments, info.columns[i].name.data);
        if (comment) info.columns[i].comment = arena_str(arena, comment->value);
    }
    return info;
}

static int compare_names(const void *a, const void *b) {
    const RelationInfo *x = a, *y = b;
    int order = str_compare(x->name, y->name);
    return order ? order : x->system - y->system;
}

RelationInfos relations_list(Database *database, const Principal *who, Arena *arena, bool with_columns) {
    RelationInfos all = {0};
    const Directory *directories[] = {&database->directory, &database->own};
    for (size_t i = 0; i < COUNT_OF(directories); i++) {
        EACH_OBJECT(object, directories[i]) {
            const Definition *definition = &object->definition;
            if (kind_is_named_in(definition->kind, NAMES_OF_RELATIONS) && principal_sees(database, who, definition))
                ARENA_PUSH(arena, all.items, all.count,
                           with_columns ? relation_describe(database, arena, object) : outline(arena, definition));
        }
    }
    for (size_t i = 0; system_table_name(i).len; i++) {
        RelationInfo info = {RELATION_TABLE, LIST_COUNT + 1 + i,
                             true,           str_from(system_table_name(i), STR("weir.").len),
                             STR("weir"),    system_table_comment(i)};
        add_columns(arena, &info, system_table_row(arena, i));
        ARENA_PUSH(arena, all.items, all.count, info);
    }
    qsort(all.items, all.count, sizeof(RelationInfo), compare_names);
    return all;
}

RelationInfos session_relations(Session *session, Arena *arena) {
    Database *database = session->database;
    RelationInfos *all = &database->described.all;
    if (!all->count || database->described.edition != database->directory.edition) {
        arena_free(&database->described.arena);
        *all = relations_list(database, &(Principal){LOGIN_OPERATOR}, &database->described.arena, true);
        database->described.edition = database->directory.edition;
    }
    RelationInfos seen = relations_list(database, &session->who, arena, false);
    for (RelationInfo *info = seen.items; info < seen.items + seen.count; info++)
        *info = *(RelationInfo *)bsearch(info, all->items, all->count, sizeof *info, compare_names);
    return seen;
}

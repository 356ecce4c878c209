/* table_like.c: CREATE TABLE … LIKE. Unless told otherwise, it includes everything and overwrites options. */
#include "plan/planning.h"
#include "plan/settings.h"

/* What is said of one part goes before what is said of ALL. */
static AstLikeMode mode_of(const AstTableDefinition *definition, AstLikePart part) {
    AstLikeMode mode = part == AST_LIKE_OPTIONS ? AST_OVERWRITING : AST_INCLUDING;
    for (size_t i = 0; i < definition->like_option_count; i++) {
        AstLikeOption option = definition->like_options[i];
        if (option.part == part) return option.mode;
        if (option.part == AST_LIKE_ALL) mode = option.mode;
    }
    return mode;
}

/* Stored columns are always inherited, and never replaced. */
static AstLikeMode mode_of_column(const AstTableDefinition *definition, const AstColumn *column) {
    if (column->kind == AST_COLUMN_PHYSICAL) return AST_INCLUDING;
    return mode_of(definition, column->kind == AST_COLUMN_COMPUTED ? AST_LIKE_GENERATED : AST_LIKE_METADATA);
}

static void inherit_columns(Arena *arena, AstTableDefinition *definition, const AstTableDefinition *base) {
    NameIndex inherited = {.arena = arena};
    AstColumn *columns = ARENA_ARRAY(arena, AstColumn, base->column_count + definition->column_count);
    size_t count = 0;
    for (size_t i = 0; i < base->column_count; i++) {
        if (mode_of_column(definition, &base->columns[i]) == AST_EXCLUDING) continue;
        name_index_add(&inherited, base->columns[i].name.text);
        columns[count++] = base->columns[i];
    }
    for (size_t i = 0; i < definition->column_count; i++) {
        AstColumn column = definition->columns[i];
        NameMatch match = name_index_find(&inherited, column.name.text);
        bool overwrites = mode_of_column(definition, &column) == AST_OVERWRITING && match.fit == NAME_EXACT &&
                          columns[match.number].kind == column.kind;
        columns[overwrites ? match.number : count++] = column;
    }
    definition->columns = columns;
    definition->column_count = count;
}

static bool inherit_watermark(AstTableDefinition *definition, const CatalogEntry *base, Error *err) {
    AstLikeMode mode = mode_of(definition, AST_LIKE_WATERMARKS);
    if (!base->definition.watermark || mode == AST_EXCLUDING) return true;
    if (!definition->watermark) {
        definition->watermark = base->definition.watermark;
        definition->watermark_sql = base->definition.watermark_sql;
        definition->watermark_column = base->definition.watermark_column;
        return true;
    }
    if (mode == AST_OVERWRITING) return true;
    error_at(err, ERR_NAME, definition->watermark_column.position, "table \"%s\" already has a WATERMARK",
             excerpt(base->name).text);
    return error_hint(err, "Replace it with LIKE %s (OVERWRITING WATERMARKS).", excerpt(base->name).text);
}

static bool inherit_key(AstTableDefinition *definition, const CatalogEntry *base, Error *err) {
    if (!base->definition.primary_key.count || mode_of(definition, AST_LIKE_CONSTRAINTS) == AST_EXCLUDING) return true;
    if (!definition->primary_key.count) {
        definition->primary_key = base->definition.primary_key;
        return true;
    }
    error_at(err, ERR_NAME, definition->primary_key.position, "table \"%s\" already has a PRIMARY KEY",
             excerpt(base->name).text);
    return error_hint(err, "Replace it with LIKE %s (EXCLUDING CONSTRAINTS).", excerpt(base->name).text);
}

static bool inherit_partitions(AstTableDefinition *definition, const CatalogEntry *base, Error *err) {
    if (!base->definition.partitioned_by.count || mode_of(definition, AST_LIKE_PARTITIONS) == AST_EXCLUDING)
        return true;
    if (!definition->partitioned_by.count) {
        definition->partitioned_by = base->definition.partitioned_by;
        return true;
    }
    error_at(err, ERR_NAME, definition->partitioned_by.position, "table \"%s\" is already PARTITIONED BY",
             excerpt(base->name).text);
    return error_hint(err, "Replace that with LIKE %s (EXCLUDING PARTITIONS).", excerpt(base->name).text);
}

static bool inherit_options(Arena *arena, AstLikeMode mode, Settings *settings, const CatalogEntry *base, Error *err) {
    if (mode == AST_EXCLUDING) return true;
    const Settings *inherited = &base->table->settings;
    for (size_t i = 0; mode == AST_INCLUDING && i < inherited->count; i++) {
        const Setting *own = settings_find(settings, arena_str(arena, inherited->items[i].key).data);
        if (!own) continue;
        error_at(err, ERR_NAME, own->key_position, "table \"%s\" already has the option \"%s\"",
                 excerpt(base->name).text, excerpt(own->key).text);
        return error_hint(err, "Replace it with LIKE %s (OVERWRITING OPTIONS).", excerpt(base->name).text);
    }
    *settings = settings_merge(arena, inherited, settings);
    return true;
}

bool table_inherit(Planning *planning, AstTableDefinition *definition, Settings *settings, Error *err) {
    const CatalogEntry *base = catalog_get(planning->catalog, &definition->like, false, err);
    if (!base) return false;
    if (!base->table)
        return error_at(err, ERR_TYPE, definition->like.position, "LIKE needs a table, and \"%s\" is a view",
                        excerpt(base->name).text);
    inherit_columns(planning->arena, definition, &base->definition);
    return inherit_watermark(definition, base, err) && inherit_key(definition, base, err) &&
           inherit_partitions(definition, base, err) &&
           inherit_options(planning->arena, mode_of(definition, AST_LIKE_OPTIONS), settings, base, err);
}

/* metadata.c: the keys that METADATA FROM takes. */
#include "plan/metadata.h"

typedef struct {
    const char *name;
    MetadataKind kind;
    const Type *type;
} MetadataKey;

static const MetadataKey keys[] = {
    {"partition", METADATA_PARTITION, &type_int},       {"offset", METADATA_OFFSET, &type_bigint},
    {"arrival", METADATA_ARRIVAL, &type_timestamp_ltz}, {"timestamp", METADATA_TIMESTAMP, &type_timestamp_ltz},
    {"file.path", METADATA_FILE_PATH, &type_string},    {"file.name", METADATA_FILE_NAME, &type_string},
};

static const MetadataKey *find_key(AstName name, Error *err) {
    for (size_t i = 0; i < COUNT_OF(keys); i++)
        if (str_equal_nocase(name.text, str_of(keys[i].name))) return &keys[i];
    error_at(err, ERR_UNSUPPORTED, name.position, "the metadata '%s' is not supported", excerpt(name.text).text);
    Buf names = {0};
    for (size_t i = 0; i < COUNT_OF(keys); i++) buf_printf(&names, "%s'%s'", i ? ", " : "", keys[i].name);
    error_hint(err, "METADATA FROM takes %s.", buf_cstr(&names));
    buf_free(&names);
    return NULL;
}

bool metadata_bind(Planning *planning, const AstTableDefinition *definition, PlanSource *source, Expr ***values,
                   Error *err) {
    Arena *arena = planning->arena;
    size_t width = source->read->field_count;
    Field *fields = ARENA_ARRAY(arena, Field, definition->column_count);
    MetadataKind *kinds = ARENA_ARRAY(arena, MetadataKind, definition->column_count);
    *values = ARENA_ARRAY(arena, Expr *, definition->column_count);
    for (size_t i = 0; i < width; i++) fields[i] = source->read->fields[i];
    for (size_t i = 0, next_stored = 0; i < definition->column_count; i++) {
        const AstColumn *column = &definition->columns[i];
        Span position = column->name.position;
        if (column->kind == AST_COLUMN_PHYSICAL) {
            (*values)[next_stored] = expr_column(arena, next_stored, column->type, position);
            next_stored++;
        }
        if (column->kind != AST_COLUMN_METADATA) continue;
        const MetadataKey *key = find_key(column->metadata_key, err);
        if (!key) return false;
        kinds[source->metadata_count++] = key->kind;
        fields[width] = (Field){column->name.text, key->type};
        Expr *value = expr_column(arena, width, key->type, position);
        value = expr_cast(&planning->context, value, column->type, CAST_EXPLICIT, position, err);
        if (!value) return error_prefix(err, "the metadata '%s': ", key->name);
        (*values)[width++] = value;
    }
    source->metadata = kinds;
    source->read = type_row(arena, fields, width);
    return true;
}

static bool declares(const AstTableDefinition *definition, Str name) {
    for (size_t i = 0; i < definition->column_count; i++)
        if (str_equal_nocase(definition->columns[i].name.text, name)) return true;
    return false;
}

void metadata_offer_place(Arena *arena, AstTableDefinition *definition, Str sql) {
    for (size_t i = METADATA_PARTITION; i <= METADATA_OFFSET; i++) {
        Str name = arena_printf(arena, "_%s", keys[i].name);
        if (declares(definition, name) || !str_matches_nocase(arena_printf(arena, "*%s*", name.data), sql)) continue;
        AstColumn *columns = ARENA_RAW(arena, AstColumn, definition->column_count + 1);
        definition->columns = memcpy(columns, definition->columns, definition->column_count * sizeof(AstColumn));
        columns[definition->column_count++] = (AstColumn){
            AST_COLUMN_METADATA, {name}, keys[i].type, .unlisted = true, .metadata_key = {str_of(keys[i].name)}};
    }
}

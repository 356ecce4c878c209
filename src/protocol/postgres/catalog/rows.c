/* rows.c: finds a table of the catalog, and makes its rows. */
#include "protocol/postgres/catalog/rows.h"

#include <stdlib.h>

const CatalogTable *catalog_table_find(Str schema, Str name) {
    const CatalogTable *table = NULL;
    if (!schema.len || str_equal_nocase(schema, STR("pg_catalog"))) table = pg_catalog_tables;
    if (str_equal_nocase(schema, STR("information_schema"))) table = information_schema_tables;
    for (; table && table->name; table++)
        if (str_equal_nocase(name, str_of(table->name))) return table;
    return NULL;
}

Str key_name(Arena *arena, const RelationInfo *relation) {
    return arena_printf(arena, "%.*s_pkey", STR_ARG(relation->name));
}

static void append(Arena *arena, Column *column, CatalogValue value) {
    if (!value.is_set) {
        column_append_null(arena, column);
    } else if (value.keyed) {
        size_t start = column->children->len;
        for (size_t i = 0; i < value.keyed->key_count; i++)
            append(arena, column->children, as_number((int64_t)value.keyed->key[i] + 1));
        column_append_list(arena, column, start);
    } else if (column->type->kind == TYPE_STRING) {
        *(Str *)column_append(arena, column) = arena_str(arena, value.text);
    } else if (column->type->kind == TYPE_BOOLEAN) {
        *(uint8_t *)column_append(arena, column) = value.number != 0;
    } else {
        assert(type_is_integer(column->type));
        *(int64_t *)column_append(arena, column) = value.number;
    }
}

static CatalogValue constant(Str text) {
    if (str_equal(text, STR("NULL"))) return (CatalogValue){0};
    return (CatalogValue){true, strtoll(text.data, NULL, 10), text};
}

void rows_add(Rows *rows, const CatalogValue values[], size_t count) {
    for (size_t i = 0; i < rows->batch.column_count; i++) {
        bool varies = !rows->constants[i].data;
        assert(count >= varies);
        count -= varies;
        append(rows->arena, &rows->batch.columns[i], varies ? *values++ : constant(rows->constants[i]));
    }
    assert(!count);
    rows->batch.len++;
}

static const Type *type_of(Arena *arena, Str letter) {
    switch (letter.len ? letter.data[0] : '\0') {
    case 'b': return &type_boolean;
    case 's': return &type_smallint;
    case 'i': return &type_int;
    case 'o': return &type_bigint;
    case 'k': return type_array(arena, &type_smallint);
    case 'a': return type_array(arena, &type_string);
    default: return &type_string;
    }
}

/* Cuts `text` short at `mark` and returns what followed; .data is NULL if it has none. */
static Str cut_at(Str *text, char mark) {
    const char *found = memchr(text->data, mark, text->len);
    if (!found) return (Str){0};
    Str after = str_from(*text, (size_t)(found + 1 - text->data));
    text->len = (size_t)(found - text->data);
    return after;
}

bool pg_catalog_table(const PgAsker *asker, Arena *arena, Str schema, Str name, Listing *out) {
    const CatalogTable *table = catalog_table_find(schema, name);
    if (!table) return false;
    size_t count = 1;
    for (const char *c = table->columns; *c; c++) count += *c == ' ';
    Field *fields = ARENA_ARRAY(arena, Field, count);
    Column *columns = ARENA_ARRAY(arena, Column, count);
    Str *constants = ARENA_ARRAY(arena, Str, count), rest = str_of(table->columns);
    for (size_t i = 0; i < count; i++) {
        str_next_part(&rest, ' ', &fields[i].name);
        constants[i] = cut_at(&fields[i].name, '=');
        fields[i].type = type_of(arena, cut_at(&fields[i].name, ':'));
        columns[i] = column_empty(arena, fields[i].type, 0);
    }
    Rows rows = {asker, arena, .batch = {.columns = columns, .column_count = count}, .constants = constants};
    if (table->fill) {
        rows.relations = session_relations(asker->session, arena);
        table->fill(&rows);
    }
    *out = (Listing){type_row(arena, fields, count), rows.batch};
    return true;
}

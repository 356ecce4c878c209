/* information_schema.c: the standard's tables about tables. Unlike PostgreSQL's they list materialized views, which are
 * what a dashboard comes to weir for. */
#include "protocol/postgres/catalog/rows.h"
#include "protocol/postgres/types.h"

static CatalogValue database(const Rows *rows) { return as_str(pg_settings_database(rows->asker->settings)); }

#define PLACE(rows, r) database(rows), as_text(relation_schema(r))

static void fill_schemata(Rows *rows) {
    static const char *const names[] = {"information_schema", "pg_catalog", "public", "weir"};
    for (size_t i = 0; i < COUNT_OF(names); i++) ADD_ROW(rows, database(rows), as_text(names[i]));
}

static void fill_tables(Rows *rows) {
    static const char *const kinds[] = {
        [RELATION_TABLE] = "BASE TABLE", [RELATION_VIEW] = "VIEW", [RELATION_MATERIALIZED_VIEW] = "MATERIALIZED VIEW"};
    EACH_RELATION(r, rows) {
        ADD_ROW(rows, PLACE(rows, r), as_str(r->name), as_text(kinds[r->kind]),
                as_text(r->kind == RELATION_TABLE && !r->system ? "YES" : "NO"));
    }
}

static void fill_views(Rows *rows) {
    EACH_RELATION(r, rows) {
        if (r->kind != RELATION_TABLE) ADD_ROW(rows, PLACE(rows, r), as_str(r->name), as_str(r->query));
    }
}

/* In decimal digits for a DECIMAL, and otherwise in bits. */
static int precision_of(const Type *type, PgShape shape) {
    if (type->kind == TYPE_DECIMAL) return type->precision;
    return type->kind == TYPE_DOUBLE ? 53 : type->kind == TYPE_FLOAT ? 24 : 8 * shape.size;
}

static void add_column(Rows *rows, const RelationInfo *r, size_t place) {
    const ColumnInfo *column = &r->columns[place];
    const Type *type = column->type;
    PgShape shape = pg_shape_of(type);
    bool is_number = type_is_number(type);
    ADD_ROW(rows, PLACE(rows, r), as_str(r->name), as_str(column->name), as_number((int64_t)place + 1),
            as_text(column->not_null ? "NO" : "YES"), as_text(shape.is_array ? "ARRAY" : shape.scalar->sql_name),
            number_if(type->kind == TYPE_STRING && shape.typmod >= 0, type->length),
            number_if(is_number, precision_of(type, shape)), number_if(is_number, type->kind == TYPE_DECIMAL ? 10 : 2),
            number_if(is_number && !type_is_floating(type), type->scale),
            number_if(type_is_temporal(type), MAX(shape.typmod, 0)),
            as_str(arena_printf(rows->arena, "%s%s", shape.is_array ? "_" : "", shape.scalar->name)),
            as_text(column->computed.len ? "ALWAYS" : "NEVER"), unless_empty(column->computed));
}

static void fill_columns(Rows *rows) {
    EACH_RELATION(r, rows) {
        for (size_t i = 0; i < r->column_count; i++) add_column(rows, r, i);
    }
}

static void fill_constraints(Rows *rows) {
    EACH_RELATION(r, rows) {
        if (r->key_count)
            ADD_ROW(rows, PLACE(rows, r), as_str(key_name(rows->arena, r)), PLACE(rows, r), as_str(r->name),
                    as_text("PRIMARY KEY"));
    }
}

static void fill_key_columns(Rows *rows) {
    EACH_RELATION(r, rows) {
        for (size_t i = 0; i < r->key_count; i++)
            ADD_ROW(rows, PLACE(rows, r), as_str(key_name(rows->arena, r)), PLACE(rows, r), as_str(r->name),
                    as_str(r->columns[r->key[i]].name), as_number((int64_t)i + 1));
    }
}

const CatalogTable information_schema_tables[] = {
    {"columns", 0,
     "table_catalog table_schema table_name column_name ordinal_position:i column_default=NULL is_nullable data_type "
     "character_maximum_length:i numeric_precision:i numeric_precision_radix:i numeric_scale:i datetime_precision:i "
     "udt_schema=pg_catalog udt_name is_identity=NO is_generated generation_expression",
     fill_columns},
    {"key_column_usage", 0,
     "constraint_catalog constraint_schema constraint_name table_catalog table_schema table_name column_name "
     "ordinal_position:i",
     fill_key_columns},
    {"schemata", 0, "catalog_name schema_name schema_owner=weir", fill_schemata},
    {"table_constraints", 0,
     "constraint_catalog constraint_schema constraint_name table_catalog table_schema table_name constraint_type",
     fill_constraints},
    {"tables", 0, "table_catalog table_schema table_name table_type is_insertable_into", fill_tables},
    {"views", 0, "table_catalog table_schema table_name view_definition", fill_views},
    {0},
};

/* pg_catalog.c: the tables of pg_catalog, with the columns that clients read. */
#include "base/names.h"
#include "protocol/postgres/catalog/rows.h"
#include "protocol/postgres/types.h"

/* PostgreSQL's own, but for the schema "weir" and the roles. The role "weir" owns the database and its schemas. */
enum { OID_PG_CATALOG = 11, OID_PUBLIC = 2200, OID_WEIR = 2201, OID_INFORMATION_SCHEMA = 2202, OID_HASH = 405 };
enum { OID_FIRST_ROLE = 10 };

static CatalogValue namespace_of(const RelationInfo *r) { return as_number(r->system ? OID_WEIR : OID_PUBLIC); }

static void fill_namespace(Rows *rows) {
    ADD_ROW(rows, as_number(OID_PG_CATALOG), as_text("pg_catalog"));
    ADD_ROW(rows, as_number(OID_PUBLIC), as_text("public"));
    ADD_ROW(rows, as_number(OID_WEIR), as_text("weir"));
    ADD_ROW(rows, as_number(OID_INFORMATION_SCHEMA), as_text("information_schema"));
}

/* Numbers the owners in the order in which they are met. */
static int64_t role_oid(NameIndex *roles, Str owner) {
    if (!roles->count) name_index_add(roles, STR("weir"));
    if (name_index_find(roles, owner).fit != NAME_EXACT) name_index_add(roles, owner);
    return OID_FIRST_ROLE + (int64_t)name_index_find(roles, owner).number;
}

static void fill_owners(Rows *rows) {
    NameIndex roles = {.arena = rows->arena};
    ADD_ROW(rows, as_number(role_oid(&roles, STR("weir"))), as_text("weir"));
    EACH_RELATION(r, rows) {
        int64_t oid = role_oid(&roles, r->owner);
        if (roles.count > rows->batch.len) ADD_ROW(rows, as_number(oid), as_str(r->owner));
    }
}

static void fill_class(Rows *rows) {
    static const char *const kinds[] = {
        [RELATION_TABLE] = "r", [RELATION_VIEW] = "v", [RELATION_MATERIALIZED_VIEW] = "m"};
    NameIndex roles = {.arena = rows->arena};
    EACH_RELATION(r, rows) {
        CatalogValue owner = as_number(role_oid(&roles, r->owner));
        ADD_ROW(rows, as_number(relation_oid(r)), as_str(r->name), namespace_of(r), owner, as_number(0),
                as_text(kinds[r->kind]), as_number((int64_t)r->column_count), as_number(r->key_count > 0));
        if (r->key_count)
            ADD_ROW(rows, as_number(key_oid(r)), as_str(key_name(rows->arena, r)), namespace_of(r), owner,
                    as_number(OID_HASH), as_text("i"), as_number((int64_t)r->key_count), as_number(false));
    }
}

static void add_attribute(Rows *rows, int64_t relation, size_t place, const ColumnInfo *column) {
    PgShape shape = pg_shape_of(column->type);
    ADD_ROW(rows, as_number(relation), as_str(column->name), as_number(shape.oid), as_number(shape.size),
            as_number((int64_t)place + 1), as_number(shape.typmod), as_number(shape.is_array),
            as_number(column->not_null), as_number(column->computed.len > 0), as_text(column->computed.len ? "s" : ""));
}

static void fill_attribute(Rows *rows) {
    EACH_RELATION(r, rows) {
        for (size_t i = 0; i < r->column_count; i++) add_attribute(rows, relation_oid(r), i, &r->columns[i]);
        for (size_t i = 0; i < r->key_count; i++) add_attribute(rows, key_oid(r), i, &r->columns[r->key[i]]);
    }
}

static void fill_attrdef(Rows *rows) {
    EACH_RELATION(r, rows) {
        for (size_t i = 0; i < r->column_count; i++)
            if (r->columns[i].computed.len)
                ADD_ROW(rows, as_number(relation_oid(r)), as_number((int64_t)i + 1), as_str(r->columns[i].computed));
    }
}

static void fill_description(Rows *rows) {
    EACH_RELATION(r, rows) {
        for (size_t i = 0; i <= r->column_count; i++) {
            Str comment = i ? r->columns[i - 1].comment : r->comment;
            if (comment.len) ADD_ROW(rows, as_number(relation_oid(r)), as_number((int64_t)i), as_str(comment));
        }
    }
}

static void fill_index(Rows *rows) {
    EACH_RELATION(r, rows) {
        CatalogValue count = as_number((int64_t)r->key_count);
        if (r->key_count) ADD_ROW(rows, as_number(key_oid(r)), as_number(relation_oid(r)), count, count, as_key(r));
    }
}

static void fill_constraint(Rows *rows) {
    EACH_RELATION(r, rows) {
        if (r->key_count)
            ADD_ROW(rows, as_number(key_oid(r)), as_str(key_name(rows->arena, r)), namespace_of(r),
                    as_number(relation_oid(r)), as_number(key_oid(r)), as_key(r));
    }
}

/* Part 0 of a view is its query. Part 0 of a key is its index, -1 its constraint, and from 1 on its columns. */
static void fill_definitions(Rows *rows) {
    EACH_RELATION(r, rows) {
        if (r->query.len) ADD_ROW(rows, as_number(relation_oid(r)), as_number(0), as_str(r->query));
        if (!r->key_count) continue;
        CatalogValue oid = as_number(key_oid(r));
        Buf list = {.arena = rows->arena};
        for (size_t i = 0; i < r->key_count; i++) {
            Str name = r->columns[r->key[i]].name;
            ADD_ROW(rows, oid, as_number((int64_t)i + 1), as_str(name));
            buf_printf(&list, "%s%.*s", i ? ", " : "", STR_ARG(name));
        }
        Str index = arena_printf(rows->arena, "CREATE UNIQUE INDEX %s ON %s.%.*s USING hash (%s)",
                                 key_name(rows->arena, r).data, relation_schema(r), STR_ARG(r->name), buf_cstr(&list));
        ADD_ROW(rows, oid, as_number(0), as_str(index));
        ADD_ROW(rows, oid, as_number(-1), as_str(arena_printf(rows->arena, "PRIMARY KEY (%s)", buf_cstr(&list))));
    }
}

static void fill_type(Rows *rows) {
    for (const PgType *t = pg_types; t < pg_types + pg_type_count; t++) {
        ADD_ROW(rows, as_number(t->oid), as_text(t->name), as_number(t->size),
                as_text(t->oid == OID_UNKNOWN ? "p" : "b"), as_str((Str){&t->category, 1}), as_number(0),
                as_number(t->array_oid), as_str(arena_printf(rows->arena, "%sin", t->name)));
        if (t->array_oid)
            ADD_ROW(rows, as_number(t->array_oid), as_str(arena_printf(rows->arena, "_%s", t->name)), as_number(-1),
                    as_text("b"), as_text("A"), as_number(t->oid), as_number(0), as_text("array_in"));
    }
}

/* In `spelling`, % marks the place of a modifier such as "(3)". */
static void fill_type_names(Rows *rows) {
    for (const PgType *t = pg_types; t < pg_types + pg_type_count; t++) {
        int head = (int)strcspn(t->sql_name, t->category == 'D' ? " " : "");
        for (int is_array = 0; is_array <= (t->array_oid != 0); is_array++) {
            const char *suffix = is_array ? "[]" : "";
            ADD_ROW(rows, as_number(is_array ? t->array_oid : t->oid),
                    as_str(arena_printf(rows->arena, "%s%s", t->name, suffix)),
                    as_str(arena_printf(rows->arena, "%.*s%%%s%s", head, t->sql_name, t->sql_name + head, suffix)));
        }
    }
}

static void fill_tables(Rows *rows) {
    EACH_RELATION(r, rows) {
        if (r->kind == RELATION_TABLE)
            ADD_ROW(rows, as_text(relation_schema(r)), as_str(r->name), as_str(r->owner), as_number(r->key_count > 0));
    }
}

static void fill_views(Rows *rows) {
    EACH_RELATION(r, rows) {
        if (r->kind == RELATION_VIEW)
            ADD_ROW(rows, as_text(relation_schema(r)), as_str(r->name), as_str(r->owner), as_str(r->query));
    }
}

static void fill_matviews(Rows *rows) {
    EACH_RELATION(r, rows) {
        if (r->kind == RELATION_MATERIALIZED_VIEW)
            ADD_ROW(rows, as_text(relation_schema(r)), as_str(r->name), as_str(r->owner), as_number(r->key_count > 0),
                    as_str(r->query));
    }
}

static void fill_settings(Rows *rows) {
    PgSetting setting;
    for (size_t i = 0; pg_settings_at(rows->asker->settings, i, &setting); i++)
        ADD_ROW(rows, as_text(setting.name), as_str(setting.value), as_text(setting.help));
}

static void fill_database(Rows *rows) { ADD_ROW(rows, as_str(pg_settings_database(rows->asker->settings))); }
static void fill_am(Rows *rows) { ADD_ROW(rows, as_number(OID_HASH)); }
static void fill_tablespace(Rows *rows) { ADD_ROW(rows, as_text("pg_default")); }

const CatalogTable pg_catalog_tables[] = {
    {"pg_am", 2601, "oid:o amname=hash amtype=i", fill_am},
    {"pg_attrdef", 2604, "adrelid:o adnum:s adbin", fill_attrdef},
    {"pg_attribute", 1249,
     "attrelid:o attname atttypid:o attlen:s attnum:s atttypmod:i attndims:i attnotnull:b atthasdef:b attgenerated "
     "attidentity= attisdropped:b=0 attislocal:b=1 attinhcount:i=0 attcollation:o=0 attstorage=p attcompression= "
     "attstattarget:i=-1",
     fill_attribute},
    {"pg_class", OID_PG_CLASS,
     "oid:o relname relnamespace:o relowner:o relam:o relkind relnatts:s relhasindex:b reloftype:o=0 "
     "reltablespace:o=0 reltoastrelid:o=0 relpages:i=0 reltuples:o=-1 relpersistence=p relchecks:s=0 relhasrules:b=0 "
     "relhastriggers:b=0 relhassubclass:b=0 relrowsecurity:b=0 relforcerowsecurity:b=0 relreplident=d "
     "relispartition:b=0 relacl:a=NULL reloptions:a=NULL",
     fill_class},
    {"pg_collation", 3456, "oid:o collname collnamespace:o"},
    {"pg_constraint", 2606,
     "oid:o conname connamespace:o conrelid:o conindid:o conkey:k contype=p condeferrable:b=0 condeferred:b=0 "
     "convalidated:b=1 conparentid:o=0 confrelid:o=0 conislocal:b=1 coninhcount:i=0 connoinherit:b=1",
     fill_constraint},
    {"pg_database", 1262,
     "oid:o=1 datname datdba:o=10 encoding:i=6 datlocprovider=c datistemplate:b=0 datallowconn:b=1 "
     "dattablespace:o=1663 datcollate=C datctype=C.UTF-8 daticulocale=NULL datacl:a=NULL",
     fill_database},
    {"pg_description", 2609, "objoid:o classoid:o=1259 objsubid:i description", fill_description},
    {"pg_enum", 3501, "oid:o enumtypid:o enumsortorder:i enumlabel"},
    {"pg_extension", 3079, "oid:o extname extowner:o extnamespace:o extversion"},
    {"pg_index", 2610,
     "indexrelid:o indrelid:o indnatts:s indnkeyatts:s indkey:k indisunique:b=1 indnullsnotdistinct:b=0 "
     "indisprimary:b=1 indimmediate:b=1 indisclustered:b=0 indisvalid:b=1 indisreplident:b=0 indpred=NULL",
     fill_index},
    {"pg_inherits", 2611, "inhrelid:o inhparent:o inhseqno:i"},
    {"pg_matviews", 0, "schemaname matviewname matviewowner tablespace=NULL hasindexes:b ispopulated:b=1 definition",
     fill_matviews},
    {"pg_namespace", 2615, "oid:o nspname nspowner:o=10 nspacl:a=NULL", fill_namespace},
    {"pg_publication", 6104, "oid:o pubname"},
    {"pg_publication_namespace", 6237, "oid:o pnpubid:o pnnspid:o"},
    {"pg_settings", 0, "name setting short_desc", fill_settings},
    {"pg_tables", 0,
     "schemaname tablename tableowner tablespace=NULL hasindexes:b hasrules:b=0 hastriggers:b=0 rowsecurity:b=0",
     fill_tables},
    {"pg_tablespace", 1213, "oid:o=1663 spcname spcowner:o=10", fill_tablespace},
    {"pg_type", 1247,
     "oid:o typname typnamespace:o=11 typowner:o=10 typlen:s typtype typcategory typdelim=, typrelid:o=0 typelem:o "
     "typarray:o typinput typnotnull:b=0 typbasetype:o=0 typtypmod:i=-1 typcollation:o=0",
     fill_type},
    {"pg_views", 0, "schemaname viewname viewowner definition", fill_views},
    /* PostgreSQL has none of these. The functions in rewrite.c read them. */
    {"pg_weir_definitions", 0, "oid:o part:i definition", fill_definitions},
    {"pg_weir_owners", 0, "oid:o name", fill_owners},
    {"pg_weir_type_names", 0, "oid:o name spelling", fill_type_names},
    {0},
};

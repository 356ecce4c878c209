/* rows.h: how a table of the catalog is declared and filled. Private to this folder. */
#pragma once

#include "protocol/postgres/catalog/catalog.h"

enum { OID_PG_CLASS = 1259 };

typedef struct Rows Rows;

typedef struct {
    const char *name;
    int64_t oid; /* PostgreSQL's, where queries name the table as a regclass; else 0 */
    /* Apart by spaces, each as name[:type][=value]. The type is b (BOOLEAN), s (SMALLINT), i (INT), o (BIGINT, for an
     * OID), k (ARRAY<SMALLINT>) or a (ARRAY<STRING>), and otherwise STRING. A column with a value, which may be NULL,
     * has that in every row. */
    const char *columns;
    void (*fill)(Rows *rows); /* NULL if weir has no such things */
} CatalogTable;

/* Each ends with a zeroed entry. */
extern const CatalogTable pg_catalog_tables[], information_schema_tables[];

const CatalogTable *catalog_table_find(Str schema, Str name);

struct Rows {
    const PgAsker *asker;
    Arena *arena;
    RelationInfos relations;
    Batch batch;
    const Str *constants; /* for each column; .data is NULL where rows differ */
};

/* A zeroed one is NULL. */
typedef struct {
    bool is_set;
    int64_t number;
    Str text;
    const RelationInfo *keyed;
} CatalogValue;

static inline CatalogValue as_number(int64_t number) { return (CatalogValue){true, .number = number}; }
static inline CatalogValue as_str(Str text) { return (CatalogValue){true, .text = text}; }
static inline CatalogValue as_text(const char *text) { return as_str(str_of(text)); }
static inline CatalogValue unless_empty(Str text) { return (CatalogValue){text.len > 0, .text = text}; }
static inline CatalogValue number_if(bool is_set, int64_t number) { return (CatalogValue){is_set, .number = number}; }
static inline CatalogValue as_key(const RelationInfo *relation) { return (CatalogValue){true, .keyed = relation}; }

/* Takes a value for each column that is not constant. */
void rows_add(Rows *rows, const CatalogValue values[], size_t count);
#define ADD_ROW(rows, ...)                                                                                             \
    rows_add(rows, (CatalogValue[]){__VA_ARGS__}, sizeof((CatalogValue[]){__VA_ARGS__}) / sizeof(CatalogValue))

#define EACH_RELATION(r, rows)                                                                                         \
    for (const RelationInfo *(r) = (rows)->relations.items; (r) != (rows)->relations.items + (rows)->relations.count;  \
         (r)++)

/* PostgreSQL gives users' objects the OIDs from 16384. A primary key, as an index and a constraint, has the next. */
static inline int64_t relation_oid(const RelationInfo *relation) { return 16384 + 2 * (int64_t)relation->id; }
static inline int64_t key_oid(const RelationInfo *relation) { return relation_oid(relation) + 1; }
static inline const char *relation_schema(const RelationInfo *relation) { return relation->system ? "weir" : "public"; }
Str key_name(Arena *arena, const RelationInfo *relation);

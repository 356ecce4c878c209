/* types.h: PostgreSQL's types as weir's, and back. An ARRAY of scalars is an array; all other nesting is json. */
#pragma once

#include "column/type.h"

enum {
    OID_BOOL = 16,
    OID_BYTEA = 17,
    OID_CHAR = 18,
    OID_NAME = 19,
    OID_INT8 = 20,
    OID_INT2 = 21,
    OID_INT4 = 23,
    OID_TEXT = 25,
    OID_OID = 26,
    OID_JSON = 114,
    OID_FLOAT4 = 700,
    OID_FLOAT8 = 701,
    OID_UNKNOWN = 705,
    OID_BPCHAR = 1042,
    OID_VARCHAR = 1043,
    OID_DATE = 1082,
    OID_TIME = 1083,
    OID_TIMESTAMP = 1114,
    OID_TIMESTAMPTZ = 1184,
    OID_INTERVAL = 1186,
    OID_NUMERIC = 1700,
    OID_UUID = 2950,
    OID_JSONB = 3802,
};

/* A scalar type, as pg_type has it. */
typedef struct {
    uint32_t oid, array_oid;     /* the latter is 0 if it has no array */
    const char *name, *sql_name; /* "int4", "integer" */
    int16_t size;                /* negative if it varies */
    char category;
    TypeKind kind; /* what holds its values in weir */
} PgType;

extern const PgType pg_types[];
extern const size_t pg_type_count;

/* The type of a column or a parameter. */
typedef struct {
    const PgType *scalar; /* itself, or its element; NULL if weir does not know the OID */
    bool is_array;
    uint32_t oid;
    int16_t size;
    int32_t typmod;
} PgShape;

PgShape pg_shape_of(const Type *type);
PgShape pg_shape_of_oid(uint32_t oid);
/* What holds the values of a known shape. A numeric has 38 digits, 18 of them after the point. */
const Type *pg_shape_type(Arena *arena, PgShape shape);

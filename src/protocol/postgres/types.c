/* types.c: the table of PostgreSQL's types, and their modifiers. */
#include "protocol/postgres/types.h"

const PgType pg_types[] = {
    {OID_BOOL, 1000, "bool", "boolean", 1, 'B', TYPE_BOOLEAN},
    {OID_BYTEA, 1001, "bytea", "bytea", -1, 'U', TYPE_BYTES},
    {OID_CHAR, 1002, "char", "\"char\"", 1, 'Z', TYPE_STRING},
    {OID_NAME, 1003, "name", "name", 64, 'S', TYPE_STRING},
    {OID_INT8, 1016, "int8", "bigint", 8, 'N', TYPE_BIGINT},
    {OID_INT2, 1005, "int2", "smallint", 2, 'N', TYPE_SMALLINT},
    {OID_INT4, 1007, "int4", "integer", 4, 'N', TYPE_INT},
    {OID_TEXT, 1009, "text", "text", -1, 'S', TYPE_STRING},
    {OID_OID, 1028, "oid", "oid", 4, 'N', TYPE_BIGINT},
    {OID_JSON, 199, "json", "json", -1, 'U', TYPE_STRING},
    {OID_FLOAT4, 1021, "float4", "real", 4, 'N', TYPE_FLOAT},
    {OID_FLOAT8, 1022, "float8", "double precision", 8, 'N', TYPE_DOUBLE},
    {OID_UNKNOWN, 0, "unknown", "unknown", -2, 'X', TYPE_STRING},
    {OID_BPCHAR, 1014, "bpchar", "character", -1, 'S', TYPE_STRING},
    {OID_VARCHAR, 1015, "varchar", "character varying", -1, 'S', TYPE_STRING},
    {OID_DATE, 1182, "date", "date", 4, 'D', TYPE_DATE},
    {OID_TIME, 1183, "time", "time without time zone", 8, 'D', TYPE_TIME},
    {OID_TIMESTAMP, 1115, "timestamp", "timestamp without time zone", 8, 'D', TYPE_TIMESTAMP},
    {OID_TIMESTAMPTZ, 1185, "timestamptz", "timestamp with time zone", 8, 'D', TYPE_TIMESTAMP_LTZ},
    {OID_INTERVAL, 1187, "interval", "interval", 16, 'T', TYPE_INTERVAL},
    {OID_NUMERIC, 1231, "numeric", "numeric", -1, 'N', TYPE_DECIMAL},
    {OID_UUID, 2951, "uuid", "uuid", 16, 'U', TYPE_STRING},
    {OID_JSONB, 3807, "jsonb", "jsonb", -1, 'U', TYPE_STRING},
};
const size_t pg_type_count = COUNT_OF(pg_types);

enum { TYPMOD_BIAS = 4, MOST_FRACTION_DIGITS = 6 };

PgShape pg_shape_of_oid(uint32_t oid) {
    for (const PgType *type = pg_types; oid && type < pg_types + COUNT_OF(pg_types); type++) {
        if (type->oid == oid) return (PgShape){type, false, oid, type->size, -1};
        if (type->array_oid == oid) return (PgShape){type, true, oid, -1, -1};
    }
    return (PgShape){.oid = oid, .size = -1, .typmod = -1};
}

static PgShape modified(uint32_t oid, int typmod) {
    PgShape shape = pg_shape_of_oid(oid);
    shape.typmod = typmod;
    return shape;
}

PgShape pg_shape_of(const Type *type) {
    int digits = MIN(type->precision, MOST_FRACTION_DIGITS);
    switch (type->kind) {
    case TYPE_UNUSED:
    case TYPE_NULL: return pg_shape_of_oid(OID_TEXT);
    case TYPE_BOOLEAN: return pg_shape_of_oid(OID_BOOL);
    case TYPE_TINYINT:
    case TYPE_SMALLINT: return pg_shape_of_oid(OID_INT2);
    case TYPE_INT: return pg_shape_of_oid(OID_INT4);
    case TYPE_BIGINT: return pg_shape_of_oid(OID_INT8);
    case TYPE_DECIMAL: return modified(OID_NUMERIC, (type->precision << 16 | type->scale) + TYPMOD_BIAS);
    case TYPE_FLOAT: return pg_shape_of_oid(OID_FLOAT4);
    case TYPE_DOUBLE: return pg_shape_of_oid(OID_FLOAT8);
    case TYPE_STRING:
        if (!type->length || type->length > INT32_MAX - TYPMOD_BIAS) return pg_shape_of_oid(OID_TEXT);
        return modified(type->padded ? OID_BPCHAR : OID_VARCHAR, type->length + TYPMOD_BIAS);
    case TYPE_BYTES: return pg_shape_of_oid(OID_BYTEA);
    case TYPE_DATE: return pg_shape_of_oid(OID_DATE);
    case TYPE_TIME: return modified(OID_TIME, digits);
    case TYPE_TIMESTAMP: return modified(OID_TIMESTAMP, digits);
    case TYPE_TIMESTAMP_LTZ: return modified(OID_TIMESTAMPTZ, digits);
    case TYPE_INTERVAL:
    case TYPE_INTERVAL_MONTH: return pg_shape_of_oid(OID_INTERVAL);
    case TYPE_ARRAY:
        if (type_is_nested(type->fields[0].type)) break;
        PgShape element = pg_shape_of(type->fields[0].type);
        return (PgShape){element.scalar, true, element.scalar->array_oid, -1, element.typmod};
    case TYPE_ROW:
    case TYPE_MAP: break;
    }
    return pg_shape_of_oid(OID_JSON);
}

const Type *pg_shape_type(Arena *arena, PgShape shape) {
    Type *type = ARENA_NEW(arena, Type);
    type->kind = shape.scalar->kind;
    if (type->kind == TYPE_DECIMAL) *type = (Type){TYPE_DECIMAL, DECIMAL_MAX_PRECISION, 18};
    if (type_is_temporal(type) && type->kind != TYPE_DATE) type->precision = MOST_FRACTION_DIGITS;
    return shape.is_array ? type_array(arena, type) : type;
}

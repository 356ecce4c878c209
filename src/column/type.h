/* type.h: SQL types. A Type never changes once made; it is one of the constants here or lives in an arena. */
#pragma once

#include "base/buf.h"

typedef enum {
    TYPE_UNUSED, /* a column or field that the plan does not read: it keeps its place and holds nothing */
    TYPE_NULL,   /* a bare NULL, until something gives it a type */
    TYPE_BOOLEAN,
    TYPE_TINYINT,
    TYPE_SMALLINT,
    TYPE_INT,
    TYPE_BIGINT,
    TYPE_DECIMAL, /* the value times 10^scale */
    TYPE_FLOAT,   /* held as a double that is exactly a float */
    TYPE_DOUBLE,
    TYPE_STRING,
    TYPE_BYTES,
    TYPE_DATE,           /* days since 1970 */
    TYPE_TIME,           /* microseconds since midnight */
    TYPE_TIMESTAMP,      /* microseconds since 1970 on a wall clock */
    TYPE_TIMESTAMP_LTZ,  /* microseconds since 1970 in UTC, shown in the job's time zone */
    TYPE_INTERVAL,       /* days to seconds, in microseconds */
    TYPE_INTERVAL_MONTH, /* years and months, in months */
    TYPE_ROW,
    TYPE_ARRAY,
    TYPE_MAP,
} TypeKind;

/* How values lie in a column. There are few layouts, so that one kernel serves many types. */
typedef enum {
    LAYOUT_NONE,   /* UNUSED */
    LAYOUT_BOOL,   /* uint8_t, 0 or 1; also NULL */
    LAYOUT_I64,    /* every integer, time and interval */
    LAYOUT_I128,   /* DECIMAL */
    LAYOUT_F64,    /* FLOAT, DOUBLE */
    LAYOUT_STR,    /* STRING, BYTES */
    LAYOUT_STRUCT, /* ROW: only children */
    LAYOUT_LIST,   /* ARRAY, MAP: a Range of the children's rows */
} Layout;

enum { DECIMAL_MAX_PRECISION = 38, TYPE_MAX_DEPTH = 100 };

typedef struct Type Type;

typedef struct {
    Str name;
    const Type *type;
    bool unlisted; /* a table's column that * leaves out */
} Field;

struct Type {
    TypeKind kind;
    int precision;       /* DECIMAL: digits. Times: fraction digits, 0 to 9, of which six are held */
    int scale;           /* DECIMAL */
    int length;          /* VARCHAR(n), CHAR(n), VARBINARY(n), BINARY(n); 0 for no limit. Only a cast enforces it */
    bool padded;         /* CHAR(n), BINARY(n) */
    const Field *fields; /* ROW: its fields. ARRAY: the element. MAP: key, then value */
    size_t field_count;
};

extern const Type type_unused, type_null, type_boolean, type_tinyint, type_smallint, type_int, type_bigint, type_float,
    type_double, type_string, type_bytes, type_date, type_interval, type_interval_month;
extern const Type type_time;                          /* TIME(0) */
extern const Type type_timestamp, type_timestamp_ltz; /* with three fraction digits, as event times have */

const Type *type_decimal(Arena *arena, int precision, int scale);
const Type *type_temporal(Arena *arena, TypeKind kind, int precision);
const Type *type_row(Arena *arena, const Field *fields, size_t count); /* copies the array, not the names */
const Type *type_array(Arena *arena, const Type *element);
const Type *type_map(Arena *arena, const Type *key, const Type *value);

static inline Layout type_layout(const Type *type) {
    switch (type->kind) {
    case TYPE_UNUSED: return LAYOUT_NONE;
    case TYPE_NULL:
    case TYPE_BOOLEAN: return LAYOUT_BOOL;
    case TYPE_DECIMAL: return LAYOUT_I128;
    case TYPE_FLOAT:
    case TYPE_DOUBLE: return LAYOUT_F64;
    case TYPE_STRING:
    case TYPE_BYTES: return LAYOUT_STR;
    case TYPE_ROW: return LAYOUT_STRUCT;
    case TYPE_ARRAY:
    case TYPE_MAP: return LAYOUT_LIST;
    default: return LAYOUT_I64;
    }
}
static inline bool type_is_integer(const Type *t) { return t->kind >= TYPE_TINYINT && t->kind <= TYPE_BIGINT; }
static inline bool type_is_floating(const Type *t) { return t->kind == TYPE_FLOAT || t->kind == TYPE_DOUBLE; }
static inline bool type_is_number(const Type *t) { return t->kind >= TYPE_TINYINT && t->kind <= TYPE_DOUBLE; }
static inline bool type_is_timestamp(const Type *t) {
    return t->kind == TYPE_TIMESTAMP || t->kind == TYPE_TIMESTAMP_LTZ;
}
static inline bool type_is_temporal(const Type *t) { return t->kind >= TYPE_DATE && t->kind <= TYPE_TIMESTAMP_LTZ; }
static inline bool type_is_interval(const Type *t) {
    return t->kind == TYPE_INTERVAL || t->kind == TYPE_INTERVAL_MONTH;
}
static inline bool type_is_nested(const Type *t) { return t->kind >= TYPE_ROW; }

/* The greatest value of an integer type; the least is one below its negative. */
static inline int64_t type_integer_max(const Type *type) {
    return INT64_MAX >> (64 - (8 << (type->kind - TYPE_TINYINT)));
}

bool type_equal(const Type *a, const Type *b); /* the names of fields do not count */
/* A ROW's field by name, in exact case first and then in any; -1 when there is none. */
ptrdiff_t type_find_field(const Type *row, Str name);
void type_write(const Type *type, Buf *out); /* as SQL spells it */

typedef struct {
    char text[128];
} TypeName;
TypeName type_name(const Type *type); /* for messages; cut short if need be */

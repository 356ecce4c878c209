/* parse_type.c: the names of types, Flink's and PostgreSQL's. */
#include <float.h>

#include "sql/grammar.h"

/* Each rule also gives how deep its type is: 1 for a scalar. */
typedef struct {
    const Type *type;
    int depth;
} Parsed;

static Parsed parse_any(Parser *p, bool *not_null);

static const Type *parse_sized(Parser *p, TypeKind kind, bool padded) {
    int64_t length = padded;
    if (consume(p, "(")) {
        length = parse_count(p, "a length", 1, INT32_MAX);
        expect(p, ")");
    }
    if (!padded && (length == 0 || length == INT32_MAX)) return kind == TYPE_STRING ? &type_string : &type_bytes;
    Type *type = ARENA_NEW(p->arena, Type);
    *type = (Type){.kind = kind, .length = (int)length, .padded = padded};
    return type;
}

static const Type *parse_decimal_type(Parser *p) {
    int64_t precision = 10, scale = 0;
    if (consume(p, "(")) {
        precision = parse_count(p, "a precision", 1, DECIMAL_MAX_PRECISION);
        if (consume(p, ",")) scale = parse_count(p, "a scale", 0, precision);
        expect(p, ")");
    }
    return type_decimal(p->arena, (int)precision, (int)scale);
}

static const Type *parse_temporal_type(Parser *p, TypeKind kind) {
    int64_t precision = kind == TYPE_TIME ? 0 : 6;
    if (consume(p, "(")) {
        precision = parse_count(p, "a precision", 0, 9);
        expect(p, ")");
    }
    Span zone = here(p);
    if (kind != TYPE_TIMESTAMP_LTZ && consume_one_of(p, "WITHOUT TIME ZONE|WITH LOCAL TIME ZONE|WITH TIME ZONE") > 0) {
        if (kind == TYPE_TIME) fail_at(p, ERR_UNSUPPORTED, since(p, zone), "TIME with a time zone is not supported");
        kind = TYPE_TIMESTAMP_LTZ;
    }
    return type_temporal(p->arena, kind, (int)precision);
}

static const Type *parse_scalar(Parser *p) {
    static const struct {
        const char *names;
        const Type *type;
    } plain[] = {
        {"STRING|TEXT|UUID|JSON|JSONB", &type_string},
        {"BIGINT|INT8", &type_bigint},
        {"INT|INTEGER|INT4", &type_int},
        {"SMALLINT|INT2", &type_smallint},
        {"TINYINT", &type_tinyint},
        {"DOUBLE PRECISION|DOUBLE|FLOAT8", &type_double},
        {"FLOAT|REAL|FLOAT4", &type_float},
        {"BOOLEAN|BOOL", &type_boolean},
        {"BYTES|BYTEA", &type_bytes},
        {"DATE", &type_date},
    };
    skip_pg_catalog(p);
    if (consume(p, "FLOAT (")) {
        int64_t bits = parse_count(p, "a precision", 1, DBL_MANT_DIG);
        expect(p, ")");
        return bits > FLT_MANT_DIG ? &type_double : &type_float;
    }
    for (size_t i = 0; i < COUNT_OF(plain); i++)
        if (consume_one_of(p, plain[i].names) >= 0) return plain[i].type;
    if (consume_one_of(p, "VARCHAR|CHARACTER VARYING|CHAR VARYING") >= 0) return parse_sized(p, TYPE_STRING, false);
    if (consume_one_of(p, "CHAR|CHARACTER") >= 0) return parse_sized(p, TYPE_STRING, true);
    if (consume_one_of(p, "VARBINARY|BINARY VARYING") >= 0) return parse_sized(p, TYPE_BYTES, false);
    if (consume(p, "BINARY")) return parse_sized(p, TYPE_BYTES, true);
    if (consume_one_of(p, "DECIMAL|DEC|NUMERIC") >= 0) return parse_decimal_type(p);
    if (consume(p, "TIME")) return parse_temporal_type(p, TYPE_TIME);
    if (consume(p, "TIMESTAMP")) return parse_temporal_type(p, TYPE_TIMESTAMP);
    if (consume_one_of(p, "TIMESTAMP_LTZ|TIMESTAMPTZ") >= 0) return parse_temporal_type(p, TYPE_TIMESTAMP_LTZ);
    if (consume(p, "INTERVAL")) return parse_interval_type(p);
    refuse_any(p, "MULTISET|RAW|VARIANT|STRUCTURED|SERIAL|BIGSERIAL|SMALLSERIAL|SERIAL2|SERIAL4|SERIAL8|TIMETZ");
    fail_expected(p, "a type");
    return &type_null;
}

static Parsed nested(Parser *p, Span start, int inner_depth, Type shape) {
    if (inner_depth >= TYPE_MAX_DEPTH)
        fail_at(p, ERR_LIMIT, since(p, start), "the type is nested deeper than the limit of %d levels", TYPE_MAX_DEPTH);
    if (p->failed) return (Parsed){&type_null, 1};
    const Field *fields = shape.fields;
    const Type *type = shape.kind == TYPE_ROW     ? type_row(p->arena, fields, shape.field_count)
                       : shape.kind == TYPE_ARRAY ? type_array(p->arena, fields[0].type)
                                                  : type_map(p->arena, fields[0].type, fields[1].type);
    return (Parsed){type, inner_depth + 1};
}

static Parsed array_of(Parser *p, Span start, Parsed element) {
    return nested(p, start, element.depth, (Type){TYPE_ARRAY, .fields = &(Field){.type = element.type}});
}

static Parsed parse_map(Parser *p, Span start) {
    expect(p, "<");
    Parsed key = parse_any(p, NULL);
    expect(p, ",");
    Parsed value = parse_any(p, NULL);
    expect(p, ">");
    Field fields[] = {{.type = key.type}, {.type = value.type}};
    return nested(p, start, MAX(key.depth, value.depth), (Type){TYPE_MAP, .fields = fields});
}

static int compare_names(const void *a, const void *b) {
    const AstName *first = a, *second = b;
    int order = str_compare(first->text, second->text);
    return order ? order : (int)first->position.start - (int)second->position.start;
}

static void check_distinct(Parser *p, AstNames names) {
    qsort(names.items, names.count, sizeof *names.items, compare_names);
    for (size_t i = 1; i < names.count; i++)
        if (str_equal(names.items[i - 1].text, names.items[i].text))
            fail_at(p, ERR_NAME, names.items[i].position, "the ROW has two fields named \"%s\"",
                    excerpt(names.items[i].text).text);
}

static Parsed parse_row(Parser *p, Span start) {
    const char *closer = expect_one_of(p, "<|(") ? ")" : ">";
    Field *fields = NULL;
    size_t count = 0;
    AstNames names = {0};
    int depth = 0;
    do {
        AstName name = parse_field_name(p);
        Parsed field = parse_any(p, NULL);
        if (consume(p, "COMMENT") || ahead_is_string(p, 0)) parse_string(p, "a comment in single quotes");
        depth = MAX(depth, field.depth);
        ARENA_PUSH(p->arena, names.items, names.count, name);
        ARENA_PUSH(p->arena, fields, count, (Field){name.text, field.type});
    } while (consume(p, ","));
    expect_list_end(p, closer);
    check_distinct(p, names);
    return nested(p, start, depth, (Type){TYPE_ROW, .fields = fields, .field_count = count});
}

static Parsed parse_base(Parser *p) {
    Span start = here(p);
    if (consume(p, "ROW")) return parse_row(p, start);
    if (consume(p, "MAP")) return parse_map(p, start);
    if (!consume(p, "ARRAY")) return (Parsed){parse_scalar(p), 1};
    expect(p, "<");
    Parsed element = parse_any(p, NULL);
    expect(p, ">");
    return array_of(p, start, element);
}

static Parsed parse_any(Parser *p, bool *not_null) {
    Span start = here(p);
    int begun = nest_begin(p);
    Parsed parsed = parse_base(p);
    for (;;) {
        /* In JSON_VALUE(… RETURNING INT NULL ON ERROR), the NULL is not the type's. */
        bool required = !ahead_is(p, 0, "NULL ON") && consume_one_of(p, "NULL|NOT NULL") == 1;
        if (not_null) *not_null = required;
        refuse_any(p, "MULTISET");
        if (consume_one_of(p, "ARRAY|[ ]") < 0) break;
        parsed = array_of(p, start, parsed);
    }
    nest_end(p, begun);
    return parsed;
}

const Type *parse_type(Parser *p, bool *not_null) { return parse_any(p, not_null).type; }

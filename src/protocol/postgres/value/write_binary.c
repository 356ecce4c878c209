/* write_binary.c: values as PostgreSQL's send functions lay them out. */
#include "protocol/postgres/value/parts.h"
#include "protocol/postgres/wire.h"

static void write_floating(double value, bool single, Buf *out) {
    union {
        float single;
        double full;
        uint32_t single_bits;
        uint64_t full_bits;
    } number = {.full = value};
    if (single) {
        number.single = (float)value;
        pg_put32(out, number.single_bits);
    } else {
        pg_put64(out, number.full_bits);
    }
}

static void write_duration(int64_t months, int64_t micros, Buf *out) {
    pg_put64(out, (uint64_t)(micros % MICROS_PER_DAY));
    pg_put32(out, (uint32_t)(micros / MICROS_PER_DAY));
    pg_put32(out, (uint32_t)months);
}

/* dimensions | has a NULL | element's OID | for each dimension its length and lower bound | elements */
static void write_array(const Column *elements, Range range, Buf *out) {
    bool has_null = false;
    for (size_t i = 0; i < range.len; i++) has_null |= column_is_null(elements, range.start + i);
    pg_put32(out, range.len > 0);
    pg_put32(out, has_null);
    pg_put32(out, pg_shape_of(elements->type).oid);
    if (!range.len) return;
    pg_put32(out, range.len);
    pg_put32(out, 1);
    for (size_t i = 0; i < range.len; i++) pg_write_field(elements, range.start + i, true, NULL, out);
}

void pg_write_binary(const Column *column, size_t row, Buf *out) {
    const Type *type = column->type;
    switch (type->kind) {
    case TYPE_BOOLEAN: put_u8(out, column_bool(column)[row]); break;
    case TYPE_TINYINT:
    case TYPE_SMALLINT: pg_put16(out, (uint16_t)column_i64(column)[row]); break;
    case TYPE_INT: pg_put32(out, (uint32_t)column_i64(column)[row]); break;
    case TYPE_BIGINT:
    case TYPE_TIME: pg_put64(out, (uint64_t)column_i64(column)[row]); break;
    case TYPE_DECIMAL: pg_write_numeric(column_i128(column)[row], type->scale, out); break;
    case TYPE_FLOAT:
    case TYPE_DOUBLE: write_floating(column_f64(column)[row], type->kind == TYPE_FLOAT, out); break;
    case TYPE_BYTES: buf_put(out, column_str(column)[row]); break;
    case TYPE_DATE: pg_put32(out, (uint32_t)(column_i64(column)[row] - PG_EPOCH_DAYS)); break;
    case TYPE_TIMESTAMP:
    case TYPE_TIMESTAMP_LTZ: pg_put64(out, (uint64_t)(column_i64(column)[row] - PG_EPOCH_DAYS * MICROS_PER_DAY)); break;
    case TYPE_INTERVAL: write_duration(0, column_i64(column)[row], out); break;
    case TYPE_INTERVAL_MONTH: write_duration(column_i64(column)[row], 0, out); break;
    default:
        if (type->kind == TYPE_ARRAY && !type_is_nested(type->fields[0].type))
            write_array(&column->children[0], column_range(column)[row], out);
        else
            write_postgres_text(column, row, &(PgTextStyle){0}, out); /* text and json, which no setting affects */
    }
}

void pg_write_field(const Column *column, size_t row, bool binary, const PgStyle *style, Buf *out) {
    if (pg_is_null(column, row)) {
        pg_put32(out, UINT32_MAX);
        return;
    }
    size_t at = pg_begin_value(out);
    if (binary)
        pg_write_binary(column, row, out);
    else
        pg_write_text(column, row, style, out);
    pg_end_value(out, at);
}

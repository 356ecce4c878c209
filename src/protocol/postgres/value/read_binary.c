/* read_binary.c: values as PostgreSQL's receive functions take them. */
#include "protocol/postgres/value/parts.h"
#include "protocol/postgres/wire.h"

static bool fail_format(const PgReader *reader, PgFailure *failure) {
    return pg_fail(failure, "22P03", "incorrect binary data format for type %s%s", reader->shape.scalar->sql_name,
                   reader->shape.is_array ? "[]" : "");
}

static bool read_array(const PgReader *reader, Arena *arena, ByteReader in, Column *column, PgFailure *failure) {
    uint32_t dimensions = pg_get32(&in);
    uint32_t flags = pg_get32(&in);
    uint32_t oid = pg_get32(&in);
    if (in.failed || flags > 1) return fail_format(reader, failure);
    if (oid != reader->shape.scalar->oid)
        return pg_fail(failure, "42804", "binary data has array element type %u instead of expected %u", oid,
                       reader->shape.scalar->oid);
    uint32_t count = dimensions ? pg_get32(&in) : 0;
    uint32_t lower_bound = dimensions ? pg_get32(&in) : 1;
    if (in.failed) return fail_format(reader, failure);
    if (dimensions > 1 || (count && lower_bound != 1)) return pg_refuse_dimensions(failure);
    PgReader element = pg_element_reader(reader);
    Column *elements = &column->children[0];
    size_t start = elements->len;
    for (; count; count--) {
        Str bytes;
        bool present = pg_get_value(&in, &bytes);
        if (in.failed) break;
        if (!present)
            column_append_null(arena, elements);
        else if (!pg_read_binary(&element, arena, bytes, elements, failure))
            return false;
    }
    column_append_list(arena, column, start);
    return read_all(&in) || fail_format(reader, failure);
}

static double read_floating(ByteReader *in) {
    union {
        float single;
        double full;
        uint32_t single_bits;
        uint64_t full_bits;
    } number;
    if (in->rest.len == sizeof(float)) {
        number.single_bits = pg_get32(in);
        return number.single;
    }
    number.full_bits = pg_get64(in);
    return number.full;
}

static bool read_interval(Arena *arena, ByteReader *in, Column *column, PgFailure *failure) {
    Int128 micros = (int64_t)pg_get64(in);
    micros += (Int128)(int32_t)pg_get32(in) * MICROS_PER_DAY;
    return pg_append_interval(arena, (int32_t)pg_get32(in), micros, column, failure);
}

bool pg_read_binary(const PgReader *reader, Arena *arena, Str bytes, Column *column, PgFailure *failure) {
    ByteReader in = {bytes};
    if (reader->shape.is_array) return read_array(reader, arena, in, column, failure);
    uint32_t oid = reader->shape.oid;
    if (reader->shape.size > 0 && oid != OID_NAME && bytes.len != (size_t)reader->shape.size)
        return fail_format(reader, failure);
    switch (oid) {
    case OID_BOOL: *(uint8_t *)column_append(arena, column) = bytes.data[0] != 0; return true;
    case OID_INT2: return pg_append_integer(reader, arena, (int16_t)pg_get16(&in), column, failure);
    case OID_INT4: return pg_append_integer(reader, arena, (int32_t)pg_get32(&in), column, failure);
    case OID_INT8: return pg_append_integer(reader, arena, (int64_t)pg_get64(&in), column, failure);
    case OID_OID: return pg_append_integer(reader, arena, pg_get32(&in), column, failure);
    case OID_FLOAT4:
    case OID_FLOAT8: *(double *)column_append(arena, column) = read_floating(&in); return true;
    case OID_BYTEA: *(Str *)column_append(arena, column) = bytes; return true;
    case OID_DATE: return pg_append_time(arena, (Int128)(int32_t)pg_get32(&in) + PG_EPOCH_DAYS, column, failure);
    case OID_TIME: return pg_append_time(arena, (int64_t)pg_get64(&in), column, failure);
    case OID_TIMESTAMP:
    case OID_TIMESTAMPTZ:
        return pg_append_time(arena, (Int128)(int64_t)pg_get64(&in) + PG_EPOCH_DAYS * MICROS_PER_DAY, column, failure);
    case OID_INTERVAL: return read_interval(arena, &in, column, failure);
    case OID_NUMERIC:
        if (!pg_numeric_as_text(arena, bytes, &bytes, failure)) return false;
        break;
    case OID_UUID: {
        Buf digits = {.arena = arena};
        pg_write_hex(bytes, &digits);
        bytes = buf_str(&digits);
        break;
    }
    case OID_JSONB:
        if (read_u8(&in) != 1) return fail_format(reader, failure); /* its version */
        bytes = in.rest;
        break;
    }
    return pg_read_text(reader, arena, bytes, column, failure);
}

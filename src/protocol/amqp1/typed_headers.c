/* typed_headers.c: a value whose type the other side lacks becomes text. */
#include "protocol/amqp1/typed_headers.h"

#include <inttypes.h>

#include "base/utf8.h"

static const HeaderType header_types[] = {
    [DATUM_NULL] = HEADER_NULL,   [DATUM_BOOL] = HEADER_BOOL,    [DATUM_UBYTE] = HEADER_U8,
    [DATUM_USHORT] = HEADER_U16,  [DATUM_UINT] = HEADER_U32,     [DATUM_ULONG] = HEADER_I64,
    [DATUM_BYTE] = HEADER_I8,     [DATUM_SHORT] = HEADER_I16,    [DATUM_INT] = HEADER_I32,
    [DATUM_LONG] = HEADER_I64,    [DATUM_TIME] = HEADER_TIME,    [DATUM_FLOAT] = HEADER_F32,
    [DATUM_DOUBLE] = HEADER_F64,  [DATUM_CHAR] = HEADER_TEXT,    [DATUM_DECIMAL] = HEADER_BYTES,
    [DATUM_UUID] = HEADER_TEXT,   [DATUM_BINARY] = HEADER_BYTES, [DATUM_STRING] = HEADER_TEXT,
    [DATUM_SYMBOL] = HEADER_TEXT, [DATUM_LIST] = HEADER_LIST,    [DATUM_MAP] = HEADER_TABLE,
    [DATUM_ARRAY] = HEADER_LIST,
};

/* Java has no unsigned numbers. */
static const DatumType integer_types[] = {
    [HEADER_NULL] = DATUM_NULL, [HEADER_BOOL] = DATUM_BOOL, [HEADER_I8] = DATUM_BYTE, [HEADER_U8] = DATUM_SHORT,
    [HEADER_I16] = DATUM_SHORT, [HEADER_U16] = DATUM_INT,   [HEADER_I32] = DATUM_INT, [HEADER_U32] = DATUM_LONG,
    [HEADER_I64] = DATUM_LONG,  [HEADER_TIME] = DATUM_TIME,
};

typedef union {
    uint32_t bits;
    float real;
} Single;

void put_uuid_text(Buf *out, Str bytes) {
    for (size_t i = 0; i < bytes.len; i++)
        buf_printf(out, i >= 4 && i <= 10 && i % 2 == 0 ? "-%02x" : "%02x", (uint8_t)bytes.data[i]);
}

static void put_character(Buf *out, uint64_t code_point) {
    enum { LAST = 0x10FFFF, REPLACEMENT = 0xFFFD };
    char bytes[4];
    buf_append(out, bytes, utf8_encode(code_point > LAST ? REPLACEMENT : (uint32_t)code_point, bytes));
}

/* What it does not borrow is in `made`. */
static Header header_of(Str name, const Datum *value, Buf *made) {
    Header header = {name, header_types[value->type], value->bytes};
    if (value->type == DATUM_ULONG && value->bits > INT64_MAX) {
        buf_printf(made, "%" PRIu64, value->bits);
        return text_header(name, buf_str(made));
    }
    if (value->type <= DATUM_TIME) header.integer = (int64_t)value->bits;
    if (value->type == DATUM_FLOAT) header.real = (Single){(uint32_t)value->bits}.real;
    if (value->type == DATUM_DOUBLE) memcpy(&header.real, &value->bits, sizeof header.real);
    if (value->type == DATUM_CHAR) put_character(made, value->bits);
    if (value->type == DATUM_UUID) put_uuid_text(made, value->bytes);
    if (value->type >= DATUM_LIST) headers_put_items(made, value);
    if (made->len || value->type >= DATUM_LIST) header.bytes = buf_str(made);
    return header;
}

void header_put_datum(Buf *headers, Str name, const Datum *value) {
    Buf made = {0};
    header_put(headers, header_of(name, value, &made));
    buf_free(&made);
}

/* A list or map as a key has no name: in JSON within JSON, each level would double the escapes. */
static Str name_of(const Datum *key, Buf *spelt) {
    if (datum_text(key).data) return key->bytes;
    if (key->type >= DATUM_LIST) return STR("");
    Buf made = {0};
    Header header = header_of(STR(""), key, &made);
    spelt->len = 0;
    header_write_plain(&header, spelt);
    buf_free(&made);
    return buf_str(spelt);
}

void headers_put_items(Buf *headers, const Datum *compound) {
    DatumItems items = datum_items(compound);
    Buf spelt = {0};
    for (Datum item; datum_next(&items, &item);) {
        Str name = compound->type == DATUM_MAP ? name_of(&item, &spelt) : STR("");
        if (compound->type == DATUM_MAP) datum_next(&items, &item);
        header_put_datum(headers, name, &item);
    }
    buf_free(&spelt);
}

void datum_put_header(Buf *out, Arena *scratch, const Header *header) {
    if (header->type <= HEADER_TIME) {
        datum_put_number(out, integer_types[header->type], (uint64_t)header->integer);
    } else if (header->type == HEADER_F32) {
        datum_put_number(out, DATUM_FLOAT, (Single){.real = (float)header->real}.bits);
    } else if (header->type == HEADER_F64) {
        uint64_t bits;
        memcpy(&bits, &header->real, sizeof bits);
        datum_put_number(out, DATUM_DOUBLE, bits);
    } else {
        Buf plain = {.arena = scratch};
        header_write_plain(header, &plain);
        Str bytes = plain.len ? buf_str(&plain) : STR("");
        datum_put_bytes(out, header->type != HEADER_BYTES && utf8_valid(bytes) ? DATUM_STRING : DATUM_BINARY, bytes);
    }
}

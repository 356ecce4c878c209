/* table.c: reading and writing field tables.
 *
 *     field   name:short text  tag:u8  value                      an array's items have no names */
#include "protocol/amqp/table.h"

#include "protocol/amqp/wire.h"

static const struct {
    char tag;
    uint8_t width; /* of a number */
    bool is_signed;
} types[] = {
    [HEADER_NULL] = {'V'},
    [HEADER_BOOL] = {'t', 1},
    [HEADER_I8] = {'b', 1, true},
    [HEADER_U8] = {'B', 1},
    [HEADER_I16] = {'s', 2, true},
    [HEADER_U16] = {'u', 2},
    [HEADER_I32] = {'I', 4, true},
    [HEADER_U32] = {'i', 4},
    [HEADER_I64] = {'l', 8, true},
    [HEADER_TIME] = {'T', 8},
    [HEADER_DECIMAL] = {'D', 4, true},
    [HEADER_F32] = {'f', 4},
    [HEADER_F64] = {'d', 8},
    [HEADER_TEXT] = {'S'},
    [HEADER_BYTES] = {'x'},
    [HEADER_LIST] = {'A'},
    [HEADER_TABLE] = {'F'},
};

typedef union {
    uint32_t bits;
    float real;
} Single;

typedef union {
    uint64_t bits;
    double real;
} Double;

bool amqp_seconds_to_millis(uint64_t seconds, int64_t *millis) {
    return !__builtin_mul_overflow((int64_t)seconds, MILLIS_PER_SECOND, millis);
}

static bool read_type(ByteReader *in, HeaderType *type, Error *err) {
    char tag = (char)read_u8(in);
    if (tag == 'L') tag = 'l'; /* py-amqp, and so Celery, follows the specification here */
    for (*type = 0; *type < COUNT_OF(types); ++*type)
        if (types[*type].tag == tag || in->failed) return true;
    return error_set(err, ERR_DATA, "a field has the unknown type \"%s\"", excerpt((Str){&tag, 1}).text);
}

static void read_scalar(ByteReader *in, Header *out) {
    if (out->type == HEADER_DECIMAL) out->scale = read_u8(in);
    unsigned width = types[out->type].width;
    uint64_t bits = read_number(in, width), sign = types[out->type].is_signed ? UINT64_C(1) << (8 * width - 1) : 0;
    switch (out->type) {
    case HEADER_TIME:
        if (!amqp_seconds_to_millis(bits, &out->integer)) *out = integer_header(out->name, (int64_t)bits);
        break;
    case HEADER_BOOL: out->integer = bits != 0; break;
    case HEADER_F32: out->real = (Single){(uint32_t)bits}.real; break;
    case HEADER_F64: out->real = (Double){bits}.real; break;
    default: out->integer = (int64_t)((bits ^ sign) - sign);
    }
}

/* Replaces the bytes of a list or table. */
static bool read_items(Header *whole, int depth, Arena *arena, Error *err) {
    if (depth > MOST_HEADER_DEPTH)
        return error_set(err, ERR_LIMIT, "tables and arrays are nested more than %d deep", MOST_HEADER_DEPTH);
    Buf items = {.arena = arena};
    for (ByteReader in = {whole->bytes}; in.rest.len;) {
        Header item = {whole->type == HEADER_TABLE ? read_short_text(&in) : STR("")};
        if (!read_type(&in, &item.type, err)) return false;
        if (item.type >= HEADER_TEXT)
            item.bytes = read_long_text(&in);
        else
            read_scalar(&in, &item);
        if (in.failed) return error_set(err, ERR_DATA, "a field is cut short");
        if (item.type >= HEADER_LIST && !read_items(&item, depth + 1, arena, err)) return false;
        header_put(&items, item);
    }
    whole->bytes = items.len ? buf_str(&items) : STR("");
    return true;
}

bool amqp_table_read(Str fields, Arena *arena, Str *headers, Error *err) {
    Header whole = {.type = HEADER_TABLE, .bytes = fields};
    bool ok = read_items(&whole, 0, arena, err);
    *headers = whole.bytes;
    return ok;
}

static uint64_t bits_of(const Header *header) {
    switch (header->type) {
    case HEADER_TIME: return (uint64_t)floor_div(header->integer, MILLIS_PER_SECOND);
    case HEADER_F32: return (Single){.real = (float)header->real}.bits;
    case HEADER_F64: return (Double){.real = header->real}.bits;
    default: return (uint64_t)header->integer;
    }
}

static bool put_item(Buf *out, const Header *item, bool has_name, int depth) {
    if ((has_name && item->name.len > MOST_SHORT_TEXT) || (item->type >= HEADER_LIST && depth > MOST_HEADER_DEPTH))
        return false;
    if (has_name) put_short_text(out, item->name);
    bool is_too_wide = item->type == HEADER_DECIMAL && item->integer != (int32_t)item->integer;
    HeaderType type = is_too_wide ? HEADER_TEXT : item->type;
    buf_putc(out, types[type].tag);
    if (type < HEADER_TEXT) {
        if (type == HEADER_DECIMAL) put_u8(out, item->scale);
        put_number(out, bits_of(item), types[type].width);
        return true;
    }
    size_t start = begin_sized(out);
    if (type < HEADER_LIST) header_write_plain(item, out);
    Str rest = type >= HEADER_LIST ? item->bytes : (Str){0};
    for (Header each; header_next(&rest, &each);)
        if (!put_item(out, &each, type == HEADER_TABLE, depth + 1)) return false;
    end_sized(out, start);
    return true;
}

bool amqp_table_put_field(Buf *out, const Header *header) {
    size_t start = out->len;
    bool ok = put_item(out, header, true, 1);
    if (!ok) out->len = start;
    return ok;
}

/* headers.c: writing, finding and comparing headers. */
#include "broker/router/headers.h"

#include <math.h>

#include "base/base64.h"
#include "base/list.h"
#include "base/utf8.h"
#include "column/number_text.h"
#include "column/value_json.h"

enum { MOST_PLAIN_SCALE = 38 };

void header_put(Buf *headers, Header header) {
    put_sized(headers, header.name);
    put_u8(headers, header.type);
    if (header.type >= HEADER_TEXT)
        put_sized(headers, header.bytes);
    else if (header.type >= HEADER_F32)
        buf_append(headers, &header.real, sizeof header.real);
    else if (header.type != HEADER_NULL)
        put_signed(headers, header.integer);
    if (header.type == HEADER_DECIMAL) put_u8(headers, header.scale);
}

bool header_next(Str *rest, Header *out) {
    if (!rest->len) return false;
    ByteReader in = {*rest};
    *out = (Header){read_sized(&in)};
    out->type = read_u8(&in);
    if (out->type >= HEADER_TEXT)
        out->bytes = read_sized(&in);
    else if (out->type >= HEADER_F32)
        memcpy(&out->real, &(uint64_t){read_u64(&in)}, sizeof out->real);
    else if (out->type != HEADER_NULL)
        out->integer = read_signed(&in);
    if (out->type == HEADER_DECIMAL) out->scale = read_u8(&in);
    *rest = in.rest;
    return !in.failed && out->type <= HEADER_TABLE;
}

bool header_find(Str headers, Str name, Header *out) {
    while (header_next(&headers, out))
        if (str_equal(out->name, name)) return true;
    return false;
}

Str header_text(Str headers, Str name) {
    Header found;
    return header_find(headers, name, &found) && found.type == HEADER_TEXT ? found.bytes : (Str){0};
}

static HeaderType family_of(const Header *header) {
    if (header_is_integer(header)) return HEADER_I64;
    return header->type == HEADER_F32 ? HEADER_F64 : header->type == HEADER_BYTES ? HEADER_TEXT : header->type;
}

static bool is_same_number(const Header *whole, const Header *real) {
    return header_is_integer(whole) && family_of(real) == HEADER_F64 && (double)whole->integer == real->real;
}

bool header_values_equal(const Header *a, const Header *b) {
    if (family_of(a) != family_of(b)) return is_same_number(a, b) || is_same_number(b, a);
    return a->integer == b->integer && a->scale == b->scale && a->real == b->real && str_equal(a->bytes, b->bytes);
}

/* Those of one name keep their order. */
static int compare_names(const void *left, const void *right) {
    const Header *a = left, *b = right;
    int order = str_compare(a->name, b->name);
    return order ? order : (a->name.data > b->name.data) - (a->name.data < b->name.data);
}

Str headers_sorted(Arena *arena, Str headers) {
    Buf list = {.arena = arena}, sorted = {.arena = arena};
    for (Header header; header_next(&headers, &header);) BUF_PUSH(&list, Header, header);
    if (list.len) qsort(list.data, BUF_COUNT(&list, Header), sizeof(Header), compare_names);
    BUF_EACH(Header, header, &list) header_put(&sorted, *header);
    return buf_str(&sorted);
}

static void write_json_bytes(Str bytes, Buf *out) {
    if (utf8_valid(bytes)) {
        write_json_string(bytes, out);
        return;
    }
    buf_putc(out, '"');
    write_base64(bytes, out);
    buf_putc(out, '"');
}

static void write_json(const Header *header, Buf *out);

static void write_json_items(Str headers, bool has_names, Buf *out) {
    buf_putc(out, has_names ? '{' : '[');
    size_t start = out->len;
    for (Header item; header_next(&headers, &item);) {
        if (out->len > start) buf_putc(out, ',');
        if (has_names) write_json_bytes(item.name, out);
        if (has_names) buf_putc(out, ':');
        write_json(&item, out);
    }
    buf_putc(out, has_names ? '}' : ']');
}

static void write_json(const Header *header, Buf *out) {
    switch (isfinite(header->real) ? header->type : HEADER_NULL) {
    case HEADER_NULL: buf_puts(out, "null"); break;
    case HEADER_BOOL: buf_puts(out, header->integer ? "true" : "false"); break;
    case HEADER_F32: write_f32(header->real, out); break;
    case HEADER_F64: write_f64(header->real, out); break;
    case HEADER_TEXT:
    case HEADER_BYTES: write_json_bytes(header->bytes, out); break;
    case HEADER_LIST:
    case HEADER_TABLE: write_json_items(header->bytes, header->type == HEADER_TABLE, out); break;
    default:
        write_decimal(header->integer, header->scale > MOST_PLAIN_SCALE ? 0 : header->scale, out);
        if (header->scale > MOST_PLAIN_SCALE) buf_printf(out, "e-%d", header->scale);
    }
}

void header_write_plain(const Header *header, Buf *out) {
    if (header->type == HEADER_TEXT || header->type == HEADER_BYTES)
        buf_put(out, header->bytes);
    else
        write_json(header, out);
}

void headers_write_json(Str headers, Buf *out) { write_json_items(headers, true, out); }

/* wire.h: the protocol's big-endian numbers, strings and frames. A message is a letter, a 32-bit length that counts
 * itself, and a body. */
#pragma once

#include <endian.h>

#include "base/bytes.h"
#include "column/postgres_text.h"

static inline void pg_put16(Buf *out, uint16_t value) { buf_append(out, &(uint16_t){htobe16(value)}, sizeof value); }
static inline void pg_put32(Buf *out, uint32_t value) { put_u32(out, htobe32(value)); }
static inline void pg_put64(Buf *out, uint64_t value) { put_u64(out, htobe64(value)); }
static inline void pg_patch32(Buf *out, size_t at, size_t value) {
    memcpy(out->data + at, &(uint32_t){htobe32((uint32_t)value)}, sizeof(uint32_t));
}

static inline void pg_put_string(Buf *out, Str text) {
    pg_put_text(out, text);
    buf_putc(out, 0);
}

/* Leaves room for a length, and returns its place for pg_end_value or pg_end. */
static inline size_t pg_begin_value(Buf *out) {
    put_u32(out, 0);
    return out->len - 4;
}
static inline void pg_end_value(Buf *out, size_t at) { pg_patch32(out, at, out->len - at - 4); }
static inline size_t pg_begin(Buf *out, char letter) {
    buf_putc(out, letter);
    return pg_begin_value(out);
}
static inline void pg_end(Buf *out, size_t at) { pg_patch32(out, at, out->len - at); }
static inline void pg_put_empty(Buf *out, char letter) { buf_append(out, (char[]){letter, 0, 0, 0, 4}, 5); }

static inline uint16_t pg_get16(ByteReader *in) {
    Str bytes = read_bytes(in, 2);
    return bytes.len ? (uint16_t)((uint8_t)bytes.data[0] << 8 | (uint8_t)bytes.data[1]) : 0;
}
static inline uint32_t pg_get32(ByteReader *in) { return be32toh(read_u32(in)); }
static inline uint64_t pg_get64(ByteReader *in) { return be64toh(read_u64(in)); }

/* Without its NUL, which follows it. */
static inline Str pg_get_string(ByteReader *in) {
    Str text = read_bytes(in, (in->rest.len ? strnlen(in->rest.data, in->rest.len) : 0) + 1);
    return text.len ? str_slice(text, 0, text.len - 1) : STR("");
}

/* A length and that many bytes. False for the length -1, which is NULL. */
static inline bool pg_get_value(ByteReader *in, Str *out) {
    uint32_t len = pg_get32(in);
    *out = len == UINT32_MAX ? (Str){0} : read_bytes(in, len);
    return len != UINT32_MAX;
}

/* Whether each of several values is binary: no code for all text, one for all alike, or one for each. */
typedef struct {
    Str codes;
} PgFormats;

#define PG_ALL_BINARY ((PgFormats){STR("\0\1")})
static inline size_t pg_formats_count(PgFormats formats) { return formats.codes.len / 2; }
static inline bool pg_is_binary(PgFormats formats, size_t index) {
    return formats.codes.len && formats.codes.data[formats.codes.len == 2 ? 1 : 2 * index + 1];
}

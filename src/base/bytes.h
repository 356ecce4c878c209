/* bytes.h: numbers and runs of bytes as weir's own files hold them: little-endian, or as varints of seven bits a byte.
 * After one short read every read gives zero or nothing, so a decoder reads straight down and checks once. */
#pragma once

#include "base/buf.h"

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "files and state pages are little-endian");

typedef struct {
    Str rest;
    bool failed;
} ByteReader;

static inline Str read_bytes(ByteReader *in, uint64_t len) {
    if (len > in->rest.len) in->failed = true;
    if (in->failed) return (Str){0};
    Str bytes = str_slice(in->rest, 0, len);
    in->rest = str_from(in->rest, len);
    return bytes;
}
uint8_t read_u8(ByteReader *in);
uint32_t read_u32(ByteReader *in);
uint64_t read_u64(ByteReader *in);
static inline int64_t read_i64(ByteReader *in) { return (int64_t)read_u64(in); }
uint64_t read_long_varint(ByteReader *in); /* read_varint, for one of any length */
static inline uint64_t read_varint(ByteReader *in) {
    const uint8_t *at = (const uint8_t *)in->rest.data;
    if (UNLIKELY(in->failed || in->rest.len < 2 || at[0] & at[1] & 0x80)) return read_long_varint(in);
    bool has_two = at[0] & 0x80;
    in->rest = str_from(in->rest, has_two ? 2 : 1);
    return has_two ? (at[0] & 0x7fU) | (uint64_t)at[1] << 7 : at[0];
}
static inline int64_t read_signed(ByteReader *in) { /* a zigzag varint: 0, -1, 1, -2 are 0, 1, 2, 3 */
    uint64_t bits = read_varint(in);
    return (int64_t)(bits >> 1 ^ -(bits & 1));
}
size_t read_item_count(ByteReader *in); /* a varint; it fails unless at least that many bytes follow */
static inline Str read_sized(ByteReader *in) { return read_bytes(in, read_varint(in)); }
static inline bool read_all(const ByteReader *in) { return !in->failed && !in->rest.len; }

static inline void put_u8(Buf *out, uint8_t value) { buf_putc(out, (char)value); }
static inline void put_u32(Buf *out, uint32_t value) { buf_append(out, &value, sizeof value); }
static inline void put_u64(Buf *out, uint64_t value) { buf_append(out, &value, sizeof value); }
static inline void put_i64(Buf *out, int64_t value) { buf_append(out, &value, sizeof value); }
void put_varint(Buf *out, uint64_t value);
static inline uint64_t zigzag(int64_t value) { return (uint64_t)value << 1 ^ (uint64_t)(value >> 63); }
static inline void put_signed(Buf *out, int64_t value) { put_varint(out, zigzag(value)); }
static inline size_t signed_size(int64_t value) { return (size_t)(70 - __builtin_clzll(zigzag(value) | 1)) / 7; }
void put_sized(Buf *out, Str bytes); /* its length as a varint, then itself */

/* CRC-32C of `bytes`, continuing from that of whatever came before them, or from 0. */
uint32_t crc32c(uint32_t before, Str bytes);

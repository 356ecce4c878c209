/* bytes.c: fixed and variable-length integers, and the checksum. */
#include "base/bytes.h"

#include <isa-l/crc.h>

#include "base/cpu.h"

static uint64_t read_fixed(ByteReader *in, size_t size) {
    uint64_t value = 0;
    Str bytes = read_bytes(in, size);
    if (bytes.len) memcpy(&value, bytes.data, size);
    return value;
}

uint8_t read_u8(ByteReader *in) { return (uint8_t)read_fixed(in, 1); }
uint32_t read_u32(ByteReader *in) { return (uint32_t)read_fixed(in, 4); }
uint64_t read_u64(ByteReader *in) { return read_fixed(in, 8); }

uint64_t read_long_varint(ByteReader *in) {
    uint64_t value = 0;
    for (unsigned shift = 0; shift < 64; shift += 7) {
        uint8_t byte = read_u8(in);
        value |= (uint64_t)(byte & 0x7f) << shift;
        if (byte < 0x80) return in->failed ? 0 : value;
    }
    in->failed = true;
    return 0;
}

size_t read_item_count(ByteReader *in) {
    uint64_t count = read_varint(in);
    if (count > in->rest.len) in->failed = true;
    return in->failed ? 0 : count;
}

void put_varint(Buf *out, uint64_t value) {
    for (; value >= 0x80; value >>= 7) put_u8(out, (uint8_t)(value | 0x80));
    put_u8(out, (uint8_t)value);
}

void put_sized(Buf *out, Str bytes) {
    put_varint(out, bytes.len);
    buf_put(out, bytes);
}

uint32_t crc32c(uint32_t before, Str bytes) {
    uint32_t crc = ~before;
    for (size_t len; bytes.len; bytes = str_from(bytes, len)) { /* ISA-L takes an int */
        len = MIN(bytes.len, 1U << 30);
        crc = crc32_iscsi((unsigned char *)bytes.data, (int)len, crc);
    }
    cpu_clear_wide_vectors();
    return ~crc;
}

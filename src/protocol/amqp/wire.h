/* wire.h: AMQP 0-9-1's numbers, strings and frames. Numbers are big-endian.
 *
 *     frame   type:u8  channel:u16  size:u32  payload  0xCE */
#pragma once

#include "base/bytes.h"

typedef enum { FRAME_METHOD = 1, FRAME_HEADER, FRAME_BODY, FRAME_HEARTBEAT = 8 } FrameType;

enum { FRAME_END = 0xCE, FRAME_OVERHEAD = 8, MOST_SHORT_TEXT = 255 };

static inline uint64_t read_number(ByteReader *in, size_t width) {
    Str bytes = read_bytes(in, width);
    uint64_t number = 0;
    for (size_t i = 0; i < bytes.len; i++) number = number << 8 | (uint8_t)bytes.data[i];
    return number;
}

static inline Str read_short_text(ByteReader *in) { return read_bytes(in, read_number(in, 1)); }
static inline Str read_long_text(ByteReader *in) { return read_bytes(in, read_number(in, 4)); }

static inline void set_number(char *at, uint64_t number, size_t width) {
    for (; width--; number >>= 8) at[width] = (char)number;
}

static inline void put_number(Buf *out, uint64_t number, size_t width) {
    set_number(buf_reserve(out, width), number, width);
    out->len += width;
}

/* One that is too long is cut between two characters. */
static inline void put_short_text(Buf *out, Str text) {
    size_t len = MIN(text.len, MOST_SHORT_TEXT);
    while (len && len < text.len && (text.data[len] & 0xC0) == 0x80) len--;
    put_number(out, len, 1);
    buf_append(out, text.data, len);
}

static inline void put_long_text(Buf *out, Str text) {
    put_number(out, text.len, 4);
    buf_put(out, text);
}

/* What is written between these two gets its size before it. The first gives `start`. */
static inline size_t begin_sized(Buf *out) {
    put_u32(out, 0);
    return out->len;
}
static inline void end_sized(Buf *out, size_t start) { set_number(out->data + start - 4, out->len - start, 4); }

static inline size_t begin_frame(Buf *out, FrameType type, uint16_t channel) {
    put_number(out, (uint64_t)type << 16 | channel, 3);
    return begin_sized(out);
}

static inline void end_frame(Buf *out, size_t start) {
    end_sized(out, start);
    put_u8(out, FRAME_END);
}

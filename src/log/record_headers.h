/* record_headers.h: the headers of a LogRecord. They are a count, as put_signed writes it, and then each of these. */
#pragma once

#include "base/bytes.h"

typedef struct {
    Str name, value; /* .data is NULL for a null value. Names may repeat */
} NamedBytes;

static inline void put_record_header(Buf *out, NamedBytes header) {
    put_signed(out, (int64_t)header.name.len);
    buf_put(out, header.name);
    put_signed(out, header.value.data ? (int64_t)header.value.len : -1);
    buf_put(out, header.value);
}

static inline NamedBytes read_record_header(ByteReader *in) {
    NamedBytes header = {read_bytes(in, (uint64_t)read_signed(in))};
    int64_t len = read_signed(in);
    if (len >= 0) header.value = read_bytes(in, (uint64_t)len);
    return header;
}

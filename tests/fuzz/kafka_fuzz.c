/* kafka_fuzz.c: any bytes from a Kafka client. The replies must be whole frames, in the order of their requests.
 *
 * An input that starts with \377 is sent as it is. In any other, requests have no sizes and each ends in \377\376, so
 * that a mutation need not mend a length. */
#include <endian.h>

#include "base/bytes.h"
#include "protocol_kit.h"

enum { KEY_SASL_HANDSHAKE = 17 };

static Str frame(Arena *arena, Str rest) {
    Buf out = {.arena = arena};
    for (const char *end; rest.len && (end = memmem(rest.data, rest.len, "\377\376", 2));) {
        size_t len = (size_t)(end - rest.data);
        put_u32(&out, htobe32((uint32_t)len));
        buf_append(&out, rest.data, len);
        rest = str_from(rest, len + 2);
    }
    return buf_str(&out);
}

static ByteReader next_frame(ByteReader *in) {
    ByteReader body = {read_bytes(in, be32toh(read_u32(in)))};
    if (in->failed) abort();
    return body;
}

/* A request may have no reply. After a SaslHandshake, frames may be bare tokens. */
static void expect_order(ByteReader requests, ByteReader replies) {
    for (bool has_headers = true; replies.rest.len;) {
        ByteReader reply = next_frame(&replies), request;
        uint32_t correlation = read_u32(&reply);
        for (bool is_found = !has_headers; !is_found; is_found = read_u32(&request) == correlation) {
            request = next_frame(&requests);
            has_headers &= be32toh(read_u32(&request)) >> 16 != KEY_SASL_HANDSHAKE;
        }
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    begin_input(&protocol_kafka);
    Arena arena = {0};
    Str input = {(const char *)data, size};
    input = size && data[0] == 0xff ? str_from(input, 1) : frame(&arena, input);
    expect_order((ByteReader){input}, (ByteReader){converse(&protocol_kafka, &arena, input)});
    arena_free(&arena);
    return 0;
}

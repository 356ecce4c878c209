/* amqp1_fuzz.c: any AMQP 1.0 client gets whole frames, and messages that the server itself would take. An input that
 * begins with 0xff is sent as it is. Any other follows an open and a begin, and is a run of  channel:u8  body  0xff
 * 0xfe, so that a changed body stays in a sound frame. */
#include "protocol/amqp1/frame.h"
#include "protocol/amqp1/message.h"
#include "protocol_kit.h"

enum { TRANSFER_HAS_MORE = 5, PAUSE_FRAMES = 2 * READ_BYTES / FRAME_HEADER_BYTES };

static void put_frame(Buf *out, uint8_t channel, Str body) {
    char header[FRAME_HEADER_BYTES];
    wire_frame_header(header, FRAME_OF_AMQP, channel, body.len);
    buf_append(out, header, sizeof header);
    buf_put(out, body);
}

/* Empty frames give the server turns in which to answer an attach or a flow. */
static Str frames_of(Arena *arena, Str rest) {
    Buf out = {.arena = arena};
    buf_put(&out, AMQP_HEADER);
    put_frame(&out, 0, STR("\0\x53\x10\xc0\4\1\xa1\1c"));
    put_frame(&out, 0, STR("\0\x53\x11\xc0\7\4\x40\x43\x52\x40\x52\x40"));
    for (const char *end; rest.len && (end = memmem(rest.data, rest.len, "\377\376", 2));) {
        ByteReader in = {{rest.data, (size_t)(end - rest.data)}};
        rest = str_from(rest, in.rest.len + 2);
        uint8_t channel = read_u8(&in);
        put_frame(&out, channel, in.rest);
        uint64_t kind = datum_read(&in).descriptor;
        for (size_t i = 0; (kind == IS_ATTACH || kind == IS_FLOW) && i < PAUSE_FRAMES; i++)
            put_frame(&out, 0, (Str){0});
    }
    return buf_str(&out);
}

static void expect_sense(Str rest) {
    for (bool is_in_pieces = false; rest.len;) {
        if (str_starts_with(rest, AMQP_HEADER) || str_starts_with(rest, SASL_HEADER)) {
            rest = str_from(rest, AMQP_HEADER.len);
            continue;
        }
        ByteReader in = {rest};
        uint32_t size = be32toh(read_u32(&in));
        read_u32(&in);
        ByteReader body = {read_bytes(&in, size - FRAME_HEADER_BYTES)};
        if (in.failed) abort();
        rest = in.rest;
        Datum performative = datum_read(&body), has_more = datum_field(&performative, TRANSFER_HAS_MORE);
        if (performative.descriptor != IS_TRANSFER) continue;
        is_in_pieces |= datum_is_true(&has_more);
        if (!is_in_pieces && !sections_read(body.rest, &(Sections){0}, &(Error){0})) abort();
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    begin_input(&protocol_amqp_1);
    Arena arena = {0};
    Str input = {(const char *)data, size};
    bool is_raw = size && data[0] == 0xff;
    expect_sense(converse(&protocol_amqp_1, &arena, is_raw ? str_from(input, 1) : frames_of(&arena, input)));
    arena_free(&arena);
    return 0;
}

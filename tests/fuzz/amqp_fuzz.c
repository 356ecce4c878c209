/* amqp_fuzz.c: any AMQP 0-9-1 client gets whole frames of at most its frame-max, in which every method and message can
 * be read. An input that begins with 0xff is sent as it is. Any other follows a handshake that opens channel 1, and is
 * a run of  type:u8  channel:u8  payload  0xff 0xfe,  so that a changed payload stays in a sound frame. */
#include "protocol/amqp/content.h"
#include "protocol/amqp/methods.h"
#include "protocol_kit.h"

enum { SMALL_FRAME_MAX = 4096, LARGEST_FRAME_MAX = 128 << 10 };

#define PROTOCOL_HEADER STR("AMQP\0\0\x09\1")

static void put_handshake(Buf *out) {
    buf_put(out, PROTOCOL_HEADER);
    amqp_method_put(out, 0, CONNECTION_START_OK, &(Arguments){.mechanism = STR("PLAIN"), .response = STR("\0open\0")});
    amqp_method_put(out, 0, CONNECTION_TUNE_OK, &(Arguments){.frame_max = SMALL_FRAME_MAX});
    amqp_method_put(out, 0, CONNECTION_OPEN, &(Arguments){.virtual_host = STR("/")});
    amqp_method_put(out, 1, CHANNEL_OPEN, &(Arguments){0});
}

static Str frames_of(Arena *arena, Str rest) {
    Buf out = {.arena = arena};
    put_handshake(&out);
    for (const char *end; rest.len && (end = memmem(rest.data, rest.len, "\377\376", 2));) {
        ByteReader in = {{rest.data, (size_t)(end - rest.data)}};
        rest = str_from(rest, in.rest.len + 2);
        FrameType type = read_u8(&in);
        size_t start = begin_frame(&out, type, read_u8(&in));
        buf_put(&out, in.rest);
        end_frame(&out, start);
    }
    return buf_str(&out);
}

static ByteReader next_frame(ByteReader *in, FrameType type, size_t frame_max) {
    bool is_of_type = read_u8(in) == type;
    read_number(in, 2);
    Str payload = read_long_text(in);
    if (!is_of_type || read_u8(in) != FRAME_END || payload.len + FRAME_OVERHEAD > frame_max) abort();
    return (ByteReader){payload};
}

static void expect_content(ByteReader *in, size_t frame_max, Arena *arena) {
    ByteReader header = next_frame(in, FRAME_HEADER, frame_max);
    if (read_number(&header, 4) != BASIC_CLASS << 16) abort();
    uint64_t size = read_number(&header, 8), come = 0;
    if (!amqp_properties_read(header.rest, arena, &(Message){0}, &(Error){0})) abort();
    while (come < size) come += next_frame(in, FRAME_BODY, frame_max).rest.len;
    if (come != size) abort();
}

static void expect_sense(ByteReader in, size_t frame_max, Arena *arena) {
    for (bool has_closed = false; in.rest.len && !str_equal(in.rest, PROTOCOL_HEADER);) {
        if (in.rest.data[0] == FRAME_HEARTBEAT) {
            next_frame(&in, FRAME_HEARTBEAT, FRAME_OVERHEAD);
            continue;
        }
        ByteReader frame = next_frame(&in, FRAME_METHOD, frame_max);
        const AmqpMethod *method = amqp_method_find(read_number(&frame, 4));
        if (has_closed || !method || !amqp_fields_read(frame.rest, method->fields, &(Arguments){0}, arena, &(Error){0}))
            abort();
        MethodId id = method->id;
        if (id == BASIC_DELIVER || id == BASIC_GET_OK || id == BASIC_RETURN) expect_content(&in, frame_max, arena);
        has_closed = id == CONNECTION_CLOSE || id == CONNECTION_CLOSE_OK;
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    begin_input(&protocol_amqp_0);
    Arena arena = {0};
    Str input = {(const char *)data, size};
    bool is_raw = size && data[0] == 0xff;
    Str output = converse(&protocol_amqp_0, &arena, is_raw ? str_from(input, 1) : frames_of(&arena, input));
    expect_sense((ByteReader){output}, is_raw ? LARGEST_FRAME_MAX : SMALL_FRAME_MAX, &arena);
    arena_free(&arena);
    return 0;
}

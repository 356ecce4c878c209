/* mqtt_fuzz.c: any bytes from MQTT clients. The replies must be whole packets, from a CONNACK to at most one
 * DISCONNECT.
 *
 * An input that starts with G is sent as it is, for a WebSocket, and one that starts with \377 without that. In any
 * other, packets have no lengths and each ends in \377\376, so that a mutation need not mend a length. There an empty
 * one begins a new connection. */
#include "protocol/mqtt/packet.h"
#include "protocol_kit.h"

static void expect_packets(Str replies) {
    for (bool is_first = true; replies.len; is_first = false) {
        Packet packet;
        size_t size;
        if (mqtt_read_frame(replies, &packet, &size) != FRAME_WHOLE || is_first != (packet.type == PACKET_CONNACK))
            abort();
        replies = str_from(replies, size);
        if (packet.type == PACKET_DISCONNECT && replies.len) abort();
    }
}

static void talk(Arena *arena, Str input) {
    Str replies = converse(&protocol_mqtt, arena, input);
    if (!str_starts_with(input, STR("G")))
        expect_packets(replies);
    else if (replies.len && !str_starts_with(replies, STR("HTTP/1.1 ")))
        abort();
}

/* Takes one connection's packets off `rest`. */
static Str frame(Arena *arena, Str *rest) {
    Buf out = {.arena = arena};
    while (rest->len) {
        const char *end = memmem(rest->data, rest->len, "\377\376", 2);
        Str packet = str_slice(*rest, 0, end ? (size_t)(end - rest->data) : rest->len);
        *rest = str_from(*rest, packet.len + (end ? 2 : 0));
        if (!packet.len) break;
        buf_putc(&out, packet.data[0]);
        put_sized(&out, str_from(packet, 1));
    }
    return buf_str(&out);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    begin_input(&protocol_mqtt);
    Arena arena = {0};
    Str input = {(const char *)data, size};
    if (size && (data[0] == 'G' || data[0] == 0xff))
        talk(&arena, str_from(input, data[0] == 0xff));
    else
        while (input.len) talk(&arena, frame(&arena, &input));
    arena_free(&arena);
    return 0;
}

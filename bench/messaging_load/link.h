/* link.h: one connection of messaging_load, and the protocols that it can speak. They have no sockets. */
#pragma once

#include "base/bytes.h"

enum { BODY_BYTES = 200, MOST_WINDOW = 65535 };

typedef struct {
    char lane[64];   /* the name of its queue, or of its topic and session */
    uint16_t window; /* for what it sends and for what it is sent */
    bool publishes, subscribes;

    Buf in, out;
    bool is_ready, is_leaving;
    uint64_t sent, received;
    uint64_t confirmed; /* all up to this one, counting from 1 */
    bool *is_confirmed; /* of those after it, by their number modulo the window */
} Link;

typedef struct {
    const char *name;
    void (*greet)(Link *link); /* `take` goes on from there, until the link is ready */
    void (*publish)(Link *link, Str body);
    size_t (*take)(Link *link, Str input); /* gives how much it used */
    void (*leave)(Link *link);             /* the broker then closes the connection, or `take` clears is_ready */
} Wire;

extern const Wire wire_amqp, wire_mqtt;

void link_confirm(Link *link, uint64_t number);
void link_receive(Link *link, Str bytes);

__attribute__((noreturn)) PRINTF_LIKE(1, 2) void fail(const char *format, ...);

static inline void put_big(Buf *out, uint64_t value, size_t bytes) {
    uint64_t big = htobe64(value);
    buf_append(out, (const char *)&big + sizeof big - bytes, bytes);
}

static inline uint64_t read_big(ByteReader *in, size_t bytes) {
    Str digits = read_bytes(in, bytes);
    uint64_t value = 0;
    for (size_t i = 0; i < digits.len; i++) value = value << 8 | (uint8_t)digits.data[i];
    return value;
}

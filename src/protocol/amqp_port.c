/* amqp_port.c: AMQP 0-9-1 and 1.0 share a port. A client's first eight bytes say which it speaks, and are left for that
 * protocol to read. 0-9-1 gets any that are neither's, and answers with its own. */
#include "protocol/transport.h"

enum { HEADER_BYTES = 8 };

typedef struct {
    Conversation conversation;
    bool has_spoken;
    const ProtocolType *protocol;
    Conversation *inner;
} Caller;

static Conversation *port_open(Peer *peer) {
    Caller *self = mem_alloc(sizeof *self);
    *self = (Caller){{peer}};
    return &self->conversation;
}

/* "AMQP", a layer such as SASL, and the version. */
static bool is_of_version_1(Str header) {
    return str_starts_with(header, STR("AMQP")) && str_starts_with(str_from(header, 5), STR("\1\0\0"));
}

static size_t port_advance(Conversation *conversation, Str input) {
    Caller *self = (Caller *)conversation;
    if (!self->has_spoken && input.len) {
        self->has_spoken = true;
        if (!transport_choose(conversation->peer, input.data[0])) return 0;
    }
    if (!self->inner && input.len >= HEADER_BYTES) {
        self->protocol = is_of_version_1(input) ? &protocol_amqp_1 : &protocol_amqp_0;
        self->inner = self->protocol->open(conversation->peer);
    }
    return self->inner ? self->protocol->advance(self->inner, input) : 0;
}

static void port_farewell(Conversation *conversation) {
    Caller *self = (Caller *)conversation;
    if (self->inner && self->protocol->farewell) self->protocol->farewell(self->inner);
}

static void port_close(Conversation *conversation) {
    Caller *self = (Caller *)conversation;
    if (self->inner) self->protocol->close(self->inner);
    free(self);
}

const ProtocolType protocol_amqp = {"AMQP", .open = port_open, .advance = port_advance, .farewell = port_farewell,
                                    .close = port_close};

/* node.c: reading and writing addresses. */
#include "protocol/amqp1/node.h"

#include "base/utf8.h"
#include "function/text.h"

#define QUEUES STR("/queues/")
#define EXCHANGES STR("/exchanges/")

static bool percent_decode(Arena *arena, Str text, Str *out) {
    *out = percent_decoded(arena, text, '+');
    return out->data && !(text.len && memchr(text.data, '/', text.len));
}

void put_percent_encoded(Buf *out, Str text) {
    for (size_t i = 0; i < text.len; i++) {
        uint8_t c = (uint8_t)text.data[i];
        if (c == '/' || c == '%' || c < ' ' || c > '~')
            buf_printf(out, "%%%02X", c);
        else
            put_u8(out, c);
    }
}

static bool read_path(Arena *arena, Str address, Node *out) {
    if (str_starts_with(address, QUEUES)) return percent_decode(arena, str_from(address, QUEUES.len), &out->key);
    if (!str_starts_with(address, EXCHANGES)) return false;
    Str rest = str_from(address, EXCHANGES.len), exchange;
    return str_next_part(&rest, '/', &exchange) && exchange.len && percent_decode(arena, exchange, &out->exchange) &&
           percent_decode(arena, rest, &out->key);
}

bool node_read(Arena *arena, Str address, bool is_topic, Node *out, Error *err) {
    *out = (Node){STR(""), STR("")};
    if (!address.len) return error_set(err, ERR_NAME, "an address is missing");
    if (str_starts_with(address, TEMPORARY_TOPIC_PREFIX))
        out->exchange = address;
    else if (address.data[0] != '/')
        *out = (Node){is_topic ? TOPIC_EXCHANGE : STR(""), address, !str_starts_with(address, STR("amq."))};
    else if (!read_path(arena, address, out))
        return error_set(err, ERR_NAME,
                         "the address \"%s\" is neither /queues/NAME nor /exchanges/NAME/KEY, with each part "
                         "percent-encoded",
                         excerpt(address).text);
    return true;
}

static bool stands_alone(Str name) {
    return name.len && name.data[0] != '/' && utf8_valid(name) && !str_starts_with(name, TEMPORARY_TOPIC_PREFIX);
}

Str node_address(Arena *arena, const Node *self, bool says_topic) {
    if (node_is_temporary_topic(self)) return self->exchange;
    if ((node_is_queue(self) || (says_topic && node_is_topic(self))) && stands_alone(self->key)) return self->key;
    Buf out = {.arena = arena};
    buf_put(&out, node_is_queue(self) ? QUEUES : EXCHANGES);
    put_percent_encoded(&out, self->exchange);
    if (self->exchange.len && self->key.len) buf_putc(&out, '/');
    put_percent_encoded(&out, self->key);
    return buf_str(&out);
}

Queue *node_queue(RouterClient *client, const Node *self, Error *err) {
    Queue *queue = router_find_queue(client->router, QUEUE_NAMED, self->key, err);
    if (queue || !self->is_made_on_use) return queue;
    return queue_declare(client, &(QueueSpec){QUEUE_NAMED, self->key, .is_durable = true}, err);
}

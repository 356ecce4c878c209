/* container.c: opening a connection, and closing it with a reason. */
#include "protocol/amqp1/container.h"

#include "protocol/amqp1/node.h"

#define SOLE_CONNECTION "sole-connection-for-container"

enum { LEAST_IDLE_MILLIS = 100, KEPT_SCRATCH_BYTES = 64 << 10 };

const char *condition_name(const Error *why) {
    switch (why->code) {
    case ERR_NO_TABLE: return "amqp:not-found";
    case ERR_DENIED: return "amqp:unauthorized-access";
    case ERR_BUSY: return "amqp:resource-locked";
    case ERR_EXISTS:
    case ERR_NOT_NOW: return "amqp:precondition-failed";
    case ERR_LIMIT: return "amqp:resource-limit-exceeded";
    case ERR_UNSUPPORTED: return "amqp:not-implemented";
    case ERR_DATA: return "amqp:decode-error";
    case ERR_IO:
    case ERR_DAMAGED: return "amqp:internal-error";
    default: return "amqp:invalid-field";
    }
}

void condition_set(pn_condition_t *condition, const char *name, const Error *why) {
    pn_condition_format(condition, name ? name : condition_name(why), "%s%s%s", why->message, *why->hint ? ". " : "",
                        why->hint);
}

void container_flush(Container *self) {
    for (pn_bytes_t bytes = pn_connection_driver_write_buffer(&self->driver); bytes.size;) {
        buf_append(&container_peer(self)->out, bytes.start, bytes.size);
        bytes = pn_connection_driver_write_done(&self->driver, bytes.size);
    }
}

void container_rest(Container *self) {
    if (arena_size(&self->scratch) > KEPT_SCRATCH_BYTES) arena_free(&self->scratch);
    arena_reset(&self->scratch);
}

void container_feed(Container *self, Str bytes) {
    for (ssize_t taken; bytes.len && (taken = pn_transport_push(self->driver.transport, bytes.data, bytes.len)) > 0;)
        bytes = str_from(bytes, (size_t)taken);
}

void container_close(Container *self) {
    pn_connection_close(self->driver.connection);
    container_flush(self);
    self->is_closing = true;
    container_peer(self)->close(container_peer(self));
}

void container_fail(Container *self, const char *condition, const Error *why) {
    if (self->is_closing) return;
    Error event = *why;
    error_prefix(&event, "closed, since ");
    container_peer(self)->report(container_peer(self), event.message);
    condition_set(pn_connection_condition(self->driver.connection), condition, why);
    container_close(self);
}

static bool has_rival(const Container *self) {
    const Router *router = container_router(self);
    for (const RouterClient *each = NULL; (each = router_client_after(router, each));) {
        if (each->protocol != amqp1_protocol_name) continue;
        const Container *other = OWNER_OF(each, Container, messenger.client);
        if (other->is_open && !other->is_closing && (self->wants_to_be_sole || other->wants_to_be_sole) &&
            str_equal(buf_str(&other->identity), buf_str(&self->identity)))
            return true;
    }
    return false;
}

static bool check_open(const WireFrame *open, Error *err) {
    uint64_t idle = open->fields[OPEN_IDLE_TIMEOUT].bits;
    if (open->fields[OPEN_CONTAINER].bytes.len > MOST_NAME_LENGTH)
        return error_set(err, ERR_NAME, "a container's id has up to %d bytes", MOST_NAME_LENGTH);
    return !idle || idle >= LEAST_IDLE_MILLIS ||
           error_set(err, ERR_USAGE, "an idle timeout is at least %d ms", LEAST_IDLE_MILLIS);
}

/* An open must come before a close. Its property tells a JMS client not to rejoice yet. */
static void refuse_open(Container *self, const Error *why, bool is_for_its_id) {
    pn_connection_t *connection = self->driver.connection;
    pn_data_fill(pn_connection_properties(connection), "{so}", "amqp:connection-establishment-failed", true);
    if (is_for_its_id)
        pn_data_fill(pn_condition_info(pn_connection_condition(connection)), "{ss}", "invalid-field", "container-id");
    container_fail(self, NULL, why);
}

void container_greet(Container *self, const WireFrame *open) {
    pn_connection_t *connection = self->driver.connection;
    const char *id = pn_connection_remote_container(connection);
    RouterClient *client = container_client(self);
    client->name = str_of(id ? id : "");
    buf_puts(&self->identity, "jms/");
    put_percent_encoded(&self->identity, client->user);
    buf_putc(&self->identity, '/');
    put_percent_encoded(&self->identity, client->name);
    self->wants_to_be_sole = datum_has_symbol(&open->fields[OPEN_DESIRED], STR(SOLE_CONNECTION));
    pn_connection_set_container(connection, "weir");
    Error err;
    if (!check_open(open, &err)) {
        refuse_open(self, &err, false);
    } else if (has_rival(self)) {
        error_set(&err, ERR_NAME, "another connection has the id \"%s\"", excerpt(client->name).text);
        refuse_open(self, &err, true);
    } else {
        pn_data_fill(pn_connection_offered_capabilities(connection), "@T[sss]", PN_SYMBOL, "ANONYMOUS-RELAY",
                     "SHARED-SUBS", SOLE_CONNECTION);
        pn_data_fill(pn_connection_properties(connection), "{sSsS}", "product", "weir", "version", WEIR_VERSION);
        pn_connection_open(connection);
        self->is_open = true;
    }
}

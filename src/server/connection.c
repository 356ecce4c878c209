/* connection.c: reading, writing, back-pressure and closing for one socket.
 *
 *     socket -> received -> (TLS) -> advance -> peer.out -> (TLS -> wire) -> socket
 *                             unused input waits in `input`; what the socket will not take yet, in a Backlog */
#include "server/connection.h"

#include "base/list.h"
#include "server/admission.h"
#include "server/events.h"

enum {
    FRAMING_BYTES = 64, /* what a protocol may put around a message of the greatest size */
    MOST_SPARE_BYTES = 4 * PEER_FULL_BYTES,
    LONG_READ_BYTES = 4 * READ_BYTES,
    KEEPALIVE_SECONDS = 60,
};

typedef enum {
    TALKING,
    FINISHING, /* the conversation is over, and its last output is being sent */
    LINGERING, /* until the client closes: to close with input unread would reset the connection and lose that output */
    DROPPED,
} Phase;

typedef struct {
    uv_write_t request;
    Buf bytes;
} Backlog;

struct Connection {
    Peer peer;
    uv_tcp_t socket;
    Connections *owner;
    const ProtocolType *protocol;
    Conversation *conversation;
    Tls *tls;
    Buf input, wire;
    size_t input_used, backlog_bytes;
    Phase phase;
    bool is_woken, is_reading, was_full, input_ended, is_abandoned;
    bool is_behind; /* its last advance ran out of room or gave up its turn, so more input would only wait */
    uint64_t read_in_turn;
    int64_t deadline; /* by clock_elapsed; 0 unless it is listed in `timed` */
    TAILQ_ENTRY(Connection) in_all, in_woken, in_timed, in_abandoned;
    AddressText address, own_host;
};

static void settle(Connection *self);

static uv_stream_t *stream_of(Connection *self) { return (uv_stream_t *)&self->socket; }

static void clear_deadline(Connection *self) {
    if (self->deadline) TAILQ_REMOVE(&self->owner->timed, self, in_timed);
    self->deadline = 0;
}

static void set_deadline(Connection *self) {
    if (self->deadline) return;
    self->deadline = clock_elapsed() + self->owner->config->login_micros;
    TAILQ_INSERT_TAIL(&self->owner->timed, self, in_timed);
}

static void clear_wake(Connection *self) {
    if (!self->is_woken) return;
    self->is_woken = false;
    self->owner->woken_count--;
    TAILQ_REMOVE(&self->owner->woken, self, in_woken);
}

static void peer_wake(Peer *peer) {
    Connection *self = (Connection *)peer;
    if (self->is_woken || self->phase == DROPPED) return;
    self->is_woken = true;
    self->owner->woken_count++;
    TAILQ_INSERT_TAIL(&self->owner->woken, self, in_woken);
}

static void peer_close(Peer *peer) {
    Connection *self = (Connection *)peer;
    if (self->phase != TALKING) return;
    self->phase = FINISHING;
    peer_wake(peer);
}

static LoginKind peer_login_kind(const Peer *peer, Str user) {
    const ServerConfig *config = ((const Connection *)peer)->owner->config;
    Admission admission = {address_is_loopback(&config->address), config->allows_anonymous};
    return admission_kind(admission, database_has_users(peer->database), user);
}

static void peer_logged_in(Peer *peer) {
    Connection *self = (Connection *)peer;
    clear_deadline(self);
    peer->message_bytes = self->owner->config->message_bytes;
}

static void peer_start_tls(Peer *peer) {
    Connection *self = (Connection *)peer;
    TlsIdentity *identity = self->owner->config->identity;
    assert(identity && !self->tls);
    buf_put(&self->wire, buf_str(&peer->out));
    peer->out.len = 0;
    self->tls = tls_new(identity, &self->wire);
    peer->has_tls = true;
    peer->binding = tls_identity_binding(identity);
}

static void peer_report(Peer *peer, const char *event) {
    log_event("%s client %s: %s", ((Connection *)peer)->protocol->name, peer->address, event);
}

static Str unused_input(const Connection *self) { return str_from(buf_str(&self->input), self->input_used); }

static void forget_input(Connection *self) {
    buf_free(&self->input);
    self->input_used = 0;
}

static void end_conversation(Connection *self) {
    if (!self->conversation) return;
    self->protocol->close(self->conversation);
    self->conversation = NULL;
    self->owner->admitted_count -= !self->peer.is_one_too_many;
    if (self->is_abandoned) TAILQ_REMOVE(&self->owner->abandoned, self, in_abandoned);
    forget_input(self);
}

static void free_connection(uv_handle_t *socket) {
    Connection *self = socket->data;
    tls_free(self->tls);
    buf_free(&self->peer.out);
    buf_free(&self->wire);
    free(self);
}

/* Its memory lasts until the end of the turn. */
static void drop(Connection *self) {
    if (self->phase == DROPPED) return;
    self->phase = DROPPED;
    end_conversation(self);
    clear_wake(self);
    clear_deadline(self);
    TAILQ_REMOVE(&self->owner->all, self, in_all);
    self->owner->socket_count--;
    uv_close((uv_handle_t *)&self->socket, free_connection);
}

static void backlog_sent(uv_write_t *request, int status) {
    Connection *self = request->handle->data;
    buf_free(&((Backlog *)request)->bytes);
    free(request);
    self->backlog_bytes = 0;
    if (status < 0) drop(self);
    settle(self);
}

/* Empties `bytes`, and takes its memory too unless the socket takes them all at once. */
static bool send_bytes(Connection *self, Buf *bytes) {
    uv_buf_t rest = {.base = bytes->data, .len = bytes->len};
    int sent = uv_try_write(stream_of(self), &rest, 1);
    if (sent < 0 && sent != UV_EAGAIN) return false;
    rest.base += MAX(sent, 0);
    rest.len -= (size_t)MAX(sent, 0);
    bytes->len = 0;
    if (!rest.len) return true;
    Backlog *backlog = mem_alloc(sizeof *backlog);
    if (uv_write(&backlog->request, stream_of(self), &rest, 1, backlog_sent) < 0) {
        free(backlog);
        return false;
    }
    backlog->bytes = *bytes;
    *bytes = (Buf){0};
    self->backlog_bytes = rest.len;
    return true;
}

static bool send_output(Connection *self) {
    Buf *out = &self->peer.out;
    if (self->backlog_bytes) return true;
    if (!self->tls) return !out->len || send_bytes(self, out);
    if (out->len && tls_encrypt(self->tls, buf_str(out))) out->len = 0;
    if (self->phase == FINISHING) tls_end(self->tls);
    bool ok = !self->wire.len || send_bytes(self, &self->wire);
    buf_free(&self->wire);
    return ok;
}

static void move_buffer(Buf *to, Buf *from) {
    *to = *from;
    *from = (Buf){0};
}

static void give_back_output(Connection *self) {
    Buf *out = &self->peer.out, *spare = &self->owner->spare_out;
    if (out->len) return;
    if (!spare->data && out->capacity <= MOST_SPARE_BYTES) move_buffer(spare, out);
    buf_free(out);
}

/* What it gives is good until the next call. */
static Str decrypt(Connection *self, Str received) {
    Buf *plain = &self->owner->decrypted;
    Error err;
    plain->len = 0;
    TlsState state = tls_decrypt(self->tls, received, plain, &err);
    if (state == TLS_ENDED) self->input_ended = true;
    if (state == TLS_FAILED) {
        peer_report(&self->peer, err.message);
        peer_close(&self->peer);
    }
    return buf_str(plain);
}

static void use_input(Connection *self, size_t used) {
    self->input_used += used;
    if (self->input_used == self->input.len) {
        forget_input(self);
    } else if (self->input_used > self->input.len / 2) { /* no sooner, or a long pipeline would take quadratic time */
        buf_cut(&self->input, 0, self->input_used);
        self->input_used = 0;
    }
}

static void advance(Connection *self, Str fresh) {
    clear_wake(self);
    if (self->phase != TALKING) return;
    bool is_held = self->input.len > 0, had_tls = self->tls != NULL;
    if (is_held) buf_put(&self->input, fresh);
    if (!self->peer.out.data) move_buffer(&self->peer.out, &self->owner->spare_out);
    Str input = is_held ? unused_input(self) : fresh;
    size_t used = self->protocol->advance(self->conversation, input);
    assert(used <= input.len);
    self->is_behind =
        (peer_is_full(&self->peer) && !self->peer.takes_while_full) || self->is_woken || self->peer.is_waiting;
    if (self->tls && !had_tls) { /* what came early is never taken for something that TLS protected */
        Str plain = decrypt(self, str_from(input, used));
        forget_input(self);
        buf_put(&self->input, plain);
    } else if (is_held) {
        use_input(self, used);
    } else {
        buf_put(&self->input, str_from(fresh, used));
    }
}

/* An empty buffer ends libuv's loop of reads, in which one client could keep the others waiting. */
static void lend_buffer(uv_handle_t *socket, size_t suggested UNUSED, uv_buf_t *buffer) {
    Connection *self = socket->data;
    size_t unused = unused_input(self).len;
    bool is_long = unused >= READ_BYTES && unused + LONG_READ_BYTES <= self->peer.message_bytes;
    if (self->read_in_turn == self->owner->turn)
        *buffer = uv_buf_init(NULL, 0);
    else if (is_long && !self->tls) /* more of a long message goes straight to its place */
        *buffer = uv_buf_init(buf_reserve(&self->input, LONG_READ_BYTES), LONG_READ_BYTES);
    else
        *buffer = uv_buf_init(self->owner->received, READ_BYTES);
    self->read_in_turn = self->owner->turn;
}

static void received(uv_stream_t *socket, ssize_t len, const uv_buf_t *buffer) {
    Connection *self = socket->data;
    if (len == 0 || len == UV_ENOBUFS) return;
    if (len == UV_EOF) {
        self->input_ended = true;
    } else if (len < 0) {
        drop(self);
    } else if (buffer->base != self->owner->received) {
        self->input.len += (size_t)len;
        advance(self, (Str){0});
    } else if (self->phase == TALKING) {
        Str bytes = {buffer->base, (size_t)len};
        advance(self, self->tls ? decrypt(self, bytes) : bytes);
    }
    settle(self);
}

static bool wants_input(const Connection *self) {
    size_t unused = unused_input(self).len;
    if (self->input_ended || unused > self->peer.message_bytes + FRAMING_BYTES) return false;
    return unused < READ_BYTES || !self->is_behind;
}

static bool adjust_reading(Connection *self) {
    if (self->is_reading == wants_input(self)) return true;
    self->is_reading = !self->is_reading;
    uv_stream_t *stream = stream_of(self);
    return (self->is_reading ? uv_read_start(stream, lend_buffer, received) : uv_read_stop(stream)) == 0;
}

static void note_room(Connection *self) {
    self->peer.unsent = self->backlog_bytes + self->wire.len;
    bool is_full = peer_is_full(&self->peer);
    if (self->was_full && !is_full) peer_wake(&self->peer);
    self->was_full = is_full;
}

/* A client that has stopped sending still gets the answers that need no waiting. */
static void follow_end_of_input(Connection *self) {
    if (!self->peer.is_held_up) {
        if (!self->is_woken && !self->backlog_bytes) peer_close(&self->peer);
    } else if (!self->is_abandoned && !self->peer.is_one_too_many) {
        self->is_abandoned = true;
        TAILQ_INSERT_TAIL(&self->owner->abandoned, self, in_abandoned);
    }
}

/* After anything has happened to it: sends what there is, and decides what to wait for. */
static void settle(Connection *self) {
    if (self->phase == DROPPED) return;
    note_room(self);
    if (self->phase == FINISHING) {
        end_conversation(self);
        set_deadline(self);
    }
    if (self->phase != LINGERING && !send_output(self)) {
        drop(self);
        return;
    }
    give_back_output(self);
    note_room(self);
    if (self->phase == FINISHING && !self->backlog_bytes) {
        uv_os_fd_t fd;
        if (uv_fileno((uv_handle_t *)&self->socket, &fd) == 0) shutdown(fd, SHUT_WR);
        self->phase = LINGERING;
    }
    if (self->input_ended && self->phase == TALKING) follow_end_of_input(self);
    if ((self->phase == LINGERING && self->input_ended) || !adjust_reading(self)) drop(self);
}

static bool has_room_for_socket(Connections *connections) {
    bool has_room = connections->socket_count <= connections->config->connections + SPARE_SOCKETS;
    if (!has_room && !connections->is_turning_away)
        log_event("there are too many connections, so new ones are closed without an answer");
    connections->is_turning_away = !has_room;
    return has_room;
}

/* Those that publish and hang up while the disk is full must not shut out whoever could make room on it. */
static void give_way(Connections *connections) {
    Connection *oldest = TAILQ_FIRST(&connections->abandoned);
    if (!oldest || connections->admitted_count < connections->config->connections) return;
    peer_report(&oldest->peer, "what it sent before it hung up is dropped, since there are too many connections");
    drop(oldest);
}

static bool prepare_socket(Connection *self) {
    Address address;
    int len = sizeof address;
    if (uv_tcp_getpeername(&self->socket, &address.any, &len) < 0) return false;
    self->address = address_text(&address);
    len = sizeof address;
    if (uv_tcp_getsockname(&self->socket, &address.any, &len) < 0) return false;
    address = address_unmapped(address);
    self->own_host = address_host(&address);
    const ServerConfig *config = self->owner->config;
    self->peer.own_host = config->advertised_host ? config->advertised_host : self->own_host.text;
    self->peer.own_port = config->advertised_port ? config->advertised_port : address_port(&address);
    return uv_tcp_nodelay(&self->socket, true) == 0 && uv_tcp_keepalive(&self->socket, true, KEEPALIVE_SECONDS) == 0;
}

void connections_accept(Connections *connections, uv_stream_t *listener, const ProtocolType *protocol, void *shared) {
    const ServerConfig *config = connections->config;
    give_way(connections);
    Connection *self = mem_alloc(sizeof *self);
    *self = (Connection){.owner = connections, .protocol = protocol};
    self->peer = (Peer){
        .database = config->database,
        .shared = shared,
        .address = self->address.text,
        .message_bytes = LOGIN_MESSAGE_BYTES,
        .most_keep_alive = (uint16_t)config->most_keep_alive,
        .is_one_too_many = connections->admitted_count >= config->connections,
        .offers_tls = config->identity != NULL,
        .needs_tls = config->needs_tls,
        .login_kind = peer_login_kind,
        .logged_in = peer_logged_in,
        .start_tls = peer_start_tls,
        .wake = peer_wake,
        .close = peer_close,
        .report = peer_report,
    };
    uv_tcp_init(listener->loop, &self->socket);
    self->socket.data = self;
    TAILQ_INSERT_TAIL(&connections->all, self, in_all);
    connections->socket_count++;
    if (uv_accept(listener, stream_of(self)) < 0 || !has_room_for_socket(connections) || !prepare_socket(self)) {
        drop(self);
        return;
    }
    set_deadline(self);
    connections->admitted_count += !self->peer.is_one_too_many;
    self->conversation = protocol->open(&self->peer);
    settle(self);
}

void connections_init(Connections *connections, const ServerConfig *config) {
    connections->config = config;
    TAILQ_INIT(&connections->all);
    TAILQ_INIT(&connections->woken);
    TAILQ_INIT(&connections->timed);
    TAILQ_INIT(&connections->abandoned);
}

bool connections_take_turn(Connections *connections) {
    bool acted = false;
    Connection *self;
    connections->turn++;
    while ((self = TAILQ_FIRST(&connections->timed)) && self->deadline <= clock_elapsed()) {
        if (self->phase == TALKING) peer_report(&self->peer, "closed, since it did not log in in time");
        drop(self);
        acted = true;
    }
    /* One that is woken again goes to the back, and waits for the next turn. */
    for (size_t left = connections->woken_count; left && (self = TAILQ_FIRST(&connections->woken)); left--) {
        advance(self, (Str){0});
        settle(self);
        acted = true;
    }
    return acted;
}

int64_t connections_due_in(const Connections *connections) {
    if (connections->woken_count) return 0;
    const Connection *first = TAILQ_FIRST(&connections->timed);
    return first ? first->deadline - clock_elapsed() : TIME_NEVER;
}

void connections_close(Connections *connections) {
    for (Connection *self; (self = TAILQ_FIRST(&connections->all));) {
        if (self->phase == TALKING && self->protocol->farewell) self->protocol->farewell(self->conversation);
        peer_close(&self->peer);
        settle(self);
        drop(self);
    }
    buf_free(&connections->spare_out);
    buf_free(&connections->decrypted);
}

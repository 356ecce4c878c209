/* kafka.c: a connection's frames, from request to reply.
 *
 *     request   size:i32  key:i16  version:i16  correlation:i32  client_id:string  [tags]  body
 *     reply     size:i32  correlation:i32  [tags]  body                              ApiVersions' never has the tags */
#include <endian.h>
#include <stdarg.h>
#include <stdio.h>

#include "base/list.h"
#include "protocol/kafka/login.h"
#include "protocol/transport.h"

enum {
    KEPT_ARENA_BYTES = 64 << 10,
    TURN_MICROS = 1000, /* after which a client's further requests wait for the other clients' */
};

/* clang-format off */
MESSAGE(RequestHeader,
    (Int16, key)
    (Int16, version)
    (Int32, correlation)
    (String, client_id, .nullable = true));
/* clang-format on */

/* Replies that wait for a sync. */
typedef struct {
    uint64_t commit;
    size_t len;
} Held;

typedef struct {
    Conversation conversation;
    Waiter waiter;
    Call call;
    Arena arena;
    Buf watched;          /* Topic * */
    Buf held, held_bytes; /* the first is of Held */
    bool is_closing;      /* once those are sent */
    bool has_spoken;
} Client;

static void wake(Waiter *waiter) {
    Peer *peer = OWNER_OF(waiter, Client, waiter)->conversation.peer;
    peer->wake(peer);
}

static Conversation *kafka_open(Peer *peer) {
    Client *self = mem_alloc(sizeof *self);
    Broker *broker = database_broker(peer->database);
    *self = (Client){{peer}, {wake}, {peer, NULL, broker, broker->hub, &self->waiter, .arena = &self->arena}};
    if (peer->is_one_too_many) {
        peer->report(peer, "closed, since there are too many clients already");
        peer->close(peer);
    } else if (!peer->needs_tls) {
        login_open(&self->call);
    }
    return &self->conversation;
}

PRINTF_LIKE(2, 3) static CallState refuse(Client *self, const char *format, ...) {
    char event[256];
    va_list args;
    va_start(args, format);
    (void)vsnprintf(event, sizeof event, format, args);
    va_end(args);
    self->call.peer->report(self->call.peer, event);
    return CALL_FATAL;
}

void call_watch(Call *call, Topic *topic) {
    Client *self = OWNER_OF(call, Client, call);
    if (hub_watch(topic, &self->waiter)) BUF_PUSH(&self->watched, Topic *, topic);
}

static void stop_watching(Client *self) {
    if (!self->watched.len && !self->call.was_parked) return;
    hub_lock(self->call.hub);
    BUF_EACH(Topic *, topic, &self->watched) hub_stop_watching(*topic, &self->waiter);
    hub_alert_at(self->call.hub, &self->waiter, TIME_NEVER);
    hub_unlock(self->call.hub);
    self->watched.len = 0;
}

static void end_call(Client *self) {
    Call *call = &self->call;
    stop_watching(self);
    if (call->leave) call->leave(call);
    call->was_parked = false;
    call->ticket = NULL;
    call->leave = NULL;
}

static Buf *begin_reply(Client *self, size_t *at) {
    Buf *out = self->call.commit || self->held.len ? &self->held_bytes : &self->call.peer->out;
    *at = out->len;
    put_u32(out, 0);
    return out;
}

static void end_reply(Client *self, Buf *out, size_t at) {
    memcpy(out->data + at, &(uint32_t){htobe32((uint32_t)(out->len - at - sizeof(uint32_t)))}, sizeof(uint32_t));
    if (out == &self->held_bytes) BUF_PUSH(&self->held, Held, {self->call.commit, out->len - at});
}

static void reply(Client *self, const Api *api, MessageVersion version, int32_t correlation) {
    size_t at;
    Buf *out = begin_reply(self, &at);
    put_u32(out, htobe32((uint32_t)correlation));
    if (version.flexible && api->key != KEY_API_VERSIONS) put_varint(out, 0);
    message_write(out, api->response(), version, self->call.response);
    end_reply(self, out, at);
}

static CallState serve(Client *self, const Api *api, const RequestHeader *header, ByteReader in) {
    Call *call = &self->call;
    bool is_too_new = header->version > api->newest;
    MessageVersion version = {header->version, header->version >= api->flexible_since};
    void *request = arena_zalloc(call->arena, api->request()->size);
    if (is_too_new) {
        version = (MessageVersion){0};
    } else {
        if (version.flexible) tags_skip(&in);
        message_read(&in, api->request(), version, call->arena, request);
        if (in.failed)
            return refuse(self, "closed, since its %s request is malformed, or names too many things", api->name);
    }
    if (!call->was_parked) call->began = clock_now();
    call->version = version.number;
    call->client_id = header->client_id;
    call->request = request;
    call->response = arena_zalloc(call->arena, api->response()->size);
    CallState state = is_too_new ? api_versions_refuse(call) : api->serve(call);
    if (state == CALL_ANSWERED) reply(self, api, version, header->correlation);
    return state;
}

static CallState take_bare_token(Client *self, Str token) {
    Str answer;
    CallState state = login_take_token(&self->call, token, &answer);
    if (state != CALL_ANSWERED) return state;
    size_t at;
    Buf *out = begin_reply(self, &at);
    buf_put(out, answer);
    end_reply(self, out, at);
    return state;
}

static CallState take_frame(Client *self, Str frame) {
    self->call.commit = 0;
    self->call.due = TIME_NEVER;
    if (login_takes_bare_tokens(&self->call)) return take_bare_token(self, frame);
    ByteReader in = {frame};
    RequestHeader header = {0};
    message_read(&in, WIRE_TYPE(RequestHeader)(), (MessageVersion){0}, &self->arena, &header);
    if (in.failed) return refuse(self, "closed, since a request's header is malformed");
    const Api *api = api_find(header.key);
    if (!api) return refuse(self, "closed, since the API %d is not supported", header.key);
    if (header.version < api->oldest || (header.version > api->newest && api->key != KEY_API_VERSIONS))
        return refuse(self, "closed, since version %d of %s is not supported", header.version, api->name);
    if (!self->call.session && !api->before_login)
        return refuse(self, "closed, since it sent %s without logging in", api->name);
    return serve(self, api, &header, in);
}

/* After a failed sync nobody knows what was stored, which only a closed connection can say. */
static void release_replies(Client *self) {
    if (!self->held.len) return;
    Hub *hub = self->call.hub;
    size_t count = 0, len = 0;
    hub_lock(hub);
    BUF_EACH(Held, held, &self->held) {
        if (!hub_is_synced(hub, held->commit, &self->waiter)) break;
        count++;
        len += held->len;
    }
    bool has_failed = hub->failure.code && count < BUF_COUNT(&self->held, Held);
    hub_unlock(hub);
    buf_append(&self->call.peer->out, self->held_bytes.data, len);
    buf_cut(&self->held_bytes, 0, len);
    buf_cut(&self->held, 0, count * sizeof(Held));
    if (!self->held.len && self->held_bytes.capacity > KEPT_ARENA_BYTES) buf_free(&self->held_bytes);
    if (!has_failed) return;
    self->held.len = 0;
    self->is_closing = true;
}

static void park(Client *self) {
    Call *call = &self->call;
    call->was_parked = true;
    hub_lock(call->hub);
    hub_alert_at(call->hub, &self->waiter, call->due);
    hub_unlock(call->hub);
}

/* False if there is no whole frame, or it is parked. */
static bool take_next(Client *self, ByteReader *in) {
    ByteReader ahead = *in;
    uint32_t size = be32toh(read_u32(&ahead));
    Str frame = read_bytes(&ahead, size);
    bool is_too_large = size > self->call.peer->message_bytes;
    if (ahead.failed && !is_too_large) return false;
    stop_watching(self);
    CallState state = is_too_large ? refuse(self, "closed, since a request of %u bytes is past the limit of %zu", size,
                                            self->call.peer->message_bytes)
                                   : take_frame(self, frame);
    if (arena_size(&self->arena) > KEPT_ARENA_BYTES) arena_free(&self->arena);
    arena_reset(&self->arena);
    if (state == CALL_PARKED) {
        park(self);
        return false;
    }
    end_call(self);
    self->is_closing = state == CALL_FATAL || self->call.is_last;
    *in = ahead;
    return true;
}

static bool has_room(const Client *self) {
    return !peer_is_full(self->call.peer) && self->held_bytes.len < PEER_FULL_BYTES;
}

/* By the client's first byte. False if what it has sent is not requests. */
static bool choose_transport(Client *self, char first) {
    Peer *peer = self->call.peer;
    self->has_spoken = true;
    bool is_plain = transport_choose(peer, first);
    if (peer->needs_tls && peer->has_tls) login_open(&self->call);
    return is_plain;
}

static void take_turn(Client *self, ByteReader *in) {
    int64_t ends = clock_elapsed() + TURN_MICROS;
    while (!self->is_closing && has_room(self) && take_next(self, in)) {
        if (!in->rest.len || clock_elapsed() < ends) continue;
        self->call.peer->wake(self->call.peer);
        return;
    }
}

static size_t kafka_advance(Conversation *conversation, Str input) {
    Client *self = (Client *)conversation;
    if (!self->has_spoken && (!input.len || !choose_transport(self, input.data[0]))) return 0;
    ByteReader in = {input};
    release_replies(self);
    take_turn(self, &in);
    bool was_full = !has_room(self);
    release_replies(self);
    if (was_full && has_room(self)) conversation->peer->wake(conversation->peer);
    if (self->is_closing && !self->held.len) conversation->peer->close(conversation->peer);
    conversation->peer->is_waiting = self->call.was_parked || !has_room(self);
    return self->is_closing ? input.len : input.len - in.rest.len;
}

static void kafka_close(Conversation *conversation) {
    Client *self = (Client *)conversation;
    end_call(self);
    hub_lock(self->call.hub);
    hub_forget(self->call.hub, &self->waiter);
    hub_unlock(self->call.hub);
    login_close(&self->call);
    Buf *lists[] = {&self->watched, &self->held, &self->held_bytes};
    for (size_t i = 0; i < COUNT_OF(lists); i++) buf_free(lists[i]);
    arena_free(&self->arena);
    free(self);
}

const ProtocolType protocol_kafka = {"Kafka", .open = kafka_open, .advance = kafka_advance, .close = kafka_close};

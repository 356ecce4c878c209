/* session_store.c: sessions as values of the log. One that is not durable has only the first, and only for its will.
 *
 *     "mqtt/session/" client                  version:u8  user:sized  login:u8  is_durable:u8  expiry  left_at
 *                                             will_delay  will (message.c)
 *     "mqtt/session/" client  0 'i'  id:be16  version:u8                        received, and awaits PUBREL
 *     "mqtt/session/" client  0 'o'  id:be16  version:u8  order                 released, and awaits PUBCOMP
 *     "mqtt/session/" client  0 's'  filter   version:u8  note (translation.h)  a member of a shared subscription
 *
 * A client id has no NUL, so a session's values lie together. `left_at` is 0 while it has a client, and when nothing
 * depends on it. */
#include "protocol/mqtt/packet.h"
#include "protocol/mqtt/sessions.h"

#define PREFIX "mqtt/session/"

enum { VERSION = 1, PART_RECEIVED = 'i', PART_RELEASED = 'o', PART_MEMBERSHIP = 's' };

static const LoginKind logins[] = {LOGIN_USER, LOGIN_OPEN, LOGIN_ANONYMOUS, LOGIN_OPERATOR}; /* by stored number */

static Buf name_of(const MqttSession *self) {
    Buf name = {.arena = &self->all->scratch};
    buf_puts(&name, PREFIX);
    buf_put(&name, self->id);
    return name;
}

static Buf begin_value(const MqttSession *self) {
    Buf value = {.arena = &self->all->scratch};
    put_u8(&value, VERSION);
    return value;
}

/* `value` is NULL to remove it. */
static void keep_part(const MqttSession *self, uint8_t part, Str key, const Buf *value) {
    if (!self->is_durable) return;
    Buf name = name_of(self);
    put_u8(&name, 0);
    put_u8(&name, part);
    buf_put(&name, key);
    router_keep(self->all->router, buf_str(&name), value ? buf_str(value) : (Str){0});
}

/* Gives its value if it is new, or NULL. */
static uint64_t *add_id(Heap *heap, Tree *ids, uint32_t *count, Str key) {
    bool is_new;
    Ref entry = tree_insert(heap, ids, key, sizeof(uint64_t), &is_new);
    *count += is_new;
    return is_new ? tree_value_mut(heap, entry) : NULL;
}

static bool set_id(MqttSession *self, uint8_t part, Tree *ids, uint32_t *count, uint16_t id, bool is_there) {
    Heap *heap = &self->all->heap;
    if (!is_there) {
        Ref entry = tree_find(heap, *ids, ID_KEY(id));
        if (!entry) return false;
        tree_remove(heap, ids, entry);
        --*count;
        keep_part(self, part, ID_KEY(id), NULL);
        return true;
    }
    uint64_t *order = add_id(heap, ids, count, ID_KEY(id));
    if (!order) return false;
    Buf value = begin_value(self);
    if (part == PART_RELEASED) put_varint(&value, *order = ++self->last_release);
    keep_part(self, part, ID_KEY(id), &value);
    return true;
}

bool mqtt_session_set_received(MqttSession *self, uint16_t id, bool is_there) {
    return set_id(self, PART_RECEIVED, &self->received, &self->received_count, id, is_there);
}

bool mqtt_session_set_released(MqttSession *self, uint16_t id, bool is_there) {
    return set_id(self, PART_RELEASED, &self->released, &self->released_count, id, is_there);
}

void mqtt_session_store_membership(const MqttSession *self, Str filter, Str note) {
    Buf value = begin_value(self);
    buf_put(&value, note);
    keep_part(self, PART_MEMBERSHIP, filter, note.data ? &value : NULL);
}

static void keep_if_changed(Router *router, Str name, Str value) {
    if (!str_equal(router_kept(router, name), value)) router_keep(router, name, value);
}

void mqtt_session_store(const MqttSession *self) {
    Buf name = name_of(self), value = begin_value(self);
    uint8_t login = 0;
    while (logins[login] != self->login) login++;
    put_sized(&value, self->user);
    put_u8(&value, login);
    put_u8(&value, self->is_durable);
    put_varint(&value, self->expiry);
    put_varint(&value, self->expiry == NEVER_EXPIRES && !self->will.len ? 0 : (uint64_t)self->left_at);
    put_varint(&value, self->will.len ? self->will_delay : 0);
    buf_put(&value, buf_str(&self->will));
    keep_if_changed(self->all->router, buf_str(&name), self->is_durable || self->will.len ? buf_str(&value) : (Str){0});
}

static void erase_ids(const MqttSession *self, uint8_t part, Tree ids) {
    TreeCursor cursor;
    tree_seek(&cursor, &self->all->heap, ids, (Str){0});
    for (Ref entry; (entry = tree_next(&cursor));) keep_part(self, part, tree_key(&self->all->heap, entry), NULL);
}

void mqtt_session_erase(const MqttSession *self) {
    Buf name = name_of(self);
    erase_ids(self, PART_RECEIVED, self->received);
    erase_ids(self, PART_RELEASED, self->released);
    keep_if_changed(self->all->router, buf_str(&name), (Str){0});
}

static MqttSession *load_session(MqttSessions *all, Str id, ByteReader *in) {
    Str user = read_sized(in);
    uint8_t login = read_u8(in);
    bool is_durable = read_u8(in);
    uint64_t expiry = read_varint(in);
    Timestamp left_at = (Timestamp)read_varint(in);
    uint64_t will_delay = read_varint(in);
    if (in->failed || !id.len || login >= COUNT_OF(logins) || MAX(expiry, will_delay) > UINT32_MAX ||
        !timestamp_in_range(left_at) || (in->rest.len && !message_read_whole(in->rest, &(Message){0})))
        return NULL;
    MqttSession *self = mqtt_session_new(all, id, user, logins[login], is_durable);
    self->expiry = (uint32_t)expiry;
    self->left_at = left_at;
    self->will_delay = (uint32_t)will_delay;
    buf_put(&self->will, in->rest);
    return self;
}

static bool load_part(MqttSession *self, ByteReader key, ByteReader *in) {
    Heap *heap = &self->all->heap;
    uint8_t part = read_u8(&key);
    if (part == PART_MEMBERSHIP)
        return mqtt_is_shared(key.rest) && mqtt_shared_filter(key.rest).len && in->rest.len &&
               mqtt_membership_add(self, key.rest, in->rest);
    if (key.rest.len != sizeof(uint16_t)) return false;
    if (part == PART_RECEIVED) return add_id(heap, &self->received, &self->received_count, key.rest) && read_all(in);
    if (part != PART_RELEASED) return false;
    uint64_t order = *add_id(heap, &self->released, &self->released_count, key.rest) = read_varint(in);
    self->last_release = MAX(self->last_release, order);
    return read_all(in);
}

/* `*last` is the session that was loaded last. */
static bool load_value(MqttSessions *all, MqttSession **last, Str key, ByteReader in) {
    const char *end = memchr(key.data, 0, key.len);
    if (read_u8(&in) != VERSION) return false;
    if (!end) return (*last = load_session(all, key, &in));
    Str id = str_slice(key, 0, (size_t)(end - key.data));
    return *last && str_equal((*last)->id, id) && load_part(*last, (ByteReader){str_from(key, id.len + 1)}, &in);
}

bool mqtt_sessions_load(MqttSessions *all, Error *err) {
    Buf name = {0};
    buf_puts(&name, PREFIX);
    MqttSession *last = NULL;
    bool ok = true;
    for (Str value; ok && router_kept_next(all->router, STR(PREFIX), &name, &value); arena_reset(&all->scratch))
        ok = load_value(all, &last, str_from(buf_str(&name), strlen(PREFIX)), (ByteReader){value}) ||
             router_refuse_kept(buf_str(&name), value, VERSION, err);
    buf_free(&name);
    return ok;
}

/* sessions.c: a session's life. To a session, a stop or crash of the server is a connection that was lost at the next
 * start: its will and its expiry count from then. */
#include "protocol/mqtt/sessions.h"

#include "base/clock.h"
#include "engine/topics.h"

enum { KEPT_SCRATCH_BYTES = 256 << 10 };

void mqtt_sessions_clear_scratch(MqttSessions *all) {
    if (arena_size(&all->scratch) > KEPT_SCRATCH_BYTES) arena_free(&all->scratch);
    arena_reset(&all->scratch);
}

static Timestamp seconds_after_leaving(const MqttSession *self, uint32_t seconds) {
    return self->left_at + seconds * MICROS_PER_SECOND;
}

static Timestamp end_of(const MqttSession *self) {
    return self->expiry == NEVER_EXPIRES ? TIME_NEVER : seconds_after_leaving(self, self->expiry);
}

static void stop_timer(MqttSession *self) {
    hub_lock(self->all->hub);
    hub_forget(self->all->hub, &self->timer);
    hub_unlock(self->all->hub);
}

/* Does what is due to a session without a client, and waits for the rest. */
static void follow_clock(MqttSession *self, Timestamp now) {
    if (end_of(self) <= now) {
        mqtt_session_end(self);
        return;
    }
    Timestamp will_due = seconds_after_leaving(self, self->will_delay);
    if (will_due <= now) mqtt_will_publish(self);
    mqtt_session_store(self);
    hub_lock(self->all->hub);
    hub_alert_at(self->all->hub, &self->timer, MIN(end_of(self), self->will.len ? will_due : TIME_NEVER));
    hub_unlock(self->all->hub);
}

static void on_timer(Waiter *timer) {
    MqttSession *self = OWNER_OF(timer, MqttSession, timer);
    MqttSessions *all = self->all;
    follow_clock(self, clock_now());
    mqtt_sessions_clear_scratch(all);
}

MqttSession *mqtt_session_new(MqttSessions *all, Str id, Str user, LoginKind login, bool is_durable) {
    size_t prefix_len = strlen(SESSION_QUEUE_PREFIX), name_len = prefix_len + id.len;
    MqttSession *self = mem_alloc(sizeof *self + name_len + user.len);
    Buf texts = {(char *)(self + 1), 0, SIZE_MAX};
    buf_puts(&texts, SESSION_QUEUE_PREFIX);
    buf_put(&texts, id);
    buf_put(&texts, user);
    Str name = str_slice(buf_str(&texts), 0, name_len);
    *self = (MqttSession){all,
                          str_from(name, prefix_len),
                          name,
                          str_from(buf_str(&texts), name_len),
                          login,
                          .is_durable = is_durable,
                          .timer = {on_timer}};
    pointer_put(&all->heap, &all->by_id, id, self);
    all->count++;
    return self;
}

static void session_free(MqttSession *self) {
    MqttSessions *all = self->all;
    assert(!self->client);
    stop_timer(self);
    for (Membership *each = mqtt_membership_after(self, NULL), *next; each; each = next) {
        next = mqtt_membership_after(self, each);
        free(each);
    }
    Tree *trees[] = {&self->received, &self->released, &self->memberships};
    for (size_t i = 0; i < COUNT_OF(trees); i++) tree_clear(&all->heap, trees[i]);
    tree_remove(&all->heap, &all->by_id, tree_find(&all->heap, all->by_id, self->id));
    all->count--;
    buf_free(&self->will);
    free(self);
}

Queue *mqtt_session_queue(const MqttSession *self) {
    Error none;
    return router_find_queue(self->all->router, QUEUE_SUBSCRIPTION, self->queue_name, &none);
}

void mqtt_session_attach(MqttSession *self, MqttClient *client, uint32_t expiry) {
    stop_timer(self);
    buf_free(&self->will);
    self->client = client;
    self->expiry = expiry;
    self->left_at = 0;
}

void mqtt_session_detach(MqttSession *self) {
    self->client = NULL;
    self->left_at = clock_now();
    follow_clock(self, self->left_at);
}

void mqtt_session_end(MqttSession *self) {
    Queue *queue = mqtt_session_queue(self);
    if (queue) queue_delete(&self->all->janitor, queue, 0, &(uint64_t){0}, &(Error){0});
    for (Membership *each; (each = mqtt_membership_after(self, NULL));) mqtt_membership_end(each);
    mqtt_will_publish(self);
    mqtt_session_erase(self);
    session_free(self);
}

static void stay_asleep(RouterClient *client UNUSED) {}

MqttSessions *mqtt_sessions_open(Database *database, Error *err) {
    Broker *broker = database_broker(database);
    MqttSessions *all = mem_alloc(sizeof *all);
    *all = (MqttSessions){database, broker->hub, broker->router, {.wake = stay_asleep}};
    router_join(all->router, &all->janitor);
    router_watch_purges(all->router, mqtt_note_purged, all);
    if (!mqtt_sessions_load(all, err)) {
        mqtt_sessions_close(all);
        return NULL;
    }
    mqtt_shares_remove_deserted(all);
    Timestamp now = clock_now();
    for (MqttSession *each = pointer_after(&all->heap, all->by_id, (Str){0}), *next; each; each = next) {
        next = pointer_after(&all->heap, all->by_id, each->id);
        if (!each->left_at) each->left_at = now;
        follow_clock(each, now);
        mqtt_sessions_clear_scratch(all);
    }
    return all;
}

void mqtt_sessions_close(MqttSessions *all) {
    for (MqttSession *each; (each = pointer_after(&all->heap, all->by_id, (Str){0}));) session_free(each);
    router_watch_purges(all->router, NULL, NULL);
    router_leave(&all->janitor);
    heap_free(&all->heap);
    arena_free(&all->scratch);
    free(all);
}

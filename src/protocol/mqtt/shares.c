/* shares.c: shared subscriptions. Each is one queue, "mqtt-share/GROUP/FILTER", which lasts while it has members.
 * It is durable whatever they are, since a durable session may join at any time. */
#include "broker/router/subject.h"
#include "protocol/mqtt/sessions.h"

#define FILTER_PREFIX STR("$share/")
#define QUEUE_PREFIX STR("mqtt-share/")

bool mqtt_is_shared(Str filter) { return str_starts_with(filter, FILTER_PREFIX); }

Str mqtt_shared_filter(Str filter) {
    Levels levels = levels_of(str_from(filter, FILTER_PREFIX.len), '/');
    Str group;
    return levels_next(&levels, &group) && subject_is_valid(group) && filter_is_valid(levels.rest) ? levels.rest
                                                                                                   : (Str){0};
}

static Str queue_name_of(MqttSessions *all, Str filter) {
    Buf name = {.arena = &all->scratch};
    buf_put(&name, QUEUE_PREFIX);
    buf_put(&name, str_from(filter, FILTER_PREFIX.len));
    return buf_str(&name);
}

static void remove_queue(MqttSessions *all, Queue *queue) {
    if (queue) queue_delete(&all->janitor, queue, 0, &(uint64_t){0}, &(Error){0});
}

Queue *mqtt_share_declare(RouterClient *client, MqttSessions *all, Str filter, Error *err) {
    QueueSpec spec = {QUEUE_SUBSCRIPTION, queue_name_of(all, filter), .is_durable = true, .skips_transient = true};
    Queue *queue = queue_declare(client, &spec, err);
    if (!queue || router_bind(client, router_find_exchange(all->router, TOPIC_EXCHANGE, err), &queue->destination,
                              &(BindingSpec){mqtt_shared_filter(filter), true}, NULL, err))
        return queue;
    if (!tree_find(&all->heap, all->shares, spec.name)) remove_queue(all, queue);
    return NULL;
}

Membership *mqtt_membership_add(MqttSession *session, Str filter, Str note) {
    MqttSessions *all = session->all;
    Membership *self = mem_alloc(sizeof *self + filter.len + note.len);
    char *texts = (char *)(self + 1);
    *self = (Membership){.session = session, {texts, filter.len}, {texts + filter.len, note.len}};
    memcpy(texts, filter.data, filter.len);
    memcpy(texts + filter.len, note.data, note.len);
    Membership *replaced = pointer_find(&all->heap, session->memberships, filter);
    if (replaced) {
        consumer_close(&replaced->consumer);
        free(replaced);
    } else {
        Ref entry = tree_insert(&all->heap, &all->shares, queue_name_of(all, filter), sizeof(size_t), NULL);
        ++*(size_t *)tree_value_mut(&all->heap, entry);
        session->membership_count++;
    }
    pointer_put(&all->heap, &session->memberships, self->filter, self);
    return self;
}

void mqtt_membership_end(Membership *self) {
    MqttSession *session = self->session;
    MqttSessions *all = session->all;
    Str name = queue_name_of(all, self->filter);
    consumer_close(&self->consumer);
    mqtt_session_store_membership(session, self->filter, (Str){0});
    tree_remove(&all->heap, &session->memberships, tree_find(&all->heap, session->memberships, self->filter));
    session->membership_count--;
    free(self);
    Ref entry = tree_find(&all->heap, all->shares, name);
    if (--*(size_t *)tree_value_mut(&all->heap, entry)) return;
    tree_remove(&all->heap, &all->shares, entry);
    remove_queue(all, router_find_queue(all->router, QUEUE_SUBSCRIPTION, name, &(Error){0}));
}

Membership *mqtt_membership_after(const MqttSession *session, const Membership *membership) {
    return pointer_after(&session->all->heap, session->memberships, membership ? membership->filter : (Str){0});
}

void mqtt_shares_remove_deserted(MqttSessions *all) {
    for (Queue *each = router_queue_after(all->router, NULL), *next; each; each = next) {
        next = router_queue_after(all->router, each);
        if (each->spec.kind == QUEUE_SUBSCRIPTION && str_starts_with(each->spec.name, QUEUE_PREFIX) &&
            !tree_find(&all->heap, all->shares, each->spec.name))
            remove_queue(all, each);
    }
}

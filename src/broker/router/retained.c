/* retained.c: each is the value "router/retained/" and its key, which holds the whole message (message.c). */
#include "broker/router/retained.h"

#include "broker/router/parts.h"
#include "broker/router/subject.h"

#define PREFIX STR("router/retained/")

static Buf name_of(Str key) {
    Buf name = {0};
    buf_put(&name, PREFIX);
    buf_put(&name, key);
    return name;
}

static void replace(Router *router, Str name, Str value) {
    Str old = router_kept(router, name);
    router->retained_bytes += value.len - old.len;
    if (old.data || value.data) router_keep(router, name, value);
}

void retained_count(Router *router) {
    Buf name = name_of((Str){0});
    for (Str value; router_kept_next(router, PREFIX, &name, &value);) router->retained_bytes += value.len;
    buf_free(&name);
}

bool retained_has_room(Router *router, const Message *message, Error *err) {
    Buf name = name_of(message->key);
    size_t others = router->retained_bytes - router_kept(router, buf_str(&name)).len;
    buf_free(&name);
    return !message->body.len || others + message->body.len + message->headers.len <= MOST_RETAINED_BYTES ||
           error_set(err, ERR_LIMIT, "retained messages would take more than %d MB", MOST_RETAINED_BYTES >> 20);
}

void retained_put(Router *router, const Message *message) {
    Buf name = name_of(message->key), value = {0};
    if (message->body.len) message_put(&value, message);
    replace(router, buf_str(&name), buf_str(&value));
    buf_free(&name);
    buf_free(&value);
}

/* What every key that matches begins with. A last # also matches what lacks the dot before it. */
static Buf prefix_of(Str filter) {
    size_t len = 0;
    while (len < filter.len && filter.data[len] != '+' && filter.data[len] != '#') len++;
    if (len && len < filter.len && filter.data[len] == '#') len--;
    Buf prefix = name_of((Str){0});
    subject_put_swapped(&prefix, str_slice(filter, 0, len));
    return prefix;
}

void retained_find(Router *router, Str filter, void (*found)(void *context, const Message *message), void *context) {
    Buf prefix = prefix_of(filter), name = {0};
    bool has_wildcard = !subject_is_valid(filter);
    Timestamp now = clock_now();
    buf_put(&name, buf_str(&prefix));
    Str value = router_kept(router, buf_str(&name));
    do {
        Message message;
        if (!value.data || !filter_matches_key(filter, str_from(buf_str(&name), PREFIX.len)) ||
            !message_read_whole(value, &message))
            continue;
        if (message_expiry(&message) > now)
            found(context, &message);
        else
            replace(router, buf_str(&name), (Str){0});
    } while (has_wildcard && router_kept_next(router, buf_str(&prefix), &name, &value));
    buf_free(&prefix);
    buf_free(&name);
}

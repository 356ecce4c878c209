/* values.c: the log's values as they will be once the open batch is committed. */
#include "broker/router/parts.h"

static const Str *pending_at(const Router *router, Ref entry) { return tree_value(&router->heap, entry); }

void router_keep(Router *router, Str name, Str value) {
    OpenBatch *batch = &router->batch;
    if (value.data) value.data = arena_copy(&batch->arena, value.data, value.len);
    Ref entry = tree_insert(&router->heap, &batch->values, name, sizeof value, NULL);
    *(Str *)tree_value_mut(&router->heap, entry) = value;
    batch->bytes += name.len + value.len;
    batch_note_change(router, true);
}

Str router_kept(Router *router, Str name) {
    Ref entry = tree_find(&router->heap, router->batch.values, name);
    if (entry) return *pending_at(router, entry);
    hub_lock(router->hub);
    Str value = log_get(router->hub->log, name);
    hub_unlock(router->hub);
    return value;
}

/* It may be one that is being removed. */
static bool next_of_either(Router *router, Str prefix, Buf *name, Str *value) {
    Str next;
    hub_lock(router->hub);
    bool has_any = log_value_after(router->hub->log, buf_str(name), &next, value) && str_starts_with(next, prefix);
    hub_unlock(router->hub);
    Ref entry = tree_after(&router->heap, router->batch.values, buf_str(name));
    Str pending = entry ? tree_key(&router->heap, entry) : (Str){0};
    if (entry && str_starts_with(pending, prefix) && (!has_any || str_compare(pending, next) <= 0)) {
        next = pending;
        *value = *pending_at(router, entry);
    } else if (!has_any) {
        return false;
    }
    name->len = 0;
    buf_put(name, next);
    return true;
}

bool router_kept_next(Router *router, Str prefix, Buf *name, Str *value) {
    while (next_of_either(router, prefix, name, value))
        if (value->data) return true;
    return false;
}

void values_write(const Router *router, LogWrite *write) {
    TreeCursor cursor;
    tree_seek(&cursor, &router->heap, router->batch.values, (Str){0});
    for (Ref entry; (entry = tree_next(&cursor));)
        log_put(write, tree_key(&router->heap, entry), *pending_at(router, entry));
}

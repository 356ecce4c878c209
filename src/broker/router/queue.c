/* queue.c: declaring, purging and deleting queues. */
#include <openssl/rand.h>

#include "broker/router/queue_options.h"
#include "broker/router/shelf.h"

enum { RANDOM_NAME_BYTES = 16 };

static void on_timer(Waiter *timer) {
    Queue *queue = OWNER_OF(timer, Queue, timer);
    queue->due_at = TIME_NEVER;
    queue_stir(queue);
}

Queue *queue_add(Router *router, uint64_t id, const QueueSpec *spec, Error *err) {
    static const size_t texts[] = {offsetof(Queue, spec.name), offsetof(Queue, spec.arguments)};
    Queue made = {.spec = *spec, .router = router, .holds = 1, .used_at = clock_now(), .timer = {on_timer}};
    if (!queue_options_read(spec->arguments, &made.options, err)) return NULL;
    Queue *queue = copy_with_texts(&made, sizeof made, priority_count(&made) * sizeof(Shelf *), texts, COUNT_OF(texts));
    queue_options_read(queue->spec.arguments, &queue->options, err);
    queue->destination = (Destination){TO_QUEUE, id, queue->spec.name, spec->is_durable && !spec->is_exclusive};
    queue->may_drop = made.options.ttl >= 0 || made.options.most_messages >= 0 || made.options.most_bytes >= 0;
    queue->due_at = TIME_NEVER;
    TAILQ_INIT(&queue->consumers);
    pointer_put(&router->heap, &router->queues[spec->kind], spec->name, queue);
    router->queue_count++;
    if (queue->options.expires >= 0) queue_stir(queue);
    return queue;
}

void queue_release(Queue *queue) {
    if (--queue->holds == 0) free(queue);
}

void queue_remove(Queue *queue) {
    Router *router = queue->router;
    Tree *names = &router->queues[queue->spec.kind];
    queue->is_deleted = true;
    tree_remove(&router->heap, names, tree_find(&router->heap, *names, queue->spec.name));
    router->queue_count--;
    if (queue->owner) LIST_REMOVE(queue, in_owner);
    Error why;
    error_set(&why, ERR_NO_TABLE, "the queue \"%s\" has been deleted", excerpt(queue->spec.name).text);
    while (!TAILQ_EMPTY(&queue->consumers)) consumer_cancel(TAILQ_FIRST(&queue->consumers), &why);
    bindings_remove_to(router, &queue->destination);
    for (size_t i = 0; i < priority_count(queue); i++)
        if (queue->shelves[i]) shelf_leave(queue->shelves[i]);
    queue_store(queue, false);
    queue_stop_tending(queue);
    queue_release(queue);
}

Queue *router_find_queue(const Router *router, QueueKind kind, Str name, Error *err) {
    Queue *found = pointer_find(&router->heap, router->queues[kind], name);
    if (!found) error_set(err, ERR_NO_TABLE, "there is no queue \"%s\"", excerpt(name).text);
    return found;
}

Queue *router_queue_after(const Router *router, const Queue *queue) {
    Queue *next = queue ? pointer_after(&router->heap, router->queues[queue->spec.kind], queue->spec.name) : NULL;
    for (size_t kind = queue ? queue->spec.kind + 1 : 0; !next && kind < COUNT_OF(router->queues); kind++)
        next = pointer_at(&router->heap, tree_first(&router->heap, router->queues[kind]));
    return next;
}

static Queue *note_use(Queue *queue) {
    queue->used_at = clock_now();
    return queue;
}

static bool is_the_same(const Queue *queue, const QueueSpec *spec, const QueueOptions *options, Error *err) {
    const char *argument = queue_options_difference(&queue->options, options);
    bool lasts = spec->is_durable && !spec->is_exclusive;
    const char *what = queue->spec.is_exclusive != spec->is_exclusive   ? "exclusive"
                       : queue->destination.is_stored != lasts          ? "durable"
                       : queue->spec.auto_deletes != spec->auto_deletes ? "auto-delete"
                                                                        : argument;
    return !what || error_set(err, queue->spec.is_exclusive != spec->is_exclusive ? ERR_BUSY : ERR_EXISTS,
                              "the queue \"%s\" exists, and differs in \"%s%s\"", excerpt(spec->name).text,
                              what == argument ? "x-" : "", what);
}

static bool may_add(const RouterClient *client, const QueueSpec *spec, const QueueOptions *options, Error *err) {
    bool has_chosen_name = spec->kind == QUEUE_NAMED && !spec->is_server_named;
    if (!client_require(client, has_chosen_name ? RIGHT_READ | RIGHT_WRITE : 0, spec->name, err) ||
        (has_chosen_name && !name_is_fit(spec->name, "a queue", err)))
        return false;
    if (client->router->queue_count >= MOST_QUEUES)
        return error_set(err, ERR_LIMIT, "the server has %d queues, which is the limit", MOST_QUEUES);
    return !options->dead_letter_exchange.data ||
           (client_require(client, has_chosen_name ? RIGHT_READ : 0, spec->name, err) &&
            client_require_on_exchange(client, RIGHT_WRITE, options->dead_letter_exchange, options->dead_letter_key,
                                       err));
}

Str random_name(Arena *arena, Str start) {
    unsigned char random[RANDOM_NAME_BYTES];
    if (RAND_bytes(random, sizeof random) != 1) abort();
    Buf name = {.arena = arena};
    buf_put(&name, start);
    for (size_t i = 0; i < sizeof random; i++) buf_printf(&name, "%02x", random[i]);
    return buf_str(&name);
}

static Queue *add_declared(RouterClient *client, QueueSpec spec, Error *err) {
    Router *router = client->router;
    ArenaMark mark = arena_mark(&router->scratch);
    if (spec.is_server_named) spec.name = random_name(&router->scratch, spec.name);
    Queue *queue = queue_add(router, router->next_id++, &spec, err);
    arena_rewind(&router->scratch, mark);
    queue_store(queue, true);
    if (spec.is_exclusive) {
        queue->owner = client;
        LIST_INSERT_HEAD(&client->exclusive_queues, queue, in_owner);
    }
    return queue;
}

Queue *queue_declare(RouterClient *client, const QueueSpec *spec, Error *err) {
    const Router *router = client->router;
    QueueOptions options;
    if (!queue_options_read(spec->arguments, &options, err)) return NULL;
    Queue *queue = spec->is_server_named ? NULL : pointer_find(&router->heap, router->queues[spec->kind], spec->name);
    if (!queue) return may_add(client, spec, &options, err) ? add_declared(client, *spec, err) : NULL;
    bool ok = queue_allows(client, queue, RIGHT_READ | RIGHT_WRITE, err) && is_the_same(queue, spec, &options, err);
    return ok ? note_use(queue) : NULL;
}

Queue *queue_inspect(RouterClient *client, Str name, Error *err) {
    Queue *queue = router_find_queue(client->router, QUEUE_NAMED, name, err);
    return queue && queue_allows(client, queue, RIGHT_READ | RIGHT_WRITE, err) ? note_use(queue) : NULL;
}

bool queue_delete(RouterClient *client, Queue *queue, unsigned conditions, uint64_t *count, Error *err) {
    if (!queue_allows(client, queue, RIGHT_READ, err) || !queue_allows(client, queue, RIGHT_WRITE, err)) return false;
    if (conditions & IF_UNUSED && queue->consumer_count)
        return error_set(err, ERR_NOT_NOW, "the queue \"%s\" is in use", excerpt(queue->spec.name).text);
    if (conditions & IF_EMPTY && queue->ready)
        return error_set(err, ERR_NOT_NOW, "the queue \"%s\" is not empty", excerpt(queue->spec.name).text);
    *count = queue->ready;
    queue_remove(queue);
    return true;
}

bool queue_purge(RouterClient *client, Queue *queue, uint64_t *count, Error *err) {
    if (!queue_allows(client, queue, RIGHT_READ, err)) return false;
    *count = queue->ready;
    for (size_t i = 0; i < priority_count(queue); i++)
        if (queue->shelves[i]) shelf_purge(queue->shelves[i]);
    queue->is_damaged = false;
    queue->retry_at = 0;
    batch_note_change(queue->router, queue->destination.is_stored);
    return true;
}

bool queue_put(Queue *queue, const Message *message, Str notes, Error *err) {
    if (!shelf_is_at_hand(queue, message, 0)) return refuse_busy_queues(err);
    shelf_add(queue, message, shelf_record(queue->router, message), notes);
    return true;
}

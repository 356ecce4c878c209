/* binding.c: making and removing bindings. Each is in its source's tree by key, and its destination's by identity. */
#include "broker/router/parts.h"
#include "broker/router/subject.h"

enum { MOST_MATCHED_HEADERS = 256 }; /* each is looked for among all of a message's */

static Str identity_of(Arena *arena, const RouterExchange *source, const BindingSpec *spec) {
    Buf out = {.arena = arena};
    put_u64(&out, htobe64(source->destination.id));
    put_u8(&out, spec->is_filter);
    put_sized(&out, spec->key);
    buf_put(&out, headers_sorted(arena, spec->arguments));
    return buf_str(&out);
}

static RouterBinding *find(Router *router, const RouterExchange *source, const Destination *destination,
                           const BindingSpec *spec) {
    ArenaMark mark = arena_mark(&router->scratch);
    RouterBinding *found =
        pointer_find(&router->heap, destination->bindings, identity_of(&router->scratch, source, spec));
    arena_rewind(&router->scratch, mark);
    return found;
}

RouterBinding *router_binding_after(const Router *router, const Destination *destination,
                                    const RouterBinding *binding) {
    const Heap *heap = &router->heap;
    return binding ? pointer_after(heap, destination->bindings, tree_key(heap, binding->entry))
                   : pointer_at(heap, tree_first(heap, destination->bindings));
}

static KeyNode *node_for(Router *router, const RouterExchange *source, const BindingSpec *spec) {
    KeyNode *node = source->keys;
    if (source->spec.kind == EXCHANGE_DIRECT) return key_node_below(&router->heap, node, WORD_LITERAL, spec->key);
    if (source->spec.kind != EXCHANGE_TOPIC) return node;
    Buf swapped = {.arena = &router->scratch};
    if (spec->is_filter) subject_put_swapped(&swapped, spec->key);
    Levels words = levels_of(spec->is_filter ? buf_str(&swapped) : spec->key, '.');
    for (Str word; levels_next(&words, &word);) {
        WordKind kind = str_equal(word, STR("#"))                                ? WORD_ANY_NUMBER
                        : str_equal(word, spec->is_filter ? STR("+") : STR("*")) ? WORD_ANY_ONE
                                                                                 : WORD_LITERAL;
        node = key_node_below(&router->heap, node, kind, word);
    }
    return node;
}

RouterBinding *binding_add(Router *router, uint64_t id, RouterExchange *source, Destination *destination,
                           const BindingSpec *spec, Error *err) {
#define AT(member) offsetof(RouterBinding, spec.member)
    static const size_t texts[] = {AT(key), AT(arguments), AT(note), AT(not_from), AT(selector)};
    Selector *selector = NULL;
    if (spec->selector.len && !(selector = selector_new(spec->selector, err))) return NULL;
    RouterBinding *self = copy_with_texts(&(RouterBinding){id, source, destination, *spec, selector}, sizeof *self, 0,
                                          texts, COUNT_OF(texts));
    RouterBinding *replaced = find(router, source, destination, &self->spec);
    if (replaced) binding_remove(router, replaced);
    ArenaMark mark = arena_mark(&router->scratch);
    self->node = node_for(router, source, &self->spec);
    self->entry =
        pointer_put(&router->heap, &destination->bindings, identity_of(&router->scratch, source, &self->spec), self);
    arena_rewind(&router->scratch, mark);
    LIST_INSERT_HEAD(&source->bindings, self, in_source);
    LIST_INSERT_HEAD(&self->node->bindings, self, in_node);
    router->binding_count++;
    return self;
}

void binding_remove(Router *router, RouterBinding *binding) {
    binding_store(router, binding, false);
    tree_remove(&router->heap, &binding->destination->bindings, binding->entry);
    LIST_REMOVE(binding, in_source);
    LIST_REMOVE(binding, in_node);
    key_node_prune(&router->heap, binding->node);
    router->binding_count--;
    selector_free(binding->selector);
    free(binding);
}

/* If that was the last of an exchange that auto-deletes, the exchange is taken out and listed. */
static void remove_noting(Router *router, RouterBinding *binding, Buf *gone) {
    RouterExchange *source = binding->source;
    binding_remove(router, binding);
    if (source->spec.auto_deletes && LIST_EMPTY(&source->bindings))
        BUF_PUSH(gone, RouterExchange *, exchange_take_out(router, source));
}

static void remove_all_noting(Router *router, Destination *destination, Buf *gone) {
    for (RouterBinding *each; (each = router_binding_after(router, destination, NULL));)
        remove_noting(router, each, gone);
}

/* A chain of them may be long, so it does not recurse. */
static void finish_gone(Router *router, Buf *gone) {
    while (gone->len) {
        RouterExchange *exchange = *BUF_LAST(gone, RouterExchange *);
        gone->len -= sizeof(RouterExchange *);
        remove_all_noting(router, &exchange->destination, gone);
        exchange_dispose(exchange);
    }
    buf_free(gone);
}

void bindings_remove_to(Router *router, Destination *destination) {
    Buf gone = {0};
    remove_all_noting(router, destination, &gone);
    finish_gone(router, &gone);
}

static bool may_change(const RouterClient *client, const RouterExchange *source, const Destination *destination,
                       Error *err) {
    const Router *router = client->router;
    if (source == router->unnamed || destination == &router->unnamed->destination)
        return error_set(err, ERR_DENIED, "the exchange without a name takes no bindings");
    return destination->kind == TO_QUEUE
               ? queue_allows(client, (const Queue *)destination, RIGHT_WRITE, err)
               : client_require_on_exchange(client, RIGHT_WRITE, destination->name, (Str){0}, err);
}

static bool is_sound(const RouterExchange *source, const BindingSpec *spec, Error *err) {
    if (spec->is_filter && !filter_is_valid(spec->key))
        return error_set(err, ERR_NAME, "\"%s\" is no filter of subjects", excerpt(spec->key).text);
    if (!spec->is_filter && spec->key.len > MOST_NAME_LENGTH)
        return error_set(err, ERR_NAME, "a binding's key has up to %d bytes", MOST_NAME_LENGTH);
    if (source->spec.kind != EXCHANGE_HEADERS) return true;
    size_t count = 0;
    for (Str rest = spec->arguments; header_next(&rest, &(Header){0});) count++;
    if (count > MOST_MATCHED_HEADERS)
        return error_set(err, ERR_LIMIT, "a binding has up to %d arguments", MOST_MATCHED_HEADERS);
    return header_match_of(spec->arguments) != MATCH_UNKNOWN ||
           error_set(err, ERR_USAGE, "the argument \"x-match\" takes all, any, all-with-x or any-with-x");
}

static bool says_the_same(const BindingSpec *a, const BindingSpec *b) {
    return str_equal(a->note, b->note) && str_equal(a->not_from, b->not_from) && str_equal(a->selector, b->selector);
}

bool router_bind(RouterClient *client, RouterExchange *source, Destination *destination, const BindingSpec *spec,
                 bool *existed, Error *err) {
    Router *router = client->router;
    assert(!spec->is_filter || source == router->topics);
    if (!may_change(client, source, destination, err) || !is_sound(source, spec, err) ||
        !client_may_follow(client, source, spec, err))
        return false;
    RouterBinding *binding = find(router, source, destination, spec);
    if (existed) *existed = binding;
    if (binding && says_the_same(&binding->spec, spec)) return true;
    if (!binding && router->binding_count >= MOST_BINDINGS)
        return error_set(err, ERR_LIMIT, "the server has %d bindings, which is the limit", MOST_BINDINGS);
    if (!(binding = binding_add(router, router->next_id++, source, destination, spec, err))) return false;
    binding_store(router, binding, true);
    return true;
}

bool router_unbind(RouterClient *client, RouterExchange *source, Destination *destination, const BindingSpec *spec,
                   bool *existed, Error *err) {
    if (!may_change(client, source, destination, err)) return false;
    RouterBinding *binding = find(client->router, source, destination, spec);
    if (existed) *existed = binding;
    Buf gone = {0};
    if (binding) remove_noting(client->router, binding, &gone);
    finish_gone(client->router, &gone);
    return true;
}

/* definitions.c: durable exchanges, queues and bindings, as values of the log. They share one series of ids.
 *
 *     "router/exchange/" id:be64   version:u8  name:sized  kind:u8  flags:u8  arguments:sized
 *     "router/queue/" id:be64      version:u8  name:sized  kind:u8  flags:u8  arguments:sized
 *     "router/binding/" id:be64    version:u8  source  destination  is_filter:u8  key:sized  arguments:sized
 *                                  note:sized  not_from:sized  selector:sized
 *
 * Flags: 1 auto-deletes; 2 an internal exchange, or a queue that skips transient; 4 server-named; 8 keeps begun. */
#include "broker/router/shelf.h"

enum { VERSION = 1, AUTO_DELETES = 1, IS_INTERNAL = 2, SKIPS_TRANSIENT = 2, IS_SERVER_NAMED = 4, KEEPS_BEGUN = 8 };

#define EXCHANGES "router/exchange/"
#define QUEUES "router/queue/"
#define BINDINGS "router/binding/"

Str stored_name(Arena *arena, const char *prefix, uint64_t number) {
    Buf name = {.arena = arena};
    buf_puts(&name, prefix);
    put_u64(&name, htobe64(number));
    return buf_str(&name);
}

uint64_t stored_number(ByteReader *in) { return be64toh(read_u64(in)); }

bool refuse_stored(Str name, ByteReader value, Error *err) {
    return router_refuse_kept(name, value.rest, VERSION, err);
}

bool router_refuse_kept(Str name, Str value, uint8_t version, Error *err) {
    if (read_u8(&(ByteReader){value}) > version)
        return error_set(err, ERR_UNSUPPORTED, "\"%s\" was stored by a later version of weir", excerpt(name).text);
    return error_set(err, ERR_DAMAGED, "what is stored as \"%s\" makes no sense", excerpt(name).text);
}

static void keep_take(Router *router, const char *prefix, uint64_t id, Buf *value, bool exists) {
    router_keep(router, stored_name(&router->batch.arena, prefix, id), exists ? buf_str(value) : (Str){0});
    buf_free(value);
}

/* What an exchange's value and a queue's have in common. */
typedef struct {
    Str name;
    uint8_t kind, flags;
    Str arguments;
} Declaration;

static void store_declaration(Router *router, const char *prefix, const Destination *of, Declaration self,
                              bool exists) {
    if (!of->is_stored) return;
    Buf value = {0};
    put_u8(&value, VERSION);
    put_sized(&value, self.name);
    put_u8(&value, self.kind);
    put_u8(&value, self.flags);
    put_sized(&value, self.arguments);
    keep_take(router, prefix, of->id, &value, exists);
}

static Declaration read_declaration(ByteReader *in) {
    Declaration self = {read_sized(in)};
    self.kind = read_u8(in);
    self.flags = read_u8(in);
    self.arguments = read_sized(in);
    return self;
}

void exchange_store(Router *router, const RouterExchange *exchange, bool exists) {
    const ExchangeSpec *spec = &exchange->spec;
    uint8_t flags = spec->auto_deletes * AUTO_DELETES | spec->is_internal * IS_INTERNAL;
    store_declaration(router, EXCHANGES, &exchange->destination,
                      (Declaration){spec->name, spec->kind, flags, spec->arguments}, exists);
}

void queue_store(const Queue *queue, bool exists) {
    const QueueSpec *spec = &queue->spec;
    uint8_t flags = spec->auto_deletes * AUTO_DELETES | spec->skips_transient * SKIPS_TRANSIENT |
                    spec->is_server_named * IS_SERVER_NAMED | spec->keeps_begun * KEEPS_BEGUN;
    store_declaration(queue->router, QUEUES, &queue->destination,
                      (Declaration){spec->name, spec->kind, flags, spec->arguments}, exists);
}

void binding_store(Router *router, const RouterBinding *binding, bool exists) {
    const BindingSpec *spec = &binding->spec;
    if (!binding->source->destination.is_stored || !binding->destination->is_stored) return;
    Buf value = {0};
    put_u8(&value, VERSION);
    put_varint(&value, binding->source->destination.id);
    put_varint(&value, binding->destination->id);
    put_u8(&value, spec->is_filter);
    Str texts[] = {spec->key, spec->arguments, spec->note, spec->not_from, spec->selector};
    for (size_t i = 0; i < COUNT_OF(texts); i++) put_sized(&value, texts[i]);
    keep_take(router, BINDINGS, binding->id, &value, exists);
}

typedef struct {
    Router *router;
    Tree destinations; /* by id */
} Loading;

static bool note_loaded(Loading *self, Destination *loaded) {
    if (loaded) pointer_put(&self->router->heap, &self->destinations, NUMBER_KEY((int64_t)loaded->id), loaded);
    return loaded;
}

static Destination *read_destination(const Loading *self, ByteReader *in) {
    return pointer_find(&self->router->heap, self->destinations, NUMBER_KEY((int64_t)read_varint(in)));
}

static bool load_exchange(Loading *self, uint64_t id, ByteReader *in) {
    Declaration it = read_declaration(in);
    ExchangeSpec spec = {it.name, it.kind, true, it.flags & AUTO_DELETES, it.flags & IS_INTERNAL, it.arguments};
    return read_all(in) && it.kind < EXCHANGE_KINDS && !router_find_exchange(self->router, it.name, &(Error){0}) &&
           note_loaded(self, &exchange_add(self->router, id, &spec)->destination);
}

static bool load_queue(Loading *self, uint64_t id, ByteReader *in) {
    Declaration it = read_declaration(in);
    QueueSpec spec = {it.kind,
                      it.name,
                      it.flags & IS_SERVER_NAMED,
                      true,
                      .auto_deletes = it.flags & AUTO_DELETES,
                      .skips_transient = it.flags & SKIPS_TRANSIENT,
                      .arguments = it.arguments,
                      .keeps_begun = it.flags & KEEPS_BEGUN};
    return read_all(in) && it.kind <= QUEUE_SUBSCRIPTION &&
           !pointer_find(&self->router->heap, self->router->queues[it.kind], it.name) &&
           note_loaded(self, (Destination *)queue_add(self->router, id, &spec, &(Error){0}));
}

static bool load_binding(Loading *self, uint64_t id, ByteReader *in) {
    Destination *source = read_destination(self, in), *destination = read_destination(self, in);
    BindingSpec spec = {.is_filter = read_u8(in)};
    Str *texts[] = {&spec.key, &spec.arguments, &spec.note, &spec.not_from, &spec.selector};
    for (size_t i = 0; i < COUNT_OF(texts); i++) *texts[i] = read_sized(in);
    return read_all(in) && source && source->kind == TO_EXCHANGE && destination && (!spec.is_filter || spec.key.len) &&
           binding_add(self->router, id, (RouterExchange *)source, destination, &spec, &(Error){0});
}

static bool load_all(Loading *self, const char *prefix, bool (*load)(Loading *, uint64_t, ByteReader *), Error *err) {
    Router *router = self->router;
    Buf name = {0};
    buf_puts(&name, prefix);
    bool ok = true;
    for (Str value; ok && router_kept_next(router, str_of(prefix), &name, &value);) {
        ByteReader key = {str_from(buf_str(&name), strlen(prefix))}, in = {value};
        uint64_t id = stored_number(&key);
        router->next_id = MAX(router->next_id, id + 1);
        ok = (read_all(&key) && read_u8(&in) == VERSION && load(self, id, &in)) ||
             refuse_stored(buf_str(&name), (ByteReader){value}, err);
    }
    buf_free(&name);
    return ok;
}

bool definitions_load(Router *router, Error *err) {
    Loading self = {router};
    for (RouterExchange *each = NULL; (each = router_exchange_after(router, each));)
        note_loaded(&self, &each->destination);
    bool ok = load_all(&self, EXCHANGES, load_exchange, err) && load_all(&self, QUEUES, load_queue, err) &&
              load_all(&self, BINDINGS, load_binding, err) && shelves_load(router, self.destinations, err);
    tree_clear(&router->heap, &self.destinations);
    return ok;
}

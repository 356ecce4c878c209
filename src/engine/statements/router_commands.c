/* router_commands.c: each statement becomes the call that an AMQP client would make for a durable object. */
#include "engine/statements/router_commands.h"

#include <inttypes.h>

#include "broker/router/queue_options.h"
#include "column/number_text.h"

static Str name_of(const RouterCommand *self) { return self->statement->name.items->text; }

static const char *kind_of(const RouterCommand *self) {
    return self->statement->object == AST_OBJECT_QUEUE ? "queue" : "exchange";
}

static Destination *find_named(const RouterCommand *self, Error *err) {
    const Router *router = self->client->router;
    if (self->statement->object == AST_OBJECT_EXCHANGE)
        return (Destination *)router_find_exchange(router, name_of(self), err);
    return (Destination *)router_find_queue(router, QUEUE_NAMED, name_of(self), err);
}

/* After an error that says what is not there. */
static bool forgive_absence(RouterCommand *self, const Error *err) {
    if (self->statement->if_exists) session_notice(self->session, false, "Nothing was done: %s.", err->message);
    return self->is_idle = self->statement->if_exists;
}

static bool check_options(const RouterCommand *self, const Option *table, Error *err) {
    Str owner = arena_printf(self->arena, "%s \"%s\"", kind_of(self), excerpt(name_of(self)).text);
    return options_check((const Option *const[]){table, NULL}, &self->statement->settings, owner.data, err);
}

static Str choice_at(const Option *option, int place) {
    Str rest = str_of(option->choices), choice = {0};
    for (int i = 0; i <= place; i++) str_next_part(&rest, '|', &choice);
    return choice;
}

static bool put_queue_argument(const RouterCommand *self, const Option *option, Buf *arguments, Error *err) {
    union {
        Str text;
        bool flag;
        int64_t number;
        int choice;
    } value;
    Option alone[] = {*option, {0}};
    alone->offset = 0;
    if (!options_read(alone, &self->statement->settings, &value, err)) return false;
    Str name = arena_printf(self->arena, "x-%s", option->name);
    switch (option->type) {
    case OPTION_TEXT: header_put(arguments, text_header(name, value.text)); break;
    case OPTION_ENUM: header_put(arguments, text_header(name, choice_at(option, value.choice))); break;
    case OPTION_BOOL: header_put(arguments, (Header){name, HEADER_BOOL, .integer = value.flag}); break;
    case OPTION_DURATION: header_put(arguments, integer_header(name, value.number / MICROS_PER_MILLI)); break;
    default: header_put(arguments, integer_header(name, value.number));
    }
    return true;
}

static bool declare_queue(RouterCommand *self, Error *err) {
    if (!check_options(self, queue_arguments, err)) return false;
    Buf arguments = {.arena = self->arena};
    for (const Option *option = queue_arguments; option->name; option++)
        if (settings_find(&self->statement->settings, option->name) &&
            !put_queue_argument(self, option, &arguments, err))
            return false;
    QueueSpec spec = {QUEUE_NAMED, name_of(self), .is_durable = true, .arguments = buf_str(&arguments)};
    return queue_declare(self->client, &spec, err);
}

typedef struct {
    int kind;
    bool is_internal;
    Str alternate;
} ExchangeOptions;

static const Option exchange_options[] = {
    {"type", OPTION_ENUM, offsetof(ExchangeOptions, kind), "direct|fanout|topic|headers", "direct",
     .help = "How it picks the bindings that take a message."},
    {"internal", OPTION_BOOL, offsetof(ExchangeOptions, is_internal), .help = "Only other exchanges publish to it."},
    {"alternate-exchange", OPTION_TEXT, offsetof(ExchangeOptions, alternate), .help = "Takes what no binding does."},
    {0},
};

static bool declare_exchange(RouterCommand *self, Error *err) {
    ExchangeOptions options;
    if (!check_options(self, exchange_options, err) ||
        !options_read(exchange_options, &self->statement->settings, &options, err))
        return false;
    Buf arguments = {.arena = self->arena};
    if (options.alternate.data) header_put(&arguments, text_header(STR("alternate-exchange"), options.alternate));
    ExchangeSpec spec = {name_of(self), (ExchangeKind)options.kind, .is_durable = true,
                         .is_internal = options.is_internal, .arguments = buf_str(&arguments)};
    return router_declare_exchange(self->client, &spec, err);
}

/* To declare what exists changes nothing, and tells whether it is the same. */
static bool create(RouterCommand *self, Error *err) {
    self->is_idle = find_named(self, &(Error){0});
    if (self->is_idle && !self->statement->if_not_exists) {
        error_set(err, ERR_EXISTS, "%s \"%s\" already exists", kind_of(self), excerpt(name_of(self)).text);
        return error_hint(err, "Drop it first, or choose another name.");
    }
    bool ok = (self->statement->object == AST_OBJECT_QUEUE ? declare_queue : declare_exchange)(self, err);
    if (!self->is_idle || (!ok && err->code != ERR_EXISTS)) return ok;
    if (ok)
        session_notice(self->session, false, "The %s \"%s\" exists already.", kind_of(self),
                       excerpt(name_of(self)).text);
    else
        session_notice(self->session, true, "Nothing was done: %s.", err->message);
    return true;
}

static void tell_removed(const RouterCommand *self, uint64_t count) {
    session_notice(self->session, false, "Removed %" PRIu64 " message%s.", count, count == 1 ? "" : "s");
}

static bool drop(RouterCommand *self, Error *err) {
    Destination *named = find_named(self, err);
    if (!named) return forgive_absence(self, err);
    bool is_queue = named->kind == TO_QUEUE, only_if_unused = !self->statement->cascade;
    uint64_t count = 0;
    bool ok = is_queue ? queue_delete(self->client, (Queue *)named, only_if_unused ? IF_UNUSED : 0, &count, err)
                       : router_delete_exchange(self->client, (RouterExchange *)named, only_if_unused, err);
    if (count) tell_removed(self, count);
    if (ok || err->code != ERR_NOT_NOW) return ok;
    return error_hint(err, "Add CASCADE to %s.", is_queue ? "cancel its consumers" : "drop its bindings too");
}

static bool purge(RouterCommand *self, Error *err) {
    bool is_named = self->statement->object == AST_OBJECT_QUEUE;
    Queue *queue =
        router_find_queue(self->client->router, is_named ? QUEUE_NAMED : QUEUE_SUBSCRIPTION, name_of(self), err);
    if (!queue)
        return !is_named &&
               error_set(err, ERR_NO_TABLE, "there is no subscription \"%s\"", excerpt(name_of(self)).text);
    uint64_t count;
    if (!queue_purge(self->client, queue, &count, err)) return false;
    tell_removed(self, count);
    return true;
}

/* A small number gets the width that most clients would give it, since that is part of a binding's identity. */
static bool put_binding_argument(const AstItem *item, Buf *arguments, Error *err) {
    const AstExpr *value = item->expr;
    Header header = {item->alias.text};
    if (value->kind == AST_STRING)
        header = text_header(header.name, value->text);
    else if (value->kind != AST_NUMBER)
        header = (Header){header.name, value->kind == AST_NULL ? HEADER_NULL : HEADER_BOOL, .integer = value->value};
    else if (parse_i64(value->text, &header.integer) == NUMBER_OK)
        header.type = header.integer == (int32_t)header.integer ? HEADER_I32 : HEADER_I64;
    else if (parse_f64(value->text, &header.real) == NUMBER_OK)
        header.type = HEADER_F64;
    else
        return error_at(err, ERR_RANGE, value->position, "the number %s is out of range", excerpt(value->text).text);
    header_put(arguments, header);
    return true;
}

typedef struct {
    RouterExchange *source;
    Destination *destination;
    BindingSpec spec;
} Link;

static bool read_link(const RouterCommand *self, Link *out, Error *err) {
    const Statement *statement = self->statement;
    Buf arguments = {.arena = self->arena};
    for (size_t i = 0; i < statement->arguments.count; i++)
        if (!put_binding_argument(&statement->arguments.items[i], &arguments, err)) return false;
    out->spec = (BindingSpec){statement->key.text, !statement->source.position.len, buf_str(&arguments)};
    if (!(out->destination = find_named(self, err))) return false;
    out->source =
        router_find_exchange(self->client->router, out->spec.is_filter ? TOPIC_EXCHANGE : statement->source.text, err);
    if (!out->source) err->position = statement->source.position;
    return out->source;
}

/* AMQP lets a binding say what its exchange pays no heed to. */
static bool check_link(const Statement *statement, const ExchangeSpec *source, Error *err) {
    bool wants_key = source->kind == EXCHANGE_DIRECT || source->kind == EXCHANGE_TOPIC;
    const char *fault = wants_key != (statement->key.position.len > 0) ? (wants_key ? "needs a KEY" : "takes no KEY")
                        : statement->arguments.count && source->kind != EXCHANGE_HEADERS ? "takes no headers"
                                                                                         : NULL;
    return !fault || error_at(err, ERR_USAGE, statement->source.position, "a binding to the %s exchange \"%s\" %s",
                              exchange_kind_names[source->kind], excerpt(source->name).text, fault);
}

static bool add_binding(RouterCommand *self, Error *err) {
    Link link;
    return read_link(self, &link, err) && check_link(self->statement, &link.source->spec, err) &&
           router_bind(self->client, link.source, link.destination, &link.spec, NULL, err);
}

static bool arguments_are_alike(Arena *arena, Str left, Str right) {
    left = headers_sorted(arena, left);
    right = headers_sorted(arena, right);
    for (Header a, b; left.len || right.len;)
        if (!header_next(&left, &a) || !header_next(&right, &b) || !str_equal(a.name, b.name) ||
            !header_values_equal(&a, &b))
            return false;
    return true;
}

/* A client may have given its numbers other widths. */
static const BindingSpec *find_alike(const RouterCommand *self, const Link *link) {
    for (RouterBinding *each = NULL; (each = router_binding_after(self->client->router, link->destination, each));)
        if (each->source == link->source && each->spec.is_filter == link->spec.is_filter &&
            str_equal(each->spec.key, link->spec.key) &&
            arguments_are_alike(self->arena, each->spec.arguments, link->spec.arguments))
            return &each->spec;
    return &link->spec;
}

static bool remove_binding(RouterCommand *self, Error *err) {
    Link link;
    if (!read_link(self, &link, err)) return err->code == ERR_NO_TABLE && forgive_absence(self, err);
    bool existed;
    if (!router_unbind(self->client, link.source, link.destination, find_alike(self, &link), &existed, err))
        return false;
    if (existed) return true;
    error_set(err, ERR_NAME, "%s \"%s\" has no such binding", kind_of(self), excerpt(name_of(self)).text);
    error_hint(err, "Give the key and the headers that it was made with. SHOW BINDINGS lists them.");
    return forgive_absence(self, err);
}

static bool is_allowed(const RouterCommand *self, Error *err) {
    const Session *session = self->session;
    if (self->statement->object == AST_OBJECT_SUBSCRIPTION)
        return require_administrator(session->database, &session->who, "purge a subscription", (Span){0}, err);
    return require_right(session->database, &session->who, RIGHT_ADMINISTER, name_of(self), (Str){0}, (Span){0}, err);
}

static bool apply(RouterCommand *self, Error *err) {
    switch (self->statement->kind) {
    case STATEMENT_CREATE_QUEUE:
    case STATEMENT_CREATE_EXCHANGE: return create(self, err);
    case STATEMENT_PURGE: return purge(self, err);
    case STATEMENT_BIND: return add_binding(self, err);
    case STATEMENT_UNBIND: return remove_binding(self, err);
    default: return drop(self, err);
    }
}

bool router_command_apply(RouterCommand *command, Error *err) {
    if (is_allowed(command, err) && apply(command, err)) return true;
    if (!err->position.len) err->position = command->statement->name.position;
    if (err->code == ERR_BUSY) err->code = ERR_NOT_NOW;
    return false;
}

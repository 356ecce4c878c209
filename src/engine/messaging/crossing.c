/* crossing.c: reads the options, and keeps the router's inlets and the publishers in step with the catalog. */
#include "engine/messaging/crossing.h"

#include "broker/router/inlet.h"
#include "broker/router/subject.h"
#include "connector/topic.h"
#include "engine/catalog/outside.h"
#include "engine/messaging/publisher.h"
#include "sql/parser.h"

enum { MOST_FILTERS = 1000 };

/* Up to a comma or a semicolon, and without the white space around it. A backslash keeps what follows it. */
static Str take_filter(Arena *arena, Str list, size_t *at) {
    Buf filter = {.arena = arena};
    size_t kept = 0;
    for (; *at < list.len && list.data[*at] != ',' && list.data[*at] != ';'; ++*at) {
        bool is_escaped = list.data[*at] == '\\' && *at + 1 < list.len;
        char c = list.data[ *at += is_escaped];
        if (filter.len || is_escaped || !is_space(c)) buf_putc(&filter, c);
        if (is_escaped || !is_space(c)) kept = filter.len;
    }
    return (Str){filter.data, kept};
}

/* NULL if it is fit, and otherwise a hint. */
static const char *fault_of(Str filter) {
    if (!filter_is_valid(filter))
        return "Write filters such as 'sensors/+/temp, alerts/#', where + is a whole level and # is the last one.";
    if (is_secret_reference(filter)) return "It cannot be a secret.";
    if (str_starts_with(filter, STR("$share/"))) return "A table takes every message, and shares none with others.";
    if (memchr(filter.data, '{', filter.len) || memchr(filter.data, '*', filter.len))
        return "Write + for any one level, and read that as in: room STRING METADATA FROM 'subject.2'.";
    return NULL;
}

static bool read_filters(Arena *arena, const Setting *setting, CrossingSpec *out, Error *err) {
    for (size_t at = 0; at <= setting->value.len; at++) {
        if (out->filter_count == MOST_FILTERS)
            return error_at(err, ERR_LIMIT, setting->value_position, "'subjects' has at most %d filters", MOST_FILTERS);
        Str filter = take_filter(arena, setting->value, &at);
        const char *hint = fault_of(filter);
        if (hint) {
            error_at(err, ERR_USAGE, setting->value_position, "'%s' is no filter for 'subjects'", excerpt(filter).text);
            return error_hint(err, "%s", hint);
        }
        ARENA_PUSH(arena, out->filters, out->filter_count, filter);
    }
    return true;
}

bool crossing_spec_read(Arena *arena, const Settings *settings, CrossingSpec *out, Error *err) {
    const Setting *subjects = settings_find(settings, "subjects"), *publish = settings_find(settings, "publish");
    CrossingOptions options;
    if (!options_read(crossing_options, settings, &options, err)) return false;
    *out = (CrossingSpec){.retains = options.retains};
    if (options.retains && !publish)
        return error_at(err, ERR_USAGE, settings_find(settings, "publish-retain")->key_position,
                        "'publish-retain' needs 'publish'");
    return (!subjects || read_filters(arena, subjects, out, err)) &&
           (!publish || template_parse(arena, publish, &out->subject, err));
}

CrossingSpec crossing_spec_of(Arena *arena, const Definition *definition) {
    Script script;
    Error err;
    CrossingSpec spec;
    bool is_read = (definition->has_topic || definition->kind == OBJECT_MATERIALIZED_VIEW) &&
                   sql_parse_script(arena, arena_str(arena, definition->sql), &script, &err) &&
                   crossing_spec_read(arena, &script.statements->settings, &spec, &err);
    return is_read ? spec : (CrossingSpec){0};
}

bool crossing_specs_publish_alike(const CrossingSpec *a, const CrossingSpec *b) {
    return a->retains == b->retains && str_equal(a->subject.text, b->subject.text);
}

static void free_crossing(Crossing *self) {
    if (self) arena_free(&self->arena);
    free(self);
}

void crossing_leave(Database *database, Object *object, bool is_dropped) {
    Crossing *self = object->crossing;
    if (!self) return;
    if (self->spec.filter_count) router_set_inlet(database->broker.router, object->feed->topic, NULL, 0);
    publisher_close(self->publisher, is_dropped);
    free_crossing(self);
    object->crossing = NULL;
}

/* The filters change between two messages, so one that both the old and the new match is stored once. */
void crossing_follow(Database *database, Object *object) {
    if (!object->feed || database->config.dormant) return;
    Crossing *old = object->crossing, *self = mem_zalloc(sizeof *self);
    self->spec = crossing_spec_of(&self->arena, &object->definition);
    if (self->spec.filter_count || (old && old->spec.filter_count))
        router_set_inlet(database->broker.router, object->feed->topic, self->spec.filters, self->spec.filter_count);
    self->publisher = object_publisher(object);
    if (self->spec.subject.count) {
        if (!self->publisher) self->publisher = publisher_open(database, object);
        publisher_follow(self->publisher, object, &self->spec);
    } else {
        publisher_close(self->publisher, false);
    }
    free_crossing(old);
    object->crossing = self->spec.filter_count || self->spec.subject.count ? self : NULL;
    if (!object->crossing) free_crossing(self);
}

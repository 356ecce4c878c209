/* circles.c: searches the ways that rows and messages take. Those of dead letters are not in the catalog, and any
 * client may change them, so each is learnt when the first letter comes along it. */
#include "engine/messaging/circles.h"

#include "engine/jobs/runner.h"
#include "engine/messaging/crossing.h"

typedef struct {
    uint64_t object; /* that published the row */
    bool circles;
} DeadSource;

/* A table, view or job, in a search along the ways that rows and messages take. */
typedef struct Stop {
    const Definition *definition;
    const Plan *plan; /* may be NULL, as may the next */
    const CrossingSpec *spec;
    const Buf *dead_sources;
    bool is_reached;
    const struct Stop *publisher, *receiver; /* of the last crossing on the way here */
} Stop;

static bool is_table_of(const PlanTable *table, const Stop *stop) {
    return table->home && reference_of(table)->use.id == stop->definition->id;
}

static bool passes_rows(const Stop *from, const Stop *to) {
    for (const Plan *plan = from->plan; plan; plan = plan->next)
        if (is_table_of(plan->sink, to)) return true;
    for (size_t i = 0; to->plan && i < to->plan->source_count; i++)
        if (is_table_of(to->plan->sources[i]->table, from)) return true;
    return false;
}

/* The router keeps a table's own messages from it. */
static bool passes_messages(const Stop *from, const Stop *to) {
    if (to->dead_sources)
        BUF_EACH(DeadSource, source, to->dead_sources)
            if (source->object == from->definition->id && !source->circles) return true;
    for (size_t i = 0; from != to && from->spec && to->spec && i < to->spec->filter_count; i++)
        if (template_may_match(&from->spec->subject, to->spec->filters[i])) return true;
    return false;
}

static void reach_from(Arena *arena, Stop stops[], size_t count) {
    Stop **queue = ARENA_RAW(arena, Stop *, count + 1);
    queue[0] = stops;
    for (size_t next = 0, end = 1; next < end && !stops->is_reached; next++) {
        const Stop *from = queue[next];
        for (Stop *to = stops; to < stops + count; to++) {
            bool crosses = !to->is_reached && passes_messages(from, to);
            if (to->is_reached || !(crosses || passes_rows(from, to))) continue;
            to->is_reached = true;
            to->publisher = crosses ? from : from->publisher;
            to->receiver = crosses ? to : from->receiver;
            queue[end++] = to;
        }
    }
}

static Stop stop_of(const Database *database, const Object *object, bool with_dead_letters) {
    const Crossing *crossing = object->crossing;
    bool has_dead = with_dead_letters && crossing && crossing->edition == database->directory.edition;
    return (Stop){&object->definition, object->runner ? object->runner->plan : NULL, crossing ? &crossing->spec : NULL,
                  has_dead ? &crossing->dead_sources : NULL};
}

/* There was no circle before, so any that there is now goes through `first`, which is given back as it was reached. */
static Stop search_from(Arena *arena, const Database *database, Stop first) {
    Buf stops = {.arena = arena};
    bool any_publishes = first.spec->subject.count;
    BUF_PUSH(&stops, Stop, first);
    EACH_OBJECT(object, &database->directory) {
        if (object->definition.id == first.definition->id) continue;
        any_publishes |= object_publisher(object) != NULL;
        BUF_PUSH(&stops, Stop, stop_of(database, object, first.dead_sources));
    }
    if (any_publishes) reach_from(arena, BUF_ITEMS(&stops, Stop), BUF_COUNT(&stops, Stop));
    return *BUF_ITEMS(&stops, Stop);
}

bool circles_spare_definition(const Database *database, const Definition *definition, const Plan *plan, Error *err) {
    Arena arena = {0};
    CrossingSpec spec = crossing_spec_of(&arena, definition);
    Stop self = search_from(&arena, database, (Stop){definition, plan, &spec});
    if (self.publisher) {
        error_set(err, ERR_UNSUPPORTED,
                  "\"%s\" would feed itself for ever, since the 'subjects' of \"%s\" match what \"%s\" publishes",
                  excerpt(definition->name).text, excerpt(self.receiver->definition->name).text,
                  excerpt(self.publisher->definition->name).text);
        error_hint(err, "Narrow those filters, or publish to another subject.");
    }
    arena_free(&arena);
    return !self.publisher;
}

bool circles_spare_dead_letter(const Database *database, const Object *table, const Object *publisher) {
    Crossing *crossing = table->crossing;
    Buf *sources = &crossing->dead_sources;
    if (crossing->edition != database->directory.edition) sources->len = 0;
    crossing->edition = database->directory.edition;
    BUF_EACH(DeadSource, source, sources)
        if (source->object == publisher->definition.id) return !source->circles;
    sources->arena = &crossing->arena;
    BUF_PUSH(sources, DeadSource, {publisher->definition.id});
    Arena arena = {0};
    bool circles = search_from(&arena, database, stop_of(database, table, true)).is_reached;
    arena_free(&arena);
    BUF_LAST(sources, DeadSource)->circles = circles;
    if (circles)
        database_report(database,
                        "\"%s\" does not store dead letters of what \"%s\" publishes: they would go round for ever",
                        excerpt(table->definition.name).text, excerpt(publisher->definition.name).text);
    return !circles;
}

/* crossing_check.c: rights are checked when a definition is written, as a job's are. */
#include "engine/messaging/crossing_check.h"

#include "engine/jobs/runner.h"
#include "engine/messaging/crossing.h"
#include "engine/messaging/outgoing.h"
#include "plan/scope.h"

static Span position_of(const Settings *settings, const char *key) {
    const Setting *setting = settings_find(settings, key);
    return setting ? setting->value_position : (Span){0};
}

static bool has_rights(Binding *binding, const Settings *settings, const CrossingSpec *spec, Error *err) {
    for (size_t i = 0; i < spec->filter_count; i++)
        if (!require_right(binding->database, binding->who, RIGHT_READ, spec->filters[i], (Str){0},
                           position_of(settings, "subjects"), err))
            return false;
    return !spec->subject.count || require_right(binding->database, binding->who, RIGHT_WRITE,
                                                 template_as_filter(&binding->arena, &spec->subject), (Str){0},
                                                 position_of(settings, "publish"), err);
}

static bool is_in_key(const PlanTable *table, Str column) {
    for (size_t i = 0; i < table->key_count; i++)
        if (str_equal_nocase(table->stored->fields[table->key[i]].name, column)) return true;
    return false;
}

/* `table` is NULL for a view, whose changes tell all of the row that they take back. */
static bool knows_columns(const Template *subject, const Type *row, const PlanTable *table, Span position, Error *err) {
    for (size_t i = 0; i < subject->count; i++) {
        Str column = subject->levels[i].column;
        if (!column.data) continue;
        if (type_find_field(row, column) < 0) {
            error_no_column(err, (AstName){column, position}, row, table ? "the table" : "the view");
            return error_prefix(err, "'publish': ");
        }
        if (!table || !table_replaces_rows(table) || is_in_key(table, column)) continue;
        error_at(err, ERR_UNSUPPORTED, position,
                 "'publish' cannot name \"%s\", which is outside the PRIMARY KEY: a record does not tell which "
                 "subject the row that it replaces had",
                 excerpt(column).text);
        return error_hint(err, "Name only the key's columns, or publish a materialized view of the table.");
    }
    return true;
}

static bool check(Binding *binding, const Settings *settings, const Type *row, const PlanTable *table, Error *err) {
    CrossingSpec spec;
    return crossing_spec_read(&binding->arena, settings, &spec, err) &&
           knows_columns(&spec.subject, row, table, position_of(settings, "publish"), err) &&
           has_rights(binding, settings, &spec, err);
}

bool crossing_check_table(Binding *binding, const Settings *settings, const CatalogEntry *table, Error *err) {
    size_t count = table->definition.column_count;
    Field *names = ARENA_RAW(&binding->arena, Field, count);
    for (size_t i = 0; i < count; i++) names[i] = (Field){table->definition.columns[i].name.text, &type_string};
    return check(binding, settings, type_row(&binding->arena, names, count), table->table, err);
}

bool crossing_check_view(Binding *binding, const Settings *settings, const Plan *plan, Error *err) {
    return check(binding, settings, plan->sink->stored, NULL, err);
}

/* A table, view or job, in a search along the ways that rows and messages take. */
typedef struct Stop {
    const Definition *definition;
    const Plan *plan; /* may be NULL, as may the next */
    const CrossingSpec *spec;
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
            *to = (Stop){.definition = to->definition,
                         to->plan,
                         to->spec,
                         true,
                         crosses ? from : from->publisher,
                         crosses ? to : from->receiver};
            queue[end++] = to;
        }
    }
}

/* There was no circle before, so any that there is now goes through this object. */
bool crossing_closes_no_circle(const Database *database, const Definition *definition, const Plan *plan, Error *err) {
    Arena arena = {0};
    CrossingSpec spec = crossing_spec_of(&arena, definition);
    Buf stops = {.arena = &arena};
    bool any_publishes = spec.subject.count;
    BUF_PUSH(&stops, Stop, {definition, plan, &spec});
    EACH_OBJECT(object, &database->directory) {
        if (object->definition.id == definition->id) continue;
        any_publishes |= object_publisher(object) != NULL;
        BUF_PUSH(&stops, Stop,
                 {&object->definition, object->runner ? object->runner->plan : NULL,
                  object->crossing ? &object->crossing->spec : NULL});
    }
    Stop *self = BUF_ITEMS(&stops, Stop);
    if (any_publishes) reach_from(&arena, self, BUF_COUNT(&stops, Stop));
    bool circles = self->publisher;
    if (circles) {
        error_set(err, ERR_UNSUPPORTED,
                  "\"%s\" would feed itself for ever, since the 'subjects' of \"%s\" match what \"%s\" publishes",
                  excerpt(definition->name).text, excerpt(self->receiver->definition->name).text,
                  excerpt(self->publisher->definition->name).text);
        error_hint(err, "Narrow those filters, or publish to another subject.");
    }
    arena_free(&arena);
    return !circles;
}

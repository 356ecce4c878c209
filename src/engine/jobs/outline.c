/* outline.c: copies what the catalog's checks and the system tables ask of a job's plan. */
#include "engine/jobs/outline.h"

#include "column/type_bytes.h"

bool plan_can_be_made_again(const Binding *binding) {
    for (size_t i = 0; i < binding->reference_count; i++)
        if (binding->references[i]->use.kind == OBJECT_FUNCTION) return false;
    return !binding->secret_count;
}

Binding *binding_outline(const Binding *binding) {
    Binding *outline = mem_alloc(sizeof *outline);
    *outline = (Binding){{.snug = true}, binding->database, .reference_count = binding->reference_count};
    Arena *arena = &outline->arena;
    outline->references = ARENA_RAW(arena, Reference *, binding->reference_count);
    for (size_t i = 0; i < binding->reference_count; i++) {
        const Reference *whole = binding->references[i];
        Reference brief = {{whole->use.kind, whole->use.id, arena_str(arena, whole->use.name)},
                           .feed = whole->feed ? feed_hold(whole->feed) : NULL};
        outline->references[i] = arena_copy(arena, &brief, sizeof brief);
    }
    return outline;
}

static Reference *home_of(const Binding *outline, const PlanTable *table) {
    for (size_t i = 0; table->home && i < outline->reference_count; i++)
        if (outline->references[i]->use.id == reference_of(table)->use.id) return outline->references[i];
    return NULL;
}

static PlanSource *source_outline(Binding *outline, const PlanSource *source) {
    static Expr some_watermark;
    Arena *arena = &outline->arena;
    Reference *home = home_of(outline, source->table);
    assert(home);
    PlanTable table = {home->use.name, .stored = type_copy(arena, source->table->stored), .home = home};
    PlanSource brief = {arena_copy(arena, &table, sizeof table), type_copy(arena, source->read),
                        .watermark = source->watermark ? &some_watermark : NULL};
    return arena_copy(arena, &brief, sizeof brief);
}

const Plan *plan_outline(Binding *outline, const Plan *plan) {
    Arena *arena = &outline->arena;
    PlanSource **sources = ARENA_RAW(arena, PlanSource *, plan->source_count);
    for (size_t i = 0; i < plan->source_count; i++) sources[i] = source_outline(outline, plan->sources[i]);
    Plan *first = NULL;
    for (Plan **link = &first; plan; plan = plan->next, link = &(*link)->next) {
        PlanTable sink = {.home = home_of(outline, plan->sink)};
        Plan brief = {.sink = arena_copy(arena, &sink, sizeof sink),
                      .sources = sources,
                      .source_count = plan->source_count,
                      .trigger_interval = plan->trigger_interval};
        *link = arena_copy(arena, &brief, sizeof brief);
    }
    return first;
}

const PlanSource *plan_counterpart(const Plan *from, const PlanSource *source, const Plan *to) {
    size_t place = 0;
    while (from->sources[place] != source) place++;
    return to->sources[place];
}

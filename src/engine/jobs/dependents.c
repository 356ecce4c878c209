/* dependents.c: tries each rebuild's plan beforehand, so that a replacement is refused whole rather than half made. */
#include "engine/jobs/dependents.h"

#include <inttypes.h>

#include "base/hash.h"
#include "connector/topic.h"
#include "engine/jobs/starts.h"
#include "engine/times/removed.h"

bool object_reads(const Object *reader, const Object *view) {
    if (!reader->runner || !definition_use_of(&reader->definition, view->definition.id)) return false;
    EACH_TAP(tap, &reader->runner->host.taps)
        if (tap->feed == view->feed) return true;
    return !reader->runner->plan;
}

bool reader_takes_corrections(const Object *reader, const Object *view, Str new_shape) {
    EACH_TAP(tap, &reader->runner->host.taps)
        if (tap->feed == view->feed && tap->plan->watermark) return false;
    return view->shape->rows.updates &&
           str_equal(definition_use_of(&reader->definition, view->definition.id)->text, new_shape);
}

/* Of no partitions if it did not read the table. */
static Positions start_in(const Definition *old, uint64_t table) {
    for (size_t i = 0; i < old->start_count; i++)
        if (old->starts[i].table == table) return (Positions){old->starts[i].offsets, old->starts[i].count};
    return (Positions){0};
}

static bool is_retained(const Feed *feed, uint32_t partition, int64_t from, Error *err) {
    int64_t start = topic_extent(feed->topic, partition).start;
    if (start <= from) return true;
    error_set(err, ERR_NOT_NOW,
              "the history is gone: retention has removed offsets %" PRId64 " to %" PRId64
              " of \"%s\", partition %" PRIu32,
              from, start - 1, excerpt(feed->name).text, partition);
    return error_hint(err, "Start again from what is kept with 'scan.startup.mode' = 'earliest-offset'.");
}

typedef struct {
    bool any;
    Timestamp latest; /* event time of what is gone */
} Loss;

/* `err` also tells of a loss. */
static bool find_loss(const Definition *old, const PlanSource *source, const Zone *zone, const Settings *options,
                      Start *start, Loss *loss, Error *err) {
    int mode;
    const Feed *feed = reference_of(source->table)->feed;
    Positions began = start_in(old, start->table);
    if (!start_find(source->table, options, start->offsets, &mode, err)) return false;
    bool accepts_loss = options && settings_find(options, "scan.startup.mode") && mode != START_LATEST;
    for (uint32_t i = 0; began.count && !accepts_loss && i < start->count; i++) {
        if (!is_retained(feed, i, position_in(&began, i), err)) {
            Timestamp latest = removed_latest(source, zone, i);
            *loss = (Loss){true, MAX(loss->latest, latest)};
        }
        if (mode == START_LATEST || !options)
            start->offsets[i] = MAX(position_in(&began, i), topic_extent(feed->topic, i).start);
    }
    return true;
}

bool history_allows(const Definition *old, const Plan *plan, const Settings *options, Start starts[],
                    Restatement *restatement, const Shape *shape, Error *err) {
    for (size_t i = 0; i < plan->source_count; i++) {
        if (!starts[i].count) continue;
        const PlanSource *source = plan->sources[i];
        Hub *hub = reference_of(source->table)->feed->hub;
        Loss loss = {.latest = TIME_BEGINNING};
        hub_lock(hub);
        bool ok = find_loss(old, source, plan->zone, options, &starts[i], &loss, err);
        hub_unlock(hub);
        if (!ok || (loss.any && !restatement)) return false;
        if (loss.any) restatement_note_loss(restatement, plan, shape, source, loss.latest);
    }
    return !restatement || restatement_outlives_loss(restatement, shape, plan->zone, err);
}

void history_inherit(const Definition *old, Definition *new) {
    for (Start *start = new->starts; start < new->starts + new->start_count; start++) {
        Positions began = start_in(old, start->table);
        for (size_t i = 0; began.count && i < start->count; i++)
            start->offsets[i] = MIN(start->offsets[i], position_in(&began, i));
    }
}

static bool replan(Binding *binding, const Object *dependent, Definition *out, const Plan **plan, Error *err) {
    Arena *arena = &binding->arena;
    if (!binding_parse(binding, out->sql, err) || !(*plan = binding_plan_view(binding, err))) return false;
    if (!rows_match((*plan)->sink->stored, dependent->shape->rows.row))
        return error_set(err, ERR_TYPE, "it would have other columns");
    out->shape = shape_encode(arena, *plan);
    out->stale = false;
    hub_lock(&binding->database->hub);
    bool ok = starts_find(arena, *plan, NULL, out, err);
    hub_unlock(&binding->database->hub);
    return ok && history_allows(&dependent->definition, *plan, NULL, out->starts, NULL, NULL, err);
}

Binding *dependent_replan(Database *database, const Object *dependent, const Object *input, Str input_shape,
                          Definition *out, const Plan **plan, Error *err) {
    *out = dependent->definition;
    Binding *binding = binding_new_frozen(database, out);
    out->uses = arena_copy(&binding->arena, out->uses, out->use_count * sizeof(ObjectUse));
    for (ObjectUse *use = out->uses; use < out->uses + out->use_count; use++) {
        const Object *used = directory_find_id(&database->directory, use->id);
        if (used && used->shape) use->text = used == input ? input_shape : used->definition.shape;
    }
    if (replan(binding, dependent, out, plan, err)) return binding;
    binding_tidy_error(binding, err);
    err->position = (Span){0};
    binding_free(binding);
    return NULL;
}

/* `tried` has a hash of each view and shape that was tried, since many paths may lead to one. */
static bool readers_allow(Database *database, const Object *view, Str new_shape, Buf *tried, Error *err);

static bool can_be_rebuilt(Database *database, const Object *reader, const Object *view, Str new_shape, Buf *tried,
                           Error *err) {
    if (reader->definition.kind == OBJECT_JOB) {
        error_set(err, ERR_NOT_NOW, "job \"%s\" reads \"%s\", and cannot take corrections",
                  excerpt(reader->definition.name).text, excerpt(view->definition.name).text);
        return error_hint(err, "Drop that job first, and decide what its sink is to hold.");
    }
    Definition definition;
    const Plan *plan;
    Binding *binding = dependent_replan(database, reader, view, new_shape, &definition, &plan, err);
    if (!binding) {
        err->code = ERR_NOT_NOW;
        return error_prefix(err, "view \"%s\" reads \"%s\", and could not be rebuilt: ",
                            excerpt(reader->definition.name).text, excerpt(view->definition.name).text);
    }
    bool ok = readers_allow(database, reader, definition.shape, tried, err);
    binding_free(binding);
    return ok;
}

static bool readers_allow(Database *database, const Object *view, Str new_shape, Buf *tried, Error *err) {
    uint64_t attempt = hash_mix(view->definition.id) ^ hash_bytes(new_shape);
    BUF_EACH(uint64_t, earlier, tried)
        if (*earlier == attempt) return true;
    BUF_PUSH(tried, uint64_t, attempt);
    EACH_OBJECT(reader, &database->directory) {
        if (object_reads(reader, view) && !reader_takes_corrections(reader, view, new_shape) &&
            !can_be_rebuilt(database, reader, view, new_shape, tried, err))
            return false;
    }
    return true;
}

bool dependents_allow(Database *database, const Object *view, Str new_shape, Error *err) {
    Buf tried = {0};
    bool ok = readers_allow(database, view, new_shape, &tried, err);
    buf_free(&tried);
    return ok;
}

/* rebuild.c: its phases. The old job is held up only from the meeting until the switch. */
#include "engine/jobs/rebuild.h"

#include <inttypes.h>
#include <stdio.h>

#include "engine/jobs/corrections.h"
#include "engine/jobs/dependents.h"
#include "engine/jobs/starts.h"

enum {
    LOOK_MICROS = 20 * MICROS_PER_MILLI,
    CLOSE_ENOUGH_RECORDS = 10000,
    PATIENCE_MICROS = 60 * MICROS_PER_SECOND, /* for the shadow to get close, or to find idle what the old job has */
};

typedef enum { CATCHING_UP, MEETING, SWITCHING, ENDED } Phase;

struct Rebuild {
    Database *database;
    size_t holders;
    Waiter waiter;
    Task task;
    Phase phase;
    Definition definition; /* in the amendment's arena, as is all else that was copied */
    Principal who;
    Setting note;
    ViewOptions options;
    Restatement restatement;
    bool only_proposes, was_asked_for;
    Runner *shadow;
    Shape *shape;
    Timestamp patient_until;

    /* The worker's, while `working`, which is under the lock. */
    bool working;
    Contents before;
    Buf stale; /* Definition: the readers that must be rebuilt if anything changes */
    Amendment amendment;
    Corrections corrections;
    bool failed;
    Error failure;

    Str proposed;
    LogRecords unread; /* of those */
    Arena scratch;
};

static Hub *hub_of(const Rebuild *self) { return &self->database->hub; }
static Object *view_of(const Rebuild *self) {
    return directory_find_id(&self->database->directory, self->definition.id);
}

void rebuild_release(Rebuild *rebuild) {
    if (!rebuild || --rebuild->holders) return;
    shape_release(rebuild->shape);
    buf_free(&rebuild->stale);
    amendment_free(&rebuild->amendment);
    arena_free(&rebuild->scratch);
    free(rebuild);
}

/* Whatever has not taken over is discarded. */
static void end(Rebuild *self) {
    Database *database = self->database;
    Object *view = view_of(self);
    hub_lock(hub_of(self));
    if (view && view->runner && self->shadow) runner_go_on(view->runner);
    if (view && view->runner && self->failed && !self->was_asked_for && !view->runner->busy && !database->closing)
        runner_fail(view->runner, &self->failure);
    pointers_remove(&database->observers, &self->waiter);
    hub_forget(hub_of(self), &self->waiter);
    database_alert_observers(database);
    hub_unlock(hub_of(self));
    runner_discard(self->shadow, 0);
    self->shadow = NULL;
    contents_free(&self->before);
    self->phase = ENDED;
    database->rebuild = NULL;
    database->switching = false;
    rebuild_release(self);
}

bool rebuild_cancel(Rebuild *rebuild) {
    if (rebuild->phase >= SWITCHING) return rebuild->only_proposes;
    rebuild->failed = !error_set(&rebuild->failure, ERR_CANCELLED, "the statement was cancelled");
    end(rebuild);
    return true;
}

static bool stage_corrections(Rebuild *self, bool follows) {
    Runner *shadow = self->shadow;
    Contents *after = &shadow->contents;
    if (self->restatement.is_limited) {
        RowTable *merged = restatement_merge(&self->restatement, &self->before, after);
        row_table_free(after->table);
        after->table = merged;
    }
    unsigned topics = self->only_proposes ? VIEW_CHANGES : follows ? VIEW_CHANGES | VIEW_PUBLISHED : VIEW_PUBLISHED;
    return corrections_stage(&self->before, after, topics, shadow->view, &self->amendment.staged, &self->corrections,
                             &self->failure);
}

/* The new job's state is safe before the commit that names it. */
static bool store_switch(Rebuild *self, bool follows, bool has_same_shape) {
    Definition *definition = &self->definition;
    Amendment *amendment = &self->amendment;
    definition->job_since += self->corrections.records;
    if (!follows) definition->shape_since = definition->job_since;
    amendment_put(amendment, definition);
    if (!has_same_shape || self->corrections.records > 1)
        BUF_EACH(Definition, reader, &self->stale) amendment_put(amendment, reader);
    return job_snapshot(self->shadow->job, &self->failure) && amendment_store(amendment, &self->failure);
}

static void compare(Task *task) {
    Rebuild *self = OWNER_OF(task, Rebuild, task);
    const Shape *old = self->before.shape;
    bool follows = old && shapes_share_rows(old, self->shape);
    self->failed =
        !stage_corrections(self, follows) ||
        (!self->only_proposes && !store_switch(self, follows, follows && str_equal(old->stored, self->shape->stored)));
    hub_lock(hub_of(self));
    self->working = false;
    hub_alert(hub_of(self), &self->waiter);
    hub_unlock(hub_of(self));
}

/* What has happened to the view's name since the statement began stands. */
static bool prepare_switch(Rebuild *self, const Object *view) {
    Definition *definition = &self->definition;
    Amendment *amendment = &self->amendment;
    definition->owner = view->definition.owner;
    definition->paused = view->definition.paused;
    definition->column_comments = view->definition.column_comments;
    if (self->restatement.is_limited) history_inherit(&view->definition, definition);
    if (!dependents_allow(self->database, view, definition->shape, &self->failure)) return false;
    EACH_OBJECT(reader, &self->database->directory) {
        if (!object_reads(reader, view)) continue;
        if (self->before.table && reader_takes_corrections(reader, view, definition->shape)) continue;
        if (reader->definition.kind == OBJECT_JOB)
            return error_set(&self->failure, ERR_NOT_NOW, "job \"%s\" reads the view, whose old rows are not known",
                             excerpt(reader->definition.name).text);
        BUF_PUSH(&self->stale, Definition, reader->definition);
        BUF_LAST(&self->stale, Definition)->stale = true;
    }
    view_set_topics(amendment, definition, &self->options, self->shape->rows.keyed);
    amendment_audit(amendment, &self->who, self->was_asked_for ? "REPLACE MATERIALIZED VIEW" : "REBUILD",
                    definition->name, definition->sql);
    if (self->note.key.len) amendment_set(amendment, self->note.key, self->note.value);
    return true;
}

static bool begin_switch(Rebuild *self, const Object *view) {
    if (!self->before.table && (self->restatement.is_limited || self->only_proposes))
        return error_set(&self->failure, ERR_NOT_NOW,
                         "the view has no rows to compare with, since its job could not be opened");
    if (!restatement_may_take_over(&self->restatement, &self->before, &self->shadow->contents, &self->failure))
        return false;
    if (!self->only_proposes && !prepare_switch(self, view)) return false;
    self->phase = SWITCHING;
    self->database->switching = !self->only_proposes;
    self->working = true;
    self->task.run = compare;
    crew_give(hub_of(self)->live.crew, &self->task);
    return true;
}

static void finish_switch(Rebuild *self) {
    Object *view = view_of(self);
    if (self->only_proposes && !self->failed)
        self->proposed = buf_str(&staged_find(&self->amendment.staged, self->shadow->view->topic)->partitions[0]);
    if (!self->only_proposes && !self->failed) {
        Runner *old = view->runner;
        view->runner = self->shadow;
        self->shadow = NULL;
        amendment_apply(&self->amendment);
        hub_lock(hub_of(self));
        view->feed->commit = self->amendment.commit;
        runner_take_over(view->runner, old);
        hub_unlock(hub_of(self));
        runner_discard(old, self->amendment.commit);
        self->database->last_insert = MAX(self->database->last_insert, self->amendment.commit);
        staged_clear(&self->amendment.staged);
    }
    end(self);
}

/* The rest of the phases need the lock. */
static int64_t records_behind(Runner *shadow) {
    int64_t behind = 0;
    BUF_EACH(PartitionSummary, part, &runner_summary(shadow)->partitions)
        if (part->next >= 0)
            behind += feed_stable_end(reference_of(part->source->table)->feed, (uint32_t)part->partition) - part->next;
    return behind;
}

/* If the old job has closed windows by finding a partition idle, the switch must not open them again. */
static bool lags_in_idleness(Runner *shadow, Runner *old) {
    if (shadow->finished || runner_summary(shadow)->watermark >= runner_summary(old)->watermark) return false;
    BUF_EACH(PartitionSummary, ours, &shadow->summary.partitions)
        BUF_EACH(PartitionSummary, theirs, &old->summary.partitions)
            if (theirs->idle && !ours->idle && ours->may_idle && ours->partition == theirs->partition &&
                str_equal(ours->source->table->name, theirs->source->table->name))
                return true;
    return false;
}

static bool is_ready_to_meet(Rebuild *self, Runner *old) {
    Runner *shadow = self->shadow;
    if (!shadow->shown || !runner_summary(shadow)->made_at || old->leaving) return false;
    if (!self->patient_until) self->patient_until = clock_now() + PATIENCE_MICROS;
    return shadow->finished || clock_now() >= self->patient_until ||
           (records_behind(shadow) <= CLOSE_ENOUGH_RECORDS && !lags_in_idleness(shadow, old));
}

static void call_meeting(Rebuild *self, Runner *old) {
    Cut *cut = cut_new(hub_of(self), NULL);
    if (runner_take_cut(self->shadow, cut)) self->shadow->stop_at = cut;
    if (!old->stale && runner_take_cut(old, cut)) old->stop_at = cut;
    cut_release(cut, NULL);
    self->phase = MEETING;
}

static bool stands_still(const Runner *runner) {
    if (runner->busy || runner->leaving || runner->stop_at) return false;
    return runner->holding || runner_is_halted(runner) ||
           (runner->stale && (runner->job || runner->fresh || runner->asleep) && !taps_have_more(&runner->host.taps));
}

static bool put_off_meeting(Rebuild *self, Runner *old) {
    runner_go_on(self->shadow);
    runner_go_on(old);
    self->phase = CATCHING_UP;
    return false;
}

/* An old job that was started again meanwhile has missed the meeting. Summaries are exact only once both stand still.
 */
static bool has_met(Rebuild *self, Runner *old) {
    if (!old->stale && !old->stop_at && !old->holding && !runner_is_halted(old)) return put_off_meeting(self, old);
    if (!stands_still(self->shadow) || !stands_still(old)) return false;
    if (clock_now() < self->patient_until && lags_in_idleness(self->shadow, old)) return put_off_meeting(self, old);
    old->holding = self->shadow->holding = true;
    if (old->contents.table) self->before = contents_pin(&old->contents);
    self->definition.job_since = topic_extent(old->view->topic, 0).end;
    self->definition.restated_in_part = self->restatement.is_limited;
    starts_note_takeover(self->shadow, &self->definition);
    if (!self->before.table && !self->definition.job_since) self->before = contents_new(old->shape);
    if (self->only_proposes) runner_go_on(old);
    return true;
}

static bool has_lost_an_object(Rebuild *self) {
    const Definition *definition = &self->definition;
    Str lost = view_of(self) ? (Str){0} : definition->name;
    for (size_t i = 0; i < definition->use_count; i++)
        if (!directory_find_id(&self->database->directory, definition->uses[i].id)) lost = definition->uses[i].name;
    return lost.len && !error_set(&self->failure, ERR_NO_TABLE, "\"%s\" has been dropped", excerpt(lost).text);
}

static void act(Waiter *waiter) {
    Rebuild *self = OWNER_OF(waiter, Rebuild, waiter);
    Hub *hub = hub_of(self);
    hub_lock(hub);
    bool working = self->working, meets = false;
    if (self->phase != SWITCHING) {
        if (self->shadow->failure) self->failure = *self->shadow->failure;
        self->failed = has_lost_an_object(self) || self->shadow->failure;
        Runner *old = self->failed ? NULL : view_of(self)->runner;
        if (old && self->phase == CATCHING_UP && is_ready_to_meet(self, old)) call_meeting(self, old);
        meets = old && self->phase == MEETING && has_met(self, old);
        if (self->shadow->shown && !meets) hub_alert_at(hub, waiter, clock_now() + LOOK_MICROS);
    }
    hub_unlock(hub);
    if (self->phase == SWITCHING) {
        if (!working) finish_switch(self);
    } else if (self->failed || (meets && (self->failed = !begin_switch(self, view_of(self))))) {
        end(self);
    }
}

/* So that a restatement which has no chance is refused before it is computed. */
static bool may_take_over_now(const Rebuild *self, const Object *view, Error *err) {
    hub_lock(hub_of(self));
    const Contents *old = feed_contents(view->feed);
    bool ok = !old ||
              restatement_may_take_over(&self->restatement, old, &(Contents){self->shape, .watermark = TIME_END}, err);
    hub_unlock(hub_of(self));
    return ok;
}

static bool check_replacement(Rebuild *self, const Object *view, const Replacement *replacement, Error *err) {
    const Plan *plan = replacement->plan;
    if (!replacement->options) return true;
    if (!restatement_plan(&self->options, view->shape, self->shape, plan->zone, &self->restatement, err)) return false;
    const RowShape *old = &view->shape->rows, *new = &self->shape->rows;
    if (self->only_proposes && (!rows_match(old->row, new->row) || old->timed != new->timed)) {
        error_set(err, ERR_TYPE, "the view's columns would change, and so every row of it would");
        return error_hint(err, "To compare the values, give the new query the old one's columns and types.");
    }
    return history_allows(&view->definition, plan, replacement->options, replacement->definition->starts,
                          &self->restatement, self->shape, err) &&
           may_take_over_now(self, view, err) &&
           dependents_allow(self->database, view, replacement->definition->shape, err);
}

static void copy_replacement(Rebuild *self, const Replacement *replacement) {
    Arena *arena = &self->amendment.arena;
    const Principal *who = replacement->who;
    replacement->definition->stale = false;
    Str stored = definition_encode(arena, replacement->definition);
    definition_decode(arena, stored, &self->definition, &(Error){0});
    self->who = (Principal){who->login, arena_str(arena, who->user), arena_str(arena, who->address)};
    self->note = (Setting){arena_str(arena, replacement->note.key), arena_str(arena, replacement->note.value)};
    self->shadow = runner_new(self->database, stored, view_of(self)->feed, true);
    self->shadow->takes_late_rows = self->options.restates_late_rows;
}

static Rebuild *rebuild_new(Database *database, const Object *view, const Replacement *replacement,
                            const Settings *options, Error *err) {
    Rebuild *self = mem_alloc(sizeof *self);
    *self = (Rebuild){database,
                      1,
                      {act},
                      .only_proposes = replacement->only_proposes,
                      .was_asked_for = replacement->options,
                      .shape = shape_new(replacement->definition->shape),
                      .amendment = {database}};
    if (!view_options_read(options, &self->options, err) || !check_replacement(self, view, replacement, err)) {
        rebuild_release(self);
        return NULL;
    }
    self->options.restates_late_rows &= self->was_asked_for;
    copy_replacement(self, replacement);
    database->rebuild = self;
    hub_lock(&database->hub);
    BUF_PUSH(&database->observers, Waiter *, &self->waiter);
    hub_alert(&database->hub, &self->waiter);
    hub_unlock(&database->hub);
    return self;
}

Rebuild *rebuild_start(Database *database, const Object *view, const Replacement *replacement, Error *err) {
    Rebuild *self = rebuild_new(database, view, replacement, replacement->options, err);
    if (self) self->holders++;
    return self;
}

bool rebuild_has_ended(const Rebuild *rebuild, RebuildOutcome *out) {
    if (rebuild->phase != ENDED) return false;
    const Corrections *counts = &rebuild->corrections;
    *out = (RebuildOutcome){rebuild->failed ? &rebuild->failure : NULL, rebuild->amendment.commit};
    (void)snprintf(out->sentence, sizeof out->sentence,
                   "Rows changed: %" PRIu64 ", added: %" PRIu64 ", removed: %" PRIu64 ".", counts->changed,
                   counts->added, counts->removed);
    return true;
}

Changes rebuild_take_proposed(Rebuild *rebuild, size_t most, Arena *arena) {
    LogRecords *unread = &rebuild->unread;
    if (!unread->count) {
        arena_reset(&rebuild->scratch);
        *unread = staged_read(&rebuild->scratch, &rebuild->proposed);
    }
    size_t count = MIN(most, unread->count);
    Changes changes = changes_decode(arena, rebuild->shape, unread->items, count);
    if (count) *unread = (LogRecords){unread->items + count, unread->count - count};
    return changes;
}

Runner *rebuild_shadow(const Rebuild *rebuild) {
    return rebuild && rebuild->phase < SWITCHING ? rebuild->shadow : NULL;
}

/* A stale view none of whose inputs is. One whose rebuild has failed waits for RESUME. */
static const Object *next_owed(const Database *database) {
    const Object *found = NULL;
    hub_lock((Hub *)&database->hub);
    EACH_OBJECT(object, &database->directory) {
        const Definition *definition = &object->definition;
        bool is_owed = !found && definition->stale && object->runner && !object->runner->failure;
        for (size_t i = 0; is_owed && i < definition->use_count; i++)
            is_owed = !directory_find_id(&database->directory, definition->uses[i].id)->definition.stale;
        if (is_owed) found = object;
    }
    hub_unlock((Hub *)&database->hub);
    return found;
}

bool rebuild_is_owed(const Database *database) { return next_owed(database); }

static void rebuild_owed(Waiter *waiter) {
    Database *database = OWNER_OF(waiter, Database, rebuilder);
    const Object *view = database->rebuild || database->closing ? NULL : next_owed(database);
    if (!view) return;
    Error err;
    Definition definition;
    Replacement replacement = {&definition, .who = &(Principal){LOGIN_OPERATOR, STR("weir")}};
    Binding *binding = dependent_replan(database, view, NULL, (Str){0}, &definition, &replacement.plan, &err);
    definition.job = database->next_id++;
    bool ok = binding && rebuild_new(database, view, &replacement, &binding->statement->settings, &err);
    binding_free(binding);
    hub_lock(&database->hub);
    if (!ok && view->runner->busy) hub_alert_at(&database->hub, waiter, clock_now() + LOOK_MICROS);
    if (!ok && !view->runner->busy) runner_fail(view->runner, &err);
    hub_unlock(&database->hub);
}

void rebuilds_watch(Database *database) {
    database->rebuilder.act = rebuild_owed;
    hub_lock(&database->hub);
    BUF_PUSH(&database->observers, Waiter *, &database->rebuilder);
    hub_alert(&database->hub, &database->rebuilder);
    hub_unlock(&database->hub);
}

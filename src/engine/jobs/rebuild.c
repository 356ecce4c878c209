/* rebuild.c: a rebuild from its start to its end. The old job is held up only from the meeting until the switch. */
#include <inttypes.h>
#include <stdio.h>

#include "engine/jobs/rebuild_parts.h"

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
        meets = old && meeting_is_reached(self, old);
        if (self->shadow->shown && !meets) hub_alert_at(hub, waiter, clock_now() + LOOK_MICROS);
    }
    hub_unlock(hub);
    if (self->phase == SWITCHING) {
        if (working) return;
        switch_finish(self);
        end(self);
    } else if (self->failed || (meets && !switch_begin(self, view_of(self)))) {
        self->failed = true; /* a switch that has begun sets this itself, on its worker */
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
    self->old_comment = arena_str(arena, view_of(self)->definition.comment);
    self->shadow = runner_new(self->database, stored, view_of(self)->feed, true);
    self->shadow->takes_late_rows = self->options.restates_late_rows;
}

Rebuild *rebuild_new(Database *database, const Object *view, const Replacement *replacement, const Settings *options,
                     Error *err) {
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

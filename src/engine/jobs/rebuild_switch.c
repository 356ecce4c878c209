/* rebuild_switch.c: the one commit in which a shadow takes over, with the corrections that readers get. */
#include "engine/catalog/stored_table.h"
#include "engine/jobs/rebuild_parts.h"
#include "engine/messaging/circles.h"
#include "engine/messaging/publisher.h"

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

/* What has been done to the view and to its tables since the statement began stands. */
static void take_in_changes(Rebuild *self, const Object *view) {
    Definition *definition = &self->definition;
    definition->owner = view->definition.owner;
    definition->paused = view->definition.paused;
    definition->column_comments = view->definition.column_comments;
    if (!str_equal(view->definition.comment, self->old_comment)) definition->comment = view->definition.comment;
    for (ObjectUse *use = definition->uses; use < definition->uses + definition->use_count; use++) {
        if (use->kind != OBJECT_TABLE) continue;
        Str current = directory_find_id(&self->database->directory, use->id)->definition.sql;
        use->text = table_with_free_options(&self->amendment.arena, use->text, current);
    }
}

/* A job that was made meanwhile may write what the shadow reads. */
static bool closes_no_circle(Rebuild *self, const Object *view) {
    hub_lock(hub_of(self));
    bool ok = refuse_circle(self->shadow->plan, view->feed, &self->failure);
    hub_unlock(hub_of(self));
    return ok && circles_spare_definition(self->database, &self->definition, self->shadow->plan, &self->failure);
}

static bool prepare_switch(Rebuild *self, const Object *view) {
    Definition *definition = &self->definition;
    Amendment *amendment = &self->amendment;
    if (!closes_no_circle(self, view)) return false;
    take_in_changes(self, view);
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
    publisher_note_start(amendment, view, definition);
    view_set_topics(amendment, definition, &self->options, self->shape->rows.keyed);
    amendment_audit(amendment, &self->who, self->was_asked_for ? "REPLACE MATERIALIZED VIEW" : "REBUILD",
                    definition->name, definition->sql);
    if (self->note.key.len) amendment_set(amendment, self->note.key, self->note.value);
    return true;
}

bool switch_begin(Rebuild *self, const Object *view) {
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

void switch_finish(Rebuild *self) {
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
}

/* runner.c: a runner's life: planned from its definition, given turns, and at last stopped or replaced. */
#include "engine/jobs/runner.h"

#include "engine/jobs/outline.h"
#include "engine/statements/session_settings.h"
#include "plan/node.h"

enum { RETRY_MICROS = 5 * MICROS_PER_SECOND }; /* after a full disk */

static Hub *hub_of(const Runner *runner) { return &runner->database->hub; }

void runner_fail(Runner *runner, const Error *err) {
    free(runner->failure);
    runner->failure = memcpy(mem_alloc(sizeof *err), err, sizeof *err);
    binding_tidy_error(runner->binding, runner->failure);
    runner->failure->position = (Span){0};
    if (runner->leaving) return;
    runner_lift_bars(runner);
    runner_drop_cuts(runner, true);
    database_alert_observers(runner->database);
    if (runner->view) hub_alert_all(hub_of(runner), &runner->view->followers);
    if (runner->shadow) return;
    if (err->code == ERR_FULL) hub_alert_at(hub_of(runner), &runner->waiter, runner->due = clock_now() + RETRY_MICROS);
    database_report(runner->database, "job \"%s\" has failed: %s", excerpt(runner->definition.name).text,
                    runner->failure->message);
}

const char *runner_state(const Runner *runner) {
    if (runner->failure) return "failed";
    if (runner->stale) return "rebuilding";
    if (runner->finished) return "finished";
    if (runner->paused) return "paused";
    return runner->shown ? "running" : "catching up";
}

const Summary *runner_summary(Runner *runner) {
    if (runner->job && !runner->busy) summary_update(&runner->summary, runner->job, &runner->host.taps);
    return &runner->summary;
}

void runner_join_feeds(Runner *runner) {
    for (size_t i = 0; i < runner->output_count; i++) BUF_PUSH(&runner->outputs[i]->writers, Runner *, runner);
    if (!runner->view) return;
    runner->needed = (Positions){&runner->needed_end, 1};
    BUF_PUSH(&runner->view->needs, Positions *, &runner->needed);
    feed_spare_needs(runner->view);
}

void runner_leave_feeds(Runner *runner) {
    for (size_t i = 0; i < runner->output_count; i++) pointers_remove(&runner->outputs[i]->writers, runner);
}

static void free_runner(Runner *runner) {
    Hub *hub = hub_of(runner);
    hub_lock(hub);
    runner_lift_bars(runner);
    runner_drop_cuts(runner, true);
    runner_leave_feeds(runner);
    hub_forget(hub, &runner->waiter);
    EACH_TAP(tap, &runner->host.taps) {
        pointers_remove(&tap->feed->followers, &runner->waiter);
        tap->feed->timed_readers -= tap->plan->watermark != NULL;
    }
    taps_free(&runner->host.taps);
    if (runner->view) {
        pointers_remove(&runner->view->needs, &runner->needed);
        feed_spare_needs(runner->view);
    }
    runner->database->runner_count--;
    database_note_garbage(runner->database);
    hub_unlock(hub);
    contents_free(&runner->contents);
    feed_release(runner->view);
    shape_release(runner->shape);
    summary_free(&runner->summary);
    buf_free(&runner->cuts);
    buf_free(&runner->watched);
    free(runner->failure);
    binding_free(runner->binding);
    arena_free(&runner->fixtures);
    free(runner);
}

static void take_turn(Task *task) { runner_take_turn(OWNER_OF(task, Runner, task), false); }

static void remove_state(Task *task) {
    Runner *runner = OWNER_OF(task, Runner, task);
    Hub *hub = hub_of(runner);
    hub_lock(hub);
    bool is_gone = hub_sync(hub, runner->discarded_by, true, &(Error){0});
    hub_unlock(hub);
    if (is_gone) job_remove_state(runner->database, runner->definition.job, runner->definition.name);
    hub_lock(hub);
    runner->discarded = runner->busy = false;
    hub_alert(hub, &runner->waiter);
    hub_unlock(hub);
}

/* With the lock. A paused view is opened once, for its rows. */
static bool needs_turn(Runner *runner) {
    if (runner->leaving) return runner->job;
    if (runner_is_halted(runner)) return false;
    if (runner->pausing && !runner->job && (!runner->view || runner->fresh || runner->asleep)) {
        runner->paused = true;
        runner_lift_bars(runner);
        runner_drop_cuts(runner, true);
        database_alert_observers(runner->database);
        return false;
    }
    if (runner->pausing || (!runner->job && !runner->fresh && !runner->asleep)) return true;
    if (runner->fresh && runner->stale) return false;
    if (runner->asleep) runner->due = TIME_NEVER;
    if (runner->job) runner->due = MIN(runner->due, runner_tick_due(runner)); /* it may have a new reader */
    return runner_aim(runner) || (runner->job && runner->aimed && !runner->holding &&
                                  (runner->watched.len || runner->due <= clock_now() || job_is_done(runner->job)));
}

/* With the lock. It leaves as any other does, since a view whose rebuild has failed still has its job open. */
static void retry_if_due(Runner *runner) {
    if (runner->shadow || !runner->failure || runner->failure->code != ERR_FULL || runner->due > clock_now()) return;
    if (runner->database->switching)
        hub_alert_at(hub_of(runner), &runner->waiter, runner->due = clock_now() + RETRY_MICROS);
    else
        runner->leaving = true;
}

static const Plan *plan_definition(const Runner *runner, Binding *binding, Error *err) {
    const Definition *definition = &runner->definition;
    if (!binding_parse(binding, definition->sql, err)) return NULL;
    const Plan *plan = runner->view ? binding_plan_view(binding, err) : binding_plan(binding, err);
    if (!plan || (plan->source_count == definition->start_count &&
                  (!runner->view || str_equal(shape_encode(&binding->arena, plan), definition->shape))))
        return plan;
    error_set(err, ERR_CHANGED, "the job's plan is not the one that it was made with");
    return NULL;
}

static void replace_plan(Runner *runner, Binding *binding, const Plan *plan) {
    Binding *old = runner->binding;
    hub_lock(hub_of(runner));
    EACH_TAP(tap, &runner->host.taps) tap->plan = plan_counterpart(runner->plan, tap->plan, plan);
    summary_move(&runner->summary, runner->plan, plan);
    runner->binding = binding;
    runner->plan = plan;
    database_note_garbage(runner->database);
    hub_unlock(hub_of(runner));
    binding_free(old);
}

static void drop_plan(Runner *runner) {
    if (plan_is_outline(runner->plan) || !plan_can_be_made_again(runner->binding)) return;
    Binding *binding = binding_outline(runner->binding);
    replace_plan(runner, binding, plan_outline(binding, runner->plan));
}

static void give_task(Runner *runner) {
    Hub *hub = hub_of(runner);
    hub_lock(hub);
    Crew *crew = (runner->task.run == remove_state || runner_is_behind(runner) ? &hub->background : &hub->live)->crew;
    hub_unlock(hub);
    crew_give(crew, &runner->task);
}

static void wake(Runner *runner) {
    Error err;
    Binding *binding = binding_new_frozen(runner->database, &runner->definition);
    const Plan *plan = plan_definition(runner, binding, &err);
    if (plan) {
        replace_plan(runner, binding, plan);
        give_task(runner);
        return;
    }
    binding_free(binding);
    hub_lock(hub_of(runner));
    runner->busy = runner->asleep = false;
    runner_fail(runner, &err);
    hub_alert(hub_of(runner), &runner->waiter);
    hub_unlock(hub_of(runner));
}

static void call_waker(Database *database) {
    hub_lock(&database->hub);
    hub_alert(&database->hub, &database->waker);
    hub_unlock(&database->hub);
}

/* One row may wake hundreds. Each goes behind the loop's other work, such as acknowledging that row. */
void runners_wake_next(Waiter *waker) {
    Database *database = OWNER_OF(waker, Database, waker);
    Runner *runner = BUF_ITEMS(&database->waking, Runner *)[0];
    buf_cut(&database->waking, 0, sizeof(Runner *));
    if (database->waking.len)
        call_waker(database);
    else
        buf_free(&database->waking);
    wake(runner);
}

static void await_plan(Runner *runner) {
    BUF_PUSH(&runner->database->waking, Runner *, runner);
    call_waker(runner->database);
}

static void restart(Database *database, Object *object);

static void act(Waiter *waiter) {
    Runner *runner = OWNER_OF(waiter, Runner, waiter);
    Hub *hub = hub_of(runner);
    hub_lock(hub);
    runner->again = runner->busy;
    if (runner->busy) {
        hub_unlock(hub);
        return;
    }
    retry_if_due(runner);
    bool turns = needs_turn(runner), is_short = turns && runner_turn_is_short(runner);
    bool removes = !turns && runner->discarded, is_over = !turns && !removes && runner->leaving;
    bool sleeps = runner->asleep && !turns && !runner->leaving;
    runner->busy = turns || removes;
    hub_expect_commit(hub, &runner->expected, turns && !is_short && runner_turn_seems_short(runner));
    runner->task.run = removes ? remove_state : take_turn;
    if (!runner->busy && !runner_is_halted(runner) && runner->aimed && !runner->holding)
        hub_alert_at(hub, waiter, runner->due);
    if (!runner->busy && runner->holding) database_alert_observers(runner->database);
    hub_unlock(hub);
    Database *database = runner->database;
    Object *object = is_over ? directory_find_id(&database->directory, runner->definition.id) : NULL;
    if (object && object->runner == runner)
        restart(database, object);
    else if (is_over)
        free_runner(runner);
    else if (is_short)
        runner_take_turn(runner, true);
    else if (sleeps)
        drop_plan(runner);
    else if (turns && plan_is_outline(runner->plan))
        await_plan(runner);
    else if (turns || removes)
        give_task(runner);
}

static void add_output(Runner *runner, Feed *feed) {
    for (size_t i = 0; i < runner->output_count; i++)
        if (runner->outputs[i] == feed) return;
    ARENA_PUSH(&runner->fixtures, runner->outputs, runner->output_count, feed);
}

static bool make_plan(Runner *runner, Error *err) {
    const Plan *plan = plan_definition(runner, runner->binding, err);
    if (!plan) return false;
    runner->plan = plan;
    runner->forgets = runner->view && runner->shape->rows.keyed && node_forgets(plan->root);
    runner->is_contained = true;
    for (size_t i = 0; i < plan->source_count; i++) runner->is_contained &= plan->sources[i]->table->home != NULL;
    for (; plan; plan = plan->next) {
        runner->is_contained &= plan->sink->home || plan->sink->discards;
        if (plan->sink->home && !plan->sink->view) add_output(runner, reference_of(plan->sink)->feed);
    }
    return true;
}

/* With the lock. */
static void connect_inputs(Runner *runner) {
    runner->host = host_new(taps_new(&runner->fixtures, runner->plan));
    Tap *tap = runner->host.taps.items;
    for (size_t i = 0; i < runner->plan->source_count; i++) {
        if (!runner->plan->sources[i]->table->home) continue;
        const Start *start = &runner->definition.starts[i];
        for (size_t p = 0; p < MIN(start->count, tap->partition_count); p++) tap->next[p] = start->offsets[p];
        BUF_PUSH(&tap->feed->followers, Waiter *, &runner->waiter);
        tap->feed->timed_readers += tap->plan->watermark != NULL;
        BUF_EACH(Runner *, writer, &tap->feed->writers) hub_alert(hub_of(runner), &(*writer)->waiter);
        tap++;
    }
    runner->host.view = runner->view;
    runner->host.shape = runner->shape;
    runner->host.view_topics = runner->shadow ? VIEW_CHANGES : VIEW_CHANGES | VIEW_PUBLISHED;
}

Runner *runner_new(Database *database, Str stored, Feed *view, bool shadow) {
    Hub *hub = &database->hub;
    Runner *runner = mem_zalloc(sizeof *runner);
    Arena *arena = &runner->fixtures;
    Error err;
    arena->snug = true;
    definition_decode(arena, arena_str(arena, stored), &runner->definition, &err);
    runner->binding = binding_new_frozen(database, &runner->definition);
    runner->database = database;
    runner->waiter.act = act;
    runner->arena.snug = true;
    runner->control.stop_signal = -1;
    runner->shadow = shadow;
    runner->pausing = runner->definition.paused && !shadow;
    runner->stale = runner->definition.stale;
    runner->memory = (size_t)limits_of(&runner->definition.settings).job_memory;
    runner->due = TIME_NEVER;
    if (view) {
        runner->view = feed_hold(view);
        Shape *current = directory_find_id(&database->directory, runner->definition.id)->shape;
        runner->shape = str_equal(current->stored, runner->definition.shape) ? shape_hold(current)
                                                                             : shape_new(runner->definition.shape);
        add_output(runner, view);
    }
    bool planned = make_plan(runner, &err);
    runner->bars = ARENA_ARRAY(arena, Positions, runner->output_count);

    hub_lock(hub);
    const Topic *steps = log_topic(hub->log, job_topic_name(arena, runner->definition.job));
    runner->fresh = !steps || !topic_extent(steps, STREAM_STEPS).end;
    database->runner_count++;
    if (planned) connect_inputs(runner);
    if (!planned) runner_fail(runner, &err);
    hub_alert(hub, &runner->waiter);
    database_alert_observers(database);
    hub_unlock(hub);
    return runner;
}

static void take_cuts_of(Runner *runner, Runner *old) {
    BUF_EACH(Cut *, cut, &old->cuts) {
        cut_hold(*cut, &runner->waiter);
        BUF_PUSH(&runner->cuts, Cut *, *cut);
    }
    runner_drop_cuts(old, false);
    runner_leave_feeds(old);
    if (runner_is_halted(runner)) runner_drop_cuts(runner, true);
    database_alert_observers(runner->database);
}

void runner_take_over(Runner *runner, Runner *old) {
    if (runner->view->live) feed_freeze(runner->view);
    runner->shadow = runner->finished = false; /* if it had, its next turn closes it */
    runner->host.view_topics = VIEW_CHANGES | VIEW_PUBLISHED;
    runner->saved_end = runner->needed_end = runner->contents.end = topic_extent(runner->view->topic, 0).end;
    runner_join_feeds(runner);
    runner_show(runner);
    take_cuts_of(runner, old);
    runner_go_on(runner);
}

/* The part of a commit that the old one wrote stays hidden until the new one has written the rest. For that it gets
 * the old one's limits, since a job with a bar must not wait for a cut. */
static void take_bars_of(Runner *runner, Runner *old) {
    if (runner->failure || !old->plan) return;
    for (size_t i = 0; i < old->output_count; i++) {
        if (!old->bars[i].count) continue;
        runner->aimed = true;
        runner->bars[i] = old->bars[i];
        old->bars[i] = (Positions){0};
        pointers_remove(&old->outputs[i]->bars, &old->bars[i]);
        BUF_PUSH(&old->outputs[i]->bars, Positions *, &runner->bars[i]);
    }
    for (size_t i = 0; runner->aimed && i < old->host.taps.count; i++) {
        const Tap *tap = &old->host.taps.items[i];
        tap_grow(&runner->host.taps.items[i]);
        memcpy(runner->host.taps.items[i].limit, tap->limit, tap->partition_count * sizeof(int64_t));
    }
}

/* The old one has no job open, so the new one can have its state. No cut may come between the two. */
static void restart(Database *database, Object *object) {
    Arena scratch = {0};
    Runner *old = object->runner;
    Feed *view = object->definition.kind == OBJECT_MATERIALIZED_VIEW ? object->feed : NULL;
    object->runner = runner_new(database, definition_encode(&scratch, &object->definition), view, false);
    arena_free(&scratch);
    hub_lock(&database->hub);
    runner_join_feeds(object->runner);
    if (old) take_bars_of(object->runner, old);
    if (old) take_cuts_of(object->runner, old);
    hub_unlock(&database->hub);
    if (old) free_runner(old);
}

static bool has_same_uses(const Definition *a, const Definition *b) {
    for (size_t i = 0; i < a->use_count; i++)
        if (!str_equal(a->uses[i].text, b->uses[i].text)) return false;
    return true;
}

/* One that has been asked to leave, and is still the object's, is started anew once it has closed. */
void runner_follow(Database *database, Object *object) {
    const Definition *definition = &object->definition;
    Runner *runner = object->runner;
    if (!kind_has_job(definition->kind) || database->config.dormant) return;
    if (!runner) {
        restart(database, object);
        return;
    }
    hub_lock(&database->hub);
    runner->leaving |= !has_same_uses(definition, &runner->definition) || (runner->pausing && !definition->paused);
    runner->pausing = definition->paused;
    runner->stale = definition->stale;
    hub_alert(&database->hub, &runner->waiter);
    hub_unlock(&database->hub);
}

static void ask_to_leave(Runner *runner, bool discards, uint64_t commit) {
    if (!runner) return;
    hub_lock(hub_of(runner));
    runner->leaving = true;
    runner->discarded = discards;
    runner->discarded_by = commit;
    runner->control.cancelled = discards && runner->is_contained;
    if (discards) runner_leave_feeds(runner);
    if (discards) runner_drop_cuts(runner, true);
    hub_alert(hub_of(runner), &runner->waiter);
    database_alert_observers(runner->database);
    hub_unlock(hub_of(runner));
}

void runner_discard(Runner *runner, uint64_t commit) { ask_to_leave(runner, true, commit); }
void runner_leave(Runner *runner) { ask_to_leave(runner, false, 0); }

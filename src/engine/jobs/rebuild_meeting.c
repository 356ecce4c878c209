/* rebuild_meeting.c: brings a shadow and the job that it is to replace to a stop at one cut. It needs the hub's lock.
 */
#include "engine/jobs/rebuild_parts.h"
#include "engine/jobs/starts.h"
#include "engine/messaging/publisher.h"

enum {
    CLOSE_ENOUGH_RECORDS = 10000,
    PATIENCE_MICROS = 60 * MICROS_PER_SECOND, /* for the shadow to get close, or to find idle what the old job has */
};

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

/* The old rows must go out as the old definition says, and could not be read by another shape. */
static bool awaits_publishing(Rebuild *self) {
    const Object *view = view_of(self);
    if (self->only_proposes || !object_publisher(view) || publisher_is_current(object_publisher(view))) return false;
    Arena scratch = {0};
    CrossingSpec spec = crossing_spec_of(&scratch, &self->definition);
    bool is_same =
        shapes_share_rows(view->shape, self->shape) && crossing_specs_publish_alike(&view->crossing->spec, &spec);
    arena_free(&scratch);
    return !is_same;
}

/* An old job that was started again meanwhile has missed the meeting. Summaries are exact only once both stand still.
 */
static bool has_met(Rebuild *self, Runner *old) {
    if (!old->stale && !old->stop_at && !old->holding && !runner_is_halted(old)) return put_off_meeting(self, old);
    if (!stands_still(self->shadow) || !stands_still(old) || awaits_publishing(self)) return false;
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

bool meeting_is_reached(Rebuild *self, Runner *old) {
    if (self->phase == CATCHING_UP && is_ready_to_meet(self, old)) call_meeting(self, old);
    return self->phase == MEETING && has_met(self, old);
}

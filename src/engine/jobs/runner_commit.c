/* runner_commit.c: a step's record and all that it wrote as one commit, and what readers may then see.
 * Until the job has read whole commits of its inputs, its tables are barred where it began to write, and its view goes
 * on showing what it did. */
#include "column/row.h"
#include "engine/jobs/lag.h"
#include "engine/jobs/runner.h"
#include "job/graph.h"

enum { APPLIED_UNDER_LOCK_BYTES = 32 << 10 };

static bool is_at_boundary(Runner *runner) {
    const Graph *graph = job_graph(runner->job);
    const Intake *intake = &graph->intake;
    for (const Reader *reader = intake->readers; reader < intake->readers + intake->reader_count; reader++)
        if (!reader_is_live(reader) && reader->waiting_count && !job_has_ended(runner->job)) return false;
    return !graph->runtime.more_follows || job_has_ended(runner->job);
}

static void restage_change(Runner *runner, const LogRecord *record, Arena *scratch, Buf *entries) {
    const Shape *shape = runner->shape;
    const RowTable *table = runner->contents.table;
    Changes change = changes_decode(scratch, shape, record, 1);
    size_t row;
    if (change.ops[0] == OP_INSERT &&
        row_table_find(table, *rows_encode(scratch, &change.rows, shape->rows.key, shape->rows.key_count), &row)) {
        Batch standing = row_table_read(table, scratch, shape->rows.row, row, 1);
        changes_encode(shape, &standing, &(ChangeOp){OP_UPDATE_BEFORE}, scratch, entries);
        change.ops[0] = OP_UPDATE_AFTER;
    }
    changes_encode(shape, &change.rows, change.ops, scratch, entries);
}

/* Makes an update of each insert whose key the view has, so that its readers stay in step with it. A step changes each
 * key at most once. */
static bool restage_changes(Runner *runner, Error *err) {
    const Lot *lot = staged_find(&runner->host.staged, runner->view->topic);
    if (!lot) return true;
    Arena scratch = {0};
    Buf entries = {0};
    for (Str rest = buf_str(&lot->partitions[0]); rest.len; arena_reset(&scratch)) {
        LogRecords records = staged_read(&scratch, &rest);
        for (size_t i = 0; i < records.count; i++) restage_change(runner, &records.items[i], &scratch, &entries);
    }
    lot->partitions[0].len = 0;
    bool ok = staged_add(&runner->host.staged, runner->view, buf_str(&entries), err);
    buf_free(&entries);
    arena_free(&scratch);
    return ok;
}

/* Readers go on after a view's input has ended, since it may yet be replaced. */
static bool stage_mark(Runner *runner, Error *err) {
    const Op *writer = job_graph(runner->job)->writers.items[0];
    const Contents *contents = &runner->contents;
    Timestamp watermark = runner->shape->rows.timed ? MIN(writer->watermark, TIMESTAMP_MAX) : TIME_BEGINNING;
    if (contents->whole && contents->watermark == watermark && !staged_find(&runner->host.staged, runner->view->topic))
        return true;
    return mark_stage(&runner->host.staged, runner->view, watermark, err);
}

static void set_bars(Runner *runner) {
    for (size_t i = 0; i < runner->output_count; i++) {
        Feed *feed = runner->outputs[i];
        Positions *bar = &runner->bars[i];
        if (feed_is_view(feed) || bar->count || !staged_find(&runner->host.staged, feed->topic)) continue;
        *bar = (Positions){mem_alloc(feed->partition_count * sizeof(int64_t)), feed->partition_count};
        for (uint32_t p = 0; p < bar->count; p++) bar->offsets[p] = topic_extent(feed->topic, p).end;
        BUF_PUSH(&feed->bars, Positions *, bar);
    }
}

/* Another job's bar may lie within this one's commit, so it moves back to where that began. */
void runner_lift_bars(Runner *runner) {
    Hub *hub = &runner->database->hub;
    for (size_t i = 0; i < runner->output_count; i++) {
        Feed *feed = runner->outputs[i];
        Positions *bar = &runner->bars[i];
        if (!bar->count) continue;
        pointers_remove(&feed->bars, bar);
        BUF_EACH(Positions *, other, &feed->bars)
            for (size_t p = 0; p < (*other)->count; p++)
                (*other)->offsets[p] = MIN((*other)->offsets[p], position_in(bar, p));
        hub_alert_all(hub, &feed->followers);
        BUF_EACH(Runner *, writer, &feed->writers) hub_alert(hub, &(*writer)->waiter);
        free(bar->offsets);
        *bar = (Positions){0};
    }
}

static void apply_changes(Contents *contents, Str changes) {
    Arena scratch = {0};
    for (; changes.len; arena_reset(&scratch)) {
        LogRecords records = staged_read(&scratch, &changes);
        contents_apply(contents, records.items, records.count);
    }
    arena_free(&scratch);
}

/* With the lock. */
static void follow_changes(Runner *runner, Str changes, bool whole) {
    Hub *hub = &runner->database->hub;
    Feed *view = runner->view;
    bool is_shown = view->live == &runner->contents;
    bool is_brief = whole && changes.len <= APPLIED_UNDER_LOCK_BYTES;
    if (is_shown && is_brief) feed_show(view, &runner->contents);
    if (is_shown && !is_brief) feed_freeze(view);
    if (!is_brief) hub_unlock(hub);
    apply_changes(&runner->contents, changes);
    if (!is_brief) hub_lock(hub);
    if (!runner->shadow) runner->contents.end = topic_extent(view->topic, 0).end;
}

/* A mark alone shows nothing that a crash could take back, so it forces no sync. */
static void note_commit(Runner *runner, uint64_t commit) {
    BUF_EACH(Lot, lot, &runner->host.staged.lots) {
        if (lot->feed == runner->view && lot->topic == lot->feed->topic) continue;
        lot->feed->commit = commit;
        hub_note_commit(&runner->database->hub, commit, true);
    }
}

/* A job that has failed may still commit its sinks' places, and that must take nothing of the failed step along. */
void runner_abort(LogWriter *writer) {
    Runner *runner = OWNER_OF(writer, Runner, writer);
    staged_clear(&runner->host.staged);
    runner->opened_at_step = UINT64_MAX;
}

uint64_t runner_commit(LogWriter *writer, LogWrite *write, Error *err) {
    Runner *runner = OWNER_OF(writer, Runner, writer);
    Hub *hub = &runner->database->hub;
    Staged *staged = &runner->host.staged;
    bool of_step = runner->job && job_graph(runner->job)->intake.steps > runner->opened_at_step;
    bool whole = of_step && is_at_boundary(runner);
    bool ok =
        (!runner->forgets || restage_changes(runner, err)) && (!whole || !runner->view || stage_mark(runner, err));
    const Lot *changes = runner->view ? staged_find(staged, runner->view->topic) : NULL;

    hub_lock(hub);
    if (runner->discarded && staged->bytes) ok = error_set(err, ERR_CANCELLED, "the job was dropped");
    if (!ok) log_abort(write);
    if (!whole) set_bars(runner);
    uint64_t commit = ok ? staged_commit(runner->shadow ? &(Staged){0} : staged, hub, write, err) : 0;
    if (commit && !runner->shadow) note_commit(runner, commit);
    if (commit && changes) follow_changes(runner, buf_str(&changes->partitions[0]), whole);
    if (commit && of_step) runner->whole = whole;
    if (commit && of_step) taps_settle(&runner->host.taps);
    if (commit && of_step) lag_note_progress(runner);
    if (of_step) hub_expect_commit(hub, &runner->expected, false);
    if (commit && whole) runner_lift_bars(runner);
    if (commit && whole && changes && runner->shown) runner_show(runner);
    hub_unlock(hub);
    staged_clear(staged);
    return commit;
}

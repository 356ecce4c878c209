/* cut.c: jobs pass cuts in the order in which those were made, so none waits for a job that waits for it. */
#include "engine/jobs/cut.h"

#include "engine/jobs/runner.h"

Cut *cut_new(Hub *hub, Waiter *waiter) {
    Cut *cut = mem_alloc(sizeof *cut);
    *cut = (Cut){0, hub, log_committed(hub->log)};
    cut_hold(cut, waiter);
    return cut;
}

void cut_hold(Cut *cut, Waiter *waiter) {
    cut->holders++;
    if (waiter) BUF_PUSH(&cut->waiters, Waiter *, waiter);
}

void cut_release(Cut *cut, Waiter *waiter) {
    if (!cut) return;
    pointers_remove(&cut->waiters, waiter);
    if (--cut->holders) return;
    BUF_EACH(Mark, mark, &cut->marks) {
        version_release(mark->version);
        feed_release(mark->feed);
        free(mark->ends.offsets);
    }
    buf_free(&cut->marks);
    buf_free(&cut->waiters);
    free(cut);
}

static Mark *find_mark(const Cut *cut, const Feed *feed) {
    BUF_EACH(Mark, mark, &cut->marks)
        if (mark->feed == feed) return mark;
    return NULL;
}

const Mark *cut_mark_of(const Cut *cut, const Feed *feed) { return find_mark(cut, feed); }

static void set_mark(Mark *mark, uint64_t reflects) {
    Feed *feed = mark->feed;
    mark->ends = (Positions){mem_alloc(feed->partition_count * sizeof(int64_t)), feed->partition_count};
    for (uint32_t i = 0; i < feed->partition_count; i++) mark->ends.offsets[i] = feed_stable_end(feed, i);
    if (mark->wants_rows) mark->version = feed_version(feed);
    mark->commit = feed->commit;
    feed->reflects = MAX(feed->reflects, reflects);
}

void cut_add_as_it_stands(Cut *cut, Feed *feed, bool wants_rows) {
    if (find_mark(cut, feed)) return;
    BUF_PUSH(&cut->marks, Mark, {feed_hold(feed), .wants_rows = wants_rows});
    set_mark(find_mark(cut, feed), 0);
}

void cut_add(Cut *cut, Feed *feed, bool wants_rows) {
    Mark *mark = find_mark(cut, feed);
    if (mark) {
        if (wants_rows && !mark->wants_rows && !mark->awaited) mark->version = feed_version(feed);
        mark->wants_rows |= wants_rows;
        return;
    }
    BUF_PUSH(&cut->marks, Mark, {feed_hold(feed), .wants_rows = wants_rows});
    BUF_EACH(Runner *, writer, &feed->writers)
        if (runner_take_cut(*writer, cut)) find_mark(cut, feed)->awaited++;
    if (!find_mark(cut, feed)->awaited) set_mark(find_mark(cut, feed), cut->commit);
}

void cut_pass(Cut *cut, Feed *written) {
    Mark *mark = find_mark(cut, written);
    if (!mark || !mark->awaited || --mark->awaited) return;
    set_mark(mark, cut->commit);
    hub_alert_all(cut->hub, &cut->waiters);
}

bool cut_is_complete(const Cut *cut) {
    BUF_EACH(Mark, mark, &cut->marks)
        if (mark->awaited) return false;
    return true;
}

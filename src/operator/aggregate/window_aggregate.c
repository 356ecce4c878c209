/* window_aggregate.c: aggregates over TUMBLE, HOP and CUMULATE windows, and over rows that come with their window.
 *
 * Rows that belong to the same windows share a pane, so a row is added once however many windows hold it, and a
 * window is the merge of its panes. A row that is late for some of its windows goes to a pane that starts later.
 * A window closes when the watermark reaches its window_time, and expires the allowed lateness after that. */
#include "operator/aggregate/aggregator.h"
#include "operator/aggregate/slider.h"
#include "operator/operators.h"
#include "operator/window.h"

enum { MANY_PANES = 16 }; /* a window of fewer is merged afresh */

typedef struct {
    Tree panes;          /* of Partials, by their first and last window */
    Tree shown;          /* by window end, if results are revised */
    bool open;           /* some window that has rows is still to close */
    Timestamp next;      /* the first of those */
    WindowRange changed; /* the windows with rows that no early result has seen, if the key is marked */
    bool has_changed;
} Windows;
STORED_LAYOUT(Windows, 56);

typedef struct {
    Windows windows;
    Slider slider; /* has taken the panes of the windows that closed */
} SlidingWindows;
STORED_LAYOUT(SlidingWindows, 80);

static const Window *window_of(const Aggregator *self) { return &self->keyed.op.node->aggregate.window; }
static int64_t slide_of(const Window *window) { return window->kind == WINDOW_ATTACHED ? 1 : window->slide; }
static const Partial *pane_at(const Slot *slot, Ref entry) { return tree_value(slot->heap, entry); }

static Timestamp expiry_of(const Aggregator *self, Timestamp end) {
    return window_time(window_of(self), end) + self->keyed.op.node->trigger.lateness;
}

/* The first window of the range that `watermark` has not closed; past the range if there is none. */
static Timestamp first_open(const Window *window, WindowRange range, Timestamp watermark) {
    int64_t slide = slide_of(window), closed = 0, open = (range.last - range.first) / slide + 1;
    while (closed < open) {
        int64_t middle = (closed + open) / 2;
        if (window_time(window, range.first + middle * slide) <= watermark)
            closed = middle + 1;
        else
            open = middle;
    }
    return range.first + closed * slide;
}

/* The windows of the times from `from` up to `to`; neighbouring rows mostly have the same. */
typedef struct {
    Timestamp from, to, expiry; /* `expiry` is that of the first window */
    WindowRange range;
    bool fits;
} Slice;

static Slice slice_at(const Aggregator *self, Timestamp local) {
    const Window *window = window_of(self);
    Slice slice = {.from = local, .to = local + 1, .range = window_range(window, local), .fits = true};
    if (window->kind != WINDOW_ATTACHED) {
        slice.fits = window_fits(window, slice.range);
        if (window->size % window->slide == 0)
            slice.from = slice.range.first - window->slide, slice.to = slice.range.first;
    }
    if (slice.fits) slice.expiry = expiry_of(self, slice.range.first);
    return slice;
}

static bool window_push(Op *op, size_t input UNUSED, Lane *lane, const Batch *pushed) {
    Aggregator *self = (Aggregator *)op;
    const Window *window = window_of(self);
    Arena *arena = lane->eval.arena;
    const Column *column = &pushed->columns[window->time];
    const Timestamp *times = column_i64(column);
    Timestamp *firsts = ARENA_RAW(arena, Timestamp, pushed->len), *lasts = ARENA_RAW(arena, Timestamp, pushed->len);
    uint32_t *kept = ARENA_RAW(arena, uint32_t, pushed->len);
    size_t count = 0;
    Slice slice = {0};
    for (size_t row = 0; row < pushed->len; row++) {
        Timestamp local = column_is_null(column, row)       ? 0
                          : window->kind == WINDOW_ATTACHED ? times[row]
                                                            : window_local(window, times[row]);
        if (local < slice.from || local >= slice.to) slice = slice_at(self, local);
        if (UNLIKELY(column_is_null(column, row) || !slice.fits)) {
            if (!window_reject(op, window, lane, pushed, row)) return false;
            continue;
        }
        WindowRange range = slice.range;
        Timestamp watermark = op_row_watermark(op, pushed, row);
        if (UNLIKELY(watermark >= slice.expiry) && window->on_watermark && range.first <= range.last) {
            range.first = first_open(window, range, watermark - op->node->trigger.lateness);
            op_report_late(op, lane, pushed, row, watermark - slice.expiry + MICROS_PER_MILLI,
                           range.first <= range.last);
        }
        firsts[count] = range.first;
        lasts[count] = range.last;
        kept[count] = (uint32_t)row;
        count += range.first <= range.last;
    }

    Batch rows = count < pushed->len ? batch_gather(arena, pushed, kept, count) : *pushed;
    const int64_t *labels[] = {firsts, lasts};
    Groups groups =
        groups_make(arena, &rows, self->keys, self->key_count, labels, window->size > window->slide ? 2 : 1);
    char *partials = aggregator_send(self, lane, &rows, &groups);
    for (size_t i = 0; i < groups.count; i++) {
        Partial *partial = (Partial *)(partials + i * partial_size(self));
        partial->first = firsts[groups.first_row[i]];
        partial->last = lasts[groups.first_row[i]];
    }
    return true;
}

/* No pane that begins before this is part of the window. */
static Timestamp earliest_pane(const Window *window, Timestamp end) {
    return window->kind == WINDOW_ATTACHED ? end : window_start(window, end) + 1;
}

/* A window's rows. If they lie in several panes, these are merged in `own`. */
typedef struct {
    const Heap *heap;
    const Totals *totals;
    Heap own;
    Timestamp following; /* the next window that has a pane, or TIME_NEVER */
} Contents;

static void gather_window(const Aggregator *self, Slot *slot, Timestamp end, Contents *out) {
    const Windows *windows = slot->state;
    Arena *scratch = slot->lane->eval.arena;
    Totals *merged = NULL;
    out->heap = slot->heap;
    out->totals = NULL;
    out->following = TIME_NEVER;
    TreeCursor cursor;
    tree_seek(&cursor, slot->heap, windows->panes, NUMBER_KEY(earliest_pane(window_of(self), end)));
    for (Ref entry; (entry = tree_next(&cursor));) {
        const Partial *pane = pane_at(slot, entry);
        if (pane->last > end) out->following = MIN(out->following, MAX(pane->first, end + slide_of(window_of(self))));
        if (pane->first > end) break;
        if (pane->last < end) continue;
        if (!out->totals) {
            out->totals = &pane->totals;
            continue;
        }
        if (!merged) {
            merged = arena_zalloc(scratch, self->reducer.size);
            out->own = (Heap){0};
            totals_merge(&self->reducer, scratch, &out->own, merged, slot->heap, out->totals);
            out->heap = &out->own;
            out->totals = merged;
        }
        totals_merge(&self->reducer, scratch, &out->own, merged, slot->heap, &pane->totals);
    }
}

/* Gives or revises the row of the window that ends at `*end`, and moves `*end` to the next window that has rows. */
static bool show_window(const Aggregator *self, Slot *slot, Timestamp *end, Timing timing) {
    const Window *window = window_of(self);
    Windows *windows = slot->state;
    ArenaMark mark = arena_mark(slot->lane->eval.arena);
    Contents contents;
    gather_window(self, slot, *end, &contents);
    bool ok = true;
    if (contents.totals) {
        Bounds bounds = {window->kind == WINDOW_ATTACHED ? 0 : window_start(window, *end), *end,
                         window_time(window, *end)};
        Shown *shown = NULL;
        if (revises(self))
            shown = tree_value_mut(slot->heap,
                                   tree_insert(slot->heap, &windows->shown, NUMBER_KEY(*end), sizeof(Shown), NULL));
        if (timing != TIMING_EARLY || early_row_is_due(self, shown, contents.totals))
            ok = aggregator_show(self, slot, shown, contents.heap, contents.totals, &bounds, timing == TIMING_ON_TIME);
    }
    if (contents.heap == &contents.own) heap_free(&contents.own);
    arena_rewind(slot->lane->eval.arena, mark);
    *end = contents.following;
    return ok;
}

static void remove_pane(const Aggregator *self, Slot *slot, Ref entry) {
    totals_release(&self->reducer, slot->heap, &((Partial *)tree_value_mut(slot->heap, entry))->totals);
    tree_remove(slot->heap, &((Windows *)slot->state)->panes, entry);
}

static bool has_many_panes(const Window *window) {
    return window->kind == WINDOW_HOP && window->size >= MANY_PANES * window->slide;
}

/* A window that is revised must keep its own panes. */
static bool slides(const Aggregator *self) {
    return has_many_panes(window_of(self)) && self->reducer.compact && !revises(self);
}

/* Gives the row of the next window, and finds the one after that. */
static bool slide_window(const Aggregator *self, Slot *slot) {
    const Window *window = window_of(self);
    Windows *windows = slot->state;
    Slider *slider = &((SlidingWindows *)slot->state)->slider;
    Sliding with = {&self->reducer, slot->lane->eval.arena, slot->heap};
    ArenaMark mark = arena_mark(with.scratch);
    Timestamp end = windows->next;
    Ref entry;
    while ((entry = tree_first(slot->heap, windows->panes)) && pane_at(slot, entry)->first <= end) {
        slider_enter(&with, slider, &pane_at(slot, entry)->totals, pane_at(slot, entry)->last);
        remove_pane(self, slot, entry);
    }
    bool ok = true;
    if (slider_move_to(&with, slider, end)) {
        Totals *totals = arena_zalloc(with.scratch, self->reducer.size);
        slider_read(&with, slider, totals);
        Bounds bounds = {window_start(window, end), end, window_time(window, end)};
        ok = aggregator_show(self, slot, NULL, slot->heap, totals, &bounds, true);
        totals_release(&self->reducer, slot->heap, totals);
    }
    bool goes_on = slider_move_to(&with, slider, end + window->slide);
    windows->next = goes_on ? end + window->slide : entry ? pane_at(slot, entry)->first : TIME_NEVER;
    arena_rewind(with.scratch, mark);
    return ok;
}

/* Panes of a CUMULATE that no remaining window tells apart become one, so that each step costs the same. */
static void fold_panes(const Aggregator *self, Slot *slot, Timestamp now) {
    Windows *windows = slot->state;
    Ref first = tree_first(slot->heap, windows->panes);
    for (Ref entry; first && (entry = tree_after(slot->heap, windows->panes, tree_key(slot->heap, first)));) {
        Partial *into = tree_value_mut(slot->heap, first);
        const Partial *pane = pane_at(slot, entry);
        bool told_apart = expiry_of(self, pane->first - window_of(self)->slide) > now ||
                          (windows->open && pane->first > windows->next);
        if (pane->last != into->last || told_apart) return;
        totals_merge(&self->reducer, slot->lane->eval.arena, slot->heap, &into->totals, slot->heap, &pane->totals);
        remove_pane(self, slot, entry);
    }
}

/* Drops what has expired by `now`, and returns when more will. */
static Timestamp expire(const Aggregator *self, Slot *slot, Timestamp now) {
    Windows *windows = slot->state;
    for (Ref entry;
         (entry = tree_first(slot->heap, windows->shown)) && expiry_of(self, tree_number(slot->heap, entry)) <= now;) {
        shown_release(slot->heap, tree_value_mut(slot->heap, entry));
        tree_remove(slot->heap, &windows->shown, entry);
    }
    for (Ref entry; (entry = tree_first(slot->heap, windows->panes));) {
        Timestamp expiry = expiry_of(self, pane_at(slot, entry)->last);
        if (expiry > now) return expiry;
        remove_pane(self, slot, entry);
    }
    return TIME_NEVER;
}

static bool window_timer(Keyed *keyed, Slot *slot, Timestamp now) {
    const Aggregator *self = (Aggregator *)keyed;
    const Window *window = window_of(self);
    Windows *windows = slot->state;
    while (windows->open && window_time(window, windows->next) <= now) {
        if (window->kind == WINDOW_CUMULATE) fold_panes(self, slot, now);
        if (!(slides(self) ? slide_window(self, slot) : show_window(self, slot, &windows->next, TIMING_ON_TIME)))
            return false;
        windows->open = windows->next != TIME_NEVER;
    }
    Timestamp due = expire(self, slot, now);
    if (windows->open) due = MIN(due, window_time(window, windows->next));
    if (due == TIME_NEVER) memset(windows, 0, sizeof *windows);
    slot_set_timer(slot, due);
    return true;
}

static bool window_record(Keyed *keyed, Slot *slot, const Record *record) {
    const Aggregator *self = (Aggregator *)keyed;
    const Window *window = window_of(self);
    Windows *windows = slot->state;
    const Partial *partial = (const Partial *)record->row.data;
    WindowRange range = {partial->first, partial->last};
    NumberKey key[] = {number_key(range.first), number_key(range.last)};
    bool added;
    Ref entry =
        tree_insert(slot->heap, &windows->panes, (Str){(const char *)key, sizeof key}, partial_size(self), &added);
    Partial *pane = tree_value_mut(slot->heap, entry);
    if (added && self->reducer.flat) {
        memcpy(pane, partial, partial_size(self));
    } else {
        pane->first = range.first;
        pane->last = range.last;
        aggregator_merge(self, slot, &pane->totals, record);
    }
    if (!added && !revises(self)) return true;

    if (keyed->op.node->trigger.lateness) {
        Timestamp open = first_open(window, range, window_watermark(window, keyed->op.watermark));
        for (Timestamp end = range.first; end < open;)
            if (!show_window(self, slot, &end, TIMING_LATE)) return false;
        range.first = open;
    }
    if (range.first > range.last) {
        slot_wake_by(slot, expiry_of(self, range.last));
        return true;
    }
    windows->next = windows->open ? MIN(windows->next, range.first) : range.first;
    windows->open = true;
    slot_wake_by(slot, window_time(window, windows->next));
    if (emits_early(self)) {
        if (windows->has_changed)
            range = (WindowRange){MIN(range.first, windows->changed.first), MAX(range.last, windows->changed.last)};
        windows->changed = range;
        windows->has_changed = true;
        slot_mark(slot);
    }
    return true;
}

static bool window_marked(Keyed *keyed, Slot *slot) {
    Windows *windows = slot->state;
    if (!windows->has_changed) return true;
    windows->has_changed = false;
    for (Timestamp end = MAX(windows->changed.first, windows->next); windows->open && end <= windows->changed.last;)
        if (!show_window((Aggregator *)keyed, slot, &end, TIMING_EARLY)) return false;
    return true;
}

Op *window_aggregate_new(Runtime *runtime, const PlanNode *node) {
    static const OpType op_type = {window_push, aggregator_absorb, aggregator_advance, keyed_state_bytes,
                                   keyed_free,  aggregator_save,   aggregator_restore, keyed_rest};
    static const KeyedType keyed_type = {window_record, window_timer, window_marked, .starts_with_ref = true};
    size_t size = has_many_panes(&node->aggregate.window) ? sizeof(SlidingWindows) : sizeof(Windows);
    return &aggregator_new(runtime, node, &op_type, &keyed_type, size)->keyed.op;
}

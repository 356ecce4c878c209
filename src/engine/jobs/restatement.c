/* restatement.c: a window belongs to the period in which it starts; a view that shows only its end goes by that. */
#include "engine/jobs/restatement.h"

#include "column/time_text.h"
#include "engine/times/removed.h"
#include "plan/node.h"

static ptrdiff_t find_role(const Shape *shape, TimeRole role) {
    for (size_t i = 0; i < shape->rows.row->field_count; i++)
        if (shape->view.traits[i].role == role && trait_follows_watermark(shape->view.traits[i])) return (ptrdiff_t)i;
    return -1;
}

static ptrdiff_t find_time_column(const Shape *shape) {
    static const TimeRole roles[] = {ROLE_WINDOW_START, ROLE_WINDOW_END, ROLE_WINDOW_TIME, ROLE_EVENT_TIME};
    ptrdiff_t column = -1;
    for (size_t i = 0; i < COUNT_OF(roles) && column < 0; i++) column = find_role(shape, roles[i]);
    return column;
}

static bool read_time(const char *option, Str text, const Type *type, const Zone *zone, Timestamp *out, Error *err) {
    ParsedTime time;
    if (!text.data) return true;
    if (!parse_timestamp(str_trim(text), &time)) {
        error_set(err, ERR_USAGE, "'%s' needs a time, not '%s'", option, excerpt(text).text);
        return error_hint(err, "For example: '2026-03-02 08:00:00'.");
    }
    Timestamp instant = parsed_instant(&time, zone);
    *out = type->kind == TYPE_TIMESTAMP_LTZ ? instant : time.has_offset ? zone_to_local(zone, instant) : time.local;
    return true;
}

static bool find_closer(const Shape *shape, Restatement *out, Error *err) {
    const Window *window = shape->view.traits[out->column].window;
    out->closer = find_role(shape, ROLE_WINDOW_END);
    if (out->closer < 0 && window && (window->kind != WINDOW_SESSION && window->size)) {
        out->closer = (ptrdiff_t)out->column;
        out->to_end = shape->view.traits[out->column].role == ROLE_WINDOW_START ? window->size : MICROS_PER_MILLI;
    }
    if (out->closer >= 0 || !shape->rows.updates) return true;
    error_set(err, ERR_TYPE, "the view's rows may change at any time, so no period of them can be left as it was");
    return error_hint(err, "Select window_end, or replace all of the view.");
}

bool restatement_plan(const ViewOptions *options, const Shape *old, const Shape *new, const Zone *zone,
                      Restatement *out, Error *err) {
    *out = (Restatement){options->restate_from.data || options->restate_until.data,
                         0,
                         TIME_BEGINNING,
                         TIME_END,
                         -1,
                         .whole_from = TIME_BEGINNING,
                         .closer_from = TIME_BEGINNING};
    if (!out->is_limited) return true;
    ptrdiff_t column = find_time_column(new);
    if (column < 0) {
        error_set(err, ERR_TYPE, "a restatement of a period needs a view whose rows have an event time");
        return error_hint(err, "Select window_start, window_end or the watermark's column.");
    }
    if (!shapes_share_rows(old, new))
        return error_set(err, ERR_TYPE, "a restatement of a period cannot change the view's columns or key");
    out->column = (size_t)column;
    const ColumnTrait *trait = &new->view.traits[column];
    const Type *type = new->rows.row->fields[column].type;
    if (!read_time("restate-from", options->restate_from, type, zone, &out->from, err) ||
        !read_time("restate-until", options->restate_until, type, zone, &out->until, err))
        return false;
    if (out->from >= out->until) return error_set(err, ERR_USAGE, "'restate-from' must be before 'restate-until'");
    out->from += trait->role == ROLE_WINDOW_END;
    out->until += trait->role == ROLE_WINDOW_END;
    return find_closer(new, out, err);
}

void restatement_note_loss(Restatement *restatement, const Plan *plan, const Shape *shape, const PlanSource *source,
                           Timestamp latest) {
    ptrdiff_t column = find_time_column(shape);
    Timestamp whole_from = column < 0 ? TIME_END : removed_spares_from(plan, (size_t)column, source, latest);
    restatement->lacks_history = true;
    restatement->whole_from = MAX(restatement->whole_from, whole_from);
    if (restatement->closer < 0) return;
    Timestamp closer_from = removed_spares_from(plan, (size_t)restatement->closer, source, latest);
    restatement->closer_from = MAX(restatement->closer_from, closer_from);
}

bool restatement_outlives_loss(const Restatement *restatement, const Shape *shape, const Zone *zone, Error *err) {
    if (restatement->from >= restatement->whole_from) return true;
    if (restatement->whole_from == TIME_END) return false;
    bool is_instant = shape->rows.row->fields[find_time_column(shape)].type->kind == TYPE_TIMESTAMP_LTZ;
    Timestamp from = -floor_div(-restatement->whole_from, MICROS_PER_SECOND) * MICROS_PER_SECOND;
    Buf text = {0};
    write_timestamp(is_instant ? zone_to_local(zone, from) : from, ' ', 0, &text);
    error_hint(err,
               "What is kept allows 'restate-from' = '%s' or later. Or start again from what is kept with "
               "'scan.startup.mode' = 'earliest-offset'.",
               buf_cstr(&text));
    buf_free(&text);
    return false;
}

/* A window that ends by then is final in both jobs. */
static Timestamp settled_in(const Contents *old, const Contents *new) {
    return MIN(old->watermark - old->shape->view.lateness, new->watermark - new->shape->view.lateness);
}

/* The watermark that closes the window which has this value in its `closer`. */
static Timestamp closing_watermark(const Restatement *period, const Shape *shape, Timestamp closer) {
    const Zone *zone = shape->view.traits[period->closer].window->zone;
    bool is_local = zone && shape->rows.row->fields[period->closer].type->kind == TYPE_TIMESTAMP;
    return (is_local ? zone_to_instant(zone, closer + period->to_end) : closer + period->to_end) - MICROS_PER_MILLI;
}

/* The `closer` of the last window that may have lost rows. Windows start and end only at whole slides. */
static Timestamp last_spoilt(const Restatement *period, const Shape *shape) {
    const Window *window = shape->view.traits[period->closer].window;
    Timestamp last = period->closer_from - 1;
    bool is_local = !window->zone || shape->rows.row->fields[period->closer].type->kind == TYPE_TIMESTAMP;
    if (!is_local || window->kind == WINDOW_SESSION || window->kind == WINDOW_ATTACHED) return last;
    Timestamp one = window->offset + window->size - period->to_end;
    return one + floor_div(last - one, window->slide) * window->slide;
}

bool restatement_may_take_over(const Restatement *restatement, const Contents *old, const Contents *new, Error *err) {
    if (!restatement->lacks_history || restatement->closer_from == TIME_BEGINNING) return true;
    if (restatement->closer_from != TIME_END &&
        closing_watermark(restatement, new->shape, last_spoilt(restatement, new->shape)) <= settled_in(old, new))
        return true;
    error_set(err, ERR_NOT_NOW, "the history is gone: retention has removed rows of windows that are still open");
    return error_hint(err, "A restatement is possible once the watermark has closed them. Or start again from what is "
                           "kept with 'scan.startup.mode' = 'earliest-offset'.");
}

typedef struct {
    const Restatement *period;
    const Shape *shape;
    Timestamp settled;
} Merging;

static bool is_restated(const Merging *merging, const Batch *rows, size_t row) {
    const Restatement *period = merging->period;
    const Column *times = &rows->columns[period->column];
    if (column_is_null(times, row)) return !period->lacks_history; /* it may stem from what was removed */
    if (column_i64(times)[row] >= period->from && column_i64(times)[row] < period->until) return true;
    if (period->closer < 0) return false;
    return closing_watermark(period, merging->shape, column_i64(&rows->columns[period->closer])[row]) >
           merging->settled;
}

static void copy_rows(const Merging *merging, const RowTable *from, bool restated, RowTable *into) {
    Arena scratch = {0};
    for (size_t first = 0, count = row_table_count(from); first < count; first += ROW_GROUP, arena_reset(&scratch)) {
        Batch rows = row_table_read(from, &scratch, merging->shape->rows.row, first, MIN(count - first, ROW_GROUP));
        uint32_t *kept = ARENA_RAW(&scratch, uint32_t, rows.len);
        size_t len = 0;
        for (uint32_t row = 0; row < rows.len; row++)
            if (is_restated(merging, &rows, row) == restated) kept[len++] = row;
        rows = batch_gather(&scratch, &rows, kept, len);
        if (len) row_table_apply(into, &scratch, &rows);
    }
    arena_free(&scratch);
}

RowTable *restatement_merge(const Restatement *restatement, const Contents *old, const Contents *new) {
    Merging merging = {restatement, new->shape, settled_in(old, new)};
    RowTable *merged = row_table_new(&new->shape->rows);
    copy_rows(&merging, old->table, false, merged);
    copy_rows(&merging, new->table, true, merged);
    return merged;
}

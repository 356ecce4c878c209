/* restatement.c: a window belongs to the period in which it starts; a view that shows only its end goes by that. */
#include "engine/jobs/restatement.h"

#include "column/time_text.h"
#include "plan/node.h"

static ptrdiff_t find_role(const Shape *shape, TimeRole role) {
    for (size_t i = 0; i < shape->rows.row->field_count; i++)
        if (shape->view.traits[i].role == role && trait_follows_watermark(shape->view.traits[i])) return (ptrdiff_t)i;
    return -1;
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
    static const TimeRole roles[] = {ROLE_WINDOW_START, ROLE_WINDOW_END, ROLE_WINDOW_TIME, ROLE_EVENT_TIME};
    *out = (Restatement){options->restate_from.data || options->restate_until.data, 0, TIME_BEGINNING, TIME_END,
                         TIME_BEGINNING};
    if (!out->is_limited) return true;
    ptrdiff_t column = -1;
    for (size_t i = 0; i < COUNT_OF(roles) && column < 0; i++) column = find_role(new, roles[i]);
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
    out->earliest = out->from - (trait->window && trait->role != ROLE_WINDOW_START ? trait->window->size : 0);
    if (trait->window && trait->window->zone && type->kind == TYPE_TIMESTAMP && timestamp_in_range(out->earliest))
        out->earliest = zone_to_instant(trait->window->zone, out->earliest);
    out->from += trait->role == ROLE_WINDOW_END;
    out->until += trait->role == ROLE_WINDOW_END;
    return find_closer(new, out, err);
}

typedef struct {
    const Restatement *period;
    const Shape *shape;
    Timestamp settled; /* a window that ends by then is final in both jobs */
} Merging;

static bool is_restated(const Merging *merging, const Batch *rows, size_t row) {
    const Restatement *period = merging->period;
    const Column *times = &rows->columns[period->column];
    if (column_is_null(times, row)) return true;
    if (column_i64(times)[row] >= period->from && column_i64(times)[row] < period->until) return true;
    if (period->closer < 0) return false;
    const Column *ends = &rows->columns[period->closer];
    const Zone *zone = merging->shape->view.traits[period->closer].window->zone;
    Timestamp end = column_i64(ends)[row] + period->to_end;
    return (zone && ends->type->kind == TYPE_TIMESTAMP ? zone_to_instant(zone, end) : end) - MICROS_PER_MILLI >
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
    Merging merging = {restatement, new->shape,
                       MIN(old->watermark - old->shape->view.lateness, new->watermark - new->shape->view.lateness)};
    RowTable *merged = row_table_new(&new->shape->rows);
    copy_rows(&merging, old->table, false, merged);
    copy_rows(&merging, new->table, true, merged);
    return merged;
}

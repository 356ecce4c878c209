/* subscription.c: a subscriber holds only its place, so a slow one costs no memory. A position is an offset among the
 * view's changes. */
#include "engine/statements/subscription.h"

#include <inttypes.h>

#include "engine/statements/vantage.h"
#include "plan/name_index.h"
#include "plan/parameters.h"

enum { READ_BYTES = 128 << 10 };

typedef struct {
    Run run;
    Binding *binding;
    const Reference *view;
    Vantage vantage;
    bool has_begun;
    Version *snapshot; /* while its rows are being given */
    size_t snapshot_given;
    int64_t next, end; /* of the changes; -1 until it is known */
    uint64_t commit;   /* whose sync lets it read up to `end` */
    Arena scratch, slices;
    Batch rows;
    size_t given;
} Subscription;

const Type *changes_row(Arena *arena, const Type *row, bool with_position) {
    Field *fields = ARENA_RAW(arena, Field, row->field_count + 2);
    fields[0] = (Field){STR("_position"), &type_bigint};
    fields[1] = (Field){change_op_column, &type_string};
    memcpy(fields + 2, row->fields, row->field_count * sizeof(Field));
    size_t count = row->field_count + 1 + with_position;
    names_make_unique(arena, fields + !with_position, count);
    return type_row(arena, fields + !with_position, count);
}

Batch changes_as_rows(Arena *arena, const Batch *rows, const ChangeOp ops[], const Column *positions) {
    Column *columns = ARENA_RAW(arena, Column, rows->column_count + 2);
    if (positions) columns[0] = *positions;
    columns[1] = column_raw(arena, &type_string, rows->len);
    for (size_t row = 0; row < rows->len; row++)
        column_str(&columns[1])[row] = change_op_names[ops ? ops[row] : OP_INSERT];
    memcpy(columns + 2, rows->columns, rows->column_count * sizeof(Column));
    return (Batch){rows->len, columns + !positions, rows->column_count + 1 + (positions != NULL)};
}

static const Reference *find_view(Binding *binding, Error *err) {
    const AstNames *name = &binding->statement->name;
    const Reference *view = binding_refer(binding, name, RIGHT_READ, err);
    if (!view || view->shape) return view;
    error_at(err, ERR_UNSUPPORTED, name->position, "SUBSCRIBE is not supported on the %s \"%s\"",
             object_kind_name(view->use.kind), excerpt(view->use.name).text);
    error_hint(err, "Make a materialized view of it, and subscribe to that.");
    return NULL;
}

const Type *subscription_row(Binding *binding, Error *err) {
    const Reference *view = find_view(binding, err);
    return view ? changes_row(&binding->arena, view->shape->rows.row, true) : NULL;
}

static bool refuse_position(const Subscription *self, ErrorCode code, const char *why, Error *err) {
    error_set(err, code, "cannot go on from position %" PRId64 " of \"%s\": %s", self->next,
              excerpt(self->view->use.name).text, why);
    return error_hint(err, "Subscribe without a position, and start again from the view's rows.");
}

/* With the lock, as for the next. */
static bool check_place(const Subscription *self, Error *err) {
    const Database *database = self->run.database;
    const Feed *feed = self->view->feed;
    if (feed->dropped) return feed_refuse_dropped(feed, err);
    const Object *object = directory_find_id(&database->directory, self->view->use.id);
    const Definition *definition = &object->definition;
    Extent extent = topic_extent(feed->topic, 0);
    if (!require_right(database, &self->run.session->who, RIGHT_READ, definition->name, definition->owner, (Span){0},
                       err))
        return false;
    if (self->next < definition->shape_since || !shapes_share_rows(object->shape, self->view->shape))
        return refuse_position(self, ERR_CHANGED, "the view has since been given other columns or another key", err);
    if (self->next < extent.start)
        return refuse_position(self, ERR_NOT_NOW, "its changes from there are no longer kept", err);
    return self->next <= extent.end || refuse_position(self, ERR_NOT_NOW, "the view has not got so far", err);
}

static RunState begin(Subscription *self, Error *err) {
    RunState state = vantage_reach(&self->vantage, err);
    if (state != RUN_DONE) return state;
    Version *version = cut_mark_of(self->vantage.cut, self->view->feed)->version;
    if (self->next < 0 && !self->binding->statement->without_snapshot) self->snapshot = version_hold(version);
    if (self->next < 0) self->next = version->contents.end;
    self->end = self->next;
    self->commit = log_committed(self->run.database->hub.log);
    self->has_begun = true;
    vantage_close(&self->vantage);
    return RUN_DONE;
}

static void read_snapshot(Subscription *self) {
    const RowTable *table = self->snapshot->contents.table;
    size_t left = row_table_count(table) - self->snapshot_given, count = MIN(left, ROW_GROUP);
    if (!count) {
        version_release(self->snapshot);
        self->snapshot = NULL;
        return;
    }
    Batch rows = row_table_read(table, &self->scratch, self->view->shape->rows.row, self->snapshot_given, count);
    Column positions = column_of_nulls(&self->scratch, &type_bigint, count);
    column_i64(&positions)[count - 1] = self->next;
    positions.nulls[count - 1] = count < left;
    self->rows = changes_as_rows(&self->scratch, &rows, NULL, &positions);
    self->snapshot_given += count;
}

static void show_changes(Subscription *self, const LogRecords *records) {
    Changes changes = changes_decode(&self->scratch, self->view->shape, records->items, records->count);
    Column positions = column_raw(&self->scratch, &type_bigint, changes.rows.len);
    for (size_t i = 0, row = 0; i < records->count; i++)
        if (!mark_read(records->items[i].value, &(Timestamp){0}))
            column_i64(&positions)[row++] = records->items[i].offset + 1;
    self->rows = changes_as_rows(&self->scratch, &changes.rows, changes.ops, &positions);
    self->next += (int64_t)records->count;
}

/* With the lock. RUN_DONE when there is something to show. */
static RunState read_on(Subscription *self, LogRecords *records, Error *err) {
    const Feed *feed = self->view->feed;
    RunState state = self->has_begun ? RUN_DONE : begin(self, err);
    if (state != RUN_DONE) return state;
    if (!check_place(self, err)) return RUN_FAILED;
    if (!self->snapshot && self->next >= self->end) {
        self->end = feed_stable_end(feed, 0);
        self->commit = feed->commit;
        if (self->next >= self->end) return RUN_WAITING;
    }
    state = run_await_sync(&self->run, self->commit, err);
    if (state != RUN_DONE || self->snapshot) return state;
    return log_read(feed->topic, 0, self->next, self->end, READ_BYTES, &self->scratch, records, err) ? RUN_DONE
                                                                                                     : RUN_FAILED;
}

static RunState subscription_next(Run *run, size_t most, Batch *rows, Error *err) {
    Subscription *self = (Subscription *)run;
    arena_reset(&self->slices);
    while (self->given == self->rows.len) {
        arena_reset(&self->scratch);
        self->given = self->rows.len = 0;
        LogRecords records = {0};
        hub_lock(&run->database->hub);
        RunState state = read_on(self, &records, err);
        hub_unlock(&run->database->hub);
        if (state != RUN_DONE) return state;
        if (self->snapshot)
            read_snapshot(self);
        else
            show_changes(self, &records);
    }
    return rows_give(&self->rows, &self->given, most, &self->slices, rows);
}

static bool subscription_close(Run *run) {
    Subscription *self = (Subscription *)run;
    hub_lock(&run->database->hub);
    vantage_close(&self->vantage);
    pointers_remove(&self->view->feed->followers, &run->waiter);
    hub_unlock(&run->database->hub);
    version_release(self->snapshot);
    arena_free(&self->scratch);
    arena_free(&self->slices);
    binding_free(self->binding);
    return true;
}

Run *subscription_start(Session *session, Binding *binding, Error *err) {
    static const RunType type = {subscription_next, run_always_cancels, subscription_close};
    int64_t position = -1;
    const Reference *view = find_view(binding, err);
    if (!view || !ast_count(binding->statement->offset, &position, err) ||
        !session_commit_early(session, view->feed, err)) {
        binding_free(binding);
        return NULL;
    }
    Subscription *self = run_new(session, &type, "SELECT", sizeof *self);
    self->binding = binding;
    self->view = view;
    self->next = position;
    hub_lock(&session->database->hub);
    BUF_PUSH(&view->feed->followers, Waiter *, &self->run.waiter);
    vantage_open(&self->vantage, &self->run, &view->feed, 1, true);
    hub_unlock(&session->database->hub);
    return &self->run;
}

/* outgoing.c: a message's body is the value that Kafka consumers get. A view is read by its changes, and not by the
 * topic of its name, since only they have the old row, whose subject may differ from the new one's. */
#include "engine/messaging/outgoing.h"

#include "broker/router/message_record.h"
#include "connector/topic.h"
#include "engine/storage/records.h"
#include "engine/times/gauge.h"
#include "sql/write_table.h"

enum { READ_BYTES = 64 << 10 };

#define JSON_TYPE STR("application/json")
#define KEY_HEADER STR("weir.deleted-key")

struct OutgoingReader {
    Arena arena, scratch;
    Feed *feed;
    const Template *subject;
    const size_t *columns;

    Shape *shape; /* a view's, as is the next */
    const ViewEncoder *encoder;

    Binding *binding; /* a table's, as are the next two */
    const PlanTable *table;
    Gauge gauge;
};

bool table_replaces_rows(const PlanTable *table) {
    return table->key_count && table->updates && !table->holds_changes && table->changelog != CHANGELOG_RETRACT;
}

/* All of its columns, so that a record is a row here just when it is one to SELECT *. */
static bool open_table(OutgoingReader *self, Database *database, const Definition *table, Error *err) {
    static const Principal server = {LOGIN_OPERATOR};
    Binding *binding = self->binding = binding_new(database, &(Settings){0});
    binding->who = &server;
    Buf sql = {.arena = &self->arena};
    buf_puts(&sql, "SELECT * FROM ");
    sql_write_name(table->name, &sql);
    const Plan *plan = binding_parse(binding, buf_str(&sql), err) ? binding_plan(binding, err) : NULL;
    if (!plan) return binding_tidy_error(binding, err);
    self->table = plan->sources[0]->table;
    self->columns = template_find_columns(&self->arena, self->subject, plan->sources[0]->row);
    return gauge_open(&self->gauge, plan->sources[0], zone_utc(), 0, err) || binding_tidy_error(binding, err);
}

OutgoingReader *outgoing_open(Database *database, const Object *object, const Template *subject, Error *err) {
    OutgoingReader *self = mem_zalloc(sizeof *self);
    self->feed = object->feed;
    self->subject = subject;
    if (object->shape) {
        self->shape = shape_hold(object->shape);
        self->encoder = view_encoder_new(&self->arena, self->shape);
        self->columns = template_find_columns(&self->arena, subject, self->shape->rows.row);
    } else if (!open_table(self, database, &object->definition, err)) {
        outgoing_close(self);
        return NULL;
    }
    return self;
}

void outgoing_close(OutgoingReader *self) {
    if (!self) return;
    if (self->table) gauge_close(&self->gauge);
    binding_free(self->binding);
    shape_release(self->shape);
    arena_free(&self->scratch);
    arena_free(&self->arena);
    free(self);
}

static Str key_of(OutgoingReader *self, const Batch *rows, size_t row) {
    return template_fill(&self->scratch, self->subject, self->columns, rows, row);
}

/* Several rows may share a subject, so the message that deletes one says which. */
static void add(OutgoingReader *self, Outgoings *out, const LogRecord *record, Str key, int64_t end) {
    Message message = record_as_message(record, &self->scratch);
    message.key = key;
    bool is_raw = self->table && topic_format(&self->table->settings) == &format_raw;
    if (!is_raw && !message.content_type.data && str_starts_with(message.body, STR("{")))
        message.content_type = JSON_TYPE;
    message.is_text |= self->shape && message.body.len;
    if (!is_raw && !record->value.data && record->key.data) {
        Buf headers = {.arena = &self->scratch};
        buf_put(&headers, message.headers);
        header_put(&headers, text_header(KEY_HEADER, record->key));
        message.headers = buf_str(&headers);
    }
    ARENA_PUSH(&self->scratch, out->items, out->count, ((Outgoing){message, end}));
}

/* Debezium's update is two rows, and is published once, where the later one belongs. */
static bool read_table(OutgoingReader *self, uint32_t partition, int64_t from, int64_t until, Outgoings *out,
                       Error *err) {
    Piece piece;
    if (!gauge_read(&self->gauge, partition, from, until, READ_BYTES, &piece, err))
        return binding_tidy_error(self->binding, err);
    const Batch *rows = &piece.rows;
    const RecordStamp *stamp = piece.chunk.stamps;
    for (size_t row = 0; row < rows->len; row++) {
        if (row + 1 < rows->len && rows->offsets[row + 1] == rows->offsets[row]) continue;
        while (stamp->offset < rows->offsets[row]) stamp++;
        bool deletes = table_replaces_rows(self->table) && batch_weight(rows, row) < 0;
        LogRecord record = {stamp->offset, stamp->millis, stamp->key, deletes ? (Str){0} : stamp->value,
                            stamp->headers};
        add(self, out, &record, key_of(self, rows, row), stamp->offset + 1);
    }
    out->end = self->gauge.tap.next[partition];
    out->passes_over = self->gauge.rejected;
    return true;
}

/* They end with neither half of an update. */
static bool read_changes(OutgoingReader *self, int64_t from, int64_t until, Buf *records, Error *err) {
    Feed *feed = self->feed;
    LogRecords read;
    for (size_t bytes = READ_BYTES; from < until; bytes = 1) {
        hub_lock(feed->hub);
        bool ok = log_read(feed->topic, 0, from, bytes == 1 ? from + 1 : until, bytes, &self->scratch, &read, err);
        hub_unlock(feed->hub);
        if (!ok) return false;
        buf_append(records, read.items, read.count * sizeof(LogRecord));
        if (!read.count || read.items[read.count - 1].value.data[0] != OP_UPDATE_BEFORE) break;
        from += (int64_t)read.count;
    }
    return true;
}

static const LogRecord *as_published(OutgoingReader *self, const Changes *changes) {
    Buf entries = {.arena = &self->scratch}, records = {.arena = &self->scratch};
    view_encode(self->encoder, VIEW_PUBLISHED, &changes->rows, changes->ops, &self->scratch, &entries);
    for (Str rest = buf_str(&entries); rest.len;) {
        LogRecords some = staged_read(&self->scratch, &rest);
        buf_append(&records, some.items, some.count * sizeof(LogRecord));
    }
    return BUF_ITEMS(&records, LogRecord);
}

/* A keyed row that moves to another subject is deleted from the one that it had. */
static bool read_view(OutgoingReader *self, int64_t from, int64_t until, Outgoings *out, Error *err) {
    Buf records = {.arena = &self->scratch};
    if (!read_changes(self, from, until, &records, err)) return false;
    out->end = records.len ? BUF_LAST(&records, LogRecord)->offset + 1 : until;
    Changes changes =
        changes_decode(&self->scratch, self->shape, BUF_ITEMS(&records, LogRecord), BUF_COUNT(&records, LogRecord));
    if (!changes.rows.len) return true;
    const LogRecord *published = as_published(self, &changes);
    size_t row = 0;
    BUF_EACH(LogRecord, change, &records) {
        if (mark_read(change->value, &(Timestamp){0})) continue;
        LogRecord record = {.time = change->time, .key = published->key, .value = published->value};
        Str key = key_of(self, &changes.rows, row);
        bool is_half = changes.ops[row++] == OP_UPDATE_BEFORE, is_replaced = is_half && self->shape->rows.keyed;
        if (is_replaced && str_equal(key, key_of(self, &changes.rows, row))) continue;
        if (is_replaced) record.value = (Str){0};
        published += !is_replaced;
        add(self, out, &record, key, is_half ? 0 : change->offset + 1);
    }
    return true;
}

bool outgoing_read(OutgoingReader *self, uint32_t partition, int64_t from, int64_t until, Outgoings *out, Error *err) {
    arena_reset(&self->scratch);
    *out = (Outgoings){0};
    return self->shape ? read_view(self, from, until, out, err) : read_table(self, partition, from, until, out, err);
}

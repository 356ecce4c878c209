/* host.c: one kind of sink, with three ways to make its entries. */
#include "engine/jobs/host.h"

typedef struct {
    Sink sink;
    Host *host;
    Feed *feed;
    const TableEncoder *table; /* or the next, or neither for a list */
    const ViewEncoder *view;
} HostedSink;

static bool encode_view(const HostedSink *self, const Batch *rows, Arena *scratch, Buf *out) {
    size_t width = self->host->shape->rows.row->field_count;
    ChangeOp *ops = rows->column_count > width ? ARENA_RAW(scratch, ChangeOp, rows->len) : NULL;
    for (size_t row = 0; ops && row < rows->len; row++)
        ops[row] = change_op_named(column_str(&rows->columns[width])[row]);
    view_encode(self->view, self->host->view_topics, rows, ops, scratch, out);
    return true;
}

static bool encode_rows(const Sink *sink, const Batch *rows, Arena *scratch, Buf *out, Error *err) {
    const HostedSink *self = (const HostedSink *)sink;
    return self->view ? encode_view(self, rows, scratch, out) : table_encode(self->table, rows, scratch, out, err);
}

static bool stage_entries(Sink *sink, Str entries, Error *err) {
    HostedSink *self = (HostedSink *)sink;
    return staged_add(&self->host->staged, self->feed, entries, err);
}

static bool stage_lines(Sink *sink, Str lines, Error *err) {
    Buf entries = {0};
    for (Str line; str_next_part(&lines, '\n', &line);)
        if (line.len) entry_put(&entries, false, 0, (Str){0}, line);
    bool ok = stage_entries(sink, buf_str(&entries), err);
    buf_free(&entries);
    return ok;
}

static void close_nothing(Sink *sink UNUSED) {}

static HostedSink *sink_new(Host *host, Arena *arena, const SinkType *type, Feed *feed) {
    HostedSink *self = ARENA_NEW(arena, HostedSink);
    *self = (HostedSink){{type, .in_store = true}, host, feed};
    return self;
}

Sink *host_list_sink(Host *host, Arena *arena, Feed *list) {
    static const SinkType type = {.write = stage_lines, .close = close_nothing};
    return &sink_new(host, arena, &type, list)->sink;
}

static Sink *open_sink(StandIns *stand_ins, Arena *arena, const TableSpec *table, Error *err) {
    static const SinkType type = {encode_rows, stage_entries, .close = close_nothing};
    Host *host = (Host *)stand_ins;
    bool is_view = table->declared->view;
    HostedSink *self = sink_new(host, arena, &type, is_view ? host->view : reference_of(table->declared)->feed);
    if (is_view)
        self->view = view_encoder_new(arena, host->shape);
    else
        self->table = table_encoder_new(arena, table, self->feed->partition_count, err);
    return self->view || self->table ? &self->sink : NULL;
}

static Source *open_source(StandIns *stand_ins, Arena *arena, const TableSpec *table, const FormatType *format,
                           Error *err) {
    Tap *tap = ((Host *)stand_ins)->taps.items;
    while (tap->plan->table != table->declared) tap++;
    return tap_open(tap, arena, table, format, err);
}

static bool covers(StandIns *stand_ins UNUSED, const TableSpec *table) { return table->declared->home != NULL; }

Host host_new(Taps taps) { return (Host){{NULL, covers, open_source, open_sink}, taps}; }

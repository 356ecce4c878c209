/* result_sink.c: the result of a bare SELECT as JSON Lines or CSV, with times spelt as the table spells them. */
#include "connector/connector.h"

#include "column/value_json.h"
#include "connector/display.h"
#include "connector/output.h"
#include "connector/table_sink.h"

#include <unistd.h>

const Type result_json_text = {.kind = TYPE_STRING};

typedef struct {
    Output output;
    const Type *row;
    const Zone *zone;
    const Str *json_keys; /* for each column, all that comes before its value */
    const Encoder *csv;
} ResultSink;

static bool json_encode(const Sink *sink, const Batch *rows, Arena *scratch UNUSED, Buf *out, Error *err UNUSED) {
    const ResultSink *self = (const ResultSink *)sink;
    JsonStyle style = {.zone = self->zone, .time_separator = 'T'};
    for (size_t row = 0; row < rows->len; row++) {
        buf_putc(out, '{');
        for (size_t i = 0; i < self->row->field_count; i++) {
            buf_put(out, self->json_keys[i]);
            const Column *column = &rows->columns[i];
            if (column->type == &result_json_text && column_valid(column, row))
                buf_put(out, column_str(column)[row]);
            else
                write_json_value(column, row, &style, out);
        }
        buf_put(out, STR("}\n"));
    }
    return true;
}

static const Str *json_keys(Arena *arena, const Type *row) {
    Str *keys = ARENA_ARRAY(arena, Str, row->field_count);
    for (size_t i = 0; i < row->field_count; i++) {
        Buf key = {.arena = arena};
        if (i) buf_putc(&key, ',');
        write_json_string(row->fields[i].name, &key);
        buf_putc(&key, ':');
        keys[i] = buf_str(&key);
    }
    return keys;
}

static Column times_as_text(Arena *arena, const Column *times, size_t len, const Zone *zone) {
    Column texts = column_new(arena, &type_string, len);
    texts.nulls = times->nulls;
    Buf text = {.arena = arena};
    for (size_t row = 0; row < len; row++) {
        text.len = 0;
        if (column_valid(times, row)) display_scalar(times, row, zone, &text);
        column_str(&texts)[row] = arena_str(arena, buf_str(&text));
    }
    return texts;
}

static bool csv_encode(const Sink *sink, const Batch *rows, Arena *scratch, Buf *out, Error *err) {
    const ResultSink *self = (const ResultSink *)sink;
    Batch shown = *rows;
    shown.columns = arena_copy(scratch, rows->columns, rows->column_count * sizeof(Column));
    for (size_t i = 0; i < rows->column_count; i++)
        if (type_is_timestamp(rows->columns[i].type))
            shown.columns[i] = times_as_text(scratch, &rows->columns[i], rows->len, self->zone);
    return format_csv.encode(self->csv, &shown, out, err);
}

static bool csv_start(Arena *arena, ResultSink *self, bool continues, Error *err) {
    Field *fields = arena_copy(arena, self->row->fields, self->row->field_count * sizeof(Field));
    for (size_t i = 0; i < self->row->field_count; i++)
        if (type_is_timestamp(fields[i].type)) fields[i].type = &type_string;
    Setting header = {.key = STR("csv.header"), .value = STR("true")};
    FormatSpec spec = {
        .row = type_row(arena, fields, self->row->field_count),
        .settings = &(Settings){.items = &header, .count = 1},
        .zone = self->zone,
    };
    self->csv = format_csv.encoder_new(arena, &spec, err);
    if (self->csv && !continues) format_csv.header(self->csv, &self->output.waiting);
    return self->csv != NULL;
}

static const SinkType json_sink = {
    .encode = json_encode, .write = output_write, .flush = output_flush, .finish = output_flush, .close = output_close};
static const SinkType csv_sink = {
    .encode = csv_encode, .write = output_write, .flush = output_flush, .finish = output_flush, .close = output_close};

Sink *result_sink_open(Arena *arena, const TableSpec *result, ResultFormat format, bool live, Error *err) {
    const Type *row = result->row;
    const Zone *zone = result->zone;
    if (format == RESULT_TABLE) return table_sink_open(arena, row, zone, table_style_of(STDOUT_FILENO, live));
    ResultSink *self = ARENA_NEW(arena, ResultSink);
    self->output = output_standard(format == RESULT_JSON ? &json_sink : &csv_sink, STDOUT_FILENO);
    self->row = row;
    self->zone = zone;
    if (format == RESULT_CSV) return csv_start(arena, self, result->continues, err) ? &self->output.sink : NULL;
    self->json_keys = json_keys(arena, row);
    return &self->output.sink;
}

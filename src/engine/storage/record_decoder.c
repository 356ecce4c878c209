/* record_decoder.c: each record becomes one line of JSON, so that the decoders of files serve at their full speed.
 * A line is the record's own object, or is put together here from parts that have been checked. */
#include "engine/storage/record_decoder.h"

#include "base/utf8.h"
#include "column/value_json.h"
#include "connector/connector_type.h"
#include "connector/topic.h"
#include "format/change.h"

typedef struct {
    Decoder base;
    const PlanTable *table;
    const Type *row;
    const Decoder *lines; /* NULL for the format 'raw' */
    const StreamLayout *layout;
} RecordDecoder;

/* A chunk's layout. */
typedef struct {
    const RecordStamp *records;
    size_t count;
    Decoded refused; /* the records that have an empty line, as its bad ones */
} RecordRun;

static char first_token(Str text) {
    for (size_t i = 0; i < text.len; i++)
        if (!json_is_space(text.data[i])) return text.data[i];
    return ' ';
}

/* A tab is, like a line end, white space between tokens and a fault within a string. */
static void put_on_one_line(Buf *line, Str json) {
    buf_put(line, json);
    char *end = line->data + line->len;
    for (char *at = end - json.len; (at = memchr(at, '\n', (size_t)(end - at)));) *at = '\t';
}

static bool put_text(Buf *line, Str text, const char *what, Error *err) {
    bool is_text = utf8_valid(text);
    for (size_t i = 0; is_text && i < text.len; i++)
        is_text = (uint8_t)text.data[i] >= ' ' || json_is_space(text.data[i]);
    if (!is_text) return error_set(err, ERR_DATA, "the %s is neither JSON nor text", what);
    write_json_string(text, line);
    return true;
}

static void put_name(Buf *line, char before, Str name) {
    buf_putc(line, before);
    write_json_string(name, line);
    buf_putc(line, ':');
}

static bool put_bare_value(const RecordDecoder *self, Buf *line, Str value, Error *err) {
    put_name(line, '{', self->row->fields[0].name);
    if (json_valid(value))
        put_on_one_line(line, value);
    else if (!put_text(line, value, "record", err))
        return false;
    buf_putc(line, '}');
    return true;
}

/* Of a checked object; empty if it has none. */
static Str member_named(Arena *arena, Str object, Str name) {
    JsonScanner scanner = json_scanner(object);
    Str exact = {0}, near = {0};
    json_peek(&scanner);
    json_enter(&scanner);
    for (JsonValue key, value; json_next_member(&scanner, &key) && json_value(&scanner, &value);) {
        Str text = json_string(arena, key);
        if (str_equal_nocase(text, name)) *(str_equal(text, name) ? &exact : &near) = value.text;
    }
    return exact.len ? exact : near;
}

/* To a STRING column, a key such as null or " 7" is text. */
static bool put_key_column(const RecordDecoder *self, Buf *line, Str key, const Field *column, Error *err) {
    char first = json_valid(key) ? first_token(key) : 0;
    if (first == '{') {
        Str member = member_named(line->arena, key, column->name);
        if (!member.len)
            return error_set(err, ERR_DATA, "the tombstone's key %s has no \"%s\"", excerpt(key).text,
                             excerpt(column->name).text);
        put_on_one_line(line, member);
    } else if (self->table->key_count > 1) {
        return error_set(err, ERR_DATA,
                         "the tombstone's key %s is not an object, as a PRIMARY KEY of several columns needs",
                         excerpt(key).text);
    } else if (first == '"' || (first && column->type->kind != TYPE_STRING)) {
        put_on_one_line(line, key);
    } else {
        return put_text(line, key, "tombstone's key", err);
    }
    return true;
}

static bool is_in_key(const PlanTable *table, size_t column) {
    for (size_t i = 0; i < table->key_count; i++)
        if (table->key[i] == column) return true;
    return false;
}

static bool put_delete(const RecordDecoder *self, Buf *line, Str key, Error *err) {
    const PlanTable *table = self->table;
    if (!table->key_count || !table->updates) {
        error_set(err, ERR_DATA, "the record's value is null");
        return !table->key_count && error_hint(err, "In a table with a PRIMARY KEY, it would delete its key's row.");
    }
    if (!key.data) return error_set(err, ERR_DATA, "the record has neither a value nor a key");
    for (size_t i = 0; i < table->stored->field_count; i++) {
        put_name(line, i ? ',' : '{', table->stored->fields[i].name);
        if (!is_in_key(table, i))
            buf_puts(line, "null");
        else if (!put_key_column(self, line, key, &table->stored->fields[i], err))
            return false;
    }
    put_name(line, ',', change_op_column);
    write_json_string(change_op_names[OP_DELETE], line);
    buf_putc(line, '}');
    return true;
}

static bool put_line(const RecordDecoder *self, Buf *line, const RecordStamp *record, Error *err) {
    bool of_events = self->table->holds_changes;
    if (!record->value.data) return of_events || put_delete(self, line, record->key, err);
    char first = first_token(record->value);
    if (first == ' ') return error_set(err, ERR_DATA, "the record is empty");
    if (first != '{' && self->row->field_count == 1 && !of_events)
        return put_bare_value(self, line, record->value, err);
    put_on_one_line(line, record->value);
    return true;
}

void record_decoder_prepare(const Decoder *decoder, Arena *arena, Chunk *chunk) {
    const RecordDecoder *self = (const RecordDecoder *)decoder;
    RecordRun *run = ARENA_NEW(arena, RecordRun);
    *run = (RecordRun){chunk->stamps, chunk->stamp_count};
    chunk->layout = run;
    chunk->data.len = run->count;
    for (size_t i = 0; i < run->count; i++) chunk->data.len += run->records[i].value.len;
    if (!self->lines) return;

    Buf lines = {.arena = arena};
    buf_reserve(&lines, chunk->data.len + FORMAT_PADDING);
    for (size_t i = 0; i < run->count; i++) {
        size_t start = lines.len;
        Error err;
        if (!put_line(self, &lines, &run->records[i], &err)) {
            lines.len = start;
            decoded_reject(arena, &run->refused, (RecordPlace){(uint32_t)start, 0, (uint32_t)i}, &err);
        }
        buf_putc(&lines, '\n');
    }
    memset(buf_reserve(&lines, FORMAT_PADDING), 0, FORMAT_PADDING);
    chunk->data = buf_str(&lines);
}

static void decode_raw(const Type *type, const RecordRun *run, Arena *arena, Decoded *out) {
    Column *values = ARENA_NEW(arena, Column);
    *values = column_empty(arena, type, run->count);
    *out = (Decoded){.places = ARENA_RAW(arena, RecordPlace, run->count), .lines = (uint32_t)run->count};
    for (uint32_t i = 0; i < run->count; i++) {
        Str value = run->records[i].value;
        RecordPlace place = {i, 0, i};
        if (type->kind == TYPE_STRING && !utf8_valid(value)) {
            Error err;
            error_set(&err, ERR_DATA, "the record is not UTF-8");
            error_hint(&err, "Declare the column as BYTES.");
            decoded_reject(arena, out, place, &err);
            continue;
        }
        out->places[values->len] = place;
        if (value.data && type->kind != TYPE_UNUSED)
            *(Str *)column_append(arena, values) = value;
        else
            column_append_null(arena, values);
    }
    out->rows = (Batch){values->len, values, 1};
}

static void decode(const Decoder *decoder, const StreamLayout *layout, Arena *arena, Str data, bool last,
                   bool stop_at_bad, Decoded *out) {
    const RecordDecoder *self = (const RecordDecoder *)decoder;
    const RecordRun *run = layout;
    *out = (Decoded){0};
    if (!run) return;
    if (!self->lines) {
        decode_raw(self->row->fields[0].type, run, arena, out);
        return;
    }
    self->lines->type->decode(self->lines, self->layout, arena, data, last, stop_at_bad, out);
    for (size_t i = 0; i < run->refused.bad_count; i++)
        ARENA_PUSH(arena, out->bad, out->bad_count, run->refused.bad[i]);
    if (run->refused.bad_count) decoded_sort_bad(out);
}

const Decoder *record_decoder_new(Arena *arena, const TableSpec *table, const FormatType *format, Error *err) {
    static const FormatType type = {.decode = decode};
    static const char two_lines[6 + FORMAT_PADDING] = "{}\n{}\n";
    RecordDecoder *self = ARENA_NEW(arena, RecordDecoder);
    *self = (RecordDecoder){{&type}, table->declared, table->row};
    if (format == &format_raw) return &self->base;
    StreamStart start;
    self->lines = table_decoder_new(arena, table, format, err);
    if (!self->lines || !self->lines->type->begin(self->lines, arena, str_of(two_lines), true, &start, err))
        return NULL;
    self->base.skip_bad_records = self->lines->skip_bad_records;
    self->layout = start.layout;
    return &self->base;
}

/* json_read.c: reads a record by its schema. An object is checked whole and its members are matched with fields before
 * any is converted, so that a repeated key, or one in another letter case, cannot fail a record that overrides it. */
#include "format/json_read.h"

#include <stdio.h>

#include "column/key.h"
#include "format/change.h"

struct JsonMember {
    JsonValue value; /* JSON_INVALID while the object has none */
    NameFit fit;     /* of its key */
};

void json_reader_init(JsonReader *reader, const JsonDecoder *decoder, Arena *arena) {
    reader->decoder = decoder;
    reader->arena = arena;
    reader->members = ARENA_RAW(arena, JsonMember, decoder->member_count);
    reader->key = reader->path = (Buf){.arena = arena};
}

void json_reserve_rows(Arena *arena, Column *column, size_t more) {
    if (column->type->kind == TYPE_UNUSED) return;
    column_reserve(arena, column, more);
    for (size_t i = 0; column->type->kind == TYPE_ROW && i < column->type->field_count; i++)
        json_reserve_rows(arena, &column->children[i], more);
}

/* The path is built as a failure is passed up, so each step goes in front. These return false. */
static bool path_prepend(Buf *path, Str step) {
    char *end = buf_reserve(path, step.len);
    memmove(path->data + step.len, path->data, (size_t)(end - path->data));
    if (step.len) memcpy(path->data, step.data, step.len);
    path->len += step.len;
    return false;
}

static bool failed_in_field(Buf *path, Str name) {
    path_prepend(path, name);
    return path_prepend(path, STR("."));
}

static bool failed_in_element(Buf *path, size_t index) {
    char step[32];
    (void)snprintf(step, sizeof step, "[%zu]", index + 1);
    return path_prepend(path, str_of(step));
}

static bool name_field(Str path, Error *err) {
    if (!path.len) return false;
    return error_prefix(err, "field \"%s\": ", excerpt(str_from(path, path.data[0] == '.')).text);
}

/* Goes down into whichever member or element holds the fault. A message has room for only the first few. */
static void find_fault(JsonScanner scanner, int levels, Buf *path) {
    JsonKind kind = json_peek(&scanner);
    if (kind < JSON_ARRAY || !levels) return;
    json_enter(&scanner);
    JsonValue key, value;
    for (size_t i = 0; kind == JSON_ARRAY ? json_next_element(&scanner) : json_next_member(&scanner, &key); i++) {
        JsonScanner before = scanner;
        if (json_value(&scanner, &value)) continue;
        find_fault(before, levels - 1, path);
        if (kind == JSON_ARRAY)
            failed_in_element(path, i);
        else
            failed_in_field(path, json_string(path->arena, key));
    }
}

/* What probably led to a fault that has `before` and `after` on its two sides; NULL if nothing suggests itself. */
static const char *likely_cause(JsonFault fault, Str before, Str after) {
    if (str_starts_with(after, STR("//")) || str_starts_with(after, STR("/*")) || str_starts_with(after, STR("#")))
        return "JSON has no comments.";
    if (str_starts_with(after, STR("```"))) return "Take off the Markdown fence around the JSON.";
    if (str_starts_with(after, STR("NaN")) || str_starts_with(after, STR("Infinity")) ||
        str_starts_with(after, STR("-Infinity")))
        return "JSON has no NaN or Infinity. Write null, or put the word in quotes.";
    if (str_ends_with(str_trim(before), STR(",")) &&
        (str_starts_with(after, STR("}")) || str_starts_with(after, STR("]"))))
        return "JSON allows no comma before a closing bracket.";
    if (fault == JSON_FAULT_TRAILING && str_ends_with(before, STR("\r")))
        return "The lines end in a carriage return alone. Save the file with LF or CRLF line ends.";
    if (fault == JSON_FAULT_TRAILING)
        return "Start each record on a new line, with no comma between them, or put them in one array with commas.";
    if (fault == JSON_FAULT_UNFINISHED && before.len == 1)
        return "Where the first record is on one line, every record must be.";
    return NULL;
}

bool json_explain_fault(Arena *arena, Str record, const JsonScanner *scanner, Error *err) {
    Str before = str_slice(record, 0, (size_t)(scanner->at - record.data));
    json_error(scanner, err);
    const char *cause = err->hint[0] ? NULL : likely_cause(scanner->fault, before, str_from(record, before.len));
    if (cause) error_hint(err, "%s", cause);
    Buf path = {.arena = arena};
    find_fault(json_scanner(record), 8, &path);
    name_field(buf_str(&path), err);
    size_t line = 1;
    for (size_t i = 0; i < before.len; i++) line += before.data[i] == '\n';
    return line > 1 && error_prefix(err, "in line %zu of the record that starts here, ", line);
}

static bool hint_inferred(JsonReader *reader, const char *hint) {
    return reader->decoder->inferred && error_hint(&reader->err, "%s Declare the columns with CREATE TABLE.", hint);
}

static bool wrong_kind(JsonReader *reader, const Type *type, JsonValue value) {
    error_set(&reader->err, ERR_DATA, "expected %s but found %s: %s", type_name(type).text, json_kind_name(value.kind),
              excerpt(value.text).text);
    if (value.kind == JSON_NUMBER && type_is_timestamp(type))
        error_hint(&reader->err,
                   "For a count since 1970, declare a number and compute the time with TO_TIMESTAMP_LTZ.");
    return hint_inferred(reader, "That type was inferred from the first rows.");
}

static Str key_text(JsonReader *reader, JsonValue key) {
    Str inside = str_slice(key.text, 1, key.text.len - 1);
    if (!key.escaped) return inside;
    reader->key.len = 0;
    json_unescape(inside, &reader->key);
    return buf_str(&reader->key);
}

/* Passes over an object. `unknown` is left as it is, or becomes a key that no field has. */
static void match_members(JsonReader *reader, const JsonSchema *schema, JsonScanner *scanner, JsonValue *unknown) {
    const Type *type = schema->type;
    JsonMember *members = &reader->members[schema->first_member];
    for (size_t i = 0; i < type->field_count; i++) members[i] = (JsonMember){0};
    json_enter(scanner);
    size_t next = 0; /* keys mostly come in the order of the fields */
    for (JsonValue key, value; json_next_member(scanner, &key) && json_value(scanner, &value);) {
        Str name = key_text(reader, key);
        bool expected = next < type->field_count && str_equal(name, type->fields[next].name);
        NameMatch match = expected ? (NameMatch){NAME_EXACT, next} : name_index_find(&schema->names, name);
        if (match.fit == NAME_ABSENT) {
            if (!unknown->kind) *unknown = key;
            continue;
        }
        if (match.fit >= members[match.number].fit) members[match.number] = (JsonMember){value, match.fit};
        next = match.number + 1;
    }
}

static bool read_members(JsonReader *reader, const JsonSchema *schema, JsonValue unknown, Column *column) {
    if (unknown.kind && reader->decoder->inferred) {
        error_set(&reader->err, ERR_DATA, "it is not in the first rows, from which the columns were inferred");
        error_hint(&reader->err, "Declare the columns with CREATE TABLE.");
        return failed_in_field(&reader->path, key_text(reader, unknown));
    }
    column_append(reader->arena, column);
    for (size_t i = 0; i < schema->type->field_count; i++) {
        const Field *field = &schema->type->fields[i];
        JsonValue value = reader->members[schema->first_member + i].value;
        if (field->type->kind == TYPE_UNUSED) continue;
        if (!value.kind && reader->decoder->fail_on_missing_field && field->type != &type_change_op) {
            error_set(&reader->err, ERR_DATA, "it is missing, and 'json.fail-on-missing-field' is set");
            return failed_in_field(&reader->path, field->name);
        }
        if (!value.kind) value.kind = JSON_NULL;
        if (!json_read_value(reader, &schema->children[i], value, &column->children[i]))
            return failed_in_field(&reader->path, field->name);
    }
    return true;
}

static bool read_row(JsonReader *reader, const JsonSchema *schema, Str text, Column *column) {
    JsonScanner scanner = json_scanner(text);
    JsonValue unknown = {0};
    match_members(reader, schema, &scanner, &unknown);
    return read_members(reader, schema, unknown, column);
}

static bool read_array(JsonReader *reader, const JsonSchema *schema, Str text, Column *column) {
    JsonScanner scanner = json_scanner(text);
    size_t start = column->children[0].len;
    json_enter(&scanner);
    JsonValue element;
    for (size_t i = 0; json_next_element(&scanner) && json_value(&scanner, &element); i++)
        if (!json_read_value(reader, &schema->children[0], element, &column->children[0]))
            return failed_in_element(&reader->path, i);
    column_append_list(reader->arena, column, start);
    return true;
}

typedef struct {
    JsonValue key, value; /* the value is JSON_INVALID once an earlier entry has taken this one's place */
    Str identity;         /* equal for keys that are the same value, such as "1" and "01" in a MAP of INT */
} MapEntry;

static int compare_entries(const void *left, const void *right) {
    const MapEntry *a = *(const MapEntry *const *)left, *b = *(const MapEntry *const *)right;
    int order = str_compare(a->identity, b->identity);
    return order ? order : (a > b) - (a < b);
}

/* A repeated key keeps its first place and its last value. */
static void merge_repeated_keys(Arena *arena, MapEntry *entries, size_t count) {
    MapEntry **sorted = ARENA_RAW(arena, MapEntry *, count);
    for (size_t i = 0; i < count; i++) sorted[i] = &entries[i];
    qsort((void *)sorted, count, sizeof(MapEntry *), compare_entries);
    for (size_t first = 0, i = 1; i < count; i++) {
        if (str_equal(sorted[i]->identity, sorted[first]->identity)) {
            sorted[first]->value = sorted[i]->value;
            sorted[i]->value.kind = JSON_INVALID;
        } else {
            first = i;
        }
    }
}

static bool identify_key(JsonReader *reader, const JsonSchema *schema, MapEntry *entry) {
    entry->identity = json_string(reader->arena, entry->key);
    if (schema->type->kind == TYPE_STRING || schema->type->kind == TYPE_UNUSED) return true;
    Column key = column_empty(reader->arena, schema->type, 1);
    if (!json_read_value(reader, schema, entry->key, &key)) return failed_in_field(&reader->path, entry->identity);
    Buf bytes = {.arena = reader->arena};
    key_encode(&key, 0, &bytes);
    entry->identity = buf_str(&bytes);
    return true;
}

static bool read_map(JsonReader *reader, const JsonSchema *schema, Str text, Column *column) {
    JsonScanner scanner = json_scanner(text);
    MapEntry *entries = NULL;
    size_t count = 0, start = column->children[0].len;
    json_enter(&scanner);
    for (MapEntry entry; json_next_member(&scanner, &entry.key) && json_value(&scanner, &entry.value);) {
        if (!identify_key(reader, &schema->children[0], &entry)) return false;
        ARENA_PUSH(reader->arena, entries, count, entry);
    }
    if (count > 1) merge_repeated_keys(reader->arena, entries, count);
    for (size_t i = 0; i < count; i++) {
        if (!entries[i].value.kind) continue;
        if (!json_read_value(reader, &schema->children[0], entries[i].key, &column->children[0]) ||
            !json_read_value(reader, &schema->children[1], entries[i].value, &column->children[1]))
            return failed_in_field(&reader->path, key_text(reader, entries[i].key));
    }
    column_append_list(reader->arena, column, start);
    return true;
}

static Str as_text(Arena *arena, JsonValue value) {
    if (value.kind == JSON_STRING) return json_string(arena, value);
    if (value.kind < JSON_ARRAY) return value.text;
    Buf text = {.arena = arena};
    json_compact(value.text, &text);
    return buf_str(&text);
}

static bool read_scalar(JsonReader *reader, JsonValue value, Column *column) {
    const Type *type = column->type;
    if (value.kind == JSON_STRING)
        return cell_append(&reader->decoder->quoted, reader->arena, column, json_string(reader->arena, value),
                           &reader->err);
    if ((value.kind == JSON_NUMBER && type_is_number(type)) || (value.kind < JSON_ARRAY && type->kind == TYPE_BOOLEAN))
        return cell_append(&reader->decoder->plain, reader->arena, column, value.text, &reader->err);
    return wrong_kind(reader, type, value);
}

bool json_read_value(JsonReader *reader, const JsonSchema *schema, JsonValue value, Column *column) {
    const Type *type = schema->type;
    if (value.kind == JSON_NULL || type->kind == TYPE_UNUSED) {
        column_append_null(reader->arena, column);
        return true;
    }
    if (type->kind == TYPE_STRING) {
        Str text = as_text(reader->arena, value);
        *(Str *)column_append(reader->arena, column) = text;
        return true;
    }
    if (!type_is_nested(type)) return read_scalar(reader, value, column);
    if (value.kind != (type->kind == TYPE_ARRAY ? JSON_ARRAY : JSON_OBJECT)) return wrong_kind(reader, type, value);
    if (type->kind == TYPE_ROW) return read_row(reader, schema, value.text, column);
    if (type->kind == TYPE_ARRAY) return read_array(reader, schema, value.text, column);
    return read_map(reader, schema, value.text, column);
}

static bool read_bare(JsonReader *reader, JsonValue value, Column *rows) {
    const JsonSchema *root = &reader->decoder->root;
    if (root->type->field_count != 1) {
        error_set(&reader->err, ERR_DATA, "expected an object, for %zu stored columns, but found %s: %s",
                  root->type->field_count, json_kind_name(value.kind), excerpt(value.text).text);
        return error_hint(&reader->err, "A bare value fills a table only if that has one column.");
    }
    reader->members[root->first_member] = (JsonMember){.value = value};
    return read_members(reader, root, (JsonValue){0}, rows);
}

bool json_read_record(JsonReader *reader, Str text, Column *rows) {
    const JsonSchema *root = &reader->decoder->root;
    JsonScanner scanner = json_scanner(text);
    JsonValue bare = {0}, unknown = {0};
    if (json_peek(&scanner) == JSON_OBJECT)
        match_members(reader, root, &scanner, &unknown);
    else
        json_value(&scanner, &bare);
    if (!json_finish(&scanner)) return json_explain_fault(reader->arena, text, &scanner, &reader->err);
    reader->path.len = 0;
    if (bare.kind ? read_bare(reader, bare, rows) : read_members(reader, root, unknown, rows)) return true;
    return name_field(buf_str(&reader->path), &reader->err);
}

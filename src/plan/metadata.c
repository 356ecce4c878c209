/* metadata.c: the keys that METADATA FROM takes. */
#include "plan/metadata.h"

#include "column/number_text.h"
#include "function/function.h"

typedef struct {
    const char *name;
    const Type *type; /* for a key and headers, see metadata_type */
    bool is_written;
} MetadataKey;

static const MetadataKey keys[] = {
    [METADATA_PARTITION] = {"partition", &type_int},
    [METADATA_OFFSET] = {"offset", &type_bigint},
    [METADATA_ARRIVAL] = {"arrival", &type_timestamp_ltz},
    [METADATA_TIMESTAMP] = {"timestamp", &type_timestamp_ltz, true},
    [METADATA_FILE_PATH] = {"file.path", &type_string},
    [METADATA_FILE_NAME] = {"file.name", &type_string},
    [METADATA_KEY] = {"key", NULL, true},
    [METADATA_HEADERS] = {"headers", NULL, true},
    [METADATA_TOPIC] = {"topic", &type_string},
    [METADATA_TIMESTAMP_TYPE] = {"timestamp-type", &type_string},
    [METADATA_LEADER_EPOCH] = {"leader-epoch", &type_int},
};

/* Both are read from the record's key. */
static const MetadataKey subject = {"subject", &type_string, true}, subject_level = {"subject.N", &type_string};

static MetadataKind kind_of(const MetadataKey *key) {
    return key == &subject || key == &subject_level ? METADATA_KEY : (MetadataKind)(key - keys);
}

/* The N of 'subject.N', or 0. */
static int64_t level_named(Str name) {
    int64_t level;
    bool fits = str_matches_nocase(STR("subject.*"), name) &&
                parse_i64(str_from(name, STR("subject.").len), &level) == NUMBER_OK;
    return fits && level > 0 && level <= INT32_MAX ? level : 0;
}

static const Type *bytes_or_text(const Type *type) { return type->kind == TYPE_BYTES ? &type_bytes : &type_string; }

const Type *metadata_type(Arena *arena, MetadataKind kind, const Type *declared) {
    if (kind == METADATA_KEY) return bytes_or_text(declared);
    if (kind != METADATA_HEADERS) return keys[kind].type;
    return type_map(arena, &type_string,
                    declared->kind == TYPE_MAP ? bytes_or_text(declared->fields[1].type) : &type_bytes);
}

static bool is_topic(const PlanTable *table) {
    const Setting *connector = settings_find(&table->settings, "connector");
    return !connector || choices_include("topic|kafka|upsert-kafka", connector->value);
}

static const MetadataKey *find_key(AstName name, Error *err) {
    for (size_t i = 0; i < COUNT_OF(keys); i++)
        if (str_equal_nocase(name.text, str_of(keys[i].name))) return &keys[i];
    if (str_equal_nocase(name.text, str_of(subject.name))) return &subject;
    if (level_named(name.text)) return &subject_level;
    error_at(err, ERR_UNSUPPORTED, name.position, "the metadata '%s' is not supported", excerpt(name.text).text);
    Buf names = {0};
    for (size_t i = 0; i < COUNT_OF(keys); i++) buf_printf(&names, "%s'%s'", i ? ", " : "", keys[i].name);
    error_hint(err, "METADATA FROM takes %s, 'subject', or a level of that from 'subject.1' on.", buf_cstr(&names));
    buf_free(&names);
    return NULL;
}

bool metadata_bind(Planning *planning, const AstTableDefinition *definition, PlanSource *source, Expr ***values,
                   Error *err) {
    Arena *arena = planning->arena;
    size_t width = source->read->field_count;
    Field *fields = ARENA_ARRAY(arena, Field, definition->column_count);
    MetadataKind *kinds = ARENA_ARRAY(arena, MetadataKind, definition->column_count);
    *values = ARENA_ARRAY(arena, Expr *, definition->column_count);
    for (size_t i = 0; i < width; i++) fields[i] = source->read->fields[i];
    for (size_t i = 0, next_stored = 0; i < definition->column_count; i++) {
        const AstColumn *column = &definition->columns[i];
        Span position = column->name.position;
        if (column->kind == AST_COLUMN_PHYSICAL) {
            (*values)[next_stored] = expr_column(arena, next_stored, column->type, position);
            next_stored++;
        }
        if (column->kind != AST_COLUMN_METADATA) continue;
        const MetadataKey *key = find_key(column->metadata_key, err);
        if (!key) return false;
        if (kind_of(key) >= METADATA_KEY && !is_topic(source->table))
            return error_at(err, ERR_UNSUPPORTED, column->metadata_key.position,
                            "the metadata '%s' is not supported outside a server's topic",
                            excerpt(column->metadata_key.text).text);
        kinds[source->metadata_count++] = kind_of(key);
        fields[width] =
            (Field){column->name.text, key->type ? key->type : metadata_type(arena, kind_of(key), column->type)};
        Expr *value = expr_column(arena, width, fields[width].type, position);
        if (key == &subject_level) {
            Expr *args[] = {value, expr_i64(arena, &type_int, level_named(column->metadata_key.text), position)};
            value = expr_call(&planning->context, STR("subject_level"), args, COUNT_OF(args), position, err);
        }
        if (value) value = expr_cast(&planning->context, value, column->type, CAST_EXPLICIT, position, err);
        if (!value) return error_prefix(err, "the metadata '%s': ", key->name);
        (*values)[width++] = value;
    }
    source->metadata = kinds;
    source->read = type_row(arena, fields, width);
    return true;
}

/* A message's timestamp is when it came, or from AMQP and JMS when it was sent. */
bool metadata_time_is_arrival(const PlanSource *source) {
    const Expr *time = source->event_time;
    while (time->kind == EXPR_CALL && time->arg_count == 1 && strcmp(time->function->name, "cast") == 0)
        time = time->args[0];
    size_t stored = source->read->field_count - source->metadata_count;
    if (time->kind != EXPR_COLUMN || time->index < stored) return false;
    MetadataKind kind = source->metadata[time->index - stored];
    const PlanTable *table = source->table;
    return kind == METADATA_ARRIVAL ||
           (kind == METADATA_TIMESTAMP && (!table->home || settings_find(&table->settings, "subjects")));
}

static bool may_write(const PlanTable *sink, const AstColumn *column, const MetadataKey *key, Error *err) {
    bool is_taken = false;
    for (size_t i = 0; i < sink->written_count; i++) is_taken |= sink->written[i] == kind_of(key);
    if (!is_taken && (kind_of(key) != METADATA_KEY || !sink->key_count)) return true;
    error_set(err, ERR_TYPE, "column \"%s\" of table \"%s\" cannot write the metadata '%s', since %s does",
              excerpt(column->name.text).text, excerpt(sink->name).text, key->name,
              is_taken ? "another column" : "the PRIMARY KEY");
    return error_hint(err, "Declare it VIRTUAL.");
}

const PlanTable *metadata_make_sink(Arena *arena, const AstTableDefinition *definition, const PlanTable *table,
                                    size_t **order, Error *err) {
    size_t most = MAX(definition->column_count, table->stored->field_count), stored = table->stored->field_count;
    PlanTable *sink = arena_copy(arena, table, sizeof *table);
    Field *fields = memcpy(ARENA_RAW(arena, Field, most), table->stored->fields, stored * sizeof(Field));
    bool *not_null = memcpy(ARENA_RAW(arena, bool, most), table->not_null, stored);
    MetadataKind *written = ARENA_RAW(arena, MetadataKind, most);
    size_t *next = *order = ARENA_RAW(arena, size_t, most);
    sink->written = written;
    for (size_t i = 0, next_stored = 0; i < definition->column_count; i++) {
        const AstColumn *column = &definition->columns[i];
        if (column->kind == AST_COLUMN_PHYSICAL) *next++ = next_stored++;
        if (column->kind != AST_COLUMN_METADATA || column->is_virtual || !is_topic(table)) continue;
        const MetadataKey *key = find_key(column->metadata_key, err);
        if (!key || (key->is_written && !may_write(sink, column, key, err))) return NULL;
        if (!key->is_written) continue;
        size_t index = *next++ = stored + sink->written_count;
        fields[index] = (Field){column->name.text, column->type};
        not_null[index] = column->not_null;
        written[sink->written_count++] = kind_of(key);
    }
    sink->stored = type_row(arena, fields, stored + sink->written_count);
    sink->not_null = not_null;
    return sink->written_count ? sink : table;
}

static bool declares(const AstTableDefinition *definition, Str name) {
    for (size_t i = 0; i < definition->column_count; i++)
        if (str_equal_nocase(definition->columns[i].name.text, name)) return true;
    return false;
}

void metadata_offer_place(Arena *arena, AstTableDefinition *definition, Str sql) {
    for (size_t i = METADATA_PARTITION; i <= METADATA_OFFSET; i++) {
        Str name = arena_printf(arena, "_%s", keys[i].name);
        if (declares(definition, name) || !str_matches_nocase(arena_printf(arena, "*%s*", name.data), sql)) continue;
        AstColumn *columns = ARENA_RAW(arena, AstColumn, definition->column_count + 1);
        definition->columns = memcpy(columns, definition->columns, definition->column_count * sizeof(AstColumn));
        columns[definition->column_count++] = (AstColumn){
            AST_COLUMN_METADATA, {name}, keys[i].type, .unlisted = true, .metadata_key = {str_of(keys[i].name)}};
    }
}

/* table.c: checks the options, and works out which columns go into a record's key and value. */
#include "connector/kafka/table.h"

#include "connector/formats.h"
#include "connector/topic.h"
#include "format/change.h"

enum { GUARANTEE_EXACTLY_ONCE = 0, INCLUDE_EXCEPT_KEY = 1, MOST_NAME_BYTES = 249 };

const Option kafka_options[] = {
    {"topic", OPTION_TEXT, offsetof(KafkaTable, topic), .required = true, .help = "The topic that is written."},
    {"key.fields", OPTION_TEXT, offsetof(KafkaTable, key_fields), .help = "The key's columns, as in 'a;b'."},
    {"value.fields-include", OPTION_ENUM, offsetof(KafkaTable, fields_include), "ALL|EXCEPT_KEY", "ALL",
     .help = "Whether the value has the key's columns too."},
    {"sink.partitioner", OPTION_ENUM, offsetof(KafkaTable, partitioner), "default|fixed|round-robin", "default",
     .help = "How records are spread over the partitions."},
    {"sink.delivery-guarantee", OPTION_ENUM, offsetof(KafkaTable, guarantee), "exactly-once|at-least-once|none",
     .help = "Whether records are written in transactions."},
    {"sink.transactional-id-prefix", OPTION_TEXT, offsetof(KafkaTable, id_prefix), .fallback = "weir",
     .help = "What the transactional id and the group begin with."},
    {"sink.position-renewal-interval", OPTION_DURATION, offsetof(KafkaTable, renewal), .fallback = "1 h",
     .help = "How often a quiet job commits its position again, lest it expire."},
    {0},
};

/* Those that are read by name, and those that change nothing in what is written. */
const Option kafka_passive_options[] = {
    {"properties."},        {"format"}, {"key."}, {"value."}, {"json."}, {"csv."}, {"debezium-json."}, {"scan."},
    {"sink.buffer-flush."}, {0},
};

static bool is_format_option(Str key) {
    return option_is_named(STR("json."), key) || option_is_named(STR("csv."), key) ||
           option_is_named(STR("debezium-json."), key);
}

/* `prefix` is what the format's options may have before their usual names. The value's may also have nothing. */
static bool read_format(Arena *arena, const Settings *settings, const Setting *named, Str prefix, KafkaFormat *out,
                        Error *err) {
    bool is_value = str_equal(prefix, STR("value."));
    out->settings.position = settings->position;
    for (size_t i = 0; i < settings->count; i++) {
        Setting setting = settings->items[i];
        if (choices_include("key.format|key.fields|value.format|value.fields-include", setting.key)) continue;
        if (option_is_named(prefix, setting.key))
            setting.key = str_from(setting.key, prefix.len);
        else if (!is_value || !is_format_option(setting.key))
            continue;
        if (str_equal_nocase(setting.key, STR("csv.header")))
            return error_at(err, ERR_UNSUPPORTED, setting.key_position, "'csv.header' is not supported in a topic");
        ARENA_PUSH(arena, out->settings.items, out->settings.count, setting);
    }
    if (named) out->type = str_equal_nocase(named->value, STR("raw")) ? &format_raw : format_named(named, err);
    if (named && !out->type) return false;
    /* A consumer is a program, which would take the guard's apostrophe for data. */
    if (out->type == &format_csv && !settings_find(&out->settings, "csv.formula-guard"))
        ARENA_PUSH(arena, out->settings.items, out->settings.count, (Setting){STR("csv.formula-guard"), STR("false")});
    const Option *known[] = {named ? out->type->options : NULL, NULL};
    return options_check(known, &out->settings, is_value ? "the value's format" : "the key's format", err);
}

static bool read_formats(Arena *arena, const Settings *settings, KafkaTable *self, Error *err) {
    const Setting *plain = settings_find(settings, "format"), *value = settings_find(settings, "value.format");
    const Setting *key = settings_find(settings, "key.format");
    if (!plain == !value)
        return error_at(err, ERR_USAGE, settings->position, "the table needs either 'format' or 'value.format'");
    if (!read_format(arena, settings, value ? value : plain, STR("value."), &self->value, err) ||
        !read_format(arena, settings, key, STR("key."), &self->key, err))
        return false;
    if ((key && self->key.type->holds_changes) || (self->is_upsert && self->value.type->holds_changes))
        return error_at(err, ERR_USAGE, settings->position,
                        "the format 'debezium-json' can only be that of a 'kafka' table's value");
    return true;
}

static bool read_key(Arena *arena, const PlanTable *table, const Settings *settings, KafkaTable *self, Error *err) {
    const Setting *fields = settings_find(settings, "key.fields");
    if (self->is_upsert) {
        self->key_columns = table->key;
        self->key_count = table->key_count;
        if (table->key_count && self->key.type && !fields) return true;
        return error_at(err, ERR_USAGE, settings->position,
                        "an 'upsert-kafka' table needs a PRIMARY KEY and 'key.format', and takes no 'key.fields'");
    }
    if (!fields != !self->key.type)
        return error_at(err, ERR_USAGE, settings->position, "'key.format' and 'key.fields' need each other");
    size_t *columns = NULL;
    for (Str rest = self->key_fields, name; fields && str_next_part(&rest, ';', &name);) {
        ptrdiff_t column = type_find_field(table->stored, str_trim(name));
        if (column < 0 || (size_t)column >= table->stored->field_count - table->written_count)
            return error_at(err, ERR_NO_COLUMN, fields->value_position,
                            "'key.fields' names \"%s\", which is not a stored column", excerpt(name).text);
        ARENA_PUSH(arena, columns, self->key_count, (size_t)column);
    }
    self->key_columns = columns;
    return !fields || columns || error_at(err, ERR_USAGE, fields->value_position, "'key.fields' names no column");
}

static bool check_name(const Settings *settings, const char *key, Str name, Error *err) {
    bool is_legal = name.len && name.len <= MOST_NAME_BYTES;
    for (size_t i = 0; is_legal && i < name.len; i++) {
        char c = name.data[i];
        is_legal = is_digit(c) || ((c | 0x20) >= 'a' && (c | 0x20) <= 'z') || c == '.' || c == '_' || c == '-';
    }
    return is_legal ||
           error_at(err, ERR_USAGE, settings_find(settings, key)->value_position,
                    "'%s' takes one name, of up to %d letters, digits, '.', '_' and '-'", key, MOST_NAME_BYTES);
}

bool kafka_table_read(Arena *arena, const PlanTable *table, const Settings *settings, KafkaTable *out, Error *err) {
    *out = (KafkaTable){str_equal_nocase(settings_find(settings, "connector")->value, STR("upsert-kafka"))};
    if (!options_read(kafka_options, settings, out, err) || !check_name(settings, "topic", out->topic, err) ||
        !check_name(settings, "sink.transactional-id-prefix", out->id_prefix, err))
        return false;
    out->topic = arena_str(arena, out->topic);
    if (!out->renewal)
        return error_at(err, ERR_USAGE, settings->position, "'sink.position-renewal-interval' cannot be 0");
    return kafka_properties_read(arena, settings, &out->properties, err) && read_formats(arena, settings, out, err) &&
           read_key(arena, table, settings, out, err);
}

static bool check_changes(const PlanTable *table, const KafkaTable *kafka, Error *err) {
    const Setting *mode = settings_find(&table->settings, "changelog");
    if (mode && (kafka->is_upsert || table->holds_changes))
        return error_at(err, ERR_USAGE, mode->key_position,
                        "'changelog' cannot go with 'upsert-kafka' or 'debezium-json', which have their own");
    if (kafka->is_upsert || table->holds_changes || (mode ? table->changelog != CHANGELOG_UPSERT : !table->key_count))
        return true;
    error_at(err, ERR_USAGE, table->position, "a 'kafka' table cannot hold upserts under a PRIMARY KEY");
    return error_hint(err, "Use 'connector' = 'upsert-kafka'.");
}

bool kafka_table_describe(PlanTable *table, Error *err) {
    Arena scratch = {0};
    KafkaTable kafka;
    bool ok = kafka_table_read(&scratch, table, &table->settings, &kafka, err);
    arena_free(&scratch);
    if (!ok) return false;
    table->holds_changes = kafka.value.type->holds_changes;
    table->updates |= table->holds_changes;
    if (kafka.guarantee > GUARANTEE_EXACTLY_ONCE) table->delivery = AT_LEAST_ONCE;
    if (kafka.guarantee >= 0 && settings_find(&table->settings, "delivery"))
        return error_at(err, ERR_USAGE, table->position, "give 'delivery' or 'sink.delivery-guarantee', not both");
    if (table->partition_key_count)
        return error_at(err, ERR_UNSUPPORTED, table->position, "PARTITIONED BY is not supported on a topic");
    return check_changes(table, &kafka, err);
}

static bool finish_fields(FieldsEncoder *self, Arena *arena, const KafkaFormat *format, FormatSpec spec, Error *err) {
    if (!self->count) return error_set(err, ERR_USAGE, "'value.fields-include' leaves no column for the value");
    self->is_used = true;
    spec.row = row_of_fields(arena, spec.row, self->columns, self->count);
    spec.settings = &format->settings;
    if (format->type != &format_raw) return (self->encoder = format->type->encoder_new(arena, &spec, err)) != NULL;
    return (self->count == 1 && type_layout(spec.row->fields[0].type) == LAYOUT_STR) ||
           error_set(err, ERR_TYPE, "the format 'raw' needs one column, of STRING or BYTES");
}

bool kafka_encoder_init(RecordEncoder *out, Arena *arena, const KafkaTable *kafka, const TableSpec *table, Error *err) {
    FormatSpec spec = {.zone = table->zone};
    if (!metadata_encoder_init(&out->metadata, arena, table, &spec.row, err)) return false;
    for (size_t i = 0; i < out->metadata.count; i++)
        if (kafka->key.type && out->metadata.kinds[i] == METADATA_KEY)
            return error_set(err, ERR_USAGE, "the metadata 'key' cannot be written beside 'key.format'");
    out->has_tombstones = kafka->is_upsert && row_ends_with_op(spec.row);
    size_t *columns = ARENA_RAW(arena, size_t, spec.row->field_count);
    out->key = (FieldsEncoder){.columns = kafka->key_columns, .count = kafka->key_count};
    out->value = (FieldsEncoder){.columns = columns};
    for (size_t column = 0; column < spec.row->field_count - out->has_tombstones; column++) {
        bool is_key = false;
        for (size_t i = 0; i < kafka->key_count; i++) is_key |= kafka->key_columns[i] == column;
        if (!is_key || kafka->fields_include != INCLUDE_EXCEPT_KEY) columns[out->value.count++] = column;
    }
    return (!kafka->key.type || finish_fields(&out->key, arena, &kafka->key, spec, err)) &&
           finish_fields(&out->value, arena, &kafka->value, spec, err);
}

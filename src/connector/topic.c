/* topic.c: the 'topic' connector, which a server's table has unless it names another. */
#include "connector/topic.h"

#include "column/number_text.h"
#include "connector/connector_type.h"
#include "connector/formats.h"

#define MILLIS "scan.startup.timestamp-millis"
#define OFFSETS "scan.startup.specific-offsets"

const Option topic_options[] = {
    {"partitions", OPTION_INTEGER, offsetof(TopicOptions, partitions), .fallback = "1",
     .help = "How many partitions the topic has."},
    {"retention", OPTION_DURATION, offsetof(TopicOptions, retention),
     .help = "How long after its arrival a record is kept; by default for ever."},
    {"retention-size", OPTION_SIZE, offsetof(TopicOptions, retention_bytes),
     .help = "How much of each partition is kept; by default all."},
    {"max-lag", OPTION_INTEGER, offsetof(TopicOptions, max_lag), .fallback = "0",
     .help = "By how many records a running job may fall behind before clients wait to write; 0 for any."},
    {0},
};

const Option crossing_options[] = {
    {"subjects", OPTION_TEXT, offsetof(CrossingOptions, subjects),
     .help = "The filters of the messages that the table stores, such as 'sensors/+/temp, alerts/#'."},
    {"publish", OPTION_TEXT, offsetof(CrossingOptions, publish),
     .help = "The subject to which each row is published, such as 'alerts/{room}'."},
    {"publish-retain", OPTION_BOOL, offsetof(CrossingOptions, retains), .fallback = "false",
     .help = "Each subject's last message is kept for later subscribers."},
    {0},
};
const Option *const publish_options = crossing_options + 1;

const Option start_options[] = {
    {"scan.startup.mode", OPTION_ENUM, offsetof(StartOptions, mode),
     "earliest-offset|latest-offset|timestamp|specific-offsets", .help = "Where a new view or job begins."},
    {MILLIS, OPTION_INTEGER, offsetof(StartOptions, millis), .help = "For 'timestamp': milliseconds since 1970."},
    {OFFSETS, OPTION_TEXT, offsetof(StartOptions, offsets),
     .help = "For 'specific-offsets': 'partition:0,offset:42;partition:1,offset:300', or one offset for all."},
    {0},
};

const FormatType format_raw = {.name = "raw", .options = (const Option[]){{0}}};

const FormatType *topic_format(const Settings *settings) {
    const Setting *format = settings_find(settings, "format");
    return str_equal_nocase(format->value, str_of(format_raw.name)) ? &format_raw : format_named(format, &(Error){0});
}

static bool goes_with_mode(const Settings *settings, const char *key, bool wanted, const char *mode, Error *err) {
    const Setting *setting = settings_find(settings, key);
    if (wanted == (setting != NULL)) return true;
    return error_at(err, ERR_USAGE, setting ? setting->key_position : settings->position,
                    "'%s' and 'scan.startup.mode' = '%s' need each other", key, mode);
}

bool start_options_read(const Settings *settings, StartOptions *out, Error *err) {
    *out = (StartOptions){0};
    return options_read(start_options, settings, out, err) &&
           goes_with_mode(settings, MILLIS, out->mode == START_AT_TIME, "timestamp", err) &&
           goes_with_mode(settings, OFFSETS, out->mode == START_AT_OFFSETS, "specific-offsets", err);
}

static bool read_labelled(Str text, Str label, int64_t *out) {
    text = str_trim(text);
    return str_starts_with(text, label) && parse_i64(str_trim(str_from(text, label.len)), out) == NUMBER_OK &&
           *out >= 0;
}

bool start_offsets_read(const Settings *settings, int64_t offsets[], size_t partition_count, Error *err) {
    const Setting *setting = settings_find(settings, OFFSETS);
    int64_t partition, offset;
    if (read_labelled(setting->value, STR(""), &offset)) {
        for (size_t i = 0; i < partition_count; i++) offsets[i] = offset;
        return true;
    }
    for (Str rest = setting->value, pair, first; str_next_part(&rest, ';', &pair);) {
        if (!str_next_part(&pair, ',', &first) || !read_labelled(first, STR("partition:"), &partition) ||
            !read_labelled(pair, STR("offset:"), &offset)) {
            error_at(err, ERR_USAGE, setting->value_position, "'%s' is not a list of offsets",
                     excerpt(setting->value).text);
            return error_hint(err, "Write 'partition:0,offset:42;partition:1,offset:300', or one offset for all.");
        }
        if ((uint64_t)partition >= partition_count)
            return error_at(err, ERR_USAGE, setting->value_position, "the table has no partition %lld",
                            (long long)partition);
        offsets[partition] = offset;
    }
    return true;
}

static bool topic_check(const TableSpec *table, Error *err) {
    TopicOptions topic;
    if (!table->stand_ins) {
        error_at(err, ERR_UNSUPPORTED, settings_find(table->settings, "connector")->value_position,
                 "the connector 'topic' needs a server");
        return error_hint(err, "Start one with `weir serve`.");
    }
    if (!options_read(topic_options, table->settings, &topic, err) ||
        !start_options_read(table->settings, &(StartOptions){0}, err))
        return false;
    if (topic.partitions < 1 || topic.partitions > MOST_PARTITIONS)
        return error_at(err, ERR_LIMIT, settings_find(table->settings, "partitions")->value_position,
                        "a table has from 1 to %d partitions", MOST_PARTITIONS);
    const Setting *zero = settings_find(table->settings, topic.retention ? "retention-size" : "retention");
    if (!topic.retention || !topic.retention_bytes)
        return error_at(err, ERR_USAGE, zero->value_position, "'%.*s' cannot be 0; leave it out to keep every record",
                        STR_ARG(zero->key));
    const Setting *format = settings_find(table->settings, "format");
    return topic_format(table->settings) != &format_csv ||
           error_at(err, ERR_UNSUPPORTED, format->value_position, "the format 'csv' is not supported in a topic");
}

static bool check_raw(const PlanTable *table, Error *err) {
    Span position = settings_find(&table->settings, "format")->value_position;
    if (table->stored->field_count != 1 || type_layout(table->stored->fields[0].type) != LAYOUT_STR) {
        error_at(err, ERR_TYPE, position, "the format 'raw' needs one stored column, of STRING or BYTES");
        return error_hint(err, "Metadata columns and computed ones may come beside it.");
    }
    return (!table->key_count && table->changelog <= CHANGELOG_APPEND) ||
           error_at(err, ERR_UNSUPPORTED, position,
                    "the format 'raw' is not supported with a PRIMARY KEY or a 'changelog'");
}

static bool topic_describe(PlanTable *table, Error *err) {
    table->kept = false;
    if (topic_format(&table->settings) == &format_raw && !check_raw(table, err)) return false;
    return !table->partition_key_count ||
           error_at(err, ERR_UNSUPPORTED, table->position, "PARTITIONED BY is not supported on a topic");
}

static bool never_ends(const Settings *settings UNUSED) { return false; }

const ConnectorType connector_topic = {
    .name = "topic",
    .options = {topic_options, start_options, crossing_options},
    .lacking = "key.|value.|sink.partitioner",
    .has_format = true,
    .own_format = &format_raw,
    .check = topic_check,
    .describe = topic_describe,
    .is_bounded = never_ends,
};
